"""A pool of utterances with its factors, from which a designed test set is drawn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pifa.designs.arrays import Plan
from pifa.designs.label import build_groups_table, format_design_label
from pifa.designs.selection import count_pool_cells, optimize_group_coverage, sample_group_rows
from pifa.errors import PifaError
from pifa.formatting import format_count
from pifa.io.tables.columns import find_present_columns, get_utterance_key
from pifa.notes import Note
from pifa.stats import Ints
from pifa.study.clusterings import Clusterings
from pifa.study.factors import Factor
from pifa.study.filtering import MISSING
from pifa.study.study import Study

_RESERVED_COLUMNS = ("utterances", "speakers", "available", "missing")


@dataclass(frozen=True)
class Pool:
    """`table` may have a row for each system; `study` has one row for each utterance with no missing level."""

    table: pl.DataFrame
    study: Study

    @classmethod
    def from_table(cls, table: pl.DataFrame, factors: Sequence[Factor]) -> Pool:
        if conflicts := {factor.name for factor in factors} & set(_RESERVED_COLUMNS):
            raise PifaError(f"--factors: the name {conflicts.pop()!r} is reserved in a design. Rename the column.")
        key = get_utterance_key(table)
        rows = table.select(key).with_row_index().unique(key, keep="first").sort(key)["index"].to_numpy()
        is_complete = np.all([(factor.labels != MISSING).to_numpy()[rows] for factor in factors], axis=0)
        if not is_complete.any():
            raise PifaError(
                "No utterance has a value for every factor. Remove the one with the most missing values from --factors."
            )
        notes = []
        if incomplete_count := int(np.sum(~is_complete)):
            notes.append(
                Note(
                    "missing-levels",
                    t"{format_count(incomplete_count, 'utterance'):public} with a missing level cannot be in any "
                    t"group.",
                )
            )
        if "speaker" not in table.columns:
            notes.append(
                Note(
                    "no-speakers", t"No speakers are known, so a group could come from one. Give --column speaker=NAME."
                )
            )
        key_table = table.select(*key, *find_present_columns(table, "speaker"))
        study = Study(key_table, factors, Clusterings.from_table(key_table, independent=False)).take_rows(
            rows[is_complete]
        )
        return cls(table, replace(study, notes=notes))

    @property
    def levels(self) -> dict[str, list[str]]:
        return {factor.name: [level for level in factor.levels if level != MISSING] for factor in self.study.factors}

    def draw_test_set(
        self, plan: Plan, fixed_factors: Collection[int], per_group: int, extra_count: int, seed: int
    ) -> tuple[Ints, pl.DataFrame, pl.DataFrame]:
        """Return the groups' level codes, a table of the groups with their sizes, and the test set's manifest."""
        study = self.study
        rng = np.random.default_rng(seed)
        codes = np.column_stack([factor.codes for factor in study.factors]).astype(np.int64)
        speakers = study.clusterings.speakers.codes if study.clusterings.speakers else np.arange(len(codes))
        availability = count_pool_cells(codes, speakers)
        cells = optimize_group_coverage(plan, availability, per_group, fixed_factors, rng)
        cells = cells[np.lexsort(cells.T[::-1])]
        drawn_rows = sample_group_rows(codes, speakers, cells, per_group, extra_count, rng)
        sizes = drawn_rows.group_by("group").agg(
            utterances=pl.len().cast(int), speakers=pl.lit(pl.Series(speakers)).gather("row").n_unique().cast(int)
        )
        groups = (
            build_groups_table(self.levels, cells)
            .join(sizes, on="group", how="left", maintain_order="left")
            .fill_null(0)
            .with_columns(
                speakers=pl.when(bool(study.clusterings)).then("speakers"),
                available=pl.Series([availability.get(tuple(cell), (0, 0))[0] for cell in cells.tolist()]),
                missing=per_group - pl.col("utterances"),
            )
        )
        key = get_utterance_key(self.table)
        selected_keys = study.table.select(key)[drawn_rows["row"]].with_columns(drawn_rows["group"])
        label = format_design_label({factor.name: factor.cuts for factor in study.factors})
        manifest = self.table.join(selected_keys, on=key, nulls_equal=True, maintain_order="right_left")
        return cells, groups, manifest.with_columns(design=pl.lit(label))
