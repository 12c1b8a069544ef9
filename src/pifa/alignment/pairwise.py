"""Pairwise token alignment by the cost function and the tie rule of `costs`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein

from pifa.alignment.costs import EDIT_WEIGHTS, Gains, count_common_prefix
from pifa.stats import Ints
from pifa.text.tokens import Tokens, TokenSequence, encode_as_characters

# rapidfuzz's format: the tag (replace, delete or insert), the reference index and the hypothesis index.
type Editop = tuple[str, int, int]

_OP_BY_TAG = {"replace": "S", "delete": "D", "insert": "I"}
_MAX_UNSPLIT_CELLS = 250_000
_MAX_WEIGHTED_CELLS = 25_000_000
_MIN_ANCHOR_TOKENS = 4


class ErrorSpan(NamedTuple):
    """Corresponding half-open index ranges of a reference and a hypothesis."""

    ref_start: int
    ref_end: int
    hyp_start: int
    hyp_end: int


@dataclass(frozen=True)
class Alignment:
    """The tokens of all rows, and their `errors` in text order.

    `errors` has the columns `row` and `op`, and two indices into `ref.flat` and `hyp.flat`. The hypothesis index of a
    deletion, and the reference index of an insertion, is that of the next token.
    """

    ref: Tokens
    hyp: Tokens
    errors: pl.DataFrame

    @classmethod
    def from_tokens(cls, ref: Tokens, hyp: Tokens, deletion_counts: Sequence[int | None] | None = None) -> Alignment:
        """Align each reference with its hypothesis.

        Args:
            ref: The tokens of the references.
            hyp: The tokens of the hypotheses, for the same rows.
            deletion_counts: Each row's count from `count_edits`, which makes long alignments agree with the counts.
        """
        refs, hyps = encode_as_characters(ref, hyp)
        editop_fields: list[str | int] = []  # flattened, because millions of tuples slow the garbage collector
        row_offsets = [0]
        for ref_tokens, hyp_tokens, deletion_count in zip(refs, hyps, deletion_counts or [None] * len(refs)):
            if ref_tokens != hyp_tokens:
                editop_fields.extend(chain.from_iterable(compute_editops(ref_tokens, hyp_tokens, deletion_count)))
            row_offsets.append(len(editop_fields))
        rows = np.repeat(np.arange(len(refs)), np.diff(row_offsets) // 3)
        errors = {
            "row": rows,
            "op": pl.Series(editop_fields[::3], dtype=pl.String).replace(_OP_BY_TAG),
            "ref_index": np.array(editop_fields[1::3], np.int64) + ref.starts[rows],
            "hyp_index": np.array(editop_fields[2::3], np.int64) + hyp.starts[rows],
        }
        return cls(ref, hyp, pl.DataFrame(errors))

    def get_errors_with_tokens(self) -> pl.DataFrame:
        """Return `errors` with the token columns `ref` and `hyp`."""
        return self._add_tokens(self.errors)

    def get_aligned_pairs(self, rows: Ints | slice = slice(None)) -> pl.DataFrame:
        """Return the errors and the hits (`op` is `=`) of `rows`, with the token columns `ref` and `hyp`."""
        is_selected = np.zeros(len(self.ref.starts), bool)
        is_selected[rows] = True
        errors = self.errors.filter(is_selected[self.errors["row"].to_numpy()])
        hit_indices = {}
        for column, tokens, gap_op in (("ref_index", self.ref, "I"), ("hyp_index", self.hyp, "D")):
            is_hit = is_selected[tokens.rows]
            is_hit[errors.filter(pl.col("op") != gap_op)[column].to_numpy()] = False
            hit_indices[column] = np.flatnonzero(is_hit)
        hits = pl.DataFrame({"row": self.ref.rows[hit_indices["ref_index"]]}).with_columns(
            op=pl.lit("="), **{column: pl.Series(indices) for column, indices in hit_indices.items()}
        )
        pairs = pl.concat([errors, hits], how="diagonal_relaxed") if hits.height else errors
        return self._add_tokens(pairs.sort(pl.col("ref_index") + pl.col("hyp_index")))

    def _add_tokens(self, pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.with_columns(
            ref=self.ref.gather(pairs["ref_index"].set(pairs["op"] == "I", None)),
            hyp=self.hyp.gather(pairs["hyp_index"].set(pairs["op"] == "D", None)),
        )


def label_error_runs(max_gap: int) -> pl.Expr:
    """Return a run ID for each error. Errors of one row share a run if at most `max_gap` hits separate them."""
    gap = pl.col("ref_index") - (pl.col("ref_index") + (pl.col("op") != "I")).shift(1)
    is_run_start = (pl.col("row") != pl.col("row").shift(1)) | (gap > max_gap)
    return is_run_start.fill_null(True).cum_sum()


def compute_editops(ref: TokenSequence, hyp: TokenSequence, deletion_count: int | None = None) -> list[Editop]:
    """Return the edits from `ref` to `hyp`. Realign a long pair if it has fewer deletions than `deletion_count`."""
    if len(ref) * len(hyp) <= _MAX_UNSPLIT_CELLS:
        return cast(list[Editop], Levenshtein.editops(ref, hyp, weights=EDIT_WEIGHTS).as_list())
    # Unweighted alignment is fast and minimises errors, but may use substitutions for a deletion and an insertion.
    editops: list[Editop] = []
    for ref_start, ref_end, hyp_start, hyp_end in find_error_spans(ref, hyp, _MIN_ANCHOR_TOKENS):
        ref_span, hyp_span = ref[ref_start:ref_end], hyp[hyp_start:hyp_end]
        weights = EDIT_WEIGHTS if len(ref_span) * len(hyp_span) <= _MAX_WEIGHTED_CELLS else (1, 1, 1)
        span_editops = cast(list[Editop], Levenshtein.editops(ref_span, hyp_span, weights=weights).as_list())
        editops += [(tag, ref_start + i, hyp_start + j) for tag, i, j in span_editops]
    if deletion_count is None or deletion_count <= sum(tag == "delete" for tag, _, _ in editops):
        return editops
    banded_editops = _compute_banded_editops(ref, hyp, deletion_count)
    return banded_editops if len(banded_editops) == len(editops) else editops


def find_error_spans(ref: TokenSequence, hyp: TokenSequence, min_anchor_length: int) -> Iterator[ErrorSpan]:
    """Yield the spans that contain errors, delimited by runs of at least `min_anchor_length` hits."""
    ref_start = hyp_start = 0
    for block in Levenshtein.editops(ref, hyp, score_hint=len(ref) // 4).as_matching_blocks():
        if block.size >= min_anchor_length or not block.size:
            if (block.a, block.b) != (ref_start, hyp_start):
                yield ErrorSpan(ref_start, block.a, hyp_start, block.b)
            ref_start, hyp_start = block.a + block.size, block.b + block.size


def _compute_banded_editops(ref: TokenSequence, hyp: TokenSequence, deletion_count: int) -> list[Editop]:
    """Align by dynamic programming over only the diagonals that are reachable with `deletion_count` deletions."""
    start = count_common_prefix(ref, hyp)
    ref, hyp = ref[start:], hyp[start:]
    insertion_count = deletion_count + len(hyp) - len(ref)
    band_width = deletion_count + insertion_count + 1
    gains = Gains.from_max_pairs(len(ref))
    padded_hyp = np.array([*[-1] * (deletion_count + 1), *map(hash, hyp), *[-1] * band_width])
    scores = np.zeros(band_width + 1, np.int64)
    # One bit per cell: whether a deletion, and whether an insertion, ends a minimum-cost path to it.
    is_deleted, is_inserted = np.zeros((2, len(ref) + 1, -(-band_width // 8)), np.uint8)
    for i, token in enumerate(ref, 1):
        hyp_band = padded_hyp[i : i + band_width]
        mismatch_gains = np.where(hyp_band == -1, -1, gains.substitution)
        pair_scores = scores[:-1] + np.where(hyp_band == hash(token), gains.hit, mismatch_gains)
        row_scores = np.maximum.accumulate(np.maximum(pair_scores, scores[1:]))
        is_deleted[i] = np.packbits(row_scores == scores[1:], bitorder="little")
        is_inserted[i] = np.packbits(np.append(False, row_scores[1:] == row_scores[:-1]), bitorder="little")
        scores[:-1] = row_scores
    editops: list[Editop] = []
    i, j = len(ref), len(hyp)
    while i or j:
        byte_index, bit_index = divmod(j - i + deletion_count, 8)
        if i and j and ref[i - 1] == hyp[j - 1]:
            i, j = i - 1, j - 1
            continue
        if not j or (is_deleted[i, byte_index] >> bit_index & 1 and j - i < insertion_count):
            tag, i = "delete", i - 1
        elif not i or is_inserted[i, byte_index] >> bit_index & 1:
            tag, j = "insert", j - 1
        else:
            tag, i, j = "replace", i - 1, j - 1
        editops.append((tag, start + i, start + j))
    return editops[::-1]
