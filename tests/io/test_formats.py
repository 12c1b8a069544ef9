import gzip
import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import pifa
from tests.helpers import get_totals, has_warning, write_file

REFERENCE_CSV = "id,text\nu1,a b\nu2,c d\n"


def format_jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def get_utterance_rows(result, *columns):
    return result.utterances.select(columns).rows()


HYPOTHESES = {
    "hyp.txt": "u1 a x\nu2\n",
    "text": "u2\nu1\ta x\n",
    "hyp.tsv": "u1\ta x\nu2\t\n",
    "bars.txt": "u1.mp3|a x\nu2.mp3|\n",
    "hyp.trn": "a x (u1)\n(U2)\n",
    "hyp.ctm": ";; comment\nu1 1 0.5 0.2 x 0.9\nu1 1 0.1 0.2 a 0.9\n",
    "keyed.json": '{"u1": "a x", "u2": ""}',
    "list.json": '[\n {"id": "u1", "text": "a x"},\n {"id": "u2", "text": null}\n]',
    "nested.json": '{"results": [{"id": "u1", "hyp": "a x"}, {"id": "u2", "hyp": ""}]}',
    "nemo.json": format_jsonl({"audio_filepath": "w/u1.wav", "pred_text": "a x"}, {"audio_filepath": "w/u2.wav"}),
    "hyp.csv.gz": gzip.compress(b"utt_id,prediction\nu1,a x\nu2,\n"),
    "json/u1.json": '{"text": " a x", "segments": [{"text": " a x"}], "language": "en"}',
    "segments/u1.json": '{"segments": [{"text": " a"}, {"text": "x"}]}',
    "srt/u1.srt": "1\n00:00:00,000 --> 00:00:01,000\n<i>a</i>\n\n2\n00:00:01,000 --> 00:00:02,000\nx\n",
    "vtt/u1.vtt": "WEBVTT\n\nNOTE made by a machine\n\n00:00.000 --> 00:01.000 align:start\n<v Ann>a\nx\n",
    "txt/u1.txt": "a\nx\n",
}


@pytest.mark.parametrize("file_name", HYPOTHESES)
def test_every_hypothesis_format_gives_the_same_counts(file_name):
    write_file(file_name, HYPOTHESES[file_name])
    result = pifa.score(write_file("ref.csv", REFERENCE_CSV), hyp=Path(file_name).parts[0])
    assert get_totals(result, "substitutions", "deletions", "insertions", "length") == (1, 2, 0, 4)


def test_lines_without_ids_are_paired_by_position():
    assert get_totals(pifa.score(write_file("ref.txt", "a\nb c\nd\n"), hyp=write_file("hyp.txt", "b\n\nd\n"))) == (3, 4)
    assert get_totals(pifa.score([write_file("ref.txt", "a\n"), write_file("hyp.txt", "b")])) == (1, 1)


def test_leading_digits_are_not_parsed_as_ids():
    assert get_totals(pifa.score(write_file("ref.txt", "1 2 3\n4 5\n"), hyp=write_file("hyp.txt", "7 2 3\n4 5\n"))) == (
        1,
        5,
    )


def test_ids_and_null_like_words_are_read_as_strings():
    result = pifa.score(write_file("d.csv", "id,ref,hyp,accent\n001,null,NA,NA\n1,None,None,us\n"))
    assert get_utterance_rows(result, "id", "length", "errors") == [("001", 1, 1), ("1", 1, 0)]
    levels = pifa.analyze("d.csv", factors="accent").levels["level"]
    assert levels.to_list() == ["us", "(missing)"]


def test_jsonl_key_first_present_in_a_late_row_is_read():
    rows = [{"id": index, "ref": "a", "hyp": "a"} for index in range(300)]
    write_file("d.jsonl", format_jsonl(*rows, {"id": 1.10, "ref": "a", "hyp": "a", "room": "hall"}))
    assert get_utterance_rows(pifa.score("d.jsonl"), "room")[-1] == ("hall",)


@pytest.mark.parametrize(
    "content",
    [
        "id,ref,hyp_one,hyp_two\nu1,a b c,a b c,a b x\n",
        "id,ref,one,two\nu1,a b c,a b c,a b x\n",
        "id,system,ref,hyp\nu1,one,a b c,a b c\nu1,two,a b c,a b x\n",
    ],
)
def test_wide_and_long_tables_give_the_same_systems(content):
    assert pifa.score(write_file("d.csv", content)).systems.select("system", "errors").rows() == [
        ("one", 0),
        ("two", 1),
    ]


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict])
def test_data_frames_and_dicts_are_accepted(create_frame):
    frame = create_frame({"Reference": ["a b", "c"], "Prediction": ["a b", None], "Speaker": [1, 2]})
    assert get_totals(pifa.score(frame), "errors", "length", "speakers") == (1, 3, 2)


def test_column_option_assigns_roles():
    write_file("d.csv", "clip,said,heard,who\nx,a b,a,p\n")
    result = pifa.score("d.csv", column=["id=clip", "ref=said", "hyp=heard", "speaker=who"])
    assert get_utterance_rows(result, "id", "speaker", "errors") == [("x", "p", 1)]


def test_kaldi_directory_is_read_as_data_and_as_metadata():
    files = {
        "text": "u1 a b\nu2 c d\n",
        "utt2spk": "u1 s1\nu2 s2\n",
        "spk2utt": "s1 u1\ns2 u2\n",
        "spk2gender": "s1 f\ns2 m\n",
        "utt2room": "u1 hall\nu2 car\n",
        "segments": "u1 r 0.0 1.5\nu2 r 1.5 2.0\n",
        "wav.scp": "r /audio/r.wav\n",
    }
    for file_name, content in files.items():
        write_file(f"data/{file_name}", content)
    result = pifa.score("data", hyp=write_file("hyp.txt", "u1 a b\nu2 c\n"))
    assert get_utterance_rows(result, "speaker", "gender", "room", "offset", "duration", "audio", "errors") == [
        ("s1", "f", "hall", 0.0, 1.5, "/audio/r.wav", 0),
        ("s2", "m", "car", 1.5, 0.5, "/audio/r.wav", 1),
    ]
    metadata_result = pifa.score(write_file("d.csv", "id,ref,hyp\nu2,a,a\n"), meta="data")
    assert get_utterance_rows(metadata_result, "speaker", "gender") == [("s2", "m")]


def test_nemo_segments_of_one_file_are_distinct_utterances():
    rows = [
        {"audio_filepath": "a.wav", "offset": offset, "duration": 1, "text": "a", "pred_text": "b"}
        for offset in (0, 1.5)
    ]
    assert get_totals(pifa.score(write_file("manifest.json", format_jsonl(*rows))), "utterances", "errors") == (2, 2)


@pytest.mark.parametrize("is_cut", [True, False])
def test_lhotse_cuts_and_supervisions_are_parsed(is_cut):
    supervision = {
        "id": "u1",
        "recording_id": "r",
        "start": 0.5,
        "duration": 1,
        "text": "a b",
        "speaker": "s",
        "gender": "f",
    }
    supervision["custom"] = {"accent": "us"}
    cut = {"id": "u1", "start": 2, "duration": 2, "supervisions": [supervision | {"id": "other"}], "type": "MonoCut"}
    write_file("cuts.jsonl.gz", gzip.compress(format_jsonl(cut if is_cut else supervision).encode()))
    result = pifa.score("cuts.jsonl.gz", hyp=write_file("hyp.txt", "u1 a\n"))
    assert get_utterance_rows(result, "speaker", "gender", "accent", "offset", "errors") == [
        ("s", "f", "us", 0.5 + 2 * is_cut, 1)
    ]


def test_icefall_recogs_file_is_parsed():
    write_file("recogs-test.txt", "u1:\tref=['A', \"IT'S\"]\nu1:\thyp=['A', 'ITS']\nu2:\tref=['B']\nu2:\thyp=[]\n")
    assert get_totals(pifa.score("recogs-test.txt")) == (2, 3)


def test_common_voice_tsv_with_unclosed_quote_is_parsed():
    write_file(
        "test.tsv", 'client_id\tpath\tsentence\taccents\nc1\tx.mp3\ta\tus\nc2\ty.mp3\t"b c\t\nc3\tz.mp3\td\tuk\n'
    )
    write_file("clips/x.mp3", b"")
    result = pifa.score("test.tsv", hyp=write_file("hyp.txt", "clips/x.wav a\nclips/y.wav b c\nclips/z.wav d\n"))
    assert get_totals(result, "utterances", "speakers", "errors", "length") == (3, 3, 0, 4)
    assert Path(get_utterance_rows(result, "audio")[0][0]).is_file()


def test_hugging_face_audio_directory_is_parsed():
    write_file("set/metadata.csv", "file_name,transcription\nu1.wav,a b\n")
    assert get_totals(pifa.score("set", hyp=write_file("hyp.txt", "u1 a\n"))) == (1, 2)


def test_librispeech_directory_and_speaker_table_are_parsed():
    write_file("dev/19/198/19-198.trans.txt", "19-198-0000 A B\n")
    write_file("dev/60/121/60-121.trans.txt", "60-121-0000 C\n")
    write_file(
        "SPEAKERS.TXT", "; a note\n;ID |SEX| SUBSET |MINUTES| NAME\n19 | F | dev | 25.1 | A\n60 | M | dev | 20 | |B|C\n"
    )
    result = pifa.score("dev", hyp=write_file("hyp.txt", "19-198-0000 a b\n60-121-0000 x\n"), meta="SPEAKERS.TXT")
    assert get_utterance_rows(result, "speaker", "sex", "errors") == [("19", "F", 0), ("60", "M", 1)]


@pytest.mark.parametrize(
    ("ref", "hyp", "options", "expected"),
    [
        ("i { um / uh / @ } go", "i go", {}, (0, 2)),
        ("i { um / uh / @ } go", "i uh go", {}, (0, 3)),
        ("{ a { b / c } / d } e", "a c e", {}, (0, 3)),
        ("M^{ME} DE", "MADAME DE", {"normalize": "none"}, (1, 2)),
        ("i (uh) go", "i go", {}, (0, 3)),
        ("i (uh) go", "i go", {"no_optional_words": True}, (1, 3)),
        ("th- the", "this the", {}, (0, 2)),
        ("th- the", "this the", {"no_fragments": True}, (1, 2)),
    ],
)
def test_trn_alternatives_optional_words_and_fragments_are_scored(ref, hyp, options, expected):
    files = write_file("ref.trn", f"{ref} (s_1)\n"), write_file("hyp.trn", f"{hyp} (s_1)\n")
    assert get_totals(pifa.score(files, **options)) == expected


def test_ctm_words_are_assigned_to_stm_segments():
    write_file(
        "ref.stm",
        ';; CATEGORY "0" "Sex" ""\n;; LABEL "F" "Female" ""\n;; LABEL "M" "Male" ""\n'
        "r A ann 0 2 <F> a b\nr A gap 2 3 <M> IGNORE_TIME_SEGMENT_IN_SCORING\nr A bob 3 5 <M> c\n",
    )
    write_file("hyp.ctm", "r A 0.1 0.2 a\nr A 1.5 0.8 b\nr A 2.2 0.2 cough\nr A 2.8 0.6 c\nr A 6 1 late\n")
    result = pifa.score("ref.stm", hyp="hyp.ctm")
    assert get_utterance_rows(result, "speaker", "Sex", "hyp", "errors") == [
        ("ann", "Female", "a b", 0),
        ("bob", "Male", "c late", 1),
    ]


def test_missing_hypothesis_counts_as_deletions():
    result = pifa.score(write_file("ref.csv", REFERENCE_CSV), hyp=write_file("hyp.txt", "u1 a b\nu9 z\n"))
    assert get_totals(result, "deletions", "length") == (2, 4)
    assert has_warning(result, "no hypothesis for 1 id")
    assert has_warning(result, "1 hypothesis with no reference")


def test_systems_and_datasets_are_inferred_from_paths():
    for system in ("small", "large"):
        write_file(f"{system}/clean.csv", "id,ref,hyp\n1,a b,a b\n2,c,c\n")
        write_file(f"{system}/noisy.csv", "id,ref,hyp\n1,x y z,x\n2,w,w\n")
    result = pifa.score(sorted(Path().glob("*/*.csv")))
    assert result.systems.select("system", "utterances").rows() == [("large", 4), ("small", 4)]
    assert set(result.utterances["dataset"]) == {"clean", "noisy"}


def test_metadata_joins_by_utterance_and_by_speaker_in_any_order():
    write_file("d.csv", "id,ref,hyp\np-1,a,a\np-2,a,a\nq-1,a,a\n")
    metadata_paths = (
        write_file("rooms.csv", "id,room\nq-1,car\np-2,hall\n"),
        write_file("people.csv", "speaker,age\nq,30\np,60\n"),
    )
    result = pifa.score("d.csv", meta=metadata_paths, speaker_from="^([^-]+)-")
    assert get_utterance_rows(result, "room", "age") == [(None, 60), ("hall", 60), ("car", 30)]
    assert has_warning(result, "no row for 1 id")


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("hyp.txt", "x1 a\nx2 b\n", "no ids in common: 'x1', 'x2' against 'u1', 'u2'"),
        ("hyp.txt", "u1 a\nu1 b\n", "'u1' appears more than once"),
        ("hyp.txt", "a b\nc d\n", "never paired by position"),
        ("hyp.csv", "", "no rows"),
        ("hyp.csv", "id,hyp\n", "no rows"),
        ("hyp.csv", "id,hyp\nu1,a, b\n", "line 2: 3 cells"),
        ("hyp.csv", 'id,hyp\nu1,"a\nu2,b\n', "line 2: a quoted cell"),
        ("hyp.jsonl", '{"id": "u1", "hyp": "a"}\n{"id": "u2", "hy', "line 2: not valid JSON"),
        ("hyp.json", '{"a":' * 5000, "nested"),
        ("hyp.trn", "{ " * 51 + "a" + " }" * 51 + " (u1)", "nested"),
        ("hyp.trn", "{ a / b (u1)", "never closed"),
        ("recogs.txt", "u1:\tref=['A']\n", "both a ref= and a hyp="),
        ("hyp.parquet", "id,hyp\n", "cannot be read"),
        ("hyp.xlsx", "id,hyp\n", "workbook"),
        ("hyp.csv.gz", "id,hyp\n", "gzip"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_input_exits_2_with_one_message(run_cli, file_name, content, expected_message):
    result = run_cli("score", write_file("ref.csv", REFERENCE_CSV), "--hyp", write_file(file_name, content))
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert expected_message in result.stderr
    assert file_name in result.stderr


@pytest.mark.parametrize(
    ("ref", "hyp"),
    [
        ("clip,text\nx.wav,a b\ny.wav,c d\n", "Clip,text\ny.wav,c d\nx.wav,a b\n"),
        (REFERENCE_CSV, "sample,text\nu2,c d\nu1,a b\n"),
        (",text\n0,a b\n1,c d\n", ",text\n1,c d\n0,a b\n"),
        ("id,text\n1,a b\n2,c d\n", "id,text\n2.0,c d\n1.0,a b\n"),
        (REFERENCE_CSV, "id,text\nu1,a b\nid,text\nu2,c d\n"),
        (REFERENCE_CSV, "id,hyp\nu1,['a b']\nu2,['c d']\n"),
    ],
    ids=["shared column", "renamed id column", "pandas index", "float ids", "repeated header", "list values"],
)
def test_references_and_hypotheses_are_joined_by_inferred_id(ref, hyp):
    result = pifa.score(write_file("ref.csv", ref), hyp=write_file("hyp.csv", hyp))
    assert get_totals(result) == (0, 4)
    assert not has_warning(result, "no reference")


def test_pandas_series_intervals_and_timedeltas_are_accepted():
    ref = pd.Series({"x": "a b", "y": "c"})
    assert get_totals(pifa.score(ref, hyp=ref[::-1])) == (0, 3)
    frame = pd.DataFrame({"ref": "a", "hyp": "a", "band": pd.cut([1, 9], 2), "wait": pd.to_timedelta([1, 2], "s")})
    assert pifa.analyze(frame, factors="band,wait").levels["level"][2:].to_list() == ["1", "2"]


def test_hypothesis_column_identical_to_references_is_rejected():
    with pytest.raises(pifa.PifaError, match=r"is identical to the references.*whisper"):
        pifa.score(
            write_file("ref.csv", REFERENCE_CSV), hyp=write_file("hyp.csv", "id,text,whisper\nu1,a b,x\nu2,c d,y\n")
        )


def test_subtitles_are_scored_against_a_text_file():
    assert get_totals(
        pifa.score(write_file("ref.txt", "a\nb\n"), hyp=write_file("talk.srt", HYPOTHESES["srt/u1.srt"]))
    ) == (1, 2)


def test_model_column_of_device_names_is_metadata():
    result = pifa.score(write_file("d.csv", "id,model,ref,hyp\n1,phone,a,a\n2,laptop,b,b\n"))
    assert get_utterance_rows(result, "model", "errors") == [("phone", 0), ("laptop", 0)]


def test_every_hypothesis_column_is_a_system():
    write_file("d.csv", "id,ref,prediction,prediction_tuned,prediction_norm\n1,a,b,a,b\n")
    assert pifa.score("d.csv").systems.select("system", "errors").rows() == [("prediction", 1), ("tuned", 0)]


def test_dash_is_not_an_alternative_reference_and_blank_texts_warn():
    result = pifa.score(write_file("d.csv", "id,ref,ref2,hyp\n1,a b,-,\n2,,,x\n"))
    assert get_totals(result) == (3, 2)
    assert has_warning(result, "hypothesis is blank in 1 row")
    assert has_warning(result, "reference is blank in 1 row")


def test_numeric_metadata_ids_join_on_speaker():
    table = pl.DataFrame({"id": range(1, 7), "speaker": [1, 1, 1, 2, 2, 2], "ref": "a", "hyp": "a"})
    result = pifa.score(table, meta=write_file("people.csv", "ID,accent\n1,us\n2,uk\n"))
    assert result.utterances["accent"].to_list() == ["us"] * 3 + ["uk"] * 3


def test_kaldi_placeholder_speakers_are_treated_as_missing():
    write_file("data/text", "u1 a\nu2 b\nu3 c\n")
    write_file("data/utt2spk", "u1 u1\nu2 u2\nu3 u3\n")
    assert has_warning(pifa.score("data", hyp="data/text"), "No speakers are known")
