"""Text normalisers. Each step maps a column of texts to a column of texts."""

import csv
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import polars as pl

from pifa.errors import PifaError
from pifa.fingerprint import FunctionCode, compute_fingerprint
from pifa.io.parsing.text_file import TextFile
from pifa.parallel import Workers
from pifa.plugins import FunctionReference
from pifa.registry import Registry
from pifa.text.character_folding import fold_cased_characters, fold_lowercase_characters, load_chinese_simplifier
from pifa.text.languages import Language
from pifa.text.tokens import tokenize
from pifa.text.verbalization import get_verbalizer

type NormalizationStep = Callable[[pl.Series], pl.Series]
ADD_ON_NORMALIZERS = (
    "arabic",
    "simplified",
)  # if `--normalize` names only these, they run after the default normaliser

_TAG_PATTERN = r"<[^\s<>]+>|\B<\p{L}[\p{L} _-]{0,30}\p{L}>|\[[^\[\]'\x22][^\[\]]{0,59}\]|\x1b\[[\d;]*m"
_INVISIBLE_PATTERN = r"[\p{Cf}\p{Variation_Selector}\u0640--\u200b]+"
# Excludes the symbols that are pronounced: currency, mathematics, % & # @.
_PUNCTUATION_PATTERN = r"[[\p{P}\p{So}\p{Sk}\p{Cc}|~\u200b]--['%&#@\ufdd6-\ufdda]]+|\B'|''+"
# A word-final apostrophe is part of the spelling (dogs', mornin') unless it closes a quotation.
_QUOTATION_PATTERN = r"\B'(.*?)'\B"
_APOSTROPHES = list("\u2019\u2018\u02bc`\u00b4\u05f3\u05f4")
_NUMBER_PLACEHOLDERS = {".": "\ufdd6", ",": "\ufdd7", ":": "\ufdd8", "-": "\ufdda"}
_SPACE_PLACEHOLDER = "\ufdd9"
# Variants that remain after NFKC and lower-casing: Turkish dotted I, final sigma, and Thai and Lao AM.
_RESIDUAL_VARIANTS = {"i\u0307": "i", "ς": "σ", "\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3"}
_NORMALIZED_PATTERN = r"^[a-z0-9 \u4e00-\u9fff]*([a-z]'[a-z][a-z0-9 ]*)*$"
_TEXTS_PER_TASK = 4000


def _apply_where(texts: pl.Series, mask: pl.Series, step: NormalizationStep) -> pl.Series:
    """Apply `step` only to the texts where `mask` is true."""
    if mask.all():
        return step(texts)
    indices = mask.arg_true()
    return texts.clone().scatter(indices, step(texts.gather(indices))) if indices.len() else texts


def normalize_basic(texts: pl.Series) -> pl.Series:
    """Fold case and Unicode forms, and remove tags and punctuation."""
    return _apply_where(texts, ~texts.str.contains(_NORMALIZED_PATTERN), _fold_text)


def normalize_auto(texts: pl.Series, language: Language = Language()) -> pl.Series:  # noqa: B008
    """Apply `normalize_basic` and character folding. `NumberReconciler` handles numbers, which need both texts."""

    def fold_texts(raw_texts: pl.Series) -> pl.Series:
        return _fold_text(fold_cased_characters(raw_texts, language))

    texts = _apply_where(texts, ~texts.str.contains(_NORMALIZED_PATTERN), fold_texts)
    texts = fold_lowercase_characters(texts, language)
    return _apply_where(texts, texts.str.contains(r"\d"), partial(_join_number_tokens, language=language))


def _fold_text(texts: pl.Series) -> pl.Series:
    texts = _apply_where(texts, texts.str.len_bytes() > texts.str.len_chars(), _fold_unicode)
    texts = texts.str.to_lowercase().str.replace_all("`", "'", literal=True)
    # ESPnet writes a space as <space> when it scores characters. That is a token, not a tag.
    texts = texts.str.replace_all("<space>", _SPACE_PLACEHOLDER, literal=True).str.replace_all(_TAG_PATTERN, " ")
    texts = texts.str.replace_all(_QUOTATION_PATTERN, " $1 ")
    texts = _apply_where(texts, texts.str.contains(r"[-−.,:]\p{Sc}?\d"), _escape_number_punctuation)
    texts = texts.str.replace_all(_PUNCTUATION_PATTERN, " ")
    placeholders = [*_NUMBER_PLACEHOLDERS.values(), _SPACE_PLACEHOLDER]
    return texts.str.replace_many(placeholders, [*_NUMBER_PLACEHOLDERS, "<space>"])


def _fold_unicode(texts: pl.Series) -> pl.Series:
    texts = texts.str.replace_many(_APOSTROPHES, ["'"]).str.replace_all(_INVISIBLE_PATTERN, "")
    return texts.str.normalize("NFKC").str.to_lowercase().str.replace_many(_RESIDUAL_VARIANTS)


def _escape_number_punctuation(texts: pl.Series) -> pl.Series:
    """Substitute placeholders for separators between digits, and for a leading minus sign or decimal point."""
    point, minus = _NUMBER_PLACEHOLDERS["."], _NUMBER_PLACEHOLDERS["-"]
    for separator in ".,:":
        texts = texts.str.replace_all(rf"(\d)\{separator}(\d)", f"${{1}}{_NUMBER_PLACEHOLDERS[separator]}${{2}}")
    texts = texts.str.replace_all(r"(^|[\s(\p{Sc}\p{Han}])[-−](\p{Sc}?\.?\d)", f"${{1}}{minus}${{2}}")
    return texts.str.replace_all(rf"(^|[\s(\p{{Sc}}{minus}])\.(\d)", f"${{1}}{point}${{2}}")


def _join_number_tokens(texts: pl.Series, language: Language) -> pl.Series:
    """Make one token of `5 %`, of `$ 5` and, if `language` separates thousands with spaces, of `2 400`."""
    texts = texts.str.replace_all(r"(\d) +([%\p{Sc}])(\s|$)", "$1$2$3")
    texts = texts.str.replace_all(r"(^|\s)(\p{Sc}) +(\d)", "$1$2$3")
    if texts.str.contains(r"\d \d{3}\b").any() and get_verbalizer(language).has_space_separator:
        pattern = r"(^|[^\d.,])(\d{1,3}) (\d{3})(?: (\d{3}))?(?: (\d{3}))?\b"
        texts = texts.str.replace_all(pattern, "$1$2$3$4$5")
    return texts


def _map_unique_texts(texts: pl.Series, convert_texts: Callable[[list[str]], list[str]]) -> pl.Series:
    """Call `convert_texts` on the unique texts only, and map its results back to all rows."""
    unique_texts = texts.unique(maintain_order=True)
    converted_texts = pl.Series(convert_texts(unique_texts.to_list()), dtype=pl.String)
    return texts.replace_strict(unique_texts, converted_texts, return_dtype=pl.String)


def normalize_english(texts: pl.Series, workers: Workers | None = None) -> pl.Series:
    from pifa.text.english import normalize_english_texts

    def convert_texts(unique_texts: list[str]) -> list[str]:
        batches = (workers or Workers()).map(normalize_english_texts, list(batched(unique_texts, _TEXTS_PER_TASK)))
        return [text for batch in batches for text in batch]

    return _map_unique_texts(texts, convert_texts)


def convert_to_lowercase(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase()


def skip_normalization(texts: pl.Series) -> pl.Series:
    return texts


def remove_arabic_diacritics(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(r"[\u064b-\u0652\u0670\u0640\u06d6-\u06ed]+", "")


def simplify_chinese(texts: pl.Series) -> pl.Series:
    return _wrap_text_function(load_chinese_simplifier())(texts)


_BUILT_IN_NORMALIZERS: dict[str, NormalizationStep] = {
    "auto": normalize_auto,
    "basic": normalize_basic,
    "english": normalize_english,
    "lower": convert_to_lowercase,
    "none": skip_normalization,
    "arabic": remove_arabic_diacritics,
    "simplified": simplify_chinese,
}
NORMALIZERS = Registry[Any](
    "pifa.normalizers", {name: f"{__name__}:{step.__name__}" for name, step in _BUILT_IN_NORMALIZERS.items()}
)


def _wrap_text_function(function: Callable[[str], str]) -> NormalizationStep:
    """Return a step that calls `function` once per unique text, and validates the type of its result."""

    def normalize_text(text: str) -> str:
        try:
            result = function(text)
        except (Exception, SystemExit) as error:  # SystemExit(0) would pass the regression gate
            raise PifaError(f"--normalize: the function raised {error!r} for {text[:60]!r}.") from error
        if not isinstance(result, str):
            raise PifaError(f"--normalize: the function returned {type(result).__name__}, not text, for {text[:60]!r}.")
        return result

    return lambda texts: _map_unique_texts(texts, lambda unique_texts: list(map(normalize_text, unique_texts)))


def create_step(normalizer: str | Callable[[str], str], workers: Workers, language: Language) -> NormalizationStep:
    """Return the step for one value of `--normalize`.

    Args:
        normalizer: A name in `NORMALIZERS`, `FILE.py:FUNCTION`, or a function. Built-in normalisers take a column of
            texts; all others take one text.
        workers: The pool that runs the `english` normaliser.
        language: The language for the `auto` normaliser.
    """
    if not isinstance(normalizer, str):
        return _wrap_text_function(normalizer)
    if normalizer == "auto":
        return partial(normalize_auto, language=language)
    if normalizer == "english":
        return partial(normalize_english, workers=workers)
    if normalizer in _BUILT_IN_NORMALIZERS:
        return _BUILT_IN_NORMALIZERS[normalizer]
    return _wrap_text_function(_load_text_function(normalizer))


def _load_text_function(name: str) -> Callable[[str], str]:
    function: Callable[[str], str] = (
        FunctionReference.from_spec(name, "--normalize").function
        if ":" in name
        else NORMALIZERS.load_entry(name, "--normalize")
    )
    return function


def is_vectorized(normalizer: object) -> bool:
    return normalizer in ("auto", "basic", "lower", "none", "arabic")


def format_normalizer_name(normalizer: str | Callable[[str], str]) -> str:
    """Return the name of `normalizer` in the signature, with a digest of its code unless it is built in."""
    if not isinstance(normalizer, str):
        return f"function:{getattr(normalizer, '__name__', '')}#{compute_fingerprint(FunctionCode(normalizer))}"
    if normalizer in _BUILT_IN_NORMALIZERS:
        return normalizer
    return f"{Path(normalizer).name}#{compute_fingerprint(FunctionCode(_load_text_function(normalizer)))}"


def read_replacements(path: Path) -> list[tuple[str, str]]:
    """Read lines of `old => new`, or of two delimited fields. An empty `new` deletes `old`."""
    file = TextFile(path)
    pairs = []
    for line_number, line in file.lines(comment="#"):
        fields = re.split(r"=>|->|\t", line)
        if len(fields) == 1:
            fields = next(csv.reader([line], delimiter=";" if ";" in line else ","))
        if len(fields) > 2 or not fields[0].strip():
            raise file.create_line_error(line_number, "expected 'old => new'.")
        pairs.append((fields[0].strip(), fields[1].strip() if len(fields) == 2 else ""))
    return pairs


def _pad_tokens(texts: pl.Series) -> pl.Series:
    """Pad each token with a space on both sides, so that adjacent matches do not overlap."""
    return " " + tokenize(texts, "mixed").list.join("  ") + " "


def create_replacement_step(pairs: Sequence[tuple[str, str]], normalize: NormalizationStep) -> NormalizationStep:
    """Return a step that replaces whole words or phrases, the longest first. `normalize` is applied to `pairs`."""
    phrases, replacements = (_pad_tokens(normalize(pl.Series(column, dtype=pl.String))) for column in zip(*pairs))
    mappings_by_length: dict[int, dict[str, str]] = {}
    for phrase, replacement in zip(phrases, replacements):
        if phrase.strip():
            # Padding with tabs prevents a shorter phrase from matching inside `replacement`.
            mappings_by_length.setdefault(len(phrase.split()), {})[phrase] = replacement.replace(" ", "\t")

    def replace_phrases(texts: pl.Series) -> pl.Series:
        texts = _pad_tokens(texts)
        for length in sorted(mappings_by_length, reverse=True):
            texts = texts.str.replace_many(mappings_by_length[length])
        return texts.str.replace_all("\t", " ", literal=True)

    return replace_phrases


def find_unmatched_phrases(phrases: Sequence[str], texts: pl.Series, normalize: NormalizationStep) -> list[str]:
    """Return the `phrases` that occur in none of `texts`."""
    padded_phrases = _pad_tokens(normalize(pl.Series(phrases, dtype=pl.String)))
    patterns = [phrase for phrase in padded_phrases if phrase.strip()]
    if not patterns:
        return list(phrases)
    matches = set(_pad_tokens(normalize(texts)).str.extract_many(patterns, overlapping=True).explode())
    return [phrase for phrase, padded_phrase in zip(phrases, padded_phrases) if padded_phrase not in matches]
