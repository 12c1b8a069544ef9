"""The inputs that the user specified, and the options for reading them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Input:
    """A path or an in-memory table. `columns` maps roles to the column names from --column."""

    path_or_frame: Path | object
    name: str | None = None
    format: str | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    encoding: str | None = None

    @property
    def path(self) -> Path | None:
        return self.path_or_frame if isinstance(self.path_or_frame, Path) else None

    @property
    def label(self) -> str:
        return str(self.path or "the data frame")

    @property
    def short_label(self) -> str:
        """The label without parent directories, which would disclose the user's file system layout."""
        return self.path.resolve().name if self.path else self.name or "the data frame"


@dataclass(frozen=True)
class ReadRequest:
    """A command's inputs. `metadata_column_names` are referenced by other options, so they cannot be hypotheses."""

    data: Sequence[Input] = ()
    hypotheses: Sequence[Input] = ()
    meta: Sequence[Input] = ()
    speaker_from: str | None = None
    recording_from: str | None = None
    metadata_column_names: Sequence[str] = ()
    needs_audio: bool = False
    sidecars: Sequence[Path] = ()
