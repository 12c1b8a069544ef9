"""Findings, tables and figures of a grid's analysis of variance."""

from pifa.analyzers.rate_format import RateFormat, capitalize_first, format_number, format_significance
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_list, format_p_value, format_percent, list_distinct
from pifa.render import charts
from pifa.render.elements import EMPTY_CELL, Column, Figure, Finding, Table
from pifa.schemas import CellRow, EffectRow, MatchedRow, Row, TermRow, TrainCondition, TrainingRow

MODEL_DESCRIPTION = (
    "Each cell's error rate is split into the overall mean, an effect of its training condition, an effect of its test "
    "condition, and an interaction: what is left when a pair does better or worse than its two effects predict. A "
    "share is that term's part of the variation between cells."
)
METHOD_DESCRIPTIONS = {
    "clustered": "The same speakers recur in every cell, so they are treated as blocks, with a correction for cells "
    "that vary unequally. Where training was repeated, the scatter between runs counts as error too.",
    "classic": "Each cell is split at random into subsets, or its values are taken as they are, for a two-way analysis "
    "of variance. This is the method of Wang and others. It treats the subsets as independent.",
}
_TERM_LABELS = {"train": "the training condition", "test": "the test condition", "train:test": "their interaction"}
_MAX_DESCRIBED_EXCEPTIONS = 3


class BlendConditionRow(Row):
    """A row for each training condition that is a blend."""

    train: TrainCondition


def build_term_findings(reader: TableReader) -> list[Finding]:
    rows = reader.get_rows(TermRow)
    if rows[0].share is None:
        return [Finding("constant-grid", "Every cell has the same result.")]
    shares = format_list(f"{_TERM_LABELS[row.term]} {format_percent(row.share, 0)}" for row in rows)
    sentence = f"Shares of the variation between cells: {shares}."
    if all(row.significant for row in rows):
        sentence += " All three effects are clear."
    elif insignificant_rows := reader.get_rows(TermRow, significant=False):
        sentence += (
            f" Chance could explain the effect of {format_list(_TERM_LABELS[row.term] for row in insignificant_rows)}."
        )
    findings = [Finding("variance-shares", sentence, figures={row.term: row.share for row in rows})]
    if reader.get_rows(TermRow, term="train:test", significant=True):
        sentence = "The interaction is real: which training is better depends on the test condition."
        findings.append(Finding("grid-interaction", sentence))
    return findings


def build_matched_findings(reader: TableReader) -> list[Finding]:
    if not (rows := [row for row in reader.get_rows(MatchedRow) if row.matched]):
        return []
    best_rows = [row for row in rows if row.matched_is_best]
    exceptions = [_describe_exception(reader.format, row) for row in rows if not row.matched_is_best]
    if exceptions:
        scope = f"{len(best_rows)} of {len(rows)}"
    elif len(rows) == 2:
        scope = "both"
    else:
        scope = f"all {len(rows)}"
    significant_count = sum(bool(row.significant) for row in best_rows)
    if significant_count == len(best_rows):
        sentence = f"Matched training is best for {scope} test conditions"
    else:
        qualifier = f"and clearly ahead for {significant_count}" if significant_count else "but never clearly ahead"
        sentence = f"Matched training is lowest or tied for {scope} test conditions, {qualifier}"
    if exceptions:
        sentence += f": {'; '.join(exceptions[:_MAX_DESCRIBED_EXCEPTIONS])}"
    figures = {"test_count": len(rows), "best_count": len(best_rows), "significant_count": significant_count}
    return [Finding("matched-training", f"{sentence}.", figures=figures)]


def _describe_exception(rate_format: RateFormat, row: MatchedRow) -> str:
    rates = f"{rate_format.format_rate(row.best_rate)} against {rate_format.format_rate(row.matched_rate)}"
    caveat = ", which chance could explain" if row.significant is False else ""
    return f"on {row.test}, training on {row.best} gives {rates}{caveat}"


def build_training_finding(reader: TableReader) -> Finding:
    rows = reader.get_rows(TrainingRow)
    lowest_mean = min(rows, key=lambda row: (row.mean, row.train))
    lowest_maximum = min(rows, key=lambda row: (row.worst, row.train))
    format_rate = reader.format.format_rate
    caveat = ", though not clearly ahead of the next" if lowest_mean.clearly_best is False else ""
    sentence = (
        f"Training on {lowest_mean.train} is best on average ({format_rate(lowest_mean.mean)}{caveat}), and on "
        f"{lowest_maximum.train} best in the worst case ({format_rate(lowest_maximum.worst)}, on "
        f"{lowest_maximum.worst_test})."
    )
    return Finding("best-training", sentence, figures={"mean": lowest_mean.mean, "worst": lowest_maximum.worst})


def build_grid_tables(reader: TableReader) -> list[Table]:
    return [
        _build_rate_table(reader),
        _build_anova_table(reader),
        _build_effect_table(reader),
        _build_training_table(reader),
        _build_matched_table(reader),
    ]


def _list_train_names(reader: TableReader) -> list[str]:
    return list_distinct(row.train for row in reader.get_rows(CellRow))


def _group_cells_by_test(reader: TableReader) -> dict[str, list[CellRow]]:
    return {row.test: reader.get_rows(CellRow, test=row.test) for row in reader.get_rows(CellRow)}


def _build_rate_table(reader: TableReader) -> Table:
    columns = [
        Column(test, [reader.format.format_rate(cell.rate) for cell in cells])
        for test, cells in _group_cells_by_test(reader).items()
    ]
    return Table(
        capitalize_first(reader.format.axis_title), [Column("train \\ test", _list_train_names(reader))], columns
    )


def _build_effect_table(reader: TableReader) -> Table:
    format_difference = reader.format.format_difference
    effects = {(row.term, row.level): row.effect for row in reader.get_rows(EffectRow)}
    train_names = _list_train_names(reader)
    columns = []
    for test, cells in _group_cells_by_test(reader).items():
        values = [*(cell.interaction for cell in cells), effects["test", test]]
        columns.append(Column(test, list(map(format_difference, values))))
    training_effects = [format_difference(effects["train", train]) for train in train_names]
    return Table(
        "Effects and interactions",
        [Column("train \\ test", [*train_names, "test effect"])],
        [*columns, Column("training effect", [*training_effects, ""])],
        note=f"A cell is the mean, {reader.format.format_rate(effects['mean', None])}, plus its three effects.",
    )


def _build_anova_table(reader: TableReader) -> Table:
    rows = reader.get_rows(TermRow)
    return Table(
        "Analysis of variance",
        [Column("term", [row.term for row in rows])],
        [
            Column("sum of squares", [format_number(row.ss) for row in rows]),
            Column("df", [format_number(row.df) for row in rows]),
            Column("share", [format_percent(row.share) for row in rows]),
            Column("F", [EMPTY_CELL if row.f is None else f"{row.f:.4g}" for row in rows]),
            Column("p", [format_p_value(row.p) for row in rows]),
            Column("matters", [format_significance(row.significant) for row in rows]),
        ],
    )


def _build_training_table(reader: TableReader) -> Table:
    rows = reader.get_rows(TrainingRow)
    return Table(
        "Training conditions",
        [Column("train", [row.train for row in rows])],
        [
            Column("average", [reader.format.format_rate(row.mean) for row in rows]),
            Column("95% interval", [reader.format.format_interval(row) for row in rows]),
            Column("worst", [reader.format.format_rate(row.worst) for row in rows]),
            Column("on", [row.worst_test for row in rows], is_text=True),
        ],
    )


def _build_matched_table(reader: TableReader) -> Table:
    rows = reader.get_rows(MatchedRow)
    return Table(
        "Is matched training best?",
        [Column("test", [row.test for row in rows])],
        [
            Column("matched", [reader.format.format_rate(row.matched_rate) for row in rows]),
            Column("best training", [row.best for row in rows], is_text=True),
            Column("its result", [reader.format.format_rate(row.best_rate) for row in rows]),
            Column("clear", [format_significance(row.significant) for row in rows]),
        ],
        is_detail=True,
    )


def build_grid_figures(reader: TableReader) -> list[Figure]:
    rate_format = reader.format
    rows = reader.get_rows(CellRow)
    cells = [charts.HeatMapCell(row.test, row.train, row.rate, rate_format.format_rate(row.rate)) for row in rows]
    # Blends have a separate figure, so they are omitted unless every training condition is one.
    blend_names = {row.train for row in reader.get_rows(BlendConditionRow)}
    line_rows = [row for row in rows if row.train not in blend_names] or rows
    points = [charts.LinePoint(row.test, row.rate, row.train) for row in line_rows]
    lines = charts.plot_lines(points, "tested on", rate_format.axis_title, "trained on", rate_format.axis_format)
    return [
        Figure("Every cell", "Darker is worse.", {"": charts.plot_heat_map(cells, "tested on", "trained on")}),
        Figure("Interaction", "Without an interaction the lines would be parallel.", {"": lines}),
    ]
