"""Wald tests of the mixed model's coefficients that keep their nominal level with few or unequal clusters.

The variance is a weighted mean of two estimates. The pooled one uses each stratum's mean square, and is exact for a
balanced design. The sandwich uses each cluster's score, and is robust to misspecification but has a high variance. The
weights depend only on the design, and Satterthwaite's (1946) approximation gives the degrees of freedom.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from pifa.stats import ALPHA, Floats, Ints
from pifa.stats.codes import sum_by_code
from pifa.stats.mixed import GlsSolution, MixedModel
from pifa.stats.multiway import Crossing, shrink_excess
from pifa.stats.regression import MAX_LEVERAGE, compute_pair_variances, compute_whitener

# pifa's own constants: the degrees of freedom at which the sandwich has weight 1/2. Within a speaker its weight is 1.
_BETWEEN_PRIOR_DF = 15  # for a contrast between independent clusters
_NESTED_PRIOR_DF = 1  # for a contrast between the speakers of a recording
_MAX_EXACT_DIRECTION_COUNT = 4
_MIN_DF = 0.5
_NORMAL_QUANTILE = float(special.ndtri(1 - ALPHA / 2))


@dataclass(frozen=True)
class WaldTest:
    """The result of a Wald test. `standard_error` is that of the log effect along one tested direction."""

    statistic: float
    p: float
    df: int
    residual_df: float
    standard_error: float


@dataclass(frozen=True)
class Differences:
    """Differences of log rates, with two-sided p-values and the half widths of their 95% intervals."""

    value: Floats
    half_width: Floats
    p: Floats
    df: Floats


@dataclass(frozen=True)
class _Variance:
    value: Floats
    df: Floats
    floor: Floats


class _ScoreCovariance:
    """Estimates of the covariance of the score along each column of `directions`."""

    def __init__(self, solution: GlsSolution, directions: Floats) -> None:
        model = solution.model
        self._solution = solution
        self._directions = directions
        self._model = model
        self._hierarchy = model.cells.hierarchy
        self.row_component = directions.T @ model.row_information @ directions
        self.stratum_components = [directions.T @ stratum.information @ directions for stratum in model.strata]
        self._loadings = [stratum.x @ directions for stratum in model.strata]
        # The row component needs a pass over the table for each direction, so a large test omits a negligible one.
        min_row_share = 1e-3 if directions.shape[1] > _MAX_EXACT_DIRECTION_COUNT else 1e-9
        self._has_row_component = np.trace(self.row_component) > min_row_share * sum(
            map(np.trace, self.stratum_components)
        )
        shape = len(model.strata[-1].weight), directions.shape[1]
        # For each independent cluster and direction: the score, its model variance, and that variance times leverage.
        self.cluster_scores, self.cluster_information, self._leveraged_information = np.zeros((3, *shape))
        self._add_strata()
        if self._has_row_component:
            self._add_rows()

    def _add_strata(self) -> None:
        solution = self._solution
        layers = zip(self._model.strata, self._hierarchy.top_clusters, self._loadings, solution.residuals)
        for stratum, clusters, loadings, residuals in layers:
            unit_leverage = stratum.weight * np.sum(stratum.x @ solution.covariance * stratum.x, axis=1)
            dimension = np.maximum(np.bincount(clusters, 1 - stratum.parent_share), 1e-9)
            scores = sum_by_code(clusters, loadings.T, stratum.weight * residuals)
            information = sum_by_code(clusters, loadings.T**2, stratum.weight)
            self._add_component(scores, information, np.bincount(clusters, unit_leverage) / dimension)

    def _add_rows(self) -> None:
        clusters = self._hierarchy.layers[-1]
        model = self._model
        scores = sum_by_code(clusters, self._row_loadings, self._row_residuals / model.dispersion)
        information = sum_by_code(clusters, self._row_loadings**2, model.cells.row_weight / model.dispersion)
        total_information = information.sum() + self.cluster_information.sum()
        self._add_component(scores, information, information.sum(axis=1) / total_information)

    def _add_component(self, scores: Floats, information: Floats, leverage: Floats) -> None:
        """Scale each score up for its leverage, as in HC2 (MacKinnon and White, 1985)."""
        leverage = np.minimum(leverage, MAX_LEVERAGE)[:, None]
        self.cluster_scores += scores / np.sqrt(1 - leverage)
        self.cluster_information += information
        self._leveraged_information += information * leverage

    def _center_rows(self, directions: Floats) -> Floats:
        cells = self._model.cells
        return np.asarray(cells.fit.rows.project(directions) - (cells.x @ directions).T[..., self._hierarchy.cells])

    @cached_property
    def _row_loadings(self) -> Floats:
        return self._center_rows(self._directions)

    @cached_property
    def _row_residuals(self) -> Floats:
        cells = self._model.cells
        return cells.row_residual - cells.row_weight * self._center_rows(self._solution.shift)

    @cached_property
    def _cell_loadings(self) -> Floats:
        """The weight of each cell's response in the score."""
        loadings = np.zeros(0)
        layers = list(zip(self._model.strata, self._hierarchy.parents, self._loadings))
        for stratum, parents, stratum_loadings in reversed(layers):
            parent_loadings = 0 if parents is None else stratum.parent_share[:, None] * loadings[parents]
            loadings = stratum.weight[:, None] * stratum_loadings + parent_loadings
        return loadings

    def _compute_row_influence(self) -> Floats:
        """Return each row's contribution to the score, as (direction, row)."""
        cells = self._model.cells
        codes = self._hierarchy.cells
        residual_shares = self._solution.cell_residuals[codes] * cells.fit.weight + self._row_residuals
        influence = self._cell_loadings.T[:, codes] * (residual_shares / cells.weight[codes])
        if self._has_row_component:
            influence += self._row_loadings * (self._row_residuals / self._model.dispersion)
        return np.asarray(influence)

    def compute_sandwich_df(self, is_joint: bool) -> Floats:
        """Return the effective number of clusters minus their leverage: per direction, or one total if `is_joint`."""
        information: Floats = self.cluster_information
        leveraged_information: Floats = self._leveraged_information
        if is_joint:
            information = information.sum(axis=1)
            leveraged_information = leveraged_information.sum(axis=1)
        total = np.maximum(information.sum(axis=0), 1e-150)
        sum_of_squares = np.maximum(np.sum(information**2, axis=0), 1e-300)
        return np.asarray(np.maximum(total * (total - leveraged_information.sum(axis=0)) / sum_of_squares, _MIN_DF))

    def _compute_sandwich_weight(self, extract_variance: Callable[[Floats], Floats], sandwich_df: Floats) -> Floats:
        prior_dfs = [_NESTED_PRIOR_DF] * (len(self.stratum_components) - 1) + [_BETWEEN_PRIOR_DF]
        if self._hierarchy.has_split_clusters:
            prior_dfs[0] = 0
        weighted_variance = extract_variance(self.row_component)
        for component, prior_df in zip(self.stratum_components, prior_dfs):
            weighted_variance = weighted_variance + extract_variance(component) * sandwich_df / (sandwich_df + prior_df)
        return np.clip(weighted_variance / self.compute_model_variance(extract_variance), 0, 1)

    def compute_model_variance(self, extract_variance: Callable[[Floats], Floats]) -> Floats:
        return np.maximum(extract_variance(self.row_component + sum(self.stratum_components)), 1e-300)

    def estimate_variance(
        self,
        extract_variance: Callable[[Floats], Floats],
        sandwich_df: Floats,
        has_poisson_floor: bool,
        dimension: float = 1,
    ) -> _Variance:
        """Combine the pooled and sandwich estimates of `extract_variance(covariance)`. An inestimable value is NaN."""
        pooled, pooled_df = self._pool_strata(extract_variance)
        weight = self._compute_sandwich_weight(extract_variance, sandwich_df)
        sandwich = extract_variance(self.cluster_scores.T @ self.cluster_scores)
        min_variance = 1e-12 * self.compute_model_variance(extract_variance)
        variance = np.maximum(weight * sandwich + (1 - weight) * pooled, min_variance)
        df_denominator = variance**2 * (weight**2 / sandwich_df + (1 - weight**2) / pooled_df)
        if self._hierarchy.crossed_clusterings:
            influence = self._compute_row_influence()
            sizes = self._model.cells.fit.rows.size
            for codes in self._hierarchy.crossed_clusterings:
                crossing = Crossing.from_influence(influence, sizes, self._hierarchy.layers[-1], codes)
                crossing_variance = extract_variance(crossing.covariance)
                crossing_df = crossing.df * dimension
                excess = shrink_excess(
                    crossing_variance, extract_variance(crossing.intersection_covariance), crossing_df
                )
                variance = variance + excess
                df_denominator = df_denominator + excess * crossing_variance / crossing_df
        poisson_covariance = self._cell_loadings.T / self._model.cells.weight @ self._cell_loadings
        floor = extract_variance(poisson_covariance + self.row_component / self._model.dispersion)
        if not has_poisson_floor:  # the floor is then the variance of one error, in case all clusters are equal
            floor = floor / self._model.cells.weight.sum()
        return _Variance(variance, variance**2 / df_denominator, np.maximum(floor, 1e-300))

    def _pool_strata(self, extract_variance: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        model_variance = self.compute_model_variance(extract_variance)
        variance = extract_variance(self.row_component)
        inestimable_variance = np.zeros(1)
        inverse_df = np.full(1, 1e-12)
        strata = zip(self._model.strata, self.stratum_components, self._solution.residuals, self._solution.residual_dfs)
        for stratum, component, residuals, df in strata:
            stratum_variance = extract_variance(component)
            mean_square = stratum.weight @ residuals**2 / df if df >= _MIN_DF else 1
            variance = variance + stratum_variance * mean_square
            if df < _MIN_DF:
                inestimable_variance = inestimable_variance + stratum_variance
            inverse_df = inverse_df + (stratum_variance / model_variance) ** 2 / max(df, _MIN_DF)
        return np.where(inestimable_variance > model_variance / 2, np.nan, variance), 1 / inverse_df


def run_wald_test(
    model: MixedModel, tested_directions: Floats, nuisance: Floats, has_poisson_floor: bool
) -> WaldTest | None:
    """Test that the coefficients along `tested_directions` are 0. Return None if the test is inestimable.

    Args:
        model: The mixed model, with its variances estimated.
        tested_directions: Columns that span the effect.
        nuisance: Columns that span the null model.
        has_poisson_floor: Whether the p-value must be at least that for independent Poisson counts.
    """
    information = model.information
    orthogonal_directions = model.orthogonalize(tested_directions, nuisance)
    net_information = orthogonal_directions.T @ information @ orthogonal_directions
    scale = np.sqrt(np.maximum(np.sum(tested_directions * (information @ tested_directions), axis=0), 1e-300))
    coefficients = compute_whitener(net_information / scale / scale[:, None], 1e-8) / scale[:, None]
    directions = orthogonal_directions @ coefficients
    df = directions.shape[1]
    cluster_count = len(model.strata[-1].weight)
    if not df or cluster_count < 2:
        return None
    covariance = _ScoreCovariance(GlsSolution(model, np.hstack([nuisance, directions])), directions)
    effective_df = _estimate_effective_dimension(covariance.cluster_scores)
    # A cluster with several cells estimates the variance in several dimensions.
    cells_per_cluster = len(model.cells.weight) / cluster_count
    sandwich_df = covariance.compute_sandwich_df(is_joint=True) * np.clip(cells_per_cluster - 1, 1, effective_df)
    variance = covariance.estimate_variance(
        lambda matrix: np.array([np.trace(matrix) / df]), sandwich_df, has_poisson_floor, effective_df
    )
    value = variance.value.item()
    residual_df = variance.df.item()
    if np.isnan(value):
        return None
    mean_square = float(np.sum((directions.T @ model.score) ** 2)) / df
    min_p = special.chdtrc(df, df * mean_square / variance.floor.item())
    p = max(special.fdtrc(effective_df, residual_df, mean_square / value), min_p)
    standard_error = np.sqrt(value * np.sum(coefficients**2) / df)
    return WaldTest(mean_square / value, float(p), df, residual_df, float(standard_error))


def _estimate_effective_dimension(scores: Floats) -> float:
    """Return Box's (1954) effective number of equal variances, tr(S)^2 / tr(S^2).

    Only products of different clusters enter, since the diagonal terms would bias it downwards.
    """
    squared_norms = np.sum(scores**2, axis=1)
    diagonal_terms = np.sum(squared_norms**2)
    trace_squared = squared_norms.sum() ** 2 - diagonal_terms
    trace_of_square = np.sum((scores.T @ scores) ** 2) - diagonal_terms
    return float(np.clip(trace_squared / max(trace_of_square, 1e-300), 1, scores.shape[1]))


def estimate_differences(
    solution: GlsSolution, gradients: Floats, intercepts: Floats, pairs: tuple[Ints, Ints], has_poisson_floor: bool
) -> Differences:
    """Estimate `first - second` for each pair of the values `intercepts + gradients @ beta`."""
    first, second = pairs
    covariance = _ScoreCovariance(solution, solution.covariance @ gradients.T)
    extract_variance = partial(compute_pair_variances, first=first, second=second)
    # Welch's degrees of freedom for levels with disjoint clusters, and the smaller level's for shared clusters.
    level_df = covariance.compute_sandwich_df(is_joint=False)
    level_variance = covariance.cluster_information.sum(axis=0)
    df_denominator = level_variance**2 / level_df
    welch_df = (level_variance[first] + level_variance[second]) ** 2 / (df_denominator[first] + df_denominator[second])
    between_variance = extract_variance(covariance.stratum_components[-1])
    between_share = np.clip(between_variance / covariance.compute_model_variance(extract_variance), 0, 1)
    sandwich_df = between_share * welch_df + (1 - between_share) * np.minimum(level_df[first], level_df[second])

    variance = covariance.estimate_variance(extract_variance, sandwich_df, has_poisson_floor)
    estimates = intercepts + gradients @ solution.beta
    value = estimates[first] - estimates[second]
    standard_error = np.sqrt(variance.value)
    min_standard_error = np.sqrt(variance.floor)
    p = 2 * np.maximum(
        special.stdtr(variance.df, -np.abs(value) / standard_error), special.ndtr(-np.abs(value) / min_standard_error)
    )
    half_width = np.maximum(
        special.stdtrit(variance.df, 1 - ALPHA / 2) * standard_error, _NORMAL_QUANTILE * min_standard_error
    )
    is_inestimable = np.isnan(p)
    return Differences(
        value=value,
        half_width=np.where(is_inestimable, np.inf, half_width),
        p=np.where(is_inestimable, 1, p),
        df=np.nan_to_num(variance.df, nan=1),
    )
