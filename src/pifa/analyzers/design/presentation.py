"""Findings, tables and the figure of a designed test set."""

import math
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from pifa.analyzers.rate_format import format_number
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_count, format_list
from pifa.render import charts
from pifa.render.elements import Column, Figure, Finding, Table
from pifa.schemas import ConfoundedRow

_MAX_DESCRIBED_GROUPS = 12
_MAX_PLOTTED_GROUPS = 200
_MAX_SUMMARY_INTERACTIONS = 10  # a longer table has `is_detail` set


def _get_groups(reader: TableReader) -> pl.DataFrame:
    groups = reader.get_frame("groups")
    assert groups is not None
    return groups


def _group_confounded_factors(reader: TableReader) -> dict[str, list[str]]:
    factors_by_interaction: dict[str, list[str]] = {}
    for row in reader.get_rows(ConfoundedRow):
        factors_by_interaction.setdefault(row.interaction, []).append(row.factor)
    return factors_by_interaction


def build_size_finding(group_count: int, level_counts: Mapping[str, int], is_balanced: bool) -> Finding:
    combination_count = math.prod(level_counts.values())
    relation = "all" if group_count == combination_count else "in place of"
    if is_balanced:
        frequencies = "The levels of each factor are equally frequent."
    else:
        frequencies = "Frequencies are proportional, not equal: some levels are repeated to save groups."
    sentence = (
        f"{format_count(group_count, 'group')}, {relation} {combination_count:,} combinations. Every two factors are "
        f"balanced. {frequencies}"
    )
    return Finding(
        "design-size", sentence, figures={"group_count": group_count, "combination_count": combination_count}
    )


def build_confounding_findings(reader: TableReader, factor_count: int) -> list[Finding]:
    if factors_by_interaction := _group_confounded_factors(reader):
        interaction, factors = next(iter(factors_by_interaction.items()))
        sentence = (
            f"{format_count(len(factors_by_interaction), 'interaction')} cannot be told from other factors: "
            f"{interaction}, for one, would show as an effect of {format_list(factors)}. --clear {interaction} or "
            "--full gives a larger plan without that."
        )
        return [Finding("confounding", sentence, figures={"interaction_count": len(factors_by_interaction)})]
    if factor_count > 2:
        return [Finding("no-confounding", "No interaction of two factors is confounded with a factor.")]
    return []


def build_coverage_findings(reader: TableReader, factor_names: Sequence[str], ungrouped_count: int) -> list[Finding]:
    groups = _get_groups(reader)
    drawn_count, missing_count = groups.select(pl.sum("utterances", "missing")).row(0)
    figures = {"drawn_count": drawn_count, "missing_count": missing_count}
    sample = format_count(drawn_count, "utterance")
    if ungrouped_count:
        sample += f", and {ungrouped_count:,} from outside them"
    if not missing_count:
        return [Finding("pool-coverage", f"The pool fills every group: {sample}.", figures=figures)]
    sentence = f"The pool gives the groups {sample}. Still to collect: {missing_count:,}."
    findings = [Finding("pool-coverage", sentence, figures=figures)]
    incomplete_groups = groups.filter(pl.col("missing") > 0).select("group", "missing", *factor_names)
    for group, count, *levels in incomplete_groups.head(_MAX_DESCRIBED_GROUPS).rows():
        conditions = format_list((f"{factor} {level}" for factor, level in zip(factor_names, levels)), 100)
        sentence = f"Group {group}: {format_count(count, 'more utterance')} with {conditions}."
        findings.append(Finding("incomplete-group", sentence, figures={"missing_count": count}))
    if (omitted_count := incomplete_groups.height - _MAX_DESCRIBED_GROUPS) > 0:
        findings.append(Finding("more-incomplete-groups", f"The table has the other {omitted_count:,}."))
    return findings


def build_group_table(reader: TableReader, factor_names: Collection[str]) -> Table:
    label_column, *value_columns = (
        Column(
            column.name,
            [value if isinstance(value, str) else format_number(value) for value in column],
            is_text=column.name in factor_names,
        )
        for column in _get_groups(reader)
    )
    return Table("Groups", [label_column], value_columns)


def build_confounding_table(reader: TableReader) -> Table:
    factors_by_interaction = _group_confounded_factors(reader)
    return Table(
        "Confounded interactions",
        [Column("interaction", list(factors_by_interaction))],
        [Column("overlaps, wholly or partly", list(map(", ".join, factors_by_interaction.values())), is_text=True)],
        is_detail=len(factors_by_interaction) > _MAX_SUMMARY_INTERACTIONS,
    )


def build_coverage_figure(reader: TableReader, per_group: int) -> Figure:
    groups = _get_groups(reader).head(_MAX_PLOTTED_GROUPS).select("group", "utterances", "speakers", "missing")
    intervals = [
        charts.Interval(
            f"group {group}",
            utterance_count,
            low=0,
            high=utterance_count,
            secondary_value=speaker_count,
            tag=f"{missing_count} missing" if missing_count else "full",
            is_muted=bool(missing_count),
        )
        for group, utterance_count, speaker_count, missing_count in groups.rows()
    ]
    panel = charts.plot_intervals(intervals, "utterances", x_max=per_group, format="~d")
    note = "Each group's utterances, in grey where it is short. Orange diamond: its distinct speakers."
    return Figure("How well each group is filled", note, {"": panel})
