"""Pairwise contrasts between the levels of a factor: rate ratios, their tests, and the compact letter display."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pifa.analysis.model import Model
from pifa.analysis.model_matrix import Block
from pifa.schemas import ContrastRow, FactorRow, LevelRow
from pifa.stats import ALPHA, Floats, Ints, Mask
from pifa.stats.means import Means
from pifa.stats.multiple_comparisons import adjust_hayter, adjust_holm, assign_letters
from pifa.study.filtering import MISSING

# A pifa heuristic. Large clusters can differ while the typical cluster does not, so the test of the means gets a small
# share of the significance level.
_MEANS_TEST_PENALTY = 25
_MAX_LOG_RATIO = np.log(1000)  # a higher upper bound is reported as None


@dataclass(frozen=True)
class LevelPairs:
    """All pairs of compared levels. `first` (the higher mean) and `second` index `Block.sufficient_levels`."""

    first: Ints
    second: Ints
    log_ratio: Floats
    log_low: Floats
    log_high: Floats
    p: Floats
    df: float
    means_p: float  # from the test of the means, for the hypothesis that all are equal

    @classmethod
    def from_model(cls, model: Model, name: str, means: Means) -> LevelPairs:
        """Take the ratios from `means`, which weight words equally. The test weights clusters by their precision."""
        sorted_levels = sorted(model.blocks[name].compared_indices, key=lambda index: -means.log_means[index])
        first, second = np.array(list(combinations(sorted_levels, 2))).T
        log_ratio = means.log_means[first] - means.log_means[second]
        differences = model.estimate_differences(name, first, second)
        # A pair does not differ if the test and the means disagree on which level is worse.
        p = np.where(
            (differences.value > 0) & (log_ratio > 1e-9), differences.p, np.maximum(differences.p, 1 - differences.p)
        )
        half_width, means_p = means.compare_pairs(first, second)
        means_p = np.minimum(_MEANS_TEST_PENALTY * means_p, 1)
        p = np.minimum(p, means_p)
        # The interval is that of the means, except that it includes 1 exactly when the test does.
        low = log_ratio - half_width
        tested_low = np.minimum(differences.value - differences.half_width, log_ratio)
        low = np.where((p < ALPHA) == (low > 0), low, np.where(p < ALPHA, tested_low, np.minimum(tested_low, 0)))
        factor_p = min(float(means_p.min()) * len(p), 1)
        return cls(first, second, log_ratio, low, log_ratio + half_width, p, float(np.median(differences.df)), factor_p)


def build_contrast_rows(
    pairs: LevelPairs, block: Block, factor_row: FactorRow, level_rows: list[LevelRow]
) -> list[ContrastRow]:
    """Return the contrasts. Also set the letters in `level_rows`, and the pair of levels that `factor_row` names."""
    baseline = next(
        (index for index in block.compared_indices if block.sufficient_levels[index] == block.factor.baseline), None
    )
    has_baseline = (pairs.first == baseline) | (pairs.second == baseline)
    adjusted_p_values = _adjust_pair_p_values(pairs, block, factor_row, has_baseline)
    is_significant = adjusted_p_values < ALPHA
    _assign_letters(pairs, is_significant, block, level_rows)

    is_reported = has_baseline.copy() if baseline is not None else np.ones(len(adjusted_p_values), bool)
    if is_significant.any() and not is_significant[is_reported].any():
        is_reported[np.lexsort((pairs.p, adjusted_p_values))[0]] = True  # the pair that makes the factor significant
    # Prefer a significant pair of non-missing levels to a pair that includes MISSING.
    is_non_missing = np.array(
        [MISSING not in (level_rows[a].level, level_rows[b].level) for a, b in zip(pairs.first, pairs.second)]
    )
    headline_index = np.lexsort((-pairs.p, is_non_missing, is_significant, is_reported))[-1]
    factor_row.worse, factor_row.better = (
        level_rows[pairs.first[headline_index]].level,
        level_rows[pairs.second[headline_index]].level,
    )
    factor_row.baseline = None if baseline is None else level_rows[baseline].level

    indices = np.flatnonzero(is_reported)
    if baseline is not None:  # in the order of the levels
        indices = indices[np.lexsort((pairs.first[indices] + pairs.second[indices], ~has_baseline[indices]))]
    return [
        _build_contrast_row(
            pairs, index, factor_row, level_rows, adjusted_p_values[index], is_reversed=pairs.first[index] == baseline
        )
        for index in indices.tolist()
    ]


def _adjust_pair_p_values(pairs: LevelPairs, block: Block, factor_row: FactorRow, has_baseline: Mask) -> Floats:
    # An interaction's test has a different null hypothesis, so it does not protect the comparisons of its cells.
    is_interaction = bool(block.factor.component_names)
    adjusted_p_values = adjust_hayter(pairs.p, len(block.compared_indices) + is_interaction, pairs.df).copy()
    adjusted_p_values[has_baseline] = np.minimum(adjusted_p_values[has_baseline], adjust_holm(pairs.p[has_baseline]))
    if is_interaction:
        return adjusted_p_values
    # The factor's test replaces the adjustment of the smallest p-value, and is a lower bound for all of them.
    adjusted_p_values[pairs.p.argmin()] = pairs.p.min()
    return np.maximum(adjusted_p_values, factor_row.p_adjusted or 0)


def _assign_letters(pairs: LevelPairs, is_significant: Mask, block: Block, level_rows: list[LevelRow]) -> None:
    positions = {index: position for position, index in enumerate(block.compared_indices)}
    significant_pairs = [
        (positions[a], positions[b]) for a, b in zip(pairs.first[is_significant], pairs.second[is_significant])
    ]
    means = np.array([level_rows[index].mean for index in block.compared_indices])
    for index, level_letters in zip(block.compared_indices, assign_letters(-means, significant_pairs)):
        level_rows[index].letters = level_letters


def _build_contrast_row(
    pairs: LevelPairs,
    index: int,
    factor_row: FactorRow,
    level_rows: list[LevelRow],
    p_adjusted: float,
    is_reversed: bool,
) -> ContrastRow:
    level_a, level_b = level_rows[pairs.first[index]], level_rows[pairs.second[index]]
    log_ratio, log_low, log_high = pairs.log_ratio[index], pairs.log_low[index], pairs.log_high[index]
    if is_reversed:
        level_a, level_b = level_b, level_a
        log_ratio, log_low, log_high = -log_ratio, -log_high, -log_low
    row = ContrastRow(system=factor_row.system, factor=factor_row.factor, level_a=level_a.level, level_b=level_b.level)
    row.p, row.p_adjusted, row.significant = pairs.p[index], p_adjusted, p_adjusted < ALPHA
    if level_b.raw:
        row.raw_ratio = (level_a.raw or 0) / level_b.raw
        row.ratio, row.low = (np.exp(log_ratio), np.exp(log_low)) if level_a.raw else (0, 0)
        row.high = np.exp(log_high) if log_high < _MAX_LOG_RATIO else None
    return row
