"""Findings, the table and the figure of the worst slices."""

from pifa.analyzers.factors.findings import has_tested_factor
from pifa.analyzers.rate_format import format_edit_shares
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import list_distinct
from pifa.render import charts
from pifa.render.elements import EMPTY_CELL, Column, Evidence, Figure, Finding, Importance, Table
from pifa.schemas import FactorRow, SliceRow

_MAX_SYSTEMS_WITH_FINDINGS = 2


def _get_slice_evidence(row: SliceRow) -> Evidence:
    return Evidence(system=row.system, levels=row.levels)


def build_slice_findings(reader: TableReader) -> list[Finding]:
    """Return each system's slice with the most excess errors, among those whose factors are all significant."""
    if not has_tested_factor(reader) or len(reader.system_names) > _MAX_SYSTEMS_WITH_FINDINGS:
        return []
    if not reader.get_rows(SliceRow):
        return [Finding("no-slice", "No subgroup's excess errors were confirmed on held-out speakers.")]
    rate_format = reader.format
    findings = []
    for system in reader.system_names:
        significant_factors = {row.factor for row in reader.get_rows(FactorRow, system=system, significant=True)}
        rows = [row for row in reader.get_rows(SliceRow, system=system) if row.levels.keys() <= significant_factors]
        if not rows:
            continue
        row = rows[0]
        sentence_prefix = f"{system}: the" if reader.has_multiple_systems else "The"
        sentence = (
            f"{sentence_prefix} costliest slice is {row.slice}, at {rate_format.format_rate(row.rate)} against "
            f"{rate_format.format_rate(row.rest)} elsewhere. It costs {rate_format.format_magnitude(row.cost)} points "
            "overall."
        )
        figures = {"rate": row.rate, "rest": row.rest, "cost": row.cost}
        findings.append(Finding("costliest-slice", sentence, figures=figures, evidence=_get_slice_evidence(row)))
    return findings


def build_slice_table(reader: TableReader) -> Table:
    rows = reader.get_rows(SliceRow)
    rate_format = reader.format
    label_columns = [Column("slice", [row.slice for row in rows])]
    if reader.has_multiple_systems:
        label_columns.insert(0, Column("system", [row.system for row in rows]))
    columns = [
        Column(rate_format.metric.label, [rate_format.format_rate(row.rate) for row in rows]),
        Column("the rest", [rate_format.format_rate(row.rest) for row in rows]),
        Column("cost", [rate_format.format_difference(row.cost) for row in rows]),
        Column("sub/del/ins %", [format_edit_shares(row) for row in rows]),
    ]
    if any(row.confusions for row in rows):
        columns.append(Column("typical confusions", [row.confusions or EMPTY_CELL for row in rows], is_text=True))
    note = "'Cost': points that the overall rate would fall if the slice did as well as the rest. Slices overlap."
    return Table("Worst slices", label_columns, columns, note=note, row_evidence=list(map(_get_slice_evidence, rows)))


def build_slice_figure(reader: TableReader) -> Figure:
    rate_format = reader.format
    panels = {}
    for system in list_distinct(row.system for row in reader.get_rows(SliceRow)):
        intervals = [
            charts.Interval(
                row.slice,
                row.rate,
                secondary_value=row.rest,
                tag=rate_format.format_difference(row.cost),
                evidence=_get_slice_evidence(row),
            )
            for row in reader.get_rows(SliceRow, system=system)
        ]
        caption = system if reader.has_multiple_systems else ""
        panels[caption] = charts.plot_intervals(intervals, rate_format.metric.label, format=rate_format.axis_format)
    note = "Blue: the slice. Orange diamond: the rest. On the right, the points that it adds to the overall rate."
    return Figure("Worst slices", note, panels, Importance.MINOR)
