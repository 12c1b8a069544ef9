from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pifa
from tests.helpers import has_warning, simulate_counts

MAX_GROUP_COUNTS = {"2^7": 8, "2^4 3": 8, "2^11": 12, "4^5": 16, "2 3^2 4": 16, "2 3^7": 18, "3^6 6": 18, "2 3 4 5": 25}
MAX_GROUP_COUNTS |= {"5^6": 25, "3^13": 27, "2^11 3^12": 36, "6^4": 49, "2 5^11": 50}


def assert_balanced(*columns):
    for first, second in combinations(columns, 2):
        joint_counts = np.zeros((first.max(), second.max()), int)
        np.add.at(joint_counts, (first - 1, second - 1), 1)
        assert joint_counts.all()
        assert (joint_counts * len(first) == np.outer(joint_counts.sum(axis=1), joint_counts.sum(axis=0))).all()


def build_design_columns(levels, **options):
    return pifa.design(levels=levels, **options).groups.drop("group").to_numpy().T


def test_mixed_level_design_equals_published_table_1():
    expected_rows = ["1111", "1222", "1333", "1123", "1231", "1312", "2132", "2213", "2321"]
    assert ["".join(map(str, row)) for row in build_design_columns("2x3x3x3").T] == expected_rows
    assert "proportional, not equal" in pifa.design(levels="2x3x3x3").findings[0]


@pytest.mark.parametrize("levels", MAX_GROUP_COUNTS)
def test_design_is_balanced_within_the_known_size(levels):
    columns = build_design_columns(levels)
    assert columns.shape[1] <= MAX_GROUP_COUNTS[levels]
    assert_balanced(*columns)


@given(st.lists(st.integers(2, 9), min_size=2, max_size=8))
def test_any_design_is_balanced_and_includes_every_level(levels):
    columns = build_design_columns(levels)
    assert [len(set(column)) for column in columns] == levels
    assert_balanced(*columns)


def test_clear_option_unconfounds_an_interaction_below_full_factorial_size():
    column_a, column_b, *other_columns = build_design_columns("a=2,b=3,c=3,d=3", clear="a:b")
    assert_balanced(3 * (column_a - 1) + column_b, *other_columns)
    assert len(column_a) < build_design_columns("a=2,b=3,c=3,d=3", full=True).shape[1] == 54
    assert "a:b" in pifa.design(levels="a=2,b=3,c=3,d=3").confounded["interaction"]


@pytest.mark.parametrize("levels", ["a=1", "a=x,x", "2^999999", "999999x999999", "accent"])
def test_invalid_levels_are_rejected(levels):
    with pytest.raises(pifa.PifaError):
        pifa.design(levels=levels)


def test_sampled_test_set_has_distinct_speakers_and_retains_its_design():
    pool = simulate_counts(speaker_count=600, utterances_per_speaker=15)
    result = pifa.design(pool, factors="accent,snr,rate", per_group=12, extra=7, out="set.csv", report="set.html")
    assert result.groups.select("utterances", "speakers", "missing").rows() == [(12, 12, 0)] * 9
    assert result.manifest["id"].n_unique() == 9 * 12 + 7
    analysis = pifa.analyze("set.csv", method="classic")
    assert set(analysis.levels.filter(factor="snr")["level"]) == set(result.groups["snr"])
    assert analysis.checks.filter(check="shapiro-wilk").height == 9
    assert has_warning(analysis, "7 utterances outside")


def test_sampling_is_determined_by_the_seed():
    pool = simulate_counts(speaker_count=200, utterances_per_speaker=10)
    sampled_ids = [
        pifa.design(pool, factors="accent,snr,rate", per_group=5, seed=seed).manifest["id"] for seed in (0, 0, 0, 1)
    ]
    assert [sampled_ids[0].equals(other_ids) for other_ids in sampled_ids[1:]] == [True, True, False]


def test_level_permutation_minimizes_missing_utterances():
    odd_parity_cells = [(a, b, (a + b + 1) % 2) for a in (0, 1) for b in (0, 1)]
    pool = pl.DataFrame(odd_parity_cells * 5, schema=["a", "b", "c"], orient="row")
    assert pifa.design(pool, factors="a,b,c", per_group=5).groups["missing"].sum() == 0
    incomplete_design = pifa.design(pool.slice(1), factors="a,b,c", per_group=5)
    assert any("1 more utterance with a 0, b 0 and c 1" in finding for finding in incomplete_design.findings)
