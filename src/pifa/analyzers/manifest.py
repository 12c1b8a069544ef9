"""The manifest that `measure`, `mix` or `transcribe` wrote."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_count
from pifa.render.elements import Column, Finding, Table
from pifa.schemas import FailureRow

_QUANTILES = {"lowest": 0, "10%": 0.1, "median": 0.5, "90%": 0.9, "highest": 1}
_MAX_DISPLAYED_FAILURES = 30


@dataclass(frozen=True)
class ManifestAnalyzer(Analyzer):
    """Summarises the `added_columns` of `manifest`, and lists the `failures`. `is_saved` is true with `--out`."""

    manifest: pl.DataFrame
    failures: pl.DataFrame
    added_columns: Sequence[str]
    is_saved: bool

    TABLES = {"manifest": None, "failed": FailureRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"manifest": self.manifest, "failed": self.failures})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        sentence = f"The manifest has {format_count(self.manifest.height, 'row')}."
        if not self.is_saved:
            sentence += " --out FILE saves it."
        return [Finding("manifest-size", sentence, figures={"row_count": self.manifest.height})]

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        float_columns = (self.manifest[name] for name in self.added_columns if self.manifest[name].dtype == pl.Float64)
        columns = [column.filter(column.is_finite()) for column in float_columns if column.is_finite().any()]
        quantile_columns = [
            Column(header, [f"{column.quantile(quantile):.4g}" for column in columns])
            for header, quantile in _QUANTILES.items()
        ]
        failures = reader.get_first_rows(FailureRow, _MAX_DISPLAYED_FAILURES)
        return [
            Table("Summary", [Column("column", [column.name for column in columns])], quantile_columns),
            Table(
                "Failed (--json lists all)",
                [Column("id", [row.id for row in failures])],
                [Column("cause", [row.cause for row in failures], is_text=True)],
            ),
        ]
