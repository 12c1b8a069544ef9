"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import time
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

from pifa.errors import PifaError
from pifa.io.formats import Contents
from pifa.io.formats.header_detection import parse_cell_grid
from pifa.io.parsing.text_file import TextFile, get_format_suffix
from pifa.notes import Note

_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
type CellRange = tuple[tuple[int, int], tuple[int, int]]  # the first and the last cell, as (row, column)


def recognizes(file: TextFile) -> bool:
    return get_format_suffix(file.path) in (".xlsx", ".xlsm", ".xls", ".ods")


def read(file: TextFile) -> Contents:
    """Read the largest sheet. The value of a vertically merged cell is copied to each of its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    path = file.path
    is_ods = get_format_suffix(path) == ".ods"
    try:
        workbook = CalamineWorkbook.from_path(path)
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in workbook.sheet_names]
    except (CalamineError, OSError) as error:
        raise PifaError(f"{path}: not a readable workbook ({str(error).splitlines()[0]}).") from error
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    rows = sheet.to_python()
    first_row, first_column = sheet.start or (0, 0)
    merged_ranges = _read_ods_merged_ranges(path, sheet.name) if is_ods else sheet.merged_cell_ranges
    for (top, left), (bottom, _) in merged_ranges or ():
        if top >= first_row and 0 <= (column_index := left - first_column) < sheet.width:
            for row in rows[top - first_row : bottom - first_row + 1]:
                row[column_index] = rows[top - first_row][column_index]
    grid = pl.DataFrame({str(index): list(map(_format_cell, cells)) for index, cells in enumerate(zip(*rows))})
    contents = parse_cell_grid(grid, file)
    if sum(sheet.height > 0 for sheet in sheets) == 1:
        return contents
    note = Note("sheet-guessed", t"{path.name} has several sheets; the largest, {sheet.name!r}, was read.", "guess")
    return replace(contents, notes=[note, *contents.notes])


def _read_ods_merged_ranges(path: Path, sheet_name: str) -> Iterator[CellRange]:
    """Yield the vertically merged ranges, which calamine omits for ODS. Rows and cells are run-length encoded."""
    with ZipFile(path) as archive:
        document = ElementTree.fromstring(archive.read("content.xml"))
    for table in document.iter(f"{_NAMESPACE}table"):
        if table.get(f"{_NAMESPACE}name") != sheet_name:
            continue
        top = 0
        for row in table.iter(f"{_NAMESPACE}table-row"):
            left = 0
            for cell in row:
                if (height := int(cell.get(f"{_NAMESPACE}number-rows-spanned", 1))) > 1:
                    yield (top, left), (top + height - 1, left)
                left += int(cell.get(f"{_NAMESPACE}number-columns-repeated", 1))
            top += int(row.get(f"{_NAMESPACE}number-rows-repeated", 1))


def _format_cell(cell: object) -> str:
    if isinstance(cell, time) and not cell.second:
        return f"{cell.hour}:{cell.minute:02}"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
