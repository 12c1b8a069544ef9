"""Construction of the smallest available orthogonal plan for factors with mixed level counts.

`n` is the row count of an array. `r` and `s` are the row count and the symbol count of a difference scheme.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, count

import numpy as np

from pifa.designs.schemes import add_elements, find_divisors, find_widest_scheme
from pifa.errors import PifaError
from pifa.stats import Ints

MAX_DESIGN_FACTORS = 100
MAX_DESIGN_GROUPS = 5000

# The level counts of one factor, or of several that must be fully crossed to keep their interaction unconfounded.
type Component = tuple[int, ...]
type Components = tuple[Component, ...]


@dataclass(frozen=True)
class _Partition:
    """One construction step: a difference scheme over `s` elements, and the component indices for each column.

    `bins[0]` is assigned to the column that indexes the scheme's rows. A column with several components is replaced
    recursively by a plan with one row per level of that column.
    """

    s: int
    bins: tuple[tuple[int, ...], ...]


_HADAMARD = _Partition(2, ())


@dataclass(frozen=True)
class Plan:
    """An orthogonal array of `symbols`, and the level count of each factor.

    If a factor has fewer levels than its column has symbols, several symbols map to one level (dummy levels).
    """

    symbols: Ints
    level_counts: tuple[int, ...]

    @property
    def groups(self) -> Ints:
        """The level codes, with one row per group and one column per factor."""
        return np.asarray(self.symbols * np.array(self.level_counts) // (self.symbols.max(axis=0) + 1))


def find_smallest_plan(
    level_counts: Sequence[int], unconfounded_pairs: Sequence[tuple[int, int]] = (), is_full_factorial: bool = False
) -> Plan:
    """Return the orthogonal plan with the fewest groups among those that this module can construct.

    Args:
        level_counts: The number of levels of each factor.
        unconfounded_pairs: Pairs of factor indices whose interaction must not be confounded with another factor.
        is_full_factorial: Whether to cross all factors fully.

    >>> find_smallest_plan([3, 3, 3, 3]).groups.shape
    (9, 4)
    """
    if len(level_counts) > MAX_DESIGN_FACTORS:
        raise PifaError(f"A plan supports at most {MAX_DESIGN_FACTORS} factors, got {len(level_counts)}.")
    factors = range(len(level_counts))
    factor_sets = [[factor] for factor in factors]
    for pair in combinations(factors, 2) if is_full_factorial else unconfounded_pairs:
        merged_set = sorted(factor for members in factor_sets if set(members) & set(pair) for factor in members)
        other_sets = [members for members in factor_sets if not set(members) & set(pair)]
        factor_sets = sorted([merged_set, *other_sets])
    factor_sets.sort(key=lambda members: -math.prod(level_counts[factor] for factor in members))
    components = tuple(tuple(level_counts[factor] for factor in members) for members in factor_sets)
    column_order = np.argsort([factor for members in factor_sets for factor in members])
    for n in count(_compute_min_rows(components)):
        if n > MAX_DESIGN_GROUPS:
            raise PifaError(
                f"This plan requires more than {MAX_DESIGN_GROUPS:,} groups. Use fewer factors, or merge some levels."
            )
        if _is_constructible(n, components):
            break
    if len(components) == 1:
        candidates = [_build_array(n, components)]
    else:
        candidates = [_expand_partition(n, components, partition) for partition in _generate_partitions(n, components)]
    plan = min((Plan(symbols[:, column_order], tuple(level_counts)) for symbols in candidates), key=_compute_cost)
    if not is_orthogonal(plan.groups, level_counts):
        raise AssertionError(f"the plan for {level_counts} is not orthogonal")
    return plan


@cache
def _compute_min_rows(components: Components) -> int:
    """Return a lower bound on the row count of an orthogonal array for `components`."""
    sizes = sorted(map(math.prod, components))
    return max(math.prod(sizes[-2:]), 1 + sum(size - 1 for size in sizes))


@cache
def _find_factorial_shape(n: int, component: Component) -> Component | None:
    """Return symbol counts whose product is `n`, each at least the level count in `component`, or None."""
    if len(component) == 1:
        return (n,) if n >= component[0] else None
    for divisor in find_divisors(n):
        if divisor >= component[0] and (remaining_shape := _find_factorial_shape(n // divisor, component[1:])):
            return (divisor, *remaining_shape)
    return None


@cache
def _is_constructible(n: int, components: Components) -> bool:
    if len(components) < 2:
        return not components or _find_factorial_shape(n, components[0]) is not None
    return n >= _compute_min_rows(components) and next(_generate_partitions(n, components), None) is not None


def _generate_partitions(n: int, components: Components) -> Iterator[_Partition]:
    """Pack `components` into columns by first-fit decreasing, trying the row-index column both last and first."""

    def has_capacity(size: int, indices: Sequence[int]) -> bool:
        return _is_constructible(size, tuple(components[index] for index in indices))

    for s in find_divisors(n)[-2:0:-1]:
        sizes = [n // s] + [s] * min(find_widest_scheme(n // s, s).column_count, len(components))
        for column_order in ([*range(1, len(sizes)), 0], range(len(sizes))):
            bins: list[tuple[int, ...]] = [()] * len(sizes)
            for index in range(len(components)):
                # Try empty columns first: a shared column has more confounding.
                columns = sorted(column_order, key=lambda column: bool(bins[column]))
                feasible_columns = (column for column in columns if has_capacity(sizes[column], (*bins[column], index)))
                if (selected_column := next(feasible_columns, None)) is None:
                    break
                bins[selected_column] += (index,)
            else:
                nonempty_bins = [indices for indices in bins[1:] if indices]
                if not bins[0] and has_capacity(sizes[0], nonempty_bins[-1]):
                    yield _Partition(s, (nonempty_bins[-1], *nonempty_bins[:-1]))
                yield _Partition(s, (bins[0], *nonempty_bins))
    if set(components) == {(2,)} and len(components) < find_widest_scheme(n, 2).column_count:
        yield _HADAMARD


def _build_array(n: int, components: Components) -> Ints:
    if len(components) == 1:
        return np.indices(_find_factorial_shape(n, components[0]) or ()).reshape(-1, n).T
    return _expand_partition(n, components, next(_generate_partitions(n, components)))


def _expand_partition(n: int, components: Components, partition: _Partition) -> Ints:
    """Return the orthogonal array of `n` rows that `partition` specifies, with one column per factor."""
    if partition is _HADAMARD:  # a normalised Hadamard matrix without its first column is an orthogonal array
        signs = find_widest_scheme(n, 2).build()
        return np.asarray(signs ^ signs[:, :1] ^ signs[:1] ^ signs[0, 0])[:, 1 : len(components) + 1]
    s = partition.s
    r = n // s
    scheme = find_widest_scheme(r, s).build()[:, : len(partition.bins) - 1]
    row_indices, shifts = np.divmod(np.arange(n), s)
    columns = [row_indices, *(add_elements(column[row_indices], shifts, s) for column in scheme.T)]
    blocks = []
    column_components = []
    for column, size, indices in zip(columns, [r] + [s] * len(scheme.T), partition.bins):
        if indices:
            blocks.append(_build_array(size, tuple(components[index] for index in indices))[column])
            column_components += [index for index in indices for _ in components[index]]
    return np.hstack(blocks)[:, np.argsort(column_components, kind="stable")]


def _compute_cost(plan: Plan) -> tuple[float, ...]:
    """Return a sort key that penalises unequal level frequencies, then duplicate groups, then confounding."""
    groups = plan.groups
    imbalance = sum(np.sum((np.bincount(column) / len(column)) ** 2) * (column.max() + 1) for column in groups.T)
    confounded_count = sum(len(factors) for _, factors in find_confounded_factors(groups[:, :12]))
    return round(imbalance, 9), -len(np.unique(groups, axis=0)), confounded_count


def _encode_one_hot(groups: Ints) -> tuple[np.ndarray, Ints]:
    """Return a matrix with one indicator column per level, and the factor index of each column."""
    level_counts = groups.max(axis=0) + 1
    indicators = np.hstack([np.eye(level_count)[column] for level_count, column in zip(level_counts, groups.T)])
    return indicators, np.repeat(np.arange(len(level_counts)), level_counts)


def is_orthogonal(groups: Ints, level_counts: Sequence[int]) -> bool:
    """Return whether every level occurs in `groups`, and every pair of factors has proportional frequencies."""
    indicators, column_factors = _encode_one_hot(groups)
    frequencies = indicators.sum(axis=0)
    is_proportional = indicators.T @ indicators * len(indicators) == np.outer(frequencies, frequencies)
    is_same_factor = column_factors[:, None] == column_factors
    has_all_levels = np.array_equal(np.bincount(column_factors), level_counts) and frequencies.all()
    return bool(has_all_levels and (is_proportional | is_same_factor).all())


def find_confounded_factors(groups: Ints) -> Iterator[tuple[tuple[int, int], list[int]]]:
    """Yield each pair of factors, and the other factors with which its interaction is fully or partially confounded."""
    indicators, column_factors = _encode_one_hot(groups)
    centered_indicators = indicators - indicators.mean(axis=0)
    for first, second in combinations(range(groups.shape[1]), 2):
        cells = groups[:, first] * (groups[:, second].max() + 1) + groups[:, second]
        row_order = np.argsort(cells)
        cell_offsets = np.flatnonzero(np.diff(cells[row_order], prepend=-1))
        cell_sums = np.add.reduceat(centered_indicators[row_order], cell_offsets)
        is_confounded = np.abs(cell_sums).max(axis=0) > 1e-6
        yield (first, second), sorted(set(column_factors[is_confounded].tolist()) - {first, second})
