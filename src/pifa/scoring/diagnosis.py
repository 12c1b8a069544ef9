"""The errors of a corpus with their causes, and its suspect references."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched
from typing import NamedTuple

import numpy as np
import polars as pl

from pifa.causes import ErrorBatch
from pifa.causes.reference import attribute_reference_errors
from pifa.causes.reference_errors import count_content_errors, find_suspect_references
from pifa.causes.registry import assign_causes, find_undetectable_causes, load_cause_rules
from pifa.causes.vocabulary import Vocabulary
from pifa.io.tables.row_selection import take_rows
from pifa.parallel import Workers
from pifa.scoring.aligned_batch import AlignedBatch
from pifa.scoring.aligned_corpus import AlignedCorpus
from pifa.scoring.text_pairs import OPERATION
from pifa.stats import Ints
from pifa.text.languages import Languages
from pifa.text.tokens import Tokens, compute_offsets, expand_ranges

_MAX_CONCURRENT_BATCHES = 2  # alignment holds the GIL, so more would mostly add memory


@dataclass(frozen=True)
class Diagnosis:
    """The causes of the errors that the error counts include.

    Attributes:
        errors: In text order, each error's `row`, `op`, `ref_position`, `hyp_position`, `ref`, `hyp` and `cause`, and
            its `span_index` within that row. The strings are categorical, so an error takes 26 bytes.
        suspects: The result of `find_suspect_references`, or None for a single system.
        undetectable_causes: The causes that are undetectable in this corpus, each with its unmet requirement.
        vocabulary: The word classes of the corpus.
        ref_lengths: The number of aligned reference tokens in each row.
    """

    errors: pl.DataFrame
    suspects: pl.DataFrame | None
    undetectable_causes: dict[str, str]
    vocabulary: Vocabulary
    ref_lengths: Ints

    @classmethod
    def from_corpus(cls, aligned: AlignedCorpus) -> Diagnosis:
        table = aligned.corpus.table
        system_count = table["system"].n_unique()
        vocabulary = _build_vocabulary(aligned)
        schema = _create_error_schema()
        workers = Workers(aligned.scorer.workers.jobs)  # local, since the batches share one edit cache
        diagnose = partial(_diagnose_batch, vocabulary=vocabulary, schema=schema, counts_content=system_count > 1)
        results = [
            result
            for batches in batched(aligned.iter_batches(), _MAX_CONCURRENT_BATCHES)
            for result in workers.map(diagnose, batches, "threads")
        ]
        has_tagged_names = any(result.has_tagged_names for result in results)
        undetectable_causes = find_undetectable_causes(vocabulary, has_tagged_names, system_count)
        suspects = None
        if "reference" not in undetectable_causes:
            content_counts = pl.concat(result.content_counts for result in results)
            suspects = find_suspect_references(table, content_counts, partial(_load_tokens, aligned))
        errors = pl.concat((result.errors for result in results), rechunk=False)
        if suspects is not None and suspects.height:
            errors = attribute_reference_errors(table, errors, suspects).cast(schema)
        return cls(errors, suspects, undetectable_causes, vocabulary, aligned.pairs.counts["length"].to_numpy())

    def count_errors(self, *causes: str) -> pl.Series:
        """Return each row's number of errors with one of `causes`."""
        rows = self.errors["row"].filter(self.errors["cause"].is_in(causes)).to_numpy()
        return pl.Series("errors", np.bincount(rows, minlength=len(self.ref_lengths)))

    @cached_property
    def _row_offsets(self) -> Ints:
        return compute_offsets(np.bincount(self.errors["row"].to_numpy(), minlength=len(self.ref_lengths)))

    def select_errors(self, rows: Ints) -> pl.DataFrame:
        """Return the `errors` of `rows`."""
        starts = self._row_offsets[rows]
        return take_rows(self.errors, expand_ranges(starts, self._row_offsets[rows + 1] - starts))

    def add_causes(self, edits: pl.DataFrame) -> pl.DataFrame:
        """Add the `cause` of each of `edits`, which have a `row` in the corpus, an `op` and both positions."""
        key = ["row", "op", "ref_position", "hyp_position"]
        errors = self.select_errors(np.unique(edits["row"].to_numpy()))
        causes = errors.select(
            *(pl.col(name).cast(edits.schema[name]) for name in key), pl.col("cause").cast(pl.String)
        )
        return edits.join(causes, key, "left", maintain_order="left")


class _BatchDiagnosis(NamedTuple):
    errors: pl.DataFrame
    content_counts: pl.DataFrame
    has_tagged_names: bool


def _diagnose_batch(
    batch: AlignedBatch, vocabulary: Vocabulary, schema: pl.Schema, counts_content: bool
) -> _BatchDiagnosis:
    error_batch = ErrorBatch(batch.alignment, vocabulary, batch.map_to_path(batch.name_mask))
    errors = batch.select_counted_errors(assign_causes(error_batch, partial(_get_row_languages, batch)))
    content_counts = count_content_errors(batch.alignment, errors) if counts_content else pl.DataFrame()
    errors = errors.with_columns(span_index=pl.col("span_index") - pl.col("span_index").min().over("row"))
    errors = batch.restore_rows(batch.add_positions(errors)).select(schema.names()).cast(schema)
    return _BatchDiagnosis(errors, content_counts, bool(batch.name_mask.any()))


def _create_error_schema() -> pl.Schema:
    token = pl.Categorical(pl.Categories.random())
    return pl.Schema(
        {
            "row": pl.UInt32(),
            "op": OPERATION,
            "ref_position": pl.Int32(),
            "hyp_position": pl.Int32(),
            "ref": token,
            "hyp": token,
            "span_index": pl.UInt32(),
            "cause": pl.Enum(list(load_cause_rules())),
        }
    )


def _build_vocabulary(aligned: AlignedCorpus) -> Vocabulary:
    scorer = aligned.scorer
    languages = scorer.languages.distinct_languages if scorer.languages else []
    return Vocabulary.from_texts(
        aligned.corpus.table.lazy(),
        languages={language.base_code for language in languages},
        number_words={word for language in languages for word in scorer.get_reconciler(language).number_words},
        unit=scorer.unit or "word",
        tokenize_texts=scorer.tokenize_texts,
    )


def _get_row_languages(batch: AlignedBatch) -> pl.Series:
    codes = np.empty(batch.table.height, object)
    for language, rows in (batch.scorer.languages or Languages()).group_rows_by_language(batch.table).items():
        codes[slice(None) if rows is None else rows.to_numpy()] = language.base_code
    return pl.Series(codes, dtype=pl.String)


def _load_tokens(aligned: AlignedCorpus, rows: Ints) -> tuple[Tokens, Tokens]:
    texts = aligned.pairs.texts[rows]
    unit = aligned.scorer.unit or "word"
    return Tokens.from_texts(texts["ref"], unit), Tokens.from_texts(texts["hyp"], unit)
