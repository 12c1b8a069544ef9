"""The cause `number`: either token has a digit or is a number word."""

import polars as pl

from pifa.causes.cause_rule import CauseRule
from pifa.causes.error_batch import ErrorBatch


def is_number(errors: ErrorBatch) -> pl.Expr:
    return errors.vocabulary.is_number(pl.col("ref")) | errors.vocabulary.is_number(pl.col("hyp"))


RULE = CauseRule("number", "numbers", is_number, priority=30)
