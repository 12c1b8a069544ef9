"""One recording per file: JSON, subtitles, text, TextGrid or ELAN. The file's stem is the recording's name."""

import re
from collections.abc import Callable
from pathlib import Path

from pifa.errors import PifaError
from pifa.io.formats import Contents, captions, records, tiers, vendors
from pifa.io.parsing.text_file import TextFile
from pifa.io.tables.segments import (
    Segment,
    build_segment_table,
    convert_segments_to_turns,
    merge_segments_by_recording,
    qualify_local_speakers,
)

_WHISPER_HEADER = "start\tend\ttext"
_VENDOR_KEY = re.compile(
    r'"(segments|chunks|transcription|results|words|monologues|\w+Phrases|DisplayText|avg_logprob)"\s*:'
)


def _read_vendor_json(file: TextFile) -> list[Segment] | None:
    documents = list(records.parse_documents(file))
    try:
        return vendors.parse_segments(documents[0]) if len(documents) == 1 else None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise PifaError(f"{file.path}: is incomplete or malformed recogniser output ({error!r}).") from error


def _read_json(file: TextFile) -> list[Segment]:
    if (segments := _read_vendor_json(file)) is not None:
        return segments
    match list(records.parse_documents(file)):
        case [{"text": str(text)}]:
            return [Segment(text)]
    raise PifaError(f"{file.path}: is not one recording's transcript. Specify the files to read, not their directory.")


def _has_whisper_header(file: TextFile) -> bool:
    return file.head[:1] == [_WHISPER_HEADER]


def _read_whisper_tsv(file: TextFile) -> list[Segment]:
    lines = list(file.lines())
    segments = []
    for line_number, line in lines[1:] if _has_whisper_header(file) else lines:
        if not (match := re.fullmatch(r"(\d+)\t(\d+)(?:\t(.*))?", line)):
            raise file.create_line_error(
                line_number, "expected Whisper's 'start end text', with times in milliseconds."
            )
        segments.append(Segment(match[3] or "", int(match[1]) / 1000, int(match[2]) / 1000))
    return segments


def _reject_rttm(file: TextFile) -> list[Segment]:
    raise PifaError(f"{file.path}: an RTTM file has speaker turns but no words to score. Specify a transcript.")


# In order of precedence among files with the same stem, because Whisper writes all its formats by default.
_READERS: dict[str, Callable[[TextFile], list[Segment]]] = {
    ".json": _read_json,
    ".textgrid": tiers.read_textgrid,
    ".eaf": tiers.read_elan,
    ".txt": captions.read_plain_text,
    ".srt": captions.read_subtitles,
    ".vtt": captions.read_subtitles,
    ".tsv": _read_whisper_tsv,
    ".rttm": _reject_rttm,
}
_TIERED_SUFFIXES = (".textgrid", ".eaf")


def _find_transcripts(directory: Path) -> list[Path]:
    """Return one file per recording. RTTM files are returned only if there is no other transcript."""
    paths = [path for path in directory.rglob("*") if path.suffix.lower() in _READERS and not path.name.startswith(".")]
    paths_by_stem: dict[Path, Path] = {}
    for path in sorted(paths, key=lambda path: list(_READERS).index(path.suffix.lower())):
        if path.suffix.lower() != ".tsv" or _has_whisper_header(TextFile(path)):
            paths_by_stem.setdefault(path.with_suffix(""), path)
    selected_paths = sorted(paths_by_stem.values())
    return [path for path in selected_paths if path.suffix.lower() != ".rttm"] or selected_paths


def recognizes(file: TextFile) -> bool:
    if file.path.is_dir():
        return bool(_find_transcripts(file.path))
    suffix = file.path.suffix.lower()
    if suffix == ".json":
        is_candidate = _VENDOR_KEY.search(file.text) and not re.search(r'"(ref|hyp|pred)\w*"\s*:', file.text[:2000])
        return bool(is_candidate) and _read_vendor_json(file) is not None
    if suffix == ".tsv":
        return _has_whisper_header(file) and all(re.match(r"\d+\t\d+\t", line) for line in file.head[1:])
    return captions.is_timestamped_export(file.head) if suffix == ".txt" else suffix in _READERS


def read(file: TextFile) -> Contents:
    paths = _find_transcripts(file.path) if file.path.is_dir() else [file.path]
    segments_by_file = []
    for path in paths:
        read_segments = _READERS.get(path.suffix.lower(), captions.read_plain_text)
        segments_by_file.append(read_segments(TextFile(path, file.encoding)))
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        duplicate_id = next(name for name in names if names.count(name) > 1)
        raise PifaError(
            f"{file.path}: has the id {duplicate_id!r} more than once, in different directories. Specify one directory."
        )
    is_tiered = all(path.suffix.lower() in _TIERED_SUFFIXES for path in paths)
    if is_tiered:
        names = list(map(_strip_speaker_suffix, names, segments_by_file))
    segments = build_segment_table(zip(names, segments_by_file))
    if not is_tiered and not segments["speaker"].count():
        return Contents(merge_segments_by_recording(segments), segments, files=paths)
    is_word_level = not segments["text"].str.contains(r"\S\s+\S").any()
    table = qualify_local_speakers(
        convert_segments_to_turns(segments, merge_by_speaker=is_word_level or not is_tiered),
        short_labels_are_local=True,
    )
    return Contents(table, segments, files=paths)


def _strip_speaker_suffix(stem: str, segments: list[Segment]) -> str:
    """Return the recording's name: `visit` if `stem` is `visit_doctor` and the only speaker is `Doctor`."""
    speakers = {segment.speaker for segment in segments}
    return re.sub(rf"(?i)(?<=.)[_.-]{re.escape(str(speakers.pop()))}$", "", stem) if len(speakers) == 1 else stem
