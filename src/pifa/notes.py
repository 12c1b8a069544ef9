"""Diagnostic messages that a command returns with its tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from numbers import Real
from string.templatelib import Template, convert
from typing import Literal

from pifa.formatting import format_list, shorten_id

type Severity = Literal["info", "guess", "warning"]
# Maps an argument's kind (`system`, `factor`, or empty if undeclared) and its text to the text to show.
type ArgumentFilter = Callable[[str, str], str]


@dataclass(frozen=True)
class ItemList:
    """A template argument that is formatted by `format_list`. Its format spec applies to each item."""

    items: Sequence[str | Template]
    max_items: int = 8
    conjunction: str = "and"


@dataclass(frozen=True)
class Note:
    """A diagnostic message. `code` is stable across changes of wording, so programs should match on it.

    `message` should be a t-string, as `format_template` describes. A `--no-text` report omits `examples`, and shows
    only the `code` of a note whose message is a plain string, since that may contain anything.
    """

    code: str
    message: str | Template = field(compare=False)
    severity: Severity = "warning"
    examples: tuple[str, ...] = ()
    system: str | None = None
    text: str = field(init=False)

    def __post_init__(self) -> None:
        text = self.message if isinstance(self.message, str) else format_template(self.message)
        object.__setattr__(self, "text", text)

    def __str__(self) -> str:
        formatted_examples = ", ".join(repr(example[:160]) for example in self.examples)
        return f"{self.text} For example: {formatted_examples}." if formatted_examples else self.text


def format_template(template: Template, filter_argument: ArgumentFilter = lambda kind, text: text) -> str:
    """Format `template`, passing each argument that could disclose the user's data through `filter_argument`.

    Numbers are always shown, with their usual format spec. For any other argument the format spec declares its kind:
    `public` for text that pifa wrote, `system` or `factor` for a name, and none for everything else.

    >>> system, path, count = "old", "calls.csv", 1200
    >>> template = t"{system:system} has {count:,} {'rows':public} in {path!r}."
    >>> format_template(template)
    "old has 1,200 rows in 'calls.csv'."
    >>> format_template(template, lambda kind, text: f"<{kind}>")
    '<system> has 1,200 rows in <>.'
    """

    def format_argument(value: object, format_spec: str) -> str:
        if isinstance(value, Template):
            return format_template(value, filter_argument)
        if isinstance(value, ItemList):
            items = (format_argument(item, format_spec) for item in value.items)
            return format_list(items, value.max_items, value.conjunction)
        if isinstance(value, Real):
            return format(value, format_spec)
        return str(value) if format_spec == "public" else filter_argument(format_spec, str(value))

    return "".join(
        component
        if isinstance(component, str)
        else format_argument(convert(component.value, component.conversion), component.format_spec)
        for component in template
    )


def take_examples(items: Iterable[object]) -> tuple[str, ...]:
    """Return the first three of `items`, formatted for `Note.examples`."""
    return tuple(map(shorten_id, islice(items, 3)))
