"""Hypotheses that are far longer than their references."""

from collections.abc import Sequence

from pifa.analysis.diagnostics import find_runaways
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.rate_format import format_number
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import shorten_id
from pifa.render.elements import Column, Evidence, Table
from pifa.schemas import RunawayRow

_MAX_DISPLAYED_ROWS = 200


class RunawayAnalyzer(Analyzer):
    TABLES = {"runaways": RunawayRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        rows, notes = find_runaways(data.require_study())
        return Output({"runaways": rows}, notes)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        rows = reader.get_first_rows(RunawayRow, _MAX_DISPLAYED_ROWS)
        table = Table(
            "Runaway hypotheses",
            [Column("system", [row.system for row in rows]), Column("id", [shorten_id(row.id) for row in rows])],
            [
                Column(reader.format.metric.unit_label, [format_number(row.length) for row in rows]),
                Column("errors", [format_number(row.errors) for row in rows]),
            ],
            is_detail=True,
            row_evidence=[Evidence(system=row.system, utterance_id=row.id) for row in rows],
        )
        return [table]
