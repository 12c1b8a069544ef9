"""FLEURS: seven tab-separated columns, without header or quoting. The first identifies the sentence, not the clip."""

import re

import polars as pl

from pifa.io.parsing.text_file import TextFile

_LINE = re.compile(r"(\d+)\t([^\t]+\.wav)\t([^\t]*)\t([^\t]*)\t[^\t]*\t(\d+)\t([A-Za-z]*)\s*")
_SAMPLING_RATE = 16_000


def recognizes(file: TextFile) -> bool:
    return bool(_LINE.fullmatch(file.head[0]))


def read(file: TextFile) -> pl.DataFrame:
    rows = []
    for line_number, line in file.lines():
        if not (match := _LINE.fullmatch(line)):
            raise file.create_line_error(line_number, "expected the seven tab-separated columns of FLEURS.")
        sentence_id, audio_path, text, _, sample_count, gender = match.groups()
        rows.append((audio_path, text, sentence_id, int(sample_count) / _SAMPLING_RATE, gender))
    return pl.DataFrame(rows, schema=["audio", "text", "prompt", "duration", "gender"], orient="row")
