"""The base class of all results, with its rendering and export methods."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, get_type_hints

import polars as pl

from pifa.analyzers.base import AnalysisData, Analyzer
from pifa.analyzers.evaluation import Evaluation, load_plugin_analyzers
from pifa.analyzers.inputs import InputAnalyzer
from pifa.analyzers.presentation import Presentation
from pifa.analyzers.privacy import redaction
from pifa.analyzers.privacy.labels import Labels
from pifa.analyzers.table_reader import TableReader
from pifa.commands.option_parsing import expand_path
from pifa.commands.options import File
from pifa.commands.request import Request
from pifa.errors import PifaError
from pifa.formatting import format_choices, format_count, format_list, list_distinct
from pifa.io.corpus import Corpus
from pifa.io.write import check_output, write_bytes
from pifa.notes import Note
from pifa.render import EXPORT_SUFFIXES, REPORT_SUFFIXES
from pifa.render.charts import Chart, build_named_charts
from pifa.render.document import CommandLine, Metadata
from pifa.schemas import (
    CauseRow,
    ClassRow,
    HardWordRow,
    InputRow,
    KeyTermRow,
    LabelKeyRow,
    NoteRow,
    StretchRow,
    SuspectRow,
    SystemRow,
    WordRow,
    build_frame,
)
from pifa.scoring.scored import Scored
from pifa.study.study import Study
from pifa.version import __version__


@dataclass(frozen=True)
class Invocation:
    """How a command was called: its command line, whether it had `--no-text`, and its `--report`."""

    command_line: CommandLine
    no_text: bool = False
    report_path: str | None = None


class Result:
    """Each table is a polars frame, or None if it was not requested. `pifa.schemas` describes their columns.

    A subclass declares its tables as annotations, and `analyzers` compute them on first access.

    Args:
        analyzers: The command's analyzers, in the order of presentation.
        request: The parsed options.
        rows: The rows that were read, with their counts if the command scores.
        study: Their factors and clusterings.
        notes: The notes that are neither in `rows` nor in `study`, and that no analyzer makes.
        output_path: The table file that the command wrote.
    """

    _TITLE: ClassVar[str]
    _LISTS_UTTERANCES: ClassVar[bool] = False

    inputs: Annotated[pl.DataFrame, InputRow]
    """How each input was read."""

    def __init__(
        self,
        analyzers: Sequence[Analyzer],
        request: Request,
        rows: Corpus | Scored,
        study: Study | None = None,
        *,
        notes: Sequence[Note] = (),
        output_path: File | None = None,
    ) -> None:
        if isinstance(rows, Scored):
            self.data = AnalysisData(rows.corpus, request.analysis, rows, study)
        else:
            self.data = AnalysisData(rows, request.analysis, None, study)
        self._analyzers = analyzers
        self._request = request
        self._command_notes = list(notes)
        self._output_path = output_path
        self._invocation = Invocation(CommandLine(""))

    def complete(self, invocation: Invocation, *notes: Note) -> None:
        """Record `invocation` and any leading `notes`, and run the analyzers that can reject the input."""
        self._invocation = invocation
        self._command_notes[:0] = notes
        self._built_in_evaluation.compute_eager_analyzers()

    if not TYPE_CHECKING:  # A type checker would accept any attribute name.

        def __getattr__(self, name):
            if not name.startswith("_"):
                if name in self._built_in_evaluation.table_names:
                    return self._built_in_evaluation.get_frame(name)
                if name in self._evaluation.table_names:
                    return self._evaluation.get_frame(name)
                if name in get_type_hints(type(self)):
                    return None
            # Repeat the normal lookup, which raises the original AttributeError.
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, object]:
        """Omit the cached presentations, which contain closures and are rebuilt on demand."""
        return {name: value for name, value in vars(self).items() if not isinstance(value, Presentation)}

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *get_type_hints(type(self)), *self._evaluation.table_names})

    @cached_property
    def notes(self) -> Annotated[pl.DataFrame, NoteRow]:
        """Inferred settings, limitations and warnings, each with a machine-readable code."""
        rows = [
            NoteRow(code=note.code, severity=note.severity, message=str(note), system=note.system)
            for note in self._all_notes
        ]
        return build_frame(NoteRow, rows)

    @cached_property
    def label_key(self) -> Annotated[pl.DataFrame, LabelKeyRow]:
        """The name behind each label of a `no_text` report. Do not share it with the report."""
        return build_frame(LabelKeyRow, self._labels.key)

    @property
    def warnings(self) -> list[str]:
        """The messages of the notes."""
        return list(map(str, self._all_notes))

    @property
    def signature(self) -> str:
        """The version and the settings that the results depend on."""
        return _join_signature(self.data.scored.signature if self.data.scored else None, self.data.spec.signature)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables that `--json` prints, by name."""
        tables = self._presentation.frames | {"notes": self.notes}
        return tables | {"label_key": self.label_key} if self._invocation.no_text else tables

    @property
    def findings(self) -> list[str]:
        """The main results, as sentences."""
        return [finding.sentence for finding in self._presentation.findings]

    @property
    def exit_code(self) -> int:
        """The exit status of the command line."""
        return 0

    def to_json(self) -> str:
        tables = {name: json.loads(table.write_json()) for name, table in self.tables.items()}
        summary = {"findings": self.findings, "warnings": self.warnings, "signature": self.signature}
        return json.dumps(tables | summary, ensure_ascii=False)

    def plot(self, name: str | None = None) -> Chart:
        """Return the chart with the key `name` in `charts()`, or the first chart by default."""
        if not (charts := self.charts()):
            raise PifaError("This result has no chart to plot.")
        if name and name not in charts:
            raise PifaError(f"There is no chart {name!r}. {format_choices(name, charts)}")
        return charts[name or next(iter(charts))]

    def charts(self) -> dict[str, Chart]:
        return build_named_charts(self._presentation.figures)

    def write_report(self, path: File, *, no_text: bool = False, embed_audio: bool = False) -> None:
        from pifa.render.examples import build_examples
        from pifa.render.html import render_page

        report_path = expand_path(path)
        check_output(report_path, self._input_files, REPORT_SUFFIXES)
        is_redacted = no_text or self._invocation.no_text
        examples = None
        scored, study = self.data.scored, self.data.study
        if scored and study and scored.can_align and self._LISTS_UTTERANCES and not is_redacted:
            examples = build_examples(study, scored, report_path, embed_audio)
        write_bytes(
            report_path, render_page(self._redacted_presentation if is_redacted else self._presentation, examples)
        )

    def export(self, path: File, *, no_text: bool = False) -> list[Path]:
        """Write the charts or the tables, depending on the suffix of `path`, and return the paths written."""
        from pifa.render.exports import write_exports

        export_path = expand_path(path)
        check_output(export_path, self._input_files, EXPORT_SUFFIXES)
        if no_text or self._invocation.no_text:
            presentation = self._redacted_presentation
            return write_exports(presentation, presentation.frames, export_path, self._input_files)
        return write_exports(self._presentation, self.tables, export_path, self._input_files)

    def __repr__(self) -> str:
        from pifa.render.terminal import render_terminal_text

        output_paths = {"Wrote": self._output_path, "Report": self._invocation.report_path}
        label_key = self._labels.key if self._invocation.no_text else []
        return render_terminal_text(self._presentation, self.data.corpus.plan.rows, label_key, output_paths)

    def _repr_html_(self) -> str:
        from pifa.render.html import render_fragment

        return render_fragment(self._presentation)

    @property
    def _input_files(self) -> list[Path]:
        return [*self._request.option_files, *self.data.corpus.plan.files]

    @cached_property
    def _built_in_evaluation(self) -> Evaluation:
        return Evaluation([*self._analyzers, InputAnalyzer()], self.data)

    @cached_property
    def _evaluation(self) -> Evaluation:
        """With the plug-ins, which are found only when needed, since that takes as long as scoring a small table."""
        return self._built_in_evaluation.add_analyzers(load_plugin_analyzers(self._invocation.command_line.command))

    @cached_property
    def _all_notes(self) -> list[Note]:
        study_notes = self.data.study.notes if self.data.study else ()
        analyzer_notes = self._evaluation.collect_notes()
        label_notes = self._labels.notes if self._invocation.no_text else ()
        return list_distinct(
            [*self.data.corpus.notes, *study_notes, *self._command_notes, *analyzer_notes, *label_notes]
        )

    @cached_property
    def _labels(self) -> Labels:
        return redaction.create_labels(self._evaluation)

    @cached_property
    def _presentation(self) -> Presentation:
        reader = self._evaluation.create_reader()
        file_names = format_list(list_distinct(source.input.short_label for source in self.data.corpus.plan.data), 2)
        metadata = Metadata(
            title=self._TITLE,
            subject=": ".join(filter(None, [file_names, self._describe_size(reader)])),
            notes=self._all_notes,
            signature=self.signature,
            command_line=self._invocation.command_line,
            is_redacted=False,
        )
        return Presentation(metadata, self._evaluation.analyzers, reader)

    @cached_property
    def _redacted_presentation(self) -> Presentation:
        reader = redaction.create_redacted_reader(self._evaluation, self._labels)
        scoring = self._request.scoring
        notes = [*self._all_notes, *self._labels.notes]
        metadata = Metadata(
            title=self._TITLE,
            subject=self._describe_size(reader),
            notes=list_distinct(redaction.redact_note(note, self._labels) for note in notes),
            signature=_join_signature(*redaction.redact_signatures(self.data, scoring, self._labels)),
            command_line=redaction.redact_command_line(self._invocation.command_line, scoring, self._labels),
            is_redacted=True,
        )
        return Presentation(metadata, self._evaluation.analyzers, reader)

    def _describe_size(self, reader: TableReader) -> str:
        """Return the numbers of utterances, speakers and systems, if the result has error rates by system."""
        if not (rows := reader.get_rows(SystemRow)) or not reader.format.has_counts:
            return ""
        counts = {
            reader.format.row_unit: max(row.utterances for row in rows),
            "speaker": max(row.speakers or 0 for row in rows),
            "system": len(rows),
        }
        return ", ".join(format_count(count, noun) for noun, count in counts.items() if count)


class ScoredResult(Result):
    """A result with scored utterances. The breakdown tables are None unless the texts can be aligned."""

    _LISTS_UTTERANCES = True

    causes: Annotated[pl.DataFrame | None, CauseRow]
    """Each error rate, broken down by cause."""
    classes: Annotated[pl.DataFrame | None, ClassRow]
    """Error rates by entity class. Requires entity tags."""
    hard_words: Annotated[pl.DataFrame | None, HardWordRow]
    """The words with the most errors, adjusted for their frequency in the references."""
    stretches: Annotated[pl.DataFrame | None, StretchRow]
    """Spans of hallucinated and deleted text."""
    suspects: Annotated[pl.DataFrame | None, SuspectRow]
    """Suspected reference errors. Requires two or more systems."""
    terms: Annotated[pl.DataFrame | None, KeyTermRow]
    """Error rates on key terms. Requires the `terms` option or a `terms` column."""

    @cached_property
    def words(self) -> Annotated[pl.DataFrame, WordRow]:
        """One row per aligned word. Requires the texts."""
        return self.data.require_scored().words


def _join_signature(scoring_signature: str | None, analysis_signature: str) -> str:
    return " | ".join(filter(None, [f"pifa {__version__}", scoring_signature, analysis_signature]))
