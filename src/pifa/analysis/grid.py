"""Results arranged by training and test condition."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from pifa.analysis.shared_rows import check_exclusion_size, find_shared_rows, select_utterance_column
from pifa.errors import PifaError
from pifa.formatting import format_count, format_list
from pifa.io.tables.columns import EXPERIMENT_LAYOUT_COLUMNS, find_present_columns
from pifa.io.tables.values import normalize_column
from pifa.notes import Note
from pifa.stats import Floats, Ints
from pifa.stats.codes import count_codes, intersect_codes
from pifa.stats.two_way import ErrorSource, ErrorSources
from pifa.study.clusterings import Clusterings
from pifa.study.factors import Factor
from pifa.study.filtering import format_labels
from pifa.study.study import Study, encode_combinations

_MAX_CONDITIONS = 60


class CellTotals(NamedTuple):
    """Summed errors and lengths or, without counts, summed values and their number."""

    counts: Floats
    sizes: Floats


@dataclass(frozen=True)
class Grid:
    """A train x test grid. The study's clusters are blocks that recur across cells; a model is one training run."""

    study: Study
    train: Factor
    test: Factor

    @classmethod
    def from_table(cls, table: pl.DataFrame, is_independent: bool, fixed_clusterings: Collection[str]) -> Grid:
        table = _add_condition_columns(table)
        is_from_experiment = set(EXPERIMENT_LAYOUT_COLUMNS) <= set(
            table.columns
        )  # generated names need no normalisation
        if "errors" not in table.columns:
            table = table.drop_nulls("value")
        train, test = (
            _build_condition_factor(table[axis] if is_from_experiment else normalize_column(table[axis]))
            for axis in ("train", "test")
        )
        rows = find_shared_rows(table, train, test)
        notes = []
        if excluded_count := table.height - len(rows):
            check_exclusion_size(table, train, test, rows)
            excluded_count_text = format_count(excluded_count, "row")
            message = (
                t"Cells are compared on the utterances that they share, which leaves out {excluded_count_text:public}."
            )
            notes.append(Note("partial-overlap", message))
            table, train, test = table[rows], train.take_rows(rows), test.take_rows(rows)
        by_utterance = table.with_columns(id=select_utterance_column(table)).drop("dataset", strict=False)
        clusterings = Clusterings.from_table(by_utterance, is_independent, fixed_clusterings)
        grid = cls(Study(table, [train, test], clusterings, notes=notes), train, test)
        empty_cells = np.argwhere(grid.totals.sizes == 0)
        if len(empty_cells):
            model, column = empty_cells[0]
            name = train.levels[grid.averaging_matrix[:, model].argmax()]
            raise PifaError(
                f"Training on {name!r} has no result on {test.levels[column]!r}, in at least one run. Every cell is "
                "required: add it, or exclude a condition with --where."
            )
        return grid

    @property
    def has_counts(self) -> bool:
        return self.study.has_counts

    def truncate_runaways(self) -> Grid:
        """Return the grid with each row's errors replaced by `Study.truncated_errors`."""
        study = self.study
        if not self.has_counts or study.truncated_errors.sum() == study.get_float_column("errors").sum():
            return self
        return replace(self, study=replace(study, table=study.table.with_columns(errors=study.truncated_errors)))

    @cached_property
    def _model_codes(self) -> Ints:
        table = self.study.table.with_columns(train=pl.Series(self.train.codes))
        return encode_combinations(table.select(find_present_columns(table, "train", "run")))

    @cached_property
    def averaging_matrix(self) -> Floats:
        """The matrix that averages models into training conditions."""
        membership = np.zeros((len(self.train.levels), self._model_codes.max() + 1))
        membership[self.train.codes, self._model_codes] = 1
        return np.asarray(membership / membership.sum(axis=1, keepdims=True))

    @cached_property
    def totals(self) -> CellTotals:
        """The totals by model and test condition."""
        counts, sizes = self._sum_by_block(np.zeros_like(self._model_codes))
        return CellTotals(counts[0], sizes[0])

    def _sum_by_block(self, block_codes: Ints) -> CellTotals:
        """Return the totals, indexed by block, model and test condition."""
        study = self.study
        shape = int(block_codes.max()) + 1, int(self._model_codes.max()) + 1, len(self.test.levels)
        flat_indices = np.ravel_multi_index((block_codes, self._model_codes, self.test.codes), shape)

        def sum_cells(values: Floats) -> Floats:
            return np.bincount(flat_indices, values, np.prod(shape)).reshape(shape).astype(float)

        if self.has_counts:
            return CellTotals(sum_cells(study.get_float_column("errors")), sum_cells(study.get_float_column("length")))
        return CellTotals(sum_cells(study.get_float_column("value")), sum_cells(np.ones(len(flat_indices))))

    @cached_property
    def _model_rates(self) -> Floats:
        return np.asarray(self.totals.counts / self.totals.sizes)

    @cached_property
    def rates(self) -> Floats:
        return np.asarray(self.averaging_matrix @ self._model_rates)

    @cached_property
    def variance_components(self) -> ErrorSources | None:
        """The variation between clusters and between runs; only the latter if a cell has fewer than 2 clusters."""
        codes = sorted(self.study.clusterings.codes, key=count_codes)
        sums = list(map(self._sum_by_block, codes))
        if not sums or any(np.count_nonzero(sizes, axis=0).min() < 2 for _, sizes in sums):
            return ErrorSources(None, self.run_variance) if self.run_variance else None
        crossings = [
            (
                ErrorSource.from_clusters(*crossing_sums, self.averaging_matrix),
                ErrorSource.from_clusters(
                    *self._sum_by_block(intersect_codes(codes[0], crossing_codes)), self.averaging_matrix
                ),
            )
            for crossing_codes, crossing_sums in zip(codes[1:], sums[1:])
        ]
        return replace(ErrorSources.from_sums(*sums[0], self.averaging_matrix, self.run_variance), crossings=crossings)

    @cached_property
    def run_variance(self) -> ErrorSource | None:
        return ErrorSource.from_runs(self._model_rates, self.averaging_matrix)


def _add_condition_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Ensure that `train` and `test` columns exist, defaulting to `system` and `dataset`."""
    if "train" not in table.columns and table["system"].n_unique() > 1:
        table = table.with_columns(train="system", system=pl.lit("system"))
    if "test" not in table.columns and "dataset" in table.columns:
        table = table.with_columns(test="dataset")
    for role in ("train", "test"):
        if role not in table.columns:
            raise PifaError(
                f"There is no {role} column among {format_list(table.columns, 20)}. Specify --column {role}=NAME."
            )
    cell_key = find_present_columns(table, "train", "test", "run")
    if table.n_unique(["system", *cell_key]) > table.n_unique(cell_key):
        systems = table["system"].unique(maintain_order=True)
        raise PifaError(
            f"The data has multiple systems ({format_list(systems)}). Choose one with --where system={systems[0]}."
        )
    return table.with_columns(system=pl.lit("system"))


def _build_condition_factor(values: pl.Series) -> Factor:
    """Return a factor whose levels are sorted if numeric, and otherwise in order of first appearance."""
    if values.has_nulls():
        raise PifaError(f"Data row {(values.is_null().arg_max() or 0) + 1} has no {values.name} condition.")
    distinct_values = values.unique().sort() if values.dtype.is_numeric() else values.unique(maintain_order=True)
    if not 2 <= len(distinct_values) <= _MAX_CONDITIONS:
        raise PifaError(
            f"A matrix requires 2 to {_MAX_CONDITIONS} {values.name} conditions, got {len(distinct_values):,}."
        )
    codes = values.replace_strict(distinct_values, range(len(distinct_values)), return_dtype=pl.Int32)
    return Factor(values.name, format_labels(distinct_values).to_list(), codes.to_numpy())
