"""Print one line per scenario, with the proportion of runs that have each outcome."""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from benchmarks.calibration import trials
from benchmarks.calibration.reference_methods import REFERENCE_METHODS
from benchmarks.calibration.runner import run_trials
from benchmarks.calibration.scenarios import NULL_SCENARIOS, POWER_SCENARIOS, ClusteredScenario, Scenario

REAL_CORPORA = ("LibriSpeech", "EdAcc parakeet", "EdAcc whisper-small", "Artie")
CLUSTERED_CORPUS_LABELS = {
    "demo whisper-tiny": "G4",
    "EdAcc parakeet": "G5",
    "EdAcc whisper-small": "G5",
    "Earnings-21 google": "G6",
    "Earnings-21 rev_kaldi": "G6",
}


@dataclass(frozen=True)
class TrialRunner:
    run_count: int
    first_seed: int

    def divide_runs(self, divisor):
        return replace(self, run_count=self.run_count // divisor)

    def collect_outcomes(self, trial, *arguments):
        """Return the non-null values of each outcome of `trial(*arguments, seed)`, over `run_count` seeds."""
        rows = run_trials(partial(trial, *arguments), range(self.first_seed, self.first_seed + self.run_count))
        keys = dict.fromkeys(key for row in rows for key in row)
        return {key: np.array([row[key] for row in rows if row.get(key) is not None], float) for key in keys}

    def print_means(self, label, trial, *arguments):
        outcomes = self.collect_outcomes(trial, *arguments)
        means = ", ".join(f"{key} {values.mean():.1%}" for key, values in outcomes.items())
        print(f"{label} ({self.run_count} runs): {means}", flush=True)


def run_null_suite(runner):
    for name, scenario in NULL_SCENARIOS.items():
        runner.print_means(name, trials.run_null_trial, scenario)


def run_real_data_suite(runner):
    for name in REAL_CORPORA:
        runner.print_means(f"N8 {name}", trials.run_real_null_trial, name, "pifa")
    for name in REAL_CORPORA[1:]:
        runner.divide_runs(2).print_means(f"Shuffled accent, {name}", trials.run_shuffled_accent_trial, name)


def run_clustering_suite(runner):
    runner.print_means("G1", trials.run_cluster_label_trial, ClusteredScenario("prompt"))
    runner.divide_runs(4).print_means(
        "G1 with an effect of 0.8", trials.run_cluster_label_trial, ClusteredScenario("prompt", 0.8)
    )
    runner.print_means("G2", trials.run_clustered_comparison_trial, ClusteredScenario("prompt"))
    scenario = ClusteredScenario("prompt", speaker_by_system_sd=0.42)
    runner.print_means("G2, differing by speaker too", trials.run_clustered_comparison_trial, scenario)
    runner.print_means("G3", trials.run_cluster_label_trial, ClusteredScenario("call"))
    runner.print_means("G3 compared", trials.run_clustered_comparison_trial, ClusteredScenario("call"))
    for name, label in CLUSTERED_CORPUS_LABELS.items():
        runner.print_means(f"{label} {name}", trials.run_real_cluster_label_trial, name, 2)


def run_effect_shape_suite(runner):
    runner = runner.divide_runs(2)
    for error_ratio in (2, 1):
        runner.print_means(f"P5, errors x{error_ratio}", trials.run_tail_effect_trial, error_ratio)
    for error_ratio, clips_per_speaker in ((2, 1), (2, 3), (1, 3)):
        label = f"P6, errors x{error_ratio}, {clips_per_speaker} clips"
        runner.print_means(label, trials.run_baseline_trial, error_ratio, clips_per_speaker)


def run_gate_suite(runner):
    simulated_runner = runner.divide_runs(2)
    for speaker_count, has_uneven_sizes in product((3, 5, 10, 40, 200), (False, True)):
        label = f"Gate, twice the errors, {speaker_count} {'unequal' if has_uneven_sizes else 'equal'} speakers"
        simulated_runner.print_means(
            label, trials.run_gate_trial, Scenario(speaker_count, 20, has_uneven_sizes=has_uneven_sizes), 2
        )
    simulated_runner.print_means("Gate, equal systems, 33 x 90", trials.run_gate_trial, Scenario(33, 90), 1)
    real_runner = runner.divide_runs(4)
    label = "Gate, equal systems, LibriSpeech"
    real_runner.print_means(label, trials.run_real_gate_trial, "LibriSpeech", "LibriSpeech b2", [])
    for factors in ([], ["accent", "gender", "age"]):
        label = f"Gate, equal systems, Artie {factors}"
        real_runner.print_means(label, trials.run_real_gate_trial, "Artie", "Artie google", factors)


def run_power_suite(runner):
    for name, scenario in POWER_SCENARIOS.items():
        runner.print_means(name, trials.run_power_trial, scenario)
    runner.print_means("LibriSpeech, half of the speakers with 1.5x the errors", trials.run_real_factor_power_trial)
    runner.print_means("Earnings-21, 30 speakers, a system with 10% more errors", trials.run_real_system_power_trial)


def run_classic_power_suite(runner):
    """Print the power of the classic method on its nine groups, at the threshold that gives 5% false positives."""
    runner = runner.divide_runs(2)
    for speaker_count, factor in ((80, "accent"), (160, "rate")):
        scenario = replace(POWER_SCENARIOS["P1"], speaker_count=speaker_count)
        null_scenario = replace(scenario, **{f"{factor}_effect": 0})
        null_p_values = runner.collect_outcomes(trials.run_classic_l9_trial, null_scenario)[factor]
        p_values = runner.collect_outcomes(trials.run_classic_l9_trial, scenario)[factor]
        power = np.mean(p_values < np.quantile(null_p_values, 0.05))
        print(f"P1 classic, {speaker_count} speakers: {factor} {power:.1%}")


def run_level_suite(runner):
    runner = runner.divide_runs(2)
    runner.print_means("Six accents, 30 x 30", trials.run_equal_levels_trial, Scenario(30, 30, accent_count=6))
    runner.print_means("Interaction, N1", trials.run_interaction_trial, NULL_SCENARIOS["N1"])


def run_comparison_suite(runner):
    runner = runner.divide_runs(2)
    for name in ("N1", "N2", "N3", "N4"):
        runner.print_means(f"Equal systems, {name}", trials.run_comparison_trial, NULL_SCENARIOS[name])
    for name in ("N1", "N4", "N6"):
        runner.print_means(f"Slices, {name}", trials.run_slice_trial, replace(NULL_SCENARIOS[name], snr_effect=0))


def run_grid_suite(runner):
    for options in (
        {},
        {"run_count": 2, "condition_count": 4},
        {"speaker_count": 5},
        {"speaker_count": 40, "run_sd": 0.3},
        {"run_sd": 0},
    ):
        runner.divide_runs(2).print_means(f"Train x test {options}", trials.run_null_grid_trial, options)


def run_sample_size_suite(runner):
    runner = runner.divide_runs(2)
    for factor in ("accent", "rate"):
        runner.print_means("Power asked for 80%", trials.run_sample_size_trial, Scenario(60, 30), factor, 0.4)


def run_design_suite(runner):
    for per_group in (10, 15, 20):
        effects = runner.divide_runs(4).collect_outcomes(trials.run_design_trial, per_group)
        variances = {"designed": 0, "random": 0}
        for (sampling_method, _), values in effects.items():
            variances[sampling_method] += values.var()
        ratio = np.divide(variances["designed"], variances["random"])
        print(f"Artie, {per_group} a group: designed over random variance {ratio:.2f}")


def run_reference_method_suite(runner):
    runner = runner.divide_runs(10)
    for method in REFERENCE_METHODS:
        for name, scenario in (NULL_SCENARIOS | POWER_SCENARIOS).items():
            runner.print_means(f"{name} {method}", trials.run_reference_method_trial, method, scenario)
        for name in REAL_CORPORA:
            runner.print_means(f"N8 {name} {method}", trials.run_real_null_trial, name, method)
        for name, label in CLUSTERED_CORPUS_LABELS.items():
            runner.print_means(f"{label} {name} {method}", trials.run_clustered_reference_method_trial, method, name)


SUITES = {
    "nulls": run_null_suite,
    "real": run_real_data_suite,
    "groupings": run_clustering_suite,
    "shapes": run_effect_shape_suite,
    "gates": run_gate_suite,
    "powers": run_power_suite,
    "classic_power": run_classic_power_suite,
    "levels": run_level_suite,
    "comparisons": run_comparison_suite,
    "grids": run_grid_suite,
    "sizes": run_sample_size_suite,
    "designs": run_design_suite,
    "others": run_reference_method_suite,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=100_000)
    arguments = parser.parse_args()
    for name in arguments.suites or SUITES:
        SUITES[name](TrialRunner(arguments.runs, arguments.seed))


if __name__ == "__main__":
    main()
