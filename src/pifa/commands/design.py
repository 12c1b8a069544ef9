import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Unpack

import polars as pl

from pifa.analysis.pool import Pool
from pifa.analyzers.base import Analyzer
from pifa.analyzers.bins import BinAnalyzer
from pifa.analyzers.design import GroupAnalyzer, SampleAnalyzer
from pifa.commands.command import define_command
from pifa.commands.option_parsing import ensure_list, parse_assignments, parse_names
from pifa.commands.options import (
    Assignments,
    Inputs,
    LevelOptions,
    Names,
    OutputFile,
    OutputOptions,
    ReadingOptions,
    Seed,
)
from pifa.commands.pipeline import (
    add_measured_factors,
    build_factors_with_notes,
    check_table_output,
    read_manifest,
    save_table,
)
from pifa.commands.request import Request
from pifa.commands.results import Result
from pifa.designs.arrays import MAX_DESIGN_FACTORS, MAX_DESIGN_GROUPS, find_smallest_plan
from pifa.designs.label import build_groups_table
from pifa.errors import PifaError
from pifa.formatting import format_choices
from pifa.io.corpus import Corpus
from pifa.io.tables.columns import find_column, normalize_column_name, rename_conflicting_columns
from pifa.schemas import ConfoundedRow
from pifa.study.factor_terms import FactorTerm, list_factor_names


class DesignOptions(ReadingOptions, LevelOptions, OutputOptions, total=False):
    pass


class Design(Result):
    """The result of `design`."""

    _TITLE = "A designed test set"

    groups: pl.DataFrame
    """One row per group: its levels and, with a pool, its `utterances`, `speakers`, `available` and `missing`."""
    confounded: Annotated[pl.DataFrame, ConfoundedRow]
    manifest: pl.DataFrame | None
    """The sampled utterances, with `group` and `design` columns. None without a pool."""


@define_command
def design(
    data: Annotated[Inputs | None, "A pool of utterances to draw a test set from."] = None,
    *,
    levels: Annotated[
        Assignments | Sequence[int] | None, "Without a pool: counts, accent=2,snr=3, or names, snr=5,10,20. Repeats."
    ] = None,
    factors: Annotated[Names | None, "With a pool: the columns to balance."] = None,
    per_group: Annotated[int, "Utterances to draw for each group."] = 30,
    extra: Annotated[int, "Utterances to add from outside the groups."] = 0,
    clear: Annotated[Names | None, "Interactions to keep apart from the other factors: accent:snr."] = None,
    full: Annotated[bool, "Every combination of levels."] = False,
    out: OutputFile = None,
    seed: Seed = 0,
    **options: Unpack[DesignOptions],
) -> Design:
    """The fewest groups in which every factor can be judged apart from the others, and a test set that fills them."""
    if (data is None) == (levels is None) or (data is None) != (factors is None):
        raise PifaError("Specify either --levels accent=2,snr=3 for a plan, or a pool of utterances with --factors.")
    if per_group < 1:
        raise PifaError(f"--per-group must be at least 1, got {per_group}.")
    request = Request.from_options(data, options, seed=seed, factors=factors)
    check_table_output(out, request)
    corpus, pool = (Corpus(), None) if data is None else _read_pool(request)
    levels_by_factor: Mapping[str, Sequence[object]] = pool.levels if pool else _parse_levels(levels)
    for name, factor_levels in levels_by_factor.items():
        if len(factor_levels) < 2 or len(set(factor_levels)) < len(factor_levels):
            raise PifaError(f"The factor {name} requires at least 2 levels, all distinct, got {factor_levels}.")
    factor_names = list(levels_by_factor)
    level_counts = {name: len(factor_levels) for name, factor_levels in levels_by_factor.items()}
    terms = [*map(FactorTerm.parse, parse_names(clear)), *(request.analysis.factors or ())]
    factor_pairs = [pair for term in terms if (pair := _find_interaction_indices(term, factor_names))]
    plan = find_smallest_plan(list(level_counts.values()), factor_pairs, full)
    analyzers: list[Analyzer]
    if pool:
        fixed_factors = {factor for pair in factor_pairs for factor in pair}
        codes, groups, manifest = pool.draw_test_set(plan, fixed_factors, per_group, extra, seed)
        output_table = corpus.restore_column_names(manifest)
        analyzers = [
            GroupAnalyzer(groups, codes, level_counts),
            SampleAnalyzer(manifest, per_group, factor_names),
            BinAnalyzer(),
        ]
    else:
        output_table = build_groups_table(levels_by_factor, plan.groups)
        analyzers = [GroupAnalyzer(output_table, plan.groups, level_counts)]
    save_table(output_table, out, request, corpus)
    study = pool.study if pool else None
    return Design(analyzers, request.replace_method("orthogonal array"), corpus, study, output_path=out)


def _read_pool(request: Request) -> tuple[Corpus, Pool]:
    corpus = read_manifest(request)
    factor_names = list_factor_names(corpus.table, request.analysis.factors or ())
    main_terms = [FactorTerm.from_column(name) for name in factor_names]
    table, rename_notes = rename_conflicting_columns(corpus.table, ("group", "design"))
    table, measurement_notes = add_measured_factors(table, main_terms, request.scorer)
    if "length" in factor_names and "ref" in table.columns and not find_column(table, "length"):
        table = table.with_columns(length=request.scorer.fit_to_texts(table.lazy()).count_tokens(table["ref"]))
    factors, merge_notes = build_factors_with_notes(table, main_terms, request.analysis.level_options)
    return corpus.replace_table(table, *rename_notes, *measurement_notes, *merge_notes), Pool.from_table(table, factors)


def _parse_levels(levels: Any) -> dict[str, list[Any]]:
    """Parse `--levels` into each factor's levels. The notations `2x3x3x3` and `2^4 3` produce numbered factors."""
    notation = "" if isinstance(levels, Mapping) else " ".join(map(str, ensure_list(levels)))
    if re.fullmatch(r"(\d{1,9}(\^\d{1,9})?([\s,x*]+|$))+", notation):
        level_counts = []
        for level_count, exponent in re.findall(r"(\d+)(?:\^(\d+))?", notation):
            level_counts += [level_count] * min(int(exponent or 1), MAX_DESIGN_FACTORS + 1)
        raw_levels = {f"factor{number}": [level_count] for number, level_count in enumerate(level_counts, 1)}
    else:
        raw_levels = parse_assignments(levels, "--levels")
    if not raw_levels or "group" in raw_levels:
        raise PifaError("--levels requires factors, like accent=2,snr=3, and none can be named 'group'.")
    levels_by_factor: dict[str, list[Any]] = dict(raw_levels)
    for name, values in raw_levels.items():
        if len(values) == 1 and values[0].isdecimal():
            levels_by_factor[name] = list(range(1, min(int(values[0]), MAX_DESIGN_GROUPS + 1) + 1))
    return levels_by_factor


def _find_interaction_indices(term: FactorTerm, factor_names: list[str]) -> tuple[int, int] | None:
    """Return the indices in `factor_names` of the two factors of `term`, or None if it is a main effect."""
    valid_names = [normalize_column_name(name) for name in factor_names]
    resolved_names = term.resolve_names(lambda name: normalize_column_name(name) in valid_names)
    if len(resolved_names) == 1:
        return None
    term_names = [normalize_column_name(name) for name in resolved_names]
    if len(set(term_names)) != 2 or not set(term_names) <= set(valid_names):
        raise PifaError(
            f"--clear: {term.text!r} must name two of the factors, like a:b. {format_choices(term.text, factor_names)}"
        )
    return valid_names.index(term_names[0]), valid_names.index(term_names[1])
