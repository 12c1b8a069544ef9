"""Formatting of the numbers in findings and display tables."""

from dataclasses import dataclass
from typing import Literal, Protocol

from pifa.formatting import format_percent, pluralize_cluster_kind
from pifa.render.elements import EMPTY_CELL
from pifa.schemas import LevelRow, SliceRow
from pifa.scoring.metric_info import MetricInfo


class HasInterval(Protocol):
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


class HasClusters(Protocol):
    @property
    def grouped_by(self) -> str | None: ...
    @property
    def groups(self) -> int | None: ...


@dataclass(frozen=True)
class RateFormat:
    """How one result's rates are named and formatted.

    Attributes:
        metric: The names of the metric and of its unit.
        has_counts: Whether the data has error counts, and not only measured values.
        is_percent: Whether a rate is a fraction, and not a measured value or a count per hour.
        row_unit: What one row of the study is: `utterance` or `word`.
    """

    metric: MetricInfo
    has_counts: bool = True
    is_percent: bool = True
    row_unit: str = "utterance"

    @property
    def axis_title(self) -> str:
        return self.metric.label if self.has_counts else "value"

    @property
    def axis_format(self) -> str:
        """The d3 number format of a rate."""
        return "~%" if self.is_percent else "~g"

    @property
    def row_count_header(self) -> str:
        return "utts" if self.has_counts and self.row_unit == "utterance" else "rows"

    def format_rate(self, rate: float | None, digits: int = 1) -> str:
        if self.is_percent or rate is None:
            return format_percent(rate, digits)
        return f"{rate:.4g}" if abs(rate) < 1000 else f"{rate:.8g}"

    def format_bare_rate(self, rate: float | None) -> str:
        """Like `format_rate`, but without a percent sign."""
        return format_points(rate) if self.is_percent else self.format_rate(rate)

    def format_interval(self, row: HasInterval) -> str:
        if row.low is None:
            return EMPTY_CELL
        return f"{self.format_bare_rate(row.low)}-{self.format_rate(row.high)}"

    def format_difference(self, difference: float | None) -> str:
        """Return a difference of rates with its sign, in percentage points where a rate is a percentage."""
        return self._format_with_sign_option(difference, "+")

    def format_magnitude(self, difference: float | None, with_unit: bool = False) -> str:
        """Like `format_difference`, but without a plus sign."""
        text = self._format_with_sign_option(difference, "-")
        return f"{text} points" if with_unit and self.is_percent else text

    def _format_with_sign_option(self, difference: float | None, sign: Literal["+", "-"]) -> str:
        if difference is None:
            return EMPTY_CELL
        return f"{100 * difference:{sign}.2f}" if self.is_percent else f"{difference:{sign}.3g}"


def format_number(value: float | None) -> str:
    if value is None:
        return EMPTY_CELL
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"


def format_detectable_change(change: float) -> str:
    """Return the smallest detectable change in whole per cent, and never as 0%."""
    return format_percent(max(change, 0.01), 0)


def format_significance(is_significant: bool | None) -> str:
    return {True: "yes", False: "no", None: EMPTY_CELL}[is_significant]


def format_cluster_count(row: HasClusters) -> str:
    """Return the sample size of a test, such as `30 recordings`."""
    return f"{row.groups:,} {pluralize_cluster_kind(row.grouped_by)}" if row.groups and row.grouped_by else EMPTY_CELL


def format_edit_shares(row: LevelRow | SliceRow) -> str:
    """Return the percentages of substitutions, deletions and insertions among the errors, such as `70/20/10`."""
    counts = [count for count in (row.substitutions, row.deletions, row.insertions) if count is not None]
    if not row.errors or len(counts) < 3:
        return EMPTY_CELL
    return "/".join(f"{100 * count / row.errors:.0f}" for count in counts)


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def format_points(rate: float | None) -> str:
    return EMPTY_CELL if rate is None else f"{100 * rate:.1f}"
