"""The manual's commands succeed, and its links resolve."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import PROJECT_ROOT, require_extra, write_file

PAGES = [
    *("tutorial", "recipes", "calls", "experiments", "papers", "extending"),
    pytest.param("audio", marks=[require_extra("asr"), require_extra("audio")]),
]


@pytest.mark.parametrize("page", PAGES)
def test_documented_commands_succeed(run_cli, page):
    last_output = ""
    blocks = re.findall(
        r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", (PROJECT_ROOT / f"docs/{page}.md").read_text("utf-8"), re.S | re.M
    )
    for language, file_name, content in blocks:
        if file_name:
            write_file(file_name, content)
        elif language == "python":
            exec(content, {})
        elif language == "text":
            assert content in last_output
        if language == "sh":
            for program, *arguments in map(shlex.split, content.splitlines()):
                result = run_cli(*arguments)
                assert (program, result.exit_code) == ("pifa", 0), result.stderr
                last_output = result.stdout
    assert last_output


@pytest.mark.parametrize(
    "page", [PROJECT_ROOT / "README.md", *sorted(PROJECT_ROOT.glob("docs/*.md"))], ids=lambda path: path.stem
)
def test_links_resolve(page):
    for relative_path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = Path(page.parent, relative_path or page)
        assert target.is_file()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower()


def test_api_reference_is_current():
    generated = subprocess.check_output([sys.executable, PROJECT_ROOT / "scripts/api_reference.py"], encoding="utf-8")
    assert generated == (PROJECT_ROOT / "docs/api.md").read_text("utf-8")
