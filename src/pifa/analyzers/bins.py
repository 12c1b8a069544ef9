"""Histograms of the continuous factors."""

from pifa.analysis.chart_data import BinRow, compute_binned_rates
from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.table_reader import TableReader
from pifa.render import charts
from pifa.render.elements import Figure, Importance


class BinAnalyzer(Analyzer):
    """Bins each continuous factor, for `build_curve_figures`."""

    INTERNAL_TABLES = {"bins": BinRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"bins": compute_binned_rates(data.require_study())})


def build_curve_figures(reader: TableReader, importance: Importance) -> list[Figure]:
    """Return a histogram of each binned factor, with the observed rates along it."""
    figures = []
    for factor in reader.factors.values():
        if not factor.cuts or not (rows := reader.get_rows(BinRow, factor=factor.name)):
            continue
        bins = [
            charts.Bin(row.lower_edge, row.upper_edge, row.utterances) for row in rows if row.system == rows[0].system
        ]
        rates = [
            charts.LinePoint((row.lower_edge + row.upper_edge) / 2, row.rate, row.system or "")
            for row in rows
            if row.rate is not None
        ]
        note = "Dashed lines are the cuts between levels."
        if rates:
            note = f"Observed rates over the histogram of the data. {note}"
        panel = charts.plot_histogram(bins, factor.cuts, factor.name, rates, reader.format.metric.label)
        figures.append(Figure(f"Along {factor.name}", note, {"": panel}, importance))
    return figures
