"""The clustered model of one outcome, with the tests and estimates for each factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pifa.analysis.hierarchy import HierarchyBuilder
from pifa.analysis.model_matrix import build_model_matrix
from pifa.stats import Floats, Ints, Mask
from pifa.stats.means import Means
from pifa.stats.mixed import GlsSolution, LinearizedCells, MixedModel
from pifa.stats.regression import Fit, compute_whitener, fit_regression
from pifa.stats.scaling import compute_count_scale
from pifa.stats.wald import Differences, WaldTest, estimate_differences, run_wald_test
from pifa.study.clusterings import Clustering, Clusterings
from pifa.study.factors import Factor

_MIN_LINEARIZATION_COUNT = 4  # errors in a level
# pifa's split of the significance level: 70:30 between a trend and other shapes. Any steps' share comes from the trend.
_TREND_SHARE, _STEPS_SHARE = 0.7, 0.3


@dataclass(frozen=True)
class Alternative:
    """One shape that a factor's effect may have, with its share of the significance level."""

    share: float
    directions: Floats
    nuisance: Floats | None = None


class Model:
    """A regression that weights words equally gives the means, and a mixed model for each factor gives its tests.

    Args:
        factors: The main effects and interactions.
        sufficient_masks: For each factor, a mask of the levels that have sufficient data.
        clusterings: The clusterings of the rows, with at least one sampled.
        count: Each row's error count.
        size: Each row's exposure: its length or, with `is_binomial`, its total error count.
        is_binomial: Whether `count / size` is a proportion instead of a rate.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        sufficient_masks: Sequence[Mask],
        clusterings: Clusterings,
        count: Floats,
        size: Floats,
        is_binomial: bool = False,
    ) -> None:
        codes = [clustering.codes for clustering in clusterings.sampled_and_speakers]
        speakers = (clusterings.speakers or clusterings.sampled[0]).codes
        if (scale := compute_count_scale(count)) != 1:
            count, size = scale * count, scale * size
        self.rows, self.blocks, source_rows = build_model_matrix(
            factors, sufficient_masks, codes, speakers, count, size, is_binomial
        )
        self._hierarchy_builder = HierarchyBuilder(clusterings.take_rows(source_rows), self.rows.size)
        # Paired counts can vary less than Poisson counts do.
        self._has_variance_floor = not is_binomial and not clusterings.has_paired_rows
        self._identity = np.eye(len(self.rows.x))
        self._gram = self.rows.compute_gram(self.rows.size / self.rows.size.sum())
        main_columns = [
            column
            for block in self.blocks.values()
            if not block.factor.component_names
            for column in block.covariate_columns
        ]
        self._full_fit = fit_regression(
            self.rows, np.hstack([self._identity[:, :1], self._standardize_columns(main_columns)])
        )
        self.has_converged = self._full_fit.has_converged
        self._primary_clusterings: dict[str, Clustering] = {}
        # These hold arrays as long as the table, so each keeps its latest entry only.
        self._level_fits: dict[str, Fit] = {}
        self._mixed_models: dict[tuple[str, bool], MixedModel] = {}

    def get_primary_clustering(self, name: str) -> Clustering:
        if name not in self._primary_clusterings:
            self._primary_clusterings[name] = self._hierarchy_builder.select_primary(self.blocks[name].factor)
        return self._primary_clusterings[name]

    def _get_level_fit(self, name: str) -> Fit:
        if name not in self._level_fits:
            self._level_fits = {name: self._fit_levels(name)}
        return self._level_fits[name]

    def _get_mixed_model(self, name: str, by_level: bool) -> MixedModel:
        if (name, by_level) not in self._mixed_models:
            self._mixed_models = {(name, by_level): self._estimate_mixed_model(name, by_level)}
        return self._mixed_models[name, by_level]

    def _fit_levels(self, name: str) -> Fit:
        """Fit a rate for each level of the factor `name`, adjusted for the other factors."""
        columns = self.blocks[name].indicator_columns
        fit = fit_regression(
            self.rows,
            np.hstack([self._identity[:, columns], self._build_covariate_basis(name, columns)]),
            self._full_fit,
        )
        if not self.rows.is_binomial:  # a final exact step makes each level's expected count equal its observed count
            observed, expected = (self.rows.sum_columns(counts)[columns] for counts in (self.rows.count, fit.expected))
            step = np.log(np.divide(observed, expected, out=np.ones(len(columns)), where=observed > 0))
            fit = Fit(self.rows, fit.basis, fit.beta + self._identity[:, columns] @ step)
        self.has_converged &= fit.has_converged
        return fit

    def _standardize_columns(self, columns: list[int]) -> Floats:
        """Return an orthonormal basis of the centred `columns`."""
        centered = self._identity[:, columns] - self._identity[:, :1] * self._gram[0, columns]
        return np.asarray(centered @ compute_whitener(centered.T @ self._gram @ centered))

    def _build_covariate_basis(self, name: str, factor_columns: list[int]) -> Floats:
        """Return a basis of the factors other than `name`, without the directions aliased with `factor_columns`."""
        component_names = self.blocks[name].factor.component_names or (name,)
        blocks = [
            block
            for other_name, block in self.blocks.items()
            if other_name not in component_names and not block.factor.component_names
        ]
        covariates = self._standardize_columns([column for block in blocks for column in block.covariate_columns])
        overlap = covariates.T @ self._gram @ self._standardize_columns(factor_columns)
        squared_correlations, directions = np.linalg.eigh(overlap @ overlap.T)
        return np.asarray(covariates @ directions[:, squared_correlations < 1 - 1e-7])

    def find_aliased_factors(self) -> list[tuple[str, str]]:
        """Return the pairs of factors with a collinear direction, other than that of a shared clean level."""
        main_blocks = [block for block in self.blocks.values() if not block.factor.component_names]
        bases = [self._standardize_columns(block.covariate_columns) for block in main_blocks]
        pairs = []
        for index, first in enumerate(main_blocks):
            for second, basis in zip(main_blocks[:index], bases):
                correlations = np.linalg.svd(bases[index].T @ self._gram @ basis, compute_uv=False)
                has_shared_clean = first.factor.has_shared_clean and second.factor.has_shared_clean
                if np.sum(correlations > 1 - 1e-7) > has_shared_clean:
                    pairs.append((second.factor.name, first.factor.name))
        return pairs

    def _build_null_basis(self, name: str) -> Floats:
        """Return the basis of the model in which the factor `name` has no effect."""
        block = self.blocks[name]
        if block.factor.component_names:
            untested_columns = block.sparse_columns if block.product_columns == block.level_columns else []
            return np.hstack([self._full_fit.basis, self._identity[:, untested_columns]])
        excluded_columns = [
            column
            for column, level in zip(block.level_columns, block.sufficient_levels)
            if level == block.factor.excluded_level
        ]
        untested_columns = block.missing_column if block.is_tested_as_curve else block.sparse_columns + excluded_columns
        return np.hstack(
            [self._identity[:, [0, *untested_columns]], self._build_covariate_basis(name, block.covariate_columns)]
        )

    def _estimate_mixed_model(self, name: str, by_level: bool) -> MixedModel:
        """Fit the mixed model. With `by_level`, split clusters by level; otherwise the factor enters as a curve."""
        block = self.blocks[name]
        hierarchy = self._hierarchy_builder.build_hierarchy(
            self.get_primary_clustering(name), block.factor.codes if by_level else None
        )
        if by_level:
            fit = self._floor_low_count_levels(self._get_level_fit(name), block.indicator_columns)
            return MixedModel.estimate(LinearizedCells(fit, hierarchy), fit.basis)
        basis = np.hstack([self._full_fit.basis, self._identity[:, block.product_columns]])
        # Linearised without the effect, as a score test is, which has more power for a step in a few rows.
        null_fit = (
            self._full_fit
            if block.factor.component_names
            else fit_regression(self.rows, self._build_null_basis(name), self._full_fit, tolerance=1)
        )
        return MixedModel.estimate(LinearizedCells(null_fit, hierarchy), basis)

    def _floor_low_count_levels(self, fit: Fit, columns: list[int]) -> Fit:
        """Linearise a level with almost no errors at a higher rate, since its fitted rate misstates its precision."""
        if self.rows.is_binomial:
            return fit
        counts = fit.information[0, columns]
        counts_at_overall_rate = self._gram[0, columns] * self.rows.count.sum()
        multipliers = np.minimum(counts_at_overall_rate, _MIN_LINEARIZATION_COUNT) / np.maximum(counts, 1e-300)
        if not (multipliers > 1).any():
            return fit
        return Fit(self.rows, fit.basis, fit.beta + self._identity[:, columns] @ np.log(np.maximum(multipliers, 1)))

    def build_alternatives(self, name: str) -> list[Alternative]:
        """Return the alternative hypotheses. `power` sizes for the first, which is a trend if the factor is ordinal."""
        block = self.blocks[name]
        identity = self._identity
        if block.factor.component_names:
            return [Alternative(1, identity[:, block.product_columns])] if block.product_columns else []
        if block.is_tested_as_curve:
            line, clean = identity[:, block.curve_columns[:1]], identity[:, block.clean_column]
            # The clean level counts as the most extreme step.
            steps = block.step_columns + block.clean_column
            trend_share = _TREND_SHARE - _STEPS_SHARE if steps else _TREND_SHARE
            return [
                Alternative(trend_share, line / (block.line_span or 1), clean),
                Alternative(1 - _TREND_SHARE, identity[:, block.curvature_column], np.hstack([line, clean])),
                *(Alternative(_STEPS_SHARE / len(steps), identity[:, [column]]) for column in steps),
            ]
        if len(block.compared_indices) < 2:
            return []
        levels = identity[:, [block.level_columns[index] for index in block.compared_indices]]
        ranks = [level for level in block.sufficient_levels if level < block.factor.ordered_count]
        if len(ranks) < 3 or block.factor.has_explicit_cuts or block.factor.excluded_level is not None:
            return [Alternative(1, levels)]
        trend = levels[:, : len(ranks)] @ np.array(ranks)[:, None] / (ranks[-1] - ranks[0])
        return [Alternative(_TREND_SHARE, trend, levels[:, len(ranks) :]), Alternative(1 - _TREND_SHARE, levels)]

    def test_alternative(self, name: str, alternative: Alternative) -> WaldTest | None:
        model = self._get_mixed_model(name, not self.blocks[name].has_continuous_effect)
        return run_wald_test(
            model, alternative.directions, self._build_nuisance_basis(name, alternative), self._has_variance_floor
        )

    def _build_nuisance_basis(self, name: str, alternative: Alternative) -> Floats:
        basis = self._build_null_basis(name)
        return basis if alternative.nuisance is None else np.hstack([basis, alternative.nuisance])

    def run_test(self, name: str) -> WaldTest | None:
        """Return the factor's most significant alternative, with its p-value divided by its share (Bonferroni)."""
        tests = [
            (self.test_alternative(name, alternative), alternative.share)
            for alternative in self.build_alternatives(name)
        ]
        adjusted_tests = [replace(test, p=min(1.0, test.p / share)) for test, share in tests if test]
        return min(adjusted_tests, key=lambda test: (test.p, -test.statistic), default=None)

    def compute_information_gain(self, name: str, alternative: Alternative, utterance_multiple: float) -> float:
        """Return the information ratio for `alternative` if each speaker had `utterance_multiple` times the data."""
        current = self._get_mixed_model(name, not self.blocks[name].has_continuous_effect)
        enlarged = MixedModel(
            current.cells, current.response, current.variances, current.dispersion / utterance_multiple
        )
        nuisance = self._build_nuisance_basis(name, alternative)
        current_information, enlarged_information = (
            model.compute_net_information(alternative.directions, nuisance) for model in (current, enlarged)
        )
        return enlarged_information / current_information

    def select_median_level(self, name: str) -> Floats:
        """Return the direction that contrasts the level of median size with the other levels."""
        block = self.blocks[name]
        columns = sorted(
            (block.level_columns[index] for index in block.compared_indices), key=lambda column: self._gram[0, column]
        )
        return self._identity[:, [columns[(len(columns) - 1) // 2]]]

    def estimate_means(self, name: str) -> Means:
        """Return the rate of each sufficient level, standardised to the test set's distribution of other factors."""
        log_means, gradients = self._standardize_levels(name)
        return Means.from_fit(self._get_level_fit(name), log_means, gradients, self._hierarchy_builder.codes)

    def estimate_differences(self, name: str, first: Ints, second: Ints) -> Differences:
        """Test the log ratio of each pair of levels. `first` and `second` index `Block.sufficient_levels`."""
        model = self._get_mixed_model(name, by_level=True)
        fit = self._get_level_fit(name)
        log_means, gradients = self._standardize_levels(name)
        intercepts = log_means - gradients @ fit.beta
        return estimate_differences(
            GlsSolution(model, fit.basis), gradients, intercepts, (first, second), self._has_variance_floor
        )

    def _standardize_levels(self, name: str) -> tuple[Floats, Floats]:
        """Return the log mean of each sufficient level, and its gradient with respect to the coefficients."""
        block = self.blocks[name]
        fit = self._get_level_fit(name)
        other_effects = fit.beta.copy()
        other_effects[block.indicator_columns] = 0
        row_counts = Fit(self.rows, fit.basis, other_effects).expected
        # Each level's expected count and its gradient, as if the level's own coefficient were 0; and its size.
        expected = np.tile(self.rows.sum_columns(row_counts), (len(block.sufficient_levels), 1))
        sizes = np.full(len(block.sufficient_levels), self.rows.size.sum())
        if block.factor.has_shared_clean and block.factor.clean_level in block.sufficient_levels:
            # A clean row has no noise type or SNR, so clean and noisy rows are standardised separately.
            clean_index = block.sufficient_levels.index(block.factor.clean_level)
            is_clean = self.rows.x[block.level_columns[clean_index]]
            clean_expected, clean_size = self.rows.sum_columns(row_counts * is_clean), self.rows.size @ is_clean
            expected, sizes = expected - clean_expected, sizes - clean_size
            expected[clean_index], sizes[clean_index] = clean_expected, clean_size
        gradients = expected / expected[:, :1]
        gradients[:, block.indicator_columns] = np.eye(len(block.sufficient_levels), len(block.indicator_columns))
        return fit.beta[block.level_columns] + np.log(expected[:, 0] / sizes), gradients
