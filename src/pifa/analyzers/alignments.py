"""The alignments of selected utterances."""

from collections.abc import Sequence
from dataclasses import dataclass

from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.table_reader import TableReader
from pifa.schemas import AlignmentRow
from pifa.scoring.utterances import build_alignment_table


@dataclass(frozen=True)
class AlignmentAnalyzer(Analyzer):
    """Aligns `requested_ids`, and each system's `worst_count` utterances with the most errors."""

    requested_ids: list[str]
    worst_count: int

    TABLES = {"alignments": AlignmentRow}
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        scored = data.require_scored()
        return Output({"alignments": build_alignment_table(scored, self.requested_ids, self.worst_count)})

    def list_alignments(self, reader: TableReader) -> Sequence[AlignmentRow]:
        return reader.get_rows(AlignmentRow)
