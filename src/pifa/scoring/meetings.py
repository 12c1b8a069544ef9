"""cpWER, tcpWER and ORC-WER, as MeetEval computes them (MeetEval, 2023), counted for each turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein

from pifa.alignment.orc_assignment import assign_turns_to_streams
from pifa.alignment.pairwise import Editop, compute_editops
from pifa.alignment.streams import Stream, compute_timed_editops
from pifa.errors import PifaError
from pifa.io.corpus import Corpus
from pifa.io.tables.columns import EDIT_COLUMNS
from pifa.scoring.scorer import Scorer
from pifa.scoring.turns import Recording, Transcripts, sort_turns
from pifa.stats import Ints

_DEFAULT_COLLAR = 5.0
_EMPTY_STREAM: Ints = np.zeros(0, np.int64)
_SUBSTITUTION, _DELETION, _INSERTION = range(3)  # the order of the edit count columns
_EDIT_TYPE_BY_TAG = {"replace": _SUBSTITUTION, "delete": _DELETION, "insert": _INSERTION}

# Each error's edit type, and the position of the reference token that it is on or, for an insertion, after.
type Edits = list[tuple[int, int]]


def count_meeting_errors(corpus: Corpus, scorer: Scorer, metric: str, collar: float | None) -> pl.DataFrame:
    """Return the counts of each row. The words of an unmatched speaker are insertions in the turn at their time.

    Args:
        corpus: One row per reference turn and system, with the hypothesis segments of each recording.
        scorer: Normalises and tokenises the words.
        metric: `cpwer`, `tcpwer` or `orcwer`.
        collar: The time tolerance of `tcpwer` in seconds, or None for the default.
    """
    turns = sort_turns(corpus.table, corpus.annotations.tracks)
    transcripts = Transcripts.from_turns(turns, corpus.annotations, scorer)
    if metric == "tcpwer" and (np.isnan(transcripts.ref.times).any() or np.isnan(transcripts.hyp.times).any()):
        raise PifaError("--metric tcpwer needs times on both sides. Without them, use cpwer.")
    if metric != "orcwer" and "speaker" not in corpus.table.columns:
        raise PifaError(f"--metric {metric} needs the references' speakers. Without them, use orcwer.")
    if collar is None:
        collar = _DEFAULT_COLLAR
    aligner = _MeetingAligner(transcripts, scorer, collar if metric == "tcpwer" else None)
    match_streams = aligner.match_turns if metric == "orcwer" else aligner.match_speakers
    edit_counts = np.zeros((len(EDIT_COLUMNS), turns.height), np.int64)
    for recording in transcripts.iter_recordings():
        for ref_indices, hyp_indices in match_streams(recording):
            if len(ref_indices):
                edits = aligner.compute_edits(ref_indices, hyp_indices)
                edit_types, positions = np.array(edits, np.int64).reshape(-1, 2).T
                np.add.at(edit_counts, (edit_types, transcripts.turn_by_token[ref_indices[positions]]), 1)
            else:
                turn_starts = transcripts.get_turns(recording).starts
                next_turns = np.searchsorted(turn_starts, transcripts.hyp.get_token_times(hyp_indices))
                np.add.at(edit_counts[_INSERTION], recording.turns[(next_turns - 1).clip(0)], 1)
    lengths = np.bincount(transcripts.turn_by_token, minlength=turns.height)
    counts = pl.DataFrame({"length": lengths, **dict(zip(EDIT_COLUMNS, edit_counts))})
    return counts.with_columns(errors=pl.sum_horizontal(EDIT_COLUMNS))[turns["index"].arg_sort()]


@dataclass(frozen=True)
class _MeetingAligner:
    """Matches and aligns streams, which are arrays of token indices. `collar` is None if times are ignored."""

    transcripts: Transcripts
    scorer: Scorer
    collar: float | None

    def _split_hypothesis(self, recording: Recording) -> list[Ints]:
        hyp = self.transcripts.hyp
        speakers = hyp.table["speaker"].gather(hyp.word_indices[recording.hyp_tokens]).fill_null("")
        return _split_by_label(recording.hyp_tokens, speakers.rank("dense").to_numpy())

    def match_speakers(self, recording: Recording) -> Iterator[tuple[Ints, Ints]]:
        """Pair the reference and hypothesis speakers so that the total error count is minimal."""
        from scipy.optimize import linear_sum_assignment

        speakers = self.transcripts.table["speaker_code"].to_numpy()[
            self.transcripts.turn_by_token[recording.ref_tokens]
        ]
        ref_streams = _split_by_label(recording.ref_tokens, speakers.astype(np.int64))
        hyp_streams = self._split_hypothesis(recording)
        stream_count = max(len(ref_streams), len(hyp_streams))
        for streams in (ref_streams, hyp_streams):
            streams.extend([_EMPTY_STREAM] * (stream_count - len(streams)))
        costs = np.array([[self._count_errors(ref, hyp) for hyp in hyp_streams] for ref in ref_streams])
        rows, columns = linear_sum_assignment(costs.reshape(stream_count, stream_count))
        return ((ref_streams[row], hyp_streams[column]) for row, column in zip(rows, columns))

    def _count_errors(self, ref_indices: Ints, hyp_indices: Ints) -> int:
        ref_codes, hyp_codes = self.transcripts.ref_codes[ref_indices], self.transcripts.hyp_codes[hyp_indices]
        if self.collar is None or not len(ref_indices):
            return Levenshtein.distance(ref_codes.tolist(), hyp_codes.tolist())
        return len(self._compute_timed_edits(ref_indices, hyp_indices, ref_codes, hyp_codes))

    def match_turns(self, recording: Recording) -> Iterator[tuple[Ints, Ints]]:
        """Assign whole reference turns to the hypothesis streams so that the total error count is minimal."""
        hyp_streams = self._split_hypothesis(recording) or [_EMPTY_STREAM]
        turns = _split_by_label(recording.ref_tokens, self.transcripts.turn_by_token[recording.ref_tokens])
        assignments = assign_turns_to_streams(
            [self.transcripts.ref_codes[turn] for turn in turns],
            [self.transcripts.hyp_codes[stream] for stream in hyp_streams],
        )
        for stream_index, stream in enumerate(hyp_streams):
            assigned_turns = [turn for turn, assignment in zip(turns, assignments) if assignment == stream_index]
            yield np.concatenate([_EMPTY_STREAM, *assigned_turns]), stream

    def compute_edits(self, ref_indices: Ints, hyp_indices: Ints) -> Edits:
        ref_codes, hyp_codes = self.transcripts.ref_codes[ref_indices], self.transcripts.hyp_codes[hyp_indices]
        ref_tokens = self.transcripts.ref.tokens.gather(ref_indices)
        hyp_tokens = self.transcripts.hyp.tokens.gather(hyp_indices)
        if rewritten_tokens := self.scorer.reconcile_numbers(ref_tokens, hyp_tokens):
            # Each rewritten token takes the time of an original token that it replaces.
            source_positions = np.array(_find_source_positions(hyp_tokens.to_list(), rewritten_tokens), np.int64)
            hyp_indices = hyp_indices[source_positions.clip(max=len(hyp_indices) - 1)]
            ref_codes = np.array(list(map(hash, ref_tokens.to_list())), np.int64)
            hyp_codes = np.array(list(map(hash, rewritten_tokens)), np.int64)
        if self.collar is None:
            editops = compute_editops(ref_codes.tolist(), hyp_codes.tolist())
        else:
            editops = self._compute_timed_edits(ref_indices, hyp_indices, ref_codes, hyp_codes)
        return [
            (_EDIT_TYPE_BY_TAG[tag], max(position - 1, 0) if tag == "insert" else position)
            for tag, position, _ in editops
        ]

    def _compute_timed_edits(
        self, ref_indices: Ints, hyp_indices: Ints, ref_codes: Ints, hyp_codes: Ints
    ) -> list[Editop]:
        """Pair two words only if the hypothesis word's midpoint is within `collar` of the reference word's interval."""
        assert self.collar is not None
        ref = self.transcripts.ref
        starts, ends = (ref.get_column(name)[ref.word_indices[ref_indices]] for name in ("start", "end"))
        stream = Stream(ref_codes, starts - self.collar, ends + self.collar, np.zeros(len(ref_indices), bool))
        return compute_timed_editops(stream, hyp_codes, self.transcripts.hyp.get_token_times(hyp_indices))


def _split_by_label(token_range: slice, labels: Ints) -> list[Ints]:
    """Return the token indices of each label, in order of first appearance."""
    return [token_range.start + np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]


def _find_source_positions(original_tokens: Sequence[str], rewritten_tokens: Sequence[str]) -> list[int]:
    """Return the position in `original_tokens` that each of `rewritten_tokens` is aligned with."""
    return [
        source_start if tag == "insert" else source_start + offset
        for tag, source_start, _, start, end in Levenshtein.opcodes(original_tokens, rewritten_tokens).as_list()
        for offset in range(end - start)
    ]
