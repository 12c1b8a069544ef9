"""Findings and the table of the required sample sizes."""

from pifa.analysis.power import Assumptions
from pifa.analyzers.rate_format import format_cluster_count, format_number
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_percent, list_distinct
from pifa.render.elements import Column, Finding, Table
from pifa.schemas import PowerRow


def build_sample_size_findings(reader: TableReader) -> list[Finding]:
    """Return a finding for each factor, on the system that requires the most speakers."""
    rows = [row for row in reader.get_rows(PowerRow) if row.speakers]
    has_multiple_systems = len({row.system for row in rows}) > 1
    findings = []
    for factor in list_distinct(row.factor for row in rows):
        row = max(reader.get_rows(PowerRow, factor=factor), key=lambda row: (row.speakers or 0, row.utterances or 0))
        sentence = (
            f"For {factor}, finding a change of {format_percent(row.effect, 0)} with a chance of "
            f"{format_percent(row.power, 0)} takes {row.speakers:,} speakers and {row.utterances:,} utterances"
        )
        if row.grouped_by in ("recording", "prompt"):
            sentence += f", over {format_cluster_count(row)}"
        sentence += " for the hardest system." if has_multiple_systems else "."
        if row.present_speakers:
            if (shortfall := (row.speakers or 0) - row.present_speakers) > 0:
                sentence += f" You have {row.present_speakers:,}, so recruit {shortfall:,} more."
            else:
                sentence += f" The present {row.present_speakers:,} are enough."
        findings.append(
            Finding("sample-size", sentence, figures={"speakers": row.speakers, "utterances": row.utterances})
        )
    return findings


def build_assumption_finding(assumptions: Assumptions) -> Finding:
    sentence = (
        f"This assumes an error rate of {format_percent(assumptions.rate)}, {assumptions.per_speaker:g} utterances of "
        f"{assumptions.length:g} words from each speaker, a speaker spread of {assumptions.speaker_sd:g}, a dispersion "
        f"of {assumptions.dispersion:g}, and {format_percent(assumptions.share, 0)} of the data at the level in "
        "question. A pilot replaces these guesses."
    )
    return Finding("power-assumptions", sentence, figures=vars(assumptions))


def build_sample_size_table(reader: TableReader) -> Table:
    rows = reader.get_rows(PowerRow)
    label_columns = [Column("factor", [row.factor for row in rows])]
    if len({row.system for row in rows}) > 1:
        label_columns.insert(0, Column("system", [row.system or "" for row in rows]))
    columns = [
        Column("speakers", [format_number(row.speakers) for row in rows]),
        Column("utterances", [format_number(row.utterances) for row in rows]),
        Column("speakers, if each says twice as much", [format_number(row.speakers_if_doubled) for row in rows]),
        Column("detectable now", [format_percent(row.detectable, 0) for row in rows]),
    ]
    return Table("Needed", label_columns, columns)
