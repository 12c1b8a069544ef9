"""Metrics, one per module. Another package adds one through the entry point group `pifa.metrics`."""

from pifa.metrics.metric import Metric, MetricInput

__all__ = ["Metric", "MetricInput"]
