"""icefall's `recogs-*.txt`: a `ref=` and a `hyp=` line for each id."""

import ast
import re

import polars as pl

from pifa.errors import PifaError
from pifa.io.parsing.text_file import TextFile

_LINE = re.compile(r"(.+?):\s+(ref|hyp|timestamp_ref|timestamp_hyp)=(.*)")
_QUOTED_WORD = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_SCHEMA = dict.fromkeys(("id", "ref", "hyp"), pl.String)


def recognizes(file: TextFile) -> bool:
    return bool(_LINE.fullmatch(file.head[0][:1000]))


def read(file: TextFile) -> pl.DataFrame:
    rows: list[dict[str, str]] = []
    for line_number, line in file.lines():
        match = _LINE.fullmatch(line)
        if not match:
            raise file.create_line_error(line_number, "expected 'ID:<TAB>ref=[...]' or 'ID:<TAB>hyp=[...]'.")
        utterance_id, field, raw_value = match.groups()
        if field.startswith("timestamp"):
            continue
        if not rows or rows[-1]["id"] != utterance_id or field in rows[-1]:
            rows.append({"id": utterance_id})
        try:
            rows[-1][field] = _parse_text(raw_value)
        except (SyntaxError, ValueError) as error:
            raise file.create_line_error(line_number, f"{field}= is not a valid list of quoted words.") from error
    for row in rows:
        if len(row) < len(_SCHEMA):
            raise PifaError(
                f"{file.path}: {row['id']!r} requires both a ref= and a hyp= line. "
                "Check that the file is not truncated."
            )
    return pl.DataFrame(rows, schema=_SCHEMA)


def _parse_text(raw_value: str) -> str:
    """Return the text in `raw_value`, which is plain text or a Python list of words."""
    if not raw_value.startswith("["):
        return raw_value
    if not re.fullmatch(r"\[[\s,]*\]", _QUOTED_WORD.sub("", raw_value)):
        raise ValueError(raw_value)
    return " ".join(ast.literal_eval(word) if "\\" in word else word[1:-1] for word in _QUOTED_WORD.findall(raw_value))
