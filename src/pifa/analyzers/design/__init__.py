"""A designed test set: its groups, and the interactions that it confounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.bins import build_curve_figures
from pifa.analyzers.design import presentation
from pifa.analyzers.privacy.labels import Labels
from pifa.analyzers.table_reader import TableReader
from pifa.designs.arrays import find_confounded_factors
from pifa.render.elements import Figure, Finding, Importance, Table
from pifa.schemas import ConfoundedRow
from pifa.stats import Ints

_METHOD = (
    "The groups are the rows of an orthogonal array: each level of a factor meets the levels of every other factor "
    "in the same proportions, so no factor can pass for another. It balances pairs of factors, not all their "
    "combinations. From a pool, the arrangement that can be filled best is taken, and each group takes one "
    "utterance from every speaker that it has before a second from any."
)


@dataclass(frozen=True)
class GroupAnalyzer(Analyzer):
    """The groups of a design.

    Attributes:
        groups: A row for each group, with a column for each factor.
        codes: The same as level indices.
        level_counts: The number of levels of each factor, by name.
    """

    groups: pl.DataFrame
    codes: Ints
    level_counts: Mapping[str, int]

    TABLES = {"groups": None, "confounded": ConfoundedRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        names = list(self.level_counts)
        confounded_rows = [
            ConfoundedRow(interaction=":".join(names[index] for index in pair), factor=names[factor_index])
            for pair, factor_indices in find_confounded_factors(self.codes)
            for factor_index in factor_indices
        ]
        return Output({"groups": self.groups, "confounded": confounded_rows})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        is_balanced = all(np.ptp(np.bincount(column)) == 0 for column in self.codes.T)
        return [
            presentation.build_size_finding(self.groups.height, self.level_counts, is_balanced),
            *presentation.build_confounding_findings(reader, len(self.level_counts)),
        ]

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        return [presentation.build_group_table(reader, self.level_counts), presentation.build_confounding_table(reader)]

    def describe_method(self, reader: TableReader) -> Sequence[str]:
        return [_METHOD]

    def redact_frame(self, name: str, frame: pl.DataFrame, labels: Labels) -> pl.DataFrame:
        """Label the levels from a pool. Without a pool there is no study, and the user named every level."""
        pool_factors = [factor for factor in self.level_counts if factor in labels.factors]
        return frame.with_columns(
            pl.Series(factor, [labels.get_level(factor, level) for level in frame[factor]]) for factor in pool_factors
        )


@dataclass(frozen=True)
class SampleAnalyzer(Analyzer):
    """The `manifest` of the utterances that were drawn from a pool, with the target of `per_group` in each group."""

    manifest: pl.DataFrame
    per_group: int
    factor_names: Sequence[str]

    TABLES = {"manifest": None}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"manifest": self.manifest})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        ungrouped_count = self.manifest.filter(pl.col("group").is_null())["id"].n_unique()
        return presentation.build_coverage_findings(reader, self.factor_names, ungrouped_count)

    def build_figures(self, reader: TableReader) -> Sequence[Figure]:
        coverage_figure = presentation.build_coverage_figure(reader, self.per_group)
        return [coverage_figure, *build_curve_figures(reader, Importance.NORMAL)]
