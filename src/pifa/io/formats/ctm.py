"""sclite's ctm: `recording channel start duration word`."""

import polars as pl

from pifa.errors import PifaError
from pifa.io.formats import Contents
from pifa.io.parsing import markup
from pifa.io.parsing.text_file import TextFile, find_files_by_suffix
from pifa.io.tables.segments import SEGMENT_SCHEMA, merge_segments_by_recording

_ALTERNATION_MARKERS = {"<ALT_BEGIN>": markup.OPEN, "<ALT>": markup.OR, "<ALT_END>": markup.CLOSE}


def recognizes(file: TextFile) -> bool:
    return bool(find_files_by_suffix(file.path, ".ctm"))


def read(file: TextFile) -> Contents:
    paths = find_files_by_suffix(file.path, ".ctm") if file.path.is_dir() else []
    files = [TextFile(path, file.encoding) for path in paths] or [file]
    words = pl.concat(map(_read_words, files))
    table = merge_segments_by_recording(words)
    channels = words.select("recording", "channel").unique()
    if channels["recording"].is_duplicated().any():
        channel_id = pl.concat_str("recording", "channel", separator="_")
        utterance_id = pl.when(pl.col("recording").is_duplicated()).then(channel_id).otherwise("recording")
        table = table.join(channels.with_columns(id=utterance_id), on="id", maintain_order="left")
    return Contents(table, words, files=paths)


def _read_words(file: TextFile) -> pl.DataFrame:
    """Return one row per word. A block of alternatives is one row, with the times of its latest word."""
    rows = []
    block: list[str] = []
    depth = 0
    latest_span = (0.0, 0.0)
    for line_number, line in file.lines(comment=";;"):
        fields = line.split()
        if len(fields) < 5:
            raise file.create_line_error(line_number, "expected 'RECORDING CHANNEL START DURATION WORD'.")
        recording, channel, raw_start, raw_duration, word = fields[:5]
        if marker := _ALTERNATION_MARKERS.get(word.upper()):
            if not depth and marker != markup.OPEN:
                raise file.create_line_error(line_number, f"{word} has no <ALT_BEGIN> before it.")
            if marker == markup.OPEN:
                depth += 1
            elif marker == markup.CLOSE:
                depth -= 1
            if depth > 1:
                raise file.create_line_error(line_number, "a ctm cannot nest <ALT_BEGIN>.")
            block.append(marker)
        else:
            try:
                start = float(raw_start)
                latest_span = max(latest_span, (start, start + float(raw_duration)), key=sum)
            except ValueError as error:
                if word != "@":
                    raise file.create_line_error(
                        line_number,
                        f"START and DURATION must be seconds, like 1.25; got {raw_start!r} and {raw_duration!r}.",
                    ) from error
            block.append("" if word == "@" else markup.encode_sclite_word(word))
        if not depth:
            confidence = fields[5] if len(fields) > 5 else ""
            rows.append((recording, channel, " ".join(block), *latest_span, confidence))
            block = []
            latest_span = (0.0, 0.0)
    if depth:
        raise PifaError(f"{file.path}: an <ALT_BEGIN> has no <ALT_END>.")
    words = pl.DataFrame(rows, ["recording", "channel", "text", "start", "end", "confidence"], orient="row")
    return words.with_columns(speaker=None).cast(SEGMENT_SCHEMA, strict=False)
