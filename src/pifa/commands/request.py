"""A command's options, parsed once into typed values."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

from pifa.alignment.lattice import LatticeOptions
from pifa.causes.registry import get_cause_rule
from pifa.commands.option_parsing import (
    ensure_list,
    expand_path,
    format_flag,
    parse_assignments,
    parse_filters,
    parse_fixed_clusterings,
    parse_merges,
    parse_named_inputs,
    parse_names,
    parse_numbers,
    parse_weights,
)
from pifa.commands.options import Assignments, Inputs, Names, ReadingOptions, RequestOptions, Weights
from pifa.errors import PifaError
from pifa.formatting import format_choices
from pifa.io.parsing.text_file import TextFile
from pifa.io.reading.inputs import Input, ReadRequest
from pifa.io.tables.columns import MEASUREMENT_COLUMNS
from pifa.parallel import Workers
from pifa.plugins import FunctionReference
from pifa.scoring.scorer import Scorer
from pifa.scoring.spec import DEFAULT_METRIC, MetricFunction, Normalizer, ScoringSpec
from pifa.study.factor_terms import FactorTerm
from pifa.study.factors import LevelOptions
from pifa.study.filtering import parse_condition
from pifa.study.spec import AnalysisSpec
from pifa.text.languages import require_language
from pifa.text.normalizers import ADD_ON_NORMALIZERS, read_replacements

_TEXT_OPTIONS = (
    "unit",
    "normalize",
    "replace",
    "merge_compounds",
    "terms",
    "no_optional_words",
    "no_fragments",
    "language",
    "count_spaces",
    "metric",
)


@dataclass(frozen=True)
class Request:
    """The parsed options of one command."""

    read_options: ReadRequest
    scoring: ScoringSpec
    analysis: AnalysisSpec
    workers: Workers
    text_options: Sequence[str]  # The flags of the text-scoring options that were set.
    allows_pipes: bool
    option_files: Sequence[Path]  # Files that options refer to, which no output may overwrite.

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.scoring, self.workers)

    def replace_method(self, method: str) -> Request:
        """Return a copy whose analysis has `method`, for commands whose default method depends on the data."""
        return replace(self, analysis=replace(self.analysis, method=method))

    @classmethod
    def from_options(
        cls,
        data: Inputs | None,
        options: ReadingOptions,
        *,
        factors: Names | None = None,
        weights: Weights = None,
        baseline: Assignments | None = None,
        subset_count: int | None = None,
        seed: int = 0,
        needs_audio: bool = False,
    ) -> Request:
        """Parse the raw arguments of a command.

        Args:
            data: The positional inputs.
            options: The shared options, by their names in `pifa.commands.options`.
            factors: The raw `--factors` value.
            weights: The raw `--weights` value.
            baseline: The baseline level of each factor, as FACTOR=LEVEL.
            subset_count: The `--subsets` value, unless it is the default.
            seed: The `--seed` value.
            needs_audio: Whether the command reads audio. A measurable property in `factors` also implies it.
        """
        options = cast(RequestOptions, options)  # Every key is optional, and each command accepts a subset of them.
        analysis = AnalysisSpec(
            factors=None if factors is None else tuple(map(FactorTerm.parse, parse_names(factors))),
            level_options=_parse_level_options(options, baseline),
            weights=parse_weights(weights) if weights else None,
            fixed_clusterings=tuple(parse_fixed_clusterings(options.get("fixed"))),
            is_independent=bool(options.get("independent")),
            filters=tuple(parse_filters(options.get("where"))),
            merges=parse_merges(options.get("merge")),
            subset_count=subset_count,
            seed=seed,
        )
        factor_columns = [name for term in analysis.factors or () for name in term.candidate_names]
        needs_audio |= any(name.lower() in MEASUREMENT_COLUMNS for name in factor_columns)
        filter_columns = [parse_condition(condition)[0] for condition in analysis.filters if isinstance(condition, str)]
        metadata_columns = [*factor_columns, *analysis.merges, *filter_columns]
        if analysis.weights:
            metadata_columns.append(analysis.weights.factor)
        file_options = (options.get("replace"), options.get("terms"))
        return cls(
            read_options=replace(
                _parse_read_options(data, options), metadata_column_names=metadata_columns, needs_audio=needs_audio
            ),
            scoring=_parse_scoring_spec(options),
            analysis=analysis,
            workers=Workers(options.get("jobs"), options.get("scheduler")),
            text_options=[
                format_flag(name)
                for name in _TEXT_OPTIONS
                if options.get(name) not in (None, False) and (name, options.get(name)) != ("unit", "auto")
            ],
            allows_pipes=bool(options.get("run_pipes")),
            option_files=[expand_path(file) for file in file_options if isinstance(file, str | os.PathLike)],
        )


def _parse_level_options(options: RequestOptions, baseline: Assignments | None) -> LevelOptions:
    cuts = parse_assignments(options.get("cuts"), "--cuts")
    baselines = parse_assignments(baseline, "--baseline")
    return LevelOptions(
        cuts={name: parse_numbers(values, "--cuts") for name, values in cuts.items()},
        order=parse_assignments(options.get("order"), "--order"),
        baselines={name: ",".join(values) for name, values in baselines.items()},
    )


def _parse_read_options(data: Inputs | None, options: RequestOptions) -> ReadRequest:
    """Pair each input with its format, column roles and encoding.

    `--column FILE:ROLE=NAME` and `--format FILE=NAME` apply to one input. A `--format` without FILE applies to all
    inputs except those of `--meta`.
    """
    data_inputs = parse_named_inputs(data)
    hyp_inputs = parse_named_inputs(options.get("hyp"))
    meta_inputs = parse_named_inputs(options.get("meta"))
    columns = {}
    for key, column_names in parse_assignments(options.get("column"), "--column").items():
        file, _, role = key.rpartition(":")
        columns[file, role] = column_names
    formats = _parse_formats(options.get("format"))
    valid_aliases = [
        alias for name, item in (*data_inputs, *hyp_inputs, *meta_inputs) for alias in _list_input_aliases(name, item)
    ]
    for option, files in (("--column", [file for file, _ in columns]), ("--format", list(formats))):
        for file in files:
            if file and str(file) not in valid_aliases:
                suggestion = format_choices(str(file), dict.fromkeys(valid_aliases))
                raise PifaError(f"{option}: {file!r} is not one of the inputs. {suggestion}")

    def build_input(name: str | None, item: object, default_format: str | None) -> Input:
        aliases = _list_input_aliases(name, item)
        roles = {role: column_names for (file, role), column_names in columns.items() if not file}
        roles |= {role: column_names for (file, role), column_names in columns.items() if file in aliases}
        file_format = next((format_name for file, format_name in formats.items() if str(file) in aliases), None)
        item = expand_path(item) if isinstance(item, str | os.PathLike) else item
        return Input(item, name, file_format or default_format, roles, options.get("encoding"))

    return ReadRequest(
        [build_input(name, item, formats.get("")) for name, item in data_inputs],
        [build_input(name, item, formats.get("")) for name, item in hyp_inputs],
        [build_input(name, item, None) for name, item in meta_inputs],
        options.get("speaker_from"),
        options.get("recording_from"),
    )


def _parse_formats(value: Names | Mapping[str, str] | None) -> dict[str, str]:
    """Parse `--format` into a format name for each file. A format without FILE= has the key ""."""
    if isinstance(value, Mapping):
        return dict(value)
    assignments = (str(item).rpartition("=") for item in ensure_list(value))
    return {file: format_name for file, _, format_name in assignments}


def _list_input_aliases(name: str | None, item: object) -> list[str]:
    """Return the strings by which an option can refer to an input: its name, its path and its file name."""
    paths = [str(item), Path(item).name] if isinstance(item, str | os.PathLike) else []
    return [name, *paths] if name else paths


def _parse_scoring_spec(options: RequestOptions) -> ScoringSpec:
    normalizers: list[Normalizer] = []
    for item in ensure_list(options.get("normalize")):
        normalizers += [item] if callable(item) else parse_names(item)
    if all(normalizer in ADD_ON_NORMALIZERS for normalizer in normalizers):
        normalizers.insert(0, "auto")
    terms = options.get("terms")
    if terms is not None and not isinstance(terms, list):
        terms = [line for _, line in TextFile(expand_path(terms)).lines(comment="#")]
    if terms == []:
        raise PifaError("--terms: the list is empty. Put one name or phrase on each line.")
    raw_replacements = options.get("replace") or {}
    if isinstance(raw_replacements, Mapping):
        replacements = list(raw_replacements.items())
    else:
        replacements = read_replacements(expand_path(raw_replacements))
    raw_unit = options.get("unit")
    unit = None if raw_unit == "auto" else raw_unit
    language = options.get("language")
    cause = options.get("cause")
    counts_spaces = bool(options.get("count_spaces"))
    if counts_spaces and unit not in (None, "char"):
        raise PifaError(f"--count-spaces requires --unit char, got --unit {unit}.")
    return ScoringSpec(
        normalizers=tuple(normalizers),
        unit="char" if counts_spaces else unit,
        counts_spaces=counts_spaces,
        language=require_language(language) if language else None,
        replacements=tuple(replacements),
        terms=tuple(terms or ()),
        markup=LatticeOptions(
            optional_words=not options.get("no_optional_words"),
            fragments=not options.get("no_fragments"),
            compounds=bool(options.get("merge_compounds")),
        ),
        aligns_overlaps=not options.get("no_overlap"),
        collar=options.get("collar"),
        metric=_parse_metric(options.get("metric")),
        cause=get_cause_rule(cause).name if cause else None,
    )


def _parse_metric(value: str | MetricFunction | None) -> str | MetricFunction:
    if isinstance(value, str) and ":" in value:
        function: object = FunctionReference.from_spec(value, "--metric").function
        if not callable(function):
            raise PifaError(f"--metric: {value!r} is not a function.")
        return function
    return value or DEFAULT_METRIC
