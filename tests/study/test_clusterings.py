"""Recordings and shared prompts are clusterings, like speakers."""

import numpy as np
import polars as pl
import pytest

import pifa
from benchmarks import shared
from benchmarks.calibration import trials
from benchmarks.calibration.scenarios import ClusteredScenario
from tests.helpers import get_row, has_warning, requires_shared_data

CALL_TABLE = ClusteredScenario("call").draw(np.random.default_rng(0))
PROMPT_TABLE = ClusteredScenario("prompt").draw(np.random.default_rng(0))


def get_clustering(table, **options):
    return pifa.analyze(table, factors="label", **options).factors.select("grouped_by", "groups").row(0)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (CALL_TABLE, {}),
        (CALL_TABLE.rename({"call": "Session ID"}), {}),
        (CALL_TABLE.drop("speaker"), {}),
        (CALL_TABLE.with_columns(audio=pl.format("{}.wav", "call")).drop("call"), {}),
        (
            CALL_TABLE.with_columns(speaker=pl.format("c{}-{}", "call", "speaker")).drop("call"),
            {"recording_from": r"c\d+"},
        ),
    ],
)
def test_recording_clustering_is_detected(table, options):
    assert get_clustering(table, **options) == ("recording", 30)


@pytest.mark.parametrize(
    "table",
    [
        PROMPT_TABLE,
        PROMPT_TABLE.with_columns(ref=pl.format("sentence {}", "prompt")).drop("prompt"),
        PROMPT_TABLE.rename({"prompt": "source"}).with_columns(snr_achieved=10),
    ],
)
def test_prompt_clustering_is_detected_unless_fixed(table):
    assert get_clustering(table) == ("prompt", 30)
    assert get_clustering(table, fixed="prompt") == ("speaker", 60)


def test_result_reports_its_clustering():
    assert "30 recordings" in pifa.analyze(CALL_TABLE, factors="label").findings[0]
    table = PROMPT_TABLE.with_columns(label=pl.col("speaker") % 2)
    assert get_clustering(table) == ("speaker", 60)


def test_nested_recordings_and_rare_duplicate_references_are_ignored():
    base_table = CALL_TABLE.drop("call")
    refs = pl.when(pl.col("id") % 50 == 0).then(pl.lit("yeah")).otherwise(pl.col("id").cast(str))
    extended_table = base_table.with_columns(recording=pl.col("id") // 5, ref=refs)
    assert pifa.analyze(extended_table, factors="label").factors.equals(
        pifa.analyze(base_table, factors="label").factors
    )


def test_factor_aliased_with_two_recordings_is_not_tested():
    result = pifa.analyze(
        CALL_TABLE.filter(pl.col("call") < 2).with_columns(sex=pl.col("speaker") % 2), factors="label,sex"
    )
    assert result.factors["p"].is_null().to_list() == [True, False]
    assert has_warning(result, "only between the two recordings")


@pytest.mark.parametrize("role", ["prompt", "call"])
def test_clustered_designs_hold_false_positive_rate(role):
    # 11 is the 99th percentile of Binomial(100, 0.05).
    for run_trial, outcome_key in (
        (trials.run_cluster_label_trial, "label"),
        (trials.run_clustered_comparison_trial, "difference"),
    ):
        assert sum(run_trial(ClusteredScenario(role), seed)[outcome_key] for seed in range(100)) <= 11


@pytest.mark.parametrize("role", ["prompt", "call"])
def test_slices_and_power_account_for_clustering(role):
    tables = [ClusteredScenario(role).draw(np.random.default_rng(seed)) for seed in range(60)]
    assert sum(pifa.analyze(table, factors="label", slices=True).slices.height > 0 for table in tables) <= 6
    sample_sizes = [
        pifa.power(table, factors="label").power.row(0, named=True) for table in (tables[0], tables[0].drop(role))
    ]
    assert sample_sizes[0]["speakers"] > 1.5 * sample_sizes[1]["speakers"]
    assert sample_sizes[0]["grouped_by"] != "speaker"


@requires_shared_data
def test_edacc_warning_suggests_a_valid_recording_pattern():
    path = shared.EDACC_SYSTEM_PATHS["parakeet-tdt-0.6b-v3"]
    pattern = next(warning for warning in pifa.score(path).warnings if "--recording-from" in warning).split("'")[-2]
    assert pifa.score(path, recording_from=pattern).systems.select("grouped_by", "groups").row(0) == ("recording", 30)


@requires_shared_data
def test_artie_indian_and_canadian_accents_differ():
    result = pifa.analyze(shared.ARTIE_PATH, hyp=shared.ARTIE_SYSTEM_PATHS["amazon/en-US"], factors="accent,gender,age")
    assert get_row(result.contrasts, level_a="indian", level_b="canada")["significant"]
