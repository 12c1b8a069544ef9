"""Parsing of one table in many encodings and dialects, and property-based tests of the parsers."""

import contextlib
import csv
import io
import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import pifa
from tests.helpers import has_warning, write_file

HEADER = ["id", "ref", "hyp", "speaker", "gender", "snr"]
ROWS = [
    ["01", "café, s'il vous plaît", "café si vous plait", "p", "male", "12.5"],
    ["02", 'il a dit "déjà"', "il a dit déjà", "p", "male", "3"],
    ["03", "à très bientôt; ça été", "", "q", "female", "12.5"],
]


def format_delimited(rows=ROWS, header=HEADER, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return buffer.getvalue()


def summarize_analysis(path):
    result = pifa.analyze(path, factors="gender,snr")
    return result.systems.drop("system").rows(), result.levels.select("level", "utterances", "errors").rows()


PLAIN_CSV = format_delimited()
JSONL = "".join(json.dumps(dict(zip(HEADER, row)), ensure_ascii=False) + "\n" for row in ROWS)
FILE_VARIANTS = {
    "bom.csv": PLAIN_CSV.encode("utf-8-sig"),
    "windows.csv": format_delimited(lineterminator="\r\n").encode("cp1252"),
    "mac.csv": format_delimited(lineterminator="\r"),
    "unicode-text.txt": format_delimited(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "european.csv": format_delimited(delimiter=";").replace("12.5", "12,5"),
    "declared.csv": "sep=;\n" + format_delimited(delimiter=";"),
    "tabs.csv": format_delimited(delimiter="\t"),
    "commas.tsv": PLAIN_CSV,
    "all-quoted.csv": format_delimited(quoting=csv.QUOTE_ALL),
    "title.csv": "Results of May,,,,,\n,,,,,\n" + PLAIN_CSV,
    "short-title.csv": "Results of May\n\n" + PLAIN_CSV,
    "empty-rows.csv": PLAIN_CSV.replace("\n", "\n\n") + ",,,,,\n,,,,,\n",
    "empty-column.csv": PLAIN_CSV.replace("\n", ",\n"),
    "header-case.CSV": format_delimited(header=[" ID", "Ref ", "HYP", "Speaker", "gender", "SNR"]),
    "units.csv": PLAIN_CSV.replace("12.5", "12.5 dB").replace(",3\n", ",3dB\n"),
    "no-last-newline.csv": PLAIN_CSV.rstrip(),
    "bom.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.jsonl": JSONL.encode("utf-16"),
}


@pytest.mark.parametrize("file_name", FILE_VARIANTS)
def test_encodings_and_dialects_give_identical_results(file_name):
    assert summarize_analysis(write_file(file_name, FILE_VARIANTS[file_name])) == summarize_analysis(
        write_file("plain.csv", PLAIN_CSV)
    )


def test_plain_csv_has_expected_counts():
    assert summarize_analysis(write_file("plain.csv", PLAIN_CSV))[1] == [
        ("male", 2, 2),
        ("female", 1, 5),
        ("3", 1, 0),
        ("12.5", 2, 7),
    ]


def test_workbook_with_title_offset_and_numeric_cells_equals_csv():
    with xlsxwriter.Workbook("book.xlsx") as workbook:
        workbook.add_worksheet("notes").write(0, 0, "see the next sheet")
        sheet = workbook.add_worksheet("data")
        sheet.write(0, 1, "Results of May")
        for row_index, row in enumerate([HEADER, *([*row[:-1], float(row[-1])] for row in ROWS)]):
            sheet.write_row(2 + 2 * row_index, 1, row)
    assert summarize_analysis("book.xlsx") == summarize_analysis(write_file("plain.csv", PLAIN_CSV))


def test_level_spelling_variants_are_merged_with_a_warning():
    table = pl.DataFrame({"ref": "a", "hyp": "a", "gender": ["Male", "male ", "MALE", "Male", "", "N/A"]})
    result = pifa.analyze(table, factors="gender")
    assert result.levels.select("level", "utterances").rows() == [("Male", 4), ("(missing)", 2)]
    assert has_warning(result, "MALE into Male")


@pytest.mark.parametrize(
    ("values", "expected_message"), [(["1,200", "3,400"], "decimal comma"), (["3 s", "4 ms"], "units")]
)
def test_ambiguous_numbers_are_rejected(values, expected_message):
    with pytest.raises(pifa.PifaError, match=expected_message):
        pifa.analyze(pl.DataFrame({"ref": "a", "hyp": "a", "delay": values}), factors="delay")


TEXT_LISTS = st.lists(st.text("ab1é你 ,;|\"'\t\\{(", max_size=12), min_size=1, max_size=6)


@given(TEXT_LISTS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_well_formed_table_round_trips_every_text(texts, separator, quoting):
    rows = [[f"u{index}", f"x{text}", "y"] for index, text in enumerate(texts)]
    write_file("d.csv", format_delimited(rows, HEADER[:3], delimiter=separator, quoting=quoting))
    assert pifa.score("d.csv").utterances["ref"].to_list() == [row[1].strip() for row in rows]


LINE_FORMATTERS = {
    "hyp.jsonl": lambda utterance_id, text: json.dumps({"id": utterance_id, "hyp": text}),
    "text": lambda utterance_id, text: f"{utterance_id} {text}",
    "hyp.trn": lambda utterance_id, text: f"x{text.replace('{', '')} ({utterance_id})",
    "recogs.txt": lambda utterance_id, text: f"{utterance_id}:\tref=['x']\n{utterance_id}:\thyp={text.split()!r}",
    "hyp.ctm": lambda utterance_id, text: "\n".join(
        f"{utterance_id} 1 {index} 1 {word}" for index, word in enumerate(f"x {text}".split())
    ),
}


@pytest.mark.parametrize("file_name", LINE_FORMATTERS)
@given(TEXT_LISTS)
def test_line_formats_drop_no_row(file_name, texts):
    write_file(
        file_name, "".join(LINE_FORMATTERS[file_name](f"u{index}", text) + "\n" for index, text in enumerate(texts))
    )
    result = pifa.score(pl.DataFrame({"id": [f"u{index}" for index in range(len(texts))], "ref": "a"}), hyp=file_name)
    assert not has_warning(result, "no hypothesis")


SYNTAX_FRAGMENTS = [
    *'\n\n\t ,;|"{}[]():/@-',
    "id",
    "ref",
    "hyp",
    "text",
    "u1",
    "a",
    "1",
    "0.5",
    '"id"',
    '"ref"',
    "null",
    ";;",
    "-->",
]


@pytest.mark.parametrize("file_name", ["d.csv", "d.tsv", "d.txt", "d.json", "d.trn", "d.stm", "d.ctm", "d.srt"])
@given(st.lists(st.sampled_from(SYNTAX_FRAGMENTS), max_size=25).map("".join).map(str.encode) | st.binary(max_size=30))
def test_arbitrary_content_is_scored_or_raises_pifa_error(file_name, content):
    with contextlib.suppress(pifa.PifaError):
        assert pifa.score(write_file(file_name, content), hyp=file_name).utterances.height > 0


def test_workbook_merged_cells_and_time_cells_are_read_as_text():
    with xlsxwriter.Workbook("book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate([["speaker", "ref", "hyp"], ["", "a", "a"], ["", "10:30"]], 1):
            sheet.write_row(row_index, 1, row)
        sheet.merge_range(2, 1, 3, 1, "ann")
        sheet.write_number(3, 3, 10.5 / 24, workbook.add_format({"num_format": "h:mm"}))
    assert pifa.score("book.xlsx").utterances.select("speaker", "errors").rows() == [("ann", 0), ("ann", 0)]
