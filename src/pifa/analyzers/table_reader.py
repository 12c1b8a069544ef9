"""Typed access to the tables of a result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from pifa.analysis.factor_info import FactorInfo
from pifa.analyzers.base import Schemas
from pifa.analyzers.rate_format import RateFormat
from pifa.schemas import Row, SystemRow, read_rows

type _RowGroups = dict[tuple[object, ...], list[Any]]


@dataclass(frozen=True)
class TableReader:
    """Reads tables by their schema. A table that was not requested, or that `--no-text` omits, has no rows.

    Attributes:
        schemas: The schemas of the tables that can be read.
        get_frame: Returns a table by name, computing it if necessary.
        factors: The factors of the study, by name.
        format: The names and the number format of the metric.
        method: The statistical method.
    """

    schemas: Schemas
    get_frame: Callable[[str], pl.DataFrame | None]
    factors: Mapping[str, FactorInfo]
    format: RateFormat
    method: str
    _groups: dict[tuple[type[Row], tuple[str, ...]], _RowGroups] = field(default_factory=dict, init=False)

    @property
    def system_names(self) -> list[str]:
        return [row.system for row in self.get_rows(SystemRow)]

    @property
    def has_multiple_systems(self) -> bool:
        return len(self.system_names) > 1

    def get_rows[R: Row](self, schema: type[R], /, **values: object) -> list[R]:
        """Return the rows of the table with `schema` whose columns have `values`."""
        columns = tuple(values)
        if (schema, columns) not in self._groups:
            groups: _RowGroups = {}
            for row in self.get_rows(schema) if columns else self.get_first_rows(schema, None):
                groups.setdefault(tuple(getattr(row, column) for column in columns), []).append(row)
            self._groups[schema, columns] = groups
        return list(self._groups[schema, columns].get(tuple(values.values()), ()))

    def get_first_rows[R: Row](self, schema: type[R], max_rows: int | None) -> list[R]:
        """Return at most `max_rows` rows of the table with `schema`, without converting the others."""
        frame = self._find_table(schema)
        return [] if frame is None else read_rows(schema, frame[:max_rows])

    def _find_table(self, schema: type[Row]) -> pl.DataFrame | None:
        """Return the table that has `schema` or, if there is none, a subclass of it."""
        names = [name for name, candidate in self.schemas.items() if candidate and issubclass(candidate, schema)]
        names.sort(key=lambda name: self.schemas[name] is not schema)
        return self.get_frame(names[0]) if names else None
