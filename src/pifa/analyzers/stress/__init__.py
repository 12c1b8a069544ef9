"""The failure thresholds that a stress test found, or the conditions that a dry run would search."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.stress import presentation
from pifa.analyzers.systems.presentation import COUNTING_METHOD
from pifa.analyzers.table_reader import TableReader
from pifa.audio.impairments import Impairment
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import ConditionRow, InteractionRow, LimitRow, SystemRow

_METHOD = (
    "Each condition is compared with the same clips clean. Bisection finds the first severity at which errors "
    "double, or reach 2%. Its interval runs from the last severity at which they clearly have not to the first at "
    "which they clearly have. A clip on which the recogniser fails counts as empty output."
)


@dataclass(frozen=True, kw_only=True)
class StressAnalyzer(Analyzer):
    """The rows of a completed search among `impairments`. The search writes audio, so its command runs it."""

    impairments: Sequence[Impairment]
    conditions: Sequence[ConditionRow]
    systems: Sequence[SystemRow] = ()
    limits: Sequence[LimitRow] = ()
    interactions: Sequence[InteractionRow] | None = None

    TABLES = {"systems": SystemRow, "limits": LimitRow, "conditions": ConditionRow, "interactions": InteractionRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({name: getattr(self, name) for name in self.TABLES})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return [
            finding for row in reader.get_rows(SystemRow) for finding in presentation.build_system_findings(reader, row)
        ]

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [
            presentation.build_limit_table(reader),
            presentation.build_interaction_table(reader),
            presentation.build_condition_table(reader),
        ]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        numeric_severities = {
            impairment.label: impairment.amount
            for impairment in self.impairments
            if not isinstance(impairment.severity, str)
        }
        return [presentation.build_severity_figure(reader, numeric_severities)]

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [COUNTING_METHOD, _METHOD]

    def list_public_names(self) -> Sequence[str]:
        """Return the descriptions of the impairments, except those whose severity is a file."""
        return [
            name
            for impairment in self.impairments
            if not isinstance(impairment.severity, str) or not Path(impairment.severity).is_absolute()
            for name in (impairment.label, impairment.phrase)
        ]


@dataclass(frozen=True, kw_only=True)
class StressDryRunAnalyzer(StressAnalyzer):
    """`conditions` are the candidates, and `decode_count` the estimated number of clips for each recogniser."""

    decode_count: int

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return [presentation.build_dry_run_finding(reader, self.decode_count)]

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_candidate_table(reader)]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return []
