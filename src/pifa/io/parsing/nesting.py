"""The nesting limit. It is checked before parsing, so the outcome does not depend on the interpreter's stack."""

import re
from pathlib import Path

import numpy as np

from pifa.errors import PifaError

MAX_NESTING = 50
_NOT_JSON_SYNTAX = bytes(set(range(256)) - set(b'"[]{}'))
_TOML_STRING_OR_COMMENT = re.compile(
    r"""(?s)"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*"""
)


def check_json_nesting(text: str, source: Path | str) -> None:
    """Raise PifaError if the arrays and objects in `text` are nested more than MAX_NESTING deep."""
    without_escapes = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    # Deleting two adjacent quotes keeps every bracket on its side of the string boundaries.
    syntax = without_escapes.translate(None, _NOT_JSON_SYNTAX).replace(b'""', b"")
    brackets = np.frombuffer(b"".join(syntax.split(b'"')[::2]), np.uint8)
    depth_changes = np.where(np.isin(brackets, list(b"[{")), np.int8(1), np.int8(-1))
    depth = depth_changes.cumsum(dtype=np.int32).max(initial=0)
    if depth > MAX_NESTING:
        unclosed_count = depth_changes.sum(dtype=np.int32)
        hint = f" {unclosed_count:,} are never closed: the records may be truncated." if unclosed_count > 0 else ""
        raise PifaError(f"{source}: brackets are nested {depth:,} deep; the limit on nesting is {MAX_NESTING}.{hint}")


def check_toml_nesting(text: str, source: Path) -> None:
    """Raise PifaError if the brackets or a dotted key in the TOML `text` are nested more than MAX_NESTING deep."""
    syntax = _TOML_STRING_OR_COMMENT.sub("", text)
    check_json_nesting(syntax, source)
    key_depth = 1 + max(token.count(".") for token in re.split(r"[=,\n]", syntax))
    if key_depth > MAX_NESTING:
        raise PifaError(f"{source}: a dotted key has {key_depth:,} parts; the limit on nesting is {MAX_NESTING}.")
