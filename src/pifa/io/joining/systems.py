"""Inferring the system and the test set of each source."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from pifa.formatting import format_count, format_list
from pifa.io.annotations import Annotations
from pifa.io.reading.path_names import derive_system_and_dataset_names, strip_data_suffixes
from pifa.io.reading.source import Source
from pifa.io.tables.columns import normalize_column_name
from pifa.notes import ItemList, Note


def group_by_overlap(key_columns: list[pl.Series]) -> list[int]:
    """Return a group id for each of `key_columns`. Columns that share more than half of their keys get the same id."""
    if len(key_columns) == 1:
        return [0]
    representatives: list[pl.Series] = []
    group_ids = []
    for column in key_columns:
        keys = column.unique()
        overlaps = [keys.is_in(other.implode()).sum() / max(1, min(len(keys), len(other))) for other in representatives]
        if overlaps and max(overlaps) > 0.5:
            group_ids.append(overlaps.index(max(overlaps)))
        else:
            group_ids.append(len(representatives))
            representatives.append(keys)
    return group_ids


@dataclass(frozen=True)
class SourceNames:
    """The system name and the test set name of each source."""

    systems: list[str]
    datasets: list[str]
    notes: list[Note]
    path_names: frozenset[str]  # the names that were derived from paths


@dataclass(frozen=True)
class JoinedTable:
    """A row for each utterance and system. `path_names` are the systems and datasets that are named after paths."""

    table: pl.DataFrame
    notes: list[Note]
    path_names: frozenset[str]
    annotations: Annotations = field(default_factory=Annotations)


def infer_source_names(sources: Sequence[Source], group_ids: list[int]) -> SourceNames:
    """Derive the names from the paths of `sources`. Sources with equal `group_ids` share a test set."""
    paths = []
    for number, source in enumerate(sources, 1):
        default_name = f"system{number}" if len(sources) > 1 else "system"
        paths.append(strip_data_suffixes(source.input.path) if source.input.path else default_name)
    systems, datasets = derive_system_and_dataset_names(paths, group_ids)
    systems = [source.input.name or system for source, system in zip(sources, systems)]
    path_names = frozenset(
        name
        for source, system, dataset in zip(sources, systems, datasets)
        if source.input.path
        for name in ((dataset,) if source.input.name else (system, dataset))
    )
    has_multiple_datasets = len(set(group_ids)) > 1
    has_explicit_names = all(source.input.name or source.has_roles("system") for source in sources)
    if len(sources) == 1 or (has_explicit_names and not has_multiple_datasets):
        return SourceNames(systems, datasets, [], path_names)
    unique_systems = list(dict.fromkeys(systems))
    system_count = format_count(len(unique_systems), "system")
    message = t"Read {len(sources)} files as {system_count:public} ({ItemList(unique_systems, 12):system})"
    if has_multiple_datasets:
        message += t" on the test sets {format_list(dict.fromkeys(datasets))} (the factor 'dataset')"
    return SourceNames(systems, datasets, [Note("files-as-systems", t"{message}.", "guess")], path_names)


def assign_system_name(table: pl.DataFrame, system: str, keep_existing: bool) -> pl.DataFrame:
    """Set the `system` column. If `keep_existing`, or if `table` has several systems, only fill its nulls."""
    if "system" in table.columns and (keep_existing or table["system"].n_unique() > 1):
        return table.with_columns(pl.col("system").fill_null(system))
    return table.with_columns(system=pl.lit(system))


def concatenate_tables(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate `tables`, matching their columns by normalised name."""
    canonical_names: dict[str, str] = {}
    renamed_tables = []
    for table in tables:
        new_names = {name: canonical_names.get(normalize_column_name(name), name) for name in table.columns}
        renamed_tables.append(table.rename({old: new for old, new in new_names.items() if new not in table.columns}))
        canonical_names = {normalize_column_name(name): name for name in table.columns} | canonical_names
    return pl.concat(renamed_tables, how="diagonal_relaxed", rechunk=False)
