"""Queries on the tables `factors` and `levels`, which their findings, tables and figures share."""

import math

from pifa.analyzers.table_reader import TableReader
from pifa.formatting import list_distinct
from pifa.render.elements import Evidence
from pifa.schemas import FactorRow, LevelRow

MAX_DISPLAYED_LEVELS = 40


def list_factor_names(reader: TableReader) -> list[str]:
    return list_distinct(row.factor for row in reader.get_rows(FactorRow))


def is_adjusted(reader: TableReader, factor: str) -> bool:
    """Return whether the means of `factor` are adjusted for others. Balanced values need no adjustment."""
    means = [(row.mean, row.raw) for row in reader.get_rows(LevelRow, factor=factor) if row.mean is not None]
    if not means or set(list_factor_names(reader)) <= {factor, *reader.factors[factor].component_names}:
        return False
    if reader.method == "classic" and not reader.format.has_counts:
        return not all(math.isclose(mean, observed or 0, rel_tol=1e-9) for mean, observed in means)
    return True


def select_displayed_levels(reader: TableReader, factor: str) -> list[LevelRow]:
    """Return the first row of each level that has a mean, and of the largest others up to `MAX_DISPLAYED_LEVELS`."""
    first_rows: dict[str, LevelRow] = {}
    for row in reader.get_rows(LevelRow, factor=factor):
        first_rows.setdefault(row.level, row)
    ranked_rows = sorted(first_rows.values(), key=lambda row: (row.mean is None, -row.utterances))
    largest_levels = {row.level for row in ranked_rows[:MAX_DISPLAYED_LEVELS]}
    return [row for row in first_rows.values() if row.level in largest_levels or row.mean is not None]


def get_level_evidence(row: LevelRow) -> Evidence:
    return Evidence(system=row.system, levels={row.factor: row.level})


def describe_letters(reader: TableReader) -> str:
    first_letter = "highest, as in the paper" if reader.method == "classic" else "best"
    return f"Levels that share a letter do not clearly differ; A marks the {first_letter}."
