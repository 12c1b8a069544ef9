"""Integer codes that assign rows to levels or clusters, and sums by code."""

import numpy as np

from pifa.stats import Floats, Ints


def compact_codes(codes: Ints) -> Ints:
    """Renumber `codes` from 0 without gaps, preserving their order."""
    if codes.max() > 8 * len(codes) + 100_000:
        return np.unique(codes, return_inverse=True)[1]
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])


def intersect_codes(first: Ints, second: Ints) -> Ints:
    """Return a compact code for each distinct pair of `first` and `second`."""
    return compact_codes(first.astype(np.int64) * (int(second.max()) + 1) + second)


def count_codes(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def find_parents(codes: Ints, parent_codes: Ints) -> Ints:
    """Return the parent of each code, where `codes` is nested in `parent_codes`."""
    parents = np.zeros(codes.max() + 1, np.int64)
    parents[codes] = parent_codes
    return parents


def sum_by_code(codes: Ints, columns: Floats, weights: Floats | float = 1.0) -> Floats:
    """Sum `columns * weights` within each code. `columns` is (column, row), and the result (code, column)."""
    sums = np.empty((len(columns), codes.max() + 1))
    for column_sums, column in zip(sums, columns):
        column_sums[:] = np.bincount(codes, column * weights)
    return sums.T


def compute_effective_count(sizes: Floats) -> float:
    """Return Kish's effective number of clusters with these `sizes` (1965, section 11.7)."""
    return float(sizes.sum() ** 2 / np.sum(sizes**2))
