"""Applying a metric or a cause to a corpus."""

from dataclasses import replace

import polars as pl

from pifa.errors import PifaError
from pifa.io.corpus import Corpus
from pifa.io.tables.columns import COUNT_COLUMNS, EDIT_COLUMNS, SPEAKER_AGNOSTIC_ERRORS_COLUMN, find_present_columns
from pifa.metrics.meeting import MeetingMetric
from pifa.metrics.metric import Metric, MetricInput
from pifa.scoring.counting import count_operations
from pifa.scoring.metric_info import MetricInfo
from pifa.scoring.scored import Scored
from pifa.scoring.scorer import Scorer
from pifa.scoring.spec import DEFAULT_METRIC

_MAX_COUNT = 10**9  # for one row, so that no sum overflows a 64-bit integer


def add_recording_counts(corpus: Corpus, metric: Metric, scorer: Scorer) -> Corpus:
    """Return `corpus` with the count columns of a `metric` that needs whole recordings."""
    counts = _compute_valid_counts(metric, MetricInput(corpus, scorer))
    return corpus.replace_table(_replace_counts(corpus.table, counts))


def apply_metric(metric: Metric, inputs: MetricInput) -> Scored:
    """Score `inputs`. If `metric` needs whole recordings, `inputs` must have the counts of `add_recording_counts`."""
    token_scores = inputs.token_scores
    if metric.name == DEFAULT_METRIC:
        return token_scores
    if metric.needs_whole_recordings:
        counts = inputs.corpus.table.select(find_present_columns(inputs.corpus.table, *COUNT_COLUMNS))
    else:
        counts = _compute_valid_counts(metric, inputs)
    if isinstance(metric, MeetingMetric) and metric.penalizes_speakers:
        counts = counts.with_columns(token_scores.table["errors"].alias(SPEAKER_AGNOSTIC_ERRORS_COLUMN))
    corpus = token_scores.corpus.replace_table(_replace_counts(token_scores.table, counts))
    return Scored(corpus, replace(metric.spec, cause=None).signature, metric.describe_rate(token_scores.unit))


def select_cause(scored: Scored, cause: str) -> Scored:
    """Return `scored` with only the errors of `cause` in its counts."""
    diagnosis = scored.diagnosis
    if requirement := diagnosis.undetectable_causes.get(cause):
        raise PifaError(f"--cause {cause} cannot be detected in this data. It needs {requirement}.")
    counts = count_operations(diagnosis.errors.filter(cause=cause), scored.table.height)
    corpus = scored.corpus.replace_table(scored.table.with_columns(counts))
    spec = replace(scored.require_aligned().scorer.spec, cause=cause)
    return Scored(corpus, spec.signature, describe_cause_rate(scored.metric, cause))


def describe_cause_rate(metric: MetricInfo, cause: str) -> MetricInfo:
    return replace(metric, label=f"rate of '{cause}' errors")


def _replace_counts(table: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
    return table.drop(COUNT_COLUMNS, strict=False).with_columns(counts)


def _compute_valid_counts(metric: Metric, inputs: MetricInput) -> pl.DataFrame:
    """Return the validated counts of `metric`. A column whose values are all integral has an integer type."""
    try:
        counts = metric.compute_counts(inputs)
    except SystemExit as error:
        raise PifaError(f"--metric {metric.name}: compute_counts raised {error!r}.") from error
    row_count = inputs.corpus.table.height
    if (
        not isinstance(counts, pl.DataFrame)
        or not {"errors", "length"} <= set(counts.columns)
        or counts.height != row_count
    ):
        raise PifaError(
            f"--metric {metric.name}: compute_counts must return a polars frame of {row_count:,} rows, with the "
            "columns errors and length."
        )
    has_edit_counts = set(EDIT_COLUMNS) <= set(counts.columns)
    columns = []
    for column in counts.select(COUNT_COLUMNS if has_edit_counts else ["length", "errors"]):
        is_numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
        numbers = column.cast(pl.Float64) if is_numeric else column.clear(row_count).cast(pl.Float64)
        is_invalid = ~(numbers.is_finite() & (numbers >= 0)).fill_null(False)
        if is_invalid.any():
            raise PifaError(
                f"--metric {metric.name}: {column.name} must be a finite number of at least 0, got "
                f"{column.filter(is_invalid)[0]!r}."
            )
        if (is_too_large := numbers > _MAX_COUNT).any():
            raise PifaError(
                f"--metric: {column.name} must be at most {_MAX_COUNT:,} for each utterance, got "
                f"{column.filter(is_too_large)[0]!r}."
            )
        columns.append(numbers.cast(pl.Int64) if (numbers % 1 == 0).all() else numbers)
    return pl.DataFrame(columns)
