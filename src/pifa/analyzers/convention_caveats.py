"""The sentences that qualify a verdict which another scoring convention changes."""

from pifa.analyzers.table_reader import TableReader
from pifa.schemas import ConventionRow, PairRow

_CONDITIONS = {
    "lenient": "If fillers, repeats, contractions, compounds and spellings are forgiven",
    "literal": "If case and signs count as letters, as in a transliteration",
}


def describe_factor_caveats(reader: TableReader, factor: str) -> list[str]:
    """Return one sentence if the verdict on `factor` changes for any system, and otherwise none."""
    if not (rows := reader.get_rows(ConventionRow, factor=factor)):
        return []
    row = rows[0]
    verdict = "a clear effect" if row.significant else "no clear effect"
    if reader.has_multiple_systems:
        verdict += f" for {row.system}"
    return [f"{_CONDITIONS[row.scoring]}, {factor} has {verdict}."]


def describe_pair_caveats(reader: TableReader, pair: PairRow) -> list[str]:
    """Return one sentence if the verdict on `pair` changes, and otherwise none."""
    if not (rows := reader.get_rows(ConventionRow, system=pair.system_a, system_b=pair.system_b)):
        return []
    row = rows[0]
    better = row.system if (row.difference or 0) < 0 else row.system_b
    verdicts = {True: f"{better} is clearly better", False: "the two are tied", None: f"{better} is ahead"}
    return [f"{_CONDITIONS[row.scoring]}, {verdicts[row.significant]}."]
