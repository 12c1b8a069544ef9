"""Automatic selection of factors: the metadata columns, excluding any that are derived from the outcome."""

import re

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import shorten_id
from pifa.io.tables.columns import (
    ALIASES,
    COUNT_COLUMNS,
    EXPERIMENT_LAYOUT_COLUMNS,
    SPEAKER_AGNOSTIC_ERRORS_COLUMN,
    STORED_SCORING_COLUMNS,
    get_utterance_key,
    normalize_column_name,
)
from pifa.io.tables.row_selection import sample_distinct_rows
from pifa.io.tables.values import normalize_column
from pifa.notes import ItemList, Note
from pifa.study.factors import MAX_DISCRETE_VALUES

_MAX_AUTOMATIC_LEVELS = 50
_RESERVED_COLUMNS = (
    *("id", "ref", "hyp", "other_refs", "system", "speaker", "audio", "offset", "value", *STORED_SCORING_COLUMNS),
    *("audio_channel", "recording", "prompt", SPEAKER_AGNOSTIC_ERRORS_COLUMN, *EXPERIMENT_LAYOUT_COLUMNS),
    *("source", "group", "design", "condition", "gain", "snr_achieved", "snr_reliable", *COUNT_COLUMNS),
)
_OUTCOME_PATTERN = re.compile(
    r"(^|_)([wcmst]er|wil|wip|err(or)?s?|conf(idence)?s?|scores?|log_?probs?|probs?|probability|loss|acc(uracy)?|hits|"
    r"exact|correct|ins|del|sub|hyp|pred(icted|iction)?|detected|compression|perplexity|entropy|rtfx?|latency|time|bleu)(_|$)"
)
_ROW_LABEL_PATTERN = re.compile(r"(unnamed|column)_?\d+|index|idx|row|.*_id|name")
_MAX_SAMPLE_ROWS = 100
_MIN_DISTINCT_OUTCOMES = 30


def select_factors(table: pl.DataFrame) -> tuple[list[str], list[Note]]:
    """Return the names of the columns to use as factors, and a note with the reason for each exclusion."""
    names = [name for name in table.columns if name not in _RESERVED_COLUMNS]
    names = [name for name in names if normalize_column_name(name) not in (*ALIASES["recording"], *ALIASES["prompt"])]
    if (
        sum(normalize_column_name(name) in ALIASES["language"] for name in names) > 1
    ):  # `language` duplicates a user's column
        names.remove("language")
    reasons = {name: _find_exclusion_reason(table, name) for name in names}
    selected = [name for name, reason in reasons.items() if not reason]
    excluded = [t"{name:factor} ({reason:public})" for name, reason in reasons.items() if reason]
    message = t"Factors taken: {ItemList(selected, 30):factor}." if selected else t"Factors taken: none."
    if excluded:
        message += t" Left out: {ItemList(excluded, 12)}."
    notes = [Note("factors-guessed", t"{message} Choose with --factors.", "guess")] if names else []
    return selected, notes


def _find_exclusion_reason(table: pl.DataFrame, name: str) -> str | None:
    if _OUTCOME_PATTERN.search(normalize_column_name(name)):
        return "comes from the recogniser"
    if _ROW_LABEL_PATTERN.fullmatch(normalize_column_name(name)) and table[name].n_unique() > MAX_DISCRETE_VALUES:
        return "a label"
    try:
        column = normalize_column(table[name])
    except PifaError:
        return "unclear values"
    distinct_count = column.drop_nulls().n_unique()
    if distinct_count < 2:
        return "does not vary"
    if not column.dtype.is_numeric() and distinct_count > min(_MAX_AUTOMATIC_LEVELS, max(2, table.height / 2)):
        return "too many values"
    if column.dtype == pl.String and "ref" in table.columns and _is_reference_copy(column, table["ref"]):
        return "a copy of the text"
    if column.dtype == pl.String and any(shorten_id(value) != value for value in column.drop_nulls().unique()):
        return "a path"
    if "errors" in table.columns and (_is_system_dependent(table, column) or _is_derived_from_outcome(table, column)):
        return "comes from the recogniser"
    return None


def _is_reference_copy(column: pl.Series, references: pl.Series) -> bool:
    pairs = pl.DataFrame({"value": column, "ref": references})
    sample = sample_distinct_rows(pairs, pairs.columns, _MAX_SAMPLE_ROWS)
    values, refs = (texts.str.to_lowercase().str.replace_all(r"\W+", "") for texts in sample)
    return bool((values == refs).sum() > 0.8 * sample.height)


def _is_system_dependent(table: pl.DataFrame, column: pl.Series) -> bool:
    utterances = table.select(get_utterance_key(table))
    return table["system"].n_unique() > 1 and utterances.with_columns(value=column).n_unique() > utterances.n_unique()


def _is_derived_from_outcome(table: pl.DataFrame, column: pl.Series) -> bool:
    """Return whether `column` is a function of the error count or rate, as a score or a pass/fail flag is.

    A large effect alone never excludes a factor: its levels' outcome ranges may be far apart, but they are not
    contiguous.
    """
    rows = table.select("errors", "length").with_columns(value=column).filter(pl.col("length") > 0).drop_nulls()
    for outcome in (pl.col("errors"), pl.col("errors") / pl.col("length")):
        distinct_outcomes = rows.select(outcome.unique()).to_series()
        if len(distinct_outcomes) < _MIN_DISTINCT_OUTCOMES:
            continue
        # Rounding the column may merge adjacent outcomes, but it cannot make their ranges overlap.
        outcome_ranges = rows.group_by("value").agg(low=outcome.min(), high=outcome.max()).sort("low")
        gaps = outcome_ranges.select(pl.col("low") - pl.col("high").shift()).to_series().drop_nulls()
        is_function = (gaps >= -1e-9).all() and len(gaps) < rows.height / 2
        is_monotonic = (
            column.dtype.is_numeric() and abs(rows.select(pl.corr("value", outcome, method="spearman")).item()) > 0.999
        )
        if is_monotonic or (is_function and (gaps < rows.select(outcome.std() / 4).item()).any()):
            return True
    return False
