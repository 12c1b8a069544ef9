"""Cross-tabulations of error rates, with training conditions on one axis and test conditions on the other."""

import re

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_list
from pifa.io.tables.columns import ALIASES, TOTALS_LABEL_PATTERN, find_present_columns, normalize_column_name

_MARGIN_LABEL = rf"(?i)^({TOTALS_LABEL_PATTERN}|hours)([^a-z]|$)"
_RATE_NAMES = ("wer", "cer", "mer", "ser", "rate", "error", "error_rate")


def unpivot_rate_table(table: pl.DataFrame, label: str) -> pl.DataFrame:
    """Convert a wide or long table of rates to the columns `train`, `test` and `value`. Return any other unchanged."""
    if {"value", "errors", "substitutions", "hyp", "ref", "id", "speaker"} & set(table.columns):
        return table
    axes = find_present_columns(table, "train", "test")
    rate_columns = [name for name in table.columns if normalize_column_name(name) in _RATE_NAMES]
    if len(axes) == 2 and len(rate_columns) == 1:
        return table.rename({rate_columns[0]: "value"})
    if len(axes) != 1:
        raise PifaError(
            f"{label}: its columns are {format_list(table.columns)}. Name the error rates with --column value=NAME; "
            "or, for a table with a row and a column for each condition, name the first column 'train' or 'test' to "
            "specify what the rows are."
        )
    row_axis = axes[0]
    column_axis = "test" if row_axis == "train" else "train"
    value_columns = [name for name in table.columns if name not in ALIASES and not re.search(_MARGIN_LABEL, name)]
    index_columns = [name for name in table.columns if name in (row_axis, "run")]
    rows = table.filter(~pl.col(row_axis).str.contains(_MARGIN_LABEL))
    rows = rows.with_columns(pl.col(value_columns).cast(pl.String))
    return rows.unpivot(value_columns, index=index_columns, variable_name=column_axis)
