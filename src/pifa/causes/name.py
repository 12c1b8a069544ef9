"""The cause `name`: the reference token is a key term, a named entity, or usually capitalised."""

import polars as pl

from pifa.causes.cause_rule import CauseRule
from pifa.causes.error_batch import ErrorBatch


def is_name(errors: ErrorBatch) -> pl.Series:
    table = errors.table.with_columns(is_name=errors.vocabulary.is_name(pl.col("ref")) | errors.is_tagged_name)
    # A name that is recognised as two words has an adjacent insertion.
    is_adjacent_insertion = (pl.col("op") == "I") & pl.col("is_name").any().over("run")
    return table.select(pl.col("is_name") | is_adjacent_insertion).to_series()


RULE = CauseRule("name", "names", is_name, priority=20)
