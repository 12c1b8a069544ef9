from pathlib import Path

import pytest

import pifa

TEXTS = {"ref": ["a b"], "hyp": ["a c"]}


@pytest.mark.parametrize(
    "options",
    [
        {"out": "o.csv", "words": "o.csv"},
        {"out": "o.csv", "words": "absent/../o.csv"},
        {"out": "o.xlsx", "export": "o.xlsx"},
        {"export": ["o.md", "o.md"]},
        {"out": "o-systems.csv", "export": "o.csv"},
    ],
)
def test_two_outputs_with_one_path_are_rejected_before_any_is_written(options):
    with pytest.raises(pifa.PifaError, match="would write it"):
        pifa.score(TEXTS, **options)
    assert not list(Path().iterdir())


def test_outputs_may_share_the_stem_of_an_export():
    pifa.score(TEXTS, out="o-utterances.csv", words="o-words.csv", export="o.csv")
    assert {"o-utterances.csv", "o-words.csv", "o-systems.csv"} <= {path.name for path in Path().iterdir()}
