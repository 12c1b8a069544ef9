"""Construction of factors from columns: levels, cut points, ordering and interactions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, permutations, product

import numpy as np
import numpy.typing as npt
import polars as pl

from pifa.designs.label import parse_design_factors
from pifa.errors import PifaError
from pifa.io.tables.columns import get_utterance_key, require_column
from pifa.io.tables.values import normalize_column, require_numbers
from pifa.stats import Floats, Ints
from pifa.stats.curves import compute_default_cuts
from pifa.study.factor_terms import FactorTerm, list_factor_names
from pifa.study.filtering import CLEAN, MISSING, find_levels, format_labels

MAX_DISCRETE_VALUES = 10


@dataclass(frozen=True)
class Factor:
    """A categorical variable. `codes` holds each row's index into `levels`; a binned factor keeps its raw `values`."""

    name: str
    levels: list[str]
    codes: npt.NDArray[np.int32]
    ordered_count: int = 0  # the number of leading levels that are ordinal
    values: Floats | None = None
    cuts: tuple[float, ...] = ()
    component_names: tuple[str, ...] = ()  # the names of an interaction's two factors
    has_explicit_cuts: bool = False
    baseline: int | None = None  # the level that the others are tested against
    clean_level: int | None = None  # the level without any impairment
    has_shared_clean: bool = False  # whether a noise type and an SNR are clean in the same rows

    @property
    def excluded_level(self) -> int | None:
        """The clean level of a noise-type factor, if any. It is not compared, since its effect belongs to the SNR."""
        return self.clean_level if self.has_shared_clean and not self.ordered_count else None

    def take_rows(self, rows: Ints | slice) -> Factor:
        return replace(self, codes=self.codes[rows], values=None if self.values is None else self.values[rows])

    @property
    def labels(self) -> pl.Series:
        return pl.Series(self.name, self.levels, dtype=pl.String).gather(self.codes)


@dataclass(frozen=True)
class LevelOptions:
    """The values of `--cuts`, `--order` and `--baseline`, keyed by factor name."""

    cuts: Mapping[str, Sequence[float]] = field(default_factory=dict)
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)
    baselines: Mapping[str, str] = field(default_factory=dict)


def build_factors(table: pl.DataFrame, terms: Sequence[FactorTerm], options: LevelOptions) -> list[Factor]:
    """Return the main effects in the order of `terms`, followed by the interactions.

    Args:
        table: The rows to assign levels to.
        terms: Main effects and interactions. An interaction also adds both of its main effects.
        options: Cut points, level order and baseline for any of the factors.
    """
    cuts = {require_column(table, name, "--cuts"): values for name, values in options.cuts.items()}
    order = {require_column(table, name, "--order"): levels for name, levels in options.order.items()}
    resolved_terms = [_require_term_columns(table, term) for term in terms]
    for term in resolved_terms:
        if len(term) > 2 or len(set(term)) < len(term):
            raise PifaError(f"--factors: an interaction takes two different factors, not {':'.join(term)}.")
    design_cuts = parse_design_factors(table)
    main_factors = {}
    for name in dict.fromkeys(name for term in resolved_terms for name in term):
        factor = _build_factor(table, name, cuts.get(name) or design_cuts.get(name), order.get(name))
        main_factors[name] = replace(factor, has_explicit_cuts=name in cuts)
    main_factors = _mark_clean_levels(main_factors)
    for raw_name, level in options.baselines.items():
        if (name := require_column(table, raw_name, "--baseline")) not in main_factors:
            raise PifaError(f"--baseline: {name} is not among the factors. Add it to --factors.")
        factor = main_factors[name]
        baseline = factor.levels.index(find_levels([level], pl.Series(name, factor.levels), "--baseline")[0])
        has_shared_clean = factor.has_shared_clean and baseline != factor.excluded_level
        main_factors[name] = replace(factor, baseline=baseline, has_shared_clean=has_shared_clean)
    interaction_terms = [term for term in dict.fromkeys(resolved_terms) if len(term) == 2]
    interactions = [cross_factors(main_factors[first], main_factors[second]) for first, second in interaction_terms]
    return [*main_factors.values(), *interactions]


def _require_term_columns(table: pl.DataFrame, term: FactorTerm) -> tuple[str, ...]:
    return tuple(require_column(table, name, "--factors") for name in list_factor_names(table, [term]))


def _mark_clean_levels(factors: dict[str, Factor]) -> dict[str, Factor]:
    """Make each level named `clean` a baseline. An ordinal level that is missing in exactly those rows is clean too."""
    marked_factors = dict(factors)
    for name, factor in factors.items():
        if (clean_level := _find_level_index(factor, CLEAN)) is not None:
            marked_factors[name] = replace(factor, clean_level=clean_level, baseline=clean_level)
    for nominal, ordinal in permutations(factors.values(), 2):
        nominal_clean = _find_level_index(nominal, CLEAN, "none")
        ordinal_clean = _find_level_index(ordinal, CLEAN, MISSING)
        if nominal_clean is None or ordinal_clean is None or nominal.ordered_count or not ordinal.ordered_count:
            continue
        if np.array_equal(nominal.codes == nominal_clean, ordinal.codes == ordinal_clean):
            levels = [CLEAN if index == ordinal_clean else level for index, level in enumerate(ordinal.levels)]
            marked_factors[ordinal.name] = replace(
                ordinal, levels=levels, clean_level=ordinal_clean, baseline=ordinal_clean, has_shared_clean=True
            )
            marked_factors[nominal.name] = replace(nominal, clean_level=nominal_clean, has_shared_clean=True)
    return marked_factors


def _find_level_index(factor: Factor, *names: str) -> int | None:
    """Return the index of the level that matches the earliest of `names`, ignoring case."""
    indices = (index for name in names for index, level in enumerate(factor.levels) if level.casefold() == name)
    return next(indices, None)


def cross_factors(first: Factor, second: Factor) -> Factor:
    levels = [f"{first_level} & {second_level}" for first_level, second_level in product(first.levels, second.levels)]
    codes = (first.codes * len(second.levels) + second.codes).astype(np.int32)
    return Factor(f"{first.name}:{second.name}", levels, codes, component_names=(first.name, second.name))


def _build_factor(table: pl.DataFrame, name: str, cuts: Sequence[float] | None, order: Sequence[str] | None) -> Factor:
    column = normalize_column(table[name])
    if column.dtype == pl.String and not order:
        # An SNR of "clean" is infinite.
        numbers = normalize_column(column.str.replace(f"(?i)^{CLEAN}$", "inf"))
        column = numbers if numbers.dtype.is_numeric() and numbers.is_finite().any() else column
    if cuts:
        column = require_numbers(column, f"--cuts {name}")
    if column.dtype.is_numeric() and not order and (cuts or _is_continuous(column, table)):
        return _build_binned_factor(column, cuts, table)
    if column.dtype == pl.String and not order:
        distinct_values = column.drop_nulls().unique()
        if len(distinct_values) > MAX_DISCRETE_VALUES and distinct_values.cast(
            pl.Float64, strict=False
        ).count() > 0.8 * len(distinct_values):
            require_numbers(column.filter(column.str.to_lowercase() != CLEAN), "A factor that is mostly numbers")
    value_counts = column.rename("value").value_counts().sort("count", "value", descending=[True, False])
    value_counts = value_counts.sort("value") if column.dtype.is_numeric() else value_counts
    labels = format_labels(value_counts["value"]).rename(name)
    ordered_levels = list(dict.fromkeys(find_levels(order, labels, "--order"))) if order else []
    levels = ordered_levels + sorted(
        (level for level in labels if level not in ordered_levels), key=lambda level: level == MISSING
    )
    level_indices = {level: index for index, level in enumerate(levels)}
    codes = column.replace_strict(
        value_counts["value"], [level_indices[level] for level in labels], return_dtype=pl.Int32
    )
    ordered_count = len(ordered_levels)
    if not ordered_count and column.dtype.is_numeric():
        ordered_count = value_counts["value"].count()
    return Factor(name, levels, codes.to_numpy(), ordered_count)


def _is_continuous(column: pl.Series, table: pl.DataFrame) -> bool:
    if column.head(10_000).n_unique() > MAX_DISCRETE_VALUES + 1:
        return True
    distinct_count = column.drop_nulls().n_unique()
    if distinct_count <= 5 or "speaker" not in table.columns or distinct_count > MAX_DISCRETE_VALUES:
        return distinct_count > MAX_DISCRETE_VALUES
    # With fewer than 2 speakers for each value, as with the ages of 8 speakers, the column is continuous.
    return pl.DataFrame({"value": column, "speaker": table["speaker"]}).n_unique() < 2 * distinct_count


def _build_binned_factor(column: pl.Series, cuts: Sequence[float] | None, table: pl.DataFrame) -> Factor:
    is_clean = (column == np.inf).fill_null(False).to_numpy()
    values = np.where(is_clean, np.nan, column.to_numpy())
    if not cuts:
        utterance_values = values
        if "system" in table.columns and table["system"].n_unique() > 1:
            # Count each value of an utterance once, regardless of how many systems decoded it.
            utterances = table.select(get_utterance_key(table)).with_columns(value=column)
            is_first = utterances.select(pl.struct(pl.all()).is_first_distinct()).to_series()
            utterance_values = values[is_first.to_numpy()]
        cuts = compute_default_cuts(utterance_values)
    cuts = sorted(set(cuts))
    # Explicit cuts keep their precision; computed cuts use the lowest precision that distinguishes them.
    min_precision = 12 if all(float(f"{cut:.12g}") == cut for cut in cuts) else 3
    precision = next(
        digits for digits in range(min_precision, 18) if len({f"{cut:.{digits}g}" for cut in cuts}) == len(cuts)
    )
    edges = [np.format_float_positional(cut, precision, fractional=False, trim="-") for cut in cuts]
    levels = [f"<={edges[0]}", *(f"({low}, {high}]" for low, high in pairwise(edges)), f">{edges[-1]}"]
    codes = np.searchsorted(cuts, values).astype(np.int32)
    ordered_count = len(levels)
    for label, rows in ((CLEAN, is_clean), (MISSING, column.is_null().to_numpy())):
        if rows.any():
            codes[rows] = len(levels)
            levels.append(label)
    return Factor(column.name, levels, codes, ordered_count, values, tuple(cuts))
