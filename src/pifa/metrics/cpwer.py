"""The concatenated minimum-permutation word error rate (Watanabe et al., 2020)."""

from pifa.metrics.meeting import MeetingMetric


class ConcatenatedPermutationRate(MeetingMetric):
    name = "cpwer"
    label_prefix = "cp"
