"""SegLST, the JSON of CHiME and meeteval: a list of segments with `session_id`, `speaker` and `words`."""

import polars as pl

from pifa.errors import PifaError
from pifa.io.formats import Contents, records
from pifa.io.parsing.text_file import TextFile, get_format_suffix
from pifa.io.tables.segments import SEGMENT_SCHEMA, convert_segments_to_turns, qualify_local_speakers, sort_segments

_COLUMNS_BY_KEY = {"session_id": "recording", "words": "text", "start_time": "start", "end_time": "end"}


def recognizes(file: TextFile) -> bool:
    if file.path.is_dir() or get_format_suffix(file.path) not in (".json", ".seglst"):
        return False
    prefix = file.text[:20_000]
    has_seglst_keys = '"session_id"' in prefix and '"words"' in prefix and '"hyp' not in prefix
    return has_seglst_keys and prefix.lstrip().startswith("[")


def read(file: TextFile) -> Contents:
    table = records.read(file).rename(_COLUMNS_BY_KEY, strict=False)
    table = table.with_columns(pl.lit(None).alias(name) for name in SEGMENT_SCHEMA if name not in table.columns)
    try:
        table = sort_segments(table.cast(SEGMENT_SCHEMA).with_columns(pl.col("text").fill_null("")))
    except pl.exceptions.InvalidOperationError as error:
        raise PifaError(f"{file.path}: start_time and end_time must be seconds, and words must be a string.") from error
    segments = table.select("recording", *SEGMENT_SCHEMA)
    turn_table = convert_segments_to_turns(table, merge_by_speaker=False)
    metadata = table.drop(*segments.columns, *turn_table.columns, strict=False)
    return Contents(qualify_local_speakers(turn_table.with_columns(metadata), short_labels_are_local=False), segments)
