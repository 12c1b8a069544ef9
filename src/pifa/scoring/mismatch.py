"""Detect a normaliser that does not suit the texts, and recommend one that does."""

import polars as pl

from pifa.io.tables.columns import find_present_columns
from pifa.io.tables.row_selection import sample_distinct_rows
from pifa.notes import Note
from pifa.scoring.counting import score_table
from pifa.scoring.scorer import Scorer

_SAMPLE_SIZE = 150
_MAX_TEXT_LENGTH = 2000
# A word with an upper-case letter after a lower-case one, or with a Buckwalter symbol next to a letter.
_TRANSLITERATED_WORD = r"\S*(?:[a-z][A-Z]|[a-z][$<>|{}*~][a-z]|(?:^|\s)[$<>|{*][a-z]+(?:\s|$))\S*"


def is_transliterated(table: pl.DataFrame, scorer: Scorer) -> bool:
    """Return whether case and symbols appear to encode letters in `ref`, and `scorer` would fold them."""
    if not {"auto", "basic", "english", "lower"} & {step for step in scorer.spec.normalizers if isinstance(step, str)}:
        return False
    refs = sample_distinct_rows(table.select("ref"), ["ref"], _SAMPLE_SIZE)["ref"].str.head(_MAX_TEXT_LENGTH)
    transliterated_count = int(refs.str.count_matches(_TRANSLITERATED_WORD).sum())
    word_count = int(refs.str.count_matches(r"\S+").sum())
    return transliterated_count > max(2, word_count / 6)


def create_convention_notes(table: pl.DataFrame, scorer: Scorer) -> list[Note]:
    if is_transliterated(table, scorer):
        message = (
            t"The references look like a transliteration, such as Buckwalter's, in which case and signs are letters. "
            t"If they are, give --normalize none: this scoring forgives mistakes in them."
        )
        return [Note("transliteration", message)]
    if not all(step in ("basic", "lower", "none", "arabic", "simplified") for step in scorer.spec.normalizers):
        return []
    is_short = pl.max_horizontal(pl.col("ref", "hyp").fill_null("").str.len_bytes()) < _MAX_TEXT_LENGTH
    error_rows = table.select(find_present_columns(table, "system", "ref", "hyp", "errors", "language"))
    error_rows = error_rows.filter(pl.col("errors") > 0, is_short)
    if error_rows.is_empty():
        return []
    sample = pl.concat(
        sample_distinct_rows(rows, ["ref", "hyp"], _SAMPLE_SIZE) for rows in error_rows.partition_by("system")
    )
    rescored = sample.with_columns(auto_errors=score_table(sample, scorer.replace_normalizers("auto"))["errors"])
    remaining_shares = rescored.group_by("system", maintain_order=True).agg(pl.sum("auto_errors") / pl.sum("errors"))
    return [
        Note(
            "convention",
            t"About {1 - share:.0%} of {system:system}'s errors are in how words are written, and not in what was "
            t"heard. Try --normalize auto.",
            system=system,
        )
        for system, share in remaining_shares.rows()
        if share < 0.5
    ]
