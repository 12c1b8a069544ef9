"""Poisson and binomial regression in which every unit of size, such as a word, has the same weight.

A row's count has mean `size * exp(x'b)`, or `size * logistic(x'b)` if it is binomial. The fit ignores clusters, so
it reproduces pooled rates: these are Liang and Zeger's (1986) independence estimating equations.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pifa.stats import Floats, Ints

MAX_STEPS = 60
MAX_LEVERAGE = 0.9  # bounds the correction of a cluster whose leverage is near 1
_CHUNK_VALUE_COUNT = 200_000  # fits in the CPU cache
_MAX_EXACT_FIT_SIZE = 5_000  # values in x; up to this size, a fit to machine precision is cheap
_MAX_CONTRACTION_RATIO = 0.02  # of consecutive squared step lengths; above it, the information is recomputed
# The dispersion of typical recognisers. It determines the estimate where no cluster has two rows.
_PRIOR_DISPERSION = 2.0
_PRIOR_WEIGHT = 1.0  # of _PRIOR_DISPERSION, in expected errors


@dataclass(frozen=True)
class RegressionRows:
    """The data of a regression. `x` is (column, row), and its first column is all ones.

    A row may be the sum of several observations with the same `x`. Then `squares` holds their sums of count
    squared, count times size, and size squared.
    """

    x: Floats
    count: Floats
    size: Floats
    squares: tuple[Floats, Floats, Floats] | None = None
    is_binomial: bool = False

    def compute_gram(self, weights: Floats) -> Floats:
        """Return the sum of `weights * x x'` over the rows."""
        gram = np.zeros((len(self.x), len(self.x)))
        chunk_size = max(256, _CHUNK_VALUE_COUNT // len(self.x))
        root_weights = np.sqrt(weights)
        for start in range(0, len(weights), chunk_size):
            chunk = self.x[:, start : start + chunk_size] * root_weights[start : start + chunk_size]
            gram += chunk @ chunk.T  # NumPy detects the symmetric product, and computes one triangle
        return gram

    def project(self, directions: Floats) -> Floats:
        """Return `directions' x`, without converting a single-precision `x`."""
        return np.asarray(directions.T.astype(self.x.dtype) @ self.x, dtype=float)

    def sum_columns(self, weights: Floats) -> Floats:
        if self.x.dtype == weights.dtype:
            return np.asarray(self.x @ weights)
        return np.array([column @ weights for column in self.x])  # without a double-precision copy of x


class Fit:
    """The model at the coefficients `beta`, which lie in the span of `basis`."""

    def __init__(self, rows: RegressionRows, basis: Floats, beta: Floats) -> None:
        self.rows = rows
        self.basis = basis
        self.beta = beta
        odds = np.exp(np.clip(rows.project(beta), -30, 30))
        self.expected = rows.size * (odds / (1 + odds) if rows.is_binomial else odds)
        self.weight = self.expected / (1 + odds) if rows.is_binomial else self.expected  # the variance of the count
        self.residual = rows.count - self.expected

    @cached_property
    def information(self) -> Floats:
        return self.rows.compute_gram(self.weight)

    @cached_property
    def covariance(self) -> Floats:
        return invert_within(self.information, self.basis)

    @cached_property
    def score(self) -> Floats:
        return self.rows.sum_columns(self.residual)

    @property
    def has_converged(self) -> bool:
        return bool(self.score @ self.covariance @ self.score < 1e-2)

    def estimate_dispersion(self, clusters: Ints) -> float:
        """Return the variance of counts around their cluster's rate, divided by the Poisson or binomial variance."""
        rows = self.rows
        count_squares, products, size_squares = rows.squares or (rows.count**2, rows.count * rows.size, rows.size**2)
        cluster_weight = np.bincount(clusters, self.weight)[clusters]
        deviation = np.bincount(clusters, self.residual)[clusters] / cluster_weight
        rate = (self.expected + self.weight * deviation) / rows.size
        residual_squares = np.sum(count_squares - 2 * rate * products + rate**2 * size_squares)
        fitted_squares = (self.weight / rows.size) ** 2 * size_squares / cluster_weight
        expected_squares = np.sum(self.weight - fitted_squares)
        return float((residual_squares + _PRIOR_DISPERSION * _PRIOR_WEIGHT) / (expected_squares + _PRIOR_WEIGHT))


def compute_whitener(matrix: Floats, min_eigenvalue: float = 1e-10) -> Floats:
    """Return columns W with W' matrix W = I, omitting the directions whose eigenvalue is under `min_eigenvalue`."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    is_retained = eigenvalues > min_eigenvalue
    return np.asarray(eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained]))


def compute_pair_variances(covariance: Floats, first: Ints, second: Ints) -> Floats:
    """Return the variance of `estimate[first] - estimate[second]` for each pair."""
    return np.asarray(covariance[first, first] + covariance[second, second] - 2 * covariance[first, second])


def invert_within(information: Floats, basis: Floats) -> Floats:
    """Return the generalised inverse of `information` within the span of `basis`."""
    restricted_information = basis.T @ information @ basis
    scale = 1 / np.sqrt(np.maximum(np.diag(restricted_information), 1e-300))
    root = (basis * scale) @ compute_whitener(restricted_information * scale * scale[:, None])
    return np.asarray(root @ root.T)


def fit_regression(rows: RegressionRows, basis: Floats, start: Fit | None = None, tolerance: float = 1e-5) -> Fit:
    """Fit the model by Fisher scoring.

    Args:
        rows: The data.
        basis: Columns that span the permitted coefficient vectors.
        start: A fit whose projection onto `basis` is the initial value. The default is the overall rate.
        tolerance: The squared step length, in standard errors, under which the iteration stops.
    """
    if start is None:
        rate = (rows.count.sum() + 0.5) / (rows.size.sum() + 1)
        beta = np.zeros(len(basis))
        beta[0] = np.log(rate / (1 - rate) if rows.is_binomial else rate)
        fit = Fit(rows, basis, beta)
        covariance = fit.covariance
    else:
        covariance = invert_within(start.information, basis)
        fit = Fit(rows, basis, covariance @ start.information @ start.beta)
    is_small = rows.x.size <= _MAX_EXACT_FIT_SIZE
    previous_squared_length = np.inf
    for step_index in range(MAX_STEPS):
        # The information matrix dominates the cost, so it is reused while the steps contract quickly.
        squared_length = fit.score @ covariance @ fit.score
        if is_small or squared_length > _MAX_CONTRACTION_RATIO * previous_squared_length:
            covariance = fit.covariance
        step = covariance @ fit.score
        previous_squared_length = fit.score @ step
        if previous_squared_length < (1e-18 if is_small else tolerance):
            break
        # Limit the step: one outlying row would otherwise make the fit diverge or oscillate.
        max_predictor_change = float(np.abs(rows.project(step)).max())
        fit = Fit(rows, basis, fit.beta + step / max(1 + step_index // 20, max_predictor_change / 3))
    return fit
