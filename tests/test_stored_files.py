"""Files that earlier releases wrote remain readable."""

import shutil
from pathlib import Path

import polars as pl
import pytest
import soundfile

import pifa
from tests.helpers import PROJECT_ROOT

DIRECTORY_0_1_0 = PROJECT_ROOT / "tests/stored/0.1.0"
DIRECTORY_0_2_0 = PROJECT_ROOT / "tests/stored/0.2.0"
COUNT_COLUMNS = ["length", "substitutions", "deletions", "insertions", "errors"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_stored_scores_retain_counts_and_columns(suffix):
    result = pifa.score(DIRECTORY_0_1_0 / f"scores.{suffix}")
    stored_table = pl.read_csv(DIRECTORY_0_1_0 / "scores.csv")
    assert set(stored_table.columns) <= set(result.utterances.columns)
    assert result.utterances.select("errors", "length").equals(stored_table.select("errors", "length"))
    assert "normalize: basic | unit: word" in result.signature
    assert result.words.height >= stored_table["length"].sum()


def test_stored_test_set_retains_factors_and_cuts():
    levels = pifa.analyze(DIRECTORY_0_1_0 / "testset.csv").levels
    assert levels.filter(factor="snr")["level"].unique(maintain_order=True).to_list() == ["<=15", ">15"]
    assert set(levels["factor"]) == {"pitch", "snr"}


def test_stored_mix_directory_is_readable():
    manifest = pifa.measure(DIRECTORY_0_1_0 / "mixed", properties="duration").manifest
    assert manifest.select("source", "noise", "duration").rows() == [("u0", "white", 0.1), ("u1", "white", 0.1)]


@pytest.mark.parametrize("directory", [DIRECTORY_0_1_0, DIRECTORY_0_2_0], ids=lambda directory: directory.name)
def test_stored_run_directory_is_readable(directory):
    stored_table = pl.read_csv(shutil.copytree(directory / "run", "run") + "/results.csv")
    expected_cells = stored_table.group_by("train", "test").agg(rate=pl.sum("errors") / pl.sum("length"))
    assert sorted(pifa.matrix("run").cells.select("train", "test", "rate").rows()) == sorted(expected_cells.rows())


def assert_opens_whole(path, stored_table):
    """Assert that `path` has the rows, counts and texts of `stored_table`, and all its columns."""
    result = pifa.score(path)
    assert set(stored_table.columns) - {"unit", "normalize"} <= set(result.utterances.columns)
    for column in ("id", "system", *COUNT_COLUMNS, "ref", "hyp"):
        assert [value or None for value in result.utterances[column]] == [
            value or None for value in stored_table[column]
        ]
    assert result.systems["errors"].sum() == stored_table["errors"].sum()
    return result


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_0_2_0_scores_open_whole_in_each_format(suffix):
    stored_table = pl.read_csv(DIRECTORY_0_2_0 / "scores.csv")
    result = assert_opens_whole(DIRECTORY_0_2_0 / f"scores.{suffix}", stored_table)
    assert result.causes["errors"].sum() == stored_table["errors"].sum()


@pytest.mark.parametrize("variant", ["turns", "terms", "cpwer", "language"])
def test_0_2_0_scores_open_whole_without_their_scoring_options(variant):
    path = DIRECTORY_0_2_0 / f"scores-{variant}.csv"
    assert_opens_whole(path, pl.read_csv(path))


def test_0_2_0_scores_have_the_signature_of_the_same_scoring_today():
    inputs = DIRECTORY_0_2_0 / "inputs"
    pifa.score(inputs / "transcripts.csv", terms=inputs / "terms.txt", out="scores.csv")
    assert pl.read_csv("scores.csv")["normalize"].equals(pl.read_csv(DIRECTORY_0_2_0 / "scores-terms.csv")["normalize"])


def test_0_2_0_words_file_opens_with_the_counts_and_tokens_of_its_scores():
    result = pifa.score(DIRECTORY_0_2_0 / "words.csv")
    # An utterance with no tokens has no row in the file.
    scores = pl.read_csv(DIRECTORY_0_2_0 / "scores.csv").filter(pl.col("length") + pl.col("insertions") > 0)
    columns = ["id", "system", *COUNT_COLUMNS]
    assert result.utterances.select(columns).rows() == scores.select(columns).rows()
    stored_words = pl.read_csv(DIRECTORY_0_2_0 / "words.csv")
    for column in ("ref", "hyp"):
        assert result.words[column].drop_nulls().equals(stored_words[column].drop_nulls())


@pytest.mark.parametrize("name", ["stress", "stress/results.csv"])
def test_0_2_0_stress_results_open_whole(name):
    path = DIRECTORY_0_2_0 / name
    stored_table = pl.read_csv(DIRECTORY_0_2_0 / "stress/results.csv")
    assert_opens_whole(path, stored_table)
    assert set(pifa.analyze(path).levels["level"]) >= set(stored_table["condition"])
    assert pifa.compare(path).pairs.height == 1


def test_0_2_0_test_set_retains_its_factor():
    levels = pifa.analyze(DIRECTORY_0_2_0 / "testset.csv").levels
    assert levels.select("factor", "level", "utterances").sort("level").rows() == [
        ("accent", "north", 3),
        ("accent", "south", 3),
    ]


def test_0_2_0_manifest_opens_and_the_same_seed_gives_the_same_audio():
    stored_manifest = pl.read_csv(DIRECTORY_0_2_0 / "mixed/manifest.csv").drop("audio")
    manifest = pifa.measure(DIRECTORY_0_2_0 / "mixed", properties="duration").manifest
    assert manifest.select(stored_manifest.columns).rows() == stored_manifest.rows()
    inputs = DIRECTORY_0_2_0 / "inputs"
    noise = {"hum": inputs / "hum.flac"}
    pifa.mix(inputs / "corpus.csv", where="speaker=s0", noise=noise, snr="normal(10, 2)", out="mixed")
    assert pl.read_csv("mixed/manifest.csv").drop("audio").equals(stored_manifest)
    samples, _ = soundfile.read("mixed/audio/u0.wav")
    stored_samples, _ = soundfile.read(DIRECTORY_0_2_0 / "mixed/audio/u0.wav")
    assert samples == pytest.approx(stored_samples, abs=2**-15)


def test_0_2_0_run_directory_is_reused_without_training():
    """The stored directory has no weights and no audio, so any repeated step would show as a new file."""
    shutil.copytree(DIRECTORY_0_2_0 / "run", "run")
    stored_paths = set(Path("run").rglob("*"))
    result = pifa.experiment(DIRECTORY_0_2_0 / "inputs/plan.toml", out="run")
    assert set(Path("run").rglob("*")) == stored_paths
    assert pl.read_csv("run/steps.csv").equals(pl.read_csv(DIRECTORY_0_2_0 / "run/steps.csv"))
    assert result.cells.equals(pifa.matrix(DIRECTORY_0_2_0 / "run").cells)
