"""Kim and Stern's WADA estimate (Interspeech 2008), the usual blind baseline."""

from functools import cache

import numpy as np

_SNRS = np.arange(-20, 61)


def _compute_statistic(samples):
    amplitudes = np.maximum(np.abs(samples - samples.mean()), 1e-10)
    return np.log(amplitudes.mean()) - np.log(amplitudes).mean()


@cache
def _build_lookup_table():
    """Return the statistic at each of `_SNRS`, for gamma speech amplitudes with shape 0.4 and Gaussian noise."""
    rng = np.random.default_rng(0)
    sample_count = 2_000_000
    speech = rng.gamma(0.4, size=sample_count) * rng.choice([-1, 1], sample_count)
    noise = rng.normal(size=sample_count)
    statistics = [_compute_statistic(speech / speech.std() * 10 ** (snr / 20) + noise) for snr in _SNRS]
    return np.maximum.accumulate(statistics)


def estimate_wada_snr(samples):
    return float(np.interp(_compute_statistic(samples.astype(float)), _build_lookup_table(), _SNRS))
