"""The search for a recogniser's failure threshold: the severity at which its error rate doubles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pifa.analysis.rates import SystemRates
from pifa.stats import ALPHA
from pifa.stats.ratios import Estimate

MIN_FAILURE_RATE = 0.02  # minimum failure threshold: 2 * clean_rate is 0 when clean_rate is 0


class RateRatio(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ConditionOutcome:
    """A condition compared with the same clips clean. `excess` is its rate minus the failure threshold."""

    rate: float
    interval: tuple[float, float] | None
    ratio: RateRatio | None
    increase: Estimate | None
    excess: float
    excess_half_width: float

    @classmethod
    def from_rates(cls, rates: SystemRates) -> ConditionOutcome:
        """Compare system 0 of `rates`, the impaired condition, with system 1, the clean clips."""
        rate, clean_rate = rates.compute_rate(0), rates.compute_rate(1)
        excess_estimate = rates.estimate_difference(0, 1, 2 if 2 * clean_rate > MIN_FAILURE_RATE else 0)
        ratio = None
        if clean_rate and rate and (residual := rates.estimate_difference(0, 1, rate / clean_rate)):
            multiplier = math.exp(min(residual.half_width / rate, 20))  # the delta method, on the log scale
            ratio = RateRatio(rate / clean_rate, rate / clean_rate / multiplier, rate / clean_rate * multiplier)
        excess = rate - max(2 * clean_rate, MIN_FAILURE_RATE)
        half_width = excess_estimate.half_width if excess_estimate else math.inf
        return cls(rate, rates.compute_interval(0), ratio, rates.estimate_difference(0, 1), excess, half_width)

    @property
    def is_failure(self) -> bool:
        return self.excess >= 0

    @property
    def is_conclusive(self) -> bool:
        return abs(self.excess) > self.excess_half_width

    @property
    def has_significant_increase(self) -> bool:
        return self.increase is not None and self.increase.value > 0 and self.increase.p < ALPHA


@dataclass(frozen=True)
class FailureThreshold:
    """Severity indices: the last that conclusively passes, the first that fails, the first that conclusively fails."""

    last_conclusive_pass: int | None
    first_failure: int | None
    first_conclusive_failure: int | None


def search_threshold(
    severity_count: int, evaluate_severity: Callable[[int], ConditionOutcome | None]
) -> FailureThreshold:
    """Find the failure threshold by bisection, then search outwards for a conclusive outcome on each side.

    Args:
        severity_count: The number of severities, indexed from the mildest.
        evaluate_severity: Returns the outcome at a severity index, or None once the decoding budget is exhausted.
    """
    outcomes: dict[int, ConditionOutcome] = {}

    def get_outcome(index: int) -> ConditionOutcome | None:
        if index not in outcomes and (outcome := evaluate_severity(index)):
            outcomes[index] = outcome
        return outcomes.get(index)

    low, high = 0, severity_count
    while low < high and (outcome := get_outcome(middle := (low + high) // 2)):
        if outcome.is_failure:
            high = middle
        else:
            low = middle + 1
    for start, direction in ((low - 1, -1), (high, 1)):
        # The stride doubles, since a distant conclusive outcome bounds the threshold without the intermediate ones.
        for exponent in range(severity_count):
            index = start + direction * (2**exponent - 1)
            outcome = get_outcome(index) if 0 <= index < severity_count else None
            if not outcome or (outcome.is_conclusive and outcome.is_failure == (direction > 0)):
                break
    conclusive_passes = [
        index for index, outcome in outcomes.items() if index < low and outcome.is_conclusive and not outcome.is_failure
    ]
    last_pass = max(conclusive_passes, default=None)
    failures = [index for index, outcome in outcomes.items() if index >= high and outcome.is_failure]
    if not any(outcomes[index].has_significant_increase for index in failures):
        return FailureThreshold(last_pass, None, None)
    conclusive_failures = [index for index in failures if outcomes[index].is_conclusive]
    return FailureThreshold(last_pass, high, min(conclusive_failures, default=None))


def estimate_interactions(rates: SystemRates, plan: Sequence[Sequence[int]]) -> dict[tuple[int, int], Estimate | None]:
    """Return, for each pair of columns of a two-level orthogonal `plan`, the joint effect minus both main effects."""
    signs = 2 * np.array(plan) - 1
    return {
        (a, b): rates.estimate_contrast(4 * signs[:, a] * signs[:, b] / len(signs))
        for a, b in combinations(range(signs.shape[1]), 2)
    }
