"""The breakdowns of the errors that need alignments: by cause, by span, by reference, on terms, classes and words."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pifa.analysis import causes
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.causes import presentation
from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import CauseRow, ClassRow, HardWordRow, KeyTermRow, Row, StretchRow, SuspectRow
from pifa.scoring.scored import Scored
from pifa.study.study import Study


class _BreakdownAnalyzer(Analyzer):
    """An analyzer with one table, which is absent unless the texts can be aligned."""

    @abstractmethod
    def compute_table(self, scored: Scored, study: Study) -> Sequence[Row] | pl.DataFrame | None: ...

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        scored = data.require_scored()
        if not scored.can_align:
            return Output()
        (name,) = self.TABLES
        return Output({name: self.compute_table(scored, data.require_study())})


@dataclass(frozen=True)
class CauseAnalyzer(_BreakdownAnalyzer):
    """With `reports_small_causes`, a system's largest cause is a finding regardless of its share."""

    reports_small_causes: bool = False

    TABLES = {"causes": CauseRow}

    def compute_table(self, scored: Scored, study: Study) -> list[CauseRow]:
        return causes.build_cause_rows(study, scored.diagnosis)

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return presentation.build_cause_findings(reader, self.reports_small_causes)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_cause_summary_table(reader), presentation.build_cause_detail_table(reader)]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return [presentation.build_cause_figure(reader)]


class SpanAnalyzer(_BreakdownAnalyzer):
    TABLES = {"stretches": StretchRow}

    def compute_table(self, scored: Scored, study: Study) -> pl.DataFrame:
        return causes.find_error_spans(scored)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_span_table(reader)]


class SuspectAnalyzer(_BreakdownAnalyzer):
    TABLES = {"suspects": SuspectRow}

    def compute_table(self, scored: Scored, study: Study) -> pl.DataFrame | None:
        suspects = scored.diagnosis.suspects
        return None if suspects is None else suspects.select("id", "reason", "doubt")

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return presentation.build_suspect_findings(reader)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_suspect_table(reader)]


class TermAnalyzer(_BreakdownAnalyzer):
    TABLES = {"terms": KeyTermRow}

    def compute_table(self, scored: Scored, study: Study) -> list[KeyTermRow] | None:
        return causes.build_term_rows(study, scored) if scored.has_terms else None

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_term_table(reader)]


class ClassAnalyzer(_BreakdownAnalyzer):
    TABLES = {"classes": ClassRow}

    def compute_table(self, scored: Scored, study: Study) -> pl.DataFrame | None:
        return causes.compute_class_rates(scored) if scored.has_entities else None

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_class_table(reader)]


class HardWordAnalyzer(_BreakdownAnalyzer):
    TABLES = {"hard_words": HardWordRow}

    def compute_table(self, scored: Scored, study: Study) -> pl.DataFrame:
        return causes.rank_hard_words(scored)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_hard_word_table(reader)]


def create_breakdown_analyzers(reports_small_causes: bool = False) -> list[Analyzer]:
    cause_analyzer = CauseAnalyzer(reports_small_causes)
    return [cause_analyzer, SpanAnalyzer(), SuspectAnalyzer(), TermAnalyzer(), ClassAnalyzer(), HardWordAnalyzer()]
