from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

import polars as pl

from pifa.analyzers.steps import StepAnalyzer
from pifa.audio.conditions import parse_shares
from pifa.audio.files import Clip
from pifa.audio.manifest import build_clips, map_clips
from pifa.audio.mixing import Mixer, open_noises
from pifa.commands.command import define_command
from pifa.commands.matrix import GridOptions, Matrix, build_matrix_result, parse_expected_mix
from pifa.commands.option_parsing import ensure_list, expand_path, parse_filters, parse_names
from pifa.commands.options import File, FixedClusterings, OutputOptions, ReadingOptions, RequestOptions
from pifa.commands.pipeline import read_utterances, save_table
from pifa.commands.request import Request
from pifa.commands.results import Result
from pifa.errors import ItemError, PifaError
from pifa.experiments.datasets import SplitData, build_datasets, check_train_test_disjoint
from pifa.experiments.plan import Plan, RowFilter, SplitConfig, read_plan
from pifa.experiments.runner import Runner
from pifa.experiments.store import RunStore
from pifa.formatting import format_count
from pifa.io.corpus import Corpus
from pifa.io.reading.plan import ReadPlan
from pifa.io.tables.columns import EXPERIMENT_LAYOUT_COLUMNS, rename_conflicting_columns
from pifa.parallel import Workers
from pifa.schemas import StepRow
from pifa.scoring.scored import score_texts
from pifa.scoring.utterances import add_scoring_columns
from pifa.study.filtering import filter_rows, find_levels


class ExperimentOptions(GridOptions, OutputOptions, total=False):
    independent: Annotated[bool, "Declare that every test utterance has a speaker of its own."]
    fixed: FixedClusterings
    run_pipes: Annotated[bool, "Run the shell commands in a Kaldi wav.scp."]
    jobs: Annotated[int | None, "Steps at once (default: every core for hmm, otherwise 1)."]
    scheduler: Annotated[str | None, "The address of a Dask cluster to work on."]


class DryRun(Result):
    """The result of `experiment` with `dry_run`."""

    _TITLE = "The work to be done"

    steps: Annotated[pl.DataFrame, StepRow]


@define_command
def experiment(
    plan: Annotated[File, "The plan, in TOML."],
    *,
    out: Annotated[File | None, "The run folder. A rerun redoes only what changed (default: runs/PLAN)."] = None,
    dry_run: Annotated[bool, "Check the plan, and list the work and the disk that it needs."] = False,
    **options: Unpack[ExperimentOptions],
) -> Matrix | DryRun:
    """Train under each condition, test under each, and analyse the grid."""
    plan_path = expand_path(plan)
    run_directory = expand_path(out or Path("runs", Path(plan).stem))
    parsed_plan = read_plan(plan_path)
    store = RunStore(run_directory.absolute())
    store.validate_directory()
    normalizers = [
        str(plan_path.parent / name) if ".py:" in name else name for name in parse_names(parsed_plan.normalize)
    ]
    request_options: RequestOptions = {
        "normalize": normalizers,
        "unit": parsed_plan.unit,
        "fixed": options.get("fixed") or parsed_plan.fixed,
        "independent": options.get("independent", False),
        "jobs": options.get("jobs"),
        "scheduler": options.get("scheduler"),
        "run_pipes": options.get("run_pipes", False),
    }
    request = replace(Request.from_options(None, request_options, seed=parsed_plan.seed), option_files=[plan_path])
    request.scorer.normalize_texts(pl.Series(["a"]))  # Make an invalid normaliser fail before the training starts.
    _check_condition_names(parsed_plan, options)
    base_directory = plan_path.absolute().parent
    train, train_data = _read_split(request, parsed_plan.train, base_directory)
    test, test_data = _read_split(request, parsed_plan.test, base_directory)
    runner = _build_runner(request, parsed_plan, train_data, test_data, base_directory, store)
    sources = ReadPlan([*train.plan.data, *test.plan.data], meta=[*train.plan.meta, *test.plan.meta])
    corpus = Corpus(plan=sources, notes=[*train.notes, *test.notes])
    if dry_run:
        return DryRun([StepAnalyzer(runner.build_step_table())], request.replace_method(parsed_plan.recognizer), corpus)
    failures, failed_clip_notes = runner.run()
    save_table(runner.build_step_table(), store.directory / "steps.csv", request, corpus)
    table, notes = runner.collect_results()
    if table is not None:
        table = table.with_columns(*parsed_plan.layout.columns, system=pl.lit(parsed_plan.recognizer))
        scored = score_texts(corpus.replace_table(table, *failed_clip_notes, *notes), request.scorer)
        save_table(add_scoring_columns(scored.table, scored), store.results_path, request, corpus)
    if failures or table is None:
        details = "".join(f"\n  {failure}" for failure in failures[:10])
        raise PifaError(
            f"{format_count(len(failures), 'step')} failed. The others are cached, so a rerun repeats "
            f"only these:{details}"
        )
    request = replace(request, option_files=[plan_path, store.results_path])
    output_path = run_directory / store.results_path.name
    return build_matrix_result(request, scored, parsed_plan.layout, parsed_plan.seed, options, output_path)


def _check_condition_names(plan: Plan, options: GridOptions) -> None:
    """Raise PifaError if `--expect` or `--predict` names a condition that `plan` does not define."""
    expected_mix, _ = parse_expected_mix(options)
    if expected_mix:
        find_levels(list(expected_mix), pl.Series("the plan", list(plan.test.conditions)), "--expect")
    for blend in ensure_list(options.get("predict")):
        find_levels(list(parse_shares(blend)), pl.Series("the plan", list(plan.train.conditions)), "--predict")


def _build_runner(
    request: Request, plan: Plan, train: SplitData, test: SplitData, base_directory: Path, store: RunStore
) -> Runner:
    """Validate the recogniser, data sets and noises before any step runs, and return the runner."""
    recognizer = plan.make_recognizer(base_directory)
    datasets = build_datasets("train", plan.train, train, _apply_where, plan.seed)
    datasets += build_datasets("test", plan.test, test, _apply_where, plan.seed)
    if not plan.allow_shared_speakers:
        check_train_test_disjoint(datasets)
    conditions = [group.condition for dataset in datasets for group in dataset.groups]
    noise_paths = {kind: base_directory / expand_path(path) for kind, path in plan.noises.items()}
    noises = open_noises(noise_paths, conditions, {"train", "test"}, request.workers)
    training_texts = pl.concat(dataset.rows["ref"] for dataset in datasets if dataset.role == "train")
    recognizer.check(training_texts.fill_null("").unique(maintain_order=True))
    # An external or GPU trainer is assumed to use the whole machine, so its steps run sequentially by default.
    is_sequential = plan.recognizer != "hmm" and request.workers == Workers()
    mixer = Mixer(noises, plan.level, plan.seed, request.workers, request.allows_pipes)
    return Runner(datasets, mixer, recognizer, plan.runs, store, Workers(1) if is_sequential else request.workers)


def _apply_where(table: pl.DataFrame, where: RowFilter | None) -> pl.DataFrame:
    return filter_rows(table, parse_filters(where))


def _read_split(request: Request, split: SplitConfig, base_directory: Path) -> tuple[Corpus, SplitData]:
    """Read the training or test clips, and raise a PifaError if any is unreadable."""
    data_paths = [base_directory / expand_path(path) for path in ensure_list(split.data)]
    meta_paths = [base_directory / expand_path(path) for path in ensure_list(split.meta)]
    options: ReadingOptions = {
        "meta": meta_paths,
        "column": split.column,
        "speaker_from": split.speaker_from,
        "where": split.where,
    }
    corpus = read_utterances(Request.from_options(data_paths, options, needs_audio=True))
    table, rename_notes = rename_conflicting_columns(corpus.table, ("train", "test", "run", *EXPERIMENT_LAYOUT_COLUMNS))
    if "ref" not in table.columns:
        raise PifaError(f'{data_paths[0]}: has no reference column. Specify it with column = {{ ref = "NAME" }}.')
    clips = build_clips(table, request.allows_pipes)
    audio_infos: list[Any] = map_clips(Clip.read_info, clips, request.workers)
    errors = [f"{clip_id}: {info}" for clip_id, info in zip(table["id"], audio_infos) if isinstance(info, ItemError)]
    if errors:
        raise PifaError(
            f"{data_paths[0]}: {format_count(len(errors), 'clip')} cannot be read. Repair or remove them: "
            f"{'; '.join(errors[:3])}."
        )
    split_data = SplitData.from_clips(table, clips, audio_infos, request.workers)
    return corpus.replace_table(table, *rename_notes), split_data
