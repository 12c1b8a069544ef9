"""The default method: a cluster-robust test for each factor and an adjusted mean for each level."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pifa.analysis.contrasts import LevelPairs, build_contrast_rows
from pifa.analysis.effects import Effects, explain_aliased_factors
from pifa.analysis.model import Model
from pifa.analysis.model_matrix import Block
from pifa.analysis.power import estimate_sensitivity
from pifa.formatting import format_list, pluralize_cluster_kind
from pifa.notes import ItemList, Note
from pifa.schemas import FactorRow, LevelRow, SystemRow
from pifa.stats import ALPHA, Floats
from pifa.stats.means import Means
from pifa.stats.multiple_comparisons import adjust_holm
from pifa.stats.power import Sensitivity
from pifa.study.clusterings import MIN_CLUSTERS
from pifa.study.factors import Factor
from pifa.study.study import MIN_UTTERANCES, Study, build_level_rows

# If truncation removes less than this fraction of the errors, `means_model` is reused as `test_model`.
_NEGLIGIBLE_TAIL_SHARE = 0.001


def analyze_clustered(study: Study, systems: Sequence[SystemRow]) -> Effects:
    """Test each factor and estimate each level's mean, separately for each system.

    Args:
        study: The scored rows, with their factors and clusterings.
        systems: The overall rates, in the order of `study.system_names`. Effect sizes are relative to them.
    """
    effects = Effects.from_systems(
        [_analyze_system(system, system_study) for system, system_study in study.split_by_system()], systems
    )
    tested_keys = {(row.system, row.factor) for row in effects.factors if row.p is not None}
    excluded_levels = [row for row in effects.levels if row.mean is None and (row.system, row.factor) in tested_keys]
    notes = list(effects.notes)
    if sparse_levels := [row for row in excluded_levels if row.length]:
        message = (
            t"Some levels ({_list_counts_by_factor(sparse_levels)}) have {_format_data_requirement(study):public}. "
            t"They are too thin to judge, and show their observed rate alone."
        )
        notes.append(Note("thin-levels", message))
    if empty_levels := [row for row in excluded_levels if not row.length]:
        message = (
            t"Some levels ({_list_counts_by_factor(empty_levels)}) have only empty references, so they have no rate."
        )
        notes.append(Note("thin-levels", message))
    return replace(effects, notes=notes)


def _list_counts_by_factor(levels: Sequence[LevelRow]) -> ItemList:
    distinct_levels = dict.fromkeys((row.factor, row.level) for row in levels)
    counts = Counter(factor for factor, _ in distinct_levels)
    return ItemList([t"{count} in {factor:factor}" for factor, count in counts.items()])


def _format_data_requirement(study: Study) -> str:
    nouns = [
        pluralize_cluster_kind(clustering.kind)
        for clustering in study.clusterings.sampled
        if clustering.kind != "utterance"
    ]
    cluster_requirement = f"{MIN_CLUSTERS} {format_list(nouns, conjunction='or')}, or under " if nouns else ""
    return f"under {cluster_requirement}{MIN_UTTERANCES} {study.row_unit}s"


def _analyze_system(system: str, study: Study) -> Effects:
    factor_rows = [FactorRow(system=system, factor=factor.name) for factor in study.factors]
    level_rows_by_factor = [build_level_rows(system, study, factor) for factor in study.factors]
    effects = Effects(factor_rows, [row for rows in level_rows_by_factor for row in rows.values()])
    if not study.clusterings or not study.factors:
        return effects
    errors, length = study.get_float_column("errors"), study.get_float_column("length")
    if not errors.any() or not length.any():
        message = t"{system:system} has no errors, or no reference text, so there is nothing to explain."
        return replace(effects, notes=[Note("nothing-to-explain", message, system=system)])

    sufficient_masks = [study.find_sufficient_levels(factor) for factor in study.factors]
    means_model = test_model = Model(study.factors, sufficient_masks, study.clusterings, errors, length)
    # The variance from a few outlying error counts would mask any real effect, so tests use truncated error counts.
    if study.truncated_errors.sum() < (1 - _NEGLIGIBLE_TAIL_SHARE) * errors.sum():
        test_model = Model(study.factors, sufficient_masks, study.clusterings, study.truncated_errors, length)
    sufficient_rows = [
        [rows[level] for level in block.sufficient_levels]
        for rows, block in zip(level_rows_by_factor, test_model.blocks.values())
    ]
    test_results = [
        _test_factor(means_model, test_model, *arguments) for arguments in zip(factor_rows, sufficient_rows)
    ]
    adjusted_p_values = adjust_holm([factor_row.p for factor_row in factor_rows])
    for index, (factor, factor_row, (pairs, sensitivity)) in enumerate(zip(study.factors, factor_rows, test_results)):
        if factor_row.p is None:
            effects.notes.append(
                _explain_untested_factor(
                    study, factor, list(level_rows_by_factor[index].values()), len(sufficient_rows[index])
                )
            )
            continue
        factor_row.p_adjusted, factor_row.significant = adjusted_p_values[index], adjusted_p_values[index] < ALPHA
        if sensitivity:
            factor_row.detectable = sensitivity.divide_alpha(
                int(np.isfinite(adjusted_p_values).sum())
            ).compute_detectable_change()
        if pairs:
            effects.contrasts.extend(
                build_contrast_rows(pairs, test_model.blocks[factor.name], factor_row, sufficient_rows[index])
            )
    effects.notes.extend(map(explain_aliased_factors, means_model.find_aliased_factors()))
    if not (means_model.has_converged and test_model.has_converged):
        message = (
            t"The model of {system:system}'s errors did not converge, so its means and verdicts are unreliable. Try "
            t"fewer factors, or join sparse levels with --merge."
        )
        effects.notes.append(Note("not-converged", message, system=system))
    return effects


def _test_factor(
    means_model: Model, test_model: Model, factor_row: FactorRow, level_rows: list[LevelRow]
) -> tuple[LevelPairs | None, Sensitivity | None]:
    """Set the means in `level_rows`, which have sufficient data, and the unadjusted test in `factor_row`."""
    name = factor_row.factor
    block = test_model.blocks[name]
    test = test_model.run_test(name)
    sensitivity = estimate_sensitivity(test_model, name)
    pairs = None
    if level_rows:
        means = means_model.estimate_means(name)
        _add_means(means, block, factor_row, level_rows)
        if test and len(block.compared_indices) > 1:
            pairs = LevelPairs.from_model(test_model, name, means)
    if test:
        clustering = test_model.get_primary_clustering(name)
        factor_row.grouped_by, factor_row.groups = clustering.kind, clustering.cluster_count
        factor_row.statistic, factor_row.p = test.statistic, test.p
        if pairs and block.is_decided_by_pairs:
            # A factor is significant only if a pair of its levels is. With 2 levels, the two tests are identical.
            omnibus_p = 0 if len(pairs.p) == 1 else min(test.p, pairs.means_p)
            factor_row.p = max(omnibus_p, float(pairs.p.min()))
        elif pairs and not block.factor.component_names:
            factor_row.p = min(test.p, pairs.means_p)
    return pairs, sensitivity


def _add_means(means: Means, block: Block, factor_row: FactorRow, level_rows: list[LevelRow]) -> None:
    for row, mean, low, high in zip(level_rows, np.exp(means.log_means), *means.compute_intervals()):
        row.mean, row.low, row.high = (mean, low, high) if row.errors else (0, 0, high)
    compared_indices = block.compared_indices
    if len(compared_indices) > 1 and not block.factor.component_names:
        sizes = np.array(
            [row.length if index in compared_indices else 0 for index, row in enumerate(level_rows)], float
        )
        factor_row.range = float(np.ptp([level_rows[index].mean or 0 for index in compared_indices]))
        factor_row.spread = _compute_spread(means, sizes / sizes.sum())


def _compute_spread(means: Means, weights: Floats) -> float:
    """Return the size-weighted standard deviation of the means, net of sampling variance (specific to pifa)."""
    deviations = np.eye(len(weights)) - weights
    variance = weights @ ((deviations @ means.log_means) ** 2 - means.compute_variances(deviations))
    return float(np.sqrt(np.maximum(variance, 0)) * np.exp(weights @ means.log_means))


def _explain_untested_factor(
    study: Study, factor: Factor, level_rows: Sequence[LevelRow], sufficient_count: int
) -> Note:
    recording_pair = study.clusterings.recording_pair
    level_count = len(level_rows)
    empty_count = sum(not row.length for row in level_rows)
    if level_count == 1:
        reason = "it has one level here"
    elif recording_pair and not recording_pair.compute_crossing_share(factor.codes, np.ones(study.table.height)):
        reason = "it differs only between the two recordings, which differ in other ways too"
    elif empty_count and level_count == sufficient_count + empty_count:
        reason = f"{empty_count} of its {level_count} levels have only empty references"
    elif level_count > sufficient_count:
        reason = f"{level_count - sufficient_count} of its {level_count} levels have {_format_data_requirement(study)}"
    elif factor.excluded_level is not None and level_count == 2:
        reason = "it has one kind besides clean"
    else:
        nouns = format_list(
            (pluralize_cluster_kind(clustering.kind) for clustering in study.clusterings.sampled), conjunction="or"
        )
        reason = f"the {nouns} are too few to tell it from the rest"
    return Note("untested-factor", t"{factor.name:factor} cannot be tested: {reason:public}.")
