"""Recogniser protocols: `Transcriber` only transcribes, and `Recognizer` can also be trained by an experiment."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

import polars as pl

from pifa.audio.files import Clip
from pifa.errors import ItemError
from pifa.registry import Registry


class Transcriber(Protocol):
    @property
    def identity(self) -> object:
        """A cache key component that changes whenever the transcripts could change."""

    def __call__(self, clips: Sequence[Clip]) -> list[str | ItemError]: ...


@runtime_checkable
class Recognizer(Protocol):
    """A trainable recogniser. Its names are part of the plug-in interface.

    `manifest` has the columns `id`, `audio` (a WAV path), `ref` and `duration`. `model` is the model's directory, and
    `log` is a file to append to. Any exception marks the step as failed.
    """

    @property
    def identities(self) -> tuple[object, object]:
        """Cache key components: the first changes whenever the models could, the second whenever decoding could."""

    def check(self, references: pl.Series) -> None:
        """Raise an error before any step runs if training on `references` cannot succeed."""

    def train(self, manifest: pl.DataFrame, model: Path, seed: int, log: Path) -> None:
        """Train on `manifest`, and save the result in the empty directory `model`."""

    def decode(self, manifest: pl.DataFrame, model: Path, log: Path) -> list[str | None]:
        """Return the hypothesis for each row of `manifest`, or None for a row without one."""


# Factories that other packages register. For a plan's `recognizer`, a factory receives `[options]` as keyword arguments
# and returns a `Recognizer`. For `--model`, it receives none and returns a function from an audio path to text.
RECOGNIZERS = Registry[Callable[..., Recognizer | Callable[[str], str]]]("pifa.recognizers", {})
