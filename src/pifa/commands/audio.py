"""Options, result class and property measurement for the commands that read audio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import polars as pl

from pifa.audio import vad
from pifa.audio.conditions import CLEAN
from pifa.audio.impairments import IMPAIRMENTS, Impairment
from pifa.audio.level import LevelMethod
from pifa.audio.manifest import VAD_PROPERTIES, build_clips, build_failure_notes, measure_clips, split_failures
from pifa.audio.noise import WHITE
from pifa.commands.option_parsing import ensure_list, expand_path, parse_assignments, parse_named_inputs, parse_names
from pifa.commands.options import Assignments, File, ReadingOptions
from pifa.commands.results import Result
from pifa.errors import ItemError, PifaError
from pifa.formatting import format_count
from pifa.io.tables.values import require_numbers
from pifa.notes import Note
from pifa.parallel import Workers
from pifa.schemas import FailureRow, build_frame
from pifa.scoring.scorer import Scorer

SpeechLevel = Annotated[LevelMethod, "The speech level in an SNR: p56 ignores pauses; file is the whole file's."]
NoiseSources = Annotated[
    File | Sequence[File] | Mapping[str, File] | None, "KIND=PATH of a file or folder, or white. Repeats."
]
ImpairmentSpecs = Annotated[
    Assignments | None,
    f"NAME or NAME=VALUES, mildest first: reverb=0.3,0.6. Of {', '.join(IMPAIRMENTS.built_in)}. Repeats.",
]


class AudioOptions(ReadingOptions, total=False):
    run_pipes: Annotated[bool, "Run the shell commands in a Kaldi wav.scp.", "Reading"]
    scheduler: Annotated[str | None, "The address of a Dask cluster to work on."]


class Manifest(Result):
    """The result of `measure`, `mix` and `transcribe`."""

    _TITLE = "Manifest"

    manifest: pl.DataFrame
    """One row per clip, with the input columns and the added columns."""
    failed: Annotated[pl.DataFrame, FailureRow]


@dataclass(frozen=True)
class Measurements:
    properties: pl.DataFrame
    failures: pl.DataFrame
    notes: list[Note]


def parse_noise_paths(noise: Any) -> tuple[dict[str, Path], list[str]]:
    """Return the path of each recorded noise kind, and the names of all kinds, including white and clean."""
    sources = [(name or Path(source).stem, source) for name, source in parse_named_inputs(noise)]
    kinds = [kind for kind, _ in sources]
    if duplicates := [kind for kind in kinds if kinds.count(kind) > 1]:
        raise PifaError(f"--noise: the kind {duplicates[0]!r} appears more than once. Put its files in one directory.")
    return {kind: expand_path(source) for kind, source in sources if source not in (WHITE, CLEAN)}, kinds


def parse_impairments(impair: Assignments | None) -> dict[str, list[Impairment]]:
    """Return the severities of each impairment, mildest first. A name without values selects the default severities."""
    if isinstance(impair, Mapping):
        bare_names = []
        values_by_name = parse_assignments(impair, "--impair")
    else:
        specs = [str(spec) for spec in ensure_list(impair)]
        bare_names = parse_names([spec for spec in specs if "=" not in spec])
        values_by_name = parse_assignments([spec for spec in specs if "=" in spec], "--impair")
    severities_by_name = {}
    for name in (*bare_names, *values_by_name):
        impairment_class = IMPAIRMENTS.load_entry(name.lower(), "--impair")
        values = values_by_name.get(name) or impairment_class.LADDER
        severities = list(dict.fromkeys(map(impairment_class.parse, values)))
        severities_by_name[name.lower()] = _sort_severities(severities, impairment_class)
    return severities_by_name


def _sort_severities(severities: list[Impairment], impairment_class: type[Impairment]) -> list[Impairment]:
    """Sort numeric severities, mildest first. If any severity is a name, keep the input order."""
    mildest, strongest = impairment_class.LADDER[0], impairment_class.LADDER[-1]
    has_names = any(isinstance(impairment.severity, str) for impairment in severities)
    if has_names or isinstance(mildest, str) or isinstance(strongest, str):
        return severities
    neutral = impairment_class.NEUTRAL
    if neutral is None:
        return sorted(severities, key=lambda impairment: impairment.amount * (strongest - mildest))
    return sorted(severities, key=lambda impairment: abs(impairment.amount - neutral))


def measure_properties(
    table: pl.DataFrame,
    property_names: Sequence[str],
    scorer: Scorer,
    level: LevelMethod = "p56",
    allows_pipes: bool = False,
) -> Measurements:
    """Measure acoustic properties for each row of a manifest.

    Args:
        table: The manifest. Its audio is not read for `speaking_rate` alone if every row has a `duration`.
        property_names: The properties to measure, in the order of the output columns.
        scorer: Supplies the tokenisation for speaking rates, and the workers.
        level: The definition of the speech level.
        allows_pipes: Whether to run the shell commands of a Kaldi wav.scp.
    """
    notes: list[Note] = []
    has_durations = "duration" in table.columns and not table["duration"].has_nulls()
    if set(property_names) == {"speaking_rate"} and has_durations:
        properties = require_numbers(table["duration"], "The speaking rate").to_frame()
        failures = build_frame(FailureRow, [])
    else:
        properties, failures = _measure_from_audio(table, property_names, scorer.workers, level, allows_pipes)
        notes += build_failure_notes(failures, t"their properties are missing")
    if {"speaking_rate", "articulation_rate"} & set(property_names):
        if "ref" not in table.columns:
            raise PifaError("A speaking rate requires a reference column. Specify it with --column ref=NAME.")
        token_counts = scorer.fit_to_texts(table.lazy()).count_tokens(table["ref"])
        if "length" in table.columns:
            token_counts = token_counts.fill_null(table["length"])
        seconds_by_property = {
            "speaking_rate": pl.col("duration"),
            "articulation_rate": pl.col("duration") * (1 - pl.col("pause_share")),
        }
        properties = properties.with_columns(
            pl.when(seconds > 0).then(token_counts / seconds).alias(name)
            for name, seconds in seconds_by_property.items()
            if name in property_names
        )
    if "snr" in property_names and (unreliable_count := properties["snr_reliable"].not_().sum()):
        message = (
            t"The SNR of {format_count(int(unreliable_count), 'row'):public} is doubtful or missing: the clip has too "
            t"little pause or too little speech, or has reverberation or bursts of noise. `pifa measure` marks "
            t"them in snr_reliable."
        )
        notes.append(Note("doubtful-snr", message))
    return Measurements(properties.select(property_names).with_columns(pl.col(pl.Float64).round(6)), failures, notes)


def _measure_from_audio(
    table: pl.DataFrame, property_names: Sequence[str], workers: Workers, level: LevelMethod, allows_pipes: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the properties of each clip, null where the measurement failed, and the table of failures."""
    clips = build_clips(table, allows_pipes)
    needs_detector = bool(set(property_names) & set(VAD_PROPERTIES))
    if needs_detector:
        vad.load_vad_model()
    results = measure_clips(clips, level, needs_detector, workers)
    schema = dict.fromkeys(("snr", "duration", "pause_share", "level", "clipping", "bandwidth", "reverberation"), float)
    rows = [{} if isinstance(result, ItemError) else result for result in results]
    properties = pl.DataFrame(rows, schema=schema | {"snr_reliable": bool})
    _, _, failures = split_failures(table, results)
    return properties, failures
