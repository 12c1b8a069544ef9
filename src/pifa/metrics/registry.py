"""The registry of metrics."""

from typing import cast

from pifa.errors import PifaError
from pifa.metrics.function import FunctionMetric
from pifa.metrics.metric import Metric
from pifa.registry import Registry
from pifa.scoring.metric_info import MetricInfo
from pifa.scoring.spec import ScoringSpec

METRICS = Registry[object](
    "pifa.metrics",
    {
        "wer": "pifa.metrics.wer:TokenErrorRate",
        "cpwer": "pifa.metrics.cpwer:ConcatenatedPermutationRate",
        "tcpwer": "pifa.metrics.tcpwer:TimeConstrainedRate",
        "orcwer": "pifa.metrics.orcwer:OptimalCombinationRate",
        "punctuation": "pifa.metrics.punctuation:PunctuationErrorRate",
        "case": "pifa.metrics.case:CaseErrorRate",
    },
)


def create_metric(spec: ScoringSpec) -> Metric:
    """Return the metric that `spec.metric` names or, if that is a function, wraps."""
    return FunctionMetric(spec) if callable(spec.metric) else _load_metric_class(spec.metric)(spec)


def describe_stored_metric(name: str, unit: str) -> MetricInfo:
    """Describe the metric that a file names. A plug-in is not loaded, because data never selects code to run."""
    if name == FunctionMetric.name:
        return FunctionMetric.describe_rate(unit)
    if name in METRICS.built_in:
        return _load_metric_class(name).describe_rate(unit)
    return MetricInfo(name, f"{name} rate", unit)


def _load_metric_class(name: str) -> type[Metric]:
    metric_class = METRICS.load_entry(name, "--metric")
    is_metric = isinstance(metric_class, type) and issubclass(metric_class, Metric)
    if not is_metric or getattr(metric_class, "name", None) != name:
        raise PifaError(f"The entry point {name!r} in {METRICS.group} must be a subclass of Metric with name={name!r}.")
    return cast(type[Metric], metric_class)
