import sys

import polars as pl
import pytest

import pifa
from tests.helpers import get_row, get_totals, write_file

METRIC_SOURCE = """
def half_errors(reference, hypothesis):
    return sum(left != right for left, right in zip(reference.split(), hypothesis.split())) / 2

THRESHOLD = 3
"""
TEXTS = {"ref": ["Red, cat!", "a  b c"], "hyp": ["red hat", "A b c"]}


def write_two_systems():
    """Write 600 utterances. `new` has an error in every second one and `old` in every tenth; noise doubles them."""
    rows = []
    for index in range(600):
        is_noisy = index % 60 >= 30
        for system, period in (("old", 10), ("new", 2)):
            error_hypothesis = "a b c x x" if is_noisy else "a b c d x"
            hypothesis = error_hypothesis if (index // 60 + index % 3 * index) % period == 0 else "a b c d e"
            rows.append((f"u{index}", f"s{index % 60}", is_noisy, system, "a b c d e", hypothesis))
    pl.DataFrame(rows, schema=["id", "speaker", "noisy", "system", "ref", "hyp"], orient="row").write_csv("d.csv")
    write_file("m.py", METRIC_SOURCE)


def test_function_receives_normalized_texts_and_defaults_to_the_token_count():
    arguments = []

    def count_errors(reference, hypothesis):
        arguments.append((reference, hypothesis))
        return 0.25

    result = pifa.score(TEXTS, metric=count_errors)
    assert arguments == [("red cat", "red hat"), ("a b c", "a b c")]
    assert get_totals(result, "errors", "length", "rate") == (0.5, 5, 0.1)


def test_function_can_return_its_own_length():
    result = pifa.score(TEXTS, metric=lambda reference, hypothesis: (reference != hypothesis, 1))
    assert get_totals(result) == (1, 2)
    assert "custom error rate 50.00%" in str(result)


@pytest.mark.parametrize("value", [None, "1", -1, float("nan"), float("inf"), (1,), (1, 2, 3), (1, None), (1, -2), {}])
def test_invalid_return_value_is_rejected_with_its_texts(value):
    with pytest.raises(pifa.PifaError, match=r"must return errors or \(errors, length\).*'red cat'"):
        pifa.score(TEXTS, metric=lambda reference, hypothesis: value)


@pytest.mark.parametrize(
    ("metric", "expected_message"),
    [
        (lambda reference, hypothesis: 1 / 0, "raised ZeroDivisionError"),
        (lambda text: 0, "raised TypeError"),
        (lambda reference, hypothesis: sys.exit(0), "raised SystemExit"),
        (lambda reference, hypothesis: 1e308, "errors must be at most 1,000,000,000"),
        (lambda reference, hypothesis: (1, 1e308), "length must be at most 1,000,000,000"),
        ("m.py:absent", "cannot load"),
        ("m.py:THRESHOLD", "is not a function"),
        ("cpwre", "cpwer"),
    ],
)
def test_unusable_metric_is_rejected(metric, expected_message):
    write_file("m.py", METRIC_SOURCE)
    with pytest.raises(pifa.PifaError, match=expected_message):
        pifa.score(TEXTS, metric=metric)


def test_function_metric_requires_texts():
    with pytest.raises(pifa.PifaError, match="requires the columns ref and hyp"):
        pifa.score({"errors": [1], "length": [2]}, metric=lambda reference, hypothesis: 0)


def test_fractional_errors_scale_the_rates_of_every_command(run_cli):
    write_two_systems()
    for command, table, column in (
        ("score", "systems", "rate"),
        ("analyze", "levels", "raw"),
        ("compare", "pairs", "difference"),
    ):
        expected = run_cli(command, "d.csv", "--json").json()[table]
        arguments = [command, "d.csv", "--metric", "m.py:half_errors"]
        actual = run_cli(*arguments, "--json").json()[table]
        assert [row[column] for row in actual] == pytest.approx([row[column] / 2 for row in expected])
        assert run_cli(*arguments, "--report", "r.html").exit_code == 0


def test_gate_tests_the_function_metric(run_cli):
    write_two_systems()
    arguments = ["compare", "d.csv", "--metric", "m.py:half_errors", "--fail-on-regression", "--baseline"]
    assert run_cli(*arguments, "old").exit_code == 1
    assert run_cli(*arguments, "new").exit_code == 0


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_function_metric_round_trips_without_its_code(suffix):
    write_two_systems()
    original = pifa.score("d.csv", metric="m.py:half_errors", out=f"scores.{suffix}")
    write_file("m.py", "raise SystemExit")
    restored = pifa.score(f"scores.{suffix}")
    assert restored.systems.equals(original.systems)
    assert (restored.signature, restored.findings) == (original.signature, original.findings)
    assert get_row(restored.utterances, id="u0", system="old")["errors"] == 0.5


def test_signature_has_a_digest_of_the_function_and_not_its_name():
    def secret_name(reference, hypothesis):
        return 1

    signature = pifa.score(TEXTS, metric=secret_name).signature
    assert "secret" not in signature
    assert signature != pifa.score(TEXTS, metric=lambda reference, hypothesis: 2).signature


def test_comparison_reports_a_total_length_of_zero():
    write_two_systems()
    result = pifa.compare("d.csv", metric=lambda reference, hypothesis: (1, 0))
    assert "their total length is 0" in result.findings[0]
    result = pifa.compare("d.csv", metric=lambda reference, hypothesis: (1, 0), baseline="old", fail_on_regression=True)
    assert "the total length of old is 0" in result.findings[0]


def test_words_option_with_a_metric_names_the_conflict():
    with pytest.raises(pifa.PifaError, match=r"Remove --words or --metric\.$"):
        pifa.score(TEXTS, metric=lambda reference, hypothesis: 1, words="words.csv")


@pytest.mark.parametrize("option", ["--metric", "--normalize"])
@pytest.mark.parametrize("source", ["raise SystemExit(0)", "def stop(*texts):\n    raise SystemExit(0)"])
def test_user_code_that_exits_does_not_pass_the_gate(run_cli, option, source):
    write_two_systems()
    write_file("m.py", source)
    output = run_cli("compare", "d.csv", option, "m.py:stop", "--fail-on-regression", "--baseline", "old")
    assert output.exit_code == 2
    assert "SystemExit" in output.stderr
