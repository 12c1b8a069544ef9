"""Seeded generators of timed transcripts."""

import random
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, product
from typing import NamedTuple

SPEAKERS = ("ann", "bob", "cyd", "dee", "eve")
WORD_DURATION = 0.4
_FREQUENT_WORDS = ("yes", "no", "so", "the", "we", "and", "right", "it")
_PSEUDOWORDS = ["".join(letters) for letters in product("bdgkmptv", "aiou", "lrz", "aiou", "bdgkmptv", "aiou")]


class Word(NamedTuple):
    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Turn:
    id: str
    recording: str
    speaker: str
    words: tuple[Word, ...]

    @property
    def start(self):
        return self.words[0].start

    @property
    def end(self):
        return self.words[-1].end

    @property
    def text(self):
        return " ".join(word.text for word in self.words)


def generate_turns(seed, recording_count=2, turn_count=6, overlap_depth=1, word_count_range=(7, 12)):
    """Return `turn_count` turns for each recording, in groups of `overlap_depth` turns that overlap each other.

    Every word is unique, so each injected error has one best alignment.
    """
    rng = random.Random(seed)
    vocabulary = iter(rng.sample(_PSEUDOWORDS, len(_PSEUDOWORDS)))
    speakers = SPEAKERS[: max(3, overlap_depth)]
    turns = []
    for recording_index in range(recording_count):
        recording = f"call{recording_index}"
        start = recording_end = 0.0
        for turn_index in range(turn_count):
            start = start + 0.53 if turn_index % overlap_depth else recording_end + rng.choice([0, 0.5, 2])
            words = tuple(
                Word(
                    next(vocabulary),
                    round(start + index * WORD_DURATION, 2),
                    round(start + (index + 1) * WORD_DURATION, 2),
                )
                for index in range(rng.randint(*word_count_range))
            )
            speaker = speakers[turn_index % len(speakers)]
            turns.append(Turn(f"{speaker}-{recording}-{turn_index:04}", recording, speaker, words))
            recording_end = max(recording_end, words[-1].end)
    return turns


def generate_conversations(seed, recording_count=8, turn_count=12):
    """Return turns with many ties: few distinct words, short turns, and speakers who start at the same time."""
    rng = random.Random(seed)
    turns = []
    for recording_index in range(recording_count):
        recording = f"call{recording_index}"
        end_by_speaker = dict.fromkeys(SPEAKERS[: 2 + recording_index % 3], 0)
        earliest_start = 0
        recording_turns = []
        for turn_index in range(turn_count):
            speaker = rng.choice(list(end_by_speaker))
            earliest_start += rng.choice([0, 0, 0.5, 1, 2])
            durations = rng.choices([0.25, 0.5, 1], k=rng.choice([1, 1, 2, 3, 6]))
            times = list(accumulate(durations, initial=max(earliest_start, end_by_speaker[speaker])))
            words = tuple(map(Word, rng.choices(_FREQUENT_WORDS, k=len(durations)), times, times[1:]))
            recording_turns.append(Turn(f"{speaker}-{recording}-{turn_index:04}", recording, speaker, words))
            end_by_speaker[speaker] = times[-1]
        turns += sorted(recording_turns, key=lambda turn: turn.start)
    return turns


def substitute_frequent_words(turns, seed):
    """Return about 90% of `turns`, in which a quarter of the words are replaced by frequent words."""
    rng = random.Random(seed)

    def substitute_word(word):
        return word._replace(text=rng.choice(_FREQUENT_WORDS)) if rng.random() < 0.25 else word

    return [replace(turn, words=tuple(map(substitute_word, turn.words))) for turn in turns if rng.random() < 0.9]


def inject_errors(turns, seed, allows_insertions=True):
    """Return `turns` with at most one error each, and each turn's (substitutions, deletions, insertions).

    Each error is at least two words from both ends of its turn.
    """
    rng = random.Random(seed)
    edited_turns = []
    edit_counts = []
    for turn in turns:
        index = rng.randrange(2, len(turn.words) - 2)
        word = turn.words[index]
        wrong_text = f"{word.text}sh"
        midpoint = round((word.start + word.end) / 2, 2)
        replacements_by_counts = {
            (0, 0, 0): [word],
            (1, 0, 0): [word._replace(text=wrong_text)],
            (0, 1, 0): [],
        }
        if allows_insertions:
            replacements_by_counts[0, 0, 1] = [word._replace(end=midpoint), Word(wrong_text, midpoint, word.end)]
        counts, replacement = rng.choice(list(replacements_by_counts.items()))
        edited_turns.append(replace(turn, words=(*turn.words[:index], *replacement, *turn.words[index + 1 :])))
        edit_counts.append(counts)
    return edited_turns, edit_counts


def group_by_recording(turns):
    return {recording: list(group) for recording, group in groupby(turns, lambda turn: turn.recording)}


def resegment_turns(turns, seed):
    """Return the words of `turns` in time order, split at random indices into turns of a single speaker."""
    rng = random.Random(seed)
    segments = []
    for recording, recording_turns in group_by_recording(turns).items():
        words = sorted((word for turn in recording_turns for word in turn.words), key=lambda word: word.start)
        while words:
            word_count = rng.randint(1, 15)
            segments.append(Turn(f"{recording}-{len(segments):04}", recording, SPEAKERS[0], tuple(words[:word_count])))
            words = words[word_count:]
    return segments


def shift_times(turns, seconds):
    def shift_word(word):
        return Word(word.text, round(word.start + seconds, 2), round(word.end + seconds, 2))

    return [replace(turn, words=tuple(map(shift_word, turn.words))) for turn in turns]


def count_words(turns):
    return sum(len(turn.words) for turn in turns)


def punctuate_turns(turns):
    """Return `turns` with a capital first letter and a final full stop, so that case and punctuation can be scored."""

    def punctuate_words(words):
        words[0] = words[0]._replace(text=words[0].text.title())
        words[-1] = words[-1]._replace(text=f"{words[-1].text}.")
        return tuple(words)

    return [replace(turn, words=punctuate_words(list(turn.words))) for turn in turns]
