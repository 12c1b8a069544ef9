"""One utterance per line, as `id text`."""

import re

import polars as pl

from pifa.io.parsing.text_file import TextFile

# Letters with digits, `_` or `/`; delimited numbers; a file name; or a zero-padded or long number.
_ID = re.compile(r"(?=.*[A-Za-z])(?=.*[\d_/]).*|\d+([-_/.]\d+){2,}|\d+[-_/]\d+|\w+\.\w{3,4}|0\d+|\d{6,}", re.ASCII)
_NUMERIC_WORD = re.compile(r"[$£€]?\d[\d,.]*(st|nd|rd|th|s|am|pm|%)?[,.:]?")


def recognizes(file: TextFile) -> bool:
    """Return whether at least 90% of the lines start with an unambiguous id. `io.pairing` detects other ids."""
    first_words = [line.split(maxsplit=1)[0] for line in file.head]
    return sum(map(_is_id, first_words)) >= 0.9 * len(first_words)


def _is_id(word: str) -> bool:
    return bool(_ID.fullmatch(word)) and (word.isdigit() or not _NUMERIC_WORD.fullmatch(word))


def read(file: TextFile) -> pl.DataFrame:
    return read_pairs(file, "id", "text")


def read_pairs(file: TextFile, key_column: str, value_column: str) -> pl.DataFrame:
    return split_lines(pl.Series([line for _, line in file.lines()], dtype=pl.String), key_column, value_column)


def split_lines(lines: pl.Series, key_column: str, value_column: str) -> pl.DataFrame:
    pairs = lines.str.extract_groups(r"(?s)^\s*(\S+)\s*(.*)")
    return pairs.struct.rename_fields([key_column, value_column]).struct.unnest()
