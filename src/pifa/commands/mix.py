from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Unpack

import polars as pl

from pifa.analyzers.manifest import ManifestAnalyzer
from pifa.audio.conditions import CLEAN, Condition, Shares, Snr, parse_shares
from pifa.audio.impairments import IMPAIRMENTS, Impairment
from pifa.audio.manifest import build_failure_notes
from pifa.audio.mixing import OVERWRITTEN_COLUMNS, ConditionGroup, LabelValue, Mixer, open_noises
from pifa.audio.noise import NoiseSplit
from pifa.commands.audio import (
    AudioOptions,
    ImpairmentSpecs,
    Manifest,
    NoiseSources,
    SpeechLevel,
    parse_impairments,
    parse_noise_paths,
)
from pifa.commands.command import define_command
from pifa.commands.option_parsing import ensure_list, expand_path, parse_named_inputs, parse_names, parse_numbers
from pifa.commands.options import File, Input, Inputs, Seed
from pifa.commands.pipeline import read_utterances
from pifa.commands.request import Request
from pifa.designs.label import format_design_label
from pifa.errors import PifaError
from pifa.io.reading.source import read_source
from pifa.io.tables.columns import METADATA_ROLES, find_column, normalize_column_name, rename_conflicting_columns
from pifa.io.write import check_output
from pifa.notes import Note
from pifa.study.filtering import filter_rows

NumericValues = float | str | Sequence[float | str] | None
# Roles whose columns keep their input names. The mixed clips get new ids, audio paths and durations.
_PRESERVED_ROLES = ("ref", "speaker", *METADATA_ROLES)
_CONDITION_COLUMNS = ("noise", "snr", "tempo")
# Regular expressions for the names that indicate each noise partition, in order of precedence.
_PARTITION_PATTERNS = {"test": "test|dev|eval|evaluation|val|valid|validation", "train": "train"}


@define_command
def mix(
    data: Annotated[Inputs, "Manifests, or folders of audio."],
    *,
    out: Annotated[File, "The folder for the audio and manifest.csv."],
    noise: NoiseSources = None,
    snr: Annotated[
        NumericValues, "In dB: 10, 'normal(15, 2)', 'uniform(5, 20)' or clean. Each value gives a copy."
    ] = None,
    shares: Annotated[
        str | Mapping[str, float] | Sequence[str | Mapping[str, float]] | None,
        "Each kind's share of the time: bus=0.7,cafe=0.3 (default: equal). Each use gives a copy.",
    ] = None,
    tempo: Annotated[NumericValues, "Speed at the same pitch: 0.8,1,1.25. Each value gives a copy."] = None,
    impair: ImpairmentSpecs = None,
    plan: Annotated[
        Input | None, "Groups from `pifa design`, with columns such as snr or reverb. Each gives a copy."
    ] = None,
    part: Annotated[
        NoiseSplit | None,
        "The half of each noise, or of a folder's files, to use (default: train for data named so, else test).",
    ] = None,
    level: SpeechLevel = "p56",
    seed: Seed = 0,
    **options: Unpack[AudioOptions],
) -> Manifest:
    """Add noise at a chosen SNR, or another impairment. Writes the audio, and a manifest that says what was done."""
    request = Request.from_options(data, options, seed=seed, needs_audio=True)
    corpus = read_utterances(request)
    severities_by_name = parse_impairments(impair)
    output_columns = {
        *OVERWRITTEN_COLUMNS,
        *_CONDITION_COLUMNS,
        *map(_get_column_name, severities_by_name),
        "condition",
        "part",
    }
    if "snr_achieved" in corpus.table.columns:  # The data was mixed before: keep its `source` column.
        output_columns.discard("source")
    if plan is not None:
        output_columns |= {"group", "design"}
    table, notes = rename_conflicting_columns(corpus.table, output_columns)
    table = table.with_columns(part=_infer_noise_partition(table, data, part))
    noise_paths, noise_kinds = parse_noise_paths(noise)
    equal_shares = dict.fromkeys(noise_kinds, 1 / max(1, len(noise_kinds)))
    option_values: dict[str, list[Any]] = {
        "noise": [parse_shares(blend) for blend in ensure_list(shares)] or [equal_shares],
        "snr": [Snr.parse(value) for value in parse_names(snr)] or [None],
        "tempo": parse_numbers(parse_names(tempo), "--tempo") or [1.0],
    }
    plan_source = None if plan is None else read_source(Request.from_options(plan, {}).read_options.data[0], "metadata")
    plan_rows = plan_source.table.to_dicts() if plan_source else [{}]
    for column, option, value in (("noise", "--shares", shares), ("snr", "--snr", snr), ("tempo", "--tempo", tempo)):
        if value is not None and column in map(normalize_column_name, plan_rows[0]):
            raise PifaError(f"{option} cannot be used with a --plan that has the column {column!r}.")
    groups = _build_mix_groups(table, plan_rows, option_values, severities_by_name)
    output_directory = expand_path(out)
    manifest_path = output_directory / "manifest.csv"
    check_output(manifest_path, [*corpus.plan.files, *(plan_source.files if plan_source else ())])
    noises = open_noises(noise_paths, [group.condition for group in groups], set(table["part"]), request.workers)
    if not part and any(noise.files for noise in noises.values()):
        descriptions = {
            "train": "the first half of a recording, or the odd files of a folder, kept for training",
            "test": "the second half of a recording, or the even files of a folder, kept for testing",
        }
        origin = " or ".join(text for partition, text in descriptions.items() if partition in table["part"])
        message = t"The noise comes from {origin:public}. Choose with --part train, test or all."
        notes.append(Note("noise-part", message, "guess"))
    mixer = Mixer(noises, level, seed, request.workers, request.allows_pipes)
    manifest, failures = mixer.mix_groups(
        groups, output_directory, lambda rows: corpus.restore_column_names(rows, _PRESERVED_ROLES)
    )
    notes += build_failure_notes(failures, t"are not in the manifest")
    analyzer = ManifestAnalyzer(manifest, failures, ["snr_achieved", "gain", "duration"], is_saved=True)
    return Manifest(
        [analyzer], request.replace_method(f"level {level}"), corpus, notes=notes, output_path=manifest_path
    )


def _infer_noise_partition(table: pl.DataFrame, data: Inputs, requested: NoiseSplit | None) -> pl.Expr:
    """Return an expression for each row's noise partition: `requested`, else an inferred one, else "test".

    The first of the row's split, dataset, input file name and directory name that indicates a partition determines it.
    """
    labels = [pl.col(column).cast(pl.String) for name in ("split", "dataset") if (column := find_column(table, name))]
    paths = [Path(item).absolute() for _, item in parse_named_inputs(data) if isinstance(item, str | Path)]
    if len(paths) == 1:
        labels += [pl.lit(paths[0].name), pl.lit(paths[0].parent.name)]
    inferred_partitions = [
        pl.when(label.str.contains(rf"(?i)(^|[^a-z])({pattern})(ing|set)?([^a-z]|$)")).then(pl.lit(partition))
        for label in labels
        for partition, pattern in _PARTITION_PATTERNS.items()
    ]
    return pl.coalesce(pl.lit(requested, pl.String), *inferred_partitions, pl.lit("test"))


def _build_mix_groups(
    table: pl.DataFrame,
    plan_rows: list[dict[str, Any]],
    option_values: dict[str, list[Any]],
    severities_by_name: Mapping[str, list[Impairment]],
) -> list[ConditionGroup]:
    """Return a group for each plan row and each combination of the option values that the row does not set."""
    groups: dict[str, ConditionGroup] = {}
    for row_number, raw_row in enumerate(plan_rows, 1):
        row = {normalize_column_name(name): value for name, value in raw_row.items()}
        group_id = row.pop("group", row_number)
        design_columns = {"group": group_id, "design": format_design_label(dict.fromkeys(row, ()))} if row else {}
        row_values = option_values | _parse_plan_conditions(row)
        plan_impairments = _parse_plan_impairments(row, table)
        severities: dict[str, Sequence[Impairment | None]] = {**severities_by_name, **plan_impairments}
        # A plan column that cannot be applied to audio, such as gender, filters the utterances.
        filter_columns = [name for name in row if name not in (*_CONDITION_COLUMNS, *plan_impairments)]
        for name in filter_columns:
            if not find_column(table, name):
                raise PifaError(
                    f"--plan: its column {name!r} is not noise, snr or another impairment, nor a column of the data."
                )
        utterances = filter_rows(table, [f"{name}={row[name]}" for name in filter_columns])
        requires_noise = row_values["tempo"] == [1] and "tempo" not in row and not severities
        has_tempo_column = option_values["tempo"] != [1] or "tempo" in (*row, *severities)
        default_snr = Snr() if "noise" in severities else None
        for (shares, snr, tempo), chain in product(product(*row_values.values()), product(*severities.values())):
            condition = _build_condition(shares, snr or default_snr, tempo, requires_noise).add_impairments(
                filter(None, chain)
            )
            condition_columns: dict[str, LabelValue] = {
                _get_column_name(name): impairment.label if impairment else "none"
                for name, impairment in zip(severities, chain)
                if name != "noise"
            }
            if has_tempo_column:
                condition_columns["tempo"] = condition.tempo
            condition_columns["condition"] = str(condition)
            group = ConditionGroup(utterances, condition, design_columns | condition_columns)
            groups[f"{design_columns} {row} {condition}"] = group
    return list(groups.values())


def _parse_plan_conditions(row: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Return the noise, SNR and tempo that a plan row sets, each as a list of one value."""
    values: dict[str, list[Any]] = {}
    if "noise" in row:
        values["noise"] = [parse_shares(str(row["noise"] or CLEAN).replace("none", CLEAN))]
    if "snr" in row:
        values["snr"] = [Snr.parse(row["snr"])]
    if "tempo" in row:
        values["tempo"] = parse_numbers([str(row["tempo"])], "--plan, tempo")
    return values


def _parse_plan_impairments(row: Mapping[str, Any], table: pl.DataFrame) -> dict[str, list[Impairment | None]]:
    """Return the other impairments that a plan row sets, each as a list of one severity, which is None if disabled."""
    severities: dict[str, list[Impairment | None]] = {}
    for name, value in row.items():
        if name in IMPAIRMENTS and name not in _CONDITION_COLUMNS and not find_column(table, name):
            is_disabled = str(value).lower() in ("none", "off", CLEAN, "0", "0.0")
            severities[name] = [None if is_disabled else IMPAIRMENTS.load_entry(name, "--plan").parse(value)]
    return severities


def _build_condition(shares: Shares, snr: Snr | None, tempo: float, requires_noise: bool) -> Condition:
    has_noise = bool(set(shares) - {CLEAN})
    if has_noise and snr is None:
        raise PifaError("Noise requires an SNR: --snr 10, --snr 'normal(15, 2)' or --snr 'uniform(5, 20)'.")
    if not shares and (requires_noise or snr not in (None, Snr())):
        raise PifaError("Specify the noise with --noise KIND=PATH or --noise white, or use --tempo or --impair.")
    return Condition(shares, snr or Snr(), tempo)


def _get_column_name(impairment_name: str) -> str:
    """Return an impairment's manifest column. `gain` is reserved for the scale factor that prevents clipping."""
    return "gain_db" if impairment_name == "gain" else impairment_name
