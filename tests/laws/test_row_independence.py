"""Law 4: a row's counts depend neither on its index nor on the number of rows in other languages around it."""

import random

import polars as pl
import pytest

import pifa
from tests.laws.comparison import assert_tables_equal
from tests.laws.datasets import SYSTEMS, generate_results
from tests.laws.marks import expect_violation, mark_violations
from tests.laws.registries import METRIC_NAMES
from tests.laws.transcripts import generate_turns, inject_errors, punctuate_turns
from tests.laws.writers import write_inputs

COUNT_COLUMNS = ("id", "length", "substitutions", "deletions", "insertions")
# For each language, a sentence template and the spoken form of each number. No row has an error in its own language.
SENTENCES = {
    "en": ("I think we have {} of them in the large room on the second floor", {25: "twenty five", 40: "forty"}),
    "de": ("wir haben heute {} neue bücher in der großen bibliothek gekauft", {25: "fünfundzwanzig", 40: "vierzig"}),
    "tr": ("bu kedi çok güzel ve {} gündür bir evde yaşıyor değil mi", {25: "yirmi beş", 40: "kırk"}),
}


def generate_rows(languages):
    """Return a row for each of `languages`, with a number in words in `ref` and in digits in `hyp`."""
    rng = random.Random(0)
    rows = []
    for index, language in enumerate(languages):
        template, spoken_forms = SENTENCES[language]
        template = " ".join(rng.sample(template.split(), len(template.split())))  # Makes the rows distinct.
        number, spoken_form = rng.choice(list(spoken_forms.items()))
        rows.append((f"clip_{index}", language, template.format(spoken_form), template.format(number)))
    return pl.DataFrame(rows, schema=["id", "language", "ref", "hyp"], orient="row")


def assert_counts_unchanged(subset_result, full_result):
    expected = subset_result.utterances.select(COUNT_COLUMNS)
    actual = full_result.utterances.select(COUNT_COLUMNS).join(expected, "id", "semi")
    assert_tables_equal({"counts": actual}, {"counts": expected}, check_row_order=False)


LANGUAGE_SEQUENCES = {
    "blocks": ["en"] * 150 + ["de"] * 150,
    "alternating": ["en", "de"] * 150,
    "rare-language": ["en"] * 2 + ["tr"] * 100,
}
DETECTION_VIOLATIONS = {
    "rare-language": "The rows of a rare language are scored in the majority language.",
}


@pytest.mark.parametrize("sequence", LANGUAGE_SEQUENCES)
def test_rows_are_scored_in_their_declared_language(sequence):
    assert pifa.score(generate_rows(LANGUAGE_SEQUENCES[sequence])).systems["errors"].item() == 0


@pytest.mark.parametrize("sequence", mark_violations(LANGUAGE_SEQUENCES, DETECTION_VIOLATIONS))
def test_rows_are_scored_in_their_detected_language(sequence):
    rows = generate_rows(LANGUAGE_SEQUENCES[sequence]).drop("language")
    assert pifa.score(rows).systems["errors"].item() == 0


@expect_violation("No table shows the language that was detected for a row.")
def test_detected_language_of_each_row_is_shown():
    rows = generate_rows(LANGUAGE_SEQUENCES["blocks"])
    utterances = pifa.score(rows.drop("language")).utterances
    assert rows["language"].to_list() in [column.to_list() for column in utterances]


def test_counts_of_a_subset_equal_its_counts_in_the_full_table():
    rows = generate_results(seed=0).filter(system=SYSTEMS[0])
    assert_counts_unchanged(pifa.score(rows.sample(10, seed=0)), pifa.score(rows))


@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_counts_of_a_recording_do_not_depend_on_other_recordings(metric):
    reference_turns = punctuate_turns(generate_turns(seed=metric, recording_count=3, overlap_depth=2))
    hypothesis_turns, _ = inject_errors(reference_turns, seed=metric)

    def score_recordings(recordings):
        sides = (
            [turn for turn in turns if turn.recording in recordings] for turns in (reference_turns, hypothesis_turns)
        )
        return pifa.score(**write_inputs("stm", "hyp", *sides), metric=metric, language="en")

    assert_counts_unchanged(score_recordings({"call1"}), score_recordings({"call0", "call1", "call2"}))
