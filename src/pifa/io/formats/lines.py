"""Text without ids, one utterance per line, paired by line number."""

import polars as pl

from pifa.io.parsing.text_file import TextFile


def recognizes(file: TextFile) -> bool:
    return True


def read(file: TextFile) -> pl.DataFrame:
    return pl.DataFrame({"text": file.text.removesuffix("\n").split("\n")} if file.text else None)
