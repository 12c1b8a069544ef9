"""Fingerprints of everything that a cached result or a signature depends on.

Seeds, the names in run directories and stored signatures derive from these hashes: never change the hashed bytes.
"""

import hashlib
import inspect
import marshal
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

_MAX_HASHED_BYTES = 10_000_000
_MAX_VISITED_OBJECTS = 100
# The attributes that define a bound method, a partial or a callable instance.
_CALLABLE_ATTRIBUTES = ("__func__", "__self__", "func", "args", "keywords", "__dict__")


def compute_fingerprint(*values: object) -> str:
    """Return a hexadecimal hash that changes if any of `values` changes.

    Args:
        values: Objects with a deterministic `repr`. To depend on the state of a file, directory, function or command,
            wrap it in a `Dependency`, at any depth. A single `Digest` is its own fingerprint.

    >>> compute_fingerprint(0, "u1")
    'a86ead46ccb3c7be4e6d1487'
    >>> compute_fingerprint("model", [PathState(Path("absent"))]) == compute_fingerprint("model", [None])
    True
    """
    match values:
        case [Digest() as digest]:
            return digest.read_state()
    return _hash_repr(values, digest_size=12)


def _hash_repr(value: object, digest_size: int) -> str:
    return hashlib.blake2b(repr(value).encode(errors="backslashreplace"), digest_size=digest_size).hexdigest()


class Dependency(ABC):
    """External state, which is read each time that a fingerprint of it is computed."""

    @abstractmethod
    def read_state(self) -> object:
        """Return the value that is hashed for this dependency."""

    def __repr__(self) -> str:
        return repr(self.read_state())


class Digest(Dependency):
    """A dependency whose state is a hexadecimal hash."""

    @abstractmethod
    def read_state(self) -> str: ...


@dataclass(frozen=True, repr=False)
class FileSignature(Dependency):
    """A file's size and modification time, or None if it does not exist."""

    path: str | Path

    def read_state(self) -> tuple[int, int] | None:
        try:
            status = Path(self.path).stat()
        except OSError, ValueError:
            return None
        return status.st_size, status.st_mtime_ns


@dataclass(frozen=True, repr=False)
class Content(Digest):
    """The SHA-256 of bytes, or of a file's bytes, which is independent of its path and modification time."""

    source: Path | bytes

    def read_state(self) -> str:
        if isinstance(self.source, bytes):
            return hashlib.sha256(self.source).hexdigest()
        with self.source.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True, repr=False)
class PathState(Dependency):
    """A file, or the files directly in a directory: the content of small ones, and the signature of large ones."""

    path: Path

    def read_state(self) -> object:
        if not (signature := FileSignature(self.path).read_state()):
            return None
        if self.path.is_dir():
            return [PathState(file) for file in sorted(self.path.glob("[!.]*")) if file.is_file()]
        size, _ = signature
        return Content(self.path) if self.path.is_file() and size < _MAX_HASHED_BYTES else signature


@dataclass(frozen=True, repr=False)
class CommandState(Dependency):
    """A command's arguments, and any script, configuration file or model that they name."""

    arguments: tuple[str, ...]
    working_directory: Path

    def read_state(self) -> object:
        candidate_paths = [argument.rpartition("=")[2] for argument in self.arguments]
        return self.arguments, [PathState(self.working_directory / path) for path in candidate_paths if path]


@dataclass(frozen=True, repr=False)
class FunctionState(Dependency):
    """A function that may hold a model, which cannot be hashed: its source file and the scalars that it references.

    Attributes:
        function: Any callable.
        name: The name under which `function` was loaded from its source file. Without one, the file does not determine
            the function, so its bytecode and the ids of the objects that it references are included too.
    """

    function: Callable[..., object]
    name: str | None = None

    def read_state(self) -> object:
        function = self.function
        if not (inspect.isfunction(function) or inspect.ismethod(function)):
            return id(function), repr(function)
        closure = inspect.getclosurevars(function)
        instance = getattr(function, "__self__", None)
        values = [*closure.nonlocals.values(), *closure.globals.values(), *getattr(instance, "__dict__", {}).values()]
        scalars = [value for value in values if isinstance(value, str | int | float | Path)]
        source_file = PathState(Path(function.__code__.co_filename))
        if self.name:
            return self.name, source_file, scalars
        return _serialize_code(function.__code__), source_file, scalars, list(map(id, [*values, instance]))


def _serialize_code(code: CodeType) -> bytes:
    try:
        return marshal.dumps(code, 2)  # the last format whose output does not depend on reference counts
    except ValueError:  # that format cannot represent a constant slice
        return marshal.dumps(code)


@dataclass(frozen=True, repr=False)
class FunctionCode(Digest):
    """A function's code, with the module-level values and functions that it references. Equal in every process."""

    function: object

    def read_state(self) -> str:
        return _hash_repr(_canonicalize_value(self.function, set()), digest_size=4)


def _canonicalize_value(value: object, visited_ids: set[int]) -> object:
    """Return the data that determines the behaviour of `value`, without addresses or line numbers, which vary."""
    if isinstance(value, str | bytes | int | float | Path | None):
        return value
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    if isinstance(value, list | tuple | set | frozenset | dict):
        items = value.items() if isinstance(value, dict) else value
        canonical_items = [_canonicalize_value(item, visited_ids) for item in items]
        return sorted(canonical_items, key=repr) if isinstance(value, set | frozenset) else canonical_items
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _canonicalize_value(value.co_consts, visited_ids)
    name = getattr(value, "__qualname__", getattr(value, "__name__", type(value).__qualname__))
    is_traversal_stopped = id(value) in visited_ids or len(visited_ids) > _MAX_VISITED_OBJECTS
    if is_traversal_stopped or inspect.ismodule(value) or inspect.isclass(value):
        return name
    visited_ids.add(id(value))
    if inspect.isfunction(value):
        global_names = sorted(_find_referenced_names(value.__code__) & value.__globals__.keys())
        global_values = [value.__globals__[global_name] for global_name in global_names]
        closure_values = [cell.cell_contents for cell in value.__closure__ or ()]
        components = [value.__code__, value.__defaults__, value.__kwdefaults__, closure_values, global_values]
        return _canonicalize_value(components, visited_ids)
    attributes = [getattr(value, attribute, None) for attribute in _CALLABLE_ATTRIBUTES]
    return name, _canonicalize_value([*attributes, vars(type(value)).get("__call__")], visited_ids)


def _find_referenced_names(code: CodeType) -> set[str]:
    nested_code = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_find_referenced_names, nested_code))
