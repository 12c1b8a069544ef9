"""Paper 1's method: groups, random subsets, assumption checks, ANOVA, Student-Newman-Keuls and ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import stdtrit

from pifa.analysis.effects import Effects, explain_aliased_factors
from pifa.analysis.factor_info import describe_factors, format_levels
from pifa.designs.label import parse_design_factors
from pifa.errors import PifaError
from pifa.formatting import format_count, format_list
from pifa.notes import ItemList, Note
from pifa.schemas import AnovaRow, CheckRow, FactorRow, LevelRow, SystemRow
from pifa.stats import ALPHA, Floats, Ints
from pifa.stats.anova import (
    AnovaTerm,
    estimate_marginal_means,
    find_empty_cells,
    fit_anova,
    run_levene_test,
    run_newman_keuls_test,
    run_shapiro_wilk_test,
)
from pifa.stats.multiple_comparisons import assign_letters
from pifa.study.factors import Factor
from pifa.study.study import Study, build_level_rows, encode_combinations

MIN_SUBSET_SIZE = 5


@dataclass(frozen=True)
class Measurements:
    """The ANOVA's observations. `rows` has a representative row for each; `values` are subset rates or input values."""

    rows: Ints
    values: Floats
    notes: list[Note]


def analyze_classic(study: Study, systems: Sequence[SystemRow], subset_count: int, seed: int) -> Effects:
    effects = Effects.from_systems(
        [_analyze_system(name, system_study, subset_count, seed) for name, system_study in study.split_by_system()],
        systems,
    )
    return replace(effects, notes=effects.notes + _explain_repeated_speakers(study))


def _analyze_system(system: str, study: Study, subset_count: int, seed: int) -> Effects:
    observations = build_measurements(study, study.main_factors, subset_count, seed)
    factors = {factor.name: factor.take_rows(observations.rows) for factor in study.factors}
    codes = {name: factor.codes.astype(np.int64) for name, factor in factors.items()}
    term_codes = [[codes[name] for name in factor.component_names or (factor.name,)] for factor in study.factors]
    terms, error = fit_anova(observations.values, term_codes)
    effects = Effects(
        anova=[
            AnovaRow(system=system, term=name, ss=anova_term.ss, df=anova_term.df, f=anova_term.f, p=anova_term.p)
            for name, anova_term in zip([*factors, "error"], [*terms, error])
        ],
        checks=check_assumptions(
            system, observations.values, [factor for factor in factors.values() if not factor.component_names]
        ),
        notes=observations.notes,
    )
    for index, (factor, term) in enumerate(zip(study.factors, terms)):
        factor_row = FactorRow(system=system, factor=factor.name)
        levels = build_level_rows(system, study, factor)
        level_codes, first_rows, positions = np.unique(codes[factor.name], return_index=True, return_inverse=True)
        measured_levels = [levels[code] for code in level_codes.tolist()]
        if not study.has_counts:
            for row, observed in zip(
                measured_levels, np.bincount(positions, observations.values) / np.bincount(positions)
            ):
                row.raw = observed
        means, covariance = estimate_marginal_means(observations.values, term_codes, index, first_rows)
        if len(means) > 1 and not factor.component_names:
            factor_row.range = factor_row.spread = float(np.ptp(means))
        _add_statistics(means, covariance, term, error, factor_row, measured_levels)
        if empty_cells := find_empty_cells(term_codes[index]):
            effects.notes.append(_explain_empty_cells([factors[name] for name in factor.component_names], empty_cells))
        effects.factors.append(factor_row)
        effects.levels.extend(levels.values())
        if term.p is None:
            reason = "nothing varies within the groups" if error.df else "there are no repeated measurements"
            if not term.df:
                reason = "it has one level here" if len(means) == 1 else "it cannot be told from the other factors"
            effects.notes.append(Note("untested-factor", t"{factor.name:factor} cannot be tested: {reason:public}."))
    if aliased_names := [factor.name for factor, term in zip(study.factors, terms) if term.is_aliased]:
        effects.notes.append(explain_aliased_factors(aliased_names))
    return effects


def _explain_repeated_speakers(study: Study) -> list[Note]:
    table = study.table
    has_speakers = "speaker" in table.columns
    if not study.has_counts or (has_speakers and table["speaker"].n_unique() == table["id"].n_unique()):
        return []
    prefix = "Speakers repeat here, and" if has_speakers else "If speakers repeat, note that"
    message = (
        t"{prefix:public} the classic method treats their utterances as independent, so its p-values are too small. "
        t"The default method (clustered) allows for this."
    )
    return [Note("classic-method", message)]


def build_measurements(study: Study, factors: Sequence[Factor], subset_count: int, seed: int) -> Measurements:
    """Split each combination of levels into at most `subset_count` random subsets, and pool each subset's rate.

    A `study` without counts contributes its `value` column unchanged.
    """
    table = study.table
    if not study.has_counts:
        rows = np.flatnonzero(table["value"].is_not_null().to_numpy())
        if not len(rows):
            raise PifaError("The value column is empty in every row.")
        notes = _explain_exclusion(table.height - len(rows), "row", "with no value had to be left out")
        return Measurements(rows, study.get_float_column("value")[rows], notes)
    errors, length = study.get_float_column("errors"), study.get_float_column("length")
    groups = _encode_groups(factors)
    is_in_design = np.ones(table.height, bool)
    if parse_design_factors(table):
        design_groups = table["group"].rank("dense").fill_null(0).to_numpy().astype(np.int64)
        is_in_design = design_groups > 0
        groups = np.where(is_in_design, design_groups * (groups.max() + 1) + groups, -1)
    order = np.lexsort((errors, length, groups))
    representative_rows, values = [], []
    used_count = 0
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        split_count = min(subset_count, len(members) // MIN_SUBSET_SIZE)
        if not split_count or groups[members[0]] < 0:
            continue
        # Seeded by the group's totals, so that the result is independent of row order and level names.
        rng = np.random.default_rng([seed, len(members), round(errors[members].sum()), round(length[members].sum())])
        for subset in np.array_split(rng.permutation(members), split_count):
            if length[subset].any():
                representative_rows.append(subset[0])
                values.append(errors[subset].sum() / length[subset].sum())
                used_count += len(subset)
    if not values:
        raise PifaError(
            f"No combination of levels has {MIN_SUBSET_SIZE} utterances. Use fewer factors, or the default method."
        )
    outside_count = int(np.sum(~is_in_design))
    notes = _explain_exclusion(
        outside_count, "utterance", "outside the design's groups went into the overall rate alone"
    )
    small_group_row_count = table.height - used_count - outside_count
    notes += _explain_exclusion(
        small_group_row_count, "utterance", f"in groups of under {MIN_SUBSET_SIZE} had to be left out of the ANOVA"
    )
    return Measurements(np.array(representative_rows), np.array(values), notes)


def _explain_exclusion(count: int, noun: str, explanation: str) -> list[Note]:
    return [Note("left-out-of-anova", t"{format_count(count, noun):public} {explanation:public}.")] if count else []


def _encode_groups(factors: Sequence[Factor]) -> Ints:
    return encode_combinations(pl.DataFrame({str(index): factor.codes for index, factor in enumerate(factors)}))


def _explain_empty_cells(components: Sequence[Factor], cells: Sequence[tuple[int, ...]]) -> Note:
    infos = describe_factors(components)
    names = (
        format_levels({factor.name: factor.levels[code] for factor, code in zip(components, cell)}, infos)
        for cell in cells
    )
    factor_names = ItemList([factor.name for factor in components])
    message = (
        t"There is no measurement for {format_list(names, 3)}. The means and tests of "
        t"{factor_names:factor} therefore assume that the two do not interact."
    )
    return Note("empty-cells", message)


def _add_statistics(
    means: Floats,
    covariance: Floats,
    term: AnovaTerm,
    error: AnovaTerm,
    factor_row: FactorRow,
    levels: Sequence[LevelRow],
) -> None:
    for row, mean in zip(levels, means):
        row.mean = mean
    if term.p is None:
        return
    factor_row.statistic = term.f
    factor_row.p = factor_row.p_adjusted = term.p
    factor_row.significant = term.p < ALPHA
    factor_row.worse, factor_row.better = levels[int(means.argmax())].level, levels[int(means.argmin())].level
    half_widths = stdtrit(error.df, 1 - ALPHA / 2) * np.sqrt(error.ss / error.df * np.diag(covariance))
    letter_sets = assign_letters(means, run_newman_keuls_test(means, covariance, error))
    for row, mean, half_width, level_letters in zip(levels, means, half_widths, letter_sets):
        row.low, row.high = mean - half_width, mean + half_width
        row.letters = level_letters


def check_assumptions(system: str | None, values: Floats, factors: Sequence[Factor]) -> list[CheckRow]:
    """Return paper 1's Table 3: tests of normality in each group, and of equal variances across groups."""
    groups = _encode_groups(factors)
    rows = []
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        test = run_shapiro_wilk_test(values[members]) or AnovaTerm(0, 0)
        name = ", ".join(f"{factor.name}={factor.levels[factor.codes[members[0]]]}" for factor in factors)
        rows.append(
            CheckRow(system=system, check="shapiro-wilk", group=name, n=len(members), statistic=test.f, p=test.p)
        )
    test = run_levene_test(values, groups)
    return [*rows, CheckRow(system=system, check="levene", n=len(values), statistic=test.f, p=test.p)]
