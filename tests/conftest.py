import json
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from pifa.cli import main

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolate_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIFA_CACHE", str(tmp_path / ".cache"))


@pytest.fixture
def run_cli(capsys):
    """Return a function that runs `pifa.cli.main` in-process and captures its exit code and output."""

    def run_command(*arguments):
        exit_code = main([str(argument) for argument in arguments])
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(exit_code=exit_code, stdout=stdout, stderr=stderr, json=lambda: json.loads(stdout))

    return run_command
