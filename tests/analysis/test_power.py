import numpy as np
import polars as pl
import pytest

import pifa
from tests.helpers import simulate_counts


def test_smaller_effects_require_more_speakers():
    pilot = simulate_counts(speaker_count=60)
    small_effect, large_effect = (
        pifa.power(pilot, factors="accent,rate", effect=effect).power for effect in ("10%", 0.3)
    )
    assert (small_effect["speakers"] > 4 * large_effect["speakers"]).all()
    # Doubling utterances per speaker reduces the sample size for rate (within-speaker) more than for accent (between).
    sample_size_ratios = (small_effect["speakers_if_doubled"] / small_effect["speakers"]).to_list()
    assert sample_size_ratios[1] < 0.7 < sample_size_ratios[0]
    detectable_effect = pifa.power(pilot, factors="accent,rate", effect=small_effect["detectable"][0]).power
    assert detectable_effect["speakers"][0] == pytest.approx(60, abs=1)


def test_sample_size_from_assumptions_achieves_target_power():
    sample_sizes = pifa.power(effect=0.5, share=1 / 3).power.filter(pl.col("factor").str.contains("speaker"))
    tables = (
        simulate_counts(seed, sample_sizes["speakers"][0], 30, accent_effect=np.log(1.5), snr_effect=0)
        for seed in range(100)
    )
    assert 0.7 <= np.mean([pifa.analyze(table, factors="accent").factors["significant"][0] for table in tables]) <= 0.9
