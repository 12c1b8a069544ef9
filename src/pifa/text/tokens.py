"""Tokenisation: split texts into the words or characters that errors are counted in."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from pifa.stats import Ints, Mask

Unit = Literal["word", "char", "mixed"]
type TokenSequence = Sequence[Hashable]

# Scripts written without spaces between words, and the Japanese long-vowel mark.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\u30fc"
TOKEN_PATTERNS = {"word": r"\S+", "char": r"\S", "mixed": rf"[{UNSPACED_SCRIPTS}]|[^\s{UNSPACED_SCRIPTS}]+"}

_NON_SPACE_WHITESPACE = r"[\s--[ ]]"
_MAX_CODE_POINT = 0x10FFFF


def tokenize(texts: pl.Series, unit: Unit) -> pl.Series:
    """Return the list of tokens of each text.

    Args:
        texts: Strings, which are not normalised here.
        unit: `word`, `char`, or `mixed` for characters in unspaced scripts and words in the others.

    >>> tokenize(pl.Series(["打开 wifi"]), "mixed").to_list()
    [['打', '开', 'wifi']]
    """
    return texts.str.extract_all(TOKEN_PATTERNS[unit])


def is_unspaced() -> pl.Expr:
    """Return whether each `ref` is mainly in an unspaced script, where one character equals several letters."""
    ref = pl.col("ref")
    return 4 * ref.str.count_matches(f"[{UNSPACED_SCRIPTS}]") > ref.str.count_matches(r"\p{L}")


def detect_unit(refs: pl.LazyFrame) -> Unit:
    """Return `word` for spaced scripts, `char` for unspaced ones, and `mixed` if the `ref` column has both."""
    ref = pl.col("ref")

    def has_match(pattern: str) -> bool:
        return bool(refs.select(ref.str.contains(pattern).any()).collect(engine="streaming").item())

    is_ascii = refs.select((ref.str.len_bytes() == ref.str.len_chars()).all()).collect(engine="streaming").item()
    if is_ascii or not has_match(f"[{UNSPACED_SCRIPTS}]"):
        return "word"
    # Ignore the letters of tags such as <unk>.
    return "mixed" if has_match(rf"(^|[>\]])[^<\[]*[\p{{L}}--[{UNSPACED_SCRIPTS}]]") else "char"


@dataclass(frozen=True)
class Tokens:
    """The concatenated tokens of many texts. Those of text `n` are `flat[starts[n] : starts[n + 1]]`."""

    flat: pl.Series
    starts: Ints

    @classmethod
    def from_texts(cls, texts: pl.Series, unit: Unit) -> Tokens:
        texts = texts.fill_null("")
        if unit != "word" or texts.str.contains(_NON_SPACE_WHITESPACE).any():
            return cls.from_lists(tokenize(texts, unit))
        # `split` is four times as fast as a regular expression, but produces empty tokens.
        raw_tokens = cls.from_lists(texts.str.split(" "))
        is_empty = raw_tokens.flat == ""
        preceding_empty_counts = np.searchsorted(is_empty.arg_true().to_numpy(), raw_tokens.starts)
        return cls(raw_tokens.flat.filter(~is_empty), raw_tokens.starts - preceding_empty_counts)

    @classmethod
    def from_lists(cls, token_lists: pl.Series) -> Tokens:
        lengths = token_lists.list.len()
        starts = compute_offsets(lengths.to_numpy())
        flat = token_lists.filter(lengths > 0).explode() if starts[-1] else pl.Series(dtype=pl.String)
        return cls(flat, starts)

    def gather(self, indices: pl.Series) -> pl.Series:
        """Return the tokens at `indices`. A null index gives null, even if `flat` is empty."""
        return (self.flat if len(self.flat) else self.flat.clear(1)).gather(indices)

    def get_token_indices(self, rows: Ints) -> Ints:
        """Return the indices into `flat` of the tokens of the texts at `rows`."""
        return expand_ranges(self.starts[rows], np.diff(self.starts)[rows])

    def take_rows(self, rows: Ints) -> Tokens:
        """Return the tokens of the texts at `rows`."""
        if np.array_equal(rows, np.arange(len(self.starts) - 1)):
            return self
        return Tokens(self.flat.gather(self.get_token_indices(rows)), compute_offsets(np.diff(self.starts)[rows]))

    @cached_property
    def rows(self) -> Ints:
        """The index of each token's text."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def compute_offsets(lengths: Ints | Mask) -> Ints:
    """Return the start of each of consecutive ranges of `lengths`, followed by the end of the last."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def expand_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate the ranges that have `starts` and `lengths`.

    >>> expand_ranges(np.array([5, 1]), np.array([2, 3])).tolist()
    [5, 6, 1, 2, 3]
    """
    offsets = compute_offsets(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def count_tokens(texts: pl.Series, unit: Unit) -> Ints:
    if unit == "char":
        return texts.str.replace_all(r"\s+", "").str.len_chars().to_numpy()
    return np.diff(Tokens.from_texts(texts, unit).starts)


def encode_as_integers(*token_columns: pl.Series) -> list[Ints]:
    """Map each distinct token to a small integer code that is the same in all `token_columns`."""
    vocabulary = pl.Categorical(pl.Categories.random())
    # Keep every cast column alive: polars frees the categories once no column refers to them.
    categorical_columns = [column.cast(vocabulary) for column in token_columns]
    return [column.to_physical().to_numpy() for column in categorical_columns]


def encode_as_characters(*token_columns: Tokens) -> list[list[TokenSequence]]:
    """Encode each text with one character per token, which rapidfuzz compares many times as fast as words."""
    code_arrays = encode_as_integers(*(tokens.flat for tokens in token_columns))
    fits_unicode = all(codes.max(initial=0) <= _MAX_CODE_POINT for codes in code_arrays)
    encoded_columns = []
    for tokens, codes in zip(token_columns, code_arrays):
        encoded: TokenSequence = (
            codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass") if fits_unicode else codes.tolist()
        )
        encoded_columns.append([encoded[start:end] for start, end in pairwise(tokens.starts.tolist())])
    return encoded_columns
