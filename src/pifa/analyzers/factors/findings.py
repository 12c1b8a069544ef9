"""Findings about the factors."""

from collections.abc import Sequence

from pifa.analyzers.convention_caveats import describe_factor_caveats
from pifa.analyzers.factors.queries import is_adjusted, list_factor_names
from pifa.analyzers.rate_format import format_cluster_count, format_detectable_change
from pifa.analyzers.systems.presentation import sort_rated_systems
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_list, format_p_value
from pifa.render.elements import Evidence, Finding
from pifa.schemas import ContrastRow, EntangledRow, FactorRow, LevelRow, PairRow, SystemRow

_MIN_NOTABLE_ADJUSTMENT = 0.1  # of the observed rate
_MIN_ALIASING_STRENGTH = 0.99  # Cramer's V
_MAX_ASSOCIATION_FINDINGS = 3
_UNRANKED = 99  # sorts after every rank


def has_tested_factor(reader: TableReader) -> bool:
    return any(row.p is not None for row in reader.get_rows(FactorRow))


def build_factor_findings(reader: TableReader) -> list[Finding]:
    """Return the findings on the significant factors, the strongest first, and then on the others."""
    rows_by_factor = {name: reader.get_rows(FactorRow, factor=name) for name in list_factor_names(reader)}
    if not rows_by_factor:
        return [Finding("no-factors", "No column is a factor, so this is about the errors alone.")]
    if not has_tested_factor(reader):
        sentence = "No factor could be tested, for the reason given in the notes. The tables show observed rates."
        return [Finding("untested-factors", sentence)]
    significant_groups = []
    insignificant_groups = []
    untested_names = []
    for name, rows in rows_by_factor.items():
        if significant_rows := [row for row in rows if row.significant]:
            significant_groups.append(significant_rows)
        elif tested_rows := [row for row in rows if row.p is not None]:
            insignificant_groups.append(tested_rows)
        else:
            untested_names.append(name)
    significant_groups.sort(key=lambda rows: (-len(rows), sum(row.rank or _UNRANKED for row in rows)))
    findings = []
    for rows in significant_groups:
        findings += _build_effect_findings(reader, rows, significant_groups)
    findings += [_build_no_effect_finding(reader, rows) for rows in insignificant_groups]
    if untested_names:
        sentence = f"{format_list(untested_names)} could not be tested; the notes say why."
        findings.append(Finding("untested-factors", sentence))
    return findings


def _build_effect_findings(
    reader: TableReader, rows: Sequence[FactorRow], significant_groups: Sequence[Sequence[FactorRow]]
) -> list[Finding]:
    """Describe one factor through the system that it influences most.

    Args:
        reader: The result's tables.
        rows: The factor's significant rows.
        significant_groups: The same for every significant factor, the strongest first.
    """
    row = max(rows, key=lambda row: (row.influence or 0, row.system))
    strongest_rows = significant_groups[0]
    is_strongest = rows is strongest_rows
    is_dominant = is_strongest and len(significant_groups) > 1 and all(other.rank == 1 for other in rows)
    claim = f"{row.factor} matters most" if is_dominant else f"{row.factor} clearly matters"
    if reader.has_multiple_systems:
        claim += f" for {_describe_systems(reader, rows)}"
    example = _describe_effect(reader, row) + _describe_adjustment(reader, row.factor)
    if row.groups:
        example += f" ({format_cluster_count(row)})"
    sentences = [f"{claim}. For {row.system}, {example}." if len(rows) > 1 else f"{claim}: {example}."]
    if not is_strongest and _get_ratio(reader, row) > max(_get_ratio(reader, other) for other in strongest_rows):
        sentences.append(f"That gap covers less of the data than {strongest_rows[0].factor}'s.")
    sentences += describe_factor_caveats(reader, row.factor)
    figures = {"p_adjusted": row.p_adjusted}
    if levels := _get_compared_levels(reader, row):
        worse, better = levels
        figures |= {"mean": worse.mean, "raw": worse.raw, "better_mean": better.mean, "better_raw": better.raw}
    if contrast := _find_contrast(reader, row):
        figures |= {"ratio": contrast.ratio, "low": contrast.low, "high": contrast.high}
    evidence = Evidence(system=row.system, levels={row.factor: row.worse} if row.worse else {})
    finding = Finding("factor-effect", " ".join(sentences), figures=figures, evidence=evidence)
    return [finding, *_build_baseline_findings(reader, row)]


def _describe_systems(reader: TableReader, rows: Sequence[FactorRow]) -> str:
    if len(rows) < len(reader.system_names):
        return format_list(row.system for row in rows)
    return "both systems" if len(rows) == 2 else f"all {len(rows)} systems"


def _build_no_effect_finding(reader: TableReader, rows: Sequence[FactorRow]) -> Finding:
    row = min(rows, key=lambda row: (row.p_adjusted, row.system))
    test_summary = f"p {format_p_value(row.p_adjusted)}"
    if row.groups:
        test_summary += f", on {format_cluster_count(row)}"
    sentence = f"{row.factor} has no clear effect " + (
        f"on any system (lowest {test_summary})" if len(rows) > 1 else f"({test_summary})"
    )
    detectable_change = max(other.detectable or 0 for other in rows)
    if detectable_change >= 1:
        sentence += f", though this data could miss a {1 + min(detectable_change, 9):.1f}-fold change"
    elif detectable_change:
        sentence += f", though this data could miss a change of under {format_detectable_change(detectable_change)}"
    sentences = [f"{sentence}.", *describe_factor_caveats(reader, row.factor)]
    figures = {"p_adjusted": row.p_adjusted, "detectable": detectable_change or None}
    return Finding("no-factor-effect", " ".join(sentences), figures=figures)


def _find_contrast(reader: TableReader, row: FactorRow) -> ContrastRow | None:
    """Return the contrast between the worse and the better level of `row`."""
    rows = reader.get_rows(ContrastRow, system=row.system, factor=row.factor, level_a=row.worse, level_b=row.better)
    return rows[0] if rows else None


def _get_ratio(reader: TableReader, row: FactorRow) -> float:
    contrast = _find_contrast(reader, row)
    return (contrast.ratio or 0) if contrast else 0


def _get_compared_levels(reader: TableReader, row: FactorRow) -> list[LevelRow]:
    """Return the rows of the worse and the better level of `row`, or an empty list if it compares no levels."""
    return [
        level_row
        for level in (row.worse, row.better)
        for level_row in reader.get_rows(LevelRow, system=row.system, factor=row.factor, level=level)[:1]
    ]


def _build_baseline_findings(reader: TableReader, row: FactorRow) -> list[Finding]:
    contrasts = reader.get_rows(ContrastRow, system=row.system, factor=row.factor, level_b=row.baseline)
    if len(contrasts) < 2 or row.baseline is None:
        return []
    differing_levels = [contrast.level_a for contrast in contrasts if contrast.significant]
    if not differing_levels:
        verdict = "none clearly differs"
    else:
        verdict = f"{format_list(differing_levels)} clearly {'differs' if len(differing_levels) == 1 else 'differ'}"
        if len(differing_levels) < len(contrasts):
            verdict += "; the others could be chance"
    evidence = Evidence(system=row.system, levels={row.factor: row.baseline})
    return [Finding("baseline-contrasts", f"Against {row.factor} '{row.baseline}', {verdict}.", evidence=evidence)]


def _describe_effect(reader: TableReader, row: FactorRow) -> str:
    factor = reader.factors[row.factor]
    if row.range is None and factor.component_names:
        first, second = factor.component_names
        return f"the effect of {second} depends on {first}"
    if not (levels := _get_compared_levels(reader, row)):
        return f"{row.factor} affects the errors, though its levels are too thin to compare"
    worse, better = levels
    format_rate = reader.format.format_rate
    rates = f"{format_rate(worse.mean)} against {format_rate(better.mean)}"
    if any(map(_is_notably_adjusted, levels)):
        rates += f" (observed: {format_rate(worse.raw)} and {format_rate(better.raw)})"
    subject = f"{row.factor} {factor.quote_level(worse.level)}"
    comparand = factor.quote_level(better.level)
    if not reader.format.has_counts:
        return f"{subject} has a higher mean than {comparand}, {rates}"
    if better.mean:
        ratio = (worse.mean or 0) / better.mean
        digits = 1 if ratio > 1.15 else 2
        comparison = f"{subject} has {ratio:.{digits}f}x the errors of {comparand}"
    else:
        comparison = f"{subject} has more errors than {comparand}"
    if contrast := _find_contrast(reader, row):
        if contrast.low and contrast.high:
            comparison += f" (95% interval {contrast.low:.1f}x to {contrast.high:.1f}x)"
        if not contrast.significant:
            comparison = f"its values show a clear pattern, though no two of its ranges clearly differ; {comparison}"
    return f"{comparison}, {rates}"


def _is_notably_adjusted(row: LevelRow) -> bool:
    if row.mean is None or row.raw is None:
        return False
    return abs(row.mean - row.raw) > _MIN_NOTABLE_ADJUSTMENT * abs(row.raw)


def _describe_adjustment(reader: TableReader, factor: str) -> str:
    """Return a clause naming the factors that are aliased with `factor` or, if none is, those held equal."""
    excluded_names = {factor, *reader.factors[factor].component_names}
    other_names = [
        name
        for name in list_factor_names(reader)
        if name not in excluded_names and not reader.factors[name].component_names
    ]
    aliased_pairs = [
        {row.factor_a, row.factor_b} for row in reader.get_rows(EntangledRow) if row.strength > _MIN_ALIASING_STRENGTH
    ]
    if aliased_names := [name for name in other_names if {name, factor} in aliased_pairs]:
        return f", though this could as well be due to {format_list(aliased_names, conjunction='or')}"
    if other_names and is_adjusted(reader, factor):
        return f", with {format_list(other_names, 4)} held equal"
    return ""


def build_best_system_finding(reader: TableReader) -> Finding:
    """Name the system with the lowest rate, and those that the first significant factor influences most and least."""
    rate_format = reader.format
    best = sort_rated_systems(reader)[0]
    figures = {"rate": best.rate}
    pair = next(iter(reader.get_rows(PairRow)), None)
    if pair and not pair.significant:
        first, second = (reader.get_rows(SystemRow, system=name)[0] for name in (pair.system_a, pair.system_b))
        figures["next_rate"] = second.rate
        subject = " and ".join(f"{row.system} ({rate_format.format_rate(row.rate)})" for row in (first, second))
        if pair.significant is None:
            sentences = [f"{subject} are ahead, in an order that could not be tested."]
        else:
            sentences = [f"{subject} are tied: chance could explain the gap."]
    else:
        sentences = [f"{best.system} has the lowest {rate_format.axis_title}, {rate_format.format_rate(best.rate)}."]
    for factor in list_factor_names(reader):
        rows = [row for row in reader.get_rows(FactorRow, factor=factor) if row.influence is not None]
        rows.sort(key=lambda row: (row.influence, row.system))
        if len(rows) > 1 and rows[-1].significant:
            extremes = f"{rows[-1].system} most and {rows[0].system} least"
            sentences.append(f"Relative to each system's own rate, {factor} sways {extremes}.")
            break
    if rate_format.has_counts:
        sentences.append("The compare command tests such gaps.")
    return Finding("lowest-rate", " ".join(sentences), figures=figures, evidence=Evidence(system=best.system))


def build_association_findings(reader: TableReader) -> list[Finding]:
    findings = []
    for pair in reader.get_rows(EntangledRow)[:_MAX_ASSOCIATION_FINDINGS]:
        sentences = [f"{pair.factor_a} and {pair.factor_b} go together in this data, so their observed gaps overlap."]
        for factor in (pair.factor_a, pair.factor_b):
            if contrast := _find_most_adjusted_contrast(reader, factor):
                scope = f" for {contrast.system}" if reader.has_multiple_systems else ""
                sentences.append(
                    f"Adjusting moved {factor} {contrast.level_a} against {contrast.level_b} from "
                    f"{contrast.raw_ratio:.2f}x to {contrast.ratio:.2f}x{scope}."
                )
        findings.append(Finding("associated-factors", " ".join(sentences), figures={"strength": pair.strength}))
    return findings


def _find_most_adjusted_contrast(reader: TableReader, factor: str) -> ContrastRow | None:
    candidates = []
    for row in reader.get_rows(FactorRow, factor=factor):
        contrast = _find_contrast(reader, row)
        if (
            contrast
            and contrast.ratio
            and contrast.raw_ratio
            and round(contrast.ratio, 2) != round(contrast.raw_ratio, 2)
        ):
            change = max(contrast.ratio / contrast.raw_ratio, contrast.raw_ratio / contrast.ratio)
            candidates.append((change, contrast))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
