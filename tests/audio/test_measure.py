import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pifa
from benchmarks.shared import DATA_DIRECTORY
from tests.helpers import (
    generate_tone,
    has_warning,
    require_extra,
    requires_shared_data,
    save_audio,
    write_file,
    write_tone_manifest,
)

BASIC_PROPERTIES = "duration,speaking_rate,level,clipping,bandwidth"


@pytest.mark.parametrize(
    ("file_name", "sampling_rate", "options"),
    [
        ("a.wav", 8000, {"subtype": "ULAW"}),
        ("a.flac", 44100, {}),
        ("a.mp3", 22050, {}),
        ("a.ogg", 16000, {}),
        ("a.opus", 48000, {"format": "OGG", "subtype": "OPUS"}),
        ("a.sph", 16000, {"format": "NIST"}),
    ],
)
def test_measurements_are_invariant_to_format_and_sampling_rate(file_name, sampling_rate, options):
    save_audio(file_name, np.stack([generate_tone(440, 4, sampling_rate)] * 2, axis=1), sampling_rate, **options)
    measurements = pifa.measure({"audio": [file_name], "ref": ["one two"]}, properties=BASIC_PROPERTIES).manifest.row(
        0, named=True
    )
    assert (measurements["duration"], measurements["speaking_rate"]) == pytest.approx((4, 0.5), rel=0.03)
    assert measurements["level"] == pytest.approx(10 * np.log10(0.02), abs=0.5)


def test_clipping_and_bandwidth_are_measured_per_segment():
    save_audio(
        "a.wav",
        np.concatenate([np.clip(generate_tone(100, amplitude=2), -1, 1), generate_tone(500) + generate_tone(3400)]),
    )
    table = {"audio": ["a.wav"] * 2, "offset": [0, 1], "duration": [1, 1], "ref": ["a", "a"]}
    manifest = pifa.measure(table, properties=BASIC_PROPERTIES).manifest
    assert manifest["clipping"].to_list() == pytest.approx([2 / 3, 0], abs=0.02)
    assert manifest["bandwidth"][1] == pytest.approx(3400, abs=200)


def test_wav_scp_command_requires_run_pipes():
    save_audio("a.wav", generate_tone(200))
    write_file("data/wav.scp", "u1 touch ran; cat a.wav |\n")
    with pytest.raises(pifa.PifaError, match="--run-pipes"):
        pifa.measure("data", properties="duration")
    assert not Path("ran").exists()
    assert pifa.measure("data", properties="duration", run_pipes=True).manifest["duration"][0] == 1


def test_missing_audio_extra_omits_snr_and_reports_install_command(monkeypatch):
    from pifa.audio import vad

    vad.load_vad_model.cache_clear()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    result = pifa.measure(write_tone_manifest())
    assert "snr" not in result.manifest.columns
    assert has_warning(result, "pip install --no-deps silero-vad")
    with pytest.raises(pifa.PifaError, match=r"'audio' extra.*pip install"):
        pifa.measure("clips.csv", properties="snr")


def test_analyze_measures_and_caches_missing_properties(monkeypatch):
    table = pl.read_csv(write_tone_manifest()).with_columns(hyp=pl.lit("a"))
    first_result = pifa.analyze(table, factors="speaking_rate")
    assert first_result.levels["level"].to_list() == ["2"]
    monkeypatch.setattr("pifa.audio.manifest.measure_clip", lambda *clip, **options: pytest.fail("measured again"))
    assert pifa.analyze(table, factors="speaking_rate").levels.equals(first_result.levels)


@requires_shared_data
@require_extra("audio")
def test_blind_snr_is_within_2_db_on_real_speech():
    speech = pifa.measure(DATA_DIRECTORY / "sentences-librispeech", properties="snr").manifest.top_k(12, by="snr")
    noise = {"white": "white", "bus": DATA_DIRECTORY / "noise/audio/bus.flac"}
    manifest = pifa.measure(pifa.mix(speech.drop("snr"), noise=noise, snr="0,10,20", out="out").manifest).manifest
    assert (manifest["snr"] - manifest["snr_achieved"]).abs().mean() < 2
    assert (manifest["articulation_rate"] > manifest["speaking_rate"]).all()


@pytest.mark.parametrize("input_path", ["kaldi", "cuts.jsonl", "turns.csv"])
def test_segments_select_their_offset_and_channel(input_path):
    save_audio("call.wav", np.stack([generate_tone(300, 3), generate_tone(300, 3, amplitude=0.02)], axis=1))
    write_file("kaldi/wav.scp", "call call.wav\n")
    write_file("kaldi/segments", "a call 0 1 0\nb call 1 3 1\n")
    write_file("turns.csv", "audio,start,end,channel\ncall.wav,0,1,A\ncall.wav,1,3,B\n")
    recording = {"sources": [{"type": "file", "channels": [0, 1], "source": "call.wav"}]}
    cuts = [
        {"id": index, "start": index, "duration": index + 1, "channel": index, "supervisions": []} for index in (0, 1)
    ]
    write_file("cuts.jsonl", "\n".join(json.dumps(cut | {"recording": recording}) for cut in cuts))
    manifest = pifa.measure(input_path, properties="duration,level").manifest
    assert manifest["duration"].to_list() == [1, 2]
    assert manifest["level"].to_list() == pytest.approx([-17, -37], abs=0.3)


def test_dc_offset_is_excluded_from_the_level():
    save_audio("clips/a.wav", generate_tone(300, 4, amplitude=0.02) + 0.1)
    assert pifa.measure("clips", properties="level").manifest["level"][0] == pytest.approx(-37, abs=0.3)
