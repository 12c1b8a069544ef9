"""Figures of the factors and their levels."""

from collections.abc import Sequence

from pifa.analyzers.factors.queries import (
    MAX_DISPLAYED_LEVELS,
    describe_letters,
    get_level_evidence,
    is_adjusted,
    list_factor_names,
    select_displayed_levels,
)
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_percent
from pifa.render import charts
from pifa.render.elements import EMPTY_CELL, Figure, Importance, Panel
from pifa.schemas import FactorRow, LevelRow

_MAX_SHARED_AXIS_RATIO = 2.5  # a longer shared axis would compress a better system's intervals


def build_influence_figure(reader: TableReader, importance: Importance) -> Figure:
    rows = [
        row
        for row in reader.get_rows(FactorRow)
        if not reader.factors[row.factor].component_names or row.range is not None
    ]
    cells = []
    for row in rows:
        if row.significant:
            cells.append(charts.HeatMapCell(row.factor, row.system, row.influence, format_percent(row.influence, 0)))
        else:
            cells.append(charts.HeatMapCell(row.factor, row.system, 0, EMPTY_CELL if row.p is None else "not clear"))
    if reader.method == "classic":
        measure = "The gap between the best and worst level"
    else:
        measure = "How far a typical level lies from the average"
    note = f"{measure}, as a share of the system's overall rate. Darker is a stronger influence."
    panels = {"": charts.plot_heat_map(cells)} if any(cell.text != EMPTY_CELL for cell in cells) else {}
    return Figure("Influence of each factor", note, panels, importance)


def build_level_figures(reader: TableReader, importance: Importance) -> list[Figure]:
    figures = []
    for factor in list_factor_names(reader):
        all_rows = reader.get_rows(LevelRow, factor=factor)
        modeled_rows = [row for row in all_rows if row.mean is not None]
        rows = modeled_rows or [row for row in all_rows if row.raw is not None]
        note = "Observed rates."
        if modeled_rows:
            estimate = "the rate adjusted for the other factors" if is_adjusted(reader, factor) else "the mean"
            note = f"Blue: {estimate}, with its 95% interval. Orange diamond: the observed rate. "
            note += describe_letters(reader)
        if sparse_count := len({row.level for row in all_rows} - {row.level for row in rows}):
            note += f" Thin levels ({sparse_count}) are in the tables."
        figures.append(Figure(f"By {factor}", note, _plot_levels(reader, factor, rows), importance))
    return figures


def _plot_levels(reader: TableReader, factor: str, rows: Sequence[LevelRow]) -> dict[str, Panel]:
    """Return a panel for each system that has any of `rows`."""
    rate_format = reader.format
    displayed_levels = {row.level for row in select_displayed_levels(reader, factor)[:MAX_DISPLAYED_LEVELS]}
    rows_by_system = {system: [row for row in rows if row.system == system] for system in reader.system_names}
    axis_limits = {
        system: _compute_axis_limit(system_rows) for system, system_rows in rows_by_system.items() if system_rows
    }
    title = f"{rate_format.axis_title}, adjusted" if is_adjusted(reader, factor) else rate_format.axis_title
    panels = {}
    for system, system_rows in rows_by_system.items():
        intervals = [
            charts.Interval(
                row.level,
                row.mean,
                row.low,
                row.high,
                secondary_value=row.raw,
                tag=row.letters,
                evidence=get_level_evidence(row),
            )
            for row in system_rows
            if row.level in displayed_levels
        ]
        if not intervals:
            continue
        x_max = None
        if rate_format.has_counts:
            x_max = max(
                limit for limit in axis_limits.values() if limit <= _MAX_SHARED_AXIS_RATIO * axis_limits[system]
            )
        caption = system if reader.has_multiple_systems else ""
        panels[caption] = charts.plot_intervals(intervals, title, x_max=x_max, format=rate_format.axis_format)
    return panels


def _compute_axis_limit(rows: Sequence[LevelRow]) -> float:
    """Return an upper limit that includes every rate, and the intervals up to 1.6 times the largest rate."""
    max_rate = max(max(row.mean or 0, row.raw or 0) for row in rows)
    max_upper_limit = max(max_rate, *(row.high or 0 for row in rows))
    return min(1.6 * max_rate, 1.03 * max_upper_limit)
