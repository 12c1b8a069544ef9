"""Law 2: each word of a file is scored once, or is counted in `inputs` with the reason for its exclusion."""

import shutil
from dataclasses import replace
from functools import partial

import pytest

import pifa
from tests.helpers import write_file
from tests.laws import writers
from tests.laws.marks import expect_violation, mark_violations
from tests.laws.transcripts import count_words, generate_turns, inject_errors, shift_times
from tests.laws.writers import RECORDING_WRITERS, WRITERS, write_inputs, write_recordings, write_stm


def list_words(turns):
    return sorted(word.text for turn in turns for word in turn.words)


def list_scored_words(result, side):
    return sorted(result.words[side].drop_nulls())


@pytest.mark.parametrize("writer_name", WRITERS)
def test_each_word_is_scored_once(writer_name):
    reference_turns = generate_turns(seed=writer_name, overlap_depth=2)
    hypothesis_turns, _ = inject_errors(reference_turns, seed=0)
    result = pifa.score(**write_inputs(writer_name, "both", reference_turns, hypothesis_turns), language="en")
    assert list_scored_words(result, "ref") == list_words(reference_turns)
    assert list_scored_words(result, "hyp") == list_words(hypothesis_turns)


def write_srt_with_blank_lines(turns):
    write_recordings(turns, "hyp", ".srt", partial(writers.format_srt, template="\n{turn.text}"))
    return turns


def write_srt_with_repeated_line(turns):
    """Start the second cue with the text of the first, which a speaker repeats."""
    first, second, *other_turns = turns
    content = writers.format_srt(turns).replace(second.text, f"{first.text}\n{second.text}")
    write_file(f"hyp/{first.recording}.srt", content)
    return [first, first, second, *other_turns]


def write_hidden_directory(turns):
    RECORDING_WRITERS["text"].write(turns, "hyp")
    write_file("hyp/.ipynb_checkpoints/call0-checkpoint.txt", writers.format_text(turns))
    return turns


def write_textgrid_with_speaker_named_phone(turns):
    RECORDING_WRITERS["textgrid"].write([replace(turns[0], speaker="Phone"), *turns[1:]], "hyp")
    return turns


def write_textgrid_with_identical_tiers(turns):
    [repetition] = shift_times(turns[:1], 60)
    turns = [turns[0], replace(repetition, speaker="bob")]
    RECORDING_WRITERS["textgrid"].write(turns, "hyp")
    return turns


def write_two_formats_of_one_recording(turns):
    RECORDING_WRITERS["srt"].write(turns, "hyp")
    RECORDING_WRITERS["vtt"].write(turns, "hyp")
    return turns


# Each function writes the directory `hyp`, and returns the turns whose words must be scored.
LAYOUT_WRITERS = {
    "blank-line-in-cue": write_srt_with_blank_lines,
    "repeated-line": write_srt_with_repeated_line,
    "hidden-directory": write_hidden_directory,
    "speaker-named-phone": write_textgrid_with_speaker_named_phone,
    "identical-tiers": write_textgrid_with_identical_tiers,
    "two-formats": write_two_formats_of_one_recording,
}
LAYOUT_VIOLATIONS = {
    "blank-line-in-cue": "The text after a blank line in a cue is dropped.",
    "repeated-line": "A repeated line is dropped as if the captions were roll-up captions.",
    "hidden-directory": "Files in a hidden directory are scored.",
    "speaker-named-phone": "A speaker's tier named 'Phone' is dropped as a tier of phonemes.",
    "identical-tiers": "A tier that repeats another tier's words at other times is dropped.",
}


@pytest.mark.parametrize("layout", mark_violations(LAYOUT_WRITERS, LAYOUT_VIOLATIONS))
def test_no_word_is_dropped_or_duplicated(layout):
    expected_turns = LAYOUT_WRITERS[layout](generate_turns(seed=layout, recording_count=1))
    shutil.copytree("hyp", "ref")
    result = pifa.score("ref", hyp="hyp", language="en")
    assert list_scored_words(result, "ref") == list_words(expected_turns)


def write_hypothesis_without_reference(scored_turns, excluded_turn):
    return write_inputs("csv", "hyp", scored_turns, [*scored_turns, excluded_turn])


def write_comment_tier(scored_turns, excluded_turn):
    return write_inputs("textgrid", "ref", [*scored_turns, replace(excluded_turn, speaker="comments")], scored_turns)


def write_ignored_segment(scored_turns, excluded_turn):
    marker = excluded_turn.words[0]._replace(text="IGNORE_TIME_SEGMENT_IN_SCORING", end=excluded_turn.end)
    reference_path = write_stm([*scored_turns, replace(excluded_turn, words=(marker,))], "ref")
    return {"data": reference_path, "hyp": writers.write_ctm([*scored_turns, excluded_turn], "hyp")}


@expect_violation("`inputs` has no `excluded_word_count` or `exclusion_reason`.")
@pytest.mark.parametrize("write_files", [write_hypothesis_without_reference, write_comment_tier, write_ignored_segment])
def test_excluded_words_are_counted_with_a_reason(write_files):
    *scored_turns, excluded_turn = generate_turns(seed=0, recording_count=1)
    result = pifa.score(**write_files(scored_turns, excluded_turn), language="en")
    assert list_scored_words(result, "ref") == list_scored_words(result, "hyp") == list_words(scored_turns)
    assert {"excluded_word_count", "exclusion_reason"} <= set(result.inputs.columns)
    assert result.inputs.drop_nulls("exclusion_reason")["excluded_word_count"].sum() == count_words([excluded_turn])
