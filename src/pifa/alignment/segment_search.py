"""Find the span of the reference that one hypothesis segment transcribes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from pifa.stats import Floats, Ints

_PROBE_TOKENS = 12  # compared at each end of a segment
_MIN_HIT_RATE = 0.5
_HALF_WORD_DURATION = 0.2  # seconds from a segment's boundary to the midpoint of its outermost word


@dataclass(frozen=True)
class SegmentSearch:
    """The reference tokens in turn order. A segment may contain a token between its minimum and maximum times."""

    codes: Ints
    speakers: Ints
    times: Floats
    min_times: Floats
    max_times: Floats

    @cached_property
    def _sorted_bounds(self) -> tuple[Floats, Floats]:
        return np.minimum.accumulate(self.min_times[::-1])[::-1], np.maximum.accumulate(self.max_times)

    def find_span(self, hyp_codes: Ints, start: float, end: float) -> Ints | None:
        """Return the reference token indices closest to `hyp_codes` in text, then in time, or None if too few match.

        Args:
            hyp_codes: The code of each token of the segment.
            start: The start of the segment, in seconds.
            end: The end of the segment, in seconds.
        """
        codes = hyp_codes.tolist()
        margin = min(_HALF_WORD_DURATION, (end - start) / 2)
        start, end = start + margin, end - margin
        candidates = []
        for indices in self._iter_sequences(start, end):
            indices = self._trim_sequence(indices, codes, start)
            indices = self._trim_sequence(indices[::-1], codes[::-1], end)[::-1]
            error_count = Levenshtein.distance(self.codes[indices].tolist(), codes, score_hint=len(codes) // 4)
            time_distance = abs(self.times[indices[0]] - start) + abs(self.times[indices[-1]] - end)
            candidates.append((error_count, time_distance, indices))
        if not candidates:
            return None
        span = min(candidates, key=lambda candidate: candidate[:2])[2]
        return span if LCSseq.similarity(self.codes[span].tolist(), codes) >= _MIN_HIT_RATE * len(codes) else None

    def _iter_sequences(self, start: float, end: float) -> Iterator[Ints]:
        """Yield the token indices in range of each speaker, and then of all speakers in turn order and time order."""
        min_times, max_times = self._sorted_bounds
        indices = np.arange(np.searchsorted(max_times, start), np.searchsorted(min_times, end))
        indices = indices[(self.min_times[indices] < end) & (start < self.max_times[indices])]
        speakers = np.unique(self.speakers[indices])
        for speaker in speakers:
            yield indices[self.speakers[indices] == speaker]
        if len(speakers) > 1:
            yield indices
            yield indices[np.argsort(self.times[indices], kind="stable")]

    def _trim_sequence(self, indices: Ints, hyp_codes: list[int], time: float) -> Ints:
        """Return the suffix of `indices` that starts in range of `time` and most like `hyp_codes`, or else all."""
        offsets = np.flatnonzero((self.min_times[indices] < time) & (time < self.max_times[indices]))
        if not len(offsets):
            return indices
        probe = hyp_codes[:_PROBE_TOKENS]
        codes = self.codes[indices[: offsets[-1] + len(probe)]].tolist()
        error_counts = [Levenshtein.distance(codes[offset : offset + len(probe)], probe) for offset in offsets.tolist()]
        best_index = np.lexsort([np.abs(self.times[indices[offsets]] - time), error_counts])[0]
        return indices[offsets[best_index] :]
