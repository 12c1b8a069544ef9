"""Input formats, one per module. Each parses a file or directory into a table with conventional column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import polars as pl

from pifa.io.parsing.text_file import TextFile
from pifa.notes import Note
from pifa.registry import Registry


@dataclass(frozen=True)
class Contents:
    """The result of parsing one input.

    `segments` holds complete recordings in the file's segmentation. `files` lists any additional files that were read.
    `entities` has the `id` of a row, and a `term` in its text with that term's `class`.
    """

    table: pl.DataFrame | pl.LazyFrame
    segments: pl.DataFrame | None = None
    notes: Sequence[Note] = ()
    files: Sequence[Path] = ()
    entities: pl.DataFrame | None = None


class Format(Protocol):
    """A module or an object that detects and parses one format."""

    def recognizes(self, file: TextFile) -> bool: ...
    def read(self, file: TextFile) -> Contents | pl.DataFrame: ...


# In detection order. Plug-in formats are tried after the first two directory formats, and before the text formats.
DIRECTORY_FORMATS = ("kaldi", "librispeech", "nlp", "stm", "ctm", "transcripts", "audio")
BINARY_FORMATS = ("parquet", "spreadsheet", "audio")
TEXT_FORMATS = (
    "lhotse",
    "seglst",
    "transcripts",
    "json",
    "kaldi",
    "stm",
    "ctm",
    "nlp",
    "librispeech",
    "icefall",
    "fleurs",
    "trn",
)
FALLBACK_FORMATS = ("table", "keyed", "lines")

FORMATS_WITH_HEADERS = ("table", "csv", "tsv", "json", "parquet", "spreadsheet", "frame")
# Formats that distinguish a null reference, which is missing, from an empty one, which is silence.
FORMATS_WITH_NULLS = ("json", "parquet", "frame", "lhotse")

# Formats whose module name differs from the format name.
_MODULE_NAMES = {"json": "records", "table": "delimited", "csv": "delimited", "tsv": "delimited"}
FORMATS = Registry[Format](
    "pifa.formats",
    {
        name: f"{__name__}.{_MODULE_NAMES.get(name, name)}"
        for name in (*DIRECTORY_FORMATS, *BINARY_FORMATS, *TEXT_FORMATS, *FALLBACK_FORMATS, *_MODULE_NAMES)
    },
)
