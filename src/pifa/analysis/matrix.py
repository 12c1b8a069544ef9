"""Paper 2's analysis: the effects of the training condition, the test condition and their interaction."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pifa.analysis import classic
from pifa.analysis.grid import Grid
from pifa.notes import Note
from pifa.schemas import CellRow, CheckRow, EffectRow, MatchedRow, TermRow, TrainingRow
from pifa.stats import ALPHA, Floats
from pifa.stats.anova import fit_anova
from pifa.stats.ratios import Estimate, compute_rate_interval
from pifa.stats.two_way import decompose_table, estimate_contrast, run_term_test
from pifa.study.clusterings import build_clustering_notes

_COMPONENTS_BY_TERM = {"train": "rows", "test": "columns", "train:test": "interaction"}
_ONE_RUN_NOTE = Note(
    "one-run",
    t"Each condition was trained once, so the verdicts are about these trained models: they cannot tell a training "
    t"effect from the luck of one run.",
)
_RUNS_ONLY_NOTE = Note(
    "runs-only",
    t"The trained model is the unit. The cells do not show how speakers differ, so the verdicts are about these test "
    t"sets, and not about other speakers.",
)


@dataclass(frozen=True)
class GridAnalysis:
    terms: list[TermRow]
    effects: list[EffectRow]
    cells: list[CellRow]
    checks: list[CheckRow]
    matched: list[MatchedRow]
    training: list[TrainingRow]
    notes: list[Note]


def analyze_grid(grid: Grid, method: str, subset_count: int, seed: int, matched: Mapping[str, str]) -> GridAnalysis:
    """Decompose the rates of `grid` into train, test and interaction terms, and test each term.

    Args:
        grid: The results by training and test condition.
        method: `classic` or `clustered`.
        subset_count: The maximum number of subsets per cell, for the classic method.
        seed: The seed for those subsets.
        matched: The matched training condition of each test condition that has one.
    """
    components = decompose_table(grid.rates)
    train_count, test_count = grid.rates.shape
    terms = [
        TermRow(term=term, ss=float(np.sum(components[component] ** 2)), df=df)
        for (term, component), df in zip(
            _COMPONENTS_BY_TERM.items(), (train_count - 1, test_count - 1, (train_count - 1) * (test_count - 1))
        )
    ]
    if method == "classic":
        checks, notes = _run_classic_tests(grid, terms, subset_count, seed)
    else:
        checks, notes = _run_clustered_tests(grid.truncate_runaways(), terms)
    if not grid.run_variance and any(term.p is not None for term in terms):
        notes.append(_ONE_RUN_NOTE)
    total_ss = sum(term.ss for term in terms)
    for term in terms:
        term.share = term.ss / total_ss if total_ss else None
        term.significant = None if term.p is None else term.p < ALPHA
    effects = [EffectRow(term="mean", effect=grid.rates.mean())]
    effects += [
        EffectRow(term="train", level=level, effect=effect)
        for level, effect in zip(grid.train.levels, components["rows"][:, 0])
    ]
    effects += [
        EffectRow(term="test", level=level, effect=effect)
        for level, effect in zip(grid.test.levels, components["columns"][0])
    ]
    builder = _GridTableBuilder(grid, method == "clustered")
    cells = builder.build_cell_rows(components["interaction"])
    return GridAnalysis(
        terms, effects, cells, checks, builder.build_matched_rows(matched), builder.build_training_rows(), notes
    )


def _run_classic_tests(
    grid: Grid, terms: list[TermRow], subset_count: int, seed: int
) -> tuple[list[CheckRow], list[Note]]:
    study = grid.study
    observations = classic.build_measurements(study, study.factors, subset_count, seed)
    factors = [factor.take_rows(observations.rows) for factor in study.factors]
    notes = list(observations.notes)
    train, test = (factor.codes.astype(np.int64) for factor in factors)
    if len(observations.values) <= grid.rates.size or len(set(zip(train, test))) < grid.rates.size:
        message = t"With one mean in a cell there is nothing to measure chance by, so there are no p-values."
        return [], [*notes, Note("no-replicates", message)]
    anova_terms, error = fit_anova(observations.values, [[train], [test], [train, test]])
    for term, anova_term in zip(terms, anova_terms):
        term.ss, term.df, term.f, term.p = anova_term.ss, anova_term.df, anova_term.f, anova_term.p
        term.df_error = error.df
    if grid.has_counts or {"speaker", "run"} & set(study.table.columns):
        message = (
            t"The classic method treats the cells' repeats as independent, though the same speakers or trained models "
            t"recur, so its p-values are not to be trusted. --method clustered allows for this."
        )
        notes.append(Note("classic-method", message))
    return classic.check_assumptions(None, observations.values, factors), notes


def _run_clustered_tests(grid: Grid, terms: list[TermRow]) -> tuple[list[CheckRow], list[Note]]:
    """Set the tests in `terms`. The only check is Box's epsilon, which corrects each test and is 1 under sphericity."""
    notes = build_clustering_notes(grid.study.table, grid.study.clusterings, "intervals and verdicts")
    checks = []
    if grid.variance_components and not grid.variance_components.clusters:
        notes = [_RUNS_ONLY_NOTE]
    elif grid.study.clusterings and not grid.variance_components:
        notes.append(Note("thin-cells", t"Some cell has only one speaker or sentence, so nothing can be tested."))
    for term in terms:
        if grid.variance_components and (
            test := run_term_test(grid.rates, _COMPONENTS_BY_TERM[term.term], grid.variance_components)
        ):
            term.f, df, term.df_error, term.p = test
            term.grouped_by, term.groups = "run", grid.averaging_matrix.shape[1]
            if grid.variance_components.clusters:
                clustering = min(grid.study.clusterings.sampled, key=lambda clustering: clustering.cluster_count)
                term.grouped_by, term.groups = clustering.kind, clustering.cluster_count
            checks.append(CheckRow(check="sphericity", group=term.term, n=term.groups, statistic=df / term.df))
    return checks, notes


class _GridTableBuilder:
    """Builds the per-cell tables, with intervals and tests where the cluster or run variance can be estimated."""

    def __init__(self, grid: Grid, with_tests: bool) -> None:
        self._grid = grid
        self._variance_components = grid.variance_components if with_tests else None
        self._train_basis, self._test_basis = (np.eye(size) for size in grid.rates.shape)

    def _estimate_contrast(self, train_weights: Floats, test_weights: Floats) -> Estimate | None:
        return (
            estimate_contrast(self._grid.rates, np.outer(train_weights, test_weights), self._variance_components)
            if self._variance_components
            else None
        )

    def _compute_interval(self, train_weights: Floats, test_weights: Floats) -> tuple[float | None, float | None]:
        estimate = self._estimate_contrast(train_weights, test_weights)
        if not estimate or not estimate.standard_error:
            return None, None
        if self._grid.has_counts and estimate.value > 0:
            # A pifa heuristic: the most extreme of normally distributed clusters shifts a rate by about this much.
            return compute_rate_interval(estimate, 2.5 * estimate.standard_error / np.sqrt(estimate.df))
        low = estimate.value - estimate.half_width
        if self._grid.has_counts:
            low = max(low, 0)
        return low, estimate.value + estimate.half_width

    def _is_significantly_best(self, train_index: int, test_weights: Floats) -> bool | None:
        """Return whether the rate of `train_index` is significantly lower than every other, or None if untestable."""
        differences = [
            self._estimate_contrast(other - self._train_basis[train_index], test_weights)
            for other in np.delete(self._train_basis, train_index, axis=0)
        ]
        return (
            all(difference and difference.value > 0 and difference.p < ALPHA for difference in differences)
            if self._variance_components
            else None
        )

    def build_cell_rows(self, interaction: Floats) -> list[CellRow]:
        grid = self._grid
        rows = []
        for (train_index, test_index), rate in np.ndenumerate(grid.rates):
            row = CellRow(
                train=grid.train.levels[train_index],
                test=grid.test.levels[test_index],
                rate=rate,
                interaction=float(interaction[train_index, test_index]),
            )
            row.low, row.high = self._compute_interval(self._train_basis[train_index], self._test_basis[test_index])
            rows.append(row)
        return rows

    def build_matched_rows(self, matched: Mapping[str, str]) -> list[MatchedRow]:
        grid = self._grid
        rows = []
        for test_index, test in enumerate(grid.test.levels):
            best_index = int(grid.rates[:, test_index].argmin())
            row = MatchedRow(
                test=test, best=grid.train.levels[best_index], best_rate=grid.rates[best_index, test_index]
            )
            if test in matched:
                matched_index = grid.train.levels.index(matched[test])
                row.matched, row.matched_rate = matched[test], grid.rates[matched_index, test_index]
                row.matched_is_best = grid.rates[matched_index, test_index] <= grid.rates[best_index, test_index]
                if row.matched_is_best:
                    row.best = matched[test]
                    row.significant = self._is_significantly_best(matched_index, self._test_basis[test_index])
                elif difference := self._estimate_contrast(
                    self._train_basis[matched_index] - self._train_basis[best_index], self._test_basis[test_index]
                ):
                    row.significant = difference.p * (len(self._train_basis) - 1) < ALPHA
            rows.append(row)
        return rows

    def build_training_rows(self) -> list[TrainingRow]:
        grid = self._grid
        uniform_weights = self._test_basis.mean(axis=0)
        rows = []
        best_index = grid.rates.mean(axis=1).argmin()
        for train_index, (name, rates) in enumerate(zip(grid.train.levels, grid.rates)):
            row = TrainingRow(
                train=name, mean=rates.mean(), worst=rates.max(), worst_test=grid.test.levels[rates.argmax()]
            )
            row.low, row.high = self._compute_interval(self._train_basis[train_index], uniform_weights)
            if self._variance_components:
                row.clearly_best = bool(
                    train_index == best_index and self._is_significantly_best(train_index, uniform_weights)
                )
            rows.append(row)
        return rows
