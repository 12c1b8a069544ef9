"""Builds a transcriber from `--model` or `--command`, and runs it on clips with a result cache."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pifa.audio.files import Clip
from pifa.audio.manifest import read_durations
from pifa.errors import ItemError, PifaError
from pifa.fingerprint import compute_fingerprint
from pifa.parallel import Workers
from pifa.plugins import FunctionReference
from pifa.recognizers import RECOGNIZERS, Transcriber
from pifa.recognizers.external import CommandTemplate, CommandTranscriber, FunctionTranscriber
from pifa.recognizers.huggingface import HuggingFaceTranscriber
from pifa.result_cache import ResultCache


@dataclass(frozen=True)
class Decoder:
    transcriber: Transcriber
    name: str

    @classmethod
    def from_command(cls, command: str | Sequence[str], timeout: float) -> Decoder:
        if timeout <= 0:
            raise PifaError(f"--timeout must be greater than 0 seconds, got {timeout}.")
        arguments = [command] if isinstance(command, str) else list(command)
        template = CommandTemplate.parse(arguments[0] if len(arguments) == 1 else arguments, ("audio", "wav"), Path())
        return cls(CommandTranscriber(template, timeout), Path(template.arguments[0]).stem)

    @classmethod
    def from_model(cls, model: str | os.PathLike[str] | Callable[[str], str], language: str | None) -> Decoder:
        if isinstance(model, str) and re.search(r"\.py$|..:\w+$", model):
            reference = FunctionReference.from_spec(model, "--model")
            return cls(FunctionTranscriber(reference), reference.name)
        if isinstance(model, str) and model in RECOGNIZERS:
            plugin = RECOGNIZERS.load_entry(model, "--model")()
            if not callable(plugin):
                raise PifaError(f"--model: {model!r} must be trained first. Use it in a plan for `pifa experiment`.")
            return cls(FunctionTranscriber(plugin), model)
        if callable(model):
            return cls(FunctionTranscriber(model), getattr(model, "__name__", "function").strip("<>"))
        model_path = Path(model).expanduser()
        name_or_directory = str(model_path.absolute() if model_path.is_dir() else model)
        return cls(HuggingFaceTranscriber(name_or_directory, language), model_path.name)

    def decode_clips(
        self, clips: Sequence[Clip], cache_path: Path, workers: Workers, batch_size: int, label: str, identity: str
    ) -> tuple[list[str | ItemError], int]:
        """Return the transcript or error of each clip, and the number of cache hits.

        Args:
            clips: The clips to transcribe. Duplicates are decoded once.
            cache_path: The file of the result cache.
            workers: The requested parallelism.
            batch_size: Clips per batch; only a Hugging Face model uses it.
            label: The progress label.
            identity: Part of every cache key, so results are reused only for the same `identity`.
        """
        is_batched = isinstance(self.transcriber, HuggingFaceTranscriber)
        is_command = isinstance(self.transcriber, CommandTranscriber)
        unique_clips = list(dict.fromkeys(clips))
        if is_batched:  # Sorting by duration minimises the padding in each batch.
            seconds_by_clip = dict(zip(unique_clips, read_durations(unique_clips, workers)))
            unique_clips.sort(key=lambda clip: -seconds_by_clip[clip])
        # A model is multithreaded already, and a user's function may not be safe to run concurrently.
        if not workers.scheduler and (is_batched or not (is_command or workers.jobs)):
            workers = Workers(1)
        cache_keys = {clip: compute_fingerprint(identity, clip.identity) for clip in unique_clips}
        cache = ResultCache[str](cache_path, workers, label)
        results = cache.get_or_compute(
            self.transcriber,
            {key: clip for clip, key in cache_keys.items()},
            max(1, batch_size) if is_batched else 1,
            "threads" if is_command else "processes",
        )
        return [results[cache_keys[clip]] for clip in clips], len(cache.cache_hit_keys)
