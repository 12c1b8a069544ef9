import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pifa.stats.multiple_comparisons import assign_letters


@given(
    st.integers(2, 7).flatmap(
        lambda level_count: st.tuples(st.just(level_count), st.sets(st.tuples(*[st.integers(0, level_count - 1)] * 2)))
    )
)
def test_levels_share_a_letter_exactly_when_they_do_not_differ(case):
    level_count, pairs = case
    significant_pairs = {(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}
    level_letters = assign_letters(np.arange(level_count, 0.0, -1), significant_pairs)
    assert "A" in level_letters[0]
    for first in range(level_count):
        for second in range(first + 1, level_count):
            assert bool(set(level_letters[first]) & set(level_letters[second])) != (
                (first, second) in significant_pairs
            )
