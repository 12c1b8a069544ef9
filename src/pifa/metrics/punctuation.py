"""The error rate of the punctuation marks after the words that both texts have."""

import polars as pl

from pifa.errors import PifaError
from pifa.metrics.metric import MetricInput
from pifa.metrics.surface import SurfaceFormMetric

_FINAL_MARK_PATTERN = r"([.,;:!?…。，、；：！？؟،।])[\p{P}]*$"
_DETACHED_MARK_PATTERN = r" +([.,;:!?…]+)(\s|$)"
_ASCII_MARKS = dict(zip("。，、；：！？؟،।…", ".,,;:!??,.."))


class PunctuationErrorRate(SurfaceFormMetric):
    name = "punctuation"
    label = "punctuation error rate"
    unit = "mark"
    unit_label = "marks"

    def extract_features(self, pairs: pl.DataFrame) -> pl.DataFrame:
        marks = {}
        for side in ("ref", "hyp"):
            # A word can have several tokens, and its mark follows the last.
            is_last_token = pl.col(f"{side}_word").is_last_distinct()
            mark = pl.col(f"{side}_spelling").str.extract(_FINAL_MARK_PATTERN).replace(_ASCII_MARKS)
            marks[side] = pl.when(is_last_token).then(mark)
        return pairs.select("row", "op", **marks).filter(pl.col("op").is_in(["=", "S"]))

    def compute_counts(self, inputs: MetricInput) -> pl.DataFrame:
        corpus = inputs.token_scores.corpus
        attached_texts = corpus.table.select(pl.col("ref", "hyp").str.replace_all(_DETACHED_MARK_PATTERN, "$1$2"))
        if not attached_texts.equals(corpus.table.select("ref", "hyp")):
            inputs = MetricInput(corpus.replace_table(corpus.table.with_columns(attached_texts)), inputs.scorer)
        counts = super().compute_counts(inputs)
        if not counts["length"].sum():
            raise PifaError("--metric punctuation: the references have none.")
        return counts
