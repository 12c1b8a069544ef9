"""Decoding of audio that libsndfile cannot open or seek in, into cached temporary WAV files."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import numpy.typing as npt
import soundfile

from pifa.errors import ItemError, require_extra
from pifa.fingerprint import FileSignature, compute_fingerprint

# Pairs of a (frames, channels) array and its sampling rate.
type Blocks = Iterator[tuple[npt.NDArray[np.float32], int]]

AV_EXTENSIONS = (".m4a", ".mp4", ".aac", ".webm")
_BLOCK_SIZE = 1 << 16
_MAX_CACHED_FILES = 64  # bounded, or a directory of clips would be duplicated on disk
_decode_lock = threading.Lock()


def has_mp3_length_tag(path: str) -> bool:
    """Return whether the MP3 has a Xing or Info tag.

    Without one, libsndfile estimates the length from the first frame, and stops reading at that length.
    """
    with Path(path).open("rb") as file:
        if (header := file.read(10)).startswith(b"ID3"):
            id3_size = sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))
            file.seek(10 + id3_size)
        return bool(re.search(b"Xing|Info", file.read(200)))


def has_flac_length(path: str) -> bool:
    """Return False if the 36-bit sample count in STREAMINFO is 0, as it is when the encoder wrote to a pipe."""
    with Path(path).open("rb") as file:
        header = file.read(26)
    return not header.startswith(b"fLaC") or int.from_bytes(header[21:]) % 2**36 > 0


@cache
def _get_temporary_directory() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="pifa-")


def decode_to_wav(path: str) -> str:
    """Return the path of a temporary WAV copy of `path`, and evict the oldest copies beyond `_MAX_CACHED_FILES`."""
    with _decode_lock:
        cache_directory = Path(_get_temporary_directory().name)
        wav_path = cache_directory / f"{compute_fingerprint(path, FileSignature(path))}.wav"
        if wav_path.exists():
            return str(wav_path)
        for evicted_path in sorted(cache_directory.glob("*.wav"), key=os.path.getmtime)[:-_MAX_CACHED_FILES]:
            with suppress(OSError):
                evicted_path.unlink()
        blocks = _decode_mp3(path) if path.lower().endswith(".mp3") else _decode_with_av(path)
        if not (first_item := next(blocks, None)):
            raise ItemError(f"{Path(path).name}: contains no samples")
        first_block, sampling_rate = first_item
        channel_count = first_block.shape[1]
        temporary_path = cache_directory / "incomplete"
        with soundfile.SoundFile(temporary_path, "w", sampling_rate, channel_count, "PCM_16", format="RF64") as file:
            file.write(first_block.clip(-1, 1))
            for block, _ in blocks:
                file.write(block.clip(-1, 1))
        temporary_path.replace(wav_path)
    return str(wav_path)


def _decode_mp3(path: str) -> Blocks:
    """Decode an MP3. One without a length tag is read from a pipe, where libsndfile reads to the end of the stream."""
    if has_mp3_length_tag(path):
        samples, sampling_rate = soundfile.read(path, dtype="int16", always_2d=True)  # one call: later reads would seek
        for start in range(0, len(samples), _BLOCK_SIZE):
            yield samples[start : start + _BLOCK_SIZE] / np.float32(32768), sampling_rate
        return
    read_descriptor, write_descriptor = os.pipe()

    def write_to_pipe() -> None:
        with suppress(OSError), os.fdopen(write_descriptor, "wb") as pipe:
            pipe.write(Path(path).read_bytes())

    threading.Thread(target=write_to_pipe, daemon=True).start()
    with soundfile.SoundFile(read_descriptor) as file:
        while len(block := file.read(_BLOCK_SIZE, dtype="float32", always_2d=True)):
            yield block, file.samplerate


def _decode_with_av(path: str) -> Blocks:
    with require_extra("codecs"):
        import av
    try:
        # Pass a file object, so that FFmpeg never interprets `path` as a protocol URL.
        with Path(path).open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            resampler = av.AudioResampler(format="fltp")
            for frame in container.decode(audio=0):
                for planar_frame in resampler.resample(frame):
                    yield np.asarray(planar_frame.to_ndarray().T, np.float32), planar_frame.sample_rate
    except (av.FFmpegError, IndexError) as error:
        raise ItemError(f"{Path(path).name}: cannot be read as audio ({error})") from error
