"""The sample sizes that detecting a change requires, from a pilot or from assumptions."""

from collections.abc import Sequence
from dataclasses import dataclass

from pifa.analysis.power import (
    HYPOTHETICAL_FACTORS,
    Assumptions,
    compute_power_from_assumptions,
    compute_power_from_pilot,
    explain_sparse_levels,
)
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.power import presentation
from pifa.analyzers.table_reader import TableReader
from pifa.notes import Note
from pifa.render.elements import Finding, Table
from pifa.schemas import PowerRow

_METHOD = (
    "The change is from the lowest level to the highest for an ordered factor, and otherwise between one level of "
    "middling size and the rest. The sizes keep the pilot's mix of levels and its utterances per speaker, and are "
    "for the default method at 5%, shared among the factors."
)


@dataclass(frozen=True)
class PowerAnalyzer(Analyzer):
    """Sizes a test set from a pilot, to detect the relative change `effect` with the probability `power`."""

    effect: float
    power: float

    TABLES = {"power": PowerRow}
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        study = data.require_study()
        rows = compute_power_from_pilot(study, self.effect, self.power)
        notes = [
            Note("untested-factor", t"{row.factor:factor} cannot be tested in this pilot, so no size follows from it.")
            for row in rows
            if not row.speakers
        ]
        return Output({"power": rows}, [*notes, *explain_sparse_levels(study)])

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return presentation.build_sample_size_findings(reader)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_sample_size_table(reader)]

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [_METHOD]


@dataclass(frozen=True)
class AssumedPowerAnalyzer(PowerAnalyzer):
    """Uses `assumptions` instead of a pilot, and also computes what `speaker_count` speakers can detect."""

    assumptions: Assumptions
    speaker_count: int | None

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        rows = compute_power_from_assumptions(self.assumptions, self.effect, self.power, self.speaker_count)
        return Output({"power": rows})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return [*super().build_findings(reader), presentation.build_assumption_finding(self.assumptions)]

    def list_public_names(self) -> Sequence[str]:
        return list(HYPOTHETICAL_FACTORS)
