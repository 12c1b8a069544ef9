"""Chunked conversion to Parquet of text tables whose parsing would need several times their size in memory."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from pifa.io.formats.delimited import SEPARATORS
from pifa.io.parsing.text_file import TextFile
from pifa.io.tables.columns import count_column_names
from pifa.io.write import write_atomically
from pifa.parallel import track_progress

CHUNK_BYTES = 32_000_000
_MAX_QUOTED_LINES = 1000


def read_chunk_header(path: Path) -> bytes | None:
    """Return the prefix of each chunk: the header line, or b"" for JSON lines. Return None to read `path` whole."""
    if (
        path.suffix.lower() not in (".csv", ".tsv", ".jsonl", ".json")
        or not path.is_file()
        or path.stat().st_size < 4 * CHUNK_BYTES
    ):
        return None
    with path.open("rb") as file:
        first_line = file.readline(100_000)
    if b"\0" in first_line or not first_line.endswith(b"\n"):  # UTF-16, or no line breaks to split at
        return None
    if path.suffix.lower().startswith(".json"):
        return b"" if re.fullmatch(rb"\W{0,3}\{.*\}\s*", first_line) else None
    cells = re.split(f"[{SEPARATORS}]", first_line.decode(errors="replace"))
    return first_line if count_column_names(cells) > 1 else None


def scan_in_chunks(
    file: TextFile, header: bytes, parse_chunk: Callable[[TextFile], pl.DataFrame], temporary_directory: Path
) -> pl.LazyFrame:
    """Write each parsed chunk of `file` to Parquet in `temporary_directory`, and return a lazy scan of them all."""
    chunk_count = file.path.stat().st_size // CHUNK_BYTES + 1
    scans = []
    for index, chunk in enumerate(track_progress(_iterate_chunks(file, header), "Reading", chunk_count)):
        table = parse_chunk(chunk)
        parquet_path = temporary_directory / f"{index}.parquet"
        with write_atomically(parquet_path) as temporary_path:
            table.write_parquet(temporary_path, compression="lz4")
        scans.append(pl.scan_parquet(parquet_path))
    return pl.concat(scans, how="diagonal_relaxed")


def _iterate_chunks(file: TextFile, header: bytes) -> Iterator[TextFile]:
    encoding = file.encoding
    line_offset = 0
    with file.path.open("rb") as stream:
        stream.seek(len(header))
        while lines := stream.readlines(CHUNK_BYTES):
            # A quoted cell can contain line breaks. A quote still open after _MAX_QUOTED_LINES is treated as literal.
            quote_count = sum(line.count(b'"') for line in lines) if header else 0
            for _ in range(_MAX_QUOTED_LINES):
                if quote_count % 2 == 0:
                    break
                lines.append(stream.readline())
                quote_count += lines[-1].count(b'"')
            chunk = TextFile(file.path, encoding, file.column_names, header + b"".join(lines), line_offset)
            yield chunk
            encoding = None if chunk.decoded.encoding == "ascii" else chunk.decoded.encoding
            line_offset += len(lines)
