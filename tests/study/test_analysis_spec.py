import polars as pl
import pytest

import pifa

TABLE = pl.DataFrame(
    {
        "id": f"u{utterance}",
        "speaker": f"s{utterance % 6}",
        "accent": ["north", "south"][utterance % 2],
        "system": f"checkpoint{checkpoint}",
        "step": 500 * checkpoint,
        "errors": (utterance + checkpoint) % 3,
        "length": 4,
    }
    for utterance in range(24)
    for checkpoint in range(12)
)


@pytest.mark.parametrize("weight", [float("nan"), float("inf"), -1])
def test_invalid_weight_is_rejected(weight):
    with pytest.raises(pifa.PifaError, match="weight of 'north' must be finite and at least 0"):
        pifa.score(TABLE, weights={"accent": {"north": weight, "south": 1}})


def test_signature_has_only_digests_of_column_and_level_names():
    option_sets = [
        {},
        {"weights": "accent"},
        {"weights": "accent:north=1,south=2"},
        {"where": "accent=north"},
        {"where": pl.col("accent") == "south"},
        {"merge": "accent:all=north,south"},
    ]
    signatures = [pifa.score(TABLE, **options).signature for options in option_sets]
    assert len(set(signatures)) == len(option_sets)
    assert not any(word in signature for word in ("accent", "north", "south") for signature in signatures)


def test_factor_that_is_constant_within_each_system_is_not_tested():
    factors = pifa.analyze(TABLE, factors="step").factors
    assert factors["significant"].to_list() == [None] * 12
