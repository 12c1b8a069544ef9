"""The input of every renderer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pifa.notes import Note
from pifa.render.elements import Figure, Finding, Table
from pifa.schemas import AlignmentRow


@dataclass(frozen=True)
class CommandLine:
    """The command line that reproduces a result.

    Each argument is a flag, which is empty for a positional, and its shell-quoted value, which is None for a switch.
    """

    command: str
    arguments: Sequence[tuple[str, str | None]] = ()

    def __str__(self) -> str:
        words = (word for argument in self.arguments for word in argument if word)
        return " ".join(["pifa", self.command, *words])


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """What a document says about its origin. `is_redacted` is true under `--no-text`."""

    title: str
    subject: str
    notes: Sequence[Note]
    signature: str
    command_line: CommandLine
    is_redacted: bool


class Document(Protocol):
    """A result's content. Each part is computed on first access, since a renderer needs only some of them."""

    @property
    def metadata(self) -> Metadata: ...
    @property
    def findings(self) -> Sequence[Finding]: ...
    @property
    def tables(self) -> Sequence[Table]: ...
    @property
    def figures(self) -> Sequence[Figure]: ...
    @property
    def method_paragraphs(self) -> Sequence[str]: ...
    @property
    def snippets(self) -> Sequence[str]:
        """Text for the user to copy, which must not be wrapped."""

    @property
    def alignments(self) -> Sequence[AlignmentRow]: ...
