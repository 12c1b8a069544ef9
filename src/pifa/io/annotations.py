"""The data of a corpus that does not fit in one cell per row: entity tags, timed words and unassigned segments."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import partial

import polars as pl

from pifa.io.tables.segments import SEGMENT_SCHEMA


def _declare_table(**dtypes: pl.DataType | type[pl.DataType]) -> pl.DataFrame:
    return field(default_factory=partial(pl.DataFrame, schema={"row": pl.Int64, **dtypes}))


@dataclass(frozen=True)
class Annotations:
    """Tables whose `row` column is an index into another table. Each is sorted by `row`.

    Attributes:
        entities: The `term` and `class` of each tagged phrase of a reference.
        timed_words: The `start` time and `confidence` of each word of a hypothesis, in text order.
        tracks: For each turn whose hypothesis is a whole recording, its `track` (the recording and channel), and the
            `method` by which words are assigned to it: `times`, `words`, or `ids` if it already has them.
        segments: The hypothesis segments of each track, under the `row` of the track's first turn.
    """

    entities: pl.DataFrame = _declare_table(term=pl.String, **{"class": pl.String})  # noqa: RUF009
    timed_words: pl.DataFrame = _declare_table(start=pl.Float64, confidence=pl.Float64)  # noqa: RUF009
    tracks: pl.DataFrame = _declare_table(track=pl.String, method=pl.String)  # noqa: RUF009
    segments: pl.DataFrame = _declare_table(**SEGMENT_SCHEMA)  # noqa: RUF009

    @property
    def _tables(self) -> list[pl.DataFrame]:
        return [getattr(self, table_field.name) for table_field in fields(self)]

    @property
    def is_empty(self) -> bool:
        return all(table.is_empty() for table in self._tables)

    @classmethod
    def concatenate(cls, annotation_sets: Iterable[Annotations]) -> Annotations:
        """Combine `annotation_sets`, whose rows index the same table."""
        table_groups = zip(cls()._tables, *(annotations._tables for annotations in annotation_sets))
        return cls(
            *(pl.concat(tables, how="vertical_relaxed").sort("row", maintain_order=True) for tables in table_groups)
        )

    def map_rows(self, old_rows: pl.Series, new_rows: pl.Series | None = None) -> Annotations:
        """Return the annotations of `old_rows` under `new_rows`, which default to 0, 1, 2...

        >>> words = pl.DataFrame({"row": [0, 2, 2], "start": [0.0, 5.0, 5.5]})
        >>> Annotations(timed_words=words).map_rows(pl.Series([2])).timed_words.rows()
        [(0, 5.0), (0, 5.5)]
        """
        if self.is_empty:
            return self
        new_rows = pl.int_range(len(old_rows), eager=True) if new_rows is None else new_rows
        mapping = pl.DataFrame({"old_row": old_rows, "row": new_rows}).cast(pl.Int64).sort("row")
        tables = [table.cast({"row": pl.Int64}) for table in self._tables]
        joined_tables = (
            mapping.join(table, left_on="old_row", right_on="row", maintain_order="left_right") for table in tables
        )
        return Annotations(*(table.drop("old_row") for table in joined_tables))
