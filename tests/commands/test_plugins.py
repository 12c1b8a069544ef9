import os
import subprocess
import sys
from pathlib import Path

import pifa
from tests.helpers import get_totals, write_file, write_tone_manifest

PLUGIN_SOURCE = """
import polars as pl

class arrows:
    recognizes = staticmethod(lambda file: file.path.suffix == ".arrows")

    def read(file):
        return pl.DataFrame([line.split(" => ") for _, line in file.lines()], ["ref", "hyp"], orient="row")

def no_vowels(text):
    return "".join(letter for letter in text if letter not in "aeiou")

def parrot():
    return lambda path: "a b"
"""


ENTRY_POINTS = """
[pifa.formats]
arrows = pifa_extras:arrows
[pifa.normalizers]
no-vowels = pifa_extras:no_vowels
[pifa.recognizers]
parrot = pifa_extras:parrot
"""


def test_entry_points_register_a_format_normalizer_and_recognizer():
    write_file("site/pifa_extras.py", PLUGIN_SOURCE)
    write_file("site/pifa_extras-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pifa-extras\nVersion: 1.0\n")
    write_file("site/pifa_extras-1.0.dist-info/entry_points.txt", ENTRY_POINTS)
    write_file("d.arrows", "red cat => rid cut\ngo on => go\n")

    def run_pifa(*arguments):
        environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
        return subprocess.check_output([sys.executable, "-m", "pifa", *arguments], env=environment, encoding="utf-8")

    assert "1 error in 4 words" in run_pifa("score", "d.arrows", "--normalize", "no-vowels")
    run_pifa("transcribe", write_tone_manifest(), "--model", "parrot", "--out", "heard.csv")
    assert get_totals(pifa.score("heard.csv"), "system", "errors") == ("parrot", 0)
