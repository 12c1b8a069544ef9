"""The public interface of results: declared table schemas, type hints and the words table."""

import subprocess
import sys
import typing
from importlib.util import find_spec
from types import NoneType

import polars as pl
import pytest

import pifa
from pifa.schemas import get_column_specs
from tests.helpers import DEMO_PATH, ORACLE_DIRECTORY, PROJECT_ROOT, write_file, write_tone_manifest


@pytest.mark.parametrize(
    "create_result",
    [
        lambda: pifa.score(DEMO_PATH, worst=1),
        lambda: pifa.analyze(DEMO_PATH, factors="accent", slices=True, method="classic"),
        lambda: pifa.compare(
            DEMO_PATH, factors="accent", nist=True, changes=2, baseline="whisper-tiny", fail_on_regression=True
        ),
        lambda: pifa.matrix(ORACLE_DIRECTORY / "grid.csv", advise=True),
        lambda: pifa.power(),
        lambda: pifa.design(levels="2x2x2"),
        lambda: pifa.measure(write_tone_manifest(), properties="level"),
    ],
)
def test_table_columns_match_declared_schemas(create_result):
    result = create_result()
    assert getattr(pifa, type(result).__name__) is type(result)
    hints = typing.get_type_hints(type(result), include_extras=True)
    schemas = {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}
    assert schemas
    for name, schema in schemas.items():
        if name in result.tables:
            assert result.tables[name].columns == list(get_column_specs(schema))
        else:
            assert getattr(result, name) is None
            assert NoneType in typing.get_args(hints[name].__origin__)


@pytest.mark.skipif(not find_spec("mypy"), reason="the 'lint' extra is not installed")
def test_mypy_detects_misspelled_functions_and_attributes():
    write_file(
        "use.py",
        "import pifa\npifa.anlyze('d.csv')\npifa.analyze('d.csv').levles\npifa.compare('d.csv').pairs.height\n",
    )
    cache_directory = PROJECT_ROOT / ".mypy_cache"
    process = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--cache-dir",
            cache_directory,
            "--config-file",
            PROJECT_ROOT / "pyproject.toml",
            "use.py",
        ],
        capture_output=True,
        text=True,
    )
    assert [line.split(":")[1] for line in process.stdout.splitlines() if "error:" in line] == ["2", "3"]


def test_words_table_has_positions_and_original_spellings():
    result = pifa.score(
        {"ref": ["Oh, [noise] well-known Words", "x"], "hyp": ["well KNOWN words! Too", "y"]}, words="w.csv"
    )
    assert result.words.select(
        "id", "op", "ref", "hyp", "ref_position", "hyp_position", "ref_spelling", "hyp_spelling"
    ).rows() == [
        ("1", "D", "oh", None, 0, None, "Oh,", None),
        ("1", "=", "well", "well", 1, 0, "well-known", "well"),
        ("1", "=", "known", "known", 2, 1, "well-known", "KNOWN"),
        ("1", "=", "words", "words", 3, 2, "Words", "words!"),
        ("1", "I", None, "too", None, 3, None, "Too"),
        ("2", "S", "x", "y", 0, 0, "x", "y"),
    ]
    assert pl.read_csv("w.csv").height == 6


@pytest.mark.parametrize("options", [{}, {"normalize": "english"}, {"unit": "char"}, {"merge_compounds": True}])
def test_words_table_sums_to_edit_counts(options):
    result = pifa.score(DEMO_PATH, **options)
    op_counts = result.words.group_by("system", maintain_order=True).agg(
        (pl.col("op") == op).sum().alias(op) for op in "SDI"
    )
    assert op_counts.rows() == result.systems.select("system", "substitutions", "deletions", "insertions").rows()


def test_alignment_is_lazy_and_cached(monkeypatch):
    from pifa.alignment.pairwise import Alignment

    row_counts = []
    original_align = Alignment.from_tokens

    def align_and_count(ref, *arguments):
        row_counts.append(len(ref.starts) - 1)
        return original_align(ref, *arguments)

    monkeypatch.setattr(Alignment, "from_tokens", align_and_count)
    result = pifa.score(DEMO_PATH)
    assert result.systems.height == 3
    assert not row_counts
    assert result.words.height > 5000
    [expected_row_count] = row_counts
    row_counts.clear()
    assert pifa.score(DEMO_PATH, worst=2, confusions=3, report="r.html").words.height > 5000
    assert sum(row_counts) == expected_row_count
