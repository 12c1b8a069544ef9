"""The most frequent substitutions, deletions and insertions."""

from collections.abc import Sequence
from dataclasses import dataclass

from pifa.analysis.confusions import find_top_confusions
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.rate_format import format_number
from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Column, Evidence, Table
from pifa.schemas import ConfusionRow

_KIND_ORDER = ("substitution", "deletion", "insertion")


@dataclass(frozen=True)
class ConfusionAnalyzer(Analyzer):
    max_per_kind: int

    TABLES = {"confusions": ConfusionRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"confusions": find_top_confusions(data.require_scored(), self.max_per_kind)})

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        rows = sorted(reader.get_rows(ConfusionRow), key=lambda row: (row.system, _KIND_ORDER.index(row.kind)))
        table = Table(
            "Commonest errors",
            [Column("system", [row.system for row in rows]), Column("kind", [row.kind for row in rows])],
            [
                Column("reference", [row.ref or "" for row in rows], is_text=True),
                Column("hypothesis", [row.hyp or "" for row in rows], is_text=True),
                Column("utterances", [format_number(row.utterances) for row in rows]),
                Column("times", [format_number(row.count) for row in rows]),
            ],
            row_evidence=[Evidence(system=row.system, word=row.ref or row.hyp) for row in rows],
        )
        return [table]
