"""Links come from the evidence of findings, cells and marks, whatever their text says."""

import html
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl

import polars as pl

import pifa
from pifa.render.elements import Column, Evidence, Table
from tests.helpers import DEMO_PATH


def find_finding_links(path):
    links = re.findall(r'href="#([^"]*)">See the utterances', Path(path).read_text("utf-8"))
    return [dict(parse_qsl(html.unescape(link))) for link in links]


def test_finding_links_do_not_depend_on_names_that_resemble_its_words():
    rows = [
        {"id": index, "speaker": index // 4, "a:b": level, "ref": "x y z w", "hyp": hypothesis}
        for index in range(160)
        for level, hypothesis in [
            ("<names. of>", "p q z w") if index // 4 % 2 else ("numbers", "x y z" + " w" * (index % 3))
        ]
    ]
    result = pifa.analyze(pl.DataFrame(rows).with_columns(system=pl.lit("errors")), factors="a:b", report="r.html")
    assert any("a:b '<names. of>' has" in finding for finding in result.findings)
    assert {"system": "errors", "level:a:b": "<names. of>"} in find_finding_links("r.html")


def test_difference_links_to_the_worse_system_against_the_better():
    table = {"speaker": list(range(20)), "ref": ["a b c"] * 20, "hyp_new": ["a b c"] * 20, "hyp_old": ["a x c"] * 20}
    pifa.compare(table, report="r.html")
    assert find_finding_links("r.html")[0] == {"system": "old", "against": "new", "sort": "change"}


def test_cell_evidence_combines_its_row_and_column():
    row_evidence = Evidence(levels={"accent": "us"})
    columns = [Column("empty", ["-"]), Column("count", ["3"]), Column("old", ["5%"], evidence=Evidence(system="old"))]
    table = Table("Rates", [Column("accent", ["us"])], columns, row_evidence=[row_evidence]).drop_empty_columns()
    assert [table.get_cell_evidence(0, index) for index in range(3)] == [
        row_evidence,
        None,
        Evidence(system="old", levels={"accent": "us"}),
    ]


def test_page_is_identical_between_runs_and_after_any_table_access():
    arguments = ["analyze", DEMO_PATH, "--factors", "accent,snr", "--report", "r.html"]
    subprocess.run([sys.executable, "-m", "pifa", *arguments], check=True, capture_output=True)
    expected_page = Path("r.html").read_bytes()
    result = pifa.analyze(DEMO_PATH, factors="accent,snr", report="r.html")
    assert Path("r.html").read_bytes() == expected_page
    assert result.words.height > 0
    result.write_report("r.html")
    assert Path("r.html").read_bytes() == expected_page
