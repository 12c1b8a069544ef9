"""Normalised references and hypotheses, with their edit counts and their lazily computed edits."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pifa.alignment.pairwise import Alignment
from pifa.alignment.similarity import pair_by_similarity
from pifa.io.tables.row_selection import take_rows
from pifa.stats import Ints
from pifa.text.tokens import Tokens, compute_offsets, expand_ranges

OPERATION = pl.Enum(["S", "D", "I"])


class _EditCache:
    """The edits of each pair that has been aligned, in 9 bytes per edit. Positions are relative to their pair."""

    def __init__(self, counts: pl.DataFrame, pairs_similar_words: bool) -> None:
        self._deletion_counts = counts["deletions"].to_numpy()
        self._offsets = compute_offsets(counts["errors"].to_numpy())
        self._pairs_similar_words = pairs_similar_words
        self._is_missing = np.diff(self._offsets) > 0
        self._operations = np.zeros(self._offsets[-1], np.uint8)
        self._ref_positions = np.zeros(self._offsets[-1], np.int32)
        self._hyp_positions = np.zeros(self._offsets[-1], np.int32)

    def get_alignment(self, pair_indices: Ints, ref: Tokens, hyp: Tokens) -> Alignment:
        missing_rows = np.flatnonzero(self._is_missing[pair_indices])
        if len(missing_rows):
            self._align_pairs(pair_indices[missing_rows], ref.take_rows(missing_rows), hyp.take_rows(missing_rows))
        rows, edit_indices = self._locate_edits(pair_indices)
        errors = {
            "row": rows,
            "op": OPERATION.categories.gather(self._operations[edit_indices]),
            "ref_index": ref.starts[rows] + self._ref_positions[edit_indices],
            "hyp_index": hyp.starts[rows] + self._hyp_positions[edit_indices],
        }
        return Alignment(ref, hyp, pl.DataFrame(errors))

    def _locate_edits(self, pair_indices: Ints) -> tuple[Ints, Ints]:
        """Return, for each edit of these pairs, the index into `pair_indices` and the index into the cache."""
        starts = self._offsets[pair_indices]
        edit_counts = self._offsets[pair_indices + 1] - starts
        return np.repeat(np.arange(len(pair_indices)), edit_counts), expand_ranges(starts, edit_counts)

    def _align_pairs(self, pair_indices: Ints, ref: Tokens, hyp: Tokens) -> None:
        alignment = Alignment.from_tokens(ref, hyp, self._deletion_counts[pair_indices].tolist())
        errors = (pair_by_similarity(alignment) if self._pairs_similar_words else alignment).errors
        rows, edit_indices = self._locate_edits(pair_indices)
        if not np.array_equal(errors["row"].to_numpy(), rows):
            raise RuntimeError("The error counts of the alignment differ from those of count_edits.")
        self._operations[edit_indices] = errors["op"].cast(OPERATION).to_physical().to_numpy()
        self._ref_positions[edit_indices] = errors["ref_index"].to_numpy() - ref.starts[rows]
        self._hyp_positions[edit_indices] = errors["hyp_index"].to_numpy() - hyp.starts[rows]
        self._is_missing[pair_indices] = False


@dataclass(frozen=True)
class TextPairs:
    """The normalised texts of each row of a table. Each row is aligned at most once, however often it is requested.

    Attributes:
        texts: `ref` and `hyp` as they are aligned, which is along the best path if they have alternatives; and
            `shared_ref`, the reference with its first alternatives, which does not depend on the hypothesis.
        counts: The result of `count_edits` for `ref` and `hyp`.
    """

    texts: pl.DataFrame
    counts: pl.DataFrame
    _cache: _EditCache
    _pair_indices: Ints

    @classmethod
    def from_counts(cls, texts: pl.DataFrame, counts: pl.DataFrame, pairs_similar_words: bool) -> TextPairs:
        """Create the pairs. If `pairs_similar_words`, ties between alignments are broken by spelling."""
        return cls(texts, counts, _EditCache(counts, pairs_similar_words), np.arange(texts.height))

    def take_rows(self, rows: Ints) -> TextPairs:
        """Return the pairs at `rows`, which share their cached edits with these pairs."""
        texts = take_rows(self.texts, rows)
        return replace(self, texts=texts, counts=self.counts[rows], _pair_indices=self._pair_indices[rows])

    def get_alignment(self, ref: Tokens, hyp: Tokens) -> Alignment:
        """Return the alignment of all rows, given the tokens of `texts`."""
        return self._cache.get_alignment(self._pair_indices, ref, hyp)
