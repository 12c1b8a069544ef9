from typing import Annotated, Unpack

import polars as pl

from pifa.analyzers.bins import BinAnalyzer
from pifa.analyzers.causes import create_breakdown_analyzers
from pifa.analyzers.conventions import FactorConventionAnalyzer
from pifa.analyzers.factors import (
    DEFAULT_SUBSET_COUNT,
    BestPairAnalyzer,
    FactorAnalyzer,
    FactorDiagnosticAnalyzer,
)
from pifa.analyzers.runaways import RunawayAnalyzer
from pifa.analyzers.slices import SliceAnalyzer
from pifa.analyzers.systems import SpeakerAnalyzer, SystemAnalyzer
from pifa.commands.command import define_command
from pifa.commands.options import AnalysisOptions, Assignments, Data, Factors, Method, Seed, Weights
from pifa.commands.pipeline import read_study
from pifa.commands.request import Request
from pifa.commands.results import ScoredResult
from pifa.errors import PifaError
from pifa.schemas import (
    AnovaRow,
    CheckRow,
    ContrastRow,
    ConventionRow,
    EntangledRow,
    FactorRow,
    LevelRow,
    RunawayRow,
    SliceRow,
    SystemRow,
)
from pifa.study.clusterings import build_clustering_notes


class Analysis(ScoredResult):
    """The result of `analyze` and `demo`."""

    _TITLE = "What drives the errors"

    systems: Annotated[pl.DataFrame, SystemRow]
    factors: Annotated[pl.DataFrame, FactorRow]
    levels: Annotated[pl.DataFrame, LevelRow]
    contrasts: Annotated[pl.DataFrame, ContrastRow]
    entangled: Annotated[pl.DataFrame, EntangledRow]
    runaways: Annotated[pl.DataFrame, RunawayRow]
    checks: Annotated[pl.DataFrame | None, CheckRow]
    """None unless `method` is classic."""
    anova: Annotated[pl.DataFrame | None, AnovaRow]
    """None unless `method` is classic."""
    slices: Annotated[pl.DataFrame | None, SliceRow]
    """None unless `slices` or `report` is set."""
    conventions: Annotated[pl.DataFrame, ConventionRow]
    """The test outcomes that change under the alternative scoring conventions."""


@define_command
def analyze(
    data: Data,
    *,
    factors: Factors = None,
    method: Method = None,
    baseline: Annotated[Assignments | None, "Test each level against this one: condition=clean. Repeats."] = None,
    weights: Weights = None,
    slices: Annotated[bool, "Also find the worst subgroups, and each level's typical confusions."] = False,
    subsets: Annotated[int, "With classic: random subsets in each group."] = DEFAULT_SUBSET_COUNT,
    seed: Seed = 0,
    **options: Unpack[AnalysisOptions],
) -> Analysis:
    """Which properties of the data drive each system's errors, and by how much, the others held equal."""
    request = Request.from_options(
        data,
        options,
        factors=factors,
        weights=weights,
        baseline=baseline,
        subset_count=None if subsets == DEFAULT_SUBSET_COUNT else subsets,
        seed=seed,
    )
    scored, study = read_study(request)
    if not study.factors and not scored.can_align:
        raise PifaError(
            "The data has no column to use as a factor. Add metadata with --meta FILE, or name a column with --factors "
            "('length' is always available). For error rates alone, use `pifa score`."
            + "".join(f" {note}" for note in study.notes if note.code == "factors-guessed")
        )
    method = method or ("clustered" if study.has_counts else "classic")
    request = request.replace_method(method)
    notes = []
    if method == "classic":
        if baseline:
            raise PifaError("--baseline requires --method clustered. --method classic compares every pair of levels.")
        if subsets < 1:
            raise PifaError(f"--subsets must be at least 1, got {subsets}.")
    elif study.has_counts:
        notes = build_clustering_notes(study.table, study.clusterings, "intervals and verdicts")
    else:
        raise PifaError(
            "--method clustered requires error counts, but the data has only values. Use --method classic, or supply "
            "the columns errors and length."
        )
    finds_slices = study.has_counts and bool(slices or options.get("report"))
    analyzers = [
        SystemAnalyzer(),
        FactorAnalyzer(adds_confusions=finds_slices and scored.can_align),
        BestPairAnalyzer(),
    ]
    if finds_slices:
        analyzers.append(SliceAnalyzer())
    analyzers += create_breakdown_analyzers(reports_small_causes=not study.factors)
    analyzers += [
        FactorDiagnosticAnalyzer(),
        FactorConventionAnalyzer(),
        BinAnalyzer(),
        SpeakerAnalyzer(),
        RunawayAnalyzer(),
    ]
    return Analysis(analyzers, request, scored, study, notes=notes)
