"""The cause `reference`: errors in an utterance whose reference is suspect."""

import polars as pl

from pifa.causes.cause_rule import CauseRule
from pifa.io.tables.columns import get_utterance_key

TRUNCATED_REASON = "cut short"
OMISSION_REASON = "missing a passage"


def attribute_reference_errors(table: pl.DataFrame, errors: pl.DataFrame, suspects: pl.DataFrame) -> pl.DataFrame:
    """Set `cause` to `reference` for all errors of a mismatched reference, and the insertions of an incomplete one.

    Args:
        table: The rows of the corpus, or of one batch.
        errors: The result of `assign_causes` for those rows.
        suspects: The result of `find_suspect_references` for the whole corpus.
    """
    key = get_utterance_key(table)
    suspects_by_row = table.select(key).join(suspects, on=key, how="left", maintain_order="left", nulls_equal=True)
    suspects_by_error = suspects_by_row[errors["row"]]
    reason = pl.lit(suspects_by_error["reason"])
    is_incomplete = reason.is_in((TRUNCATED_REASON, OMISSION_REASON))
    is_omitted_word = (pl.col("op") == "I") & pl.col("cause").is_in(["invented", "other"])
    is_reference_error = pl.when(is_incomplete).then(is_omitted_word).otherwise(reason.is_not_null())
    # A repetition loop is the recogniser's error, even if the reference is incomplete.
    is_loop = (pl.col("op") == "I").sum().over("row") > 3 * pl.lit(suspects_by_error["doubt"]) + 20
    cause = pl.when(is_reference_error & ~is_loop).then(pl.lit(RULE.name)).otherwise("cause")
    return errors.with_columns(cause=cause)


# The predicate matches nothing: suspects depend on all systems' other causes, so they override those afterwards.
RULE = CauseRule("reference", "references that look wrong", lambda _: pl.lit(False), units=("word", "letter"))
