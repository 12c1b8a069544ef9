"""The pipeline that commands share: Request -> ReadPlan -> Corpus -> Scored -> Study."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pifa.commands.option_parsing import expand_path
from pifa.commands.options import File
from pifa.commands.request import Request
from pifa.commands.scoring_pipeline import score_corpus
from pifa.designs.label import parse_design_factors
from pifa.errors import PifaError
from pifa.formatting import format_list
from pifa.io.corpus import Corpus, build_manifest_corpus, build_results_corpus, select_references
from pifa.io.reading.plan import plan_manifests, plan_results
from pifa.io.tables.columns import (
    ALIASES,
    COUNT_COLUMNS,
    MEASUREMENT_COLUMNS,
    METADATA_ROLES,
    find_column,
    get_utterance_key,
    normalize_column_name,
)
from pifa.io.tables.crosstab import unpivot_rate_table
from pifa.io.tables.values import normalize_levels
from pifa.io.write import TABLE_SUFFIXES, check_output, write_table
from pifa.metrics.evaluation import select_cause
from pifa.notes import Note
from pifa.scoring.scored import Scored, score_texts
from pifa.scoring.scorer import Scorer
from pifa.study.clusterings import Clustering, Clusterings
from pifa.study.factor_selection import select_factors
from pifa.study.factor_terms import FactorTerm, list_factor_names
from pifa.study.factors import Factor, LevelOptions, build_factors
from pifa.study.filtering import filter_rows, merge_levels
from pifa.study.study import Study
from pifa.study.weights import build_weights
from pifa.study.word_rows import WORD_FACTORS, score_by_word
from pifa.text.tokens import is_unspaced


def read_manifest(request: Request) -> Corpus:
    """Read the input rows and apply `--merge` and `--where`, for commands that need no hypotheses."""
    corpus = build_manifest_corpus(plan_manifests(request.read_options), request.read_options)
    return corpus.replace_table(
        filter_rows(merge_levels(corpus.table, request.analysis.merges), request.analysis.filters)
    )


def read_utterances(request: Request) -> Corpus:
    """Read a manifest with one row and a unique id per utterance, and without hypotheses."""
    corpus = read_manifest(request)
    table = select_references(corpus.table)
    if table["id"].is_duplicated().any():
        table = table.with_columns(id=pl.concat_str(get_utterance_key(table), separator="_", ignore_nulls=True))
    return corpus.replace_table(table)


def read_scored(request: Request, accepts_grids: bool = False) -> Scored:
    """Read, filter and score the inputs.

    Args:
        request: The parsed options.
        accepts_grids: Also accept a cross-tabulated train x test table.
    """
    plan = plan_results(request.read_options, unpivot_rate_table if accepts_grids else None)
    return score_corpus(build_results_corpus(plan, request.read_options), request)


def read_study(request: Request) -> tuple[Scored, Study]:
    """Read and score the inputs, and build a study in the unit that its factors require.

    A factor that spans spaced and unspaced scripts is counted in characters. A word-level factor gives a row per word.
    """
    scored = read_scored(request)
    factor_names = {name.lower() for name in list_factor_names(scored.table, request.analysis.factors or ())}
    word_factors = factor_names & set(WORD_FACTORS)
    if not all(find_column(scored.table, name) for name in word_factors):
        return _build_word_study(scored, request)
    study = build_study(scored, request)
    can_change_unit = scored.unit == "mixed" and scored.can_align and not request.scorer.unit
    if can_change_unit and (factor_name := _find_cross_script_factor(study)):
        message = (
            t"{factor_name:factor} spans scripts with and without spaces, so every error is counted in characters."
        )
        corpus = scored.corpus.add_notes(Note("counted-in-characters", message, "info"))
        spec = replace(scored.require_aligned().scorer.spec, unit="char")
        scored = score_texts(corpus, Scorer(spec, request.workers))
        study = build_study(scored, request)
    if request.scoring.cause:
        scored = select_cause(scored, request.scoring.cause)
        study = replace(study, table=study.table.with_columns(scored.table.select(COUNT_COLUMNS)))
    return scored, study


def _find_cross_script_factor(study: Study) -> str | None:
    """Return the first factor whose levels differ by more than 0.5 in their share of rows in unspaced scripts."""
    unspaced_mask = study.table.select(is_unspaced().fill_null(False)).to_series().to_numpy()
    for factor in study.factors:
        unspaced_shares = np.bincount(factor.codes, unspaced_mask) / np.bincount(factor.codes).clip(1)
        if np.ptp(unspaced_shares) > 0.5:
            return factor.name
    return None


def _build_word_study(scored: Scored, request: Request) -> tuple[Scored, Study]:
    """Build a study with one row per reference word, clustered as its utterances are and also by word."""
    utterance_clusterings = Clusterings.from_table(
        scored.table, request.analysis.is_independent, request.analysis.fixed_clusterings
    )
    words, utterance_indices = score_by_word(scored, request.scoring.cause)
    note = Note("by-word", t"Each word of the references is a row here, so insertions are not counted.", "info")
    default_order = {
        name: [level for level in levels if level in words.table[name]]
        for name, levels in WORD_FACTORS.items()
        if FactorTerm.from_column(name) in (request.analysis.factors or ())
    }
    level_options = replace(
        request.analysis.level_options, order={**default_order, **request.analysis.level_options.order}
    )
    word_request = replace(request, analysis=replace(request.analysis, level_options=level_options))
    study = build_study(replace(words, corpus=words.corpus.replace_table(words.table.drop("ref"))), word_request)
    clusterings = utterance_clusterings.take_rows(utterance_indices)
    if clusterings:
        word_clustering = Clustering.from_columns("word", words.table.select("ref"))
        clusterings = replace(clusterings, sampled=(*clusterings.sampled, word_clustering))
    return words, replace(study, clusterings=clusterings, notes=[*study.notes, note], row_unit="word")


def build_study(scored: Scored, request: Request) -> Study:
    """Build the factors, weights and clusterings of a scored table.

    Args:
        scored: The table with its error counts or values.
        request: The parsed options. Unless they name factors, the factors are those of the table's design, or else
            are inferred from its columns.
    """
    table = scored.table
    terms: Sequence[FactorTerm] | None = request.analysis.factors
    selection_notes: list[Note] = []
    if terms is None:
        column_names = [name for name in parse_design_factors(table) if find_column(table, name)]
        if not column_names:
            column_names, selection_notes = select_factors(table)
        terms = [FactorTerm.from_column(name) for name in column_names]
    for term in terms:
        if find_column(table, term.text) in (*COUNT_COLUMNS[1:], "system"):
            raise PifaError(
                f"--factors: {term.text} is not a property of the data. Use `pifa compare` to compare systems."
            )
    scorer = scored.aligned.scorer if scored.aligned else request.scorer
    table, measurement_notes = add_measured_factors(table, terms, scorer)
    level_options = request.analysis.level_options
    has_position = FactorTerm.from_column("position") in terms
    if has_position and table.schema.get("position") == pl.Float64 and table["position"].is_between(0, 1).all():
        level_options = replace(level_options, cuts={"position": [0.33, 0.67], **level_options.cuts})
    factors, merge_notes = build_factors_with_notes(table, terms, level_options)
    weights = None
    weight_notes: list[Note] = []
    if request.analysis.weights:
        weight_term = FactorTerm.from_column(request.analysis.weights.factor)
        weight_factor = build_factors(table, [weight_term], replace(request.analysis.level_options, baselines={}))[0]
        weights, weight_notes = build_weights(table, weight_factor, request.analysis.weights.level_weights)
    # A column in factors is a fixed effect, so exclude it from the clusterings.
    factor_roles = [
        role for role in METADATA_ROLES for factor in factors if normalize_column_name(factor.name) in ALIASES[role]
    ]
    clusterings = Clusterings.from_table(
        table, request.analysis.is_independent, [*request.analysis.fixed_clusterings, *factor_roles]
    )
    notes = [*selection_notes, *measurement_notes, *merge_notes, *weight_notes]
    return Study(table, factors, clusterings, weights, notes, has_inferred_factors=request.analysis.factors is None)


def build_factors_with_notes(
    table: pl.DataFrame, terms: Sequence[FactorTerm], level_options: LevelOptions
) -> tuple[list[Factor], list[Note]]:
    """Return the factors for `terms`, and the notes from normalising the levels of their string columns."""
    factors = build_factors(table, terms, level_options)
    main_columns = (table[factor.name] for factor in factors if not factor.component_names)
    return factors, [
        note for column in main_columns if column.dtype == pl.String for note in normalize_levels(column)[1]
    ]


def add_measured_factors(
    table: pl.DataFrame, terms: Sequence[FactorTerm], scorer: Scorer
) -> tuple[pl.DataFrame, list[Note]]:
    """Add the measurable factors in `terms` that `table` lacks, if it has the audio or durations that they require."""
    factor_names = dict.fromkeys(name.lower() for name in list_factor_names(table, terms))
    missing_names = [name for name in factor_names if name in MEASUREMENT_COLUMNS and not find_column(table, name)]
    is_measurable = "audio" in table.columns or (missing_names == ["speaking_rate"] and "duration" in table.columns)
    if not missing_names or not is_measurable:
        return table, []
    from pifa.commands.audio import measure_properties

    measurements = measure_properties(table, missing_names, scorer)
    note = Note(
        "measured",
        t"The data has no {format_list(missing_names, conjunction='or'):public}, so pifa measured it.",
        "info",
    )
    return table.with_columns(measurements.properties), [note, *measurements.notes]


def require_counts(study: Study, command: str) -> None:
    if not study.has_counts:
        raise PifaError(
            f"`pifa {command}` requires texts, or the columns errors and length. For a table of values, use "
            "`pifa analyze`."
        )


def check_table_output(output_path: File | None, request: Request, corpus: Corpus | None = None) -> None:
    if output_path:
        input_files = [*request.option_files, *(corpus.plan.files if corpus else ())]
        check_output(expand_path(output_path), input_files, TABLE_SUFFIXES)


def save_table(table: pl.DataFrame, output_path: File | None, request: Request, corpus: Corpus) -> None:
    if output_path:
        check_table_output(output_path, request, corpus)
        write_table(table, expand_path(output_path))
