"""Row filtering (`--where`) and level merging (`--merge`)."""

import operator
import re
from collections.abc import Mapping, Sequence

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_choices
from pifa.io.tables.columns import require_column
from pifa.io.tables.values import compute_level_key, normalize_column, require_numbers
from pifa.stats import Ints

MISSING = "(missing)"
CLEAN = "clean"
_CONDITION_PATTERN = re.compile(r"\s*(.+?)\s*(<=|>=|!=|==|=|<|>)\s*(.*?)\s*")
_INEQUALITY_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def format_labels(column: pl.Series) -> pl.Series:
    """Return the level names for a normalised `column`: 5.0 becomes `5`, and an infinite SNR becomes `clean`."""
    labels = column.cast(pl.String)
    if column.dtype.is_numeric():
        labels = labels.str.strip_suffix(".0").replace("inf", CLEAN)
    return labels.fill_null(MISSING)


def find_levels(requested: Sequence[str], labels: pl.Series, option: str) -> list[str]:
    """Return the level in `labels` for each `requested` name, ignoring case. Errors name `option`.

    >>> find_levels(["US"], pl.Series("accent", ["us", "indian"]), "--where")
    ['us']
    """
    valid_levels = labels.unique().sort()

    def compute_keys(texts: Sequence[str] | pl.Series) -> list[str]:
        return pl.select(compute_level_key(pl.lit(pl.Series(texts, dtype=pl.String)))).to_series().to_list()

    levels_by_key = dict(zip(compute_keys(valid_levels), valid_levels))
    if MISSING in levels_by_key:
        levels_by_key = dict.fromkeys(("", "na", "null", "missing"), MISSING) | levels_by_key
    if (joined_key := compute_keys([",".join(requested)])[0]) in levels_by_key:  # a level name that contains a comma
        return [levels_by_key[joined_key]]
    levels = []
    for name, key in zip(requested, compute_keys(requested)):
        numeric_label = format_labels(normalize_column(pl.Series([name])))[0]
        if (level := levels_by_key.get(key, levels_by_key.get(numeric_label))) is None:
            raise PifaError(
                f"{option}: {labels.name} has no level {name.strip()!r}. {format_choices(name, valid_levels)}"
            )
        levels.append(level)
    return levels


def parse_condition(condition: str) -> tuple[str, str, str]:
    """Split `condition` into its column name, operator and value.

    >>> parse_condition("snr >= 10")
    ('snr', '>=', '10')
    """
    match = _CONDITION_PATTERN.fullmatch(condition)
    if not match:
        raise PifaError(f"--where: {condition!r} is not of the form accent=us,indian or gender!=other or 'snr>10'.")
    return match[1], match[2], match[3].strip("\"'")


def filter_rows(table: pl.DataFrame, conditions: Sequence[str | pl.Expr]) -> pl.DataFrame:
    return table[find_matching_rows(table, conditions)] if conditions else table


def find_matching_rows(table: pl.DataFrame, conditions: Sequence[str | pl.Expr]) -> Ints:
    """Return the indices of the rows that meet all `conditions`. Raise PifaError if there are none."""
    if not all(isinstance(condition, str | pl.Expr) for condition in conditions):
        raise PifaError("--where takes text such as 'snr>10', a mapping, or a polars expression.")
    try:
        predicates = [
            condition if isinstance(condition, pl.Expr) else _evaluate_condition(table, condition)
            for condition in conditions
        ]
        rows = table.select(pl.int_range(pl.len()).filter(*predicates)).to_series()
    except pl.exceptions.PolarsError as error:
        raise PifaError(f"--where: {str(error).splitlines()[0]}") from error
    if rows.is_empty():
        raise PifaError(f"--where: no row matches {' and '.join(map(str, conditions))}.")
    return rows.to_numpy()


def _evaluate_condition(table: pl.DataFrame, condition: str) -> pl.Series:
    name, relation, value = parse_condition(condition)
    column = table[require_column(table, name, "--where")]
    if relation in _INEQUALITY_OPERATORS:
        bound = require_numbers(pl.Series(condition, [value]), "--where")
        is_satisfied: pl.Series = _INEQUALITY_OPERATORS[relation](
            require_numbers(column, f"--where {condition}"), bound
        )
        return is_satisfied.fill_null(False)
    labels = column if column.name == "id" else format_labels(normalize_column(column))
    is_member = labels.is_in(find_levels(value.split(","), labels, "--where"))
    return ~is_member if relation == "!=" else is_member


def merge_levels(table: pl.DataFrame, merges: Mapping[str, Mapping[str, Sequence[str]]]) -> pl.DataFrame:
    for name, merged_levels in merges.items():
        labels = format_labels(normalize_column(table[require_column(table, name, "--merge")]))
        replacements = {
            old_level: new_level
            for new_level, old_levels in merged_levels.items()
            for old_level in find_levels(old_levels, labels, "--merge")
        }
        table = table.with_columns(labels.replace({MISSING: None} | replacements))
    return table
