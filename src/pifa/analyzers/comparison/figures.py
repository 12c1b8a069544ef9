"""The figure of the differences between systems."""

from pifa.analyzers.comparison.queries import sort_systems
from pifa.analyzers.table_reader import TableReader
from pifa.render import charts
from pifa.render.elements import Evidence, Figure, Importance
from pifa.schemas import PairRow

_TAGS = {True: "clear", False: "tied", None: None}


def build_difference_figure(reader: TableReader, has_baseline: bool) -> Figure:
    """Plot each system's difference from the baseline or, without one, from the best system."""
    pairs = reader.get_rows(PairRow)
    reference_system = pairs[0].system_b if has_baseline else sort_systems(reader)[0].system
    intervals = []
    for row in pairs:
        if reference_system not in (row.system_a, row.system_b) or row.difference is None:
            continue
        sign, system = (1, row.system_a) if row.system_b == reference_system else (-1, row.system_b)
        limits = sorted(sign * limit for limit in (row.low, row.high) if limit is not None)
        interval = charts.Interval(
            system,
            sign * row.difference,
            *limits,
            tag=_TAGS[row.significant],
            is_muted=not row.significant,
            evidence=Evidence(system=system, other_system=reference_system),
        )
        intervals.append(interval)
    intervals.sort(key=lambda interval: (interval.value, interval.label))
    panels = {}
    if intervals:
        title = f"difference in {reader.format.metric.label}"
        panels[""] = charts.plot_intervals(intervals, title, format=reader.format.axis_format, zero_line=True)
    note = (
        "Paired differences with 95% intervals; to the right is worse. 'Clear' allows for the number of pairs tested."
    )
    return Figure(f"Against {reference_system}", note, panels, Importance.HEADLINE)
