"""All aligners use the cost function and the tie rule of `pifa.alignment.costs`."""

import random
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import pifa
from pifa.alignment import pairwise, streams
from pifa.alignment.beam_search import search_streams
from pifa.alignment.costs import EDIT_WEIGHTS, ERROR_COST, SUBSTITUTION_COST, TIE_ORDER, count_common_prefix
from pifa.alignment.counts import count_edits
from pifa.alignment.lattice import align_lattices, build_lattice
from pifa.alignment.orc_assignment import assign_turns_to_streams
from pifa.alignment.streams import Stream, align_streams, compute_timed_editops
from pifa.io.parsing import markup
from tests.helpers import write_file

CODE_LISTS = st.lists(st.integers(0, 2), max_size=12)
SHORT_CODE_LISTS = st.lists(st.integers(0, 2), min_size=1, max_size=5)


def compute_cost(ref, hyp):
    return Levenshtein.distance(ref, hyp, weights=EDIT_WEIGHTS)


def compute_expected_editops(ref, hyp):
    """Apply the documented rule literally."""
    start = count_common_prefix(ref, hyp)
    editops = []
    i, j = len(ref), len(hyp)
    while (i, j) != (start, start):
        is_hit = min(i, j) > start and ref[i - 1] == hyp[j - 1]
        steps = {
            "=": (None, i - 1, j - 1, 0 if is_hit else np.inf),
            "S": ("replace", i - 1, j - 1, SUBSTITUTION_COST),
            "D": ("delete", i - 1, j, ERROR_COST),
            "I": ("insert", i, j - 1, ERROR_COST),
        }
        tag, i, j = next(
            (tag, from_i, from_j)
            for tag, from_i, from_j, cost in map(steps.get, TIE_ORDER)
            if min(from_i, from_j) >= start
            and compute_cost(ref[:from_i], hyp[:from_j]) + cost == compute_cost(ref[:i], hyp[:j])
        )
        if tag:
            editops.append((tag, i, j))
    return editops[::-1]


def create_untimed_stream(codes):
    limits = np.full(len(codes), np.inf)
    return Stream(np.array(codes, np.int64), -limits, limits, np.zeros(len(codes), bool))


def count_hits_and_pairs(pairs, refs, hyp):
    return sum(refs[pair.stream_index][pair.position] == hyp[pair.hyp_index] for pair in pairs), len(pairs)


@given(CODE_LISTS, CODE_LISTS)
def test_pairwise_banded_and_timed_aligners_return_the_same_edits(ref, hyp):
    expected = compute_expected_editops(ref, hyp)
    tag_counts = Counter(tag for tag, _, _ in expected)
    assert pairwise.compute_editops(ref, hyp) == expected
    assert pairwise._compute_banded_editops(ref, hyp, tag_counts["delete"]) == expected
    assert compute_timed_editops(create_untimed_stream(ref), np.array(hyp, np.int64), np.zeros(len(hyp))) == expected
    counts = count_edits(*(pl.Series([" ".join(map(str, codes))]) for codes in (ref, hyp)), "word")
    assert counts.row(0)[1:4] == (tag_counts["replace"], tag_counts["delete"], tag_counts["insert"])


@given(SHORT_CODE_LISTS, SHORT_CODE_LISTS, CODE_LISTS)
def test_lattice_aligner_selects_the_alternative_with_the_lowest_pairwise_cost(first, second, hyp):
    first, second, hyp = (list(map(str, codes)) for codes in (first, second, hyp))
    ref_lattice = build_lattice([markup.OPEN, *first, markup.OR, *second, markup.CLOSE])
    paths = align_lattices(ref_lattice, build_lattice(hyp))
    assert compute_cost(*paths) == min(compute_cost(first, hyp), compute_cost(second, hyp))


@given(SHORT_CODE_LISTS, SHORT_CODE_LISTS, SHORT_CODE_LISTS)
def test_beam_search_equals_exact_alignment_on_short_streams(first, second, hyp):
    refs = [first, second]
    arguments = (list(map(create_untimed_stream, refs)), np.array(hyp), np.zeros(len(hyp)))
    pairs = search_streams(*arguments, np.zeros(len(first + second)))
    assert count_hits_and_pairs(pairs, refs, hyp) == count_hits_and_pairs(align_streams(*arguments), refs, hyp)


@given(st.lists(SHORT_CODE_LISTS, min_size=1, max_size=4), SHORT_CODE_LISTS, SHORT_CODE_LISTS)
def test_orc_assignment_has_the_lowest_pairwise_cost(turns, first, second):
    def compute_total_cost(assignments):
        return sum(
            compute_cost([code for turn, own in zip(turns, assignments) if own == index for code in turn], stream)
            for index, stream in enumerate([first, second])
        )

    assignments = assign_turns_to_streams(list(map(np.array, turns)), [np.array(first), np.array(second)])
    assert compute_total_cost(assignments) == min(map(compute_total_cost, np.ndindex(*[2] * len(turns))))


def test_recomputing_tables_from_checkpoints_changes_no_pair(monkeypatch):
    rng = np.random.default_rng(0)
    times = np.arange(80.0)
    ref_streams = [Stream(rng.integers(4, size=80), times - 5, times + 5, rng.random(80) < 0.1) for _ in range(2)]
    arguments = (ref_streams, rng.integers(4, size=160), np.arange(160) / 2)
    expected = align_streams(*arguments)
    monkeypatch.setattr(streams, "_MAX_STORED_CELLS", 500)
    assert align_streams(*arguments) == expected


@pytest.mark.parametrize("seed", range(5))
def test_all_metrics_report_the_same_edit_counts_for_one_speaker(seed):
    rng = random.Random(seed)
    ref, hyp = (rng.choices(["aa", "bb", "cc", "dd"], k=rng.randint(20, 30)) for _ in range(2))
    write_file("ref.stm", f"m 1 ann 0 2 {' '.join(ref[:10])}\nm 1 ann 2 4 {' '.join(ref[10:])}\n")
    write_file("hyp.stm", f"m 1 bob 0 4 {' '.join(hyp)}\n")
    expected = count_edits(pl.Series([" ".join(ref)]), pl.Series([" ".join(hyp)]), "word").row(0)[1:4]
    for metric in ("wer", "cpwer", "tcpwer", "orcwer"):
        turns = pifa.score("ref.stm", hyp="hyp.stm", metric=metric).utterances
        assert turns.select("substitutions", "deletions", "insertions").sum().row(0) == expected
