"""Error breakdowns: by cause, by span, on terms and entities, and by word."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt
import polars as pl

from pifa.analysis.compare import MatchedSystems, SystemPair, compute_differences
from pifa.analysis.rates import SystemRates
from pifa.causes.registry import load_cause_rules
from pifa.io.tables.columns import find_present_columns
from pifa.schemas import CauseGapRow, CauseRow, HardWordRow, KeyTermRow, StretchRow, get_column_specs
from pifa.scoring.aligned_batch import AlignedBatch
from pifa.scoring.diagnosis import Diagnosis
from pifa.scoring.scored import Scored
from pifa.scoring.words import SourceWords
from pifa.stats import Ints
from pifa.stats.ratios import compute_wilson_lower_limit
from pifa.study.study import Study
from pifa.text.tokens import compute_offsets, is_unspaced

_MAX_EXAMPLES = 3
_MAX_EXAMPLE_TOKENS = 8
_MAX_HARD_WORDS = 20
_MIN_CLUSTERS_WITH_ERRORS = 5  # with fewer, the interval for a rare cause is unreliable
_SHORT_CLIP_THRESHOLD = 4  # a clip with fewer reference tokens is short
_MAX_SPAN_TOKENS = 40


def replace_errors(study: Study, errors: pl.Series) -> Study:
    return replace(study, table=study.table.with_columns(errors=errors))


def build_cause_rows(study: Study, diagnosis: Diagnosis) -> list[CauseRow]:
    system_count = len(study.system_names)
    total_errors = np.bincount(study.system_codes, study.get_float_column("errors"), system_count)
    examples = _collect_examples(study, diagnosis)
    is_short = diagnosis.ref_lengths < _SHORT_CLIP_THRESHOLD
    rows = []
    for cause in load_cause_rules():
        system_cause_rows = [CauseRow(system=name, cause=cause) for name in study.system_names]
        rows += system_cause_rows
        if cause in diagnosis.undetectable_causes:
            continue
        counts = diagnosis.count_errors(cause)
        rates = SystemRates(replace_errors(study, counts))
        errors = np.bincount(study.system_codes, counts.to_numpy(), system_count)
        short_clip_errors = np.bincount(study.system_codes, counts.to_numpy() * is_short, system_count)
        for system, row in enumerate(system_cause_rows):
            row.errors = int(errors[system])
            row.points = rates.compute_rate(system)
            row.share = errors[system] / total_errors[system] if total_errors[system] else None
            row.on_short_clips = short_clip_errors[system] / errors[system] if errors[system] else None
            if rates.count_clusters_with_errors(system) >= _MIN_CLUSTERS_WITH_ERRORS:
                row.low, row.high = rates.compute_interval(system) or (None, None)
            if row.high and cause == "dropped":
                row.high = min(row.high, 1)
            row.examples = examples.get((row.system, cause))
    return sorted(rows, key=lambda row: study.system_names.index(row.system))


def _collect_examples(study: Study, diagnosis: Diagnosis) -> dict[tuple[str, str], str]:
    """Return the most frequent errors for each (system, cause), formatted as one string."""
    examples = {}
    for cause in load_cause_rules():
        errors = diagnosis.errors.filter(cause=cause)
        for system, example in _find_top_phrases(errors, study.table["system"]).iter_rows():
            examples[system, cause] = example
    return examples


def _find_top_phrases(errors: pl.DataFrame, systems: pl.Series) -> pl.DataFrame:
    """Return each system's most frequent spans of `errors`. Ties are broken alphabetically."""
    # Spans are counted by a hash of their tokens, so that only the few most frequent ones are formatted.
    if errors.is_empty():
        return pl.DataFrame(schema=["system", "example"])
    errors = errors.select("row", "ref", "hyp", phrase=pl.struct("row", "span_index").rle_id())
    phrase_starts = np.flatnonzero(np.diff(errors["phrase"].to_numpy().astype(np.int64), prepend=-1))
    hashes = sum(_hash_phrases(errors[side], phrase_starts, seed) for seed, side in enumerate(("ref", "hyp")))
    phrases = pl.DataFrame({"system": systems.gather(errors["row"].gather(phrase_starts)), "hash": hashes})
    counts = phrases.with_row_index("phrase").group_by("system", "hash").agg(pl.first("phrase"), pl.len())
    counts = counts.filter(pl.col("len") >= pl.col("len").top_k(_MAX_EXAMPLES).min().over("system"))
    texts = (
        errors.filter(pl.col("phrase").is_in(counts["phrase"].implode()))
        .group_by("phrase")
        .agg(pl.col("ref", "hyp").cast(pl.String).drop_nulls().head(_MAX_EXAMPLE_TOKENS))
    )
    example = pl.concat_str(pl.col("ref", "hyp").list.join(" ").replace("", "∅"), separator=" → ")
    ranked_counts = counts.join(texts.select("phrase", example=example), "phrase").sort(
        "len", "example", descending=[True, False]
    )
    return ranked_counts.group_by("system").agg(pl.col("example").head(_MAX_EXAMPLES).str.join("; "))


def _hash_phrases(tokens: pl.Series, phrase_starts: Ints, seed: int) -> npt.NDArray[np.uint64]:
    """Hash the first `_MAX_EXAMPLE_TOKENS` non-null categorical `tokens` from each of `phrase_starts` to the next."""
    is_token = tokens.is_not_null().to_numpy()
    token_offsets = compute_offsets(is_token)[:-1]
    positions = token_offsets - np.repeat(token_offsets[phrase_starts], np.diff(phrase_starts, append=len(tokens)))
    token_hashes = pl.DataFrame({"code": tokens.to_physical(), "position": positions}).hash_rows(seed).to_numpy()
    is_included = is_token & (positions < _MAX_EXAMPLE_TOKENS)
    return np.asarray(np.add.reduceat(token_hashes * is_included, phrase_starts))


def compute_cause_gaps(matched: MatchedSystems, pairs: Sequence[SystemPair], diagnosis: Diagnosis) -> list[CauseGapRow]:
    rows = []
    for cause in load_cause_rules():
        if cause in diagnosis.undetectable_causes:
            continue
        matched_for_cause = MatchedSystems(
            replace_errors(matched.study, diagnosis.count_errors(cause)), matched.row_indices
        )
        rows += [CauseGapRow(**vars(row), cause=cause) for row in compute_differences(matched_for_cause, pairs)]
    return rows


def find_error_spans(scored: Scored) -> pl.DataFrame:
    """Return the spans of invented and dropped text, longest first."""
    errors = scored.diagnosis.errors.filter(pl.col("cause").is_in(["invented", "dropped"]))
    spans = errors.group_by("row", "span_index", "cause").agg(
        position=pl.min("ref_position").cast(pl.Int64),
        hyp_position=pl.min("hyp_position"),
        words=pl.len().cast(pl.Int64),
        text=pl.coalesce("ref", "hyp").cast(pl.String).head(_MAX_SPAN_TOKENS),
    )
    spans = spans.sort("row", "span_index", "cause")
    rows = spans["row"].to_numpy()
    start_times = []
    for batch in scored.require_aligned().iter_batches(np.unique(rows)):
        batch_spans = spans.filter(np.isin(rows, batch.rows))
        batch_rows = np.searchsorted(batch.rows, batch_spans["row"].to_numpy())
        start_times.append(SourceWords(batch).get_start_times(batch_spans.with_columns(row=batch_rows)))
    spans = spans.with_columns(
        *scored.table.select("system", "id")[rows],
        pl.col("cause").cast(pl.String),
        start=pl.concat(start_times),
        text=pl.col("text").list.join(" " if scored.unit != "char" else ""),
    )
    spans = spans.sort(-pl.col("words"), "id", "system", "position", "cause", "text")
    return spans.select(list(get_column_specs(StretchRow)))


def build_term_rows(study: Study, scored: Scored) -> list[KeyTermRow]:
    """Return each system's statistics on the key terms. A term is recognised if all its tokens are hits."""
    system_count = len(study.system_names)
    counts: defaultdict[str, Ints] = defaultdict(lambda: np.zeros(system_count, np.int64))
    for batch in scored.require_aligned().iter_batches():
        for name, batch_rows in _locate_term_events(batch).items():
            counts[name] += np.bincount(study.system_codes[batch.rows[batch_rows]], minlength=system_count)
    rows = [
        KeyTermRow(system=name, **{key: values[index].item() for key, values in counts.items()})
        for index, name in enumerate(study.system_names)
    ]
    for row in rows:
        row.recall = row.found / row.said if row.said else None
        row.precision = min(1, row.found / row.written) if row.written else None
        row.f1 = min(1, 2 * row.found / (row.said + row.written)) if row.said else None
        row.rate = row.errors / row.length if row.length else None
    return rows


def _locate_term_events(batch: AlignedBatch) -> dict[str, Ints]:
    """Return, for each count column of `KeyTermRow`, the row in `batch` of each event that it counts."""
    ref_spans, hyp_spans = batch.term_spans
    starts = ref_spans["start"].to_numpy()
    missed_offsets = compute_offsets(batch.missed_mask)
    is_recognized = missed_offsets[starts + ref_spans["size"].to_numpy()] == missed_offsets[starts]
    token_rows = batch.shared_tokens.rows
    return {
        "said": token_rows[starts],
        "found": token_rows[starts[is_recognized]],
        "written": batch.alignment.hyp.rows[hyp_spans["start"].to_numpy()],
        "length": token_rows[batch.term_mask],
        "errors": batch.alignment.errors["row"].to_numpy()[batch.term_error_mask],
    }


def _tabulate_reference_tokens(batch: AlignedBatch) -> pl.DataFrame:
    tokens = batch.shared_tokens
    systems = batch.table["system"].gather(tokens.rows)
    return pl.DataFrame({"system": systems, "word": tokens.flat, "errors": batch.missed_mask})


def _count_missed_tokens(tokens: pl.DataFrame, column: str) -> pl.DataFrame:
    return tokens.group_by("system", column).agg(length=pl.len().cast(pl.Int64), errors=pl.sum("errors").cast(pl.Int64))


def _merge_token_counts(tables: Sequence[pl.DataFrame], column: str) -> pl.DataFrame:
    counts = pl.concat(tables).group_by("system", column).agg(pl.sum("length", "errors"))
    return counts.with_columns(rate=pl.col("errors") / pl.col("length"))


def compute_class_rates(scored: Scored) -> pl.DataFrame:
    """Return each system's error rate on the reference tokens of each entity class."""
    tables = []
    for batch in scored.require_aligned().iter_batches():
        tokens = _tabulate_reference_tokens(batch)
        for name, mask in batch.class_masks.items():
            tables.append(_count_missed_tokens(tokens.filter(mask).with_columns(pl.lit(name).alias("class")), "class"))
    system_order = pl.col("system").cast(pl.Enum(scored.table["system"].unique(maintain_order=True)))
    return _merge_token_counts(tables, "class").sort("class", system_order)


def rank_hard_words(scored: Scored) -> pl.DataFrame:
    """Rank words by the lower Wilson bound of their error rate, so that a rare word does not rank first by chance."""
    # Categories copy each distinct word, whereas strings would retain the text of every batch.
    word_type = pl.Categorical(pl.Categories.random())
    tables = []
    for batch in scored.require_aligned().iter_batches():
        tokens = _tabulate_reference_tokens(batch)
        tables.append(_count_missed_tokens(tokens, "word").cast({"word": word_type}))
    counts = _merge_token_counts(tables, "word").filter(pl.col("errors") > 1).cast({"word": pl.String})
    counts = counts.with_columns(low=compute_wilson_lower_limit(counts["rate"].to_numpy(), counts["length"].to_numpy()))
    ranked_counts = counts.sort("system", "low", "word", descending=[False, True, False])
    return ranked_counts.filter(pl.int_range(pl.len()).over("system") < _MAX_HARD_WORDS).select(
        list(get_column_specs(HardWordRow))
    )


def compute_language_rates(table: pl.DataFrame) -> pl.DataFrame | None:
    if not find_present_columns(table, "language") or table["language"].n_unique() < 2:
        return None
    rates = table.group_by("system", "language").agg(
        pl.col("length", "errors").cast(pl.Int64).sum(), is_unspaced=is_unspaced().mean() > 0.5
    )
    unit = pl.when("is_unspaced").then(pl.lit("char")).otherwise(pl.lit("word"))
    return rates.select(
        "system", "language", unit.alias("unit"), "length", "errors", rate=pl.col("errors") / pl.col("length")
    ).sort("system", "language")
