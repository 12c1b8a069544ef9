"""Inferring ids for sources that have none, so that pairing by position is the last resort."""

from dataclasses import replace

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import quote_items
from pifa.io.formats.audio import add_offset_and_duration
from pifa.io.formats.keyed import split_lines
from pifa.io.reading.source import Source, read_source
from pifa.io.tables.columns import ALIASES, find_present_columns, normalize_column_name
from pifa.io.tables.ids import compute_jaccard_index, normalize_join_keys
from pifa.io.tables.segments import convert_turns_to_segments
from pifa.notes import Note

_MIN_UNAMBIGUOUS_LINES = 20  # this many sentences are very unlikely to all start with distinct words
_MIN_ID_OVERLAP = 0.25


def infer_line_ids(sources: list[Source]) -> list[Source]:
    """Use the first word of each plain line as its id, where the other `sources` confirm that it is one."""
    keyed_tables = [_split_first_words(source) for source in sources]
    id_columns = [source.table["id"] for source in sources if source.has_roles("id")]
    updated_sources = []
    for source, table in zip(sources, keyed_tables):
        other_first_words = [other["id"] for other in keyed_tables if other is not None and other is not table]
        if table is not None and _is_id_column(table["id"], id_columns, other_first_words, source.label):
            roles = replace(source.roles, columns={"id": ["id"], **source.roles.columns})
            note = Note(
                "ids-guessed", t"The first word of each line was taken for its id (--format lines keeps it).", "guess"
            )
            source = replace(source, table=table, format="keyed", roles=roles).add_note(note)
        updated_sources.append(source)
    return updated_sources


def _split_first_words(source: Source) -> pl.DataFrame | None:
    """Split plain lines into an id and a text. Return None for any other format, or if a first word repeats."""
    if source.format != "lines" or source.input.format or source.has_roles("id"):
        return None
    lines = source.table.to_series()
    table = split_lines(lines.filter(lines.str.contains(r"\S")), "id", lines.name)
    return table if table.height and table["id"].n_unique() == table.height else None


def _is_id_column(
    first_words: pl.Series, id_columns: list[pl.Series], other_first_words: list[pl.Series], label: str
) -> bool:
    """Return whether `first_words` are ids. Raise PifaError if that is ambiguous."""
    if any(_has_matching_ids(first_words, ids) for ids in id_columns):
        return True
    similar_columns = [other for other in other_first_words if compute_jaccard_index(first_words, other) > 0.5]
    if not similar_columns or len(first_words) < 2:
        return False
    is_numeric = not first_words.cast(pl.Int64, strict=False).has_nulls()
    longest_column = max(first_words, *similar_columns, key=len)
    if (is_numeric and _is_line_numbering(longest_column)) or len(longest_column) >= _MIN_UNAMBIGUOUS_LINES:
        return True
    is_reordered = any(set(other) == set(first_words) and not other.equals(first_words) for other in similar_columns)
    if is_reordered or is_numeric or first_words.str.head(3).n_unique() == 1:
        raise PifaError(
            f"{label}: its lines start with {quote_items(first_words)}, which could be ids or words. Specify "
            "--format keyed if they are ids, or --format lines if they are words."
        )
    return False


def _has_matching_ids(left_ids: pl.Series, right_ids: pl.Series) -> bool:
    return compute_jaccard_index(*normalize_join_keys(left_ids, right_ids)) > _MIN_ID_OVERLAP


def _is_line_numbering(values: pl.Series) -> bool:
    """Return whether `values` are consecutive integers from 0 or 1, in any order."""
    numbers = values.cast(pl.Int64, strict=False).sort().to_list()
    return any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))


def infer_id_columns(sources: list[Source]) -> list[Source]:
    """Use a column of distinct values as the id if another source has those values as ids, or under the same name."""
    if len(sources) == 1 or all(source.has_roles("id") for source in sources):
        return sources
    keys_by_source = [_find_candidate_keys(source) for source in sources]
    updated_sources = []
    for source, candidate_keys in zip(sources, keys_by_source):
        other_keys = [key for keys in keys_by_source if keys is not candidate_keys for key in keys]
        key = None if source.has_roles("id") else _find_shared_key(candidate_keys, other_keys)
        if key is not None:
            table = source.table.drop(key.name).with_columns(id=key.cast(pl.String))
            roles = replace(source.roles, columns={"id": [key.name], **source.roles.columns})
            note = Note("key-guessed", t"Rows were joined by the column {key.name!r}.", "guess")
            source = replace(source, table=table, roles=roles).add_note(note)
        updated_sources.append(source)
    return updated_sources


def _find_candidate_keys(source: Source) -> list[pl.Series]:
    if source.has_roles("id"):
        return [source.table["id"]]
    return [
        column
        for column in source.table
        if (column.dtype == pl.String or column.dtype.is_integer())
        and (column.name not in ALIASES or column.name in ("recording", "prompt"))
        and not column.has_nulls()
        and column.n_unique() == len(column) > 1
    ]


def _find_shared_key(candidate_keys: list[pl.Series], other_keys: list[pl.Series]) -> pl.Series | None:
    for key in candidate_keys:
        accepted_names = ("id", normalize_column_name(key.name))
        for other_key in other_keys:
            if normalize_column_name(other_key.name) in accepted_names and _has_matching_ids(key, other_key):
                return key
    return None


def convert_turn_tables(sources: list[Source]) -> list[Source]:
    """Parse the times of each table that has a row for each turn, and generate ids and segments if it has no ids."""
    if len(sources) < 2:
        return sources
    has_unequal_heights = len({source.table.height for source in sources}) > 1
    is_segmented_differently = has_unequal_heights or any(source.segments is not None for source in sources)
    return [
        _convert_turn_table(source, is_segmented_differently) if _is_turn_table(source) else source
        for source in sources
    ]


def _is_turn_table(source: Source) -> bool:
    return (
        source.segments is None
        and source.has_roles("recording")
        and not source.has_roles("ref", "hyp")
        and not source.has_roles("audio")
    )


def _convert_turn_table(source: Source, is_segmented_differently: bool) -> Source:
    table = add_offset_and_duration(source.table)
    needs_ids = not source.has_roles("id") and not source.has_roles("system")
    if needs_ids and (is_segmented_differently or "offset" in table.columns):
        turn_number = pl.int_range(1, pl.len() + 1).over("recording")
        table = table.with_columns(id=pl.concat_str("recording", turn_number, separator="_"))
        if text_columns := find_present_columns(table, "ref", "hyp"):
            source = replace(source, segments=convert_turns_to_segments(table, text_columns[0]))
    return replace(source, table=table)


def reread_lines_as_transcripts(sources: list[Source]) -> list[Source]:
    """If each segmented source (subtitles, JSON or turns) has one recording, read plain lines as its transcript."""
    segment_tables = [source.segments for source in sources if source.segments is not None]
    if not segment_tables or any(segments["recording"].n_unique() > 1 for segments in segment_tables):
        return sources
    updated_sources = []
    for source in sources:
        if source.format == "lines" and not source.input.format:
            transcript_input = replace(source.input, format="transcripts")
            source = read_source(transcript_input, "ref" if source.has_roles("ref") else "hyp")
        updated_sources.append(source)
    return updated_sources
