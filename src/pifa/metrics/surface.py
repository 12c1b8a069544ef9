"""The base class of the metrics that compare the surface forms of aligned words."""

from abc import abstractmethod

import numpy as np
import polars as pl

from pifa.metrics.metric import Metric, MetricInput
from pifa.scoring.counting import count_operations
from pifa.scoring.words import SourceWords


class SurfaceFormMetric(Metric):
    @abstractmethod
    def extract_features(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return the `row`, and the `ref` and `hyp` values to compare, from the result of `SourceWords.build_pairs`."""

    def compute_counts(self, inputs: MetricInput) -> pl.DataFrame:
        ref, hyp = pl.col("ref"), pl.col("hyp")
        operation = (
            pl.when(ref.eq_missing(hyp))
            .then(pl.lit("="))
            .when(ref.is_null())
            .then(pl.lit("I"))
            .when(hyp.is_null())
            .then(pl.lit("D"))
            .otherwise(pl.lit("S"))
        )
        tables = []
        for batch in inputs.iter_batches():
            features = self.extract_features(SourceWords(batch).build_pairs()).with_columns(op=operation)
            lengths = np.bincount(features.drop_nulls("ref")["row"].to_numpy(), minlength=batch.table.height)
            tables.append(count_operations(features, batch.table.height).with_columns(length=lengths))
        return pl.concat(tables)
