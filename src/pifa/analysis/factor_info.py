"""The properties of a factor that naming its levels requires."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pifa.study.factors import Factor
from pifa.study.filtering import MISSING


@dataclass(frozen=True)
class FactorInfo:
    """A factor without its rows.

    Attributes:
        name: The factor's name.
        component_names: The names of an interaction's two factors; empty for a main effect.
        cuts: The cut points of a binned factor.
        delimited_levels: The levels that need no quotation marks: intervals and placeholders.
    """

    name: str
    component_names: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    delimited_levels: frozenset[str] = frozenset()

    def format_level(self, level: str) -> str:
        """Return `accent=us` for a category, or `snr <=13` for an interval."""
        separator = " " if level in self.delimited_levels else "="
        return f"{self.name}{separator}{level}"

    def quote_level(self, level: str) -> str:
        return level if level in self.delimited_levels else f"'{level}'"


def describe_factors(factors: Sequence[Factor]) -> dict[str, FactorInfo]:
    """Return the properties of each of `factors`, by name. An interaction's components must precede it."""
    factors_by_name = {factor.name: factor for factor in factors}
    infos: dict[str, FactorInfo] = {}
    for factor in factors:
        if factor.component_names:
            first, second = (factors_by_name[name] for name in factor.component_names)
            delimited_levels = {
                level
                for index, level in enumerate(factor.levels)
                if first.levels[index // len(second.levels)] in infos[first.name].delimited_levels
            }
        else:
            delimited_levels = {*get_interval_levels(factor), MISSING}
        infos[factor.name] = FactorInfo(factor.name, factor.component_names, factor.cuts, frozenset(delimited_levels))
    return infos


def get_interval_levels(factor: Factor) -> list[str]:
    return factor.levels[: factor.ordered_count] if factor.cuts else []


def format_levels(levels: Mapping[str, str], factors: Mapping[str, FactorInfo]) -> str:
    """Return the name of a subgroup, such as `accent=us & snr <=13`. Both arguments are keyed by factor name."""
    return " & ".join(factors[name].format_level(level) for name, level in levels.items())
