"""Reading, resampling and encoding of audio clips."""

import io
import math
import re
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from pifa.audio import containers
from pifa.errors import ItemError
from pifa.fingerprint import Content, FileSignature, compute_fingerprint

type Samples = npt.NDArray[np.float32]

SPEECH_SAMPLING_RATE = 16_000
MAX_CLIP_SECONDS = 4 * 3600


class AudioInfo(NamedTuple):
    frame_count: int
    sampling_rate: int


@dataclass(frozen=True)
class Clip:
    """An audio file, or a segment of one if `offset` is set.

    A `path` that ends in `|` is a Kaldi shell command, which runs only if `allow_commands` is true.
    """

    path: str
    offset: float | None = None
    duration: float | None = None
    allow_commands: bool = False
    channel: int | None = None  # zero-based; None averages all channels

    @classmethod
    def from_manifest_values(
        cls,
        path: str | None,
        offset: float | None,
        duration: float | None,
        channel: int | None,
        allow_commands: bool = False,
    ) -> Clip:
        """Return the clip of a manifest row. `duration` applies only if it is nonzero and `offset` is set."""
        return cls(path or "", offset, duration if offset is not None and duration else None, allow_commands, channel)

    @property
    def is_command(self) -> bool:
        return self.path.endswith("|")

    @property
    def identity(self) -> object:
        """A cache key component that changes when the file is modified."""
        # A command's inputs are unknown, so a random signature prevents the reuse of its results.
        file_signature = uuid.uuid4().hex if self.is_command else FileSignature(self.path)
        return self.path, self.offset, self.duration, self.channel, file_signature

    def compute_recording_fingerprint(self) -> str:
        """Return a fingerprint of the content of the clip's recording, which is independent of its path."""
        return compute_fingerprint(Content(self.read_channels()[0].tobytes() if self.is_command else Path(self.path)))

    def read_info(self) -> AudioInfo:
        """Return the clip's frame count and sampling rate, from the file's header."""
        with self._open_sound_file() as (file, frame_count):
            return AudioInfo(frame_count, file.samplerate)

    def read_channels(self) -> tuple[Samples, int]:
        """Return a (frames, channels) array and the file's sampling rate."""
        with self._open_sound_file() as (file, frame_count):
            samples = file.read(frame_count, dtype="float32", always_2d=True)
            # Only floating-point files can contain NaN or infinity.
            if not len(samples) or (file.subtype in ("FLOAT", "DOUBLE") and not np.isfinite(samples).all()):
                raise ItemError(f"{self.name}: contains no samples, or non-finite samples")
            if len(samples) < 0.98 * frame_count:
                raise ItemError(f"{self.name}: is truncated, to {len(samples) / frame_count:.0%} of its stated length")
            if self.channel is None or file.channels == 1:
                return samples, file.samplerate
            if not 0 <= self.channel < file.channels:
                raise ItemError(f"{self.name}: has no channel {self.channel}, counting from 0")
            return samples[:, [int(self.channel)]], file.samplerate

    def read(self, sampling_rate: int | None = None) -> tuple[Samples, int]:
        """Return the mono samples and their sampling rate.

        Args:
            sampling_rate: The rate to resample to, in Hz. By default, the file's rate is kept.

        Raises:
            ItemError: The file is missing, unreadable, truncated or longer than `MAX_CLIP_SECONDS`.
        """
        channels, source_rate = self.read_channels()
        target_rate = sampling_rate or source_rate
        return resample_audio(convert_to_mono(channels), source_rate, target_rate), target_rate

    @property
    def name(self) -> str:
        return "a wav.scp command" if self.is_command else Path(self.path).name or "(no audio path)"

    @contextmanager
    def _open_sound_file(self) -> Iterator[tuple[soundfile.SoundFile, int]]:
        """Yield the file, positioned at `offset`, and the clip's frame count."""
        try:
            with soundfile.SoundFile(self._run_command() if self.is_command else self._resolve_file()) as file:
                if _is_truncated(file) and not self.is_command:
                    raise ItemError(f"{self.name}: is truncated, and contains less data than its header declares")
                start = round((self.offset or 0) * file.samplerate)
                if start and not 0 <= start < file.frames:
                    raise ItemError(f"{self.name}: the offset {self.offset} s is outside the recording")
                if start:
                    file.seek(start)
                requested_count = math.inf if self.duration is None else max(0, round(self.duration * file.samplerate))
                frame_count = int(min(requested_count, file.frames - start))
                if frame_count > MAX_CLIP_SECONDS * file.samplerate:
                    raise ItemError(
                        f"{self.name}: exceeds the limit of {MAX_CLIP_SECONDS // 3600} hours; specify its segments"
                    )
                yield file, frame_count
        except (soundfile.SoundFileError, OSError, TypeError) as error:
            cause = getattr(error, "error_string", None) or getattr(error, "strerror", None) or str(error)
            raise ItemError(f"{self.name}: cannot be read as audio ({cause.rstrip('.')})") from error

    def _resolve_file(self) -> str | io.BytesIO:
        """Return a path or buffer that libsndfile can read and seek in."""
        if not Path(self.path).is_file():
            if (archive_match := re.fullmatch(r"(.+):(\d+)", self.path)) and Path(archive_match[1]).is_file():
                return _read_kaldi_archive_entry(Path(archive_match[1]), int(archive_match[2]))
            if transforms := re.search(r"<(.+)>$", self.path):
                raise ItemError(
                    f"lhotse would apply {transforms[1]} to its audio, which pifa cannot; save the audio first"
                )
            raise ItemError(f"{self.name}: no such file in the directory {Path(self.path).parent.name!r}")
        lowercase_path = self.path.lower()
        if lowercase_path.endswith(".mp3"):
            # Seeking in an MP3 is slow and inaccurate.
            needs_decoding = bool(self.offset) or not containers.has_mp3_length_tag(self.path)
        elif lowercase_path.endswith(".flac"):
            needs_decoding = not containers.has_flac_length(self.path)
        else:
            needs_decoding = lowercase_path.endswith(containers.AV_EXTENSIONS)
        return containers.decode_to_wav(self.path) if needs_decoding else self.path

    def _run_command(self) -> io.BytesIO:
        if not self.allow_commands:
            raise ItemError("its audio is a shell command, which measure, mix and transcribe run only with --run-pipes")
        process = subprocess.run(self.path[:-1], shell=True, capture_output=True, stdin=subprocess.DEVNULL)
        if process.returncode:
            raise ItemError(f"its wav.scp command exited with status {process.returncode}")
        return io.BytesIO(process.stdout)


def _read_kaldi_archive_entry(archive_path: Path, byte_offset: int) -> io.BytesIO:
    with archive_path.open("rb") as archive:
        archive.seek(byte_offset)
        riff_header = archive.read(8)
        return io.BytesIO(riff_header + archive.read(int.from_bytes(riff_header[4:], "little")))


def _is_truncated(file: soundfile.SoundFile) -> bool:
    """Return whether libsndfile's log reports a truncated WAV or Ogg file."""
    log = file.extra_info if file.format in ("WAV", "WAVEX", "OGG") else ""
    if "Junk after the last page" in log and "lacks an end-of-stream" in log:
        return True
    if not (match := re.search(r"^data : (\d+) \(should be (\d+)\)", log, re.MULTILINE)):
        return False
    declared_size, actual_size = map(int, match.groups())
    # A WAV that was written to a pipe declares a placeholder size: 0, or about 2 GB or more.
    return 1.02 * actual_size < declared_size < 0x7FFF0000


def convert_to_mono(channels: Samples) -> Samples:
    return channels[:, 0] if channels.shape[1] == 1 else channels.mean(axis=1)


def resample_audio(samples: Samples, source_rate: int, target_rate: int) -> Samples:
    return samples if source_rate == target_rate else np.asarray(soxr.resample(samples, source_rate, target_rate))


def encode_wav(samples: Samples, sampling_rate: int, bit_depth: int = 16) -> bytes:
    buffer = io.BytesIO()
    # Round here, because libsndfile's conversion to 16 bits truncates and is slower.
    scaled = np.rint(np.clip(samples * 32768, -32768, 32767)).astype(np.int16) if bit_depth == 16 else samples
    soundfile.write(buffer, scaled, sampling_rate, f"PCM_{bit_depth}", format="WAV")
    return buffer.getvalue()


def encode_mp3_preview(clip: Clip) -> bytes:
    """Return the first 60 s of `clip` as MP3, which all browsers support."""
    samples, sampling_rate = clip.read(SPEECH_SAMPLING_RATE)
    buffer = io.BytesIO()
    soundfile.write(buffer, samples[: 60 * sampling_rate], sampling_rate, format="MP3")
    return buffer.getvalue()
