"""A recording's transcript as the segments that its file contains: words, captions or turns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from pifa.io.tables.columns import find_present_columns, get_column_or_null


class Segment(NamedTuple):
    """A word, caption or turn. `start` and `end` are in seconds."""

    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None
    confidence: float | None = None


SEGMENT_SCHEMA = pl.Schema(zip(Segment._fields, (pl.String, pl.Float64, pl.Float64, pl.String, pl.Float64)))
# Speaker labels that are unique only within a recording.
_LOCAL_LABEL = r"(?i)^((speaker|spk|spkr)?[ _-]?(\d{1,2}|[a-h])|agent|customer|caller|doctor|patient)$"


def build_segment_table(recordings: Iterable[tuple[str, Iterable[Segment]]]) -> pl.DataFrame:
    """Return a row for each segment of the (name, segments) pairs. A recording with none gets one empty segment."""
    rows = [(name, *segment) for name, segments in recordings for segment in list(segments) or [Segment("")]]
    return pl.DataFrame(rows, schema={"recording": pl.String, **SEGMENT_SCHEMA}, orient="row")


def convert_turns_to_segments(table: pl.DataFrame, text_column: str) -> pl.DataFrame:
    """Return a segment for each row of `table`, whose rows are turns or recordings."""
    start = get_column_or_null(table, "offset", pl.Float64)
    return table.select(
        pl.col("recording" if "recording" in table.columns else "id").alias("recording"),
        *find_present_columns(table, "channel"),
        text=pl.col(text_column).fill_null(""),
        start=start,
        end=start + get_column_or_null(table, "duration", pl.Float64),
        speaker=get_column_or_null(table, "speaker", pl.String),
        confidence=pl.lit(None, pl.Float64),
    )


def sort_segments(segments: pl.DataFrame) -> pl.DataFrame:
    """Sort by recording, and by time within each recording in which no `start` is null."""
    is_timed = pl.col("start").is_not_null().all().over("recording")
    keys = [pl.when(is_timed).then(key) for key in get_time_sort_keys("recording", "speaker", "text")]
    return segments.sort("recording", *keys, maintain_order=True)


def get_time_sort_keys(recording: str, speaker: str, text: str) -> list[pl.Expr]:
    """Return sort keys for `start`, and for ties between speakers. A tie within one speaker keeps the row order."""
    partition = (recording, speaker, "start")
    return [pl.col("start"), pl.col("end").max().over(partition), pl.col(text).first().over(partition)]


def merge_segments_by_recording(segments: pl.DataFrame) -> pl.DataFrame:
    """Return the `id` and `text` of each recording, or of each channel of a recording that has several."""
    return concatenate_segments(add_recording_ids(segments), "id").sort("id")


def add_recording_ids(segments: pl.DataFrame) -> pl.DataFrame:
    """Sort `segments`, and add the `id` that `merge_segments_by_recording` gives to their recording."""
    row_id = pl.col("recording")
    if "channel" in segments.columns:
        is_multichannel = pl.col("channel").n_unique().over("recording") > 1
        row_id = pl.when(is_multichannel).then(pl.concat_str("recording", "channel", separator="_")).otherwise(row_id)
    return sort_segments(segments).with_columns(id=row_id)


def concatenate_segments(segments: pl.DataFrame, key: str) -> pl.DataFrame:
    """Join the `text` for each value of `key`."""
    return segments.group_by(key, maintain_order=True).agg(pl.col("text").str.join(" ").str.strip_chars())


def build_timed_words(segments: pl.DataFrame) -> pl.DataFrame:
    """Return the `row`, `start` and `confidence` of the segment of each word, sorted by `row`."""
    word_counts = segments["text"].str.count_matches(r"\S+").fill_null(0).to_numpy()
    words = segments.select(pl.col("row").cast(pl.Int64), "start", "confidence")
    return words[np.repeat(np.arange(segments.height), word_counts)].sort("row", maintain_order=True)


def convert_segments_to_turns(segments: pl.DataFrame, merge_by_speaker: bool) -> pl.DataFrame:
    """Return a row for each segment or, if `merge_by_speaker`, for each run of consecutive segments by one speaker."""
    turn_index = pl.struct("recording", "speaker").rle_id() if merge_by_speaker else pl.int_range(pl.len())
    table = (
        sort_segments(segments)
        .group_by(turn_index.alias("turn"), maintain_order=True)
        .agg(
            pl.first("recording", "speaker"),
            pl.col("text").str.join(" "),
            offset=pl.min("start"),
            duration=pl.max("end") - pl.min("start"),
        )
    )
    turn_number = pl.int_range(1, pl.len() + 1).over("recording")
    table = table.select(pl.concat_str("recording", turn_number, separator="_").alias("id"), pl.exclude("turn"))
    return table.select(column for column in table if column.count())


def qualify_local_speakers(table: pl.DataFrame, short_labels_are_local: bool) -> pl.DataFrame:
    """Prefix the recording to labels such as `speaker 1`, if any of them occurs in several recordings.

    The original label is retained as `speaker_label`. With `short_labels_are_local`, this also applies to any label of
    under four characters that occurs in several recordings.
    """
    if "speaker" not in table.columns or table["recording"].n_unique() < 2:
        return table
    is_generic = pl.col("speaker").str.contains(_LOCAL_LABEL)
    is_local = is_generic | (short_labels_are_local & (pl.col("speaker").str.len_chars() < 4))
    is_ambiguous = is_local & (pl.col("recording").n_unique().over("speaker") > 1)
    if not table.select(is_ambiguous.any()).item():
        return table
    qualified_label = pl.concat_str("recording", "speaker", separator="_")
    speaker = pl.when(is_generic | is_ambiguous).then(qualified_label).otherwise("speaker")
    return table.with_columns(speaker=speaker, speaker_label="speaker")
