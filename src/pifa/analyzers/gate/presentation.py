"""Findings and the table of the regression gate."""

from pifa.analysis.gate import get_gate_outcome
from pifa.analyzers.comparison.tables import build_difference_columns
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_count, format_list, list_distinct, pluralize_cluster_kind
from pifa.render.elements import Column, Evidence, Finding, Importance, Table
from pifa.schemas import GateRow, RankedSystemRow

_TABLE_NOTE = (
    "'Worse' is one-sided, so it can be said where an interval just includes zero. 'Broken': a rise of over 25 "
    "points that doubles the errors, however few the speakers."
)


def build_gate_findings(reader: TableReader, margin: float) -> list[Finding]:
    rows = reader.get_rows(GateRow)
    outcome = get_gate_outcome(rows)
    comparison = f"worse than {rows[0].baseline}"
    if margin:
        comparison += f" by more than the margin of {reader.format.format_magnitude(margin)} points"
    rows_by_sentence: dict[str, GateRow] = {}
    match outcome:
        case "failed":
            for system in list_distinct(row.system for row in rows if row.significant):
                failed_rows = reader.get_rows(GateRow, system=system, significant=True)
                scopes = format_list((_describe_scope(reader, row) for row in failed_rows), 6)
                rows_by_sentence[f"Gate FAILED: {system} is {comparison}: {scopes}."] = failed_rows[0]
        case "undecided":
            for row in reader.get_rows(GateRow, outcome="undecided"):
                rows_by_sentence.setdefault(f"Gate UNDECIDED: {_describe_requirement(reader, row, margin)}.", row)
        case "passed":
            row = max(reader.get_rows(GateRow, factor=None), key=lambda row: (row.high or 0, row.system))
            rows_by_sentence[f"Gate passed: {_describe_pass(reader, row, comparison)}."] = row
    return [
        Finding(
            f"gate-{outcome}",
            sentence,
            figures={"difference": row.difference, "high": row.high, "tolerated": row.tolerated},
            evidence=_get_check_evidence(row),
            importance=Importance.VERDICT,
            outcome=outcome,
        )
        for sentence, row in rows_by_sentence.items()
    ]


def _get_check_evidence(row: GateRow) -> Evidence:
    levels = {row.factor: row.level} if row.factor and row.level else {}
    return Evidence(system=row.system, other_system=row.baseline, levels=levels)


def _describe_scope(reader: TableReader, row: GateRow) -> str:
    return reader.factors[row.factor].format_level(row.level) if row.factor and row.level else "overall"


def _describe_pass(reader: TableReader, row: GateRow, comparison: str) -> str:
    """Describe a passed gate, where `row` is the overall check with the highest upper limit."""
    if not row.tolerated:
        return f"{row.system} and {row.baseline} have no errors"
    checks = format_count(len(reader.get_rows(GateRow, outcome="passed")), "check")
    tolerated = reader.format.format_magnitude(row.tolerated, with_unit=True)
    text = f"in {checks}, no system is clearly {comparison}, and the data rules out an overall rise of {tolerated}"
    if (possible_increase := min(row.high or 0, row.tolerated)) > 0:
        text += f". A rise of up to {reader.format.format_magnitude(possible_increase)} is still possible"
    return text


def _describe_requirement(reader: TableReader, row: GateRow, margin: float) -> str:
    """Describe what would decide the undecided check `row`."""
    if not reader.get_rows(RankedSystemRow, system=row.baseline)[0].length:
        return f"the total length of {row.baseline} is 0, so its rate is undefined. Check the references and --metric"
    if row.factor:
        return f"no level of {row.factor} has enough speakers to test. Add some, or leave it out of --factors"
    if not row.tolerated:
        return f"{row.baseline} has no errors, so no rise is within the tolerance. Give one with --margin 0.5%"
    tolerated = reader.format.format_magnitude(row.tolerated, with_unit=True)
    threshold_name = "margin" if row.tolerated == margin else "tolerance"
    reason = f"the data cannot rule out that {row.system} is worse by more than the {threshold_name} of {tolerated}"
    if row.groups_needed and row.grouped_by:
        required_size = f"{row.groups_needed:,} {pluralize_cluster_kind(row.grouped_by)}"
        return f"{reason}. That takes about {required_size} like these {row.groups:,}, or a wider --tolerance"
    direction = "rise" if (row.difference or 0) >= 0 else "fall"
    change = reader.format.format_magnitude(abs(row.difference or 0), with_unit=True)
    return f"{reason}. The observed {direction} is {change}; more speakers would show if it is real"


def build_gate_table(reader: TableReader) -> Table:
    rows = reader.get_rows(GateRow)
    return Table(
        "Gate",
        [
            Column("system", [row.system for row in rows]),
            Column("where", [_describe_scope(reader, row) for row in rows]),
        ],
        [
            *build_difference_columns(reader.format, rows, "over baseline"),
            Column("outcome", [row.outcome for row in rows]),
        ],
        note=_TABLE_NOTE,
        row_evidence=list(map(_get_check_evidence, rows)),
        failing_rows=[index for index, row in enumerate(rows) if row.significant],
    )
