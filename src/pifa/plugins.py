"""Loading user-defined Python functions that are specified on the command line."""

import importlib
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pifa.errors import PifaError


@dataclass(frozen=True)
class FunctionReference:
    """A reference to a function. Each process loads it separately, so its dependencies need not be picklable."""

    module: str
    name: str
    mtime_ns: int = 0  # of the source file; a change invalidates the cache of `_load_function`

    @classmethod
    def from_spec(cls, spec: str, option: str) -> FunctionReference:
        """Load `spec`, which is FILE.py:FUNCTION or MODULE:FUNCTION. Errors name `option`."""
        module, _, name = spec.rpartition(":")
        try:
            path = Path(module).absolute()
            reference = cls(str(path), name, path.stat().st_mtime_ns) if module.endswith(".py") else cls(module, name)
            _load_function(reference)
        except (OSError, ImportError, KeyError, SyntaxError, ValueError, SystemExit) as error:
            raise PifaError(f"{option}: cannot load {spec!r} as FILE.py:FUNCTION ({error!r}).") from error
        return reference

    @property
    def function(self) -> Callable[[str], str]:
        return _load_function(self)

    def __call__(self, argument: str) -> str:
        return self.function(argument)


@lru_cache(maxsize=4)
def _load_function(reference: FunctionReference) -> Callable[[str], str]:
    if reference.module.endswith(".py"):
        sys.path.append(str(Path(reference.module).parent))  # so that it can import sibling modules
        namespace = runpy.run_path(reference.module)
    else:
        namespace = vars(importlib.import_module(reference.module))
    function: Callable[[str], str] = namespace[reference.name]
    return function
