"""CSV, TSV and other delimited text. The separator is detected from the content."""

import csv
import io
import re
from collections import Counter

import polars as pl

from pifa.io.formats import Contents
from pifa.io.formats.header_detection import parse_cell_grid
from pifa.io.parsing.text_file import MAX_TEXT_LENGTH, TextFile, get_format_suffix
from pifa.io.tables.columns import count_column_names
from pifa.io.write import FORMULA_PREFIX_PATTERN

SEPARATORS = "\t,;|"
_INTERNAL_SEPARATOR = "\ufdd5"  # a Unicode noncharacter


def recognizes(file: TextFile) -> bool:
    is_single_column = get_format_suffix(file.path) in (".csv", ".tsv") and count_column_names(file.head[:1])
    return bool(_detect_separator(file) or is_single_column)


def read(file: TextFile) -> Contents:
    separator = (file.head and _detect_separator(file)) or ","
    text = re.sub(r'\A\s*("?sep=."?|```\w*)\n', "\n", file.text).rstrip("\n").removesuffix("\n```")
    grid = _build_grid(file, _parse_rows(file, text, separator), separator)
    return parse_cell_grid(grid.select(pl.all().str.replace(f"^'({FORMULA_PREFIX_PATTERN})", "$1")), file)


def _detect_separator(file: TextFile) -> str | None:
    """Return the cell separator, or None if `file` is not a table."""
    head = file.head
    if declaration := re.fullmatch(r'"?sep=(.)"?', head[0].strip(" ")):
        return declaration[1]
    column_name_counts = {
        separator: max(count_column_names(line[:5000].split(separator), file.column_names) for line in lines)
        for separator in SEPARATORS
        if (lines := [line for line in head[:30] if separator in line])
    }
    if column_name_counts and max(column_name_counts.values()) >= 2:
        return max(column_name_counts, key=column_name_counts.__getitem__)
    if column_name_counts.get("\t") and len({line.count("\t") for line in head}) == 1:
        return "\t"
    has_table_suffix = get_format_suffix(file.path) in (".csv", ".tsv", ".psv")
    for separator in SEPARATORS if has_table_suffix else "\t|":
        # The first cell of a headerless table is an id, so ignore a separator that follows several words.
        first_cell = re.compile(rf"\s*(\"[^\"]*\"|[^\s{separator}]+) *{re.escape(separator)}")
        if sum(bool(first_cell.match(line)) for line in head) >= len(head) * 0.6:
            return separator
    line_counts = Counter({separator: sum(separator in line for line in head) for separator in column_name_counts})
    return line_counts.most_common(1)[0][0] if has_table_suffix and line_counts else None


def _parse_rows(file: TextFile, text: str, separator: str) -> pl.Series:
    """Return the cells of each line. Blank rows follow a multiline row, so that row indices match line numbers."""

    def split_ignoring_quotes() -> pl.Series:
        return pl.Series(text.split("\n")).str.split(separator)

    if '"' not in text:
        return split_ignoring_quotes()
    may_have_unescaped_quotes = separator in "\t|"
    csv.field_size_limit(MAX_TEXT_LENGTH)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[str] = []
    has_multiline_row = False
    try:
        for row in reader:
            extra_line_count = reader.line_num - len(rows) - 1
            rows.append(_INTERNAL_SEPARATOR.join(row))
            if extra_line_count > 0:
                has_multiline_row = True
                rows += [""] * extra_line_count
    except csv.Error as error:
        if may_have_unescaped_quotes:
            return split_ignoring_quotes()
        raise file.create_line_error(
            len(rows) + 1,
            f"a quoted cell is not closed properly, or is over {MAX_TEXT_LENGTH:,} characters ({error}). "
            'Enclose the cell in quotes and double each " inside it.',
        ) from error
    # Two unescaped quotes also parse as one multiline cell. If every line has all its cells, no cell is multiline.
    if has_multiline_row and may_have_unescaped_quotes and _is_rectangular(unquoted_rows := split_ignoring_quotes()):
        return unquoted_rows
    return pl.Series(rows).str.split(_INTERNAL_SEPARATOR)


def _is_rectangular(rows: pl.Series) -> bool:
    """Return whether all `rows` have the same cell count, ignoring title lines and blank lines."""
    widths = rows.list.len().filter(rows.list.join("").str.strip_chars() != "")
    is_full_width = widths == (_detect_header_width(rows) or widths.max())
    title_count = min(is_full_width.arg_max() or 0, 30)
    return is_full_width.slice(title_count).all()


def _detect_header_width(rows: pl.Series) -> int:
    """Return the header's cell count, or 0 if none of the first 30 rows has recognised column names."""
    headers = (row for row in rows.head(30).to_list() if count_column_names(cell[:60] for cell in row) > 1)
    return max(map(len, headers), default=0)


def _build_grid(file: TextFile, rows: pl.Series, separator: str) -> pl.DataFrame:
    """Return `rows` as a frame with the header's width or, if there is no header, the modal row width."""
    widths = rows.list.len()
    header_width = _detect_header_width(rows)
    width = header_width or max(widths.filter(widths > 1).mode(), default=1)
    if (widths > width).any():
        has_extra_cells = rows.list.slice(width).list.join("").str.strip_chars() != ""
        if header_width and has_extra_cells.any():
            row_index = has_extra_cells.arg_max() or 0
            raise file.create_line_error(
                row_index + 1,
                f"{widths[row_index]} cells, but the header has {width}. Quote any cell that contains {separator!r}.",
            )
        last_cell = rows.list.slice(width - 1).list.join(separator).str.strip_chars_end(separator)
        rows = rows.list.head(width - 1).list.concat(last_cell)
    return pl.DataFrame({str(index): rows.list.get(index, null_on_oob=True) for index in range(width)})
