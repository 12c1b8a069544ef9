"""Findings, tables and figures of the error breakdowns."""

from collections.abc import Sequence

from pifa.analyzers.rate_format import format_number, format_points
from pifa.analyzers.table_reader import TableReader
from pifa.causes.registry import load_cause_rules
from pifa.formatting import format_count, format_list, format_percent, list_distinct, shorten_id
from pifa.render import charts
from pifa.render.elements import EMPTY_CELL, Column, Evidence, Figure, Finding, Importance, Table
from pifa.schemas import CauseRow, ClassRow, HardWordRow, KeyTermRow, StretchRow, SuspectRow, SystemRow

# Shares of a system's errors.
_MIN_MAJOR_SHARE = 0.3
_MIN_MINOR_SHARE = 0.15
_MIN_REPORTED_ERRORS = 5
_MAX_MAJOR_FINDINGS = 3
_MAX_MINOR_FINDINGS = 2
_MAX_DISPLAYED_ROWS = 50
_MAX_PANELS = 12


def build_cause_findings(reader: TableReader, reports_small_causes: bool) -> list[Finding]:
    """Return a finding for each system's largest cause besides `other`, for the systems where its share is largest."""
    candidates = [
        row
        for row in reader.get_rows(CauseRow)
        if row.share and row.cause != "other" and (row.errors or 0) >= _MIN_REPORTED_ERRORS
    ]
    largest_by_system = {row.system: row for row in sorted(candidates, key=_get_share)}
    rows = sorted(largest_by_system.values(), key=lambda row: (-_get_share(row), row.system))
    min_minor_share = 0 if reports_small_causes else _MIN_MINOR_SHARE
    major_rows = [row for row in rows if _get_share(row) >= _MIN_MAJOR_SHARE]
    minor_rows = [row for row in rows if min_minor_share <= _get_share(row) < _MIN_MAJOR_SHARE]
    rows_by_importance = {
        Importance.MAJOR: major_rows[:_MAX_MAJOR_FINDINGS],
        Importance.MINOR: minor_rows[:_MAX_MINOR_FINDINGS],
    }
    return [
        _build_cause_finding(reader, row, importance)
        for importance, selected_rows in rows_by_importance.items()
        for row in selected_rows
        if row.points
    ]


def _get_share(row: CauseRow) -> float:
    return row.share or 0


def _build_cause_finding(reader: TableReader, row: CauseRow, importance: Importance) -> Finding:
    rate = reader.get_rows(SystemRow, system=row.system)[0].rate
    label = load_cause_rules()[row.cause].label
    sentence = f"{row.system}: {format_points(row.points)} of its {format_points(rate)} points are {label}"
    if row.low is not None:
        sentence += f" (95% interval {format_points(row.low)} to {format_points(row.high)})"
    if (row.on_short_clips or 0) > 0.5:
        sentence += f", mostly on clips of under four {reader.format.metric.unit_label}"
    return Finding(
        "largest-cause",
        f"{sentence}.",
        figures={"points": row.points, "rate": rate, "low": row.low, "high": row.high},
        evidence=Evidence(system=row.system, cause=row.cause),
        importance=importance,
    )


def build_suspect_findings(reader: TableReader) -> list[Finding]:
    if not (suspect_count := len(reader.get_rows(SuspectRow))):
        return []
    rates = {row.system: row.rate or 0 for row in reader.get_rows(SystemRow)}
    corrected_rates = {
        row.system: rates[row.system] - (row.points or 0) for row in reader.get_rows(CauseRow, cause="reference")
    }
    order = sorted(rates, key=lambda system: (rates[system], system))
    corrected_order = sorted(order, key=corrected_rates.__getitem__)
    effect = "stays the same" if corrected_order == order else f"becomes {', '.join(corrected_order)}"
    sentence = (
        f"{format_count(suspect_count, 'reference')} may be wrong, since the systems agree with each other instead. "
        f"Without those errors the order of the systems {effect}."
    )
    finding = Finding(
        "suspect-references",
        sentence,
        figures={"suspect_count": suspect_count},
        evidence=Evidence(cause="reference"),
        importance=Importance.MINOR,
    )
    return [finding]


def _list_systems_with_errors(reader: TableReader) -> list[str]:
    return list_distinct(row.system for row in reader.get_rows(CauseRow) if row.points)


def build_cause_summary_table(reader: TableReader) -> Table:
    rows = reader.get_rows(CauseRow)
    systems = _list_systems_with_errors(reader)
    undetectable_causes = list_distinct(row.cause for row in rows if row.errors is None)
    points = {(row.system, row.cause): format_points(row.points) for row in rows}
    columns = [
        Column(cause, [points[system, cause] for system in systems], evidence=Evidence(cause=cause))
        for cause in list_distinct(row.cause for row in rows)
        if cause not in undetectable_causes
    ]
    note = "The points add up to the rate."
    if undetectable_causes:
        note += f" These texts cannot show {format_list(undetectable_causes, conjunction='or')}."
    row_evidence = [Evidence(system=system) for system in systems]
    return Table("Causes, in points", [Column("system", systems)], columns, note=note, row_evidence=row_evidence)


def build_cause_detail_table(reader: TableReader) -> Table:
    rows = [row for row in reader.get_rows(CauseRow) if row.errors]
    return Table(
        "Causes in detail",
        [Column("system", [row.system for row in rows]), Column("cause", [row.cause for row in rows])],
        [
            Column("errors", [format_number(row.errors) for row in rows]),
            Column("share", [format_percent(row.share, 0) for row in rows]),
            Column("95% interval", [reader.format.format_interval(row) for row in rows]),
            Column("commonest", [row.examples or EMPTY_CELL for row in rows], is_text=True),
        ],
        is_detail=True,
        row_evidence=[Evidence(system=row.system, cause=row.cause) for row in rows],
    )


def build_span_table(reader: TableReader) -> Table:
    rows = reader.get_first_rows(StretchRow, _MAX_DISPLAYED_ROWS)
    return Table(
        "Longest invented and dropped stretches",
        [
            Column("system", [row.system for row in rows]),
            Column("id", [shorten_id(row.id) for row in rows]),
            Column("cause", [row.cause for row in rows]),
        ],
        [
            Column(reader.format.metric.unit_label, [format_number(row.words) for row in rows]),
            Column("start (s)", [format_number(row.start) for row in rows]),
            Column("text", [row.text for row in rows], is_text=True),
        ],
        is_detail=True,
        row_evidence=[Evidence(system=row.system, utterance_id=row.id, cause=row.cause) for row in rows],
    )


def build_suspect_table(reader: TableReader) -> Table:
    rows = reader.get_first_rows(SuspectRow, _MAX_DISPLAYED_ROWS)
    return Table(
        "References to check",
        [Column("id", [shorten_id(row.id) for row in rows]), Column("reason", [row.reason for row in rows])],
        [Column("errors in doubt", [format_number(row.doubt) for row in rows])],
        is_detail=True,
        row_evidence=[Evidence(utterance_id=row.id) for row in rows],
    )


def build_term_table(reader: TableReader) -> Table:
    rows = reader.get_rows(KeyTermRow)
    return Table(
        "Key terms",
        [Column("system", [row.system for row in rows])],
        [
            Column("said", [format_number(row.said) for row in rows]),
            Column("recall", [format_percent(row.recall) for row in rows]),
            Column("precision", [format_percent(row.precision) for row in rows]),
            Column("F1", [format_percent(row.f1) for row in rows]),
            Column("error rate", [format_percent(row.rate) for row in rows]),
        ],
        row_evidence=[Evidence(system=row.system) for row in rows],
    )


def build_class_table(reader: TableReader) -> Table:
    rows = reader.get_rows(ClassRow)
    evidence = [Evidence(system=row.system) for row in rows]
    return _build_subset_table("Entity classes", rows, Column("class", [row.class_ for row in rows]), evidence)


def build_hard_word_table(reader: TableReader) -> Table:
    rows = reader.get_rows(HardWordRow)
    evidence = [Evidence(system=row.system, word=row.word) for row in rows]
    return _build_subset_table("Words that fail most", rows, Column("word", [row.word for row in rows]), evidence)


def _build_subset_table(
    title: str, rows: Sequence[ClassRow | HardWordRow], subset_column: Column, row_evidence: Sequence[Evidence]
) -> Table:
    return Table(
        title,
        [Column("system", [row.system for row in rows]), subset_column],
        [
            Column("said", [format_number(row.length) for row in rows]),
            Column("errors", [format_number(row.errors) for row in rows]),
            Column("rate", [format_percent(row.rate) for row in rows]),
        ],
        is_detail=True,
        row_evidence=row_evidence,
    )


def build_cause_figure(reader: TableReader) -> Figure:
    panels = {}
    for system in _list_systems_with_errors(reader)[:_MAX_PANELS]:
        intervals = [
            charts.Interval(
                row.cause,
                row.points,
                row.low,
                row.high,
                tag=format_points(row.points),
                evidence=Evidence(system=system, cause=row.cause),
            )
            for row in reader.get_rows(CauseRow, system=system)
            if row.points is not None
        ]
        panels[system] = charts.plot_intervals(intervals, f"part of the {reader.format.metric.label}")
    note = "Each error has one cause, so these add up to the rate. A line is the 95% interval."
    return Figure("Causes", note, panels)
