"""The subgroups with the most excess errors: selected on half of the speakers, and tested on the other half."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pifa.analysis.factor_info import describe_factors, format_levels
from pifa.analysis.model import Model
from pifa.schemas import SliceRow, get_column_specs
from pifa.stats import ALPHA, Ints, Mask
from pifa.stats.multiple_comparisons import adjust_holm
from pifa.study.clusterings import Clustering, Clusterings
from pifa.study.factors import Factor, cross_factors
from pifa.study.study import Study, build_level_rows

_MAX_CANDIDATES = 5


class _Partition(NamedTuple):
    """A main factor or a crossed pair, whose levels are the possible slices."""

    components: tuple[Factor, ...]
    factor: Factor


@dataclass(frozen=True)
class _Slice:
    factor: Factor
    level: int
    conditions: tuple[tuple[Factor, int], ...]

    @property
    def name(self) -> str:
        levels = {factor.name: factor.levels[level] for factor, level in self.conditions}
        return format_levels(levels, describe_factors([factor for factor, _ in self.conditions]))


def find_worst_slices(study: Study, seed: int) -> list[SliceRow]:
    if not study.clusterings or not study.main_factors:
        return []
    return [
        row
        for system, system_study in study.split_by_system()
        for row in _find_significant_slices(system, system_study, seed)
    ]


def _find_significant_slices(system: str, study: Study, seed: int) -> list[SliceRow]:
    """Select candidates on each half of the speakers and test them on the other, with Holm's adjustment over all.

    Both halves share their prompts. So for a crossed clustering, a slice is tested on all rows, with a Bonferroni
    correction for every slice searched.
    """
    primary, *crossed_clusterings = study.clusterings.sampled
    partitions = [_Partition((factor,), factor) for factor in study.main_factors]
    for first, second in combinations(study.main_factors, 2):
        if len(first.levels) * len(second.levels) <= 100_000:
            partitions.append(_Partition((first, second), cross_factors(first, second)))
    searched_count = 0
    if crossed_clusterings:
        searched_count = sum(int(study.find_sufficient_levels(partition.factor).sum()) for partition in partitions)
    is_first_half = _split_speakers(study, primary.codes, seed)
    all_rows = np.ones(study.table.height, bool)
    candidates, p_values = [], []
    for is_selection_row in (is_first_half, ~is_first_half):
        for candidate in _select_candidates(study, partitions, is_selection_row):
            candidates.append(candidate)
            p_values.append(_test_slice(study, candidate, primary, ~is_selection_row))
    rows: dict[str, SliceRow] = {}
    for candidate, p, p_adjusted in sorted(zip(candidates, p_values, adjust_holm(p_values)), key=lambda item: -item[2]):
        if p_adjusted < ALPHA:
            for clustering in crossed_clusterings:
                p_adjusted = max(p_adjusted, searched_count * _test_slice(study, candidate, clustering, all_rows))
        if p_adjusted < ALPHA:
            rows[candidate.name] = row = _build_slice_row(system, study, candidate)
            row.p, row.p_adjusted, row.significant = p, p_adjusted, True
    return sorted(rows.values(), key=lambda row: -(row.cost or 0))


def _build_slice_row(system: str, study: Study, candidate: _Slice) -> SliceRow:
    level = build_level_rows(system, study, candidate.factor)[candidate.level]
    (factor_a, level_a), *other_conditions = [
        (factor.name, factor.levels[index]) for factor, index in candidate.conditions
    ]
    shared_fields = {name: value for name, value in vars(level).items() if name in get_column_specs(SliceRow)}
    row = SliceRow(**shared_fields, slice=candidate.name, factor_a=factor_a, level_a=level_a, rate=level.raw)
    row.factor_b, row.level_b = other_conditions[0] if other_conditions else (None, None)
    row.rest = study.get_float_column("errors").sum() / study.get_float_column("length").sum() - (level.cost or 0)
    return row


def _split_speakers(study: Study, speaker_codes: Ints, seed: int) -> Mask:
    """Return a row mask for half of the speakers, paired by length so that names and row order are irrelevant."""
    length, errors = (np.bincount(speaker_codes, study.get_float_column(name)) for name in ("length", "errors"))
    order = np.lexsort((errors, np.bincount(speaker_codes), length))
    flips = np.random.default_rng(seed).integers(2, size=len(order) // 2 + 1)
    is_in_half = np.empty(len(order), bool)
    is_in_half[order] = (np.arange(len(order)) + np.repeat(flips, 2)[: len(order)]) % 2
    return is_in_half[speaker_codes]


def _select_candidates(study: Study, partitions: Sequence[_Partition], row_mask: Mask) -> list[_Slice]:
    errors, length = study.get_float_column("errors") * row_mask, study.get_float_column("length") * row_mask
    if not errors.any() or not length.any():
        return []
    holdout = study.take_rows(np.flatnonzero(~row_mask))
    overall_rate = errors.sum() / length.sum()
    rates = {}
    scored_candidates = []
    for components, factor in partitions:
        level_errors, level_lengths = (
            np.bincount(factor.codes, values, len(factor.levels)) for values in (errors, length)
        )
        rates[factor.name] = level_errors / np.maximum(level_lengths, 1e-12)
        is_testable = holdout.find_sufficient_levels(factor.take_rows(np.flatnonzero(~row_mask)))
        for level in np.flatnonzero(
            is_testable & (level_errors > overall_rate * level_lengths) & (level_lengths > 0)
        ).tolist():
            component_levels = divmod(level, len(components[1].levels)) if len(components) == 2 else (level,)
            conditions = tuple(zip(components, component_levels))
            # A pair of levels is a candidate only if its rate exceeds that of each level alone by 15%.
            parent_rate = (
                max(rates[component.name][index] for component, index in conditions) if len(components) == 2 else 0
            )
            if level_errors[level] > 1.15 * parent_rate * level_lengths[level]:
                excess_errors = level_errors[level] - max(parent_rate, overall_rate) * level_lengths[level]
                scored_candidates.append((excess_errors, _Slice(factor, level, conditions)))
    return [candidate for _, candidate in sorted(scored_candidates, key=lambda item: -item[0])[:_MAX_CANDIDATES]]


def _test_slice(study: Study, candidate: _Slice, clustering: Clustering, row_mask: Mask) -> float:
    """Return the one-sided p-value for `candidate` having a higher rate than the other rows, or 1 if untestable."""
    indicator = Factor(
        "slice", ["rest", "slice"], (candidate.factor.codes[row_mask] == candidate.level).astype(np.int32)
    )
    errors, length = study.get_float_column("errors")[row_mask], study.get_float_column("length")[row_mask]
    if not errors.any():
        return 1.0
    clusterings = Clusterings((clustering.take_rows(np.flatnonzero(row_mask)),))
    model = Model([indicator], [np.ones(2, bool)], clusterings, errors, length)
    if not all(np.bincount(indicator.codes, length, 2)) or model.run_test("slice") is None:
        return 1.0
    difference = model.estimate_differences("slice", np.array([1]), np.array([0]))
    # Half the two-sided p-value would be anti-conservative, since error rates are right-skewed.
    return float(difference.p[0]) if difference.value[0] > 0 else 1.0
