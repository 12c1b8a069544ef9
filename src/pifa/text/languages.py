"""Determine each row's language from `--language`, from the `language` column, or from its reference text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from pifa.errors import PifaError
from pifa.io.tables.row_selection import sample_distinct_rows
from pifa.text.language_identification import identify_by_model, identify_by_rules, needs_model

_MAX_SAMPLE_ROWS = 300
_MAX_SAMPLE_CHARACTERS = 600
_MAX_COLUMN_VALUES = 1000
_MIN_ROW_SHARE = 0.03  # a language with a smaller share of the sampled rows is treated as a detection error
_MIN_CONFIDENT_PROBABILITY = 0.55


@dataclass(frozen=True)
class Language:
    """`code` is a CLDR code, or empty. Unless `is_confident`, only rules that are safe in any language apply."""

    code: str = ""
    is_confident: bool = False

    @property
    def base_code(self) -> str:
        return self.code.partition("_")[0]


@cache
def parse_language(name: str) -> Language | None:
    """Parse a name such as `en`, `en-US`, `eng`, `cmn_hans_cn` or `English`. Return None if it is unknown.

    >>> parse_language("pt-br").code
    'pt_BR'
    """
    from babel import Locale, localedata
    from babel.core import get_global

    base_code, *subtags = name.strip().lower().replace("-", "_").split("_")
    if not base_code.isascii() or not base_code.isalpha() or len(base_code) > 3:
        codes_by_name = {english_name.lower(): code for code, english_name in Locale("en").languages.items()}
        codes_by_name["mandarin"] = "zh"
        base_code = codes_by_name.get(name.strip().lower(), "")
        subtags = []
    elif len(base_code) == 3 or not localedata.exists(base_code):
        base_code = get_global("language_aliases").get(base_code, base_code).partition("_")[0]
    if not base_code or not (localedata.exists(base_code) or base_code in Locale("en").languages):
        return None
    for subtag in filter(str.isalpha, reversed(subtags)):
        locale_code = f"{base_code}_{subtag.upper() if len(subtag) == 2 else subtag.title()}"
        if localedata.exists(locale_code):
            return Language(locale_code, is_confident=True)
    return Language(base_code, is_confident=True)


def require_language(name: str) -> Language:
    if not (language := parse_language(name)):
        raise PifaError(f"--language: {name!r} is not a known language. Specify a code such as en, de, pt-BR or zh.")
    return language


@dataclass(frozen=True)
class Languages:
    """`declared` maps the values of the `language` column to languages. Other rows are in one of `detected`."""

    detected: Sequence[Language] = (Language(),)
    declared: Mapping[str, Language] = field(default_factory=dict)

    @classmethod
    def from_table(cls, table: pl.LazyFrame) -> Languages:
        columns = [name for name in ("ref", "hyp", "language") if name in table.collect_schema()]
        key = [name for name in columns if name != "hyp"]
        sample = sample_distinct_rows(table.select(columns).collect(), key, _MAX_SAMPLE_ROWS)
        if "language" not in columns:
            return cls(_detect_languages(sample))
        labels = table.select(pl.col("language").cast(pl.String).drop_nulls().unique()).collect().to_series()
        declared = {
            label: language for label in labels.sort().head(_MAX_COLUMN_VALUES) if (language := parse_language(label))
        }
        text_languages = [
            _detect_language(" ".join(_truncate_texts(label_rows["ref"])))
            for (label,), label_rows in sample.group_by("language", maintain_order=True)
            if label in declared
        ]
        # If the labels differ but all texts are in one language, the column holds the speakers' native languages.
        has_one_text_language = (
            len(text_languages) > 1 and len(set(text_languages)) == 1 and text_languages[0].is_confident
        )
        if has_one_text_language and len({language.base_code for language in declared.values()}) > 1:
            return cls(text_languages[:1])
        return cls(_detect_languages(sample), declared)

    @property
    def distinct_languages(self) -> list[Language]:
        return list(dict.fromkeys(self.declared.values() or self.detected))

    def group_rows_by_language(self, table: pl.DataFrame) -> dict[Language, pl.Series | None]:
        """Return the row indices of each language. None means all rows."""
        if not self.declared and len(self.detected) == 1:
            return {self.detected[0]: None}
        has_labels = self.declared and "language" in table.columns
        labels = table["language"].cast(pl.String) if has_labels else [None] * table.height
        row_indices: dict[Language, list[int]] = {}
        for row, (label, ref) in enumerate(zip(labels, table["ref"])):
            language = self.declared.get(label or "") or self._classify_text(ref)
            row_indices.setdefault(language, []).append(row)
        return {language: pl.Series(indices) for language, indices in row_indices.items()}

    def _classify_text(self, ref: str | None) -> Language:
        """Return the most probable of the `detected` languages for `ref`."""
        if len(self.detected) == 1:
            return self.detected[0]
        text = (ref or "")[:_MAX_SAMPLE_CHARACTERS]
        candidate_codes = [language.code for language in self.detected]
        code = identify_by_rules(text)
        if code not in candidate_codes and any(map(str.isalpha, text)):
            code, _ = identify_by_model(text, candidate_codes)
        return Language(code, is_confident=True) if code in candidate_codes else Language()


def _truncate_texts(texts: pl.Series) -> list[str]:
    return texts.drop_nulls().str.head(_MAX_SAMPLE_CHARACTERS).to_list()


def _detect_languages(sample: pl.DataFrame) -> list[Language]:
    """Return the languages of at least `_MIN_ROW_SHARE` of the references in `sample`, the most frequent first."""
    references = _truncate_texts(sample["ref"])
    codes = list(map(identify_by_rules, references))
    votes = Counter(filter(None, codes))
    unclassified_texts = [text for text, code in zip(references, codes) if not code]
    min_votes = max(_MIN_ROW_SHARE * len(references), 2 if len(references) > 20 else 1)
    if sum(map(needs_model, unclassified_texts)) >= min_votes or votes.total() < len(unclassified_texts):
        predictions = list(map(_detect_language, unclassified_texts))
        votes.update(language.code for language in predictions if language.is_confident)
        # Concatenate the texts that are too short to classify individually.
        ambiguous_texts = [text for text, language in zip(unclassified_texts, predictions) if not language.is_confident]
        if len(ambiguous_texts) > 1 and (language := _detect_language(" ".join(ambiguous_texts))).is_confident:
            votes[language.code] += len(ambiguous_texts)
    if languages := [Language(code, is_confident=True) for code, count in votes.most_common() if count >= min_votes]:
        return languages
    hypotheses = _truncate_texts(sample["hyp"]) if "hyp" in sample.columns else []
    return [_detect_language(" ".join(references + hypotheses))]


def _detect_language(text: str) -> Language:
    if code := identify_by_rules(text):
        return Language(code, is_confident=True)
    code, probability = identify_by_model(text)
    return Language(code, is_confident=bool(code) and probability >= _MIN_CONFIDENT_PROBABILITY)
