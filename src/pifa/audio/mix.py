"""Rendering of one clip under a condition."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np

from pifa.audio.conditions import Condition
from pifa.audio.files import Clip, encode_wav
from pifa.audio.impairments import Scene, Tempo
from pifa.audio.level import (
    LevelMethod,
    compute_mean_power,
    compute_speech_power,
    convert_to_decibels,
    remove_dc_offset,
)
from pifa.audio.noise import Noise, NoiseSplit
from pifa.errors import ItemError
from pifa.fingerprint import FileSignature
from pifa.io.write import write_bytes

_MAX_AMPLITUDE = 0.999
_MIN_NOISE_POWER_FOR_16_BITS = 3e-8  # quantisation would add 0.01 dB to noise of this power


@dataclass(frozen=True)
class MixTask:
    clip: Clip
    noise: Noise | None
    noise_split: NoiseSplit
    condition: Condition
    talker: Clip | None
    level_method: LevelMethod
    seed: int
    output_path: Path


class MixResult(TypedDict):
    """The values of a mixed clip's manifest columns. The keys are stored in the result cache."""

    duration: float
    snr: float
    snr_achieved: float
    gain: float
    noise_file: str | None
    noise_offset: float | None
    stamp: Sequence[int] | None  # the state of the written file's `FileSignature`


def render_mixture(task: MixTask) -> MixResult:
    """Write `task.clip` under `task.condition` to `task.output_path`."""
    condition = task.condition
    speech, sampling_rate = task.clip.read()
    scene = Scene(sampling_rate, np.random.default_rng(task.seed), task.level_method, task.talker)
    if condition.tempo != 1:
        speech = Tempo(condition.tempo).apply(speech, scene)
    for impairment in condition.impairments:
        if impairment.PLACE < 0:
            speech = impairment.apply(speech, scene)

    mixture = speech
    snr = achieved_snr = math.inf
    signal_power = noise_power = 0.0
    noise_file = noise_offset = None
    if task.noise:
        if not (signal_power := compute_speech_power(remove_dc_offset(speech), sampling_rate, task.level_method)):
            raise ItemError(f"{task.clip.name}: is silent, so its SNR is undefined")
        snr = condition.snr.sample(scene.rng)
        noise, noise_file, noise_offset = task.noise.sample_segment(
            len(speech), sampling_rate, task.noise_split, scene.rng
        )
        mixture = noise * np.float32(math.sqrt(signal_power / 10 ** (snr / 10) / compute_mean_power(noise)))
        noise_power = compute_mean_power(mixture)
        mixture += speech

    peak_amplitude = np.max([mixture.max(), -mixture.min(), np.float32(1e-9)])
    gain = min(1.0, math.floor(1e6 * _MAX_AMPLITUDE / peak_amplitude) / 1e6)
    if gain < 1:
        mixture = mixture * np.float32(gain)
    for impairment in condition.impairments:
        if impairment.PLACE >= 0:
            mixture = impairment.apply(mixture, scene)

    bit_depth = 24 if 0 < noise_power * gain**2 < _MIN_NOISE_POWER_FOR_16_BITS else 16
    write_bytes(task.output_path, encode_wav(mixture, sampling_rate, bit_depth))
    if noise_power:
        quantization_power = 4.0 ** (1 - bit_depth) / 12 / gain**2
        # Adding 0.0 converts -0.0 to 0.0.
        achieved_snr = round(convert_to_decibels(signal_power / (noise_power + quantization_power)), 3) + 0.0
    return {
        "duration": len(speech) / sampling_rate,
        "snr": snr,
        "snr_achieved": achieved_snr,
        "gain": gain,
        "noise_file": noise_file,
        "noise_offset": noise_offset,
        "stamp": FileSignature(task.output_path).read_state(),
    }
