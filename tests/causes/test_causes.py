import random

import polars as pl
import pytest

import pifa
from benchmarks import shared
from tests.helpers import requires_shared_data


def classify_errors(ref, hyp, **options):
    words = pifa.score({"ref": [ref], "hyp": [hyp]}, **options).words
    return set(words["cause"].drop_nulls())


@pytest.mark.parametrize(
    ("expected_cause", "ref", "hyp"),
    [
        ("invented", "", "thank you"),
        ("invented", "see you", "see you thanks for watching everyone"),
        ("invented", "we go now", "we go " + "go " * 12 + "now"),
        ("invented", "你好世界", "你好感谢收看订阅世界"),
        ("dropped", "so we walked across that bridge today", "so today"),
        ("dropped", "hello there", ""),
        ("disfluency", "um i i think you know so", "i think so"),
        ("disfluency", "we were we were thi thinking", "we were thinking"),
        ("writing", "it is a colourful note book", "it's a colorful notebook"),
        ("number", "in 1984 we had seventeen", "in 1985 we had seventy"),
        ("name", "Then we met Okonkwo there", "then we met a conco there"),
        ("other", "the cat sat", "the bat sat"),
    ],
)
def test_errors_are_assigned_the_expected_cause(expected_cause, ref, hyp):
    assert classify_errors(ref, hyp) == {expected_cause}


def generate_transcripts(seed, row_count=60):
    rng = random.Random(seed)
    vocabulary = ["um", "the", "cat", "Ann", "5", "five", "it's", "it", "is", "note", "notebook"]

    def generate_text():
        return " ".join(rng.choices(vocabulary, k=rng.randrange(14)))

    return pl.DataFrame(
        [
            {"speaker": index % 10, "ref": generate_text(), "hyp_a": generate_text(), "hyp_b": generate_text()}
            for index in range(row_count)
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_causes_sum_to_the_rate_and_the_system_difference(seed):
    result = pifa.compare(generate_transcripts(seed))
    sums = result.causes.group_by("system", maintain_order=True).agg(pl.sum("errors", "points"))
    assert sums["errors"].to_list() == result.systems["errors"].to_list()
    assert sums["points"].to_list() == pytest.approx(result.systems["rate"].to_list())
    assert result.cause_gaps["difference"].sum() == pytest.approx(result.pairs["difference"][0])


def test_cause_option_restricts_analysis_to_one_cause():
    table = generate_transcripts(0)
    expected = pifa.score(table).causes.filter(cause="dropped")["errors"]
    assert pifa.analyze(table, factors="length", cause="dropped").systems["errors"].equals(expected)


def test_undetectable_causes_have_null_error_counts():
    causes = pifa.score({"ref": ["no capitals here"], "hyp": ["no capital here"]}).causes
    assert causes.filter(pl.col("errors").is_null())["cause"].to_list() == ["name", "reference"]


def test_substitutions_pair_the_most_similar_words():
    words = pifa.score({"ref": ["so big kitten ran"], "hyp": ["so mitten ran"]}).words
    assert words.filter(op="S").select("ref", "hyp").row(0) == ("kitten", "mitten")
    words = pifa.score({"ref": ["so kitten big ran"], "hyp": ["so mitten ran"]}).words
    assert words.filter(op="S").select("ref", "hyp").row(0) == ("kitten", "mitten")


def test_shifted_swapped_and_truncated_references_are_flagged():
    hyps = [
        "the boat left at dawn",
        "rain fell on every roof",
        "nobody saw him leave town",
        "she kept both old letters safe",
    ]
    refs = [hyps[1], hyps[1], "quite another thing was written", "she kept both"]
    result = pifa.score({"id": list("abcd"), "ref": refs, "hyp_x": hyps, "hyp_y": hyps})
    assert dict(result.suspects.select("id", "reason").rows()) == {
        "a": "shifted by a row",
        "c": "swapped",
        "d": "cut short",
    }
    assert set(result.words["cause"].drop_nulls()) == {"reference"}


@requires_shared_data
def test_rare_words_have_higher_error_rate_matching_published_value():
    rows = [line.split("\t") for line in shared.get_librispeech_path("other").read_text().splitlines()]
    refs = pl.DataFrame(
        [(utterance_id, text, rare_words) for utterance_id, text, rare_words, _ in rows],
        ["id", "ref", "terms"],
        orient="row",
    )
    options = {"hyp": shared.get_librispeech_path("other", "b1"), "speaker_from": "^([^-]+)-"}
    assert pifa.score(refs, **options).terms["rate"][0] == pytest.approx(0.3056, abs=0.003)
    factor_row = pifa.analyze(refs, factors="word_frequency,word_length", **options).factors.row(0, named=True)
    assert (factor_row["significant"], factor_row["worse"]) == (True, "once")


def test_capitalized_pronoun_is_not_a_name():
    assert classify_errors("Then Ann and I went there", "Then Ann and eye went there") == {"other"}
