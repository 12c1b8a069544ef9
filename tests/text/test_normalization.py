"""Default normalisation equates written forms of the same spoken words, and never equates different words."""

import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

import pifa
from pifa.text.languages import parse_language
from pifa.text.normalizers import _fold_text, normalize_basic
from pifa.text.verbalization import get_verbalizer


def count_errors(ref, hyp, **options):
    return pifa.score({"ref": [ref], "hyp": [hyp]}, **options).systems["errors"][0]


@pytest.mark.parametrize(
    ("language", "first_text", "second_text"),
    [
        ("en", "up 3.5% in 2019", "up three point five percent in twenty nineteen"),
        ("en", "it cost $2.50", "it cost two dollars and fifty cents"),
        ("en", "about $5 million on the 21st", "about five million dollars on the twenty first"),
        ("en", "1,200 men", "1200 men"),
        ("en", "$20.00 or $5M", "$20 or five million dollars"),
        ("zh", "2023年¥100", "二零二三年一百元"),
        ("de", "100 Leute", "hundert Leute"),
        ("ru", "в 2020 году", "в две тысячи двадцатом году"),
        ("de", "2.400 Straßen", "zweitausendvierhundert Strassen"),
        ("fr", "2 400 cœurs", "deux mille quatre cents coeurs"),
        ("ru", "ещё 2 книги", "еще две книги"),
        ("tr", "IŞIK İyi", "ışık iyi"),
        ("zh", "語音增長30%", "语音增长百分之三十"),
        ("ar", "كَتَبَ الوَلَدُ", "كتب الولد"),
    ],
)
def test_equivalent_spellings_match_symmetrically(language, first_text, second_text):
    assert (
        count_errors(first_text, second_text, language=language)
        == count_errors(second_text, first_text, language=language)
        == 0
    )


@pytest.mark.parametrize(
    ("ref", "hyp"),
    [("down -5%", "down 5%"), ("take .5", "take 5"), ("1.5", "15"), ("$5", "5"), ("colour", "color"), ("um so", "so")],
)
def test_different_words_remain_distinct(ref, hyp):
    assert count_errors(ref, hyp) == 1


@pytest.mark.parametrize(("ref", "hyp"), [("60, 5", "65"), ("20-30", "2030"), ("10²", "102"), ("5'10", "510")])
def test_digits_are_not_joined_into_another_number(ref, hyp):
    assert count_errors(ref, hyp) > 0
    assert count_errors(hyp, ref) > 0


@pytest.mark.parametrize("language_code", sorted(RbnfEngine.get_supported_languages())[::4])
def test_distinct_numbers_never_match(language_code):
    if not (language := parse_language(language_code)):
        pytest.skip("the CLDR root locale is not a language")
    rng = random.Random(language_code)
    numbers = [rng.randrange(10 ** rng.randint(1, 5)) for _ in range(40)]
    pairs = [
        (number, other_number)
        for number in numbers
        for other_number in (number + 1, number * 10 + 1, int(str(number)[::-1]))
        if number != other_number
    ]
    rows = [
        (str(number), form)
        for number, other_number in pairs
        for form in [str(other_number), *get_verbalizer(language).verbalize_cardinals([other_number])[:1]]
    ]
    utterances = pifa.score(pl.DataFrame(rows, ["ref", "hyp"], orient="row"), language=language_code).utterances
    assert utterances.filter(errors=0).is_empty()


def test_unknown_language_is_rejected():
    with pytest.raises(pifa.PifaError, match="not a known language"):
        count_errors("a", "a", language="klingonese")


def test_spaces_are_scored_only_with_count_spaces():
    assert count_errors("a cat", "acat", count_spaces=True) == 1
    assert count_errors("a cat", "acat", unit="char") == 0


def test_factor_spanning_scripts_is_compared_in_characters():
    texts = {
        "en": ("please close that door", "please close that doom"),
        "zh": ("请你把那边的两扇大门都关上好不好谢谢你", "请你把那边的两扇大门都关上好不好谢谢他"),
    }
    rows = [
        (f"{language_code}{index}", language_code, *pair)
        for language_code, pair in texts.items()
        for index in range(20)
    ]
    table = pl.DataFrame(rows, ["speaker", "language", "ref", "hyp"], orient="row")
    result = pifa.analyze(table, factors="language", fixed="prompt")
    assert result.levels["raw"].to_list() == pytest.approx([1 / 19] * 2)
    assert pifa.score(table).languages.select("unit", "length").rows() == [("word", 80), ("char", 380)]


def test_finding_reports_ranking_reversal_without_fillers():
    rows = [
        {
            "speaker": speaker,
            "ref": f"um uh we go to town{speaker}x",
            "hyp_tidy": f"we go to town{speaker}x",
            "hyp_literal": f"um uh we no to town{speaker}x",
        }
        for speaker in "abcdefghijkl"
    ]
    finding = pifa.compare(pl.DataFrame(rows)).findings[0]
    assert finding.startswith("literal is clearly better")
    assert "forgiven, tidy is clearly better" in finding


@given(st.lists(st.text("ab1 '’.,A<>[]你é", max_size=12) | st.text(max_size=8), min_size=1, max_size=5))
def test_basic_normalizer_fast_path_equals_full_folding(texts):
    assert normalize_basic(pl.Series(texts)).to_list() == _fold_text(pl.Series(texts)).to_list()
