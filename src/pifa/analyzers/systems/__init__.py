"""Each system's overall rate, and the spread of its speakers' rates."""

from collections.abc import Sequence
from typing import ClassVar

from pifa.analysis.chart_data import SpeakerRateRow, compute_speaker_rates
from pifa.analysis.rates import build_system_rows
from pifa.analyzers.base import AnalysisData, Analyzer, Output, Schemas
from pifa.analyzers.systems import presentation
from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import SystemRow


class SystemAnalyzer(Analyzer):
    TABLES: ClassVar[Schemas] = {"systems": SystemRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"systems": build_system_rows(data.require_study())})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return presentation.build_secondary_findings(reader)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_system_table(reader)]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return [presentation.build_system_figure(reader)] if reader.has_multiple_systems else []

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [presentation.COUNTING_METHOD] if reader.format.has_counts else []


class ScoreAnalyzer(SystemAnalyzer):
    """Presents the rates as the main result."""

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return [presentation.build_rate_finding(reader), *super().build_findings(reader)]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return [presentation.build_system_figure(reader)]


class SpeakerAnalyzer(Analyzer):
    INTERNAL_TABLES = {"speaker_rates": SpeakerRateRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        study = data.require_study()
        is_applicable = dependencies.format.is_percent and "speaker" in study.table.columns
        return Output({"speaker_rates": compute_speaker_rates(study) if is_applicable else None})

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return [presentation.build_speaker_figure(reader)]
