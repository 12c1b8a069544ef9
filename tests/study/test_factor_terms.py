import numpy as np
import polars as pl
import pytest

import pifa


def build_table(column_name):
    row_indices = np.arange(240)
    return pl.DataFrame(
        {
            "id": [f"u{index}" for index in row_indices],
            "speaker": [f"s{index // 6}" for index in row_indices],
            column_name: np.array(["near", "far"])[row_indices % 2],
            "accent": np.array(["us", "uk"])[row_indices // 120],
            "errors": np.random.default_rng(0).integers(0, 5, 240),
            "length": 10,
        }
    )


@pytest.mark.parametrize("column_name", ["mic:type", "mic:word_length", "mic:level"])
@pytest.mark.parametrize("factors", [None, "{}", "{}:accent", "accent:{}"])
def test_column_name_with_colon_is_one_factor(column_name, factors):
    actual, expected = (
        pifa.analyze(build_table(name), factors=factors and factors.format(name)).factors
        for name in (column_name, "mic")
    )
    assert column_name in actual["factor"]
    assert sorted(actual["p"]) == pytest.approx(sorted(expected["p"]))


@pytest.mark.parametrize("clear", [None, "mic:type:accent"])
def test_design_balances_column_name_with_colon(clear):
    result = pifa.design(build_table("mic:type"), factors="mic:type,accent", clear=clear, per_group=5)
    assert result.manifest.group_by("mic:type", "accent").len()["len"].to_list() == [5] * 4
