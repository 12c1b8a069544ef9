import os
import sys
from pathlib import Path

import pytest

from pifa.fingerprint import (
    CommandState,
    Content,
    FileSignature,
    FunctionCode,
    FunctionState,
    PathState,
    compute_fingerprint,
)
from pifa.plugins import FunctionReference
from tests.helpers import write_file

FUNCTION_SOURCE = 'SUFFIX = "!"\ndef shout(text):\n    return text.upper() + SUFFIX\n'


@pytest.fixture(autouse=True)
def write_dependencies(isolate_working_directory):
    write_file("model/a.txt", "hello\n")
    write_file("model/.hidden", "x\n")
    write_file("fn.py", FUNCTION_SOURCE)


def load_function():
    return FunctionReference.from_spec("fn.py:shout", "--model").function


def test_fingerprints_equal_those_of_release_0_2_0():
    command = CommandState(("cat", "--model=model", "{audio}"), Path.cwd())
    assert compute_fingerprint(PathState(Path("model"))) == "f671e670e468fd731c6e507e"
    assert compute_fingerprint(command) == "e1eccb5493997271f1d0deb1"
    assert compute_fingerprint(FunctionState(load_function(), "shout")) == "af4eb554f99316fc380cc2f2"


@pytest.mark.skipif(sys.version_info[:2] != (3, 14), reason="bytecode differs between Python versions")
def test_function_code_fingerprint_equals_that_of_release_0_2_0():
    assert compute_fingerprint(FunctionCode(load_function())) == "b7e1ea6a"


@pytest.mark.parametrize(
    "dependency",
    [
        FileSignature("model/a.txt"),
        Content(Path("model/a.txt")),
        PathState(Path("model")),
        CommandState(("cat", "--model=model/a.txt"), Path()),
    ],
    ids=lambda dependency: type(dependency).__name__,
)
def test_nested_dependency_changes_the_fingerprint_when_its_file_changes(dependency):
    original_fingerprint = compute_fingerprint(1, [dependency])
    assert compute_fingerprint(1, [dependency]) == original_fingerprint
    write_file("model/a.txt", "goodbye\n")
    assert compute_fingerprint(1, [dependency]) != original_fingerprint


def test_content_is_independent_of_path_and_modification_time():
    copy_path = write_file("copy.txt", "hello\n")
    os.utime(copy_path, (0, 0))
    fingerprints = {compute_fingerprint(Content(source)) for source in (copy_path, Path("model/a.txt"), b"hello\n")}
    assert len(fingerprints) == 1


def test_function_state_supports_constant_slices():
    functions = [lambda path: path[:2], lambda path: path[:3]]
    fingerprints = [compute_fingerprint(FunctionState(function)) for function in functions]
    assert fingerprints[0] != fingerprints[1]
    assert fingerprints[0] == compute_fingerprint(FunctionState(functions[0]))
