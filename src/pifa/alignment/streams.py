"""Align one hypothesis with several speakers' streams at once, as NIST's asclite does (Fiscus and others 2006)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pifa.alignment.costs import Gains, count_common_prefix
from pifa.alignment.pairwise import Editop
from pifa.stats import Floats, Ints, Mask

_MAX_STORED_CELLS = 20_000_000


class Pair(NamedTuple):
    """A hit or a substitution."""

    hyp_index: int
    stream_index: int
    position: int


@dataclass(frozen=True)
class Stream:
    """One speaker's token `codes`. Each pairs only with a hypothesis token between its minimum and maximum times."""

    codes: Ints
    min_times: Floats
    max_times: Floats
    is_optional: Mask

    @classmethod
    def concatenate(cls, streams: Sequence[Stream]) -> Stream:
        return cls(*(np.concatenate([getattr(stream, field.name) for stream in streams]) for field in fields(cls)))

    def __getitem__(self, positions: slice) -> Stream:
        return Stream(
            self.codes[positions], self.min_times[positions], self.max_times[positions], self.is_optional[positions]
        )

    def compute_windows(self, times: Floats) -> Ints:
        """Return the start and the end of the stream positions to search for each hypothesis token in `times`."""
        ends = np.searchsorted(np.minimum.accumulate(self.min_times[::-1])[::-1], np.maximum.accumulate(times))
        min_remaining_times = np.minimum.accumulate(times[::-1])[::-1]
        starts = np.searchsorted(np.maximum.accumulate(self.max_times), min_remaining_times, "right")
        return np.array([np.minimum(starts, ends), ends])

    def is_in_range(self, positions: slice | Ints, times: float | Floats) -> Mask:
        return (self.min_times[positions] < times) & (times < self.max_times[positions])

    def compute_gains(self, positions: slice, code: int, time: float, gains: Gains) -> Ints:
        """Return the gain of pairing the hypothesis token `code` at `time` with each token at `positions`."""
        pair_gains = np.where(self.codes[positions] == code, gains.hit, gains.substitution)
        pair_gains -= gains.error_cost * self.is_optional[positions]
        return np.asarray(pair_gains * self.is_in_range(positions, time), gains.dtype)


def count_cells(streams: Sequence[Stream], times: Floats) -> Floats:
    """Return the number of dynamic-programming cells for each hypothesis token in `times`."""
    return np.asarray(np.prod([np.ptp(stream.compute_windows(times), axis=0) + 1.0 for stream in streams], axis=0))


class _Table(NamedTuple):
    """The maximum gain up to one hypothesis token, by the position in each stream's window, from `origin`."""

    scores: Ints
    origin: list[int]
    pair_gains: dict[int, Ints]  # by stream index, for the streams whose window is not empty

    def get_score(self, positions: Sequence[int]) -> int:
        sizes = self.scores.shape
        cell = [min(position - start, size - 1) for position, start, size in zip(positions, self.origin, sizes)]
        return int(self.scores.item(*cell))


class _StreamAligner:
    def __init__(self, streams: Sequence[Stream], hyp_codes: Ints, times: Floats) -> None:
        self._streams = streams
        self._hyp_codes = hyp_codes
        self._times = times
        self._gains = Gains.from_max_pairs(len(hyp_codes))
        self._windows = np.array([stream.compute_windows(times) for stream in streams]).transpose(2, 1, 0)

    def _advance_table(self, table: _Table, hyp_index: int) -> _Table:
        starts, ends = self._windows[hyp_index].tolist()
        previous_scores = table.scores
        pair_gains = {}
        for axis, (stream, start, end) in enumerate(zip(self._streams, starts, ends)):
            if start != table.origin[axis] or end - start + 1 != previous_scores.shape[axis]:
                offsets = np.arange(start, end + 1) - table.origin[axis]
                previous_scores = previous_scores.take(offsets, axis, mode="clip")
            if end > start:
                code, time = self._hyp_codes[hyp_index], self._times[hyp_index]
                pair_gains[axis] = stream.compute_gains(slice(start, end), code, time, self._gains)
        scores = previous_scores.copy()
        for axis, gains in pair_gains.items():
            target = scores.swapaxes(axis, -1)[..., 1:]
            np.maximum(target, previous_scores.swapaxes(axis, -1)[..., :-1] + gains, out=target)
        for axis in pair_gains:
            np.maximum.accumulate(scores, axis, out=scores)
        return _Table(scores, starts, pair_gains)

    def _compute_block(self, table: _Table, start: int, end: int) -> list[_Table]:
        tables = [table]
        for hyp_index in range(start, end):
            tables.append(self._advance_table(tables[-1], hyp_index))
        return tables

    def _iter_tables_backward(self) -> Iterator[tuple[int, _Table, _Table]]:
        """Yield each hypothesis index with the tables before and after it.

        Only one block of `_MAX_STORED_CELLS` is in memory. The others are recomputed from their first tables.
        """
        block_indices = np.cumsum(count_cells(self._streams, self._times)[::-1])[::-1] // _MAX_STORED_CELLS
        block_starts = (np.flatnonzero(np.diff(block_indices)) + 1).tolist()
        blocks = list(pairwise([0, *block_starts, len(self._times)]))
        stream_count = len(self._streams)
        checkpoints = [_Table(np.zeros([1] * stream_count, self._gains.dtype), [0] * stream_count, {})]
        for start, end in blocks[:-1]:
            checkpoints.append(self._compute_block(checkpoints[-1], start, end)[-1])
        for start, end in reversed(blocks):
            tables = self._compute_block(checkpoints.pop(), start, end)
            for hyp_index in reversed(range(start, end)):
                table = tables.pop()
                yield hyp_index, tables[-1], table

    def find_pairs(self) -> list[Pair]:
        pairs = []
        positions = [len(stream.codes) for stream in self._streams]
        for hyp_index, previous_table, table in self._iter_tables_backward():
            positions = list(map(min, positions, self._windows[hyp_index, 1].tolist()))
            if any(position < start for position, start in zip(positions, table.origin)):
                continue
            op = "D"
            while op == "D":
                op, axis = self._select_step(hyp_index, previous_table, table, positions)
                if op != "I":
                    positions[axis] -= 1
            if op != "I":
                pairs.append(Pair(hyp_index, axis, positions[axis]))
        return pairs[::-1]

    def _select_step(self, hyp_index: int, previous: _Table, table: _Table, positions: list[int]) -> tuple[str, int]:
        """Return the last operation of the best path to `positions`, by `costs.TIE_ORDER`, and its stream index."""
        score = table.get_score(positions)
        deletion_axes, substitution_axes = [], []
        for axis, gains in table.pair_gains.items():
            if positions[axis] == table.origin[axis]:
                continue
            source = positions.copy()
            source[axis] -= 1
            gain = gains.item(source[axis] - table.origin[axis])
            if gain > 0 and previous.get_score(source) + gain == score:
                if self._streams[axis].codes[source[axis]] == self._hyp_codes[hyp_index]:
                    return "=", axis
                substitution_axes.append(axis)
            if table.get_score(source) == score:
                deletion_axes.append(axis)
        if deletion_axes:
            return "D", deletion_axes[0]
        return ("I", 0) if previous.get_score(positions) == score else ("S", substitution_axes[0])


def align_streams(streams: Sequence[Stream], hyp_codes: Ints, times: Floats) -> list[Pair]:
    """Return the pairs of the minimum-cost alignment, in hypothesis order.

    Each hypothesis token has a table with one axis per stream, which covers only that stream's window.

    Args:
        streams: The reference tokens, by speaker.
        hyp_codes: The code of each hypothesis token.
        times: The time of each hypothesis token, in seconds.
    """
    return _StreamAligner(streams, hyp_codes, times).find_pairs() if len(hyp_codes) else []


def compute_timed_editops(ref: Stream, hyp_codes: Ints, times: Floats) -> list[Editop]:
    """Return the edits as `compute_editops` does, but pair two tokens only if their times allow it."""
    prefix = slice(count_common_prefix(ref.codes.tolist(), hyp_codes.tolist()))
    start = int(np.append(ref.is_in_range(prefix, times[prefix]), False).argmin())
    pairs = align_streams([ref[start:]], hyp_codes[start:], times[start:])
    index_pairs = [(start + pair.position, start + pair.hyp_index) for pair in pairs]
    editops: list[Editop] = []
    ref_start = hyp_start = start
    for i, j in [*index_pairs, (len(ref.codes), len(hyp_codes))]:
        editops += [("insert", ref_start, hyp_index) for hyp_index in range(hyp_start, j)]
        editops += [("delete", ref_index, j) for ref_index in range(ref_start, i)]
        if j < len(hyp_codes) and ref.codes[i] != hyp_codes[j]:
            editops.append(("replace", i, j))
        ref_start, hyp_start = i + 1, j + 1
    return editops
