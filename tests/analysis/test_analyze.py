import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import pifa
from benchmarks.calibration import trials
from benchmarks.calibration.scenarios import (
    FACTORS,
    NULL_SCENARIOS,
    POWER_SCENARIOS,
    draw_conditions,
    draw_young_speakers,
)
from tests.helpers import DEMO_PATH, get_row, has_warning, simulate_counts


def test_simulated_effect_is_detected_with_its_ratio():
    result = pifa.analyze(simulate_counts(speaker_count=150, accent_effect=np.log(2)), factors=FACTORS)
    assert result.factors["significant"].to_list() == [True, True, False]
    contrast = get_row(result.contrasts, factor="accent")
    assert contrast["low"] < contrast["ratio"] < contrast["high"]
    assert contrast["ratio"] == pytest.approx(2, rel=0.2)
    assert any("x the errors of 'accent0'" in finding and "held equal" in finding for finding in result.findings)
    assert 0 < get_row(result.factors, factor="rate")["detectable"] < 1


def test_confounded_factor_is_not_significant_after_adjustment():
    result = pifa.analyze(
        simulate_counts(speaker_count=200, speaker_sd=0.15, accent_snr_shift=-1.2), factors="accent,snr"
    )
    assert result.factors["significant"].to_list() == [False, True]
    assert result.entangled.select("factor_a", "factor_b").rows() == [("accent", "snr")]
    assert any("Adjusting moved accent" in finding for finding in result.findings)


@pytest.mark.parametrize("scenario_name", NULL_SCENARIOS)
def test_null_scenarios_hold_false_positive_rate_and_coverage(scenario_name):
    proportions = (
        pl.DataFrame([trials.run_null_trial(NULL_SCENARIOS[scenario_name], seed) for seed in range(60)])
        .mean()
        .row(0, named=True)
    )
    # 8 is the 99th percentile of Binomial(60, 0.05).
    assert max(proportions["accent"], proportions["rate"]) <= 8 / 60
    assert min(proportions["accent covered"], proportions["rate covered"]) >= 0.85


@pytest.mark.parametrize(("scenario_name", "factor"), [("P2", "accent"), ("P3", "rate"), ("P4", "rate")])
def test_effect_scenarios_achieve_target_power(scenario_name, factor):
    assert np.mean([trials.run_power_trial(POWER_SCENARIOS[scenario_name], seed)[factor] for seed in range(30)]) >= 0.8


@pytest.mark.parametrize("method", ["clustered", "classic"])
def test_results_are_invariant_to_row_order_level_names_and_jobs(method):
    table = simulate_counts(accent_count=3, accent_effect=0.3)
    permuted_table = table.sample(fraction=1, shuffle=True, seed=1).with_columns(
        pl.col("accent").replace({"accent0": "z", "accent1": "y"})
    )
    original, permuted = (
        pifa.analyze(data, factors=FACTORS, method=method, jobs=jobs, slices=True)
        for data, jobs in ((table, 1), (permuted_table, 2))
    )
    assert_frame_equal(original.factors.drop("worse", "better"), permuted.factors.drop("worse", "better"), rel_tol=1e-4)
    assert_frame_equal(
        *(result.levels.drop("level").sort("factor", "raw") for result in (original, permuted)), rel_tol=1e-4
    )
    assert original.slices["rate"].to_list() == permuted.slices["rate"].to_list()


def test_runaways_count_in_the_rate_without_masking_an_effect():
    table = simulate_counts(speaker_count=10, utterances_per_speaker=30).with_columns(
        insertions=2000 * pl.col("id").is_in(["5", "95"])
    )
    table = table.with_columns(pl.col("errors") + pl.col("insertions"))
    result = pifa.analyze(table, factors=FACTORS)
    assert result.systems["errors"][0] == table["errors"].sum()
    assert result.factors["significant"].to_list() == [False, True, False]
    assert sorted(result.runaways["id"]) == ["5", "95"]


def test_interaction_is_detected():
    table = simulate_counts(speaker_count=90, speaker_sd=0.2)
    extra_errors = np.random.default_rng(0).poisson(
        2 * table["errors"] * ((table["accent"] == "accent1") & (table["snr"] < 0))
    )
    result = pifa.analyze(table.with_columns(pl.col("errors") + extra_errors), factors="accent,snr,accent:snr")
    assert get_row(result.factors, factor="accent:snr")["significant"]


def test_high_error_slice_is_detected_with_its_cost():
    table = simulate_counts(speaker_count=90, snr_effect=0).with_columns(room=pl.Series(["car", "hall"] * 900))
    is_in_slice = (pl.col("room") == "car") & (pl.col("accent") == "accent1")
    table = table.with_columns(pl.col("errors") * pl.when(is_in_slice).then(4).otherwise(1))
    slice_row = get_row(
        pifa.analyze(table, factors="accent,room", slices=True).slices, slice="accent=accent1 & room=car"
    )
    rates = [rows["errors"].sum() / rows["length"].sum() for rows in (table, table.filter(~is_in_slice))]
    assert slice_row["cost"] == pytest.approx(rates[0] - rates[1])


def test_sparse_level_has_only_a_raw_rate_and_is_excluded_from_the_range():
    table = simulate_counts().with_columns(accent=pl.when(pl.col("id") == "0").then(pl.lit("rare")).otherwise("accent"))
    result = pifa.analyze(table.with_columns(pl.col("errors") + 90 * (pl.col("id") == "0")), factors="accent")
    rare_level = get_row(result.levels, level="rare")
    assert rare_level["raw"] > 1
    assert rare_level["mean"] is None
    assert result.factors["range"][0] < 0.2


def test_missing_speakers_suppress_p_values_and_suggest_an_id_pattern():
    table = simulate_counts().with_columns(id=pl.format("s{}-{}", "speaker", "id")).drop("speaker")
    result = pifa.analyze(table, factors="snr")
    assert result.factors["p"][0] is None
    assert has_warning(result, "--speaker-from '^([^-]+)-'")
    assert pifa.analyze(table, factors="snr", speaker_from="^([^-]+)-").factors["significant"][0]


def test_insertions_on_empty_references_are_counted():
    table = simulate_counts().with_columns(pl.col("length") * (pl.int_range(pl.len()) % 9 > 0))
    result = pifa.analyze(table, factors="accent")
    assert result.levels["errors"].sum() == table["errors"].sum()
    assert result.factors["p"][0] is not None


def test_aliased_factors_and_error_free_levels_are_handled():
    table = simulate_counts().with_columns(twin="accent")
    result = pifa.analyze(table, factors="accent,twin,snr")
    assert result.factors["p"][0] == pytest.approx(result.factors["p"][1])
    assert has_warning(result, "twin")
    result = pifa.analyze(table.with_columns(pl.col("errors") * (pl.col("accent") == "accent0")), factors="accent")
    assert get_row(result.levels, level="accent1")["raw"] == 0
    assert result.factors["significant"][0]


def test_factor_selection_excludes_outcome_columns():
    table = simulate_counts().with_columns(wer=pl.col("errors") / pl.col("length"), confidence=pl.col("snr"))
    result = pifa.analyze(table.with_columns(quality=-pl.col("wer"), qa=pl.col("wer") < 0.2))
    assert result.factors["factor"].to_list() == FACTORS
    assert has_warning(result, "Left out: wer")


def test_where_merge_cuts_and_order_options_define_levels(run_cli):
    options = ["--where", "pitch!=usual", "--where", "snr>10", "--merge", "accent:british=english,Scottish"]
    options += ["--cuts", "snr=15,20", "--order", "pitch=low,high", "--factors", "accent,snr,pitch,length"]
    levels = pl.DataFrame(run_cli("analyze", DEMO_PATH, *options, "--json").json()["levels"]).filter(
        system="whisper-tiny"
    )
    levels_by_factor = {
        factor: levels.filter(factor=factor)["level"].to_list() for factor in ("accent", "snr", "pitch")
    }
    assert (levels_by_factor["accent"][0], levels_by_factor["snr"], levels_by_factor["pitch"]) == (
        "british",
        ["<=15", "(15, 20]", ">20"],
        ["low", "high"],
    )
    selected_rows = pl.read_csv(DEMO_PATH).filter(pl.col("pitch") != "usual", pl.col("snr") > 10)
    assert get_row(levels, level="<=15")["utterances"] == (selected_rows["snr"] <= 15).sum()
    assert levels.filter(factor="length")["utterances"].sum() == selected_rows.height


def test_classic_method_warns_of_repeated_speakers_and_small_cells():
    result = pifa.analyze(
        simulate_counts(speaker_count=12, utterances_per_speaker=10), factors=FACTORS, method="classic"
    )
    assert has_warning(result, "p-values are too small")
    assert has_warning(result, "in groups of under 5")
    assert set(result.checks["check"]) == {"shapiro-wilk", "levene"}


def test_counts_per_hour_are_not_formatted_as_percentages():
    table = simulate_counts().with_columns(length=pl.col("length") / 70)
    assert "%" not in pifa.score(table).findings[0]


@pytest.mark.parametrize("method", ["clustered", "classic"])
@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 12), st.sampled_from([0, 0.1, 3]))
def test_small_and_degenerate_tables_retain_every_row(method, seed, speaker_count, utterances_per_speaker, mean_errors):
    rng = np.random.default_rng(seed)
    row_count = speaker_count * utterances_per_speaker
    columns = {
        "speaker": np.arange(row_count) // utterances_per_speaker,
        "length": rng.integers(0, 4, row_count),
        "errors": rng.poisson(mean_errors, row_count),
    }
    table = pl.DataFrame(columns | {"a": rng.choice(["x", "y", ""], row_count), "b": rng.normal(size=row_count)})
    try:
        result = pifa.analyze(table, factors="a,b", method=method, slices=True)
    except pifa.PifaError:
        assert method == "classic"
        return
    assert result.levels["utterances"].sum() == 2 * row_count
    assert result.signature in str(result)


def test_slice_of_a_binned_factor_is_labeled_with_its_interval():
    assert (
        "snr <=0"
        in pifa.analyze(simulate_counts(speaker_count=90), factors="snr", cuts="snr=0", slices=True).slices["slice"]
    )


@pytest.mark.parametrize("errors", [15, 300])
def test_single_word_speaker_does_not_dominate_the_level_mean(errors):
    table = simulate_counts(speaker_count=20, utterances_per_speaker=30, snr_effect=0).select(
        "speaker", "accent", "length", "errors"
    )
    table = table.vstack(pl.DataFrame([(99, "accent1", 1, errors)], schema=table.schema, orient="row"))
    level = get_row(pifa.analyze(table, factors="accent").levels, level="accent1")
    assert level["mean"] == pytest.approx(level["raw"], abs=0.02)
    assert level["high"] < 1


def test_upper_limit_is_capped_with_one_dominant_speaker():
    table = pl.DataFrame({"speaker": [1, 2, 3], "length": [20_000, 10, 10], "errors": [20, 9, 0]})
    assert pifa.score(table).systems["high"][0] == 1


def test_step_effect_is_detected_with_explicit_and_automatic_cuts():
    table = draw_young_speakers(np.random.default_rng(0), error_ratio=3)
    categorical_p = pifa.analyze(table, factors="band").factors["p"][0]
    assert pifa.analyze(table, factors="age", cuts="age=7.5,25.5").factors["p"][0] == pytest.approx(
        categorical_p, rel=0.5
    )
    assert pifa.analyze(table, factors="age").factors["p"][0] < 0.01


def test_baseline_contrasts_match_paired_system_comparisons():
    table = draw_conditions(np.random.default_rng(1))
    contrasts = pifa.analyze(table, factors="condition", baseline="condition=CONDITION0").contrasts
    system_pairs = pifa.compare(table.rename({"clip": "id", "condition": "system"}), baseline="condition0").pairs
    assert set(contrasts["level_b"]) == {"condition0"}
    assert contrasts.filter("significant")["level_a"].to_list() == ["condition1"]
    assert get_row(contrasts, level_a="condition1")["p"] == pytest.approx(
        get_row(system_pairs, system_a="condition1")["p"], abs=0.005
    )


@pytest.mark.parametrize("clean_snr", ["inf", "clean", None])
@pytest.mark.parametrize("snrs", [[0, 10], range(0, 24, 2)])
def test_clean_level_is_the_baseline_and_is_not_adjusted_for_snr(clean_snr, snrs):
    cells = [("clean", clean_snr, 0.05)] * 2 + [
        (noise, str(snr), 0.5 - snr / 60) for noise in ("rain", "bus") for snr in snrs
    ]
    rows = [(speaker, *cell) for speaker in range(12) for cell in cells]
    table = pl.DataFrame(rows, schema={"speaker": int, "noise": str, "snr": str, "mean": float}, orient="row")
    table = table.with_columns(length=40, errors=np.random.default_rng(0).poisson(40 * table["mean"]))
    result = pifa.analyze(table, factors="noise,snr")
    assert result.factors["significant"].to_list() == [False, True]
    assert set(result.contrasts.filter(factor="snr")["level_b"]) == {"clean"}
    assert result.levels["mean"].to_list() == pytest.approx(result.levels["raw"].to_list(), rel=0.03)
    assert result.entangled.is_empty()
    assert not has_warning(result, "told apart")


@given(st.integers(0, 1000))
def test_adjusted_p_is_at_least_unadjusted_p(seed):
    contrasts = pifa.analyze(simulate_counts(seed, 18, 6, accent_count=3, accent_effect=0.3), factors=FACTORS).contrasts
    assert (contrasts["p_adjusted"] >= contrasts["p"]).all()


def test_nonspeech_insertions_do_not_affect_other_levels():
    speech_rows = simulate_counts().with_columns(condition=pl.lit("speech"))
    table = pl.concat(
        [speech_rows, speech_rows.with_columns(pl.col("length") * 0, condition=pl.lit("noise"), id="n" + pl.col("id"))]
    )
    level = get_row(pifa.analyze(table, factors="condition").levels, level="speech")
    assert level["mean"] == pytest.approx(level["raw"], rel=0.03)


def test_nonconvergent_fit_emits_a_warning(monkeypatch):
    assert not has_warning(pifa.analyze(simulate_counts(), factors=FACTORS), "converge")
    monkeypatch.setattr("pifa.stats.regression.MAX_STEPS", 0)
    assert has_warning(pifa.analyze(simulate_counts(), factors=FACTORS), "did not converge")


def test_associated_factors_do_not_depend_on_which_partial_system_is_first():
    complete = simulate_counts().with_columns(system=pl.lit("complete"), region=pl.col("accent"))
    partial = complete.filter(accent="accent0").head(100).with_columns(system=pl.lit("partial"))
    for tables in ([complete, partial], [partial, complete]):
        assert pifa.analyze(pl.concat(tables), factors="accent,region").entangled.height == 1


@pytest.mark.parametrize("command", [pifa.analyze, pifa.compare])
def test_causes_are_reported_beyond_150000_rows(command):
    index = pl.int_range(75_100)
    table = pl.select(speaker=index % 50, accent=index % 2, ref=pl.lit("um so"), hyp_a=pl.lit("so"), hyp_b=pl.lit("to"))
    result = command(table, factors="accent", normalize="lower")
    assert result.tables["causes"]["errors"].sum() == result.systems["errors"].sum() == 3 * 75_100
