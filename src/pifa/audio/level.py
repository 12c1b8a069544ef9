"""Speech level: the active level of ITU-T P.56, which excludes pauses, or the mean power of the whole file."""

from typing import Literal

import numpy as np

from pifa.audio.files import Samples
from pifa.stats import Floats

LevelMethod = Literal["p56", "file"]

_HOP_SECONDS = 0.004
_TIME_CONSTANT_SECONDS = 0.03
_HANGOVER_SECONDS = 0.2
_MARGIN_DB = 15.9


def compute_mean_power(samples: Samples) -> float:
    return float(np.einsum("i,i", samples, samples)) / len(samples)


def convert_to_decibels(power_ratio: float) -> float:
    return float(10 * np.log10(power_ratio))


def remove_dc_offset(samples: Samples) -> Samples:
    """Subtract the mean of the non-zero samples from them, so that digital silence stays 0."""
    is_nonzero = samples != 0
    return np.asarray(samples - is_nonzero * np.float32(samples.sum() / max(1, int(is_nonzero.sum()))))


def compute_speech_power(samples: Samples, sampling_rate: int, level_method: LevelMethod) -> float:
    """Return the power of the speech in `samples`, on a linear scale.

    Args:
        samples: Mono audio.
        sampling_rate: In Hz.
        level_method: `p56` for the active speech level, or `file` for the mean power, pauses included.
    """
    mean_power = compute_mean_power(samples)
    if level_method == "file" or not mean_power:
        return mean_power
    # P.56 smooths over 30 ms, so a 4 ms hop gives the same result as a per-sample envelope, at far lower cost.
    hop = min(len(samples), max(1, round(_HOP_SECONDS * sampling_rate)))
    rectified = np.einsum("ij->i", np.abs(samples[: len(samples) // hop * hop]).reshape(-1, hop)) / hop
    return mean_power / compute_activity_factor(rectified.astype(float), hop / sampling_rate, mean_power)


def compute_activity_factor(rectified: Floats, hop_seconds: float, mean_power: float) -> float:
    """Return the fraction of time above a threshold 15.9 dB below the resulting active level (P.56 method B)."""
    decay = np.exp(-hop_seconds / _TIME_CONSTANT_SECONDS)
    lags = np.arange(round(10 * _TIME_CONSTANT_SECONDS / hop_seconds))
    envelope = np.convolve(rectified, (1 - decay) ** 2 * (lags + 1) * decay**lags)[: len(rectified)]
    # Apply the hangover as a running maximum, doubling the window length in each iteration.
    hangover_length = round(_HANGOVER_SECONDS / hop_seconds) + 1
    window_length = 1
    while window_length < hangover_length:
        shift = min(window_length, hangover_length - window_length)
        envelope[shift:] = np.maximum(envelope[shift:], envelope[:-shift])
        window_length += shift
    thresholds = np.sort(envelope)
    activity_factors = np.arange(len(envelope), 0, -1) / len(envelope)
    is_within_margin = thresholds**2 * activity_factors * 10 ** (_MARGIN_DB / 10) >= mean_power
    return float(activity_factors[is_within_margin.argmax()])
