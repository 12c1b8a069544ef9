from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import pifa
from pifa.alignment.lattice import LatticeOptions
from pifa.scoring.spec import ScoringSpec
from pifa.scoring.stored import parse_signature
from pifa.text.languages import parse_language
from tests.helpers import get_totals, write_file

TEXTS = {"ref": ["a b", "c d"], "hyp": ["a x", "c d"]}


@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"normalizers": ("basic", "arabic")},
        {"language": parse_language("pt-BR")},
        {"counts_spaces": True, "unit": "char"},
        {"markup": LatticeOptions(optional_words=False, fragments=False, compounds=True)},
        {"aligns_overlaps": False, "metric": "tcpwer", "collar": 0.25},
        {"cause": "number"},
    ],
)
def test_signature_parses_into_its_spec(choices):
    spec = replace(ScoringSpec(unit="word"), **choices)
    stored = parse_signature(spec.signature, spec.unit)
    assert (stored.spec, stored.is_complete) == (spec, True)


@pytest.mark.parametrize("part", ["2-terms", "3-replacements#0a1b2c3d", "rules.py:clean", "function:clean#0a1b2c3d"])
def test_stored_signature_never_names_code_or_phrases(part):
    stored = parse_signature(f"basic+{part}", "word")
    assert (stored.spec, stored.is_complete) == (ScoringSpec(("basic",), "word"), False)


def test_edited_row_is_scored_again():
    pifa.score(TEXTS, out="scores.csv")
    write_file("scores.csv", Path("scores.csv").read_text().replace("a b", "a x y"))
    result = pifa.score("scores.csv")
    assert get_totals(result, "deletions", "errors", "length") == (1, 1, 5)
    assert "rescored" in result.notes["code"]


def test_reference_that_was_edited_to_silence_is_scored_again():
    pifa.score(TEXTS, out="scores.csv")
    write_file("scores.csv", Path("scores.csv").read_text().replace("a b", ""))
    assert get_totals(pifa.score("scores.csv"), "insertions", "length") == (2, 2)


def test_edited_row_is_rejected_if_the_scoring_cannot_be_repeated():
    pifa.score(TEXTS, terms=["b"], out="scores.csv")
    write_file("scores.csv", Path("scores.csv").read_text().replace("a x", "a b"))
    with pytest.raises(pifa.PifaError, match="'1' was edited after scoring"):
        pifa.score("scores.csv")
    assert get_totals(pifa.score("scores.csv", terms=["b"])) == (0, 1)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_unedited_texts_keep_their_checksums(suffix):
    texts = [" a ", "a\r\nb", "a\tb", "", "=1", "007", "1.50", "NA", 'say "hi"', "é 你好", "true"]
    pifa.score({"ref": texts, "hyp": texts[::-1]}, out=f"scores.{suffix}")
    restored = pifa.score(f"scores.{suffix}")
    assert "rescored" not in restored.notes["code"]
    assert restored.utterances.select("ref", "hyp").null_count().row(0) == (0, 0)


def test_markup_is_restored_only_in_the_texts_that_had_it():
    write_file("ref.trn", "(uh) { a / b } and/or c\\;d wor- (u1)\nplain (u2)\n")
    write_file("hyp.tsv", "id\thyp\nu1\tb and/or c;d word\nu2\tplain (laughs)\n")
    original = pifa.score("ref.trn", hyp="hyp.tsv", out="scores.csv")
    assert original.utterances["errors"].to_list() == [0, 1]
    assert pl.read_csv("scores.csv")["ref_markup"].to_list() == ["sclite", None]
    assert pifa.score("scores.csv", normalize="auto").words.equals(original.words)
