"""Print one line per implementation, each timed in a separate process. Requires Linux and the `bench` extra."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

MAX_REPETITIONS = 3
TIME_BUDGET_SECONDS = 4


class ProcessResult(NamedTuple):
    last_line: str
    seconds: float
    peak_megabytes: float  # of the largest process


def run_worker(job, directory, implementation_name):
    """Return the seconds that the first call of `implementation_name` takes.

    If `implementation_name` is empty, only prepare `job`, and return each implementation's command (None for a
    function).
    """
    from benchmarks.speed.jobs import JOBS

    implementations = JOBS[job](directory)
    if not implementation_name:
        return {name: None if callable(target) else list(map(str, target)) for name, target in implementations.items()}
    start = time.perf_counter()
    implementations[implementation_name]()
    return time.perf_counter() - start


def run_process(command, directory):
    temporary_directory = directory / "scratch"
    shutil.rmtree(temporary_directory, ignore_errors=True)
    temporary_directory.mkdir(parents=True)
    environment = os.environ | {"PIFA_CACHE": str(temporary_directory / "cache")}
    start = time.perf_counter()
    with (directory / "log").open("wb") as log:
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment)
        stdout = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit((directory / "log").read_text())
    return ProcessResult(stdout.splitlines()[-1], time.perf_counter() - start, usage.ru_maxrss / 1024)


def measure_job(job, directory):
    """Yield the name, minimum time in seconds and peak memory in MB of each implementation of `job`."""
    worker_command = [sys.executable, "-m", "benchmarks.speed", job, "--folder", directory, "--worker"]
    commands = json.loads(run_process([*worker_command, ""], directory).last_line)
    for name, command in commands.items():
        durations = []
        peak_megabytes = 0
        while len(durations) < MAX_REPETITIONS and sum(durations) < TIME_BUDGET_SECONDS:
            result = run_process(command or [*worker_command, name], directory)
            is_self_timed = not command or result.last_line.startswith("seconds ")
            durations.append(float(result.last_line.split()[-1]) if is_self_timed else result.seconds)
            peak_megabytes = max(peak_megabytes, result.peak_megabytes)
        yield name, min(durations), peak_megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="prefixes of job names, such as score or mix-3k (default: all)")
    parser.add_argument("--folder", dest="directory", type=Path, default="runs/speed", help="for 4 GB of inputs")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    directory = arguments.directory.absolute()
    if arguments.worker is not None:
        print(json.dumps(run_worker(arguments.jobs[0], directory, arguments.worker)))
        return
    # List the jobs in a child process: every child inherits the peak memory of this one.
    list_command = [sys.executable, "-c", "from benchmarks.speed.jobs import JOBS; print(*JOBS)"]
    for job in run_process(list_command, directory).last_line.split():
        if not arguments.jobs or job.startswith(tuple(arguments.jobs)):
            for name, seconds, peak_megabytes in measure_job(job, directory):
                print(f"{job:26}{name:16}{seconds:9.3f} s {peak_megabytes:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
