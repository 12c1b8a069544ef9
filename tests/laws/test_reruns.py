"""Law 7: a rerun gives the result of a fresh run, and a failure is never reported as a result."""

import shutil
import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pifa
from tests.helpers import generate_tone, save_audio, write_file
from tests.laws.audio_fixtures import write_experiment, write_manifest
from tests.laws.comparison import assert_tables_equal, collect_tables
from tests.laws.marks import expect_violation, mark_violations


def assert_rerun_equals_fresh_run(run_command, change_inputs):
    """`run_command` takes an output directory, and returns a mapping of tables that `change_inputs` must change."""
    original_tables = run_command("cached")
    change_inputs()
    rerun_tables = run_command("cached")
    shutil.rmtree(".cache", ignore_errors=True)
    fresh_tables = run_command("fresh")
    if all(table.equals(original_tables[name]) for name, table in fresh_tables.items()):
        raise ValueError("change_inputs did not change the result of a fresh run.")
    assert_tables_equal(rerun_tables, fresh_tables)


def replace_text(path, old, new):
    write_file(path, Path(path).read_text().replace(old, new))


def edit_reference():
    replace_text("clips.csv", "red sky", "red blue sky")


def edit_audio():
    save_audio("audio/clip5.wav", generate_tone(900, 0.5, amplitude=0.05))


def write_recognizers():
    """Write a script and a module that output the same text; the script appends the contents of weights.txt."""
    write_file("weights.txt", "sky")
    write_file("recognize.sh", "echo red $(cat weights.txt)\n")
    write_file("law_weights.py", "WORD = 'sky'\n")
    write_file("recognize.py", "import law_weights\ndef recognize(path):\n    return 'red ' + law_weights.WORD\n")


def edit_imported_module():
    write_file("law_weights.py", "WORD = 'ocean'\n")
    write_file("recognize.py", Path("recognize.py").read_text())  # Reloads the function, as a new process would.
    del sys.modules["law_weights"]


COMMAND_OPTIONS = {"command": "sh recognize.sh {audio}"}
STRESS_CHANGES = {
    "reference": (COMMAND_OPTIONS, edit_reference),
    "script": (COMMAND_OPTIONS, partial(replace_text, "recognize.sh", "red", "blue")),
    "file-read-by-script": (COMMAND_OPTIONS, partial(write_file, "weights.txt", "ocean")),
    "function": ({"model": "recognize.py:recognize"}, partial(replace_text, "recognize.py", "red", "blue")),
    "imported-module": ({"model": "recognize.py:recognize"}, edit_imported_module),
}
STRESS_VIOLATIONS = {
    "file-read-by-script": "The cache returns the old model's transcripts after the model behind a command changes.",
    "imported-module": "The cache returns the old model's transcripts after the model in a module changes.",
}


@pytest.fixture
def isolate_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("law_weights", None)


@pytest.mark.usefixtures("isolate_imports")
@pytest.mark.parametrize("change", mark_violations(STRESS_CHANGES, STRESS_VIOLATIONS))
def test_stress_rerun_equals_a_fresh_run(change):
    options, change_inputs = STRESS_CHANGES[change]
    manifest_path = write_manifest()
    write_recognizers()

    def run_stress(output_directory):
        result = pifa.stress(manifest_path, impair="gain=-10", out=output_directory, **options)
        return collect_tables(result, exclude=["notes"]) | {"systems": result.systems.drop("rtfx")}

    assert_rerun_equals_fresh_run(run_stress, change_inputs)


@expect_violation("A command that fails on every impaired clip is reported as a failure threshold.")
def test_stress_does_not_report_a_failing_command_as_a_threshold():
    manifest_path = write_manifest()
    run_stress = partial(pifa.stress, manifest_path, command="sh recognize.sh {audio}", out="stress", jobs=1)
    write_file("recognize.sh", "test -e license && echo red sky\n")
    license_path = write_file("license", "")
    run_stress(impair="gain=-10")
    license_path.unlink()
    try:
        limits = run_stress(impair="noise=30").limits
    except pifa.PifaError:
        return
    assert limits["breaks_at"].is_null().all()


def test_measure_rerun_equals_a_fresh_run():
    manifest_path = write_manifest()
    assert_rerun_equals_fresh_run(
        lambda _: {"manifest": pifa.measure(manifest_path, properties="duration,level").manifest}, edit_audio
    )


def test_transcribe_rerun_equals_a_fresh_run():
    manifest_path = write_manifest()
    write_file("recognize.sh", 'wc -c < "$1"\n')

    def run_transcribe(name):
        return {"hyp": pifa.transcribe(manifest_path, **COMMAND_OPTIONS, out=f"{name}.csv").manifest.select("hyp")}

    assert_rerun_equals_fresh_run(run_transcribe, edit_audio)


def write_random_signal(path, seed):
    save_audio(path, np.random.default_rng(seed).normal(0, 0.1, 8000) * np.linspace(1, 0.2, 8000))


MIX_CHANGES = {
    "clip": ({"noise": "white", "snr": 10}, edit_audio),
    "noise-file": ({"noise": "hum=signal.wav", "snr": 10}, partial(write_random_signal, "signal.wav", 1)),
    "impulse-response": ({"impair": "reverb=signal.wav"}, partial(write_random_signal, "signal.wav", 1)),
}
MIX_VIOLATIONS = {"impulse-response": "The cache ignores the content of an impulse response."}


@pytest.mark.parametrize("change", mark_violations(MIX_CHANGES, MIX_VIOLATIONS))
def test_mix_rerun_equals_a_fresh_run(change):
    options, change_inputs = MIX_CHANGES[change]
    manifest_path = write_manifest()
    write_random_signal("signal.wav", 0)

    def run_mix(output_directory):
        pifa.mix(manifest_path, out=output_directory, jobs=1, **options)
        paths = sorted(Path(output_directory).rglob("*.wav"))
        return {"audio": pl.DataFrame({"crc": [zlib.crc32(path.read_bytes()) for path in paths]})}

    assert_rerun_equals_fresh_run(run_mix, change_inputs)


EXPERIMENT_CHANGES = {
    "reference": edit_reference,
    "decoder": partial(replace_text, "decode.sh", "$(cat", "blue red $(cat"),
    "dependency": partial(write_file, "conf/word", "blue"),
    "nested-dependency": partial(write_file, "conf/nested/word", " sky "),
}
EXPERIMENT_VIOLATIONS = {"nested-dependency": "The cache ignores the subdirectories of `depends`."}


@pytest.mark.parametrize("change", mark_violations(EXPERIMENT_CHANGES, EXPERIMENT_VIOLATIONS))
def test_experiment_rerun_equals_a_fresh_run(change):
    plan_path = write_experiment()
    write_file("conf/nested/word", " ")
    assert_rerun_equals_fresh_run(
        lambda output_directory: {"cells": pifa.experiment(plan_path, out=output_directory, jobs=1).cells},
        EXPERIMENT_CHANGES[change],
    )


# The scripts that each case overwrites.
FAILING_SCRIPTS = {
    "trainer-exits-1": {"train.sh": "exit 1"},
    "decoder-exits-1": {"decode.sh": "exit 1"},
    "trainer-writes-no-model": {"train.sh": "true", "decode.sh": 'cut -d" " -f1 "$2/text" > "$3"'},
    "decoder-copies-its-input": {"decode.sh": 'cp "$4" "$3"'},
}
FAILURE_VIOLATIONS = {
    "trainer-writes-no-model": "An empty model directory counts as a trained model.",
    "decoder-copies-its-input": "The references in a manifest without `pred_text` are scored as hypotheses.",
}


@pytest.mark.parametrize("failure", mark_violations(FAILING_SCRIPTS, FAILURE_VIOLATIONS))
def test_failed_step_fails_the_experiment(failure, run_cli):
    plan_path = write_experiment()
    for name, script in FAILING_SCRIPTS[failure].items():
        write_file(name, script)
    assert run_cli("experiment", plan_path, "--out", "run").exit_code == 2


@expect_violation("`matrix` reads the results of the run before the one that failed.")
def test_run_directory_is_rejected_after_a_failed_rerun(run_cli):
    plan_path = write_experiment()
    pifa.experiment(plan_path, out="run")
    write_file("decode.sh", "exit 1")
    run_cli("experiment", plan_path, "--out", "run")
    assert run_cli("matrix", "run").exit_code == 2
