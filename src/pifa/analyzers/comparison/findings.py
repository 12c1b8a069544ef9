"""Findings about the differences between systems."""

from pifa.analyzers.comparison.queries import (
    get_comparable_rate,
    get_pair_evidence,
    group_leaders_by_level,
    order_pair,
    select_displayed_pairs,
    sort_systems,
)
from pifa.analyzers.convention_caveats import describe_pair_caveats
from pifa.analyzers.rate_format import format_cluster_count, format_points
from pifa.analyzers.table_reader import TableReader
from pifa.causes.registry import load_cause_rules
from pifa.formatting import format_list, list_distinct
from pifa.render.elements import Evidence, Finding, Importance
from pifa.schemas import CauseGapRow, GateRow, PairRow, RobustnessRow

_MAX_DESCRIBED_PAIRS = 3
_MAX_DESCRIBED_CAUSES = 3
_MIN_CAUSE_GAP = 0.001
_MIN_CAUSE_GAP_SHARE = 0.2  # of the pair's difference


def build_pair_findings(reader: TableReader, has_baseline: bool) -> list[Finding]:
    pairs = reader.get_rows(PairRow)
    if len(pairs) <= _MAX_DESCRIBED_PAIRS or has_baseline:
        return [_build_pair_finding(reader, row) for row in pairs]
    systems = sort_systems(reader)
    best = systems[0]
    rate = get_comparable_rate(best)
    leaders = [row.system for row in systems if row.rank == 1]
    if len(leaders) > 1:
        sentence = f"{format_list(leaders)} are tied for best."
    else:
        sentence = f"{best.system} has the lowest {reader.format.metric.label}, {reader.format.format_rate(rate)}."
    evidence = Evidence(system=best.system)
    return [
        Finding("lowest-rate", sentence, figures={"rate": rate}, evidence=evidence, importance=Importance.HEADLINE),
        _build_pair_finding(reader, select_displayed_pairs(reader, has_baseline)[0]),
    ]


def _build_pair_finding(reader: TableReader, row: PairRow) -> Finding:
    sentences = [_describe_verdict(reader, row), *describe_pair_caveats(reader, row), *_describe_causes(reader, row)]
    gap, low, high = _orient_difference(row)
    return Finding(
        "system-difference",
        " ".join(sentences),
        figures={"difference": gap, "low": low, "high": high},
        evidence=get_pair_evidence(row),
        importance=Importance.HEADLINE,
    )


def _orient_difference(row: PairRow) -> tuple[float | None, float | None, float | None]:
    """Return the worse system's rate less the better one's, and the limits of its interval."""
    if row.difference is None or row.difference >= 0:
        return row.difference, row.low, row.high
    if row.low is None or row.high is None:
        return -row.difference, None, None
    return -row.difference, -row.high, -row.low


def _describe_verdict(reader: TableReader, row: PairRow) -> str:
    if row.difference is None:
        names = f"{row.system_a} and {row.system_b}"
        if not any(system.length for system in sort_systems(reader) if system.system in (row.system_a, row.system_b)):
            return f"{names} cannot be compared: their total length is 0, so their rates are undefined."
        return f"{names} cannot be compared: they share no utterance whose length is above 0."
    better, worse = order_pair(row)
    difference, low, high = _orient_difference(row)
    format_magnitude = reader.format.format_magnitude
    gap = format_magnitude(difference, with_unit=True)
    if low is not None:
        gap += f" (95% interval {format_magnitude(low)} to {format_magnitude(high)}, on {format_cluster_count(row)})"
    if row.significant:
        return f"{better} is clearly better than {worse}, by {gap}."
    if row.significant is None:
        return f"{better} is ahead of {worse} by {gap}, which could not be tested."
    if not row.difference:
        return f"{better} and {worse} have the same error rate."
    if reader.get_rows(GateRow, system=worse, factor=None, outcome="broken"):
        return f"{better} is ahead of {worse} by {gap}. Too few speakers hold the data to narrow that."
    return f"{better} is ahead of {worse} by {gap}, which chance could explain."


def _describe_causes(reader: TableReader, pair: PairRow) -> list[str]:
    """Return a sentence on the causes with a large and significant difference, unless `other` is the only one."""
    rows = reader.get_rows(CauseGapRow, system_a=pair.system_a, system_b=pair.system_b, significant=True)
    min_gap = max(_MIN_CAUSE_GAP, _MIN_CAUSE_GAP_SHARE * abs(pair.difference or 0))
    clauses = []
    for row in sorted(rows, key=lambda row: -abs(row.difference or 0)):
        if (gap := abs(row.difference or 0)) >= min_gap:
            _, worse = order_pair(row)
            clauses.append(f"{worse} loses {format_points(gap)} more points to {load_cause_rules()[row.cause].label}")
    if not clauses or all(row.cause == "other" for row in rows):
        return []
    return [f"Of the differences by cause, these are clear: {format_list(clauses[:_MAX_DESCRIBED_CAUSES])}."]


def build_level_leader_findings(reader: TableReader) -> list[Finding]:
    """Return a finding on the levels whose only leader is not the best system overall."""
    best_system = sort_systems(reader)[0].system
    rows = [leaders[0] for leaders in group_leaders_by_level(reader) if len(leaders) == 1]
    if not (rows := [row for row in rows if row.system != best_system]):
        return []
    clauses = [f"{row.system} is clearly best for {reader.factors[row.factor].format_level(row.level)}" for row in rows]
    evidence = Evidence(system=best_system, other_system=rows[0].system, levels={rows[0].factor: rows[0].level})
    return [Finding("level-leaders", f"Level by level, {format_list(clauses, 3)}.", evidence=evidence)]


def build_robustness_findings(reader: TableReader) -> list[Finding]:
    findings = []
    for factor in list_distinct(row.factor for row in reader.get_rows(RobustnessRow)):
        tested_rows = [row for row in reader.get_rows(RobustnessRow, factor=factor) if row.p is not None]
        if significant_rows := [row for row in tested_rows if row.significant]:
            row = min(significant_rows, key=lambda row: (row.p, sorted((row.system_a, row.system_b))))
            sentence = f"Robustness to {factor} differs"
            if len(tested_rows) > 1:
                sentence += f" in {len(significant_rows)} of {len(tested_rows)} pairs, most clearly"
            sentence += f" between {row.system_a} and {row.system_b}"
            if row.steadier:
                sentence += f"; {row.steadier} varies less across its levels"
            evidence = Evidence(system=row.system_a, other_system=row.system_b)
            findings.append(Finding("robustness-difference", f"{sentence}.", evidence=evidence))
        elif tested_rows:
            sentence = f"No system is clearly more robust to {factor} than another."
            findings.append(Finding("no-robustness-difference", sentence))
    return findings
