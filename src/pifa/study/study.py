"""A scored table with its factors and clusterings, and the totals that every analysis starts from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from pifa.io.tables.columns import COUNT_COLUMNS, find_present_columns
from pifa.notes import Note
from pifa.schemas import Count, LevelRow
from pifa.stats import Floats, Ints, Mask
from pifa.study.clusterings import MIN_CLUSTERS, Clusterings
from pifa.study.factors import Factor

MIN_UTTERANCES = 10
MIN_RUNAWAY_INSERTIONS = pl.max_horizontal(20, "length")


@dataclass(frozen=True)
class Weights:
    """The target distribution for overall rates: `shares` has one weight for each level of `factor`, and sums to 1."""

    factor: Factor
    shares: Floats


@dataclass(frozen=True)
class Study:
    table: pl.DataFrame
    factors: Sequence[Factor]
    clusterings: Clusterings
    weights: Weights | None = None
    notes: Sequence[Note] = ()
    row_unit: Literal["utterance", "word"] = "utterance"
    has_inferred_factors: bool = False  # whether pifa selected `factors`, because the user named none

    @property
    def has_counts(self) -> bool:
        return "errors" in self.table.columns

    @property
    def has_duration_lengths(self) -> bool:
        """Whether `length` is in hours or seconds, in which case a rate is not a percentage."""
        return self.has_counts and self.table["length"].dtype.is_float()

    @cached_property
    def system_names(self) -> list[str]:
        return self.table["system"].unique(maintain_order=True).to_list()

    @cached_property
    def system_codes(self) -> Ints:
        return self.table["system"].cast(pl.Enum(self.system_names)).to_physical().to_numpy().astype(np.int64)

    def take_rows(self, rows: Ints) -> Study:
        weights = self.weights and replace(self.weights, factor=self.weights.factor.take_rows(rows))
        factors = [factor.take_rows(rows) for factor in self.factors]
        clusterings = self.clusterings.take_rows(rows)
        return replace(
            self, table=self.table[rows], factors=factors, clusterings=clusterings, weights=weights, notes=()
        )

    def split_by_system(self) -> Iterator[tuple[str, Study]]:
        if len(self.system_names) == 1:
            yield self.system_names[0], self
            return
        for name, rows in zip(self.system_names, split_rows_by_code(self.system_codes, len(self.system_names))):
            yield name, self.take_rows(rows)

    def get_float_column(self, column: str) -> Floats:
        return self.table[column].cast(pl.Float64).to_numpy()

    @cached_property
    def truncated_errors(self) -> Floats:
        """Each row's error count, with its insertions capped at `MIN_RUNAWAY_INSERTIONS`."""
        if self.has_duration_lengths:
            return self.get_float_column("errors")
        excess_insertions = (count_insertions(self.table) - MIN_RUNAWAY_INSERTIONS).clip(0).fill_null(0)
        return self.table.select((pl.col("errors").cast(pl.Float64) - excess_insertions).clip(0)).to_series().to_numpy()

    def compute_totals(self, codes: Ints, code_count: int) -> list[dict[str, Count]]:
        """Return the sum of each count column for each code, omitting columns with non-finite sums."""
        sums = {
            name: np.bincount(codes, self.get_float_column(name), code_count)
            for name in find_present_columns(self.table, *COUNT_COLUMNS)
        }
        number_types = {name: float if self.table[name].dtype.is_float() else int for name in sums}
        finite_sums = {name: values for name, values in sums.items() if np.isfinite(values).all()}
        return [
            {name: number_types[name](values[code]) for name, values in finite_sums.items()}
            for code in range(code_count)
        ]

    @property
    def main_factors(self) -> list[Factor]:
        return [factor for factor in self.factors if not factor.component_names]

    def find_sufficient_levels(self, factor: Factor) -> Mask:
        """Return a mask of the levels of `factor` that have enough utterances and clusters to be tested."""
        is_sufficient = has_sufficient_data(factor, self.get_float_column("length"), self.clusterings.codes)
        recording_pair = self.clusterings.recording_pair
        is_confounded = recording_pair is not None and not recording_pair.compute_crossing_share(
            factor.codes, np.ones(self.table.height)
        )
        return np.asarray(is_sufficient & (not is_confounded))


def has_sufficient_data(factor: Factor, length: Floats, clusterings: Sequence[Ints]) -> Mask:
    """Return whether each level has a positive length, `MIN_UTTERANCES` rows and `MIN_CLUSTERS` of each clustering."""
    level_count = len(factor.levels)
    is_sufficient = np.bincount(factor.codes, minlength=level_count) >= MIN_UTTERANCES
    is_sufficient &= np.bincount(factor.codes, length, level_count) > 0
    for clusters in clusterings:
        is_sufficient &= count_clusters_by_level(factor, clusters) >= MIN_CLUSTERS
    return np.asarray(is_sufficient)


def count_insertions(table: pl.DataFrame) -> pl.Expr:
    """Return the `insertions` column or, without one, its lower bound `errors - length`."""
    return pl.col("insertions") if "insertions" in table.columns else pl.col("errors") - pl.col("length")


def count_clusters_by_level(factor: Factor, cluster_codes: Ints) -> Ints:
    level_count = len(factor.levels)
    distinct_pairs = pl.Series(cluster_codes * level_count + factor.codes).unique().to_numpy()
    return np.bincount(distinct_pairs % level_count, minlength=level_count)


def split_rows_by_code(codes: Ints, code_count: int) -> list[Ints]:
    """Return the row indices that have each code, in their original order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=code_count))[:-1])


def encode_combinations(columns: pl.DataFrame) -> Ints:
    """Return an integer code for each row of `columns`, numbering the distinct rows from 0 in sorted order."""
    return columns.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy().astype(np.int64)


def build_level_rows(system: str, study: Study, factor: Factor) -> dict[int, LevelRow]:
    """Return the unadjusted statistics of each level that occurs in a single-system `study`, by level code."""
    utterance_counts = np.bincount(factor.codes, minlength=len(factor.levels))
    totals = study.compute_totals(factor.codes, len(factor.levels))
    speakers = study.clusterings.speakers
    speaker_counts = (
        count_clusters_by_level(factor, speakers.codes) if speakers and speakers.kind == "speaker" else None
    )
    total_errors, total_length = (sum(total.get(name, 0) for total in totals) for name in ("errors", "length"))
    rows = {}
    for level in np.flatnonzero(utterance_counts).tolist():
        row = LevelRow(
            system=system, factor=factor.name, level=factor.levels[level], utterances=int(utterance_counts[level])
        )
        row = replace(row, **totals[level])  # type: ignore[arg-type]
        row.speakers = None if speaker_counts is None else speaker_counts[level]
        if row.errors is not None and row.length is not None:
            row.raw = row.errors / row.length if row.length else None
            if total_length > row.length:
                row.cost = total_errors / total_length - (total_errors - row.errors) / (total_length - row.length)
        rows[level] = row
    return rows
