from dataclasses import replace
from typing import Annotated, Literal, Unpack

import polars as pl

from pifa.analyzers.manifest import ManifestAnalyzer
from pifa.audio import vad
from pifa.audio.manifest import VAD_PROPERTIES
from pifa.commands.audio import AudioOptions, Manifest, SpeechLevel, measure_properties
from pifa.commands.command import define_command
from pifa.commands.option_parsing import parse_names
from pifa.commands.options import Inputs, Names, OutputFile
from pifa.commands.pipeline import check_table_output, read_manifest, save_table
from pifa.commands.request import Request
from pifa.errors import PifaError, format_install_hint
from pifa.formatting import format_choices
from pifa.io.tables.columns import MEASUREMENT_COLUMNS, rename_conflicting_columns
from pifa.notes import Note


@define_command
def measure(
    data: Annotated[Inputs, "Manifests, or folders of audio."],
    *,
    out: OutputFile = None,
    properties: Annotated[Names | None, f"Only some of {', '.join(MEASUREMENT_COLUMNS)}."] = None,
    level: SpeechLevel = "p56",
    unit: Annotated[Literal["auto", "word", "char", "mixed"], "What a speaking rate counts."] = "auto",
    **options: Unpack[AudioOptions],
) -> Manifest:
    """Add each clip's SNR, speaking rate, level, clipping, bandwidth, reverberation and more to a manifest."""
    request = Request.from_options(data, options, needs_audio=True)
    request = replace(request, scoring=replace(request.scoring, unit=None if unit == "auto" else unit))
    corpus = read_manifest(request)
    check_table_output(out, request, corpus)
    notes: list[Note] = []
    if properties:
        property_names = list(dict.fromkeys(parse_names(properties)))
    else:
        property_names, notes = _find_measurable_properties(corpus.table)
    for name in property_names:
        if name not in MEASUREMENT_COLUMNS:
            raise PifaError(
                f"--properties: {name!r} is not a measurable property. {format_choices(name, MEASUREMENT_COLUMNS)}"
            )
    measurements = measure_properties(corpus.table, property_names, request.scorer, level, request.allows_pipes)
    new_columns = _preserve_segment_durations(measurements.properties, corpus.table)
    table, rename_notes = rename_conflicting_columns(corpus.table, set(new_columns.columns) - {"duration"})
    table = table.with_columns(new_columns)
    save_table(corpus.restore_column_names(table), out, request, corpus)
    notes = [*notes, *measurements.notes, *rename_notes]
    analyzer = ManifestAnalyzer(table, measurements.failures, new_columns.columns, is_saved=bool(out))
    return Manifest([analyzer], request.replace_method(f"level {level}"), corpus, notes=notes, output_path=out)


def _preserve_segment_durations(properties: pl.DataFrame, manifest: pl.DataFrame) -> pl.DataFrame:
    """Keep the durations of a `manifest` with offsets, where they define the end of each segment.

    A measured duration replaces a declared one only if it is more than 0.01 s shorter.
    """
    if not {"duration", "offset"} <= set(manifest.columns) or "duration" not in properties.columns:
        return properties
    declared_durations = manifest["duration"].cast(pl.Float64, strict=False)
    is_truncated = (declared_durations - properties["duration"] > 0.01).fill_null(False)
    if not is_truncated.any():
        return properties.drop("duration")
    return properties.with_columns(properties["duration"].zip_with(is_truncated, declared_durations))


def _find_measurable_properties(table: pl.DataFrame) -> tuple[list[str], list[Note]]:
    unavailable: set[str] = set()
    notes = []
    if "ref" not in table.columns:
        unavailable |= {"speaking_rate", "articulation_rate"}
        notes.append(Note("no-references", t"There are no references, so there is no speaking rate."))
    if not vad.is_installed():
        unavailable |= set(VAD_PROPERTIES)
        message = (
            t"The SNR and pauses were not measured: they need a speech detector. {format_install_hint('audio'):public}"
        )
        notes.append(Note("missing-extra", message))
    return [name for name in MEASUREMENT_COLUMNS if name not in unavailable], notes
