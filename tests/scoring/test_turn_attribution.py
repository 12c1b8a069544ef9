"""Which turn of a recording gets each error, and which turns overlap."""

import json

import pytest

import pifa
from tests.helpers import get_totals, write_file

TURNS = "call 1 ann 0 3 we ship on friday\ncall 1 bob 3 6 nobody has really tested it\n"


def test_overlap_is_yes_only_for_turns_that_share_time():
    reference_path = write_file("ref.stm", f"{TURNS}call 1 ann 5 7 that is true\ncall 1 bob 8 9 right\n")
    utterances = pifa.score(reference_path, hyp=reference_path.copy("hyp.stm")).utterances
    assert utterances["overlap"].to_list() == ["no", "yes", "yes", "no"]


@pytest.mark.parametrize("suffix", ["json", "ctm"])
def test_words_in_an_ignored_segment_are_not_scored(suffix):
    reference = f"{TURNS}call 1 gap 6 9 IGNORE_TIME_SEGMENT_IN_SCORING\ncall 1 ann 9 11 then monday\n"
    words_by_start = {0: "we ship on friday", 3: "nobody has really tested it", 6: "some music plays", 9: "then monday"}
    words = [
        {"word": word, "start": start + index / 2, "end": start + (index + 1) / 2}
        for start, text in words_by_start.items()
        for index, word in enumerate(text.split())
    ]
    contents = {
        "json": json.dumps({"text": " ".join(words_by_start.values()), "words": words}),
        "ctm": "".join(f"call 1 {word['start']} 0.5 {word['word']}\n" for word in words),
    }
    result = pifa.score(write_file("ref.stm", reference), hyp=write_file(f"call.{suffix}", contents[suffix]))
    assert get_totals(result) == (0, 11)


@pytest.mark.parametrize(
    ("hypothesis", "expected_errors"),
    [
        pytest.param("we ship on friday morning nobody has really tested it", [1, 0], id="after-the-first-turn"),
        pytest.param("we ship on fry day nobody has really tested it", [2, 0], id="split-last-word"),
        pytest.param("we ship on friday no body has really tested it", [0, 2], id="split-first-word"),
        pytest.param("we ship on friday really nobody has tested it", [0, 2], id="word-moved-within-the-second-turn"),
        pytest.param("so we ship on friday nobody has really tested it yet", [1, 1], id="both-ends"),
    ],
)
def test_insertion_at_a_turn_boundary_goes_to_the_turn_that_explains_it(hypothesis, expected_errors):
    hypothesis_path = write_file("call.srt", f"1\n00:00:00,000 --> 00:00:06,000\n{hypothesis}\n")
    result = pifa.score(write_file("ref.stm", TURNS), hyp=hypothesis_path)
    assert result.utterances["errors"].to_list() == expected_errors
