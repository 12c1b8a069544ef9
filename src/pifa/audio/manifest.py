"""Conversion of manifest rows to clips, parallel work on the clips, and reporting of failed rows."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from string.templatelib import Template

import polars as pl

from pifa.audio.files import Clip
from pifa.audio.level import LevelMethod
from pifa.audio.measure import REVISION, Measurements, measure_clip
from pifa.errors import ItemError, PifaError
from pifa.fingerprint import compute_fingerprint
from pifa.formatting import format_count, format_list, shorten_id
from pifa.io.tables.columns import find_present_columns, get_column_or_null
from pifa.io.tables.values import require_numbers
from pifa.io.write import get_cache_directory
from pifa.notes import Note
from pifa.parallel import Workers
from pifa.result_cache import ResultCache, create_batch_function

# The properties that require voice activity detection.
VAD_PROPERTIES = ("snr", "snr_reliable", "articulation_rate", "pause_share")
_MAP_BATCH_SIZE = 200
_MEASURE_BATCH_SIZE = 16


def build_clips(table: pl.DataFrame, allow_commands: bool = False) -> list[Clip]:
    if "audio" not in table.columns:
        raise PifaError(
            f"There are no audio paths among {format_list(table.columns, 20)}. Specify --column audio=NAME."
        )
    time_columns = [
        require_numbers(table[name], "A segment") for name in find_present_columns(table, "offset", "duration")
    ]
    segment_columns = time_columns if "offset" in table.columns else []
    table = table.with_columns(segment_columns)
    rows = table.select(
        "audio",
        get_column_or_null(table, "offset", pl.Float64).alias("offset"),
        get_column_or_null(table, "duration", pl.Float64).alias("duration"),
        channel="audio_channel" if "audio_channel" in table.columns else None,
    )
    return [
        Clip.from_manifest_values(path, offset, duration, channel, allow_commands)
        for path, offset, duration, channel in rows.iter_rows()
    ]


def map_clips[R](function: Callable[[Clip], R], clips: Sequence[Clip], workers: Workers) -> list[R | ItemError]:
    """Apply an inexpensive `function` to `clips` in threads, and return each clip's result or ItemError."""
    batches = list(batched(clips, _MAP_BATCH_SIZE))
    return [result for batch in workers.map(create_batch_function(function), batches, "threads") for result in batch]


def read_durations(clips: Sequence[Clip], workers: Workers) -> list[float]:
    """Return each clip's duration in seconds, or 0 if it cannot be opened."""
    infos = map_clips(Clip.read_info, clips, workers)
    return [0 if isinstance(info, ItemError) else info.frame_count / info.sampling_rate for info in infos]


def measure_clips(
    clips: Sequence[Clip], level_method: LevelMethod, use_vad: bool, workers: Workers
) -> list[Measurements | ItemError]:
    """Return each clip's `measure_clip` result or ItemError. Results are cached in the user's cache directory."""
    key_by_clip = {
        clip: compute_fingerprint(REVISION, clip.identity, level_method, use_vad) for clip in dict.fromkeys(clips)
    }
    clip_by_key = {key: clip for clip, key in key_by_clip.items()}
    measure_batch = create_batch_function(partial(measure_clip, level_method=level_method, use_vad=use_vad))
    result_cache = ResultCache[Measurements](get_cache_directory() / "measures.sqlite", workers, "Measuring")
    results = result_cache.get_or_compute(measure_batch, clip_by_key, _MEASURE_BATCH_SIZE)
    return [results[key_by_clip[clip]] for clip in clips]


def split_failures[R](
    table: pl.DataFrame, results: Sequence[R | ItemError]
) -> tuple[pl.DataFrame, list[R], pl.DataFrame]:
    """Return the rows of `table` that succeeded, their `results`, and the `id` and `cause` of each failure."""
    is_failure = pl.Series([isinstance(result, ItemError) for result in results], dtype=pl.Boolean)
    causes = pl.Series([str(result) for result in results if isinstance(result, ItemError)], dtype=pl.String)
    failures = table.filter(is_failure).select("id", cause=causes).unique(maintain_order=True)
    if is_failure.all():
        raise PifaError(f"No clip could be used. The first, {failures['id'][0]!r}: {failures['cause'][0]}.")
    successful_results = [result for result in results if not isinstance(result, ItemError)]
    return table.filter(~is_failure), successful_results, failures


def build_failure_notes(failures: pl.DataFrame, consequence: Template) -> list[Note]:
    if failures.is_empty():
        return []
    examples = tuple(f"{shorten_id(utterance_id)}: {cause}" for utterance_id, cause in failures.head(3).rows())
    return [
        Note(
            "failed-clips",
            t"{format_count(failures.height, 'clip'):public} failed, and {consequence}.",
            examples=examples,
        )
    ]
