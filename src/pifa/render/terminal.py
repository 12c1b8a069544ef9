"""Renders a result as plain text, at most 100 columns wide."""

import io
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from os import PathLike

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pifa.formatting import format_list, replace_control_characters
from pifa.io.formats import FORMATS_WITH_HEADERS
from pifa.render.document import Document
from pifa.render.elements import Column, Table
from pifa.schemas import AlignmentEdit, AlignmentRow, InputRow, LabelKeyRow

LINE_WIDTH = 100
_MAX_LABEL_WIDTH = 34
_MAX_CELL_WIDTH = 44
_MAX_HEADER_WIDTH = 14
_COLUMN_GAP = 2
_MAX_PRINTED_EDITS = 400
_MAX_UNCOLLAPSED_EDITS = 80
_CONTEXT_EDITS = 3
_LEFT_TO_RIGHT_MARK = "\u200e"
_SPACE_PLACEHOLDER = "\ufdd5"  # A Unicode noncharacter.
_CONSOLE = Console(file=io.StringIO(), width=LINE_WIDTH, color_system=None, force_jupyter=False, legacy_windows=False)
_HEADER_RULE_BOX = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def render_terminal_text(
    document: Document,
    inputs: Sequence[InputRow],
    label_key: Sequence[LabelKeyRow],
    output_paths: Mapping[str, str | PathLike[str] | None],
) -> str:
    """Return `document` with the details that only its author sees.

    Args:
        document: The result.
        inputs: How each input was read.
        label_key: The names behind the labels of a `--no-text` report.
        output_paths: The paths written, by their caption.
    """
    metadata = document.metadata
    findings = [_wrap_text(finding.sentence, "- ") for finding in document.findings]
    blocks = ["\n".join(filter(None, [_wrap_text(metadata.subject), *findings]))]
    blocks += [_render_table(table) for table in document.tables if not table.is_detail]
    blocks += document.snippets
    blocks += ["\n".join(_render_alignment(row)) for row in document.alignments]
    notes = [_wrap_text(line, "? ") for line in _describe_inferred_columns(inputs)]
    notes += [_wrap_text(str(note), "? " if note.severity == "guess" else "! ") for note in metadata.notes]
    blocks += ["\n".join(notes), _wrap_text(metadata.signature)]
    if label_key:
        blocks.append(_render_label_key(label_key))
    blocks.append("\n".join(f"{caption}: {path}" for caption, path in output_paths.items() if path))
    return replace_control_characters("\n\n".join(filter(None, blocks)))


def _render_label_key(rows: Sequence[LabelKeyRow]) -> str:
    labels = Column("label", [f"{row.factor} {row.label}" if row.factor else row.label for row in rows])
    names = Column("name", [row.name for row in rows], is_text=True)
    return _render_table(Table("Key to the labels of --no-text. Do not share it with the report.", [labels], [names]))


def _describe_inferred_columns(inputs: Sequence[InputRow]) -> list[str]:
    """Return one line per set of inputs with the same inferred column roles.

    Formats without headers are skipped, because pifa generates their column names.
    """
    roles_by_file: dict[str, dict[str, None]] = {}
    for row in inputs:
        if row.guessed and row.column and row.format in FORMATS_WITH_HEADERS:
            roles_by_file.setdefault(row.file, {})[f"{row.column!r} for {row.role}"] = None
    files_by_roles: dict[str, list[str]] = {}
    for file, file_roles in roles_by_file.items():
        files_by_roles.setdefault(format_list(file_roles), []).append(file)
    return [
        f"In {format_list(files, 3)}, took {roles} (--column sets others)." for roles, files in files_by_roles.items()
    ]


def _wrap_text(paragraph: str, bullet: str = "") -> str:
    lines = Text(replace_control_characters(paragraph)).wrap(_CONSOLE, LINE_WIDTH - len(bullet), overflow="fold")
    return bullet + ("\n" + " " * len(bullet)).join(line.plain.rstrip() for line in lines)


def _render_table(table: Table) -> str:
    """Render `table`. Columns beyond LINE_WIDTH continue in further blocks, which repeat the label columns."""
    widths = _compute_column_widths(table)
    label_columns = list(range(len(table.label_columns)))
    blocks = [label_columns.copy()]
    for column in range(len(table.label_columns), len(widths)):
        used_width = sum(widths[index] + _COLUMN_GAP for index in blocks[-1])
        if used_width + widths[column] > LINE_WIDTH and blocks[-1] != label_columns:
            blocks.append(label_columns.copy())
        blocks[-1].append(column)
    body = "\n\n".join(_render_columns(table, block, widths) for block in blocks)
    return "\n".join(filter(None, [_wrap_text(table.title), body, _wrap_text(table.note)]))


def _compute_column_widths(table: Table) -> list[int]:
    cell_widths = [max(map(cell_len, column.cells)) for column in table.columns]
    widths = [max(width, cell_len(name)) for width, name in zip(cell_widths, table.header)]
    if sum(widths) + _COLUMN_GAP * len(widths) > LINE_WIDTH:  # Wrap the headers before splitting the table.
        word_widths = [max(map(cell_len, name.split()), default=0) for name in table.header]
        widths = [max(width, min(word_width, _MAX_HEADER_WIDTH)) for width, word_width in zip(cell_widths, word_widths)]
    return [
        min(width, _MAX_LABEL_WIDTH if column < len(table.label_columns) else _MAX_CELL_WIDTH)
        for column, width in enumerate(widths)
    ]


def _render_columns(table: Table, columns: Sequence[int], widths: Sequence[int]) -> str:
    grid = rich.table.Table(box=_HEADER_RULE_BOX, show_edge=False, pad_edge=False, padding=(0, 0, 0, _COLUMN_GAP - 1))
    for column in columns:
        header = Text(replace_control_characters(table.header[column]))
        grid.add_column(
            header, width=widths[column], justify="left" if table.is_text_column(column) else "right", overflow="fold"
        )
    for row in table.rows:
        # rich strips right-justified cells, so protect the spaces that align their significance letters.
        cells = (
            replace_control_characters(row[column])
            if table.is_text_column(column)
            else row[column].replace(" ", _SPACE_PLACEHOLDER)
            for column in columns
        )
        grid.add_row(*(Text(_isolate_right_to_left(cell)) for cell in cells))
    lines = ("".join(segment.text for segment in line) for line in _CONSOLE.render_lines(grid))
    return "\n".join(line.replace(_SPACE_PLACEHOLDER, " ").rstrip() for line in lines)


def _isolate_right_to_left(cell: str) -> str:
    """Enclose a right-to-left `cell` in left-to-right marks, so that a terminal does not reorder adjacent cells."""
    is_right_to_left = not cell.isascii() and any(unicodedata.bidirectional(char) in ("R", "AL") for char in cell)
    return _LEFT_TO_RIGHT_MARK + cell + _LEFT_TO_RIGHT_MARK if is_right_to_left else cell


def _pad_cell(cell: str, width: int) -> str:
    return _isolate_right_to_left(cell) + " " * (width - cell_len(cell))


def _collapse_matches(edits: Sequence[AlignmentEdit]) -> Sequence[AlignmentEdit]:
    """In a long alignment, replace each long run of matches with the timestamp or index of the next printed edit."""
    if len(edits) <= _MAX_UNCOLLAPSED_EDITS:
        return edits
    visible_indices: set[int] = set()
    for index, edit in enumerate(edits):
        if edit["kind"] != "=":
            visible_indices.update(range(max(0, index - _CONTEXT_EDITS), min(len(edits), index + _CONTEXT_EDITS + 1)))
    collapsed_edits: list[AlignmentEdit] = []
    for previous_index, index in pairwise([-1, *sorted(visible_indices)]):
        if index > previous_index + 1:
            start = edits[index]["start"]
            position = f"#{index + 1}" if start is None else f"{start // 60:.0f}:{int(start % 60):02}"
            collapsed_edits.append({"kind": "=", "ref": f"[… {position}]", "hyp": "", "start": start})
        collapsed_edits.append(edits[index])
    return collapsed_edits


def _render_alignment(row: AlignmentRow) -> Iterator[str]:
    yield _wrap_text(
        f"{row.id} ({row.system}): {row.errors} wrong in {row.length} "
        f"(S {row.substitutions}, D {row.deletions}, I {row.insertions})"
    )
    blocks: list[list[list[str]]] = [[]]
    used_width = 0
    edits = _collapse_matches(row.alignment)
    for edit in edits[:_MAX_PRINTED_EDITS]:
        width = max(cell_len(edit["ref"]), cell_len(edit["hyp"]), 1)
        gap = "" if edit["kind"] == "=" else "*" * width
        if used_width + width > LINE_WIDTH - 5 and used_width:
            blocks.append([])
            used_width = 0
        cells = (edit["ref"] or gap, edit["hyp"] or gap, edit["kind"].strip("="))
        blocks[-1].append([_pad_cell(cell, width) for cell in cells])
        used_width += width + 1
    for block in blocks:
        for line_index, label in enumerate(("REF", "HYP", "   ")):
            yield f"{label}  {' '.join(column[line_index] for column in block)}".rstrip()
    if (omitted_count := len(edits) - _MAX_PRINTED_EDITS) > 0:
        yield f"... and {omitted_count:,} more; --json has them all."
