"""Combining tables that already contain hypotheses, counts or measurements."""

from collections.abc import Sequence

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_count, format_list
from pifa.io.joining.hypotheses import create_missing_hypotheses_note
from pifa.io.joining.systems import (
    JoinedTable,
    assign_system_name,
    concatenate_tables,
    group_by_overlap,
    infer_source_names,
)
from pifa.io.reading.source import Source
from pifa.io.tables import ids
from pifa.io.tables.columns import CONDITION_COLUMNS, EDIT_COLUMNS, find_present_columns, get_utterance_key
from pifa.io.tables.values import require_numbers
from pifa.notes import Note, take_examples

_NORMALIZED_REF = pl.col("ref").fill_null("").str.to_lowercase().str.replace_all(r"\W+", "")


def combine_results(sources: Sequence[Source]) -> JoinedTable:
    """Concatenate `sources`, inferring the system and the test set of each from its path and its utterances."""
    tables = [_ensure_ids(_parse_numeric_columns(source), source.label) for source in sources]
    group_ids = group_by_overlap([_hash_utterances(table) for table in tables]) if len(tables) > 1 else [0]
    names = infer_source_names(sources, group_ids)
    is_grid = all(source.has_roles("train", "test") for source in sources)  # the files are cells, not test sets
    notes = [] if is_grid else list(names.notes)
    named_tables = []
    for source, table, system, dataset in zip(sources, tables, names.systems, names.datasets):
        if len(set(group_ids)) > 1 and not find_present_columns(table, "dataset", "train", "test"):
            table = table.with_columns(dataset=pl.lit(dataset))
        named_tables.append(assign_system_name(table, system, keep_existing=source.input.name is None))
    table = concatenate_tables(named_tables)
    if len(sources) > 1:
        labels = format_list(source.label for source in sources)
        ids.check_unique_key(table, ["system", *get_utterance_key(table)], labels)
        if "ref" in table.columns and "errors" not in table.columns:
            notes += _compare_references(table)
    if "hyp" not in table.columns or "errors" in table.columns:
        return JoinedTable(table, notes, names.path_names)
    table, coverage_notes = _add_missing_hypotheses(table)
    return JoinedTable(table, notes + coverage_notes, names.path_names)


def _parse_numeric_columns(source: Source) -> pl.DataFrame:
    """Return `source.table` with its counts and its `value` column validated and cast to numbers."""
    table = source.table
    for name in find_present_columns(table, "length", *EDIT_COLUMNS, "errors", "value"):
        is_count = name != "value"
        if not is_count and (source.has_roles("hyp") or source.has_roles("errors")):
            continue
        column = table[name]
        numbers = column if column.dtype.is_integer() else require_numbers(column, f"{source.label}: {name}")
        is_invalid = ~(numbers.is_finite() & (numbers >= 0)).fill_null(False) if is_count else numbers.is_infinite()
        if is_invalid.any():
            index = is_invalid.arg_max() or 0
            raise PifaError(
                f"{source.label}: data row {index + 1} has {name} = {column[index]}; expected a non-negative number."
            )
        is_integral = is_count and numbers.dtype.is_float() and (numbers % 1 == 0).all()
        table = table.with_columns(numbers.cast(pl.Int64) if is_integral else numbers)
    if source.has_roles(*EDIT_COLUMNS) and not source.has_roles("errors"):
        table = table.with_columns(errors=pl.sum_horizontal(EDIT_COLUMNS))
    if "errors" in table.columns and "length" not in table.columns:
        if source.has_roles("ref", "hyp"):
            return table.drop("errors", *EDIT_COLUMNS, strict=False)
        raise PifaError(f"{source.label}: has errors but no length. Name it with --column length=NAME.")
    return table


def _ensure_ids(table: pl.DataFrame, label: str) -> pl.DataFrame:
    """Validate the ids of `table`, or generate them from row numbers.

    Across systems and conditions, the nth rows with the same speaker, reference and dataset get the same id.
    """
    partition_columns = find_present_columns(table, "system", *CONDITION_COLUMNS)
    if "id" in table.columns:
        ids.check_unique_key(table, [*partition_columns, "id"], label)
        return table
    row_number = pl.int_range(1, pl.len() + 1)
    if not partition_columns:
        return table.with_columns(id=row_number.cast(pl.String))
    identity_columns = find_present_columns(table, "speaker", "ref", "dataset")
    occurrence = row_number.over(sorted({*partition_columns, *identity_columns}))
    occurrences = table.select(*identity_columns, row_number=row_number, occurrence=occurrence)
    first_row_number = pl.col("row_number").min().over(*identity_columns, "occurrence")
    return table.with_columns(occurrences.select(id=first_row_number.cast(pl.String)))


def _hash_utterances(table: pl.DataFrame) -> pl.Series:
    """Hash the identity of each row. Rows with equal ids but different references are different utterances."""
    if "errors" in table.columns or "ref" not in table.columns:
        columns = find_present_columns(table, "id", "length", "train", "test", "run")
        return table.select(columns).cast(pl.String).hash_rows()
    return table.select("id", _NORMALIZED_REF, *find_present_columns(table, "train", "test", "run")).hash_rows()


def _compare_references(table: pl.DataFrame) -> list[Note]:
    """Return a note if the systems have different references for any utterance."""
    key = get_utterance_key(table)
    variants = table.select(*key, "ref").unique(maintain_order=True).filter(pl.len().over(key) > 1)
    differing_ids = variants.filter(_NORMALIZED_REF.n_unique().over(key) > 1)["id"].unique(maintain_order=True)
    if differing_ids.is_empty():
        return []
    message = (
        t"The systems' references differ for {format_count(len(differing_ids), 'id'):public}, which is no fair "
        t"comparison. Name one file as the data, and give the others with --hyp."
    )
    return [Note("unequal-references", message, examples=take_examples(differing_ids))]


def _add_missing_hypotheses(table: pl.DataFrame) -> tuple[pl.DataFrame, list[Note]]:
    """Add empty hypotheses for the utterances that a system lacks, in each condition where it decoded at least half."""
    if table["system"].n_unique() == 1:
        return table, []
    key = get_utterance_key(table)
    utterances = table.unique(key, keep="first", maintain_order=True)
    if utterances.height == table.height:
        return table, [Note("no-overlap", t"The systems share no utterance, so each is scored on its own.")]
    condition = [pl.col(name) for name in key[:-1]] or [pl.lit(0)]
    is_condition_covered = pl.col("decoded").count().over(condition) >= pl.len().over(condition) / 2
    tables = [table]
    notes = []
    for (system,), system_rows in table.partition_by("system", as_dict=True).items():
        if system_rows.height == utterances.height:
            continue
        coverage = utterances.join(
            system_rows.select(*key, decoded=True), on=key, how="left", nulls_equal=True, maintain_order="left"
        )
        missing_rows = coverage.filter(pl.col("decoded").is_null() & is_condition_covered)
        if missing_rows.height:
            notes.append(create_missing_hypotheses_note(str(system), missing_rows["id"]))
            tables.append(missing_rows.drop("decoded").with_columns(hyp=pl.lit(""), system=pl.lit(system)))
        if system_rows.height + missing_rows.height < utterances.height:
            message = (
                t"{system:system} covers {system_rows.height:,} of the {utterances.height:,} utterances, "
                t"and is scored on those."
            )
            notes.append(Note("partial-coverage", message, system=str(system)))
    return pl.concat(tables), notes
