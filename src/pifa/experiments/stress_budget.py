"""The selection of as many clips as a stress test's budget allows."""

import math
from collections.abc import Sequence

import polars as pl

from pifa.audio.impairments import Impairment
from pifa.errors import PifaError
from pifa.experiments.stress_search import MAX_COMBINED_IMPAIRMENTS, NONSPEECH_CLIP_COUNT, STRESS_COLUMNS
from pifa.fingerprint import compute_fingerprint
from pifa.io.tables.columns import find_present_columns

_MIN_CLIPS = 5


def estimate_condition_count(sweeps: Sequence[Sequence[Impairment]], together: bool) -> int:
    """Estimate the number of conditions decoded: clean, a bisection plus 2 per sweep, and any combinations."""
    search_count = sum(min(len(sweep), math.ceil(math.log2(len(sweep) + 1)) + 2) for sweep in sweeps)
    combination_count = 1 << min(len(sweeps), MAX_COMBINED_IMPAIRMENTS) if together else 0
    return 1 + search_count + combination_count


def sample_clips(table: pl.DataFrame, condition_count: int, budget: int, seed: int) -> pl.DataFrame:
    """Sample as many clips as `budget` allows for `condition_count` conditions, round-robin across the speakers."""
    clip_count = (budget - NONSPEECH_CLIP_COUNT) // condition_count
    if clip_count < min(_MIN_CLIPS, table.height):
        min_budget = _MIN_CLIPS * condition_count + NONSPEECH_CLIP_COUNT
        raise PifaError(f"--budget {budget} is too small. Use at least {min_budget}.")
    shuffle_keys = pl.Series([compute_fingerprint(seed, clip_id) for clip_id in table["id"]])
    rows = table.select(find_present_columns(table, *STRESS_COLUMNS)).sort(shuffle_keys)
    if "speaker" in rows.columns:
        rows = rows.sort(pl.int_range(pl.len()).over("speaker"), maintain_order=True)
    return rows.head(clip_count).sort("id")
