"""Aligned tokens with their surface forms, and the times and confidences that the hypotheses provide."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pifa.io.parsing import markup
from pifa.io.tables.columns import get_column_or_null
from pifa.scoring.aligned_batch import AlignedBatch
from pifa.text.surface_forms import SurfaceForms
from pifa.text.tokens import Tokens, compute_offsets


@dataclass(frozen=True)
class SourceWords:
    """The words of the unnormalised texts that the tokens of `batch` come from."""

    batch: AlignedBatch

    def _map_tokens(self, column: str, tokens: Tokens) -> SurfaceForms:
        scorer = self.batch.scorer
        texts = markup.decode_markup(self.batch.table[column].fill_null(""))
        return SurfaceForms.from_texts(texts, tokens, scorer.normalize_texts, scorer.unit or "word")

    @cached_property
    def _hyp_forms(self) -> SurfaceForms:
        return self._map_tokens("hyp", self.batch.alignment.hyp)

    def build_pairs(self) -> pl.DataFrame:
        """Return the errors and hits. For `ref` and `hyp`, add the source word's index and its `_spelling`."""
        alignment = self.batch.alignment
        pairs = self.batch.add_positions(alignment.get_aligned_pairs())
        for side, forms in (("ref", self._map_tokens("ref", alignment.ref)), ("hyp", self._hyp_forms)):
            word_indices = forms.get_word_indices(pairs[f"{side}_index"].set(pairs[side].is_null(), None))
            pairs = pairs.with_columns(
                word_indices.alias(f"{side}_word"), forms.words.gather(word_indices).alias(f"{side}_spelling")
            )
        return pairs

    def get_start_times(self, edits: pl.DataFrame) -> pl.Series:
        """Return the start time of the hypothesis word of each of `edits`, or else that of its turn."""
        table = self.batch.table
        turn_starts = table.with_columns(offset=get_column_or_null(table, "offset", pl.Float64))["offset"]
        return self._get_word_values("start", edits).fill_null(turn_starts.gather(edits["row"]))

    def get_confidences(self, edits: pl.DataFrame) -> pl.Series:
        return self._get_word_values("confidence", edits).set(edits["op"] == "D", None)

    def _get_word_values(self, column: str, edits: pl.DataFrame) -> pl.Series:
        """Return `column` of the timed word at each `row` and `hyp_position`, or at the last word of that row."""
        timed_words = self.batch.corpus.annotations.timed_words
        if timed_words.is_empty() or self.batch.scorer.unit != "word" or not len(self.batch.alignment.hyp.flat):
            return pl.repeat(None, edits.height, dtype=pl.Float64, eager=True)
        rows = edits["row"].to_numpy()
        token_starts = self.batch.alignment.hyp.starts
        token_indices = np.minimum(token_starts[rows] + edits["hyp_position"].to_numpy(), token_starts[rows + 1] - 1)
        word_indices = self._hyp_forms.get_word_indices(pl.Series(token_indices.clip(0)))
        word_positions = word_indices - self._hyp_forms.words.starts[rows]
        word_counts = np.bincount(timed_words["row"].to_numpy(), minlength=self.batch.table.height)
        is_in_row = ((word_positions >= 0) & (word_positions < pl.Series(word_counts[rows]))).fill_null(False)
        return timed_words[column].gather((word_positions + compute_offsets(word_counts)[rows]).set(~is_in_row, None))
