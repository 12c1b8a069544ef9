"""Law 9: a finding's figures can be recomputed from its evidence, and each quantity has one value in a result."""

import re
from functools import cache, partial

import polars as pl
import pytest

import pifa
from tests.laws.comparison import assert_tables_equal
from tests.laws.datasets import SYSTEMS, generate_grid, generate_results
from tests.laws.marks import expect_violation
from tests.laws.registries import CAUSE_NAMES

COUNT_COLUMNS = ("length", "substitutions", "deletions", "insertions", "errors")
COMMANDS = {
    "score": partial(pifa.score, worst=5, confusions=5),
    "analyze": partial(pifa.analyze, factors=["accent", "device"], slices=True),
    "compare": partial(pifa.compare, factors=["accent", "device"], changes=5),
}


@cache
def compute_result(command):
    return COMMANDS[command](generate_results(seed=0))


def select_rows(evidence):
    """Return the scored utterances that match the system, id and levels in `evidence`, a row of any table."""
    filters = {name: evidence.get(name) for name in ("system", "id")}
    for suffix in ("", "_a", "_b"):
        if factor := evidence.get(f"factor{suffix}"):
            filters[factor] = evidence.get(f"level{suffix}")
    conditions = [pl.col(name) == value for name, value in filters.items() if value is not None]
    return compute_result("score").utterances.filter(True, *conditions)


@pytest.mark.parametrize("command", COMMANDS)
def test_counts_in_every_table_equal_the_sums_over_its_rows(command):
    checked_tables = set()
    for name, table in compute_result(command).tables.items():
        is_word_level = {"word", "class", "cause", "said"} & set(table.columns)
        if is_word_level or not {"errors", "length"} <= set(table.columns):
            continue
        columns = [column for column in COUNT_COLUMNS if column in table.columns]
        for row in table.iter_rows(named=True):
            assert select_rows(row).select(columns).sum().row(0) == tuple(row[column] for column in columns), name
            checked_tables.add(name)
    assert checked_tables > {"systems"}


@pytest.mark.parametrize("command", COMMANDS)
def test_causes_sum_to_the_errors_and_match_the_aligned_words(command):
    result = compute_result(command)
    assert set(result.causes["cause"]) == set(CAUSE_NAMES)
    word_counts = result.words.drop_nulls("cause").group_by("system", pl.col("cause").cast(pl.String)).len("errors")
    cause_counts = result.causes.filter(pl.col("errors") > 0).select("system", "cause", "errors")
    assert_tables_equal({"causes": cause_counts}, {"causes": word_counts}, check_row_order=False)
    totals = result.causes.group_by("system").agg(pl.sum("errors"), rate=pl.sum("points"))
    assert_tables_equal({"totals": totals}, {"totals": result.systems.select(totals.columns)}, check_row_order=False)


def test_differences_between_systems_match_their_rates_and_causes():
    result = compute_result("compare")
    rates = dict(result.systems.select("system", "rate").rows())
    assert result.pairs.height == 3
    for system_a, system_b, difference in result.pairs.select("system_a", "system_b", "difference").rows():
        assert difference == pytest.approx(rates[system_a] - rates[system_b])
        assert result.cause_gaps.filter(system_a=system_a, system_b=system_b)["difference"].sum() == pytest.approx(
            difference
        )


@pytest.mark.parametrize("system", SYSTEMS)
def test_first_finding_has_the_rate_and_counts_of_the_systems_table(system):
    result = pifa.score(generate_results(seed=0, speaker_count=6), where={"system": system})
    rate, errors, length = result.systems.select("rate", "errors", "length").row(0)
    for figure in (system, f"{rate:.2%}", f"{errors:,}", f"{length:,}"):
        assert figure in result.findings[0]


@expect_violation("A result has no `evidence` table.")
@pytest.mark.parametrize("command", COMMANDS)
def test_evidence_of_a_finding_selects_its_utterances(command):
    result = compute_result(command)
    assert "evidence" in result.tables
    evidence = result.tables["evidence"]
    assert evidence["finding_index"].is_between(0, len(result.findings) - 1).all()
    level_evidence = evidence.filter(pl.col("cause").is_null()).drop_nulls(["system", "level"])
    for row in level_evidence.iter_rows(named=True):
        assert row["utterances"] == select_rows(row).height


@expect_violation("The exported table of suspect references is truncated to 50 rows.")
def test_exported_table_has_every_suspect_that_a_finding_counts():
    result = pifa.score(generate_results(seed=0, speaker_count=200))
    if result.suspects.height <= 50:
        raise ValueError("The input must have over 50 suspect references.")
    [path] = result.export("tables.md")
    assert set(result.suspects["id"]) <= set(re.findall(r"clip_\d+", path.read_text().replace("\\", "")))


@expect_violation("With one value per cell no test is possible, but a finding reports a negative test.")
def test_untestable_grid_has_no_finding_about_significance():
    cells = generate_grid(seed=0).group_by("train", "test").agg(value=pl.sum("errors") / pl.sum("length"))
    result = pifa.matrix(cells.sort("train", "test"))
    assert not any("never clearly ahead" in finding for finding in result.findings)


@expect_violation("The finding on a contrast with the baseline level does not name the system.")
def test_finding_on_a_baseline_level_names_its_system():
    result = pifa.analyze(generate_results(seed=0), factors="accent", baseline="accent=accent_d")
    findings = [finding for finding in result.findings if "accent_t" in finding]
    assert findings
    assert all(any(system in finding for system in SYSTEMS) for finding in findings)
