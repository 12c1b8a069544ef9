"""String formatting shared by messages and findings."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\ufffe\uffff]")


def format_list(items: Iterable[object], max_items: int = 8, conjunction: str = "and") -> str:
    """Join `items` as an English list, truncated after `max_items`.

    >>> format_list(["a", "b", "c"], conjunction="or")
    'a, b or c'
    >>> format_list(range(5), max_items=2)
    '0, 1 and 3 more'
    """
    names = [str(item) for item in items]
    if len(names) > max_items:
        return f"{', '.join(names[:max_items])} {conjunction} {len(names) - max_items:,} more"
    operands = [", ".join(names[:-1]), *names[-1:]]
    return f" {conjunction} ".join(filter(None, operands))


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def pluralize_cluster_kind(kind: str) -> str:
    return "sentences" if kind == "prompt" else f"{kind}s"


def quote_items(items: Iterable[object], max_items: int = 3) -> str:
    return ", ".join(repr(str(item)[:60]) for item in islice(items, max_items))


def shorten_id(utterance_id: object) -> str:
    """Reduce an id that is an absolute path to its file name, so as not to disclose the user's directories."""
    return re.sub(r"^(?=[/\\]|[A-Za-z]:[/\\]).*[/\\]", "", str(utterance_id))


def format_choices(requested: str, valid_names: Iterable[str]) -> str:
    """List `valid_names`, after suggesting the closest match to `requested`."""
    names = list(valid_names)
    close_matches = get_close_matches(requested, names, n=1)
    suggestion = f"Did you mean {close_matches[0]!r}? " if close_matches else ""
    return f"{suggestion}There are: {format_list(names, max_items=20)}."


def format_percent(rate: float | None, digits: int = 1) -> str:
    return "-" if rate is None else f"{100 * rate:.{digits}f}%"


def format_p_value(p: float | None) -> str:
    if p is None:
        return "-"
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def replace_control_characters(text: str) -> str:
    """Replace with spaces the characters that a terminal would interpret or that would invalidate a document."""
    return _CONTROL_CHARACTER.sub(" ", text)


def list_distinct[T](items: Iterable[T]) -> list[T]:
    """Return `items` without repetitions, in order of first occurrence."""
    return list(dict.fromkeys(items))
