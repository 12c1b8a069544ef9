"""The error rate of each language, in that language's unit."""

from collections.abc import Sequence

from pifa.analysis.causes import compute_language_rates
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.rate_format import format_number
from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Column, Evidence, Table
from pifa.schemas import LanguageRow


class LanguageAnalyzer(Analyzer):
    TABLES = {"languages": LanguageRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        scored = data.require_scored()
        is_applicable = scored.can_align and scored.unit != "char"
        return Output({"languages": compute_language_rates(scored.table) if is_applicable else None})

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        rows = reader.get_rows(LanguageRow)
        table = Table(
            "Languages",
            [
                Column("system", [row.system for row in rows]),
                Column("language", [str(row.language) for row in rows]),
                Column("unit", [row.unit for row in rows]),
            ],
            [
                Column("length", [format_number(row.length) for row in rows]),
                Column("rate", [reader.format.format_rate(row.rate, 2) for row in rows]),
            ],
            row_evidence=[Evidence(system=row.system) for row in rows],
        )
        return [table]
