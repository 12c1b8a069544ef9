"""Comparisons with published results, and with the outputs of sclite, SAS and NIST, on public data."""

import json
import re

import polars as pl
import pytest

import pifa
from benchmarks.shared import (
    ARTIE_PATH,
    ARTIE_SYSTEM_PATHS,
    DATA_DIRECTORY,
    EDACC_SYSTEM_PATHS,
    PAPERS_DIRECTORY,
    get_librispeech_path,
)
from tests.helpers import get_row, get_totals, has_warning, requires_shared_data, write_file

pytestmark = requires_shared_data
EDIT_COLUMNS = ("substitutions", "deletions", "insertions")


@pytest.mark.parametrize(("subset", "expected_edits"), [("clean", (1501, 225, 195)), ("other", (3903, 563, 563))])
def test_librispeech_edit_counts_match_published_values(subset, expected_edits):
    assert (
        get_totals(pifa.score(get_librispeech_path(subset), hyp=get_librispeech_path(subset, "b1")), *EDIT_COLUMNS)
        == expected_edits
    )


def test_librispeech_is_read_as_three_systems_on_two_datasets():
    directory = DATA_DIRECTORY / "librispeech-rnnt"
    result = pifa.analyze(
        sorted(directory.glob("ref/*")),
        hyp=sorted(directory.glob("hyp/*")),
        meta=directory / "SPEAKERS.TXT",
        factors="dataset,sex",
    )
    assert result.systems.select("utterances", "speakers").rows() == [(5559, 73)] * 3
    assert result.factors.filter(factor="dataset")["significant"].all()


def test_aishell_cer_matches_published_value():
    directory = DATA_DIRECTORY / "aishell-fastcorrect"
    write_file("hyp.txt", re.sub(r"\|\|\|\|.*", "", (directory / "valid.zh_CN").read_text("utf-8")))
    result = pifa.score(directory / "valid.zh_CN_tgt", hyp="hyp.txt")
    assert "CER 2.95%" in str(result)
    assert get_totals(result) == (6400, 216_758)


def test_artie_rates_match_published_values(run_cli):
    systems = [f"{name}={ARTIE_SYSTEM_PATHS[f'{name}/en-US']}" for name in ("google", "amazon")]
    result = run_cli(
        "analyze", ARTIE_PATH, "--hyp", systems[0], "--hyp", systems[1], "--factors", "accent,gender,age", "--json"
    )
    assert [system["rate"] for system in result.json()["systems"]] == pytest.approx([0.2552, 0.2483], abs=0.005)
    levels = pl.DataFrame(result.json()["levels"], infer_schema_length=None)
    for level, expected_rate in {"us": 0.1858, "indian": 0.3487, "england": 0.2218, "female": 0.2836}.items():
        assert get_row(levels, system="amazon", level=level)["raw"] == pytest.approx(expected_rate, abs=0.005)


def test_every_artie_file_is_read_and_output_fits_100_columns():
    hypothesis_paths = sorted((ARTIE_PATH.parent / "predictions").rglob("*.tsv"))
    assert pifa.score(ARTIE_PATH, hyp=hypothesis_paths).systems["rate"].is_between(0.2, 0.65).to_list() == [True] * len(
        hypothesis_paths
    )
    text = str(pifa.analyze(ARTIE_PATH, hyp=ARTIE_SYSTEM_PATHS, factors="accent,gender,age"))
    assert max(map(len, text.splitlines())) <= 100


def test_indian_english_model_reverses_the_accent_effect():
    result = pifa.compare(
        ARTIE_PATH, hyp={name: ARTIE_SYSTEM_PATHS[f"google/{name}"] for name in ("en-US", "en-IN")}, factors="accent"
    )
    assert result.robustness["significant"].to_list() == [True]
    means = {
        name: {level["level"]: level["mean"] for level in result.levels.filter(system=name).to_dicts()}
        for name in ("en-US", "en-IN")
    }
    assert means["en-US"]["indian"] > means["en-US"]["us"]
    assert means["en-IN"]["indian"] < means["en-IN"]["us"]


def test_edacc_has_five_named_systems_and_runaways():
    result = pifa.analyze(list(EDACC_SYSTEM_PATHS.values()), factors="accent")
    assert result.systems["system"].to_list() == list(EDACC_SYSTEM_PATHS)
    assert has_warning(result, "whisper-small")
    assert result.runaways.filter(system="whisper-small").height > 10


def test_edacc_rates_with_english_normalizer_match_published_values():
    accents = list(json.loads((DATA_DIRECTORY / "edacc-systems/groups.json").read_text())["groups"])
    result = pifa.score(list(EDACC_SYSTEM_PATHS.values()), normalize="english", where={"accent": accents})
    assert result.systems["rate"].to_list() == pytest.approx([0.2134, 0.2676, 0.1517, 0.1992, 0.8026], abs=0.002)


@pytest.mark.parametrize(
    ("language", "expected_rates"),
    [("en", (14.34, 4.72, 12.70, 12.52)), ("ar", (14.98, 8.30, 7.29, 19.64)), ("ml", (47.79, 37.76, 58.28, 37.53))],
)
def test_arabic_malayalam_and_english_rates_match_published_values(language, expected_rates):
    result = pifa.score(sorted(DATA_DIRECTORY.glob(f"multiscript-4systems/*/{language}/*.txt")), normalize="arabic")
    assert (100 * result.systems["rate"]).to_list() == pytest.approx(expected_rates, abs=1)


@pytest.mark.parametrize(
    ("ref", "hyp", "uses_markup", "expected_length", "expected_errors"),
    [
        ("csrnab.ref", "csrnab.hyp", False, 1406, 169),
        ("tests.ref", "tests.hyp", False, 266, 79 + 48 + 40),
        ("tests.ref", "tests.hyp", True, 266, 75 + 13 + 33),
        ("lvc_ref.stm", "lvc_hyp.ctm", False, 1779, 937),
        ("lvc_refe.stm", "lvc_hyp.ctm", False, 1672, 503 + 212 + 165),
        ("stm2ctm_missing.ref.stm", "stm2ctm_missing.hyp.ctm", False, 162, 58 + 21 + 18),
        ("stm2ctm_missing.ref.stm", "stm2ctm_missing.hyp-missfile1.ctm", False, 162, 49 + 47 + 11),
    ],
)
def test_counts_equal_sclite(ref, hyp, uses_markup, expected_length, expected_errors):
    directory = DATA_DIRECTORY / "sctk-formats"
    options = {"no_fragments": not uses_markup, "no_optional_words": not uses_markup}
    assert get_totals(pifa.score(directory / ref, hyp=directory / hyp, normalize="lower", **options)) == (
        expected_errors,
        expected_length,
    )


def test_ctm_recording_missing_from_stm_is_rejected():
    with pytest.raises(pifa.PifaError, match="the references do not have"):
        pifa.score(
            DATA_DIRECTORY / "sctk-formats/stm2ctm_missing.ref.stm",
            hyp=DATA_DIRECTORY / "sctk-formats/stm2ctm_missing.hyp-extra.ctm",
        )


TABLE_4 = {
    ("sys1", "accent"): (False, "A A", (0.33222, 0.36465)),
    ("sys1", "snr"): (True, "A A B", (0.42037, 0.36281, 0.24591)),
    ("sys1", "rate"): (True, "A A B", (0.37708, 0.37184, 0.28017)),
    ("sys2", "accent"): (True, "B A", (0.33766, 0.40480)),
    ("sys2", "snr"): (True, "A B C", (0.44418, 0.36170, 0.27424)),
    ("sys2", "rate"): (True, "AB A B", (0.36709, 0.40086, 0.31217)),
    ("sys3", "accent"): (False, "A A", (0.26047, 0.22824)),
    ("sys3", "snr"): (True, "A A B", (0.29819, 0.28947, 0.16151)),
    ("sys3", "rate"): (True, "A A B", (0.29569, 0.26798, 0.18552)),
}


def test_classic_method_reproduces_table_4():
    result = pifa.analyze(PAPERS_DIRECTORY / "table4-constructed.csv", factors="accent,snr,rate")
    for (system, factor), (is_significant, expected_letters, expected_means) in TABLE_4.items():
        factor_row = get_row(result.factors, system=system, factor=factor)
        levels = result.levels.filter(system=system, factor=factor)
        assert (factor_row["significant"], " ".join(levels["letters"])) == (is_significant, expected_letters)
        assert levels["mean"].to_list() == pytest.approx(expected_means, abs=2e-5)
        assert factor_row["range"] == pytest.approx(max(expected_means) - min(expected_means), abs=2e-5)
    assert result.factors.filter(system="sys1").sort("rank")["factor"].to_list() == ["snr", "rate", "accent"]


def test_anova_and_letters_equal_sas_glm():
    result = pifa.analyze(DATA_DIRECTORY / "sas-glm/keppel_wickens_6_1.csv", column="value=score", factors="a")
    assert result.anova["ss"].to_list() == pytest.approx([264.92, 571.0])
    assert result.levels["letters"].to_list() == ["A", "BC", "C", "BC", "AB"]
    result = pifa.analyze(DATA_DIRECTORY / "sas-glm/kutner_drug_disease.csv", column="value=y", factors="drug:disease")
    assert result.anova["ss"].to_list() == pytest.approx([2997.471860, 415.873046, 707.266259, 5080.816667])


@pytest.mark.parametrize("dataset", ["SiRstv", "AtmWtAg", *(f"SmLs0{n}" for n in range(1, 10))])
def test_f_statistic_equals_nist_certified_value(dataset):
    lines = (DATA_DIRECTORY / f"nist-anova/{dataset}.dat").read_text().splitlines()
    expected = float(next(line for line in lines if line.startswith("Between")).split()[-1])
    table = pl.DataFrame([line.split() for line in lines[60:] if line.strip()], schema=["a", "value"], orient="row")
    statistic = pifa.analyze(table, factors="a").factors["statistic"][0]
    assert statistic == pytest.approx(expected, rel=1e-4 if dataset >= "SmLs07" else 1e-9)


@pytest.mark.parametrize(
    ("name", "expected_sums"),
    [
        ("noise-kind", (0.067935, 0.008121, 0.199154)),
        ("snr", (0.008941, 0.120407, 0.051936)),
        ("snr-distributions", (0.001940, 0.003074, 0.000594)),
    ],
)
def test_train_by_test_sums_of_squares_match_expected_values(name, expected_sums):
    terms = pifa.matrix(PAPERS_DIRECTORY / f"{name}.csv").terms
    assert terms["ss"].to_list() == pytest.approx(expected_sums, abs=1e-6)
    assert terms["p"].null_count() == 3


def test_advice_predicts_published_blend_rates():
    cells = pifa.matrix(
        [PAPERS_DIRECTORY / "noise-kind.csv", PAPERS_DIRECTORY / "noise-blends.csv"], advise=True
    ).predictions
    assert cells.height == 36
    assert (cells["rate"] - cells["predicted"]).abs().mean() < 0.03
