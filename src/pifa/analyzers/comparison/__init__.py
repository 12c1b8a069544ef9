"""Paired comparisons of systems: overall, by cause, on each level, by utterance, and in robustness."""

from collections.abc import Sequence
from dataclasses import dataclass

from pifa.analysis import compare
from pifa.analysis.causes import compute_cause_gaps
from pifa.analysis.compare import Pairing
from pifa.analysis.nist import NIST_NOTE, run_nist_tests
from pifa.analysis.rates import build_system_rows
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.comparison import findings, tables
from pifa.analyzers.comparison.figures import build_difference_figure
from pifa.analyzers.factors import LevelAnalyzer
from pifa.analyzers.systems import SystemAnalyzer
from pifa.analyzers.table_reader import TableReader
from pifa.notes import Note
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import (
    CauseGapRow,
    ChangeRow,
    LevelRow,
    NistRow,
    PairRow,
    RankedSystemRow,
    RobustnessRow,
    StandingRow,
    SystemRow,
)

_MAX_CAUSE_GAP_PAIRS = 45
_MAX_SYSTEMS_FOR_PAIRWISE_ROBUSTNESS = 20
_PAIR_METHOD = (
    "Systems are compared on the same utterances. The interval of a difference comes from leaving out one speaker at "
    "a time. Its p-value comes from exchanging the two systems speaker by speaker, and is adjusted for the number of "
    "pairs (Holm). A system's rank is one more than the number of systems that clearly beat it, and never better than "
    "that of a system with a lower rate."
)
_ROBUSTNESS_METHOD = (
    "Two systems differ in robustness when a factor multiplies their errors by different amounts. A system with twice "
    "the errors of another at every level is worse, but as robust."
)


@dataclass(frozen=True)
class RankedSystemAnalyzer(SystemAnalyzer):
    pairing: Pairing

    TABLES = {"systems": RankedSystemRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"systems": compare.rank_systems(self.pairing.matched, build_system_rows(data.require_study()))})


@dataclass(frozen=True)
class PairAnalyzer(Analyzer):
    pairing: Pairing

    TABLES = {"pairs": PairRow}
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        matched, pairs = self.pairing.matched, self.pairing.pairs
        return Output({"pairs": compare.compute_differences(matched, pairs)}, matched.explain_partial_overlap(pairs))

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return findings.build_pair_findings(reader, self.pairing.has_baseline)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return tables.build_pair_tables(reader, self.pairing.has_baseline)

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return [build_difference_figure(reader, self.pairing.has_baseline)]

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [_PAIR_METHOD]


@dataclass(frozen=True)
class CauseGapAnalyzer(Analyzer):
    pairing: Pairing

    TABLES = {"cause_gaps": CauseGapRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        scored = data.require_scored()
        has_too_many_pairs = not self.pairing.has_baseline and len(self.pairing.pairs) > _MAX_CAUSE_GAP_PAIRS
        if not scored.can_align or has_too_many_pairs:
            return Output()
        return Output({"cause_gaps": compute_cause_gaps(self.pairing.matched, self.pairing.pairs, scored.diagnosis)})

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [tables.build_cause_gap_table(reader, self.pairing.has_baseline)]


@dataclass(frozen=True)
class StandingAnalyzer(Analyzer):
    pairing: Pairing

    TABLES = {"standings": StandingRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"standings": compare.rank_systems_by_level(self.pairing.matched)})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return findings.build_level_leader_findings(reader)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [tables.build_standing_table(reader)]


@dataclass(frozen=True)
class ChangeAnalyzer(Analyzer):
    """Lists each system's `max_rows` largest regressions against the baseline, or else against the first system."""

    pairing: Pairing
    max_rows: int

    TABLES = {"changes": ChangeRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        baseline = self.pairing.baseline or data.require_study().system_names[0]
        return Output({"changes": compare.find_largest_regressions(self.pairing.matched, baseline, self.max_rows)})

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [tables.build_change_table(reader)]


@dataclass(frozen=True)
class RobustnessAnalyzer(Analyzer):
    pairing: Pairing

    TABLES = {"robustness": RobustnessRow}
    DEPENDENCIES = (SystemAnalyzer, LevelAnalyzer)
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        matched, pairs = self.pairing.matched, self.pairing.pairs
        systems = dependencies.get_rows(SystemRow)
        notes = []
        if (
            not self.pairing.has_baseline
            and len(systems) > _MAX_SYSTEMS_FOR_PAIRWISE_ROBUSTNESS
            and matched.study.factors
        ):
            best_system = min(systems, key=lambda row: (row.rate or 0, row.system)).system
            pairs = matched.build_pairs(best_system)
            message = t"Robustness is tested against {best_system:system} alone; --baseline names another."
            notes.append(Note("many-systems", message, "info"))
        return Output(
            {"robustness": compare.compare_robustness(matched, pairs, dependencies.get_rows(LevelRow))}, notes
        )

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return findings.build_robustness_findings(reader)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [tables.build_robustness_table(reader)]

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [_ROBUSTNESS_METHOD]


@dataclass(frozen=True)
class NistAnalyzer(Analyzer):
    pairing: Pairing

    TABLES = {"nist": NistRow}
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        rows = run_nist_tests(self.pairing.matched, self.pairing.pairs, data.require_scored())
        return Output({"nist": rows}, [NIST_NOTE])

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [tables.build_nist_table(reader)]
