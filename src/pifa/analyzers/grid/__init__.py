"""A train x test grid: its analysis of variance, its measured blends, and advice on unmeasured ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from pifa.analysis.blends import ConditionLayout, compute_blend_curves, recommend_blends
from pifa.analysis.grid import Grid
from pifa.analysis.matrix import analyze_grid
from pifa.analyzers import assumption_checks
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.grid import advice_presentation, blend_presentation, presentation
from pifa.analyzers.table_reader import TableReader
from pifa.audio.conditions import Shares
from pifa.notes import Note
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import (
    AdviceRow,
    BlendRow,
    CellRow,
    CheckRow,
    EffectRow,
    MatchedRow,
    PredictionRow,
    TermRow,
    TrainingRow,
)

_DEFAULT_SUBSET_COUNT = 20


@dataclass(frozen=True)
class GridAnalyzer(Analyzer):
    """`is_from_plan` is true if the user named the conditions, in the plan of an experiment."""

    grid: Grid
    layout: ConditionLayout
    is_from_plan: bool

    TABLES = {
        "terms": TermRow,
        "effects": EffectRow,
        "cells": CellRow,
        "matched": MatchedRow,
        "training": TrainingRow,
        "checks": CheckRow,
    }
    INTERNAL_TABLES = {"blend_conditions": presentation.BlendConditionRow}
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        spec = data.spec
        subset_count = spec.subset_count or _DEFAULT_SUBSET_COUNT
        analysis = analyze_grid(self.grid, spec.method, subset_count, spec.seed, self.layout.matched)
        notes = list(analysis.notes)
        if not self.grid.has_counts:
            notes.append(Note("values-as-errors", t"The values are taken for errors: lower is better.", "guess"))
        rows_by_table = {name: getattr(analysis, name) for name in self.TABLES}
        rows_by_table["blend_conditions"] = [presentation.BlendConditionRow(train=name) for name in self.layout.blends]
        return Output(rows_by_table, notes)

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        term_findings = presentation.build_term_findings(reader)
        return [
            *term_findings,
            *presentation.build_matched_findings(reader),
            presentation.build_training_finding(reader),
        ]

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [table.drop_empty_columns() for table in presentation.build_grid_tables(reader)]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return presentation.build_grid_figures(reader)

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [presentation.MODEL_DESCRIPTION, presentation.METHOD_DESCRIPTIONS[reader.method]]

    def list_public_names(self) -> Sequence[str]:
        return [*self.grid.train.levels, *self.grid.test.levels] if self.is_from_plan else []


class GridCheckAnalyzer(Analyzer):
    """Presents the `checks` of `GridAnalyzer`, which follow the advice."""

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output()

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return assumption_checks.build_check_findings(reader)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [assumption_checks.build_check_table(reader).drop_empty_columns()]


@dataclass(frozen=True)
class BlendAnalyzer(Analyzer):
    grid: Grid
    layout: ConditionLayout

    TABLES = {"blends": BlendRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"blends": compute_blend_curves(self.grid, self.layout)})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return blend_presentation.build_blend_findings(reader)

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return [blend_presentation.build_blend_figure(reader)]


@dataclass(frozen=True)
class AdviceAnalyzer(Analyzer):
    """The fields are the arguments of `recommend_blends`."""

    grid: Grid
    layout: ConditionLayout
    expected_mix: Shares | None
    is_worst_case: bool
    requested_blends: Sequence[Shares]

    TABLES = {"advice": AdviceRow, "predictions": PredictionRow}
    IS_EAGER = True

    @property
    def _objective(self) -> str:
        if self.is_worst_case:
            return "the worst case"
        return "the expected mix" if self.expected_mix else "all test conditions alike"

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        advice, predictions = recommend_blends(
            self.grid, self.layout, self.expected_mix, self.is_worst_case, self.requested_blends, data.spec.seed
        )
        return Output({"advice": advice, "predictions": predictions})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return [advice_presentation.build_advice_finding(reader, self._objective)]

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [advice_presentation.build_advice_table(reader, self._objective)]

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [advice_presentation.METHOD_DESCRIPTION]

    def build_snippets(self, reader: TableReader) -> Sequence[str]:
        return [f"# Under [train] in the plan:\n{row.plan}" for row in reader.get_rows(AdviceRow, option="recommended")]
