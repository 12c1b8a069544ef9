"""Rates and significance tests on nested, crossed and partly crossed designs."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pifa
from benchmarks import shared
from benchmarks.calibration.designs import Design, Sample
from benchmarks.calibration.families import summarize_outcomes
from benchmarks.calibration.family_trials import TRIALS, SystemPair
from benchmarks.calibration.scenarios import draw_grid
from tests.helpers import DEMO_PATH, get_row, has_warning, requires_shared_data, simulate_counts

SEEDS = st.integers(0, 10**6)


def draw_table_with_effect(seed):
    rng = np.random.default_rng(seed)
    sample = Sample(Design.draw(rng), rng)
    return sample.draw_table(sample.draw_difficulty() * np.exp(sample.draw_level_effects()[sample.level]))


def summarize_trials(command, run_count):
    outcomes = filter(None, map(TRIALS[command], range(run_count)))
    return get_row(summarize_outcomes(list(outcomes)), family="all")


@pytest.mark.parametrize(("command", "run_count"), [("analyze", 120), ("compare", 80), ("gate", 40), ("matrix", 40)])
def test_calibration_sample_holds_level_power_and_coverage(command, run_count):
    summary = summarize_trials(command, run_count)
    assert summary["false alarms"] <= 0.05 + 2.33 * np.sqrt(0.05 * 0.95 / run_count)
    assert summary["power"] >= 0.3
    assert all(share >= 0.9 for name, share in summary.items() if name.endswith("covered"))


def test_computed_sample_size_achieves_target_power():
    assert summarize_trials("power", 80)["power"] >= 0.7


@settings(max_examples=25)
@given(SEEDS)
def test_additional_clusterings_widen_intervals_without_changing_means(seed):
    table = draw_table_with_effect(seed)
    results = [pifa.analyze(data, factors="label") for data in (table.drop("call", "prompt", strict=False), table)]
    levels = results[0].levels.join(results[1].levels.drop_nulls("mean"), on="level")
    assert levels["mean"].to_list() == pytest.approx(levels["raw"].to_list())
    assert levels["mean_right"].to_list() == pytest.approx(levels["raw"].to_list())
    for limits in (levels, results[0].systems.join(results[1].systems, on="system")):
        assert (limits["low_right"] <= limits["low"] * 1.0001).all()
        assert (limits["high_right"] >= limits["high"] * 0.9999).all()


@settings(max_examples=25)
@given(SEEDS)
def test_verdict_contrasts_and_letters_agree_with_and_without_baseline(seed):
    table = draw_table_with_effect(seed)
    results = [pifa.analyze(table, factors="label", baseline=baseline) for baseline in (None, "label=level0")]
    assert results[0].factors["p"].to_list() == results[1].factors["p"].to_list()
    for result in results:
        assert bool(result.factors["significant"][0]) == result.contrasts["significant"].any()
        letters = dict(result.levels.select("level", "letters").rows())
        for pair in result.contrasts.to_dicts():
            assert pair["significant"] == set(letters[pair["level_a"]]).isdisjoint(letters[pair["level_b"]])
            assert (pair["p"] < 0.05) == (pair["low"] > 1 or (pair["high"] or np.inf) < 1)


@settings(max_examples=25)
@given(SEEDS)
def test_difference_interval_excludes_zero_exactly_when_p_is_small(seed):
    systems = SystemPair(seed)
    pair = pifa.compare(systems.draw_table(systems.detectable_ratio), factors=[]).pairs.row(0, named=True)
    assert pair["low"] <= pair["difference"] <= pair["high"]
    assert (pair["p"] < 0.05) == (pair["low"] > 0 or pair["high"] < 0)


def draw_mixed_calls(seed, effect):
    """Return 30 calls of two speakers each; in two of the calls the speakers' accents differ."""
    rng = np.random.default_rng(seed)
    speaker = np.arange(60)
    accent = (speaker // 2 + np.isin(speaker, [0, 2])) % 2
    log_rate = effect * accent + rng.normal(0, 0.25, 30)[speaker // 2] + rng.normal(0, 0.3, 60)
    table = pl.DataFrame({"speaker": speaker, "call": speaker // 2, "accent": accent, "length": 300})
    table = table.join(pl.DataFrame({"turn": range(6)}), how="cross")
    return table.with_columns(errors=rng.poisson(45 * np.exp(log_rate[table["speaker"]])))


@pytest.mark.parametrize(("effect", "min_count", "max_count"), [(0, 0, 6), (0.4, 30, 40)])
def test_two_mixed_accent_calls_do_not_determine_significance(effect, min_count, max_count):
    results = [
        pifa.analyze(draw_mixed_calls(seed, effect), factors="accent", baseline="accent=0") for seed in range(40)
    ]
    assert min_count <= sum(result.factors["significant"][0] for result in results) <= max_count


def test_repeating_rows_leaves_adjusted_rates_unchanged():
    table = simulate_counts(has_uneven_sizes=True, accent_effect=0.3).drop("id")
    original, repeated = (
        pifa.analyze(pl.concat([table] * repeat_count), factors="accent,snr", cuts="snr=0") for repeat_count in (1, 9)
    )
    assert repeated.levels["mean"].to_list() == pytest.approx(original.levels["mean"].to_list(), rel=2e-3)


def test_adjusted_tables_and_charts_show_the_observed_rate():
    result = pifa.analyze(DEMO_PATH, factors="accent,snr", report="report.html")
    level = get_row(result.levels, system="whisper-tiny", level="scottish")
    assert f"{100 * level['mean']:.1f} ({100 * level['raw']:.1f})" in str(result)
    assert "WER by accent, adjusted for the other factors" in str(result)
    assert "adjusted" not in str(pifa.analyze(DEMO_PATH, factors="accent"))


def test_ranks_follow_rates_when_the_worst_system_has_high_variance():
    rng = np.random.default_rng(0)
    multipliers = {"best": np.ones(9), "second": np.full(9, 1.5), "erratic": np.array([0.9] * 7 + [20, 40])}
    table = pl.concat(
        pl.DataFrame(
            {
                "system": name,
                "id": range(9),
                "speaker": range(9),
                "length": 2000,
                "errors": rng.poisson(200 * multiplier),
            }
        )
        for name, multiplier in multipliers.items()
    )
    assert pifa.compare(table).systems["rank"].to_list() == [1, 2, 2]


def test_rare_cause_has_no_interval():
    references = [f"speaker {index} reads this long sentence aloud" for index in range(10)]
    result = pifa.score({"speaker": range(10), "ref": references, "hyp": ["", *references[1:]]})
    cause_row = get_row(result.causes, cause="dropped")
    assert (cause_row["points"], cause_row["low"]) == (pytest.approx(0.1), None)


def test_classic_means_are_adjusted_on_unbalanced_data():
    cells = [
        ("native", "low", 0.4, 18),
        ("native", "high", 0.1, 2),
        ("foreign", "low", 0.5, 2),
        ("foreign", "high", 0.2, 18),
    ]
    rows = [
        (accent, snr, mean + 0.01 * (-1) ** index)
        for accent, snr, mean, row_count in cells
        for index in range(row_count)
    ]
    result = pifa.analyze(pl.DataFrame(rows, ["accent", "snr", "value"], orient="row"), factors="accent,snr")
    native_level = get_row(result.levels, level="native")
    assert (
        native_level["raw"],
        native_level["mean"],
        get_row(result.levels, level="foreign")["mean"],
    ) == pytest.approx((0.37, 0.25, 0.35))
    assert get_row(result.factors, factor="accent")["worse"] == "foreign"


def test_matrix_compares_cells_on_shared_utterances():
    table = draw_grid(np.random.default_rng(0), run_count=1).with_columns(
        errors=pl.col("length") * (pl.col("id") % 5 == 0)
    )
    result = pifa.matrix(table.remove(pl.col("id") % 10 == 0, train=0))
    assert result.cells["rate"].to_list() == pytest.approx([result.cells["rate"][0]] * 9)
    assert has_warning(result, "leaves out 72 rows")


def test_matrix_retains_all_rows_of_distinct_test_sets_and_folds():
    table = draw_grid(np.random.default_rng(0))
    for subset in (pl.col("speaker") % 3 == pl.col("test"), pl.col("speaker") % 3 == pl.col("run")):
        assert not has_warning(pifa.matrix(table.filter(subset)), "leaves out")


def test_sample_size_gives_a_rare_level_the_minimum_speaker_count():
    assert pifa.power(share="10%", effect="150%").power["speakers"][0] == 30


@requires_shared_data
@pytest.mark.parametrize("recording_from", [None, r"C\d+"])
def test_edacc_means_equal_observed_rates_and_ranks_follow_them(recording_from):
    result = pifa.compare(list(shared.EDACC_SYSTEM_PATHS.values()), factors="accent", recording_from=recording_from)
    levels = result.levels.drop_nulls("mean")
    assert levels["mean"].to_list() == pytest.approx(levels["raw"].to_list())
    standings = result.standings.filter(level="Mainstream US English").sort("rate")
    assert standings["rank"].is_sorted()
    assert standings["rank"][-1] > 1


@requires_shared_data
@pytest.mark.parametrize("has_recordings", [False, True])
def test_earnings_means_lie_within_their_speakers_rates(has_recordings):
    table = pl.read_csv(shared.EARNINGS_DIRECTORY / "turn-counts.csv").filter(system="google")
    data = table.select("id", "speaker", "sector", "length", "errors", *(["call"] if has_recordings else []))
    levels = pifa.analyze(data, factors="sector").levels
    rates = table.group_by("sector", "speaker").agg(rate=pl.sum("errors") / pl.sum("length"))
    ranges = rates.group_by(level="sector").agg(lowest=pl.min("rate"), highest=pl.max("rate"))
    assert levels["mean"].to_list() == pytest.approx(levels["raw"].to_list())
    assert levels.join(ranges, on="level").select(pl.col("mean").is_between("lowest", "highest").all()).item()


def test_level_with_only_empty_references_has_a_specific_warning():
    table = simulate_counts().with_columns(length=pl.when(pl.col("speaker") < 5).then(0).otherwise("length"))
    table = table.with_columns(accent=pl.when(pl.col("speaker") < 5).then(pl.lit("silence")).otherwise("accent"))
    result = pifa.analyze(table, factors="accent")
    assert has_warning(result, "only empty references")
    assert not has_warning(result, "too thin")


def test_levels_of_an_error_free_system_are_not_reported_as_sparse():
    table = simulate_counts()
    result = pifa.analyze({"real": table, "flawless": table.with_columns(errors=0)}, factors="accent")
    assert "too thin" not in str(result)


def test_effect_in_only_the_largest_clusters_is_detected():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"speaker": range(400), "label": ["a", "b"] * 200, "length": [4000] * 80 + [300] * 320})
    is_large_b = ((table["length"] > 300) & (table["label"] == "b")).to_numpy()
    multiplier = np.where(is_large_b, 2, np.where(table["label"] == "b", 0.84, 1)) * rng.lognormal(0, 0.3, 400)
    result = pifa.analyze(table.with_columns(errors=rng.poisson(0.1 * table["length"] * multiplier)), factors="label")
    assert result.factors["significant"][0]
    assert result.contrasts["low"][0] > 1.3


def test_classic_does_not_adjust_for_a_nested_factor():
    rows = [
        (level, level == "c", mean + noise) for level, mean in zip("abc", (0.2, 0.2, 0.5)) for noise in (-0.01, 0, 0.01)
    ]
    result = pifa.analyze(pl.DataFrame(rows, ["a", "z", "value"], orient="row"), factors="a,z")
    assert result.factors["significant"].to_list() == [True, True]
    assert has_warning(result, "cannot be told apart")


def test_matrix_rejects_a_model_missing_most_of_a_test_set():
    table = draw_grid(np.random.default_rng(0)).remove(pl.col("speaker") > 0, train=1, run=2, test=0)
    with pytest.raises(pifa.PifaError, match=r"Training on '1' has 10 of the 120 rows on '0'"):
        pifa.matrix(table)


def test_power_warns_of_a_sparse_pilot_level():
    table = simulate_counts(speaker_count=30).with_columns(
        accent=pl.when(pl.col("speaker") > 27).then(pl.lit("rare")).otherwise("accent")
    )
    assert has_warning(pifa.power(table, factors="accent"), "'rare' is too thin in this pilot")


def test_more_robust_system_has_smaller_ratios_between_levels():
    table = simulate_counts(speaker_count=60, snr_effect=0).with_columns(is_short=pl.col("speaker") < 6)
    systems = {
        name: table.with_columns(pl.col("errors") * (1 + relative_increase * pl.col("is_short")))
        for name, relative_increase in (("steady", 8), ("erratic", 200))
    }
    assert pifa.compare(systems, factors="is_short").robustness["steadier"][0] == "steady"


def test_runaways_do_not_mask_a_training_effect():
    table = draw_grid(np.random.default_rng(0), run_count=1, run_sd=0)
    is_runaway = (pl.col("id") == 3) & (pl.col("train") == 0) & (pl.col("test") == 0)
    table = table.with_columns(pl.col("errors") * (1 + (pl.col("train") == 1)) + 3000 * is_runaway)
    assert pifa.matrix(table).terms["significant"][0]


def test_few_errors_that_agree_by_chance_do_not_fail_the_gate():
    """Four speakers of one level differ by six errors in all, which is too few once 11 checks are allowed for."""
    old_errors = np.array([0, 3, 9, 7, 2, 0, 0, 0, 0, 0] + [2] * 90)
    extra_errors = np.array([1, 1, 2, 2] + [0] * 96)
    table = pl.DataFrame({"id": range(100), "speaker": range(100), "accent": np.arange(100) // 10, "length": 16})
    systems = {
        "old": table.with_columns(errors=old_errors),
        "new": table.with_columns(errors=old_errors + extra_errors),
    }
    assert not pifa.compare(systems, factors="accent", baseline="old", fail_on_regression=True).regressed


@pytest.mark.parametrize("divisor", [7, 100])
def test_scale_of_fractional_errors_changes_no_test(divisor):
    counts = SystemPair(3).draw_table(1.3).drop("snr")
    fractions = counts.with_columns(pl.col("errors", "length") / divisor)
    expected, actual = (pifa.compare(table, factors="label") for table in (counts, fractions))
    for name in ("pairs", "factors", "robustness"):
        assert actual.tables[name]["p"].to_list() == pytest.approx(expected.tables[name]["p"].to_list(), rel=1e-4)
    assert actual.levels["high"].to_list() == pytest.approx(expected.levels["high"].to_list(), rel=1e-4)
