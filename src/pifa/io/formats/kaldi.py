"""Kaldi and ESPnet data directories."""

from pathlib import Path

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import quote_items
from pifa.io.formats import Contents
from pifa.io.formats.keyed import read_pairs
from pifa.io.parsing.text_file import TextFile
from pifa.io.tables.columns import find_present_columns

_COLUMNS_BY_SUFFIX = {"spk": "speaker", "dur": "duration", "lang": "language"}
_OUTPUT_COLUMNS_BY_FILE = {"text": "ref", "wav.scp": "audio", "utt2spk": "speaker", "utt2dur": "duration"}
_CHANNEL_INDICES = {"A": 0, "B": 1, "1": 0, "2": 1}


def recognizes(file: TextFile) -> bool:
    path = file.path
    if path.is_dir():
        return any((path / name).is_file() for name in ("text", "wav.scp", "utt2spk"))
    return path.name == "text" or _is_mapping_file(path.name, "utt2") or _is_mapping_file(path.name, "spk2")


def read(file: TextFile) -> Contents:
    name = file.path.name
    if file.path.is_dir():
        return Contents(_read_directory(file.path, file.encoding), files=list(file.path.iterdir()))
    if name.startswith(("utt2", "spk2")):
        return Contents(read_pairs(file, "id" if name.startswith("utt2") else "speaker", _get_column_name(name)))
    return Contents(read_pairs(file, "id", "text"))


def _read_directory(directory: Path, encoding: str | None) -> pl.DataFrame:
    def read_mapping(name: str, key_column: str, value_column: str) -> pl.DataFrame:
        mapping = read_pairs(TextFile(directory / name, encoding), key_column, value_column)
        duplicate_keys = mapping.filter(pl.col(key_column).is_duplicated())[key_column]
        if duplicate_keys.len():
            raise PifaError(
                f"{directory / name}: duplicate key {quote_items(duplicate_keys, 1)}. Keep one line per key."
            )
        return mapping

    file_names = sorted(path.name for path in directory.iterdir() if path.is_file())
    utterance_tables = [read_mapping("text", "id", "text")] if "text" in file_names else []
    utterance_tables += [
        read_mapping(name, "id", _get_column_name(name)) for name in file_names if _is_mapping_file(name, "utt2")
    ]
    if "segments" in file_names:
        segments = _parse_segments(read_mapping("segments", "id", "span"))
        utterance_tables.append(segments.drop("duration") if "utt2dur" in file_names else segments)
    elif "wav.scp" in file_names:
        utterance_tables.append(read_mapping("wav.scp", "id", "audio"))
    table = utterance_tables[0]
    for utterance_table in utterance_tables[1:]:
        table = table.join(utterance_table, on="id", how="left", maintain_order="left")

    speaker_files = [name for name in file_names if _is_mapping_file(name, "spk2") and name != "spk2utt"]
    mappings = [(name, "speaker", _get_column_name(name)) for name in speaker_files]
    for name, key_column, value_column in [*mappings, ("wav.scp", "recording", "audio")]:
        if name in file_names and key_column in table.columns:
            mapping = read_mapping(name, key_column, value_column)
            table = table.join(mapping, on=key_column, how="left", maintain_order="left")
    if "reco2file_and_channel" in file_names and "recording" in table.columns and "audio_channel" not in table.columns:
        channels = read_mapping("reco2file_and_channel", "recording", "file_and_channel")
        channel = pl.col("file_and_channel").str.extract(r"(\S+)$").replace_strict(_CHANNEL_INDICES, default=None)
        channels = channels.select("recording", audio_channel=channel)
        table = table.join(channels, on="recording", how="left", maintain_order="left")
    # If speakers are unknown, Kaldi uses the utterance id as the speaker id.
    return table.drop("speaker") if "speaker" in table.columns and (table["speaker"] == table["id"]).all() else table


def _is_mapping_file(name: str, prefix: str) -> bool:
    return name.startswith(prefix) and "." not in name and name != "utt2num_frames"


def _get_column_name(file_name: str) -> str:
    suffix = file_name[4:]  # after `utt2` or `spk2`
    return _COLUMNS_BY_SUFFIX.get(suffix, suffix)


def _parse_segments(table: pl.DataFrame) -> pl.DataFrame:
    fields = pl.col("span").str.extract_all(r"\S+").list
    start, end = (fields.get(index, null_on_oob=True).cast(pl.Float64, strict=False) for index in (1, 2))
    # An end of -1 means the end of the recording.
    spans = table.select("id", recording=fields.first(), offset=start, duration=pl.when(end >= 0).then(end - start))
    channel = table.select(audio_channel=fields.get(3, null_on_oob=True).cast(pl.Int64, strict=False)).to_series()
    return spans.with_columns(channel) if channel.count() else spans


def assign_sortable_ids(manifest: pl.DataFrame) -> pl.DataFrame:
    """Prefix each id with its speaker: Kaldi requires ids without whitespace that sort in speaker order."""
    speaker = pl.coalesce(find_present_columns(manifest, "speaker", "id")).str.replace_all(r"\W", "_")
    base_id = pl.col("id").str.replace_all(r"\s", "_")
    prefixed_id = pl.when(base_id.str.starts_with(speaker + "-")).then(base_id).otherwise(speaker + "-" + base_id)
    unique_id = (
        pl.when(prefixed_id.is_duplicated())
        .then(pl.concat_str(prefixed_id, pl.int_range(pl.len()), separator="-"))
        .otherwise(prefixed_id)
    )
    return manifest.with_columns(id=unique_id, speaker=speaker)


def write_data_directory(manifest: pl.DataFrame, output_directory: Path) -> None:
    rows = manifest.sort("id").with_columns(pl.col("ref").fill_null("").str.replace_all(r"\s+", " "))
    tables = {name: rows.select("id", column) for name, column in _OUTPUT_COLUMNS_BY_FILE.items()}
    tables["spk2utt"] = rows.group_by("speaker", maintain_order=True).agg(pl.col("id").str.join(" "))
    output_directory.mkdir(parents=True)
    for name, table in tables.items():
        table.write_csv(output_directory / name, include_header=False, separator=" ", quote_style="never")
