"""A recogniser that runs user-supplied training and decoding commands, such as a toolkit's recipe."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from pifa.errors import PifaError
from pifa.fingerprint import PathState
from pifa.io.formats import kaldi
from pifa.io.reading.inputs import Input
from pifa.io.reading.source import read_source
from pifa.io.tables.ids import normalize_join_keys
from pifa.recognizers.external import CommandTemplate

_DATA_PLACEHOLDERS = ("manifest", "jsonl", "data")
PLACEHOLDERS = (*_DATA_PLACEHOLDERS, "model", "seed", "out")


@dataclass(frozen=True)
class CommandRecognizer:
    train_command: CommandTemplate
    decode_command: CommandTemplate
    dependencies: Sequence[Path]

    @property
    def identities(self) -> tuple[object, object]:
        dependency_states = list(map(PathState, self.dependencies))
        return ("command", self.train_command.identity, dependency_states), self.decode_command.identity

    def check(self, references: pl.Series) -> None:
        for path in self.dependencies:
            if not path.exists():
                raise PifaError(f"command.depends: {path}: no such file or directory.")
        for template, output_placeholder in ((self.train_command, "model"), (self.decode_command, "out")):
            has_data_placeholder = any(map(template.has_placeholder, _DATA_PLACEHOLDERS))
            if not template.has_placeholder(output_placeholder) or not has_data_placeholder:
                raise PifaError(
                    f"The command {' '.join(template.arguments)!r} requires the placeholder {{{output_placeholder}}}, "
                    "and one of {manifest}, {jsonl} or {data}."
                )

    def train(self, manifest: pl.DataFrame, model: Path, seed: int, log: Path) -> None:
        data_directory = model.with_name(f"{model.name}-data")
        _run_command(
            self.train_command, kaldi.assign_sortable_ids(manifest), data_directory, log, model=model, seed=seed
        )

    def decode(self, manifest: pl.DataFrame, model: Path, log: Path) -> list[str | None]:
        kaldi_manifest = kaldi.assign_sortable_ids(manifest)
        with TemporaryDirectory(dir=model.parent) as temporary_directory:
            data_directory = Path(temporary_directory, "data")
            output_path = Path(temporary_directory, "text")
            _run_command(self.decode_command, kaldi_manifest, data_directory, log, model=model, out=output_path, seed=0)
            hypotheses = read_source(Input(output_path), "hyp").table
        if not {"id", "hyp"} <= set(hypotheses.columns) or hypotheses["id"].is_duplicated().any():
            raise PifaError("The decoding command must write one line of 'ID words' for each utterance to {out}.")
        for key_column in ("id", "audio"):  # NeMo identifies its output by the audio path
            input_ids, output_ids = normalize_join_keys(kaldi_manifest[key_column], hypotheses["id"])
            hypothesis_by_id = dict(zip(output_ids, hypotheses["hyp"].fill_null("")))
            if input_ids.is_in(output_ids.implode()).any():
                return [hypothesis_by_id.get(utterance_id) for utterance_id in input_ids]
        raise PifaError(f"The decoding command's output ids, such as {hypotheses['id'][0]!r}, match no input id.")


def _run_command(
    template: CommandTemplate,
    manifest: pl.DataFrame,
    data_directory: Path,
    log_path: Path,
    **placeholder_values: object,
) -> None:
    """Write `manifest` to `data_directory` in the Kaldi, CSV and NeMo formats, and run `template`."""
    kaldi_directory = data_directory / "kaldi"
    csv_path = data_directory / "manifest.csv"
    jsonl_path = data_directory / "manifest.jsonl"
    kaldi.write_data_directory(manifest, kaldi_directory)
    manifest.write_csv(csv_path)
    manifest.select("id", "duration", audio_filepath="audio", text="ref").write_ndjson(jsonl_path)
    placeholder_values |= {"manifest": csv_path, "jsonl": jsonl_path, "data": kaldi_directory}
    argv = template.substitute_placeholders(placeholder_values)
    with log_path.open("ab") as log_file:
        process = subprocess.run(
            argv, cwd=template.working_directory, stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file
        )
    if process.returncode:
        raise PifaError(f"The command exited with status {process.returncode}.")
