"""lhotse cuts and supervisions."""

import re

import polars as pl

from pifa.errors import PifaError
from pifa.io.formats import records
from pifa.io.formats.records import Record
from pifa.io.parsing.text_file import TextFile

_CUT_KEY = re.compile(r'"(supervisions|tracks)"\s*:\s*\[')
_SUPERVISION_FIELDS = ("id", "text", "speaker", "gender", "language", "duration")


def recognizes(file: TextFile) -> bool:
    prefix = file.text[:5000]
    is_supervision = all(f'"{key}"' in prefix.partition("}")[0] for key in ("recording_id", "start", "duration"))
    return records.recognizes(file) and (is_supervision or bool(_CUT_KEY.search(prefix)))


def read(file: TextFile) -> pl.DataFrame:
    entries = []
    for document in records.parse_documents(file):
        entries += document if isinstance(document, list) else [document]
    try:
        return records.to_table([row for entry in entries for row in _flatten_entry(entry)])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise PifaError(f"{file.path}: is not a manifest of lhotse's cuts or supervisions ({error!r}).") from error


def _flatten_entry(entry: Record) -> list[Record]:
    """Return one row per supervision. A cut with one supervision keeps the cut's id, which decoders write."""
    if "tracks" in entry:
        rows = _flatten_tracks(entry["tracks"])
    elif "supervisions" in entry or entry.get("type") == "PaddingCut":
        rows = _flatten_cut(entry)
    else:
        return [_flatten_supervision(entry)]
    return [rows[0] | {"id": entry.get("id")}] if len(rows) == 1 else rows


def _flatten_tracks(tracks: list[Record]) -> list[Record]:
    """Return the rows of a MixedCut, ignoring padding. No file contains a mix of recordings, so its audio is null."""
    cuts = [track["cut"] for track in tracks if "PaddingCut" not in (track.get("type"), track["cut"].get("type"))]
    rows = [row for cut in cuts for row in _flatten_entry(cut) if "text" in row] or [{}]
    return rows if len(cuts) == 1 else [row | {"audio": None} for row in rows]


def _flatten_supervision(supervision: Record) -> Record:
    fields = {key: value for key in _SUPERVISION_FIELDS if (value := supervision.get(key)) is not None}
    location = {"recording": supervision.get("recording_id"), "offset": supervision.get("start")}
    return (supervision.get("custom") or {}) | fields | location


def _locate_audio(sources: list[Record], channel: object) -> Record:
    """Return the `audio` path of the source that contains `channel` and, if it is multichannel, the `audio_channel`."""
    source = next((source for source in sources if channel in source.get("channels", [])), sources[0])
    channels = source.get("channels", [])
    location = {"audio": source.get("source")}
    if len(channels) > 1 and channel in channels:
        location["audio_channel"] = str(channels.index(channel))
    return location if source.get("type") == "file" else {}


def _flatten_cut(cut: Record) -> list[Record]:
    recording = cut.get("recording") or {}
    sources = recording.get("sources") or [{}]
    transforms = recording.get("transforms") or []
    transform_names = [transform["name"] for transform in transforms if transform["name"] != "Resample"]
    rows = []
    for supervision in cut.get("supervisions") or [{"duration": cut.get("duration")}]:
        # A supervision's start is relative to the start of its cut.
        offset = float(cut.get("start") or 0) + float(supervision.get("start") or 0)
        # A MultiCut has a list of channels, and each of its supervisions may select one.
        channel = supervision.get("channel") if isinstance(cut.get("channel"), list) else cut.get("channel")
        if isinstance(channel, list) and len(channel) == 1:
            channel = channel[0]
        row = _flatten_supervision(supervision) | _locate_audio(sources, channel) | {"offset": str(offset)}
        if transform_names and row.get("audio"):
            row["audio"] += f"<{', '.join(transform_names)}>"
        rows.append((cut.get("custom") or {}) | row)
    return rows
