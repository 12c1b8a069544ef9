"""The cause `invented`: output that corresponds to nothing in the reference."""

import polars as pl

from pifa.causes.cause_rule import CauseRule
from pifa.causes.error_batch import ErrorBatch
from pifa.causes.spans import is_content_error, is_in_long_span

# The typical output for silence of recognisers that were trained on subtitles.
_STOCK_PHRASES = ["thank you", "thank you very much", "thanks for watching", "thank you for watching", "you", "bye"]
_MIN_LENGTH_RATIO = 3


def is_invented(errors: ErrorBatch) -> pl.Expr:
    operation = pl.col("op")
    ref_length = pl.col("ref_length")
    has_no_hits = (operation != "I").sum().over("row") == ref_length
    is_hyp_too_long = pl.col("hyp_length") >= _MIN_LENGTH_RATIO * ref_length
    is_excess_token = is_hyp_too_long & (operation == "I") & is_content_error(errors)
    is_in_stock_phrase = pl.col("hyp").str.join(" ").over("row").is_in(_STOCK_PHRASES) & (operation != "D")
    return (ref_length == 0) | is_in_long_span(errors, "I") | (has_no_hits & (is_excess_token | is_in_stock_phrase))


RULE = CauseRule("invented", "invented text", is_invented, priority=70, units=("word", "letter"))
