"""The rows and columns that the clustered model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from pifa.errors import PifaError
from pifa.stats import Floats, Ints, Mask
from pifa.stats.codes import count_codes
from pifa.stats.curves import CurveBasis
from pifa.stats.regression import RegressionRows
from pifa.study.clusterings import MIN_CLUSTERS
from pifa.study.factors import Factor
from pifa.study.study import has_sufficient_data

MAX_LEVELS = 200
_MAX_DOUBLE_PRECISION_ROWS = 2_000_000
_MIN_CLUSTERS_FOR_STEPS = 20  # with fewer, a step is undetectable
_EPSILON_EXPOSURE = 1e-9


@dataclass
class Block:
    """A factor's column indices: one for each sufficient or separate level, one for all other levels, and curves."""

    factor: Factor
    sufficient_levels: list[int]
    separate_levels: list[int]
    level_columns: list[int] = field(default_factory=list)
    sparse_columns: list[int] = field(default_factory=list)
    curve_columns: list[int] = field(default_factory=list)  # the line, then the spline
    curvature_column: list[int] = field(default_factory=list)
    step_columns: list[int] = field(default_factory=list)
    clean_column: list[int] = field(default_factory=list)
    missing_column: list[int] = field(default_factory=list)
    product_columns: list[int] = field(default_factory=list)
    line_span: float = 1.0  # from the middle of the lowest level to the middle of the highest

    @property
    def indicator_columns(self) -> list[int]:
        return self.level_columns + self.sparse_columns

    @property
    def is_tested_as_curve(self) -> bool:
        return bool(self.curve_columns) and not self.factor.has_explicit_cuts

    @property
    def has_continuous_effect(self) -> bool:
        """Whether the test concerns a curve, or an interaction with a curve, instead of the levels."""
        return self.product_columns != self.level_columns if self.factor.component_names else self.is_tested_as_curve

    @property
    def is_decided_by_pairs(self) -> bool:
        return not self.factor.component_names and not self.is_tested_as_curve

    @property
    def compared_indices(self) -> list[int]:
        """The indices into `sufficient_levels` of the levels that are compared with each other."""
        return [index for index, level in enumerate(self.sufficient_levels) if level != self.factor.excluded_level]

    @property
    def covariate_columns(self) -> list[int]:
        """The columns that represent this factor as a covariate: its continuous values, if any, instead of its bins."""
        if not self.curve_columns:
            return self.indicator_columns
        explicit_level_columns = self.level_columns if self.factor.has_explicit_cuts else []
        return self.curve_columns + self.clean_column + self.missing_column + explicit_level_columns


def build_model_matrix(
    factors: Sequence[Factor],
    sufficient_masks: Sequence[Mask],
    clusterings: Sequence[Ints],
    speakers: Ints,
    count: Floats,
    size: Floats,
    is_binomial: bool,
) -> tuple[RegressionRows, dict[str, Block], Ints]:
    """Return the rows, each factor's columns, and the index of an original row for each row."""
    source_rows, rows = _aggregate_rows(factors, clusterings, count, _compute_exposure(factors, count, size))
    blocks = {
        factor.name: Block(
            factor.take_rows(source_rows),
            np.flatnonzero(is_sufficient).tolist(),
            _find_separate_levels(factor, is_sufficient, speakers, size),
        )
        for factor, is_sufficient in zip(factors, sufficient_masks)
    }
    builder = _ColumnBuilder(blocks, clusterings[0][source_rows])
    rows = replace(rows, x=builder.build_matrix(), is_binomial=is_binomial)
    indicator_columns = [column for block in blocks.values() for column in block.indicator_columns]
    return replace(rows, count=_apply_continuity_correction(rows, indicator_columns)), blocks, source_rows


def _find_separate_levels(factor: Factor, is_sufficient: Mask, speakers: Ints, size: Floats) -> list[int]:
    """Return the levels that are sparse only in recordings or prompts.

    They keep separate columns, so that adding a clustering does not change the model of the means.
    """
    if is_sufficient.all():
        return []
    has_enough_speakers = has_sufficient_data(factor, size, [speakers])
    return (
        np.flatnonzero(has_enough_speakers & ~is_sufficient).tolist() if has_enough_speakers.sum() <= MAX_LEVELS else []
    )


def _compute_exposure(factors: Sequence[Factor], count: Floats, size: Floats) -> Floats:
    """Return `size`, with an epsilon for each row with errors and size 0 whose levels all have a positive size."""
    needs_exposure = (size == 0) & (count > 0)
    if not needs_exposure.any():
        return size
    for factor in factors:
        needs_exposure &= (np.bincount(factor.codes, size) > 0)[factor.codes]
    return np.where(needs_exposure, _EPSILON_EXPOSURE, size)


def _aggregate_rows(
    factors: Sequence[Factor], clusterings: Sequence[Ints], count: Floats, size: Floats
) -> tuple[Ints, RegressionRows]:
    """Sum the rows that have identical clusters and levels. Also return an original row index for each sum."""
    squares = None
    if any(factor.values is not None for factor in factors):
        source_rows = np.flatnonzero(size > 0)
        count, size = count[source_rows], size[source_rows]
    else:
        key_columns = [*clusterings, *(factor.codes for factor in factors)]
        key = {f"key{index}": codes for index, codes in enumerate(key_columns)}
        y, n = pl.col("count"), pl.col("size")
        cells = (
            pl.DataFrame({**key, "count": count, "size": size})
            .with_row_index()
            .filter(n > 0)
            .group_by(list(key))
            .agg(pl.first("index"), y.sum(), n.sum(), yy=(y * y).sum(), yn=(y * n).sum(), nn=(n * n).sum())
            .sort(list(key))
        )
        source_rows, count, size = (cells[name].to_numpy() for name in ("index", "count", "size"))
        squares = cells["yy"].to_numpy(), cells["yn"].to_numpy(), cells["nn"].to_numpy()
    return source_rows, RegressionRows(np.empty((1, 0)), count, size, squares)


class _ColumnBuilder:
    """Builds each block's columns, and records their indices in the block."""

    def __init__(self, blocks: dict[str, Block], clusters: Ints) -> None:
        self._blocks, self._clusters = blocks, clusters
        # float32 halves the memory for large tables.
        self._dtype = np.float32 if len(clusters) > _MAX_DOUBLE_PRECISION_ROWS else np.float64
        self._columns: list[np.ndarray] = [np.ones(len(clusters), bool)]
        for block in blocks.values():
            self._add_levels(block)
            if block.factor.values is not None and np.isfinite(block.factor.values).any():
                self._add_curves(block, block.factor.values)
            if block.factor.component_names:
                self._add_products(block)

    def build_matrix(self) -> np.ndarray:
        x = np.empty((len(self._columns), len(self._clusters)), self._dtype)
        for row in x[::-1]:
            row[:] = self._columns.pop()
        return x

    def _add_columns(self, *columns: np.ndarray) -> list[int]:
        self._columns.extend(column if column.dtype == bool else column.astype(self._dtype) for column in columns)
        return list(range(len(self._columns) - len(columns), len(self._columns)))

    def _add_nonempty_indicator(self, mask: Mask) -> list[int]:
        return self._add_columns(mask) if mask.any() else []

    def _add_levels(self, block: Block) -> None:
        factor = block.factor
        if len(block.sufficient_levels) > MAX_LEVELS:
            raise PifaError(
                f"{factor.name} has {len(block.sufficient_levels):,} levels, and the limit is {MAX_LEVELS}. "
                "Combine levels with --merge, or filter them with --where."
            )
        block.level_columns = self._add_columns(*(factor.codes == level for level in block.sufficient_levels))
        block.sparse_columns = self._add_columns(*(factor.codes == level for level in block.separate_levels))
        block.sparse_columns += self._add_nonempty_indicator(
            ~np.isin(factor.codes, block.sufficient_levels + block.separate_levels)
        )

    def _add_curves(self, block: Block, values: Floats) -> None:
        curve = CurveBasis(values)
        codes = block.factor.codes
        is_finite = np.isfinite(values)
        line = curve.build_linear_column(values)
        block.curve_columns = self._add_columns(line, *curve.build_spline_columns(values))
        block.clean_column = self._add_nonempty_indicator(codes == block.factor.clean_level)
        block.missing_column = self._add_nonempty_indicator(~is_finite & (codes != block.factor.clean_level))
        if block.is_tested_as_curve:
            block.curvature_column = self._add_columns(curve.build_quadratic_column(values))
        if block.is_tested_as_curve and self._count_clusters(is_finite) >= _MIN_CLUSTERS_FOR_STEPS:
            steps = curve.build_tail_masks(values)
            block.step_columns = self._add_columns(
                *(step for step in steps if self._count_clusters(step) >= MIN_CLUSTERS)
            )
        min_code, max_code = codes[is_finite].min(), codes[is_finite].max()
        block.line_span = float(line[codes == max_code].mean() - line[codes == min_code].mean())

    def _count_clusters(self, rows: Mask) -> int:
        return count_codes(self._clusters[rows])

    def _add_products(self, block: Block) -> None:
        components = [self._blocks[name] for name in block.factor.component_names]
        if not any(component.curve_columns for component in components):
            block.product_columns = block.level_columns
            return
        first, second = (
            [self._columns[index] for index in component.curve_columns[:1] or component.level_columns]
            for component in components
        )
        block.product_columns = self._add_columns(*(a * b for a in first for b in second))


def _apply_continuity_correction(rows: RegressionRows, level_columns: list[int]) -> Floats:
    """Return the counts with 0.5 added to each level that has no errors, so that its log rate is finite."""
    count = rows.count
    for column in level_columns:
        is_in_level = rows.x[column] > 0
        errors, size = count @ is_in_level, rows.size @ is_in_level
        if size and (errors == 0 or (rows.is_binomial and errors == size)):
            count = count + is_in_level * rows.size / size * (0.5 if errors == 0 else -0.5)
    return count
