"""Rendering of a whole manifest under one or more conditions."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from pifa.audio.conditions import CLEAN, Condition, Shares
from pifa.audio.files import Clip
from pifa.audio.level import LevelMethod
from pifa.audio.manifest import build_clips, read_durations, split_failures
from pifa.audio.mix import MixResult, MixTask, render_mixture
from pifa.audio.noise import WHITE, Noise, NoiseSplit
from pifa.errors import ItemError, PifaError
from pifa.fingerprint import FileSignature, compute_fingerprint
from pifa.formatting import format_choices
from pifa.io.formats.audio import MIX_CACHE_NAME
from pifa.io.tables.columns import MEASUREMENT_COLUMNS, find_present_columns
from pifa.io.tables.ids import extract_file_stems
from pifa.io.write import lock_directory, write_table
from pifa.parallel import Workers
from pifa.result_cache import ResultCache, create_batch_function

# In the cache key of every mixed clip: increment it when the mixed audio changes.
REVISION = 1
# The columns that mixing writes or invalidates.
OVERWRITTEN_COLUMNS = {
    "source",
    "noise",
    "snr_achieved",
    "gain",
    "noise_file",
    "noise_offset",
    *MEASUREMENT_COLUMNS,
} - {"duration"}
_RESULT_SCHEMA = dict.fromkeys(("duration", "snr", "snr_achieved", "gain", "noise_offset"), float) | {"noise_file": str}
_BATCH_SIZE = 32

type LabelValue = str | int | float


@dataclass(frozen=True)
class ConditionGroup:
    """Manifest `rows` to render under `condition`. `labels` are constant columns to add to them."""

    rows: pl.DataFrame
    condition: Condition
    labels: Mapping[str, LabelValue] = field(default_factory=dict)


def open_noises(
    paths: Mapping[str, Path], conditions: Sequence[Condition], splits: set[NoiseSplit], workers: Workers
) -> dict[str, Noise]:
    """Return the validated `Noise` of each kind that `conditions` use."""
    noises = {}
    for kind in dict.fromkeys(kind for condition in conditions for kind in condition.noise_kinds):
        if kind not in paths and kind != WHITE:
            raise PifaError(f"No path was specified for the noise {kind!r}. {format_choices(kind, [*paths, WHITE])}")
        noises[kind] = Noise.from_path(paths[kind], splits, workers) if kind in paths else Noise()
    return noises


@dataclass(frozen=True)
class Mixer:
    noises: Mapping[str, Noise]
    level_method: LevelMethod
    seed: int
    workers: Workers
    allow_commands: bool = False
    label: str = "Mixing"  # of the progress bar

    def mix_groups(
        self,
        groups: Sequence[ConditionGroup],
        output_directory: Path,
        rename_columns: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Render every row of `groups`, and return the manifest and the `id` and `cause` of each failure.

        Args:
            groups: The rows and their conditions. The column `part` specifies each row's noise split.
            output_directory: Receives `audio/` and `manifest.csv`. Up-to-date audio in it is reused.
            rename_columns: Applied to the written manifest, but not to the returned one.
        """
        group_seeds = [self._compute_seeds(group) for group in groups]
        table = _concatenate_groups([self._label_rows(group, seeds) for group, seeds in zip(groups, group_seeds)])
        clips = build_clips(table, self.allow_commands)
        _check_output_directory(output_directory, clips, self.noises)
        conditions = [group.condition for group in groups for _ in range(group.rows.height)]
        tasks = self._build_tasks(table, clips, conditions, pl.concat(group_seeds), output_directory)
        keys = self._compute_task_keys(tasks)
        with lock_directory(output_directory):
            result_by_key = self._run_tasks(dict(zip(keys, tasks)), output_directory)
            table = table.with_columns(audio=pl.Series([str(task.output_path) for task in tasks]))
            table, results, failures = split_failures(table, [result_by_key[key] for key in keys])
            table = table.drop("part", "offset", "audio_channel", strict=False)
            result_columns = pl.DataFrame(results, schema=_RESULT_SCHEMA)
            table = table.with_columns(column for column in result_columns if column.count())
            leading_columns = find_present_columns(table, "id", "source", "audio", "ref", "speaker")
            table = table.select(*leading_columns, pl.exclude(leading_columns))
            write_table(rename_columns(table), output_directory / "manifest.csv")
        return table, failures

    def _compute_seeds(self, group: ConditionGroup) -> pl.Series:
        """Return a 63-bit seed for each row, from `seed`, the row's id and the condition's name."""
        condition_name = str(group.condition)
        keys = [compute_fingerprint(self.seed, utterance_id, condition_name) for utterance_id in group.rows["id"]]
        return pl.Series("seed", [int(key, 16) >> 33 for key in keys], pl.Int64)

    def _label_rows(self, group: ConditionGroup, seeds: pl.Series) -> pl.DataFrame:
        """Return `group.rows` with `group.labels`, and each row's noise kind in the column `noise`."""
        shares = group.condition.shares
        kinds = list(shares) if group.condition.noise_kinds else [CLEAN]
        noise_column = self._allocate_noise_kinds(group.rows, shares, seeds) if len(kinds) > 1 else pl.lit(kinds[0])
        label_columns = {name: pl.lit(value) for name, value in group.labels.items()}
        return group.rows.with_columns(noise=noise_column, **label_columns)

    def _allocate_noise_kinds(self, rows: pl.DataFrame, shares: Shares, seeds: pl.Series) -> pl.Series:
        """Assign each row, in order of speaker and seed, to the kind with the largest duration deficit in `shares`."""
        clip_seconds = read_durations(build_clips(rows, self.allow_commands), self.workers)
        row_order = rows.select(pl.arg_sort_by(*find_present_columns(rows, "speaker"), seeds)).to_series()
        target_shares = np.array(list(shares.values()))
        deficits = np.zeros(len(shares))
        kind_indices = [0] * rows.height
        for row_index in row_order:
            deficits += target_shares * clip_seconds[row_index]
            kind_index = kind_indices[row_index] = int(deficits.argmax())
            deficits[kind_index] -= clip_seconds[row_index]
        return pl.Series(list(shares)).gather(kind_indices)

    def _build_tasks(
        self,
        table: pl.DataFrame,
        clips: Sequence[Clip],
        conditions: Sequence[Condition],
        seeds: pl.Series,
        output_directory: Path,
    ) -> list[MixTask]:
        """Return a task for each row of `table`. `clips`, `conditions` and `seeds` have one element per row."""
        talkers: Sequence[Clip | None] = [None] * len(clips)
        if any(impairment.name == "talker" for condition in conditions for impairment in condition.impairments):
            talkers = [clips[row_index] for row_index in _select_talker_rows(table, seeds)]
        audio_directory = output_directory.absolute() / "audio"
        return [
            MixTask(
                clip=clip,
                noise=self.noises.get(noise_kind),
                noise_split=noise_split,
                condition=condition,
                talker=talker,
                level_method=self.level_method,
                seed=seed,
                output_path=audio_directory / file_name,
            )
            for clip, noise_kind, noise_split, condition, talker, seed, file_name in zip(
                clips, table["noise"], table["part"], conditions, talkers, seeds, _build_file_names(table["id"])
            )
        ]

    def _compute_task_keys(self, tasks: Sequence[MixTask]) -> list[str]:
        noise_keys = {
            noise: compute_fingerprint(noise, noise and noise.key_components) for noise in (*self.noises.values(), None)
        }
        return [
            compute_fingerprint(
                REVISION,
                task.clip.identity,
                task.talker and task.talker.identity,
                noise_keys[task.noise],
                task.noise_split,
                task.level_method,
                task.seed,
            )
            + compute_fingerprint(task.condition, task.condition.key_components, task.output_path.name)
            for task in tasks
        ]

    def _run_tasks(self, tasks: dict[str, MixTask], output_directory: Path) -> dict[str, MixResult | ItemError]:
        """Render the `tasks` that are not cached, delete stale audio, and return each key's result or ItemError."""
        # An existing manifest would describe audio that is about to be overwritten.
        if any(task.clip.is_command or FileSignature(task.clip.path).read_state() for task in tasks.values()):
            (output_directory / "manifest.csv").unlink(missing_ok=True)
        result_cache = ResultCache[MixResult](output_directory / MIX_CACHE_NAME, self.workers, self.label)
        results = result_cache.get_or_compute(
            create_batch_function(render_mixture),
            tasks,
            _BATCH_SIZE,
            # Only the tempo change holds the GIL.
            "threads" if all(task.condition.tempo == 1 for task in tasks.values()) else "processes",
            is_result_valid=lambda task, result: (
                tuple(result["stamp"] or ()) == FileSignature(task.output_path).read_state()
            ),
        )
        if current_names := {task.output_path.name for key, task in tasks.items() if isinstance(results[key], dict)}:
            _delete_stale_audio(output_directory, current_names, result_cache)
        return results


def _concatenate_groups(group_tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate the tables and add `source`. If any id is duplicated, suffix every id with its group's number."""
    table = pl.concat(group_tables, how="diagonal_relaxed")
    table = table.with_columns(source=pl.coalesce(find_present_columns(table, "source", "id")))
    if not table["id"].is_duplicated().any():
        return table
    suffixes = [f"_{number}" for number, rows in enumerate(group_tables, 1) for _ in range(rows.height)]
    return table.with_columns(id=pl.col("id") + pl.Series(suffixes))


def _select_talker_rows(table: pl.DataFrame, seeds: pl.Series) -> list[int]:
    """Return for each row the index of a row with another `speaker`, or with another `source` if no speaker differs."""
    for column in find_present_columns(table, "speaker", "source"):
        speaker_codes = table[column].fill_null("").rank("dense").to_numpy()
        if speaker_codes.max() > 1:
            order = np.argsort(speaker_codes, kind="stable")
            starts, ends = (np.searchsorted(speaker_codes[order], speaker_codes, side) for side in ("left", "right"))
            offsets = seeds.to_numpy() % (table.height - (ends - starts))
            return list(order[(ends + offsets) % table.height])
    raise PifaError("The talker impairment requires at least 2 clips, and the data has only 1.")


def _build_file_names(ids: pl.Series) -> list[str]:
    """Return a WAV name for each id: the id itself if it is portable, so that other tools' outputs join on it."""
    stems = [re.sub(r"[^\w.@+-]|^[.-]", "_", stem[-120:]) for stem in extract_file_stems(ids)]
    stem_counts = Counter(stem.casefold() for stem in stems)
    return [
        f"{stem}.wav" if stem_counts[stem.casefold()] == 1 else f"{stem}-{compute_fingerprint(utterance_id)[:8]}.wav"
        for stem, utterance_id in zip(stems, ids)
    ]


def _check_output_directory(output_directory: Path, clips: Sequence[Clip], noises: Mapping[str, Noise]) -> None:
    """Raise a PifaError if mixing into `output_directory` could overwrite an input, or a file of the user's."""
    if output_directory.is_file():
        raise PifaError(f"{output_directory}: is a file. Specify a directory for the mixed audio.")
    has_cache = (output_directory / MIX_CACHE_NAME).exists()
    if not has_cache and ((output_directory / "manifest.csv").exists() or any(output_directory.glob("audio/*"))):
        raise PifaError(
            f"{output_directory}: contains a manifest or audio that pifa did not mix. Choose another directory."
        )
    input_paths = [clip.path for clip in clips if not clip.is_command]
    input_paths += [path for noise in noises.values() for path, _ in noise.files]
    input_directories = {path.rpartition("/")[0] for path in input_paths}
    if (output_directory / "audio").resolve() in {Path(directory).resolve() for directory in input_directories}:
        raise PifaError(
            f"{output_directory}: contains the input audio, which would be overwritten. Choose another directory."
        )


def _delete_stale_audio(output_directory: Path, current_names: set[str], result_cache: ResultCache[MixResult]) -> None:
    """Delete the WAV files outside `current_names` that an earlier run wrote and that are unmodified since."""
    if stale_paths := [path for path in output_directory.glob("audio/*.wav") if path.name not in current_names]:
        cached_signatures = {tuple(result["stamp"] or ()) for result in result_cache.load_all_results()}
        for path in stale_paths:
            if FileSignature(path).read_state() in cached_signatures:
                path.unlink()
