import pifa


def test_punctuation_and_case_metrics_count_their_errors():
    table = {"ref": ["Well, it works. Ann left!"], "hyp": ["well it works , Ann left!"]}
    assert pifa.score(table, metric="punctuation").systems.select("errors", "length").row(0) == (2, 3)
    assert pifa.score(table, metric="case").systems.select("errors", "length").row(0) == (1, 5)
