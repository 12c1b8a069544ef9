"""Vega-Lite chart specifications, and their rendering to SVG, PNG and PDF without a browser."""

import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pifa.formatting import replace_control_characters
from pifa.io.write import check_output, write_bytes
from pifa.render import CHART_SUFFIXES
from pifa.render.elements import Evidence, Figure, Panel, VegaLiteSpec

type _DataValues = Sequence[VegaLiteSpec]

# Okabe and Ito's palette, which is distinguishable under all common forms of colour blindness.
BLUE, ORANGE, GRAY = "#0072b2", "#d55e00", "#6b6b6b"
_PALETTE = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_WIDTH = 230
_ROW_HEIGHT = 26
_MAX_LABEL_LENGTH = 26
# Floating-point sums depend on their order, so the last digits of an estimate can differ between runs.
_SIGNIFICANT_DIGITS = 7
_ESTIMATE_KEYS = ("value", "low", "high", "raw")
_STYLE = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "padding": {"left": 18, "right": 12, "top": 4, "bottom": 4},  # The viewer's font may be wider than the layout font.
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#e8e8e8",
        "labelLimit": 0,
        "labelFlush": False,
        "labelSeparation": 6,
    },
    "legend": {"labelFontSize": 12, "labelLimit": 0, "orient": "bottom", "direction": "vertical"},
    "title": {"fontSize": 13, "anchor": "start"},
    "text": {"fontSize": 12},
}


@dataclass(frozen=True)
class Chart:
    """`spec` is Vega-Lite, so `altair.Chart.from_dict(chart.spec)` can restyle it."""

    spec: VegaLiteSpec

    def render(self, suffix: str = ".svg") -> bytes:
        import vl_convert

        if suffix == ".png":
            return vl_convert.vegalite_to_png(self.spec, scale=2, allowed_base_urls=[])
        if suffix == ".pdf":
            return vl_convert.vegalite_to_pdf(self.spec, allowed_base_urls=[])
        return vl_convert.vegalite_to_svg(self.spec, allowed_base_urls=[]).encode()

    def save(self, path: str | os.PathLike[str]) -> None:
        check_output(Path(path), [], CHART_SUFFIXES)
        write_bytes(Path(path), self.render(Path(path).suffix.lower()))

    def _repr_svg_(self) -> str:
        return self.render().decode()


@dataclass(frozen=True)
class Interval:
    """A point estimate with its interval.

    Attributes:
        label: The text on the y axis.
        value: The estimate.
        low: The lower limit.
        high: The upper limit.
        secondary_value: A second point, drawn as a diamond.
        tag: The text to the right of the plot.
        is_muted: Whether to draw it in grey.
        evidence: The rows that it was computed from.
    """

    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    secondary_value: float | None = None
    tag: str | None = None
    is_muted: bool = False
    evidence: Evidence | None = None


class HeatMapCell(NamedTuple):
    x: str
    y: str
    value: float | None
    text: str


class LinePoint(NamedTuple):
    x: str | float
    value: float | None
    series: str


class Bin(NamedTuple):
    lower_edge: float
    upper_edge: float
    utterance_count: int


class StripPoint(NamedTuple):
    label: str
    value: float


def build_named_charts(figures: Sequence[Figure]) -> dict[str, Chart]:
    """Return a titled chart for each panel of `figures`, keyed by a slug that is safe in a file name."""
    charts: dict[str, Chart] = {}
    for figure in figures:
        for caption, panel in figure.panels.items():
            title = replace_control_characters(f"{figure.title}: {caption}" if caption else figure.title)
            name = re.sub(r"[\W_]+", "-", title.lower()).strip("-")[:60]
            charts[f"{name}-{len(charts)}" if name in charts else name] = Chart(panel.spec | {"title": title})
    return charts


def _round_coordinate(value: float) -> float:
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")


def _normalize_value(key: str, value: object) -> object:
    if isinstance(value, str):
        return replace_control_characters(value)
    return _round_coordinate(value) if isinstance(value, float) and key in _ESTIMATE_KEYS else value


def _build_chart(rows: _DataValues, *layers: VegaLiteSpec, height: Any = None, width: Any = _WIDTH) -> VegaLiteSpec:
    values = [{key: _normalize_value(key, value) for key, value in row.items()} for row in rows]
    return {
        "data": {"values": values},
        "width": width,
        "height": height or {"step": _ROW_HEIGHT},
        "layer": layers,
        "config": _STYLE,
    }


def _build_layer(
    mark: str, style: VegaLiteSpec | None = None, row_filter: str | None = None, /, **encoding: VegaLiteSpec
) -> VegaLiteSpec:
    layer = {"mark": {"type": mark, **(style or {})}, "encoding": encoding}
    return layer | {"transform": [{"filter": row_filter}]} if row_filter else layer


def _encode_quantitative(field: str, title: str | None = None, format: str = "~%", **properties: Any) -> VegaLiteSpec:
    if format == "~g":  # "~g" formats 100 as 1e+2.
        format = ",~f"
    axis = {"format": format, "tickCount": 4}
    return {"field": field, "type": "quantitative", "title": title, "axis": axis, **properties}


def _encode_nominal(field: str, rows: _DataValues, title: str | None = None, **axis: Any) -> VegaLiteSpec:
    """Return a nominal axis in the order of `rows`. Long labels are elided in the middle, if they remain unique."""
    labels = list(dict.fromkeys(replace_control_characters(row[field]) for row in rows))
    prefix_length = _MAX_LABEL_LENGTH // 2
    suffix_length = prefix_length - 1
    if len({(label[:prefix_length], label[-suffix_length:]) for label in labels}) < len(labels):
        label_expression = "datum.label"
    else:
        elided_label = f"slice(datum.label, 0, {prefix_length}) + '…' + slice(datum.label, -{suffix_length})"
        label_expression = f"length(datum.label) > {_MAX_LABEL_LENGTH} ? {elided_label} : datum.label"
    return {
        "field": field,
        "type": "nominal",
        "title": title,
        "scale": {"domain": labels},
        "axis": {"labelExpr": label_expression, "ticks": False, "labelPadding": 6, **axis},
    }


def _encode_series(rows: _DataValues, title: str | None) -> dict[str, VegaLiteSpec]:
    """Encode `series` as both colour and shape, so that the series are distinguishable in greyscale."""
    encoding = {"field": "series", "type": "nominal", "title": title}
    # A sorted domain gives a series the same colour in every chart.
    scale = {"domain": sorted({replace_control_characters(row["series"]) for row in rows})}
    return {"color": encoding | {"scale": scale | {"range": _PALETTE}}, "shape": encoding | {"scale": scale}}


def _describe_interval(interval: Interval, format: str) -> str | None:
    if interval.value is None:
        return None
    format_spec = ".1%" if "%" in format else ".4g"
    description = f"{interval.label}: {interval.value:{format_spec}}"
    if interval.low is not None and interval.high is not None:
        description += f" ({interval.low:{format_spec}} to {interval.high:{format_spec}})"
    return replace_control_characters(description)


def plot_intervals(
    intervals: Sequence[Interval],
    title: str,
    *,
    x_max: float | None = None,
    format: str = "~%",
    zero_line: bool = False,
) -> Panel:
    """Return a chart of point estimates with their intervals.

    Args:
        intervals: The estimates, from top to bottom.
        title: The title of the x axis.
        x_max: The upper limit of the x axis. An interval that exceeds it ends in an arrow.
        format: The d3 number format of the x axis.
        zero_line: Whether to draw a dashed line at x = 0.
    """
    rows = []
    mark_evidence = {}
    for interval in intervals:
        description = _describe_interval(interval, format)
        estimate = {"label": interval.label, "value": interval.value, "low": interval.low, "high": interval.high}
        annotations = {"raw": interval.secondary_value, "tag": interval.tag, "weak": interval.is_muted}
        rows.append(estimate | annotations | {"description": description})
        if description and interval.evidence:
            mark_evidence[description] = interval.evidence
    x_max = x_max and _round_coordinate(x_max)
    y = _encode_nominal("label", rows)
    scale = {"scale": {"domain": [0, x_max], "clamp": True}} if x_max else {}
    color = {"condition": {"test": "datum.weak", "value": GRAY}, "value": BLUE}
    layers = [
        _build_layer(
            "rule",
            {"strokeWidth": 2},
            "isValid(datum.low)",
            y=y,
            x=_encode_quantitative("low", title, format, **scale),
            x2={"field": "high"},
            description={"field": "description"},
            color=color,
        ),
        _build_layer(
            "point",
            {"filled": True, "size": 70, "opacity": 1},
            "isValid(datum.value)",
            y=y,
            x=_encode_quantitative("value", title, format),
            description={"field": "description"},
            color=color,
        ),
        _build_layer(
            "point",
            {"shape": "diamond", "color": ORANGE, "size": 45, "strokeWidth": 1.3, "opacity": 1, "yOffset": 8},
            "isValid(datum.raw)",
            y=y,
            x=_encode_quantitative("raw", title, format),
        ),
        _build_layer(
            "text", {"align": "left", "dx": 8}, "isValid(datum.tag)", y=y, x={"value": _WIDTH}, text={"field": "tag"}
        ),
    ]
    if x_max:
        arrow = {"shape": "triangle-right", "filled": True, "size": 60, "opacity": 1}
        layers.append(_build_layer("point", arrow, f"datum.high > {x_max}", y=y, x={"value": _WIDTH}, color=color))
    if zero_line:
        layers.append(_build_layer("rule", {"color": GRAY, "strokeDash": [3, 3]}, x={"datum": 0}))
    return Panel(_build_chart(rows, *layers), mark_evidence)


def plot_heat_map(cells: Sequence[HeatMapCell], x_title: str | None = None, y_title: str | None = None) -> Panel:
    rows = [cell._asdict() for cell in cells]
    column_labels = {row["x"] for row in rows}
    cell_width = max(46, min(80, 300 // len(column_labels)))
    label_width = max(len(label) for label in column_labels) * 7
    x = _encode_nominal("x", rows, x_title, orient="top", labelAngle=-40 if label_width > cell_width else 0)
    y = _encode_nominal("y", rows, y_title, titlePadding=18)
    values = [_round_coordinate(cell.value) for cell in cells if cell.value is not None] or [0]
    low = min(values)
    high = max(*values, low + 1e-9)
    fill_color = {
        "field": "value",
        "type": "quantitative",
        "legend": None,
        "scale": {"range": ["#f4f8fb", "#08508c"], "domain": [low, high], "interpolate": "rgb"},
    }
    dark_threshold = low + 0.6 * (high - low)
    text_color = {"condition": {"test": f"datum.value > {dark_threshold}", "value": "white"}, "value": "black"}
    spec = _build_chart(
        rows,
        _build_layer("rect", {"stroke": "white", "strokeWidth": 2}, "isValid(datum.value)", x=x, y=y, color=fill_color),
        _build_layer("text", x=x, y=y, text={"field": "text"}, color=text_color),
        height={"step": 28},
        width={"step": cell_width},
    )
    return Panel(spec)


def plot_lines(
    points: Sequence[LinePoint], x_title: str, y_title: str, series_title: str, format: str, x_format: str = "~%"
) -> Panel:
    """Return a chart with a line for each series. The x axis is nominal if the points' `x` values are strings."""
    rows = [point._asdict() for point in points]
    if isinstance(rows[0]["x"], str):
        x = _encode_nominal("x", rows, x_title, labelAngle=-30)
    else:
        x = _encode_quantitative("x", x_title, x_format)
    y = _encode_quantitative("value", y_title, format)
    series = _encode_series(rows, series_title)
    markers = _build_layer("point", {"filled": True, "size": 55, "opacity": 1}, x=x, y=y, **series)
    lines = _build_layer("line", x=x, y=y, color=series["color"])
    return Panel(_build_chart(rows, lines, markers, height=200, width=300))


def plot_histogram(
    bins: Sequence[Bin], cuts: Sequence[float], x_title: str, rates: Sequence[LinePoint] = (), rate_title: str = ""
) -> Panel:
    """Return a histogram with a dashed line at each of `cuts`, below a line chart of `rates` if there are any."""
    bin_rows = [{"from": lower_edge, "to": upper_edge, "utterances": count} for lower_edge, upper_edge, count in bins]
    rate_rows = [point._asdict() for point in rates]
    scale = {"domain": [bins[0].lower_edge, bins[-1].upper_edge], "nice": False, "zero": False}
    cut_lines = _build_layer(
        "rule", {"color": "black", "strokeDash": [4, 3]}, x={"field": "cut", "type": "quantitative"}
    )
    cut_lines["data"] = {"values": [{"cut": cut} for cut in cuts]}
    bars = _build_layer(
        "rect",
        {"color": "#b8c4cc", "stroke": "white"},
        x=_encode_quantitative("from", replace_control_characters(x_title), "~g", scale=scale),
        x2={"field": "to"},
        y=_encode_quantitative("utterances", "utterances", "~s"),
        y2={"datum": 0},
    )
    count_chart = _build_chart(bin_rows, bars, cut_lines, height=70 if rates else 130, width=300)
    if not rates:
        return Panel(count_chart)
    x = _encode_quantitative("x", None, "~g", scale=scale)
    y = _encode_quantitative("value", rate_title)
    series = _encode_series(rate_rows, None)
    rate_chart = _build_chart(
        rate_rows,
        _build_layer("line", {"point": False}, x=x, y=y, color=series["color"]),
        _build_layer("point", {"filled": True, "opacity": 1}, x=x, y=y, **series),
        cut_lines,
        height=180,
        width=300,
    )
    panels = [{key: value for key, value in chart.items() if key != "config"} for chart in (rate_chart, count_chart)]
    return Panel({"config": _STYLE, "spacing": 6, "vconcat": panels})


def plot_strips(points: Sequence[StripPoint], title: str) -> Panel:
    """Return a strip plot with a row for each label. Rates above 100% are clamped."""
    rows = [point._asdict() for point in points]
    x_max = _round_coordinate(min(1.0, max(point.value for point in points) * 1.05)) or 1.0
    x = _encode_quantitative("value", title, scale={"domain": [0, x_max], "clamp": True})
    y = _encode_nominal("label", rows)
    ticks = _build_layer("tick", {"color": BLUE, "opacity": 0.45, "thickness": 2}, x=x, y=y)
    return Panel(_build_chart(rows, ticks))
