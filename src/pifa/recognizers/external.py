"""Transcription of one file at a time by a user-supplied command or Python function."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pifa.audio.containers import AV_EXTENSIONS
from pifa.audio.files import SPEECH_SAMPLING_RATE, Clip, encode_wav
from pifa.errors import ItemError, PifaError
from pifa.fingerprint import CommandState, FunctionState
from pifa.plugins import FunctionReference
from pifa.result_cache import create_batch_function

_PLACEHOLDER_PATTERN = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class CommandTemplate:
    """A command whose placeholders are substituted after it is split into arguments, so that no value is parsed."""

    arguments: tuple[str, ...]
    working_directory: Path

    @classmethod
    def parse(
        cls, command: str | Sequence[str], placeholders: Sequence[str], working_directory: Path
    ) -> CommandTemplate:
        """Split and validate `command`.

        Args:
            command: A shell-style command line, or its arguments.
            placeholders: The names that will be substituted. They cannot share an argument with shell syntax.
            working_directory: Where the command runs, and the base of its relative paths.
        """
        try:
            # On Windows a backslash is a path separator, and quotes still delimit arguments.
            escaped = command.replace("\\", "\\\\") if isinstance(command, str) and os.name == "nt" else command
            argv = tuple(shlex.split(escaped) if isinstance(escaped, str) else escaped)
        except ValueError as error:
            raise PifaError(f"The command {command!r} cannot be split into arguments ({error}).") from error
        if not argv or not shutil.which(working_directory.absolute() / argv[0] if "/" in argv[0] else argv[0]):
            raise PifaError(f"The command {command!r} does not start with an executable program.")
        for argument in argv:
            if set(_PLACEHOLDER_PATTERN.findall(argument)) & set(placeholders) and re.search(r"[\s;|&<>`$]", argument):
                raise PifaError(
                    f"In {argument!r} a file name could be run as code. Pass each placeholder as a separate "
                    """argument, as in: sh -c 'recognise "$1"' - {audio}"""
                )
        return cls(argv, working_directory.absolute())

    @property
    def identity(self) -> object:
        return CommandState(self.arguments, self.working_directory)

    def has_placeholder(self, name: str) -> bool:
        return any(f"{{{name}}}" in argument for argument in self.arguments)

    def substitute_placeholders(self, values: Mapping[str, object]) -> list[str]:
        return [
            _PLACEHOLDER_PATTERN.sub(lambda match: str(values.get(match[1], match[0])), argument)
            for argument in self.arguments
        ]


@contextmanager
def _materialize_clip(clip: Clip, force_wav: bool = False) -> Iterator[str]:
    """Yield the path of `clip` if it is a whole file and not `force_wav`, or else of a temporary 16 kHz mono WAV."""
    if not force_wav and clip.offset is None and clip.channel is None and not clip.is_command:
        # Validate the header, because a recogniser may return empty text for a corrupt file. Skip the formats that
        # require PyAV, which the user's program may be able to read without it.
        if not (clip.path.lower().endswith(AV_EXTENSIONS) and Path(clip.path).is_file()):
            clip.read_info()
        yield str(Path(clip.path).absolute())
        return
    with TemporaryDirectory() as temporary_directory:
        wav_path = Path(temporary_directory, "clip.wav")
        wav_path.write_bytes(encode_wav(*clip.read(SPEECH_SAMPLING_RATE)))
        yield str(wav_path)


@dataclass(frozen=True)
class CommandTranscriber:
    template: CommandTemplate
    timeout: float

    @property
    def identity(self) -> object:
        return self.template.identity

    def __call__(self, clips: Sequence[Clip]) -> list[str | ItemError]:
        return create_batch_function(self._transcribe_clip)(clips)

    def _transcribe_clip(self, clip: Clip) -> str:
        template = self.template
        with _materialize_clip(clip, force_wav=template.has_placeholder("wav")) as path:
            argv = template.substitute_placeholders({"audio": path, "wav": path})
            if not template.has_placeholder("audio") and not template.has_placeholder("wav"):
                argv.append(path)
            try:
                process = subprocess.run(
                    argv,
                    cwd=template.working_directory,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                    timeout=self.timeout,
                )
            except subprocess.TimeoutExpired as error:
                raise ItemError(f"{clip.name}: the command took over {self.timeout:g} s (see --timeout)") from error
            except OSError as error:
                raise PifaError(f"{argv[0]}: cannot be run ({error.strerror}).") from error
        if process.returncode:
            last_line = process.stderr.strip().rpartition("\n")[2][:200]
            raise ItemError(f"{clip.name}: the command exited with status {process.returncode} ({last_line})")
        return " ".join(process.stdout.split())


@dataclass(frozen=True)
class FunctionTranscriber:
    function: Callable[[str], str]

    @property
    def identity(self) -> object:
        if isinstance(self.function, FunctionReference):
            return FunctionState(self.function.function, self.function.name)
        return FunctionState(self.function)

    def __call__(self, clips: Sequence[Clip]) -> list[str | ItemError]:
        return create_batch_function(self._transcribe_clip)(clips)

    def _transcribe_clip(self, clip: Clip) -> str:
        with _materialize_clip(clip) as path:
            try:
                text = self.function(path)
            except Exception as error:
                raise ItemError(f"{clip.name}: the function raised {error!r}") from error
        if not isinstance(text, str):
            raise ItemError(f"{clip.name}: the function returned {type(text).__name__}, not str")
        return text
