"""Tests on paired differences, by the conventions of NIST's sc_stats. Each returns (statistic, two-sided p-value)."""

import numpy as np
from scipy import special

from pifa.stats import Floats

_TIE_TOLERANCE = 0.00005  # half of the last digit that sclite prints


def run_mean_test(differences: Floats) -> tuple[float, float]:
    if len(differences) < 2 or not differences.std():
        return 0.0, 1.0
    z = differences.mean() / differences.std(ddof=1) * np.sqrt(len(differences))
    return float(z), float(2 * special.ndtr(-abs(z)))


def _run_binomial_test(minority_count: int, total_count: int) -> tuple[float, float]:
    return minority_count, min(1.0, float(2 * special.bdtr(minority_count, total_count, 0.5)))


def run_mcnemar_test(differences: Floats) -> tuple[float, float]:
    """Run the exact test on the discordant pairs."""
    positive_count = int(np.sum(differences > 0))
    negative_count = int(np.sum(differences < 0))
    return _run_binomial_test(min(positive_count, negative_count), positive_count + negative_count)


def run_sign_test(differences: Floats) -> tuple[float, float]:
    """Run the test with ties split equally between the signs. An odd tie counts for the less frequent sign."""
    positive_count = int(np.sum(differences > _TIE_TOLERANCE))
    negative_count = int(np.sum(differences < -_TIE_TOLERANCE))
    tie_count = len(differences) - positive_count - negative_count
    minority_count = min(positive_count, negative_count) + (tie_count + 1) // 2
    return _run_binomial_test(min(minority_count, len(differences) // 2), len(differences))


def run_signed_rank_test(differences: Floats) -> tuple[float, float]:
    """Run Wilcoxon's test by the uncorrected normal approximation. Zeros keep their ranks and get alternating signs."""
    from scipy.stats import rankdata

    n = len(differences)
    oriented_differences = differences.round(12) * (1 if differences.sum() >= 0 else -1)
    ranks = rankdata(np.abs(oriented_differences))
    is_positive = oriented_differences > 0
    is_positive[np.flatnonzero(oriented_differences == 0)[::2]] = True
    is_minority = is_positive if is_positive.sum() < n / 2 else ~is_positive
    statistic = float(ranks[is_minority].sum())
    if not oriented_differences.any():
        return statistic, 1.0
    z = (statistic - n * (n + 1) / 4) / np.sqrt(n * (n + 1) * (2 * n + 1) / 24)
    return statistic, float(2 * special.ndtr(-abs(z)))
