"""The terms of `--factors` and `--clear`: a column, or an interaction `a:b`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import polars as pl

from pifa.io.tables.columns import find_column


@dataclass(frozen=True)
class FactorTerm:
    """A main effect or an interaction. A column name may contain ":", so the data determines which one it is.

    Attributes:
        text: The term as the user wrote it.
        components: The factor names, if none of them contains ":".
        alternatives: The other groupings of `components` into 1 or 2 names, in order of precedence.

    >>> term = FactorTerm.parse("mic:type:snr")
    >>> term.resolve_names({"mic:type"}.__contains__)
    ('mic:type', 'snr')
    """

    text: str
    components: tuple[str, ...]
    alternatives: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def parse(cls, text: str) -> FactorTerm:
        components = tuple(text.split(":"))
        pairs = [(":".join(components[:index]), ":".join(components[index:])) for index in range(1, len(components))]
        return cls(text, components, tuple(names for names in [(text,), *pairs] if names != components))

    @classmethod
    def from_column(cls, name: str) -> FactorTerm:
        return cls(name, (name,))

    @property
    def candidate_names(self) -> list[str]:
        """Every column name that the term can refer to, for use before the data is read."""
        return [name for names in (self.components, *self.alternatives) for name in names]

    def resolve_names(self, has_column: Callable[[str], object]) -> tuple[str, ...]:
        """Return the first of `alternatives` whose names with ":" all satisfy `has_column`, or else `components`."""
        for names in self.alternatives:
            if all(name in self.components or has_column(name) for name in names):
                return names
        return self.components


def list_factor_names(table: pl.DataFrame, terms: Iterable[FactorTerm]) -> list[str]:
    """Return the names of the main effects in `terms`, resolved against the columns of `table`."""
    return [name for term in terms for name in term.resolve_names(partial(find_column, table))]
