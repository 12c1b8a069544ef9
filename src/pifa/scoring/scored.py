"""A corpus with its counts, and the alignments that they come from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_count
from pifa.io.corpus import Corpus
from pifa.io.tables.columns import find_column
from pifa.notes import Note
from pifa.schemas import WordRow, get_column_specs
from pifa.scoring.aligned_corpus import AlignedCorpus
from pifa.scoring.counting import count_corpus
from pifa.scoring.diagnosis import Diagnosis
from pifa.scoring.metric_info import UNKNOWN_UNIT, MetricInfo, describe_token_metric
from pifa.scoring.scorer import Scorer
from pifa.scoring.spec import DEFAULT_METRIC
from pifa.scoring.words import SourceWords
from pifa.stats import Ints


@dataclass(frozen=True)
class Scored:
    """A corpus whose table has counts or values.

    Attributes:
        corpus: The rows, with the counts of `metric`.
        spec_signature: The `ScoringSpec.signature` of the counts.
        metric: What the counts measure.
        aligned: The same rows with their alignments, or None if the counts are not those of the alignments.
    """

    corpus: Corpus
    spec_signature: str = UNKNOWN_UNIT
    metric: MetricInfo = field(default_factory=MetricInfo)
    aligned: AlignedCorpus | None = None

    @classmethod
    def from_aligned(cls, aligned: AlignedCorpus) -> Scored:
        """Wrap a corpus whose counts are those of its alignments."""
        spec = replace(aligned.scorer.spec, metric=DEFAULT_METRIC, collar=None, cause=None)
        return cls(aligned.corpus, spec.signature, describe_token_metric(str(spec.unit)), aligned)

    @classmethod
    def from_scorer(cls, corpus: Corpus, scorer: Scorer) -> Scored:
        """Wrap a `corpus` whose counts `score_table` computed with `scorer`."""
        return cls.from_aligned(AlignedCorpus(corpus, scorer))

    @property
    def table(self) -> pl.DataFrame:
        return self.corpus.table

    @property
    def unit(self) -> str:
        return self.metric.unit

    @property
    def signature(self) -> str:
        """The scoring part of a result's signature."""
        return f"normalize: {self.spec_signature} | unit: {self.unit}"

    @property
    def can_align(self) -> bool:
        """Whether the counts come from alignments of the texts, which words, causes and examples require."""
        return self.aligned is not None

    @property
    def has_terms(self) -> bool:
        """Whether `--terms` or a `terms` column defines key terms in alignable texts."""
        return self.aligned is not None and bool(self.aligned.scorer.terms or find_column(self.table, "terms"))

    @property
    def has_entities(self) -> bool:
        """Whether alignable references have entity tags."""
        return self.can_align and not self.corpus.annotations.entities.is_empty()

    def require_aligned(self) -> AlignedCorpus:
        if self.aligned is None:
            raise PifaError("There are no texts to align. With a scored table that has them, give --normalize.")
        return self.aligned

    def add_notes(self, *notes: Note) -> Scored:
        return replace(self, corpus=self.corpus.add_notes(*notes))

    def take_rows(self, rows: Ints) -> Scored:
        return replace(self, corpus=self.corpus.take_rows(rows), aligned=self.aligned and self.aligned.take_rows(rows))

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return Diagnosis.from_corpus(self.require_aligned())

    @cached_property
    def words(self) -> pl.DataFrame:
        """One row for each error and hit, with the columns of `WordRow`."""
        tables = []
        for batch in self.require_aligned().iter_batches():
            source_words = SourceWords(batch)
            pairs = source_words.build_pairs()
            pairs = pairs.with_columns(
                *batch.table.select("id", "system")[pairs["row"]],
                start=source_words.get_start_times(pairs),
                confidence=source_words.get_confidences(pairs),
            )
            pairs = self.diagnosis.add_causes(batch.restore_rows(pairs)).with_columns(
                pl.when(pl.col(side).is_not_null()).then(f"{side}_position") for side in ("ref", "hyp")
            )
            tables.append(pairs.select(list(get_column_specs(WordRow))))
        return pl.concat(tables, rechunk=False)


def has_counts_without_text(table: pl.DataFrame) -> bool:
    """Return whether a row has a positive `length` but no `ref`, as in the large tables of earlier releases."""
    return bool(((table["ref"].fill_null("") == "") & (table["length"] > 0)).any())


def score_texts(corpus: Corpus, scorer: Scorer) -> Scored:
    """Count the token errors in the `ref` and `hyp` of each row.

    Args:
        corpus: Its count columns, if any, are replaced.
        scorer: Is fitted to the texts, unless it has a unit and languages.

    >>> corpus = Corpus(pl.DataFrame({"id": "u1", "system": "a", "ref": ["a b c"], "hyp": ["a x"]}))
    >>> scored = score_texts(corpus, Scorer())
    >>> scored.metric.label, scored.table.select("errors", "length").row(0)
    ('WER', (2, 3))
    """
    table = corpus.table
    notes = []
    if "errors" in table.columns and has_counts_without_text(table):
        raise PifaError(
            "Some inputs have counts and no text, and others text and no counts. Score those first, with --out."
        )
    if (table["ref"].fill_null("") == "").all():
        message = (
            t"Every reference is blank, so these are taken for clips with no speech. If not, give --column ref=NAME."
        )
        notes.append(Note("all-blank", message))
    scorer = scorer.fit_to_texts(table.lazy())
    aligned = count_corpus(corpus, scorer)
    if phrases := scorer.find_unused_replacements(aligned.corpus.table):
        message = t"--replace: {format_count(len(phrases), 'rule'):public} never matched."
        notes.append(Note("unused-replacements", message, examples=tuple(phrases[:3])))
    return Scored.from_aligned(aligned).add_notes(*notes)
