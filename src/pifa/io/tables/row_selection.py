"""Selecting rows of large tables: by index, or as a sample that does not depend on their order."""

import numpy as np
import numpy.typing as npt
import polars as pl

_OVERSAMPLING = 50
_MAX_HASH = 2**64 - 1


def take_rows(table: pl.DataFrame, rows: npt.NDArray[np.signedinteger]) -> pl.DataFrame:
    """Return `table[rows]`. Only the range that `rows` span is accessed, because a gather may copy every chunk."""
    if not len(rows):
        return table.clear()
    first_row = int(rows.min())
    span = table.slice(first_row, int(rows.max()) - first_row + 1)
    return span if np.array_equal(rows - first_row, np.arange(span.height)) else span[rows - first_row]


def sample_distinct_rows(table: pl.DataFrame, key: list[str], max_rows: int) -> pl.DataFrame:
    """Return one row for each of the `max_rows` distinct values of `key` that have the smallest hashes, in hash order.

    Of the rows with one value of `key`, the first in the sort order of the other columns is returned.

    >>> table = pl.DataFrame({"ref": ["a", "b", "c", "a"]})
    >>> sample_distinct_rows(table, ["ref"], 2).equals(sample_distinct_rows(table.reverse(), ["ref"], 2))
    True
    """
    row_hash = pl.struct(key).hash() if len(key) > 1 else pl.col(key[0]).hash()
    # Finding the distinct values of a few small hashes is much faster than finding those of all.
    max_hash = _MAX_HASH // max(1, table.height // (_OVERSAMPLING * max_rows))
    rows = table.lazy().filter(row_hash <= pl.lit(max_hash, pl.UInt64)).collect(engine="streaming")
    if rows.select(row_hash.n_unique()).item() < max_rows:
        rows = table
    sample = rows.filter(row_hash <= row_hash.unique().bottom_k(max_rows).max()).sort(row_hash, *table.columns)
    return sample.unique(key, keep="first", maintain_order=True)
