"""The options that configure a recogniser."""

from collections.abc import Callable
from typing import Annotated

from pifa.commands.options import File

Model = File | Callable[[str], str]
Language = Annotated[str | None, "For a multilingual Whisper or MMS: en, ar... (default: detected)."]
BatchSize = Annotated[int, "Clips that a Hugging Face model takes at once."]
Timeout = Annotated[float, "Seconds after which a command has failed on a clip."]
