"""Display tables of the differences between systems."""

from collections.abc import Sequence

from pifa.analyzers.comparison.queries import MAX_DISPLAYED_PAIRS, group_leaders_by_level, select_displayed_pairs
from pifa.analyzers.rate_format import RateFormat, format_number, format_significance
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_list, format_p_value, shorten_id
from pifa.render.elements import EMPTY_CELL, Column, Evidence, Table
from pifa.schemas import CauseGapRow, ChangeRow, GateRow, NistRow, PairRow, RobustnessRow

_MAX_SUMMARY_ROWS = 2 * MAX_DISPLAYED_PAIRS  # a longer table is a detail

type _SystemPairRows = Sequence[PairRow | RobustnessRow | NistRow]


def _build_system_columns(rows: _SystemPairRows) -> list[Column]:
    return [Column("system A", [row.system_a for row in rows]), Column("system B", [row.system_b for row in rows])]


def _list_pair_evidence(rows: _SystemPairRows) -> list[Evidence]:
    return [Evidence(system=row.system_a, other_system=row.system_b) for row in rows]


def build_difference_columns(rate_format: RateFormat, rows: Sequence[PairRow | GateRow], header: str) -> list[Column]:
    """Return the difference under `header`, its interval and its adjusted p-value."""
    format_difference = rate_format.format_difference
    intervals = [
        EMPTY_CELL if row.low is None else f"{format_difference(row.low)} to {format_difference(row.high)}"
        for row in rows
    ]
    return [
        Column(header, [format_difference(row.difference) for row in rows]),
        Column("95% interval", intervals),
        Column("p", [format_p_value(row.p_adjusted) for row in rows]),
    ]


def _build_verdict_columns(reader: TableReader, rows: Sequence[PairRow]) -> list[Column]:
    verdict_column = Column("clear", [format_significance(row.significant) for row in rows])
    return [*build_difference_columns(reader.format, rows, "A - B"), verdict_column]


def build_pair_tables(reader: TableReader, has_baseline: bool) -> list[Table]:
    def build_table(title: str, rows: Sequence[PairRow], is_detail: bool = False) -> Table:
        return Table(
            title,
            _build_system_columns(rows),
            _build_verdict_columns(reader, rows),
            note="A negative difference means that A is better.",
            is_detail=is_detail,
            row_evidence=_list_pair_evidence(rows),
        )

    all_pairs = reader.get_rows(PairRow)
    displayed_pairs = select_displayed_pairs(reader, has_baseline)
    if len(displayed_pairs) == len(all_pairs):
        return [build_table("Differences", displayed_pairs)]
    return [
        build_table("Each system against the next best", displayed_pairs),
        build_table("Every pair", all_pairs, is_detail=True),
    ]


def build_cause_gap_table(reader: TableReader, has_baseline: bool) -> Table:
    rows = [
        row
        for pair in select_displayed_pairs(reader, has_baseline)
        for row in reader.get_rows(CauseGapRow, system_a=pair.system_a, system_b=pair.system_b)
    ]
    return Table(
        "Differences by cause",
        [*_build_system_columns(rows), Column("cause", [row.cause for row in rows])],
        _build_verdict_columns(reader, rows),
        is_detail=True,
        row_evidence=[Evidence(system=row.system_a, other_system=row.system_b, cause=row.cause) for row in rows],
    )


def build_standing_table(reader: TableReader) -> Table:
    leader_groups = group_leaders_by_level(reader)
    rows = [leaders[0] for leaders in leader_groups]
    tied_systems = [format_list(row.system for row in leaders[1:]) or EMPTY_CELL for leaders in leader_groups]
    return Table(
        "Best on each level",
        [Column("level", [reader.factors[row.factor].format_level(row.level) for row in rows])],
        [
            Column("lowest", [row.system for row in rows], is_text=True),
            Column(f"observed {reader.format.metric.label}", [reader.format.format_rate(row.rate) for row in rows]),
            Column("tied with", tied_systems, is_text=True),
        ],
        is_detail=len(rows) > _MAX_SUMMARY_ROWS,
        row_evidence=[Evidence(system=row.system, levels={row.factor: row.level}) for row in rows],
    )


def build_change_table(reader: TableReader) -> Table:
    rows = reader.get_rows(ChangeRow)
    return Table(
        "Utterances that got worse",
        [Column("system", [row.system for row in rows]), Column("id", [shorten_id(row.id) for row in rows])],
        [
            Column("change", [f"{row.change:+,}" for row in rows]),
            Column("errors", [format_number(row.errors) for row in rows]),
            Column(reader.format.metric.unit_label, [format_number(row.length) for row in rows]),
        ],
        row_evidence=[Evidence(system=row.system, other_system=row.baseline, utterance_id=row.id) for row in rows],
    )


def build_robustness_table(reader: TableReader) -> Table:
    rows = reader.get_rows(RobustnessRow)
    return Table(
        "Robustness",
        [*_build_system_columns(rows), Column("factor", [row.factor for row in rows])],
        [
            Column("p", [format_p_value(row.p_adjusted) for row in rows]),
            Column("differs", [format_significance(row.significant) for row in rows]),
        ],
        is_detail=len(rows) > _MAX_SUMMARY_ROWS,
        row_evidence=_list_pair_evidence(rows),
    )


def build_nist_table(reader: TableReader) -> Table:
    rows = reader.get_rows(NistRow)
    return Table(
        "NIST's tests",
        [*_build_system_columns(rows), Column("test", [row.test for row in rows])],
        [
            Column("n", [format_number(row.n) for row in rows]),
            Column("statistic", [f"{row.statistic:.4g}" for row in rows]),
            Column("p", [format_p_value(row.p) for row in rows]),
        ],
        row_evidence=_list_pair_evidence(rows),
    )
