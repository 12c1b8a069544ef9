"""The cost function and the tie rule of all aligners.

Cost: an alignment has the fewest errors and, among those, the fewest substitutions.

Ties: the common prefix is matched. The rest is traced back from the end, and each step takes the first operation of
`TIE_ORDER` that is on a minimum-cost path. This is rapidfuzz's rule, so most pairs need no other aligner.
"""

from typing import NamedTuple

import numpy as np

from pifa.text.tokens import TokenSequence

MAX_TOKENS = 200_000
ERROR_COST = MAX_TOKENS + 1
SUBSTITUTION_COST = ERROR_COST + 1
EDIT_WEIGHTS = (ERROR_COST, ERROR_COST, SUBSTITUTION_COST)  # insertion, deletion, substitution
TIE_ORDER = ("=", "D", "I", "S")


class Gains(NamedTuple):
    """The same cost function, as the cost that a pair of tokens saves relative to a deletion and an insertion."""

    error_cost: int
    hit: int
    substitution: int
    dtype: type[np.int32 | np.int64]

    @classmethod
    def from_max_pairs(cls, max_pair_count: int) -> Gains:
        """Return the smallest gains with which one error outweighs `max_pair_count` substitutions.

        >>> Gains.from_max_pairs(9)[:3]
        (10, 20, 9)
        """
        error_cost = max_pair_count + 1
        fits_int32 = 2 * error_cost**2 <= np.iinfo(np.int32).max
        return cls(error_cost, 2 * error_cost, error_cost - 1, np.int32 if fits_int32 else np.int64)


def count_common_prefix(ref: TokenSequence, hyp: TokenSequence) -> int:
    mismatches = (index for index, (ref_token, hyp_token) in enumerate(zip(ref, hyp)) if ref_token != hyp_token)
    return next(mismatches, min(len(ref), len(hyp)))
