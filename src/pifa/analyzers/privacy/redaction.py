"""Applies the labels to a result's tables, notes and command line, before any sentence is made from them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import polars as pl

from pifa.analysis.factor_info import format_levels
from pifa.analyzers.base import AnalysisData
from pifa.analyzers.evaluation import Evaluation
from pifa.analyzers.privacy.labels import OMITTED, Labels
from pifa.analyzers.table_reader import TableReader
from pifa.notes import Note, format_template
from pifa.render.document import CommandLine
from pifa.schemas import LevelOf, Row, Sharing, SliceRow, get_column_specs, read_rows
from pifa.scoring.spec import ScoringSpec
from pifa.text.normalizers import NORMALIZERS

_NAME_KINDS = (Sharing.SYSTEM, Sharing.FACTOR, Sharing.CONDITION)
_KINDS_BY_FORMAT_SPEC = {"system": Sharing.SYSTEM, "factor": Sharing.FACTOR}
# The options whose values are numbers, fixed choices or the factors that the user named.
_PUBLIC_OPTIONS = (
    *("--factors", "--method", "--unit", "--seed", "--subsets", "--fixed", "--margin", "--tolerance"),
    *("--effect", "--power", "--per-group", "--extra", "--clear", "--cause", "--collar"),
)


def create_labels(evaluation: Evaluation) -> Labels:
    """Assign the labels of the names in the shared tables of `evaluation`, in order of first occurrence."""
    names_by_kind: dict[Sharing, dict[str, None]] = {kind: {} for kind in _NAME_KINDS}
    for table_name in evaluation.table_names:
        schema = evaluation.schemas[table_name]
        if not schema or not _is_shared(schema) or (frame := evaluation.get_frame(table_name)) is None:
            continue
        for column, spec in get_column_specs(schema).items():
            if isinstance(spec.sharing, Sharing) and spec.sharing in _NAME_KINDS and column in frame.columns:
                names_by_kind[spec.sharing] |= dict.fromkeys(frame[column].drop_nulls())
    public_names = [name for analyzer in evaluation.analyzers for name in analyzer.list_public_names()]
    return Labels(evaluation.data, public_names, {kind: list(names) for kind, names in names_by_kind.items()})


def create_redacted_reader(evaluation: Evaluation, labels: Labels) -> TableReader:
    """Return a reader of only what the schemas of `evaluation` share."""

    @cache
    def get_frame(name: str) -> pl.DataFrame | None:
        schema = evaluation.schemas.get(name)
        if (schema and not _is_shared(schema)) or (frame := evaluation.get_frame(name)) is None:
            return None
        if schema is None:
            return evaluation.get_analyzer(name).redact_frame(name, frame, labels)
        return _redact_frame(frame, schema, labels)

    return replace(evaluation.create_reader(), get_frame=get_frame, factors=labels.factors)


def redact_note(note: Note, labels: Labels) -> Note:
    """Return `note` without examples, and with only the arguments that are declared as systems or factors."""

    def filter_argument(format_spec: str, text: str) -> str:
        kind = _KINDS_BY_FORMAT_SPEC.get(format_spec)
        return labels.get_name(kind, text) if kind else OMITTED

    if isinstance(note.message, str):
        return Note(note.code, f"The text of the note {note.code!r} is left out.", note.severity)
    return Note(note.code, format_template(note.message, filter_argument), note.severity)


def redact_signatures(data: AnalysisData, scoring: ScoringSpec, labels: Labels) -> tuple[str | None, str]:
    """Return the scoring and analysis signatures, without the names of the user's code and files."""
    spec = replace(data.spec, method=labels.get_name(Sharing.LISTED, data.spec.method))
    if labels.hides_cuts:  # A search over likely cut points would invert their digest.
        spec = replace(spec, level_options=replace(spec.level_options, cuts=dict.fromkeys(spec.level_options.cuts, ())))
    analysis_signature = spec.signature
    if (scored := data.scored) is None:
        return None, analysis_signature
    is_copied_from_data = not scored.can_align and "normalize" in scored.table.columns
    if is_copied_from_data or _has_user_code(scoring):
        return f"normalize: {OMITTED} | unit: {labels.get_name(Sharing.LISTED, scored.unit)}", analysis_signature
    return scored.signature, analysis_signature


def _has_user_code(scoring: ScoringSpec) -> bool:
    has_user_normalizer = not all(isinstance(name, str) and name in NORMALIZERS for name in scoring.normalizers)
    return has_user_normalizer or callable(scoring.metric)


def redact_command_line(command_line: CommandLine, scoring: ScoringSpec, labels: Labels) -> CommandLine:
    public_options = set(_PUBLIC_OPTIONS)
    if not _has_user_code(scoring):
        public_options.add("--metric")
    if not labels.hides_cuts:
        public_options.add("--cuts")
    arguments = [
        (option, value if value is None or option in public_options else OMITTED)
        for option, value in command_line.arguments
    ]
    return replace(command_line, arguments=arguments)


def _is_shared(schema: type[Row]) -> bool:
    return not any(spec.sharing is Sharing.HIDDEN and spec.is_required for spec in get_column_specs(schema).values())


def _redact_frame(frame: pl.DataFrame, schema: type[Row], labels: Labels) -> pl.DataFrame:
    """Return the columns of `frame` that `schema` declares, each as its `Sharing` allows."""
    specs = get_column_specs(schema)
    declared_columns = (name for name in frame.columns if name in specs)
    return pl.DataFrame([_redact_column(frame, name, specs[name].sharing, labels) for name in declared_columns])


def _redact_column(frame: pl.DataFrame, name: str, sharing: Sharing | LevelOf, labels: Labels) -> pl.Series:
    column = frame[name]
    match sharing:
        case Sharing.PUBLIC:
            return column
        case Sharing.HIDDEN:
            return column.clear(len(column))
        case Sharing.COMPOSITE:
            values = [value and OMITTED if labels.hides_any_subgroup else value for value in column]
        case Sharing.SLICE:
            values = [_format_slice(row.levels, labels) for row in read_rows(SliceRow, frame)]
        case LevelOf(factor_column):
            values = [level and labels.get_level(factor, level) for factor, level in zip(frame[factor_column], column)]
        case _:
            values = [value and labels.get_name(sharing, value) for value in column]
    return pl.Series(name, values, pl.String)


def _format_slice(levels: Mapping[str, str], labels: Labels) -> str:
    display_levels = {
        labels.get_name(Sharing.FACTOR, factor): labels.get_level(factor, level) for factor, level in levels.items()
    }
    return format_levels(display_levels, labels.factors)
