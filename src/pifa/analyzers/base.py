"""The interface of an analyzer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from pifa.io.corpus import Corpus
from pifa.notes import Note
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import AlignmentRow, Row
from pifa.scoring.scored import Scored
from pifa.study.spec import AnalysisSpec
from pifa.study.study import Study

if TYPE_CHECKING:
    from pifa.analyzers.privacy.labels import Labels
    from pifa.analyzers.table_reader import TableReader

# The schema of each table, by name. None denotes columns that depend on the input.
type Schemas = Mapping[str, type[Row] | None]


@dataclass(frozen=True)
class AnalysisData:
    """The input of a command's analyzers.

    Attributes:
        corpus: The rows that were read, and how.
        spec: The choices that determine the rates and tests.
        scored: The rows with their counts, if the command scores.
        study: The factors and clusterings, if the command has any.
    """

    corpus: Corpus
    spec: AnalysisSpec
    scored: Scored | None = None
    study: Study | None = None

    def require_scored(self) -> Scored:
        assert self.scored, "The command has no scored rows."
        return self.scored

    def require_study(self) -> Study:
        assert self.study, "The command has no study."
        return self.study


@dataclass(frozen=True)
class Output:
    """The output of an analyzer: each table, as rows or as a frame, and its notes. A table may be absent."""

    tables: Mapping[str, Sequence[Row] | pl.DataFrame | None] = field(default_factory=dict)
    notes: Sequence[Note] = ()


class Analyzer(ABC):
    """One computation and its presentation. An instance holds the options that it was given.

    `compute` runs at most once, when one of its tables is first needed. The other methods see only tables, whose
    names `--no-text` has already replaced by labels, so no sentence can disclose what a schema does not share.

    Attributes:
        TABLES: The tables that the result, `--json` and the exports contain.
        INTERNAL_TABLES: The tables that only findings and figures use.
        DEPENDENCIES: The analyzers whose tables `compute` reads.
        IS_EAGER: Whether to compute during the command, because the computation can reject the input.
        COMMANDS: For an entry point in the group `pifa.analyzers`, the commands that it joins.
    """

    TABLES: ClassVar[Schemas] = {}
    INTERNAL_TABLES: ClassVar[Schemas] = {}
    DEPENDENCIES: ClassVar[Sequence[type[Analyzer]]] = ()
    IS_EAGER: ClassVar[bool] = False
    COMMANDS: ClassVar[Sequence[str]] = ()

    @abstractmethod
    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        """Compute the tables from `data` and from the tables of `DEPENDENCIES`."""

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return ()

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return ()

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return ()

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        """Return paragraphs for the report's section on the method."""
        return ()

    def build_snippets(self, reader: TableReader) -> Sequence[str]:
        """Return text for the user to copy."""
        return ()

    def list_alignments(self, reader: TableReader) -> Sequence[AlignmentRow]:
        """Return the alignments to print on the terminal."""
        return ()

    def list_public_names(self) -> Sequence[str]:
        """Return the names in its tables that the user gave as options or that pifa wrote, which need no label."""
        return ()

    def redact_frame(self, name: str, frame: pl.DataFrame, labels: Labels) -> pl.DataFrame | None:
        """Return the schemaless table `name` as redacted for `--no-text`. The default, None, omits it."""
        return None
