"""Run pifa from this directory, in a virtual environment that is created on first use. Requires Python 3.14 or later.

python run.py demo        any pifa command
python run.py test        the tests; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent
VENV_DIRECTORY = PROJECT_DIRECTORY / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INTERPRETER_PROBE_CODE = "import os, sys; print(ascii((sys.version, os.path.realpath(sys.base_prefix))))"


def is_venv_current():
    """Return whether the environment exists and runs the interpreter that runs this script."""
    try:
        output = subprocess.check_output(
            [VENV_PYTHON, "-c", INTERPRETER_PROBE_CODE], text=True, stderr=subprocess.DEVNULL
        )
    except (OSError, subprocess.CalledProcessError):
        return False
    return output.strip() == ascii((sys.version, os.path.realpath(sys.base_prefix)))


def ensure_installed(extras):
    if (VENV_DIRECTORY / "pyvenv.cfg").exists() and not is_venv_current():
        print(f"Another interpreter created {VENV_DIRECTORY.name}; rebuilding it.", file=sys.stderr)
        venv.create(VENV_DIRECTORY, clear=True, symlinks=os.name != "nt")
    requirements = (PROJECT_DIRECTORY / "pyproject.toml").read_bytes() + extras.encode() + bytes(PROJECT_DIRECTORY)
    marker_path = VENV_DIRECTORY / hashlib.sha256(requirements).hexdigest()[:16]
    if marker_path.exists():
        return
    print(f"Installing pifa{extras} into {VENV_DIRECTORY.name} ...", file=sys.stderr)
    venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    pip_install = [VENV_PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip_install, "--editable", f".{extras}"], cwd=PROJECT_DIRECTORY, stdout=sys.stderr):
        sys.exit("The installation failed.")
    marker_path.touch()


def main(arguments):
    if sys.version_info < (3, 14):
        sys.exit(f"pifa needs Python 3.14 or later; this is {sys.version.split()[0]}.")
    if arguments[:1] == ["test"]:
        ensure_installed("[test]")
        pytest = [VENV_PYTHON, "-m", "pytest", "-n", "auto", "-ra"]
        return subprocess.call([*pytest, *arguments[1:]], cwd=PROJECT_DIRECTORY)
    ensure_installed("")
    return subprocess.call([VENV_PYTHON, "-m", "pifa", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
