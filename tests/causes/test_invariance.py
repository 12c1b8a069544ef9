"""Causes and suspects do not depend on the order or the names of systems, on row order, or on batches."""

import random
from itertools import batched, permutations

import polars as pl
import pytest

import pifa
from pifa.alignment.pairwise import Alignment
from pifa.causes import ErrorBatch, vocabulary
from pifa.causes.registry import assign_causes
from pifa.text.tokens import Tokens

WORDS = ["um", "you", "know", "i", "mean", "the", "th-", "Ann", "ann", "5", "it's", "it", "is", "note", "notebook"]


def generate_rows(seed):
    """Return 3 systems' rows for 80 utterances. The systems often tie, and some references are shifted."""
    rng = random.Random(seed)

    def generate_text():
        return " ".join(rng.choices(WORDS, k=rng.randrange(8)))

    texts = [generate_text() for _ in range(81)]
    rows = []
    for index in range(80):
        ref = rng.choice([texts[index], texts[index + 1], generate_text()])
        for system in "abc":
            hyp = rng.choice([texts[index], texts[index], generate_text()])
            rows.append({"id": f"u{index}", "system": system, "ref": ref, "hyp": hyp})
    return pl.DataFrame(rows)


@pytest.mark.parametrize("seed", range(4))
def test_causes_and_suspects_do_not_depend_on_row_order_or_system_names(seed, monkeypatch):
    monkeypatch.setattr(vocabulary, "_MAX_SAMPLE_TEXTS", 20)
    rows = generate_rows(seed)
    expected = pifa.score(rows, language="en")
    shuffled_rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    swap_names = pl.col("system").replace({"a": "c", "c": "a"})
    actual = pifa.score(shuffled_rows.with_columns(swap_names), language="en")

    def get_causes(words):
        return words.sort("system", "id", maintain_order=True)["cause"].to_list()

    assert "shifted by a row" in expected.suspects["reason"]
    assert actual.suspects.equals(expected.suspects)
    assert get_causes(actual.words.with_columns(swap_names)) == get_causes(expected.words)


@pytest.mark.parametrize("systems", list(permutations("abc")))
def test_agreeing_systems_mark_a_suspect_whichever_tied_system_is_first(systems):
    hyps = {"a": "the weather is fine today", "b": "the weather is fine today", "c": "one cat ran far away"}
    result = pifa.score({"ref": ["please open a door now"], **{f"hyp_{name}": [hyps[name]] for name in systems}})
    assert result.suspects.select("reason", "doubt").rows() == [("swapped", 5)]
    assert set(result.words["cause"]) == {"reference"}


def test_shifted_references_follow_the_natural_order_of_ids():
    hyps = ["the boat left at dawn", "nobody saw him leave town", "rain fell on every roof"]
    refs = [hyps[2], hyps[1], hyps[2]]
    result = pifa.score({"id": ["u9", "u2", "u10"], "ref": refs, "hyp_x": hyps, "hyp_y": hyps})
    assert result.suspects.select("id", "reason").rows() == [("u9", "shifted by a row")]


@pytest.mark.parametrize("batch_size", [1, 7])
def test_batches_give_the_same_causes_as_the_whole_corpus(batch_size):
    rows = generate_rows(0).head(70)
    corpus_vocabulary = vocabulary.Vocabulary(languages=["en"], names=["Ann"], fragments=["th-"])

    def compute_causes(batch):
        alignment = Alignment.from_tokens(*(Tokens.from_texts(batch[column], "word") for column in ("ref", "hyp")))
        errors = assign_causes(ErrorBatch(alignment, corpus_vocabulary), lambda: pl.Series(["en"] * batch.height))
        return errors["cause"].to_list()

    batches = [rows[list(indices)] for indices in batched(range(rows.height), batch_size, strict=True)]
    assert [cause for batch in batches for cause in compute_causes(batch)] == compute_causes(rows)


def test_discourse_marker_does_not_span_utterances():
    words = pifa.score({"ref": ["we saw you", "know the way"], "hyp": ["we saw", "the way"]}, language="en").words
    assert words["cause"].drop_nulls().to_list() == ["other", "other"]


def test_another_systems_capitals_do_not_change_the_names_in_cased_references():
    table = {"ref": ["Then Ann saw the river"], "hyp_a": ["then an saw the liver"]}
    other_systems = {"hyp_b": ["Then Ann saw the River"], "hyp_c": ["So Ann saw the River"]}
    for columns in (table, table | other_systems):
        words = pifa.score(columns).words.filter(pl.col("op") != "=")
        assert words.select("ref", "cause").rows()[:2] == [("ann", "name"), ("river", "other")]


def test_uncased_references_take_the_same_names_for_all_systems_from_the_hypotheses():
    table = {"ref": ["then ann left"], "hyp_a": ["Then Ann left"], "hyp_b": ["then an left"]}
    assert pifa.score(table).words["cause"].drop_nulls().to_list() == ["name"]


def test_one_lowercase_letter_in_uppercase_references_does_not_make_their_words_names():
    refs = ["WE SAW THE RIVER", "THEY SAW THE RIVER", "THE RIVER AND McCOY"]
    hyps = ["We saw the liver", "They saw the river", "The river and McCoy"]
    assert pifa.score({"ref": refs, "hyp": hyps}).words["cause"].drop_nulls().to_list() == ["other"]
