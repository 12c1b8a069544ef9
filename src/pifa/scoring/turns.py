"""Assign the hypothesis words of a whole recording to the reference's turns, which are then scored as utterances."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from pifa.alignment.number_reconciliation import Words
from pifa.alignment.turn_assignment import HypothesisWords, ReferenceTokens, TurnAligner, Turns, assign_by_time
from pifa.io.annotations import Annotations
from pifa.io.corpus import Corpus
from pifa.io.parsing import markup
from pifa.io.tables.columns import (
    CONDITION_COLUMNS,
    find_present_columns,
    get_column_or_null,
)
from pifa.io.tables.segments import build_timed_words, concatenate_segments, get_time_sort_keys
from pifa.notes import Note
from pifa.scoring.scorer import Scorer
from pifa.stats import Floats, Ints, Mask
from pifa.text.tokens import TOKEN_PATTERNS, Tokens, encode_as_integers

_BRACKETED_PATTERN = rf"{markup.OPEN}.*{markup.CLOSE}|\[[^\[\]]*\]"
# The `timing` note needs this many words in an adjacent turn, and this share of the unmatched words.
_MIN_DISPLACED_COUNT = 3
_MIN_DISPLACED_SHARE = 0.4


@dataclass(frozen=True)
class TimedWords:
    """`table` has each word's `row`, `text`, `start` and `end`. `word_indices` maps the normalised `tokens` to it."""

    table: pl.DataFrame
    word_indices: Ints
    tokens: pl.Series

    @classmethod
    def from_segments(cls, segments: pl.DataFrame, scorer: Scorer) -> TimedWords:
        """Split `segments` into words, and divide each segment's duration in proportion to the word lengths."""
        pattern = f"{_BRACKETED_PATTERN}|{TOKEN_PATTERNS['word' if scorer.unit == 'word' else 'mixed']}"
        words = segments.with_row_index("segment").with_columns(pl.col("text").str.extract_all(pattern))
        words = words.explode("text").drop_nulls("text")
        if not words["segment"].is_unique().all():
            length = pl.col("text").str.len_chars().cast(pl.Int64)
            cumulative_length = length.cum_sum().over("segment")
            character_duration = (pl.col("end") - pl.col("start")) / length.sum().over("segment")
            words = words.with_columns(
                start=pl.col("start") + (character_duration * (cumulative_length - length)).fill_null(0),
                end=pl.col("start") + character_duration * cumulative_length,
            )
        unique_words = words["text"].unique()
        word_codes = words["text"].cast(pl.Enum(unique_words)).to_physical()
        tokens = Tokens.from_lists(
            scorer.tokenize_texts(markup.select_first_alternatives(unique_words)).gather(word_codes)
        )
        return cls(words, tokens.rows, tokens.flat)

    def replace_tokens(self, replacements: Mapping[str, Words]) -> TimedWords:
        """Return these words with each token in `replacements` replaced by its sequence of tokens."""
        texts = self.tokens.replace({token: " ".join(words) for token, words in replacements.items()})
        tokens = Tokens.from_lists(texts.str.split(" "))
        return replace(self, word_indices=self.word_indices[tokens.rows], tokens=tokens.flat)

    def get_column(self, name: str) -> Floats:
        return self.table[name].to_numpy()

    @cached_property
    def times(self) -> Floats:
        """The midpoint of each word, or NaN if it has no times."""
        return ((self.table["start"] + self.table["end"]) / 2).round(6).to_numpy()

    def get_token_times(self, token_indices: Ints | slice) -> Floats:
        return self.times[self.word_indices[token_indices]]


@dataclass(frozen=True)
class Recording:
    """One system's output for one channel, as indices into the turns, tokens and words of a `Transcripts`."""

    turns: Ints
    ref_tokens: slice
    hyp_tokens: slice
    hyp_words: slice


@dataclass(frozen=True)
class Transcripts:
    """The reference and hypothesis words of all recordings in `table`, which comes from `sort_turns`."""

    table: pl.DataFrame
    ref: TimedWords
    hyp: TimedWords

    @classmethod
    def from_turns(cls, table: pl.DataFrame, annotations: Annotations, scorer: Scorer) -> Transcripts:
        rows = table.with_row_index("row")
        texts = markup.select_first_alternatives(table["ref"].fill_null(""), keep_optional=True)
        ref_segments = rows.select("row", "start", "end", text=pl.when(~pl.col("is_ignored")).then(texts))
        hyp_segments = annotations.map_rows(table["index"]).segments
        ref = TimedWords.from_segments(ref_segments, scorer)
        hyp = TimedWords.from_segments(hyp_segments, scorer)
        return cls(table, ref, hyp)

    def verbalize_numbers(self, scorer: Scorer) -> Transcripts:
        """Return these transcripts with numbers in words on both sides, if `scorer` equates the two spellings."""
        if "auto" not in scorer.spec.normalizers or not scorer.languages:
            return self
        reconciler = scorer.get_reconciler(scorer.languages.distinct_languages[0])
        if not (forms := reconciler.select_spoken_forms(self.ref.tokens, self.hyp.tokens)):
            return self
        return replace(self, ref=self.ref.replace_tokens(forms), hyp=self.hyp.replace_tokens(forms))

    @cached_property
    def _codes(self) -> list[Ints]:
        return [codes.astype(np.int64) for codes in encode_as_integers(self.ref.tokens, self.hyp.tokens)]

    @property
    def ref_codes(self) -> Ints:
        return self._codes[0]

    @property
    def hyp_codes(self) -> Ints:
        return self._codes[1]

    @cached_property
    def turn_by_token(self) -> Ints:
        """The turn index of each reference token."""
        return np.asarray(self.ref.table["row"].gather(self.ref.word_indices), np.int64)

    @cached_property
    def is_optional(self) -> Mask:
        return np.asarray(self.ref.table["text"].str.starts_with(markup.OPTIONAL).gather(self.ref.word_indices))

    def get_turns(self, recording: Recording) -> Turns:
        table = self.table.slice(recording.turns[0], len(recording.turns))
        starts, ends, is_ignored = (table[name].to_numpy() for name in ("start", "end", "is_ignored"))
        speakers, groups = (table[name].to_numpy().astype(np.int64) for name in ("speaker_code", "group"))
        return Turns(starts, ends, speakers, groups, is_ignored)

    def create_turn_aligner(self, recording: Recording) -> TurnAligner:
        ref = ReferenceTokens(
            codes=self.ref_codes[recording.ref_tokens],
            turns=self.turn_by_token[recording.ref_tokens] - recording.turns[0],
            times=self.ref.get_token_times(recording.ref_tokens),
            is_optional=self.is_optional[recording.ref_tokens],
        )
        words = self.hyp.table[recording.hyp_words]
        times = self.hyp.times[recording.hyp_words]
        segments = words["segment"].rle_id().to_numpy().astype(np.int64)
        hyp = HypothesisWords(
            codes=self.hyp_codes[recording.hyp_tokens],
            word_indices=self.hyp.word_indices[recording.hyp_tokens] - recording.hyp_words.start,
            times=times,
            starts=words["start"].to_numpy(),
            ends=words["end"].to_numpy(),
            segments=segments,
            has_overlapping_segments=bool(np.any(np.diff(times) < 0) and np.any(np.diff(segments) == 0)),
        )
        return TurnAligner(self.get_turns(recording), ref, hyp)

    def iter_recordings(self) -> Iterator[Recording]:
        turn_offsets = np.append(np.flatnonzero(self.table["recording_code"].is_first_distinct()), self.table.height)
        ref_token_offsets = np.searchsorted(self.turn_by_token, turn_offsets)
        hyp_word_offsets = np.searchsorted(self.hyp.get_column("row"), turn_offsets)
        hyp_token_offsets = np.searchsorted(self.hyp.word_indices, hyp_word_offsets)
        for index in range(len(turn_offsets) - 1):
            yield Recording(
                turns=np.arange(turn_offsets[index], turn_offsets[index + 1]),
                ref_tokens=slice(ref_token_offsets[index], ref_token_offsets[index + 1]),
                hyp_tokens=slice(hyp_token_offsets[index], hyp_token_offsets[index + 1]),
                hyp_words=slice(hyp_word_offsets[index], hyp_word_offsets[index + 1]),
            )


def sort_turns(table: pl.DataFrame, tracks: pl.DataFrame | None = None) -> pl.DataFrame:
    """Return the turns sorted by recording and time. Turns that overlap, directly or transitively, share a `group`.

    Args:
        table: One row per turn and system. The result has each row's `index`.
        tracks: `Annotations.tracks`. If given, each track is a separate recording, and the result has its `method`.
    """
    start, duration = (get_column_or_null(table, name, pl.Float64) for name in ("offset", "duration"))
    track_columns = []
    if tracks is not None:
        row_tracks = table.select(row=pl.int_range(pl.len())).join(tracks, "row", "left", maintain_order="left")
        table = table.with_columns(recording=row_tracks["track"])
        track_columns.append(row_tracks["method"])
    recording = pl.struct(find_present_columns(table, "system", *CONDITION_COLUMNS, "recording"))
    turns = table.select(
        *find_present_columns(table, "ref"),
        *track_columns,
        index=pl.int_range(pl.len()),
        recording_code=recording.rank("dense"),
        start=start,
        end=(start + duration).round(6),
        is_ignored=get_column_or_null(table, "ignored", pl.Boolean).fill_null(False),
        speaker_code=get_column_or_null(table, "speaker", pl.String).fill_null("").rank("dense"),
    )
    is_timed = pl.col("end").is_not_null().all().over("recording_code")
    turns = turns.with_columns(pl.when(is_timed).then(pl.col("start", "end")))
    time_keys = get_time_sort_keys("recording_code", "speaker_code", "ref" if "ref" in turns.columns else "end")
    turns = turns.sort("recording_code", *(pl.when(is_timed).then(key) for key in time_keys), "index")
    # Number the speakers by their first turn, so that their names break no tie.
    turns = (
        turns.with_row_index("rank")
        .with_columns(speaker_code=pl.col("rank").min().over("recording_code", "speaker_code"))
        .drop("rank")
    )
    previous_end = pl.when(~pl.col("is_ignored")).then("end").cum_max().forward_fill().shift().over("recording_code")
    return turns.with_columns(group=(pl.col("start") >= previous_end).fill_null(True).cum_sum())


def add_turn_metadata(table: pl.DataFrame) -> pl.DataFrame:
    """Add `position`, from 0 to 1 through the recording's text, and `overlap`: whether another turn overlaps."""
    turns = sort_turns(table)
    if "ref" in table.columns:
        length = pl.col("ref").str.len_bytes().cast(pl.Int64).fill_null(0)
    else:
        length = pl.col("index") * 0 + 1  # one per row; a literal would not accumulate
    position = ((length.cum_sum() - length / 2) / length.sum().clip(1)).over("recording_code").round(4)
    overlap = pl.when(pl.len().over("group") > 1).then(pl.lit("yes")).otherwise(pl.lit("no"))
    metadata = turns.select("index", position=position, overlap=pl.when(pl.col("start").is_not_null()).then(overlap))
    new_columns = metadata.sort("index").drop("index", *find_present_columns(table, "position", "overlap"))
    return table.with_columns(column for column in new_columns if column.count())


def assign_hypotheses_to_turns(corpus: Corpus, scorer: Scorer) -> Corpus:
    """Return `corpus` with each turn's `hyp` and timed words, instead of the tracks and segments of its annotations.

    Args:
        corpus: One row per reference turn and system, with the hypothesis segments of each track.
        scorer: Normalises and tokenises the words. Its spec determines whether overlapping turns are aligned.
    """
    table = corpus.table
    aligns_overlaps = scorer.spec.aligns_overlaps
    annotations = Annotations(entities=corpus.annotations.entities, timed_words=corpus.annotations.timed_words)
    turns = sort_turns(table, corpus.annotations.tracks).filter(pl.col("method").is_in(["times", "words"]))
    if turns.is_empty():
        return replace(corpus, annotations=annotations)
    transcripts = Transcripts.from_turns(turns, corpus.annotations, scorer).verbalize_numbers(scorer)
    turn_by_word = np.full(transcripts.hyp.table.height, -1)
    token_counts = np.bincount(transcripts.hyp.word_indices, minlength=len(turn_by_word))
    is_number = transcripts.hyp.table["text"].str.contains(r"\d").to_numpy() & (token_counts > 1)
    turns_by_split_word: dict[int, Ints] = {}
    for recording in transcripts.iter_recordings():
        first_turn = int(recording.turns[0])
        aligner = transcripts.create_turn_aligner(recording)
        if turns["method"][first_turn] == "times" and turns["end"][first_turn] is not None:
            word_turns = assign_by_time(aligner.turns, aligner.hyp.times)
            if aligns_overlaps:
                word_turns = aligner.reassign_overlaps(word_turns, aligner.hyp.times)
        else:
            word_turns = aligner.assign_by_alignment(aligns_overlaps)
        turn_by_word[recording.hyp_words] = np.where(word_turns >= 0, first_turn + word_turns, -1)
        for word_index, token_turns in aligner.find_split_words(word_turns, is_number[recording.hyp_words]):
            turns_by_split_word[recording.hyp_words.start + word_index] = first_turn + token_turns
    corpus = corpus.add_notes(*_create_timing_notes(table, transcripts, turn_by_word))
    words = _add_word_turns(transcripts.hyp, turn_by_word, turns_by_split_word).filter(pl.col("turn") >= 0)
    words = words.with_columns(row=turns["index"].gather(words["turn"]))
    rows = table.select(row=pl.int_range(pl.len()))
    hypotheses = rows.join(concatenate_segments(words, "row"), "row", "left", maintain_order="left")
    annotations = Annotations.concatenate([annotations, Annotations(timed_words=build_timed_words(words))])
    return replace(
        corpus, table=table.with_columns(hyp=pl.coalesce(hypotheses["text"], "hyp")), annotations=annotations
    )


def _create_timing_notes(table: pl.DataFrame, transcripts: Transcripts, turn_by_word: Ints) -> list[Note]:
    """Return a note for each system whose word times put many correct words in an adjacent group of turns."""
    turns = transcripts.table
    is_timed = (pl.col("method") == "times") & pl.col("end").is_not_null()
    if not turns.select(is_timed.any()).item():
        return []
    systems = table.select(get_column_or_null(table, "system", pl.String)).to_series().gather(turns["index"])
    turns = turns.select("recording_code", "group", system=systems, is_selected=is_timed & ~pl.col("is_ignored"))
    tokens = pl.concat(
        turns[turn_indices[turn_indices >= 0]].with_columns(code=codes[turn_indices >= 0], surplus=sign)
        for turn_indices, codes, sign in (
            (transcripts.turn_by_token, transcripts.ref_codes, -1),
            (turn_by_word[transcripts.hyp.word_indices], transcripts.hyp_codes, 1),
        )
    )
    counts = tokens.filter("is_selected").group_by("system", "recording_code", "code", "group").agg(pl.sum("surplus"))
    counts = counts.filter(pl.col("surplus") != 0).sort("recording_code", "code", "group")
    surplus, previous_surplus = pl.col("surplus"), pl.col("surplus").shift()
    is_adjacent = pl.all_horizontal(pl.col("recording_code", "code").diff() == 0, pl.col("group").diff() == 1)
    displaced = pl.when(is_adjacent, surplus * previous_surplus < 0).then(
        pl.min_horizontal(surplus.abs(), previous_surplus.abs())
    )
    totals = counts.select("system", displaced=displaced, unmatched=surplus.abs()).group_by("system").sum()
    return [
        Note(
            "timing",
            t"About {displaced_count:,} of {system:system}'s words are right, but their times put them in the previous "
            t"or next turn, so they count as errors, as in sclite. Correct the ctm's times, or give its "
            t"words as plain text.",
            system=system,
        )
        for system, displaced_count, unmatched_count in totals.sort("system").rows()
        if displaced_count >= _MIN_DISPLACED_COUNT and 2 * displaced_count >= _MIN_DISPLACED_SHARE * unmatched_count
    ]


def _add_word_turns(hyp: TimedWords, turn_by_word: Ints, turns_by_split_word: Mapping[int, Ints]) -> pl.DataFrame:
    """Return `hyp.table` with a `turn` column. Each word in `turns_by_split_word` becomes one row per token."""
    words = hyp.table.with_columns(turn=turn_by_word)
    if not turns_by_split_word:
        return words
    split_indices = sorted(turns_by_split_word)
    is_split_token = np.isin(hyp.word_indices, split_indices)
    words = words.with_row_index("word_index")
    tokens = words[hyp.word_indices[is_split_token]].with_columns(
        text=hyp.tokens.filter(is_split_token),
        turn=np.concatenate([turns_by_split_word[index] for index in split_indices]),
    )
    whole_words = words.filter(~pl.col("word_index").is_in(split_indices))
    return pl.concat([whole_words, tokens]).sort("word_index", maintain_order=True)
