"""Atomic file output, with checks against overwriting an input."""

import io
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_list
from pifa.io.tables.columns import ALIASES, normalize_column_name

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
# The start of a cell that a spreadsheet would evaluate. Writing prepends an apostrophe, and reading removes it.
FORMULA_PREFIX_PATTERN = r"'*[=+\-@\t\r]"
_MAX_EXCEL_ROWS = 1_048_575
_MAX_EXCEL_CELL_LENGTH = 32_767


def check_output(path: Path, inputs: Iterable[Path], suffixes: Iterable[str] = ()) -> None:
    """Raise PifaError if `path` is one of `inputs` or, given `suffixes`, is a directory or has another suffix."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise PifaError(f"{path}: the name must end in {format_list(suffixes, conjunction='or')}.")
    if suffixes and path.is_dir():
        raise PifaError(f"{path}: is a directory. Specify a file.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise PifaError(f"{path}: is one of the inputs, and would be overwritten. Choose another name.")


def check_distinct_outputs(paths_by_option: Mapping[str, Iterable[Path]]) -> None:
    """Raise PifaError if two outputs are the same file, whether or not it exists."""
    outputs = [(option, path) for option, paths in paths_by_option.items() for path in paths]
    for (first_option, first_path), (second_option, second_path) in combinations(outputs, 2):
        are_links = first_path.exists() and second_path.exists() and first_path.samefile(second_path)
        if are_links or os.path.normcase(first_path.resolve()) == os.path.normcase(second_path.resolve()):
            raise PifaError(f"{second_path}: both {first_option} and {second_option} would write it. Rename one.")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except (OSError, pl.exceptions.ComputeError) as error:  # polars raises ComputeError for a full disk
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise PifaError(f"{path}: cannot be written ({cause}).") from error


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on `directory`. The operating system releases it if the process is killed."""
    from filelock import FileLock, Timeout

    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / ".pifa-lock", timeout=0):
            yield
    except Timeout as error:
        message = f"{directory}: another run of pifa is writing there. Wait for it, or choose another directory."
        raise PifaError(message) from error


def get_cache_directory() -> Path:
    """Return $PIFA_CACHE or the platform's cache directory, creating it if necessary."""
    from platformdirs import user_cache_path

    directory = Path(os.environ.get("PIFA_CACHE") or user_cache_path("pifa"))
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    if not os.access(directory, os.W_OK) or not directory.is_dir():
        raise PifaError(f"{directory}: pifa's cache cannot be written. Set PIFA_CACHE to a writable directory.")
    return directory


def write_bytes(path: Path, content: bytes | str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write `table` in the format of the suffix of `path`, with audio paths relative to its directory."""
    table = table.with_columns(
        _relativize_paths(column, path.parent)
        for column in table
        if column.dtype == pl.String and normalize_column_name(column.name) in ALIASES["audio"]
    )
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        write_workbook({"utterances": table}, path)
        return
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        if suffix == ".parquet":
            table.write_parquet(file)
        elif suffix == ".jsonl":
            table.write_ndjson(file)
        else:
            _escape_formulas(_flatten_columns(table)).write_csv(file, separator="\t" if suffix == ".tsv" else ",")


def write_workbook(sheets: Mapping[str, pl.DataFrame], path: Path) -> None:
    from xlsxwriter import Workbook

    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True, "in_memory": True}
    buffer = io.BytesIO()
    with Workbook(buffer, options) as workbook:
        for name, table in sheets.items():
            table = _flatten_columns(table)
            has_oversized_cell = any(
                column.str.len_chars().gt(_MAX_EXCEL_CELL_LENGTH).any() for column in table if column.dtype == pl.String
            )
            if table.height > _MAX_EXCEL_ROWS or has_oversized_cell:
                raise PifaError(
                    f"{path}: Excel is limited to {_MAX_EXCEL_ROWS:,} rows and {_MAX_EXCEL_CELL_LENGTH:,} characters "
                    "per cell. Write .parquet or .csv instead."
                )
            sheet = workbook.add_worksheet(name)
            # xlsxwriter treats "{=...}" as a formula regardless of `options`.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            for row_index, row in enumerate([table.columns, *table.iter_rows()]):
                sheet.write_row(row_index, 0, row)
            sheet.freeze_panes(1, 0)
    write_bytes(path, buffer.getvalue())


def _relativize_paths(paths: pl.Series, base_directory: Path) -> pl.Series:
    """Make the absolute `paths` relative to `base_directory`, except those on another drive."""
    fields = paths.str.extract_groups(r"(?s)^(?<directory>.*[/\\])?(?<name>[^/\\]*)$").struct.unnest()
    relative_directories = {
        directory: Path(directory).resolve().relative_to(base_directory.resolve(), walk_up=True).as_posix() + "/"
        for directory in fields["directory"].drop_nulls().unique()
        if Path(directory).is_absolute() and Path(directory).resolve().anchor == base_directory.resolve().anchor
    }
    directories = fields["directory"].replace(relative_directories).fill_null("").str.strip_prefix("./")
    return (directories + fields["name"]).rename(paths.name)


def _flatten_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Expand `other_refs` to `ref2`, `ref3`..., and encode other nested columns as JSON."""
    if "other_refs" in table.columns:
        other_refs = pl.col("other_refs").list
        ref_count = table.select(other_refs.len().max()).item() or 0
        ref_columns = {f"ref{index + 2}": other_refs.get(index, null_on_oob=True) for index in range(ref_count)}
        table = table.with_columns(**ref_columns).drop("other_refs")
    # polars encodes only structs, so wrap each value as {"v":...} and slice off the wrapper.
    return table.with_columns(
        pl.struct(pl.col(name).alias("v")).struct.json_encode().str.slice(5).str.head(-1).alias(name)
        for name, dtype in table.schema.items()
        if dtype.is_nested()
    )


def _escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Prepend an apostrophe to each cell and column name that a spreadsheet would evaluate as a formula."""

    def escape_cells(cells: pl.Series) -> pl.Series:
        is_number = cells.str.contains(r"^[+-]?\d+\.?\d*$")
        return cells.zip_with(is_number.fill_null(True), cells.str.replace(f"^({FORMULA_PREFIX_PATTERN})", "'$1"))

    table = table.with_columns(escape_cells(column) for column in table if column.dtype == pl.String)
    return table.rename(dict(zip(table.columns, escape_cells(pl.Series(table.columns)))))
