"""Normalise texts and count their edits according to a `ScoringSpec`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import batched

import polars as pl

from pifa.alignment import lattice
from pifa.alignment.counts import count_edits
from pifa.alignment.number_reconciliation import NumberReconciler
from pifa.io.parsing import markup
from pifa.io.tables.columns import find_present_columns
from pifa.parallel import Workers, track_progress
from pifa.scoring.spec import ScoringSpec
from pifa.scoring.text_pairs import TextPairs
from pifa.text import normalizers
from pifa.text.languages import Language, Languages
from pifa.text.normalizers import NormalizationStep
from pifa.text.tokens import Unit, detect_unit, tokenize
from pifa.text.verbalization import get_verbalizer

SPACE_TOKEN = "␣"  # replaces the spaces between words if they count as characters
_CHUNK_BYTES = 700_000  # small enough for a core's cache
_CHUNKS_PER_PROGRESS_STEP = 100
_PLAIN_TEXT_PATTERN = r"^[a-z ]*([a-z]'[a-z][a-z ]*)*$"
_PLAIN_TEXT_PRESERVING_NORMALIZERS = ("auto", "basic", "lower", "none")
_DOTTED_NUMBER_PATTERN = r"\d\.(\s|$)"


@dataclass(frozen=True)
class Scorer:
    """Applies `spec` to texts. `languages` is None until `fit_to_texts` has determined them.

    >>> table = pl.DataFrame({"ref": ["Two cats."], "hyp": ["2 hats"]})
    >>> pairs = Scorer(ScoringSpec(language=Language("en", True))).fit_to_texts(table.lazy()).count_pairs(table)
    >>> pairs.texts["hyp"].item(), pairs.counts["errors"].item()
    ('two hats', 1)
    """

    spec: ScoringSpec = field(default_factory=ScoringSpec)
    workers: Workers = field(default_factory=Workers)
    languages: Languages | None = None
    _pipelines: dict[Language, list[NormalizationStep]] = field(default_factory=dict, init=False, compare=False)
    _reconcilers: dict[Language, NumberReconciler] = field(default_factory=dict, init=False, compare=False)

    @property
    def unit(self) -> Unit | None:
        return self.spec.unit

    @property
    def terms(self) -> Sequence[str]:
        return self.spec.terms

    def replace_normalizers(self, *names: str) -> Scorer:
        return replace(self, spec=replace(self.spec, normalizers=names))

    def fit_to_texts(self, table: pl.LazyFrame) -> Scorer:
        """Return a copy whose unit and languages are detected from `table`, unless they are already set."""
        languages = self.languages
        if languages is None:
            languages = Languages([self.spec.language]) if self.spec.language else Languages.from_table(table)
        return replace(self, spec=replace(self.spec, unit=self.unit or detect_unit(table)), languages=languages)

    def _get_pipeline(self, language: Language | None) -> list[NormalizationStep]:
        """Return the steps for `language`. The default is the texts' only language, or else rules safe in any."""
        text_languages = self.languages.distinct_languages if self.languages else []
        language = language or self.spec.language or (text_languages[0] if len(text_languages) == 1 else Language())
        if language not in self._pipelines:
            steps = [normalizers.create_step(name, self.workers, language) for name in self.spec.normalizers]
            if self.spec.replacements:
                steps.append(normalizers.create_replacement_step(self.spec.replacements, partial(_run_steps, steps[:])))
            self._pipelines[language] = steps
        return self._pipelines[language]

    def normalize_texts(self, texts: pl.Series, language: Language | None = None) -> pl.Series:
        return _run_steps(self._get_pipeline(language), texts.fill_null(""))

    def tokenize_texts(self, texts: pl.Series, language: Language | None = None) -> pl.Series:
        """Normalise `texts`, and return the list of tokens of each."""
        return tokenize(self.normalize_texts(texts, language), self.unit or "word")

    def count_tokens(self, texts: pl.Series) -> pl.Series:
        """Return the number of tokens in each text, or null for a null text."""
        return self.tokenize_texts(texts).list.len().set(texts.is_null(), None)

    @cached_property
    def term_tokens(self) -> pl.DataFrame:
        return self.tokenize_texts(pl.Series(self.terms, dtype=pl.String)).to_frame("units")

    def find_unused_replacements(self, table: pl.DataFrame) -> list[str]:
        """Return the phrases to replace that occur in neither `ref` nor `hyp`."""
        if not self.spec.replacements:
            return []
        texts = pl.concat([table["ref"], table["hyp"]]).drop_nulls().unique()
        phrases = [phrase for phrase, _ in self.spec.replacements]
        return normalizers.find_unmatched_phrases(phrases, texts, partial(_run_steps, self._get_pipeline(None)[:-1]))

    def get_reconciler(self, language: Language) -> NumberReconciler:
        if language not in self._reconcilers:
            unit: Unit = "word" if self.unit == "word" or self.spec.counts_spaces else "mixed"
            normalize = partial(self.normalize_texts, language=language)
            self._reconcilers[language] = NumberReconciler(get_verbalizer(language), normalize, unit)
        return self._reconcilers[language]

    def reconcile_numbers(self, ref_tokens: pl.Series, hyp_tokens: pl.Series) -> list[str] | None:
        """Return `hyp_tokens` with its numbers spelled as in `ref_tokens`, or None if that changes nothing."""
        if "auto" not in self.spec.normalizers or not self.languages or self.unit == "char":
            return None
        refs, hyps = (tokens.str.join(" ") for tokens in (ref_tokens, hyp_tokens))
        reconciler = self.get_reconciler(self.languages.distinct_languages[0])
        rewritten_hyps = reconciler.rewrite_hypotheses(refs, hyps, pl.Series([False]))
        return None if rewritten_hyps.equals(hyps) else tokenize(rewritten_hyps, self.unit or "word")[0].to_list()

    def count_pairs(self, table: pl.DataFrame) -> TextPairs:
        """Normalise the `ref` and `hyp` of each row of `table`, and count their edits without aligning them."""
        texts = self._normalize_pairs(table)
        unit = self.unit or "word"

        def count_chunk(chunk: pl.DataFrame) -> pl.DataFrame:
            return count_edits(chunk["ref"], chunk["hyp"], unit)

        chunk_groups = list(batched(_split_into_chunks(texts), _CHUNKS_PER_PROGRESS_STEP))
        counts = [
            chunk_counts
            for chunks in track_progress(chunk_groups, "Scoring", len(chunk_groups))
            for chunk_counts in self.workers.map(count_chunk, chunks, "threads")
        ]
        pairs_similar_words = unit != "char" and not self.terms
        return TextPairs.from_counts(texts, pl.concat(counts, rechunk=True), pairs_similar_words)

    def _normalize_pairs(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the `texts` of `TextPairs`."""
        raw_texts = table.select(pl.col("ref", "hyp").fill_null(""), *find_present_columns(table, "language"))
        texts = raw_texts.select("ref", "hyp", shared_ref="ref")
        rows = self._find_unnormalized_rows(raw_texts)
        shares_refs = "system" in table.columns and table["system"].n_unique() > 1
        languages = self.languages if self.languages and "auto" in self.spec.normalizers else Languages()
        if len(rows):
            for language, group in languages.group_rows_by_language(raw_texts[rows]).items():
                group_rows = rows if group is None else rows.gather(group)
                normalized_texts = self._normalize_in_language(raw_texts[group_rows], language, shares_refs)
                texts = _scatter_rows(texts, group_rows, normalized_texts)
        if self.spec.counts_spaces:
            texts = texts.with_columns(tokenize(column, "word").list.join(SPACE_TOKEN) for column in texts)
        return texts

    def _find_unnormalized_rows(self, texts: pl.DataFrame) -> pl.Series:
        """Return the rows that normalisation may change. Many test sets are already in plain lower case."""
        spec = self.spec
        preserves_plain_text = all(name in _PLAIN_TEXT_PRESERVING_NORMALIZERS for name in spec.normalizers)
        if not preserves_plain_text or spec.replacements or spec.markup.compounds:
            return pl.int_range(texts.height, eager=True)

        def find_plain_rows(chunk: pl.DataFrame) -> pl.Series:
            return chunk["ref"].str.contains(_PLAIN_TEXT_PATTERN) & chunk["hyp"].str.contains(_PLAIN_TEXT_PATTERN)

        return (~pl.concat(self.workers.map(find_plain_rows, _split_into_chunks(texts), "threads"))).arg_true()

    def _normalize_in_language(self, raw_texts: pl.DataFrame, language: Language, shares_refs: bool) -> pl.DataFrame:
        """Normalise rows of one language. If `shares_refs`, references repeat, and each is normalised once."""
        has_markup = pl.any_horizontal(pl.col("ref", "hyp").str.contains(markup.MARKER_PATTERN))
        has_choices = raw_texts.select(has_markup | self.spec.markup.compounds).to_series()
        texts = raw_texts.select("ref", "hyp", shared_ref="ref")
        if len(rows := (~has_choices).arg_true()):
            texts = _scatter_rows(texts, rows, self._normalize_without_choices(raw_texts[rows], language, shares_refs))
        if len(rows := has_choices.arg_true()):
            tokenize_texts = partial(self.tokenize_texts, language=language)
            paths = lattice.select_best_paths(
                raw_texts["ref"].gather(rows), raw_texts["hyp"].gather(rows), self.spec.markup, tokenize_texts
            )
            texts = _scatter_rows(texts, rows, paths)
        if "auto" in self.spec.normalizers and any(texts[side].str.contains(r"\d").any() for side in ("ref", "hyp")):
            has_dotted_number = raw_texts.select(
                pl.any_horizontal(pl.col("ref", "hyp").str.contains(_DOTTED_NUMBER_PATTERN))
            ).to_series()
            reconciler = self.get_reconciler(language)
            chunks = _split_into_chunks(texts.with_columns(has_dotted_number=has_dotted_number))
            hyps = [reconciler.rewrite_hypotheses(*chunk.select("ref", "hyp", "has_dotted_number")) for chunk in chunks]
            texts = texts.with_columns(hyp=pl.concat(hyps))
        return texts

    def _normalize_without_choices(
        self, raw_texts: pl.DataFrame, language: Language, shares_refs: bool
    ) -> pl.DataFrame:
        refs = raw_texts["ref"].unique(maintain_order=True) if shares_refs else raw_texts["ref"]
        texts = pl.concat([refs, raw_texts["hyp"]])
        # Other normalisers run once for each distinct text, so they must receive all texts in one call.
        is_vectorized = all(map(normalizers.is_vectorized, self.spec.normalizers))
        chunks = [chunk["ref"] for chunk in _split_into_chunks(texts.to_frame("ref"))] if is_vectorized else [texts]
        texts = pl.concat(self.workers.map(partial(self.normalize_texts, language=language), chunks, "threads"))
        normalized_refs = texts.head(len(refs))
        if shares_refs:
            normalized_refs = raw_texts["ref"].replace_strict(refs, normalized_refs)
        return pl.DataFrame({"ref": normalized_refs, "hyp": texts.slice(len(refs)), "shared_ref": normalized_refs})


def _scatter_rows(table: pl.DataFrame, rows: pl.Series, new_rows: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with `new_rows` at the ascending indices `rows`."""
    if len(rows) == table.height:
        return new_rows
    return pl.DataFrame([column.clone().scatter(rows, new_rows[column.name]) for column in table])


def _split_into_chunks(texts: pl.DataFrame) -> list[pl.DataFrame]:
    """Return at least one slice of `texts`, each with about `_CHUNK_BYTES` in its `ref` column."""
    total_bytes = int(texts["ref"].str.len_bytes().cast(pl.Int64).sum())
    chunk_size = max(1, texts.height * _CHUNK_BYTES // max(1, total_bytes))
    return list(texts.iter_slices(chunk_size)) or [texts]


def _run_steps(steps: Sequence[NormalizationStep], texts: pl.Series) -> pl.Series:
    for step in steps:
        texts = step(texts)
    return texts
