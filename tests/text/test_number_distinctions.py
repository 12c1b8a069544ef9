"""A written number equals only the spoken forms of its own value."""

import polars as pl
import pytest

import pifa


def count_errors(ref, hyp):
    return pifa.score(pl.DataFrame({"ref": [ref], "hyp": [hyp]}), language="en").systems["errors"].item()


@pytest.mark.parametrize(
    ("written", "spoken", "other_value"),
    [
        ("-5", "minus five", "five"),
        ("-5", "negative five", "minus nine"),
        ("5", "five", "minus five"),
        ("-2.5", "minus two point five", "two point five"),
        ("-3%", "minus three percent", "three percent"),
        ("2.5%", "two and a half percent", "three and a half percent"),
        ("2.9%", "two point nine percent", "two and a half percent"),
        ("2.05", "two point zero five", "two and a half"),
        ("2.55", "two point five five", "two and a half"),
    ],
)
def test_number_equals_its_spoken_form_and_no_other_value(written, spoken, other_value):
    written_text, spoken_text, other_text = (f"it was {form} today" for form in (written, spoken, other_value))
    assert count_errors(written_text, spoken_text) == count_errors(spoken_text, written_text) == 0
    assert count_errors(written_text, other_text) > 0
    assert count_errors(other_text, written_text) > 0
