"""The threshold search on simulated recognisers with known thresholds. Run: python -m benchmarks.stress"""

import numpy as np
import polars as pl

from pifa.analysis.rates import SystemRates
from pifa.analysis.thresholds import ConditionOutcome, FailureThreshold, search_threshold
from pifa.study.clusterings import Clusterings
from pifa.study.study import Study

STEP_COUNT = 14
SPEAKER_COUNT = 10
CLIP_COUNT = 80
WORDS_PER_CLIP = 18
RUN_COUNT = 1000


def run_trial(rng, true_threshold) -> tuple[FailureThreshold, int]:
    """Return the result of one search, and the number of steps that it evaluated.

    Errors grow smoothly, and double at the step `true_threshold`; with None they are constant. Speakers differ in
    their clean rate and in their sensitivity to the impairment.
    """
    speakers = np.arange(CLIP_COUNT) % SPEAKER_COUNT
    clean_rate = 0.1 * rng.gamma(6, 1 / 6, SPEAKER_COUNT)[speakers]
    sensitivity = rng.gamma(10, 1 / 10, SPEAKER_COUNT)[speakers]
    clean_errors = rng.poisson(WORDS_PER_CLIP * clean_rate)
    evaluated_steps = set()

    def evaluate_step(step):
        evaluated_steps.add(step)
        increase = 0 if true_threshold is None else np.exp((step - true_threshold) / 2)
        retained_errors = rng.binomial(clean_errors, 0.7)
        errors = retained_errors + rng.poisson(WORDS_PER_CLIP * clean_rate * (0.3 + sensitivity * increase))
        systems = ["impaired"] * CLIP_COUNT + ["clean"] * CLIP_COUNT
        table = pl.DataFrame({"system": systems, "errors": np.append(errors, clean_errors)})
        table = table.with_columns(speaker=np.tile(speakers, 2), length=WORDS_PER_CLIP)
        return ConditionOutcome.from_rates(SystemRates(Study(table, [], Clusterings.from_table(table, False))))

    return search_threshold(STEP_COUNT, evaluate_step), len(evaluated_steps)


def main():
    rng = np.random.default_rng(0)
    coverages, widths, evaluation_counts = [], [], []
    for true_threshold in rng.uniform(2, STEP_COUNT - 3, RUN_COUNT):
        result, evaluation_count = run_trial(rng, true_threshold)
        low, high = result.last_conclusive_pass, result.first_conclusive_failure
        coverages.append((low is None or low <= true_threshold) and (high is None or true_threshold <= high))
        if low is not None and high is not None:
            widths.append(high - low)
        evaluation_counts.append(evaluation_count)
    bounded_share = len(widths) / RUN_COUNT
    print(f"Covered: {np.mean(coverages):.1%}; closed in {bounded_share:.1%}, {np.mean(widths):.1f} steps wide")
    print(f"Conditions decoded: {np.mean(evaluation_counts):.1f} of {STEP_COUNT}")
    false_positives = [run_trial(rng, None)[0].first_failure is not None for _ in range(RUN_COUNT)]
    print(f"Blamed with no effect: {np.mean(false_positives):.1%}")


if __name__ == "__main__":
    main()
