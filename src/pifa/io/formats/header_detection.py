"""Detection of the header, units and totals rows among the cells of a spreadsheet or a delimited file."""

import polars as pl

from pifa.errors import PifaError
from pifa.io.formats import Contents
from pifa.io.parsing.text_file import TextFile
from pifa.io.tables.columns import (
    ALIASES,
    GENERIC_TEXT_COLUMNS,
    TOTALS_LABEL_PATTERN,
    count_column_names,
    normalize_column_name,
)
from pifa.notes import Note

_SAMPLE_ROW_COUNT = 30
_NUMERIC_CELL = r"^[^\p{L}]*\d[^\p{L}]*$|^(?i:na|n/a)$"
_BRACKETED_OR_DASH = r"^([(\[].{1,12}[)\]]|-)$"
_UNIT_CELL = r"(?i)^(db|s|sec|seconds|ms|hz|khz|%|years|units?)$|" + _BRACKETED_OR_DASH


def parse_cell_grid(grid: pl.DataFrame, file: TextFile) -> Contents:
    """Find the header of `grid`, and drop rows that are not data. The default header is `id`, `text`, `column3`..."""
    grid = grid.select(pl.all().str.strip_chars().replace("", None))
    grid = grid.select(column for column in grid if column.count())
    if not grid.width:
        return Contents(pl.DataFrame())
    grid = grid.filter(pl.any_horizontal(pl.all().is_not_null()))
    rows = grid.head(_SAMPLE_ROW_COUNT).rows()
    header_index = _find_header_index(rows, file)
    if header_index is None:
        grid.columns = ["id", "text", *(f"column{number}" for number in range(3, grid.width + 1))][: grid.width]
        return Contents(grid)
    header_cells = rows[header_index]
    header = [cell or f"column{number}" for number, cell in enumerate(header_cells, 1)]
    if duplicates := [name for name in header if header.count(name) > 1]:
        raise PifaError(f"{file.path}: two columns are named {duplicates[0]!r}. Rename one.")
    table = grid.slice(header_index + 1).rename(dict(zip(grid.columns, header)))
    equals_header = [pl.col(name).eq_missing(name) for name, cell in zip(header, header_cells) if cell]
    if len(equals_header) > 1:  # concatenated files repeat the header
        table = table.filter(~pl.all_horizontal(equals_header))
    unnamed_columns = [name for name, cell in zip(header, header_cells) if cell is None]
    table = table.drop(name for name in unnamed_columns if not table[name].count())
    return _drop_units_and_totals(table)


def _find_header_index(rows: list[tuple[str | None, ...]], file: TextFile) -> int | None:
    cell_counts = [sum(cell is not None for cell in row) for row in rows]
    name_counts = [
        count_column_names((cell for cell in row if cell and len(cell) < 60), file.column_names) for row in rows
    ]
    if name_counts[0] and rows[0][0] is None and cell_counts[0] == len(rows[0]) - 1:  # pandas leaves its index unnamed
        return 0
    if max(name_counts) >= 2:
        return name_counts.index(max(name_counts))
    max_cell_count = max(cell_counts)
    min_cell_count = max_cell_count - 1 if max_cell_count > 2 else max_cell_count
    first_full_index = next(index for index, count in enumerate(cell_counts) if count >= min_cell_count)
    if name_counts[first_full_index]:
        return first_full_index
    # Unrecognised names are still a header if they contain no digit and every subsequent row does.
    has_digit = [any(char.isdigit() for cell in row if cell for char in cell) for row in rows[first_full_index:]]
    return first_full_index if len(has_digit) > 1 and not has_digit[0] and all(has_digit[1:]) else None


def _drop_units_and_totals(table: pl.DataFrame) -> Contents:
    """Drop the first row if it contains units, and the last if it contains totals. A row with a transcript is data."""
    if table.height < 2:
        return Contents(table)
    notes = []
    if _has_units_row(table):
        table = table.slice(1)
        notes.append(Note("row-left-out", t"The first row was taken for a row of units and left out.", "guess"))
    if label := _find_totals_label(table):
        table = table.head(-1)
        notes.append(Note("row-left-out", t"The last row, {label!r}, was taken for totals and left out.", "guess"))
    return Contents(table, notes=notes)


def _has_units_row(table: pl.DataFrame) -> bool:
    sample = table.slice(1, _SAMPLE_ROW_COUNT)
    is_numeric = pl.Series([column.count() > 0 and column.str.contains(_NUMERIC_CELL).all() for column in sample])
    first_row = pl.Series(table.row(0), dtype=pl.String)
    numeric_column_cells = first_row.filter(is_numeric).drop_nulls()
    text_column_cells = first_row.filter(~is_numeric).drop_nulls()
    return (
        len(numeric_column_cells) > 0
        and numeric_column_cells.str.contains(_UNIT_CELL).all()
        and text_column_cells.str.contains(f"(?i)^units?$|{_BRACKETED_OR_DASH}").all()
    )


def _find_totals_label(table: pl.DataFrame) -> str | None:
    """Return the label of the last row of `table` if that is a totals row."""
    last_row = pl.Series(table.row(-1), dtype=pl.String)
    text_cells = last_row.filter(last_row.str.contains(r"\p{L}"))
    has_totals_label = len(text_cells) == 1 and text_cells.str.contains(f"(?i)^({TOTALS_LABEL_PATTERN}):?$").all()
    if not has_totals_label or not last_row.has_nulls():
        return None
    # In a transcript column, "total" can be an utterance.
    first_column = table.columns[last_row.is_not_null().arg_max() or 0]
    is_transcript = normalize_column_name(first_column) in (*ALIASES["ref"], *ALIASES["hyp"], *GENERIC_TEXT_COLUMNS)
    return None if is_transcript else str(text_cells[0])
