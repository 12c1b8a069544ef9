"""The cause `dropped`: an empty hypothesis, or a long span of deletions."""

import polars as pl

from pifa.causes.cause_rule import CauseRule
from pifa.causes.error_batch import ErrorBatch
from pifa.causes.spans import is_in_long_span


def is_dropped(errors: ErrorBatch) -> pl.Expr:
    has_only_fillers = errors.vocabulary.is_filler(pl.col("ref")).all().over("row")
    return ((pl.col("hyp_length") == 0) & ~has_only_fillers) | is_in_long_span(errors, "D")


RULE = CauseRule("dropped", "dropped stretches", is_dropped, priority=60, units=("word", "letter"))
