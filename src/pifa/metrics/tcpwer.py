"""The time-constrained cpWER (von Neumann et al., 2023). Its parameter is `ScoringSpec.collar`."""

from pifa.metrics.meeting import MeetingMetric


class TimeConstrainedRate(MeetingMetric):
    name = "tcpwer"
    label_prefix = "tcp"
    penalizes_timing = True
