"""The examples in the source's docstrings give the output that they show."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import pifa

SOURCE_DIRECTORY = Path(pifa.__file__).parents[1]
MODULE_NAMES = [
    ".".join(path.relative_to(SOURCE_DIRECTORY).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE_DIRECTORY.glob("pifa/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_docstring_examples_pass(module_name):
    results = doctest.testmod(import_module(module_name))
    assert results.attempted
    assert not results.failed
