from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, TypedDict, Unpack

import polars as pl

from pifa.analysis.blends import ConditionLayout
from pifa.analysis.grid import Grid
from pifa.analyzers.grid import AdviceAnalyzer, BlendAnalyzer, GridAnalyzer, GridCheckAnalyzer
from pifa.audio.conditions import parse_shares
from pifa.commands.command import define_command
from pifa.commands.option_parsing import ensure_list
from pifa.commands.options import Data, File, Method, ScoreOptions, Seed
from pifa.commands.pipeline import read_scored
from pifa.commands.request import Request
from pifa.commands.results import Result
from pifa.errors import PifaError
from pifa.schemas import (
    AdviceRow,
    BlendRow,
    CellRow,
    CheckRow,
    EffectRow,
    MatchedRow,
    PredictionRow,
    TermRow,
    TrainingRow,
)
from pifa.scoring.scored import Scored

Blend = str | Mapping[str, float]


class GridOptions(TypedDict, total=False):
    method: Method
    subsets: Annotated[int | None, "With classic: random subsets in each cell (default: 20)."]
    advise: Annotated[bool, "Predict untried training blends, and recommend one.", "Advice"]
    expect: Annotated[
        Blend | None, "The test conditions to do well on: bus=0.7,cafe=0.3, or worst (default: all alike).", "Advice"
    ]
    predict: Annotated[Blend | Sequence[Blend] | None, "Also predict this blend: bus:0.7+cafe:0.3. Repeats.", "Advice"]


class MatrixOptions(GridOptions, ScoreOptions, total=False):
    pass


class Matrix(Result):
    """The result of `matrix` and `experiment`."""

    _TITLE = "Training against test conditions"

    terms: Annotated[pl.DataFrame, TermRow]
    effects: Annotated[pl.DataFrame, EffectRow]
    cells: Annotated[pl.DataFrame, CellRow]
    checks: Annotated[pl.DataFrame, CheckRow]
    matched: Annotated[pl.DataFrame, MatchedRow]
    training: Annotated[pl.DataFrame, TrainingRow]
    blends: Annotated[pl.DataFrame, BlendRow]
    advice: Annotated[pl.DataFrame | None, AdviceRow]
    """None unless `advise`, `expect` or `predict` is set."""
    predictions: Annotated[pl.DataFrame | None, PredictionRow]
    """None unless `advise`, `expect` or `predict` is set."""


@define_command
def matrix(data: Data, *, seed: Seed = 0, **options: Unpack[MatrixOptions]) -> Matrix:
    """What the training condition, the test condition and their interaction each do, and what to train on."""
    request = Request.from_options(data, options, seed=seed)
    return build_matrix_result(request, read_scored(request, accepts_grids=True), None, seed, options)


def parse_expected_mix(options: GridOptions) -> tuple[dict[str, float] | None, bool]:
    """Return the shares of the test conditions in `--expect`, if any, and whether it selects the worst case."""
    expect = options.get("expect")
    is_worst_case = isinstance(expect, str) and expect.lower().startswith("worst")
    expected_mix = parse_shares(expect) if expect and not is_worst_case else None
    return expected_mix, is_worst_case


def build_matrix_result(
    request: Request,
    scored: Scored,
    layout: ConditionLayout | None,
    seed: int,
    options: GridOptions,
    output_path: File | None = None,
) -> Matrix:
    """Analyse the train x test grid in `scored`. If `layout` is None, infer it from the grid."""
    grid = Grid.from_table(scored.table, request.analysis.is_independent, request.analysis.fixed_clusterings)
    is_from_plan = layout is not None
    layout = layout or ConditionLayout.from_grid(grid)
    method = options.get("method") or ("clustered" if grid.has_counts or grid.run_variance else "classic")
    subset_count = options.get("subsets")
    if subset_count == 0:
        raise PifaError("--subsets must be at least 1, got 0.")
    request = replace(request, analysis=replace(request.analysis, method=method, subset_count=subset_count, seed=seed))
    analyzers = [GridAnalyzer(grid, layout, is_from_plan), BlendAnalyzer(grid, layout)]
    if options.get("advise") or options.get("expect") or options.get("predict"):
        expected_mix, is_worst_case = parse_expected_mix(options)
        requested_blends = list(map(parse_shares, ensure_list(options.get("predict"))))
        analyzers.append(AdviceAnalyzer(grid, layout, expected_mix, is_worst_case, requested_blends))
    return Matrix([*analyzers, GridCheckAnalyzer()], request, scored, grid.study, output_path=output_path)
