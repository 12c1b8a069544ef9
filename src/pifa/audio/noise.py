"""Noise sources, and random sampling of segments from them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from pifa.audio.files import Clip, Samples
from pifa.audio.level import compute_mean_power, remove_dc_offset
from pifa.errors import ItemError, PifaError
from pifa.fingerprint import FileSignature
from pifa.io.formats.audio import find_audio_files
from pifa.parallel import Workers

WHITE = "white"
# The train and test splits are disjoint: alternate files of a directory, or the two halves of a single file.
NoiseSplit = Literal["train", "test", "all"]
_SILENCE_POWER = 1e-9  # one quantisation step of 16-bit audio
_TRIM_POWER_RATIO = 3e-4  # -35 dB, relative to the 20 ms frame with the highest power
_MIN_SEGMENT_POWER_RATIO = 0.01  # relative to the mean power of the split
_MAX_SAMPLING_ATTEMPTS = 10


class NoiseSegment(NamedTuple):
    samples: Samples
    file_name: str | None = None
    offset_seconds: float | None = None


@dataclass(frozen=True)
class Noise:
    """The recordings of one kind of noise, or white noise if there are none.

    The class and field names enter cache keys through `repr`: do not rename them.
    """

    files: tuple[tuple[str, Any], ...] = ()  # each file's path and signature
    seconds: tuple[float, ...] = ()  # each file's duration

    @classmethod
    def from_path(cls, path: Path, splits: set[NoiseSplit], workers: Workers) -> Noise:
        """Read the file or directory `path`, so that an unreadable or silent file is rejected before mixing starts."""
        audio_paths = find_audio_files(path) if path.is_dir() else [path]
        files = tuple(
            (str(audio_path.absolute()), FileSignature(audio_path).read_state()) for audio_path in audio_paths
        )
        if not files:
            raise PifaError(f"{path}: contains no audio file to use as noise.")
        splits_to_check: list[NoiseSplit] = ["all", *splits] if len(files) == 1 else ["all"]

        def validate_file(file_path: str) -> float:
            """Return the file's duration in seconds."""
            try:
                samples, sampling_rate = Clip(file_path).read()
            except ItemError as error:
                raise PifaError(f"The noise {error}. Repair or exclude it.") from error
            for split in splits_to_check:
                split_samples, _ = _extract_split(samples, sampling_rate, split)
                if not len(split_samples) or np.var(split_samples) < _SILENCE_POWER:
                    location = "" if split == "all" else f" in the half that is reserved for {split}ing"
                    raise PifaError(f"{file_path}: this noise is silent{location}. Trim or exclude it.")
            return len(samples) / sampling_rate

        return cls(files, tuple(workers.map(validate_file, [file_path for file_path, _ in files], "threads")))

    @property
    def key_components(self) -> list[str]:
        """The values that a cache key must include in addition to the files."""
        return ["split by file"] if len(self.files) > 1 else []

    def sample_segment(
        self, length: int, sampling_rate: int, split: NoiseSplit, rng: np.random.Generator
    ) -> NoiseSegment:
        """Return a random non-silent segment of `length` samples from `split`. A shorter recording is looped."""
        if not self.files:
            return NoiseSegment(rng.standard_normal(length, np.float32))
        file_slice = slice(None)
        if len(self.files) > 1 and split != "all":
            file_slice = slice(1 if split == "test" else 0, None, 2)
            split = "all"  # each file belongs wholly to one split
        file_durations = self.seconds[file_slice]
        file_index = np.searchsorted(np.cumsum(file_durations), rng.uniform(0, sum(file_durations)))
        path, file_signature = self.files[file_slice][file_index]
        samples, split_start, mean_power = _load_split(path, file_signature, sampling_rate, split)
        for start in rng.integers(len(samples), size=_MAX_SAMPLING_ATTEMPTS).tolist():
            segment = _slice_cyclically(samples, start, length)
            if compute_mean_power(segment) > _MIN_SEGMENT_POWER_RATIO * mean_power:
                break
        else:
            start = int(np.abs(samples).argmax()) - length // 2
            segment = _slice_cyclically(samples, start, length)
        return NoiseSegment(segment, Path(path).name, round((split_start + start % len(samples)) / sampling_rate, 4))


def _extract_split(samples: Samples, sampling_rate: int, split: NoiseSplit) -> tuple[Samples, int]:
    """Trim the leading and trailing low-power frames, and return `split` of the remainder and its start index."""
    frame_length = max(1, min(len(samples), sampling_rate // 50))
    frame_powers = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length).var(axis=1)
    active_frames = np.flatnonzero(frame_powers >= _TRIM_POWER_RATIO * frame_powers.max())
    start = int(active_frames[0]) * frame_length
    end = len(samples) if active_frames[-1] == len(frame_powers) - 1 else int(active_frames[-1] + 1) * frame_length
    midpoint = (start + end) // 2
    start, end = {"train": (start, midpoint), "test": (midpoint, end), "all": (start, end)}[split]
    return samples[start:end], start


@lru_cache(maxsize=32)
def _load_split(path: str, file_signature: Any, sampling_rate: int, split: NoiseSplit) -> tuple[Samples, int, float]:
    """Return the samples of `split`, their start index and their power. `file_signature` only invalidates the cache."""
    samples, start = _extract_split(Clip(path).read(sampling_rate)[0], sampling_rate, split)
    samples = remove_dc_offset(samples)
    return samples, start, compute_mean_power(samples)


def _slice_cyclically(samples: Samples, start: int, length: int) -> Samples:
    head = samples[start % len(samples) :][:length]
    return head if len(head) == length else np.concatenate([head, np.resize(samples[:length], length - len(head))])
