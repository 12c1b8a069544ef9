import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import pifa
from benchmarks.calibration import trials
from benchmarks.calibration.scenarios import NULL_SCENARIOS, Scenario
from tests.helpers import get_row, simulate_counts

BASE_TABLE = simulate_counts(speaker_count=60).select("id", "speaker", "accent", "length", "errors")
IS_ACCENTED = (BASE_TABLE["accent"] == "accent1").to_numpy()
GATE_OPTIONS = ("--baseline", "old", "--fail-on-regression")


def simulate_systems(**error_multipliers):
    """Return one system per keyword, with Poisson errors whose mean is BASE_TABLE's errors times its multiplier."""
    rng = np.random.default_rng(0)
    return pl.concat(
        BASE_TABLE.with_columns(system=pl.lit(name), errors=rng.poisson(BASE_TABLE["errors"].to_numpy() * multiplier))
        for name, multiplier in error_multipliers.items()
    )


def test_equivalent_systems_share_a_rank():
    result = pifa.compare(simulate_systems(a=1, b=1, c=1.5), factors="accent")
    assert dict(result.systems.select("system", "rank").rows()) == {"a": 1, "b": 1, "c": 3}
    assert result.pairs["significant"].to_list() == [False, True, True]
    assert (result.pairs["p_adjusted"] >= result.pairs["p"]).all()
    assert not result.robustness["significant"].any()


def test_system_by_factor_interaction_is_detected():
    result = pifa.compare(simulate_systems(even=1.3, biased=1 + IS_ACCENTED), factors="accent")
    assert get_row(result.robustness, factor="accent")["significant"]


@pytest.mark.parametrize(
    ("error_multiplier", "options", "expected_code"),
    [(1, (), 0), (0.7, (), 0), (1.3, (), 1), (1.3, ("--margin", "10%"), 0), (np.where(IS_ACCENTED, 1.5, 0.6), (), 1)],
    ids=["same", "better", "worse", "within the margin", "better overall but worse on a level"],
)
def test_gate_exit_code_indicates_regression(run_cli, error_multiplier, options, expected_code):
    simulate_systems(old=1, new=error_multiplier).write_csv("d.csv")
    assert run_cli("compare", "d.csv", "--factors", "accent", *GATE_OPTIONS, *options).exit_code == expected_code


@pytest.mark.parametrize(
    "degrade_table",
    [
        lambda table: table.drop("speaker"),
        lambda table: table.filter(pl.col("speaker") < 2),
        lambda table: table.filter((pl.col("system") == "old") | (pl.col("speaker") < 40)),
        lambda table: table.filter(system="old"),
    ],
)
def test_gate_exits_2_on_untestable_data(run_cli, degrade_table):
    degrade_table(simulate_systems(old=1, new=1)).write_csv("d.csv")
    assert run_cli("compare", "d.csv", *GATE_OPTIONS).exit_code == 2


def test_equal_systems_hold_false_positive_rate():
    outcomes = pl.DataFrame([trials.run_comparison_trial(NULL_SCENARIOS["N2"], seed) for seed in range(60)])
    assert max(outcomes.sum().row(0)) <= 8


def test_gate_rejects_excessive_margin_and_mismatched_inputs(run_cli):
    table = pl.DataFrame({"id": range(8), "speaker": range(8), "ref": "a b", "hyp": "a c"})
    table.write_csv("new.csv")
    table.write_csv("old.csv")
    assert run_cli("compare", "old.csv", "new.csv", *GATE_OPTIONS).exit_code == 0
    assert "50 points" in run_cli("compare", "old.csv", "new.csv", *GATE_OPTIONS, "--margin", "0.5").stderr
    table.slice(2).write_csv("old.csv")
    assert "old has no hypothesis for 2 ids" in run_cli("compare", "old.csv", "new.csv", *GATE_OPTIONS).stderr
    table.with_columns(ref=pl.Series(["x"] + ["a b"] * 7)).write_csv("old.csv")
    assert "references differ for 1 id" in run_cli("compare", "old.csv", "new.csv", *GATE_OPTIONS).stderr


def simulate_speaker_failures(utterance_counts, failed_speaker_count, base_rate=0.1):
    """Return systems "old" and "new"; "new" has a 100% error rate on the first `failed_speaker_count` speakers."""
    speaker = np.repeat(np.arange(len(utterance_counts)), utterance_counts)
    old_rows = pl.DataFrame({"speaker": speaker, "length": 10}).with_row_index("id")
    old_rows = old_rows.with_columns(
        errors=np.random.default_rng(0).binomial(10, base_rate, len(speaker)), system=pl.lit("old")
    )
    old_rows = old_rows.with_columns(
        accent=pl.when(pl.col("speaker") < failed_speaker_count).then(pl.lit("rare")).otherwise(pl.lit("usual"))
    )
    new_errors = pl.when(pl.col("speaker") < failed_speaker_count).then(10).otherwise("errors")
    return pl.concat([old_rows, old_rows.with_columns(errors=new_errors, system=pl.lit("new"))])


@pytest.mark.parametrize(
    ("utterance_counts", "failed_speaker_count", "factors", "expected_code"),
    [
        ([2000] + [10] * 20, 21, [], 1),
        ([200, 20, 20], 3, [], 1),
        ([10] * 40, 2, [], 2),
        ([2] + [10] * 400, 1, ["accent"], 1),
        ([10] * 40, 0, [], 0),
        ([1] * 4, 0, [], 2),
    ],
    ids=["all speakers", "three speakers", "two of forty", "sparse level", "identical", "insufficient data"],
)
def test_gate_does_not_pass_on_insufficient_data(utterance_counts, failed_speaker_count, factors, expected_code):
    result = pifa.compare(
        simulate_speaker_failures(utterance_counts, failed_speaker_count),
        factors=factors,
        baseline="old",
        fail_on_regression=True,
    )
    assert result.exit_code == expected_code
    assert result.findings[0].startswith(["Gate passed", "Gate FAILED", "Gate UNDECIDED"][expected_code])
    assert abs(result.pairs["low"][0]) <= 1


def test_undecided_gate_reports_required_sample_size_and_respects_tolerance():
    table = simulate_systems(old=1, new=1).filter(pl.col("speaker") < 4)
    options = {"factors": [], "baseline": "old", "fail_on_regression": True}
    result = pifa.compare(table, tolerance="10%", **options)
    assert f"about {result.gate['groups_needed'][0]} speakers" in result.findings[0]
    assert pifa.compare(table, tolerance=2, **options).exit_code == 0


def test_error_free_system_passes_the_gate():
    table = simulate_speaker_failures([10] * 5, 0, base_rate=0)
    assert pifa.compare(table, baseline="old", fail_on_regression=True).exit_code == 0


@pytest.mark.parametrize("speaker_count", [3, 10])
def test_doubled_error_rate_does_not_pass_the_gate(speaker_count):
    assert not any(
        trials.run_gate_trial(Scenario(speaker_count, 20, has_uneven_sizes=True), 2, seed)["passes"]
        for seed in range(40)
    )


def test_broken_pipe_preserves_exit_code():
    simulate_systems(old=1, new=2).write_csv("d.csv")
    process = subprocess.Popen(
        [sys.executable, "-m", "pifa", "compare", "d.csv", *GATE_OPTIONS], stdout=subprocess.PIPE
    )
    process.stdout.close()
    assert process.wait() == 1


def test_internal_error_exits_3(run_cli, monkeypatch):
    simulate_systems(old=1, new=1).write_csv("d.csv")
    monkeypatch.setattr("pifa.analysis.compare.MatchedSystems.from_study", lambda study: 1 / 0)
    assert run_cli("compare", "d.csv", *GATE_OPTIONS).exit_code == 3


def test_error_free_system_has_no_significant_robustness_difference():
    assert not pifa.compare(simulate_systems(flawless=0, biased=1 + 3 * IS_ACCENTED), factors="accent").robustness[
        "significant"
    ][0]


def test_standings_rank_systems_within_each_level():
    result = pifa.compare(
        simulate_systems(general=1, accented=np.where(IS_ACCENTED, 0.5, 1.5), same=1), factors="accent"
    )
    ranks = {level: dict(rows.select("system", "rank").rows()) for (level,), rows in result.standings.group_by("level")}
    assert ranks == {
        "accent0": {"general": 1, "same": 1, "accented": 3},
        "accent1": {"general": 2, "same": 2, "accented": 1},
    }
    assert any("accented is clearly best for accent=accent1" in finding for finding in result.findings)


def test_changes_list_the_largest_regressions():
    new_rows = BASE_TABLE.with_columns(
        pl.col("errors") + pl.col("id").replace_strict({"7": 3, "9": 5, "11": 1}, default=0)
    )
    changes = pifa.compare({"old": BASE_TABLE, "new": new_rows}, baseline="old", changes=2).changes
    assert changes.select("id", "system", "baseline", "change").rows() == [
        ("9", "new", "old", 5),
        ("7", "new", "old", 3),
    ]


def test_systems_are_ranked_on_shared_utterances():
    table = simulate_systems(whole=1 + 4 * IS_ACCENTED, part=1.5).filter(
        (pl.col("system") == "whole") | (pl.col("accent") == "accent0")
    )
    system_rows = pifa.compare(table, factors=[]).systems
    assert system_rows["rate"][0] > system_rows["rate"][1]
    assert system_rows.select("rank", "letters").rows() == [(1, "A"), (2, "B")]


@pytest.mark.parametrize(("weights", "share"), [("accent:accent0=0.2,Accent1=80%", 0.8), ("accent", 0.5)])
def test_weights_produce_weighted_mean_rates(weights, share):
    table = simulate_systems(a=1, b=1 + IS_ACCENTED)
    rates = table.group_by("system", "accent").agg(rate=pl.sum("errors") / pl.sum("length")).sort("system", "accent")
    expected = rates["rate"].to_numpy().reshape(2, 2) @ [1 - share, share]
    result = pifa.compare(table, factors=[], weights=weights)
    assert result.systems["rate"].to_list() == pytest.approx(expected)
    assert result.systems.select((pl.col("low") < pl.col("rate")) & (pl.col("rate") < pl.col("high"))).to_series().all()
    assert result.pairs["difference"][0] == pytest.approx(expected[0] - expected[1])
