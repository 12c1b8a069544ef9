"""The optimal reference combination word error rate (Sklyar et al., 2022)."""

from pifa.metrics.meeting import MeetingMetric


class OptimalCombinationRate(MeetingMetric):
    name = "orcwer"
    label_prefix = "ORC-"
    penalizes_speakers = False
