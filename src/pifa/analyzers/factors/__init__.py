"""The effect of each factor on each system's errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pifa.analysis.classic import analyze_classic
from pifa.analysis.clustered import analyze_clustered
from pifa.analysis.compare import compare_best_systems
from pifa.analysis.confusions import add_typical_confusions
from pifa.analysis.diagnostics import find_associated_factors
from pifa.analyzers import assumption_checks
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.bins import build_curve_figures
from pifa.analyzers.factors import figures, findings, tables
from pifa.analyzers.systems import SystemAnalyzer
from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Figure, Finding, Importance, Table
from pifa.schemas import AnovaRow, CheckRow, ContrastRow, EntangledRow, FactorRow, LevelRow, PairRow, Row, SystemRow

DEFAULT_SUBSET_COUNT = 6
_CLUSTERED_METHOD = (
    "A speaker's utterances rise and fall together, and so do those of a recording or of a sentence that many "
    "read. The evidence is counted in those groups, not in utterances, and a verdict must hold for each kind. Errors "
    "are modelled as a rate that each factor multiplies. A level's observed rate is its errors over its words. Its "
    "adjusted rate is what those words would give with the whole test set's mix of the other factors.",
    "A factor matters when chance differences between speakers would give so strong a pattern less than 1 time in 20, "
    "allowing for the number of factors tested (a mixed model, with Holm's adjustment). 'No' is not proof of "
    "no effect. Nor is 'yes' proof of cause: something that was not measured may go with the factor. Rates "
    "count a runaway hypothesis in full; verdicts count only its start.",
)
_CLASSIC_METHOD = (
    "Each combination of levels is split at random into subsets, and each subset gives one error rate; a table of "
    "values is taken as it is. An analysis of variance tests each factor, and Student-Newman-Keuls gives the letters. "
    "Where the groups are unbalanced, the level means are least-squares means. "
    "The range proportion is the range of the level means over the system's overall rate. This is the method of Wang "
    "and others (ISCSLP 2006). It treats utterances as independent.",
)


@dataclass(frozen=True)
class FactorAnalyzer(Analyzer):
    """Tests each factor and estimates each level's mean. `adds_confusions` fills the column `levels.confusions`."""

    adds_confusions: bool = False

    TABLES = {"factors": FactorRow, "levels": LevelRow, "contrasts": ContrastRow, "checks": CheckRow, "anova": AnovaRow}
    DEPENDENCIES = (SystemAnalyzer,)
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        study = data.require_study()
        systems = dependencies.get_rows(SystemRow)
        is_classic = data.spec.method == "classic"
        if is_classic:
            effects = analyze_classic(study, systems, data.spec.subset_count or DEFAULT_SUBSET_COUNT, data.spec.seed)
        else:
            effects = analyze_clustered(study, systems)
        if self.adds_confusions:
            add_typical_confusions(study, data.require_scored(), effects.levels, [])
        rows_by_table: dict[str, Sequence[Row] | None] = {
            "factors": effects.factors,
            "levels": effects.levels,
            "contrasts": effects.contrasts,
            "checks": effects.checks if is_classic else None,
            "anova": effects.anova if is_classic else None,
        }
        return Output(rows_by_table, effects.notes)

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        return findings.build_factor_findings(reader)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [tables.build_verdict_table(reader), *tables.build_level_tables(reader)]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        influence_importance = Importance.HEADLINE if reader.has_multiple_systems else Importance.NORMAL
        return [
            *figures.build_level_figures(reader, Importance.NORMAL),
            figures.build_influence_figure(reader, influence_importance),
            *build_curve_figures(reader, Importance.NORMAL),
        ]

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return _CLUSTERED_METHOD if reader.method == "clustered" else _CLASSIC_METHOD


class LevelAnalyzer(Analyzer):
    """The factors and levels of a comparison, where they are secondary."""

    TABLES = {"factors": FactorRow, "levels": LevelRow}
    DEPENDENCIES = (SystemAnalyzer,)
    IS_EAGER = True

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        effects = analyze_clustered(data.require_study(), dependencies.get_rows(SystemRow))
        return Output({"factors": effects.factors, "levels": effects.levels}, effects.notes)

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        is_detail = len(reader.get_rows(PairRow)) > 3
        return [replace(table, is_detail=is_detail) for table in tables.build_level_tables(reader)]

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        return [
            figures.build_influence_figure(reader, Importance.NORMAL),
            *figures.build_level_figures(reader, Importance.MINOR),
            *build_curve_figures(reader, Importance.MINOR),
        ]


class FactorDiagnosticAnalyzer(Analyzer):
    """Finds associated factors, and presents the assumption checks and the detailed tables of the factors."""

    TABLES = {"entangled": EntangledRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"entangled": find_associated_factors(data.require_study())})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        if not findings.has_tested_factor(reader):
            return []
        return [*findings.build_association_findings(reader), *assumption_checks.build_check_findings(reader)]

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        detail_tables = []
        if len(reader.system_names) > tables.MAX_SYSTEMS_IN_FACTOR_TABLE:
            detail_tables.append(replace(tables.build_factor_table(reader), is_detail=True))
        if reader.method == "classic":
            detail_tables += [tables.build_classic_table(reader), assumption_checks.build_check_table(reader)]
        return [*detail_tables, tables.build_cost_table(reader), tables.build_contrast_table(reader)]


class BestPairAnalyzer(Analyzer):
    """Tests the difference between the 2 systems with the lowest rates."""

    INTERNAL_TABLES = {"best_pair": PairRow}
    DEPENDENCIES = (SystemAnalyzer,)

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        pair = compare_best_systems(data.require_study(), dependencies.get_rows(SystemRow))
        return Output({"best_pair": [pair] if pair else []})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        is_applicable = reader.has_multiple_systems and findings.has_tested_factor(reader)
        return [findings.build_best_system_finding(reader)] if is_applicable else []
