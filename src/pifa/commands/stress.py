from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Unpack

import polars as pl

from pifa.analyzers.stress import StressAnalyzer, StressDryRunAnalyzer
from pifa.audio.conditions import Condition, Snr
from pifa.audio.files import Clip
from pifa.audio.impairments import IMPAIRMENTS
from pifa.audio.manifest import build_clips, build_failure_notes, map_clips, split_failures
from pifa.audio.mixing import Mixer, open_noises
from pifa.audio.noise import WHITE
from pifa.commands.audio import AudioOptions, ImpairmentSpecs, NoiseSources, parse_impairments, parse_noise_paths
from pifa.commands.command import define_command
from pifa.commands.decoding import BatchSize, Language, Model, Timeout
from pifa.commands.option_parsing import ensure_list, expand_path
from pifa.commands.options import File, Inputs, OutputOptions, Seed
from pifa.commands.pipeline import read_utterances
from pifa.commands.request import Request
from pifa.commands.results import Result
from pifa.errors import PifaError
from pifa.experiments.stress_budget import estimate_condition_count, sample_clips
from pifa.experiments.stress_search import (
    StressDataset,
    StressRun,
    build_condition_row,
    split_by_direction,
)
from pifa.io.reading.source import RUN_RESULTS, STRESS_MARKER
from pifa.io.write import lock_directory, write_table
from pifa.notes import Note
from pifa.recognizers.decoder import Decoder
from pifa.schemas import ConditionRow, InteractionRow, LimitRow, SystemRow
from pifa.scoring.scored import Scored
from pifa.scoring.utterances import add_scoring_columns
from pifa.study.clusterings import Clusterings
from pifa.study.factor_terms import FactorTerm
from pifa.study.factors import build_factors
from pifa.study.study import Study


class StressOptions(AudioOptions, OutputOptions, total=False):
    normalize: Annotated[str | None, "As for score.", "Scoring"]


class Stress(Result):
    """The result of `stress`. With `dry_run`, `conditions` lists the candidate conditions."""

    _TITLE = "Where it breaks"
    _LISTS_UTTERANCES = True

    systems: Annotated[pl.DataFrame, SystemRow]
    """The error rates on the clean clips."""
    limits: Annotated[pl.DataFrame, LimitRow]
    conditions: Annotated[pl.DataFrame, ConditionRow]
    interactions: Annotated[pl.DataFrame | None, InteractionRow]
    """None unless `together` is set."""


@define_command
def stress(
    data: Annotated[Inputs, "Clean speech with references."],
    *,
    out: Annotated[File, "The folder for the audio and results.csv. A rerun goes on where it stopped."],
    model: Annotated[Model | Sequence[Model] | None, "As for transcribe. Repeats."] = None,
    command: Annotated[str | Sequence[str] | None, "As for transcribe. Repeats."] = None,
    impair: ImpairmentSpecs = None,
    noise: NoiseSources = None,
    budget: Annotated[int, "The most clips that each recogniser decodes, over all conditions."] = 5000,
    together: Annotated[bool, "Also try up to four impairments together, to see which make each other worse."] = False,
    dry_run: Annotated[bool, "Check everything and say what would be done."] = False,
    language: Language = None,
    batch_size: BatchSize = 8,
    timeout: Timeout = 600,
    seed: Seed = 0,
    **options: Unpack[StressOptions],
) -> Stress:
    """Find how much noise, reverberation, packet loss and so on it takes to double a recogniser's errors."""
    decoders = [Decoder.from_model(spec, language) for spec in ensure_list(model)]
    decoders += [Decoder.from_command(spec, timeout) for spec in ensure_list(command)]
    if not decoders:
        raise PifaError("Specify a recogniser with --model or --command.")
    decoders = _disambiguate_names(decoders)
    severities_by_name = parse_impairments(impair or list(IMPAIRMENTS.built_in))
    sweeps = [sweep for severities in severities_by_name.values() for sweep in split_by_direction(severities)]
    request = Request.from_options(data, options, seed=seed, needs_audio=True)
    corpus = read_utterances(request)
    output_directory = expand_path(out)
    cache_path = output_directory / STRESS_MARKER
    if "ref" not in corpus.table.columns:
        raise PifaError("A stress test requires a reference column. Specify it with --column ref=NAME.")
    if output_directory.is_file() or (any(output_directory.glob("[!.]*")) and not cache_path.exists()):
        raise PifaError(
            f"{output_directory}: is not empty, and is not the output directory of a stress test. Choose another --out."
        )
    sizes = map_clips(Clip.read_info, build_clips(corpus.table, request.allows_pipes), request.workers)
    readable_rows, _, failures = split_failures(corpus.table, sizes)
    condition_count = estimate_condition_count(sweeps, together)
    rows = sample_clips(readable_rows, condition_count, budget, seed)
    noise_paths, noise_kinds = parse_noise_paths(noise)
    clean_condition = Condition(dict.fromkeys(noise_kinds or [WHITE], 1 / max(1, len(noise_kinds))), Snr())
    noises = open_noises(noise_paths, [replace(clean_condition, snr=Snr(0))], {"all"}, request.workers)
    mixer = Mixer(noises, "p56", seed, request.workers, request.allows_pipes)
    scorer = request.scorer.fit_to_texts(rows.lazy())
    dataset = StressDataset(rows, clean_condition, mixer, scorer, output_directory, batch_size)
    notes = []
    if rows.height < readable_rows.height:
        message = t"The budget allows {rows.height:,} of the {corpus.table.height:,} clips."
        notes.append(Note("sampled", message, "info"))
    notes += build_failure_notes(failures, t"are left out")
    if dataset.is_independent:
        notes.append(
            Note("no-speakers", t"Under three speakers are known, so intervals hold for these speakers alone.")
        )
    impairments = [impairment for sweep in sweeps for impairment in sweep]
    if dry_run:
        candidate_rows = [
            build_condition_row(decoder.name, impairment, rows.height)
            for decoder in decoders
            for impairment in impairments
        ]
        decode_count = min(budget, rows.height * condition_count)
        candidates = StressDryRunAnalyzer(impairments=impairments, conditions=candidate_rows, decode_count=decode_count)
        return Stress([candidates], request, corpus, notes=notes)
    with lock_directory(output_directory):
        cache_path.touch()
        runs = [StressRun(dataset, decoder, budget) for decoder in decoders]
        for run in runs:  # Sequential, so that each model is loaded once.
            run.search_thresholds(sweeps, together)
        results = pl.concat([table for run in runs for table in run.scored_tables.values()], how="diagonal_relaxed")
        scored = Scored.from_scorer(corpus.replace_table(results), scorer)
        write_table(add_scoring_columns(results, scored), output_directory / RUN_RESULTS)
    table = results.with_columns(id=pl.col("id") + " (" + pl.col("condition") + ")")
    factors = build_factors(table, [FactorTerm.from_column("condition")], request.analysis.level_options)
    study = Study(table, factors, Clusterings())
    notes += dataset.notes
    notes += [note for run in runs for note in run.notes]
    interaction_rows = [row for run in runs for row in run.interaction_rows]
    analyzer = StressAnalyzer(
        impairments=impairments,
        systems=[run.system_row for run in runs],
        limits=[row for run in runs for row in run.limit_rows],
        conditions=[row for run in runs for row in run.condition_rows],
        interactions=interaction_rows if together else None,
    )
    return Stress([analyzer], request, scored, study, notes=notes)


def _disambiguate_names(decoders: Sequence[Decoder]) -> list[Decoder]:
    """Append its 1-based index to the name of each decoder whose name is not unique."""
    names = [decoder.name for decoder in decoders]
    return [
        replace(decoder, name=f"{decoder.name}-{number}") if names.count(decoder.name) > 1 else decoder
        for number, decoder in enumerate(decoders, 1)
    ]
