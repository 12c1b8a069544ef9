"""The four tests that NIST's evaluation reports cite."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from pifa.alignment.pairwise import Alignment
from pifa.analysis.compare import MatchedSystems, SystemPair
from pifa.notes import Note
from pifa.schemas import NistRow
from pifa.scoring.scored import Scored
from pifa.stats import Floats, Ints
from pifa.stats.paired import run_mcnemar_test, run_mean_test, run_sign_test, run_signed_rank_test

_BOUNDARY_WORD_COUNT = 2
NIST_NOTE = Note(
    "nist-tests",
    t"NIST's matched-pairs and McNemar tests ignore speakers, and none of the four is adjusted for many pairs.",
)


def run_nist_tests(matched: MatchedSystems, pairs: Sequence[SystemPair], scored: Scored) -> list[NistRow]:
    """Run the McNemar, sign, Wilcoxon and matched-pairs tests on each of `pairs`, where the data allow."""
    study = matched.study
    errors, length = study.get_float_column("errors"), study.get_float_column("length")
    speakers = study.clusterings.speakers or next(iter(study.clusterings.sampled), None)
    position_errors = []
    if scored.aligned and not scored.aligned.scorer.terms:
        for batch in scored.aligned.iter_batches():
            position_errors += _count_errors_by_position(batch.alignment)
    rows = []
    for pair in pairs:
        samples = {"mcnemar": (run_mcnemar_test, (errors[pair.rows_a] > 0) * 1.0 - (errors[pair.rows_b] > 0))}
        if speakers:
            speaker_errors = _sum_by_speaker(errors, speakers.codes, pair)
            speaker_lengths = _sum_by_speaker(length, speakers.codes, pair)
            has_text = (speaker_lengths > 0).all(axis=0)
            rates_a, rates_b = speaker_errors[:, has_text] / speaker_lengths[:, has_text]
            rate_differences = rates_a - rates_b
            samples |= {"sign": (run_sign_test, rate_differences), "wilcoxon": (run_signed_rank_test, rate_differences)}
        if position_errors:
            segment_differences = [
                difference
                for row_a, row_b in zip(pair.rows_a, pair.rows_b)
                for difference in _compute_segment_differences(position_errors[row_a], position_errors[row_b])
            ]
            samples["matched-pairs"] = (run_mean_test, np.array(segment_differences, dtype=float))
        system_a, system_b = matched.get_names(pair)
        for name, (run_test, sample) in samples.items():
            statistic, p = run_test(sample)
            rows.append(
                NistRow(system_a=system_a, system_b=system_b, test=name, n=len(sample), statistic=statistic, p=p)
            )
    return rows


def _sum_by_speaker(values: Floats, speaker_codes: Ints, pair: SystemPair) -> Floats:
    """Return the sums of `values`, with a row for each system of `pair` and a column for each speaker."""
    return np.array([np.bincount(speaker_codes[pair.rows_a], values[rows]) for rows in (pair.rows_a, pair.rows_b)])


def _compute_segment_differences(first: list[int], second: list[int]) -> Iterator[int]:
    """Yield the difference in errors for each segment. A segment ends at 2 consecutive hits in both systems."""
    if len(first) != len(second):  # the systems took different alternatives, so the utterance is one segment
        first, second = [sum(first)], [sum(second)]
    difference = hit_count = 0
    is_in_segment = False
    for position, (errors_a, errors_b) in enumerate(zip(first, second)):
        if errors_a or errors_b:
            difference += errors_a - errors_b
            hit_count = 0
            is_in_segment = True
        elif position % 2:
            hit_count += 1
            if is_in_segment and hit_count == _BOUNDARY_WORD_COUNT:
                yield difference
                difference = 0
                is_in_segment = False
    if is_in_segment:
        yield difference


def _count_errors_by_position(alignment: Alignment) -> list[list[int]]:
    """Return each row's error counts: on reference words at odd positions, and insertions at even positions."""
    errors = alignment.errors
    starts = 2 * alignment.ref.starts + np.arange(len(alignment.ref.starts))
    positions = errors.select(2 * pl.col("ref_index") + pl.col("row") + (pl.col("op") != "I")).to_series().to_numpy()
    return [row_counts.tolist() for row_counts in np.split(np.bincount(positions, minlength=starts[-1]), starts[1:-1])]
