"""Which clusterings are nested and which are crossed in a factor's test. This depends only on the design."""

import numpy as np

from pifa.stats import Floats, Ints
from pifa.stats.codes import compact_codes, intersect_codes
from pifa.stats.mixed import Hierarchy
from pifa.study.clusterings import Clustering, Clusterings
from pifa.study.factors import Factor

# Speakers count as nested in recordings if they appear in at most this many on average.
_MAX_RECORDINGS_PER_SPEAKER = 1.5
_MIN_CONCENTRATION_RATIO = 1.2  # for a later clustering to replace an earlier one as the primary


class HierarchyBuilder:
    """Builds each factor's `Hierarchy` from the clusterings of a model's rows, with compact codes."""

    def __init__(self, clusterings: Clusterings, size: Floats) -> None:
        self._size = size
        self._codes = {
            clustering.kind: compact_codes(clustering.codes) for clustering in clusterings.sampled_and_speakers
        }
        self._sampled = list(clusterings.sampled)
        self._candidates = self._sampled
        self._speakers_in_recordings = None
        if "speaker" in self._codes and "recording" in self._codes:
            speaker_recording_codes = intersect_codes(self._codes["recording"], self._codes["speaker"])
            if speaker_recording_codes.max() + 1 <= _MAX_RECORDINGS_PER_SPEAKER * (self._codes["speaker"].max() + 1):
                self._speakers_in_recordings = speaker_recording_codes
                self._candidates = [clustering for clustering in self._sampled if clustering.kind != "speaker"]

    @property
    def codes(self) -> list[Ints]:
        return list(self._codes.values())

    def select_primary(self, factor: Factor) -> Clustering:
        """Return the clustering whose random effects would add the most variance to the levels of `factor`."""
        primary, *other_candidates = self._candidates
        for clustering in other_candidates:
            concentration = self._compute_concentration(factor, clustering)
            if concentration > _MIN_CONCENTRATION_RATIO * self._compute_concentration(factor, primary):
                primary = clustering
        return primary

    def build_hierarchy(self, primary: Clustering, level_codes: Ints | None) -> Hierarchy:
        """Return the hierarchy under `primary`. Its cells are the finest clusters, split by any `level_codes`."""
        nested_codes = [self._codes[primary.kind]]
        if primary.kind == "recording" and self._speakers_in_recordings is not None:
            nested_codes.insert(0, self._speakers_in_recordings)
        cells = nested_codes[0] if level_codes is None else intersect_codes(nested_codes[0], level_codes)
        crossed_codes = [self._codes[clustering.kind] for clustering in self._sampled if clustering is not primary]
        return Hierarchy(nested_codes, cells, crossed_codes)

    def _compute_concentration(self, factor: Factor, clustering: Clustering) -> float:
        """Return the variance that unit cluster effects would give the levels' deviations from the overall rate."""
        clusters = self._codes[clustering.kind]
        size = self._size
        cells = intersect_codes(clusters, factor.codes)
        cell_size, level_size = np.bincount(cells, size), np.bincount(factor.codes, size)
        cluster_size = np.bincount(clusters, size)
        within_level_term = size @ (cell_size[cells] / level_size[factor.codes])
        return float(max(within_level_term - cluster_size @ cluster_size / size.sum(), 1e-9 * size.sum()))
