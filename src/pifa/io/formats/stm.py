"""sclite's stm: `recording channel speaker start end <labels> words`."""

import re

import polars as pl

from pifa.io.formats import Contents
from pifa.io.parsing import markup
from pifa.io.parsing.text_file import TextFile, find_files_by_suffix
from pifa.io.tables.segments import convert_turns_to_segments, qualify_local_speakers

_TIME = r"-?(?:\d+\.?\d*|\.\d+)"
_LINE = re.compile(rf"(\S+)\s+(\S+)\s+(\S+)\s+({_TIME})\s+({_TIME})(?:\s+<([^<>]*)>)?(?:\s+(.*))?")
_LABEL_DEFINITION = re.compile(r'^;;\s*(CATEGORY|LABEL)\s+"([^"]*)"\s+"([^"]*)"', re.MULTILINE)
_IGNORE_MARKER = re.compile(r"(?i)ignore_?time_?segment_?in_?scoring")


def recognizes(file: TextFile) -> bool:
    return bool(find_files_by_suffix(file.path, ".stm"))


def read(file: TextFile) -> Contents:
    paths = find_files_by_suffix(file.path, ".stm") if file.path.is_dir() else []
    files = [TextFile(path, file.encoding) for path in paths] or [file]
    table = pl.concat(map(_read_turns, files), how="diagonal_relaxed")
    if table.is_empty():
        return Contents(table)
    segments = convert_turns_to_segments(table.filter(~pl.col("ignored")), "text")
    return Contents(qualify_local_speakers(table, short_labels_are_local=False), segments, files=paths)


def _read_turns(file: TextFile) -> pl.DataFrame:
    definitions = _parse_label_definitions(file.text)
    rows = []
    for line_number, line in file.lines(comment=";;"):
        match = _LINE.fullmatch(line)
        if not match:
            raise file.create_line_error(line_number, "expected 'RECORDING CHANNEL SPEAKER START END <LABELS> words'.")
        recording, channel, speaker, start, end, labels, words = match.groups(default="")
        try:
            text = markup.encode_sclite_text(words)
        except ValueError as error:
            raise file.create_line_error(line_number, f"{error}.") from error
        row = {
            "id": f"{recording}_{channel}_{start}_{end}",
            "recording": recording,
            "channel": channel,
            "speaker": speaker,
            "text": text,
            "offset": float(start),
            "duration": float(end) - float(start),
            "ignored": bool(_IGNORE_MARKER.search(words)),
        }
        rows.append(row | _parse_factors(labels, definitions))
    table = pl.DataFrame(rows, infer_schema_length=None)
    if not rows:
        return table
    # Two speakers can share a span of one channel.
    id_with_speaker = pl.concat_str("id", "speaker", separator="_")
    return table.with_columns(id=pl.when(pl.col("id").is_duplicated()).then(id_with_speaker).otherwise("id"))


def _parse_label_definitions(text: str) -> dict[str, tuple[str, str]]:
    """Return the (factor, level) for each label code. A label belongs to the preceding CATEGORY definition."""
    definitions = {}
    category = ""
    for keyword, code, title in _LABEL_DEFINITION.findall(text):
        if keyword == "CATEGORY":
            category = title.strip()
        else:
            definitions[code.casefold()] = (category, title.strip() or code)
    return definitions


def _parse_factors(labels: str, definitions: dict[str, tuple[str, str]]) -> dict[str, str]:
    factors: dict[str, str] = {}
    for position, code in enumerate(map(str.strip, labels.split(",")), 1):
        if code:
            category, level = definitions.get(code.casefold(), ("", code))
            name = category or f"label{position}"
            factors[name] = f"{factors[name]} + {level}" if name in factors else level
    return factors
