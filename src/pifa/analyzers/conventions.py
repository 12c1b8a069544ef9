"""The verdicts that change under another scoring convention."""

from dataclasses import dataclass

from pifa.analysis.compare import Pairing
from pifa.analysis.conventions import AlternativeScoring
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.comparison import PairAnalyzer
from pifa.analyzers.factors import FactorAnalyzer
from pifa.analyzers.table_reader import TableReader
from pifa.schemas import ConventionRow


class FactorConventionAnalyzer(Analyzer):
    TABLES = {"conventions": ConventionRow}
    DEPENDENCIES = (FactorAnalyzer,)

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        factors = dependencies.get_frame("factors")
        if factors is None or factors.is_empty() or not (alternative := _find_alternative_scoring(data)):
            return Output({"conventions": []})
        return Output({"conventions": alternative.find_changed_factors(factors)})


@dataclass(frozen=True)
class PairConventionAnalyzer(Analyzer):
    pairing: Pairing

    TABLES = {"conventions": ConventionRow}
    DEPENDENCIES = (PairAnalyzer,)

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        pairs = dependencies.get_frame("pairs")
        if pairs is None or not (alternative := _find_alternative_scoring(data)):
            return Output({"conventions": []})
        return Output({"conventions": alternative.find_changed_pairs(self.pairing.matched, self.pairing.pairs, pairs)})


def _find_alternative_scoring(data: AnalysisData) -> AlternativeScoring | None:
    scored = data.require_scored()
    is_applicable = scored.can_align and data.spec.method == "clustered"
    return AlternativeScoring.from_scored(scored, data.require_study()) if is_applicable else None
