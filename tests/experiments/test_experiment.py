import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import polars as pl
import pytest

import pifa
from benchmarks.shared import DATA_DIRECTORY
from pifa.fingerprint import Content, compute_fingerprint
from tests.helpers import PROJECT_ROOT, get_row, require_extra, requires_shared_data, write_file, write_tone_corpus

SPLIT_TEMPLATE = """
[{0}]
data = "corpus.csv"
where = {{ split = "{0}" }}
conditions.clean = {{}}
conditions.noisy = {{ noise = "white", snr = 0 }}
"""
PLAN = SPLIT_TEMPLATE.format("train") + SPLIT_TEMPLATE.format("test")
RECIPE_SCRIPT = """
import csv, pathlib, sys
step, model, data, *out = sys.argv[1:]
if step == "train":
    words = [row["ref"] for row in csv.DictReader(open(data))]
    pathlib.Path(model, "word").write_text(max(words, key=words.count))
else:
    if pathlib.Path("fail once").exists():
        pathlib.Path("fail once").unlink()
        sys.exit("out of memory")
    ids = [line.split()[0] for line in open(data + "/wav.scp")]
    pathlib.Path(out[0]).write_text("".join(f"{i} {pathlib.Path(model, 'word').read_text()}\\n" for i in ids))
"""


@pytest.fixture(autouse=True)
def create_corpus(isolate_working_directory):
    write_tone_corpus()


def read_results(directory):
    return Path(directory, "results.csv").read_bytes()


def test_builtin_recognizer_learns_and_rerun_repeats_only_changed_steps():
    plan = write_file("plan.toml", PLAN)
    assert pifa.experiment(plan, out="run", dry_run=True).steps["done"].to_list() == [False] * 10
    assert not Path("run").exists()
    result = pifa.experiment(plan, out="run", report="run.html")
    assert get_row(result.cells, train="clean", test="clean")["rate"] < 0.05
    assert result.matched["matched_is_best"].all()
    assert pifa.matrix("run/results.csv").terms.equals(result.terms)
    assert json.loads(Path("run/pifa-run.json").read_text()) == {"format": 1}
    write_file(plan, PLAN.replace("snr = 0", "snr = 5", 1))
    pending_steps = pifa.experiment(plan, out="run", dry_run=True).steps.filter(done=False)
    assert pending_steps.select("step", "train").rows() == [
        (step, "noisy") for step in ("mix", "train", "decode", "decode")
    ]


def test_run_directory_stores_blend_definitions():
    blend_condition = "conditions.recommended = { blend = { clean = 0.5, noisy = 0.5 } }\nconditions.clean"
    result = pifa.experiment(
        write_file("plan.toml", PLAN.replace("conditions.clean", blend_condition, 1)), out="run", advise=True
    )
    assert pifa.matrix("run", advise=True).advice.equals(result.advice)
    assert result.advice["plan"][0].startswith("conditions.recommended2 =")


def test_training_durations_are_equalized():
    plan = PLAN.replace("conditions.clean = {}", 'conditions.one = { where = { speaker = "s0" } }', 1)
    durations = pifa.experiment(write_file("plan.toml", plan), dry_run=True).steps.filter(step="mix")["seconds"]
    assert durations[0] == pytest.approx(durations[1], abs=0.6)


@pytest.mark.parametrize(
    ("original_text", "replacement", "expected_message"),
    [
        ('split = "test"', 'split = "train"', "share 5 speakers"),
        ("snr = 0", "snrr = 0", "Did you mean 'snr'"),
        ('"white"', '"bus"', "noise 'bus'"),
        ("snr = 0", 'snr = "gauss(1, 2)"', "conditions.noisy"),
        ("corpus.csv", "absent.csv", "no such file"),
        ("[test]", "[test", "not valid TOML"),
    ],
)
def test_invalid_plan_is_rejected_before_writing_output(run_cli, original_text, replacement, expected_message):
    result = run_cli("experiment", write_file("plan.toml", PLAN.replace(original_text, replacement)), "--out", "run")
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not Path("run").exists()


def test_run_directory_with_newer_format_is_rejected():
    write_file("run/pifa-run.json", '{"format": 2}')
    with pytest.raises(pifa.PifaError, match="Upgrade"):
        pifa.experiment(write_file("plan.toml", PLAN), out="run")


def wait_for_path(directory, pattern):
    deadline = time.monotonic() + 120
    while not any(Path(directory).glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
def test_results_are_identical_after_sigkill_and_resume():
    plan = write_file("plan.toml", "runs = 3" + PLAN)
    pifa.experiment(plan, out="calm", jobs=1)
    for trigger_pattern in ("data/*/audio/*.wav", "models/*/done"):
        with subprocess.Popen(
            [sys.executable, "-m", "pifa", "experiment", plan, "--out", "run"], process_group=0
        ) as process:
            wait_for_path("run", trigger_pattern)
            os.killpg(process.pid, signal.SIGKILL)
        assert not Path("run/results.csv").exists()
    pifa.experiment(plan, out="run")
    assert read_results("run") == read_results("calm")


@require_extra("dask")
def test_results_are_identical_after_a_dask_worker_is_killed():
    from distributed import LocalCluster

    plan = write_file("plan.toml", "runs = 3" + PLAN)
    pifa.experiment(plan, out="calm", jobs=1)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        worker_pid = cluster.workers[0].pid
        kill_thread = threading.Thread(
            target=lambda: (wait_for_path("run", "logs/*"), os.kill(worker_pid, signal.SIGKILL))
        )
        kill_thread.start()
        pifa.experiment(plan, out="run", scheduler=cluster.scheduler_address)
        kill_thread.join()
        assert cluster.workers[0].pid != worker_pid
        measured = pifa.measure("corpus.csv", properties="level", scheduler=cluster.scheduler_address)
        transcribed = pifa.transcribe("corpus.csv", command="echo low", scheduler=cluster.scheduler_address)
    assert read_results("run") == read_results("calm")
    assert measured.manifest["level"].count() == transcribed.manifest["hyp"].count() == 80


def test_command_recognizer_retries_failed_steps_and_tracks_dependencies():
    write_file("recipe.py", RECIPE_SCRIPT)
    command_prefix = [sys.executable, "recipe.py"]
    train_command = [*command_prefix, "train", "{model}", "{manifest}"]
    decode_command = [*command_prefix, "decode", "{model}", "{data}", "{out}", "decoder"]
    write_file("decoder", "old")
    write_file("conf/rate", "old")
    command_section = (
        f"[command]\ntrain = {json.dumps(train_command)}\ndecode = {json.dumps(decode_command)}\ndepends = ['conf']"
    )
    plan = write_file("plan.toml", f'recognizer = "command"{PLAN}{command_section}')
    write_file("fail once", "")
    with pytest.raises(pifa.PifaError, match="1 step failed"):
        pifa.experiment(plan, out="run")
    assert any("out of memory" in log_path.read_text() for log_path in Path("run/logs").iterdir())
    assert len(list(Path("run/hypotheses").iterdir())) == 3
    assert pifa.experiment(plan, out="run").cells["rate"].is_between(0.3, 0.99).to_list() == [True] * 4
    for changed_path, expected_steps in (("conf/rate", {"train", "decode"}), ("decoder", {"decode"})):
        original_content = Path(changed_path).read_text()
        write_file(changed_path, "new")
        assert set(pifa.experiment(plan, out="run", dry_run=True).steps.filter(done=False)["step"]) == expected_steps
        write_file(changed_path, original_content)


@require_extra("asr")
@pytest.mark.parametrize("model", ["openai/whisper-tiny", "facebook/wav2vec2-base-960h"])
def test_fine_tuning_produces_one_model_per_training_condition(model):
    pl.read_csv("corpus.csv")[[0, 1, 5, 6]].write_csv("corpus.csv")
    settings = (
        f'[transformers]\nmodel = "{model}"\nsteps = 3\nbatch_size = 2\nlearning_rate = 1e-4\nfreeze_encoder = true'
    )
    result = pifa.experiment(write_file("plan.toml", f'recognizer = "transformers"{PLAN}{settings}'), out="run")
    weight_digests = {compute_fingerprint(Content(path)) for path in Path("run/models").rglob("*.safetensors")}
    shutil.rmtree("run/models")
    assert result.cells["rate"].count() == 4
    assert len(weight_digests) == 2


@requires_shared_data
@pytest.mark.parametrize("plan", sorted(PROJECT_ROOT.glob("examples/*.toml")), ids=lambda path: path.stem)
def test_example_plans_pass_a_dry_run(plan):
    assert pifa.experiment(plan, dry_run=True).steps.filter(step="decode").height >= 6


@requires_shared_data
@pytest.mark.parametrize(
    ("dataset", "train_filter", "test_filter", "max_rate"),
    [
        ("digits-arabic", 'split = "train"', 'split = ["val", "test"]', 0.03),
        ("an4", 'split = "train", digits_only = 1', 'split = "test", digits_only = 1', 0.10),
    ],
    ids=["digits-arabic", "an4"],
)
def test_clean_error_rate_on_real_digits_is_within_limit(dataset, train_filter, test_filter, max_rate):
    plan = PLAN.replace("corpus.csv", (DATA_DIRECTORY / dataset).as_posix()).replace('split = "train"', train_filter)
    plan = test_filter.join(plan.rsplit('split = "test"', 1))
    assert (
        get_row(pifa.experiment(write_file("plan.toml", plan)).cells, train="clean", test="clean")["rate"] <= max_rate
    )
