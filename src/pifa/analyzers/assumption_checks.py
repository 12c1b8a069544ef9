"""The presentation of the checks of an analysis of variance, which the factor and grid analyzers share."""

from pifa.analyzers.rate_format import format_number
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_p_value
from pifa.render.elements import Column, Evidence, Finding, Table
from pifa.schemas import CheckRow
from pifa.stats import ALPHA


def build_check_findings(reader: TableReader) -> list[Finding]:
    p_values_by_check = {
        check: [row.p for row in reader.get_rows(CheckRow, check=check) if row.p is not None]
        for check in ("shapiro-wilk", "levene")
    }
    if not any(p_values_by_check.values()):
        return []
    group_count = len(p_values_by_check["shapiro-wilk"])
    non_normal_count = sum(p < ALPHA for p in p_values_by_check["shapiro-wilk"])
    variance_verdict = "differ" if any(p < ALPHA for p in p_values_by_check["levene"]) else "look equal"
    sentence = (
        f"Assumptions: normality is in doubt in {non_normal_count} of {group_count} groups (1 in 20 is expected by "
        f"chance), and the groups' variances {variance_verdict}."
    )
    figures = {"non_normal_count": non_normal_count, "group_count": group_count}
    return [Finding("assumption-checks", sentence, figures=figures)]


def build_check_table(reader: TableReader) -> Table:
    rows = reader.get_rows(CheckRow)
    label_columns = [
        Column("check", [row.check for row in rows]),
        Column("group", [row.group or "all groups" for row in rows]),
    ]
    if any(row.system for row in rows):
        label_columns.insert(0, Column("system", [row.system or "" for row in rows]))
    if reader.method == "clustered":
        note = "Sphericity is 1 where the cells vary alike. Each test's degrees of freedom are multiplied by it."
    else:
        note = "Shapiro-Wilk tests normality, and Levene equal variance. A small p casts doubt on the ANOVA."
    return Table(
        "Assumption checks",
        label_columns,
        [
            Column("n", [format_number(row.n) for row in rows]),
            Column("statistic", [format_number(row.statistic) for row in rows]),
            Column("p", [format_p_value(row.p) for row in rows]),
        ],
        note=note,
        is_detail=True,
        row_evidence=[Evidence(system=row.system) for row in rows],
    )
