import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.helpers import write_file

PLUGIN_SOURCE = """
from pifa.causes import CauseRule

def is_plural_ending(errors):
    return (errors.ref_token + "s" == errors.hyp_token) & (errors.get_ref_neighbors(-1) == "in")

plural = CauseRule("plural", "plural endings", is_plural_ending, languages=["en"])
tone = CauseRule("tone", "tones", lambda errors: errors.operation == "S", scripts=["unspaced"], priority=99)
broken = CauseRule("broken", "broken rules", lambda errors: errors.ref_token)
"""
TRANSCRIPTS = """id,language,ref,hyp
u1,en,she was in town with the cat,she was in towns with the cats
u2,de,ich habe das nicht in auto gesehen,ich habe das nicht in autos gesehen
"""


def run_with_plugins(entry_points, *arguments):
    write_file("site/pifa_extras.py", PLUGIN_SOURCE)
    write_file("site/pifa_extras-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pifa-extras\nVersion: 1.0\n")
    write_file("site/pifa_extras-1.0.dist-info/entry_points.txt", "\n".join(["[pifa.causes]", *entry_points]))
    write_file("d.csv", TRANSCRIPTS)
    search_path = os.pathsep.join([str(Path("site").absolute()), *sys.path])
    environment = os.environ | {"PYTHONPATH": search_path}
    return subprocess.run([sys.executable, *arguments], env=environment, encoding="utf-8", capture_output=True)


def test_entry_point_adds_a_cause_to_causes_words_and_the_cause_option():
    entry_points = ["plural = pifa_extras:plural", "tone = pifa_extras:tone"]
    program = "import pifa; r = pifa.score('d.csv'); r.causes.write_csv('c.csv'); r.words.write_csv('w.csv')"
    assert run_with_plugins(entry_points, "-c", program).stderr == ""
    assert pl.read_csv("c.csv").select("cause", "errors").rows()[-3:] == [("plural", 1), ("tone", None), ("other", 2)]
    errors = pl.read_csv("w.csv").filter(pl.col("op") != "=")
    assert errors.select("ref", "cause").rows() == [("town", "plural"), ("cat", "other"), ("auto", "other")]
    arguments = ["analyze", "d.csv", "--factors", "language", "--cause", "plural", "--json"]
    output = run_with_plugins(entry_points, "-m", "pifa", *arguments).stdout
    assert json.loads(output)["systems"][0]["errors"] == 1


@pytest.mark.parametrize(
    ("entry_point", "expected_message"),
    [
        ("plurals = pifa_extras:plural", "must be a CauseRule with name='plurals'"),
        ("broken = pifa_extras:broken", "The cause 'broken' in pifa.causes failed: TypeError"),
    ],
)
def test_invalid_plugin_is_named_in_the_error(entry_point, expected_message):
    process = run_with_plugins([entry_point], "-c", "import pifa; pifa.score('d.csv').causes")
    assert expected_message in process.stderr
