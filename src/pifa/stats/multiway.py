"""Multiway clustering: rows with several non-nested clusterings, such as by speaker and by sentence.

Cameron, Gelbach and Miller (2011): the variance is the sum of those under each clustering, minus that under their
intersection. By pifa's own rule, a crossed clustering can only increase the variance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from pifa.stats import Floats, Ints
from pifa.stats.codes import compute_effective_count, intersect_codes, sum_by_code

_SHRINKAGE = 0.25  # pifa's own value: above it, the false positive rate exceeds 7% with few crossed clusters


@dataclass(frozen=True)
class Crossing:
    """The covariance of some estimates under a crossed clustering, and under its intersection with the primary one."""

    covariance: Floats
    intersection_covariance: Floats
    df: float

    @classmethod
    def from_influence(cls, influence: Floats, sizes: Floats, clusters: Ints, crossing: Ints) -> Crossing:
        """Sum `influence`, each row's contribution as (estimate, row), by the compact codes of both clusterings."""
        crossing_sums = sum_by_code(crossing, influence)
        intersection_sums = sum_by_code(intersect_codes(clusters, crossing), influence)
        df = max(compute_effective_count(np.bincount(crossing, sizes)) - 1, 1)
        return cls(crossing_sums.T @ crossing_sums * (df + 1) / df, intersection_sums.T @ intersection_sums, df)

    def compute_excess(self, extract_variance: Callable[[Floats], Floats]) -> Floats:
        return np.maximum(extract_variance(self.covariance - self.intersection_covariance), 0)


def shrink_excess[T: (float, Floats)](crossing_variance: T, intersection_variance: T, df: float) -> T:
    """Return the variance that a crossed clustering adds to a test.

    A positive-part James-Stein factor shrinks the excess to 0 where sampling error could explain it. Otherwise every
    irrelevant clustering would reduce the test's power.
    """
    excess = np.maximum(crossing_variance - intersection_variance, 1e-150)
    sampling_variance = _SHRINKAGE * 2 * intersection_variance**2 / max(df, 1)
    return cast("T", np.maximum(excess - sampling_variance / excess, 0))
