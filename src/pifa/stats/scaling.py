"""The scale on which fractional errors can be treated as counts."""

import numpy as np

from pifa.stats import Floats

_MAX_MEAN_COUNT = 50  # of the rows that have errors; keeps one tiny value from setting the scale


def compute_count_scale(errors: Floats) -> float:
    """Return the multiplier that makes the smallest positive value of `errors` one count, or 1 if all are whole.

    Several minimum variances assume counts. Multiplying errors and lengths by this keeps every rate, and makes the
    tests independent of the unit of a fractional metric.

    >>> compute_count_scale(np.array([0, 0.25, 1.5])), compute_count_scale(np.array([0.0, 2.0, 7.0]))
    (4.0, 1.0)
    """
    if np.array_equal(errors, np.rint(errors)):
        return 1.0
    positive_errors = errors[errors > 0]
    return float(1 / max(positive_errors.min(), positive_errors.mean() / _MAX_MEAN_COUNT))
