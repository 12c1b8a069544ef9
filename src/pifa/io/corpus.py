"""Joining the sources of a ReadPlan into one table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import numpy.typing as npt
import polars as pl

from pifa.io.annotations import Annotations
from pifa.io.formats import FORMATS_WITH_HEADERS
from pifa.io.joining.hypotheses import join_hypotheses
from pifa.io.joining.metadata import join_metadata
from pifa.io.joining.results import combine_results
from pifa.io.joining.systems import concatenate_tables
from pifa.io.reading.inputs import ReadRequest
from pifa.io.reading.path_names import shorten_paths, strip_data_suffixes
from pifa.io.reading.plan import ReadPlan
from pifa.io.tables import ids
from pifa.io.tables.columns import (
    ALIASES,
    CONDITION_COLUMNS,
    COUNT_COLUMNS,
    GENERIC_TEXT_COLUMNS,
    METADATA_ROLES,
    SPEAKER_AGNOSTIC_ERRORS_COLUMN,
    STORED_SCORING_COLUMNS,
    find_present_columns,
    get_utterance_key,
    normalize_column_name,
)
from pifa.io.tables.row_selection import take_rows
from pifa.io.tables.values import normalize_levels
from pifa.notes import Note


@dataclass(frozen=True)
class Corpus:
    """A row for each utterance and system, with its metadata. A column that has a role is named after the role."""

    table: pl.DataFrame = field(default_factory=pl.DataFrame)
    plan: ReadPlan = field(default_factory=ReadPlan)
    notes: Sequence[Note] = ()
    path_names: frozenset[str] = frozenset()  # the values of `system` and `dataset` that pifa derived from paths
    annotations: Annotations = field(default_factory=Annotations)

    def replace_table(self, table: pl.DataFrame, *notes: Note) -> Corpus:
        """Return a copy with `table`, and with `notes` appended. `annotations` apply only if the rows are the same."""
        return replace(self, table=table, notes=[*self.notes, *notes])

    def add_notes(self, *notes: Note) -> Corpus:
        return self.replace_table(self.table, *notes)

    def take_rows(self, rows: npt.NDArray[np.signedinteger]) -> Corpus:
        """Return the rows at the indices `rows`, with their annotations."""
        return replace(self, table=take_rows(self.table, rows), annotations=self.annotations.map_rows(pl.Series(rows)))

    def restore_column_names(self, table: pl.DataFrame, roles: Sequence[str] = tuple(ALIASES)) -> pl.DataFrame:
        """Rename the columns of `roles` in `table` to their names in the input.

        A name that is not an alias of its role is added as a copy, so that the table can be read without --column.
        """
        for role, name in self._get_original_names().items():
            if role not in roles or role not in table.columns or name == role:
                continue
            aliases = [*ALIASES[role], *GENERIC_TEXT_COLUMNS] if role == "ref" else ALIASES[role]
            is_alias = normalize_column_name(name) in aliases
            if name not in table.columns:
                table = table.rename({role: name}) if is_alias else table.with_columns(pl.col(role).alias(name))
            elif is_alias and role in METADATA_ROLES:
                table = table.drop(role)
        return table

    def _get_original_names(self) -> Mapping[str, str]:
        """Return each role's column name in the first data source, if that source's format has a header."""
        if not self.plan.data or self.plan.data[0].format not in FORMATS_WITH_HEADERS:
            return {}
        return {role: names[0] for role, names in self.plan.data[0].roles.columns.items() if len(names) == 1}


def build_results_corpus(plan: ReadPlan, request: ReadRequest) -> Corpus:
    """Join the references, hypotheses and metadata of `plan`.

    Args:
        plan: The result of `plan_results`.
        request: Supplies the patterns that extract speakers and recordings from ids.
    """
    if plan.hypotheses:
        references = [replace(source, table=select_references(source.table)) for source in plan.data]
        data_with_hypotheses = [source for source in plan.data if source.has_roles("hyp")]
        joined = join_hypotheses(references, [*data_with_hypotheses, *plan.hypotheses])
    else:
        joined = combine_results(plan.data)
    path_names = joined.path_names.union(*(source.path_system_names for source in plan.sources))
    corpus = Corpus(joined.table, plan, [*plan.notes, *joined.notes], path_names, joined.annotations)
    return _add_metadata(corpus, request)


def build_manifest_corpus(plan: ReadPlan, request: ReadRequest) -> Corpus:
    """Concatenate the rows of `plan.data`, with each source as a dataset, and join the metadata."""
    paths = [
        strip_data_suffixes(source.input.path) if source.input.path else f"set{number}"
        for number, source in enumerate(plan.data, 1)
    ]
    tables = []
    path_names = set()
    for source, dataset in zip(plan.data, shorten_paths(paths)):
        table = source.table
        if not source.has_roles("id"):
            table = table.with_columns(id=pl.int_range(1, pl.len() + 1).cast(pl.String))
        ids.check_unique_key(table, find_present_columns(table, "system", *CONDITION_COLUMNS, "id"), source.label)
        if len(plan.data) > 1 and not source.has_roles("dataset"):
            table = table.with_columns(dataset=pl.lit(source.input.name or dataset))
            if source.input.path and not source.input.name:
                path_names.add(dataset)
        tables.append(table)
    return _add_metadata(Corpus(concatenate_tables(tables), plan, plan.notes, frozenset(path_names)), request)


def select_references(table: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each utterance of `table`, without the columns that depend on a system."""
    if "system" in table.columns and "id" in table.columns:
        table = table.unique(get_utterance_key(table), keep="first", maintain_order=True)
    score_columns = (
        (*COUNT_COLUMNS, SPEAKER_AGNOSTIC_ERRORS_COLUMN, *STORED_SCORING_COLUMNS) if "errors" in table.columns else ()
    )
    return table.drop("hyp", "system", *score_columns, strict=False)


def _add_metadata(corpus: Corpus, request: ReadRequest) -> Corpus:
    table = corpus.table
    notes = []
    for role, pattern in (("speaker", request.speaker_from), ("recording", request.recording_from)):
        if pattern:
            table = table.with_columns(ids.extract_role_values(table, role, pattern))
    has_input_ids = all(source.has_roles("id") for source in corpus.plan.data)
    for source in corpus.plan.meta:
        table, join_notes = join_metadata(table, source, has_input_ids)
        notes += join_notes
    for role in find_present_columns(table, "speaker", "recording"):
        labels, level_notes = normalize_levels(table[role])
        table = table.with_columns(labels) if labels.count() else table.drop(role)
        notes += level_notes
    return corpus.replace_table(table, *notes)
