"""Law 3: reordering rows, files or systems, or renaming speakers, ids and levels, changes only the labels."""

import random
from dataclasses import replace
from functools import cache, partial

import polars as pl
import pytest

import pifa
from tests.laws.comparison import assert_tables_equal, collect_tables
from tests.laws.datasets import SYSTEMS, TERMS, generate_grid, generate_results
from tests.laws.registries import METRIC_NAMES
from tests.laws.size_limits import reduce_sample_sizes
from tests.laws.transcripts import (
    SPEAKERS,
    generate_conversations,
    generate_turns,
    inject_errors,
    punctuate_turns,
    substitute_frequent_words,
)
from tests.laws.writers import RECORDING_WRITERS, write_inputs, write_stm, write_table

FACTORS = ["accent", "device", "snr"]
ALL_ROWS = 10_000  # A limit above the row count, because a tie at a smaller limit is broken by id.
COMMANDS = {
    "score": partial(pifa.score, confusions=10, worst=ALL_ROWS),
    "score-terms": partial(pifa.score, terms=TERMS),
    "analyze": partial(pifa.analyze, factors=FACTORS, slices=True),
    "analyze-default-factors": pifa.analyze,
    "analyze-classic": partial(pifa.analyze, factors=["accent", "device"], method="classic"),
    "analyze-words": partial(pifa.analyze, factors=["word_class", "word_length"]),
    "compare": partial(pifa.compare, factors=FACTORS, nist=True),
    "power": partial(pifa.power, factors="accent"),
    "matrix": pifa.matrix,
    "matrix-classic": partial(pifa.matrix, method="classic"),
}
LABEL_COLUMNS = ("id", "speaker", "system", "accent", "device", "train", "test")


def generate_input(command):
    return generate_grid(seed=0) if command.startswith("matrix") else generate_results(seed=0, speaker_count=12)


@cache
def compute_expected_result(command):
    return COMMANDS[command](generate_input(command))


def shuffle_rows(table):
    """Shuffle the rows of `table`, and preserve the order of first appearance of its systems."""
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    return shuffled.sort("system", maintain_order=True) if "system" in table.columns else shuffled


def orient_pairs(table):
    """Swap the systems of each pair whose first sorts after `system_b`, and negate the pair's difference."""
    if "system_b" not in table.columns:
        return table
    first_column = "system_a" if "system_a" in table.columns else "system"
    swapped_columns = {
        first_column: pl.col("system_b"),
        "system_b": pl.col(first_column),
        "difference": -pl.col("difference"),
        "low": -pl.col("high"),
        "high": -pl.col("low"),
    }
    is_reversed = pl.col(first_column) > pl.col("system_b")
    # The statistics of NIST's tests are defined for an ordered pair, and their p-values are symmetric.
    return table.drop("statistic", strict=False).with_columns(
        pl.when(is_reversed).then(swapped).otherwise(name).alias(name)
        for name, swapped in swapped_columns.items()
        if name in table.columns
    )


def assert_equivalent_results(actual_result, expected_result, original_labels=None):
    """Compare all tables in any row order, after replacing each key of `original_labels` in `actual_result`."""

    def collect_oriented_tables(result, labels):
        tables = collect_tables(result, exclude=["inputs"])
        tables["notes"] = tables["notes"].drop("message")
        if labels:
            restored_labels = pl.selectors.string(include_categorical=True).cast(pl.String).str.replace_many(labels)
            tables = {name: table.with_columns(restored_labels) for name, table in tables.items()}
        return {name: orient_pairs(table) for name, table in tables.items()}

    assert_tables_equal(
        collect_oriented_tables(actual_result, original_labels),
        collect_oriented_tables(expected_result, None),
        check_row_order=False,
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_row_order_changes_nothing(command):
    result = COMMANDS[command](shuffle_rows(generate_input(command)))
    assert_equivalent_results(result, compute_expected_result(command))
    assert sorted(result.findings) == sorted(compute_expected_result(command).findings)


@pytest.mark.parametrize("command", COMMANDS)
def test_reversing_the_systems_and_renaming_changes_only_the_labels(command):
    table = generate_input(command).reverse()
    label_columns = table.select(pl.selectors.by_name(LABEL_COLUMNS, require_all=False))
    labels = sorted({label for column in label_columns for label in column})
    rng = random.Random(0)
    new_labels = {label: "".join(rng.choices("bcdfghjklmnpqrstvwxz", k=8)) for label in labels}
    result = COMMANDS[command](table.with_columns(pl.col(label_columns.columns).replace(new_labels)))
    original_labels = {new_label: label for label, new_label in new_labels.items()}
    assert_equivalent_results(result, compute_expected_result(command), original_labels)


def test_order_does_not_change_a_sample_of_a_large_input(monkeypatch):
    reduce_sample_sizes(monkeypatch)
    table = generate_results(seed=1)
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    assert_equivalent_results(COMMANDS["score"](shuffled), COMMANDS["score"](table))


def test_order_of_hypothesis_files_changes_nothing():
    table = generate_results(seed=3)
    references = table.filter(system=SYSTEMS[0]).drop("system", "hyp")
    paths = [write_table(table.filter(system=system).select("id", "hyp"), f"{system}.csv") for system in SYSTEMS]
    expected = pifa.score(references, hyp=paths)
    assert expected.suspects.height > 0
    for index in range(1, len(paths)):
        assert_equivalent_results(pifa.score(references, hyp=paths[index:] + paths[:index]), expected)


def test_order_of_test_set_files_changes_nothing():
    partitions = generate_results(seed=4).partition_by("device")
    paths = [write_table(rows.drop("device"), f"{rows['device'][0]}.csv") for rows in partitions]
    assert_equivalent_results(pifa.analyze(paths[::-1]), pifa.analyze(paths))


def test_order_does_not_change_the_outcome_of_the_gate():
    table = generate_results(seed=5)
    run_gate = partial(pifa.compare, factors="accent", baseline=SYSTEMS[1], fail_on_regression=True, changes=ALL_ROWS)
    assert_equivalent_results(run_gate(table.reverse()), run_gate(table))


def test_row_order_does_not_change_a_drawn_test_set():
    pool = generate_results(seed=6).filter(system=SYSTEMS[0]).drop("system", "hyp")
    draw_test_set = partial(pifa.design, factors=["accent", "device"], per_group=4)
    assert sorted(draw_test_set(shuffle_rows(pool)).manifest["id"]) == sorted(draw_test_set(pool).manifest["id"])


@pytest.mark.parametrize(("metric", "writer_name"), [*((metric, "stm") for metric in METRIC_NAMES), ("wer", "ctm")])
def test_line_order_and_speaker_names_of_timed_turns_change_no_metric(metric, writer_name):
    new_names = dict(zip(SPEAKERS, ["zoe", "yan", "xia", "wes", "viv"]))
    original_names = {new_name: name for name, new_name in new_names.items()}

    def score_turns(*turns_by_side):
        return pifa.score(**write_inputs(writer_name, "hyp", *turns_by_side), metric=metric, language="en")

    def reverse_and_rename(turns):
        return [replace(turn, speaker=new_names[turn.speaker]) for turn in reversed(turns)]

    reference_turns = punctuate_turns(generate_conversations(seed=0))
    hypothesis_turns = substitute_frequent_words(reference_turns, seed=0)
    expected = score_turns(reference_turns, hypothesis_turns)
    actual = score_turns(reverse_and_rename(reference_turns), reverse_and_rename(hypothesis_turns))
    assert_equivalent_results(actual, expected, original_names)


@pytest.mark.parametrize("label_template", ["S{:02}", "F{:02}", "person{}"])
@pytest.mark.parametrize("writer_name", ["stm", "seglst", "turn-table"])
def test_form_of_speaker_labels_does_not_change_the_speaker_count(writer_name, label_template):
    """The manual exempts generic labels, such as `1` and `spk2`, which are local to a recording."""

    def score_turns(template):
        reference_turns = [
            replace(turn, speaker=template.format(int(turn.recording.removeprefix("call")) // 3 + 1))
            for turn in generate_turns(seed=0, recording_count=12, turn_count=2)
        ]
        hypothesis_turns, _ = inject_errors(reference_turns, seed=0)
        reference_path = RECORDING_WRITERS[writer_name].write(reference_turns, "ref")
        return {"systems": pifa.score(reference_path, hyp=write_stm(hypothesis_turns, "hyp"), language="en").systems}

    assert_tables_equal(score_turns(label_template), score_turns("P{:02}"))
