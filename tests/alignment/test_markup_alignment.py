"""Scoring of sclite's markup and of merged compounds, against exhaustive search and known values."""

import random
from functools import cache
from itertools import product

import polars as pl
import pytest

import pifa
from tests.helpers import write_file

COUNT_COLUMNS = ("length", "substitutions", "deletions", "insertions")
WORDS = ("ant", "bee", "cat", "dog")


def score_trn(pairs, **options):
    """Return the utterance table for `pairs` of (reference, hypothesis) texts with markup."""
    paths = [
        write_file(f"{side}.trn", "".join(f"{text} (ann-{index})\n" for index, text in enumerate(texts)))
        for side, texts in zip(("ref", "hyp"), zip(*pairs))
    ]
    return pifa.score(paths[0], hyp=paths[1], normalize="lower", **options).utterances


@cache
def compute_min_cost(reference, hypothesis):
    """Return the lexicographically smallest (errors, substitutions, -hits) of any alignment of two tuples of words."""
    if not reference or not hypothesis:
        return len(reference) + len(hypothesis), 0, 0
    transitions = [
        ((0, 0, -1) if reference[0] == hypothesis[0] else (1, 1, 0), reference[1:], hypothesis[1:]),
        ((1, 0, 0), reference[1:], hypothesis),
        ((1, 0, 0), reference, hypothesis[1:]),
    ]
    return min(tuple(map(sum, zip(cost, compute_min_cost(*suffixes)))) for cost, *suffixes in transitions)


def generate_text(rng, choice_count, alternative_count):
    """Return a text with `choice_count` sets of alternatives, and every sequence of words that it allows."""
    choices = [[rng.choices(WORDS, k=rng.randint(0, 2)) for _ in range(alternative_count)] for _ in range(choice_count)]
    choices.insert(rng.randint(0, choice_count), [rng.choices(WORDS, k=rng.randint(1, 4))])
    spans = []
    for alternatives in choices:
        span = " / ".join(" ".join(words) or "@" for words in alternatives)
        spans.append(f"{{ {span} }}" if len(alternatives) > 1 else span)
    return " ".join(spans), {tuple(word for words in path for word in words) for path in product(*choices)}


@pytest.mark.parametrize(
    ("reference_choice_count", "hypothesis_choice_count", "alternative_count", "pair_count"),
    [(2, 0, 2, 150), (2, 1, 3, 60), (6, 0, 3, 25), (4, 2, 3, 25)],
)
def test_alternatives_give_the_minimum_cost_over_all_paths(
    reference_choice_count, hypothesis_choice_count, alternative_count, pair_count
):
    rng = random.Random(reference_choice_count)
    pairs = []
    expected_costs = []
    for _ in range(pair_count):
        reference, reference_paths = generate_text(rng, reference_choice_count, alternative_count)
        hypothesis, hypothesis_paths = generate_text(rng, hypothesis_choice_count, alternative_count)
        pairs.append((reference, hypothesis))
        expected_costs.append(min(compute_min_cost(*paths) for paths in product(reference_paths, hypothesis_paths)))
    compute_min_cost.cache_clear()
    negative_hits = pl.col("substitutions") + pl.col("deletions") - pl.col("length")
    assert score_trn(pairs).select("errors", "substitutions", hits=negative_hits).rows() == expected_costs


# Each reference and hypothesis, with the expected length, substitutions, deletions and insertions.
MARKUP_CASES = [
    ("a { b / c { d / e } } f", "a c e f", (4, 0, 0, 0)),
    ("{ a b c d e f / a b c x }", "a b c x", (4, 0, 0, 0)),
    ("a { b / @ }", "a", (1, 0, 0, 0)),
    ("a { @ / b }", "a b", (2, 0, 0, 0)),
    ("a (uh) b", "a uh b", (3, 0, 0, 0)),
    ("a (uh) b", "a b", (3, 0, 0, 0)),
    ("a (uh) b", "a", (3, 0, 1, 0)),
    ("a (uh) b", "a um b", (3, 0, 0, 1)),
    ("a b", "a (uh) b", (2, 0, 0, 0)),
    ("a wor- b", "a world b", (3, 0, 0, 0)),
    ("a wor- b", "a sword b", (3, 1, 0, 0)),
    ("a wor- b", "a b", (3, 0, 1, 0)),
    ("a -ing b", "a going b", (3, 0, 0, 0)),
    ("a -ing b", "a ingot b", (3, 1, 0, 0)),
    ("a world b", "a wor- b", (3, 0, 0, 0)),
    ("a (wor-) b", "a b", (3, 0, 0, 0)),
    ("a (wor-) b", "a world b", (3, 0, 0, 0)),
    ("(uh) a b", "b c", (3, 0, 1, 1)),
]


def test_markup_gives_the_expected_counts():
    counts = score_trn(case[:2] for case in MARKUP_CASES).select(COUNT_COLUMNS).rows()
    assert [(*case[:2], row) for case, row in zip(MARKUP_CASES, counts)] == MARKUP_CASES


@pytest.mark.parametrize("padding_length", [1, 30])
def test_counts_of_a_long_text_equal_the_sum_over_its_spans(padding_length):
    reference_spans = []
    hypothesis_spans = []
    for index, (reference, hypothesis, _) in enumerate(MARKUP_CASES):
        padding = " ".join(f"word{index}x{offset}" for offset in range(padding_length + 4))
        reference_spans += [padding, reference]
        hypothesis_spans += [padding, hypothesis]
    length, *edit_counts = map(sum, zip(*(counts for _, _, counts in MARKUP_CASES)))
    expected_counts = (length + len(MARKUP_CASES) * (padding_length + 4), *edit_counts)
    utterances = score_trn([(" ".join(reference_spans), " ".join(hypothesis_spans))])
    assert utterances.select(COUNT_COLUMNS).row(0) == expected_counts


def test_alternatives_at_both_ends_of_a_long_text_are_honoured():
    padding = " ".join(f"word{index}" for index in range(40))
    reference = f"{{ @ / so }} {padding} {{ a b c / d }} {padding} {{ @ / yes }}"
    utterances = score_trn([(reference, f"so {padding} d {padding} yes"), (reference, f"{padding} a b c {padding}")])
    assert utterances.select("length", "errors").rows() == [(83, 0), (83, 0)]


@pytest.mark.parametrize(("option", "expected_errors"), [("no_optional_words", [1, 1, 0]), ("no_fragments", [0, 0, 1])])
def test_option_disables_one_kind_of_markup(option, expected_errors):
    pairs = [("a (uh) b", "a b"), ("a (uh) b", "a uh b"), ("a wor- b", "a world b")]
    assert score_trn(pairs, **{option: True})["errors"].to_list() == expected_errors


def test_merged_compounds_match_in_both_directions_and_preserve_the_reference_length():
    cases = [
        ("the white paper is late", "the whitepaper is late", (5, 0, 0, 0)),
        ("the whitepaper is late", "the white paper is late", (4, 0, 0, 0)),
        ("never the less we ship", "nevertheless we skip", (5, 1, 0, 0)),
        ("the white paper", "the whitepapers", (3, 1, 1, 0)),
        ("the paper white", "the whitepaper", (3, 1, 1, 0)),
    ]
    counts = score_trn((case[:2] for case in cases), merge_compounds=True).select(COUNT_COLUMNS).rows()
    assert counts == [expected_counts for _, _, expected_counts in cases]
