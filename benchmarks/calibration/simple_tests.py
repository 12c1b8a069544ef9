"""Simple tests that pifa is compared with. Each maps sums by (cluster, column) to a p-value."""

import numpy as np
from scipy import special

FLIP_COUNT = 199


def sum_cells(clusters, columns, values):
    clusters, columns = (np.unique(codes, return_inverse=True)[1] for codes in (clusters, columns))
    sums = np.zeros((clusters.max() + 1, columns.max() + 1))
    np.add.at(sums, (clusters, columns), values)
    return sums


def run_jackknife(errors, length, rng):
    """Run a Wald test of the pooled log rates, with the leave-one-cluster-out jackknife covariance."""
    log_rates = np.log((errors.sum(axis=0) + 0.5) / length.sum(axis=0))
    deltas = np.log((errors.sum(axis=0) - errors + 0.5) / np.maximum(length.sum(axis=0) - length, 1)) - log_rates
    differences = log_rates[1:] - log_rates[0]
    difference_deltas = deltas[:, 1:] - deltas[:, :1]
    cluster_count, df = difference_deltas.shape
    if cluster_count <= df:
        return 1.0
    covariance = difference_deltas.T @ difference_deltas * (cluster_count - 1) / cluster_count
    t_squared = differences @ np.linalg.pinv(covariance) @ differences
    return special.fdtrc(df, cluster_count - df, t_squared * (cluster_count - df) / (df * (cluster_count - 1)))


def run_sign_flips(errors, length, rng):
    """Flip the sign of each cluster's score for the columns."""
    residuals = errors - length * errors.sum() / length.sum()
    scores = residuals - residuals.sum(axis=1, keepdims=True) * length.sum(axis=0) / length.sum()
    scores /= np.sqrt(length.sum(axis=0))
    flipped_sums = rng.choice([-1, 1], (FLIP_COUNT, len(scores))) @ scores
    is_as_extreme = np.sum(flipped_sums**2, axis=1) >= np.sum(scores.sum(axis=0) ** 2) * (1 - 1e-9)
    return (1 + is_as_extreme.sum()) / (1 + FLIP_COUNT) - 1e-9


def _run_anova(errors, length, is_paired):
    clusters, columns = np.nonzero(length)
    values = np.log((errors + 0.5) / np.maximum(length, 1))[clusters, columns]
    data = np.column_stack([values, np.eye(length.shape[1])[columns]])
    blocks = clusters if is_paired else np.zeros_like(clusters)
    block_sums = np.zeros((blocks.max() + 1, data.shape[1]))
    np.add.at(block_sums, blocks, data)
    data = data - block_sums[blocks] / np.bincount(blocks)[blocks, None]
    coefficients, _, df, _ = np.linalg.lstsq(data[:, 1:], data[:, 0], rcond=1e-9)
    fitted = data[:, 1:] @ coefficients
    residual_df = len(values) - len(set(blocks)) - df
    if not df or residual_df < 1:
        return 1.0
    residual_mean_square = max(np.sum((data[:, 0] - fitted) ** 2), 1e-12) / residual_df
    return special.fdtrc(df, residual_df, fitted @ fitted / df / residual_mean_square)


def run_log_rate_test(errors, length, rng):
    """Run a t-test or ANOVA on the clusters' log rates."""
    return _run_anova(errors, length, is_paired=False)


def run_paired_log_rate_test(errors, length, rng):
    return _run_anova(errors, length, is_paired=True)


TESTS = {
    "jackknife": run_jackknife,
    "sign flips": run_sign_flips,
    "t-test on log rates": run_log_rate_test,
    "paired t-test on log rates": run_paired_log_rate_test,
}


def run_simple_tests(clusterings, columns, errors, length, rng):
    """Return each test's p-value by each clustering. A missing clustering defaults to the speakers."""
    p_values = {}
    for role, clusters in clusterings.items():
        sums = [sum_cells(clusters, columns, values) for values in (errors, length)]
        p_values |= {f"{name} by {role}": test(*sums, rng) for name, test in TESTS.items()}
    for role in ("call", "prompt"):
        for name in TESTS:
            p_values.setdefault(f"{name} by {role}", p_values[f"{name} by speaker"])
    return p_values
