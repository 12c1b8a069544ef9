"""The stages from a joined corpus to its counts: turn assignment, filtering, and scoring or reuse of stored counts."""

import polars as pl

from pifa.analysis.diagnostics import explain_blank_texts
from pifa.commands.request import Request
from pifa.errors import PifaError
from pifa.formatting import format_count, format_list, quote_items
from pifa.io.corpus import Corpus
from pifa.io.tables.columns import CHECKSUM_COLUMN, COUNT_COLUMNS, STORED_SCORING_COLUMNS
from pifa.metrics import Metric, MetricInput
from pifa.metrics.evaluation import add_recording_counts, apply_metric, describe_cause_rate
from pifa.metrics.registry import create_metric, describe_stored_metric
from pifa.notes import Note, take_examples
from pifa.scoring.aligned_corpus import AlignedCorpus
from pifa.scoring.mismatch import create_convention_notes
from pifa.scoring.scored import Scored, has_counts_without_text
from pifa.scoring.scorer import Scorer
from pifa.scoring.spec import DEFAULT_METRIC
from pifa.scoring.stored import StoredScoring, find_edited_ids, read_stored_scoring
from pifa.scoring.turns import add_turn_metadata, assign_hypotheses_to_turns
from pifa.study.filtering import find_matching_rows, merge_levels, parse_condition


def score_corpus(corpus: Corpus, request: Request) -> Scored:
    """Return the rows of `corpus` that meet the filters of `request`, with their counts.

    Counts that the table already has are used, unless a scoring option is set or a text was edited after scoring.
    """
    metric = create_metric(request.scoring)
    corpus = _drop_unlabeled_rows(_assign_turns(corpus, metric, request))
    corpus = corpus.replace_table(merge_levels(corpus.table, request.analysis.merges))
    # Expressions and filters on counts apply after scoring. The other filters apply first, to score fewer rows.
    pre_filters: list[str] = []
    post_filters: list[str | pl.Expr] = []
    for row_filter in request.analysis.filters:
        if isinstance(row_filter, str) and parse_condition(row_filter)[0].lower() not in COUNT_COLUMNS:
            pre_filters.append(row_filter)
        else:
            post_filters.append(row_filter)
    if pre_filters:
        corpus = corpus.take_rows(find_matching_rows(corpus.table, pre_filters))
    table = corpus.table
    has_counts = "errors" in table.columns and not table["errors"].has_nulls()
    if _has_texts(table) and (request.text_options or not has_counts):
        scored = _score_texts(corpus, metric, request.scorer)
    else:
        scored = _use_stored_counts(corpus, request)
    return scored.take_rows(find_matching_rows(scored.table, post_filters)) if post_filters else scored


def _has_texts(table: pl.DataFrame) -> bool:
    return {"ref", "hyp"} <= set(table.columns)


def _assign_turns(corpus: Corpus, metric: Metric, request: Request) -> Corpus:
    """Align whole recordings and assign their hypothesis tokens to turns. This must precede any filtering of turns."""
    has_tracks = not corpus.annotations.tracks.is_empty()
    needs_turn_metadata = {"position", "overlap"} & set(map(str.lower, request.read_options.metadata_column_names))
    if "recording" in corpus.table.columns and (has_tracks or needs_turn_metadata):
        corpus = corpus.replace_table(add_turn_metadata(corpus.table))
    if metric.needs_whole_recordings and not has_tracks:
        raise PifaError(
            f"--metric {metric.name} requires turns with speakers on both sides, in files such as stm or SegLST."
        )
    if has_tracks:
        scorer = request.scorer.fit_to_texts(corpus.table.lazy())
        if metric.needs_whole_recordings:
            corpus = add_recording_counts(corpus, metric, scorer)
        corpus = assign_hypotheses_to_turns(corpus, scorer)
    if corpus.plan.hypotheses and corpus.table.schema.get("ignored") == pl.Boolean:
        corpus = corpus.take_rows((~corpus.table["ignored"]).arg_true().to_numpy())
        corpus = corpus.replace_table(corpus.table.drop("ignored"))
    return corpus


def _drop_unlabeled_rows(corpus: Corpus) -> Corpus:
    """Drop the rows whose reference is null. Silence has an empty reference."""
    table = corpus.table
    if not _has_texts(table) or not table["ref"].has_nulls():
        return corpus
    is_unlabeled = table["ref"].is_null()
    if "errors" in table.columns:
        is_unlabeled &= table["errors"].is_null()
    if is_unlabeled.all():
        raise PifaError(
            "Every reference is null. Specify --column ref=NAME or, for clips with no speech, empty strings."
        )
    if not is_unlabeled.any():
        return corpus
    unlabeled_ids = table["id"].filter(is_unlabeled).unique().sort()
    message = (
        t"Left out {format_count(len(unlabeled_ids), 'utterance'):public} with a null reference. For a clip with no "
        t"speech, use an empty string."
    )
    corpus = corpus.take_rows((~is_unlabeled).arg_true().to_numpy())
    return corpus.add_notes(Note("null-references", message, examples=take_examples(unlabeled_ids)))


def _score_texts(corpus: Corpus, metric: Metric, scorer: Scorer) -> Scored:
    inputs = MetricInput(_drop_scoring_columns(corpus), scorer)
    scored = apply_metric(metric, inputs)
    if scorer.terms or metric.needs_whole_recordings:
        return scored
    table = inputs.token_scores.table
    fitted_scorer = inputs.token_scores.require_aligned().scorer
    return scored.add_notes(*create_convention_notes(table, fitted_scorer), *explain_blank_texts(table))


def _drop_scoring_columns(corpus: Corpus) -> Corpus:
    table = corpus.table
    if "normalize" not in table.columns:
        return corpus
    # A checksum shows that pifa wrote a row's texts, so an empty reference there is not an omitted one.
    has_all_texts = CHECKSUM_COLUMN in table.columns and not table[CHECKSUM_COLUMN].has_nulls()
    stale_columns = (*STORED_SCORING_COLUMNS, *COUNT_COLUMNS) if has_all_texts else STORED_SCORING_COLUMNS
    return corpus.replace_table(table.drop(stale_columns, strict=False))


def _use_stored_counts(corpus: Corpus, request: Request) -> Scored:
    table = corpus.table
    if request.scoring.metric != DEFAULT_METRIC:
        raise PifaError("--metric requires the columns ref and hyp, but the data has only counts or values.")
    if "errors" not in table.columns:
        return Scored(corpus)
    if table["errors"].has_nulls():
        raise PifaError("Some inputs have counts and others do not. Score those first, with --out.")
    if request.text_options:
        message = t"The data has counts and no text, so {format_list(request.text_options):public} changed nothing."
        corpus = corpus.add_notes(Note("options-unused", message))
    stored = read_stored_scoring(table)
    if stored is None:
        if _has_texts(table):
            message = t"The table's own errors and length were used. Give --normalize to score its text."
            corpus = corpus.add_notes(Note("own-counts", message, "guess"))
        return Scored(corpus)
    if len(edited_ids := find_edited_ids(table)):
        return _rescore_edited_table(corpus, stored, edited_ids, request)
    if CHECKSUM_COLUMN in table.columns and _has_texts(table):
        table = table.with_columns(pl.col("hyp").fill_null(""))  # a spreadsheet has no empty strings
    return _restore_scored(corpus.replace_table(table.drop(CHECKSUM_COLUMN, strict=False)), stored, request)


def _restore_scored(corpus: Corpus, stored: StoredScoring, request: Request) -> Scored:
    """Return `corpus` with its stored counts, and with alignments if `stored` and the texts can reproduce them."""
    spec = stored.spec
    table = corpus.table
    metric = describe_stored_metric(stored.metric_name, stored.unit)
    if spec.cause:
        metric = describe_cause_rate(metric, spec.cause)
    is_token_metric = stored.is_complete and spec.unit and spec.metric == DEFAULT_METRIC and not spec.cause
    if not is_token_metric or not _has_texts(table) or has_counts_without_text(table):
        return Scored(corpus, stored.signature, metric)
    scorer = Scorer(spec, request.workers).fit_to_texts(table.lazy())
    scored = Scored(corpus, stored.signature, metric, AlignedCorpus(corpus, scorer))
    return scored.add_notes(*create_convention_notes(table, scorer), *explain_blank_texts(table))


def _rescore_edited_table(corpus: Corpus, stored: StoredScoring, edited_ids: pl.Series, request: Request) -> Scored:
    metric = create_metric(stored.spec) if stored.is_complete else None
    if metric is None or metric.needs_whole_recordings or stored.spec.cause:
        raise PifaError(
            f"The text of {quote_items(edited_ids)} was edited after scoring, and the table alone cannot repeat that "
            f"scoring ({stored.signature}). Specify its options again, or score the original inputs."
        )
    message = t"The text of {format_count(len(edited_ids), 'id'):public} was edited, so the table was scored again."
    corpus = corpus.add_notes(Note("rescored", message, "info", take_examples(edited_ids)))
    return _score_texts(corpus, metric, Scorer(stored.spec, request.workers))
