"""Checks for misleading results: associated factors, blank texts, and runaway hypotheses that dominate a rate."""

from itertools import combinations

import numpy as np
import polars as pl

from pifa.formatting import format_count, format_percent
from pifa.notes import Note, take_examples
from pifa.schemas import EntangledRow, RunawayRow
from pifa.study.filtering import MISSING
from pifa.study.study import MIN_RUNAWAY_INSERTIONS, Study, count_insertions

_MIN_CRAMERS_V = 0.3
_MIN_REPORTED_SHARE = 0.1  # of a system's errors


def select_largest_system(study: Study) -> Study:
    """Return the rows of the system with the most utterances, which represent the test set in any order of systems."""
    row_counts = np.bincount(study.system_codes)
    code = max(range(len(row_counts)), key=lambda code: (row_counts[code], study.system_names[code]))
    return study if len(row_counts) == 1 else study.take_rows(np.flatnonzero(study.system_codes == code))


def find_associated_factors(study: Study) -> list[EntangledRow]:
    """Return the associated pairs of factors, by Cramer's V with Bergsma's bias correction (2013, pp. 323-328)."""
    system_study = select_largest_system(study)
    rows = []
    for first, second in combinations(system_study.main_factors, 2):
        shape = len(first.levels), len(second.levels)
        if shape[0] * shape[1] > 1_000_000:
            continue
        counts = np.bincount(first.codes * shape[1] + second.codes, minlength=shape[0] * shape[1]).reshape(shape)
        if first.has_shared_clean and second.has_shared_clean:
            counts[first.clean_level] = 0
        counts = counts[np.array(first.levels) != MISSING][:, np.array(second.levels) != MISSING]
        counts = counts[counts.sum(axis=1) >= 10]
        counts = counts[:, counts.sum(axis=0) >= 10]
        counts = counts[counts.any(axis=1)]
        if min(counts.shape) < 2:
            continue
        total = counts.sum()
        height, width = counts.shape
        phi_squared = np.sum(counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))) - 1
        cramers_v = np.sqrt(max(0, phi_squared - (height - 1) * (width - 1) / (total - 1)) / (min(height, width) - 1))
        if cramers_v >= _MIN_CRAMERS_V:
            rows.append(EntangledRow(factor_a=first.name, factor_b=second.name, strength=cramers_v))
    return rows


def explain_blank_texts(table: pl.DataFrame) -> list[Note]:
    """Return a note where blank texts, which are often missing data, account for a large share of the errors."""
    if "deletions" not in table.columns:
        return []
    errors, length = pl.col("errors").cast(pl.Int64), pl.col("length")
    blank_conditions = {"reference": length == 0, "hypothesis": (pl.col("deletions") == length) & (length > 0)}
    notes = []
    for role, is_blank in blank_conditions.items():
        totals = table.group_by("system", maintain_order=True).agg(
            row_count=is_blank.sum(), share=(errors * is_blank).sum() / errors.sum().clip(1)
        )
        for system, row_count, share in totals.rows():
            if share >= _MIN_REPORTED_SHARE:
                message = (
                    t"{system:system}: the {role:public} is blank in {format_count(row_count, 'row'):public}, with "
                    t"{format_percent(share, 0):public} of the errors."
                )
                notes.append(Note(f"blank-{role}", message, system=system))
    return notes


def find_runaways(study: Study) -> tuple[list[RunawayRow], list[Note]]:
    """Return the hypotheses far longer than their references, where they have 10% or more of a system's errors."""
    table = study.table
    if not study.has_counts or study.has_duration_lengths:
        return [], []
    runaway_rows = (
        table.select("system", "id", "length", "errors", insertions=count_insertions(table))
        .filter(pl.col("insertions") >= MIN_RUNAWAY_INSERTIONS)
        .drop("insertions")
        .sort("errors", "id", descending=[True, False])
    )
    affected_systems = set()
    notes = []
    for system in sorted(set(runaway_rows["system"])):
        system_runaways = runaway_rows.filter(system=system)
        system_rows = table.select("system", pl.col("length", "errors").cast(pl.Int64)).filter(system=system)
        length, errors = system_rows.select(pl.sum("length", "errors")).row(0)
        runaway_count = system_runaways.height
        runaway_errors = system_runaways["errors"].sum()
        share = runaway_errors / errors
        other_length = length - system_runaways["length"].sum()
        if share >= _MIN_REPORTED_SHARE and runaway_count <= 0.1 * system_rows.height and other_length:
            affected_systems.add(system)
            subject = format_count(runaway_count, "runaway hypothesis", "runaway hypotheses")
            verb = "holds" if runaway_count == 1 else "hold"
            rate_without_runaways = (errors - runaway_errors) / other_length
            message = (
                t"{system:system}: {subject:public}, far longer than the reference, {verb:public} "
                t"{format_percent(share, 0):public} of the errors. The rate would be "
                t"{format_percent(rate_without_runaways):public} without, not {format_percent(errors / length):public}."
            )
            notes.append(Note("runaways", message, examples=take_examples(system_runaways["id"]), system=system))
    return [RunawayRow(**row) for row in runaway_rows.to_dicts() if row["system"] in affected_systems], notes
