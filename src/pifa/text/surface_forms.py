"""Map normalised tokens back to their surface forms: the words of the original text."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein

from pifa.stats import Ints
from pifa.text.tokens import Tokens, Unit, encode_as_characters, tokenize


@dataclass(frozen=True)
class SurfaceForms:
    """`word_indices` has each token's index in `words.flat`, or -1 if it has no source word."""

    words: Tokens
    word_indices: Ints

    @classmethod
    def from_texts(
        cls, texts: pl.Series, tokens: Tokens, normalize: Callable[[pl.Series], pl.Series], unit: Unit
    ) -> SurfaceForms:
        """Normalise each word in isolation, and align the result with `tokens` where context makes them differ."""
        words = Tokens.from_texts(texts, "word" if unit == "word" else "mixed")
        isolated_tokens, source_words = _normalize_words(words, normalize, unit)
        word_indices = np.full(len(tokens.flat), -1)
        sequences, isolated_sequences = encode_as_characters(tokens, isolated_tokens)
        is_equal = np.array([left == right for left, right in zip(sequences, isolated_sequences)], bool)
        word_indices[is_equal[tokens.rows]] = source_words[is_equal[isolated_tokens.rows]]
        for row in np.flatnonzero(~is_equal).tolist():
            offset = tokens.starts[row]
            row_source_words = source_words[isolated_tokens.starts[row] : isolated_tokens.starts[row + 1]]
            for _, i, i_end, j, j_end in Levenshtein.opcodes(sequences[row], isolated_sequences[row]).as_list():
                if j < j_end:
                    word_indices[offset + i : offset + i_end] = row_source_words[j : j + i_end - i]
        return cls(words, word_indices)

    def get_word_indices(self, token_indices: pl.Series) -> pl.Series:
        """Return the index in `words.flat` of each token, or null if its index is null or it has no source word."""
        indices = pl.Series(self.word_indices, dtype=pl.Int64).gather(token_indices)
        return indices.set(indices == -1, None)


def _normalize_words(words: Tokens, normalize: Callable[[pl.Series], pl.Series], unit: Unit) -> tuple[Tokens, Ints]:
    """Return each text's tokens when its `words` are normalised in isolation, and each token's word index."""
    unique_words = words.flat.unique()
    word_codes = words.flat.cast(pl.Enum(unique_words)).to_physical()
    tokens_by_word = Tokens.from_lists(tokenize(normalize(unique_words), unit).gather(word_codes))
    return Tokens(tokens_by_word.flat, tokens_by_word.starts[words.starts]), tokens_by_word.rows
