import pytest

import pifa


@pytest.mark.parametrize(
    ("margin", "expected_threshold"), [(0, "tolerance of 2.50 points"), ("4%", "margin of 4.00 points")]
)
def test_undecided_gate_names_the_threshold_and_the_observed_rise(margin, expected_threshold):
    table = {
        "id": list("abcd") * 2,
        "speaker": list("abcd") * 2,
        "system": ["old"] * 4 + ["new"] * 4,
        "length": [100] * 8,
        "errors": [10, 10, 10, 10, 2, 30, 5, 27],
    }
    finding = pifa.compare(table, baseline="old", fail_on_regression=True, margin=margin).findings[0]
    assert f"worse by more than the {expected_threshold}. The observed rise is 6.00 points" in finding


@pytest.mark.parametrize(("factors", "expected_exit_code"), [(None, 0), ("gender", 2)])
def test_untestable_factor_blocks_the_gate_only_if_requested(factors, expected_exit_code):
    rows = [
        (f"u{index}", f"s{index % 4}", "female" if index % 2 else "male", system, 20, 2 + index % 3)
        for system in ("old", "new")
        for index in range(80)
    ]
    table = dict(zip(["id", "speaker", "gender", "system", "length", "errors"], map(list, zip(*rows))))
    result = pifa.compare(table, factors=factors, baseline="old", fail_on_regression=True)
    assert "gender" in result.gate["factor"]
    assert result.exit_code == expected_exit_code
