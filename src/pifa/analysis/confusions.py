"""The most frequent substitutions, deletions and insertions, overall and in subgroups."""

from collections.abc import Sequence

import polars as pl

from pifa.schemas import LevelRow, SliceRow
from pifa.scoring.scored import Scored
from pifa.study.study import Study

_OPERATION_NAMES = {"S": "substitution", "D": "deletion", "I": "insertion"}
_TYPICAL_COUNT = 3


def _count_confusions(errors: pl.DataFrame, *group_columns: str) -> pl.DataFrame:
    """Return the `count` and `utterances` of each distinct error in each group."""
    occurrences = errors.group_by(*group_columns, "op", "ref", "hyp")
    return occurrences.agg(count=pl.len().cast(pl.Int64), utterances=pl.sum("is_first").cast(pl.Int64))


def _select_most_frequent(counts: pl.DataFrame, group_columns: Sequence[str], max_count: int) -> pl.DataFrame:
    """Return each group's first `max_count` confusions by utterance count, so that one outlier does not dominate."""
    counts = counts.with_columns(kind=pl.col("op").cast(pl.String).replace(_OPERATION_NAMES))
    counts = counts.filter(pl.col("utterances") >= pl.col("utterances").top_k(max_count).min().over(group_columns))
    counts = counts.with_columns(pl.col("ref", "hyp").cast(pl.String))
    ranked_counts = counts.sort(-pl.col("utterances"), -pl.col("count"), "kind", "ref", "hyp")
    return ranked_counts.filter(pl.int_range(pl.len()).over(group_columns) < max_count)


def _tabulate_errors(scored: Scored) -> pl.DataFrame:
    """Return each error with its `system`, and whether it `is_first` of its kind in its row."""
    errors = scored.diagnosis.errors.select("row", "op", "ref", "hyp")
    systems = scored.table["system"]
    return errors.with_columns(
        systems.cast(pl.Enum(systems.unique(maintain_order=True))).gather(errors["row"]),
        is_first=errors.select(pl.all().to_physical()).hash_rows().is_first_distinct(),
    )


def find_top_confusions(scored: Scored, max_per_kind: int) -> pl.DataFrame:
    counts = _count_confusions(_tabulate_errors(scored), "system")
    confusions = _select_most_frequent(counts, ["system", "kind"], max_per_kind).sort("system", maintain_order=True)
    return confusions.select(pl.col("system").cast(pl.String), "kind", "ref", "hyp", "count", "utterances")


def add_typical_confusions(
    study: Study, scored: Scored, levels: Sequence[LevelRow], slices: Sequence[SliceRow]
) -> None:
    """Set `confusions` on each of `levels` and `slices` to its 3 most frequent, such as `the -> a (12)`."""
    errors = _tabulate_errors(scored)
    labels = {factor.name: factor.labels.cast(pl.Categorical).gather(errors["row"]) for factor in study.factors}
    confusions_by_factor = {
        name: _format_top_confusions(errors.with_columns(level=level_labels)) for name, level_labels in labels.items()
    }
    for level in levels:
        level.confusions = confusions_by_factor[level.factor].get((level.system, level.level))
    for slice_row in slices:
        is_in_slice = labels[slice_row.factor_a] == slice_row.level_a
        if slice_row.factor_b:
            is_in_slice &= labels[slice_row.factor_b] == slice_row.level_b
        slice_row.confusions = _format_top_confusions(errors.filter(is_in_slice).with_columns(level=pl.lit(""))).get(
            (slice_row.system, "")
        )


def _format_top_confusions(errors: pl.DataFrame) -> dict[tuple[str, str], str]:
    description = (
        pl.concat_str(pl.col("ref", "hyp").fill_null("*"), separator=" -> ")
        + " ("
        + pl.col("utterances").cast(pl.String)
        + ")"
    )
    rows = (
        _select_most_frequent(_count_confusions(errors, "system", "level"), ["system", "level"], _TYPICAL_COUNT)
        .group_by("system", "level")
        .agg(description.str.join(", "))
        .rows()
    )
    return {(system, level): text for system, level, text in rows}
