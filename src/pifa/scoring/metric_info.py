"""The description of what a table's counts measure."""

from dataclasses import dataclass

from pifa.scoring.spec import DEFAULT_METRIC

UNKNOWN_UNIT = "given"  # the unit and the signature of counts that pifa did not compute

_LABELS_BY_UNIT = {"word": ("WER", "words"), "char": ("CER", "characters"), "mixed": ("MixER", "units")}


@dataclass(frozen=True)
class MetricInfo:
    """The names under which a rate is reported.

    Attributes:
        name: The registered name of the metric, or `function` for a user's function.
        label: The name of the rate, such as `WER`.
        unit: The value of the `unit` column, such as `word`.
        unit_label: The plural noun for what `length` counts, such as `words`.
        penalizes_timing: Whether a correct word at the wrong time is an error.
    """

    name: str = DEFAULT_METRIC
    label: str = "rate"
    unit: str = UNKNOWN_UNIT
    unit_label: str = "length"
    penalizes_timing: bool = False


def describe_token_metric(unit: str) -> MetricInfo:
    """Describe the error rate of the tokens of `unit`."""
    if unit not in _LABELS_BY_UNIT:
        return MetricInfo(unit=unit)
    label, unit_label = _LABELS_BY_UNIT[unit]
    return MetricInfo(DEFAULT_METRIC, label, unit, unit_label)
