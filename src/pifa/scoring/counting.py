"""The word-level counts of each row of a corpus."""

from dataclasses import replace

import numpy as np
import polars as pl

from pifa.errors import PifaError
from pifa.io.corpus import Corpus
from pifa.io.parsing.text_file import MAX_TEXT_LENGTH
from pifa.io.tables.columns import COUNT_COLUMNS, EDIT_COLUMNS, SPEAKER_AGNOSTIC_ERRORS_COLUMN
from pifa.scoring.aligned_corpus import AlignedCorpus
from pifa.scoring.scorer import Scorer


def count_corpus(corpus: Corpus, scorer: Scorer) -> AlignedCorpus:
    """Add the count columns to `corpus`, replacing any that it has.

    Args:
        corpus: Has the columns `ref` and `hyp`. Of several references, `ref` becomes the one with the fewest errors.
        scorer: The result of `Scorer.fit_to_texts`.
    """
    table = corpus.table.drop(*COUNT_COLUMNS, SPEAKER_AGNOSTIC_ERRORS_COLUMN, strict=False)
    table = table.with_columns(pl.col("ref", "hyp").fill_null(""))
    for texts in (table["ref"], table["hyp"]):
        if (texts.filter(texts.str.len_bytes() > MAX_TEXT_LENGTH).str.len_chars() > MAX_TEXT_LENGTH).any():
            raise PifaError(f"A text has over {MAX_TEXT_LENGTH:,} characters. Split the recording.")
    if "other_refs" not in table.columns:
        return _add_counts(corpus.replace_table(table), scorer)
    refs = table.select(pl.concat_list("ref", pl.col("other_refs").fill_null([]))).with_row_index("row").explode("ref")
    candidates = corpus.replace_table(table.drop("other_refs")).take_rows(refs["row"].to_numpy())
    aligned = _add_counts(candidates.replace_table(candidates.table.with_columns(refs["ref"])), scorer)
    ranked_refs = refs.with_row_index("candidate").hstack(aligned.corpus.table.select(COUNT_COLUMNS))
    ranked_refs = ranked_refs.sort("row", "errors", "substitutions", -pl.col("length"), "ref")
    return aligned.take_rows(ranked_refs.unique("row", keep="first", maintain_order=True)["candidate"].to_numpy())


def score_table(table: pl.DataFrame, scorer: Scorer) -> pl.DataFrame:
    """Return `table` with its count columns."""
    return count_corpus(Corpus(table), scorer).corpus.table


def count_operations(edits: pl.DataFrame, row_count: int) -> pl.DataFrame:
    """Return each row's edit counts and `errors`, given the `row` and `op` of each of `edits`."""
    counts = {
        name: np.bincount(edits["row"].filter(edits["op"] == name[0].upper()).to_numpy(), minlength=row_count)
        for name in EDIT_COLUMNS
    }
    return pl.DataFrame(counts).with_columns(errors=pl.sum_horizontal(EDIT_COLUMNS))


def _add_counts(corpus: Corpus, scorer: Scorer) -> AlignedCorpus:
    aligned = AlignedCorpus(corpus, scorer, scorer.count_pairs(corpus.table))
    counts = _count_term_errors(aligned) if scorer.terms else aligned.pairs.counts
    return replace(aligned, corpus=corpus.replace_table(corpus.table.hstack(counts)))


def _count_term_errors(aligned: AlignedCorpus) -> pl.DataFrame:
    tables = []
    for batch in aligned.iter_batches():
        row_count = batch.table.height
        lengths = pl.DataFrame({"length": np.bincount(batch.shared_tokens.rows[batch.term_mask], minlength=row_count)})
        tables.append(lengths.hstack(count_operations(batch.select_counted_errors(batch.alignment.errors), row_count)))
    return pl.concat(tables)
