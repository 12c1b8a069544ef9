"""The regression gate. A check passes only with sufficient evidence, and is otherwise undecided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pifa.analysis.compare import MatchedSystems, SystemPair, adjust_p_values
from pifa.analysis.rates import SystemRates
from pifa.errors import PifaError
from pifa.schemas import GateOutcome, GateRow
from pifa.stats import ALPHA, Ints
from pifa.stats.scaling import compute_count_scale
from pifa.study.clusterings import MIN_CLUSTERS
from pifa.study.study import Study, split_rows_by_code

# A pifa heuristic for the outcome "broken": the minimum increase, as a rate and in Poisson standard errors.
_MIN_SEVERE_INCREASE = 0.25
_MIN_SEVERE_Z = 3
# With no errors in this many tokens, the rate is under 1% by the rule of three.
_MIN_ERROR_FREE_LENGTH = 300
_SAMPLE_SIZE_Z = 2.49  # standard errors that give a one-sided test at 5% a power of 80%


@dataclass(frozen=True)
class GateThresholds:
    """`margin` is the absolute increase in rate that is always allowed; `tolerance` is the relative one to rule out."""

    margin: float
    tolerance: float


def run_gate(matched: MatchedSystems, pairs: Sequence[SystemPair], thresholds: GateThresholds) -> list[GateRow]:
    """Check each pair for a regression, overall and on each level, with Holm's adjustment over all the checks.

    Args:
        matched: The systems' rows, aligned by utterance.
        pairs: Each system under test as `a`, with the baseline as `b`.
        thresholds: The allowed increases in the rate.
    """
    study = matched.study
    if not study.clusterings or study.clusterings.sampled[0].cluster_count < MIN_CLUSTERS:
        raise PifaError(
            f"The gate cannot test: it requires {MIN_CLUSTERS} or more known speakers (--column speaker=NAME, "
            "--speaker-from or --independent)."
        )
    rows = []
    for pair in pairs:
        if not matched.has_same_utterances(pair):
            names = " and ".join(matched.get_names(pair))
            raise PifaError(f"The gate cannot test: {names} were not scored on the same utterances.")
        rows += [_check_overall_rate(matched, pair, thresholds), *_check_levels(matched, pair, thresholds.margin)]
    adjust_p_values(rows)
    for row in rows:
        if row.significant:
            row.outcome = "worse"
        elif row.outcome == "broken":
            row.significant = True
    return rows


def get_gate_outcome(rows: Sequence[GateRow]) -> GateOutcome:
    """Return the outcome of the whole gate, which is that of its worst check."""
    if any(row.significant for row in rows):
        return "failed"
    return "undecided" if any(row.outcome == "undecided" for row in rows) else "passed"


def _check_regression(
    matched: MatchedSystems, pair: SystemPair, rates: SystemRates, margin: float, is_testable: bool = True
) -> GateRow:
    """Run the one-sided test that the rate of `pair.a` exceeds that of `pair.b` by more than `margin`."""
    system, baseline = matched.get_names(pair)
    row = GateRow(system=system, baseline=baseline, difference=rates.compute_rate(pair.a) - rates.compute_rate(pair.b))
    if is_testable and (increase := rates.compare_systems(pair.a, pair.b)):
        row.low, row.high = increase.low, increase.high
        row.p = rates.compute_p_above({pair.a: 1, pair.b: -1}, margin)
        row.grouped_by, row.groups = rates.get_cluster_summary(increase.estimate)
        row.outcome = "passed"
    if _is_severe_regression(matched.study, pair.rows_a, pair.rows_b, margin):
        row.outcome = "broken"
    return row


def _check_overall_rate(matched: MatchedSystems, pair: SystemPair, thresholds: GateThresholds) -> GateRow:
    """Test non-inferiority (Blackwelder, 1982, pp. 345-353) against the larger of the two `thresholds`."""
    rates = matched.compute_pair_rates(pair)
    row = _check_regression(matched, pair, rates, thresholds.margin)
    tolerated_increase = thresholds.tolerance * rates.compute_rate(pair.b)
    row.tolerated = max(tolerated_increase, thresholds.margin)
    baseline_multiplier, bound = (
        (1 + thresholds.tolerance, 0.0) if tolerated_increase > thresholds.margin else (1, thresholds.margin)
    )
    excess = rates.estimate_difference(pair.a, pair.b, baseline_multiplier)
    is_non_inferior = (
        excess is not None and rates.compute_p_above({pair.a: -1, pair.b: baseline_multiplier}, -bound) < ALPHA
    )
    length = matched.study.get_float_column("length")[pair.rows_a].sum()
    is_error_free = excess is not None and not rates.compute_rate(pair.a) and length >= _MIN_ERROR_FREE_LENGTH
    if row.outcome != "broken" and not is_non_inferior and not is_error_free:
        row.outcome = "undecided"
        if excess and excess.value < bound:
            sample_multiplier = (_SAMPLE_SIZE_Z * excess.standard_error / (bound - excess.value)) ** 2
            row.grouped_by, row.groups = rates.get_cluster_summary(excess)
            row.groups_needed = math.ceil(row.groups * max(sample_multiplier, 2))
    return row


def _check_levels(matched: MatchedSystems, pair: SystemPair, margin: float) -> list[GateRow]:
    system_study = matched.study.take_rows(pair.rows_a)
    rows = []
    for factor in system_study.factors:
        is_sufficient = system_study.find_sufficient_levels(factor)
        for level, level_indices in enumerate(split_rows_by_code(factor.codes, len(factor.levels))):
            if not len(level_indices):
                continue
            level_pair = SystemPair(pair.a, pair.b, pair.rows_a[level_indices], pair.rows_b[level_indices])
            rates = SystemRates(matched.study, np.append(level_pair.rows_a, level_pair.rows_b), weighted=False)
            row = _check_regression(matched, level_pair, rates, margin, is_sufficient[level])
            row.factor, row.level = factor.name, factor.levels[level]
            # A requested factor with no testable level also counts as insufficient evidence.
            if not matched.study.has_inferred_factors and not is_sufficient.any() and row.outcome == "untested":
                row.outcome = "undecided"
            rows.append(row)
    return rows


def _is_severe_regression(study: Study, rows: Ints, baseline_rows: Ints, margin: float) -> bool:
    """Return whether `rows` are far worse than `baseline_rows`, for any speaker count. Cap errors at `length`."""
    if study.has_duration_lengths:
        return False
    errors, length = (study.table[name].to_numpy() for name in ("errors", "length"))
    system_errors = float(np.minimum(errors[rows], length[rows]).sum())
    baseline_errors = float(np.minimum(errors[baseline_rows], length[baseline_rows]).sum())
    total_length = float(length[rows].sum())
    increase = system_errors - baseline_errors
    has_doubled_errors = system_errors >= 2 * baseline_errors
    has_halved_hits = total_length - system_errors <= (total_length - baseline_errors) / 2
    is_large = increase > max(_MIN_SEVERE_INCREASE, margin) * total_length
    scale = compute_count_scale(errors[np.append(rows, baseline_rows)])
    is_significant = increase >= _MIN_SEVERE_Z * math.sqrt((system_errors + baseline_errors) / scale)
    return (has_doubled_errors or has_halved_hits) and is_large and is_significant
