"""Findings, tables and figures of the systems' overall rates."""

from pifa.analysis.chart_data import SpeakerRateRow
from pifa.analyzers.rate_format import format_cluster_count, format_number, format_points
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_list, format_percent
from pifa.render import charts
from pifa.render.elements import EMPTY_CELL, Column, Evidence, Figure, Finding, Importance, Table
from pifa.schemas import RankedSystemRow, SystemRow
from pifa.scoring.metric_info import MetricInfo

COUNTING_METHOD = (
    "An error rate is substitutions, deletions and insertions, summed over utterances and divided by the summed "
    "length of the references. Its 95% interval comes from leaving out one speaker at a time, and likewise one "
    "recording or sentence where several speakers share them. It shows how far the rate could move with others of "
    "the same kind."
)
_TIE_NOTE = "Systems that share a letter are tied: this data cannot tell them apart. A marks the best."


def sort_rated_systems(reader: TableReader) -> list[SystemRow]:
    """Return the systems that have a rate, the lowest first."""
    rows = (row for row in reader.get_rows(SystemRow) if row.rate is not None)
    return sorted(rows, key=lambda row: (row.rate, row.system))


def build_rate_finding(reader: TableReader) -> Finding:
    rows = sort_rated_systems(reader)
    if not rows:
        sentence = "The references hold nothing to count, so there is no rate."
        return Finding("no-rate", sentence, importance=Importance.HEADLINE)
    best = rows[0]
    metric = reader.format.metric
    rate = reader.format.format_rate(best.rate, 2)
    figures = {"rate": best.rate, "errors": best.errors, "length": best.length}
    if len(rows) == 1:
        unit = "units of length" if metric.unit_label == MetricInfo().unit_label else metric.unit_label
        errors = f"{format_number(best.errors)} {'error' if best.errors == 1 else 'errors'}"
        sentence = f"{best.system}: {metric.label} {rate}, from {errors} in {format_number(best.length)} {unit}."
    elif best.rate == rows[1].rate:
        sentence = f"{best.system} and {rows[1].system} share the lowest {metric.label}, {rate}."
    else:
        figures["next_rate"] = rows[1].rate
        sentence = (
            f"{best.system} has the lowest {metric.label}, {rate}, and {rows[1].system} the next, "
            f"{reader.format.format_rate(rows[1].rate, 2)}. The compare command tells whether the gap is real."
        )
    evidence = Evidence(system=best.system)
    return Finding("lowest-rate", sentence, figures=figures, evidence=evidence, importance=Importance.HEADLINE)


def build_secondary_findings(reader: TableReader) -> list[Finding]:
    """Return the findings on clips without speech and on speaker attribution."""
    rows = reader.get_rows(SystemRow)
    findings = []
    if nonspeech_rates := {row.system: row.nonspeech_rate for row in rows if row.nonspeech_rate is not None}:
        shares = format_list(f"{format_percent(rate, 0)} for {system}" for system, rate in nonspeech_rates.items())
        sentence = f"Of the clips with no speech, the share that got words is {shares}."
        findings.append(Finding("nonspeech", sentence, figures=nonspeech_rates, importance=Importance.FOOTNOTE))
    attribute = "speaker or time" if reader.format.metric.penalizes_timing else "speaker"
    for row in rows:
        if row.wrong_speaker is None:
            continue
        sentence = (
            f"{row.system}: {format_points(row.wrong_speaker)} of its {format_points(row.rate)} points come from the "
            f"wrong {attribute}, and not the wrong word."
        )
        figures = {"wrong_speaker": row.wrong_speaker, "rate": row.rate}
        evidence = Evidence(system=row.system)
        findings.append(
            Finding("wrong-speaker", sentence, figures=figures, evidence=evidence, importance=Importance.FOOTNOTE)
        )
    return findings


def build_system_table(reader: TableReader) -> Table:
    rows = reader.get_rows(SystemRow)
    ranked_rows = reader.get_rows(RankedSystemRow)
    rate_format = reader.format
    is_ranked = any(row.rank for row in ranked_rows)
    columns = [
        Column(rate_format.axis_title, [rate_format.format_rate(row.rate, 2) for row in rows]),
        Column("95% interval", [rate_format.format_interval(row) for row in rows]),
        Column("sub", [format_number(row.substitutions) for row in rows]),
        Column("del", [format_number(row.deletions) for row in rows]),
        Column("ins", [format_number(row.insertions) for row in rows]),
        Column(rate_format.metric.unit_label, [format_number(row.length) for row in rows]),
        Column(rate_format.row_count_header, [format_number(row.utterances) for row in rows]),
        Column("speakers", [format_number(row.speakers) for row in rows]),
    ]
    if is_ranked:
        ranks = [f"{row.rank} {row.letters}" if row.rank else EMPTY_CELL for row in ranked_rows]
        columns.insert(0, Column("rank", ranks))
    if any(row.grouped_by not in (None, "speaker", "utterance") for row in rows):
        columns.append(Column("interval rests on", [format_cluster_count(row) for row in rows]))
    if any(row.shared_rate not in (None, row.rate) for row in ranked_rows):
        columns.append(Column("on shared utts", [rate_format.format_rate(row.shared_rate, 2) for row in ranked_rows]))
    return Table(
        "Systems",
        [Column("system", [row.system for row in rows])],
        columns,
        note=_TIE_NOTE if is_ranked else "",
        row_evidence=[Evidence(system=row.system) for row in rows],
    ).drop_empty_columns()


def build_system_figure(reader: TableReader) -> Figure:
    rate_format = reader.format
    intervals = [
        charts.Interval(
            row.system,
            row.rate,
            row.low,
            row.high,
            tag=rate_format.format_rate(row.rate),
            evidence=Evidence(system=row.system),
        )
        for row in sort_rated_systems(reader)
    ]
    panels = {}
    if intervals:
        panels[""] = charts.plot_intervals(intervals, rate_format.axis_title, format=rate_format.axis_format)
    note = "Lower is better. A line is the 95% interval, where speakers are known."
    return Figure("Systems", note, panels, Importance.MAJOR)


def build_speaker_figure(reader: TableReader) -> Figure:
    points = [charts.StripPoint(row.system, row.rate) for row in reader.get_rows(SpeakerRateRow)]
    panels = {"": charts.plot_strips(points, reader.format.metric.label)} if points else {}
    note = "A tick for each speaker, or for an even sample of 200 of them. Rates over 100% sit at the edge."
    return Figure("Spread between speakers", note, panels)
