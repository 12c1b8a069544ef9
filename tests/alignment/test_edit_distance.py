"""The optimised edit counts and alignments equal those of a naive dynamic program."""

import random
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pifa.alignment.counts import count_edits
from pifa.alignment.lattice import align_lattices, build_lattice
from pifa.alignment.pairwise import Alignment
from pifa.text.tokens import Tokens, tokenize

WORD_LISTS = st.lists(st.sampled_from(["a", "b", "c", "ab", "é", "你", "好", "𠀀", "क़"]), max_size=14)


def compute_expected_edits(ref, hyp):
    """Return (errors, substitutions, deletions, insertions), minimising errors and then substitutions."""
    previous_row = [(j, 0, 0, j) for j in range(len(hyp) + 1)]
    for i, ref_token in enumerate(ref, 1):
        current_row = [(i, 0, i, 0)]
        for j, hyp_token in enumerate(hyp):
            is_substitution = int(ref_token != hyp_token)
            moves = [
                (previous_row[j], (is_substitution, is_substitution, 0, 0)),
                (previous_row[j + 1], (1, 0, 1, 0)),
                (current_row[j], (1, 0, 0, 1)),
            ]
            current_row.append(min(tuple(map(sum, zip(counts, increment))) for counts, increment in moves))
        previous_row = current_row
    return previous_row[-1]


def assert_alignment_is_optimal(ref, hyp, deletions=None):
    token_sequences = (Tokens.from_texts(pl.Series([" ".join(tokens)]), "word") for tokens in (ref, hyp))
    columns = Alignment.from_tokens(*token_sequences, [deletions]).get_aligned_pairs()
    op_counts = Counter(columns["op"])
    assert (
        op_counts["S"] + op_counts["D"] + op_counts["I"],
        op_counts["S"],
        op_counts["D"],
        op_counts["I"],
    ) == compute_expected_edits(ref, hyp)
    assert (columns["ref"].drop_nulls().to_list(), columns["hyp"].drop_nulls().to_list()) == (ref, hyp)
    assert (columns["ref"].eq_missing(columns["hyp"]) == (columns["op"] == "=")).all()


def assert_counts_are_optimal(refs, hyps, unit):
    refs, hyps = pl.Series(refs), pl.Series(hyps)
    pairs = list(zip(tokenize(refs, unit).to_list(), tokenize(hyps, unit).to_list()))
    counts = count_edits(refs, hyps, unit)
    assert counts.select("errors", "substitutions", "deletions", "insertions").rows() == [
        compute_expected_edits(*pair) for pair in pairs
    ]
    assert counts["length"].to_list() == [len(ref) for ref, _ in pairs]


@pytest.mark.parametrize("unit", ["word", "char", "mixed"])
@given(st.lists(st.tuples(WORD_LISTS, WORD_LISTS), min_size=1, max_size=4), st.sampled_from([" ", "", "\t ", "\u3000"]))
def test_edit_counts_equal_naive_implementation(unit, pairs, separator):
    assert_counts_are_optimal([separator.join(ref) for ref, _ in pairs], [" ".join(hyp) for _, hyp in pairs], unit)


@pytest.mark.parametrize("unit", ["word", "char", "mixed"])
@given(st.text(max_size=20), st.text(max_size=20))
def test_edit_counts_equal_naive_implementation_on_arbitrary_unicode(unit, ref, hyp):
    assert_counts_are_optimal([ref], [hyp + ref[:10]], unit)


@pytest.mark.parametrize("seed", range(6))
def test_edit_counts_are_exact_beyond_the_initial_band(seed):
    rng = random.Random(seed)
    ref = [str(rng.randrange([3, 40, 4000][seed % 3])) for _ in range(rng.randrange(480, 580))]
    shift = [10, 170][seed // 3]
    hyp = [word if rng.random() > 0.15 else "x" for word in ref[shift:] if rng.random() > 0.05] + ["y"] * shift
    assert_counts_are_optimal([" ".join(ref)], [" ".join(hyp)], "word")


@given(WORD_LISTS, WORD_LISTS)
def test_alignment_preserves_both_texts_and_matches_edit_counts(ref, hyp):
    assert_alignment_is_optimal(ref, hyp)
    assert align_lattices(*(build_lattice(tokens) for tokens in (ref, hyp))) == (ref, hyp)


@pytest.mark.parametrize("seed", range(3))
def test_long_alignment_matches_edit_counts(seed):
    rng = random.Random(seed)
    ref = [str(rng.randrange([2, 4, 400][seed])) for _ in range(560)]
    hyp = [word if rng.random() > 0.2 else str(rng.randrange(3)) for word in ref[30:] if rng.random() > 0.1] + ref[:40]
    assert_alignment_is_optimal(ref, hyp, compute_expected_edits(ref, hyp)[2])
