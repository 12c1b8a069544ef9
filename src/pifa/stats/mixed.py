"""A linear mixed model of the log rates of nested units: cells within speakers within recordings.

A cell holds one speaker's rows at one level of the tested factor. Nested random effects split the data into
independent strata: rows around their cell's rate, cells around their speaker's, speakers around their recording's,
and the recordings. Generalised least squares is then weighted least squares on the strata together, and needs no
matrix larger than units by columns. docs/methods.md has the formulas.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pifa.stats import Floats, Ints
from pifa.stats.codes import find_parents, sum_by_code
from pifa.stats.regression import Fit, invert_within

# These constants are pifa's own, and were tuned on benchmarks/calibration.
_INITIAL_VARIANCE = 0.2
_ITERATION_COUNT = 2
_MIN_EXPONENT = 0.1
_HALF_TRANSFORM_COUNT = 5  # expected errors
_MAX_STANDARD_DEVIATIONS = 5
_MAX_LOG_VARIANCE = 10
_PRIOR_DF = 2


@dataclass(frozen=True)
class Hierarchy:
    """Compact codes for each row.

    Attributes:
        clusterings: Nested clusterings, the finest first. Clusters of the last are independent of each other.
        cells: The finest clusters, split by the levels of the tested factor.
        crossed_clusterings: Further clusterings, which are not nested with `clusterings`.
    """

    clusterings: Sequence[Ints]
    cells: Ints
    crossed_clusterings: Sequence[Ints] = ()

    @cached_property
    def layers(self) -> list[Ints]:
        """The cells and clusterings, without any that equals the next."""
        nested_codes = [self.cells, *self.clusterings]
        return [codes for codes, coarser in pairwise(nested_codes) if codes.max() > coarser.max()] + nested_codes[-1:]

    @property
    def has_split_clusters(self) -> bool:
        return bool(self.cells.max() > self.clusterings[0].max())

    @cached_property
    def parents(self) -> list[Ints | None]:
        return [*(find_parents(codes, coarser) for codes, coarser in pairwise(self.layers)), None]

    @cached_property
    def top_clusters(self) -> list[Ints]:
        """For each layer, the independent cluster of each unit."""
        return [find_parents(codes, self.layers[-1]) for codes in self.layers]


@dataclass(frozen=True)
class Stratum:
    """Units as deviations from their parent's weighted mean. `parent_share` is each unit's share of that mean."""

    x: Floats
    response: Floats
    weight: Floats
    parent_share: Floats

    @cached_property
    def information(self) -> Floats:
        return np.asarray(self.x.T * self.weight @ self.x)

    @property
    def dimension(self) -> float:
        return float(np.sum(1 - self.parent_share))


class LinearizedCells:
    """The regression, linearised at `fit` and summed within each cell."""

    def __init__(self, fit: Fit, hierarchy: Hierarchy) -> None:
        self.fit = fit
        self.hierarchy = hierarchy
        rows = fit.rows
        codes = hierarchy.cells
        sums = sum_by_code(codes, rows.x, fit.weight)
        self.weight = sums[:, 0]
        self.x = sums / self.weight[:, None]
        self.deviation = np.bincount(codes, fit.residual) / self.weight
        self.dispersion = fit.estimate_dispersion(codes)
        # Given its cell's total, a count is multinomial, with a variance in proportion to that total.
        multiplier = np.ones(len(self.weight)) if rows.is_binomial else np.maximum(1 + self.deviation, 0)
        self.row_weight = fit.weight * multiplier[codes]
        self.row_residual = fit.residual - fit.weight * self.deviation[codes]
        between_cell_information = self.x.T * (self.weight * multiplier) @ self.x
        self.row_information = rows.compute_gram(self.row_weight) - between_cell_information
        self.row_score = rows.sum_columns(self.row_residual)

    def transform_deviations(self, total_variance: float) -> Floats:
        """Return each cell's log deviation, transformed to have mean 0 at every cell size.

        A Box-Cox transform of observed over expected: near the logarithm for a large count, and linear for a small
        one. The factor exp(p (1 - p) v / 2) removes its bias for a lognormal ratio with log variance v.
        """
        sampling_variance = self.dispersion / self.weight
        response = self.deviation
        if not self.fit.rows.is_binomial:
            noise_variance = np.maximum(sampling_variance, total_variance * _HALF_TRANSFORM_COUNT / self.weight)
            exponent = 1 - (1 - _MIN_EXPONENT) * total_variance / (total_variance + noise_variance)
            log_variance = np.minimum(total_variance + np.log1p(sampling_variance), _MAX_LOG_VARIANCE)
            correction = np.exp(exponent * (1 - exponent) * log_variance / 2)
            response = (correction * np.maximum(1 + self.deviation, 0) ** exponent - 1) / exponent
        limit = _MAX_STANDARD_DEVIATIONS * np.sqrt(total_variance + sampling_variance)
        return np.asarray(np.clip(response, -limit, limit))


class MixedModel:
    """The strata of `cells` under the `variances` of the layers and the `dispersion` of the rows."""

    def __init__(self, cells: LinearizedCells, response: Floats, variances: Floats, dispersion: float) -> None:
        self.cells = cells
        self.response = response
        self.variances = variances
        self.dispersion = dispersion
        self.strata: list[Stratum] = []
        x = cells.x
        inherited_variance = dispersion / cells.weight
        for parents, variance in zip(cells.hierarchy.parents, variances):
            weight = 1 / (inherited_variance + variance)
            if parents is None:
                self.strata.append(Stratum(x, response, weight, np.zeros(len(weight))))
                break
            parent_weight = np.bincount(parents, weight)
            share = weight / parent_weight[parents]
            parent_x = sum_by_code(parents, x.T, share)
            parent_response = np.bincount(parents, response * share)
            self.strata.append(Stratum(x - parent_x[parents], response - parent_response[parents], weight, share))
            x, response = parent_x, parent_response
            inherited_variance = 1 / parent_weight
        self.row_information = cells.row_information / dispersion
        self.information: Floats = self.row_information + sum(stratum.information for stratum in self.strata)
        strata_score = sum(stratum.weight * stratum.response @ stratum.x for stratum in self.strata)
        # The score at coefficients of 0: every submodel is then one solution of linear equations.
        self.score: Floats = self.information @ cells.fit.beta + cells.row_score / dispersion + strata_score

    @classmethod
    def estimate(cls, cells: LinearizedCells, basis: Floats) -> MixedModel:
        """Estimate the variances from the residuals of the model that `basis` spans."""
        layer_count = len(cells.hierarchy.layers)
        variances = np.full(layer_count, _INITIAL_VARIANCE / layer_count)
        for _ in range(_ITERATION_COUNT):
            response = cells.transform_deviations(float(variances.sum()))
            variances = _estimate_variances(GlsSolution(cls(cells, response, variances, cells.dispersion), basis))
        return cls(cells, response, variances, cells.dispersion)

    def orthogonalize(self, directions: Floats, nuisance: Floats) -> Floats:
        """Return the component of `directions` that is orthogonal to `nuisance` in the metric of `information`."""
        return np.asarray(directions - invert_within(self.information, nuisance) @ self.information @ directions)

    def compute_net_information(self, direction: Floats, nuisance: Floats) -> float:
        orthogonal_direction = self.orthogonalize(direction, nuisance)
        return float((orthogonal_direction.T @ self.information @ orthogonal_direction).item())


class GlsSolution:
    """The generalised least-squares estimate within the span of `basis`."""

    def __init__(self, model: MixedModel, basis: Floats) -> None:
        self.model = model
        self.covariance = invert_within(model.information, basis)
        self.beta = self.covariance @ model.score
        self.shift = self.beta - model.cells.fit.beta
        self.residuals = [stratum.response - stratum.x @ self.shift for stratum in model.strata]
        model_dfs = [np.sum(self.covariance * stratum.information) for stratum in model.strata]
        self.residual_dfs = np.array([stratum.dimension for stratum in model.strata]) - model_dfs

    @property
    def cell_residuals(self) -> Floats:
        return np.asarray(self.model.response - self.model.cells.x @ self.shift)


def _estimate_variances(solution: GlsSolution) -> Floats:
    """Return each layer's variance, estimated from the finest layer upwards."""
    model = solution.model
    residuals = solution.cell_residuals
    inherited_variance = model.dispersion / model.cells.weight
    variances = []
    for parents, df in zip(model.cells.hierarchy.parents, solution.residual_dfs):
        variances.append(_solve_paule_mandel(residuals, inherited_variance, parents, df) if df >= 0.5 else 0.0)
        if parents is not None:
            weight = 1 / (inherited_variance + variances[-1])
            inherited_variance = 1 / np.bincount(parents, weight)
            residuals = np.bincount(parents, weight * residuals) * inherited_variance
    # Transfer variance from its parent to a layer with few degrees of freedom. Otherwise the few clusters that contain
    # two levels could have a low variance by chance, and dominate the estimate.
    for index in reversed(range(len(variances) - 1)):
        transferred_variance = variances[index + 1] * _PRIOR_DF / (_PRIOR_DF + max(solution.residual_dfs[index], 0))
        variances[index] += transferred_variance
        variances[index + 1] -= transferred_variance
    return np.array(variances)


def _solve_paule_mandel(residuals: Floats, base_variance: Floats, parents: Ints | None, df: float) -> float:
    """Return the added variance at which the weighted sum of squares equals `df` (Paule and Mandel, 1982)."""
    variance = 0.0
    for _ in range(100):
        weight = 1 / (base_variance + variance)
        centered = residuals
        if parents is not None:
            centered = residuals - (np.bincount(parents, weight * residuals) / np.bincount(parents, weight))[parents]
        sum_of_squares = weight @ centered**2
        if sum_of_squares <= df * (1 + 1e-10):
            break
        variance += float((sum_of_squares - df) * sum_of_squares / df / (weight**2 @ centered**2))
    return variance
