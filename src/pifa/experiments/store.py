"""The run directory. Each artefact is named by a hash of its inputs, and is either complete or absent."""

import json
from dataclasses import dataclass
from pathlib import Path

from pifa.errors import PifaError
from pifa.io.reading.source import RUN_MARKER, RUN_RESULTS
from pifa.io.write import write_bytes

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunStore:
    directory: Path

    @property
    def _marker_path(self) -> Path:
        return self.directory / RUN_MARKER

    def validate_directory(self) -> None:
        """Raise a PifaError unless `directory` is absent, empty, or a run directory of `FORMAT_VERSION`."""
        if not self._marker_path.is_file():
            if self.directory.is_file() or any(path.suffix != ".part" for path in self.directory.glob("*")):
                raise PifaError(f"{self.directory}: is neither empty nor a run directory. Choose another --out.")
            return
        try:
            version = json.loads(self._marker_path.read_bytes())["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise PifaError(f'{self._marker_path}: is corrupt. Expected {{"format": {FORMAT_VERSION}}}.') from error
        if version != FORMAT_VERSION:
            raise PifaError(
                f"{self.directory}: has format {version}, and this pifa reads {FORMAT_VERSION}. Upgrade pifa."
            )

    def write_marker(self) -> None:
        write_bytes(self._marker_path, json.dumps({"format": FORMAT_VERSION}))

    def get_data_directory(self, key: str) -> Path:
        return self.directory / "data" / key

    def get_model_marker_path(self, key: str) -> Path:
        """Return the path of the file that contains the name of the trained model's directory, which is its sibling."""
        return self.directory / "models" / key / "done"

    def get_hypotheses_path(self, key: str) -> Path:
        return self.directory / "hypotheses" / f"{key}.json"

    def get_log_path(self, key: str) -> Path:
        return self.directory / "logs" / f"{key}.log"

    @property
    def results_path(self) -> Path:
        return self.directory / RUN_RESULTS
