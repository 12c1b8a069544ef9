"""The regression gate."""

from collections.abc import Sequence
from dataclasses import dataclass

from pifa.analysis.compare import Pairing
from pifa.analysis.gate import GateThresholds, run_gate
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.gate import presentation
from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Finding, Table
from pifa.schemas import GateRow


@dataclass(frozen=True)
class GateAnalyzer(Analyzer):
    pairing: Pairing
    thresholds: GateThresholds

    TABLES = {"gate": GateRow}
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"gate": run_gate(self.pairing.matched, self.pairing.pairs, self.thresholds)})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return presentation.build_gate_findings(reader, self.thresholds.margin)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_gate_table(reader)]
