"""Break ties between minimum-cost alignments by the character similarity of the substituted words."""

from dataclasses import replace

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import Indel

from pifa.alignment.pairwise import Alignment, label_error_runs
from pifa.stats import Ints, Mask

_OPS = ["S", "D", "I"]
_MAX_RUN_LENGTH = 12  # the words of longer runs are mostly unrelated


def pair_by_similarity(alignment: Alignment) -> Alignment:
    """Choose which words are substituted in each run of errors. Their number, that of the shorter side, is fixed."""
    errors = alignment.errors
    runs = (
        errors.with_row_index("first_error")
        .group_by(label_error_runs(0).alias("run"))
        .agg(
            pl.min("first_error"),
            ref_length=(pl.col("op") != "I").sum(),
            hyp_length=(pl.col("op") != "D").sum(),
            error_count=pl.len(),
        )
    )
    min_length = pl.min_horizontal("ref_length", "hyp_length")
    max_length = pl.max_horizontal("ref_length", "hyp_length")
    ambiguous_runs = runs.filter(
        min_length > 0, min_length < max_length, max_length == pl.col("error_count"), max_length <= _MAX_RUN_LENGTH
    )
    op_codes = errors["op"].cast(pl.Enum(_OPS)).to_physical().to_numpy().copy()
    ref_indices = errors["ref_index"].to_numpy().copy()
    hyp_indices = errors["hyp_index"].to_numpy().copy()
    for (ref_length, hyp_length), same_shape_runs in ambiguous_runs.group_by("ref_length", "hyp_length"):
        if ref_length > hyp_length:
            short_tokens, long_tokens = alignment.hyp.flat, alignment.ref.flat
            short_indices, long_indices = hyp_indices, ref_indices
            gap_op = "D"
        else:
            short_tokens, long_tokens = alignment.ref.flat, alignment.hyp.flat
            short_indices, long_indices = ref_indices, hyp_indices
            gap_op = "I"
        short_offsets = np.arange(min(ref_length, hyp_length))
        long_offsets = np.arange(max(ref_length, hyp_length))
        first_errors = same_shape_runs["first_error"].to_numpy().astype(np.int64)[:, None]
        short_starts, long_starts = short_indices[first_errors], long_indices[first_errors]
        is_paired = _select_pairs(short_tokens, short_starts + short_offsets, long_tokens, long_starts + long_offsets)
        error_rows = first_errors + long_offsets
        long_indices[error_rows] = long_starts + long_offsets
        short_indices[error_rows] = short_starts + np.cumsum(is_paired, axis=1) - is_paired
        op_codes[error_rows] = np.where(is_paired, _OPS.index("S"), _OPS.index(gap_op))
    errors = errors.with_columns(
        pl.Series("op", _OPS).gather(op_codes), pl.Series("ref_index", ref_indices), pl.Series("hyp_index", hyp_indices)
    )
    return replace(alignment, errors=errors)


def _select_pairs(short_tokens: pl.Series, short_indices: Ints, long_tokens: pl.Series, long_indices: Ints) -> Mask:
    """Return which `long_indices` are paired, by dynamic programming that is vectorised over runs of one shape."""
    run_count, short_length = short_indices.shape
    long_length = long_indices.shape[1]
    shifts = np.arange(long_length - short_length + 1)
    short_words = short_tokens.gather(np.repeat(short_indices.ravel(), len(shifts))).to_list()
    long_words = long_tokens.gather(long_indices[:, np.arange(short_length)[:, None] + shifts].ravel()).to_list()
    similarities = process.cpdist(short_words, long_words, scorer=Indel.normalized_similarity)
    scores = similarities.reshape(run_count, short_length, len(shifts))
    for position in range(1, short_length):
        scores[:, position] += np.maximum.accumulate(scores[:, position - 1], axis=1)
    is_paired = np.zeros((run_count, long_length), bool)
    best_shifts = np.full(run_count, shifts[-1])
    for position in reversed(range(short_length)):
        best_shifts = np.where(shifts <= best_shifts[:, None], scores[:, position], -1).argmax(axis=1)
        is_paired[np.arange(run_count), position + best_shifts] = True
    return is_paired
