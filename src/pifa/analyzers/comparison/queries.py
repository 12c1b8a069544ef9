"""Queries on the tables of a comparison, which its findings, tables and figure share."""

from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Evidence
from pifa.schemas import PairRow, RankedSystemRow, StandingRow

MAX_DISPLAYED_PAIRS = 10


def get_comparable_rate(row: RankedSystemRow) -> float:
    return (row.rate if row.shared_rate is None else row.shared_rate) or 0


def sort_systems(reader: TableReader) -> list[RankedSystemRow]:
    """Return the systems by ascending rate on their shared utterances."""
    return sorted(reader.get_rows(RankedSystemRow), key=lambda row: (get_comparable_rate(row), row.system))


def select_displayed_pairs(reader: TableReader, has_baseline: bool) -> list[PairRow]:
    """Return every pair if there is a baseline or they are few, and otherwise each system with the next best."""
    pairs = reader.get_rows(PairRow)
    if has_baseline:
        return pairs
    positions = {row.system: index for index, row in enumerate(sort_systems(reader))}
    pairs.sort(key=lambda row: sorted((positions[row.system_a], positions[row.system_b])))
    if len(pairs) <= MAX_DISPLAYED_PAIRS:
        return pairs
    return [row for row in pairs if abs(positions[row.system_a] - positions[row.system_b]) == 1]


def group_leaders_by_level(reader: TableReader) -> list[list[StandingRow]]:
    """Return the systems of rank 1 on each ranked level, by ascending rate."""
    leaders: dict[tuple[str, str], list[StandingRow]] = {}
    for row in reader.get_rows(StandingRow, rank=1):
        leaders.setdefault((row.factor, row.level), []).append(row)
    return [sorted(rows, key=lambda row: (row.rate, row.system)) for rows in leaders.values()]


def order_pair(row: PairRow) -> tuple[str, str]:
    """Return the better system of `row`, and then the worse."""
    return (row.system_a, row.system_b) if (row.difference or 0) < 0 else (row.system_b, row.system_a)


def get_pair_evidence(row: PairRow) -> Evidence:
    better, worse = order_pair(row)
    return Evidence(system=worse, other_system=better)
