"""Continuous factors: default cut points, and basis functions for their effects in a regression."""

import numpy as np

from pifa.stats import Floats, Mask

_TAIL_QUANTILES = np.array([0.025, 0.05, 0.1])


def compute_default_cuts(values: Floats) -> list[float]:
    """Return the mean plus and minus one standard deviation, or the terciles if skew would leave a level empty."""
    finite_values = np.sort(values[np.isfinite(values)])
    minimum, maximum = finite_values[0], finite_values[-1]
    mean, sd = finite_values.mean(), finite_values.std(ddof=1)
    cuts = np.array([mean - sd, mean + sd])
    if cuts[0] < minimum or cuts[1] >= maximum:
        terciles = np.quantile(finite_values, [1 / 3, 2 / 3], method="lower")
        cuts = terciles[terciles < maximum]
        if not cuts.size:
            cuts = finite_values[finite_values < maximum][-1:]
    return sorted(set(cuts.tolist()))


def _select_knot_quantiles(values: Floats) -> list[float]:
    """Return fewer knots for a variable with few distinct values, such as one for each speaker."""
    distinct_count = len(np.unique(values[:: max(1, len(values) // 100_000)]))
    if distinct_count < 20:
        return []
    if distinct_count < 40:
        return [0.1, 0.5, 0.9]
    return [0.05, 0.275, 0.5, 0.725, 0.95]


class CurveBasis:
    """Basis functions of one variable: linear, quadratic, indicators of its tails, and a natural cubic spline."""

    def __init__(self, values: Floats) -> None:
        finite_values = values[np.isfinite(values)]
        # Winsorise, or outliers would dominate the slope.
        low, high = np.quantile(finite_values, [0.002, 0.998])
        self._bounds = (low, high) if low < high else (finite_values.min(), finite_values.max())
        clipped_values = np.clip(finite_values, *self._bounds)
        self._mean = clipped_values.mean()
        self._scale = clipped_values.std() or 1.0
        self._knots = np.unique(
            self.build_linear_column(np.quantile(finite_values, _select_knot_quantiles(finite_values)))
        )

    def build_linear_column(self, values: Floats) -> Floats:
        """Return `values` in standard deviations from the mean, with 0 for a missing value."""
        z_scores: Floats = np.nan_to_num((np.clip(values, *self._bounds) - self._mean) / self._scale)
        return z_scores

    def build_quadratic_column(self, values: Floats) -> Floats:
        return self.build_linear_column(values) ** 2

    def build_tail_masks(self, values: Floats) -> list[Mask]:
        """Return a mask for each of `_TAIL_QUANTILES` in each tail, omitting any that covers half of the values."""
        finite_count = np.count_nonzero(np.isfinite(values))
        masks = []
        for signed_values in (values, -values):
            thresholds = np.quantile(signed_values[np.isfinite(values)], _TAIL_QUANTILES, method="lower")
            masks += [signed_values <= threshold for threshold in np.unique(thresholds)]
        return [mask for mask in masks if mask.sum() < finite_count / 2]

    def build_spline_columns(self, values: Floats) -> list[Floats]:
        """Return the nonlinear columns of the natural spline basis.

        See Hastie, Tibshirani and Friedman (2009, equation 5.5).
        """
        if len(self._knots) < 3:
            return []
        z_scores = self.build_linear_column(values)
        *other_knots, penultimate_knot, last_knot = self._knots

        def compute_truncated_cube(knot: float) -> Floats:
            distance: Floats = np.maximum(z_scores - knot, 0)
            return distance * distance * distance

        last_cube = compute_truncated_cube(last_knot)

        def compute_divided_difference(knot: float) -> Floats:
            return np.asarray((compute_truncated_cube(knot) - last_cube) / (last_knot - knot))

        last_difference = compute_divided_difference(penultimate_knot)
        return [compute_divided_difference(knot) - last_difference for knot in other_knots]
