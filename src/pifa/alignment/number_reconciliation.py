"""Match a number in digits with the same number in words.

Only the hypothesis is rewritten, so every system is scored against the same reference length. Only the spans in which
the plain alignment has an error are searched.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import polars as pl

from pifa.alignment.pairwise import find_error_spans
from pifa.text.tokens import Unit, tokenize
from pifa.text.verbalization import Number, Verbalizer

type Words = tuple[str, ...]

_NUMERIC_TOKEN = r"\S*\d\S*"
_DIGIT_PATTERN = re.compile(r"\d")
_CURRENCY_AMOUNT_PATTERN = re.compile(r"-?[^\w\s.,%-]-?[\d.,]+")
_MIN_ANCHOR_WORDS = 3
_MAX_FORM_WORDS = 24
_MIN_ATTESTED_FRACTION = 0.5  # of the words and bigrams of a spoken form
_SCALES = (1000, 10**6, 10**9, 10**12)
_SCALE_EXAMPLES = (*_SCALES, *(5 * scale for scale in _SCALES))  # singular and plural


@dataclass(frozen=True)
class _SpokenForms:
    """A written `number`, and the normalised words of each of its spoken forms."""

    number: Number | None
    variants: Sequence[Words]

    @cached_property
    def unspaced_variants(self) -> frozenset[str]:
        """The variants without spaces, because spacing differs between languages and transcribers."""
        return frozenset(map("".join, self.variants))


@dataclass
class _Item:
    """A word, or a number with its scale word. `forms` is None unless it contains a digit."""

    words: Words
    forms: _SpokenForms | None = None
    is_matched: bool = False

    @property
    def spoken_text(self) -> str:
        return "".join(self.forms.variants[0] if self.forms and self.forms.variants else self.words)


class _NumericSpan(NamedTuple):
    """An error span that contains a digit."""

    row: int
    hyp_start: int
    hyp_end: int
    ref_words: Words
    hyp_words: Words


class NumberReconciler:
    """Rewrites numbers for one language. `normalize` must be the normaliser that was applied to the texts."""

    def __init__(self, verbalizer: Verbalizer, normalize: Callable[[pl.Series], pl.Series], unit: Unit) -> None:
        self._verbalizer = verbalizer
        self._normalize = normalize
        self._unit = unit
        self._form_cache: dict[tuple[str, bool], _SpokenForms] = {}

    def rewrite_hypotheses(self, refs: pl.Series, hyps: pl.Series, has_dotted_number: pl.Series) -> pl.Series:
        """Return `hyps` with each correct number written as in `refs`.

        Args:
            refs: Normalised references.
            hyps: Normalised hypotheses.
            has_dotted_number: Whether each raw row had a number followed by a full stop, which marks an ordinal in
                many languages.
        """
        rows = (refs.str.contains(r"\d") | hyps.str.contains(r"\d")).arg_true()
        ref_numbers, hyp_numbers = (texts.gather(rows).str.extract_all(_NUMERIC_TOKEN) for texts in (refs, hyps))
        rows = rows.filter(ref_numbers != hyp_numbers)
        if not len(rows):
            return hyps
        ref_tokens, hyp_tokens = (tokenize(texts.gather(rows), self._unit).to_list() for texts in (refs, hyps))
        may_be_ordinal = (has_dotted_number.gather(rows) & (self._verbalizer.decimal_mark == ",")).to_list()
        spans = [
            _NumericSpan(row, hyp_start, hyp_end, tuple(ref[ref_start:ref_end]), tuple(hyp[hyp_start:hyp_end]))
            for row, (ref, hyp) in enumerate(zip(ref_tokens, hyp_tokens))
            for ref_start, ref_end, hyp_start, hyp_end in find_error_spans(ref, hyp, _MIN_ANCHOR_WORDS)
            if hyp_start < hyp_end and _DIGIT_PATTERN.search("".join(ref[ref_start:ref_end] + hyp[hyp_start:hyp_end]))
        ]
        self._cache_forms(
            (" ".join(item_words), may_be_ordinal[span.row])
            for span in spans
            for span_words in (span.ref_words, span.hyp_words)
            for item_words in self._group_words(span_words)
            if _DIGIT_PATTERN.search(item_words[0])
        )
        rewrite_cache: dict[tuple[Words, Words, bool], list[str]] = {}
        for span in reversed(spans):
            key = (span.ref_words, span.hyp_words, may_be_ordinal[span.row])
            if key not in rewrite_cache:
                rewrite_cache[key] = self._rewrite_span(*key)
            hyp_tokens[span.row][span.hyp_start : span.hyp_end] = rewrite_cache[key]
        return hyps.clone().scatter(rows, [" ".join(words) for words in hyp_tokens])

    def select_spoken_forms(self, ref_tokens: pl.Series, hyp_tokens: pl.Series) -> dict[str, Words]:
        """Map each written number to the spoken form that the tokens support best, if its count differs between them.

        Replacing the numbers on both sides lets an aligner match them before their rows are known.
        """
        ref_counts, hyp_counts = (
            Counter(tokens.filter(tokens.str.contains(r"\d"))) for tokens in (ref_tokens, hyp_tokens)
        )
        numbers = [number for number in ref_counts | hyp_counts if ref_counts[number] != hyp_counts[number]]
        tokens = pl.concat([ref_tokens, hyp_tokens])
        if not numbers or not tokens.is_in(self.number_words).any():
            return {}
        self._cache_forms((number, False) for number in numbers)
        variants_by_number = {number: self._form_cache[number, False].variants for number in numbers}
        vocabulary = {word for variants in variants_by_number.values() for variant in variants for word in variant}
        bigram_table = pl.DataFrame({"word": tokens, "next_word": tokens.shift(-1)})
        bigrams = set(bigram_table.filter(pl.col("word").is_in(vocabulary)).unique().rows())
        words = {word for word, _ in bigrams}

        def rank_variant(variant: Words) -> tuple[float, int]:
            is_attested = [*(word in words for word in variant), *(pair in bigrams for pair in pairwise(variant))]
            return sum(is_attested) / len(is_attested), sum(is_attested)

        forms = {number: max(variants, key=rank_variant) for number, variants in variants_by_number.items() if variants}
        return {number: form for number, form in forms.items() if rank_variant(form)[0] >= _MIN_ATTESTED_FRACTION}

    def _tokenize_texts(self, texts: Sequence[str]) -> list[list[str]]:
        return tokenize(self._normalize(pl.Series(texts, dtype=pl.String)), self._unit).to_list()

    def _cache_forms(self, keys: Iterable[tuple[str, bool]]) -> None:
        """Cache the forms of each (written form, may_be_ordinal) in one batch, since normalisation is vectorised."""
        new_forms = {key: self._verbalizer.verbalize_token(*key) for key in set(keys) if key not in self._form_cache}
        token_lists = iter(self._tokenize_texts([form for forms in new_forms.values() for form in forms]))
        for key, forms in new_forms.items():
            variants = [tuple(next(token_lists)) for _ in forms]
            number = self._verbalizer.parse_number(key[0])
            self._form_cache[key] = _SpokenForms(number, [variant for variant in variants if variant])

    @cached_property
    def _scale_words(self) -> set[str]:
        token_lists = self._tokenize_texts(self._verbalizer.verbalize_cardinals(_SCALE_EXAMPLES))
        return {words[-1] for words in token_lists if len(words) > 1}

    @cached_property
    def number_words(self) -> set[str]:
        numbers = [*range(21), *range(30, 101, 10), *_SCALE_EXAMPLES]
        return {word for words in self._tokenize_texts(self._verbalizer.verbalize_cardinals(numbers)) for word in words}

    def _group_words(self, words: Words) -> list[Words]:
        """Return one group per word, except that `$5 million` is one group because it is spoken in another order."""
        groups: list[Words] = []
        for index, word in enumerate(words):
            if index and word in self._scale_words and _CURRENCY_AMOUNT_PATTERN.fullmatch(words[index - 1]):
                groups[-1] += (word,)
            else:
                groups.append((word,))
        return groups

    def _create_items(self, words: Words, may_be_ordinal: bool) -> list[_Item]:
        groups = self._group_words(words)
        return [_Item(group, self._form_cache.get((" ".join(group), may_be_ordinal))) for group in groups]

    def _rewrite_span(self, ref_words: Words, hyp_words: Words, may_be_ordinal: bool) -> list[str]:
        ref = self._create_items(ref_words, may_be_ordinal)
        hyp = self._create_items(hyp_words, may_be_ordinal)
        for number, span in _match_numbers(ref, hyp):
            _replace_span(span, number.words)
        for number, span in _match_numbers(hyp, ref):
            number.words = tuple(word for item in span for word in item.words)
        # The unmatched numbers are errors. Their cost must not depend on whether a system writes digits or words.
        ref_numbers = [item for item in ref if item.forms and not item.is_matched]
        hyp_numbers = [item for item in hyp if item.forms and not item.is_matched]
        unmatched_ref_words = {word for item in ref if not item.is_matched for word in item.words}
        for item in hyp_numbers[len(ref_numbers) :]:
            assert item.forms
            variants = item.forms.variants or [item.words]
            item.words = max(variants, key=lambda variant: len(unmatched_ref_words.intersection(variant)))
        if self._unit == "word":
            self._merge_misrecognized_numbers(ref_numbers[len(hyp_numbers) :], hyp, unmatched_ref_words)
        return [word for item in hyp for word in item.words]

    def _merge_misrecognized_numbers(self, numbers: list[_Item], hyp: list[_Item], ref_words: set[str]) -> None:
        """Merge one run of number words per number: `nineteen eighty five` for `1984` is one error, like `1985`."""
        runs_by_connectors: dict[frozenset[str], list[list[_Item]]] = {}
        for number in numbers:
            assert number.forms
            connectors = frozenset(chain.from_iterable(number.forms.variants)) - self.number_words
            runs = runs_by_connectors.get(connectors)
            if runs is None or (runs and any(item.is_matched for item in runs[-1])):
                runs = runs_by_connectors[connectors] = self._find_number_runs(hyp, connectors, ref_words)
            if runs:
                longest_run = runs.pop()
                _replace_span(longest_run, ("-".join(item.words[0] for item in longest_run),))

    def _find_number_runs(self, hyp: list[_Item], connectors: frozenset[str], ref_words: set[str]) -> list[list[_Item]]:
        """Return the runs of two or more unmatched number words that are not `ref_words`, the first longest last."""
        runs: list[list[_Item]] = [[]]
        for item in hyp:
            word = item.words[0] if item.words and not item.is_matched else ""
            if word not in ref_words and (word in self.number_words or (word in connectors and runs[-1])):
                runs[-1].append(item)
            elif runs[-1]:
                runs.append([])
        return sorted((run for run in reversed(runs) if len(run) > 1), key=len)


def _replace_span(span: Sequence[_Item], words: Words) -> None:
    for item in span:
        item.words = ()
        item.is_matched = True
    span[0].words = words


def _match_numbers(source: list[_Item], target: list[_Item]) -> list[tuple[_Item, list[_Item]]]:
    """Match each number in `source` with the longest equivalent span of `target`; the nearest span breaks ties."""
    numbers = [(index, item) for index, item in enumerate(source) if item.forms and not item.is_matched]
    if not numbers:
        return []
    span_index = _SpanIndex(target, [item.forms for _, item in numbers if item.forms])
    matches = []
    for index, number in sorted(numbers, key=lambda entry: -len(entry[1].spoken_text)):
        if span := span_index.find_span(number, index * len(target) / len(source)):
            for item in (number, *span):
                item.is_matched = True
            matches.append((number, span))
    return matches


class _SpanIndex:
    """The spans of `items` that can equal a number with one of `forms`, by written form, value and spoken text."""

    def __init__(self, items: list[_Item], forms: Sequence[_SpokenForms]) -> None:
        self._items = items
        # For each key and span length, the start indices in ascending order.
        self._starts: dict[Words | Number | str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        variants = {variant for number_forms in forms for variant in number_forms.unspaced_variants}
        initials = {variant[0] for variant in variants}
        spoken_texts = [item.spoken_text for item in items]
        for start, first_item in enumerate(items):
            # Two numbers in digits match by value, never by a shared spoken form.
            if first_item.forms:
                self._starts[first_item.words][1].append(start)
                if first_item.forms.number:
                    self._starts[first_item.forms.number][1].append(start)
            if spoken_texts[start][:1] not in initials:
                continue
            span_text = ""
            for end, item in enumerate(items[start : start + _MAX_FORM_WORDS], start + 1):
                # `60, 5` is two numbers, although its spoken form equals that of 65.
                if item.is_matched or (item is not first_item and item.forms and items[end - 2].forms):
                    break
                span_text += spoken_texts[end - 1]
                if span_text in variants and not (item is first_item and item.forms):
                    self._starts[span_text][end - start].append(start)

    def find_span(self, number: _Item, expected_start: float) -> list[_Item]:
        """Return the longest unmatched span that equals `number`, and the nearest to `expected_start` in ties."""
        assert number.forms
        candidates = [
            (-length, abs(start - expected_start), start)
            for key in (number.words, number.forms.number, *number.forms.unspaced_variants)
            if key and key in self._starts
            for length, starts in self._starts[key].items()
            for start in self._find_nearest_starts(starts, length, expected_start)
        ]
        if not candidates:
            return []
        negative_length, _, start = min(candidates)
        return self._items[start : start - negative_length]

    def _find_nearest_starts(self, starts: list[int], length: int, expected_start: float) -> list[int]:
        """Return the nearest unmatched start on each side of `expected_start`. Remove matched ones from `starts`."""

        def is_matched(start: int) -> bool:
            return any(item.is_matched for item in self._items[start : start + length])

        index = bisect_left(starts, expected_start)
        while index < len(starts) and is_matched(starts[index]):
            del starts[index]
        while index and is_matched(starts[index - 1]):
            index -= 1
            del starts[index]
        return starts[max(index - 1, 0) : index + 1]
