"""Paired comparisons of systems on their shared utterances: overall, on each level, and in robustness."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, groupby

import numpy as np
import polars as pl

from pifa.analysis.model import Model
from pifa.analysis.rates import SystemRates
from pifa.errors import PifaError
from pifa.formatting import format_count
from pifa.io.tables.columns import get_utterance_key
from pifa.notes import ItemList, Note
from pifa.schemas import (
    ChangeRow,
    ConditionRow,
    GateRow,
    InteractionRow,
    LevelRow,
    PairRow,
    RankedSystemRow,
    RobustnessRow,
    StandingRow,
    SystemRow,
)
from pifa.stats import ALPHA, Ints
from pifa.stats.multiple_comparisons import adjust_holm, assign_letters
from pifa.study.study import Study, split_rows_by_code


@dataclass(frozen=True)
class SystemPair:
    """Two systems by index, with the aligned row indices of their shared utterances."""

    a: int
    b: int
    rows_a: Ints
    rows_b: Ints


@dataclass(frozen=True)
class MatchedSystems:
    """`row_indices[system, utterance]` is a row of `study`, or -1 where the system lacks the utterance."""

    study: Study
    row_indices: Ints

    @classmethod
    def from_study(cls, study: Study) -> MatchedSystems:
        key = get_utterance_key(study.table)
        first_row = study.table.select(key).with_row_index().select(pl.min("index").over(key)).to_series()
        utterance_codes = np.unique(first_row.to_numpy(), return_inverse=True)[1]
        row_indices = np.full((len(study.system_names), utterance_codes.max() + 1), -1)
        row_indices[study.system_codes, utterance_codes] = np.arange(study.table.height)
        return cls(study, row_indices)

    @cached_property
    def is_complete(self) -> bool:
        return bool(self.row_indices.min() >= 0)

    @cached_property
    def common_rows(self) -> Ints:
        """The row indices of the utterances that every system has."""
        return self.row_indices[:, self.row_indices.min(axis=0) >= 0].ravel()

    @cached_property
    def common_rates(self) -> SystemRates:
        return SystemRates(self.study, self.common_rows)

    def build_pairs(self, baseline: str | None) -> list[SystemPair]:
        """Return every pair of systems or, with a `baseline`, each other system paired with it."""
        names = self.study.system_names
        index_pairs = list(combinations(range(len(names)), 2))
        if baseline is not None:
            index_pairs = [(index, names.index(baseline)) for index, name in enumerate(names) if name != baseline]
        return [self.find_pair(a, b) for a, b in index_pairs]

    def find_pair(self, a: int, b: int) -> SystemPair:
        if self.is_complete:
            return SystemPair(a, b, self.row_indices[a], self.row_indices[b])
        is_shared = self.row_indices[[a, b]].min(axis=0) >= 0
        if not is_shared.any():
            first, second = self.get_names(SystemPair(a, b, self.row_indices[a], self.row_indices[b]))
            raise PifaError(f"{first} and {second} share no utterance, so they cannot be compared. Check their ids.")
        return SystemPair(a, b, self.row_indices[a, is_shared], self.row_indices[b, is_shared])

    def get_names(self, pair: SystemPair) -> tuple[str, str]:
        return self.study.system_names[pair.a], self.study.system_names[pair.b]

    def has_same_utterances(self, pair: SystemPair) -> bool:
        return self.is_complete or bool(np.all((self.row_indices[pair.a] < 0) == (self.row_indices[pair.b] < 0)))

    def compute_pair_rates(self, pair: SystemPair) -> SystemRates:
        return self.common_rates if self.is_complete else SystemRates(self.study, np.append(pair.rows_a, pair.rows_b))

    def explain_partial_overlap(self, pairs: Sequence[SystemPair]) -> list[Note]:
        return [
            Note(
                "partial-overlap",
                t"{ItemList(self.get_names(pair)):system} are compared on the "
                t"{format_count(len(pair.rows_a), 'utterance'):public} that they share.",
            )
            for pair in pairs
            if not self.has_same_utterances(pair)
        ]


@dataclass(frozen=True)
class Pairing:
    """The pairs of systems that a comparison tests: each system with `baseline` or, without one, every pair."""

    study: Study
    baseline: str | None

    @property
    def has_baseline(self) -> bool:
        return self.baseline is not None

    @cached_property
    def matched(self) -> MatchedSystems:
        return MatchedSystems.from_study(self.study)

    @cached_property
    def pairs(self) -> list[SystemPair]:
        return self.matched.build_pairs(self.baseline)


def adjust_p_values(rows: Sequence[PairRow | RobustnessRow | GateRow | ConditionRow | InteractionRow]) -> None:
    """Set `p_adjusted` and `significant` by Holm's method on the `rows` that have a p-value."""
    for row, p in zip(rows, adjust_holm([row.p for row in rows])):
        if row.p is not None:
            row.p_adjusted, row.significant = p, bool(p < ALPHA)


def _build_pair_row(rates: SystemRates, names: Sequence[str], a: int, b: int) -> PairRow:
    row = PairRow(system_a=names[a], system_b=names[b], difference=rates.compute_rate(a) - rates.compute_rate(b))
    if difference := rates.compare_systems(a, b):
        row.low, row.high, row.p = difference.low, difference.high, difference.p
        row.grouped_by, row.groups = rates.get_cluster_summary(difference.estimate)
    return row


def compute_differences(matched: MatchedSystems, pairs: Sequence[SystemPair]) -> list[PairRow]:
    rows = [
        _build_pair_row(matched.compute_pair_rates(pair), matched.study.system_names, pair.a, pair.b) for pair in pairs
    ]
    adjust_p_values(rows)
    return rows


def compare_best_systems(study: Study, systems: Sequence[SystemRow]) -> PairRow | None:
    """Compare the 2 systems with the lowest rates. Return None unless they have the same utterances."""
    sorted_rates = sorted((row.rate, row.system, index) for index, row in enumerate(systems) if row.rate is not None)
    if len(sorted_rates) < 2 or not study.has_counts:
        return None
    matched = MatchedSystems.from_study(study)
    best, second = (index for _, _, index in sorted_rates[:2])
    if not np.array_equal(matched.row_indices[best] < 0, matched.row_indices[second] < 0):
        return None
    row = _build_pair_row(matched.compute_pair_rates(matched.find_pair(best, second)), study.system_names, best, second)
    adjust_p_values([row])
    return row


def _compute_ranks(rates: SystemRates, names: Sequence[str]) -> list[tuple[int | None, str | None]]:
    """Return each system's rank and letters.

    The rank is 1 plus the number of significantly better systems, and at least the rank of any with a lower rate.
    """
    values = np.array([rates.compute_rate(system) for system in range(len(names))])
    first, second = np.triu_indices(len(names), 1)
    estimates = [rates.compare_systems(a, b) for a, b in zip(first.tolist(), second.tolist())]
    if not all(estimates):
        return [(None, None)] * len(names)
    is_significant = adjust_holm([estimate.p for estimate in estimates if estimate]) < ALPHA
    first, second = first[is_significant], second[is_significant]
    loss_counts = np.bincount(np.where(values[first] > values[second], first, second), minlength=len(names))
    ranks = 1 + np.max(loss_counts * (values <= values[:, None]), axis=1)
    return list(zip(ranks.tolist(), assign_letters(-values, zip(first.tolist(), second.tolist()))))


def rank_systems(matched: MatchedSystems, systems: Sequence[SystemRow]) -> list[RankedSystemRow]:
    rows = [RankedSystemRow(**vars(row)) for row in systems]
    if len(matched.common_rows):
        rates = matched.common_rates
        for system, (row, (rank, system_letters)) in enumerate(
            zip(rows, _compute_ranks(rates, matched.study.system_names))
        ):
            row.shared_rate = rates.compute_rate(system)
            row.rank, row.letters = rank, system_letters
    return rows


def rank_systems_by_level(matched: MatchedSystems) -> list[StandingRow]:
    """Return each system's rate and rank on each level. A sparse level has no ranks."""
    study = matched.study
    common_rows = matched.common_rows
    if not len(common_rows):
        return []
    names = study.system_names
    first_system_study = study.take_rows(common_rows[: len(common_rows) // len(names)])
    rows = []
    for factor, first_system_factor in zip(study.factors, first_system_study.factors):
        is_sufficient = first_system_study.find_sufficient_levels(first_system_factor)
        for level, level_indices in enumerate(split_rows_by_code(factor.codes[common_rows], len(factor.levels))):
            if not len(level_indices):
                continue
            rates = SystemRates(study, common_rows[level_indices], weighted=False)
            ranks = _compute_ranks(rates, names) if is_sufficient[level] else [(None, None)] * len(names)
            for system, (name, (rank, system_letters)) in enumerate(zip(names, ranks)):
                row = StandingRow(
                    factor=factor.name, level=factor.levels[level], system=name, rate=rates.compute_rate(system)
                )
                row.rank, row.letters = rank, system_letters
                rows.append(row)
    return rows


def find_largest_regressions(matched: MatchedSystems, baseline: str, max_rows: int) -> list[ChangeRow]:
    """Return, for each system, the `max_rows` utterances with the largest increase in errors over `baseline`."""
    table = matched.study.table.select("id", "system", "errors", "length")
    rows = []
    for pair in matched.build_pairs(baseline):
        change = table["errors"].gather(pair.rows_a) - table["errors"].gather(pair.rows_b)
        regressions = table[pair.rows_a].with_columns(change=change).filter(pl.col("change") > 0)
        largest_regressions = regressions.sort("change", "id", descending=[True, False]).head(max_rows)
        rows += [ChangeRow(**row, baseline=baseline) for row in largest_regressions.to_dicts()]
    return sorted(rows, key=lambda row: -row.change)


def _compute_log_spreads(levels: Sequence[LevelRow]) -> dict[tuple[str, str], float]:
    """Return the size-weighted variance of the log means of each system and factor."""
    spreads = {}
    for key, group in groupby((row for row in levels if row.mean is not None), lambda row: (row.system, row.factor)):
        means, lengths = np.array([(row.mean, row.length) for row in group], float).T
        if len(means) > 1:
            log_means = np.log(np.maximum(means, 0.5 / lengths))
            spreads[key] = float(np.cov(log_means, aweights=lengths, bias=True))
    return spreads


def compare_robustness(
    matched: MatchedSystems, pairs: Sequence[SystemPair], levels: Sequence[LevelRow]
) -> list[RobustnessRow]:
    """Test whether each factor changes a system's share of the pair's errors, and so scales their rates unequally."""
    study = matched.study
    if not study.factors:
        return []
    spreads = _compute_log_spreads(levels)
    errors = study.get_float_column("errors")
    rows = []
    for pair in pairs:
        names = matched.get_names(pair)
        pair_study = study.take_rows(pair.rows_a)
        errors_a, errors_b = errors[pair.rows_a], errors[pair.rows_b]
        model = None
        if pair_study.clusterings and errors_a.any() and errors_b.any():
            sufficient_masks = [pair_study.find_sufficient_levels(factor) for factor in pair_study.factors]
            model = Model(
                pair_study.factors,
                sufficient_masks,
                pair_study.clusterings,
                errors_a,
                errors_a + errors_b,
                is_binomial=True,
            )
        for factor in pair_study.factors:
            row = RobustnessRow(system_a=names[0], system_b=names[1], factor=factor.name)
            if model and (test := model.run_test(factor.name)):
                row.p = test.p
            elif pair_study.clusterings and not model:  # a system with no errors has a share of 0 at every level
                row.p = 1
            spread_a, spread_b = (spreads.get((name, factor.name)) for name in names)
            if spread_a is not None and spread_b is not None and not math.isclose(spread_a, spread_b):
                row.steadier = names[1] if spread_b < spread_a else names[0]
            rows.append(row)
    adjust_p_values(rows)
    return rows
