import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import pifa
from pifa.cli import COMMANDS
from tests.helpers import DEMO_PATH, write_file, write_tone_manifest


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_every_keyword_parameter(run_cli, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    help_text = run_cli(command, "--help").stdout
    parameters = [
        parameter
        for parameter in inspect.signature(getattr(pifa, command)).parameters.values()
        if parameter.kind is parameter.KEYWORD_ONLY
    ]
    assert [
        parameter.name for parameter in parameters if f"--{parameter.name.replace('_', '-')}" not in help_text
    ] == []


def test_json_output_equals_python_tables(run_cli):
    json_output = run_cli("analyze", DEMO_PATH, "--factors", "accent", "--json").json()
    result = pifa.analyze(DEMO_PATH, factors="accent")
    assert {name: json_output[name] for name in result.tables} == {
        name: table.to_dicts() for name, table in result.tables.items()
    }
    assert (
        json_output["signature"]
        == f"pifa {pifa.__version__} | normalize: auto | unit: word | method: clustered | seed: 0"
    )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["analyze", DEMO_PATH, "--factors", "acent"], "Did you mean 'accent'"),
        (["analyze", DEMO_PATH, "--where", "accent=welsh"], "no level 'welsh'"),
        (["analyze", DEMO_PATH, "--cuts", "snr=low"], "not a list of numbers"),
        (["analyze", DEMO_PATH, "--method", "best"], "--method"),
        (["score", DEMO_PATH, "--column", "ref=truth"], "truth"),
        (["score", DEMO_PATH, "--normalize", "englsh"], "Did you mean 'english'"),
        (["score", DEMO_PATH, "--report", "r.docx"], "must end in .html"),
        (["score", "absent.csv"], "no such file"),
        (["compare", DEMO_PATH, "--baseline", "nobody"], "no level 'nobody'"),
        (["measure", DEMO_PATH], "no audio paths"),
        (["scroe"], "scroe"),
    ],
)
def test_invalid_options_exit_2_with_a_message(run_cli, arguments, expected_message):
    result = run_cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_message in result.stderr


def test_control_characters_are_removed_from_terminal_output(run_cli):
    write_file("d.csv", "id,system,ref,hyp\n1,\x1b[2Jx,a \x1b]0;t\x07,b\n")
    assert "\x1b" not in run_cli("score", "d.csv", "--worst", "1", "--normalize", "none").stdout


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [(["--help"], {"polars", "numpy"}), (["analyze", str(DEMO_PATH)], {"scipy.stats", "torch", "pandas"})],
)
def test_basic_commands_do_not_import_slow_modules(arguments, forbidden_modules):
    script = f"import sys, pifa.cli; pifa.cli.main({arguments!r}); print(*sys.modules)"
    imported_modules = (
        subprocess.check_output([sys.executable, "-c", script], encoding="utf-8").splitlines()[-1].split()
    )
    assert "pifa.cli" in imported_modules
    assert not forbidden_modules & set(imported_modules)


def test_unwritable_cache_directory_exits_2_with_one_message(run_cli, monkeypatch):
    monkeypatch.setenv("PIFA_CACHE", str(write_file("file", "") / "cache"))
    result = run_cli("measure", write_tone_manifest(), "--properties", "level")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "PIFA_CACHE" in result.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize("file_name", ["o.csv", "o.parquet", "o.jsonl", "o.xlsx"])
def test_full_disk_exits_2_with_one_message(run_cli, monkeypatch, file_name):
    Path(".full.part").symlink_to("/dev/full")
    monkeypatch.setattr("uuid.uuid4", lambda: type("Fixed", (), {"hex": "full"}))
    result = run_cli("score", write_file("d.csv", "ref,hyp\na,b\n"), "--out", file_name)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "No space left" in result.stderr
