"""How each input was read."""

from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.table_reader import TableReader
from pifa.schemas import InputRow


class InputAnalyzer(Analyzer):
    TABLES = {"inputs": InputRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"inputs": data.corpus.plan.rows})
