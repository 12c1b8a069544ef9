"""Word classes for the cause rules: fillers, numbers, names, fragments, and equivalent written forms."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

import polars as pl

from pifa.text.english_spellings import load_american_spellings
from pifa.text.tokens import UNSPACED_SCRIPTS, Unit

type Script = Literal["spaced", "unspaced"]
# A character of an unspaced script counts as a `word`. `letter` is `--unit char` in a spaced script.
type TokenUnit = Literal["word", "letter"]

_HESITATIONS = "u+h+m*|h+m+|m+h*m+|e+h+m+"  # assumed not to be words in any language
_FILLERS = {
    "en": "u+m+|e+r+m*|a+h+|e+h+|o+h+|huh",
    "de": "ä+h+m*|ö+h+m*",
    "fr": "h?e+u+h*|bah|ben|hein",
    "es": "e+h+|em+",
    "nl": "e+u*h+",
    "ru": "э+м*",
    "zh": "[嗯呃啊哦唉]",
    "ko": "어|음",
}
_ENGLISH_SHORT_FORMS = {
    **{" is ": "'s ", " has ": "'s ", " are ": "'re ", " am ": "'m ", " have ": "'ve ", " will ": "'ll "},
    **{" would ": "'d ", " had ": "'d ", " can not ": " can't ", " cannot ": " can't ", " will not ": " won't "},
    **{" not ": "n't ", " going to ": " gonna ", " want to ": " wanna ", " got to ": " gotta ", " let us ": " let's "},
    **{" kind of ": " kinda ", " sort of ": " sorta ", " because ": " cause ", " cuz ": " cause ", " okay ": " ok "},
    **{" all right ": " alright ", " mister ": " mr ", " missus ": " mrs ", " doctor ": " dr ", " saint ": " st "},
    **{" until ": " till ", " til ": " till ", " percent ": " per cent ", " versus ": " vs "},
}
_NOUN_CAPITALIZING_LANGUAGES = ("de", "lb")
_MID_SENTENCE_CAPITALIZED_PHRASE = r"[\p{L}\d,;](?: +\p{Lu}[\p{L}'’-]+)+"
_ENCLOSING_PUNCTUATION = '.,;:!?…"“”()'
_MAX_SAMPLE_TEXTS = 20_000
_MAX_SCRIPT_SAMPLE_TEXTS = 300


@dataclass(frozen=True)
class Vocabulary:
    """The properties of a whole corpus that the cause rules use. They are the same for every system and batch.

    Attributes:
        languages: The base codes of the corpus's languages.
        number_words: The number words of those languages.
        names: The usually capitalised tokens, or None if the capitalisation of the texts does not identify names.
        fragments: The tokens that the references usually write with a final hyphen, as in `tech-`.
        script: The kind of script of most reference tokens.
        unit: What one token is.
        has_hypothesis_names: Whether `names` also come from the hypotheses, because most references are uncased.
    """

    languages: Collection[str] = ()
    number_words: Collection[str] = ()
    names: Collection[str] | None = None
    fragments: Collection[str] = ()
    script: Script = "spaced"
    unit: TokenUnit = "word"
    has_hypothesis_names: bool = False

    @classmethod
    def from_texts(
        cls,
        texts: pl.LazyFrame,
        *,
        languages: Collection[str],
        number_words: Collection[str],
        unit: Unit,
        tokenize_texts: Callable[[pl.Series], pl.Series],
    ) -> Vocabulary:
        """Build the vocabulary of a corpus in streaming passes. The order of the rows has no effect.

        Names come from the references alone, unless most are in one case: then all systems' hypotheses count too.

        Args:
            texts: The unnormalised `ref` and `hyp` of every row.
            languages: The base codes of the corpus's languages.
            number_words: The number words of those languages.
            unit: The unit of scoring.
            tokenize_texts: Normalises texts, and returns the list of tokens of each.
        """
        refs = _sample_distinct_texts(texts, "ref")
        names = None
        has_hypothesis_names = False
        if set(languages).isdisjoint(_NOUN_CAPITALIZING_LANGUAGES):
            cased_texts = _select_mixed_case_texts(refs)
            has_hypothesis_names = 2 * len(cased_texts) < len(refs)
            if has_hypothesis_names:
                cased_texts = pl.concat([cased_texts, _select_mixed_case_texts(_sample_distinct_texts(texts, "hyp"))])
            names = _find_capitalized_words(cased_texts, tokenize_texts)
        script = _detect_script(refs.head(_MAX_SCRIPT_SAMPLE_TEXTS), tokenize_texts)
        token_unit: TokenUnit = "letter" if unit == "char" and script == "spaced" else "word"
        return cls(
            languages, number_words, names, _find_word_fragments(texts), script, token_unit, has_hypothesis_names
        )

    def is_filler(self, tokens: pl.Expr) -> pl.Expr:
        patterns = [_FILLERS[language] for language in self.languages if language in _FILLERS]
        return tokens.str.contains(f"^(?:{'|'.join([_HESITATIONS, *patterns])})$").fill_null(False)

    def is_number(self, tokens: pl.Expr) -> pl.Expr:
        # Test only the first word of a token such as `twenty-twelve`, which is a merged misrecognised number.
        is_number_word = tokens.str.replace("-.*", "").is_in(
            pl.Series(list(self.number_words), dtype=pl.String).implode()
        )
        return (tokens.str.contains(r"\d") | is_number_word).fill_null(False)

    def is_name(self, tokens: pl.Expr) -> pl.Expr:
        return tokens.is_in(pl.Series(list(self.names or ()), dtype=pl.String).implode()).fill_null(False)

    def is_fragment(self, tokens: pl.Expr) -> pl.Expr:
        return tokens.is_in(pl.Series(list(self.fragments), dtype=pl.String).implode()).fill_null(False)

    def normalize_spelling(self, tokens: pl.Series) -> pl.Series:
        """Convert British spellings to American ones."""
        if "en" not in self.languages:
            return tokens
        return tokens.replace(load_american_spellings())

    def normalize_written_form(self, phrase: pl.Expr) -> pl.Expr:
        """Return a key that is equal for phrases that differ only in spacing or, in English, in contractions."""
        if "en" in self.languages:
            phrase = " " + phrase + " "
            for space_count in (3, 2):  # `will not` before `will`
                contractions = {
                    long_form: short_form
                    for long_form, short_form in _ENGLISH_SHORT_FORMS.items()
                    if long_form.count(" ") == space_count
                }
                phrase = phrase.str.replace_many(contractions)
        return phrase.str.replace_all(r"[ -]", "").str.replace_all("'s", "s", literal=True)


def _sample_distinct_texts(texts: pl.LazyFrame, column: str) -> pl.Series:
    """Return at most `_MAX_SAMPLE_TEXTS` distinct texts of `column`, selected and ordered by their hashes."""
    texts = texts.select(pl.col(column).cast(pl.String)).drop_nulls()
    text_hash = pl.col(column).hash()
    smallest_hashes = texts.select(text_hash).unique().bottom_k(_MAX_SAMPLE_TEXTS, by=column)
    max_hash = smallest_hashes.max().collect(engine="streaming").item() or 0
    sample = texts.filter(text_hash <= pl.lit(max_hash, pl.UInt64)).unique().sort(text_hash)
    return sample.collect(engine="streaming").to_series()


def _detect_script(refs: pl.Series, tokenize_texts: Callable[[pl.Series], pl.Series]) -> Script:
    pattern = f"[{UNSPACED_SCRIPTS}]"
    if not refs.str.contains(pattern).any():
        return "spaced"
    tokens = tokenize_texts(refs).explode().drop_nulls()
    return "unspaced" if 2 * tokens.str.contains(pattern).sum() > len(tokens) else "spaced"


def _select_mixed_case_texts(texts: pl.Series) -> pl.Series:
    return texts.filter(texts.str.contains(r"\p{Ll}") & texts.str.contains(r"\p{Lu}"))


def _find_capitalized_words(
    cased_texts: pl.Series, tokenize_texts: Callable[[pl.Series], pl.Series]
) -> set[str] | None:
    """Return the words that are more often capitalised than not in mid-sentence, or None if case is uninformative."""
    if cased_texts.is_empty():
        return None

    def count_normalized_words(words: pl.Series) -> pl.DataFrame:
        counts = words.drop_nulls().alias("word").value_counts()
        counts = counts.with_columns(tokenize_texts(counts["word"]).alias("word")).explode("word").drop_nulls()
        return counts.group_by("word").agg(pl.sum("count"))

    phrases = cased_texts.str.extract_all(_MID_SENTENCE_CAPITALIZED_PHRASE).explode().str.slice(1)
    capitalized_counts = count_normalized_words(phrases.str.extract_all(r"\S+").explode())
    words = cased_texts.str.split(" ").explode()
    lowercase_counts = count_normalized_words(words.filter(words.str.contains(r"^\p{Ll}")))
    counts = capitalized_counts.join(lowercase_counts, on="word", how="left", suffix="_lowercase")
    is_english_pronoun = pl.col("word").str.contains("^i('|$)")
    names = counts.filter(pl.col("count") > pl.col("count_lowercase").fill_null(0), ~is_english_pronoun)
    return set(names["word"]) or None


def _find_word_fragments(texts: pl.LazyFrame) -> set[str]:
    """Return the words that end with a hyphen in at least half of their occurrences in the `ref` column."""
    word = pl.col("word")
    refs = texts.select(word=pl.col("ref").cast(pl.String))
    fragments = refs.filter(word.str.contains(r"-\B")).select(word.str.extract_all(r"\p{L}+-\B")).explode("word")
    fragments = fragments.select(word.str.to_lowercase().str.strip_suffix("-")).drop_nulls()
    fragment_counts = fragments.group_by("word").len("fragment_count").collect(engine="streaming")
    if fragment_counts.is_empty():
        return set()
    words = refs.select(word.str.to_lowercase().str.replace_all("-", " ", literal=True).str.split(" ")).explode("word")
    words = words.select(word.str.strip_chars(_ENCLOSING_PUNCTUATION))
    word_counts = words.filter(word.is_in(fragment_counts["word"].implode())).group_by("word").len("word_count")
    counts = fragment_counts.join(word_counts.collect(engine="streaming"), on="word", how="left").fill_null(0)
    return set(counts.filter(2 * pl.col("fragment_count") >= pl.col("word_count"))["word"])
