"""Charts and tables as files for papers and spreadsheets."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import replace_control_characters
from pifa.io.write import check_output, write_bytes, write_table, write_workbook
from pifa.render import CHART_SUFFIXES
from pifa.render.charts import build_named_charts
from pifa.render.document import Document
from pifa.render.elements import Table

_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{char: "{" + char + "}" for char in "[]*"},
    **{char: "\\" + char for char in "&%$#_{}"},
}


def write_exports(
    document: Document, frames: Mapping[str, pl.DataFrame], path: Path, input_files: Sequence[Path]
) -> list[Path]:
    """Write the charts or tables of `document`, and return the paths written.

    Args:
        document: The result to export.
        frames: Its unformatted tables, by name.
        path: Its suffix selects the format. Chart formats and CSV get one file per item, named STEM-ITEM.SUFFIX.
        input_files: Paths that must not be overwritten.
    """
    suffix = path.suffix.lower()

    def build_output_paths(item_names: Sequence[str]) -> list[Path]:
        output_paths = [path.with_stem(f"{path.stem}-{name}") for name in item_names]
        for output_path in output_paths:
            check_output(output_path, input_files)
        return output_paths

    if suffix in CHART_SUFFIXES:
        charts = build_named_charts(document.figures)
        if not charts:
            raise PifaError(f"{path}: this result has no chart.")
        output_paths = build_output_paths(list(charts))
        for output_path, chart in zip(output_paths, charts.values()):
            chart.save(output_path)
        return output_paths
    if suffix == ".csv":
        output_paths = build_output_paths(list(frames))
        for output_path, table in zip(output_paths, frames.values()):
            write_table(table, output_path)
        return output_paths
    if suffix == ".xlsx":
        write_workbook(frames, path)
    else:
        render = _render_markdown if suffix == ".md" else _render_latex
        write_bytes(path, "\n\n".join(render(table) for table in document.tables) + "\n")
    return [path]


def _escape_cells(table: Table, escape_text: Callable[[str], str]) -> list[list[str]]:
    return [[escape_text(cell) for cell in row] for row in (table.header, *table.rows)]


def _collapse_whitespace(text: str) -> str:
    return " ".join(replace_control_characters(text).split())


def _render_markdown(table: Table) -> str:
    def escape_text(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _collapse_whitespace(text))

    header, *rows = _escape_cells(table, escape_text)
    delimiter_row = [":--" if table.is_text_column(index) else "--:" for index in range(len(header))]
    body = "\n".join(f"| {' | '.join(row)} |" for row in (header, delimiter_row, *rows))
    return f"### {escape_text(table.title)}\n\n{body}\n\n{escape_text(table.note)}".strip()


def _render_latex(table: Table) -> str:
    def escape_text(text: str) -> str:
        return "".join(_LATEX_ESCAPES.get(char, char) for char in _collapse_whitespace(text))

    header, *rows = (" & ".join(row) + r" \\" for row in _escape_cells(table, escape_text))
    column_spec = "".join("l" if table.is_text_column(index) else "r" for index in range(len(table.header)))
    caption = escape_text(f"{table.title}. {table.note}")
    body = [rf"\begin{{tabular}}{{{column_spec}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join([r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", *body, r"\end{table}"])
