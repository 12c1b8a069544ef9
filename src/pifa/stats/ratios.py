"""Pooled rates and their weighted sums, with standard errors from the leave-one-cluster-out jackknife."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from pifa.stats import ALPHA, Floats, Ints
from pifa.stats.codes import compact_codes, compute_effective_count, count_codes, intersect_codes
from pifa.stats.multiway import shrink_excess
from pifa.stats.sign_flips import compute_tail_bounds

_MAX_RATE_MULTIPLE = 5
_UNSAMPLED_CLUSTER_WEIGHT = 0.75


@dataclass(frozen=True)
class Estimate:
    """A value whose standard error comes from `cluster_count` clusters of the clustering at `clustering_index`."""

    value: float
    standard_error: float
    df: float
    clustering_index: int = 0
    cluster_count: int = 0

    @property
    def half_width(self) -> float:
        """Half of the width of the 95% interval."""
        return float(special.stdtrit(self.df, 1 - ALPHA / 2)) * self.standard_error

    @property
    def p(self) -> float:
        return float(2 * special.stdtr(self.df, -abs(self.value) / max(self.standard_error, 1e-12)))


def compute_jackknife_deltas(counts: Floats, sizes: Floats) -> Floats:
    """Return the change in the pooled rate when each cluster is omitted. The first axis indexes the clusters."""
    total_size = sizes.sum(axis=0)
    remaining_sizes = total_size - sizes
    rate = counts.sum(axis=0) / np.where(total_size > 0, total_size, np.inf)
    deltas: Floats = (rate * sizes - counts) / np.where(remaining_sizes > 0, remaining_sizes, np.inf)
    return deltas


def compute_max_rate(rate: Floats | float) -> Floats:
    """Return the cap on an upper limit: the larger of 100% and five times `rate`.

    This is pifa's own rule, since very few clusters give implausibly high limits.
    """
    return np.asarray(np.maximum(1, _MAX_RATE_MULTIPLE * rate))


def compute_log_interval(rate: Floats, log_half_width: Floats) -> tuple[Floats, Floats]:
    """Return limits that are symmetric on the log scale, since rates are skewed and non-negative."""
    factor = np.exp(np.minimum(log_half_width, 50))
    return rate / factor, np.minimum(rate * factor, compute_max_rate(rate))


def compute_rate_interval(estimate: Estimate, max_cluster_excess: float) -> tuple[float, float]:
    """Return the limits of a positive rate, to which a single cluster adds at most `max_cluster_excess`.

    A sample of skewed rates tends to lack the most extreme clusters, so by pifa's own rule the upper limit allows for
    `_UNSAMPLED_CLUSTER_WEIGHT` of one more cluster with that excess.
    """
    low, high = compute_log_interval(np.array(estimate.value), np.array(estimate.half_width / estimate.value))
    high = high * (1 + _UNSAMPLED_CLUSTER_WEIGHT * max(max_cluster_excess, 0) / estimate.value)
    return float(low), float(min(high, compute_max_rate(estimate.value)))


class _ClusterSums:
    """The `counts`, `sizes` and jackknife `deltas` under one clustering, each as (subset, cluster)."""

    def __init__(self, counts: Floats, sizes: Floats, subsets: Ints, subset_count: int, clusters: Ints) -> None:
        clusters = compact_codes(clusters)
        cluster_count = int(clusters.max()) + 1
        indices = clusters * subset_count + subsets
        counts, sizes = (
            np.bincount(indices, values, cluster_count * subset_count).reshape(cluster_count, -1).astype(float)
            for values in (counts, sizes)
        )
        self.counts = counts.T.copy()
        self.sizes = sizes.T.copy()
        self.deltas = compute_jackknife_deltas(counts, sizes).T.copy()
        self.is_present = (self.counts > 0) | (self.sizes > 0)
        self.cluster_counts = np.count_nonzero(self.sizes, axis=1)
        self.total_sizes = self.sizes.sum(axis=1)


class _Jackknife:
    """A weighted sum of rates under one clustering (Efron, 1982, centred on the estimate itself)."""

    def __init__(self, sums: _ClusterSums, weights: Floats) -> None:
        subsets = np.flatnonzero(weights)
        self._weights = weights[subsets]
        self._total_sizes = sums.total_sizes[subsets]
        self._counts = sums.counts[subsets]
        self._deltas = sums.deltas[subsets]
        self._is_present = sums.is_present[subsets].any(axis=0)
        self.cluster_count = int(np.count_nonzero(self._is_present))
        self.variance = self._compute_variance(self._weights @ self._deltas)
        shares = (np.abs(self._weights) / self._total_sizes) @ sums.sizes[subsets]
        self._shares = shares / shares.sum()
        self.df = max(compute_effective_count(shares) - 1, 1)
        # pifa's own rule: clusters can be equal by chance, so the standard error is at least the effect of one count.
        self.min_variance = float(np.max(np.minimum(np.abs(self._weights), 1) / self._total_sizes)) ** 2

    def _compute_variance(self, deltas: Floats) -> float:
        return float(deltas @ deltas * (self.cluster_count - 1) / self.cluster_count)

    def compute_terms(self, bound: float) -> Floats:
        """Return each cluster's contribution to the weighted sum minus `bound`."""
        terms = (self._weights / self._total_sizes) @ self._counts - bound * self._shares
        return np.asarray(terms[self._is_present])

    def compute_log_ratio_t(self) -> float | None:
        """Return the t statistic of the log ratio of the positive terms to the negative, if it is finite."""
        weights_by_sign = np.maximum([self._weights, -self._weights], 0)
        totals = weights_by_sign @ (self._counts.sum(axis=1) / self._total_sizes)
        jackknife_totals = totals[:, None] + weights_by_sign @ self._deltas
        if jackknife_totals.min() <= 1e-9 * totals.max():
            return None
        log_ratio = np.log(totals[0] / totals[1])
        variance = self._compute_variance(np.log(jackknife_totals[0] / jackknife_totals[1]) - log_ratio)
        min_standard_error = 2 / self._counts.sum()  # the effect of one count
        return float(log_ratio / max(np.sqrt(variance), min_standard_error))


class PooledRates:
    """The pooled rate of each subset of the rows. Subsets that share clusters are implicitly paired.

    Args:
        counts: The numerator of each row.
        sizes: The denominator of each row.
        subsets: The subset of each row, from 0 to `subset_count - 1`.
        subset_count: The number of subsets, including empty ones.
        clusterings: The cluster of each row, under each clustering.
    """

    def __init__(
        self, counts: Floats, sizes: Floats, subsets: Ints, subset_count: int, clusterings: Sequence[Ints]
    ) -> None:
        self.counts = np.bincount(subsets, counts, subset_count).astype(float)
        self.sizes = np.bincount(subsets, sizes, subset_count).astype(float)
        self.rates = self.counts / np.where(self.sizes > 0, self.sizes, np.nan)
        self._cluster_sums = [_ClusterSums(counts, sizes, subsets, subset_count, codes) for codes in clusterings]
        self._intersection_sums: dict[tuple[int, int], _ClusterSums] = {}
        for first, second in combinations(range(len(clusterings)), 2):
            intersection = intersect_codes(clusterings[first], clusterings[second])
            if count_codes(intersection) > max(count_codes(clusterings[first]), count_codes(clusterings[second])):
                sums = _ClusterSums(counts, sizes, subsets, subset_count, intersection)
                self._intersection_sums[first, second] = sums

    def compute_weighted_sum(self, weights: Floats) -> float:
        """Return `weights @ rates`, which is NaN if a subset with a nonzero weight has size 0."""
        subsets = np.flatnonzero(weights)
        return float(weights[subsets] @ self.rates[subsets])

    def estimate_weighted_sum(self, weights: Floats, min_cluster_count: int = 2) -> Estimate | None:
        """Estimate `weights @ rates` under the clustering that gives the widest interval.

        Return None unless each subset with a nonzero weight has `min_cluster_count` clusters in every clustering.
        """
        if not self._cluster_sums:
            return None
        if any(sums.cluster_counts[weights != 0].min() < min_cluster_count for sums in self._cluster_sums):
            return None
        jackknives = [_Jackknife(sums, weights) for sums in self._cluster_sums]
        variances = [jackknife.variance for jackknife in jackknives]
        for (first, second), sums in self._intersection_sums.items():  # see `multiway`
            intersection_variance = _Jackknife(sums, weights).variance
            variances[first] += max(jackknives[second].variance - intersection_variance, 0)
            variances[second] += max(jackknives[first].variance - intersection_variance, 0)
        value = self.compute_weighted_sum(weights)
        estimates = []
        for index, (jackknife, variance) in enumerate(zip(jackknives, variances)):
            standard_error = math.sqrt(max(variance, jackknife.min_variance))
            estimates.append(Estimate(value, standard_error, jackknife.df, index, jackknife.cluster_count))
        return max(estimates, key=lambda estimate: estimate.half_width)

    def compute_p_above(self, weights: Floats, bound: float = 0) -> float:
        """Return the one-sided p-value for the paired difference `weights @ rates` exceeding `bound`.

        It comes from a sign-flip test on the coarsest clustering, adjusted for the variance that crossed clusterings
        add. A t-test, of the log ratio where that is defined, interpolates between consecutive sign-flip p-values,
        so that a large difference can be significant with few clusters.
        """
        clustering_indices = range(len(self._cluster_sums))
        primary_index = min(clustering_indices, key=lambda index: self._cluster_sums[index].sizes.shape[1])
        primary = _Jackknife(self._cluster_sums[primary_index], weights)
        primary_variance = max(primary.variance, primary.min_variance)
        t = None if bound else primary.compute_log_ratio_t()
        if t is None:
            t = (self.compute_weighted_sum(weights) - bound) / math.sqrt(primary_variance)
        terms = primary.compute_terms(bound)
        # Clusters can agree by chance on a few counts, so the result is never clearer than a sign test of the counts.
        count_variance = math.sqrt(primary.min_variance) * np.abs(terms).sum()
        count_z = terms.sum() / math.sqrt(max(count_variance, primary.min_variance))
        interpolated_p = max(special.stdtr(primary.df, -t), special.ndtr(-count_z))
        p = float(np.clip(interpolated_p, *compute_tail_bounds(terms)))

        variance = primary_variance
        df_denominator = primary_variance**2 / primary.df
        for index in clustering_indices:
            if sums := self._intersection_sums.get((min(primary_index, index), max(primary_index, index))):
                crossing = _Jackknife(self._cluster_sums[index], weights)
                excess = shrink_excess(crossing.variance, _Jackknife(sums, weights).variance, crossing.df)
                variance += excess
                df_denominator += excess * crossing.variance / crossing.df
        if variance == primary_variance:
            return p
        equivalent_t = special.stdtrit(primary.df, np.clip(p, 1e-100, 1 - 1e-12))
        adjusted_t = equivalent_t * math.sqrt(primary_variance / variance)
        return float(special.stdtr(min(variance**2 / df_denominator, primary.df), adjusted_t))

    def count_clusters_with_counts(self, weights: Floats) -> int:
        return min((int(np.count_nonzero(np.abs(weights) @ sums.counts)) for sums in self._cluster_sums), default=0)

    def compute_interval(self, weights: Floats) -> tuple[float, float] | None:
        """Return the 95% interval of a weighted mean of the rates: the widest under any clustering."""
        estimate = self.estimate_weighted_sum(weights, min_cluster_count=3)
        if estimate is None:
            return None
        if not estimate.value:  # the exact Poisson limit for a count of 0
            return 0.0, float(-np.log(ALPHA / 2)) * estimate.standard_error
        max_cluster_excess = max(float(np.max(-weights @ sums.deltas)) for sums in self._cluster_sums)
        return compute_rate_interval(estimate, max_cluster_excess)


def compute_wilson_lower_limit(proportions: Floats, sample_sizes: Floats) -> Floats:
    """Return the lower 95% limit of each proportion (Wilson, 1927)."""
    shrinkage = 1.96**2 / sample_sizes
    margin = np.sqrt(shrinkage * (proportions * (1 - proportions) + shrinkage / 4))
    return np.asarray((proportions + shrinkage / 2 - margin) / (1 + shrinkage))
