"""The regression gate passes only with enough words to rule out a regression."""

import polars as pl
import pytest

import pifa


@pytest.mark.parametrize(
    ("word_count", "outcome", "exit_code"), [(12, "undecided", 2), (299, "undecided", 2), (300, "passed", 0)]
)
def test_error_free_system_passes_only_with_300_words(word_count, outcome, exit_code):
    lengths = [1] * 11 + [word_count - 11]
    rows = [
        {"id": f"clip{index}", "speaker": f"person{index % 4}", "system": system, "length": length, "errors": 0}
        for system in ("old", "new")
        for index, length in enumerate(lengths)
    ]
    result = pifa.compare(pl.DataFrame(rows), baseline="old", fail_on_regression=True)
    assert result.gate["outcome"].to_list() == [outcome]
    assert result.exit_code == exit_code
