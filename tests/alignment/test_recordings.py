"""Scoring of long-form recordings: calls and meetings."""

import json
import random
from pathlib import Path

import polars as pl
import pytest

import pifa
from benchmarks.shared import DATA_DIRECTORY, EARNINGS_DIRECTORY, MEETINGS_DIRECTORY
from tests.helpers import get_totals, requires_shared_data, write_file

STM = "m 1 ann 0 2 we should ship\nm 1 bob 2 4 not before friday\n"
TIMED_WORDS = [
    (word, index * 0.6, index * 0.6 + 0.5)
    for index, word in enumerate(["we", "should", "skip", "not", "before", "friday"])
]
TEXT = "We should skip. Not before Friday."
HYPOTHESES = {
    "m.stm": "m 1 a 0 2.6 we should skip not\nm 1 b 2.61 4 before friday\n",
    "m.srt": "1\n00:00:00,000 --> 00:00:02,000\nAnn\u00a0Lee:\u00a0We should skip.\n"
    "2\n00:00:02,000 --> 00:00:04,000\nBob: Not before Friday.",
    "m.vtt": "WEBVTT\n\nNOTE hi\n\n00:00.000 --> 00:02.000\n \nwe<00:00:00.500><c> should skip</c>\n\n"
    "00:02.000 --> 00:02.010\nwe should skip\n \n\n"
    "00:02.010 --> 00:04.000\nwe should skip\n<ruby>not<rt>knot</rt></ruby> before friday\n",
    "m.txt": "Speaker 0    00:00:00    We should skip.\nSpeaker 1    00:00:02    Not before Friday.\n",
    "otter.txt": "Ann Lee  0:00\nWe should skip.\n\nBob Ray  0:02\nNot before Friday.\n",
    "console.txt": "[00:00.000 --> 00:02.000]  We should skip.\n[00:02.000 --> 00:04.000]  Not before Friday.\n",
    "zoom.txt": "[Ann Lee] 10:00:00\nWe should skip.\n\n[Bob Ray] 10:00:02\nNot before Friday.\n",
    "youtube.txt": "0:00\nWe should skip.\n0:02\nNot before Friday.\nTranscribed by https://example.org\n",
    "turns.csv": "recording,speaker,start,end,text\nm,x,0,1,We should\nm,x,2,4,skip not before Friday\n",
    "chunks.json": {"text": TEXT, "chunks": [{"timestamp": [0, None], "text": TEXT}]},
    "plain.txt": "We should skip. Not\nbefore Friday.\n",
    "m.tsv": "start\tend\ttext\n0\t2000\tWe should skip.\n2000\t4000\tNot before Friday.\n",
    "m.csv": f"id,hyp\nm,{TEXT}\n",
    "m.nlp": "token|speaker|ts|endTs|punctuation|case|tags\n"
    + "".join(f"{word}|1|{start}|{end}|||\n" for word, start, end in TIMED_WORDS),
    "m.TextGrid": 'File type = "ooTextFile"\nObject class = "TextGrid"\n'
    f'0 4 <exists> 1\n"IntervalTier" "a" 0 4 1\n0 4 "{TEXT}"',
    "m.eaf": '<ANNOTATION_DOCUMENT><TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="0"/>'
    '<TIME_SLOT TIME_SLOT_ID="b" TIME_VALUE="4000"/>'
    '<TIER TIER_ID="t"><ALIGNABLE_ANNOTATION TIME_SLOT_REF1="a" TIME_SLOT_REF2="b">'
    f"<ANNOTATION_VALUE>{TEXT}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></TIER></ANNOTATION_DOCUMENT>",
    "seglst.json": [{"session_id": "m", "speaker": "1", "start_time": 0, "end_time": 4, "words": TEXT}],
    "azure.json": {"recognizedPhrases": [{"offsetInTicks": 0, "durationInTicks": 4e7, "nBest": [{"display": TEXT}]}]},
    "rev.json": {
        "monologues": [
            {
                "speaker": 0,
                "elements": [{"value": word, "ts": start, "end_ts": end} for word, start, end in TIMED_WORDS],
            }
        ]
    },
    "speechmatics.json": {
        "results": [
            {"type": "word", "start_time": start, "end_time": end, "alternatives": [{"content": word}]}
            for word, start, end in TIMED_WORDS
        ]
    },
    "whisperx.json": {
        "segments": [
            {
                "start": 0,
                "end": 4,
                "text": TEXT,
                "words": [{"word": word, "start": start, "end": end} for word, start, end in TIMED_WORDS],
            }
        ]
    },
    "openai.json": {
        "text": TEXT,
        "words": [{"word": word, "start": start, "end": end} for word, start, end in TIMED_WORDS],
    },
    "cpp.json": {"transcription": [{"offsets": {"from": 0, "to": 4000}, "text": TEXT}]},
}


@pytest.mark.parametrize("file_name", HYPOTHESES)
def test_errors_are_assigned_to_turns_for_any_hypothesis_segmentation(file_name):
    write_file("ref.stm", STM)
    write_file(
        file_name,
        HYPOTHESES[file_name] if isinstance(HYPOTHESES[file_name], str) else json.dumps(HYPOTHESES[file_name]),
    )
    turns = pifa.score("ref.stm", hyp=file_name).utterances
    assert turns.select("speaker", "errors", "length").rows() == [("ann", 1, 3), ("bob", 0, 3)]


def test_turn_table_is_aligned_by_timestamps():
    write_file("ref.csv", "recording,speaker,start,end,text\nm,ann,0,4,we should ship\nm,bob,1,2,yes\n")
    write_file("hyp.csv", "recording,speaker,start,end,text\nm,x,0,1,we\nm,x,1,4,yes should ship\n")
    assert get_totals(pifa.score("ref.csv", hyp="hyp.csv")) == (0, 4)


def test_aligned_words_retain_timestamps_and_confidences():
    write_file("ref.stm", STM)
    write_file(
        "hyp.ctm", "".join(f"m 1 {start} 0.5 {word} 0.{index}\n" for index, (word, start, _) in enumerate(TIMED_WORDS))
    )
    assert pifa.score("ref.stm", hyp="hyp.ctm").words.filter(op="S").select("start", "confidence").row(0) == (1.2, 0.2)


def test_word_before_a_colon_is_not_parsed_as_a_speaker_label():
    write_file("ref/a.txt", "Warning: it is hot")
    write_file("hyp/a.txt", "it is hot")
    assert get_totals(pifa.score("ref", hyp="hyp")) == (1, 4)


def test_generic_speaker_labels_are_scoped_to_their_recording():
    write_file("ref.stm", "a 1 spk1 0 1 x\nb 1 spk1 0 1 y\nb 1 ann 1 2 z\na 1 ann 1 2 z\n")
    assert pifa.score("ref.stm", hyp="ref.stm").systems["speakers"][0] == 3


def test_turns_are_filtered_after_recording_alignment():
    write_file("ref.stm", STM)
    write_file("m.txt", TEXT)
    assert get_totals(pifa.score("ref.stm", hyp="m.txt", where="speaker=bob")) == (0, 3)


def test_file_without_words_is_rejected():
    write_file("ref.rttm", "SPEAKER m 1 0.0 2.0 <NA> <NA> ann <NA> <NA>\n")
    with pytest.raises(pifa.PifaError, match="no words"):
        pifa.score("ref.rttm", hyp="ref.rttm")


def test_chunks_are_concatenated_in_index_order():
    chunks = [
        {"text": "a b c", "pred_text": text, "parent_id": "m", "chunk_index": index}
        for index, text in ((10, "c"), (2, "a b"))
    ]
    write_file("out.jsonl", "\n".join(map(json.dumps, chunks)))
    assert get_totals(pifa.score("out.jsonl")) == (0, 3)


def test_alternatives_are_resolved_in_a_long_reference():
    words = [f"w{index}x" for index in range(30_000)]
    write_file(
        "ref.trn",
        " ".join(f"(uh) {{ {word} / other }}" if index % 50 == 0 else word for index, word in enumerate(words))
        + " (a-1)",
    )
    write_file(
        "hyp.trn", " ".join("other" if index % 100 == 0 else word for index, word in enumerate(words[:-1])) + " (a-1)"
    )
    assert get_totals(pifa.score("ref.trn", hyp="hyp.trn")) == (1, 30_600)


def generate_meeting_stm(rng, speaker_count):
    lines = []
    for speaker in range(speaker_count):
        end = 0.0
        for _ in range(rng.randint(1, 4)):
            start = end + rng.uniform(0, 6)
            end += rng.uniform(6.5, 12)
            words = " ".join(rng.choices(["a", "bb", "ccc", "dd", "e"], k=rng.randint(1, 6)))
            lines.append((start, f"m 1 p{speaker} {start:.3f} {end:.3f} {words}\n"))
    return "".join(line for _, line in sorted(lines))


@pytest.mark.parametrize("seed", range(12))
def test_meeting_metrics_equal_meeteval(seed):
    meeteval_wer = pytest.importorskip("meeteval.wer")
    rng = random.Random(seed)
    write_file("ref.stm", generate_meeting_stm(rng, rng.randint(1, 4)))
    write_file("hyp.stm", generate_meeting_stm(rng, rng.randint(1, 3)))
    for metric, options in (("cpwer", {}), ("tcpwer", {"collar": 2}), ("orcwer", {})):
        expected = getattr(meeteval_wer, metric)("ref.stm", "hyp.stm", **options)["m"]
        assert get_totals(pifa.score("ref.stm", hyp="hyp.stm", metric=metric, **options)) == (
            expected.errors,
            expected.length,
        )


@requires_shared_data
@pytest.mark.parametrize(("metric", "expected_errors"), [("cpwer", 25), ("tcpwer", 25), ("orcwer", 9)])
def test_meeteval_examples_have_published_error_counts(metric, expected_errors):
    directory = MEETINGS_DIRECTORY / "meeteval"
    assert get_totals(
        pifa.score(directory / "ref.stm", hyp=directory / "hyp.stm", metric=metric, normalize="none")
    ) == (
        expected_errors,
        92,
    )


@requires_shared_data
@pytest.mark.parametrize("vendor", ["amazon", "assemblyai", "deepgram", "google", "ibm", "speechmatics_v1"])
def test_vendor_json_is_parsed_with_word_timestamps(vendor):
    result = pifa.score(
        DATA_DIRECTORY / f"vendor-outputs/{vendor}.txt", hyp=DATA_DIRECTORY / f"vendor-outputs/{vendor}.json"
    )
    assert get_totals(result, "errors") == (0,)
    assert result.words["start"].null_count() == 0


@requires_shared_data
def test_overlapping_speech_is_scored_as_in_asclite():
    files = {"data": MEETINGS_DIRECTORY / "overlap/ref.stm", "hyp": MEETINGS_DIRECTORY / "overlap/hyp.ctm"}
    assert get_totals(pifa.score(**files)) == (0, 15)
    assert get_totals(pifa.score(**files, no_overlap=True)) == (12, 15)


@requires_shared_data
@pytest.mark.parametrize("suffix", ["ctm", "txt"])
def test_time_ordered_words_of_two_speakers_have_no_errors(suffix):
    turns = pifa.score(MEETINGS_DIRECTORY / "primock57", hyp=MEETINGS_DIRECTORY / "primock57").utterances
    words = sorted(
        (recording, offset + duration * (index + 0.5) / len(text.split()), word)
        for recording, offset, duration, text in turns.select("recording", "offset", "duration", "ref").rows()
        for index, word in enumerate(text.split())
    )
    for recording in set(turns["recording"]):
        entries = [
            f"{word_recording} 1 {time:.4f} 0 {word}" if suffix == "ctm" else word
            for word_recording, time, word in words
            if word_recording == recording
        ]
        write_file(f"hyp/{recording}.{suffix}", ("\n" if suffix == "ctm" else " ").join(entries))
    assert get_totals(pifa.score(MEETINGS_DIRECTORY / "primock57", hyp=Path("hyp")), "errors") == (0,)


@requires_shared_data
def test_earnings21_rates_match_published_values():
    metadata_paths = [EARNINGS_DIRECTORY / name for name in ("calls.csv", "normalizations", "tags")]
    hypothesis_paths = [EARNINGS_DIRECTORY / "hyp" / name for name in ("google", "microsoft", "rev-kaldi")]
    result = pifa.analyze(
        EARNINGS_DIRECTORY / "ref", hyp=hypothesis_paths, meta=metadata_paths, factors="sample_rate,position"
    )
    assert result.systems["rate"].to_list()[1:] == pytest.approx([0.1552, 0.122], abs=0.01)  # Published with fstalign.
    assert {"MONEY", "PERSON"} <= set(result.classes["class"])
    dropped_spans = result.stretches.filter(pl.col("cause") == "dropped", pl.col("words") >= 20)
    assert set(dropped_spans["system"]) == {"google", "rev-kaldi"}
