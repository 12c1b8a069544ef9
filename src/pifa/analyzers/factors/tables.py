"""Display tables of the factors and their levels."""

from collections.abc import Sequence

from pifa.analyzers.factors.queries import (
    describe_letters,
    get_level_evidence,
    is_adjusted,
    list_factor_names,
    select_displayed_levels,
)
from pifa.analyzers.rate_format import (
    RateFormat,
    capitalize_first,
    format_cluster_count,
    format_detectable_change,
    format_edit_shares,
    format_number,
    format_significance,
)
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_p_value, format_percent
from pifa.render.elements import EMPTY_CELL, Column, Evidence, Table
from pifa.schemas import ContrastRow, FactorRow, LevelRow

MAX_SYSTEMS_IN_FACTOR_TABLE = 2
_MAX_DETAIL_ROWS = 2000
_MAX_DISPLAYED_DETECTABLE_CHANGE = 10
_ADJUSTED_NOTE = "Each figure is adjusted for the other factors; the observed one follows in brackets."
_COST_NOTE = "'Cost': points that the overall rate would fall if the level did as well as the rest."
_SPARSE_NOTE = "A figure in brackets alone is the observed rate of a level too thin to judge."


def build_verdict_table(reader: TableReader) -> Table:
    """Return the factor table or, above `MAX_SYSTEMS_IN_FACTOR_TABLE` systems, a cross-tabulation of the verdicts."""
    systems = reader.system_names
    if len(systems) <= MAX_SYSTEMS_IN_FACTOR_TABLE:
        return build_factor_table(reader)
    rows = reader.get_rows(FactorRow)
    notes = ["#1 is the system's strongest factor."]
    if any(row.significant is False and _format_detection_limit(row) for row in rows):
        notes.append(
            "'no <40%': this data would probably have shown a change of 40% or more, but can miss a smaller one."
        )
    if clustered_rows := [row for row in rows if row.system == systems[0] and row.groups]:
        notes.append("; ".join(f"{row.factor} rests on {format_cluster_count(row)}" for row in clustered_rows) + ".")
    cells = {(row.system, row.factor): _format_verdict(row) for row in rows}
    return Table(
        "Does the factor matter?",
        [Column("system", systems)],
        [Column(factor, [cells[system, factor] for system in systems]) for factor in list_factor_names(reader)],
        note=" ".join(notes),
        row_evidence=[Evidence(system=system) for system in systems],
    )


def _format_detection_limit(row: FactorRow) -> str | None:
    if row.significant or not row.detectable or row.detectable > _MAX_DISPLAYED_DETECTABLE_CHANGE:
        return None
    return format_detectable_change(row.detectable)


def _format_verdict(row: FactorRow) -> str:
    if row.significant and row.rank:
        return f"yes #{row.rank}"
    if row.significant is False and (change := _format_detection_limit(row)):
        return f"no <{change}"
    return format_significance(row.significant)


def build_factor_table(reader: TableReader) -> Table:
    rows = reader.get_rows(FactorRow)
    label_columns = [Column("factor", [row.factor for row in rows])]
    if reader.has_multiple_systems:
        label_columns.insert(0, Column("system", [row.system for row in rows]))
    detectable_column = Column("could miss", [_format_detection_limit(row) or EMPTY_CELL for row in rows])
    note = "'Could miss': a change in errors smaller than this is easily missed with this much data."
    return Table(
        "Factors",
        label_columns,
        [
            Column("matters", [format_significance(row.significant) for row in rows]),
            Column("p", [format_p_value(row.p_adjusted) for row in rows]),
            Column("rests on", [format_cluster_count(row) for row in rows]),
            Column("rank", [format_number(row.rank) for row in rows]),
            Column("range of means", [reader.format.format_rate(row.range) for row in rows]),
            Column("range / overall", [format_percent(row.range_proportion, 0) for row in rows]),
            detectable_column,
        ],
        note="" if detectable_column.is_empty else note,
        row_evidence=[Evidence(system=row.system) for row in rows] if reader.has_multiple_systems else (),
    ).drop_empty_columns()


def build_level_tables(reader: TableReader) -> list[Table]:
    factors = list_factor_names(reader)
    has_letters = any(row.letters for row in reader.get_rows(LevelRow))
    return [_build_level_table(reader, factor, has_letters and factor == factors[-1]) for factor in factors]


def _build_level_table(reader: TableReader, factor: str, explains_letters: bool) -> Table:
    all_rows = reader.get_rows(LevelRow, factor=factor)
    rows = select_displayed_levels(reader, factor)
    has_adjusted_means = is_adjusted(reader, factor)
    columns = [Column(reader.format.row_count_header, [format_number(row.utterances) for row in rows])]
    if rows[0].speakers is not None:
        columns.insert(0, Column("speakers", [format_number(row.speakers) for row in rows]))
    notes = [describe_letters(reader)] if explains_letters else []
    if reader.has_multiple_systems:
        levels = [row.level for row in rows]
        columns += [
            _build_system_column(reader, system, factor, levels, has_adjusted_means) for system in reader.system_names
        ]
        if has_adjusted_means:
            notes.insert(0, _ADJUSTED_NOTE)
        modeled_systems = {row.system for row in all_rows if row.mean is not None}
        if any(row.mean is None and row.system in modeled_systems for row in all_rows):
            notes.append(_SPARSE_NOTE)
    else:
        columns += _build_estimate_columns(reader.format, rows, has_adjusted_means)
        if explains_letters and any(row.cost is not None for row in rows):
            notes.append(_COST_NOTE)
    if omitted_count := len({row.level for row in all_rows}) - len(rows):
        notes.append(f"{omitted_count:,} smaller levels are in --json and the exports.")
    title = f"{capitalize_first(reader.format.axis_title)} by {factor}"
    if has_adjusted_means:
        title += ", adjusted for the other factors"
    return Table(
        title,
        [Column(factor, [row.level for row in rows])],
        columns,
        note=" ".join(notes),
        row_evidence=[Evidence(levels={factor: row.level}) for row in rows],
    )


def _build_estimate_columns(
    rate_format: RateFormat, rows: Sequence[LevelRow], has_adjusted_means: bool
) -> list[Column]:
    """Return the columns of a single system, without those that are empty or repeat the observed rates."""
    observed_rates = [rate_format.format_rate(row.raw) for row in rows]
    means = [rate_format.format_rate(row.mean) for row in rows]
    letter_width = max(len(row.letters or EMPTY_CELL) for row in rows)
    columns = [
        Column("95% interval", [rate_format.format_interval(row) for row in rows]),
        Column("letters", [(row.letters or EMPTY_CELL).ljust(letter_width) for row in rows]),
        Column("cost", [rate_format.format_difference(row.cost) for row in rows]),
        Column("sub/del/ins %", [format_edit_shares(row) for row in rows]),
    ]
    if has_adjusted_means:
        columns.insert(0, Column("adjusted", means))
    elif any(mean not in (EMPTY_CELL, observed) for mean, observed in zip(means, observed_rates)):
        columns.insert(0, Column("mean", means))
    return [Column("observed", observed_rates), *(column for column in columns if not column.is_empty)]


def _build_system_column(
    reader: TableReader, system: str, factor: str, levels: Sequence[str], has_adjusted_means: bool
) -> Column:
    rows_by_level = {row.level: row for row in reader.get_rows(LevelRow, system=system, factor=factor)}
    is_modeled = any(row.mean is not None for row in rows_by_level.values())
    letter_width = max((len(row.letters or "") for row in rows_by_level.values()), default=0)

    def format_estimate(row: LevelRow) -> str:
        mean, observed = (reader.format.format_bare_rate(rate) for rate in (row.mean, row.raw))
        if not is_modeled:
            return observed
        if row.mean is None:
            return f"({observed})"
        return f"{mean} ({observed})" if has_adjusted_means else mean

    cells = []
    for row in map(rows_by_level.get, levels):
        estimate = format_estimate(row) if row else EMPTY_CELL
        letters = row.letters if row and row.letters else ""
        cells.append(f"{estimate} {letters:<{letter_width}}" if letter_width else estimate)
    return Column(system, cells, evidence=Evidence(system=system))


def build_cost_table(reader: TableReader) -> Table:
    rows = [row for row in reader.get_rows(LevelRow) if row.cost is not None][:_MAX_DETAIL_ROWS]
    rate_format = reader.format
    return Table(
        "Every level: cost, kinds of error and confusions",
        [
            Column("system", [row.system for row in rows]),
            Column("factor", [row.factor for row in rows]),
            Column("level", [row.level for row in rows]),
        ],
        [
            Column("observed", [rate_format.format_rate(row.raw) for row in rows]),
            Column("adjusted", [rate_format.format_rate(row.mean) for row in rows]),
            Column("95% interval", [rate_format.format_interval(row) for row in rows]),
            Column("cost", [rate_format.format_difference(row.cost) for row in rows]),
            Column("sub/del/ins %", [format_edit_shares(row) for row in rows]),
            Column("typical confusions", [row.confusions or EMPTY_CELL for row in rows], is_text=True),
        ],
        is_detail=True,
        row_evidence=list(map(get_level_evidence, rows)),
    )


def build_contrast_table(reader: TableReader) -> Table:
    rows = [row for row in reader.get_rows(ContrastRow, significant=True) if row.ratio and row.raw_ratio]
    rows = rows[:_MAX_DETAIL_ROWS]
    intervals = [f"{row.low:.2f}-{row.high:.2f}" if row.high else f"over {row.low:.2f}" for row in rows]
    return Table(
        "Levels that clearly differ",
        [
            Column("system", [row.system for row in rows]),
            Column("factor", [row.factor for row in rows]),
            Column("level", [row.level_a for row in rows]),
            Column("against", [row.level_b for row in rows]),
        ],
        [
            Column("observed ratio", [f"{row.raw_ratio:.2f}" for row in rows]),
            Column("adjusted ratio", [f"{row.ratio:.2f}" for row in rows]),
            Column("95% interval", intervals),
            Column("p", [format_p_value(row.p_adjusted) for row in rows]),
        ],
        is_detail=True,
        row_evidence=[Evidence(system=row.system, levels={row.factor: row.level_a}) for row in rows],
    )


def build_classic_table(reader: TableReader) -> Table:
    """Return Table 4 of Wang and others (ISCSLP 2006), in which a factor's cells are on its first level's row."""
    factor_rows: list[FactorRow | None] = []
    levels = []
    for factor_row in reader.get_rows(FactorRow):
        for index, level in enumerate(reader.get_rows(LevelRow, system=factor_row.system, factor=factor_row.factor)):
            factor_rows.append(None if index else factor_row)
            levels.append(level)
    if any(is_adjusted(reader, factor) for factor in list_factor_names(reader)):
        means = [f"{format_number(level.mean)} ({format_number(level.raw)})" for level in levels]
        mean_column = Column("adjusted mean (observed)", means)
    else:
        mean_column = Column("mean", [format_number(level.mean) for level in levels])
    significance_labels = {True: "Y", False: "N", None: EMPTY_CELL}
    return Table(
        "Results in the form of the paper's Table 4",
        [
            Column("system", [row.system if row else "" for row in factor_rows]),
            Column("factor", [row.factor if row else "" for row in factor_rows]),
            Column("significance", [significance_labels[row.significant] if row else "" for row in factor_rows]),
            Column("level", [level.level for level in levels]),
        ],
        [
            mean_column,
            Column("comparison of levels", [level.letters or EMPTY_CELL for level in levels]),
            Column("range of means", [format_number(row.range) if row else "" for row in factor_rows]),
            Column("range proportion", [format_percent(row.range_proportion) if row else "" for row in factor_rows]),
        ],
        is_detail=True,
        row_evidence=list(map(get_level_evidence, levels)),
    )
