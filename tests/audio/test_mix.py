from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile
from scipy.signal import lfilter

import pifa
from benchmarks.shared import DATA_DIRECTORY
from pifa.audio.level import compute_speech_power
from pifa.io.write import lock_directory
from tests.helpers import generate_tone, has_warning, requires_shared_data, save_audio, write_file, write_tone_manifest

WHITE_NOISE = np.random.default_rng(0).normal(0, 0.05, 64000)


def separate_noise_and_speech(row):
    speech = soundfile.read(f"clips/{row['source']}.wav")[0]
    return soundfile.read(row["audio"])[0] / row["gain"] - speech, speech


def read_output_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in Path(directory).rglob("[!.]*.*")}


@pytest.mark.parametrize(
    ("noise", "sampling_rate", "amplitude", "snr"),
    [
        (WHITE_NOISE, 16000, 0.2, 10),
        (np.concatenate([WHITE_NOISE[:4000], np.zeros(400_000), WHITE_NOISE[:4000]]), 16000, 0.2, 10),
        (WHITE_NOISE[:3000] * np.linspace(0, 1, 3000), 16000, 0.2, 10),
        (WHITE_NOISE, 16000, 0.95, -5),
        (np.stack([WHITE_NOISE, WHITE_NOISE[::-1]], axis=1), 44100, 0.2, 10),
        (WHITE_NOISE, 16000, 0.002, 40),
    ],
    ids=["stationary", "mostly silent", "short", "clipping", "44.1 kHz stereo", "below 16-bit resolution"],
)
def test_residual_noise_has_requested_snr(noise, sampling_rate, amplitude, snr):
    noise = {"n": save_audio("n.wav", noise, sampling_rate)}
    for row in pifa.mix(
        write_tone_manifest(amplitude=amplitude), noise=noise, snr=snr, level="file", out="out"
    ).manifest.to_dicts():
        added_samples, speech = separate_noise_and_speech(row)
        assert 10 * np.log10(np.mean(speech**2) / np.mean(added_samples**2)) == pytest.approx(snr, abs=0.1)
        assert row["snr_achieved"] == pytest.approx(snr, abs=0.1)
        assert (row["gain"] < 1) == (amplitude > 0.9)


def test_short_noise_covers_the_whole_clip():
    manifest = pifa.mix(
        write_tone_manifest(1), noise={"n": save_audio("n.wav", WHITE_NOISE[:2000])}, snr=10, out="out"
    ).manifest
    added_samples = separate_noise_and_speech(manifest.row(0, named=True))[0]
    assert added_samples[-2000:].std() == pytest.approx(added_samples.std(), rel=0.1)


def test_pauses_do_not_lower_the_speech_level():
    save_audio("clips/u.wav", np.pad(generate_tone(300, 4), 64000))
    row = pifa.mix("clips", noise="white", snr=10, out="out").manifest.row(0, named=True)
    added_samples = separate_noise_and_speech(row | {"source": "u"})[0]
    assert 10 * np.log10(0.02 / np.mean(added_samples**2)) == pytest.approx(10, abs=0.5)


def compute_naive_p56_level(samples, sampling_rate):
    """Return the ITU-T P.56 method B level in dB, per sample. Thresholds are dense: octave steps err by 0.2 dB."""
    g = np.exp(-1 / (0.03 * sampling_rate))
    envelope = lfilter([1 - g], [1, -g], lfilter([1 - g], [1, -g], np.abs(samples)))
    hangover = round(0.2 * sampling_rate)
    thresholds = 2.0 ** np.arange(-14, 0, 0.05)
    sample_indices = np.arange(len(samples))
    active_counts = [
        np.sum(
            sample_indices - np.maximum.accumulate(np.where(envelope >= threshold, sample_indices, -1e9)) <= hangover
        )
        for threshold in thresholds
    ]
    levels = 10 * np.log10(np.sum(samples**2) / np.maximum(active_counts, 1))
    margins = levels - 20 * np.log10(thresholds)
    end_index = np.argmax(margins < 15.9) + 1
    return np.interp(-15.9, -margins[:end_index], levels[:end_index])


@requires_shared_data
def test_speech_level_equals_naive_p56_on_real_speech():
    for path in sorted(DATA_DIRECTORY.glob("sentences-librispeech/audio/*"))[::10]:
        samples, sampling_rate = soundfile.read(path, dtype="float32")
        level_db = 10 * np.log10(compute_speech_power(samples, sampling_rate, "p56"))
        assert level_db == pytest.approx(compute_naive_p56_level(samples.astype(float), sampling_rate), abs=0.1)


def test_output_bytes_are_invariant_to_jobs_and_row_order():
    options = {"noise": ["white", f"n={save_audio('n.wav', WHITE_NOISE)}"], "snr": "uniform(5, 20)", "tempo": "1,1.25"}
    pifa.mix(write_tone_manifest(20), out="one", jobs=1, **options)
    pifa.mix("clips.csv", out="two", jobs=2, **options)
    pifa.mix(pl.read_csv("clips.csv").reverse(), out="three", **options)
    assert len(read_output_files("one")) == 41
    assert read_output_files("one") == read_output_files("two")
    assert read_output_files("one/audio") == read_output_files("three/audio")


def test_train_and_test_use_disjoint_noise_segments():
    noise = {"n": save_audio("n.wav", np.concatenate([generate_tone(1000), generate_tone(3000)]))}
    for split, frequency in (("train", 1000), ("test", 3000)):
        for row in pifa.mix(write_tone_manifest(), noise=noise, snr=0, part=split, out=split).manifest.to_dicts():
            spectrum = np.abs(np.fft.rfft(separate_noise_and_speech(row)[0]))
            assert spectrum[frequency] > 100 * spectrum[4000 - frequency]


def test_shares_are_by_duration_and_snrs_follow_their_distribution():
    for index in range(200):
        save_audio(f"clips/u{index}.wav", generate_tone(300, 0.05 + 0.5 * (index % 5 == 0)))
    noise = {"white": "white", "n": save_audio("n.wav", WHITE_NOISE)}
    manifest = pifa.mix("clips", noise=noise, shares="white=0.7,n=0.3", snr="normal(15, 2)", out="out").manifest
    assert manifest.filter(noise="white")["duration"].sum() / manifest["duration"].sum() == pytest.approx(0.7, abs=0.02)
    assert (manifest["snr"].mean(), manifest["snr"].std()) == pytest.approx((15, 2), abs=0.4)


def test_tempo_change_preserves_pitch():
    samples, sampling_rate = soundfile.read(
        pifa.mix(write_tone_manifest(1, duration=2), tempo=1.25, out="out").manifest["audio"][0]
    )
    assert len(samples) / sampling_rate == pytest.approx(1.6)
    assert np.abs(np.fft.rfft(samples)).argmax() / 1.6 == pytest.approx(200, abs=5)


def test_silent_noise_file_is_named_in_the_error():
    with pytest.raises(pifa.PifaError, match=r"hush\.wav: this noise is silent"):
        pifa.mix(write_tone_manifest(), noise=save_audio("hush.wav", np.zeros(8000)), snr=10, out="out")


def test_corrupt_clip_is_reported_and_rerun_writes_only_missing_files():
    manifest_path = write_tone_manifest()
    write_file("clips/u2.wav", "not audio")
    result = pifa.mix(manifest_path, noise="white", snr=10, out="out")
    assert (result.manifest.height, result.failed["id"].to_list()) == (5, ["u2"])
    assert has_warning(result, "u2.wav")
    original_mtime = Path("out/audio/u0.wav").stat().st_mtime_ns
    deleted_bytes = Path("out/audio/u1.wav").read_bytes()
    Path("out/audio/u1.wav").unlink()
    pifa.mix(manifest_path, noise="white", snr=10, out="out")
    assert (Path("out/audio/u0.wav").stat().st_mtime_ns, Path("out/audio/u1.wav").read_bytes()) == (
        original_mtime,
        deleted_bytes,
    )


def test_ids_cannot_escape_output_directory_and_existing_files_are_protected():
    table = pl.read_csv(write_tone_manifest(2)).with_columns(id=pl.Series(["../../x", "/y"]))
    paths = pifa.mix(table, noise="white", snr=10, out="out").manifest["audio"]
    assert {Path(path).parent for path in paths} == {Path("out/audio").absolute()}
    write_file("mine/manifest.csv", "precious")
    with pytest.raises(pifa.PifaError, match="did not mix"):
        pifa.mix(table, noise="white", snr=10, out="mine")


def test_design_is_mixed_with_the_same_speakers_in_each_group():
    pifa.design(levels=["noise=white,n", "snr=5,15", "tempo=0.9,1.1"], out="plan.csv")
    manifest = pifa.mix(
        write_tone_manifest(), plan="plan.csv", noise={"n": save_audio("n.wav", WHITE_NOISE)}, out="out"
    ).manifest
    assert (
        manifest.group_by("group", "noise", "snr", "tempo").agg(pl.n_unique("speaker"))["speaker"].to_list() == [3] * 4
    )
    pifa.transcribe("out", model=lambda path: "a", out="heard.csv")
    assert pifa.analyze("heard.csv").factors["factor"].to_list() == ["noise", "snr", "tempo"]


def test_input_columns_are_preserved_and_outputs_join_by_path(run_cli):
    pl.read_csv(write_tone_manifest()).drop("id").with_columns(level=pl.lit("B2"), source=pl.lit("radio")).write_csv(
        "own.csv"
    )
    assert run_cli("mix", "own.csv", "--noise", "white", "--snr", "-5,5", "--out", "out").exit_code == 0
    manifest = pl.read_csv("out/manifest.csv")
    assert manifest.select("level_given", "source_given", "source").row(0) == ("B2", "radio", "clips/u0.wav")
    assert pifa.score("out", hyp=manifest.select("audio", hyp="ref")).systems["errors"][0] == 0


@pytest.mark.parametrize(
    ("path", "expected_half"),
    [("train_exp/test-other.csv", "second"), ("train_device.csv", "first"), ("train/a.csv", "first")],
)
def test_noise_split_is_inferred_from_the_input_path(path, expected_half):
    write_file(path, Path(write_tone_manifest()).read_bytes())
    assert has_warning(
        pifa.mix(path, noise=save_audio("n.wav", WHITE_NOISE), snr=10, out="out"), f"the {expected_half} half"
    )


def test_output_directory_is_pruned_of_stale_audio_and_locked():
    manifest_path = write_tone_manifest()
    pifa.mix(manifest_path, out="m", noise="white", snr="5,10")
    save_audio("m/audio/mine.wav", generate_tone(300))
    manifest = pifa.mix(manifest_path, out="m", noise="white", snr=5).manifest
    assert set(Path("m/audio").absolute().iterdir()) == {
        *map(Path, manifest["audio"]),
        Path("m/audio/mine.wav").absolute(),
    }
    with lock_directory(Path("m")), pytest.raises(pifa.PifaError, match="another run"):
        pifa.mix(manifest_path, out="m", noise="white", snr=0)
