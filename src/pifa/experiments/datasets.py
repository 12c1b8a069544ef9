"""Selection of the utterances for each condition of a plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from pifa.audio.files import AudioInfo, Clip
from pifa.audio.manifest import map_clips
from pifa.audio.mixing import ConditionGroup
from pifa.errors import PifaError
from pifa.experiments.plan import RowFilter, SplitConfig
from pifa.fingerprint import compute_fingerprint
from pifa.formatting import format_count, quote_items
from pifa.io.tables.columns import find_present_columns
from pifa.parallel import Workers

_WAV_HEADER_BYTES = 44
_BYTES_PER_SAMPLE = 2

type RowSelector = Callable[[pl.DataFrame, RowFilter | None], pl.DataFrame]


class ClipInfo(NamedTuple):
    wav_size: int  # in bytes, as 16-bit mono
    content_fingerprint: str  # independent of the path


@dataclass(frozen=True)
class SplitData:
    """The utterances of `[train]` or `[test]`, with each clip's `duration`. `clip_infos` is keyed by id and audio."""

    table: pl.DataFrame
    clip_infos: Mapping[tuple[str, str], ClipInfo]

    @classmethod
    def from_clips(
        cls, table: pl.DataFrame, clips: Sequence[Clip], audio_infos: Sequence[AudioInfo], workers: Workers
    ) -> SplitData:
        """Hash the audio of `table`. `clips` and `audio_infos` have one element per row."""
        recordings = {clip.path: Clip(clip.path, allow_commands=clip.allow_commands) for clip in clips}
        fingerprints = map_clips(Clip.compute_recording_fingerprint, list(recordings.values()), workers)
        fingerprint_by_path = dict(zip(recordings, fingerprints))
        clip_infos = {
            key: ClipInfo(
                _BYTES_PER_SAMPLE * audio_info.frame_count + _WAV_HEADER_BYTES,
                compute_fingerprint(fingerprint_by_path[clip.path], clip.offset, clip.duration, clip.channel),
            )
            for key, clip, audio_info in zip(table.select("id", "audio").rows(), clips, audio_infos)
        }
        durations = [frame_count / sampling_rate for frame_count, sampling_rate in audio_infos]
        return cls(table.with_columns(duration=pl.Series(durations)), clip_infos)

    def get_clip_infos(self, rows: pl.DataFrame) -> list[ClipInfo]:
        return [self.clip_infos[key] for key in rows.select("id", "audio").rows()]


@dataclass(frozen=True)
class Dataset:
    """The data of the condition `name`, with one group for each component of a blend. `role` is train or test."""

    role: str
    name: str
    groups: list[ConditionGroup]
    split_data: SplitData

    @property
    def rows(self) -> pl.DataFrame:
        return pl.concat(group.rows for group in self.groups)

    def estimate_mixed_size(self) -> int:
        """Return the total size of the mixed audio, in bytes."""
        return sum(
            int(sum(info.wav_size for info in self.split_data.get_clip_infos(group.rows)) / group.condition.tempo)
            for group in self.groups
        )

    def get_row_identities(self, group: ConditionGroup) -> list[tuple[object, ...]]:
        """Return the cache key component of each row of `group`."""
        rows = group.rows.select(find_present_columns(group.rows, "id", "ref", "speaker")).rows()
        return [(*row, info.content_fingerprint) for row, info in zip(rows, self.split_data.get_clip_infos(group.rows))]


def build_datasets(
    role: str, split: SplitConfig, split_data: SplitData, select_rows: RowSelector, seed: int
) -> list[Dataset]:
    """Return a data set for each condition of `split`.

    Args:
        role: `train` or `test`. Training conditions are truncated to the total duration of the shortest one.
        split: The plan's table for `role`.
        split_data: The utterances of `split`.
        select_rows: Applies a condition's `where` to a table.
        seed: Determines which utterances a truncated condition retains.
    """
    table = _shuffle_rows(split_data.table, seed)
    eligible_rows = {}
    for name, config in split.conditions.items():
        try:
            eligible_rows[name] = select_rows(table, config.where)
        except PifaError as error:
            raise PifaError(f"{role}.conditions.{name}: {error}") from error
    eligible_seconds = {name: float(rows["duration"].sum()) for name, rows in eligible_rows.items()}
    datasets = []
    for name in split.conditions:
        shares = split.get_component_shares(name)
        limiting_names = split.conditions if role == "train" else shares
        target_seconds = min(eligible_seconds[limiting_name] for limiting_name in limiting_names)
        groups = [
            ConditionGroup(rows.sort("id"), split.conditions[component].acoustic_condition)
            for component, rows in _allocate_rows(shares, eligible_rows, target_seconds).items()
            if rows.height
        ]
        if not groups:
            raise PifaError(f"{role}.conditions.{name}: has no data after the durations are equalised.")
        datasets.append(Dataset(role, name, groups, split_data))
    return datasets


def _shuffle_rows(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Sort by a hash of `seed` and `id`, then interleave the speakers, so that any prefix has the most speakers."""
    id_hashes = pl.Series([compute_fingerprint(seed, utterance_id) for utterance_id in table["id"]])
    table = table[id_hashes.arg_sort()]
    if "speaker" not in table.columns:
        return table
    return table.sort(pl.int_range(pl.len()).over("speaker"), maintain_order=True)


def _allocate_rows(
    shares: Mapping[str, float], eligible_rows: Mapping[str, pl.DataFrame], target_seconds: float
) -> dict[str, pl.DataFrame]:
    """Return disjoint rows for each component in `shares`, starting with the one with the fewest eligible rows."""
    allocations: dict[str, pl.DataFrame] = {}
    deficit_seconds = 0.0
    for component in sorted(shares, key=lambda name: eligible_rows[name].height):
        available_rows = eligible_rows[component]
        for allocated_rows in allocations.values():
            available_rows = available_rows.join(allocated_rows, on="id", how="anti", maintain_order="left")
        deficit_seconds += shares[component] * target_seconds
        clip_midpoint = pl.col("duration").cum_sum() - pl.col("duration") / 2
        allocations[component] = available_rows.filter(clip_midpoint < deficit_seconds)
        deficit_seconds -= float(allocations[component]["duration"].sum())
    return allocations


def _select_identifying_columns(dataset: Dataset) -> pl.DataFrame:
    """Return the `id`, any `speaker`, and the `content` fingerprint of each row."""
    rows = dataset.rows
    fingerprints = [info.content_fingerprint for info in dataset.split_data.get_clip_infos(rows)]
    return rows.select(*find_present_columns(rows, "id", "speaker"), content=pl.Series(fingerprints))


def check_train_test_disjoint(datasets: list[Dataset]) -> None:
    """Raise a PifaError if the training and test data share a speaker or a clip, or if a speaker is unknown."""
    train_rows = pl.concat(_select_identifying_columns(dataset) for dataset in datasets if dataset.role == "train")
    test_rows = pl.concat(_select_identifying_columns(dataset) for dataset in datasets if dataset.role == "test")
    override_hint = "or set allow_shared_speakers = true."
    if not all("speaker" in rows.columns and not rows["speaker"].has_nulls() for rows in (train_rows, test_rows)):
        raise PifaError(
            "Some speakers are unknown, so training and test cannot be checked for shared speakers. Specify "
            f'column = {{ speaker = "NAME" }} or speaker_from under [train] and [test], {override_hint}'
        )
    for key_column, label_column, noun in (("speaker", "speaker", "speaker"), ("content", "id", "clip")):
        shared_rows = train_rows.join(test_rows, on=key_column, how="semi").unique(key_column, maintain_order=True)
        if shared_rows.height:
            raise PifaError(
                f"Training and test share {format_count(shared_rows.height, noun)} "
                f"({quote_items(shared_rows[label_column])}), which would bias every error rate downwards. Make them "
                f"disjoint, {override_hint}"
            )
