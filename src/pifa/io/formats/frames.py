"""In-memory tables: polars and pandas frames and series, and dicts of columns."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from pifa.errors import PifaError


def read_frame(frame: Any) -> pl.DataFrame | pl.LazyFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame
    if isinstance(frame, pl.Series):
        return frame.to_frame("text")
    if isinstance(frame, Mapping):
        return pl.DataFrame(dict(frame), strict=False)
    if not hasattr(frame, "iloc"):
        raise PifaError(f"Expected a path or a polars or pandas frame, not {type(frame).__name__}.")
    if frame.ndim == 1:
        frame = frame.to_frame("text")
    if frame.index.inferred_type == "string" and not frame.index.name and "id" not in frame:
        frame = frame.rename_axis("id")
    if any(frame.index.names) and frame.index.name not in frame:
        frame = frame.reset_index()
    # Convert each column separately, because `pl.from_pandas` requires pyarrow for pandas' text columns.
    return pl.DataFrame(_convert_pandas_column(str(name), column) for name, column in frame.items())


def _convert_pandas_column(name: str, column: Any) -> pl.Series:
    if column.dtype.kind == "m":  # timedelta
        column = column.dt.total_seconds()
    values = column.to_numpy(object, na_value=None).tolist()
    series = pl.Series(name, values, strict=False)
    if series.dtype == pl.Object:
        return pl.Series(name, [None if value is None else str(value) for value in values])
    return series
