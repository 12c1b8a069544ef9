"""sclite's markup, encoded in a text as Unicode noncharacters.

Unicode reserves these code points for internal use, so braces and parentheses in a text from any other format
remain literal.
"""

import re
from collections.abc import Callable

import polars as pl

from pifa.io.parsing.nesting import MAX_NESTING

# The delimiters of a set of alternatives.
OPEN, OR, CLOSE = "\ufdd0", "\ufdd1", "\ufdd2"
# Prefixes of a word. The word retains its parentheses or hyphen, in case the user disables the rule.
OPTIONAL, FRAGMENT = "\ufdd3", "\ufdd4"
MARKER_PATTERN = "[\ufdd0-\ufdd4]"
# The notations of decoded markup: braces for alternatives alone, or with optional words and fragments too.
_ALTERNATIVES_NOTATION, _SCLITE_NOTATION = NOTATIONS = ("alternatives", "sclite")

_WORD = re.compile(r"\S+")
_TOKEN_IN_BRACES = re.compile(r"[{}/]|[^\s{}/]+")
_TAGS = re.compile(r"(?<=[^\\]);.*")


def encode_sclite_text(text: str) -> str:
    """Mark the alternatives, optional words and fragments in `text`. Raise ValueError if its braces are unbalanced."""
    if not re.search(r"[{(;@-]", text):
        return text
    return _encode_tokens(text, _TOKEN_IN_BRACES, lambda word: "" if word == "@" else encode_sclite_word(word))


def _encode_tokens(text: str, token_in_braces: re.Pattern[str], encode_word: Callable[[str], str]) -> str:
    """Mark the alternatives of `text`, whose tokens match `token_in_braces`, and apply `encode_word` to the words."""
    tokens: list[str] = []
    depth = 0
    offset = 0
    while match := _WORD.search(text, offset):
        # Only a brace that starts a word opens alternatives: M^{ME} is a word.
        if depth or match[0].startswith("{"):
            match = token_in_braces.match(text, match.start()) or match
        token = match[0]
        offset = match.end()
        if token == "{":
            depth += 1
            if depth > MAX_NESTING:
                raise ValueError(f"alternatives are nested more than {MAX_NESTING} deep")
            tokens.append(OPEN)
        elif depth and token == "}":
            depth -= 1
            tokens.append(CLOSE)
        elif depth and token == "/":
            tokens.append(OR)
        elif word := encode_word(token):
            tokens.append(word)
    if depth:
        raise ValueError("a '{' is never closed")
    return " ".join(tokens)


def encode_sclite_word(word: str) -> str:
    """Remove the tags from `word`, and prefix OPTIONAL for `(word)` and FRAGMENT for `wor-` or `-ord`."""
    return _add_word_prefixes(_TAGS.sub("", word).replace("\\;", ";"))


def _add_word_prefixes(word: str) -> str:
    is_optional = len(word) > 2 and word[0] + word[-1] == "()"
    content = word[1:-1] if is_optional else word
    if content.strip("-") and "-" in (content[0], content[-1]):
        word = FRAGMENT + word
    return OPTIONAL + word if is_optional else word


def decode_markup(texts: pl.Series) -> pl.Series:
    """Convert the markers in `texts` back to sclite's notation."""
    if not texts.str.contains(MARKER_PATTERN).any():
        return texts
    return texts.str.replace_many([OPEN, OR, CLOSE, OPTIONAL, FRAGMENT], ["{", "/", "}", "", ""])


def detect_notation(texts: pl.Series) -> pl.Series:
    """Return the notation that `encode_markup` needs to restore each of `texts`, or null for a text without markup."""
    has_word_prefix = texts.str.contains(f"[{OPTIONAL}{FRAGMENT}]")
    has_alternatives = texts.str.contains(OPEN, literal=True)
    notation = pl.when(has_word_prefix).then(pl.lit(_SCLITE_NOTATION))
    return pl.select(notation.when(has_alternatives).then(pl.lit(_ALTERNATIVES_NOTATION))).to_series()


def encode_markup(text: str, notation: str) -> str:
    """Invert `decode_markup` for one text. Raise ValueError if its braces are unbalanced.

    >>> encode_markup("{ a / b } and/or (uh)", "sclite") == encode_sclite_text("{ a / b } and/or (uh)")
    True
    """
    return _encode_tokens(text, _WORD, _add_word_prefixes if notation == _SCLITE_NOTATION else str)


def select_first_alternatives(texts: pl.Series, keep_optional: bool = False) -> pl.Series:
    """Replace each set of alternatives with its first. Remove the word prefixes too, unless `keep_optional`."""
    innermost_set = f"{OPEN}([^{OPEN}{OR}{CLOSE}]*)[^{OPEN}{CLOSE}]*{CLOSE}"
    while texts.str.contains(innermost_set).any():
        texts = texts.str.replace_all(innermost_set, "$1")
    return texts if keep_optional else texts.str.replace_all(MARKER_PATTERN, "")
