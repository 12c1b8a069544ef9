"""One trial of each command on a random design, through the public API. Each maps a seed to an `Outcome`."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import permutations, product

import numpy as np
import polars as pl

import pifa
from benchmarks import shared
from benchmarks.calibration.designs import Design, Sample, draw_lognormal
from benchmarks.calibration.simple_tests import run_log_rate_test, run_simple_tests, sum_cells

ALPHA = 0.05
MAX_GRID_UTTERANCE_COUNT = 300
MAX_POWER_SPEAKER_COUNT = 400


@dataclass
class Outcome:
    """The result of one trial.

    Attributes:
        families: The families that the design belongs to.
        layout: The properties of the design that an analyst can observe when choosing a test.
        false_positives: Whether pifa and each simple test rejected on data without an effect.
        true_positives: The same on data with an effect.
        metrics: Other proportions, such as coverages.
    """

    families: list[str]
    layout: str = ""
    false_positives: dict[str, bool] = field(default_factory=dict)
    true_positives: dict[str, bool] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


def measure_coverage(table, true_value):
    has_interval = table["low"].is_not_null().to_numpy()
    is_covered = (table["low"].to_numpy() <= true_value) & (true_value <= table["high"].fill_null(np.inf).to_numpy())
    return is_covered[has_interval].mean() if has_interval.any() else None


def find_rejections(p_values):
    return {name: p is not None and bool(p < ALPHA) for name, p in p_values.items()}


def run_analyze_trial(seed, family=None):
    """Run `pifa.analyze` on a random design. With `family`, draw designs until one belongs to it."""
    rng = np.random.default_rng([0, seed])
    design = Design.draw(rng)
    while family and family not in design.list_families(design.level_count):
        design = Design.draw(rng)
    sample = Sample(design, rng)
    outcome = Outcome(design.list_families(sample.level_count), f"{design.structure}, {design.variation}")
    covariate_effect = np.exp(-0.3 * sample.covariate)
    base_rate = design.rate * np.average(covariate_effect, weights=sample.length)
    coverages = defaultdict(list)
    cases = [(np.zeros(12), outcome.false_positives), (sample.draw_level_effects(), outcome.true_positives)]
    for effects, rejections in cases:
        multiplier = sample.draw_difficulty() * sample.draw_interaction(sample.level)
        table = sample.draw_table(multiplier * covariate_effect * np.exp(effects[sample.level]))
        result = pifa.analyze(table, factors="label,snr" if design.has_covariate else "label")
        # The simple tests are given the covariate's true effect, as an offset.
        errors = table["errors"].to_numpy()
        exposure = sample.length * covariate_effect
        p_values = run_simple_tests(sample.clusterings, sample.level, errors, exposure, rng)
        rejections |= find_rejections(p_values | {"pifa": result.factors["p"][0]})
        true_rates = {
            f"level{code}": base_rate * np.exp(effect) + sample.runaway_rate for code, effect in enumerate(effects)
        }
        levels = result.levels.filter(factor="label")
        pairs = result.contrasts.filter(factor="label")
        true_means = np.array([true_rates[level] for level in levels["level"]])
        true_ratios = np.array(
            [true_rates[first] / true_rates[second] for first, second in pairs.select("level_a", "level_b").rows()]
        )
        coverages["means covered"].append(measure_coverage(levels, true_means))
        coverages["ratios covered"].append(measure_coverage(pairs, true_ratios))
        if not effects.any():
            true_rate = np.average([true_rates[level] for level in table["label"]], weights=sample.length)
            coverages["rate covered"].append(measure_coverage(result.systems, true_rate))
    for name, values in coverages.items():
        if non_null_values := [value for value in values if value is not None]:
            outcome.metrics[name] = np.mean(non_null_values)
    return outcome


class SystemPair:
    """Two systems on one sample. They share most of their errors, as real systems do."""

    def __init__(self, seed):
        rng = np.random.default_rng([1, seed])
        design = Design.draw(rng)
        self.sample = sample = Sample(design, rng)
        self.families = design.list_families()
        # Real systems with equal WERs are seldom exchangeable: variances differ, or rates vary with speaker size.
        scale = rng.uniform(0.2, 1.8)
        self._scales = np.array([scale, 2 - scale])
        sizes = np.bincount(sample.speaker, sample.length)[sample.speaker]
        size_interaction = (sizes / sizes.mean()) ** rng.normal(0, design.interaction_sd / 2)
        self._size_interaction = size_interaction / np.average(size_interaction, weights=sample.length)
        sampling_variance = 1 / (design.rate * sample.length.sum())
        variance = np.sum(self._scales**2) * sample.compute_interaction_variance() + sampling_variance
        self.detectable_ratio = np.exp(2.5 * np.sqrt(variance))

    def draw_table(self, ratio):
        """Return a table in which `new` has `ratio` times the expected errors of `old`, excluding runaways."""
        sample = self.sample
        single_column = np.zeros_like(sample.speaker)
        difficulty = sample.draw_difficulty()
        multipliers = [difficulty * sample.draw_interaction(single_column, scale) for scale in self._scales]
        multipliers[1] *= ratio * self._size_interaction
        common_multiplier = 0.6 * np.minimum(*multipliers)
        common_errors = sample.rng.poisson(sample.design.rate * sample.length * common_multiplier)
        return pl.concat(
            sample.draw_table(multiplier - common_multiplier).with_columns(
                pl.col("errors") + common_errors, system=pl.lit(name)
            )
            for name, multiplier in zip(("old", "new"), multipliers)
        )


def run_paired_simple_tests(table, rng):
    clusterings = {name: table[name].to_numpy() for name in ("speaker", "call", "prompt") if name in table.columns}
    errors, length = table["errors"].to_numpy(), table["length"].to_numpy()
    return run_simple_tests(clusterings, (table["system"] == "new").to_numpy(), errors, length, rng)


def run_compare_trial(seed):
    systems = SystemPair(seed)
    outcome = Outcome(systems.families, systems.sample.design.structure)
    coverages = []
    for ratio, rejections in ((1, outcome.false_positives), (systems.detectable_ratio, outcome.true_positives)):
        table = systems.draw_table(ratio)
        pairs = pifa.compare(table, factors=[], baseline="old").pairs
        rejections |= find_rejections(run_paired_simple_tests(table, systems.sample.rng) | {"pifa": pairs["p"][0]})
        coverages.append(measure_coverage(pairs, (ratio - 1) * systems.sample.design.rate))
    outcome.metrics["difference covered"] = np.mean(coverages)
    return outcome


def run_gate_trial(seed):
    systems = SystemPair(seed)
    sample = systems.sample
    outcome = Outcome(systems.families, sample.design.structure)

    def run_gate(table, factors):
        return pifa.compare(table, factors=factors, baseline="old", fail_on_regression=True).exit_code

    for ratio, rejections in ((1, outcome.false_positives), (systems.detectable_ratio, outcome.true_positives)):
        table = systems.draw_table(ratio)
        is_worse = table.filter(system="new")["errors"].sum() > table.filter(system="old")["errors"].sum()
        p_values = {name: p / 2 if is_worse else 1 for name, p in run_paired_simple_tests(table, sample.rng).items()}
        rejections |= find_rejections(p_values) | {"pifa": run_gate(table, []) == 1}
        if ratio == 1 and not sample.design.is_size_confounded:  # otherwise the systems differ within levels
            outcome.metrics["false alarms with a factor"] = run_gate(table, ["label"]) == 1
    tolerance_ratio = 1.25 + 0.25 * sample.runaway_rate / sample.design.rate
    outcome.metrics["passes at the tolerance"] = run_gate(systems.draw_table(tolerance_ratio), []) == 0
    return outcome


@cache
def load_real_pairs():
    """Return each ordered pair of real systems on one corpus, with the second's errors scaled to equal the first's."""
    edacc = pifa.score(list(shared.EDACC_SYSTEM_PATHS.values())).utterances
    earnings = pl.read_csv(shared.EARNINGS_DIRECTORY / "turn-counts.csv").with_columns(insertions=0)
    pairs = {}
    for corpus, table in (("EdAcc", edacc), ("Earnings-21", earnings)):
        systems = table.select("system", "id", "speaker", "length", "errors", "insertions").partition_by("system")
        for first, second in permutations(systems, 2):
            scale = first["errors"].sum() / second["errors"].sum()
            if 0.5 < scale < 2:
                names = sorted(rows["system"][0].partition("-")[0] for rows in (first, second))
                scaled = second.with_columns(pl.col("errors", "insertions") * scale, system=pl.lit("new"))
                pair_table = pl.concat([first.with_columns(system=pl.lit("old")), scaled], how="vertical_relaxed")
                pairs[f"{corpus}, {' and '.join(names)}", first["system"][0]] = pair_table
    return list(pairs.items())


def run_real_compare_trial(seed):
    """Compare two real systems with equal WERs, on 30 speakers drawn with replacement."""
    rng = np.random.default_rng([2, seed])
    pairs = load_real_pairs()
    (family, _), corpus = pairs[seed % len(pairs)]
    speakers = pl.DataFrame({"speaker": rng.choice(corpus["speaker"].unique().sort(), 30)}).with_row_index("copy")
    table = speakers.join(corpus, on="speaker").with_columns(id=pl.format("{} {}", "copy", "id"), speaker="copy")
    outcome = Outcome([family], family)
    for ratio, rejections in ((1, outcome.false_positives), (1.2, outcome.true_positives)):
        scale = pl.when(system="new").then(ratio).otherwise(1)
        scaled = table.drop("copy").with_columns(pl.col("errors", "insertions") * scale)
        # Stochastic rounding preserves the expected counts.
        scaled = scaled.with_columns((pl.col("errors", "insertions") + rng.random(table.height)).cast(pl.Int64))
        result = pifa.compare(scaled, factors=[], baseline="old", fail_on_regression=True)
        rejections |= find_rejections(run_paired_simple_tests(scaled, rng) | {"pifa": result.pairs["p"][0]})
        if ratio == 1:
            outcome.metrics["gate fails"] = result.regressed
    return outcome


def run_matrix_trial(seed):
    rng = np.random.default_rng([3, seed])
    design = Design.draw(rng)
    utterances_per_speaker = min(design.utterances_per_speaker, max(MAX_GRID_UTTERANCE_COUNT / design.speaker_count, 2))
    design = replace(design, utterances_per_speaker=utterances_per_speaker)
    sample = Sample(design, rng)
    train_count = rng.integers(2, 6)
    test_count = rng.integers(2, 5)
    run_count = rng.integers(1, 4)
    run_sd = rng.choice([0.03, 0.15])
    if run_count == 1:
        run_sd = 0.0
    is_incomplete = rng.random() < 0.25
    has_cell_values = run_count > 1 and not is_incomplete and rng.random() < 0.25
    families = [*design.list_families(), f"{run_count} runs" if run_count > 1 else "1 run"]
    if is_incomplete:
        families.append("a model lacks utterances")
    elif has_cell_values:
        families.append("one value a cell")
    outcome = Outcome(families, f"{design.structure}, {run_count > 1}")
    single_column = np.zeros_like(sample.speaker)
    sampling_variance = 1 / (design.rate * sample.length.sum() * test_count * run_count)
    variance = run_sd**2 / run_count + sample.compute_interaction_variance() + sampling_variance
    effects = rng.normal(size=train_count)
    effects *= np.sqrt((5 + train_count) * variance / np.sum((effects - effects.mean()) ** 2))
    effects = np.clip(effects - effects.mean(), -1.5, 1.5)
    # With one value per cell, inference is conditional on the test sets, so the speaker interactions must be 0.
    interaction_scale = 0 if has_cell_values else 1
    for train_effects, rejections in (
        (np.zeros_like(effects), outcome.false_positives),
        (effects, outcome.true_positives),
    ):
        difficulty = sample.draw_difficulty()
        train_multipliers = [sample.draw_interaction(single_column, interaction_scale) for _ in range(train_count)]
        test_multipliers = [sample.draw_interaction(single_column, interaction_scale) for _ in range(test_count)]
        run_multipliers = np.exp(train_effects)[:, None] * draw_lognormal(rng, run_sd, (train_count, run_count))
        cells = []
        for train, run, test in product(range(train_count), range(run_count), range(test_count)):
            run_multiplier = run_multipliers[train, run] * draw_lognormal(rng, run_sd / 2, 1)
            cell = sample.draw_table(difficulty * train_multipliers[train] * test_multipliers[test] * run_multiplier)
            cell = cell.with_columns(train=train, run=run, test=test, difficulty=difficulty)
            cells.append(cell)
        table = pl.concat(cells).drop("label", "snr")
        is_dropped = (pl.col("difficulty") > np.quantile(difficulty, 0.85)) & is_incomplete
        input_table = table.filter(~(is_dropped & (pl.col("train") == 0) & (pl.col("run") == 0))).drop("difficulty")
        if has_cell_values:
            input_table = input_table.group_by("train", "run", "test").agg(value=pl.sum("errors") / pl.sum("length"))
        result = pifa.matrix(input_table)
        p_values = run_grid_simple_tests(table.filter(~is_dropped), run_count, rng)
        rejections |= find_rejections(p_values | {"pifa": result.terms["p"][0]})
        if not train_effects.any():
            for term, is_significant in result.terms.select("term", "significant").rows()[1:]:
                outcome.metrics[f"false alarms for {term}"] = bool(is_significant)
            if not (is_incomplete or has_cell_values):
                outcome.metrics["cells covered"] = measure_coverage(result.cells, design.rate + sample.runaway_rate)
    return outcome


def run_grid_simple_tests(table, run_count, rng):
    """Test the training condition by each clustering, and with the trained model as the unit."""
    train, run, errors, length = (table[name].to_numpy() for name in ("train", "run", "errors", "length"))
    clusterings = {name: table[name].to_numpy() for name in ("speaker", "call", "prompt") if name in table.columns}
    p_values = run_simple_tests(clusterings, train, errors, length, rng)
    sums = [sum_cells(train * run_count + run, train, values) for values in (errors, length)]
    return p_values | {"t-test on log rates by run": run_log_rate_test(*sums, rng)}


def run_power_trial(seed):
    """Draw a study of the size that `power` gives for 80%, from assumptions or from a pilot, and analyse it."""
    rng = np.random.default_rng([4, seed])
    share = rng.choice([0.05, 0.1, 0.25, 0.5])
    effect = rng.choice([0.3, 0.6, 1.5, -0.4])
    rate = rng.uniform(0.05, 0.3)
    speaker_sd = rng.uniform(0.15, 0.8)
    utterances_per_speaker = int(rng.integers(5, 40))
    is_speaker_factor = rng.random() < 0.6
    has_pilot = rng.random() < 0.4
    size_sd = rng.choice([0, 0.7])
    if not has_pilot:
        size_sd = 0.0

    def draw_study(speaker_count, change):
        sizes = np.round(utterances_per_speaker * draw_lognormal(rng, size_sd, speaker_count)).clip(1)
        speaker = np.repeat(np.arange(speaker_count), sizes.astype(int))
        has_level = speaker < round(share * speaker_count) if is_speaker_factor else rng.random(len(speaker)) < share
        means = 18 * rate * draw_lognormal(rng, speaker_sd, speaker_count)[speaker] * (1 + change * has_level)
        errors = rng.poisson(means * rng.gamma(3, 1 / 3, len(speaker)))
        return pl.DataFrame({"speaker": speaker, "label": has_level, "length": 18, "errors": errors})

    if has_pilot:
        speaker_count = pifa.power(draw_study(80, 0), factors="label", effect=effect).power["speakers"][0]
    else:
        dispersion = 1 + 18 * rate * np.exp(speaker_sd**2) / 3
        options = {
            "rate": rate,
            "per_speaker": utterances_per_speaker,
            "speaker_sd": speaker_sd,
            "dispersion": dispersion,
        }
        speaker_counts = pifa.power(effect=effect, share=share, **options).power["speakers"]
        speaker_count = speaker_counts[0 if is_speaker_factor else 1]
    if not speaker_count or speaker_count > MAX_POWER_SPEAKER_COUNT:
        return None
    source = "a pilot" if has_pilot else "assumptions"
    properties = (
        "a speaker's factor" if is_speaker_factor else "an utterance's factor",
        f"share {share:.0%}",
        f"{effect:+.0%}",
    )
    is_detected = pifa.analyze(draw_study(speaker_count, effect), factors="label").factors["significant"][0]
    return Outcome([source, *(f"{source}, {name}" for name in properties)], metrics={"power": bool(is_detected)})


TRIALS = {
    "analyze": run_analyze_trial,
    "compare": run_compare_trial,
    "real-compare": run_real_compare_trial,
    "gate": run_gate_trial,
    "matrix": run_matrix_trial,
    "power": run_power_trial,
}
