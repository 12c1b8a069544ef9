"""Law 8: pifa reads its outputs without options, rescores edited rows, and signs all settings that affect a result."""

import inspect
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import pifa
from pifa.io.write import TABLE_SUFFIXES
from tests.helpers import get_totals, write_file
from tests.laws.audio_fixtures import write_experiment, write_manifest
from tests.laws.comparison import assert_tables_equal, collect_tables
from tests.laws.datasets import SYSTEMS, TERMS, generate_results
from tests.laws.registries import METRIC_NAMES
from tests.laws.transcripts import generate_turns, inject_errors, punctuate_turns
from tests.laws.writers import WRITER_NAME_BY_FORMAT, write_inputs, write_lines, write_table

COUNT_COLUMNS = ("id", "system", "length", "substitutions", "deletions", "insertions", "errors")
SCORING_OPTIONS = {
    "unit": "char",
    "normalize": "lower",
    "language": "de",
    "count_spaces": True,
    "replace": {"whitepaper": "white paper"},
    "merge_compounds": True,
    "terms": TERMS,
    "no_optional_words": True,
    "no_fragments": True,
    "no_overlap": True,
}


def generate_small_results():
    return generate_results(seed=0, speaker_count=6, utterances_per_speaker=4)


def get_counts(result):
    return {"systems": result.systems, "utterances": result.utterances.select(COUNT_COLUMNS)}


def assert_round_trip(path, **options):
    """Score with `options`, write the scores to `path`, and assert that reading them gives the same result."""
    original = pifa.score(**options, out=path)
    restored = pifa.score(path)
    assert_tables_equal(get_counts(restored), get_counts(original))
    assert restored.signature == original.signature


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_scores_round_trip_with_every_table(suffix):
    special_texts = ["=SUM(A1)", "'quoted", 'say "no", twice', "NA", "null", "007", "-5", "tab\there", "two\nlines"]
    table = generate_small_results()
    table = table.with_columns(table["hyp"].scatter(range(len(special_texts)), special_texts))
    original = pifa.score(table, out=f"scores{suffix}")
    restored = pifa.score(f"scores{suffix}")
    restored_tables, original_tables = (
        collect_tables(result, exclude=["inputs", "notes"]) | get_counts(result) for result in (restored, original)
    )
    assert_tables_equal(restored_tables, original_tables)


@pytest.mark.parametrize("option", SCORING_OPTIONS)
def test_scores_round_trip_with_a_scoring_option(option):
    assert_round_trip("scores.csv", data=generate_small_results(), **{option: SCORING_OPTIONS[option]})


@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_scores_of_a_metric_round_trip(metric):
    turns = punctuate_turns(generate_turns(seed=metric, overlap_depth=2))
    hypothesis_turns = [replace(turn, speaker="ann") for turn in inject_errors(turns, seed=metric)[0]]
    assert_round_trip("scores.csv", **write_inputs("stm", "hyp", turns, hypothesis_turns), metric=metric, language="en")


@pytest.mark.parametrize("writer_name", WRITER_NAME_BY_FORMAT.values())
def test_scores_of_a_format_round_trip(writer_name):
    turns = generate_turns(seed=writer_name)
    options = write_inputs(writer_name, "ref", turns, inject_errors(turns, seed=0)[0])
    assert_round_trip("scores.csv", **options, language="en")


def edit_first_rows(path, column):
    """Append a word to `column` in the rows of the first utterance in the CSV file `path`, and return the table."""
    table = pl.read_csv(path, infer_schema=False)
    is_edited = pl.col("id") == pl.col("id").first()
    table = table.with_columns(
        pl.when(is_edited).then(pl.col(column) + " Martha zebra").otherwise(column).alias(column)
    )
    table.write_csv(path)
    return table


@pytest.mark.parametrize("column", ["ref", "hyp"])
@pytest.mark.parametrize("options", [{}, {"unit": "char", "normalize": "lower"}, {"merge_compounds": True}], ids=str)
def test_edited_row_is_rescored_with_the_stored_options(options, column):
    original = pifa.score(generate_small_results(), out="scores.csv", **options)
    table = edit_first_rows("scores.csv", column)
    expected = pifa.score(table.select("id", "system", "speaker", "ref", "hyp"), **options)
    assert not expected.systems.equals(original.systems)
    assert_tables_equal(get_counts(pifa.score("scores.csv")), get_counts(expected))


@pytest.mark.parametrize("column", ["ref", "hyp"])
def test_row_with_a_cleared_cell_is_rescored(column):
    table = generate_small_results().filter(system=SYSTEMS[0])
    pifa.score(table, out="scores.csv")
    stored = pl.read_csv("scores.csv", infer_schema=False)
    stored.with_columns(stored[column].scatter(0, None)).write_csv("scores.csv")
    expected = pifa.score(table.with_columns(table[column].scatter(0, "")))
    assert_tables_equal(get_counts(pifa.score("scores.csv")), get_counts(expected))


@pytest.mark.parametrize("options", [{"replace": {"zebra": "a b c"}}, {"terms": ["Martha"]}], ids=str)
def test_edited_row_is_rescored_or_rejected_if_the_options_had_external_data(options):
    pifa.score(generate_small_results(), out="scores.csv", **options)
    table = edit_first_rows("scores.csv", "ref")
    expected = pifa.score(table.select("id", "system", "speaker", "ref", "hyp"), **options)
    with suppress(pifa.PifaError):
        assert_tables_equal(get_counts(pifa.score("scores.csv")), get_counts(expected))


def test_scores_remain_valid_after_sorting_and_filtering_their_rows():
    original = pifa.score(generate_small_results(), out="scores.csv", normalize="lower", terms=TERMS)
    pl.read_csv("scores.csv", infer_schema=False).filter(system=SYSTEMS[1]).reverse().write_csv("scores.csv")
    assert get_totals(pifa.score("scores.csv")) == original.systems.select("errors", "length").row(1)


MARKUP_REFERENCES = {
    "alternatives": "we { will / shall / @ } ship { it / this } today",
    "optional-word": "we (uh) shall ship this today",
    "fragment": "we sha- ship this today",
}


@pytest.mark.parametrize("options", [{}, {"normalize": "lower"}], ids=str)
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_sclite_markup_survives_rescoring(suffix, options):
    lines = [f"call 1 ann {index} {index + 1} {text}" for index, text in enumerate(MARKUP_REFERENCES.values())]
    hypothesis_path = write_file("call.txt", "we shall ship this today " * len(lines))
    original = pifa.score(
        write_lines("ref.stm", lines), hyp=hypothesis_path, format={"call.txt": "transcripts"}, out=f"scores{suffix}"
    )
    assert get_totals(original, "errors") == (0,)
    restored = pifa.score(f"scores{suffix}", **options)
    assert get_totals(restored) == get_totals(original)
    assert set(restored.words["op"]) == {"="}


def test_literal_brackets_are_not_markup_after_rescoring():
    table = pl.DataFrame({"ref": ["we (uh) sha- ship { it / this }"], "hyp": ["we shall ship it"]})
    original = pifa.score(table, out="scores.csv")
    assert get_totals(pifa.score("scores.csv", normalize="auto")) == get_totals(original)


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_aligned_words_round_trip(suffix):
    original = pifa.score(generate_small_results(), words=f"words{suffix}")
    restored = pifa.score(f"words{suffix}")
    assert "all-aligned-words" in restored.notes["code"]
    assert "all-aligned-words" not in original.notes["code"]
    columns = ["system", "length", "substitutions", "deletions", "insertions"]
    assert restored.systems.select(columns).rows() == original.systems.select(columns).rows()


@pytest.mark.parametrize("path", ["stress/results.csv", "stress"])
def test_stress_results_round_trip(path):
    run_stress = partial(pifa.stress, write_manifest(), impair=["gain=-10", "clip"], together=True, out="stress")
    run_stress(command=["sh -c 'echo red' {audio}", "sh -c 'echo red sky' {audio}"])
    stored = pl.read_csv("stress/results.csv", infer_schema_length=None)
    expected = stored.group_by("system").agg(pl.sum("errors", "length")).sort("system")
    for command in (pifa.score, pifa.analyze, pifa.compare):
        assert command(path).systems.select(expected.columns).sort("system").rows() == expected.rows()


def test_experiment_results_round_trip():
    original = pifa.experiment(write_experiment(), out="run")
    for path in ("run/results.csv", "run"):
        assert_tables_equal({"cells": pifa.matrix(path).cells}, {"cells": original.cells})


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_manifests_round_trip_through_every_audio_command(suffix):
    pifa.mix(write_manifest(), noise="white", snr=[0, 20], out="mixed", jobs=1)
    pifa.measure("mixed", properties="level", out=f"measured{suffix}", jobs=1)
    pifa.transcribe(f"measured{suffix}", model=lambda path: "red" * Path(path).is_file(), out=f"hyp{suffix}")
    utterances = pifa.score(f"hyp{suffix}").utterances
    assert utterances.select("errors", "length").rows() == [(1, 2)] * 12
    assert sorted(set(utterances["snr"].cast(pl.Float64))) == [0, 20]
    assert utterances["level"].null_count() == 0


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_drawn_test_set_round_trips(suffix):
    pool = write_table(generate_results(seed=0).filter(system=SYSTEMS[0]), "pool.csv")
    design = pifa.design(pool, factors=["accent", "snr"], cuts={"snr": [12]}, per_group=5, out=f"test_set{suffix}")
    levels = pifa.analyze(f"test_set{suffix}").levels
    for factor in ("accent", "snr"):
        assert set(levels.filter(factor=factor)["level"]) == set(design.groups[factor])


# Two values of each option that can change a count, a rate or a test. None is the option's default.
SIGNED_OPTION_VALUES = {name: (None, value) for name, value in SCORING_OPTIONS.items()} | {
    "replace": ({"a": "b"}, {"a": "c"}),
    "terms": (["Lisbon"], ["Martha"]),
    "normalize": (str.lower, str.upper),
    "metric": (None, "case"),
    "cause": ("number", "name"),
    "weights": ({"device": {"device_b": 0.2, "device_h": 0.8}}, {"device": {"device_b": 0.8, "device_h": 0.2}}),
    "fixed": (None, "prompt"),
    "independent": (None, True),
    "method": (None, "classic"),
    "seed": (None, 1),
}
# The options that are not in the signature, by the reason.
UNSIGNED_OPTIONS = {
    "It locates or parses an input.": ("data", "hyp", "meta", "column", "format", "encoding"),
    "It selects or labels the rows.": ("speaker_from", "recording_from", "where", "merge"),
    "It selects the comparisons, which the tables name.": ("factors", "cuts", "order", "baseline", "slices"),
    "It does not affect any number.": ("jobs", "report", "no_text", "embed_audio", "export"),
}


def test_every_option_is_signed_or_has_a_stated_reason():
    unsigned_options = [name for names in UNSIGNED_OPTIONS.values() for name in names]
    separately_tested_options = ["collar", "subsets"]
    classified_options = {*SIGNED_OPTION_VALUES, *separately_tested_options, *unsigned_options}
    assert set(inspect.signature(pifa.analyze).parameters) == classified_options


def test_subset_count_changes_the_signature():
    table = generate_results(seed=0).filter(system=SYSTEMS[0])
    run_analyze = partial(pifa.analyze, table, factors="device", method="classic")
    assert run_analyze(subsets=3).signature != run_analyze(subsets=4).signature


@pytest.mark.parametrize("option", SIGNED_OPTION_VALUES)
def test_option_changes_the_signature(option):
    table = generate_small_results().filter(system=SYSTEMS[0])
    if option == "independent":
        table = table.drop("speaker")
    option_sets = [{} if value is None else {option: value} for value in SIGNED_OPTION_VALUES[option]]
    signatures = {pifa.analyze(table, factors="device", **options).signature for options in option_sets}
    assert len(signatures) == 2


def test_every_metric_and_collar_has_its_own_signature():
    turns = punctuate_turns(generate_turns(seed=0))
    score_turns = partial(pifa.score, **write_inputs("stm", "hyp", turns, turns), language="en")
    signatures = [score_turns(metric=metric).signature for metric in METRIC_NAMES]
    signatures += [score_turns(metric="tcpwer", collar=collar).signature for collar in (0, 0.5)]
    assert len(set(signatures)) == len(signatures)


def test_signature_depends_on_the_content_of_a_normalizer_file():
    def compute_signature(directory, method):
        path = write_file(f"{directory}/rules.py", f"def normalize(text):\n    return text.{method}()\n")
        return pifa.score(generate_small_results(), normalize=f"{path}:normalize").signature

    assert compute_signature("a", "lower") == compute_signature("b", "lower") != compute_signature("c", "upper")


def test_scores_with_different_signatures_are_not_compared_silently():
    table = generate_small_results()
    pifa.score(table.filter(system=SYSTEMS[0]), out="first.csv")
    pifa.score(table.filter(system=SYSTEMS[1]), out="second.csv", normalize="none")
    baseline_codes = set(pifa.compare(table).notes["code"])
    with suppress(pifa.PifaError):
        assert set(pifa.compare(["first.csv", "second.csv"]).notes.filter(severity="warning")["code"]) - baseline_codes
