"""Normalising hand-entered metadata: levels in any letter case, and numbers with separators or units."""

import re

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import quote_items
from pifa.io.tables.columns import MEASUREMENT_COLUMNS, RECOGNIZED_COLUMNS, STRING_ROLES, normalize_column_name
from pifa.notes import Note

_MISSING_VALUE = r"(?i)^(|na|n/a|nan|null|<na>|#n/a|#div/0!|#value!|#ref!|#num!|#name\?|-+|\?)$"
_NUMBER_WITH_UNIT = (
    r"^(?<digits>[+-]?(?:\d[\d., ]*?|[.,]\d+)(?:[eE][+-]?\d+)?|[+-]?inf(?:inity)?)"
    r" ?(?<unit>db|dbfs|s|secs?|ms|k?hz|%|x|wpm|y|years?)?$"
)
_NUMERIC_LITERAL = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?$"
_VERSION_COLUMN_NAME = re.compile(r"version|firmware|build|release|revision")
_VERSION_PATTERN = r"^\d+(\.\d+)?$"
_MAX_VERSION_COUNT = 50


def cast_numeric_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Cast string columns that contain only numeric literals. Codes such as `007` and versions remain strings."""
    return table.with_columns(
        _cast_if_numeric(column) for column in table if column.dtype == pl.String and column.name not in STRING_ROLES
    )


def _cast_if_numeric(column: pl.Series) -> pl.Series:
    # Test a short prefix first, to reject text columns cheaply.
    is_numeric = all(values.str.contains(_NUMERIC_LITERAL).all() for values in (column.head(20), column))
    if not is_numeric or not column.count() or _is_version_column(column):
        return column
    integers = column.cast(pl.Int64, strict=False)
    return integers if integers.count() == column.count() else column.cast(pl.Float64)


def _is_version_column(column: pl.Series) -> bool:
    """Return whether `column` contains version numbers, such as 1.10 with 1.2.

    Return False for a name in `RECOGNIZED_COLUMNS` or `MEASUREMENT_COLUMNS`.
    """
    name = normalize_column_name(column.name)
    if name in RECOGNIZED_COLUMNS or name in MEASUREMENT_COLUMNS:
        return False
    if not column.head(1000).str.contains(_VERSION_PATTERN).all():
        return False
    values = column.drop_nulls().unique()
    if len(values) > _MAX_VERSION_COUNT or not values.str.contains(_VERSION_PATTERN).all():
        return False
    has_trailing_zero = values.str.contains(r"\.\d*0$").any()
    has_mixed_precision = values.str.contains(r"\.[1-9]0$").any() and values.str.contains(r"\.[1-9]$").any()
    return has_mixed_precision or (has_trailing_zero and bool(_VERSION_COLUMN_NAME.search(name)))


def normalize_column(column: pl.Series) -> pl.Series:
    """Return `column` as floats if it contains numbers, and otherwise as strings with one spelling for each level.

    >>> normalize_column(pl.Series("snr", ["3,5 dB", "10 dB", "n/a"])).to_list()
    [3.5, 10.0, None]
    >>> normalize_column(pl.Series("accent", ["US", "us ", "US"])).to_list()
    ['US', 'US', 'US']
    """
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype.is_nested():
        raise PifaError(f"{column.name!r} contains lists, which cannot be levels. Keep one value in each cell.")
    levels, _ = normalize_levels(column.cast(pl.String))
    has_leading_zero = levels.str.contains(r"^0\d+$").any()
    is_code = has_leading_zero and normalize_column_name(levels.name) not in RECOGNIZED_COLUMNS
    numbers = None if is_code or _is_version_column(levels) else _parse_numbers(levels)
    return levels if numbers is None else numbers


def normalize_levels(column: pl.Series) -> tuple[pl.Series, list[Note]]:
    """Merge spellings that differ in case, width, spacing or a trailing full stop into the most frequent one."""
    trimmed = pl.col("raw").str.normalize("NFKC").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()
    spellings = (
        column.rename("raw")
        .drop_nulls()
        .value_counts()
        .with_columns(trimmed=trimmed, key=compute_level_key(pl.col("raw")))
        .sort("count", "trimmed", descending=True)
        .with_columns(
            level=pl.when(~pl.col("trimmed").str.contains(_MISSING_VALUE)).then(pl.col("trimmed").first().over("key"))
        )
    )
    replacements = spellings.filter(pl.col("raw").ne_missing(pl.col("level")))
    duplicate_keys = spellings.filter(pl.col("key").is_duplicated())["key"]
    merges = replacements.filter(pl.col("level").is_not_null() & pl.col("key").is_in(duplicate_keys.implode()))
    notes = []
    if examples := tuple(f"{raw} into {level}" for raw, level in merges.select("raw", "level").head(3).rows()):
        notes.append(Note("spellings-merged", t"Spellings of {column.name:factor} were merged.", "guess", examples))
    if replacements.height:
        column = column.replace(replacements["raw"], replacements["level"])
    return column, notes


def compute_level_key(text: pl.Expr) -> pl.Expr:
    """Return a key that is equal for all spellings of one level."""
    folded_text = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\p{Cc}]+", " ")
    return folded_text.str.strip_chars().str.strip_chars_end(".")


def _parse_numbers(column: pl.Series) -> pl.Series | None:
    """Parse the strings of `column` as floats. Return None if any is not a number."""
    fields = column.str.to_lowercase().str.replace("\u2212", "-").str.extract_groups(_NUMBER_WITH_UNIT).struct.unnest()
    digits = fields["digits"].str.replace_all(" ", "")
    units = fields["unit"].drop_nulls().unique().sort()
    if not column.count() or digits.count() < column.count():
        return None
    if units.str.head(1).n_unique() > 1:
        raise PifaError(f"{column.name!r} mixes the units {quote_items(units)}. Use one unit.")
    decimal_separator = _detect_decimal_separator(digits.drop_nulls(), column.name)
    thousands_separator = "," if decimal_separator == "." else "."
    literals = digits.str.replace_all(thousands_separator, "", literal=True).str.replace(",", ".")
    numbers = literals.cast(pl.Float64, strict=False).rename(column.name)
    unitless = numbers.filter(fields["unit"].is_null())
    if "%" in units and (fractions := unitless.filter(unitless.is_between(0, 1, closed="none"))).len():
        raise PifaError(
            f"{column.name!r} mixes percentages with {fractions[0]:g}, which could be a fraction. Use one notation."
        )
    return numbers if numbers.count() == column.count() else None


def _detect_decimal_separator(digits: pl.Series, column_name: str) -> str:
    comma_values = digits.filter(digits.str.contains(","))
    if comma_values.is_empty():
        return "."
    point_values = digits.filter(digits.str.contains(".", literal=True))
    if comma_values.str.contains(r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$").all():
        if point_values.len() or comma_values.str.count_matches(",").gt(1).any():
            return "."
        raise PifaError(
            f"{column_name!r}: {comma_values[0]!r} could have a decimal comma or a thousands comma. Write it with a "
            "point, or without the comma."
        )
    # With decimal commas, every point must be a valid thousands separator; 3.5 is not.
    if not point_values.str.contains(r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$").all():
        raise PifaError(
            f"{column_name!r} mixes decimal commas and points ({comma_values[0]!r}, {point_values[0]!r}). "
            "Use one decimal separator."
        )
    return ","


def require_numbers(column: pl.Series, label: str) -> pl.Series:
    """Return `column` as floats. Raise a PifaError that starts with `label` if it contains anything else."""
    values = normalize_column(column)
    if values.dtype == pl.String and (numbers := _parse_numbers(values)) is not None:
        return numbers
    if values.dtype == pl.String and values.count():
        invalid_values = values.filter(~values.str.to_lowercase().str.contains(_NUMBER_WITH_UNIT)).drop_nulls()
        example = quote_items(invalid_values if invalid_values.len() else values, 1)
        raise PifaError(f"{label} requires numbers, but {column.name!r} contains {example}.")
    return values.cast(pl.Float64)
