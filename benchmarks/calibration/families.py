"""Calibration on random designs, by family. Run: python -m benchmarks.calibration.families [COMMAND...]

Each trial draws a design, and then data without an effect and with one. A family is all the designs with one property.
pifa is compared with the most powerful simple test whose false positive rate is at most 7%, both in the family and in
each layout that it contains. Choosing the best such test for each layout counts as one more simple test.
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
import polars as pl

from benchmarks.calibration.family_trials import TRIALS
from benchmarks.calibration.runner import run_trials

MAX_FALSE_POSITIVE_RATE = 0.07
BEST_FOR_LAYOUT = "the best for each layout"


def average_rows(rows):
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: float(np.mean([row[key] for row in rows if key in row])) for key in keys}


def find_valid_tests(outcomes):
    false_positive_rates = average_rows([outcome.false_positives for outcome in outcomes])
    return {test for test, rate in false_positive_rates.items() if test != "pifa" and rate <= MAX_FALSE_POSITIVE_RATE}


def find_best_test(outcomes, tests):
    powers = average_rows([outcome.true_positives for outcome in outcomes])
    return max(sorted(tests), key=powers.get, default=None)


def summarize_family(name, outcomes, valid_tests_by_layout):
    false_positive_rates = average_rows([outcome.false_positives for outcome in outcomes])
    powers = average_rows([outcome.true_positives for outcome in outcomes])
    summary = {"family": name, "runs": len(outcomes)}
    if false_positive_rates:
        layout_tests = (valid_tests_by_layout[outcome.layout] for outcome in outcomes)
        best_test = find_best_test(outcomes, find_valid_tests(outcomes).intersection(*layout_tests))
        summary |= {"false alarms": false_positive_rates["pifa"], "power": powers["pifa"]}
        summary |= {"rival's power": powers.get(best_test), "rival": best_test}
    return summary | average_rows([outcome.metrics for outcome in outcomes])


def summarize_outcomes(outcomes):
    outcomes_by_family = defaultdict(list)
    outcomes_by_layout = defaultdict(list)
    for outcome in outcomes:
        outcomes_by_layout[outcome.layout].append(outcome)
        for family in ("all", *outcome.families):
            outcomes_by_family[family].append(outcome)
    valid_tests_by_layout = {}
    for layout, member_outcomes in outcomes_by_layout.items():
        valid_tests = find_valid_tests(member_outcomes)
        best_test = find_best_test(member_outcomes, valid_tests)
        for outcome in member_outcomes:
            if not outcome.false_positives:
                continue
            for rejections in (outcome.false_positives, outcome.true_positives):
                rejections[BEST_FOR_LAYOUT] = rejections.get(best_test, False)
        valid_tests_by_layout[layout] = valid_tests | {BEST_FOR_LAYOUT}
    summaries = [
        summarize_family(name, member_outcomes, valid_tests_by_layout)
        for name, member_outcomes in sorted(outcomes_by_family.items())
    ]
    return pl.DataFrame(summaries, infer_schema_length=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help=f"any of {', '.join(TRIALS)} (default: all)")
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1_000_000)
    parser.add_argument("--family", help="with analyze: draw designs of this family only")
    arguments = parser.parse_args()
    for command in arguments.commands or TRIALS:
        trial = partial(TRIALS[command], family=arguments.family) if arguments.family else TRIALS[command]
        outcomes = run_trials(trial, range(arguments.seed, arguments.seed + arguments.runs))
        summary = summarize_outcomes(outcomes).with_columns(pl.col(pl.Float64) * 100)
        print(command, summary.write_csv(separator="\t", float_precision=1), sep="\n", flush=True)


if __name__ == "__main__":
    main()
