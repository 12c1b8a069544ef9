"""Synthetic intermittent noises, each 60 s long, with silence between the events."""

import numpy as np
from scipy import signal

SAMPLING_RATE = 16_000
_TIME = np.arange(60 * SAMPLING_RATE) / SAMPLING_RATE


def _concatenate_events(draw_event, draw_gap_seconds):
    track = np.zeros(len(_TIME))
    offset = 0
    while offset < len(track):
        event = draw_event()[: len(track) - offset]
        track[offset : offset + len(event)] += event
        offset += len(event) + round(draw_gap_seconds() * SAMPLING_RATE)
    return track


def _synthesize_tone(frequency, harmonics):
    phase = 2 * np.pi * np.cumsum(frequency) / SAMPLING_RATE
    return sum(
        weight * np.sin(n * phase) * (n * frequency < SAMPLING_RATE / 2) for n, weight in enumerate(harmonics, 1)
    )


def _build_envelope(seconds):
    return signal.windows.tukey(round(seconds * SAMPLING_RATE), 0.3)


def generate_knocks(rng):
    """Return about two impacts per second, each a click plus four decaying resonances."""
    time = _TIME[: SAMPLING_RATE // 7]

    def draw_knock():
        modes = sum(
            np.sin(2 * np.pi * rng.uniform(120, 1200) * time) * np.exp(-time / rng.uniform(0.008, 0.03))
            for _ in range(4)
        )
        return (modes + rng.normal(size=len(time)) * np.exp(-time / 0.004)) * rng.uniform(0.5, 1)

    return _concatenate_events(draw_knock, lambda: rng.exponential(0.35))


def generate_gusts(rng):
    """Return low-pass noise whose level varies by 7 dB within 1-2 s."""
    lowpass_noise = signal.sosfilt(
        signal.butter(2, rng.uniform(300, 700), fs=SAMPLING_RATE, output="sos"), rng.normal(size=len(_TIME))
    )
    log_gain = signal.resample(rng.normal(size=70), len(_TIME))
    return lowpass_noise * 10 ** (7 * log_gain / 20)


def generate_siren(rng):
    """Return a tone that sweeps between 600 and 1,400 Hz, in bursts of 2-4 s with gaps of up to 2 s."""
    sweep = _synthesize_tone(1000 + 400 * np.sin(2 * np.pi * rng.uniform(0.2, 1) * _TIME), [1, 0.3, 0.4, 0.1])
    return sweep * _concatenate_events(lambda: _build_envelope(rng.uniform(2, 4)), lambda: rng.uniform(0.5, 2))


def generate_engine(rng):
    """Return a two-stroke engine of varying speed, whose fundamental is in the range of speech."""
    speed = 1 / (1 + np.exp(-2 * signal.resample(rng.normal(size=50), len(_TIME))))
    tone = _synthesize_tone(50 + 130 * speed, rng.uniform(0.3, 1, 40) / np.arange(1, 41) ** 0.6)
    return (tone + 0.4 * rng.normal(size=len(_TIME))) * (0.25 + speed)


def generate_cries(rng):
    """Return infant-like cries with a rising and falling pitch near 450 Hz."""

    def draw_cry():
        envelope = _build_envelope(rng.uniform(0.5, 1.4))
        pitch = rng.uniform(350, 450) + 100 * np.sin(np.linspace(0, np.pi, len(envelope)))
        return _synthesize_tone(pitch, [0.5, 0.8, 1, 0.5, 0.3, 0.4, 0.3, 0.1]) * envelope * rng.uniform(0.5, 1)

    return _concatenate_events(draw_cry, lambda: rng.uniform(0.2, 0.8))


def generate_typing(rng):
    time = _TIME[: SAMPLING_RATE // 30]
    return _concatenate_events(
        lambda: rng.normal(size=len(time)) * np.exp(-time / 0.005) * rng.uniform(0.3, 1),
        lambda: rng.exponential(0.15),
    )


GENERATORS = {
    "knocks": generate_knocks,
    "gusts": generate_gusts,
    "siren": generate_siren,
    "engine": generate_engine,
    "cries": generate_cries,
    "typing": generate_typing,
}
