"""The names that pifa registers, so that each new format, metric and cause is tested without a change to the tests."""

from pifa.causes.registry import load_cause_rules
from pifa.io.formats import FORMATS
from pifa.metrics.registry import METRICS

FORMAT_NAMES = sorted(FORMATS.built_in)
METRIC_NAMES = list(METRICS.built_in)
CAUSE_NAMES = list(load_cause_rules())
