"""Detection of formats and column roles, rejection of ambiguous inputs, and the options that override both."""

import io
import json
from zipfile import ZipFile

import polars as pl
import pytest
import soundfile

import pifa
from tests.helpers import generate_tone, get_row, get_totals, simulate_counts, write_file, write_tone_manifest

GATE_OPTIONS = ("--baseline", "old", "--fail-on-regression")


def build_wide_table(**columns):
    base_columns = {
        "id": range(40),
        "speaker": list(range(10)) * 4,
        "ref": "turn the lights on",
        "old": "turn the light on",
    }
    return pl.DataFrame(base_columns | {"tuned": "turn the light on"} | columns)


@pytest.mark.parametrize(
    "new_hypotheses", ["you", None, [f"w{chr(97 + index % 26)}{chr(97 + index // 26)}" for index in range(40)]]
)
def test_column_of_degenerate_hypotheses_is_detected_as_a_system(run_cli, new_hypotheses):
    build_wide_table(new=new_hypotheses).write_csv("d.csv")
    assert run_cli("compare", "d.csv", *GATE_OPTIONS).exit_code == 1


def test_gate_rejects_a_column_ambiguous_between_system_and_metadata(run_cli):
    build_wide_table(new=["you", "bye"] * 20).write_csv("d.csv")
    assert "Took new for facts" in run_cli("compare", "d.csv", *GATE_OPTIONS).stderr
    assert run_cli("compare", "d.csv", "--factors", "new", *GATE_OPTIONS).exit_code == 0
    assert run_cli("compare", "d.csv", "--column", "hyp=old,new", *GATE_OPTIONS).exit_code == 1


def test_factor_with_a_large_effect_is_not_excluded():
    table = simulate_counts().select("speaker", "accent", length=20, errors=pl.col("errors").clip(0, 5))
    table = table.with_columns(pl.col("errors") + 12 * (pl.col("accent") == "accent1"))
    assert pifa.analyze(table).factors.select("factor", "significant").rows() == [("accent", True)]


def test_metadata_is_not_joined_on_row_numbers():
    table = pl.DataFrame({"speaker": [1, 1, 2, 2], "ref": "a", "hyp": "a"})
    metadata_path = write_file("roster.csv", "id,gender\n1,f\n2,m\n3,f\n4,m\n")
    assert pifa.score(table, meta=metadata_path).utterances["gender"].to_list() == ["f", "f", "m", "m"]
    with pytest.raises(pifa.PifaError, match="the data has none"):
        pifa.score(table.drop("speaker"), meta=metadata_path)


@pytest.mark.parametrize("columns", [["ref=said", "hyp=said"], ["ref.csv:ref=said", "new:hyp=said"]])
def test_reference_and_hypothesis_columns_can_share_a_name(columns):
    write_file("ref.csv", "id,said\na,one two\nb,go on\n")
    write_file("new.csv", "id,said\na,one two\nb,go off\n")
    assert pifa.score("ref.csv", hyp="new=new.csv", column=columns).systems.select("errors", "length").rows() == [
        (1, 4)
    ]


@pytest.mark.parametrize(
    ("files", "arguments", "expected"),
    [
        ({"d.csv": "ref,hyp\nyears,seconds\ngo on,go on\n"}, ["d.csv"], (1, 3)),
        ({"d.csv": "id,ref,hyp,snr\n,,,dB\n1,a b,a,5\n2,c,c,9\n"}, ["d.csv"], (1, 3)),
        ({"d.csv": "ref,hyp,snr\na b,a b,5\ntotal,,9\n"}, ["d.csv"], (1, 3)),
        ({"d.csv": "id,ref,hyp,snr\n1,a b,a,5\n2,c,c,9\nTotal,,,14\n"}, ["d.csv"], (1, 3)),
        ({"a.txt": "u1 x y\n", "whisper_background.txt": "u1 x\n"}, ["a.txt", "whisper_background.txt"], (1, 2)),
        ({"a.txt": "u1 x\n", "GroundTruth.txt": "u1 x y\n"}, ["a.txt", "GroundTruth.txt"], (1, 2)),
        ({"d.txt": "reference\thypA\tvotesA\nthe car\tthe bar\t3\na van\ta van\t5\n"}, ["d.txt"], (1, 4)),
        ({"r.txt": "1 red car\n2 blue van\n", "h.txt": "2 blue van\n1 red bar\n"}, ["r.txt", "h.txt"], (1, 4)),
        ({"r.txt": "2 eggs\n2 cups\n", "h.txt": "3 eggs\n2 cups\n"}, ["r.txt", "h.txt"], (1, 4)),
        ({"r.txt": "red car\nblue van\n", "h.txt": "red bar\nblue van\n"}, ["r.txt", "h.txt"], (1, 4)),
        ({"r.csv": "id,text\nann,a b\nbob,c\n", "h.txt": "bob c\nann a\n"}, ["r.csv", "h.txt"], (1, 3)),
        ({"r.trn": "A <space> B (s-1)\n", "h.trn": "A B (s-1)\n"}, ["r.trn", "h.trn"], (1, 3)),
        (
            {"r.csv": "id,ref\n/x/a/1.wav,a\n/x/b/1.wav,b\n", "h.csv": "id,hyp\nb/1,b\na/1,x\n"},
            ["r.csv", "h.csv"],
            (1, 2),
        ),
        ({"d.csv": "id,ref,hyp\n1,\x1b[31ma b\x1b[0m,a\n"}, ["d.csv"], (1, 2)),
    ],
)
def test_common_layouts_are_detected_without_options(files, arguments, expected):
    for file_name, content in files.items():
        write_file(file_name, content)
    result = pifa.score(arguments)
    assert get_totals(result) == expected
    assert "encoding-guessed" not in result.notes["code"]


@pytest.mark.parametrize(
    ("ref", "hyp", "expected_keyed_totals", "expected_line_totals"),
    [
        ("utta red car\nuttb blue van\n", "utta red bar\nuttb glue van\n", (2, 4), (2, 6)),
        ("2 eggs\n3 cups\n5 pies\n", "3 eggs\n2 cups\n5 pies\n", (2, 3), (2, 6)),
    ],
)
def test_ambiguous_leading_tokens_require_the_format_option(ref, hyp, expected_keyed_totals, expected_line_totals):
    files = write_file("ref.txt", ref), write_file("hyp.txt", hyp)
    with pytest.raises(pifa.PifaError, match="--format"):
        pifa.score(files)
    assert get_totals(pifa.score(files, format="keyed")) == expected_keyed_totals
    assert get_totals(pifa.score(files, format=["ref.txt=lines", "hyp.txt=lines"])) == expected_line_totals


@pytest.mark.parametrize(
    ("files", "hyp", "expected_message"),
    [
        ({"d.csv": "id,text,target\na,good day,guten tag\n"}, "a,good day\n", "'text' or 'target'"),
        ({"d.csv": "id,ref\nann/1.wav,a\nann/2.wav,b\n"}, "bob/1.wav,a\nbob/2.wav,b\n", "no ids in common"),
        ({"ann.csv": "id,ref\n1,a\n", "bob.csv": "id,ref\n1,b\n"}, "1,a\n", "ref and ref2"),
    ],
)
def test_ambiguous_inputs_are_rejected(files, hyp, expected_message):
    with pytest.raises(pifa.PifaError, match=expected_message):
        pifa.score([write_file(*file) for file in files.items()], hyp=write_file("hyp.csv", f"id,hyp\n{hyp}"))


def test_datasets_with_identical_ids_are_paired_by_file_name():
    refs = write_file("clean.ref.csv", "id,ref\n1,a\n"), write_file("noisy.ref.csv", "id,ref\n1,b\n")
    hyps = write_file("out/noisy.csv", "id,hyp\n1,a\n"), write_file("out/clean.csv", "id,hyp\n1,b\n")
    assert get_totals(pifa.score(refs, hyp=hyps)) == (2, 2)


@pytest.mark.parametrize("labels", [["1.1", "1.10", "1.2"], ["007", "012", "100"]])
def test_numeric_looking_labels_remain_strings(labels):
    pl.DataFrame({"ref": "a", "hyp": "a", "board": labels}).write_csv("d.csv")
    assert sorted(pifa.analyze("d.csv", factors="board").levels["level"]) == labels
    assert pifa.score("d.csv").utterances["board"].to_list() == labels


def test_merged_ods_cells_fill_their_rows():
    def format_cell(text, row_span=1):
        return (
            f'<t:table-cell o:value-type="string" t:number-rows-spanned="{row_span}"><x:p>{text}</x:p></t:table-cell>'
        )

    rows = [
        format_cell("speaker") + format_cell("ref") + format_cell("hyp"),
        format_cell("ann", 2) + format_cell("a") * 2,
        "<t:covered-table-cell/>" + format_cell("b") * 2,
    ]
    namespaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"' for prefix in ("office", "table", "text")
    )
    sheet = "".join(f"<t:table-row>{row_xml}</t:table-row>" for row_xml in rows)
    content = f'<o:document-content {namespaces}><o:body><o:spreadsheet><t:table t:name="S">{sheet}</t:table></o:spreadsheet></o:body></o:document-content>'  # noqa: E501
    for abbreviation, prefix in (("o", "office"), ("t", "table"), ("x", "text")):
        content = (
            content.replace(f"<{abbreviation}:", f"<{prefix}:")
            .replace(f"</{abbreviation}:", f"</{prefix}:")
            .replace(f" {abbreviation}:", f" {prefix}:")
        )
    with ZipFile("d.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    assert pifa.score("d.ods").utterances["speaker"].to_list() == ["ann", "ann"]


def test_fleurs_tsv_is_parsed():
    write_file(
        "test.tsv",
        '16\t3.wav\tThe "cat".\tthe cat\tt h e |\t16000\tFEMALE\n16\t7.wav\tThe "cat".\tthe cat\tt\t8000\tMALE\n',
    )
    result = pifa.score("test.tsv", hyp=write_file("hyp.tsv", "path\ttext\n7.wav\tthe\n3.wav\tthe cat\n"))
    assert result.utterances.select("prompt", "duration", "errors").rows() == [("16", 1, 0), ("16", 0.5, 1)]


def test_padded_lhotse_cut_retains_text_and_audio():
    recording = {"sources": [{"type": "file", "channels": [0], "source": "/r.wav"}]}
    cut = {
        "id": "inner",
        "start": 4,
        "recording": recording,
        "supervisions": [{"start": 1, "duration": 2, "text": "a b"}],
    }
    tracks = [{"cut": cut, "type": "MonoCut"}, {"cut": {"duration": 1}, "type": "PaddingCut", "offset": 3}]
    write_file("cuts.jsonl", json.dumps({"id": "u1", "tracks": tracks, "type": "MixedCut"}))
    result = pifa.score("cuts.jsonl", hyp=write_file("hyp.txt", "u1 a\n"))
    assert result.utterances.select("errors", "length", "audio", "offset").rows() == [(1, 2, "/r.wav", 5)]


@pytest.mark.parametrize("path", [None, "x.wav"])
def test_audio_embedded_in_parquet_is_decoded(path):
    soundfile.write(buffer := io.BytesIO(), generate_tone(300, 0.5), 16000, format="WAV")
    audio = pl.Series(
        [{"bytes": buffer.getvalue(), "path": path}], dtype=pl.Struct({"bytes": pl.Binary, "path": pl.String})
    )
    pl.DataFrame({"audio": audio, "text": "a b", "hyp": "a"}).write_parquet("d.parquet")
    assert get_totals(pifa.score("d.parquet")) == (1, 2)
    assert pifa.measure("d.parquet", properties="duration").manifest["duration"].to_list() == [0.5]
    assert (
        pifa.transcribe("d.parquet", model=lambda file: str(soundfile.info(file).frames)).manifest["hyp"][0] == "8000"
    )


def test_output_preserves_input_column_names():
    table = pl.read_csv(write_tone_manifest()).rename({"ref": "sentence", "audio": "path", "speaker": "client_id"})
    table.with_columns(truth=12.5).write_csv("d.csv")
    pifa.measure("d.csv", properties="level", out="out/m.csv")
    output_table = pl.read_csv("out/m.csv")
    assert set(output_table.columns) == {*table.columns, "truth", "level"}
    assert (output_table["truth"][0], output_table["path"][0]) == (12.5, "../clips/u0.wav")


def test_read_plan_is_reported_and_format_overrides_are_validated(run_cli):
    write_file("d.csv", "id,sentence,client_id\n1,a b,p\n")
    arguments = "d.csv", "--hyp", write_file("h.csv", "id,heard\n1,a\n"), "--column", "h.csv:hyp=heard"
    inputs = pl.DataFrame(run_cli("score", *arguments, "--json").json()["inputs"])
    assert get_row(inputs, role="ref") == {
        "file": "d.csv",
        "format": "table",
        "role": "ref",
        "column": "sentence",
        "guessed": True,
    }
    assert not get_row(inputs, role="hyp")["guessed"]
    assert "In d.csv, took 'client_id' for speaker and 'sentence' for ref" in run_cli("score", *arguments).stdout
    assert "not one of the inputs" in run_cli("score", *arguments, "--format", "x.csv=table").stderr
    assert "'tabel' is not known" in run_cli("score", *arguments, "--format", "tabel").stderr
