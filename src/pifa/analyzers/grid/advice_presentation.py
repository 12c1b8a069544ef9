"""The finding and the table of the recommended blends."""

from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_count
from pifa.render.elements import Column, Finding, Table
from pifa.schemas import AdviceRow, PredictionRow

METHOD_DESCRIPTION = (
    "A blend's error is predicted as a soft minimum of the errors of its parts, since a little matched data gives most "
    "of the gain. Measured blends tune the rule and narrow its interval. It is a guess to be tested: train the blend."
)


def build_advice_finding(reader: TableReader, objective: str) -> Finding:
    format_rate = reader.format.format_rate
    recommended_row, uniform_row, best_measured_row = (
        reader.get_rows(AdviceRow, option=option)[0] for option in ("recommended", "even", "best measured")
    )
    if predictions := reader.get_rows(PredictionRow):
        mean_error = sum(abs(row.rate - row.predicted) for row in predictions) / len(predictions)
        blend_count_text = format_count(len({row.train for row in predictions}), "measured blend")
        validation = (
            f"Tried on {blend_count_text}, left out in turn, the rule missed by {format_rate(mean_error)} a cell "
            "on average."
        )
    else:
        validation = "No blend has been measured, so this rests on a general rule."
    sentence = (
        f"For {objective}, train on {recommended_row.blend}: predicted {format_rate(recommended_row.predicted)} "
        f"({reader.format.format_interval(recommended_row)}), against {format_rate(uniform_row.predicted)} "
        f"for an even blend and {format_rate(best_measured_row.measured)} measured for {best_measured_row.blend}. "
        f"{validation}"
    )
    figures = {
        "predicted": recommended_row.predicted,
        "even_predicted": uniform_row.predicted,
        "measured": best_measured_row.measured,
    }
    return Finding("recommended-blend", sentence, figures=figures)


def build_advice_table(reader: TableReader, objective: str) -> Table:
    rows = reader.get_rows(AdviceRow)
    return Table(
        f"Blends, for {objective}",
        [Column("", [row.option for row in rows]), Column("blend", [row.blend for row in rows])],
        [
            Column("predicted", [reader.format.format_rate(row.predicted) for row in rows]),
            Column("95% interval", [reader.format.format_interval(row) for row in rows]),
            Column("measured", [reader.format.format_rate(row.measured) for row in rows]),
        ],
    ).drop_empty_columns()
