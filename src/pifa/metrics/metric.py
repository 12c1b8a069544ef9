"""The interface of a metric, and the input that it receives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import polars as pl

from pifa.io.corpus import Corpus
from pifa.io.parsing import markup
from pifa.scoring.aligned_batch import AlignedBatch
from pifa.scoring.metric_info import MetricInfo
from pifa.scoring.scored import Scored, score_texts
from pifa.scoring.scorer import SPACE_TOKEN, Scorer
from pifa.scoring.spec import ScoringSpec
from pifa.text.tokens import tokenize


@dataclass(frozen=True)
class MetricInput:
    """The rows to score, one for each utterance and system. Every series has a value for each row."""

    corpus: Corpus
    scorer: Scorer

    @cached_property
    def token_scores(self) -> Scored:
        """The rows with the counts of the default metric."""
        return score_texts(self.corpus, self.scorer)

    @property
    def raw_references(self) -> pl.Series:
        return markup.decode_markup(self.token_scores.table["ref"])

    @property
    def raw_hypotheses(self) -> pl.Series:
        return markup.decode_markup(self.token_scores.table["hyp"])

    @property
    def references(self) -> pl.Series:
        """The normalised references, with single spaces between words."""
        return self._get_normalized_texts("ref")

    @property
    def hypotheses(self) -> pl.Series:
        """The normalised hypotheses, with single spaces between words."""
        return self._get_normalized_texts("hyp")

    @property
    def lengths(self) -> pl.Series:
        """The number of tokens in each of `references`."""
        return self.token_scores.require_aligned().pairs.counts["length"]

    def iter_batches(self) -> Iterator[AlignedBatch]:
        """Yield the tokens and alignments of all rows, in order."""
        return self.token_scores.require_aligned().iter_batches()

    def _get_normalized_texts(self, column: str) -> pl.Series:
        texts = self.token_scores.require_aligned().pairs.texts[column]
        if self.scorer.spec.counts_spaces:
            return texts.str.replace_all(SPACE_TOKEN, " ", literal=True)
        return tokenize(texts, "word").list.join(" ")


class Metric(ABC):
    """A rate: the sum of each row's `errors` divided by the sum of each row's `length`.

    Attributes:
        name: The name under which the metric is registered.
        label: The name of the rate in reports.
        unit: What `length` counts, as a singular noun.
        unit_label: The plural of `unit`.
        needs_whole_recordings: If true, `compute_counts` receives every turn of each recording, before `--where`, with
            the unassigned hypothesis segments in `corpus.annotations`.
        spec: The scoring options, which include the metric's parameters.

    >>> class SentenceErrors(Metric):
    ...     name, label, unit, unit_label = "sentence", "SER", "sentence", "sentences"
    ...
    ...     def compute_counts(self, inputs):
    ...         return pl.DataFrame({"errors": inputs.references != inputs.hypotheses, "length": 1})
    """

    name: ClassVar[str]
    label: ClassVar[str]
    unit: ClassVar[str]
    unit_label: ClassVar[str]
    needs_whole_recordings: ClassVar[bool] = False

    def __init__(self, spec: ScoringSpec) -> None:
        self.spec = spec

    @classmethod
    def describe_rate(cls, token_unit: str) -> MetricInfo:
        """Return the names under which the rate is reported, if the texts' tokens are of `token_unit`."""
        return MetricInfo(cls.name, cls.label, cls.unit, cls.unit_label)

    @abstractmethod
    def compute_counts(self, inputs: MetricInput) -> pl.DataFrame:
        """Return `errors` and `length` for each row of `inputs`. They must be finite and at least 0.

        `errors` may be fractional. `substitutions`, `deletions` and `insertions` are optional.
        """
