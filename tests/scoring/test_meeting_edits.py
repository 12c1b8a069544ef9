"""The edit types of the meeting metrics, and the collar of tcpWER."""

import pytest

import pifa
from tests.helpers import get_totals, write_file


def score_stm(reference, hypothesis, **options):
    return pifa.score(write_file("ref.stm", reference), hyp=write_file("hyp.stm", hypothesis), **options)


@pytest.mark.parametrize("metric", ["cpwer", "tcpwer", "orcwer"])
def test_each_edit_has_its_type_and_turn(metric):
    result = score_stm(
        "call 1 ann 0 3 we should really ship it now\ncall 1 bob 3 6 not before the tests pass\n"
        "call 1 ann 6 9 then monday is fine\n",
        "call 1 x 0 3 we should ship now\ncall 1 y 3 6 not before all the tests pass\n"
        "call 1 x 6 9 then sunday is fine\n",
        metric=metric,
    )
    assert result.utterances.select("substitutions", "deletions", "insertions").rows() == [
        (0, 2, 0),
        (0, 0, 1),
        (1, 0, 0),
    ]


@pytest.mark.parametrize(("options", "collar"), [({}, 5), ({"collar": 2}, 2), ({"collar": 0}, 0)])
@pytest.mark.parametrize(("excess", "expected_counts"), [(-0.1, (0, 0)), (0.1, (1, 1))])
@pytest.mark.parametrize("direction", [-1, 1])
def test_word_matches_only_within_the_collar(direction, excess, expected_counts, options, collar):
    midpoint = 20.5 + direction * (0.5 + collar + excess)
    hypothesis = f"call 1 x {midpoint - 0.05:.2f} {midpoint + 0.05:.2f} friday\n"
    result = score_stm("call 1 ann 20 21 friday\n", hypothesis, metric="tcpwer", **options)
    assert get_totals(result, "deletions", "insertions") == expected_counts
