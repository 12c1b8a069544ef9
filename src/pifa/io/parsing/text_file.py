"""Decoding text files to strings and lines."""

import gzip
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pifa.errors import PifaError
from pifa.notes import Note

MAX_TEXT_LENGTH = 2_000_000
_HEAD_LINE_COUNT = 400
_ANSI_COLOR_CODE = re.compile(rb"\x1b\[[\d;]*[mK]")


@dataclass(frozen=True)
class _DecodedText:
    text: str
    encoding: str
    had_color_codes: bool


@dataclass(frozen=True)
class TextFile:
    """A file that is read and decoded on first use.

    Attributes:
        encoding: If None, it is detected.
        column_names: The names from --column, which help to detect a header.
        chunk: If set, these bytes are decoded instead of the file at `path`.
        line_offset: The number of lines that precede `chunk`, for error messages.
    """

    path: Path
    encoding: str | None = None
    column_names: Sequence[str] = ()
    chunk: bytes | None = None
    line_offset: int = 0
    sidecars: Sequence[Path] = ()

    @cached_property
    def decoded(self) -> _DecodedText:
        try:
            data = self.chunk or self.path.read_bytes()
            if self.path.suffix.lower() == ".gz":
                data = gzip.decompress(data)
            data, color_code_count = _ANSI_COLOR_CODE.subn(b"", data)
            encoding = self.encoding or _detect_encoding(data)
            text = data.decode(encoding)
        except (UnicodeError, LookupError) as error:
            raise PifaError(
                f"{self.path}: cannot be read as text ({error}). Save it as UTF-8, or specify --encoding."
            ) from error
        except (OSError, EOFError) as error:
            raise PifaError(f"{self.path}: {getattr(error, 'strerror', None) or error}.") from error
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return _DecodedText(text, encoding, had_color_codes=color_code_count > 0)

    @property
    def text(self) -> str:
        """The content, with line endings normalised to LF."""
        return self.decoded.text

    def get_decoding_notes(self) -> list[Note]:
        if "decoded" not in vars(self):  # a directory or a binary file is never decoded
            return []
        name = self.path.name
        encoding = self.decoded.encoding
        notes = []
        if not self.encoding and not encoding.lower().startswith(("utf", "ascii")):
            message = t"{name} is not UTF-8; it was read as {encoding:public} (--encoding sets another)."
            notes.append(Note("encoding-guessed", message, "guess"))
        if self.decoded.had_color_codes:
            notes.append(Note("colour-codes", t"{name} holds a terminal's colour codes, which were left out.", "info"))
        return notes

    @cached_property
    def head(self) -> list[str]:
        """The first non-blank lines, for format detection."""
        lines = self.text[:MAX_TEXT_LENGTH].split("\n", _HEAD_LINE_COUNT)[:_HEAD_LINE_COUNT]
        return [line for line in lines if line.strip()]

    def lines(self, comment: str | None = None) -> Iterator[tuple[int, str]]:
        """Yield (line number, stripped line), skipping blank lines and lines that start with `comment`."""
        for line_number, raw_line in enumerate(self.text.split("\n"), 1):
            line = raw_line.strip()
            if line and not (comment and line.startswith(comment)):
                yield line_number, line

    def create_line_error(self, line_number: int, message: str) -> PifaError:
        return PifaError(f"{self.path}, line {self.line_offset + line_number}: {message}")


def _detect_encoding(data: bytes) -> str:
    import chardet

    # The excluded encodings are ASCII with escape sequences, which ordinary text can contain by chance.
    detection = chardet.detect(data, max_bytes=max(len(data), 1), exclude_encodings=("utf-7", "hz"))
    return detection["encoding"] or "utf-8"


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_files_by_suffix(path: Path, suffix: str) -> list[Path]:
    """Return the non-hidden files with `suffix` under the directory `path`, or the file `path` if it has `suffix`."""
    candidates = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [
        file
        for file in candidates
        if get_format_suffix(file) == suffix and (file == path or not file.name.startswith("."))
    ]
