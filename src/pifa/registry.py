"""Lookup by name of built-in implementations, and of plug-ins that other packages register as entry points."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from pifa.errors import PifaError
from pifa.formatting import format_choices

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints


@cache
def _scan_entry_points(search_path: tuple[str, ...]) -> EntryPoints:
    """Return the entry points of all groups. The scan reads every package, so it runs once for each `search_path`."""
    from importlib.metadata import entry_points

    return entry_points()


@dataclass(frozen=True)
class Registry[T]:
    """`built_in` maps each name to `module` or `module:attribute`, and `group` is the entry point group.

    Entries are imported lazily.
    """

    group: str
    built_in: Mapping[str, str]

    @cached_property
    def plugins(self) -> Mapping[str, str]:
        entries = _scan_entry_points(tuple(sys.path)).select(group=self.group)
        return {entry.name: entry.value for entry in entries if entry.name not in self.built_in}

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self.plugins

    def __iter__(self) -> Iterator[str]:
        yield from self.built_in
        yield from self.plugins

    def load_entry(self, name: str, option: str) -> T:
        """Import and return the entry `name`. The error for an unknown `name` cites `option`."""
        if name in self.built_in:
            return cast(T, resolve_name(self.built_in[name]))
        if name not in self.plugins:
            raise PifaError(f"{option}: {name!r} is not known. {format_choices(name, self)}")
        try:
            return cast(T, resolve_name(self.plugins[name]))
        except (ImportError, AttributeError) as error:
            raise PifaError(f"The entry point {name!r} in {self.group} cannot be loaded ({error}).") from error
