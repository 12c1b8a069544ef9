"""Parallel execution of a trial over many seeds."""

import os
from itertools import batched

from pifa.parallel import Workers


def run_trials(trial, seeds):
    """Return the outcome of each seed, omitting the seeds for which `trial` returns no outcome."""
    os.environ["POLARS_MAX_THREADS"] = "1"  # inherited by the workers, which each use one core
    batches = Workers().map(lambda batch: [trial(seed) for seed in batch], list(batched(seeds, 25)))
    return [outcome for batch in batches for outcome in batch if outcome]
