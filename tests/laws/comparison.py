"""Comparison of every table of two results."""

import polars as pl
from polars.testing import assert_frame_equal

import pifa


def collect_tables(result, exclude=()):
    """Return `result.tables` and the row-level tables that it omits, without the names in `exclude`."""
    tables = dict(result.tables)
    if isinstance(result, pifa.Score):
        tables["utterances"] = result.utterances
    if "causes" in tables:  # Both tables require an alignment of words.
        tables["words"] = result.words
    return {name: table for name, table in tables.items() if name not in exclude}


def sort_rows(table):
    """Sort `table` by its exact columns first, so that rounding errors in floats do not change the order."""
    exact_columns = table.select(~pl.selectors.float() & ~pl.selectors.nested()).columns
    float_columns = table.select(pl.selectors.float()).columns
    return table.sort(*exact_columns, *(pl.col(name).round(6) for name in float_columns))


def assert_tables_equal(actual_tables, expected_tables, check_row_order=True):
    """Assert that both mappings have the same tables, and report every table that differs."""
    assert actual_tables.keys() == expected_tables.keys(), (
        f"Unmatched tables: {actual_tables.keys() ^ expected_tables.keys()}"
    )
    differences = []
    for name, expected in expected_tables.items():
        actual = actual_tables[name]
        if not check_row_order:
            actual = sort_rows(actual)
            expected = sort_rows(expected)
        try:
            assert_frame_equal(actual, expected, check_dtypes=False, rel_tol=1e-5, abs_tol=1e-8)
        except AssertionError as error:
            differences.append(
                f"Table {name!r}: {str(error).splitlines()[0]}{_format_first_difference(actual, expected)}"
            )
    assert not differences, "\n".join(differences)


def _format_first_difference(actual, expected):
    for actual_row, expected_row in zip(actual.iter_rows(named=True), expected.iter_rows(named=True)):
        if _round_floats(actual_row) != _round_floats(expected_row):
            return f"\nactual:   {actual_row}\nexpected: {expected_row}"
    return ""


def _round_floats(row):
    return {name: f"{value:.5g}" if isinstance(value, float) else value for name, value in row.items()}
