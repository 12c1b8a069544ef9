import pytest

import pifa
from pifa.metrics.registry import METRICS
from tests.helpers import get_totals, write_file

PLUGIN_SOURCE = """
import polars as pl
from pifa.metrics import Metric

class SentenceErrors(Metric):
    name, label, unit, unit_label = "sentence", "SER", "sentence", "sentences"

    def compute_counts(self, inputs):
        return pl.DataFrame({"errors": inputs.references != inputs.hypotheses, "length": 1})

class NegativeErrors(SentenceErrors):
    name = "negative"

    def compute_counts(self, inputs):
        return pl.DataFrame({"errors": -inputs.lengths, "length": inputs.lengths})

class MissingRows(SentenceErrors):
    name = "missing-rows"

    def compute_counts(self, inputs):
        return super().compute_counts(inputs).head(1)
"""
ENTRY_POINTS = """[pifa.metrics]
sentence = pifa_metrics:SentenceErrors
negative = pifa_metrics:NegativeErrors
missing-rows = pifa_metrics:MissingRows
misnamed = pifa_metrics:SentenceErrors
"""
TEXTS = {"ref": ["A b c.", "d e", "f"], "hyp": ["a b c", "x y", "f"]}


@pytest.fixture(autouse=True)
def install_plugin(monkeypatch, tmp_path, isolate_working_directory):
    write_file("site/pifa_metrics.py", PLUGIN_SOURCE)
    write_file("site/pifa_metrics-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pifa-metrics\nVersion: 1.0\n")
    write_file("site/pifa_metrics-1.0.dist-info/entry_points.txt", ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path / "site")
    vars(METRICS).pop("plugins", None)
    yield
    vars(METRICS).pop("plugins", None)


def test_entry_point_adds_a_metric():
    result = pifa.score(TEXTS, metric="sentence", out="scores.csv")
    assert get_totals(result) == (1, 3)
    assert "SER 33.33%, from 1 error in 3 sentences" in str(result)
    restored = pifa.score("scores.csv")
    assert (get_totals(restored), restored.signature) == ((1, 3), result.signature)


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [("negative", "at least 0, got -3"), ("missing-rows", "frame of 3 rows"), ("misnamed", "name='misnamed'")],
)
def test_invalid_plugin_is_rejected(name, expected_message):
    with pytest.raises(pifa.PifaError, match=expected_message):
        pifa.score(TEXTS, metric=name)
