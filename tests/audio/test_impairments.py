"""Each impairment has the requested effect, as measured on its output signal."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

import pifa
from pifa.audio.conditions import Condition, Snr
from pifa.audio.files import Clip
from pifa.audio.impairments import IMPAIRMENTS, Impairment, Scene
from pifa.audio.mix import MixTask, render_mixture
from tests.helpers import generate_tone, save_audio, write_tone_manifest

SAMPLING_RATE = 16_000
WHITE_NOISE = np.random.default_rng(0).normal(0, 0.1, 20 * SAMPLING_RATE).astype(np.float32)


def apply_impairment(name, severity, samples=WHITE_NOISE):
    return (
        IMPAIRMENTS.load_entry(name, "").parse(severity).apply(samples, Scene(SAMPLING_RATE, np.random.default_rng(1)))
    )


def compute_power_db(samples):
    return 10 * np.log10(np.mean(samples.astype(float) ** 2))


@pytest.mark.parametrize("rt60", [0.3, 1.2])
def test_reverberation_decays_at_its_rt60(rt60):
    impulse_response = apply_impairment("reverb", rt60, signal.unit_impulse(2 * SAMPLING_RATE, dtype=np.float32))[
        1:
    ].astype(float)
    decay_curve_db = 10 * np.log10(
        np.cumsum(impulse_response[::-1] ** 2)[::-1] / np.sum(impulse_response**2) + 1e-20
    )  # Schroeder's integral
    assert 3 * (np.argmax(decay_curve_db < -25) - np.argmax(decay_curve_db < -5)) / SAMPLING_RATE == pytest.approx(
        rt60, rel=0.1
    )


@pytest.mark.parametrize(("band", "expected_cutoffs"), [(2000, (0, 2000)), ("telephone", (300, 3400))])
def test_band_filter_has_requested_cutoffs(band, expected_cutoffs):
    frequencies, spectrum = signal.welch(apply_impairment("band", band), SAMPLING_RATE, nperseg=512, detrend=False)
    passband = frequencies[spectrum > spectrum.max() / 4]
    assert (passband.min(), passband.max()) == pytest.approx(expected_cutoffs, abs=50)


def test_loss_clipping_gain_and_silence_match_their_severities():
    is_lost = ~apply_impairment("loss", "20%", np.tile(WHITE_NOISE, 10)).reshape(-1, 320).any(axis=1)
    assert is_lost.mean() == pytest.approx(0.2, abs=0.03)
    assert is_lost.sum() / np.sum(np.diff(is_lost.astype(int)) == 1) == pytest.approx(3, rel=0.15)
    clipped = np.abs(apply_impairment("clip", 0.3))
    assert np.mean(clipped == clipped.max()) == pytest.approx(0.3, abs=0.001)
    assert compute_power_db(apply_impairment("gain", "-20dB")) - compute_power_db(WHITE_NOISE) == pytest.approx(
        -20, abs=0.01
    )
    assert np.flatnonzero(apply_impairment("silence", 2))[0] == 2 * SAMPLING_RATE


@pytest.mark.parametrize("codec", ["g711", "opus:16", "mp3:16", "mp3:64"])
def test_codec_distorts_the_signal_without_delay(codec):
    sweep = (0.3 * signal.chirp(np.arange(SAMPLING_RATE) / SAMPLING_RATE, 200, 1, 1500)).astype(np.float32)
    decoded = apply_impairment("codec", codec, sweep)
    assert len(decoded) == len(sweep)
    assert abs(signal.correlate(decoded, sweep).argmax() - len(sweep) + 1) <= 1
    assert -60 < compute_power_db(decoded - sweep) - compute_power_db(sweep) < -5


def test_chained_impairments_are_invariant_to_jobs():
    manifest_path = write_tone_manifest()
    impairments = ["reverb=0.3", "talker=10", "codec=g711", "loss=0.1", "noise=20"]
    serial, parallel = (
        pifa.mix(manifest_path, out=f"m{jobs}", impair=impairments, jobs=jobs).manifest for jobs in (1, 2)
    )
    assert serial["condition"][0] == "white 20dB reverb=0.3 talker=10 codec=g711 loss=0.1"
    assert [Path(path).read_bytes() for path in serial["audio"]] == [
        Path(path).read_bytes() for path in parallel["audio"]
    ]


@pytest.mark.parametrize("impairment", ["reverb=-1", "codec=amr", "loss=2", "fog", "reverb=silent.wav"])
def test_invalid_severity_is_rejected_before_writing_output(impairment):
    save_audio("silent.wav", np.zeros(800))
    with pytest.raises(pifa.PifaError):
        pifa.mix(write_tone_manifest(), out="m", impair=impairment)
    assert not Path("m").exists()


def test_noise_offset_skips_the_padding_around_an_event():
    for name in "ab":
        save_audio(
            f"dog/{name}.wav",
            np.concatenate([np.zeros(SAMPLING_RATE), generate_tone(900, 0.3), WHITE_NOISE[: 3 * SAMPLING_RATE] / 300]),
        )
    manifest = pifa.mix(write_tone_manifest(), out="m", noise={"dog": "dog"}, snr=10).manifest
    assert set(manifest["noise_file"]) == {"b.wav"}
    assert manifest["noise_offset"].is_between(1, 1.3).all()


class Inversion(Impairment):
    PLACE = 0

    def apply(self, samples, scene):
        return -samples


def test_impairment_at_position_zero_is_applied():
    tone = generate_tone(400)
    condition = Condition({}, Snr()).add_impairments([Inversion(1)])
    render_mixture(MixTask(Clip(save_audio("in.wav", tone)), None, "all", condition, None, "file", 0, Path("out.wav")))
    assert soundfile.read("out.wav")[0] == pytest.approx(-tone, abs=1e-3)
