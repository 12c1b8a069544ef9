"""Whisper's English normaliser, in a module with few imports so that worker processes start quickly."""

from collections.abc import Sequence

from whisper_normalizer.english import EnglishTextNormalizer

_normalizer = EnglishTextNormalizer(compat="whisper")


def normalize_english_texts(texts: Sequence[str]) -> list[str]:
    return [_normalizer(text) for text in texts]
