"""Count substitutions, deletions and insertions for columns of normalised text."""

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from pifa.alignment.costs import EDIT_WEIGHTS, ERROR_COST, MAX_TOKENS, SUBSTITUTION_COST
from pifa.errors import PifaError
from pifa.stats import Ints
from pifa.text.tokens import Tokens, TokenSequence, Unit, count_tokens, encode_as_characters

_MAX_UNBANDED_TOKENS = 500


def count_edits(refs: pl.Series, hyps: pl.Series, unit: Unit) -> pl.DataFrame:
    """Return the `length`, `substitutions`, `deletions`, `insertions` and `errors` of each row.

    Args:
        refs: Normalised references, without nulls.
        hyps: Normalised hypotheses, one for each reference.
        unit: The kind of token to count.

    >>> count_edits(pl.Series(["a b c"]), pl.Series(["a x"]), "word").row(0)
    (3, 1, 1, 0, 2)
    """
    is_different = refs != hyps
    rows = is_different.arg_true().to_numpy()
    ref_sequences, hyp_sequences = _encode_texts(refs.filter(is_different), hyps.filter(is_different), unit)
    ref_lengths = np.zeros(len(refs), np.int64)
    ref_lengths[(~is_different).to_numpy()] = count_tokens(refs.filter(~is_different), unit)
    hyp_lengths = ref_lengths.copy()
    ref_lengths[rows] = np.fromiter(map(len, ref_sequences), np.int64, len(rows))
    hyp_lengths[rows] = np.fromiter(map(len, hyp_sequences), np.int64, len(rows))
    max_lengths = np.maximum(ref_lengths, hyp_lengths)
    if max_lengths.max(initial=0) > MAX_TOKENS:
        longest_row = int(max_lengths.argmax())
        raise PifaError(
            f"A text has {max_lengths[longest_row]:,} tokens ({refs[longest_row][:40]!r}...); "
            f"the limit is {MAX_TOKENS:,}. Split the recording."
        )
    costs = np.zeros(len(refs), np.int64)
    for index in np.flatnonzero(max_lengths[rows] > _MAX_UNBANDED_TOKENS).tolist():
        ref, hyp = ref_sequences[index], hyp_sequences[index]
        # The unweighted distance is fast, and its upper bound restricts the weighted computation to a band.
        error_count = int(cpdist([ref], [hyp], scorer=Levenshtein.distance, score_hint=len(ref) // 8)[0])
        costs[rows[index]] = _compute_costs([ref], [hyp], error_count * SUBSTITUTION_COST)[0]
        ref_sequences[index] = hyp_sequences[index] = ""
    costs[rows] += _compute_costs(ref_sequences, hyp_sequences)
    errors, substitutions = np.divmod(costs, ERROR_COST)
    deletions = (errors - substitutions + ref_lengths - hyp_lengths) // 2
    return pl.DataFrame(
        {
            "length": ref_lengths,
            "substitutions": substitutions,
            "deletions": deletions,
            "insertions": errors - substitutions - deletions,
            "errors": errors,
        }
    )


def _encode_texts(refs: pl.Series, hyps: pl.Series, unit: Unit) -> list[list[TokenSequence]]:
    if unit == "char":
        return [texts.str.replace_all(r"\s+", "").to_list() for texts in (refs, hyps)]
    return encode_as_characters(Tokens.from_texts(refs, unit), Tokens.from_texts(hyps, unit))


def _compute_costs(refs: list[TokenSequence], hyps: list[TokenSequence], max_cost: int | None = None) -> Ints:
    options = {"weights": EDIT_WEIGHTS}
    return cpdist(refs, hyps, scorer=Levenshtein.distance, scorer_kwargs=options, score_cutoff=max_cost, dtype=np.int64)
