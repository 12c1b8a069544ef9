"""Restoring the markup of the texts in a table that pifa wrote."""

import polars as pl

from pifa.errors import PifaError
from pifa.io.parsing import markup
from pifa.io.tables.columns import MARKUP_COLUMNS


def restore_markup(table: pl.DataFrame, label: str) -> pl.DataFrame:
    """Parse the markup in the texts that the `MARKUP_COLUMNS` of `table` flag, and drop those columns."""
    for text_column, notation_column in MARKUP_COLUMNS.items():
        if not {text_column, notation_column, "normalize"} <= set(table.columns):
            continue
        rows = (
            table[notation_column].cast(pl.String).is_in(markup.NOTATIONS) & table[text_column].is_not_null()
        ).arg_true()
        texts = []
        for row, (text, notation) in zip(rows, table.select(text_column, notation_column)[rows].iter_rows()):
            try:
                texts.append(markup.encode_markup(text, notation))
            except ValueError as error:
                raise PifaError(f"{label}: in the {text_column} of data row {row + 1}, {error}.") from error
        table = table.with_columns(table[text_column].clone().scatter(rows, pl.Series(texts, dtype=pl.String)))
        table = table.drop(notation_column)
    return table
