"""The labels of `--no-text`, and their key."""

import re
from pathlib import Path

import polars as pl
import pytest

import pifa
from pifa.analyzers.privacy.redaction import redact_note
from pifa.notes import ItemList, Note
from tests.helpers import simulate_counts, write_file


def read_shared_text(result):
    """Return the report, and the names and contents of the exports."""
    result.write_report("shared.html", no_text=True)
    paths = [path for name in ("shared.csv", "shared.md", "shared.svg") for path in result.export(name, no_text=True)]
    return "\n".join(path.name + path.read_text("utf-8") for path in [Path("shared.html"), *paths])


def generate_counts_with_owners(column):
    """Return counts in which each of 3 people's names is a level of `column` for a third of the speakers."""
    owners = {0: "Annika's iPhone", 1: "Zed Agentson", 2: "laptop"}
    level = (pl.col("speaker").rank("dense") % 3).replace_strict(owners)
    return simulate_counts(speaker_count=18).select("id", "speaker", "length", "errors", level.alias(column))


@pytest.mark.parametrize(("column", "display_name"), [("device", "device"), ("zorblat", "(factor 1)")])
def test_levels_of_an_inferred_factor_get_labels_unless_listed(column, display_name):
    result = pifa.analyze(generate_counts_with_owners(column))
    text = read_shared_text(result)
    assert [name for name in ("Annika", "annika", "Agentson", "zorblat") if name in text] == []
    level_key = result.label_key.filter(kind="level")
    assert set(level_key["factor"]) == {display_name}
    assert set(level_key["name"]) == {"Annika's iPhone", "Zed Agentson"}
    shared_levels = pl.read_csv("shared-levels.csv")
    restored_levels = shared_levels["level"].replace(level_key["label"], level_key["name"])
    assert restored_levels.to_list() == result.levels["level"].to_list()
    assert shared_levels["errors"].to_list() == result.levels["errors"].to_list()


def test_named_factor_shows_only_levels_with_three_speakers():
    accents = {1: "orkney", 2: "orkney", 3: "female", 4: "fife", 5: "fife", 6: "fife"}
    accent = pl.col("speaker").rank("dense").replace_strict(accents, default="lothian")
    result = pifa.analyze(simulate_counts(speaker_count=12).with_columns(accent=accent), factors="accent")
    assert set(result.label_key["name"]) == {"orkney", "female"}
    text = read_shared_text(result)
    assert "fife" in text
    assert "orkney" not in text


def test_interactions_and_slices_use_the_labels_of_their_levels():
    table = generate_counts_with_owners("agent").with_columns(gender=pl.col("id").cast(int) % 2)
    is_agent = pl.col("id").cast(int) % 20 == 0
    table = table.with_columns(
        speaker=pl.when(is_agent).then("agent").otherwise(pl.col("speaker").cast(str)),
        errors=pl.col("errors") + 8 * (pl.col("agent") == "Zed Agentson"),
    )
    result = pifa.analyze(table, factors="agent:gender", slices=True)
    assert "agent=Zed Agentson" in result.slices["slice"]
    label = result.label_key.filter(name="Zed Agentson")["label"].item()
    assert "Agentson" not in read_shared_text(result)
    assert f"agent {label}" in pl.read_csv("shared-slices.csv")["slice"]
    assert f"{label} & 0" in pl.read_csv("shared-levels.csv")["level"]


@pytest.mark.parametrize("factors", [None, "dataset"])
def test_file_names_are_in_the_key_but_not_in_the_report(factors):
    names = ["Alice_Zorblat", "Bob_Quenneville", "Carol_Xanthos"]
    paths = [f"{name}.csv" for name in names]
    for seed, path in enumerate(paths):
        table = simulate_counts(seed, speaker_count=4).select("id", "speaker", "length", "errors")
        table.with_columns(pl.col("id", "speaker").cast(str) + f"-{seed}").write_csv(path)
    result = pifa.analyze(paths, factors=factors, no_text=True)
    text = read_shared_text(result).lower()
    assert [word for name in names for word in name.lower().split("_") if word in text] == []
    assert result.tables["label_key"]["name"].to_list() == names
    assert "Do not share it" in repr(result)
    assert not Path("shared-label_key.csv").exists()


def test_system_named_after_a_numbered_recording_gets_a_label():
    result = pifa.score(write_file("4074.csv", "ref,hyp\na b,a c\n"))
    assert result.label_key.select("kind", "label", "name").rows() == [("system", "(system 1)", "4074")]


def test_note_shows_only_its_declared_arguments():
    labels = pifa.score({"system": ["Zorblat"], "ref": ["a"], "hyp": ["b"]})._labels
    systems = ItemList(["Zorblat", "whisper-base"])
    path = "Zorblat.csv"
    note = Note("example", t"{systems:system}: {1200:,} {'rows':public} in {path}.", examples=("Zorblat 1",))
    assert str(note) == "Zorblat and whisper-base: 1,200 rows in Zorblat.csv. For example: 'Zorblat 1'."
    assert str(redact_note(note, labels)) == "(system 1) and whisper-base: 1,200 rows in …."
    assert "Zorblat" not in str(redact_note(Note("example", f"{path} is empty."), labels))


def test_unlisted_level_gets_a_label_and_a_note_if_speakers_are_unknown():
    accent = pl.when(pl.col("speaker").rank("dense") <= 2).then(pl.lit("orkney")).otherwise(pl.lit("irish"))
    table = simulate_counts(speaker_count=12).select("id", "length", "errors", accent=accent)
    result = pifa.analyze(table, factors="accent", no_text=True)
    text = read_shared_text(result)
    assert "orkney" not in text
    assert "irish" in text
    assert "--no-text labels levels of accent" in text
    assert "--independent" in result.notes.filter(code="labels-without-speakers")["message"].item()
    result = pifa.analyze(table, factors="accent", independent=True, no_text=True)
    assert result.label_key.is_empty()
    assert "labels-without-speakers" not in result.notes["code"]


def generate_counts_with_rare_level(column, rare_value, *common_values):
    """Return counts in which one speaker has `rare_value` in `column`, and 12 speakers share `common_values`."""
    values = dict(enumerate([rare_value, *common_values * 12], 1))
    level = pl.col("speaker").rank("dense").replace_strict(values)
    return simulate_counts(speaker_count=13).select("id", "speaker", "length", "errors", level.alias(column))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("gender", ["female", "male"]),
        ("gender", ["x", "f", "m"]),
        ("smokes", [True, False]),
        ("handedness", ["left", "right"]),
        ("accent", ["foreign", "native"]),
        ("severity", [2, 1, 3]),
    ],
)
def test_levels_that_imply_a_rare_level_get_labels(column, values):
    result = pifa.analyze(generate_counts_with_rare_level(column, *values), factors=column)
    assert set(result.label_key["name"]) == set(result.levels["level"])


def test_rare_interval_hides_the_other_intervals_and_the_cuts():
    table = generate_counts_with_rare_level("age", 80, 20, 30)
    signatures = set()
    for cut in (57.125, 61.375):
        text = read_shared_text(pifa.analyze(table, factors="age", cuts={"age": [cut]}))
        assert str(cut) not in text
        signatures.update(re.findall(r"cuts: #\w+", text))
    assert len(signatures) == 1


def test_empty_interval_hides_no_cuts():
    table = generate_counts_with_rare_level("age", 20, 20, 30)
    result = pifa.analyze(table, factors="age", cuts={"age": [25, 57.125]})
    assert result.label_key.is_empty()
    assert "age=25,57.125" in read_shared_text(result)
