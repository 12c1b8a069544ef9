"""Measurement of one clip's acoustic properties."""

import numpy as np

from pifa.audio import vad
from pifa.audio.files import SPEECH_SAMPLING_RATE, Clip, Samples, convert_to_mono, resample_audio
from pifa.audio.level import (
    LevelMethod,
    compute_activity_factor,
    compute_speech_power,
    convert_to_decibels,
    remove_dc_offset,
)
from pifa.stats import Floats, Mask

# In the cache key of every measurement: increment it when a measurement changes.
REVISION = 3
MIN_SNR_DB = -10.0
MAX_SNR_DB = 60.0
_FRAME_SECONDS = vad.FRAME_LENGTH / SPEECH_SAMPLING_RATE
_RECTIFIED_TO_RMS_RATIO = 0.7  # of speech within a frame
_PAUSE_MARGIN_FRAMES = 2
_FLOOR_WINDOW_FRAMES = 33
_FLOOR_BAND_COUNT = 64
_MAX_NOISE_TO_FLOOR_RATIO = 2
_BANDWIDTH_THRESHOLD_DB = 45
# Limits within which an SNR estimate is reliable.
_MIN_SPEECH_AND_PAUSE_SECONDS = 0.25
_MIN_PAUSE_FRACTION = 0.05
_MAX_PAUSE_TO_SPEECH_POWER_RATIO = 5
_MAX_REVERBERATION_SECONDS = 0.5

type Measurements = dict[str, float | bool | None]


def measure_clip(clip: Clip, level_method: LevelMethod, use_vad: bool) -> Measurements:
    """Return the acoustic properties of `clip` by column name. An unmeasurable property is None or absent.

    Args:
        clip: The audio to measure.
        level_method: The definition of the speech level in `level` and `snr`.
        use_vad: Whether to run voice activity detection, which `snr`, `snr_reliable` and `pause_share` require.
    """
    channels, sampling_rate = clip.read_channels()
    samples = remove_dc_offset(convert_to_mono(channels))
    signal_power = compute_speech_power(samples, sampling_rate, level_method)
    samples_16khz = resample_audio(samples, sampling_rate, SPEECH_SAMPLING_RATE)
    reverberation = _estimate_reverberation_time(samples_16khz) if signal_power else None
    properties: Measurements = {
        "duration": len(samples) / sampling_rate,
        "level": convert_to_decibels(signal_power) if signal_power else None,
        "clipping": _compute_clipped_fraction(channels),
        "bandwidth": _estimate_bandwidth(samples, sampling_rate) if signal_power else None,
        "reverberation": reverberation,
    }
    if not use_vad:
        return properties
    is_speech = vad.detect_speech_frames(samples_16khz)
    if not is_speech.any():
        return properties | {"snr_reliable": False, "pause_share": 1.0}
    frame_powers = _compute_frame_powers(samples, sampling_rate, len(is_speech))
    snr, is_reliable = _estimate_snr(frame_powers, _estimate_noise_floors(samples_16khz), is_speech, level_method)
    return properties | {
        "snr": snr,
        "snr_reliable": is_reliable and (reverberation or 0) < _MAX_REVERBERATION_SECONDS,
        "pause_share": 1 - float(is_speech.mean()),
    }


def _estimate_reverberation_time(samples: Samples) -> float | None:
    """Return an RT60-like time in seconds from the steepest decays in 16 kHz `samples`, which the room limits."""
    frame_length = 512
    hop = 256
    regression_length = 7  # frames
    if len(samples) < SPEECH_SAMPLING_RATE:
        return None
    frames = np.lib.stride_tricks.sliding_window_view(samples[: 60 * SPEECH_SAMPLING_RATE], frame_length)[::hop]
    spectra = np.abs(np.fft.rfft(frames * np.hanning(frame_length).astype(np.float32))) ** 2
    band_levels = 10 * np.log10(np.add.reduceat(spectra, [8, 24, 56, 128], axis=1)[:, :-1] + 1e-7)
    times = (np.arange(regression_length) - regression_length // 2) * hop / SPEECH_SAMPLING_RATE
    level_windows = np.lib.stride_tricks.sliding_window_view(band_levels, regression_length, axis=0)
    slopes = level_windows @ (times / (times @ times))
    return float(60 / max(-np.quantile(slopes, 0.03), 6))


def _compute_frame_powers(samples: Samples, sampling_rate: int, frame_count: int) -> Floats:
    edges = np.minimum(np.rint(np.arange(frame_count + 1) * _FRAME_SECONDS * sampling_rate).astype(int), len(samples))
    energies = np.add.reduceat(np.square(samples[: edges[-1]]), edges[:-1], dtype=float)
    return np.asarray(energies / np.diff(edges))


def _estimate_noise_floors(samples: Samples) -> Floats:
    """Return each frame's stationary power: the sum over bands after an opening removes peaks shorter than 1 s."""
    from scipy.ndimage import grey_opening

    frame_length = vad.FRAME_LENGTH
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    window = np.hanning(frame_length).astype(np.float32)
    spectra = np.abs(np.fft.rfft(frames * window)[:, :-1]) ** 2 / (frame_length / 2 * window @ window)
    band_powers = spectra.reshape(len(frames), _FLOOR_BAND_COUNT, -1).sum(axis=2)
    return np.asarray(grey_opening(band_powers, size=(_FLOOR_WINDOW_FRAMES, 1)).sum(axis=1), float)


def _estimate_snr(
    powers: Floats, noise_floors: Floats, is_speech: Mask, level_method: LevelMethod
) -> tuple[float, bool]:
    """Return the SNR in dB and whether it is reliable, from per-frame arrays.

    The noise power is the mean of `powers` in the pauses, and the signal power is the overall mean minus that.
    """
    # Leading and trailing digital silence is padding, and carries no information about the noise.
    nonzero_indices = np.flatnonzero(powers)
    unpadded = slice(nonzero_indices[0], nonzero_indices[-1] + 1) if len(nonzero_indices) else slice(None)
    padding_ratio = len(powers) / len(powers[unpadded])
    powers, noise_floors, is_speech = powers[unpadded], noise_floors[unpadded], is_speech[unpadded]
    is_low_power = powers <= np.quantile(powers, 0.05)
    is_pause = ~is_speech | is_low_power
    # Frames at a pause boundary can contain speech, so cap their power at the maximum over pause interiors.
    margin = _PAUSE_MARGIN_FRAMES
    is_pause_interior = is_low_power | (np.convolve(is_speech, np.ones(2 * margin + 1))[margin:-margin] == 0)
    noise_power = np.minimum(powers, powers[is_pause_interior].max())[is_pause].mean()
    is_reliable = _has_representative_pauses(powers, is_speech, is_pause)
    # Slowly varying noise, such as wind, can have a different power during speech than in the pauses.
    if pause_floor := noise_floors[is_pause].mean():
        noise_power += min(noise_power / pause_floor, _MAX_NOISE_TO_FLOOR_RATIO) * (noise_floors.mean() - pause_floor)
    speech_powers = np.maximum(powers - noise_power, 0) * is_speech
    signal_power = powers.mean() - noise_power
    if not noise_power:
        return MAX_SNR_DB, is_reliable
    if signal_power <= 0 or not speech_powers.any():
        return MIN_SNR_DB, False
    if level_method == "p56":
        rectified = _RECTIFIED_TO_RMS_RATIO * np.sqrt(speech_powers)
        signal_power /= compute_activity_factor(rectified, _FRAME_SECONDS, speech_powers.mean())
    else:
        signal_power /= padding_ratio
    return float(np.clip(convert_to_decibels(signal_power / noise_power), MIN_SNR_DB, MAX_SNR_DB)), is_reliable


def _has_representative_pauses(powers: Floats, is_speech: Mask, is_pause: Mask) -> bool:
    """Return False if speech or pauses are too short, pauses are rare (as with a second talker), or contain bursts."""
    if min(is_speech.sum(), (~is_speech).sum()) * _FRAME_SECONDS < _MIN_SPEECH_AND_PAUSE_SECONDS:
        return False
    has_bursts = powers[is_pause].mean() > _MAX_PAUSE_TO_SPEECH_POWER_RATIO * np.quantile(powers[is_speech], 0.1)
    return bool(not has_bursts and (~is_speech).mean() > _MIN_PAUSE_FRACTION)


def _compute_clipped_fraction(channels: Samples) -> float:
    """Return the fraction of samples in runs at the maximum or minimum, which need not be at full scale."""
    maximum, minimum = channels.max(), channels.min()
    if maximum == minimum:
        return 0.0
    clipped_count = 0
    for is_extreme in (channels >= maximum - 2e-5, channels <= minimum + 2e-5):
        is_flat_pair = is_extreme[1:] & is_extreme[:-1]
        clipped_count += int(np.count_nonzero(is_flat_pair) + np.count_nonzero(is_flat_pair[1:] & ~is_flat_pair[:-1]))
    # One flat pair can be the peak of an unclipped wave, and digital silence with a DC offset is not clipping.
    return float(clipped_count / channels.size) if clipped_count > 4 and minimum < 0 < maximum else 0.0


def _estimate_bandwidth(samples: Samples, sampling_rate: int) -> float | None:
    """Return the highest frequency, in Hz, whose power is within 45 dB of the mean between 300 and 3,000 Hz."""
    frame_length = round(_FRAME_SECONDS * sampling_rate)
    if len(samples) < frame_length or sampling_rate < 1000:
        return None
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    window = np.hanning(frame_length).astype(np.float32)
    spectrum = np.mean(np.abs(np.fft.rfft(frames[:: 1 + len(frames) // 200] * window)) ** 2, axis=0)
    frequencies = np.fft.rfftfreq(frame_length, 1 / sampling_rate)
    threshold = spectrum[(frequencies >= 300) & (frequencies <= 3000)].mean() / 10 ** (_BANDWIDTH_THRESHOLD_DB / 10)
    return float(frequencies[spectrum >= threshold].max())
