"""Parquet, including Hugging Face audio columns: structs of `bytes` and `path`, either of which may be null."""

from pathlib import Path

import polars as pl

from pifa.fingerprint import Content, compute_fingerprint
from pifa.io.formats import Contents
from pifa.io.parsing.text_file import TextFile, get_format_suffix
from pifa.io.tables.columns import ALIASES, normalize_column_name
from pifa.io.write import get_cache_directory, write_bytes

_SUFFIXES_BY_MAGIC_NUMBER = {b"RIFF": ".wav", b"fLaC": ".flac", b"OggS": ".ogg"}


def recognizes(file: TextFile) -> bool:
    return get_format_suffix(file.path) in (".parquet", ".pq")


def read(file: TextFile) -> Contents:
    return Contents(pl.scan_parquet(file.path, glob=False))


def convert_audio_structs(table: pl.LazyFrame, needs_audio: bool) -> pl.LazyFrame:
    """Replace audio structs with paths. If `needs_audio`, write their bytes to files in the cache directory."""
    schema = table.collect_schema()
    has_ids = any(normalize_column_name(name) in ALIASES["id"] for name in schema)
    for name, dtype in schema.items():
        field_names = {field.name for field in dtype.fields} if isinstance(dtype, pl.Struct) else set()
        if "path" not in field_names:
            continue
        path = pl.col(name).struct.field("path").cast(pl.String)
        has_unique_paths = table.select(path.is_not_null().all() & path.is_unique().all()).collect().item()
        if needs_audio and "bytes" in field_names:
            if not has_ids:
                row_numbers = pl.int_range(1, pl.len() + 1).cast(pl.String)
                table = table.with_columns(id=path if has_unique_paths else row_numbers)
            cache_path = pl.col(name).struct.field("bytes").cast(pl.Binary).map_elements(_cache_audio, pl.String)
            table = table.with_columns(pl.coalesce(cache_path, path).alias(name)).collect(engine="streaming").lazy()
        elif has_unique_paths:
            table = table.with_columns(path.alias(name))
        else:
            table = table.drop(name)
    return table


def _cache_audio(audio_bytes: bytes) -> str:
    """Write `audio_bytes` to a content-addressed file in the cache directory, and return its path."""
    suffix = _SUFFIXES_BY_MAGIC_NUMBER.get(audio_bytes[:4], ".mp3")
    path = Path(get_cache_directory(), "audio", compute_fingerprint(Content(audio_bytes))[:32] + suffix).absolute()
    if not path.exists():
        write_bytes(path, audio_bytes)
    return str(path)
