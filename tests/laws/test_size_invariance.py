"""Law 6: the size of an input changes no result, and time and memory are linear in it."""

import re
import time
import tracemalloc
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import polars as pl
import pytest

import pifa
from tests.helpers import get_totals
from tests.laws.comparison import assert_tables_equal, collect_tables
from tests.laws.datasets import SYSTEMS, TERMS, generate_results
from tests.laws.outputs import extract_text
from tests.laws.registries import CAUSE_NAMES, METRIC_NAMES
from tests.laws.size_limits import reduce_batch_sizes, reduce_sample_sizes
from tests.laws.transcripts import generate_turns, inject_errors, punctuate_turns
from tests.laws.writers import write_inputs, write_table

COMMANDS = {
    "score": partial(pifa.score, worst=5, confusions=10),
    "score-terms": partial(pifa.score, terms=TERMS),
    "score-where": partial(pifa.score, where="device=device_b", weights="accent"),
    "analyze": partial(pifa.analyze, factors=["accent", "snr"], slices=True),
    "analyze-words": partial(pifa.analyze, factors=["word_class", "word_frequency"]),
    "compare": partial(pifa.compare, factors="accent", changes=5, nist=True),
    "power": partial(pifa.power, factors="accent"),
}


def write_results(suffix=".parquet"):
    return write_table(generate_results(seed=0, speaker_count=9), f"results{suffix}")


def assert_batch_size_changes_nothing(run_command, monkeypatch):
    expected = run_command()
    expected_tables = collect_tables(expected)
    expected_findings = expected.findings
    reduce_batch_sizes(monkeypatch)
    actual = run_command()
    assert_tables_equal(collect_tables(actual), expected_tables)
    assert actual.findings == expected_findings
    assert actual.signature == expected.signature


@pytest.mark.parametrize("command", COMMANDS)
def test_batch_size_changes_no_table(command, monkeypatch):
    assert_batch_size_changes_nothing(partial(COMMANDS[command], write_results()), monkeypatch)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_chunk_size_of_a_text_file_changes_no_table(suffix, monkeypatch):
    assert_batch_size_changes_nothing(partial(pifa.score, write_results(suffix)), monkeypatch)


def test_batch_size_changes_no_table_of_separate_files(monkeypatch):
    table = generate_results(seed=0, speaker_count=9)
    reference_path = write_table(table.filter(system=SYSTEMS[0]).drop("system", "hyp"), "ref.parquet")
    paths = [write_table(table.filter(system=system).select("id", "hyp"), f"{system}.parquet") for system in SYSTEMS]
    assert_batch_size_changes_nothing(partial(pifa.score, reference_path, hyp=paths), monkeypatch)


@cache
def compute_unbatched_causes():
    return pifa.score(write_results()).causes


@pytest.mark.parametrize("cause", CAUSE_NAMES)
def test_batch_size_changes_no_rate_of_a_cause(cause, monkeypatch):
    expected_errors = compute_unbatched_causes().filter(cause=cause)["errors"].to_list()
    assert sum(expected_errors) > 0
    reduce_batch_sizes(monkeypatch)
    assert pifa.analyze(write_results(), factors="device", cause=cause).systems["errors"].to_list() == expected_errors


@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_batch_size_changes_no_metric_of_recordings(metric, monkeypatch):
    turns = punctuate_turns(generate_turns(seed=metric, recording_count=12, turn_count=6, overlap_depth=2))
    options = write_inputs("stm", "hyp", turns, inject_errors(turns, seed=metric)[0])
    assert_batch_size_changes_nothing(partial(pifa.score, **options, metric=metric, language="en"), monkeypatch)


@pytest.mark.parametrize("metric", ["case", "punctuation"])
def test_batch_size_changes_no_metric_of_utterances(metric, monkeypatch):
    assert_batch_size_changes_nothing(partial(pifa.score, write_results(), metric=metric), monkeypatch)


def test_sample_size_changes_no_table(monkeypatch):
    def score_table():
        return collect_tables(pifa.score(generate_results(seed=0), confusions=10))

    expected_tables = score_table()
    reduce_sample_sizes(monkeypatch)
    assert_tables_equal(score_table(), expected_tables)


def extract_comparable_text(path):
    """Return the text of `path` without its creation time."""
    text = pl.read_parquet(path).write_csv() if path.suffix == ".parquet" else extract_text(path, ["docProps/core.xml"])
    return re.sub(r"(\.\d{8})\d+", r"\1", text)  # The order of summation changes the last digits.


@pytest.mark.parametrize(
    "options",
    [
        *({"out": f"output/scores{suffix}"} for suffix in (".csv", ".parquet", ".xlsx")),
        {"words": "output/words.csv"},
        {"report": "output/report.html"},
        {"export": ["output/tables.csv", "output/tables.md"]},
    ],
    ids=str,
)
def test_batch_size_changes_no_output_file(options, monkeypatch):
    def write_outputs():
        pifa.score(input_path, **options)
        return {path.name: extract_comparable_text(path).splitlines() for path in Path("output").iterdir()}

    input_path = write_results()
    Path("output").mkdir()
    expected_contents = write_outputs()
    assert expected_contents
    reduce_batch_sizes(monkeypatch)
    actual_contents = write_outputs()
    assert [name for name, lines in expected_contents.items() if actual_contents[name] != lines] == []


def test_repeating_every_row_multiplies_every_count():
    table = generate_results(seed=1, speaker_count=6)
    copies = pl.concat(table.with_columns(pl.col("id") + f"_{index}") for index in range(5))
    original = pifa.score(table)
    repeated = pifa.score(copies)
    for name in ("systems", "causes"):
        assert repeated.tables[name]["errors"].to_list() == (original.tables[name]["errors"] * 5).to_list()


def measure_peak_memory(function):
    """Return the peak bytes that Python and NumPy allocate during a call of `function`."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_is_linear_in_the_length_of_a_recording():
    def measure_recording(turn_count):
        """The first turn overlaps all others, as a continuous background speaker does."""
        turns = generate_turns(seed=0, recording_count=1, turn_count=turn_count)
        first_turn = turns[0]
        last_word = first_turn.words[-1]._replace(end=turns[-1].end)
        turns[0] = replace(first_turn, speaker="eve", words=(*first_turn.words[:-1], last_word))
        options = write_inputs("ctm", "hyp", turns, inject_errors(turns, seed=0)[0])
        return measure_peak_memory(lambda: pifa.score(**options, language="en").words)

    measure_recording(5)  # Excludes imports and caches from the measurements.
    assert measure_recording(100) < 6 * measure_recording(25)


@pytest.mark.parametrize("digit_side", ["ref", "hyp"])
def test_time_is_linear_in_the_length_of_a_digit_sequence(digit_side):
    def measure_cpu_time(digit_count):
        digits = [index**2 % 7 + 1 for index in range(digit_count)]
        digit_names = ["zero", "one", "two", "three", "four", "five", "six", "seven"]
        texts = dict.fromkeys(["ref", "hyp"], " ".join(digit_names[digit] for digit in digits))
        texts[digit_side] = " ".join(map(str, digits))
        start_time = time.process_time()
        assert get_totals(pifa.score(pl.DataFrame(texts), language="en"), "length") == (digit_count,)
        return time.process_time() - start_time

    measure_cpu_time(10)
    assert measure_cpu_time(2000) < 16 * measure_cpu_time(250) + 0.2
