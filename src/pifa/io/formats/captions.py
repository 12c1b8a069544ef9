"""Subtitles and text exports. Speaker labels, timestamps and repeated roll-up lines are removed from the text."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pifa.io.parsing.text_file import TextFile
from pifa.io.tables.segments import Segment

_TIMECODE = r"(?:\d+:)?\d\d?:\d\d(?:[.,]\d+)?"
_CUE_TIMING = re.compile(rf"\s*({_TIMECODE})\s*-->\s*({_TIMECODE})")
_VOICE_TAG = re.compile(r"<v(?:\.[\w.]+)? +([^<>]+)>")
_MARKUP = re.compile(r"<rt>.*?(?:</rt>|(?=</ruby>))|</?[a-zA-Z\d][^<>\n]*>|\{\\an\d\}")
_SPEAKER_ID = r"(?i:speaker|spk)[ _]?(?:\d+|[A-Z]\b)"
_SPEAKER_NAME = r"[^\W\d_a-z][\w.'’-]*(?:\s[^\W_a-z][\w.'’-]*){0,3}"
_SPEAKER_LABEL = re.compile(
    rf"(?:>>|-)? *(?:\[({_SPEAKER_ID})\]:?|({_SPEAKER_ID}):|(?P<name>{_SPEAKER_NAME}):)(?: +|$)"
)
_TIME = rf"{_TIMECODE}|\d+\.\d+s"
_TIMESTAMP = rf"[\[(](?:{_TIME})(?: *-+>? *(?:{_TIME}))?[\])]|\d+:\d\d:\d\d(?:[.,]\d+)?"
# `[00:01] Ann: words`, `Speaker 0  00:00:01  words`, `Ann (00:01):`, or a line with only `Ann Lee  0:01` or `0:01`.
_EXPORT_PREFIX = re.compile(
    rf"(?:\[?(?P<speaker>{_SPEAKER_ID}|{_SPEAKER_NAME})\]?:?\s+)?"
    rf"(?P<timestamp>{_TIMESTAMP}|(?:^|(?<=\s\s)){_TIMECODE}(?=\s*$)):?(?:\s+|$)"
)
_FOOTER = re.compile(r"Transcribed by https?://\S+")


class _Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def _parse_seconds(timecode: str) -> float:
    fields = timecode.removesuffix("s").replace(",", ".").split(":")
    return float(sum(float(field) * 60**power for power, field in enumerate(reversed(fields))))


def read_subtitles(file: TextFile) -> list[Segment]:
    """Return one segment per line of text in a SubRip or WebVTT file."""
    segments: list[Segment] = []
    previous_texts: list[str] = []
    # Automatic roll-up captions have word timestamps, and repeat each line at the start of the next cue.
    is_roll_up = bool(re.search(r"<[\d:.]+><c>", file.text))
    for start, end, lines in _parse_cues(file):
        texts = [html.unescape(_MARKUP.sub("", line)).strip() for line in lines]
        repeats_last_line = bool(previous_texts) and texts[:1] == previous_texts[-1:]
        first_index = 1 if repeats_last_line and (is_roll_up or len(texts) > 1) else 0
        for line, text in zip(lines[first_index:], texts[first_index:]):
            voice_tag = _VOICE_TAG.search(line)
            segments.append(Segment(text.removeprefix(">>").strip(), start, end, voice_tag[1] if voice_tag else None))
        previous_texts = texts
    return _extract_speakers(segments)


def _parse_cues(file: TextFile) -> Iterator[_Cue]:
    """Yield the blocks that have a timing line, which excludes headers, notes and styles."""
    lines = file.text.split("\n")
    timing_indices = [index for index, line in enumerate(lines) if "-->" in line]
    if not timing_indices and len(file.head) > 3:
        raise file.create_line_error(
            1, "has no cues like '00:00:01,000 --> 00:00:02,000'. Set --format if it is not subtitles."
        )
    for index, next_index in zip(timing_indices, [*timing_indices[1:], None]):
        if not (timing := _CUE_TIMING.match(lines[index])):
            raise file.create_line_error(index + 1, "expected times like '00:00:01,000 --> 00:00:02,000'.")
        block = lines[index + 1 : next_index]
        if "" in block:
            block = block[: block.index("")]
        elif next_index is not None and block and block[-1].strip().isdigit():
            block.pop()  # the sequence number of the next cue
        yield _Cue(_parse_seconds(timing[1]), _parse_seconds(timing[2]), [line for line in block if line.strip()])


def is_timestamped_export(lines: Sequence[str]) -> bool:
    """Return whether at least a third of `lines` start with a timestamp."""
    timestamp_count = sum(bool(_EXPORT_PREFIX.match(line.strip())) for line in lines)
    is_single_time = len(lines) == 1 and not re.search(r"[^\W\d]", lines[0])
    return (
        timestamp_count > 0
        and not is_single_time
        and 3 * timestamp_count >= len(lines)
        and not any("\t" in line and "/" in line for line in lines)
    )


def read_plain_text(file: TextFile) -> list[Segment]:
    """Return one segment per timestamp in a timestamped export, and otherwise one per line."""
    lines = [line for _, line in file.lines() if not _FOOTER.fullmatch(line)]
    if not is_timestamped_export(lines):
        return _extract_speakers([Segment(line) for line in lines])
    segments: list[Segment] = []
    for line in lines:
        if prefix := _EXPORT_PREFIX.match(line):
            times = [_parse_seconds(time) for time in re.findall(_TIME, prefix["timestamp"])]
            start = times[0]
            end = times[1] if len(times) > 1 else None
            if segments and segments[-1].end is None and segments[-1].start is not None:
                segments[-1] = segments[-1]._replace(end=start)
            segments.append(Segment(line[prefix.end() :], start, end, prefix["speaker"]))
        elif segments:
            segments[-1] = segments[-1]._replace(text=f"{segments[-1].text} {line}".strip())
        else:
            segments.append(Segment(line))
    return _extract_speakers(segments)


def _extract_speakers(segments: Sequence[Segment]) -> list[Segment]:
    """Move speaker labels from `text` to `speaker`, and drop empty segments.

    A single prefix such as `Note:` is speech. A name is a label if it recurs, or if half of the segments have one.
    """
    segments = [segment._replace(text=" ".join(segment.text.split())) for segment in segments]
    labels = [_SPEAKER_LABEL.match(segment.text) for segment in segments]
    name_counts = Counter(label["name"] for label in labels if label and label["name"])
    has_likely_name = any(count > 1 or " " in name for name, count in name_counts.items())
    is_half_labeled = name_counts.total() >= max(2, len(segments) / 2)
    accepts_all_names = is_half_labeled and (has_likely_name or name_counts.total() == len(segments))

    def is_speaker_name(name: str) -> bool:
        return accepts_all_names or name_counts[name] > 2 or (name.isupper() and len(name_counts) > 1)

    labeled_segments = []
    speaker = None
    for segment, label in zip(segments, labels):
        speaker = segment.speaker or speaker
        text = segment.text
        if label and (not label["name"] or is_speaker_name(label["name"])):
            speaker = label[1] or label[2] or label["name"]
            text = text[label.end() :]
        if text:
            labeled_segments.append(segment._replace(text=text, speaker=speaker))
    return labeled_segments
