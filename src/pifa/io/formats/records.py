"""JSON and JSON Lines, including NeMo, Open ASR Leaderboard and Hugging Face manifests."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from pifa.errors import PifaError
from pifa.io.parsing.nesting import check_json_nesting
from pifa.io.parsing.text_file import TextFile, get_format_suffix
from pifa.io.tables.columns import (
    DECODING_TIME_COLUMNS,
    RECOGNIZED_COLUMNS,
    find_present_columns,
    normalize_column_name,
)

type Record = dict[str, Any]

# Numbers are decoded as strings, so that the ids 1.10 and 1.1 remain distinct.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_DOCUMENT_SEPARATOR = re.compile(r"[\s,]*")


def recognizes(file: TextFile) -> bool:
    if get_format_suffix(file.path) in (".json", ".jsonl", ".ndjson"):
        return True
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', file.text[:1000]))


def read(file: TextFile) -> pl.DataFrame:
    table = to_table(_parse_records(file))
    return _merge_chunks(table) if {"parent_id", "chunk_index", "text", "pred_text"} <= set(table.columns) else table


def _merge_chunks(table: pl.DataFrame) -> pl.DataFrame:
    """Merge the Open ASR Leaderboard's chunks of each long recording, which all repeat the full reference."""
    recording_id = pl.coalesce("parent_id", pl.int_range(pl.len()).cast(pl.String))
    chunk_index = pl.col("chunk_index").cast(pl.Float64, strict=False)
    chunks = table.drop("id", "audio_filepath", strict=False).with_columns(id=recording_id)
    chunks = chunks.sort(chunk_index, maintain_order=True)
    time_columns = find_present_columns(table, "duration", *DECODING_TIME_COLUMNS)
    return chunks.group_by("id", maintain_order=True).agg(
        pl.when(pl.col("text").n_unique() == 1).then(pl.first("text")).otherwise(pl.col("text").str.join(" ")),
        pl.col("pred_text").str.join(" "),
        pl.col(time_columns).cast(pl.Float64, strict=False).sum(),
        pl.exclude("text", "pred_text", "parent_id", "chunk_index", *time_columns).first(),
    )


def parse_documents(file: TextFile) -> Iterator[Any]:
    """Yield each top-level JSON value in `file`, regardless of line breaks."""
    text = file.text
    check_json_nesting(text, file.path)
    offset = 0
    while (separator := _DOCUMENT_SEPARATOR.match(text, offset)) and separator.end() < len(text):
        try:
            document, offset = _DECODER.raw_decode(text, separator.end())
        except json.JSONDecodeError as error:
            raise file.create_line_error(
                error.lineno, f"not valid JSON ({error.msg}). Correct or remove the line."
            ) from error
        yield document


def _parse_records(file: TextFile) -> list[Record]:
    documents = list(parse_documents(file))
    rows = _extract_rows(documents[0]) if len(documents) == 1 else documents
    if not all(isinstance(row, dict) for row in rows):
        raise PifaError(f'{file.path}: expected one JSON object per utterance, like {{"id": ..., "text": ...}}.')
    return rows


def _extract_rows(document: Any) -> list[Any]:
    """Return the rows of `document`: a list, a list under a key, an object of columns, or an object keyed by id."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    has_column_names = any(normalize_column_name(key) in RECOGNIZED_COLUMNS for key in document)
    tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(tables) == 1 and not {"supervisions", "text"} & set(document):
        return tables[0]
    if has_column_names and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row)) for row in zip(*values)]
    if has_column_names:
        return [document]
    return [{"id": key} | (row if isinstance(row, dict) else {"text": row}) for key, row in document.items()]


def to_table(rows: list[Record]) -> pl.DataFrame:
    """Convert `rows` to a table with one column per key, flattening nested objects."""
    columns: dict[str, pl.Series] = {}
    distinct_key_tuples = dict.fromkeys(map(tuple, rows))
    keys = dict.fromkeys(key for row_keys in distinct_key_tuples for key in row_keys)
    for key in keys:
        values = [row.get(key) for row in rows]
        value_types = set(map(type, values)) - {type(None)}
        if dict in value_types:
            nested_table = to_table([value if isinstance(value, dict) else {} for value in values])
            for column in nested_table:
                has_name_collision = column.name in keys or column.name in columns
                columns[f"{key}.{column.name}" if has_name_collision else column.name] = column
        elif list in value_types:
            lists = [value if isinstance(value, list) else [value] for value in values]
            texts = [[item for item in items if isinstance(item, str)] for items in lists]
            columns[key] = pl.Series(texts, dtype=pl.List(pl.String))
        else:
            columns[key] = _to_string_column(values)
    return pl.DataFrame(columns)


def _to_string_column(values: list[Any]) -> pl.Series:
    try:
        return pl.Series(values, dtype=pl.String)
    except TypeError, UnicodeError:  # `values` contains a boolean or an unpaired surrogate
        texts = [json.dumps(value) if isinstance(value, bool) else value for value in values]
        return pl.Series([text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)
