"""Findings, tables and the figure of a stress test."""

from collections.abc import Mapping, Sequence

from pifa.analyzers.rate_format import format_number
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_list, format_p_value, format_percent, list_distinct
from pifa.render import charts
from pifa.render.elements import EMPTY_CELL, Column, Evidence, Figure, Finding, Table
from pifa.schemas import ConditionRow, InteractionRow, LimitRow, SystemRow

_LIMIT_NOTE = (
    "'Holds': the errors have clearly not doubled. An open end means that no severity tried settles that side."
)


def _format_alternatives(items: Sequence[str]) -> str:
    return format_list(items, 20, conjunction="or")


def build_system_findings(reader: TableReader, system: SystemRow) -> list[Finding]:
    name = system.system
    limits = reader.get_rows(LimitRow, system=name)
    clean_result = (
        f"{name} has a {reader.format.metric.label} of {reader.format.format_rate(system.rate)} on clean speech."
    )
    if failures := [row.breaks for row in limits if row.breaks]:
        sentences = {"failure-thresholds": f"{clean_result} Its errors double at {_format_alternatives(failures)}."}
    else:
        sentences = {"no-failure-threshold": f"{clean_result} Nothing that was tried clearly doubles its errors."}
    if tolerated_severities := [row.holds for row in limits if row.holds]:
        sentences["tolerated-severities"] = f"{name} holds with {_format_alternatives(tolerated_severities)}."
    if inconclusive_impairments := [row.impairment for row in limits if not row.holds and not row.breaks]:
        sentences["undecided-impairments"] = (
            f"For {name}, these clips settle nothing about {_format_alternatives(inconclusive_impairments)}."
        )
    if system.nonspeech_rate:
        share = format_percent(system.nonspeech_rate, 0)
        sentences["nonspeech"] = f"{name} writes words for {share} of the clips with no speech."
    interactions = reader.get_rows(InteractionRow, system=name)
    if pairs := [f"{row.first} with {row.second}" for row in interactions if row.significant and (row.extra or 0) > 0]:
        sentences["impairment-interactions"] = (
            f"For {name}, these do more harm together than apart: {format_list(pairs, 6)}."
        )
    elif interactions:
        sentences["no-impairment-interaction"] = f"For {name}, no two impairments clearly make each other worse."
    figures = {"clean_rate": system.rate, "nonspeech_rate": system.nonspeech_rate}
    return [
        Finding(code, sentence, figures=figures, evidence=Evidence(system=name)) for code, sentence in sentences.items()
    ]


def build_limit_table(reader: TableReader) -> Table:
    rows = reader.get_rows(LimitRow)
    return Table(
        "Limits",
        [
            Column("system", [row.system for row in rows]),
            Column("impairment", [row.impairment for row in rows]),
            Column("holds with", [row.holds or EMPTY_CELL for row in rows]),
            Column("breaks at", [row.breaks or EMPTY_CELL for row in rows]),
        ],
        [Column("95% interval", list(map(_format_severity_interval, rows)))],
        note=_LIMIT_NOTE,
        row_evidence=[Evidence(system=row.system) for row in rows],
    )


def _format_severity_interval(row: LimitRow) -> str:
    if row.low is None:
        return EMPTY_CELL if row.high is None else f"under {format_number(row.high)}"
    if row.high is None:
        return f"over {format_number(row.low)}"
    return f"{format_number(row.low)} to {format_number(row.high)}"


def build_interaction_table(reader: TableReader) -> Table:
    rows = reader.get_rows(InteractionRow)
    return Table(
        "Together",
        [
            Column("system", [row.system for row in rows]),
            Column("first", [row.first for row in rows]),
            Column("second", [row.second for row in rows]),
        ],
        [
            Column("extra points", [reader.format.format_difference(row.extra) for row in rows]),
            Column("p", [format_p_value(row.p_adjusted) for row in rows]),
        ],
        row_evidence=[Evidence(system=row.system) for row in rows],
    )


def build_condition_table(reader: TableReader) -> Table:
    rows = reader.get_rows(ConditionRow)
    intervals = [EMPTY_CELL if row.ratio is None else f"{row.low:.1f} to {row.high:.1f}" for row in rows]
    return Table(
        "Conditions",
        [Column("system", [row.system for row in rows]), Column("condition", [row.described for row in rows])],
        [
            Column(reader.format.metric.label, [reader.format.format_rate(row.rate) for row in rows]),
            Column("times clean", [EMPTY_CELL if row.ratio is None else f"{row.ratio:.1f}" for row in rows]),
            Column("95% interval", intervals),
            Column("p", [format_p_value(row.p_adjusted) for row in rows]),
        ],
        is_detail=True,
        row_evidence=[Evidence(system=row.system) for row in rows],
    )


def build_severity_figure(reader: TableReader, numeric_severities: Mapping[str, float]) -> Figure:
    """Plot each impairment, on a numeric axis if `numeric_severities` has the value of each of its severities."""
    panels = {}
    for impairment in list_distinct(row.impairment for row in reader.get_rows(ConditionRow)):
        rows = reader.get_rows(ConditionRow, impairment=impairment)
        is_numeric = all(row.severity in numeric_severities for row in rows)
        points = [
            charts.LinePoint(numeric_severities[row.severity] if is_numeric else row.severity, row.rate, row.system)
            for row in rows
        ]
        panels[impairment] = charts.plot_lines(
            points, impairment, reader.format.metric.label, "system", "~%", x_format="~g"
        )
    return Figure("Errors by severity", "A point for each condition that the search tried.", panels)


def build_dry_run_finding(reader: TableReader, decode_count: int) -> Finding:
    clip_count = reader.get_rows(ConditionRow)[0].clips
    sentence = (
        f"The test is sound. Each recogniser would decode about {decode_count:,} clips: {clip_count:,} under each "
        "condition that the search for the limits needs."
    )
    return Finding("stress-dry-run", sentence, figures={"decode_count": decode_count, "clip_count": clip_count})


def build_candidate_table(reader: TableReader) -> Table:
    first_system = reader.get_rows(ConditionRow)[0].system
    severities: dict[str, list[str]] = {}
    for row in reader.get_rows(ConditionRow, system=first_system):
        severities.setdefault(row.impairment, []).append(row.severity)
    columns = [
        Column("impairment", list(severities)),
        Column("mildest first", list(map(", ".join, severities.values()))),
    ]
    return Table("Severities to search among", columns, [])
