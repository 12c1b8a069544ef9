"""The subgroups with the most excess errors."""

from collections.abc import Sequence

from pifa.analysis.confusions import add_typical_confusions
from pifa.analysis.slices import find_worst_slices
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.slices import presentation
from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import SliceRow

_METHOD = (
    "Slices are the subgroups of one or two factors with the most excess errors. Each is found on half of the "
    "speakers and reported only if the other half confirms it."
)


class SliceAnalyzer(Analyzer):
    TABLES = {"slices": SliceRow}
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        study = data.require_study()
        scored = data.require_scored()
        rows = find_worst_slices(study, data.spec.seed)
        if rows and scored.can_align:
            add_typical_confusions(study, scored, [], rows)
        return Output({"slices": rows})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return presentation.build_slice_findings(reader)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_slice_table(reader)]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return [presentation.build_slice_figure(reader)]

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [_METHOD]
