"""The result type of both the classic and the clustered method: paper 1's Table 4."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pifa.notes import ItemList, Note
from pifa.schemas import AnovaRow, CheckRow, ContrastRow, FactorRow, LevelRow, SystemRow


@dataclass(frozen=True)
class Effects:
    factors: list[FactorRow] = field(default_factory=list)
    levels: list[LevelRow] = field(default_factory=list)
    contrasts: list[ContrastRow] = field(default_factory=list)
    checks: list[CheckRow] = field(default_factory=list)
    anova: list[AnovaRow] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def from_systems(cls, per_system: Sequence[Effects], systems: Sequence[SystemRow]) -> Effects:
        """Concatenate the rows of `per_system`, and set each factor's rank and relative effect size."""
        for effects, system in zip(per_system, systems):
            ranked_rows = [row for row in effects.factors if row.spread is not None]
            ranked_rows.sort(key=lambda row: (-round(row.spread or 0, 12), 2 if row.p is None else row.p, row.factor))
            for rank, row in enumerate(ranked_rows, 1):
                row.rank = rank
                if system.rate and row.range is not None and row.spread is not None:
                    row.range_proportion, row.influence = row.range / system.rate, row.spread / system.rate
        for rows in zip(*(effects.factors for effects in per_system)):
            max_influence = max(row.influence or 0 for row in rows)
            for row in rows:
                row.most_affected = None if row.influence is None else row.influence == max_influence > 0
        return cls(
            **{name: [row for effects in per_system for row in getattr(effects, name)] for name in vars(per_system[0])}
        )


def explain_aliased_factors(names: Sequence[str]) -> Note:
    return Note(
        "twin-factors",
        t"{ItemList(sorted(names)):factor} cannot be told apart in this data, wholly or at some level: an effect there "
        t"is shown for each, and could belong to either.",
    )
