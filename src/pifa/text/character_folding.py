"""Character folding: unify the letter variants, and remove the optional marks, that do not affect pronunciation."""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from pifa.text.languages import Language

# Hebrew code_points and accents, Arabic vowel and Koranic marks, Armenian's marks inside words, and Russian stress.
_OPTIONAL_MARKS = r"[[\p{Hebrew}&&\p{Mn}]\u064b-\u0652\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed\u055b\u055c\u055e]+"
_CYRILLIC_STRESS = r"(\p{Cyrillic})\u0301"
_CHILLUS = {"NN": "NNA", "N": "NA", "RR": "RA", "L": "LA", "LL": "LLA", "K": "KA"}


def _look_up_characters(*names: str) -> str:
    return "".join(map(unicodedata.lookup, names))


# Apply these before zero-width joiners are removed. Unicode 5.1 added code code_points for Malayalam's chillus, and 4.1
# for Bengali's khanda ta.
_LEGACY_ENCODINGS = {
    **{
        _look_up_characters(
            f"MALAYALAM LETTER {consonant}", "MALAYALAM SIGN VIRAMA", "ZERO WIDTH JOINER"
        ): _look_up_characters(f"MALAYALAM LETTER CHILLU {chillu}")
        for chillu, consonant in _CHILLUS.items()
    },
    _look_up_characters("BENGALI LETTER TA", "BENGALI SIGN VIRAMA", "ZERO WIDTH JOINER"): _look_up_characters(
        "BENGALI LETTER KHANDA TA"
    ),
    _look_up_characters("MODIFIER LETTER TURNED COMMA"): "'",
    _look_up_characters("ARABIC DECIMAL SEPARATOR"): ".",
    _look_up_characters("ARABIC THOUSANDS SEPARATOR"): "",
    _look_up_characters("ARABIC PERCENT SIGN"): "%",
}
_UNIVERSAL_MAPPING = {
    "ß": "ss",
    "œ": "oe",
    "ș": "ş",
    "ț": "ţ",
    _look_up_characters("ARABIC LETTER KEHEH"): _look_up_characters("ARABIC LETTER KAF"),
    _look_up_characters("ARABIC LETTER ALEF WASLA"): _look_up_characters("ARABIC LETTER ALEF"),
    _look_up_characters("DEVANAGARI SIGN CANDRABINDU"): _look_up_characters("DEVANAGARI SIGN ANUSVARA"),
    _look_up_characters("MALAYALAM VOWEL SIGN AU"): _look_up_characters("MALAYALAM AU LENGTH MARK"),
}
_YEH = _look_up_characters("ARABIC LETTER YEH")
# These are distinct letters in other languages: Belarusian's ё, Danish's æ, and Pashto's several yehs.
_LANGUAGE_MAPPINGS = (
    (("ru",), {"ё": "е"}),
    (("en", "fr", "la"), {"æ": "ae"}),
    (("ar", "fa", "ur"), {_look_up_characters("ARABIC LETTER FARSI YEH"): _YEH}),
    (("fa", "ur"), {_look_up_characters("ARABIC LETTER ALEF MAKSURA"): _YEH}),
)


def fold_cased_characters(texts: pl.Series, language: Language) -> pl.Series:
    # Unicode's special casing. It needs no confident language, because it does not change lower-case text.
    if language.base_code in ("tr", "az"):
        texts = texts.str.normalize("NFC").str.replace_many({"I": "ı", "İ": "i"})
    if _is_ascii(texts):
        return texts
    texts = texts.str.replace_all(r"(\d)(\p{No})", "$1 $2")  # NFKC would turn 10² into 102
    return (
        texts.str.replace_many(_LEGACY_ENCODINGS)
        .str.replace_all(_OPTIONAL_MARKS, "")
        .str.replace_all(_CYRILLIC_STRESS, "$1")
    )


def fold_lowercase_characters(texts: pl.Series, language: Language) -> pl.Series:
    if _is_ascii(texts):
        return texts
    mapping = dict(_UNIVERSAL_MAPPING)
    for codes, language_mapping in _LANGUAGE_MAPPINGS:
        if language.base_code in codes:
            mapping |= language_mapping
    characters = _find_distinct_characters(texts)
    digits = characters.filter(characters.str.contains(r"\d"))
    mapping |= {digit: str(unicodedata.digit(digit)) for digit in digits}
    if language.base_code not in ("ja", "ko"):
        han_characters = characters.filter(characters.str.contains(r"\p{Han}"))
        mapping |= {character: _simplify_character(character) for character in han_characters}
    replacements = {
        character: mapping[character] for character in characters if mapping.get(character, character) != character
    }
    return texts.str.replace_many(replacements) if replacements else texts


def _is_ascii(texts: pl.Series) -> bool:
    return bool((texts.str.len_bytes() == texts.str.len_chars()).all())


def _find_distinct_characters(texts: pl.Series) -> pl.Series:
    code_points = np.frombuffer(texts.str.join("").item().encode("utf-32-le"), "<u4")
    return pl.Series(list(map(chr, np.flatnonzero(np.bincount(code_points)).tolist())), dtype=pl.String)


@cache
def load_chinese_simplifier() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert


@cache
def _simplify_character(character: str) -> str:
    """Convert one character without context, so that reference and hypothesis are converted identically."""
    if character == "著":  # Taiwan writes both 著 and 着 as 著
        return "着"
    return load_chinese_simplifier()(character)
