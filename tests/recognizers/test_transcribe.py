import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile

import pifa
from benchmarks.shared import DATA_DIRECTORY
from tests.helpers import (
    generate_tone,
    get_totals,
    require_extra,
    requires_shared_data,
    save_audio,
    write_file,
    write_tone_manifest,
)


def test_file_name_is_not_interpreted_by_a_shell():
    file_stem = "a; touch owned $(touch owned) `touch owned`"
    save_audio(f"clips/{file_stem}.wav", generate_tone(200))
    write_file("echo.py", "import pathlib, sys\nprint(pathlib.Path(sys.argv[1]).stem)\n")
    assert pifa.transcribe("clips", command=[sys.executable, "echo.py", "{audio}"]).manifest["hyp"][0] == file_stem
    assert not Path("owned").exists()
    with pytest.raises(pifa.PifaError, match="run as code"):
        pifa.transcribe("clips", command="sh -c 'echo {audio}'")


def test_failed_clip_is_not_scored_and_only_it_is_retried(run_cli):
    write_file(
        "asr.py",
        "from pathlib import Path\n"
        "def hear(path):\n"
        "    print(Path(path).stem, file=open('calls', 'a'))\n"
        "    assert 'u3' not in path or Path('mended').exists()\n"
        "    return 'a b'\n",
    )
    arguments = ("transcribe", write_tone_manifest(), "--model", "asr.py:hear", "--out", "heard.csv", "--json")
    assert [row["id"] for row in run_cli(*arguments).json()["failed"]] == ["u3"]
    assert get_totals(pifa.score("heard.csv"), "utterances", "errors") == (5, 0)
    write_file("mended", "")
    assert run_cli(*arguments).json()["failed"] == []
    assert Path("calls").read_text().split()[6:] == ["u3"]


def test_interrupted_run_resumes():
    calls = []

    def transcribe_clip(path):
        calls.append(path)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return "a"

    with pytest.raises(KeyboardInterrupt):
        pifa.transcribe(write_tone_manifest(), model=transcribe_clip, out="heard.csv")
    assert pifa.transcribe("clips.csv", model=transcribe_clip, out="heard.csv").manifest.height == 6
    assert len(calls) == 7


def test_missing_asr_extra_reports_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(pifa.PifaError, match=r"pip install .*asr"):
        pifa.transcribe(write_tone_manifest(), model="some/model")


@require_extra("asr")
def test_pretrained_model_transcribes_every_clip():
    manifest = pifa.transcribe(write_tone_manifest(2), model="openai/whisper-tiny", language="en").manifest
    assert manifest.select("system", pl.col("hyp").is_not_null()).rows() == [("whisper-tiny", True)] * 2


@requires_shared_data
@require_extra("asr")
@pytest.mark.parametrize("model", ["openai/whisper-tiny", "facebook/wav2vec2-base-960h"])
def test_pretrained_models_transcribe_short_and_long_speech(model):
    table = pifa.measure(DATA_DIRECTORY / "sentences-librispeech", properties="duration").manifest.head(4)
    long_samples = np.concatenate([soundfile.read(path)[0] for path in table["audio"]])
    assert len(long_samples) > 30 * 16000
    data = {
        "audio": [*table["audio"][1:3], save_audio("long.wav", long_samples)],
        "ref": [*table["ref"][1:3], " ".join(table["ref"])],
    }
    utterances = pifa.score(pifa.transcribe(data, model=model, language="en").manifest).utterances
    assert utterances["errors"].sum() / utterances["length"].sum() < 0.3


def test_changed_recognizer_invalidates_cached_results():
    manifest_path = write_tone_manifest()
    write_file("clips/u0.wav", "not audio, so the run stays unfinished")
    write_file("beside.py", "")
    for word in ("old", "newer"):
        write_file(
            "asr.py",
            f"import beside, threading\nWORD, LOCK = {word!r}, threading.Lock()\nhear = lambda _: LOCK and WORD",
        )
        write_file("asr.sh", '#!/bin/sh\ncat "$1/word"').chmod(0o755)
        write_file("weights/word", word)
        function_result = pifa.transcribe(manifest_path, model="asr.py:hear", out="a.csv", jobs=2)
        command_result = pifa.transcribe(manifest_path, command="./asr.sh weights {wav}", out="b.csv")
        assert set(function_result.manifest["hyp"]) == set(command_result.manifest["hyp"]) == {word}


def test_worker_crash_fails_one_clip_and_hung_command_times_out():
    manifest_path = write_tone_manifest()
    failing_name = sorted(path.name for path in Path().rglob("*.wav"))[2]
    result = pifa.transcribe(
        manifest_path, model=lambda path: os._exit(1) if path.endswith(failing_name) else "ok", jobs=2
    )
    assert (result.manifest.height, result.failed.height) == (5, 1)
    with pytest.raises(pifa.PifaError, match="took over"):
        pifa.transcribe(
            failing_name if Path(failing_name).exists() else next(Path().rglob(failing_name)),
            command="tail -f",
            timeout=0.2,
        )
