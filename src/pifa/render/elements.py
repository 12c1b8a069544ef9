"""The elements of a rendered result: findings, display tables and figures, each with its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

from pifa.schemas import GateOutcome

type VegaLiteSpec = dict[str, Any]

EMPTY_CELL = "-"


class Importance(IntEnum):
    """Findings and figures are shown by descending importance, and then in the order of their analyzers."""

    FOOTNOTE = 0
    MINOR = 1
    NORMAL = 2
    MAJOR = 3
    HEADLINE = 4
    VERDICT = 5


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """A filter on the scored rows and their tokens. A field that is not set matches everything.

    Attributes:
        system: The system whose rows match.
        other_system: The system that `system` is compared with.
        levels: The level that a row must have, by factor name.
        cause: The cause of at least one of a row's errors.
        utterance_id: The id of the row.
        word: A token or phrase in the row's reference or hypothesis.
    """

    system: str | None = None
    other_system: str | None = None
    levels: Mapping[str, str] = field(default_factory=dict)
    cause: str | None = None
    utterance_id: str | None = None
    word: str | None = None

    def intersect(self, other: Evidence) -> Evidence:
        """Return the filter with the conditions of both. Where both set a field, the value of `self` is kept."""
        conditions = {name: value for name, value in vars(self).items() if value}
        conditions["levels"] = {**other.levels, **self.levels}
        return replace(other, **conditions)


@dataclass(frozen=True)
class Finding:
    """One conclusion of an analyzer.

    Attributes:
        code: The kind of finding, which is stable across changes of wording.
        sentence: The conclusion in English.
        figures: The numbers that `sentence` states, unrounded and by name.
        evidence: The rows or tokens that support it, if it is about a subset of the data.
        importance: Its sort key among the findings of a result.
        outcome: The outcome of a pass/fail check, which a page shows as a banner.
    """

    code: str
    sentence: str
    _: KW_ONLY
    figures: Mapping[str, float | None] = field(default_factory=dict)
    evidence: Evidence | None = None
    importance: Importance = Importance.NORMAL
    outcome: GateOutcome | None = None


@dataclass(frozen=True)
class Column:
    """The formatted cells of one column. `evidence` is for a column about one system, cause or other subset."""

    header: str
    cells: Sequence[str]
    _: KW_ONLY
    is_text: bool = False
    evidence: Evidence | None = None

    @property
    def is_empty(self) -> bool:
        return all(cell.strip() == EMPTY_CELL for cell in self.cells)


@dataclass(frozen=True)
class Table:
    """A display table.

    Attributes:
        title: The heading.
        label_columns: The leading columns, which identify a row.
        value_columns: The other columns.
        note: The text below the table.
        is_detail: Whether to omit it from the terminal, and collapse it in a page.
        row_evidence: The evidence of each row, or an empty sequence.
        failing_rows: The indices of the rows to highlight as failed.
    """

    title: str
    label_columns: Sequence[Column]
    value_columns: Sequence[Column]
    _: KW_ONLY
    note: str = ""
    is_detail: bool = False
    row_evidence: Sequence[Evidence] = ()
    failing_rows: Sequence[int] = ()

    @cached_property
    def columns(self) -> list[Column]:
        return [*self.label_columns, *self.value_columns]

    @property
    def header(self) -> list[str]:
        return [column.header for column in self.columns]

    @cached_property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    def is_text_column(self, column_index: int) -> bool:
        return column_index < len(self.label_columns) or self.columns[column_index].is_text

    def drop_empty_columns(self) -> Table:
        return replace(self, value_columns=[column for column in self.value_columns if not column.is_empty])

    def get_cell_evidence(self, row_index: int, column_index: int) -> Evidence | None:
        """Return the evidence of a text cell's row, or of a cell's row and column if the column has any."""
        row_evidence = self.row_evidence[row_index] if self.row_evidence else None
        if column_evidence := self.columns[column_index].evidence:
            return column_evidence.intersect(row_evidence or Evidence())
        return row_evidence if self.is_text_column(column_index) else None


@dataclass(frozen=True)
class Panel:
    """One chart. `mark_evidence` is keyed by the accessible description of each mark that has evidence."""

    spec: VegaLiteSpec
    mark_evidence: Mapping[str, Evidence] = field(default_factory=dict)


@dataclass(frozen=True)
class Figure:
    """Charts under one heading. `panels` is keyed by caption, which is empty for a single chart."""

    title: str
    note: str
    panels: Mapping[str, Panel]
    importance: Importance = Importance.NORMAL
