import io
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import pifa
from pifa.audio.files import Clip
from tests.helpers import generate_tone, save_audio, write_file

SAMPLING_RATE = 16_000
WHITE_NOISE = np.random.default_rng(0).normal(0, 0.1, 20 * SAMPLING_RATE).astype(np.float32)


@pytest.mark.parametrize("suffix", ["wav", "mp3", "ogg"])
def test_truncated_file_is_rejected(suffix):
    soundfile.write(buffer := io.BytesIO(), WHITE_NOISE, SAMPLING_RATE, format=suffix)
    Path(f"a.{suffix}").write_bytes(buffer.getvalue()[: len(buffer.getvalue()) // 3])
    with pytest.raises(pifa.PifaError, match="truncated"):
        pifa.measure(f"a.{suffix}", properties="level")


def test_mp3_seeks_accurately_and_decodes_fully_without_xing_header():
    soundfile.write(
        "a.mp3",
        np.concatenate([WHITE_NOISE[:SAMPLING_RATE], np.zeros(4 * SAMPLING_RATE), generate_tone(500)]),
        SAMPLING_RATE,
    )
    assert np.allclose(Clip("a.mp3", 5.2, 0.5).read()[0], soundfile.read("a.mp3")[0][83_200:91_200], atol=1e-3)
    Path("b.mp3").write_bytes(Path("a.mp3").read_bytes().replace(b"Xing", b"\0\0\0\0"))
    assert pifa.measure("b.mp3", properties="duration").manifest["duration"][0] == pytest.approx(6, abs=0.3)


@pytest.mark.parametrize(("file_name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus")])
def test_m4a_and_webm_are_decoded(file_name, codec):
    av = pytest.importorskip("av")
    with av.open(file_name, "w") as container:
        stream = container.add_stream(codec, rate=48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(
            generate_tone(500, sampling_rate=48_000).astype(np.float32)[None], "fltp", "mono"
        )
        frame.sample_rate = 48_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert pifa.measure(file_name, properties="duration").manifest["duration"][0] == pytest.approx(1, abs=0.1)


def test_kaldi_archive_is_read_and_lhotse_transforms_are_rejected():
    save_audio("a.wav", generate_tone(500))
    Path("wav.ark").write_bytes(b"u1 " + Path("a.wav").read_bytes() + b"u2 junk")
    write_file("data/wav.scp", "u1 wav.ark:3\n")
    write_file("data/text", "u1 a\n")
    assert pifa.measure("data", properties="duration").manifest["duration"].to_list() == [1]
    recording = {"sources": [{"type": "file", "channels": [0], "source": "a.wav"}], "transforms": [{"name": "Speed"}]}
    write_file(
        "cuts.jsonl", json.dumps({"id": "c", "supervisions": [{"text": "a", "duration": 1}], "recording": recording})
    )
    with pytest.raises(pifa.PifaError, match="would apply Speed"):
        pifa.measure("cuts.jsonl", properties="level")
