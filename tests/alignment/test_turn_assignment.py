"""A transcript has no errors against itself however it is segmented, and planted errors are found in their turns."""

import random
from itertools import pairwise, product
from string import ascii_lowercase
from typing import NamedTuple

import pytest

import pifa
from benchmarks.shared import MEETINGS_DIRECTORY
from tests.helpers import get_totals, requires_shared_data, write_file

VOCABULARY = ["zq" + "".join(letters) for letters in product(ascii_lowercase, repeat=3)]
FORMATS = ["stm", "ctm", "srt", "txt"]


class Word(NamedTuple):
    text: str
    start: float
    end: float


class Turn(NamedTuple):
    speaker: str
    words: list[Word]


def generate_meeting(rng, speaker_count, vocabulary_size=None):
    """Return turns in time order, in sections with up to `speaker_count` speakers. By default no word is repeated."""
    texts = rng.choices(VOCABULARY[:vocabulary_size], k=5000) if vocabulary_size else rng.sample(VOCABULARY, 5000)
    turns = []
    section_start = 1.0
    for _ in range(4):
        for speaker in rng.sample(range(speaker_count), rng.choice([1, speaker_count, speaker_count])):
            time = section_start
            for _ in range(rng.randint(1, 2)):
                time += rng.uniform(0.3, 3)
                words = []
                for _ in range(rng.choice([2, 5, 12, 25])):
                    words.append(Word(texts.pop(), time, time := time + rng.uniform(0.2, 0.5)))
                turns.append(Turn(f"person{speaker}", words))
        section_start = max(turn.words[-1].end for turn in turns)
    return sorted(turns, key=lambda turn: turn.words[0].start)


def resegment_turns(rng, turns):
    """Split the turns at random words, rename the speakers, and shift each segment by up to 50 ms."""
    segments = []
    for speaker, words in turns:
        for start, end in pairwise(sorted({0, len(words), *rng.choices(range(len(words)), k=rng.randrange(3))})):
            shift = rng.uniform(-0.05, 0.05)
            shifted_words = [Word(word.text, word.start + shift, word.end + shift) for word in words[start:end]]
            segments.append(Turn(speaker.replace("person", "voice"), shifted_words))
    return sorted(segments, key=lambda segment: segment.words[0].start)


def format_srt_time(seconds):
    return f"00:{int(seconds // 60):02}:{int(seconds % 60):02},{int(seconds % 1 * 1000):03}"


def format_transcript(turns, file_format):
    if file_format == "ctm":
        words = sorted((word for turn in turns for word in turn.words), key=lambda word: word.start)
        return "".join(f"m 1 {word.start:.3f} {word.end - word.start:.3f} {word.text}\n" for word in words)
    lines = []
    for index, (speaker, words) in enumerate(turns, 1):
        start, end, text = words[0].start, words[-1].end, " ".join(word.text for word in words)
        if file_format == "stm":
            lines.append(f"m 1 {speaker} {start:.3f} {end:.3f} {text}")
        elif file_format == "srt":
            lines.append(f"{index}\n{format_srt_time(start)} --> {format_srt_time(end)}\n{text}\n")
        else:
            lines.append(text)
    return "\n".join(lines) + "\n"


def score_turns(ref_turns, hyp_turns, file_format):
    write_file("ref.stm", format_transcript(ref_turns, "stm"))
    write_file(f"m.{file_format}", format_transcript(hyp_turns, file_format))
    return pifa.score("ref.stm", hyp=f"m.{file_format}").utterances.sort("offset", maintain_order=True)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("speaker_count", [1, 2, 3, 6, 12])
@pytest.mark.parametrize("vocabulary_size", [None, 50])
def test_resegmented_transcript_has_no_errors(file_format, speaker_count, vocabulary_size, seed=0):
    rng = random.Random(f"{file_format} {speaker_count} {seed}")
    turns = generate_meeting(rng, speaker_count, vocabulary_size)
    assert score_turns(turns, resegment_turns(rng, turns), file_format)["errors"].sum() == 0


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("speaker_count", [1, 3, 8])
@pytest.mark.parametrize("edit_type", ["substitutions", "deletions", "insertions"])
def test_planted_errors_are_found_in_their_turns(file_format, speaker_count, edit_type, seed=0):
    rng = random.Random(f"{file_format} {speaker_count} {edit_type} {seed}")
    turns = generate_meeting(rng, speaker_count)
    expected_counts = [int(len(turn.words) > 2 and rng.random() < 0.4) for turn in turns]
    hyp_turns = []
    for (speaker, words), error_count in zip(turns, expected_counts):
        if error_count:
            index = rng.randrange(1, len(words) - 1)
            text, start, end = words[index]
            replacement = {
                "substitutions": [Word("wrong", start, end)],
                "deletions": [],
                "insertions": [Word(text, start, start + 0.1), Word("extra", start + 0.1, end)],
            }[edit_type]
            words = [*words[:index], *replacement, *words[index + 1 :]]
        hyp_turns.append(Turn(speaker, words))
    scored_turns = score_turns(turns, resegment_turns(rng, hyp_turns), file_format)
    assert scored_turns["errors"].sum() == scored_turns[edit_type].sum() == sum(expected_counts)
    # The words of a ctm file have no speakers, so an insertion may belong to any of the overlapping turns.
    if (file_format, edit_type) != ("ctm", "insertions") or speaker_count == 1:
        assert scored_turns["errors"].to_list() == expected_counts


def test_three_simultaneous_speakers_have_no_errors_after_a_shift():
    texts = [" ".join(VOCABULARY[start : start + 40]) for start in (0, 40, 80)]
    for name, start in (("ref.stm", 0), ("hyp.stm", 0.01)):
        write_file(name, f"m 1 p {start} 15 {texts[0]}\nm 1 q 0.5 15.5 {texts[1]}\nm 1 r 1 16 {texts[2]}\n")
    assert get_totals(pifa.score("ref.stm", hyp="hyp.stm")) == (0, 120)


@pytest.mark.parametrize("turn_duration", [3, 5])
@pytest.mark.parametrize("is_reference_spoken", [True, False])
def test_numbers_at_turn_boundaries_stay_in_their_turns(turn_duration, is_reference_spoken):
    spoken_texts = ["how much was it", "twenty five dollars", "forty two you said"]
    written_texts = ["How much was it?", "$25.", "42, you said?"]
    ref_turns, hyp_turns = (
        [Turn(f"p{index % 2}", [Word(text, 3 * index, 3 * index + turn_duration)]) for index, text in enumerate(texts)]
        for texts in ((spoken_texts, written_texts) if is_reference_spoken else (written_texts, spoken_texts))
    )
    assert score_turns(ref_turns, hyp_turns, "srt")["errors"].to_list() == [0, 0, 0]


@pytest.mark.parametrize(("number", "expected_errors"), [("$125", [0, 0]), ("$135", [0, 1])])
def test_number_that_spans_two_turns_is_split_between_them(number, expected_errors):
    write_file("ref.stm", "m 1 ann 0 2 it was one hundred\nm 1 ann 2 4 twenty five dollars in the end\n")
    write_file("m.txt", f"It was {number} in the end.")
    assert pifa.score("ref.stm", hyp="m.txt").utterances["errors"].to_list() == expected_errors


@requires_shared_data
def test_rt04_has_no_errors_against_itself_after_a_shift():
    ref_path = MEETINGS_DIRECTORY / "rt04s/ref.stm"
    rows = [line.split() for line in ref_path.read_text().splitlines() if line.strip() and not line.startswith(";;")]
    for row in rows:
        row[3:5] = (f"{float(time) + 0.01:.3f}" for time in row[3:5])
    write_file("hyp.stm", "\n".join(map(" ".join, rows)))
    assert get_totals(pifa.score(ref_path, hyp="hyp.stm"), "errors") == (0,)


@pytest.mark.parametrize(("delay", "expected_errors"), [(0, 0), (0.4, 8)])
def test_delayed_ctm_gets_a_timing_note(delay, expected_errors):
    words = [Word(text, 0.5 * index, 0.5 * index + 0.5) for index, text in enumerate(VOCABULARY[:20])]
    turns = [Turn("ann", words[start : start + 4]) for start in range(0, 20, 4)]
    delayed_words = [Word(text, start + delay, end + delay) for text, start, end in words]
    write_file("ref.stm", format_transcript(turns, "stm"))
    write_file("m.ctm", format_transcript([Turn("ann", delayed_words)], "ctm"))
    result = pifa.score("ref.stm", hyp="m.ctm")
    assert get_totals(result, "errors") == (expected_errors,)
    timing_notes = result.notes.filter(code="timing")["message"]
    assert [text.startswith("About 4 of m's words") for text in timing_notes] == [True] * (delay > 0)
