"""Locate the terms of a term list, such as names and jargon, and select the errors on them."""

import numpy as np
import polars as pl

from pifa.io.tables.columns import find_column, find_present_columns
from pifa.stats import Mask
from pifa.text.tokens import Tokens


def parse_terms_column(table: pl.DataFrame) -> pl.DataFrame | None:
    """Return `row` and `term` from the `terms` column, which holds lists or strings such as `a; b` and `["a", "b"]`."""
    if not (column := find_column(table, "terms")):
        return None
    term_lists = table[column]
    if term_lists.dtype != pl.List:
        term_lists = term_lists.cast(pl.String).str.extract_all(r"[^,;|]+")
    terms = pl.DataFrame({"term": term_lists}).with_row_index("row").explode("term").drop_nulls()
    return terms.with_columns(pl.col("term").cast(pl.String).str.strip_chars(" []\"'"))


def find_term_occurrences(tokens: Tokens, terms: pl.DataFrame) -> pl.DataFrame:
    """Return the `start` and `size` of each occurrence of a term in `tokens`.

    Args:
        tokens: The texts to search.
        terms: Each term's token list in `units`, and optionally the only `row` that it applies to.
    """
    token_lists = terms["units"]
    keys = find_present_columns(terms, "row")
    term_phrases = terms.select(pl.col(keys).cast(pl.Int64), term=pl.col("units").list.join(" "))
    first_tokens = token_lists.list.first().drop_nulls().unique()
    candidate_starts = np.flatnonzero(tokens.flat.is_in(first_tokens.implode()).to_numpy())
    matches = [pl.DataFrame(schema={"start": pl.Int64, "size": pl.Int64})]
    for size in token_lists.list.len().unique().sort().to_list():
        starts = candidate_starts[candidate_starts + size <= tokens.starts[tokens.rows[candidate_starts] + 1]]
        if size and len(starts):
            ngram_tokens = [pl.lit(tokens.flat.gather(starts + offset)) for offset in range(size)]
            ngrams = pl.DataFrame({"start": starts, "row": tokens.rows[starts]})
            ngrams = ngrams.with_columns(term=pl.concat_str(ngram_tokens, separator=" "))
            matching_ngrams = ngrams.join(term_phrases, on=[*keys, "term"], how="semi")
            matches.append(matching_ngrams.select("start", size=pl.lit(size, pl.Int64)))
    return pl.concat(matches)


def compute_coverage_mask(tokens: Tokens, spans: pl.DataFrame) -> Mask:
    """Return whether each token is in one of `spans` (`start`, `size`), followed by one False as a sentinel."""
    depth_changes = np.zeros(len(tokens.flat) + 1, np.int64)
    np.add.at(depth_changes, spans["start"].to_numpy(), 1)
    np.add.at(depth_changes, (spans["start"] + spans["size"]).to_numpy(), -1)
    return np.cumsum(depth_changes) > 0
