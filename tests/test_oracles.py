"""Comparisons with the outputs of R and SCTK on the simulated tables in `oracles/`."""

import json
import math
import re

import numpy as np
import polars as pl
import pytest

import pifa
from pifa.stats.multiple_comparisons import adjust_holm, compute_studentized_range_p
from pifa.stats.power import Sensitivity
from tests.helpers import ORACLE_DIRECTORY, get_row, has_warning

R_RESULTS = json.loads((ORACLE_DIRECTORY / "r.json").read_text())
UTTERANCES = pl.read_csv(ORACLE_DIRECTORY / "utterances.csv")
CLUSTERED_RESULTS = json.loads((ORACLE_DIRECTORY / "clustered.json").read_text())
SHARED_SENTENCES = pl.read_csv(ORACLE_DIRECTORY / "clustered.csv").rename({"sentence": "prompt"}).with_row_index("id")
COUNTS = UTTERANCES.drop("value", "other")


def test_classic_anova_and_assumption_checks_equal_r():
    result = pifa.analyze(UTTERANCES.select("accent", "room", "value"), factors="accent:room")
    for name in ("ss", "f", "p"):
        assert result.anova[name][:3].to_list() == pytest.approx(R_RESULTS["classic"][name], rel=1e-8)
    assert sorted(result.checks.filter(check="shapiro-wilk")["p"]) == pytest.approx(
        R_RESULTS["classic"]["shapiro"], rel=1e-5
    )
    assert get_row(result.checks, check="levene")["p"] == pytest.approx(R_RESULTS["classic"]["levene"], rel=1e-8)


def test_unclustered_adjusted_means_equal_quasi_poisson_glm():
    levels = pifa.analyze(COUNTS, factors="accent,room", independent=True).levels.filter(factor="room")
    assert dict(levels.select("level", "mean").rows()) == pytest.approx(R_RESULTS["adjusted_means"], rel=1e-5)


def make_tight_approx(expected):
    return pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("case", "factors", "fixed"),
    [
        ("accent", "accent,room", "prompt"),
        ("room", "accent,room", "prompt"),
        ("accent_in_calls", "accent,room", "prompt"),
        ("room_in_calls", "accent,room", "prompt"),
        ("topic", "topic,room", None),
    ],
)
def test_default_method_equals_dense_implementation_in_r(case, factors, fixed):
    table = SHARED_SENTENCES
    factor = case.removesuffix("_in_calls")
    expected = CLUSTERED_RESULTS[case]
    if case.endswith("_in_calls"):
        table = table.with_columns(call=pl.col("speaker").str.strip_prefix("s").cast(int) % 8)
    result = pifa.analyze(table, factors=factors, fixed=fixed)
    factor_row = get_row(result.factors, factor=factor)
    levels = result.levels.filter(factor=factor).sort("level")
    assert factor_row["statistic"] == make_tight_approx(expected["statistic"])
    for name in ("mean", "low", "high"):
        assert levels[name].to_list() == make_tight_approx(expected[name])

    first, second = expected["level"][:2]
    is_first_pair = pl.all_horizontal(pl.col("level_a", "level_b").is_in([first, second]))
    pair = result.contrasts.filter(is_first_pair).row(0, named=True)
    log_ratio = math.log(expected["mean"][0] / expected["mean"][1])
    has_same_sign = log_ratio * expected["pair_value"] > 0
    pair_p = expected["pair_p"] if has_same_sign else max(expected["pair_p"], 1 - expected["pair_p"])
    assert pair["p"] == make_tight_approx(pair_p)
    assert factor_row["p"] == make_tight_approx(
        max(expected["p"], result.contrasts.filter(factor=factor)["p"].min()) if len(levels) > 2 else pair_p
    )
    assert pair["high"] == make_tight_approx(pair["ratio"] * math.exp(expected["pair_half_width"]))


@pytest.mark.parametrize(("model", "factors"), [("additive", "accent,room"), ("interaction", "accent:room")])
def test_least_squares_means_equal_emmeans(model, factors):
    levels = pifa.analyze(UTTERANCES.select("accent", "room", "value"), factors=factors).levels.filter(factor="room")
    for name, expected in R_RESULTS["least_squares_means"][model].items():
        assert levels.sort("level")[name].to_list() == make_tight_approx(expected)


def test_effects_with_an_empty_cell_equal_type_two_anova():
    table = UTTERANCES.select("accent", "room", "value").remove(accent="south", room="car")
    result = pifa.analyze(table, factors="accent:room")
    assert result.factors["p"].to_list() == make_tight_approx(R_RESULTS["empty_cell_p"])
    means = result.levels.filter(factor="room").sort("level")["mean"]
    assert means.to_list() == make_tight_approx(R_RESULTS["least_squares_means"]["empty_cell"])
    assert has_warning(result, "accent=south & room=car")


def test_repeated_runs_equal_a_split_plot_anova():
    grid = pl.read_csv(ORACLE_DIRECTORY / "grid.csv")
    terms = pifa.matrix(grid.select("train", "test", run="speaker", value=pl.col("errors") / pl.col("length"))).terms
    assert terms.select("f", "p").row(0) == make_tight_approx(tuple(R_RESULTS["split_plot"].values()))


def test_rate_interval_equals_jackknife_in_r():
    assert pifa.score(SHARED_SENTENCES, fixed="prompt").systems.select("low", "high").row(0) == make_tight_approx(
        CLUSTERED_RESULTS["rate"]
    )


@pytest.mark.parametrize(("case", "fixed"), [("difference", "prompt"), ("two_way_difference", None)])
def test_paired_difference_equals_r(case, fixed):
    system_tables = [
        SHARED_SENTENCES.with_columns(system=pl.lit(column), errors=column) for column in ("errors", "other")
    ]
    pair = pifa.compare(pl.concat(system_tables), factors=[], fixed=fixed).pairs.row(0, named=True)
    assert [pair["low"], pair["high"]] == make_tight_approx(CLUSTERED_RESULTS[case]["limits"])
    assert pair["p"] == pytest.approx(CLUSTERED_RESULTS[case]["p"], rel=0.01)


@pytest.mark.parametrize(("q", "mean_count", "df", "expected_p"), CLUSTERED_RESULTS["tukey"])
def test_studentized_range_p_equals_ptukey(q, mean_count, df, expected_p):
    assert compute_studentized_range_p(np.array([q]), mean_count, df)[0] == pytest.approx(expected_p, rel=5e-4)


def test_holm_adjustment_and_detectable_effect_equal_r():
    assert adjust_holm([0.01, 0.04, 0.03, 0.005, 0.7]).tolist() == pytest.approx(R_RESULTS["holm"])
    sensitivity = Sensitivity(0.5 * (2 / 20) ** 0.5, 1, 38, 40, 0.05)
    assert sensitivity.compute_detectable_change(0.8) + 1 == pytest.approx(2.718281828 ** R_RESULTS["power"], rel=1e-4)


def test_replicated_grid_equals_two_way_anova():
    grid = pl.read_csv(ORACLE_DIRECTORY / "grid.csv")
    terms = pifa.matrix(grid.select("train", "test", value=pl.col("errors") / pl.col("length"))).terms
    for name in ("ss", "f", "p"):
        assert terms[name].to_list() == pytest.approx(R_RESULTS["grid"][name], rel=1e-8)


def test_speaker_blocked_grid_equals_repeated_measures_anova():
    result = pifa.matrix(ORACLE_DIRECTORY / "grid.csv")
    assert result.terms["f"].to_list() == pytest.approx(R_RESULTS["blocks"]["f"], rel=1e-8)
    assert result.terms["p"].to_list() == pytest.approx(R_RESULTS["blocks"]["p"], rel=1e-6)
    assert result.checks["statistic"].to_list() == pytest.approx(R_RESULTS["blocks"]["epsilon"], rel=1e-8)


def test_equal_sized_speakers_give_paired_t_interval_and_sign_flip_p():
    rows = (
        pl.read_csv(ORACLE_DIRECTORY / "grid.csv").filter(pl.col("train") != "c", test="w").rename({"train": "system"})
    )
    pair = pifa.compare(rows.drop("test")).pairs.row(0, named=True)
    assert [pair["low"], pair["high"]] == pytest.approx(R_RESULTS["paired"])
    assert CLUSTERED_RESULTS["nine_speakers"][0] <= pair["p"] <= CLUSTERED_RESULTS["nine_speakers"][1]


def test_counts_and_nist_tests_equal_sclite_and_sc_stats():
    sctk_output = (ORACLE_DIRECTORY / "sctk.txt").read_text()

    def parse_statistic(pattern):
        return float(re.findall(pattern, sctk_output)[-1])

    result = pifa.compare(
        ORACLE_DIRECTORY / "ref.trn", hyp=[ORACLE_DIRECTORY / "a.trn", ORACLE_DIRECTORY / "b.trn"], nist=True
    )
    expected_counts = [
        tuple(map(int, match)) for match in re.findall(r"Sum +\| +\d+ +(\d+) \| +\d+ +(\d+) +(\d+) +(\d+)", sctk_output)
    ]
    assert result.systems.select("length", "substitutions", "deletions", "insertions").rows() == expected_counts
    tests = {test["test"]: test for test in result.nist.to_dicts()}
    assert tests["matched-pairs"]["n"] == parse_statistic(r"# segs: (\d+)")
    assert tests["matched-pairs"]["statistic"] == pytest.approx(parse_statistic(r"Z Stat: (\S+)\)"), abs=1e-3)
    assert tests["sign"]["statistic"] == parse_statistic(r"N\(-\)=(\d+)")
    assert tests["wilcoxon"]["statistic"] == parse_statistic(r"negative ranks = (\S+)")
    assert tests["mcnemar"]["statistic"] == parse_statistic(r"MIN\(uue\)=(\d+)")
