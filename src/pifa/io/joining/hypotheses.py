"""Joining hypothesis files to the references."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_count, format_list, quote_items
from pifa.io.annotations import Annotations
from pifa.io.joining.recordings import match_recordings
from pifa.io.joining.systems import (
    JoinedTable,
    assign_system_name,
    concatenate_tables,
    group_by_overlap,
    infer_source_names,
)
from pifa.io.reading.path_names import extract_path_words, strip_data_suffixes
from pifa.io.reading.source import Source
from pifa.io.tables import ids
from pifa.io.tables.columns import (
    ALIASES,
    CONDITION_COLUMNS,
    GENERIC_TEXT_COLUMNS,
    find_present_columns,
    get_utterance_key,
    normalize_column_name,
)
from pifa.notes import Note, take_examples


def join_hypotheses(references: Sequence[Source], hypotheses: Sequence[Source]) -> JoinedTable:
    """Return a row for each reference and system. A missing hypothesis becomes an empty string.

    Args:
        references: One source for each test set.
        hypotheses: The systems' outputs. Sources that cover different utterances can belong to one system.
    """
    reference_names = infer_source_names(references, list(range(len(references))))
    test_sets = _build_test_sets(references, reference_names.datasets)
    matched_tables = []
    source_annotations = []
    notes = []
    for source in hypotheses:
        matched_table, annotations, match_notes = _match_source(source, references, test_sets)
        matched_tables.append(matched_table)
        source_annotations.append(annotations)
        notes += match_notes
    group_ids = group_by_overlap([table["row"] for table in matched_tables])
    names = infer_source_names(hypotheses, group_ids)
    notes += names.notes
    refs = concatenate_tables(test_sets)
    if "dataset" not in refs.columns and len(set(names.systems)) < len(names.systems) and len(set(group_ids)) > 1:
        membership = pl.concat(
            table.select("row", dataset=pl.lit(name)) for table, name in zip(matched_tables, names.datasets)
        )
        refs = refs.join(membership.unique("row"), on="row", how="left", maintain_order="left")

    tables_by_system = defaultdict(list)
    for table, source, system in zip(matched_tables, hypotheses, names.systems):
        named_table = assign_system_name(table, system, keep_existing=source.input.name is None)
        for (name,), rows in named_table.partition_by("system", as_dict=True).items():
            tables_by_system[str(name)].append(rows)
    system_tables = []
    for system, tables in tables_by_system.items():
        system_table = _join_system_rows(refs, concatenate_tables(tables), system)
        system_tables.append(system_table)
        if (missing_ids := system_table.filter(pl.col("hyp").is_null())["id"]).len():
            notes.append(create_missing_hypotheses_note(system, missing_ids))
    table = concatenate_tables(system_tables).with_columns(pl.col("hyp").fill_null(""))
    if "dataset" in refs.columns and (unused_datasets := set(refs["dataset"]) - set(table["dataset"])):
        dataset_names = format_list(sorted(map(str, unused_datasets)))
        message = t"No hypotheses belong to the test set {dataset_names}, so it was left out."
        notes.append(Note("idle-test-set", message))
    annotations = _collect_annotations(table, references, test_sets, zip(names.systems, source_annotations))
    return JoinedTable(table.drop("row"), notes, names.path_names | reference_names.path_names, annotations)


def _collect_annotations(
    table: pl.DataFrame,
    references: Sequence[Source],
    test_sets: Sequence[pl.DataFrame],
    annotations_by_system: Iterable[tuple[str, Annotations]],
) -> Annotations:
    """Map annotations from reference row indices (the column `row`) to row indices of `table`."""
    rows = table.select("row", "system").with_row_index()
    mapped_annotations = []
    for source, refs in zip(references, test_sets):
        if source.entities is not None:
            entities = refs.select("row", "id").join(source.entities, on="id").select("row", "term", "class")
            mapped_annotations.append(Annotations(entities=entities).map_rows(rows["row"], rows["index"]))
    for system, annotations in annotations_by_system:
        if not annotations.is_empty:
            system_rows = rows.filter(system=system)
            mapped_annotations.append(annotations.map_rows(system_rows["row"], system_rows["index"]))
    return Annotations.concatenate(mapped_annotations)


def _build_test_sets(references: Sequence[Source], dataset_names: Sequence[str]) -> list[pl.DataFrame]:
    """Return a table for each source, with a `row` index that is unique across all the tables."""
    test_sets = []
    row_offset = 0
    for source, name in zip(references, dataset_names):
        if source.has_roles("id"):
            ids.check_unique_key(source.table, get_utterance_key(source.table), source.label)
        table = source.table.with_row_index("row", offset=row_offset)
        if len(references) > 1 and not source.has_roles("dataset"):
            table = table.with_columns(dataset=pl.lit(source.input.name or name))
        test_sets.append(table)
        row_offset += table.height
    return test_sets


def _match_source(
    source: Source, references: Sequence[Source], test_sets: list[pl.DataFrame]
) -> tuple[pl.DataFrame, Annotations, list[Note]]:
    """Return the hypotheses of `source` and their annotations, each with the `row` index of its reference."""
    hyps, annotations = match_recordings(concatenate_tables(test_sets), source, references[0])
    if "hyp" not in hyps.columns:
        raise PifaError(
            f"{source.label}: no hypotheses among {format_list(source.header)}. Name them with --column hyp=NAME."
        )
    if "id" in hyps.columns:
        ids.check_unique_key(hyps, find_present_columns(hyps, "system", *CONDITION_COLUMNS, "id"), source.label)
    hyps = hyps.with_row_index("line")
    matches = {index: rows for index, refs in enumerate(test_sets) if (rows := _pair_rows(refs, hyps)).height}
    if not matches:
        raise _create_no_match_error(references[0], source.label, hyps)
    matched_rows = pl.concat(matches.values())
    if len(matches) > 1 and matched_rows["line"].is_duplicated().any():
        matched_rows = matches[_select_test_set(source, matches, references, test_sets)]
    if not source.has_roles("ref") and source.segments is None:
        _reject_copied_references(matched_rows, concatenate_tables(test_sets), source)
    notes = []
    if "id" not in hyps.columns:
        message = t"There are no ids, so references and hypotheses were paired in the order of their rows."
        notes.append(Note("paired-by-position", message, "guess"))
    elif (unmatched_rows := hyps.join(matched_rows, on="line", how="anti")).height:
        count = format_count(unmatched_rows.height, "hypothesis", "hypotheses")
        message = (
            t"{source.input.name or source.input.short_label}: {count:public} with no reference could not be scored."
        )
        notes.append(Note("stray-hypotheses", message, examples=take_examples(unmatched_rows["id"])))
    ref_columns = {column for refs in test_sets for column in refs.columns} - {"row"}
    annotations = annotations.map_rows(matched_rows["line"], matched_rows["row"])
    return matched_rows.drop("line", "id", *ref_columns, strict=False), annotations, notes


def _select_test_set(
    source: Source, matches: dict[int, pl.DataFrame], references: Sequence[Source], test_sets: list[pl.DataFrame]
) -> int:
    """Return the index of the test set that `source` belongs to, when several in `matches` contain its ids.

    Compare the references if `source` has them. Otherwise, search its path for each test set's name.
    """
    candidates = []
    if source.has_roles("ref"):
        for index, rows in matches.items():
            expected_refs = rows.select("row").join(test_sets[index], on="row", maintain_order="left")["ref"]
            if rows["ref"].equals(expected_refs):
                candidates.append(index)
    else:
        words_by_index = {}
        for index in matches:
            path = references[index].input.path
            words_by_index[index] = extract_path_words(strip_data_suffixes(path)) if path else set()
        common_words = set.intersection(*words_by_index.values())
        source_words = extract_path_words(str(source.input.path)) if source.input.path else set()
        for index, words in words_by_index.items():
            distinctive_words = words - common_words
            if distinctive_words and distinctive_words <= source_words:
                candidates.append(index)
    if len(candidates) == 1:
        return candidates[0]
    labels = format_list(references[index].label for index in matches)
    raise PifaError(
        f"{source.label}: its ids match more than one reference file: {labels}. If they are references of the same "
        "speech, put them in one table as ref and ref2. If they are test sets, put each one's name in the path of its "
        "hypotheses, or specify --column dataset=NAME."
    )


def _reject_copied_references(matched_rows: pl.DataFrame, refs: pl.DataFrame, source: Source) -> None:
    """Raise PifaError if a generic column such as `text`, inferred to be the hypotheses, equals the references."""
    excluded_names = (*refs.columns, *ALIASES)
    alternatives = [
        column.name for column in source.table if column.dtype == pl.String and column.name not in excluded_names
    ]
    hyp_column = source.roles.columns.get("hyp", [""])[0]
    is_inferred = "hyp" not in source.roles.explicit_roles
    if alternatives and is_inferred and normalize_column_name(hyp_column) in GENERIC_TEXT_COLUMNS:
        sample = matched_rows.select("row", "hyp").head(100).join(refs.select("row", "ref"), on="row")
        if sample["ref"].equals(sample["hyp"]):
            raise PifaError(
                f"{source.label}: its column {hyp_column!r} is identical to the references. Specify the hypotheses "
                f"with --column hyp=NAME. Other string columns: {format_list(alternatives)}."
            )


def _pair_rows(refs: pl.DataFrame, hyps: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `hyps` that match `refs`: by id, or by position if neither table has ids."""
    if "id" in refs.columns and "id" in hyps.columns:
        ref_ids, hyp_ids = ids.normalize_join_keys(refs["id"], hyps["id"])
        key = ["id", *(name for name in find_present_columns(refs, *CONDITION_COLUMNS) if name in hyps.columns)]
        ref_rows = refs.select("row", *key).with_columns(ref_ids)
        return hyps.with_columns(hyp_ids).join(ref_rows, on=key, maintain_order="left")
    if "id" in refs.columns or "id" in hyps.columns:
        return hyps.clear()
    # The row counts may differ only by trailing blank lines.
    row_count = min(refs.height, hyps.height)
    trailing_texts = refs["ref"].slice(row_count), hyps["hyp"].slice(row_count)
    if any(texts.str.contains(r"\S").any() for texts in trailing_texts):
        return hyps.clear()
    return hyps.head(row_count).with_columns(refs["row"].head(row_count))


def _create_no_match_error(reference: Source, hyp_label: str, hyps: pl.DataFrame) -> PifaError:
    refs = reference.table
    if reference.has_roles("id") and "id" in hyps.columns:
        return PifaError(
            f"{hyp_label} and {reference.label} have no ids in common: {quote_items(hyps['id'])} against "
            f"{quote_items(refs['id'])}. Check that they cover the same utterances, or name the id with "
            "--column id=NAME."
        )
    if reference.has_roles("id") or "id" in hyps.columns:
        label_with_ids = reference.label if reference.has_roles("id") else hyp_label
        label_without_ids = hyp_label if reference.has_roles("id") else reference.label
        return PifaError(
            f"{label_with_ids} has ids but {label_without_ids} has none, and rows with ids are never paired by "
            "position. Add the ids, or name their column with --column id=NAME; for lines of text, give "
            "--format keyed or lines."
        )
    return PifaError(
        f"{hyp_label} has {format_count(hyps.height, 'line')} but {reference.label} has {refs.height:,}. Files without "
        "ids are paired by line, so keep a blank line for each empty hypothesis. If each file is one recording, give "
        "--format transcripts."
    )


def _join_system_rows(refs: pl.DataFrame, hyps: pl.DataFrame, system: str) -> pl.DataFrame:
    """Left-join the hypotheses of `system` to the test sets that it covers. A missing hypothesis is null."""
    conditions = find_present_columns(hyps, *CONDITION_COLUMNS)
    if hyps.select("row", *conditions).is_duplicated().any():
        raise PifaError(f"Two --hyp files named {system!r} cover the same utterances. Give each a distinct NAME=.")
    if "dataset" in refs.columns:
        decoded_datasets = refs.join(hyps, on="row", how="semi")["dataset"].unique()
        refs = refs.filter(pl.col("dataset").is_in(decoded_datasets.implode()) | pl.col("dataset").is_null())
    if conditions:
        refs = refs.join(hyps.select(conditions).unique(maintain_order=True), how="cross")
    hyps = hyps.with_columns(pl.col("hyp").fill_null("")).drop("system")
    table = refs.drop("system", strict=False).join(hyps, on=["row", *conditions], how="left", maintain_order="left")
    if "id" not in table.columns:
        table = table.filter(pl.col("hyp").is_not_null()).with_columns(id=(pl.col("row") + 1).cast(pl.String))
    return table.with_columns(system=pl.lit(system))


def create_missing_hypotheses_note(system: str, missing_ids: pl.Series) -> Note:
    message = (
        t"{system:system} has no hypothesis for {format_count(len(missing_ids), 'id'):public}, counted as deletions."
    )
    return Note("missing-hypotheses", message, examples=take_examples(missing_ids), system=system)
