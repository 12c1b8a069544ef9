"""The base class of the metrics that match hypothesis speakers to reference speakers or turns."""

from dataclasses import replace
from typing import ClassVar

import polars as pl

from pifa.metrics.metric import Metric, MetricInput
from pifa.scoring.meetings import count_meeting_errors
from pifa.scoring.metric_info import MetricInfo, describe_token_metric


class MeetingMetric(Metric):
    """`label_prefix` precedes the label of the token error rate. `penalizes_speakers` makes wrong speakers errors."""

    label_prefix: ClassVar[str]
    penalizes_speakers: ClassVar[bool] = True
    penalizes_timing: ClassVar[bool] = False
    needs_whole_recordings = True

    @classmethod
    def describe_rate(cls, token_unit: str) -> MetricInfo:
        info = describe_token_metric(token_unit)
        return replace(info, name=cls.name, label=cls.label_prefix + info.label, penalizes_timing=cls.penalizes_timing)

    def compute_counts(self, inputs: MetricInput) -> pl.DataFrame:
        return count_meeting_errors(inputs.corpus, inputs.scorer, self.name, self.spec.collar)
