"""Execution of an experiment's mixing, training and decoding steps, each cached in the run directory."""

import json
import traceback
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path

import polars as pl

from pifa.audio.manifest import build_failure_notes
from pifa.audio.mixing import REVISION, Mixer
from pifa.errors import PifaError
from pifa.experiments.datasets import Dataset
from pifa.experiments.store import RunStore
from pifa.fingerprint import Content, compute_fingerprint
from pifa.io.joining.hypotheses import create_missing_hypotheses_note
from pifa.io.joining.systems import concatenate_tables
from pifa.io.reading.inputs import Input
from pifa.io.reading.source import read_source
from pifa.io.tables.columns import find_present_columns, rename_conflicting_columns
from pifa.io.write import write_bytes
from pifa.notes import Note
from pifa.parallel import Workers, track_progress
from pifa.recognizers import Recognizer
from pifa.schemas import StepRow, build_frame

_MIXER_INPUT_COLUMNS = ("id", "audio", "offset", "duration", "audio_channel", "ref", "speaker")


@dataclass(frozen=True)
class Step:
    """A training step if `test_condition` is None, and otherwise a decoding step."""

    train_condition: str
    run_number: int
    test_condition: str | None
    key: str
    data_key: str
    model_key: str

    def __str__(self) -> str:
        description = f"training {self.train_condition}, run {self.run_number}"
        return description if self.is_training else f"{description}, on the test {self.test_condition}"

    @property
    def is_training(self) -> bool:
        return self.test_condition is None

    def get_output_path(self, store: RunStore) -> Path:
        return store.get_model_marker_path(self.key) if self.is_training else store.get_hypotheses_path(self.key)

    def is_complete(self, store: RunStore) -> bool:
        return self.get_output_path(store).exists()


type StepAction = Callable[[Recognizer, RunStore, Step], None]


@dataclass(frozen=True)
class Runner:
    datasets: Sequence[Dataset]
    mixer: Mixer
    recognizer: Recognizer
    run_count: int
    store: RunStore
    workers: Workers

    @cached_property
    def _data_keys(self) -> Mapping[tuple[str, str], str]:
        """Each data set's key, by role and name. Any change to the hashed values invalidates stored runs."""
        noise_signatures = {
            kind: [compute_fingerprint(Content(Path(path))) for path, _ in noise.files] + noise.key_components
            for kind, noise in self.mixer.noises.items()
        }
        keys = {}
        for dataset in self.datasets:
            group_signatures = [
                (
                    dataset.get_row_identities(group),
                    group.condition,
                    [noise_signatures[kind] for kind in group.condition.noise_kinds],
                    *group.condition.key_components,
                )
                for group in dataset.groups
            ]
            keys[dataset.role, dataset.name] = compute_fingerprint(
                REVISION, dataset.role, self.mixer.seed, self.mixer.level_method, group_signatures
            )
        return keys

    @cached_property
    def steps(self) -> list[Step]:
        train_conditions = [dataset.name for dataset in self.datasets if dataset.role == "train"]
        test_conditions = [dataset.name for dataset in self.datasets if dataset.role == "test"]
        trainer_key, decoder_key = map(compute_fingerprint, self.recognizer.identities)
        steps = []
        for train_condition, run_number in product(train_conditions, range(1, self.run_count + 1)):
            train_data_key = self._data_keys["train", train_condition]
            model_key = compute_fingerprint(trainer_key, train_data_key, run_number)
            training_step = Step(
                train_condition, run_number, None, key=model_key, data_key=train_data_key, model_key=model_key
            )
            steps.append(training_step)
            for test_condition in test_conditions:
                test_data_key = self._data_keys["test", test_condition]
                key = compute_fingerprint(model_key, decoder_key, test_data_key)
                steps.append(replace(training_step, test_condition=test_condition, key=key, data_key=test_data_key))
        return steps

    def build_step_table(self) -> pl.DataFrame:
        """Return a `StepRow` for each step, with its completion status and, for mixing, its output size in bytes."""
        rows = [
            StepRow(
                step="mix",
                train=dataset.name if dataset.role == "train" else None,
                test=dataset.name if dataset.role == "test" else None,
                done=self._is_mixed(dataset),
                utterances=dataset.rows.height,
                seconds=float(dataset.rows["duration"].sum()),
                bytes=dataset.estimate_mixed_size(),
                path=f"data/{self._data_keys[dataset.role, dataset.name]}",
            )
            for dataset in self.datasets
        ]
        rows += [
            StepRow(
                step="train" if step.is_training else "decode",
                train=step.train_condition,
                test=step.test_condition,
                run=step.run_number,
                done=step.is_complete(self.store),
                path=step.get_output_path(self.store).relative_to(self.store.directory).as_posix(),
            )
            for step in self.steps
        ]
        return build_frame(StepRow, rows)

    def _get_data_directory(self, dataset: Dataset) -> Path:
        return self.store.get_data_directory(self._data_keys[dataset.role, dataset.name])

    def _is_mixed(self, dataset: Dataset) -> bool:
        """Return whether the manifest of `dataset` exists, and its audio too if an incomplete step requires it."""
        data_directory = self._get_data_directory(dataset)
        if not (data_directory / "manifest.csv").exists():
            return False
        data_key = self._data_keys[dataset.role, dataset.name]
        is_required = any(step.data_key == data_key and not step.is_complete(self.store) for step in self.steps)
        return not is_required or all(Path(path).exists() for path in _read_manifest(data_directory)["audio"])

    def run(self) -> tuple[list[str], list[Note]]:
        """Run the incomplete steps. Return a message for each failed step, and notes on the clips that failed."""
        self.store.write_marker()
        notes = [note for dataset in self.datasets for note in self._mix_dataset(dataset)]
        failures = self._run_steps(_train_model, [step for step in self.steps if step.is_training], "Training")
        decoding_steps = [
            step
            for step in self.steps
            if not step.is_training and self.store.get_model_marker_path(step.model_key).exists()
        ]
        failures += self._run_steps(_decode_test_set, decoding_steps, "Decoding")
        return failures, notes

    def _mix_dataset(self, dataset: Dataset) -> list[Note]:
        """Mix `dataset` unless it is cached, and return notes on the clips that are missing from its manifest."""
        data_directory = self._get_data_directory(dataset)
        if not self._is_mixed(dataset):
            groups = []
            for group in dataset.groups:
                rows = group.rows.select(
                    *find_present_columns(group.rows, *_MIXER_INPUT_COLUMNS), part=pl.lit(dataset.role)
                )
                groups.append(replace(group, rows=rows))
            replace(self.mixer, label=f"Mixing {dataset.role} {dataset.name}").mix_groups(groups, data_directory)
        missing_rows = dataset.rows.join(_read_manifest(data_directory), on="id", how="anti")
        failures = missing_rows.select("id", cause=pl.lit("it is silent, or cannot be read in full"))
        return build_failure_notes(failures, t"are not in the {dataset.role:public} condition {dataset.name:public}")

    def _run_steps(self, action: StepAction, steps: Sequence[Step], progress_label: str) -> list[str]:
        """Apply `action` once for each key of the incomplete `steps`, and return a message for each failure."""
        pending_steps = list({step.key: step for step in steps if not step.is_complete(self.store)}.values())
        outcomes = self.workers.map_unordered(partial(_run_step, action, self.recognizer, self.store), pending_steps)
        return [
            f"{pending_steps[index]}: {error_message} (log: {self.store.get_log_path(pending_steps[index].key)})"
            for index, error_message in sorted(track_progress(outcomes, progress_label, len(pending_steps)))
            if error_message
        ]

    def collect_results(self) -> tuple[pl.DataFrame | None, list[Note]]:
        """Return the utterances of the completed decoding steps, with metadata and hypotheses, and any notes."""
        test_tables = {}
        notes = []
        for dataset in self.datasets:
            if dataset.role != "test":
                continue
            manifest = _read_manifest(self._get_data_directory(dataset)).drop("source", "ref", "speaker", strict=False)
            metadata = dataset.rows.select(pl.exclude("offset", "audio_channel", "audio", "duration"))
            metadata, rename_notes = rename_conflicting_columns(metadata, set(manifest.columns) - {"id"})
            notes += rename_notes
            test_tables[dataset.name] = metadata.join(manifest, on="id", maintain_order="left")
        cell_tables = []
        for step in self.steps:
            if step.test_condition is None or not step.is_complete(self.store):
                continue
            table = test_tables[step.test_condition]
            hypothesis_by_id = json.loads(step.get_output_path(self.store).read_bytes())
            hypotheses = [hypothesis_by_id.get(utterance_id) for utterance_id in table["id"]]
            table = table.with_columns(
                hyp=pl.Series(hypotheses, dtype=pl.String),
                train=pl.lit(step.train_condition),
                test=pl.lit(step.test_condition),
                run=pl.lit(str(step.run_number)),
            )
            if (missing_ids := table.filter(pl.col("hyp").is_null())["id"]).len():
                notes.append(create_missing_hypotheses_note(f"The model from {step},", missing_ids))
            cell_tables.append(table)
        return concatenate_tables(cell_tables) if cell_tables else None, notes


def _read_manifest(data_directory: Path) -> pl.DataFrame:
    return read_source(Input(data_directory / "manifest.csv", encoding="utf-8"), "ref").table


def _run_step(action: StepAction, recognizer: Recognizer, store: RunStore, step: Step) -> str | None:
    """Apply `action` to `step`. If it raises, log the exception and return the first line of its message."""
    log_path = store.get_log_path(step.key)
    write_bytes(log_path, f"{step}\n")
    try:
        action(recognizer, store, step)
    except Exception as error:
        with log_path.open("a", encoding="utf-8") as log_file:
            log_file.write(f"{error}\n" if isinstance(error, PifaError) else traceback.format_exc())
        return str(error).partition("\n")[0][:300].rstrip(".") or repr(error)
    return None


def _train_model(recognizer: Recognizer, store: RunStore, step: Step) -> None:
    marker_path = store.get_model_marker_path(step.key)
    # The directory is never renamed, because recipes store absolute paths. It is unique to this attempt, because
    # the workers of a killed run may still be writing to theirs.
    model_directory = marker_path.with_name(uuid.uuid4().hex[:8])
    model_directory.mkdir(parents=True)
    manifest = _read_manifest(store.get_data_directory(step.data_key))
    seed = int(step.key[:7], 16)
    recognizer.train(manifest, model_directory, seed, store.get_log_path(step.key))
    write_bytes(marker_path, model_directory.name)


def _decode_test_set(recognizer: Recognizer, store: RunStore, step: Step) -> None:
    manifest = _read_manifest(store.get_data_directory(step.data_key))
    marker_path = store.get_model_marker_path(step.model_key)
    model_directory = marker_path.with_name(marker_path.read_text())
    hypotheses = recognizer.decode(manifest, model_directory, store.get_log_path(step.key))
    hypothesis_by_id = dict(zip(manifest["id"], hypotheses, strict=True))
    write_bytes(store.get_hypotheses_path(step.key), json.dumps(hypothesis_by_id, ensure_ascii=False))
