"""Law 1: a transcript in any format and segmentation has no errors against itself; k injected errors count as k."""

import json
import random
from dataclasses import replace
from functools import partial

import pytest

import pifa
from tests.helpers import get_totals, write_file
from tests.laws import writers
from tests.laws.marks import mark_violations
from tests.laws.registries import FORMAT_NAMES, METRIC_NAMES
from tests.laws.transcripts import (
    SPEAKERS,
    WORD_DURATION,
    Turn,
    Word,
    count_words,
    generate_conversations,
    generate_turns,
    inject_errors,
    punctuate_turns,
    resegment_turns,
    shift_times,
)
from tests.laws.writers import RECORDING_WRITERS, WRITERS, write_inputs, write_recordings, write_stm

EDIT_COLUMNS = ("substitutions", "deletions", "insertions")


def get_edit_counts(result, reference_turns):
    """Return the (substitutions, deletions, insertions) of each of `reference_turns`, matched by its text."""
    counts_by_text = {row[0]: row[1:] for row in result.utterances.select("ref", *EDIT_COLUMNS).rows()}
    return [counts_by_text[turn.text] for turn in reference_turns]


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_registered_format_has_a_writer_or_a_stated_reason(format_name):
    has_writer = format_name in writers.WRITER_NAME_BY_FORMAT
    assert has_writer != (format_name in writers.REASONS_FOR_NO_WRITER)


@pytest.mark.parametrize("side", ["ref", "hyp"])
@pytest.mark.parametrize("writer_name", WRITERS)
def test_injected_errors_are_counted_in_every_format(writer_name, side):
    reference_turns = generate_turns(seed=writer_name)
    hypothesis_turns, edit_counts = inject_errors(reference_turns, seed=side)
    result = pifa.score(**write_inputs(writer_name, side, reference_turns, hypothesis_turns), language="en")
    assert WRITERS[writer_name].format_name in result.inputs["format"]
    assert get_totals(result, *EDIT_COLUMNS) == tuple(map(sum, zip(*edit_counts)))
    if side == "hyp":
        assert get_edit_counts(result, reference_turns) == edit_counts


@pytest.mark.parametrize("overlap_depth", [1, 3])
@pytest.mark.parametrize("writer_name", RECORDING_WRITERS)
def test_errors_are_assigned_to_their_turns_in_any_segmentation(writer_name, overlap_depth):
    reference_turns = generate_turns(seed=f"{writer_name}{overlap_depth}", overlap_depth=overlap_depth)
    # In an overlap, an insertion and another turn's deletion align as one substitution.
    hypothesis_turns, edit_counts = inject_errors(reference_turns, writer_name, allows_insertions=overlap_depth == 1)
    segments = resegment_turns(hypothesis_turns, seed=writer_name)
    result = pifa.score(**write_inputs(writer_name, "hyp", reference_turns, segments), language="en")
    assert list(map(sum, get_edit_counts(result, reference_turns))) == list(map(sum, edit_counts))
    assert get_totals(result, *EDIT_COLUMNS) == tuple(map(sum, zip(*edit_counts)))


@pytest.mark.parametrize("writer_name", RECORDING_WRITERS)
def test_overlapping_turns_have_no_errors_against_a_delayed_copy(writer_name):
    turns = generate_turns(seed=writer_name, turn_count=4, overlap_depth=4, word_count_range=(20, 40))
    result = pifa.score(**write_inputs(writer_name, "hyp", turns, shift_times(turns, 0.01)), language="en")
    assert get_totals(result) == (0, count_words(turns))


@pytest.mark.parametrize("writer_name", RECORDING_WRITERS)
def test_conversation_with_many_ties_has_no_errors_against_a_delayed_copy(writer_name):
    turns = generate_conversations(seed=writer_name)
    result = pifa.score(**write_inputs(writer_name, "hyp", turns, shift_times(turns, 0.01)), language="en")
    assert get_totals(result) == (0, count_words(turns))


def generate_meetings(seed, vocabulary_size, recording_count=8):
    """Return turns of three speakers, each of which starts shortly before or after the end of the previous turn."""
    rng = random.Random(seed)
    vocabulary = [word.text for turn in generate_turns(seed, turn_count=50) for word in turn.words][:vocabulary_size]
    turns = []
    for recording in (f"call{index}" for index in range(recording_count)):
        end_by_speaker = dict.fromkeys(SPEAKERS[:3], 1)
        time = 2
        for index in range(14):
            speaker = rng.choice(SPEAKERS[:3])
            time = round(max(time + rng.uniform(-1.5, 0.8), end_by_speaker[speaker]), 2)
            texts = rng.choices(vocabulary, k=rng.randint(1, 12))
            words = tuple(Word(text, time, time := round(time + WORD_DURATION, 2)) for text in texts)
            turns.append(Turn(f"{recording}-{index:04}", recording, speaker, words))
            end_by_speaker[speaker] = time
    return turns


def resegment_by_speaker(turns, seed, max_pause, split_probability):
    """Merge each speaker's words across pauses of up to `max_pause` seconds, and split them at random indices."""
    rng = random.Random(seed)
    segments = []
    for turn in sorted(turns, key=lambda turn: (turn.recording, turn.speaker, turn.start)):
        for word in turn.words:
            last = segments[-1] if segments else None
            is_same_speaker = last and (last.recording, last.speaker) == (turn.recording, turn.speaker)
            if is_same_speaker and word.start - last.end <= max_pause and rng.random() >= split_probability:
                segments[-1] = replace(last, words=(*last.words, word))
            else:
                segments.append(replace(turn, id=f"{turn.recording}-{len(segments):04}", words=(word,)))
    return sorted(segments, key=lambda segment: (segment.recording, segment.start))


MERGE_SETTINGS = [(0.3, 0.2), (5, 0.05), (1000, 0.1), (1000, 0)]


@pytest.mark.parametrize(("max_pause", "split_probability"), MERGE_SETTINGS)
@pytest.mark.parametrize(("writer_name", "delay"), [("stm", 0), ("srt", 0.4), ("vtt", -0.2)])
def test_segments_merged_across_overlaps_have_no_errors(writer_name, delay, max_pause, split_probability):
    seed = f"{writer_name}{max_pause}{split_probability}"
    turns = resegment_by_speaker(generate_meetings(seed, vocabulary_size=24), seed, 0.3, 0.2)
    segments = shift_times(resegment_by_speaker(turns, f"{seed}hyp", max_pause, split_probability), delay)
    result = pifa.score(**write_inputs(writer_name, "hyp", turns, segments), language="en")
    assert get_totals(result) == (0, count_words(turns))


@pytest.mark.parametrize(("max_pause", "split_probability"), MERGE_SETTINGS)
@pytest.mark.parametrize(("writer_name", "overlap_depth"), [("stm", 1), ("srt", 2)])
def test_errors_in_merged_segments_are_in_their_turns(writer_name, overlap_depth, max_pause, split_probability):
    seed = f"{writer_name}{max_pause}{split_probability}"
    reference_turns = generate_turns(seed, turn_count=12, overlap_depth=overlap_depth)
    hypothesis_turns, edit_counts = inject_errors(reference_turns, seed, allows_insertions=overlap_depth == 1)
    segments = resegment_by_speaker(hypothesis_turns, seed, max_pause, split_probability)
    result = pifa.score(**write_inputs(writer_name, "hyp", reference_turns, segments), language="en")
    # In an overlap, a substitution and another turn's deletion can be exchanged at equal cost.
    assert list(map(sum, get_edit_counts(result, reference_turns))) == list(map(sum, edit_counts))
    assert get_totals(result, *EDIT_COLUMNS) == tuple(map(sum, zip(*edit_counts)))


@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_every_metric_is_zero_for_a_delayed_copy(metric):
    turns = punctuate_turns(generate_turns(seed=metric, overlap_depth=3))
    result = pifa.score(**write_inputs("stm", "hyp", turns, shift_times(turns, 0.01)), metric=metric, language="en")
    errors, length = get_totals(result)
    assert errors == 0
    assert length > 0


@pytest.mark.parametrize("digit_side", ["ref", "hyp"])
@pytest.mark.parametrize("writer_name", RECORDING_WRITERS)
def test_numbers_at_turn_boundaries_equal_their_spoken_forms(writer_name, digit_side):
    spoken_forms = {
        "$25": "twenty five dollars",
        "42": "forty two",
        "7%": "seven percent",
        "1984": "nineteen eighty four",
    }
    rng = random.Random(writer_name)

    def verbalize_word(word):
        texts = spoken_forms[word.text].split()
        times = [round(word.start + (word.end - word.start) * index / len(texts), 2) for index in range(len(texts) + 1)]
        return list(map(Word, texts, times, times[1:]))

    digit_turns = []
    spoken_turns = []
    for turn in generate_turns(seed=writer_name):
        first, *middle, last = turn.words
        first = first._replace(text=rng.choice(list(spoken_forms)))
        last = last._replace(text=rng.choice(list(spoken_forms)))
        digit_turns.append(replace(turn, words=(first, *middle, last)))
        spoken_turns.append(replace(turn, words=(*verbalize_word(first), *middle, *verbalize_word(last))))
    turns_by_side = (digit_turns, spoken_turns) if digit_side == "ref" else (spoken_turns, digit_turns)
    result = pifa.score(**write_inputs(writer_name, "hyp", *turns_by_side), language="en")
    assert get_totals(result) == (0, count_words(turns_by_side[0]))


def format_elevenlabs_json(turns):
    words = [
        {"text": word.text, "start": word.start, "end": word.end, "type": "word", "speaker_id": turn.speaker}
        for turn in turns
        for word in turn.words
    ]
    return json.dumps({"language_code": "en", "text": writers.format_text(turns), "words": words})


def format_vosk_json(turns):
    words = [
        {"word": word.text, "start": word.start, "end": word.end, "conf": 1} for turn in turns for word in turn.words
    ]
    return json.dumps({"result": words, "text": writers.format_text(turns)})


def create_caption_writer(suffix, template):
    format_recording = writers.format_srt if suffix == ".srt" else writers.format_vtt
    return partial(write_recordings, suffix=suffix, format_recording=partial(format_recording, template=template))


DIALECT_WRITERS = {
    "srt-with-html-tags": create_caption_writer(".srt", "<i>{turn.text}</i>"),
    "srt-with-style-tags": create_caption_writer(".srt", r"{{\i1}}{turn.text}{{\i0}}"),
    "srt-with-numbered-speakers": create_caption_writer(".srt", "[SPEAKER_00]: {turn.text}"),
    "srt-with-whisper-cpp-speakers": create_caption_writer(".srt", "(speaker 0) {turn.text}"),
    "vtt-with-capitalized-names": create_caption_writer(".vtt", "Ann Lee: {turn.text}"),
    "vtt-with-lower-case-names": create_caption_writer(".vtt", "{turn.speaker}: {turn.text}"),
    "seglst-with-timecodes": partial(writers.write_seglst, format_time=writers.format_timecode),
    "file-names-with-language": partial(write_recordings, suffix=".en.srt", format_recording=writers.format_srt),
}
DIALECT_VIOLATIONS = {
    "srt-with-style-tags": "SubStation style tags are scored as words.",
    "srt-with-whisper-cpp-speakers": "A speaker label in parentheses is scored as words.",
    "vtt-with-lower-case-names": "A lower-case speaker label is scored as a word.",
    "seglst-with-timecodes": "SegLST times in the form H:MM:SS are rejected.",
    "file-names-with-language": "A language code in a file name becomes part of the recording's name.",
}


@pytest.mark.parametrize("dialect", mark_violations(DIALECT_WRITERS, DIALECT_VIOLATIONS))
def test_hypothesis_dialect_has_no_errors(dialect):
    turns = generate_turns(seed=dialect)
    result = pifa.score(write_stm(turns, "ref"), hyp=DIALECT_WRITERS[dialect](turns, "hyp"), language="en")
    assert get_totals(result) == (0, count_words(turns))


JSON_FORMATTERS = {
    "whisper": writers.format_whisper_json,
    "rev": writers.format_rev_json,
    "elevenlabs": format_elevenlabs_json,
    "vosk": format_vosk_json,
}
JSON_VIOLATIONS = dict.fromkeys(["elevenlabs", "vosk"], "The schema is rejected unless the file is in a directory.")


@pytest.mark.parametrize("vendor", mark_violations(JSON_FORMATTERS, JSON_VIOLATIONS))
def test_single_json_file_has_no_errors(vendor):
    turns = generate_turns(seed=vendor, recording_count=1)
    hypothesis_path = write_file("hyp.json", JSON_FORMATTERS[vendor](turns))
    result = pifa.score(write_stm(turns, "ref"), hyp=hypothesis_path, language="en")
    assert get_totals(result) == (0, count_words(turns))


TIME_FORMATTERS = {
    "seconds": float,
    "decimal-comma": lambda seconds: f"{seconds:.2f}".replace(".", ","),
    "timecode": writers.format_timecode,
}
TIME_FORMAT_VIOLATIONS = {
    "decimal-comma": "Times with a decimal comma are ignored, so the turns stay in file order.",
    "timecode": "Times in the form HH:MM:SS are ignored, so the turns stay in file order.",
}


@pytest.mark.parametrize("time_format", mark_violations(TIME_FORMATTERS, TIME_FORMAT_VIOLATIONS))
def test_reference_turns_are_ordered_by_time_in_any_time_format(time_format):
    turns = generate_turns(seed=time_format)
    turns_by_speaker = sorted(turns, key=lambda turn: turn.speaker)
    reference_path = writers.write_turn_table(turns_by_speaker, "ref", TIME_FORMATTERS[time_format])
    result = pifa.score(reference_path, hyp=RECORDING_WRITERS["srt"].write(turns, "hyp"), language="en")
    assert get_totals(result) == (0, count_words(turns))
