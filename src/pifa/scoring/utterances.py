"""The tables with one row per scored utterance: its counts and metadata, or its alignment."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pifa.errors import PifaError
from pifa.formatting import quote_items
from pifa.io.parsing import markup
from pifa.io.tables.columns import COUNT_COLUMNS, MARKUP_COLUMNS, METADATA_ROLES, find_present_columns
from pifa.io.tables.ids import normalize_join_keys
from pifa.scoring.metric_info import UNKNOWN_UNIT
from pifa.scoring.scored import Scored
from pifa.scoring.stored import compute_text_checksums
from pifa.scoring.words import SourceWords


def build_utterance_table(scored: Scored) -> pl.DataFrame:
    """Return each row's counts, texts and metadata, under the column names of the input."""
    table = scored.table
    leading_columns = find_present_columns(table, "id", "system", "speaker", *COUNT_COLUMNS)
    other_columns = [name for name in table.columns if name not in leading_columns]
    table = table.select(*leading_columns, *other_columns)
    table = _decode_texts(table)
    return scored.corpus.restore_column_names(table, METADATA_ROLES)


def add_scoring_columns(table: pl.DataFrame, scored: Scored) -> pl.DataFrame:
    """Add the columns that let pifa read `table` back. It must have the rows of `scored.table`, in the same order."""
    if scored.unit == UNKNOWN_UNIT:
        return table
    table = _decode_texts(table).with_columns(unit=pl.lit(scored.unit), normalize=pl.lit(scored.spec_signature))
    if not set(MARKUP_COLUMNS) <= set(scored.table.columns):
        return table
    notations = [
        markup.detect_notation(scored.table[text_column]).alias(markup_column)
        for text_column, markup_column in MARKUP_COLUMNS.items()
    ]
    return table.with_columns(compute_text_checksums(scored.table), *(column for column in notations if column.count()))


def _decode_texts(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(markup.decode_markup(table[name]) for name in find_present_columns(table, "ref", "hyp"))


def build_alignment_table(scored: Scored, requested_ids: Sequence[str], worst_count: int) -> pl.DataFrame:
    """Return the alignments of `requested_ids` and of each system's `worst_count` utterances with the most errors."""
    table = scored.table.select("id", "system", *COUNT_COLUMNS).with_row_index("row")
    selections = []
    for requested_id in requested_ids:
        table_ids, query_ids = normalize_join_keys(table["id"], pl.Series([str(requested_id)]))
        matches = table.filter(table_ids == query_ids[0])
        if matches.is_empty():
            raise PifaError(f"--show: there is no id {requested_id!r}. Example ids: {quote_items(table['id'])}.")
        selections.append(matches)
    if worst_count:
        ranked_rows = table.filter(pl.col("errors") > 0).sort("errors", "id", descending=[True, False])
        worst_rows = ranked_rows.filter(pl.int_range(pl.len()).over("system") < worst_count)
        selections.append(worst_rows.sort("system", maintain_order=True))
    selected_rows = pl.concat(selections).with_columns(pl.col("row").cast(pl.Int64))
    edit_tables = []
    for batch in scored.require_aligned().iter_batches(np.unique(selected_rows["row"].to_numpy())):
        edits = batch.add_positions(batch.alignment.get_aligned_pairs())
        edit_tables.append(batch.restore_rows(edits.with_columns(start=SourceWords(batch).get_start_times(edits))))
    edit_struct = pl.struct(pl.col("op").alias("kind"), pl.col("ref", "hyp").fill_null(""), "start")
    alignments = pl.concat(edit_tables).group_by("row").agg(alignment=edit_struct)
    aligned_rows = selected_rows.join(alignments, on="row", how="left", maintain_order="left")
    return aligned_rows.drop("row").with_columns(pl.col("alignment").fill_null([]))
