"""The word, character or mixed error rate."""

import polars as pl

from pifa.io.tables.columns import COUNT_COLUMNS
from pifa.metrics.metric import Metric, MetricInput
from pifa.scoring.metric_info import MetricInfo, describe_token_metric


class TokenErrorRate(Metric):
    name = "wer"

    @classmethod
    def describe_rate(cls, token_unit: str) -> MetricInfo:
        return describe_token_metric(token_unit)

    def compute_counts(self, inputs: MetricInput) -> pl.DataFrame:
        return inputs.token_scores.table.select(COUNT_COLUMNS)
