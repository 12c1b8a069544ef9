"""Behaviour that must not change with the interpreter or with a library's release."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pifa
from benchmarks.shared import EDACC_SYSTEM_PATHS
from pifa.audio.tempo import change_tempo
from pifa.io.parsing.nesting import MAX_NESTING, check_json_nesting, check_toml_nesting
from pifa.io.parsing.text_file import TextFile
from pifa.text.english import normalize_english_texts
from pifa.text.english_spellings import load_american_spellings
from pifa.text.languages import Language, Languages
from tests.helpers import DEMO_PATH, generate_tone, get_totals, require_extra, requires_shared_data, write_file


def test_english_normalizer_expands_contractions_as_whisper_does():
    references = ["the weather is fine", "my brother is here", "the meeting is over"]
    hypotheses = ["The weather's fine", "My brother's here", "The meeting's over"]
    assert get_totals(pifa.score({"ref": references, "hyp": hypotheses}, normalize="english")) == (0, 12)


@require_extra("asr")
@pytest.mark.parametrize(
    "paths",
    [[DEMO_PATH], pytest.param(list(EDACC_SYSTEM_PATHS.values()), marks=requires_shared_data)],
    ids=["demo", "edacc"],
)
def test_english_normalizer_equals_transformers_on_every_utterance(paths):
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    utterances = pifa.score(paths, normalize="none").utterances
    texts = pl.concat([utterances["ref"], utterances["hyp"]]).unique().to_list()
    # transformers takes the table of spellings from a model's files, in which one entry ends in a tag.
    reference_normalizer = EnglishTextNormalizer(load_american_spellings() | {"archaeology": "archeology</span>"})
    differences = [
        (text, normalized)
        for text, normalized in zip(texts, normalize_english_texts(texts))
        if normalized.split() != reference_normalizer(text).split()
    ]
    assert differences == []


def format_nested_array(depth):
    return "[" * depth + "1" + "]" * depth


@pytest.mark.parametrize("recursion_limit", [300, 1_000_000])
@pytest.mark.parametrize("depth", [MAX_NESTING, 1_000_000])
def test_nesting_limit_ignores_the_recursion_limit(run_cli, recursion_limit, depth):
    path = write_file("g.jsonl", f'{{"train": "a", "test": "a", "value": 0.1, "x": {format_nested_array(depth)}}}\n')
    original_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(recursion_limit)
    try:
        result = run_cli("matrix", path)
    finally:
        sys.setrecursionlimit(original_limit)
    assert result.exit_code == 2
    assert "the limit on nesting is 50" in result.stderr


@given(st.text('[]{}"\\ a'), st.integers(MAX_NESTING - 2, MAX_NESTING + 2))
def test_brackets_in_json_strings_do_not_count_as_nesting(text, depth):
    document = text * 60
    for _ in range(depth - 1):
        document = [text, document]
    serialized = json.dumps({text: document})
    if depth > MAX_NESTING:
        with pytest.raises(pifa.PifaError, match=f"nested {depth} deep"):
            check_json_nesting(serialized, "d.json")
    else:
        check_json_nesting(serialized, "d.json")


def test_nesting_limit_applies_to_plans(run_cli):
    check_toml_nesting(f"# it's \"{'[' * 60}\na = '{'[' * 60}'\nb = {format_nested_array(MAX_NESTING)}", "plan.toml")
    result = run_cli("experiment", write_file("plan.toml", f'# a lone "\na = {format_nested_array(MAX_NESTING + 1)}'))
    assert "the limit on nesting is 50" in result.stderr


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff"), min_size=1))
def test_valid_utf8_is_decoded_as_utf8(text):
    content = f"id,ref\n1,{text}\n"
    assert TextFile(write_file("d.csv", content)).text == content


@pytest.mark.parametrize("text", ["a +AGE- b", "c++ and c+AEE-", "~{NpJ)l6HK~}"])
def test_ascii_is_not_decoded_as_an_escape_encoding(text):
    assert TextFile(write_file("d.txt", text)).text == text


def test_cp1252_is_detected_after_a_long_ascii_prefix():
    content = "u1 the cat sat on the mat\n" * 20_000 + "u2 the café was naïve about the résumé\n"
    assert TextFile(write_file("d.txt", content, "cp1252")).text == content


SHORT_TEXTS = {
    "de": "wir haben 25 bücher gekauft",
    "en": "I paid 25 for it",
    "es": "mi hermano tiene 25 años",
    "fr": "il y a 25 élèves dans la classe",
    "ja": "本を25冊買いました",
    "ko": "책을 25권 샀어요",
    "nl": "ik heb 25 boeken gekocht",
    "pl": "kupiłem 25 książek",
    "ru": "мы купили 25 книг вчера вечером",
    "th": "ฉันซื้อหนังสือ 25 เล่ม",
    "tr": "dün 25 kitap aldım",
    "zh": "我昨天买了25本书",
}


@pytest.mark.parametrize("code", SHORT_TEXTS)
def test_language_of_one_short_text_is_identified(code):
    assert [
        language.code for language in Languages.from_table(pl.LazyFrame({"ref": [SHORT_TEXTS[code]]})).detected
    ] == [code]


def test_language_is_detected_per_row():
    codes = random.Random(0).choices(["de", "en", "es", "ru", "zh"], k=100)
    table = pl.DataFrame({"ref": [SHORT_TEXTS[code] for code in codes]})
    for language, indices in Languages.from_table(table.lazy()).group_rows_by_language(table).items():
        assert {codes[index] for index in indices} == {language.code}


@pytest.mark.parametrize("text", ["25", "", "ok", "\x01\x02"])
def test_unidentifiable_text_defaults_to_english(text):
    assert Languages.from_table(pl.LazyFrame({"ref": [text]})).detected == [Language("en")]


def test_english_sentences_do_not_load_the_language_model():
    script = f"import sys, pifa; pifa.score({str(DEMO_PATH)!r}); print('py3langid' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("written", "spoken"), [("¥500", "five hundred yen"), ("£1", "one pound"), ("€2", "two euros")]
)
def test_currency_signs_equal_their_names(written, spoken):
    assert get_totals(pifa.score({"ref": [written], "hyp": [spoken]}, language="en"))[0] == 0


@pytest.mark.parametrize("factor", [0.5, 0.8, 1.25, 2])
@pytest.mark.parametrize(("sampling_rate", "frequency"), [(8000, 85), (16000, 220), (44100, 130)])
def test_tempo_change_preserves_pitch_and_level_and_scales_timing(factor, sampling_rate, frequency):
    samples = np.pad(generate_tone(frequency, 1, sampling_rate), (sampling_rate, 0)).astype(np.float32)
    output = change_tempo(samples, sampling_rate, factor)
    assert len(output) == round(len(samples) / factor)
    onset_seconds = np.flatnonzero(np.abs(output) > 0.05)[0] / sampling_rate
    assert onset_seconds == pytest.approx(1 / factor, abs=0.04)
    steady_state = output[round(0.6 * len(output)) : round(0.95 * len(output))]
    assert np.abs(np.fft.rfft(steady_state, 4 * sampling_rate)).argmax() / 4 == pytest.approx(frequency, rel=0.01)
    assert steady_state.std() == pytest.approx(samples[sampling_rate:].std(), rel=0.02)


@pytest.mark.parametrize("sample_count", [1, 100, 479, 1000])
@pytest.mark.parametrize("factor", [0.5, 2])
def test_tempo_change_accepts_clips_shorter_than_a_frame(sample_count, factor):
    output = change_tempo(np.ones(sample_count, np.float32), 16000, factor)
    assert len(output) == max(1, round(sample_count / factor))


@pytest.mark.parametrize("convert_case", [str, str.lower])
@pytest.mark.parametrize("repeat_count", [1, 40])
def test_accented_names_do_not_change_the_language(convert_case, repeat_count):
    references = ["Call José at 5", "Email François 10 files", "Play Beyoncé track 2", "I am meeting Çağla at 3"]
    hypotheses = [
        "call josé at five",
        "email françois ten files",
        "play beyoncé track two",
        "i am meeting çağla at three",
    ]
    table = {"ref": list(map(convert_case, references)) * repeat_count, "hyp": hypotheses * repeat_count}
    assert get_totals(pifa.score(table))[0] == 0


def test_short_chinese_rows_are_simplified_in_a_table_with_japanese():
    references = [SHORT_TEXTS["ja"], SHORT_TEXTS["zh"], "謝謝"]
    assert get_totals(pifa.score({"ref": references, "hyp": [*references[:2], "谢谢"]}))[0] == 0


@pytest.mark.parametrize("template", ["{} = 1", "[{}]"])
def test_nesting_limit_applies_to_dotted_keys(run_cli, template):
    result = run_cli("experiment", write_file("plan.toml", template.format(".".join(["k"] * 5000))))
    assert (result.exit_code, "the limit on nesting is 50" in result.stderr) == (2, True)


def test_unclosed_records_are_diagnosed(run_cli):
    assert "200 are never closed" in run_cli("score", write_file("d.jsonl", '{"ref": "a", "hyp": "a"\n' * 200)).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows a name that is not Unicode")
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_output_directory_name_need_not_be_utf8(suffix):
    path = Path(f"caf\udce9/scores.{suffix}")
    pifa.score({"ref": ["a"], "hyp": ["b"]}, out=path)
    assert path.stat().st_size
