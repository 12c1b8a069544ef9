import tomllib

import numpy as np
import polars as pl
import pytest

import pifa
from benchmarks.calibration.scenarios import draw_grid
from tests.helpers import get_row, has_warning, write_file

CROSSTAB_CSV = "train,bus,cafe\nbus,0.1,0.5\ncafe,0.3,0.2\n"


def test_unreplicated_cells_give_effects_without_p_values():
    result = pifa.matrix(write_file("cells.csv", CROSSTAB_CSV))
    assert result.effects["effect"].to_list() == pytest.approx([0.275, 0.025, -0.025, -0.075, 0.075])
    assert get_row(result.cells, train="bus", test="bus")["interaction"] == pytest.approx(-0.125)
    assert result.terms["share"].sum() == pytest.approx(1)
    assert result.terms["p"].null_count() == 3
    assert result.matched["matched_is_best"].all()
    assert "Training on cafe is best on average" in str(result)


def test_missing_cell_is_named_in_the_error():
    with pytest.raises(pifa.PifaError, match="cafe"):
        pifa.matrix(write_file("cells.csv", "train,test,wer\nbus,bus,1\nbus,cafe,2\ncafe,bus,3\n"))


@pytest.mark.parametrize("method", ["clustered", "classic"])
def test_train_by_test_interaction_is_detected(method):
    table = draw_grid(np.random.default_rng(0), run_count=1, run_sd=0, mismatch=0.5)
    result = pifa.matrix(table, method=method, report="grid.html")
    assert get_row(result.terms, term="train:test")["significant"]
    assert has_warning(result, "these trained models")


def test_run_variance_does_not_inflate_false_positive_rate():
    rejections = [
        pifa.matrix(draw_grid(np.random.default_rng(seed))).terms["significant"].to_list() for seed in range(60)
    ]
    assert np.sum(rejections, axis=0).max() <= 8


def test_advice_follows_expected_shares_and_is_valid_toml():
    path = write_file("cells.csv", CROSSTAB_CSV)
    shares = []
    for expected_shares in ("bus=0.9,cafe=0.1", "bus=0.1,cafe=0.9"):
        advice = get_row(pifa.matrix(path, expect=expected_shares).advice, option="recommended")
        assert advice["low"] < advice["predicted"] < advice["high"]
        shares.append(tomllib.loads(advice["plan"])["conditions"]["recommended"]["blend"].get("bus", 0))
    assert shares[0] > 0.5 > shares[1]


def test_blend_curve_lists_rates_by_share():
    blend = pl.DataFrame({"train": "bus:0.7+cafe:0.3", "test": ["bus", "cafe"], "value": [0.12, 0.3]})
    curve = pifa.matrix([write_file("cells.csv", CROSSTAB_CSV), blend]).blends.filter(part="bus")
    assert curve.select("share", "rate", "pooled").to_numpy() == pytest.approx(
        np.array([[0, 0.3, 0.25], [0.7, 0.12, 0.21], [1, 0.1, 0.3]])
    )


@pytest.mark.parametrize("blend", ["bus:50+cafe:50", "bus+cafe", "bus:0.5 + cafe:0.5"])
def test_crosstab_with_percentages_and_marginal_means_is_parsed(blend):
    text = f"Train,bus,cafe,Avg WER\nbus,10%,50%,30%\ncafe,30%,20%,25%\n{blend},15%,25%,20%\nMean,18%,32%,25%\n"
    assert pifa.matrix(write_file("cells.csv", text), advise=True).predictions["rate"].to_list() == [15, 25]


def test_condition_metadata_is_not_parsed_as_cells():
    cells_path = write_file("cells.csv", CROSSTAB_CSV + "car,0.4,0.6\n")
    metadata_csv = "train,recipe\nbus,old\ncafe,new\ncar,new\n"
    result = pifa.matrix(cells_path, meta=write_file("facts.csv", metadata_csv), where="recipe=new")
    assert result.training["train"].to_list() == ["cafe", "car"]
