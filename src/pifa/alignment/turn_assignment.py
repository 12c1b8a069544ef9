"""Assign each hypothesis word of one recording to a reference turn."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from pifa.alignment.beam_search import search_streams
from pifa.alignment.pairwise import compute_editops
from pifa.alignment.segment_search import SegmentSearch
from pifa.alignment.streams import Stream, align_streams, count_cells
from pifa.stats import Floats, Ints, Mask

_TURN_TOLERANCE = 5  # seconds that a word may be outside its turn
_WORD_TOLERANCE = 60  # seconds that a word may be away from its interpolated time
_BOUNDARY_TOLERANCE = 0.05  # seconds within which a segment and a turn have the same boundary
# Larger groups are aligned by beam search.
_MAX_MEAN_CELLS_PER_TOKEN = 20_000
_MAX_CELLS_PER_TOKEN = 1_000_000
_LOOKAHEAD_TOKENS = 8
_MAX_UNORDERED_ERROR_RATE = 0.35  # above it, too many hits in any word order are coincidences


@dataclass(frozen=True)
class Turns:
    """The reference turns in time order. Those that overlap, directly or transitively, have equal `groups`."""

    starts: Floats
    ends: Floats
    speakers: Ints
    groups: Ints
    is_ignored: Mask

    @cached_property
    def scored_groups(self) -> list[Ints]:
        """The indices of the turns of each group, without the ignored ones."""
        indices = np.flatnonzero(~self.is_ignored)
        return np.split(indices, np.flatnonzero(np.diff(self.groups[indices])) + 1) if len(indices) else []

    def find_nearest_groups(self, times: Floats) -> Ints:
        """Return the index into `scored_groups` of the group nearest to each of `times`."""
        starts, ends = self.starts[~self.is_ignored], np.maximum.accumulate(self.ends[~self.is_ignored])
        last_indices = np.flatnonzero(np.diff(self.groups[~self.is_ignored]))
        return np.searchsorted((ends[last_indices] + starts[last_indices + 1]) / 2, times)

    def has_intervals(self, starts: Floats, ends: Floats) -> Mask:
        """Return, for each interval, whether the first turn that starts with it also ends with it."""
        indices = np.searchsorted(self.starts, starts - _BOUNDARY_TOLERANCE).clip(max=len(self.starts) - 1)
        distances = np.maximum(np.abs(self.starts[indices] - starts), np.abs(self.ends[indices] - ends))
        return np.asarray(distances < _BOUNDARY_TOLERANCE)

    def has_several_speakers(self, indices: Ints) -> bool:
        return len(indices) > 1 and len(set(self.speakers[indices].tolist())) > 1


@dataclass(frozen=True)
class ReferenceTokens:
    """The reference tokens in turn order. `times` are interpolated, or NaN."""

    codes: Ints
    turns: Ints
    times: Floats
    is_optional: Mask


@dataclass(frozen=True)
class HypothesisWords:
    """The hypothesis in segment order. `codes` and `word_indices` are per token; the other arrays are per word."""

    codes: Ints
    word_indices: Ints
    times: Floats
    starts: Floats
    ends: Floats
    segments: Ints
    has_overlapping_segments: bool

    def reorder_words(self, order: Ints) -> HypothesisWords:
        """Return the hypothesis whose word at index i is the word at `order[i]`."""
        word_indices = np.argsort(order)[self.word_indices]
        token_order = np.argsort(word_indices, kind="stable")
        word_arrays = {name: getattr(self, name)[order] for name in ("times", "starts", "ends", "segments")}
        return replace(self, codes=self.codes[token_order], word_indices=word_indices[token_order], **word_arrays)


def assign_by_time(turns: Turns, times: Floats) -> Ints:
    """Return the turn of each of `times`. As in sclite, it is the first that ends after it, or else the last."""
    return np.searchsorted(np.maximum.accumulate(turns.ends), times, "right").clip(max=len(turns.ends) - 1)


@dataclass(frozen=True)
class TurnAligner:
    """Assigns words by their text. A word's turn index is -1 if the word is ignored."""

    turns: Turns
    ref: ReferenceTokens
    hyp: HypothesisWords

    def assign_by_alignment(self, aligns_overlaps: bool) -> Ints:
        """Align the whole recording as one sequence and then, if `aligns_overlaps`, each overlap as several streams."""
        turns, ref, hyp = self.turns, self.ref, self.hyp
        if not len(ref.codes):
            return np.where(self._find_ignored_words(), -1, 0)
        sequence_aligner, inverse_order = self, np.arange(len(hyp.times))
        if aligns_overlaps and (interleaving := self._interleave_segments()):
            order, times = interleaving
            hyp = replace(hyp, times=times, has_overlapping_segments=True)
            sequence_aligner, inverse_order = replace(self, hyp=hyp.reorder_words(order)), np.argsort(order)
        is_scored = ~sequence_aligner._find_ignored_words()
        ref_indices = sequence_aligner._align_sequence(is_scored, aligns_overlaps)[inverse_order]
        word_turns = np.where(is_scored[inverse_order], ref.turns[ref_indices], -1)
        if not aligns_overlaps:
            return word_turns
        # Interpolated times are too coarse to trust, unless overlapping segments make the word order unreliable.
        has_own_time = np.bincount(hyp.segments)[hyp.segments] == 1
        if hyp.has_overlapping_segments:
            group_starts = turns.starts[np.searchsorted(turns.groups, turns.groups)]
            group_ends = np.maximum.accumulate(turns.ends)[np.searchsorted(turns.groups, turns.groups, "right") - 1]
            distances = np.maximum(group_starts[word_turns] - hyp.times, hyp.times - group_ends[word_turns])
            has_own_time |= distances < _TURN_TOLERANCE
        times = np.where(has_own_time & ~np.isnan(hyp.times), hyp.times, ref.times[ref_indices])
        return self.reassign_overlaps(word_turns, times)

    def _interleave_segments(self) -> tuple[Ints, Floats] | None:
        """Return a word order that follows the reference, and each word's time, or None if no segment needs them.

        A segment that spans several turns precedes the segments that overlap it, although some of its words follow
        theirs, and its pauses bias its interpolated times. Each cluster of overlapping segments that contains one is
        therefore located in the reference, segment by segment, and its words are sorted by time.
        """
        turns, ref, hyp = self.turns, self.ref, self.hyp
        word_offsets = np.flatnonzero(np.diff(hyp.segments, prepend=-1, append=-1))
        word_counts = np.diff(word_offsets)
        if np.all(word_counts == 1) or np.isnan(ref.times).any() or np.isnan(hyp.times).any():
            return None
        starts, ends = hyp.starts[word_offsets[:-1]], hyp.ends[word_offsets[1:] - 1].round(6)
        clusters = np.cumsum(starts >= np.append(-np.inf, np.maximum.accumulate(ends)[:-1])) - 1
        is_overlapped = np.bincount(clusters)[clusters] > 1
        spans_groups = turns.find_nearest_groups(starts) != turns.find_nearest_groups(ends)
        is_spanning = (word_counts > 1) & (spans_groups | (ends - starts > _TURN_TOLERANCE))
        is_spanning &= ~turns.has_intervals(starts, ends)
        if not (is_spanning.any() and is_overlapped.any()):
            return None
        is_reordered = is_overlapped & np.isin(clusters, clusters[is_spanning])
        stream = self._create_stream(np.arange(len(ref.codes)), _TURN_TOLERANCE)
        search = SegmentSearch(ref.codes, turns.speakers[ref.turns], ref.times, stream.min_times, stream.max_times)
        token_offsets = np.searchsorted(hyp.word_indices, word_offsets)
        times = hyp.times.copy()
        is_ignored = self._find_ignored_words()  # such a word is retimed only if it is a hit
        for segment in np.flatnonzero((is_reordered | is_spanning) & (np.diff(token_offsets) > 0)):
            tokens = slice(*token_offsets[segment : segment + 2])
            if (span := search.find_span(hyp.codes[tokens], starts[segment], ends[segment])) is not None:
                ref_indices = span[_find_reference_positions(ref.codes[span], hyp.codes[tokens], ref.turns[span])]
                word_indices = np.arange(*word_offsets[segment : segment + 2])
                first_tokens = np.searchsorted(hyp.word_indices[tokens], word_indices).clip(max=len(ref_indices) - 1)
                is_retimed = ~is_ignored[word_indices] | (ref.codes[ref_indices] == hyp.codes[tokens])[first_tokens]
                times[word_indices[is_retimed]] = ref.times[ref_indices[first_tokens[is_retimed]]]
        return np.lexsort([np.where(is_reordered[hyp.segments], times, 0), clusters[hyp.segments]]), times

    def _align_sequence(self, is_scored: Mask, aligns_overlaps: bool) -> Ints:
        """Return the reference token index of each word, from a pairwise alignment of the `is_scored` words."""
        ref, hyp = self.ref, self.hyp
        is_scored_token = is_scored[hyp.word_indices]
        hyp_codes, word_indices = hyp.codes[is_scored_token], hyp.word_indices[is_scored_token]
        ref_order = self._select_reference_order(hyp_codes)
        token_positions = _find_reference_positions(ref.codes[ref_order], hyp_codes, ref.turns[ref_order])
        if aligns_overlaps:
            token_positions = self._adjust_group_boundaries(ref_order, hyp_codes, token_positions)
        positions = np.zeros(len(hyp.times), np.int64)
        positions[word_indices[::-1]] = token_positions[::-1]  # each word keeps the position of its first token
        return ref_order[np.maximum.accumulate(positions)]  # forward-fills the words without tokens

    def _find_ignored_words(self) -> Mask:
        """Return which words are in an ignored turn and, if segments overlap, in no scored turn."""

        def is_inside(is_selected: Mask) -> Mask:
            starts, ends = self.turns.starts[is_selected], self.turns.ends[is_selected]
            latest_ends = np.append(-np.inf, np.maximum.accumulate(ends))
            return np.asarray(self.hyp.times < latest_ends[np.searchsorted(starts, self.hyp.times, "right")])

        is_ignored = is_inside(self.turns.is_ignored)
        return is_ignored & ~is_inside(~self.turns.is_ignored) if self.hyp.has_overlapping_segments else is_ignored

    def _select_reference_order(self, hyp_codes: Ints) -> Ints:
        """Return the token indices in time order or in turn order, whichever is closer to `hyp_codes`."""
        time_order, turn_order = np.argsort(self.ref.times, kind="stable"), np.arange(len(self.ref.codes))
        if np.array_equal(time_order, turn_order):
            return time_order

        def count_errors(order: Ints) -> int:
            return Levenshtein.distance(self.ref.codes[order].tolist(), hyp_codes.tolist(), score_hint=len(order) // 4)

        return min(time_order, turn_order, key=count_errors)

    def _adjust_group_boundaries(self, ref_order: Ints, hyp_codes: Ints, positions: Ints) -> Ints:
        """Return `positions` with the boundaries of overlap groups corrected, since word order within them varies."""
        ref_turns, ref_codes = self.ref.turns[ref_order], self.ref.codes[ref_order]
        ref_offsets = np.array([0, *np.flatnonzero(np.diff(self.turns.groups[ref_turns])) + 1, len(ref_turns)])
        is_overlap = [self.turns.has_several_speakers(ref_turns[start:end]) for start, end in pairwise(ref_offsets)]
        hyp_offsets = np.searchsorted(positions, ref_offsets)
        pending = {index for index in range(1, len(is_overlap)) if is_overlap[index - 1] or is_overlap[index]}
        boundaries = frozenset(pending)
        while pending:
            index = pending.pop()
            left_ref, right_ref = (ref_codes[ref_offsets[i] : ref_offsets[i + 1]] for i in (index - 1, index))
            start, boundary, end = hyp_offsets[index - 1 : index + 2]
            hyp_offsets[index] = start + _find_best_split(left_ref, right_ref, hyp_codes[start:end], boundary - start)
            if hyp_offsets[index] != boundary:
                pending |= boundaries & {index - 1, index + 1}
        group_indices = np.repeat(np.arange(len(is_overlap)), np.diff(hyp_offsets))
        return positions.clip(ref_offsets[group_indices], ref_offsets[group_indices + 1] - 1)

    def reassign_overlaps(self, word_turns: Ints, times: Floats) -> Ints:
        """Return `word_turns`, changed to minimise the errors in each group of overlapping turns.

        Args:
            word_turns: The initial turn of each word, which determines its group.
            times: The time of each word, in seconds.
        """
        turns, hyp = self.turns, self.hyp
        word_groups = np.where((word_turns < 0) | turns.is_ignored[word_turns], -1, turns.groups[word_turns])
        token_order = np.argsort(word_groups[hyp.word_indices], kind="stable")
        sorted_groups = word_groups[hyp.word_indices[token_order]]
        paired_turns = np.full(len(word_turns), -1)
        for group_turns in filter(turns.has_several_speakers, turns.scored_groups):
            group = turns.groups[group_turns[0]]
            ref_indices = np.arange(*np.searchsorted(self.ref.turns, [group_turns[0], group_turns[-1] + 1]))
            hyp_indices = token_order[slice(*np.searchsorted(sorted_groups, [group, group + 1]))]
            if not len(ref_indices) or not len(hyp_indices):
                continue
            word_indices = hyp.word_indices[hyp_indices]
            hyp_times = times[word_indices].clip(turns.starts[group_turns].min(), turns.ends[group_turns].max())
            tolerance = float(_TURN_TOLERANCE)
            if np.isnan(hyp.times[word_indices]).all():
                # Untimed text may list a whole turn before those that overlap it, which biases the estimated times.
                tolerance = max(tolerance, (turns.ends - turns.starts)[group_turns].max())
            pairs = self._align_group(ref_indices, hyp.codes[hyp_indices], hyp_times, tolerance)
            for hyp_position, ref_index in reversed(pairs):
                paired_turns[word_indices[hyp_position]] = self.ref.turns[ref_index]
        paired_turns = _fill_within_segments(paired_turns, hyp.segments, word_groups)
        return np.where(paired_turns >= 0, paired_turns, word_turns)

    def _align_group(
        self, ref_indices: Ints, hyp_codes: Ints, hyp_times: Floats, turn_tolerance: float
    ) -> list[tuple[int, int]]:
        """Return the index into `hyp_codes` and the reference token index of each pair."""
        speakers = self.turns.speakers[self.ref.turns[ref_indices]]
        indices_by_speaker = [ref_indices[speakers == speaker] for speaker in np.unique(speakers)]
        streams = [self._create_stream(indices, turn_tolerance) for indices in indices_by_speaker]
        cell_counts = count_cells(streams, hyp_times)
        if cell_counts.mean() <= _MAX_MEAN_CELLS_PER_TOKEN and cell_counts.max() <= _MAX_CELLS_PER_TOKEN:
            pairs = align_streams(streams, hyp_codes, hyp_times)
        else:
            pairs = search_streams(streams, hyp_codes, hyp_times, self.ref.times[np.concatenate(indices_by_speaker)])
        return [(pair.hyp_index, indices_by_speaker[pair.stream_index][pair.position]) for pair in pairs]

    def find_split_words(self, word_turns: Ints, is_splittable: Mask) -> Iterator[tuple[int, Ints]]:
        """Yield each splittable word whose tokens end one turn and start the next: its index, and their turns."""
        ref = self.ref
        padded_turns = np.concatenate([[-1], word_turns, [-1]])
        for side, neighbor_turns in (("right", padded_turns[2:]), ("left", padded_turns[:-2])):
            for word_index in np.flatnonzero(is_splittable & (word_turns >= 0) & (word_turns != neighbor_turns)):
                codes = self.hyp.codes[slice(*np.searchsorted(self.hyp.word_indices, [word_index, word_index + 1]))]
                boundary = int(np.searchsorted(ref.turns, word_turns[word_index] + (side == "right")))
                starts = range(max(boundary - len(codes), 0), min(boundary, len(ref.codes) - len(codes)) + 1)
                spans = [slice(start, start + len(codes)) for start in starts]
                spans = [span for span in spans if np.array_equal(ref.codes[span][[0, -1]], codes[[0, -1]])]
                if spans and all(span.start < boundary < span.stop for span in spans):
                    yield int(word_index), ref.turns[spans[0]]

    def _create_stream(self, ref_indices: Ints, turn_tolerance: float) -> Stream:
        turn_indices, times = self.ref.turns[ref_indices], self.ref.times[ref_indices]
        min_times = np.maximum(self.turns.starts[turn_indices] - turn_tolerance, times - _WORD_TOLERANCE)
        max_times = np.minimum(self.turns.ends[turn_indices] + turn_tolerance, times + _WORD_TOLERANCE)
        return Stream(self.ref.codes[ref_indices], min_times, max_times, self.ref.is_optional[ref_indices])


def _fill_within_segments(turns: Ints, segments: Ints, groups: Ints) -> Ints:
    """Replace each -1 in `turns` by the previous value, or else the next, of the same segment and group."""
    indices = np.arange(len(turns))
    previous_indices = np.maximum.accumulate(np.where(turns >= 0, indices, 0))
    next_indices = np.minimum.accumulate(np.where(turns >= 0, indices, len(turns) - 1)[::-1])[::-1]
    for sources in (previous_indices, next_indices):
        is_filled = (turns < 0) & (segments[sources] == segments) & (groups[sources] == groups)
        turns = np.where(is_filled, turns[sources], turns)
    return turns


def _find_best_split(left_ref: Ints, right_ref: Ints, hyp_codes: Ints, initial_split: int) -> int:
    """Return the split of `hyp_codes` with the fewest errors in any word order. Ties go to `initial_split`."""
    hit_counts = _count_unordered_hits(left_ref, hyp_codes) + _count_unordered_hits(right_ref, hyp_codes[::-1])[::-1]
    splits = np.arange(len(hyp_codes) + 1)
    lengths = np.maximum(splits, len(left_ref)) + np.maximum(splits[::-1], len(right_ref))
    error_counts = lengths - hit_counts
    split = int(np.lexsort([np.abs(splits - initial_split), -hit_counts, error_counts])[0])
    return split if error_counts[split] <= _MAX_UNORDERED_ERROR_RATE * lengths[split] else initial_split


def _count_unordered_hits(ref_codes: Ints, hyp_codes: Ints) -> Ints:
    """Return the size of the multiset intersection of `ref_codes` with each prefix of `hyp_codes`."""
    remaining_counts = Counter(ref_codes.tolist())
    is_hit = [False]
    for code in hyp_codes.tolist():
        is_hit.append(remaining_counts[code] > 0)
        remaining_counts[code] -= 1
    return np.cumsum(is_hit)


def _find_reference_positions(ref_codes: Ints, hyp_codes: Ints, ref_turns: Ints) -> Ints:
    """Return, for each hypothesis token, the index of the reference token that it is paired with or inserted beside."""
    is_hit, is_deleted = np.ones(len(ref_codes), bool), np.zeros(len(ref_codes), bool)
    is_inserted = np.zeros(len(hyp_codes), bool)
    insertions: dict[int, list[int]] = {}
    for tag, i, j in compute_editops(ref_codes.tolist(), hyp_codes.tolist()):
        if tag == "insert":
            is_inserted[j] = True
            insertions.setdefault(i, []).append(j)
        else:
            is_hit[i] = False
            is_deleted[i] = tag == "delete"
    positions = np.zeros(len(hyp_codes), np.int64)
    positions[~is_inserted] = np.flatnonzero(~is_deleted)
    for i, hyp_indices in insertions.items():
        positions[hyp_indices] = max(i - 1, 0)
        # At a turn boundary, insertions move to the next turn if it starts with an error or misses the same tokens.
        if 0 < i < len(ref_codes) and ref_turns[i] != ref_turns[i - 1]:
            lookahead = slice(i, i + _LOOKAHEAD_TOKENS)
            missed_codes = ref_codes[lookahead][~is_hit[lookahead]]
            starts_with_error = is_hit[i - 1] and not is_hit[i]
            moved_offsets = np.flatnonzero(np.isin(hyp_codes[hyp_indices], missed_codes) | starts_with_error)
            if len(moved_offsets):
                positions[hyp_indices[moved_offsets[0] :]] = i
    return positions
