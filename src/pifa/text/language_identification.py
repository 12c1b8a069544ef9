"""Language identification of one text: by its script or by English function words, or else by py3langid's model."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

_MIN_ENGLISH_SHARE = 0.15
_MIN_HAN_COUNT = 6  # a shorter text without kana can be Japanese
_MIN_ASCII_WORDS = 5  # a shorter ASCII text does not justify loading the model
_MIN_WORDS_WITH_NUMBER = 2
_MIN_ASCII_WORD_SHARE = 0.6  # with this share of ASCII words, the other words may be names
_MIN_AGREEMENT_PROBABILITY = 0.15
_MIN_ASCII_PROBABILITY = 0.25  # for a prediction other than English
_KANA = ("HIRAGANA", "KATAKANA")
_WORD_PATTERN = re.compile(r"[^\W\d_]+")
# Keyed by the first word of a letter's Unicode name.
_SCRIPT_LANGUAGES = {
    **{"ARMENIAN": "hy", "CJK": "zh", "GEORGIAN": "ka", "GREEK": "el", "GUJARATI": "gu", "GURMUKHI": "pa"},
    **{"HANGUL": "ko", "HEBREW": "he", "KANNADA": "kn", "KHMER": "km", "LAO": "lo", "MALAYALAM": "ml"},
    **{"ORIYA": "or", "SINHALA": "si", "TAMIL": "ta", "TELUGU": "te", "THAI": "th"},
}
# Frequent in English, and rare in other languages that use the Latin script.
_DISTINCT_ENGLISH_WORDS = frozenset(
    "the and that this these those with without from into about you your they them their she his him it its our "  # noqa: SIM905
    "what which who when where why how there have been were would could should does did said know think very "
    "some only because through like yeah".split()
)
# Frequent in English, but also words of other languages.
_AMBIGUOUS_ENGLISH_WORDS = frozenset(
    "a i to of in is was he we so for on my be not but are had has her all no do as at by an or me if up us "  # noqa: SIM905
    "will can just then than one out".split()
)
# The model's labels for regional and historical varieties that take probability from a related standard language.
_EXCLUDED_LABELS = frozenset(
    "an ary arz crh ext gcf gcr grc hbo lij ltg oc pcm vec vo wa wuu yue".split()  # noqa: SIM905
)
_CLDR_CODES = {"gom": "kok", "gug": "gn", "kik": "ki", "fuv": "ff", "tl": "fil", "uzs": "uz", "zxx": ""}


def identify_by_rules(text: str) -> str | None:
    """Return the language code if the script or the English function words of `text` decide it."""
    words = _WORD_PATTERN.findall(text.lower())
    letters = "".join(words)
    if letters.isascii():
        is_english = not _DISTINCT_ENGLISH_WORDS.isdisjoint(words) and _has_english_function_words(words)
        return "en" if is_english else None
    script_counts = Counter(map(_get_script, letters))
    if not script_counts.keys().isdisjoint(_KANA):
        script_counts["JAPANESE"] = sum(script_counts.pop(name, 0) for name in (*_KANA, "CJK"))
    script, letter_count = script_counts.most_common(1)[0]
    if script == "CJK" and letter_count < _MIN_HAN_COUNT:
        return None
    return "ja" if script == "JAPANESE" else _SCRIPT_LANGUAGES.get(script)


def needs_model(text: str) -> bool:
    """Return whether `text`, which the rules did not classify, may be in a language other than English."""
    words = _WORD_PATTERN.findall(text.lower())
    if not "".join(words).isascii():
        return True
    if re.search(r"\d", text):  # number verbalisation makes the error counts depend on the language
        return len(words) >= _MIN_WORDS_WITH_NUMBER
    return len(words) >= _MIN_ASCII_WORDS and not _has_english_function_words(words)


def identify_by_model(text: str, candidates: Collection[str] = ()) -> tuple[str, float]:
    """Return the most probable language code, among `candidates` if there are any, and its probability."""
    scripts = set(map(_get_script, text))
    if "zh" in candidates and "CJK" in scripts and scripts.isdisjoint(_KANA):
        return "zh", 1.0
    code, probability = _predict_language(text, candidates)
    # The model overweights accented words. If the ASCII words disagree with `code`, treat the others as names.
    words = text.split()
    ascii_words = [word for word in words if word.isascii()]
    if len(words) > len(ascii_words) >= _MIN_ASCII_WORD_SHARE * len(words):
        ascii_text = " ".join(ascii_words)
        if _predict_language(ascii_text, [code])[1] < _MIN_AGREEMENT_PROBABILITY:
            return identify_by_model(ascii_text, candidates)
    # A short ASCII text is uninformative. English number verbalisation is still safe: it requires an exact match.
    is_unreliable = text.isascii() and (not code or probability < _MIN_ASCII_PROBABILITY)
    if is_unreliable and not candidates:
        return "en", 0.0
    return code, probability


def _predict_language(text: str, candidates: Collection[str]) -> tuple[str, float]:
    for label, probability in _load_model().rank(text.lower()):
        code = _CLDR_CODES.get(label, label)
        if not candidates or code in candidates:
            return code, probability
    return "", 0.0


def _has_english_function_words(words: Sequence[str]) -> bool:
    match_count = sum(word in _DISTINCT_ENGLISH_WORDS or word in _AMBIGUOUS_ENGLISH_WORDS for word in words)
    return match_count >= _MIN_ENGLISH_SHARE * len(words)


@cache
def _get_script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _load_model() -> LanguageIdentifier:
    """Load the model. This takes about 0.5 s and 100 MB, so callers try the rules first."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    model = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    model.set_languages(set(model.labels) - _EXCLUDED_LABELS)
    return model
