"""Intervals for size-weighted means, and for their ratios."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from pifa.stats import ALPHA, Floats, Ints
from pifa.stats.codes import intersect_codes, sum_by_code
from pifa.stats.multiway import Crossing
from pifa.stats.ratios import compute_log_interval
from pifa.stats.regression import MAX_LEVERAGE, Fit, compute_pair_variances


@dataclass(frozen=True)
class _Covariances:
    """Covariance estimates of the log means under one clustering."""

    pooled: Floats
    sandwich: Floats
    crossings: list[Crossing]
    df: float


@dataclass(frozen=True)
class Means:
    """Log means, and their covariances under each clustering. An interval is the widest under any clustering."""

    log_means: Floats
    covariances: list[_Covariances]

    @classmethod
    def from_fit(cls, fit: Fit, log_means: Floats, gradients: Floats, clusterings: Sequence[Ints]) -> Means:
        """Estimate the covariances of `log_means` by the delta method.

        `gradients` is (mean, coefficient), and the codes of `clusterings` are compact.
        """
        directions = fit.covariance @ gradients.T
        covariances = []
        crossing_sets = [[other for other in clusterings if _are_crossed(clusters, other)] for clusters in clusterings]
        influence = fit.rows.project(directions) * fit.residual if any(crossing_sets) else np.zeros(0)
        for clusters, crossing_set in zip(clusterings, crossing_sets):
            crossings = [Crossing.from_influence(influence, fit.rows.size, clusters, other) for other in crossing_set]
            covariances.append(_estimate_covariances(fit, directions, clusters, crossings))
        return cls(log_means, covariances)

    def compute_intervals(self) -> tuple[Floats, Floats]:
        return compute_log_interval(np.exp(self.log_means), self._compute_half_widths(np.diag))

    def compare_pairs(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """Return the half width of the 95% interval, and the p-value, of `log_means[first] - log_means[second]`."""
        extract_variance = partial(compute_pair_variances, first=first, second=second)
        distances = np.abs(self.log_means[first] - self.log_means[second])
        p_values = [
            2 * special.stdtr(covariance.df, -distances / np.sqrt(_select_variance(covariance, extract_variance)))
            for covariance in self.covariances
        ]
        return self._compute_half_widths(extract_variance), np.max(p_values, axis=0)

    def compute_variances(self, contrasts: Floats) -> Floats:
        def extract_variance(matrix: Floats) -> Floats:
            return np.asarray(np.sum(contrasts @ matrix * contrasts, axis=1))

        variances = [_select_variance(covariance, extract_variance) for covariance in self.covariances]
        return np.asarray(np.max(variances, axis=0))

    def _compute_half_widths(self, extract_variance: Callable[[Floats], Floats]) -> Floats:
        half_widths = [
            special.stdtrit(covariance.df, 1 - ALPHA / 2) * np.sqrt(_select_variance(covariance, extract_variance))
            for covariance in self.covariances
        ]
        return np.asarray(np.max(half_widths, axis=0))


def _select_variance(covariances: _Covariances, extract_variance: Callable[[Floats], Floats]) -> Floats:
    """Return the larger of the pooled and sandwich variances, plus the excess of each crossing (pifa's own rule).

    The pooled estimate ignores unequal variances, and the sandwich of few clusters can be small by chance.
    """
    variance = np.maximum(
        np.maximum(extract_variance(covariances.pooled), extract_variance(covariances.sandwich)), 1e-24
    )
    return np.asarray(variance + sum(crossing.compute_excess(extract_variance) for crossing in covariances.crossings))


def _are_crossed(first: Ints, second: Ints) -> bool:
    return first is not second and bool(intersect_codes(first, second).max() > max(first.max(), second.max()))


def _estimate_covariances(fit: Fit, directions: Floats, clusters: Ints, crossings: list[Crossing]) -> _Covariances:
    weighted_x, scores = (sum_by_code(clusters, fit.rows.x, values) for values in (fit.weight, fit.residual))
    weight = weighted_x[:, 0]
    residual = scores[:, 0]
    leverage = np.sum(weighted_x @ fit.covariance * weighted_x, axis=1) / weight
    residual_share = 1 - np.minimum(leverage, MAX_LEVERAGE)
    # The one-step jackknife, CR3 (Bell and McCaffrey, 2002), with a scalar leverage for each cluster.
    influence = scores @ directions / residual_share[:, None]
    # The clusters' relative variance, by the method of moments. `moment_weight` limits a small cluster's influence.
    dispersion = fit.estimate_dispersion(clusters)
    moment_weight = weight / (weight + np.median(weight)) ** 3
    excess = moment_weight @ (residual**2 - dispersion * weight * residual_share)
    cluster_variance = max(excess / (moment_weight @ (weight**2 * residual_share)), 0)
    loadings = weighted_x @ directions
    pooled = max(dispersion, 1) * directions.T @ fit.information @ directions + cluster_variance * loadings.T @ loadings
    information = moment_weight * weight**2
    df = information.sum() * (information @ residual_share) / np.sum(information**2)
    return _Covariances(pooled, influence.T @ influence, crossings, max(float(df), 1))
