"""The cause `disfluency`: a filler, or a repetition, restart, fragment or discourse marker that one side lacks."""

from collections.abc import Callable

import polars as pl

from pifa.causes.cause_rule import CauseRule
from pifa.causes.error_batch import ErrorBatch

_ENGLISH_DISCOURSE_MARKERS = ["you know", "i mean", "like", "yeah", "right", "well"]
_ONE_LETTER_WORDS = ["a", "i"]
_MAX_REPEATED_TOKENS = 3


def is_disfluency(errors: ErrorBatch) -> pl.Expr:
    vocabulary = errors.vocabulary
    is_disfluent = (
        vocabulary.is_filler(pl.coalesce("ref", "hyp"))
        | ((pl.col("op") == "D") & vocabulary.is_fragment(pl.col("ref")))
        | _is_repetition(errors, "D", errors.get_ref_neighbors)
        | _is_repetition(errors, "I", errors.get_hyp_neighbors)
    )
    return is_disfluent | _is_discourse_marker(errors) if "en" in vocabulary.languages else is_disfluent


def _is_repetition(errors: ErrorBatch, operation: str, get_neighbors: Callable[[int], pl.Series]) -> pl.Series:
    """Return whether each error is an `operation` that repeats adjacent tokens, or is a false start of the next."""
    is_operation = errors.operation == operation
    gaps = errors.table.select("run", token=pl.coalesce("ref", "hyp")).with_row_index().filter(is_operation)
    offsets = [sign * distance for distance in range(1, _MAX_REPEATED_TOKENS + 1) for sign in (1, -1)]
    neighbors = {offset: get_neighbors(offset).filter(is_operation) for offset in offsets}
    token = pl.col("token")
    gaps = gaps.with_columns(token.eq_missing(neighbors[offset]).alias(f"matches_{offset}") for offset in offsets)
    matches = {offset: pl.col(f"matches_{offset}") for offset in offsets}
    is_repeated_phrase = pl.any_horizontal(
        is_match & (is_match.sum().over("run") >= abs(offset)) for offset, is_match in matches.items()
    )
    next_token = pl.col("next_token")
    is_false_start = next_token.str.starts_with(token) & ~token.is_in(_ONE_LETTER_WORDS)
    # A restart, as in `at a uh at the`: a short run whose first token recurs directly after it.
    is_restart = ((token.first() == next_token.last()) & (pl.len() <= _MAX_REPEATED_TOKENS + 1)).over("run")
    recurs_soon = matches[2] | matches[3]
    repetitions = gaps.with_columns(next_token=neighbors[1]).filter(
        is_repeated_phrase | is_false_start | is_restart | recurs_soon
    )
    return errors.build_mask(repetitions["index"])


def _is_discourse_marker(errors: ErrorBatch) -> pl.Expr:
    """Return whether each error is in a discourse marker that is wholly inserted, or wholly or partly deleted."""
    token = pl.when(pl.col("op") != "S").then(pl.coalesce("ref", "hyp"))

    def get_adjacent_token(offset: int) -> pl.Expr:
        is_in_same_run = pl.col("run") == pl.col("run").shift(-offset)
        deletion_branch = pl.when(pl.col("op") == "D").then(errors.get_ref_neighbors(offset))
        return deletion_branch.when(is_in_same_run).then(token.shift(-offset))

    phrases = (token, get_adjacent_token(-1) + " " + token, token + " " + get_adjacent_token(1))
    return pl.any_horizontal(phrase.is_in(_ENGLISH_DISCOURSE_MARKERS) for phrase in phrases)


RULE = CauseRule("disfluency", "fillers and repeats", is_disfluency, priority=40, is_convention=True)
