"""LibriSpeech: `*.trans.txt` files, and the speaker table."""

import re
from pathlib import Path

import polars as pl

from pifa.io.formats import Contents
from pifa.io.formats.keyed import read_pairs
from pifa.io.parsing.text_file import TextFile


def recognizes(file: TextFile) -> bool:
    return bool(_find_transcripts(file.path)) or (file.path.is_file() and _is_speaker_table(file))


def read(file: TextFile) -> Contents:
    paths = _find_transcripts(file.path)
    return Contents(_read_transcripts(paths, file.encoding) if paths else _read_speakers(file), files=paths)


def _find_transcripts(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.rglob("[!.]*.trans.txt"))
    return [path] if path.name.endswith(".trans.txt") else []


def _read_transcripts(paths: list[Path], encoding: str | None) -> pl.DataFrame:
    tables = [
        read_pairs(TextFile(path, encoding), "id", "text").with_columns(
            speaker=pl.col("id").str.split("-").list.first(),
            audio=pl.lit(f"{path.parent.absolute()}/") + pl.col("id") + ".flac",
        )
        for path in paths
    ]
    return pl.concat(tables)


def _is_speaker_table(file: TextFile) -> bool:
    return any(re.match(r";\s*ID\s*\|\s*SEX\s*\|", line) for line in file.head[:30])


def _read_speakers(file: TextFile) -> pl.DataFrame:
    column_names = ["speaker", "sex", "subset", "minutes", "name"]
    lines = pl.Series([line for _, line in file.lines(comment=";")], dtype=pl.String)
    # The last field is free text, and one speaker's name contains the separator.
    table = lines.str.splitn("|", len(column_names)).struct.rename_fields(column_names).struct.unnest()
    return table.select(pl.all().str.strip_chars())
