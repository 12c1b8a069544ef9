"""Rev's nlp: one token per line. Sidecar directories contain the tokens' verbalisations and the entity classes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from pifa.errors import PifaError
from pifa.io.formats import Contents
from pifa.io.parsing import markup
from pifa.io.parsing.nesting import check_json_nesting
from pifa.io.parsing.text_file import TextFile, find_files_by_suffix
from pifa.io.tables.segments import SEGMENT_SCHEMA, convert_segments_to_turns, qualify_local_speakers

_NORMALIZATION_SUFFIX = ".norm.json"
_TAG_SUFFIX = ".wer_tag.json"
_SCALE_PATTERN = r"(?i)^(thousand|million|billion|trillion)$"
_CURRENCY_NAMES = ("dollar", "buck", "euro", "pound", "yen")
_FIELDS = ("token", "speaker", "ts", "endTs", "punctuation", "tags", "wer_tags", "confidence")


def recognizes(file: TextFile) -> bool:
    return bool(find_files_by_suffix(file.path, ".nlp"))


def is_sidecar(path: Path) -> bool:
    suffixes = (_NORMALIZATION_SUFFIX, _TAG_SUFFIX)
    return path.is_dir() and any(next(path.glob(f"*{suffix}"), None) for suffix in suffixes)


def read(file: TextFile) -> Contents:
    paths = find_files_by_suffix(file.path, ".nlp")
    tokens = pl.concat(_read_tokens(TextFile(path, file.encoding)) for path in paths)
    segments = tokens.select("recording", *SEGMENT_SCHEMA)
    tokens = tokens.with_columns(turn=pl.struct("recording", "speaker").rle_id())
    verbalized_tokens = _add_verbalizations(tokens, _read_sidecars(paths, file.sidecars, _NORMALIZATION_SUFFIX))
    untimed_segments = (
        verbalized_tokens.select(segments.columns).with_columns(start=None, end=None).cast(SEGMENT_SCHEMA)
    )
    table = convert_segments_to_turns(untimed_segments, merge_by_speaker=True)
    tags = _read_sidecars(paths, file.sidecars, _TAG_SUFFIX)
    entities = _extract_entities(tokens, tags, table["id"]) if tags else None
    return Contents(
        qualify_local_speakers(table, short_labels_are_local=True), segments, files=paths, entities=entities
    )


def _read_tokens(file: TextFile) -> pl.DataFrame:
    header, *lines = [line for line in file.text.split("\n") if line.strip()] or ["token"]
    if "token" not in (names := header.strip().split("|")):
        raise file.create_line_error(1, "expected a header like 'token|speaker|ts|endTs|punctuation|case|tags'.")
    fields = (
        pl.Series(lines or [""], dtype=pl.String)
        .str.split_exact("|", len(names) - 1)
        .struct.rename_fields(names)
        .struct.unnest()
    )
    fields = fields.with_columns(pl.lit(None, pl.String).alias(name) for name in _FIELDS if name not in names)
    return fields.select(
        "token",
        "tags",
        "wer_tags",
        recording=pl.lit(file.path.stem),
        text=pl.concat_str("token", "punctuation", ignore_nulls=True),
        speaker=pl.col("speaker").replace("", None),
        start=pl.col("ts").cast(pl.Float64, strict=False),
        end=pl.col("endTs").cast(pl.Float64, strict=False),
        confidence=pl.col("confidence").cast(pl.Float64, strict=False),
    )


def _read_sidecars(paths: Sequence[Path], directories: Sequence[Path], suffix: str) -> dict[str, Any]:
    """Return the entries of the sidecar files for `paths`, keyed by `"RECORDING ENTRY_NUMBER"`."""
    entries: dict[str, Any] = {}
    for path in paths:
        for directory in directories:
            sidecar_path = directory / f"{path.stem}{suffix}"
            if not sidecar_path.is_file():
                continue
            text = TextFile(sidecar_path).text
            check_json_nesting(text, sidecar_path)
            try:
                entries |= {f"{path.stem} {key}": entry for key, entry in json.loads(text).items()}
            except (ValueError, AttributeError) as error:
                raise PifaError(f"{sidecar_path}: is not a JSON object ({error}).") from error
    return entries


def _add_verbalizations(tokens: pl.DataFrame, entries: dict[str, Any]) -> pl.DataFrame:
    """Mark up the tokens of each entry as a set of alternatives: the written form, then its verbalisations."""
    if not entries:
        return tokens
    key = pl.concat_str("recording", pl.col("tags").str.extract(r"(\d+):"), separator=" ")
    tokens = tokens.with_columns(key=key)
    # In `$5 million`, the entry has only `$5`, but its currency is spoken after the scale word.
    follows_amount = pl.col("text").shift().over("turn").str.contains(r"^\p{Sc}[\d.,]*\d$")
    is_scale = follows_amount & pl.col("token").str.contains(_SCALE_PATTERN) & pl.col("key").is_null()
    tokens = tokens.with_columns(is_scale=is_scale.fill_null(False))
    tokens = tokens.with_columns(key=pl.when("is_scale").then(pl.col("key").shift()).otherwise("key"))
    scales = dict(tokens.filter("is_scale").select("key", "token").iter_rows())
    alternatives = {
        key: "".join(f" {markup.OR} {' '.join(words)}" for words in _list_spoken_forms(entry, scales.get(key)))
        for key, entry in entries.items()
    }
    tokens = tokens.with_columns(
        alternatives=pl.col("key").replace_strict(alternatives, default=None),
        entry_id=pl.struct("key", "turn").rle_id(),
    )
    has_alternatives = pl.col("alternatives").is_not_null()
    prefix = pl.when(has_alternatives & pl.col("entry_id").is_first_distinct()).then(pl.lit(f"{markup.OPEN} "))
    suffix = pl.when(pl.col("entry_id").is_last_distinct()).then(pl.col("alternatives") + f" {markup.CLOSE}")
    return tokens.with_columns(text=pl.concat_str(prefix, "text", suffix, ignore_nulls=True))


def _list_spoken_forms(entry: Any, scale: str | None) -> list[list[str]]:
    """Return the words of each verbalisation of `entry`, with the `scale` word before any final currency name."""
    forms: list[list[str]] = [candidate["verbalization"] for candidate in entry.get("candidates", [])]
    if scale is None:
        return forms
    currency_forms = [words for words in forms if words and words[-1].removesuffix("s") in _CURRENCY_NAMES]
    return [[*words, scale] for words in forms] + [[*words[:-1], scale, words[-1]] for words in currency_forms]


def _extract_entities(tokens: pl.DataFrame, entries: dict[str, Any], turn_ids: pl.Series) -> pl.DataFrame:
    """Return the turn's `id`, the `term` and the `class` of each tagged phrase."""
    classes = {key: entry.get("entity_type") for key, entry in entries.items()}
    tags = tokens.with_columns(tag=pl.col("wer_tags").str.extract_all(r"\d+")).explode("tag").drop_nulls("tag")
    key = pl.concat_str("recording", "tag", separator=" ")
    phrases = tags.group_by("turn", key.alias("key")).agg(term=pl.col("token").str.join(" "))
    phrases = phrases.with_columns(pl.col("key").replace_strict(classes, default=None).alias("class")).drop_nulls()
    return phrases.select("term", "class", id=turn_ids.gather(phrases["turn"]))
