"""The clusters of correlated rows in a test set, which are its sampling units: speakers, recordings and prompts."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from pifa.io.tables.columns import find_present_columns, get_utterance_key
from pifa.io.tables.ids import infer_recording_pattern, infer_speaker_pattern
from pifa.notes import Note
from pifa.stats import Floats, Ints
from pifa.stats.codes import count_codes, intersect_codes

ClusterKind = Literal["speaker", "recording", "prompt", "utterance", "word"]
MIN_CLUSTERS = 3
# Prompts are a clustering once this share of the words is in prompts that several speakers read. This excludes an
# occasional repeated "yeah".
_MIN_SHARED_PROMPT_SHARE = 0.05
_MAX_PAIRED_DISTINCT_SHARE = 0.75  # distinct (speaker, prompt) pairs per row, up to which rows count as paired


@dataclass(frozen=True)
class Clustering:
    """A partition of the rows. `codes` holds each row's cluster index, from 0."""

    kind: ClusterKind
    codes: Ints

    @classmethod
    def from_columns(cls, kind: ClusterKind, columns: pl.DataFrame) -> Clustering:
        """Number the clusters in sorted order, so that row order is irrelevant. Null values form one cluster."""
        if columns.width == 1 and columns.dtypes[0] == pl.UInt64:
            return cls(kind, np.unique(columns.to_series().to_numpy(), return_inverse=True)[1])
        names = columns.select(pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator="\0")).to_series()
        return cls(kind, names.cast(pl.Enum(names.unique().sort())).to_physical().to_numpy().astype(np.int64))

    @property
    def cluster_count(self) -> int:
        return count_codes(self.codes)

    def take_rows(self, rows: Ints) -> Clustering:
        return replace(self, codes=self.codes[rows])

    def compute_crossing_share(self, other_codes: Ints, weights: Floats) -> float:
        """Return the share of `weights` in clusters that contain more than one value of `other_codes`."""
        representative_codes = np.zeros(self.codes.max() + 1, other_codes.dtype)
        representative_codes[self.codes] = other_codes
        is_mixed = np.bincount(self.codes, other_codes != representative_codes[self.codes]) > 0
        return float(weights @ is_mixed[self.codes] / max(weights.sum(), 1e-300))


@dataclass(frozen=True)
class Clusterings:
    """The clusterings of a study.

    Attributes:
        sampled: The clusterings that tests treat as random samples; empty if the speakers are unknown. If any of them
            nests the speakers, it is the first.
        speakers: The speakers, or the utterances under `--independent`.
        recording_pair: Set if there are exactly 2 recordings. They are too few to be a sample, but a factor that
            differs only between them cannot be tested.
        has_paired_rows: Whether speakers repeat their prompts, as when the same clips are mixed with several noises.
    """

    sampled: tuple[Clustering, ...] = ()
    speakers: Clustering | None = None
    recording_pair: Clustering | None = None
    has_paired_rows: bool = False

    @classmethod
    def from_table(cls, table: pl.DataFrame, independent: bool, fixed: Collection[str] = ()) -> Clusterings:
        """Detect the clusterings of `table`.

        Args:
            table: A row for each utterance and system.
            independent: Treat each utterance as a cluster, instead of each speaker.
            fixed: The kinds (`recording`, `prompt`) that are fixed effects, and so are not sampled.
        """
        speakers = _cluster_by_speaker(table, independent)
        recordings = None if "recording" in fixed else _cluster_by_recording(table)
        primary = speakers or recordings
        if primary is None:
            return cls()
        sampled = [primary]
        recording_pair = None
        unit_weights = np.ones(table.height)
        if speakers and recordings and recordings.compute_crossing_share(speakers.codes, unit_weights):
            if recordings.cluster_count < MIN_CLUSTERS:
                recording_pair = recordings if recordings.cluster_count == 2 else None
            elif speakers.compute_crossing_share(recordings.codes, unit_weights):
                sampled.append(recordings)
            else:  # speakers are nested in recordings, so the recordings replace them
                sampled = [recordings]
        prompts = _cluster_by_prompt(table)
        if prompts and "prompt" not in fixed and prompts.cluster_count >= MIN_CLUSTERS:
            row_weights = table["length"].fill_null(0).to_numpy() if "length" in table.columns else unit_weights
            if all(
                prompts.compute_crossing_share(clustering.codes, row_weights) >= _MIN_SHARED_PROMPT_SHARE
                for clustering in sampled
            ):
                sampled.append(prompts)
        rows_per_system = table.height / (table["system"].n_unique() if "system" in table.columns else 1)
        distinct_count = count_codes(intersect_codes(primary.codes, prompts.codes)) if prompts else table.height
        return cls(
            tuple(sampled),
            speakers,
            recording_pair,
            has_paired_rows=distinct_count <= _MAX_PAIRED_DISTINCT_SHARE * rows_per_system,
        )

    def __bool__(self) -> bool:
        return bool(self.sampled)

    @property
    def sampled_and_speakers(self) -> tuple[Clustering, ...]:
        """`sampled`, followed by the speakers if recordings replaced them there."""
        if self.speakers is None or any(clustering.kind == self.speakers.kind for clustering in self.sampled):
            return self.sampled
        return (*self.sampled, self.speakers)

    @property
    def codes(self) -> list[Ints]:
        return [clustering.codes for clustering in self.sampled]

    def take_rows(self, rows: Ints) -> Clusterings:
        speakers = self.speakers and self.speakers.take_rows(rows)
        recording_pair = self.recording_pair and self.recording_pair.take_rows(rows)
        sampled = tuple(clustering.take_rows(rows) for clustering in self.sampled)
        return replace(self, sampled=sampled, speakers=speakers, recording_pair=recording_pair)


def build_clustering_notes(table: pl.DataFrame, clusterings: Clusterings, withheld_results: str) -> list[Note]:
    """Return notes on missing or limited clusterings. `withheld_results` names the output that requires speakers."""
    if not clusterings:
        pattern = infer_speaker_pattern(table["id"])
        hint = t"--speaker-from '{pattern}' (which fits these ids)" if pattern else t"--speaker-from REGEX"
        message = (
            t"No speakers are known, so {withheld_results:public} are withheld: give --column speaker=NAME (a call or "
            t"recording will do), {hint}, or --independent if no speaker repeats."
        )
        return [Note("no-speakers", message)]
    notes = []
    has_speakers = "speaker" in table.columns
    if has_speakers and (null_count := table["speaker"].null_count()):
        notes.append(Note("unknown-speakers", t"{null_count:,} rows have no speaker; they count as one speaker."))
    if has_speakers and "recording" not in table.columns and (pattern := infer_recording_pattern(table["speaker"])):
        message = (
            t"The speakers' ids look as if they hold a call. If they do, people in one call are not independent: "
            t"give --recording-from '{pattern}'."
        )
        notes.append(Note("possible-recordings", message))
    if clusterings.recording_pair:
        notes.append(Note("two-recordings", t"There are only two recordings, so the results are about these two."))
    if prompts := next((clustering for clustering in clusterings.sampled if clustering.kind == "prompt"), None):
        message = (
            t"Speakers share sentences, so the {prompts.cluster_count:,} sentences count as a sample too. If "
            t"they are the whole task, as digits or commands are, give --fixed prompt."
        )
        notes.append(Note("shared-sentences", message, "info"))
    return notes


def is_mixed_data(table: pl.DataFrame) -> bool:
    """Return whether `source` was written by `pifa mix` to identify the original clip, and is not a user's column."""
    return {"source", "snr_achieved"} <= set(table.columns)


def _cluster_by_speaker(table: pl.DataFrame, independent: bool) -> Clustering | None:
    if not independent:
        return Clustering.from_columns("speaker", table.select("speaker")) if "speaker" in table.columns else None
    # Mixed copies of a clip, and its results in each cell of a grid, form one cluster.
    key = ["source"] if is_mixed_data(table) else find_present_columns(table, "dataset", "id")
    return Clustering.from_columns("utterance", table.select(key))


def _cluster_by_recording(table: pl.DataFrame) -> Clustering | None:
    if "recording" in table.columns and table["recording"].count():
        # A row with a null recording forms its own cluster.
        id_without_recording = pl.when(pl.col("recording").is_null()).then("id")
        return Clustering.from_columns("recording", table.select("recording", id_without_recording))
    if "audio" in table.columns and not table["audio"].has_nulls():
        clips = table.select("audio", "id")
        if clips["audio"].n_unique() < clips.n_unique():
            return Clustering.from_columns("recording", clips.select("audio"))
    return None


def _cluster_by_prompt(table: pl.DataFrame) -> Clustering | None:
    column_names = find_present_columns(table, "prompt", "ref")
    if is_mixed_data(table):
        column_names.append("source")
    for name in column_names:
        if table[name].count() and (name != "prompt" or table[name].n_unique() >= MIN_CLUSTERS):
            hashes = _hash_prompts(table, name)
            return Clustering.from_columns("prompt", hashes) if hashes.n_unique() < table.height else None
    return None


def _hash_prompts(table: pl.DataFrame, column: str) -> pl.DataFrame:
    """Hash the texts in `column`. Each row with an empty text gets a distinct hash."""
    text = pl.col(column).cast(pl.String).fill_null("")
    hashes = table.select(text.hash()).to_series()
    empty_rows = table.select(text == "").to_series().arg_true()
    if len(empty_rows):
        row_keys = table.select(*get_utterance_key(table), *find_present_columns(table, "system"))[empty_rows]
        hashes = hashes.scatter(empty_rows, row_keys.hash_rows())
    return hashes.to_frame()
