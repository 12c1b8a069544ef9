"""Exceptions that are reported to the user without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

_MINIMAL_AUDIO_INSTALL = "pip install onnxruntime; pip install --no-deps silero-vad"


class PifaError(ValueError):
    """Invalid input. The message states the location, the cause and the fix."""


class ItemError(PifaError):
    """The failure of one clip or step. It is reported, and the run continues with the other items."""


def format_install_hint(extra: str) -> str:
    if extra == "audio":  # silero-vad's metadata requires torch, which pifa never imports
        return "It needs Python 3.14, not 3.15. Install pifa's 'audio' extra, or only: " + _MINIMAL_AUDIO_INSTALL
    return f"""Install pifa's '{extra}' extra, in a clone of pifa: pip install ".[{extra}]\""""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert an ImportError to a PifaError that contains the command to install `extra`."""
    try:
        yield
    except ImportError as error:
        raise PifaError(f"A package is missing ({error}). {format_install_hint(extra)}") from error
