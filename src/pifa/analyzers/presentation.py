"""The document of a result, assembled from the presentations of its analyzers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pifa.analyzers.base import Analyzer
from pifa.analyzers.table_reader import TableReader
from pifa.render.document import Metadata
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import AlignmentRow


@dataclass(frozen=True)
class Presentation:
    """Implements `render.document.Document`. Tables without rows and figures without panels are omitted."""

    metadata: Metadata
    analyzers: Sequence[Analyzer]
    reader: TableReader

    @cached_property
    def findings(self) -> list[Finding]:
        findings = (finding for analyzer in self.analyzers for finding in analyzer.build_findings(self.reader))
        return sorted(findings, key=lambda finding: -finding.importance)

    @cached_property
    def tables(self) -> list[Table]:
        return [table for analyzer in self.analyzers for table in analyzer.build_tables(self.reader) if table.rows]

    @cached_property
    def figures(self) -> list[Figure]:
        figures = (figure for analyzer in self.analyzers for figure in analyzer.build_figures(self.reader))
        return sorted((figure for figure in figures if figure.panels), key=lambda figure: -figure.importance)

    @property
    def method_paragraphs(self) -> list[str]:
        return [paragraph for analyzer in self.analyzers for paragraph in analyzer.describe_method(self.reader)]

    @property
    def snippets(self) -> list[str]:
        return [snippet for analyzer in self.analyzers for snippet in analyzer.build_snippets(self.reader)]

    @property
    def alignments(self) -> list[AlignmentRow]:
        return [row for analyzer in self.analyzers for row in analyzer.list_alignments(self.reader)]

    @cached_property
    def frames(self) -> dict[str, pl.DataFrame]:
        names = (name for analyzer in self.analyzers for name in analyzer.TABLES)
        return {name: frame for name in names if (frame := self.reader.get_frame(name)) is not None}
