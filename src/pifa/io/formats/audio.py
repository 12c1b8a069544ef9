"""Directories of audio files, and tables whose rows are segments of recordings."""

from glob import glob
from pathlib import Path

import polars as pl

from pifa.errors import PifaError
from pifa.io.parsing.text_file import TextFile
from pifa.io.tables.columns import AUDIO_SUFFIXES, normalize_column_name
from pifa.io.tables.values import require_numbers

MIX_CACHE_NAME = ".pifa-mix"
_START_ALIASES = ("start", "start_time", "start_s", "start_sec", "begin")
_END_ALIASES = ("end", "end_time", "end_s", "end_sec", "stop")
_CHANNEL_LABEL_PAIRS = (("0", "1"), ("1", "2"), ("a", "b"), ("l", "r"), ("left", "right"))


def recognizes(file: TextFile) -> bool:
    return bool(find_audio_files(file.path))


def read(file: TextFile) -> pl.DataFrame:
    base_directory = file.path if file.path.is_dir() else file.path.parent
    return pl.DataFrame(
        {"audio": [path.relative_to(base_directory).as_posix() for path in find_audio_files(file.path)]}
    )


def find_audio_files(root: Path) -> list[Path]:
    """Return the audio files under `root`, or `root` itself if it is an audio file.

    Symbolic links are followed. Hidden files, and subdirectories that `pifa mix` wrote, are excluded.
    """
    if not root.is_dir():
        return [root] if root.suffix.lower() in AUDIO_SUFFIXES else []
    mix_directories = {cache_path.parent for cache_path in root.glob(f"*/**/{MIX_CACHE_NAME}")}
    paths = sorted(root / name for name in glob("**", root_dir=root, recursive=True))  # noqa: PTH207
    audio_paths = [
        path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES and mix_directories.isdisjoint(path.parents)
    ]
    for path in map(str, audio_paths):
        if path.encode(errors="replace").decode() != path:
            raise PifaError(f"{path!a}: its name is not UTF-8. Rename it.")
    return audio_paths


def _find_column(table: pl.DataFrame, *aliases: str) -> str | None:
    """Return the column whose normalised name is the earliest of `aliases`, or None."""
    columns = {normalize_column_name(name): name for name in table.columns}
    return next((columns[alias] for alias in aliases if alias in columns), None)


def add_offset_and_duration(table: pl.DataFrame) -> pl.DataFrame:
    """Add `offset` and `duration` if `table` has start and end columns in seconds."""
    start_column = _find_column(table, *_START_ALIASES)
    end_column = _find_column(table, *_END_ALIASES)
    if not start_column or not end_column or "offset" in table.columns:
        return table
    start, end = (table[name].cast(pl.Float64, strict=False) for name in (start_column, end_column))
    return table.with_columns(offset=start, duration=end - start) if start.count() else table


def add_segment_columns(table: pl.DataFrame, ids_are_paths: bool) -> pl.DataFrame:
    """Derive `offset`, `duration` and `audio_channel` from columns that distinguish rows with the same `audio`.

    If the start, end and channel columns do not vary within a file, they describe the source recording from which
    each clip was extracted, and are ignored.
    """
    if "audio" not in table.columns:
        return table
    start_column = _find_column(table, *_START_ALIASES)
    end_column = _find_column(table, *_END_ALIASES)
    channel_column = _find_column(table, "channel")
    has_length = end_column or _find_column(table, "duration")

    if start_column and has_length and "offset" not in table.columns and _is_varying_within_file(table, start_column):
        offset = require_numbers(table[start_column], "A segment")
        table = table.with_columns(offset=offset)
        if end_column:
            table = table.with_columns(duration=require_numbers(table[end_column], "A segment") - offset)
        if ids_are_paths:
            table = table.with_columns(id=pl.concat_str("id", "offset", separator="@"))
    if channel_column and "audio_channel" not in table.columns and _is_varying_within_file(table, channel_column):
        channel_labels = table[channel_column].cast(pl.String).str.to_lowercase()
        for label_pair in _CHANNEL_LABEL_PAIRS:
            if set(channel_labels) == set(label_pair):
                table = table.with_columns(audio_channel=channel_labels.replace_strict(label_pair, (0, 1)))
                if ids_are_paths:
                    table = table.with_columns(id=pl.concat_str("id", channel_labels, separator="#"))
    return table


def _is_varying_within_file(table: pl.DataFrame, column: str) -> bool:
    return table.n_unique(["audio", column]) > table.n_unique("audio")
