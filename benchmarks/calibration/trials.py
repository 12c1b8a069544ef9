"""Trials on fixed scenarios, through the public API. Each maps a seed to named outcomes, which are then averaged."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import pifa
from benchmarks import shared
from benchmarks.calibration.family_trials import find_rejections, run_paired_simple_tests
from benchmarks.calibration.reference_methods import REFERENCE_METHODS, run_classic_l9
from benchmarks.calibration.scenarios import (
    FACTORS,
    add_random_label,
    draw_conditions,
    draw_grid,
    draw_system_pair,
    draw_young_speakers,
)
from benchmarks.calibration.simple_tests import run_simple_tests

COMMON_ARTIE_LEVELS = {
    "accent": ["us", "indian", "england"],
    "gender": ["male", "female"],
    "age": ["teens", "twenties", "thirties"],
}


def _select_rejections(p_values, factors):
    return {name: p_values[name] is not None and p_values[name] < 0.05 for name in factors if name in p_values}


def _get_factor_rejections(result, factors):
    return _select_rejections(dict(result.factors.select("factor", "p").rows()), factors)


def run_null_trial(scenario, seed):
    table = scenario.draw(np.random.default_rng(seed))
    result = pifa.analyze(table, factors=FACTORS)
    # With no effect, every level's true mean is the whole test set's expected rate.
    true_rate = table["expected"].sum() / table["length"].sum()
    outcome = _get_factor_rejections(result, ["accent", "rate"])
    for name in ("accent", "rate"):
        levels = result.levels.filter(pl.col("factor") == name).drop_nulls("low")
        outcome[f"{name} covered"] = ((levels["low"] <= true_rate) & (true_rate <= levels["high"])).mean()
    ratios = result.contrasts.filter(pl.col("factor") != "snr").drop_nulls("low")
    outcome["ratios covered"] = ((ratios["low"] <= 1) & (ratios["high"].fill_null(np.inf) >= 1)).mean()
    outcome["letters differ"] = ratios["significant"].any()
    return outcome


def run_power_trial(scenario, seed):
    result = pifa.analyze(scenario.draw(np.random.default_rng(seed)), factors=FACTORS)
    return _get_factor_rejections(result, ["accent", "rate"])


def run_reference_method_trial(method, scenario, seed):
    p_values = REFERENCE_METHODS[method](scenario.draw(np.random.default_rng(seed)), FACTORS)
    return _select_rejections(p_values, ["accent", "rate"])


def run_classic_l9_trial(scenario, seed):
    p_values = run_classic_l9(scenario.draw(np.random.default_rng(seed)), FACTORS)
    return {name: 1.0 if p_values[name] is None else p_values[name] for name in ("accent", "rate")}


def run_equal_levels_trial(scenario, seed):
    """Double the errors of one accent, and report the significant pairs with it and among the other accents."""
    rng = np.random.default_rng(seed)
    table = scenario.draw(rng)
    added_errors = rng.poisson(table["errors"].to_numpy() * (table["accent"] == "accent0").to_numpy())
    pairs = pifa.analyze(table.with_columns(pl.col("errors") + added_errors), factors=FACTORS).contrasts
    pairs = pairs.filter(pl.col("factor") == "accent")
    has_effect = (pairs["level_a"] == "accent0") | (pairs["level_b"] == "accent0")
    return {
        "equal levels apart": pairs.filter(~has_effect)["significant"].any(),
        "real pairs found": pairs.filter(has_effect)["significant"].mean(),
    }


def run_interaction_trial(scenario, seed):
    result = pifa.analyze(scenario.draw(np.random.default_rng(seed)), factors=[*FACTORS, "accent:snr"])
    return _get_factor_rejections(result, ["accent:snr"])


def _score_librispeech(system):
    return pifa.score(
        shared.get_librispeech_path("other"), hyp=shared.get_librispeech_path("other", system), speaker_from="^([^-]+)-"
    )


@cache
def load_real_table(name):
    scorers = {
        "LibriSpeech": lambda: _score_librispeech("b1"),
        "LibriSpeech b2": lambda: _score_librispeech("b2"),
        "Artie": lambda: pifa.score(shared.ARTIE_PATH, hyp=shared.ARTIE_SYSTEM_PATHS["amazon/en-US"]),
        "Artie google": lambda: pifa.score(shared.ARTIE_PATH, hyp=shared.ARTIE_SYSTEM_PATHS["google/en-US"]),
        "EdAcc parakeet": lambda: pifa.score(shared.EDACC_SYSTEM_PATHS["parakeet-tdt-0.6b-v3"]),
        "EdAcc whisper-small": lambda: pifa.score(shared.EDACC_SYSTEM_PATHS["whisper-small"]),
    }
    utterances = scorers[name]().utterances
    return utterances.select("id", "speaker", "length", "errors", pl.col("^(insertions|accent|gender|age)$"))


def run_real_null_trial(name, method, seed):
    table = add_random_label(load_real_table(name), np.random.default_rng(seed))
    if method != "pifa":
        return _select_rejections(REFERENCE_METHODS[method](table, ["label"]), ["label"])
    return _compute_label_outcomes(pifa.analyze(table, factors="label"))


def run_real_factor_power_trial(seed):
    """Give a random half of LibriSpeech's speakers 1.5 times their errors."""
    rng = np.random.default_rng(seed)
    table = add_random_label(load_real_table("LibriSpeech"), rng, level_count=2)
    is_affected = (table["label"] == "label0").to_numpy()
    errors = table["errors"].to_numpy()
    errors = errors + np.where(is_affected, rng.binomial(errors, 0.5), 0)
    speakers = table["speaker"].rank("dense").to_numpy() - 1
    p_values = run_simple_tests({"speaker": speakers}, is_affected.astype(int), errors, table["length"].to_numpy(), rng)
    result = pifa.analyze(table.with_columns(errors=errors), factors="label")
    return find_rejections({"pifa": result.factors["p"][0]} | p_values)


def run_real_system_power_trial(seed):
    """Randomly swap two real systems' turns for 30 speakers of Earnings-21, and give one system 10% more errors."""
    rng = np.random.default_rng(seed)
    counts = pl.read_csv(shared.EARNINGS_DIRECTORY / "turn-counts.csv")
    turns = counts.filter(system="google").join(counts.filter(system="rev_kaldi").select("id", "errors"), on="id")
    speakers = rng.choice(turns["speaker"].unique().sort(), 30, replace=False)
    turns = turns.filter(pl.col("speaker").is_in(speakers.tolist()))
    old_errors, new_errors = rng.permuted(turns.select("errors", "errors_right").to_numpy(), axis=1).T
    errors_by_system = {"old": old_errors, "new": new_errors + rng.binomial(new_errors, 0.1)}
    table = pl.concat(
        turns.select("id", "speaker", "length", errors=errors, system=pl.lit(name))
        for name, errors in errors_by_system.items()
    )
    p_values = run_paired_simple_tests(table, rng)
    return find_rejections({"pifa": pifa.compare(table, factors=[]).pairs["p"][0]} | p_values)


def _compute_label_outcomes(result):
    coverage = ((result.contrasts["low"] <= 1) & (result.contrasts["high"].fill_null(np.inf) >= 1)).mean()
    return _get_factor_rejections(result, ["label"]) | {
        "ratios covered": coverage,
        "letters differ": result.contrasts["significant"].any(),
    }


def run_cluster_label_trial(scenario, seed):
    result = pifa.analyze(scenario.draw(np.random.default_rng(seed)), factors="label")
    if scenario.effect:
        return _get_factor_rejections(result, ["label"])
    coverages = {
        f"{name} covered": ((table["low"] <= scenario.true_rate) & (scenario.true_rate <= table["high"])).mean()
        for name, table in (("means", result.levels), ("rate", result.systems))
    }
    return _compute_label_outcomes(result) | coverages


def run_clustered_comparison_trial(scenario, seed):
    pair = pifa.compare(scenario.draw(np.random.default_rng(seed), system_sd=0.3), factors=[]).pairs.row(0, named=True)
    return {"difference": pair["significant"], "covered": pair["low"] <= 0 <= pair["high"]}


@cache
def load_clustered_table(name):
    """Return a scored table, and the name of its column of sentences or calls."""
    if name.startswith("demo"):
        table = pifa.score(Path(pifa.__file__).parent / "data/demo.csv").utterances
        return table.filter(system=name.split()[1]).select("id", "speaker", "ref", "length", "errors"), "ref"
    if name.startswith("EdAcc"):
        return load_real_table(name).with_columns(call=pl.col("speaker").str.extract(r"(C\d+)")), "call"
    turns = pl.read_csv(shared.DATA_DIRECTORY / "earnings21/turn-counts.csv").filter(system=name.split()[1])
    return turns.select("id", "speaker", "call", "length", "errors"), "call"


def run_real_cluster_label_trial(name, level_count, seed):
    table, cluster_column = load_clustered_table(name)
    table = add_random_label(table, np.random.default_rng(seed), level_count, cluster_column)
    return _compute_label_outcomes(pifa.analyze(table, factors="label"))


def run_tail_effect_trial(error_ratio, seed):
    table = draw_young_speakers(np.random.default_rng(seed), error_ratio)
    encodings = {"as labels": ("band", None), "with cuts": ("age", "age=7.5,25.5"), "as a number": ("age", None)}
    return {
        name: pifa.analyze(table, factors=factor, cuts=cuts).factors["significant"][0]
        for name, (factor, cuts) in encodings.items()
    }


def run_baseline_trial(error_ratio, clips_per_speaker, seed):
    table = draw_conditions(np.random.default_rng(seed), error_ratio, clips_per_speaker)
    contrasts = pifa.analyze(table.drop("clip"), factors="condition", baseline="condition=condition0").contrasts
    pairs = pifa.compare(table.rename({"clip": "id", "condition": "system"}), baseline="condition0", factors=[]).pairs
    outcome = {}
    for command, rows, column in (("analyze", contrasts, "level_a"), ("compare", pairs, "system_a")):
        has_effect = (rows[column] == "condition1") & (error_ratio != 1)
        outcome[f"{command} finds it"] = rows.filter(has_effect)["significant"].any()
        outcome[f"{command} false alarm"] = rows.filter(~has_effect)["significant"].any()
    return outcome


def _compute_gate_outcomes(table, factors):
    try:
        exit_code = pifa.compare(table, factors=factors, baseline="old", fail_on_regression=True).exit_code
    except pifa.PifaError:
        exit_code = 2
    return {"passes": exit_code == 0, "fails": exit_code == 1}


def run_gate_trial(scenario, error_ratio, seed):
    return _compute_gate_outcomes(draw_system_pair(scenario, np.random.default_rng(seed), error_ratio), [])


def run_real_gate_trial(first_name, second_name, factors, seed):
    """Swap two real systems' errors for a random half of the speakers, which makes the systems equal on average."""
    first_table, second_table = (load_real_table(name).drop("insertions") for name in (first_name, second_name))
    labels = add_random_label(first_table, np.random.default_rng(seed), level_count=2)["label"]
    tables = []
    for system, label in (("old", "label0"), ("new", "label1")):
        errors = first_table["errors"].zip_with(labels == label, second_table["errors"])
        tables.append(first_table.with_columns(system=pl.lit(system), errors=errors))
    return _compute_gate_outcomes(pl.concat(tables), factors)


def run_clustered_reference_method_trial(method, name, seed):
    table, cluster_column = load_clustered_table(name)
    table = add_random_label(table, np.random.default_rng(seed), 2, cluster_column)
    return _select_rejections(REFERENCE_METHODS[method](table, ["label"]), ["label"])


def run_shuffled_accent_trial(name, seed):
    """Report whether a copy of `accent`, permuted between speakers, is significant or outranks the original.

    The copy has the same sparse levels.
    """
    table = load_real_table(name)
    speakers = table.unique("speaker", keep="first", maintain_order=True)
    shuffled_accents = speakers["accent"].fill_null("NA").shuffle(seed)
    table = table.with_columns(copy=pl.col("speaker").replace_strict(speakers["speaker"], shuffled_accents))
    result = pifa.analyze(table, factors="accent,copy")
    ranks = dict(result.factors.select("factor", "rank").rows())
    return _get_factor_rejections(result, ["copy"]) | {"outranks": ranks["copy"] < ranks["accent"]}


def run_comparison_trial(scenario, seed):
    table = draw_system_pair(scenario, np.random.default_rng(seed))
    result = pifa.compare(table, factors=FACTORS, baseline="old", fail_on_regression=True)
    return {
        "difference": result.pairs["significant"][0],
        "robustness": result.robustness["significant"].any(),
        "gate": result.regressed,
    }


def run_slice_trial(scenario, seed):
    result = pifa.analyze(scenario.draw(np.random.default_rng(seed)), factors=FACTORS, slices=True)
    return {"slices": result.slices.height > 0}


def run_null_grid_trial(options, seed):
    result = pifa.matrix(draw_grid(np.random.default_rng(seed), **options))
    return dict(result.terms.select("term", "significant").rows())


def run_sample_size_trial(scenario, factor, relative_change, seed):
    """Compute the sample size from a pilot, and report whether a new study of that size detects `relative_change`."""
    rng = np.random.default_rng(seed)
    pilot = scenario.draw(rng)
    sample_sizes = pifa.power(pilot, factors=FACTORS, effect=relative_change).power
    speaker_count = sample_sizes.filter(factor=factor)["speakers"][0]
    # The change is from the lowest level to the highest; the means of a normal's tails lie 3.05 deviations apart.
    span = 3.05 * pilot["rate"].std() if factor == "rate" else 1
    effects = {f"{factor}_effect": np.log1p(relative_change) / span}
    study = replace(scenario, speaker_count=speaker_count, **effects).draw(rng)
    return {factor: pifa.analyze(study, factors=FACTORS).factors.filter(factor=factor)["significant"][0]}


def run_design_trial(per_group, seed):
    """Return the log effects on Artie from a designed sample and from a random sample of the same size.

    The pool's speakers are resampled, or a small group would contain the same utterances for every seed.
    """
    factors = list(COMMON_ARTIE_LEVELS)
    pool = load_real_table("Artie").filter(pl.col(name).is_in(levels) for name, levels in COMMON_ARTIE_LEVELS.items())
    speakers = pool.select(pl.col("speaker").unique().sort()).sample(fraction=1, with_replacement=True, seed=seed)
    pool = speakers.with_row_index().join(pool, on="speaker", maintain_order="left_right").drop("speaker", "id")
    pool = pool.rename({"index": "speaker"})
    designed_sample = pifa.design(pool, factors=factors, per_group=per_group, seed=seed).manifest
    samples = {"designed": designed_sample, "random": pool.sample(designed_sample.height, seed=seed)}
    effects = {}
    for sampling_method, table in samples.items():
        means = dict(pifa.analyze(table, factors=factors).levels.select("level", "mean").rows())
        for baseline, *other_levels in COMMON_ARTIE_LEVELS.values():
            for level in other_levels:
                if means.get(level) and means.get(baseline):
                    effects[sampling_method, level] = np.log(means[level] / means[baseline])
    return effects
