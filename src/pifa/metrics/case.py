"""The share of correctly recognised words that are capitalised differently."""

import polars as pl

from pifa.metrics.surface import SurfaceFormMetric


class CaseErrorRate(SurfaceFormMetric):
    name = "case"
    label = "case error rate"
    unit = "case"
    unit_label = "words"

    def extract_features(self, pairs: pl.DataFrame) -> pl.DataFrame:
        letters = {side: pl.col(f"{side}_spelling").str.replace_all(r"\P{L}", "") for side in ("ref", "hyp")}
        hits = pairs.filter(op="=").select("row", **letters)
        return hits.filter(pl.col("ref").str.to_lowercase() == pl.col("hyp").str.to_lowercase(), pl.col("ref") != "")
