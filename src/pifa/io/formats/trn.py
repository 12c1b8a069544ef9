"""sclite's trn: `words (id)`."""

import re

import polars as pl

from pifa.io.parsing import markup
from pifa.io.parsing.text_file import TextFile, get_format_suffix

_TRAILING_ID = re.compile(r"\(([^()]+)\)$")


def recognizes(file: TextFile) -> bool:
    if (suffix := get_format_suffix(file.path)) in (".trn", ".csv", ".tsv"):
        return suffix == ".trn"
    lines = [line.strip() for line in file.head if not line.startswith(";")]
    ids = [match[1] for line in lines if (match := _TRAILING_ID.search(line))]
    return len(ids) >= 0.9 * len(lines) and len(set(ids)) > len(ids) / 2 and "\t" not in lines[0].split("(")[0]


def read(file: TextFile) -> pl.DataFrame:
    rows = []
    for line_number, line in file.lines(comment=";;"):
        match = _TRAILING_ID.search(line)
        if not match:
            raise file.create_line_error(
                line_number, "a trn line must end with its id in parentheses, like 'hello world (spk1_001)'."
            )
        try:
            rows.append((match[1].strip().casefold(), markup.encode_sclite_text(line[: match.start()].strip())))
        except ValueError as error:
            raise file.create_line_error(line_number, f"{error}.") from error
    table = pl.DataFrame(rows, schema={"id": pl.String, "text": pl.String}, orient="row")
    # sclite's `-i spu_id`: the speaker is the id up to its first hyphen, or else its first underscore.
    prefixes = [pl.col("id").str.extract(rf"^([^{separator}]+){separator}") for separator in "-_"]
    speaker = table.select(pl.coalesce(prefixes))["id"]
    return table.with_columns(speaker=speaker) if speaker.n_unique() > 1 and not speaker.has_nulls() else table
