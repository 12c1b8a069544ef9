"""Power analysis: the minimum detectable effect of a test set, and the sample size that an effect requires."""

import math
from dataclasses import dataclass

import numpy as np

from pifa.analysis.diagnostics import select_largest_system
from pifa.analysis.model import Alternative, Model
from pifa.errors import PifaError
from pifa.formatting import format_list
from pifa.notes import Note
from pifa.schemas import PowerRow
from pifa.stats import ALPHA, Mask
from pifa.stats.power import Sensitivity
from pifa.study.clusterings import MIN_CLUSTERS, Clustering
from pifa.study.factors import Factor
from pifa.study.study import MIN_UTTERANCES, Study, count_clusters_by_level

# The factors that are sized without a pilot, and whether each varies between speakers and not within them.
HYPOTHETICAL_FACTORS = {"a speaker's factor": True, "an utterance's factor": False}


def estimate_sensitivity(model: Model, name: str, utterance_multiple: float = 1) -> Sensitivity | None:
    """Return the sensitivity to a trend across all the levels, or else to one level that differs from the others."""
    if model.blocks[name].factor.component_names or not model.build_alternatives(name):
        return None
    alternative = single_alternative = model.build_alternatives(name)[0]
    omnibus_test = single_test = model.test_alternative(name, alternative)
    if omnibus_test and alternative.directions.shape[1] > 1:
        single_alternative = Alternative(1, model.select_median_level(name), alternative.nuisance)
        single_test = model.test_alternative(name, single_alternative)
    if not omnibus_test or not single_test:
        return None
    standard_error = single_test.standard_error
    if utterance_multiple != 1:
        standard_error /= math.sqrt(model.compute_information_gain(name, single_alternative, utterance_multiple))
    cluster_count = model.get_primary_clustering(name).cluster_count
    return Sensitivity(
        standard_error, omnibus_test.df, omnibus_test.residual_df, cluster_count, ALPHA * alternative.share
    )


def compute_power_from_pilot(study: Study, effect: float, power: float) -> list[PowerRow]:
    """Return the required sample sizes, assuming that recordings and prompts scale in proportion to speakers.

    Args:
        study: The pilot data.
        effect: The relative change in the rate to detect.
        power: The target probability of detecting it.
    """
    rows = []
    for system, pilot in study.split_by_system():
        if not pilot.get_float_column("errors").any():
            raise PifaError(f"{system} has no errors in this pilot, so their variance cannot be estimated.")
        sufficient_masks = [pilot.find_sufficient_levels(factor) for factor in pilot.factors]
        errors, length = pilot.truncated_errors, pilot.get_float_column("length")
        model = Model(pilot.factors, sufficient_masks, pilot.clusterings, errors, length)
        speaker_count = (pilot.clusterings.speakers or pilot.clusterings.sampled[0]).cluster_count
        for factor, is_sufficient in zip(pilot.factors, sufficient_masks):
            row = PowerRow(system=system, factor=factor.name, effect=effect, power=power)
            base_sensitivity, doubled_sensitivity = (
                estimate_sensitivity(model, factor.name, size_multiplier) for size_multiplier in (1, 2)
            )
            if base_sensitivity and doubled_sensitivity:
                base_sensitivity, doubled_sensitivity = (
                    base_sensitivity.divide_alpha(len(pilot.factors)),
                    doubled_sensitivity.divide_alpha(len(pilot.factors)),
                )
                row.grouped_by = model.get_primary_clustering(factor.name).kind
                clustering = next(
                    clustering for clustering in pilot.clusterings.sampled if clustering.kind == row.grouped_by
                )
                min_clusters = _count_min_clusters(factor, is_sufficient, clustering)
                _add_sample_sizes(
                    row,
                    base_sensitivity,
                    doubled_sensitivity,
                    min_clusters,
                    pilot.table.height / speaker_count,
                    speaker_count / base_sensitivity.cluster_count,
                )
                row.present_speakers, row.present_utterances = speaker_count, pilot.table.height
                row.detectable = base_sensitivity.compute_detectable_change(power)
            rows.append(row)
    return rows


def explain_sparse_levels(study: Study) -> list[Note]:
    pilot = select_largest_system(study)
    notes = []
    for factor in pilot.factors:
        is_sufficient = pilot.find_sufficient_levels(factor)
        is_present = np.bincount(factor.codes, minlength=len(factor.levels)) > 0
        if is_sufficient.sum() > 1 and len(sparse_levels := np.flatnonzero(is_present & ~is_sufficient)):
            names = format_list((repr(factor.levels[level]) for level in sparse_levels), 3)
            verb, pronoun = ("is", "it") if len(sparse_levels) == 1 else ("are", "them")
            message = (
                t"{factor.name:factor} {names} {verb:public} too thin in this pilot, so the sizes do not cover "
                t"{pronoun:public}. To size for a rare level, give --share without a pilot."
            )
            notes.append(Note("thin-levels", message))
    return notes


def _count_min_clusters(factor: Factor, is_sufficient: Mask, clustering: Clustering) -> int:
    """Return the minimum cluster count at which no sufficient level is sparse, at the pilot's level proportions."""
    cluster_counts = count_clusters_by_level(factor, clustering.codes)[is_sufficient]
    utterance_counts = np.bincount(factor.codes, minlength=len(is_sufficient))[is_sufficient]
    min_scale = np.max(np.maximum(MIN_CLUSTERS / cluster_counts, MIN_UTTERANCES / utterance_counts), initial=0)
    return max(math.ceil(min_scale * clustering.cluster_count - 1e-9), MIN_CLUSTERS)


@dataclass(frozen=True)
class Assumptions:
    rate: float
    length: float
    per_speaker: float
    speaker_sd: float
    dispersion: float
    share: float

    def compute_sensitivity(self, speaker_count: int, per_speaker: float, is_between_speakers: bool) -> Sensitivity:
        """Return the sensitivity of the log ratio of 2 levels. Speaker variance cancels for a within-speaker factor."""
        variance = self.dispersion / (per_speaker * self.length * self.rate)
        if is_between_speakers:
            variance += np.expm1(self.speaker_sd**2)
        standard_error = math.sqrt(variance / (speaker_count * self.share * (1 - self.share)))
        return Sensitivity(standard_error, 1, speaker_count - 1 - is_between_speakers, speaker_count, ALPHA)

    def count_min_speakers(self, per_speaker: float, is_between_speakers: bool) -> int:
        """Return the fewest speakers that give the rarer level enough speakers and utterances to be tested."""
        rarer_share = min(self.share, 1 - self.share)
        # A within-speaker level is distributed at random, so allow a margin for the speakers that lack it.
        speaker_share = rarer_share if is_between_speakers else min(1, rarer_share * per_speaker / 2)
        utterance_margin = 1 if is_between_speakers else 2
        speakers_for_utterances = utterance_margin * MIN_UTTERANCES / (rarer_share * per_speaker)
        return math.ceil(max(MIN_CLUSTERS / speaker_share, speakers_for_utterances) - 1e-9)


def compute_power_from_assumptions(
    assumptions: Assumptions, effect: float, power: float, speaker_count: int | None
) -> list[PowerRow]:
    """Return the required sample sizes for a two-level factor, once between speakers and once within speakers."""
    rows = []
    for factor, is_between_speakers in HYPOTHETICAL_FACTORS.items():
        base_sensitivity, doubled_sensitivity = (
            assumptions.compute_sensitivity(
                speaker_count or 100, size_multiplier * assumptions.per_speaker, is_between_speakers
            )
            for size_multiplier in (1, 2)
        )
        row = PowerRow(factor=factor, effect=effect, power=power, grouped_by="speaker")
        min_speakers = assumptions.count_min_speakers(assumptions.per_speaker, is_between_speakers)
        _add_sample_sizes(
            row, base_sensitivity, doubled_sensitivity, min_speakers, assumptions.per_speaker, speakers_per_cluster=1
        )
        if speaker_count:
            row.present_speakers, row.present_utterances = speaker_count, round(speaker_count * assumptions.per_speaker)
            row.detectable = (
                base_sensitivity.compute_detectable_change(power) if speaker_count >= min_speakers else None
            )
        rows.append(row)
    return rows


def _add_sample_sizes(
    row: PowerRow,
    base_sensitivity: Sensitivity,
    doubled_sensitivity: Sensitivity,
    min_clusters: int,
    per_speaker: float,
    speakers_per_cluster: float,
) -> None:
    cluster_count = max(base_sensitivity.compute_required_clusters(row.effect, row.power), min_clusters)
    clusters_if_doubled = max(doubled_sensitivity.compute_required_clusters(row.effect, row.power), min_clusters)
    row.groups = cluster_count
    row.per_speaker = per_speaker
    row.speakers = round(cluster_count * speakers_per_cluster)
    row.speakers_if_doubled = round(clusters_if_doubled * speakers_per_cluster)
    row.utterances = round(row.speakers * per_speaker)
