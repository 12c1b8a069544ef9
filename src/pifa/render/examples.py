"""The aligned, compressed utterances that a report embeds, with audio URLs that contain no absolute path."""

import base64
import gzip
import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import polars as pl

from pifa.causes.registry import load_cause_rules
from pifa.errors import ItemError
from pifa.formatting import shorten_id
from pifa.io.parsing import markup
from pifa.io.tables.columns import get_column_or_null, get_utterance_key
from pifa.scoring.scored import Scored
from pifa.stats import Ints
from pifa.study.study import Study

MAX_TEXT_MEGABYTES = 16
_ROW_OVERHEAD_BYTES = 60
_MAX_EMBEDDED_AUDIO_BYTES = 20_000_000


class _ClipRow(NamedTuple):
    path: str
    offset: float | None
    duration: float | None
    channel: int | None


@dataclass(frozen=True)
class Examples:
    """`encoded_json` is the gzipped, Base64-encoded JSON for `scripts/explorer.js`.

    It contains `embedded_count` of the `total_count` utterances, of which `audio_count` have an audio URL.
    """

    encoded_json: str
    embedded_count: int
    total_count: int
    audio_count: int
    has_audio: bool
    is_embedded: bool


def build_examples(study: Study, scored: Scored, report_path: Path, embed_audio: bool) -> Examples:
    key_columns = get_utterance_key(study.table)
    row_indices = _select_example_rows(study)
    table = study.table[row_indices].with_columns(row=pl.Series(row_indices))
    table = table.with_columns(markup.decode_markup(table[column].fill_null("")) for column in ("ref", "hyp"))
    results = _encode_alignments(scored, row_indices, table["row"])
    results = results.with_columns(
        table["errors"], table["length"], system=study.system_codes[row_indices], raw_text=table["hyp"]
    )

    level_codes = [pl.lit(pl.Series(factor.codes[row_indices])) for factor in study.factors]
    records = table.select(
        id=pl.Series(list(map(shorten_id, table["id"])), dtype=pl.String),
        speaker=get_column_or_null(table, "speaker", pl.String),
        recording=get_column_or_null(table, "recording", pl.String),
        start=get_column_or_null(table, "offset", pl.Float64),
        duration=get_column_or_null(table, "duration", pl.Float64),
        levels=pl.concat_list(level_codes) if level_codes else pl.lit([], pl.List(pl.Int64)),
        raw_text="ref",
        row=pl.int_range(pl.len()),
        results=results.to_struct(),
        utterance=pl.struct(key_columns),
    )
    utterances = records.group_by("utterance", maintain_order=True).agg(pl.exclude("results").first(), "results")
    audio_urls = _build_audio_urls(table, utterances, report_path, embed_audio)
    metadata = {
        "unit": scored.unit,
        "systems": study.system_names,
        "causes": list(load_cause_rules()),
        "factors": [{"name": factor.name, "levels": factor.levels} for factor in study.factors],
    }
    utterances_json = utterances.drop("utterance", "row").with_columns(audio=audio_urls).write_json()
    document = f'{json.dumps(metadata)[:-1]}, "utterances": {utterances_json}}}'
    return Examples(
        encoded_json=base64.b64encode(gzip.compress(document.encode(), 6, mtime=0)).decode(),
        embedded_count=utterances.height,
        total_count=study.table.select(key_columns).n_unique(),
        audio_count=audio_urls.count(),
        has_audio="audio" in table.columns,
        is_embedded=embed_audio,
    )


def _encode_alignments(scored: Scored, row_indices: Ints, row_order: pl.Series) -> pl.DataFrame:
    """Encode each row's edit operations, reference tokens, incorrect hypothesis tokens and error causes as strings."""
    is_error = pl.col("op") != "="
    cause_codes = {name: chr(ord("0") + index) for index, name in enumerate(load_cause_rules())}
    tables = []
    for batch in scored.require_aligned().iter_batches(row_indices):
        pairs = batch.restore_rows(batch.add_positions(batch.alignment.get_aligned_pairs()))
        pairs = scored.diagnosis.add_causes(pairs).with_columns(
            pl.col("cause").replace_strict(cause_codes, default="-")
        )
        lists = pairs.group_by("row").agg(
            ops="op",
            ref=pl.col("ref").drop_nulls(),
            wrong=pl.col("hyp").filter(is_error).drop_nulls(),
            causes=pl.col("cause").filter(is_error),
        )
        tables.append(lists.with_columns(pl.col("ops", "causes").list.join(""), pl.col("ref", "wrong").list.join(" ")))
    alignments = pl.concat(tables)
    return row_order.to_frame().join(alignments, "row", "left", maintain_order="left").drop("row").fill_null("")


def _select_example_rows(study: Study) -> Ints:
    """Return the indices of the rows to embed: all rows, if they fit in MAX_TEXT_MEGABYTES.

    Otherwise, select utterances round-robin from several rankings: by error count for each system and for each of its
    levels, and by the excess of errors over the best system.
    """
    table = study.table
    key_columns = get_utterance_key(table)
    max_bytes = MAX_TEXT_MEGABYTES * 1e6
    size = pl.sum_horizontal(pl.col("ref", "hyp").str.len_bytes()).cast(pl.Int64) + _ROW_OVERHEAD_BYTES
    level_columns = {f"level{index}": pl.Series(factor.codes) for index, factor in enumerate(study.factors)}
    rows = table.select(*key_columns, "system", pl.col("errors").cast(pl.Float64), size=size, **level_columns)
    rows = rows.with_row_index()
    if rows["size"].sum() <= max_bytes:
        return rows["index"].to_numpy().astype(np.int64)
    excess_errors = pl.col("errors") - pl.col("errors").min().over(key_columns)
    rows = rows.with_columns(excess=excess_errors).sort(-pl.col("errors"), *key_columns, "system")
    error_rank = pl.int_range(pl.len())
    ranks = [
        error_rank.over("system"),
        *(error_rank.over("system", column) for column in level_columns),
        pl.when(pl.col("excess") > 0).then(pl.col("excess").rank("ordinal", descending=True).over("system")),
    ]
    utterances = (
        rows.with_columns(rank=pl.min_horizontal(ranks))
        .group_by(key_columns)
        .agg(pl.min("rank"), pl.sum("size"), pl.col("index"))
        .sort("rank", *key_columns)
    )
    selected_indices = utterances.filter(pl.col("size").cum_sum() <= max_bytes)["index"].explode()
    return np.sort(selected_indices.to_numpy()).astype(np.int64)


def _build_audio_urls(table: pl.DataFrame, utterances: pl.DataFrame, report_path: Path, embed_audio: bool) -> pl.Series:
    """Return each utterance's audio URL, or null. Clips are embedded by descending error count, up to a size limit."""
    urls: list[str | None] = [None] * utterances.height
    if "audio" in table.columns:
        clip_table = table.select(
            pl.col("audio").fill_null(""),
            offset=get_column_or_null(table, "offset", pl.Float64),
            duration=get_column_or_null(table, "duration", pl.Float64),
            channel=get_column_or_null(table, "audio_channel", pl.Int64),
        )
        clips = [_ClipRow(*row) for row in clip_table[utterances["row"]].iter_rows()]
        error_counts = utterances["results"].list.eval(pl.element().struct["errors"]).list.max()
        remaining_bytes = _MAX_EMBEDDED_AUDIO_BYTES
        for index in error_counts.arg_sort(descending=True):
            if not clips[index].path:
                continue
            if not embed_audio:
                urls[index] = _build_relative_url(clips[index], report_path)
            elif remaining_bytes > 0:
                urls[index] = _build_data_url(clips[index])
                remaining_bytes -= len(urls[index] or "")
    return pl.Series(urls, dtype=pl.String)


def _build_relative_url(clip_row: _ClipRow, report_path: Path) -> str | None:
    audio_path = Path(clip_row.path)
    report_directory = report_path.resolve().parent
    # A URL that goes up more than one level, or to a top-level directory, would disclose the user's directory names.
    base_directories = [
        directory
        for directory in (report_directory, *report_directory.parents[:1])
        if len(directory.parts) > 2 or (directory == report_directory and directory != directory.parent)
    ]
    if not audio_path.is_file() or not any(map(audio_path.resolve().is_relative_to, base_directories)):
        return None
    url = "./" + quote(audio_path.resolve().relative_to(report_directory, walk_up=True).as_posix())
    start, duration = clip_row.offset, clip_row.duration
    return url if start is None or duration is None else f"{url}#t={start},{start + duration}"


def _build_data_url(clip_row: _ClipRow) -> str | None:
    from pifa.audio.files import Clip, encode_mp3_preview

    clip = Clip.from_manifest_values(*clip_row)
    try:
        return "data:audio/mpeg;base64," + base64.b64encode(encode_mp3_preview(clip)).decode()
    except ItemError:
        return None
