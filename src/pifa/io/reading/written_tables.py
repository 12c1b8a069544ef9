"""Conversion of the tables that pifa writes with several rows for an id, to one row for each utterance key."""

import polars as pl

from pifa.io.tables.columns import CONDITION_COLUMNS
from pifa.notes import Note

_STRESS_COLUMNS = {"id", "audio", "condition", "system", "ref", "hyp", "errors", "unit", "normalize"}
_WORD_COLUMNS = {"id", "system", "op", "ref", "hyp", "ref_position", "hyp_position", "ref_spelling", "hyp_spelling"}


def convert_written_table(table: pl.LazyFrame) -> pl.LazyFrame:
    """Return `table` unchanged, unless it is the `results.csv` of `stress` or a `--words` file."""
    column_names = set(table.collect_schema())
    if column_names >= _WORD_COLUMNS:
        return _join_aligned_words(table, [name for name in CONDITION_COLUMNS if name in column_names])
    # Scores of mixed audio also have a `condition`, but they have a `source` and unique ids.
    if column_names >= _STRESS_COLUMNS and column_names.isdisjoint(["source", *CONDITION_COLUMNS]):
        has_duplicate_ids = table.select(pl.struct("system", "id").is_duplicated().any()).collect().item()
        return table.with_columns(test="condition") if has_duplicate_ids else table
    return table


def create_conversion_notes(table: pl.LazyFrame) -> list[Note]:
    """Return the notes on what `convert_written_table` cannot restore from `table`."""
    if not set(table.collect_schema()) >= _WORD_COLUMNS:
        return []
    message = (
        t"An input is a --words file, so all of its aligned words are counted, whatever --terms or --metric was when "
        t"it was written. To keep the original rates, read the file that --out writes."
    )
    return [Note("all-aligned-words", message)]


def _join_aligned_words(words: pl.LazyFrame, condition_columns: list[str]) -> pl.LazyFrame:
    """Return each utterance's normalised texts and counts."""
    operation = pl.col("op")
    tokens = pl.col("ref", "hyp").cast(pl.String)
    has_character_tokens = words.select(pl.max_horizontal(tokens.str.len_chars().max()) == 1).collect().item()
    utterances = words.group_by("id", "system", *condition_columns, maintain_order=True).agg(
        tokens.str.join(" "),
        length=(operation != "I").sum(),
        substitutions=(operation == "S").sum(),
        deletions=(operation == "D").sum(),
        insertions=(operation == "I").sum(),
    )
    return utterances.with_columns(unit=pl.lit("char" if has_character_tokens else "word"), normalize=pl.lit("none"))
