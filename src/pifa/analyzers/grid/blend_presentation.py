"""Findings and the figure of the measured blends."""

from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_percent, list_distinct
from pifa.render import charts
from pifa.render.elements import Figure, Finding
from pifa.schemas import BlendRow

_MAX_FINDINGS = 2


def build_blend_findings(reader: TableReader) -> list[Finding]:
    """Describe the effect of a component's smallest measured share on that component's test condition."""
    findings = []
    for component, other in list_distinct((row.part, row.other) for row in reader.get_rows(BlendRow))[:_MAX_FINDINGS]:
        curve = reader.get_rows(BlendRow, part=component, other=other)
        if len(curve) <= 2 or curve[0].share != 0 or curve[-1].share != 1:
            continue
        rates = {"rate_without": curve[0].rate, "blend_rate": curve[1].rate, "rate_alone": curve[-1].rate}
        rate_without, blend_rate, rate_alone = map(reader.format.format_rate, rates.values())
        sentence = (
            f"On {component}, training on {other} alone gives {rate_without}. A blend with "
            f"{format_percent(curve[1].share, 0)} {component} gives {blend_rate}, and {component} alone {rate_alone}."
        )
        findings.append(Finding("blend-curve", sentence, figures=rates | {"share": curve[1].share}))
    return findings


def build_blend_figure(reader: TableReader) -> Figure:
    """Plot each blend once, repeatedly choosing the component that is in the most remaining blends."""
    rate_format = reader.format
    remaining_pairs = {frozenset((row.part, row.other)) for row in reader.get_rows(BlendRow)}
    panels = {}
    while remaining_pairs:
        components = sorted(frozenset().union(*remaining_pairs))
        component = max(components, key=lambda name: sum(name in pair for pair in remaining_pairs))
        rows = [row for row in reader.get_rows(BlendRow, part=component) if {component, row.other} in remaining_pairs]
        remaining_pairs = {pair for pair in remaining_pairs if component not in pair}
        rates_by_caption = {
            f"Tested on {component}": [row.rate for row in rows],
            f"Tested on {component} and its partner together": [row.pooled for row in rows],
        }
        for caption, rates in rates_by_caption.items():
            points = [charts.LinePoint(row.share, rate, row.other) for row, rate in zip(rows, rates)]
            x_title = f"share of {component} in training"
            panels[caption] = charts.plot_lines(
                points, x_title, rate_format.axis_title, "blended with", rate_format.axis_format
            )
    return Figure("Blends", "The error as the share of one part grows.", panels)
