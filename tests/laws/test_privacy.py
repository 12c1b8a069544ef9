"""Law 10: with `--no-text`, an output contains only what the user named or a fixed list allows.

A marker is part of every file name, directory, id, column name, label and word, and no output may contain it.
"""

import html
import inspect
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pifa
from pifa.cli import COMMANDS
from pifa.render import CHART_SUFFIXES, EXPORT_SUFFIXES
from tests.helpers import save_audio, write_file
from tests.laws.audio_fixtures import write_experiment, write_manifest
from tests.laws.datasets import SYSTEMS, generate_grid, generate_results
from tests.laws.outputs import extract_text
from tests.laws.registries import METRIC_NAMES
from tests.laws.transcripts import generate_turns, inject_errors, punctuate_turns
from tests.laws.writers import (
    RECORDING_WRITERS,
    WRITER_NAME_BY_FORMAT,
    write_inputs,
    write_lines,
    write_stm,
    write_table,
)

MARKER = "zqxj"


def generate_marked_results():
    """Return results in which `MARKER` is part of every text value, word and optional column name."""
    table = generate_results(seed=0, speaker_count=9).rename({"device": f"{MARKER}_column", "snr": f"{MARKER}_score"})
    return table.with_columns(
        pl.col("id", "speaker", "system", "accent", f"{MARKER}_column").str.replace("^", MARKER),
        pl.col("ref", "hyp").str.replace_all(r"([\w$]+)", f"${{1}}{MARKER}"),
    )


def write_results(table=None):
    table = generate_marked_results() if table is None else table
    return write_table(table, f"{MARKER}_directory/{MARKER}_results.csv")


def write_system_files():
    """Write a reference file, a file for each system, and speaker metadata. Return them as pifa's options."""
    table = generate_marked_results()
    directory = Path(f"{MARKER}_directory")
    system_tables = table.partition_by("system")
    references = system_tables[0].select("id", "speaker", "ref", f"{MARKER}_column")
    return {
        "data": write_table(references, directory / f"{MARKER}_references.csv"),
        # The hypotheses lack one utterance and have an extra one, so that notes cite both ids.
        "hyp": [
            write_table(
                rows.select(pl.col("id").replace(rows["id"][0], f"{MARKER}_extra"), "hyp"),
                directory / f"{rows['system'][0]}.csv",
            )
            for rows in system_tables
        ],
        "meta": write_table(
            table.select("speaker", "accent").unique().sort("speaker"), directory / f"{MARKER}_speakers.csv"
        ),
    }


def run_score(**options):
    return pifa.score(write_results(), worst=3, confusions=5, show=f"{MARKER}clip_0001", **options)


def run_score_with_text_options(**options):
    terms_path = write_lines(f"{MARKER}_terms.txt", [f"Lisbon{MARKER}", f"unused{MARKER}"])
    replacements_path = write_lines(f"{MARKER}_replacements.txt", [f"absent{MARKER} => other{MARKER}"])
    return pifa.score(write_results(), terms=terms_path, replace=replacements_path, **options)


def run_score_with_normalizer_file(**options):
    path = write_file(f"{MARKER}_rules.py", "def normalize(text):\n    return text.lower()\n")
    return pifa.score(write_results(), normalize=f"{path.absolute()}:normalize", **options)


def run_score_with_metric_file(**options):
    path = write_file(f"{MARKER}_metric.py", f"def {MARKER}_count(ref, hyp):\n    return int(ref != hyp), 1\n")
    return pifa.score(write_results(), metric=f"{path}:{MARKER}_count", **options)


def run_score_on_stored_scores(**options):
    path = write_file(f"{MARKER}_rules.py", f"def {MARKER}_normalize(text):\n    return text.lower()\n")
    pifa.score(write_results(), normalize=f"{path}:{MARKER}_normalize", out=f"{MARKER}_scores.csv")
    return pifa.score(f"{MARKER}_scores.csv", **options)


def run_score_with_entity_classes(**options):
    header = "token|speaker|ts|endTs|punctuation|case|tags|wer_tags"
    reference_path = write_lines(f"ref/{MARKER}call.nlp", [header, f"{MARKER}name|{MARKER}person||||UC|[]|['0']"])
    tags_path = write_file(f"tags/{MARKER}call.wer_tag.json", json.dumps({"0": {"entity_type": f"{MARKER}_class"}}))
    hypothesis_path = write_file(f"{MARKER}_vendor/{MARKER}call.txt", f"{MARKER}word")
    return pifa.score(
        reference_path.parent, hyp=hypothesis_path.parent, meta=tags_path.parent, language="en", **options
    )


def run_score_with_languages(**options):
    table = generate_marked_results().with_columns(language=pl.col("accent"))
    return pifa.score(write_results(table), **options)


def run_score_on_test_sets(**options):
    partitions = generate_marked_results().drop("system").unique("id", keep="first").sort("id").partition_by("accent")
    paths = [write_table(rows.drop("accent"), f"{rows['accent'][0]}.csv") for rows in partitions]
    return pifa.score(paths, weights="dataset", **options)


def run_analyze(**options):
    return pifa.analyze(write_results(), slices=True, **options)


def run_analyze_on_wide_table(**options):
    table = generate_marked_results().pivot("system", values="hyp")
    return pifa.analyze(write_results(table), where=f"speaker!={MARKER}person_000", **options)


def run_analyze_classic(**options):
    return pifa.analyze(write_results(), method="classic", **options)


def run_analyze_on_rare_levels(**options):
    """The user names the factors, but each level has only one or two speakers."""
    table = generate_marked_results().with_columns(
        accent=pl.col("speaker") + "_accent",
        team=pl.format(MARKER + "_team_{}", pl.col("speaker").rank("dense") // 2),
    )
    return pifa.analyze(write_results(table), factors=["accent", "team"], slices=True, **options)


def run_analyze_on_measurements(**options):
    table = generate_marked_results().with_columns(pl.col("hyp").str.len_chars().alias(f"{MARKER}_value"))
    return pifa.analyze(write_results(table.drop("ref", "hyp")), column={"value": f"{MARKER}_value"}, **options)


def run_analyze_on_words(**options):
    return pifa.analyze(write_results(), factors=["word_class", "word_frequency"], **options)


def run_analyze_on_speakers(**options):
    return pifa.analyze(write_results(), factors="speaker", **options)


def run_analyze_on_agents(**options):
    """Each level is one agent's name, although the agent's calls have several speakers."""
    agent = pl.format(MARKER + "_agent_{}", pl.col("speaker").rank("dense") % 3)
    speaker = pl.when(pl.int_range(pl.len()) % 2 == 0).then(agent).otherwise("speaker")
    table = generate_marked_results().select("id", "system", "ref", "hyp", agent=agent, speaker=speaker)
    return pifa.analyze(write_results(table), **options)


def run_compare(**options):
    return pifa.compare(**write_system_files(), changes=3, nist=True, **options)


def run_gate(**options):
    return pifa.compare(write_results(), baseline=MARKER + SYSTEMS[0], fail_on_regression=True, **options)


def run_power(**options):
    return pifa.power(write_results(), **options)


def run_design(**options):
    pool = generate_marked_results().filter(system=MARKER + SYSTEMS[0]).drop("system", "hyp", "accent")
    pool = pool.with_columns(band=pl.format("band {}", pl.int_range(pl.len()) % 2))
    output_path = f"{MARKER}_test_set.csv"
    return pifa.design(write_results(pool), factors=["speaker", "band"], per_group=1, out=output_path, **options)


def run_matrix(**options):
    table = generate_grid(seed=0).with_columns(pl.col("id", "speaker", "train", "test").str.replace("^", MARKER))
    return pifa.matrix(write_results(table), advise=True, **options)


def run_stress(**options):
    manifest_path = write_manifest(f"{MARKER}_directory", MARKER)
    Path(f"{MARKER}_directory/{MARKER}audio/{MARKER}clip0.wav").unlink()  # A note cites the missing file.
    script_path = write_file(f"{MARKER}_recognizer.sh", f"#!/bin/sh\necho {MARKER}red\n")
    script_path.chmod(0o755)
    command = f"./{script_path} {{audio}}"
    signal_path = save_audio(f"{MARKER}_signal.wav", np.random.default_rng(0).normal(0, 0.1, 8000))
    impairments = {"impair": ["noise=10", f"reverb={signal_path}"], "noise": signal_path}
    return pifa.stress(manifest_path, command=command, **impairments, out=f"{MARKER}_stress", jobs=1, **options)


def run_experiment_dry_run(**options):
    return run_experiment(dry_run=True, **options)


def run_experiment(**options):
    return pifa.experiment(write_experiment(f"{MARKER}_directory", MARKER), out=f"{MARKER}_run", **options)


SCENARIOS_BY_COMMAND = {
    "score": [
        run_score,
        run_score_with_text_options,
        run_score_with_normalizer_file,
        run_score_with_metric_file,
        run_score_on_stored_scores,
        run_score_with_entity_classes,
        run_score_with_languages,
        run_score_on_test_sets,
    ],
    "analyze": [
        run_analyze,
        run_analyze_on_wide_table,
        run_analyze_classic,
        run_analyze_on_rare_levels,
        run_analyze_on_measurements,
        run_analyze_on_words,
        run_analyze_on_speakers,
        run_analyze_on_agents,
    ],
    "compare": [run_compare, run_gate],
    "power": [run_power],
    "design": [run_design],
    "matrix": [run_matrix],
    "stress": [run_stress],
    "experiment": [run_experiment, run_experiment_dry_run],
}
SCENARIOS = [scenario for scenarios in SCENARIOS_BY_COMMAND.values() for scenario in scenarios]


def find_leaks(paths):
    """Return the context of each occurrence of `MARKER` in the name or the content of one of `paths`."""
    assert paths
    pattern = re.compile(f".{{0,60}}{MARKER}.{{0,30}}", re.IGNORECASE)
    texts_by_name = {path.name: f"{path.name}\n{extract_text(path)}" for path in paths}
    return {name: pattern.findall(text)[:5] for name, text in texts_by_name.items() if MARKER in text.lower()}


def write_exports(result):
    suffixes = [suffix for suffix in EXPORT_SUFFIXES if suffix not in CHART_SUFFIXES or result.charts()]
    return [path for suffix in suffixes for path in result.export(f"export{suffix}")]


@pytest.fixture
def embed_chart_specifications(monkeypatch):
    """Replace each chart by its Vega-Lite specification, which has all its text and, unlike a PNG, is searchable."""

    def format_specification(specification, **_):
        return f"<svg>{html.escape(str(specification))}</svg>"

    monkeypatch.setattr("vl_convert.vegalite_to_svg", format_specification)
    for name in ("vegalite_to_png", "vegalite_to_pdf"):
        monkeypatch.setattr(f"vl_convert.{name}", lambda specification, **_: str(specification).encode())


def test_every_command_with_no_text_has_a_scenario():
    commands = {name for name in COMMANDS if "no_text" in inspect.signature(getattr(pifa, name)).parameters}
    assert commands == set(SCENARIOS_BY_COMMAND)


@pytest.mark.usefixtures("embed_chart_specifications")
def test_marker_is_found_in_every_output_without_no_text():
    result = run_score(report="report.html")
    assert f"{MARKER}clip_0042" not in Path("report.html").read_text()
    assert f"{MARKER}clip_0042" in extract_text("report.html")
    assert {Path(name).suffix for name in find_leaks(write_exports(result))} == set(EXPORT_SUFFIXES)


@pytest.mark.usefixtures("embed_chart_specifications")
@pytest.mark.parametrize("run_scenario", SCENARIOS)
def test_no_text_report_and_exports_contain_no_marker(run_scenario):
    report_path = Path(f"{MARKER}_output/report.html")
    report_path.parent.mkdir()
    result = run_scenario(no_text=True, report=report_path, embed_audio=True)
    assert "data:audio" not in report_path.read_text()
    assert find_leaks([report_path, *write_exports(result)]) == {}


def test_no_text_argument_of_the_export_methods_hides_the_marker():
    result = run_compare()
    result.write_report("report.html", no_text=True)
    paths = [
        Path("report.html"),
        *result.export("export.xlsx", no_text=True),
        *result.export("export.svg", no_text=True),
    ]
    assert find_leaks(paths) == {}


def generate_marked_turns(recording_count):
    return [
        replace(
            turn,
            id=MARKER + turn.id,
            recording=MARKER + turn.recording,
            speaker=MARKER + turn.speaker,
            words=tuple(word._replace(text=MARKER + word.text) for word in turn.words),
        )
        for turn in generate_turns(seed=0, recording_count=recording_count, overlap_depth=2)
    ]


@pytest.mark.parametrize("writer_name", WRITER_NAME_BY_FORMAT.values())
def test_no_text_tables_of_a_format_contain_no_marker(writer_name):
    turns = generate_marked_turns(recording_count=2)
    options = write_inputs(writer_name, "ref", turns, inject_errors(turns, seed=0)[0])
    result = pifa.score(**options, language="en", no_text=True)
    assert find_leaks(result.export("tables.xlsx")) == {}


@pytest.mark.usefixtures("embed_chart_specifications")
@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_no_text_report_of_a_metric_contains_no_marker(metric):
    turns = punctuate_turns(generate_marked_turns(recording_count=1))
    # The name of the only file, which is the recording's id, is the default name of the system.
    [hypothesis_path] = RECORDING_WRITERS["vtt"].write(inject_errors(turns, seed=0)[0], "hyp").iterdir()
    options = {"metric": metric, "language": "en", "no_text": True, "report": "report.html"}
    result = pifa.score(write_stm(turns, f"{MARKER}_ref"), hyp=hypothesis_path, **options)
    assert find_leaks([Path("report.html"), *result.export("tables.xlsx")]) == {}


def test_no_text_shows_named_systems_and_the_common_levels_of_named_factors():
    table = generate_results(seed=0).filter(system=SYSTEMS[0]).drop("system")
    result = pifa.analyze(table.drop("hyp"), hyp={"chosen": table.select("id", "hyp")}, factors="accent", no_text=True)
    levels_path = next(path for path in result.export("tables.csv") if path.stem == "tables-levels")
    assert (
        pl.read_csv(levels_path).select("system", "factor", "level").equals(result.levels["system", "factor", "level"])
    )


@pytest.mark.parametrize("factors", [None, "accent"])
@pytest.mark.parametrize(("speaker_count", "is_disclosed"), [(1, False), (2, False), (3, True)])
def test_no_text_shows_a_listed_level_only_if_three_speakers_have_it(speaker_count, is_disclosed, factors):
    is_irish = pl.col("speaker").rank("dense") <= speaker_count
    table = generate_grid(seed=0).select("speaker", "length", "errors")
    table = table.with_columns(accent=pl.when(is_irish).then(pl.lit("irish")).otherwise(pl.lit("english")))
    [path] = pifa.analyze(table, factors=factors, no_text=True).export("tables.md")
    assert "english" in path.read_text()
    assert ("irish" in path.read_text()) == is_disclosed


def test_command_line_prints_the_key_to_the_labels(run_cli):
    table = generate_marked_results().filter(system=MARKER + SYSTEMS[0]).drop("system")
    path = write_results(table)
    output = run_cli("analyze", path, "--no-text", "--report", "report.html")
    assert output.exit_code == 0
    assert find_leaks([Path("report.html")]) == {}
    assert f"{MARKER}accent_d" in output.stdout
