from collections.abc import Sequence
from typing import Annotated, Unpack

import polars as pl

from pifa.analysis.compare import Pairing
from pifa.analysis.gate import GateThresholds, get_gate_outcome
from pifa.analyzers.bins import BinAnalyzer
from pifa.analyzers.causes import create_breakdown_analyzers
from pifa.analyzers.comparison import (
    CauseGapAnalyzer,
    ChangeAnalyzer,
    NistAnalyzer,
    PairAnalyzer,
    RankedSystemAnalyzer,
    RobustnessAnalyzer,
    StandingAnalyzer,
)
from pifa.analyzers.conventions import PairConventionAnalyzer
from pifa.analyzers.factors import LevelAnalyzer
from pifa.analyzers.gate import GateAnalyzer
from pifa.analyzers.runaways import RunawayAnalyzer
from pifa.analyzers.systems import SpeakerAnalyzer
from pifa.commands.command import define_command
from pifa.commands.option_parsing import parse_fraction
from pifa.commands.options import AnalysisOptions, Data, Factors, Seed, Weights
from pifa.commands.pipeline import read_study, require_counts
from pifa.commands.request import Request
from pifa.commands.results import ScoredResult
from pifa.errors import PifaError
from pifa.notes import Note
from pifa.schemas import (
    CauseGapRow,
    ChangeRow,
    ConventionRow,
    FactorRow,
    GateOutcome,
    GateRow,
    LevelRow,
    NistRow,
    PairRow,
    RankedSystemRow,
    RobustnessRow,
    RunawayRow,
    StandingRow,
    read_rows,
)
from pifa.study.clusterings import build_clustering_notes
from pifa.study.filtering import find_levels
from pifa.study.study import Study

_EXIT_CODES = {"passed": 0, "failed": 1, "undecided": 2}


class Comparison(ScoredResult):
    """The result of `compare`."""

    _TITLE = "Is the difference real?"

    systems: Annotated[pl.DataFrame, RankedSystemRow]
    pairs: Annotated[pl.DataFrame, PairRow]
    robustness: Annotated[pl.DataFrame, RobustnessRow]
    standings: Annotated[pl.DataFrame, StandingRow]
    factors: Annotated[pl.DataFrame, FactorRow]
    levels: Annotated[pl.DataFrame, LevelRow]
    runaways: Annotated[pl.DataFrame, RunawayRow]
    changes: Annotated[pl.DataFrame | None, ChangeRow]
    """None unless `changes` is set."""
    gate: Annotated[pl.DataFrame | None, GateRow]
    """None unless `fail_on_regression` is set."""
    nist: Annotated[pl.DataFrame | None, NistRow]
    """None unless `nist` is set."""
    cause_gaps: Annotated[pl.DataFrame | None, CauseGapRow]
    """Each difference between systems, broken down by cause. More than 45 pairs require a `baseline`."""
    conventions: Annotated[pl.DataFrame, ConventionRow]
    """The test outcomes that change under the alternative scoring conventions."""

    @property
    def regressed(self) -> bool:
        return self._gate_outcome == "failed"

    @property
    def exit_code(self) -> int:
        """1 if the regression gate failed, 2 if it is undecided, and otherwise 0."""
        return _EXIT_CODES[self._gate_outcome]

    @property
    def _gate_outcome(self) -> GateOutcome:
        return get_gate_outcome([] if self.gate is None else read_rows(GateRow, self.gate))


@define_command
def compare(
    data: Data,
    *,
    factors: Factors = None,
    baseline: Annotated[str | None, "Compare each system with this one, not every pair."] = None,
    fail_on_regression: Annotated[
        bool, "Exit 1 if a system is clearly worse than the baseline, overall or on a level; 2 if undecided."
    ] = False,
    margin: Annotated[float | str, "The rise in error rate that the gate allows: 0.005, or 0.5%."] = 0,
    tolerance: Annotated[float | str, "The relative rise that the data must rule out for the gate to pass."] = "25%",
    changes: Annotated[int, "List the N utterances that got worst against the baseline, or the first system."] = 0,
    weights: Weights = None,
    nist: Annotated[bool, "Add NIST's matched-pairs, sign, Wilcoxon and McNemar tests."] = False,
    seed: Seed = 0,
    **options: Unpack[AnalysisOptions],
) -> Comparison:
    """Whether systems really differ, overall and in how much each factor hurts them."""
    gate_limits = GateThresholds(parse_fraction(margin, "--margin"), parse_fraction(tolerance, "--tolerance"))
    if gate_limits.margin < 0:
        raise PifaError(f"--margin cannot be negative, got {margin}.")
    if gate_limits.tolerance < 0:
        raise PifaError(f"--tolerance cannot be negative, got {tolerance}.")
    if "%" not in str(tolerance) and gate_limits.tolerance >= 5:
        raise PifaError(
            f"--tolerance {tolerance} means {100 * gate_limits.tolerance:g}%. For a percentage, write {tolerance}%."
        )
    if fail_on_regression and baseline is None:
        raise PifaError("--fail-on-regression requires --baseline NAME, the system to test the others against.")
    request = Request.from_options(data, options, factors=factors, weights=weights, seed=seed)
    scored, study = read_study(request)
    require_counts(study, "compare")
    system_names = study.system_names
    if len(system_names) < 2:
        raise PifaError(f"A comparison requires at least 2 systems, got 1 ({system_names[0]}). Add one with --hyp.")
    if baseline is not None and baseline not in system_names:
        baseline = find_levels([baseline], study.table["system"], "--baseline")[0]
    if fail_on_regression:
        _check_gate_inputs(study, scored.corpus.notes, baseline, margin)
    pairing = Pairing(study, baseline)
    analyzers = [
        RankedSystemAnalyzer(pairing),
        PairAnalyzer(pairing),
        *create_breakdown_analyzers(),
        CauseGapAnalyzer(pairing),
    ]
    if fail_on_regression:
        analyzers.append(GateAnalyzer(pairing, gate_limits))
    analyzers.append(StandingAnalyzer(pairing))
    if changes:
        analyzers.append(ChangeAnalyzer(pairing, changes))
    analyzers += [RobustnessAnalyzer(pairing), LevelAnalyzer()]
    if nist:
        analyzers.append(NistAnalyzer(pairing))
    analyzers += [PairConventionAnalyzer(pairing), BinAnalyzer(), SpeakerAnalyzer(), RunawayAnalyzer()]
    notes = build_clustering_notes(study.table, study.clusterings, "intervals and verdicts")
    return Comparison(analyzers, request, scored, study, notes=notes)


def _check_gate_inputs(study: Study, notes: Sequence[Note], baseline: str | None, margin: float | str) -> None:
    """Raise PifaError if the inputs or `margin` would let any system pass the regression gate."""
    for note in notes:
        is_baseline_incomplete = note.code == "missing-hypotheses" and note.system == baseline
        if is_baseline_incomplete or note.code in ("unequal-references", "possible-system"):
            raise PifaError(f"--fail-on-regression cannot test these inputs. {note}")
    if "%" not in str(margin) and float(margin) >= 0.1 and not study.has_duration_lengths:
        raise PifaError(f"--margin {margin} would allow {100 * float(margin):g} points. Write a percentage, like 0.5%.")
