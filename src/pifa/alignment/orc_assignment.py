"""Match reference speakers (cpWER) or turns (ORC-WER) with hypothesis streams."""

from collections.abc import Sequence

import numpy as np

from pifa.alignment.costs import Gains
from pifa.errors import PifaError
from pifa.stats import Ints

_MAX_ORC_CELLS = 200_000_000


def assign_turns_to_streams(turns: Sequence[Ints], streams: Sequence[Ints]) -> list[int]:
    """Return each turn's stream index, by dynamic programming over the positions in all `streams`.

    The tables hold gains, as in `align_streams`.
    """
    if len(streams) == 1:
        return [0] * len(turns)
    shape = [len(stream) + 1 for stream in streams]
    cell_count = np.prod(shape, dtype=float) * (len(turns) + 1)
    if cell_count > _MAX_ORC_CELLS:
        raise PifaError(
            f"--metric orcwer requires {cell_count:,.0f} alignment cells for {len(streams)} streams; "
            f"the limit is {_MAX_ORC_CELLS:,}. Use cpwer or wer."
        )
    gains = Gains.from_max_pairs(min(sum(map(len, turns)), sum(map(len, streams))))

    def advance_table(table: Ints, turn: Ints, stream: Ints) -> Ints:
        """Return the gains after aligning `turn` with `stream`, whose axis must be the last of `table`."""
        table = table.copy()
        for code in turn:
            pair_gains = np.where(stream == code, gains.hit, gains.substitution).astype(gains.dtype)
            np.maximum(table[..., 1:], table[..., :-1] + pair_gains, out=table[..., 1:])
            np.maximum.accumulate(table, -1, out=table)
        return table

    tables: list[Ints] = [np.zeros(shape, gains.dtype)]
    for turn in turns:
        candidate_tables = [
            advance_table(tables[-1].swapaxes(axis, -1), turn, stream).swapaxes(axis, -1)
            for axis, stream in enumerate(streams)
        ]
        tables.append(np.maximum.reduce(candidate_tables))
    assignments = []
    cell = [len(stream) for stream in streams]
    for turn_index in reversed(range(len(turns))):
        for axis, stream in enumerate(streams):
            forward_gains = _slice_along_axis(tables[turn_index], cell, axis)
            initial_gains = np.zeros(cell[axis] + 1, gains.dtype)
            backward_gains = advance_table(initial_gains, turns[turn_index][::-1], stream[: cell[axis]][::-1])
            total_gains = forward_gains + backward_gains[::-1]
            if total_gains.max() == tables[turn_index + 1][tuple(cell)]:
                cell[axis] = int(total_gains.argmax())
                assignments.append(axis)
                break
    return assignments[::-1]


def _slice_along_axis(table: Ints, cell: Sequence[int], axis: int) -> Ints:
    """Return the values of `table` along `axis`, up to and including `cell`."""
    return table[tuple(slice(index + 1) if dimension == axis else index for dimension, index in enumerate(cell))]
