"""Complementary suppression: the levels from which a reader could deduce a level that has a label."""

import numpy as np

from pifa.io.tables.columns import normalize_column_name
from pifa.stats import Mask
from pifa.study.factors import Factor
from pifa.study.filtering import MISSING

# Factors with so many possible values that one level does not imply another.
_OPEN_DOMAIN_FACTORS = frozenset(
    {"accent", "dialect", "language", "country", "region", "device", "microphone", "dataset", "noise", "domain"}
)
# Factors, and values of any factor, whose domain is small and well known.
_CLOSED_DOMAIN_FACTORS = frozenset({"gender", "sex"})
_CLOSED_DOMAIN_VALUES = frozenset(
    {"true", "false", "yes", "no", "female", "male", "woman", "man", "native", "low", "high", "child", "adult"}
)


def find_complementary_levels(factor: Factor, rare_mask: Mask) -> Mask:
    """Return the levels of `factor` that need a label, because they imply a level that is true in `rare_mask`.

    These are all levels of a two-valued or closed-domain factor, and all ordinal levels if one of them is rare.
    """
    is_complementary = np.full(len(factor.levels), rare_mask.any() and _has_closed_domain(factor))
    is_complementary[: factor.ordered_count] |= rare_mask[: factor.ordered_count].any()
    return is_complementary


def _has_closed_domain(factor: Factor) -> bool:
    name = normalize_column_name(factor.name)
    levels = {level.casefold() for level in factor.levels if level != MISSING}
    if len(levels) == 2 and (name not in _OPEN_DOMAIN_FACTORS or levels & _CLOSED_DOMAIN_VALUES):
        return True
    return name in _CLOSED_DOMAIN_FACTORS or len(levels & _CLOSED_DOMAIN_VALUES) >= 2
