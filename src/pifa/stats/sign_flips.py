"""Fisher's sign-flip test, computed without random draws."""

from itertools import product

import numpy as np
from scipy import special

from pifa.stats import Floats

_ENUMERATED_COUNT = 10
_SIGNS = np.array(list(product((-1.0, 1.0), repeat=_ENUMERATED_COUNT)))
_TOLERANCE = 1e-9


def compute_tail_bounds(terms: Floats) -> tuple[float, float]:
    """Return the probabilities that `terms` with random signs sum to more than, and to at least, `terms.sum()`.

    The signs of the `_ENUMERATED_COUNT` largest terms are enumerated. The sum of the others is approximated as normal.
    """
    magnitudes = np.sort(np.abs(terms))[::-1]
    enumerated, remainder = magnitudes[:_ENUMERATED_COUNT], magnitudes[_ENUMERATED_COUNT:]
    signs = _SIGNS[: 2 ** len(enumerated), _ENUMERATED_COUNT - len(enumerated) :]
    excess = signs @ enumerated - terms.sum()
    standard_deviation = np.sqrt(remainder @ remainder)
    tolerance = _TOLERANCE * enumerated[0]
    if standard_deviation > tolerance:
        tail = float(special.ndtr(excess / standard_deviation).mean())
        # The approximation ignores the mass of the observed sign vector, which is the whole tail if all signs agree.
        return max(tail - 0.5 ** len(terms), 0), tail
    return float(np.mean(excess > tolerance)), float(np.mean(excess >= -tolerance))
