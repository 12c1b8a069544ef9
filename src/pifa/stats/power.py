"""The minimum detectable effect and the required sample size of an F test."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

MAX_CLUSTER_COUNT = 10_000_000


@dataclass(frozen=True)
class Sensitivity:
    """An F test at significance level `alpha`, with the `standard_error` of one log effect at `cluster_count`."""

    standard_error: float
    df: int
    residual_df: float
    cluster_count: int
    alpha: float

    def divide_alpha(self, test_count: int) -> Sensitivity:
        return replace(self, alpha=self.alpha / test_count)

    def _compute_standardized_effect(self, power: float, cluster_count: int) -> float:
        """Return the effect, in standard errors, that is detected with `power`: the root of the noncentrality."""
        residual_df = max(self.residual_df + cluster_count - self.cluster_count, 1)
        critical_value = special.fdtri(self.df, residual_df, 1 - self.alpha)
        return float(np.sqrt(special.ncfdtrinc(self.df, residual_df, 1 - power, critical_value)))

    def compute_detectable_change(self, power: float = 0.8) -> float | None:
        """Return the smallest relative increase that is detected with `power`, or None if the ratio is 100 or more."""
        log_ratio = self._compute_standardized_effect(power, self.cluster_count) * self.standard_error
        return float(np.expm1(log_ratio)) if log_ratio < np.log(100) else None

    def compute_required_clusters(self, relative_change: float, power: float) -> int:
        """Return the number of clusters at which `relative_change` is detected with `power`, by bisection."""
        low, high = 2, MAX_CLUSTER_COUNT
        while high - low > 1:
            middle = (low + high) // 2
            standard_error = self.standard_error * np.sqrt(self.cluster_count / middle)
            if self._compute_standardized_effect(power, middle) * standard_error <= abs(np.log1p(relative_change)):
                high = middle
            else:
                low = middle
        return high
