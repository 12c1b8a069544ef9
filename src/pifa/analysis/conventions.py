"""Sensitivity of the verdicts to the scoring convention."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pifa.analysis.causes import replace_errors
from pifa.analysis.clustered import analyze_clustered
from pifa.analysis.compare import MatchedSystems, SystemPair, compute_differences
from pifa.analysis.rates import build_system_rows
from pifa.causes.registry import get_convention_causes
from pifa.schemas import ConventionRow
from pifa.scoring.counting import score_table
from pifa.scoring.mismatch import is_transliterated
from pifa.scoring.scored import Scored
from pifa.study.study import Study

_NEGLIGIBLE_ERROR_SHARE = 0.02  # of each system's errors


@dataclass(frozen=True)
class AlternativeScoring:
    name: str
    study: Study

    @classmethod
    def from_scored(cls, scored: Scored, study: Study) -> AlternativeScoring | None:
        scorer = scored.require_aligned().scorer
        if is_transliterated(scored.table, scorer):
            literal_errors = score_table(scored.table, scorer.replace_normalizers("none"))["errors"]
            return cls("literal", replace_errors(study, literal_errors))
        convention_errors = scored.diagnosis.count_errors(*get_convention_causes())
        totals = study.table.with_columns(convention_errors=convention_errors)
        totals = totals.group_by("system").agg(pl.sum("convention_errors", "errors"))
        if (totals["convention_errors"] <= _NEGLIGIBLE_ERROR_SHARE * totals["errors"]).all():
            return None
        return cls("lenient", replace_errors(study, (study.table["errors"] - convention_errors).clip(0)))

    def find_changed_factors(self, factors: pl.DataFrame) -> list[ConventionRow]:
        original_verdicts = {(row["system"], row["factor"]): row["significant"] for row in factors.to_dicts()}
        if not original_verdicts:
            return []
        return [
            ConventionRow(scoring=self.name, system=row.system, factor=row.factor, significant=row.significant)
            for row in analyze_clustered(self.study, build_system_rows(self.study)).factors
            if row.significant is not None and original_verdicts[row.system, row.factor] not in (None, row.significant)
        ]

    def find_changed_pairs(
        self, matched: MatchedSystems, pairs: Sequence[SystemPair], table: pl.DataFrame
    ) -> list[ConventionRow]:
        rows = []
        for original_row, rescored in zip(
            table.to_dicts(), compute_differences(MatchedSystems(self.study, matched.row_indices), pairs)
        ):
            is_reversed = (original_row["difference"] or 0) * (rescored.difference or 0) < 0
            if original_row["significant"] != rescored.significant or (
                is_reversed and rescored.significant is not False
            ):
                row = ConventionRow(scoring=self.name, system=rescored.system_a, system_b=rescored.system_b)
                row.difference, row.significant = rescored.difference, rescored.significant
                rows.append(row)
        return rows
