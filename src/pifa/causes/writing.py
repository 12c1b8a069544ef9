"""The cause `writing`: the same words with different spacing, contractions or regional spelling."""

import polars as pl

from pifa.causes.cause_rule import CauseRule
from pifa.causes.error_batch import ErrorBatch
from pifa.causes.vocabulary import Vocabulary

_MAX_WINDOW_SIZE = 4
# The only words whose short forms, `cause` and `till`, have a different first letter.
_CLIPPED_WORDS = ["because", "until"]


def is_written_variant(errors: ErrorBatch) -> pl.Series:
    """Return whether each error is in a window of adjacent errors whose two sides are the same words."""
    vocabulary = errors.vocabulary
    respelled_errors = errors.table.select("run", "op").with_columns(
        ref=vocabulary.normalize_spelling(errors.ref_token), hyp=vocabulary.normalize_spelling(errors.hyp_token)
    )
    error_indices = [(respelled_errors["ref"] == respelled_errors["hyp"]).fill_null(False).arg_true()]
    for window_size in range(1, _MAX_WINDOW_SIZE + 1):
        starts = _find_equivalent_windows(respelled_errors, window_size, vocabulary)
        error_indices += [starts + offset for offset in range(window_size)]
    return errors.build_mask(pl.concat(error_indices))


def _find_equivalent_windows(errors: pl.DataFrame, window_size: int, vocabulary: Vocabulary) -> pl.Series:
    """Return the start index of each window that has exactly one substitution and two equivalent sides."""
    offsets = range(window_size)
    substitution_count = pl.sum_horizontal(pl.col("op").shift(-offset) == "S" for offset in offsets)
    is_in_one_run = pl.col("run") == pl.col("run").shift(1 - window_size)
    starts = errors.select(pl.arg_where(is_in_one_run & (substitution_count == 1))).to_series()

    def join_tokens(column: str) -> pl.Expr:
        tokens = [pl.lit(errors[column].gather(starts + offset)) for offset in offsets]
        return pl.concat_str(tokens, separator=" ", ignore_nulls=True)

    windows = starts.to_frame("start").with_columns(ref=join_tokens("ref"), hyp=join_tokens("hyp"))
    ref = pl.col("ref")
    hyp = pl.col("hyp")
    # Comparing first letters rejects most windows before the slower normalisation.
    candidates = windows.filter(
        (ref.str.head(1) == hyp.str.head(1)) | ref.is_in(_CLIPPED_WORDS) | hyp.is_in(_CLIPPED_WORDS)
    )
    return candidates.filter(vocabulary.normalize_written_form(ref) == vocabulary.normalize_written_form(hyp))["start"]


RULE = CauseRule(
    "writing", "spellings and compounds", is_written_variant, priority=50, scripts=("spaced",), is_convention=True
)
