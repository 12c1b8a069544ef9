import re
from zipfile import ZipFile

import jiwer
import polars as pl
import pytest
from rich.cells import cell_len

import pifa
from tests.helpers import DEMO_PATH, get_row, get_totals, has_warning, write_file


def score_texts(refs, hyps, **options):
    refs, hyps = ([texts] if isinstance(texts, str) else texts for texts in (refs, hyps))
    return pifa.score(pl.DataFrame({"ref": refs, "hyp": hyps}), **options)


@pytest.mark.parametrize(
    ("ref", "hyp", "expected_errors", "expected_length"),
    [
        (["a b", ""], ["a b", "x"], 1, 2),
        ("a\tb", "a b", 0, 2),
        ("a\u00a0b", "a b", 0, 2),
        ("caf\u00e9", "cafe\u0301", 0, 1),
        ("ÉCOLE ДОМ", "école дом", 0, 2),
        ("it’s", "it's", 0, 1),
        ("its", "it's", 1, 1),
        ("she said 'go home' twice", "she said go home twice", 0, 5),
        ("<unk> go", "go", 0, 1),
        ("[noise] go", "go", 0, 1),
        ("x < 3 and y > 2", "x < 3 and y > 2", 0, 7),
        ("3.5 or 35", "35 or 3.5", 2, 3),
        ("Hello, world!", "hello world", 0, 2),
        ("ＡＢＣ", "abc", 0, 1),
        ("ΟΔΟΣ İyi", "οδος iyi", 0, 2),
        ("你好世界", "你好世间", 1, 4),
        ("你 好 世 界", "你好世间。", 1, 4),
        ("我用 iphone 拍照", "我用 ipad 拍照", 1, 5),
        ("čaša", "čaše", 1, 1),
        ("किताब", "कातिब", 1, 1),
        ("i { um / uh / @ } go", "i um uh go", 1, 5),
        ("a", "w x y z", 4, 1),
    ],
)
def test_default_scoring_gives_expected_counts(ref, hyp, expected_errors, expected_length):
    assert get_totals(score_texts(ref, hyp)) == (expected_errors, expected_length)


def test_rate_is_pooled_and_not_clipped():
    nine_words = "a b c d e f g h i"
    assert get_totals(score_texts(["x", nine_words], ["y", nine_words]), "rate") == (0.1,)
    assert get_totals(score_texts("a", "x y z"), "rate") == (3.0,)


@pytest.mark.parametrize(("ref", "expected_unit"), [("a b", "word"), ("你好 <unk>", "char"), ("你好 ok", "mixed")])
def test_unit_is_inferred_from_the_script(ref, expected_unit):
    assert f"unit: {expected_unit}" in score_texts(ref, ref).signature


@pytest.mark.parametrize(
    ("options", "ref", "hyp", "basic_errors", "expected_errors"),
    [
        ({"normalize": "english"}, "twenty five colours", "25 colors", 3, 0),
        ({"normalize": "arabic"}, "كَتَبَ الوَلَدُ", "كتب الولد", 2, 0),
        ({"normalize": "simplified"}, "語音識別", "语音识别", 3, 0),
        ({"normalize": "none"}, "Go!", "go", 0, 1),
        ({"normalize": ["basic", lambda text: text.replace("z", "s")]}, "realize", "realise", 1, 0),
        ({"merge_compounds": True}, "a white paper on websites", "a whitepaper on web sites", 4, 0),
        ({"replace": {"OK": "okay", "um": ""}}, "um ok ok broke", "okay okay broke", 3, 0),
        ({"unit": "char"}, "kitten", "sitting", 1, 3),
    ],
)
def test_scoring_options_change_error_counts(options, ref, hyp, basic_errors, expected_errors):
    assert get_totals(score_texts(ref, hyp, normalize="basic"), "errors") == (basic_errors,)
    assert get_totals(score_texts(ref, hyp, **options), "errors") == (expected_errors,)


def test_replacements_and_normalizers_are_loaded_from_files():
    write_file("same.txt", "# spellings\ngonna => going to\n")
    write_file("mine.py", "def clean(text):\n    return text.replace('x', '')\n")
    assert get_totals(score_texts("gonna gox", "going to go", replace="same.txt", normalize="basic,mine.py:clean")) == (
        0,
        3,
    )


@pytest.mark.parametrize(
    ("ref", "hyp"), [("twenty five men", "25 men"), ("語音識別", "语音识别"), ("كَتَبَ الوَلَدُ", "كتب الولد")]
)
def test_convention_mismatch_warning_suggests_normalize_auto(ref, hyp):
    assert has_warning(score_texts(ref, hyp, normalize="basic"), "--normalize auto")


def test_recognition_errors_do_not_trigger_the_convention_warning():
    assert not has_warning(score_texts("take 2 left turns now", "make 2 lift tons how"), "convention")


def test_terms_count_only_listed_words():
    write_file("terms.txt", "New York\nparacetamol\n")
    result = score_texts(
        ["fly to new york", "take it now"], ["try do new work", "take it now paracetamol"], terms="terms.txt"
    )
    assert get_totals(result, "length", "substitutions", "insertions") == (2, 1, 1)


def test_reference_with_fewest_errors_is_selected():
    assert get_totals(pifa.score(pl.DataFrame({"ref": ["a b c"], "ref2": ["a x"], "hyp": ["a x"]}))) == (0, 2)


def test_rate_equals_jiwer():
    refs, hyps = ["the cat sat on the mat", "a b c d", "one"], ["cat sat on a hat today", "b c d e", ""]
    assert get_totals(score_texts(refs, hyps), "rate")[0] == pytest.approx(jiwer.wer(refs, hyps))


def test_worst_utterance_and_confusion_counts_are_reported():
    result = score_texts(["a b c", "a b", "a"], ["a x", "a x z z", "a"], worst=1)
    assert result.alignments["id"].to_list() == ["2"]
    assert get_row(result.confusions, kind="insertion", hyp="z")["count"] >= 1
    assert result.confusions["count"].sum() == get_totals(result)[0]


@pytest.mark.parametrize(
    ("ref", "hyp"),
    [("我用 iphone 拍照", "我 ipad 拍照"), ("שלום עולם יפה", "שלום עולמות יפה"), ("ذهب الولد", "ذهب ولد")],
)
def test_edit_markers_align_with_their_words(ref, hyp):
    lines = str(score_texts(ref, hyp, show="1")).splitlines()
    ref_line_index = next(index for index, line in enumerate(lines) if line.startswith("REF"))
    ref_line, hyp_line, marker_line = lines[ref_line_index : ref_line_index + 3]

    def get_word_offsets(line):
        return [cell_len(line[: word.start()]) for word in re.finditer(r"\S+", line)]

    assert get_word_offsets(ref_line) == get_word_offsets(hyp_line)
    assert get_word_offsets(marker_line) and set(get_word_offsets(marker_line)) <= set(get_word_offsets(ref_line)[2:])
    # Each right-to-left word is wrapped in U+200E marks, so that a terminal preserves the column order.
    assert all(word[0] == word[-1] == "\u200e" for word in ref_line.split() if re.search("[\u0590-\u06ff]", word))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("a " * 200_001, "the limit is 200,000"), ("a" * 2_000_001, "characters")],
    ids=str.__len__,
)
def test_oversized_texts_are_rejected(text, expected_message):
    with pytest.raises(pifa.PifaError, match=expected_message):
        score_texts(text, "a")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_saved_scores_round_trip(suffix):
    pifa.score(DEMO_PATH, out=f"scores.{suffix}")
    for command in (pifa.analyze, pifa.compare):
        original, reloaded = (command(data, factors="accent,snr") for data in (DEMO_PATH, f"scores.{suffix}"))
        assert reloaded.signature == original.signature
        assert all(table.equals(reloaded.tables[name]) for name, table in original.tables.items() if name != "inputs")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_spreadsheet_formulas_are_escaped_on_output(suffix):
    texts = ["=1+1", "{=A1}", "@sum(1)", "-a", "'=kept"]
    score_texts(texts, texts, out=f"out.{suffix}")
    if suffix == "xlsx":
        assert b"<f" not in ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    else:
        assert not pl.read_csv("out.csv")["ref"].str.contains("^[=@+-]").any()
    assert pifa.score(f"out.{suffix}").utterances["ref"].to_list() == texts


def test_input_file_is_not_overwritten():
    path = write_file("data.csv", "ref,hyp\na,b\n")
    with pytest.raises(pifa.PifaError, match="one of the inputs"):
        pifa.score(path, out="./data.csv")
    assert path.read_text() == "ref,hyp\na,b\n"


def test_signature_changes_with_scoring_options():
    def compute_signature(**options):
        return pifa.score({"ref": ["a"], "hyp": ["b"]}, **options).signature

    def make_replacer(substring):
        return lambda text: text.replace(substring, "x")

    write_file("one/f.py", "OLD = 'a'\ndef f(text):\n    return text.replace(OLD, '')\n")
    write_file("two/f.py", "OLD = 'b'\ndef f(text):\n    return text.replace(OLD, '')\n")
    option_sets = [{"replace": {"a": "b"}}, {"replace": {"a": "c"}}, {"terms": ["a"]}, {"terms": ["b"]}]
    option_sets += [
        {"normalize": normalizer} for normalizer in (make_replacer("a"), make_replacer("b"), "one/f.py:f", "two/f.py:f")
    ]
    assert len({compute_signature(**options) for options in option_sets}) == len(option_sets)
    assert compute_signature(normalize=make_replacer("a")) == compute_signature(normalize=make_replacer("a"))
