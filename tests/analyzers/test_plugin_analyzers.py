"""An analyzer from another package: one module and one entry point."""

import json
import sys
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest

import pifa
from pifa.analyzers import evaluation
from pifa.cli import main
from pifa.registry import Registry
from tests.helpers import write_file

PLUGIN_SOURCE = """
from typing import Annotated

import polars as pl

from pifa.analyzers import Analyzer, Column, Evidence, Finding, Output, Row, Sharing, Table
from pifa.analyzers.systems import SystemAnalyzer
from pifa.schemas import SystemRow

compute_calls = []


class PerfectRow(Row):
    system: Annotated[str, "The recogniser", Sharing.SYSTEM]
    share: Annotated[float, "The share of utterances without errors"]
    example: Annotated[str | None, "The reference of one of them"] = None


class PerfectAnalyzer(Analyzer):
    COMMANDS = ("score", "compare")
    TABLES = {"perfect": PerfectRow}
    DEPENDENCIES = (SystemAnalyzer,)

    def compute(self, data, dependencies):
        compute_calls.append(self)
        rows = []
        for system in dependencies.get_rows(SystemRow):
            references = data.study.table.filter(pl.col("errors") == 0, system=system.system)["ref"]
            share = len(references) / system.utterances
            rows.append(PerfectRow(system=system.system, share=share, example=references.first()))
        return Output({"perfect": rows})

    def build_findings(self, reader):
        return [
            Finding("perfect", f"{row.system} is perfect on {row.share:.0%}.", evidence=Evidence(system=row.system))
            for row in reader.get_rows(PerfectRow)
        ]

    def build_tables(self, reader):
        rows = reader.get_rows(PerfectRow)
        examples = Column("example", [row.example or "-" for row in rows], is_text=True)
        return [Table("Perfect utterances", [Column("system", [row.system for row in rows])], [examples])]


class DuplicateTableAnalyzer(PerfectAnalyzer):
    TABLES = {"systems": PerfectRow}
"""


def install_plugin(monkeypatch, attribute):
    write_file("site/pifa_perfect.py", PLUGIN_SOURCE)
    write_file("site/pifa_perfect-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pifa-perfect\nVersion: 1.0\n")
    entry_points = f"[pifa.analyzers]\nperfect = pifa_perfect:{attribute}\n"
    write_file("site/pifa_perfect-1.0.dist-info/entry_points.txt", entry_points)
    monkeypatch.syspath_prepend(Path("site").absolute())
    monkeypatch.delitem(sys.modules, "pifa_perfect", raising=False)
    monkeypatch.setattr(evaluation, "ANALYZERS", Registry("pifa.analyzers", {}))
    return write_file("quokka.csv", "ref,hyp\nzanzibar,zanzibar\na b,a\nc d,c\ne f,e\n")


def test_plugin_table_and_finding_reach_every_output(monkeypatch, capsys):
    path = install_plugin(monkeypatch, "PerfectAnalyzer")
    result = pifa.score(path, report="r.html", export=["t.csv", "t.md"])
    expected_rows = [{"system": "quokka", "share": 0.25, "example": "zanzibar"}]
    assert result.perfect.to_dicts() == result.tables["perfect"].to_dicts() == expected_rows
    assert pl.read_csv("t-perfect.csv").to_dicts() == expected_rows
    assert "| quokka | zanzibar |" in Path("t.md").read_text()
    page = Path("r.html").read_text("utf-8")
    assert "Perfect utterances" in page
    assert 'quokka is perfect on 25%. <a class="note" href="#system=quokka">' in page
    assert main(["score", str(path)]) == 0
    assert "- quokka is perfect on 25%." in capsys.readouterr().out
    assert main(["score", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["perfect"] == expected_rows


def test_plugin_is_computed_lazily_and_once(monkeypatch):
    result = pifa.score(install_plugin(monkeypatch, "PerfectAnalyzer"))
    compute_calls = import_module("pifa_perfect").compute_calls
    assert result.systems.height == 1
    assert compute_calls == []
    repr(result)
    result.to_json()
    result.export("t.csv", no_text=True)
    assert len(compute_calls) == 1


def test_plugin_joins_only_its_commands(monkeypatch):
    result = pifa.analyze(install_plugin(monkeypatch, "PerfectAnalyzer"))
    assert "perfect" not in result.tables
    assert not hasattr(result, "perfect")


def test_no_text_hides_the_undeclared_text_columns_of_a_plugin(monkeypatch):
    pifa.score(install_plugin(monkeypatch, "PerfectAnalyzer"), no_text=True, report="r.html", export="t.csv")
    assert pl.read_csv("t-perfect.csv").rows() == [("(system 1)", 0.25, None)]
    page = Path("r.html").read_text("utf-8")
    assert "(system 1) is perfect on 25%." in page
    assert "zanzibar" not in page


@pytest.mark.parametrize(
    ("attribute", "message"), [("DuplicateTableAnalyzer", "second table 'systems'"), ("PerfectRow", "not a subclass")]
)
def test_invalid_plugin_is_rejected(monkeypatch, attribute, message):
    with pytest.raises(pifa.PifaError, match=message):
        str(pifa.score(install_plugin(monkeypatch, attribute)))
