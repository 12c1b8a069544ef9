"""Reading the inputs, and classifying them as references, hypotheses or metadata."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_choices, format_list
from pifa.io.formats import nlp
from pifa.io.reading.id_inference import (
    convert_turn_tables,
    infer_id_columns,
    infer_line_ids,
    reread_lines_as_transcripts,
)
from pifa.io.reading.inputs import ReadRequest
from pifa.io.reading.path_names import extract_path_words
from pifa.io.reading.source import Source, read_source
from pifa.io.tables.columns import ALIASES, EDIT_COLUMNS, normalize_column_name
from pifa.notes import Note
from pifa.schemas import InputRow

_REFERENCE_WORD = re.compile(r"ref(erence)?s?\d*|(ground)?truth|gt|gold|tgt|manual|human|stm")


@dataclass(frozen=True)
class ReadPlan:
    """The sources by purpose. If `hypotheses` is empty, `data` contains the results or is a manifest."""

    data: Sequence[Source] = ()
    hypotheses: Sequence[Source] = ()
    meta: Sequence[Source] = ()

    @property
    def sources(self) -> list[Source]:
        return [*self.data, *self.hypotheses, *self.meta]

    @property
    def notes(self) -> list[Note]:
        return [note for source in self.sources for note in source.notes]

    @property
    def files(self) -> list[Path]:
        return [file for source in self.sources for file in source.files]

    @property
    def rows(self) -> list[InputRow]:
        """The rows of the `inputs` table: each source's format and the role of each column."""
        rows = []
        for source in self.sources:
            file = source.input.short_label
            rows.append(InputRow(file=file, format=source.format, role="format", guessed=not source.input.format))
            for role, columns in source.roles.columns.items():
                for column in columns:
                    is_inferred = source.roles.is_inferred(role, column)
                    rows.append(
                        InputRow(file=file, format=source.format, role=role, column=column, guessed=is_inferred)
                    )
        return rows


def plan_results(
    request: ReadRequest,
    reshape_table: Callable[[pl.DataFrame, str], pl.DataFrame] | None = None,
) -> ReadPlan:
    """Read inputs that contain texts, counts or measurements.

    Args:
        request: The inputs and the options for reading them.
        reshape_table: Applied to the table and the label of each input in `request.data`.
    """
    _require_data(request)
    sidecars = [spec.path for spec in request.meta if spec.path and nlp.is_sidecar(spec.path)]
    request = replace(request, meta=[spec for spec in request.meta if spec.path not in sidecars])
    data_request = replace(request, sidecars=sidecars)
    sources = [read_source(spec, "ref" if request.hypotheses else "results", data_request) for spec in request.data]
    if sidecars and not any(source.format == "nlp" for source in sources):
        raise PifaError(f"--meta {sidecars[0]}: this sidecar directory requires references in nlp files.")
    if reshape_table:
        sources = [replace(source, table=reshape_table(source.table, source.label)) for source in sources]
    sources += [read_source(spec, "hyp", request) for spec in request.hypotheses]
    sources = convert_turn_tables(sources)
    sources = reread_lines_as_transcripts(sources)
    sources = infer_line_ids(sources)
    sources = infer_id_columns(sources)
    data, hypotheses = sources[: len(request.data)], sources[len(request.data) :]
    if not hypotheses and not all(map(_has_results, data)):
        data, hypotheses = _split_references(data)
    for source in data:
        if hypotheses and not source.has_roles("ref"):
            raise _create_missing_column_error(source, "references", "--column ref=NAME")
    return _complete_plan(data, hypotheses, request)


def plan_manifests(request: ReadRequest) -> ReadPlan:
    """Read inputs whose rows are used unchanged, such as manifests."""
    _require_data(request)
    data = [read_source(spec, "manifest", request) for spec in request.data]
    return _complete_plan(data, (), request)


def _require_data(request: ReadRequest) -> None:
    if not request.data:
        raise PifaError("Specify at least one data file or directory.")


def _complete_plan(data: Sequence[Source], hypotheses: Sequence[Source], request: ReadRequest) -> ReadPlan:
    """Read `request.meta`, and return the validated plan."""
    plan = ReadPlan(data, hypotheses, [read_source(spec, "metadata") for spec in request.meta])
    _check_explicit_columns(plan)
    return plan


def _has_results(source: Source) -> bool:
    return any(source.has_roles(*roles) for roles in (["ref", "hyp"], ["errors"], EDIT_COLUMNS, ["value"]))


def _split_references(sources: list[Source]) -> tuple[list[Source], list[Source]]:
    """Split `sources` into references and hypotheses when --hyp is absent, as in `pifa score ref.txt hyp.txt`."""
    candidates = [source for source in sources if source.has_roles("ref")]
    if not candidates:
        raise _create_missing_column_error(sources[0], "references", "--column ref=NAME")
    if len(sources) == 1:
        raise _create_missing_column_error(sources[0], "hypotheses", "--hyp FILE or --column hyp=NAME")
    name_matches = [source for source in candidates if _has_reference_name(source)]
    if len(candidates) < len(sources):
        references = candidates
    elif 0 < len(name_matches) < len(candidates):
        references = name_matches
    else:
        references = candidates[:1]
    hypotheses = [source for source in sources if not any(source is reference for reference in references)]
    labels = format_list(source.input.short_label for source in references)
    note = Note("references-guessed", t"Took {labels} for the references, and the rest for hypotheses.", "guess")
    return [references[0].add_note(note), *references[1:]], list(map(_convert_to_hypotheses, hypotheses))


def _has_reference_name(source: Source) -> bool:
    return any(map(_REFERENCE_WORD.fullmatch, extract_path_words(source.input.short_label)))


def _convert_to_hypotheses(source: Source) -> Source:
    if source.has_roles("hyp"):
        return source
    columns = {"hyp" if role == "ref" else role: names for role, names in source.roles.columns.items()}
    table = source.table.rename({"ref": "hyp"}, strict=False)
    return replace(source, table=table, roles=replace(source.roles, columns=columns))


def _create_missing_column_error(source: Source, expected_content: str, suggested_options: str) -> PifaError:
    columns = format_list(source.header, 20)
    return PifaError(
        f"{source.label}: found no {expected_content} among its columns ({columns}). Give {suggested_options}."
    )


def _check_explicit_columns(plan: ReadPlan) -> None:
    """Raise PifaError unless each --column names a valid role, and a column of an input that it applies to."""
    headers: dict[tuple[str, str], list[str]] = {}
    for source in plan.sources:
        for role, names in source.input.columns.items():
            for name in names:
                headers.setdefault((role, name), []).extend(source.header)
    for (role, name), header in headers.items():
        if role not in ALIASES:
            raise PifaError(f"--column: {role!r} is not a role. {format_choices(role, ALIASES)}")
        if normalize_column_name(name) not in map(normalize_column_name, header):
            hint = format_choices(name, dict.fromkeys(header))
            raise PifaError(f"--column {role}={name}: no input has that column. {hint}")
