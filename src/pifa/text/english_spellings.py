"""The British-to-American spelling table of Whisper's English normaliser."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def load_american_spellings() -> dict[str, str]:
    """Read the table from whisper-normalizer's data file, since importing that package takes 35 ms."""
    package = find_spec("whisper_normalizer")
    assert package and package.origin
    spellings = json.loads((Path(package.origin).parent / "normalizers/english.json").read_text("utf-8"))
    # One entry of OpenAI's table ends in an HTML tag, which only the normaliser itself must keep.
    return {british: american.removesuffix("</span>") for british, american in spellings.items()}
