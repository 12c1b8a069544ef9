"""Joining a metadata table by utterance, by speaker, or by any column that both tables have."""

from typing import NamedTuple

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_count, quote_items
from pifa.io.reading.source import Source
from pifa.io.tables import ids
from pifa.io.tables.columns import ALIASES, CONDITION_COLUMNS, COUNT_COLUMNS, find_column, find_present_columns
from pifa.notes import Note, take_examples

_NON_METADATA_COLUMNS = ("id", "ref", "other_refs", "hyp", "text", "system", "ignored", *COUNT_COLUMNS)
# (data column, metadata column), in order of preference.
_KEY_CANDIDATES = (
    ("id", "id"),
    ("speaker", "speaker"),
    ("audio", "audio"),
    ("id", "audio"),
    ("audio", "id"),
    ("speaker", "id"),
    ("recording", "recording"),
    ("recording", "id"),
    ("id", "recording"),
)


class _JoinKey(NamedTuple):
    """The key column of each table, and its normalised values."""

    data_column: str
    metadata_column: str
    data_values: pl.Series
    metadata_values: pl.Series


def join_metadata(table: pl.DataFrame, source: Source, has_input_ids: bool) -> tuple[pl.DataFrame, list[Note]]:
    """Left-join `source` to `table` on the pair of columns whose values overlap most.

    Args:
        table: The data. Its values take precedence: a metadata column of the same name only fills its nulls.
        source: The metadata.
        has_input_ids: False if the ids of `table` are generated row numbers, which must not be used as the key.
    """
    notes = []
    can_infer_speakers = "speaker" not in table.columns and not source.has_roles("id", "speaker")
    if can_infer_speakers and (pattern := _find_confirmed_speaker_pattern(table, source.table)):
        table = table.with_columns(speaker=table["id"].str.extract(pattern))
        message = t"Speakers were taken from the ids, as with --speaker-from '{pattern}'."
        notes.append(Note("speakers-guessed", message, "guess"))
    key = _select_join_key(table if has_input_ids else table.drop("id"), source)
    label = source.input.short_label
    if key.data_column != key.metadata_column:
        message = t"{label} was joined by its {key.metadata_column}, which matches the data's {key.data_column}."
        notes.append(Note("key-guessed", message, "guess"))
    conditions = [
        name
        for name in find_present_columns(source.table, *CONDITION_COLUMNS)
        if name in table.columns and name != key.data_column
    ]
    # `id` is not a metadata column, so the name is free for the join key.
    join_columns = ["id", *conditions]
    metadata = (
        source.table.drop(key.metadata_column, *_NON_METADATA_COLUMNS, strict=False)
        .with_columns(id=key.metadata_values)
        .drop_nulls("id")
        .unique(maintain_order=True)
    )
    duplicate_keys = metadata.filter(pl.struct(join_columns).is_duplicated())["id"].unique(maintain_order=True)
    if duplicate_keys.len():
        raise PifaError(
            f"{source.label}: {key.metadata_column} {quote_items(duplicate_keys)} has multiple conflicting rows. "
            "Keep one."
        )
    data_keys = table.select(*conditions, id=key.data_values)
    metadata_keys = metadata.select(join_columns).with_row_index()
    metadata_rows = data_keys.join(metadata_keys, on=join_columns, how="left", maintain_order="left")["index"]
    missing_keys = table[key.data_column].filter(metadata_rows.is_null()).unique(maintain_order=True)
    if missing_keys.len():
        # The key is a role, or a column that the user's files name.
        count = format_count(len(missing_keys), key.data_column)
        count_text = t"{count:public}" if key.data_column in ALIASES else t"{count}"
        message = t"{label} has no row for {count_text}; their facts are missing."
        notes.append(Note("missing-facts", message, examples=take_examples(missing_keys)))
    for metadata_column in metadata.drop(join_columns):
        column = metadata_column.gather(metadata_rows)
        existing_column = find_column(table, column.name)
        table = table.with_columns(pl.coalesce(existing_column, column) if existing_column else column)
    return table, notes


def _select_join_key(table: pl.DataFrame, source: Source) -> _JoinKey:
    metadata = source.table
    first_column = metadata.columns[0]
    candidates = [*_KEY_CANDIDATES, (find_column(table, first_column) or "id", first_column), ("speaker", first_column)]
    normalized_values = {
        (left, right): ids.normalize_join_keys(table[left], metadata[right])
        for left, right in dict.fromkeys(candidates)
        if left in table.columns and right in metadata.columns and not metadata[right].dtype.is_nested()
    }
    # Numbers can match both ids and speakers, so select the pair with the largest overlap.
    overlaps = {pair: ids.compute_jaccard_index(*values) for pair, values in normalized_values.items()}
    if overlaps.get(("id", "id")) or overlaps.get(("audio", "audio")):  # `speaker` is then an attribute, not the key
        overlaps.pop(("speaker", "speaker"), None)
    if any(score for (_, right), score in overlaps.items() if right in ("id", "audio", "speaker")):
        overlaps.pop(("recording", "recording"), None)
    if any(overlaps.values()):
        best_pair = max(overlaps, key=overlaps.__getitem__)
        return _JoinKey(*best_pair, *normalized_values[best_pair])
    key_column = next(iter(find_present_columns(metadata, "id", "speaker", "recording")), first_column)
    example_ids = quote_items(table["id"]) if "id" in table.columns else "the data has none"
    raise PifaError(
        f"{source.label}: its {key_column} values ({quote_items(metadata[key_column])}) match no id ({example_ids}) "
        "and no speaker. Name the key with --column id=NAME or --column speaker=NAME, or specify --speaker-from."
    )


def _find_confirmed_speaker_pattern(table: pl.DataFrame, metadata: pl.DataFrame) -> str | None:
    """Return a pattern that extracts a speaker listed in `metadata` from at least 90% of the ids, or None."""
    if "speaker" in metadata.columns and (pattern := ids.infer_speaker_pattern(table["id"])):
        is_in_metadata = table["id"].str.extract(pattern).is_in(metadata["speaker"].implode())
        return pattern if is_in_metadata.sum() >= 0.9 * table.height else None
    return None
