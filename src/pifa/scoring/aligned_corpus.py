"""The tokens and alignments of a whole corpus, which are built on demand and in batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from pifa.io.corpus import Corpus
from pifa.scoring.aligned_batch import AlignedBatch, split_into_batches
from pifa.scoring.scorer import Scorer
from pifa.scoring.text_pairs import TextPairs
from pifa.stats import Ints


@dataclass(frozen=True)
class AlignedCorpus:
    """A corpus with the scorer that fits its texts.

    Attributes:
        corpus: Has the columns `ref` and `hyp`.
        scorer: The result of `Scorer.fit_to_texts`.
        precomputed_pairs: The result of `Scorer.count_pairs` for `corpus`, if that has been called.
    """

    corpus: Corpus
    scorer: Scorer
    precomputed_pairs: TextPairs | None = None

    @cached_property
    def pairs(self) -> TextPairs:
        return self.precomputed_pairs or self.scorer.count_pairs(self.corpus.table)

    def take_rows(self, rows: Ints) -> AlignedCorpus:
        pairs = self.precomputed_pairs and self.precomputed_pairs.take_rows(rows)
        return AlignedCorpus(self.corpus.take_rows(rows), self.scorer, pairs)

    def iter_batches(self, rows: Ints | None = None) -> Iterator[AlignedBatch]:
        """Yield at least one batch, which together have `rows` (by default, all rows) in that order."""
        if rows is None and self._only_batch:
            yield self._only_batch
            return
        rows = np.arange(self.corpus.table.height) if rows is None else rows.astype(np.int64)
        yield from split_into_batches(self.corpus, self.pairs, self.scorer, rows)

    @cached_property
    def _only_batch(self) -> AlignedBatch | None:
        """The batch of all rows if they fit in one. It is retained, so that a small corpus is tokenised once."""
        batches = list(islice(self.iter_batches(np.arange(self.corpus.table.height)), 2))
        return batches[0] if len(batches) == 1 else None
