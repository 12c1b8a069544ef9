"""Detect suspect references: the two best systems agree with each other, but not with the reference."""

from collections.abc import Callable

import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from pifa.alignment.pairwise import Alignment
from pifa.causes.reference import OMISSION_REASON, TRUNCATED_REASON
from pifa.causes.registry import get_convention_causes
from pifa.io.tables.columns import get_utterance_key
from pifa.stats import Ints
from pifa.text.tokens import Tokens, TokenSequence, encode_as_characters

# Returns the aligned reference and hypothesis tokens of the rows with these indices.
type TokenLoader = Callable[[Ints], tuple[Tokens, Tokens]]

_MIN_TOKENS = 3
# Fractions of the length of the longer text.
_MIN_MISMATCH_RATE = 0.7
_MAX_AGREEMENT_DISTANCE = 0.4
_MAX_ID_DIGITS = 20
_PAIR_MINIMUM_COLUMNS = ("content_errors", "insertions", "trailing_insertions", "invented_errors", "errors", "length")


def count_content_errors(alignment: Alignment, errors: pl.DataFrame) -> pl.DataFrame:
    """Return the counts that `find_suspect_references` needs, with a row for each row of `alignment`.

    Args:
        alignment: One batch of rows.
        errors: The errors of `alignment` that count, with their `cause`.
    """
    content_errors = errors.filter(~pl.col("cause").is_in(get_convention_causes()))
    ref_ends = pl.Series(alignment.ref.starts[1:]).gather(content_errors["row"])
    is_insertion = pl.col("op") == "I"
    counts = (
        content_errors.with_columns(is_trailing=pl.col("ref_index") == ref_ends)
        .group_by("row")
        .agg(
            content_errors=pl.len(),
            insertions=is_insertion.sum(),
            trailing_insertions=(is_insertion & pl.col("is_trailing")).sum(),
            invented_errors=(pl.col("cause") == "invented").sum(),
        )
    )
    rows = pl.Series(alignment.hyp.starts).diff().slice(1).to_frame("hyp_length")
    rows = rows.with_columns(row=pl.int_range(pl.len()))
    return rows.join(counts, on="row", how="left", maintain_order="left").drop("row").fill_null(0)


def find_suspect_references(table: pl.DataFrame, counts: pl.DataFrame, load_tokens: TokenLoader) -> pl.DataFrame:
    """Return the utterance key, `reason` and `doubt` of each suspect reference, the most suspect first.

    `doubt` is the best system's error count minus its edit distance from the second-best system.

    Args:
        table: The utterance key, `system`, `length` and `errors` of all rows of at least two systems.
        counts: The concatenated results of `count_content_errors` for the rows of `table`.
        load_tokens: Called only for the candidates and their neighbours.
    """
    key = get_utterance_key(table)
    max_length = pl.max_horizontal("length", "hyp_length")
    content_errors = pl.col("content_errors")
    is_mismatched = (content_errors >= _MIN_MISMATCH_RATE * max_length) & (pl.col("insertions") < 0.8 * content_errors)
    is_incomplete = pl.max_horizontal("invented_errors", "trailing_insertions") >= _MIN_TOKENS
    pairs = _pair_best_systems(table, counts).filter(is_mismatched | is_incomplete)

    _, hyps = _encode_rows(pl.concat([pairs["row"], pairs["row_second"]]), load_tokens)
    best_hyps = [hyps[row] for row in pairs["row"]]
    second_hyps = [hyps[row] for row in pairs["row_second"]]
    hyp_distances = pl.Series(process.cpdist(best_hyps, second_hyps, scorer=Levenshtein.distance), dtype=pl.Int64)
    pairs = pairs.with_columns(doubt=pl.col("errors").cast(pl.Int64) - hyp_distances).filter(
        hyp_distances <= _MAX_AGREEMENT_DISTANCE * pairs["hyp_length"], pl.col("doubt") >= _MIN_TOKENS - 1
    )

    shifted_rows = _find_shifted_rows(table, pairs.filter(is_mismatched)["row"], load_tokens)
    reason = (
        pl.when(is_mismatched & pl.col("row").is_in(shifted_rows))
        .then(pl.lit("shifted by a row"))
        .when(is_mismatched)
        .then(pl.lit("swapped"))
        .when(2 * pl.col("trailing_insertions") >= pl.col("insertions"))
        .then(pl.lit(TRUNCATED_REASON))
        .otherwise(pl.lit(OMISSION_REASON))
    )
    pairs = pairs.with_columns(reason=reason, score=pl.col("doubt") / (max_length + 5).sqrt())
    # Of an utterance's tied pairs, keep the one with the highest score.
    ranked_pairs = pairs.sort(-pl.col("score"), *key, "doubt", is_mismatched, "reason")
    return ranked_pairs.unique(key, keep="first", maintain_order=True).select(*key, "reason", "doubt")


def _pair_best_systems(table: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
    """Return `row` and `row_second` of each utterance's two best systems, with the minimum of their counts.

    Systems rank by their errors in the utterance, then by their overall error rate. If those tie too, every tied pair
    is returned, so that the order and the names of the systems have no effect.
    """
    key = get_utterance_key(table)
    system_rate = (pl.sum("errors") / pl.sum("length")).over("system")
    rows = table.select(*key, "length", "errors", system_rate=system_rate, row=pl.int_range(pl.len())).hstack(counts)
    rows = rows.filter(pl.col("hyp_length") >= _MIN_TOKENS)
    rows = rows.with_columns(rank=pl.col("errors") * pl.len().cast(pl.Int64) + pl.col("system_rate").rank("dense"))
    rows = rows.filter((pl.col("content_errors") > 0).any().over(key))
    rows = rows.with_columns(pl.col("rank").rank("min").over(key))
    pairs = rows.filter(rank=1).join(rows.filter(pl.col("rank") <= 2), on=key, suffix="_second", nulls_equal=True)
    return pairs.filter(pl.col("row") != pl.col("row_second")).select(
        *key,
        "row",
        "row_second",
        *(pl.min_horizontal(column, f"{column}_second") for column in _PAIR_MINIMUM_COLUMNS),
        pl.max_horizontal("hyp_length", "hyp_length_second"),
    )


def _encode_rows(
    rows: pl.Series, load_tokens: TokenLoader
) -> tuple[dict[int, TokenSequence], dict[int, TokenSequence]]:
    """Return the encoded references and hypotheses of `rows`, by row index."""
    if rows.is_empty():
        return {}, {}
    rows = rows.unique().sort()
    refs, hyps = encode_as_characters(*load_tokens(rows.to_numpy()))
    return dict(zip(rows, refs)), dict(zip(rows, hyps))


def _find_shifted_rows(table: pl.DataFrame, rows: pl.Series, load_tokens: TokenLoader) -> list[int]:
    """Return those of `rows` whose hypothesis matches an adjacent row's reference, or the reverse."""
    if rows.is_empty():
        return []
    pairs = _pair_adjacent_rows(table).filter(pl.col("row").is_in(rows.implode()))
    refs, hyps = _encode_rows(pl.concat([pairs["row"], pairs["adjacent_row"]]), load_tokens)
    return [
        row
        for row, adjacent_row in pairs.iter_rows()
        if Levenshtein.normalized_distance(hyps[row], refs[adjacent_row]) < _MAX_AGREEMENT_DISTANCE
        or Levenshtein.normalized_distance(refs[row], hyps[adjacent_row]) < _MAX_AGREEMENT_DISTANCE
    ]


def _pair_adjacent_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Return each `row` and `adjacent_row` of one system and condition, in the natural order of ids (u9 before u10)."""
    group_columns = ["system", *(column for column in get_utterance_key(table) if column != "id")]
    ids = table["id"].unique()
    zero_padded_ids = ids.cast(pl.String).str.replace_all("[0-9]+", "0" * _MAX_ID_DIGITS + "${0}")
    sort_keys = zero_padded_ids.str.replace_all(f"0*([0-9]{{{_MAX_ID_DIGITS}}})", "${1}")
    sorted_ids = ids.to_frame().sort(sort_keys, "id")
    rows = table.select(*group_columns, "id", row=pl.int_range(pl.len()))
    rows = sorted_ids.join(rows, on="id", maintain_order="left")
    pairs = [rows.select("row", adjacent_row=pl.col("row").shift(step).over(group_columns)) for step in (1, -1)]
    return pl.concat(pairs).drop_nulls()
