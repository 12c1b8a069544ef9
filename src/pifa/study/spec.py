"""The choices that determine the rates and tests, given the counts, and the signature that identifies them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from pifa.errors import PifaError
from pifa.scoring.spec import compute_digest
from pifa.study.factor_terms import FactorTerm
from pifa.study.factors import LevelOptions


@dataclass(frozen=True)
class WeightSpec:
    """The weight of each level of `factor` in overall rates. If `level_weights` is empty, all levels are equal."""

    factor: str
    level_weights: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for level, weight in self.level_weights.items():
            if not 0 <= weight < math.inf:
                raise PifaError(f"--weights: the weight of {level!r} must be finite and at least 0, got {weight:g}.")


@dataclass(frozen=True)
class AnalysisSpec:
    """Every choice that can change a rate or a test.

    Attributes:
        factors: Column names and interactions, or None to select them automatically.
        level_options: The cut points, level order and baseline of each factor.
        weights: The target distribution of overall rates.
        fixed_clusterings: The kinds of cluster (`prompt`, `recording`) that are fixed effects.
        is_independent: Whether each utterance has its own speaker.
        filters: The conditions of `--where`.
        merges: For each column, the original levels of each merged level.
        method: The name of the statistical method.
        subset_count: The classic method's number of random subsets, or None for the command's default.
        seed: The seed of all random draws.

    >>> AnalysisSpec(is_independent=True).signature
    'method: clustered | independent | seed: 0'
    """

    factors: tuple[FactorTerm, ...] | None = None
    level_options: LevelOptions = field(default_factory=LevelOptions)
    weights: WeightSpec | None = None
    fixed_clusterings: tuple[str, ...] = ()
    is_independent: bool = False
    filters: tuple[str | pl.Expr, ...] = ()
    merges: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)
    method: str = "clustered"
    subset_count: int | None = None
    seed: int = 0

    @property
    def signature(self) -> str:
        """Every field but `factors`, which the tables list. Column and level names appear only as a digest."""
        components = [f"method: {self.method}"]
        if self.method == "classic" and self.subset_count:
            components.append(f"subsets: {self.subset_count}")
        if self.is_independent:
            components.append("independent")
        if self.fixed_clusterings:
            components.append(f"fixed: {','.join(sorted(set(self.fixed_clusterings)))}")
        values_by_option = {
            "weights": self.weights and (self.weights.factor, sorted(self.weights.level_weights.items())),
            "where": sorted(map(_serialize_filter, self.filters)),
            "merge": sorted(self.merges.items()),
            "cuts": sorted(self.level_options.cuts.items()),
            "order": sorted(self.level_options.order.items()),
            "baseline": sorted(self.level_options.baselines.items()),
        }
        components += [f"{option}: #{compute_digest(value)}" for option, value in values_by_option.items() if value]
        components.append(f"seed: {self.seed}")
        return " | ".join(components)


def _serialize_filter(row_filter: str | pl.Expr) -> str:
    if isinstance(row_filter, str):
        return row_filter
    try:
        return row_filter.meta.serialize(format="json")  # `str` would truncate long literals
    except pl.exceptions.PolarsError:  # a Python function cannot always be serialised
        return str(row_filter)
