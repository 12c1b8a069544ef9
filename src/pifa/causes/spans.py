"""Long spans of insertions or deletions, which the causes `invented` and `dropped` share."""

from typing import Literal

import polars as pl

from pifa.causes.disfluency import is_disfluency
from pifa.causes.error_batch import ErrorBatch
from pifa.causes.number import is_number
from pifa.causes.vocabulary import Vocabulary
from pifa.causes.writing import is_written_variant

# The minimum span length in each unit, equivalent to about 4 words.
_MIN_WORDS = 4
_MIN_UNSPACED_CHARACTERS = 5
_MIN_LETTERS = 18


def is_content_error(errors: ErrorBatch) -> pl.Series:
    """Return whether each error counts towards the length of a span."""
    return ~(
        errors.evaluate_predicate(is_disfluency)
        | errors.evaluate_predicate(is_number)
        | errors.evaluate_predicate(is_written_variant)
    )


def is_in_long_span(errors: ErrorBatch, operation: Literal["I", "D"]) -> pl.Series:
    """Return whether each error is an `operation` in a long span that consists mostly of such errors."""
    min_length = _get_min_length(errors.vocabulary)
    is_operation = pl.col("op") == operation
    operation_count = is_operation.sum().over("span_index")
    content_count = (is_operation & pl.col("is_content")).sum().over("span_index")
    is_long = (content_count >= min_length) | (operation_count >= 2 * min_length)
    is_majority = 2 * operation_count > pl.len().over("span_index")
    table = errors.table.with_columns(is_content=is_content_error(errors))
    return table.select(is_operation & is_long & is_majority).to_series()


def _get_min_length(vocabulary: Vocabulary) -> int:
    if vocabulary.unit == "letter":
        return _MIN_LETTERS
    return _MIN_UNSPACED_CHARACTERS if vocabulary.script == "unspaced" else _MIN_WORDS
