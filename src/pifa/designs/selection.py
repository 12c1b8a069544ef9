"""Fitting a plan to a pool of utterances, and sampling its groups."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from pifa.designs.arrays import Plan
from pifa.stats import Ints

type Cell = tuple[int, ...]
_RESTART_COUNT = 8
_MAX_MOVES_PER_RESTART = 500
_MAX_CELL_LOOKUPS = 400_000


class _Assignment(NamedTuple):
    """A search state: the level codes of each group, and the array column of each factor."""

    groups: Ints
    columns: list[int]


def count_pool_cells(codes: Ints, speakers: Ints) -> dict[Cell, tuple[int, int]]:
    """Return the (utterance count, speaker count) for each combination of levels in `codes`."""
    table = pl.DataFrame(codes, orient="row")
    counts = table.with_columns(speaker=speakers).group_by(table.columns).agg(pl.len(), pl.n_unique("speaker"))
    return {row[:-2]: row[-2:] for row in counts.iter_rows()}


def optimize_group_coverage(
    plan: Plan,
    cell_counts: Mapping[Cell, tuple[int, int]],
    per_group: int,
    fixed_factors: Collection[int],
    rng: np.random.Generator,
) -> Ints:
    """Return the groups of `plan`, permuted to maximise the available utterances and then the available speakers.

    The search is hill climbing with random restarts. Its permutations of symbols, levels and columns preserve
    orthogonality.

    Args:
        plan: The initial plan.
        cell_counts: The pool's (utterance count, speaker count) for each combination of levels.
        per_group: The requested number of utterances per group.
        fixed_factors: Indices of the factors that keep their columns, so that their interactions stay unconfounded.
        rng: The generator for the random moves.
    """
    level_counts = plan.level_counts
    symbols = plan.symbols
    symbol_counts = symbols.max(axis=0) + 1

    def compute_coverage(groups: Ints) -> tuple[int, int]:
        utterance_total = speaker_total = 0
        for cell, group_count in Counter(map(tuple, groups.tolist())).items():
            utterance_count, speaker_count = cell_counts.get(cell, (0, 0))
            utterance_total += min(utterance_count, group_count * per_group)
            speaker_total += min(speaker_count, group_count * per_group)
        return utterance_total, speaker_total

    def sample_neighbor(state: _Assignment) -> _Assignment:
        groups = state.groups.copy()
        columns = state.columns.copy()
        factor, other_factor = rng.integers(len(level_counts), size=2)
        symbol_count = symbol_counts[columns[factor]]
        is_fixed = factor in fixed_factors or other_factor in fixed_factors
        move_type = rng.integers(3)
        if move_type == 0:  # permute the levels, which changes the dummy level
            groups[:, factor] = rng.permutation(level_counts[factor])[groups[:, factor]]
        elif move_type == 1 or is_fixed or symbol_count != symbol_counts[columns[other_factor]]:  # swap two symbols
            first, second = (symbols[:, columns[factor]] == symbol for symbol in rng.integers(symbol_count, size=2))
            groups[first, factor], groups[second, factor] = groups[second, factor][0], groups[first, factor][0]
        else:  # swap two columns
            columns[factor], columns[other_factor] = columns[other_factor], columns[factor]
            for index in (factor, other_factor):
                permuted_symbols = rng.permutation(symbol_count)[symbols[:, columns[index]]]
                groups[:, index] = permuted_symbols * level_counts[index] // symbol_count
        return _Assignment(groups, columns)

    requested_count = len(symbols) * per_group
    best_groups = plan.groups
    best_coverage = compute_coverage(best_groups)
    for restart_index in range(_RESTART_COUNT):
        state = _Assignment(plan.groups, list(range(len(level_counts))))
        if restart_index > 0:
            for _ in range(5 * len(level_counts)):
                state = sample_neighbor(state)
        coverage = compute_coverage(state.groups)
        for _ in range(min(_MAX_MOVES_PER_RESTART, _MAX_CELL_LOOKUPS // _RESTART_COUNT // len(symbols))):
            if best_coverage == (requested_count, requested_count):
                return best_groups
            candidate = sample_neighbor(state)
            if (candidate_coverage := compute_coverage(candidate.groups)) >= coverage:
                state = candidate
                coverage = candidate_coverage
            if coverage > best_coverage:
                best_groups = state.groups
                best_coverage = coverage
    return best_groups


def sample_group_rows(
    codes: Ints, speakers: Ints, groups: Ints, per_group: int, extra_count: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Sample utterances for `groups`, and return each one's `row` index and 1-based `group`.

    Args:
        codes: The level codes of the pool, with one row per utterance and one column per factor.
        speakers: The speaker code of each utterance.
        groups: The level codes of each group.
        per_group: The maximum number of utterances per group.
        extra_count: The maximum number of utterances from outside all groups. Their `group` is null.
        rng: The generator for the sample.
    """
    pool = pl.DataFrame(codes, orient="row")
    factor_columns = pool.columns
    cells = (
        pl.DataFrame(groups, schema=pool.schema, orient="row")
        .with_row_index("group", 1)
        .group_by(factor_columns, maintain_order=True)
        .agg("group")
    )
    rows = pool.with_row_index("row").with_columns(speaker=speakers)[rng.permutation(pool.height)]
    rows = rows.join(cells.with_row_index("cell").drop("group"), on=factor_columns, how="left", maintain_order="left")
    # Sample speakers round-robin within each cell, in a random order that is independent of their utterance counts.
    speaker_priority = pl.Series(rng.random(speakers.max() + 1)).gather(rows["speaker"])
    rows = rows.with_columns(
        round_index=pl.int_range(pl.len()).over("cell", "speaker"),
        priority=(speaker_priority + rows["cell"].fill_null(0) * 0.618) % 1,
    )
    rows = rows.filter(pl.col("round_index") < max(per_group * len(groups), extra_count))
    rows = rows.sort("round_index", "priority").with_columns(rank=pl.int_range(pl.len()).over("cell"))
    rank = pl.col("rank")
    group_count = pl.col("group").list.len()
    group_rows = rows.join(cells, on=factor_columns).filter(rank < per_group * group_count)
    group_rows = group_rows.select("row", pl.col("group").list.get(rank % group_count).cast(pl.Int64))
    extra_rows = rows.filter(pl.col("cell").is_null(), rank < extra_count).select("row")
    return pl.concat([group_rows, extra_rows], how="diagonal").sort("group", "row", nulls_last=True)
