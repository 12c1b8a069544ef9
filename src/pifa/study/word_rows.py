"""A table with one row per reference word, and the factors that describe words."""

from dataclasses import replace

import numpy as np
import polars as pl

from pifa.io.annotations import Annotations
from pifa.io.tables.columns import COUNT_COLUMNS, EDIT_COLUMNS
from pifa.scoring.scored import Scored
from pifa.stats import Ints

WORD_FACTORS = {
    "word_frequency": ("once", "2-9 times", "10-99 times", "100+ times"),
    "word_length": ("1-3 letters", "4-6 letters", "7-9 letters", "10+ letters"),
    "word_class": ("other", "name", "number", "filler"),
    "word_place": ("first", "middle", "last", "alone"),
}
_FREQUENCY_THRESHOLDS = (2, 10, 100)
_LENGTH_THRESHOLDS = (4, 7, 10)


def score_by_word(scored: Scored, cause: str | None) -> tuple[Scored, Ints]:
    """Return a row for each reference word, and the index of each word's utterance in `scored`.

    A word has one error if it is substituted or deleted and, given a `cause`, if that is the error's cause.
    """
    words = _tabulate_words(scored, cause)
    factors = {
        name: pl.lit(pl.Series(WORD_FACTORS[name])).gather(code) for name, code in _build_level_codes(scored).items()
    }
    edit_counts = {name: (pl.col("op") == name[0].upper()).cast(pl.Int64) for name in EDIT_COLUMNS}
    errors = (pl.col("op") != "=").cast(pl.Int64)
    word_columns = words.select(ref="word", **factors, **edit_counts, errors=errors, length=1)
    rows = words["row"].to_numpy()
    table = scored.table.drop(*COUNT_COLUMNS, "ref", "hyp")[rows].with_columns(word_columns)
    table = table.with_columns(id=pl.col("id") + "#" + words["ref_position"].cast(pl.String))
    corpus = replace(scored.corpus, table=table, annotations=Annotations())
    signature = replace(scored.require_aligned().scorer.spec, cause=cause).signature
    return Scored(corpus, f"{signature}+by-word", scored.metric), rows


def _tabulate_words(scored: Scored, cause: str | None) -> pl.DataFrame:
    """Return each shared reference token's `row`, `ref_position`, `word`, `system`, `is_tagged_name` and `op`."""
    is_counted = (pl.col("op") != "I") & (pl.col("cause") == cause if cause else True)
    tables = []
    for batch in scored.require_aligned().iter_batches():
        tokens = batch.shared_tokens
        batch_errors = scored.diagnosis.select_errors(batch.rows).filter(is_counted)
        path_starts = batch.alignment.ref.starts[batch_errors["row"].to_numpy() - batch.rows[0]]
        token_indices = batch.shared_indices[path_starts + batch_errors["ref_position"].to_numpy()]
        operations = np.full(len(tokens.flat) + 1, "=")  # the last element receives the errors at index -1
        operations[token_indices] = batch_errors["op"].to_numpy()
        words = {
            "row": batch.rows[tokens.rows],
            "ref_position": np.arange(len(tokens.flat)) - tokens.starts[tokens.rows],
            "word": tokens.flat,
            "system": batch.table["system"].gather(tokens.rows),
            "is_tagged_name": batch.name_mask,
            "op": operations[:-1],
        }
        tables.append(pl.DataFrame(words))
    return pl.concat(tables)


def _build_level_codes(scored: Scored) -> dict[str, pl.Expr]:
    """Return, for each of `WORD_FACTORS`, the expression of a word's level index."""
    vocabulary = scored.diagnosis.vocabulary
    word = pl.col("word")
    frequency = pl.len().over("system", "word")
    is_name = pl.col("is_tagged_name")
    if not vocabulary.has_hypothesis_names:
        is_name |= vocabulary.is_name(word)
    is_first = pl.col("ref_position") == 0
    is_last = pl.col("row").is_last_distinct()
    return {
        "word_frequency": pl.sum_horizontal(frequency >= threshold for threshold in _FREQUENCY_THRESHOLDS),
        "word_length": pl.sum_horizontal(word.str.len_chars() >= threshold for threshold in _LENGTH_THRESHOLDS),
        "word_class": pl.when(vocabulary.is_filler(word))
        .then(3)
        .when(vocabulary.is_number(word))
        .then(2)
        .when(is_name)
        .then(1)
        .otherwise(0),
        "word_place": pl.when(is_first & is_last).then(3).when(is_first).then(0).when(is_last).then(2).otherwise(1),
    }
