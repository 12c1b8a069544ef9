import json
from collections import Counter

import polars as pl
import pytest

import pifa
from pifa.alignment import pairwise
from pifa.scoring import scorer as scorer_module
from tests.helpers import DEMO_PATH, write_file


def score_with_sidecars():
    tokens = [("in", ""), ("2020", "0:YEAR"), ("we", ""), ("made", ""), ("$5", "1:MONEY"), ("million", "")]
    lines = [f"{token}|0||||LC|['{tag}']|['{tag[:1]}']" for token, tag in tokens]
    write_file("ref/c.nlp", "\n".join(["token|speaker|ts|endTs|punctuation|case|tags|wer_tags", *lines]))
    forms = {"0": ["twenty twenty"], "1": ["five", "five dollars"]}
    entries = {key: {"candidates": [{"verbalization": text.split()} for text in texts]} for key, texts in forms.items()}
    write_file("norm/c.norm.json", json.dumps(entries))
    write_file("tags/c.wer_tag.json", json.dumps({"0": {"entity_type": "YEAR"}, "1": {"entity_type": "MONEY"}}))
    write_file("words/c.txt", "in twenty twenty we made five million dollars")
    write_file("digits/c.txt", "in 2020 we made $5 million")
    write_file("wrong/c.txt", "in twenty plenty we made five million dollars")
    return pifa.score("ref", hyp=["words", "digits", "wrong"], meta=["norm", "tags"], language="en")


def test_classes_have_the_same_length_for_spoken_and_written_numbers():
    result = score_with_sidecars()
    assert result.systems.select("system", "errors").sort("system").rows() == [
        ("digits", 0),
        ("words", 0),
        ("wrong", 1),
    ]
    assert result.classes["length"].to_list() == [1] * 6
    assert result.classes.filter(pl.col("errors") > 0).select("system", "class").rows() == [("wrong", "YEAR")]


def test_token_table_has_each_reference_token_once_with_its_classes():
    [batch] = score_with_sidecars().data.scored.aligned.iter_batches()
    assert batch.token_table.to_frame().select("token", "classes").rows() == [
        ("in", []),
        ("2020", ["YEAR"]),
        ("we", []),
        ("made", []),
        ("$5", ["MONEY"]),
        ("million", []),
    ]


def test_token_table_ties_tokens_to_surface_form_time_and_speaker():
    write_file("ref.stm", "call 1 ann 10 12 Hello, { World! / Earth }\ncall 1 bob 12 13 Bye.\n")
    write_file("hyp.ctm", "call 1 10.1 0.5 hello\ncall 1 11 0.5 earth\ncall 1 12.1 0.5 bye\n")
    [batch] = pifa.score("ref.stm", hyp="hyp.ctm").data.scored.aligned.iter_batches()
    assert batch.token_table.to_frame().select("token", "surface_form", "start", "speaker").rows() == [
        ("hello", "Hello,", 10, "ann"),
        ("world", "World!", 11, "ann"),
        ("bye", "Bye.", 12, "bob"),
    ]
    assert batch.alignment.ref.flat.to_list() == ["hello", "earth", "bye"]
    assert batch.shared_indices.tolist() == [0, 1, 2]


@pytest.mark.parametrize("batch_bytes", [500, 10**6])
@pytest.mark.parametrize(
    ("command", "options"),
    [
        (pifa.score, {"worst": 2, "confusions": 3, "words": "w.csv", "out": "o.csv"}),
        (pifa.score, {"terms": ["gamma", "delta"]}),
        (pifa.analyze, {"factors": "group,word_length"}),
        (pifa.compare, {"factors": "group", "nist": True}),
    ],
)
def test_each_text_is_normalized_once_and_each_pair_is_aligned_once(monkeypatch, batch_bytes, command, options):
    suffixes = [first + second for first in "bcdfg" for second in "aeiou"]
    refs = [f"alpha, beta gamma {suffix}." for suffix in suffixes]
    hyps = {f"hyp_{word}": [f"alpha, beta {word} {suffix}." for suffix in suffixes] for word in ("delta", "omega")}
    table = pl.DataFrame({"ref": refs, **hyps, "speaker": list("vwxyz") * 5, "group": list("mn") * 12 + ["m"]})
    normalized_texts = Counter()
    aligned_pairs = []
    run_steps, compute_editops = scorer_module._run_steps, pairwise.compute_editops

    def record_texts(steps, texts):
        normalized_texts.update(texts)
        return run_steps(steps, texts)

    def record_pair(*arguments):
        aligned_pairs.append(arguments)
        return compute_editops(*arguments)

    monkeypatch.setattr(scorer_module, "_run_steps", record_texts)
    monkeypatch.setattr(pairwise, "compute_editops", record_pair)
    monkeypatch.setattr("pifa.scoring.aligned_batch._BATCH_BYTES", batch_bytes)
    result = command(table, report="r.html", **options)
    assert str(result)
    assert result.to_json()
    assert {normalized_texts[text] for text in refs + hyps["hyp_delta"] + hyps["hyp_omega"]} == {1}
    assert len(aligned_pairs) == 50


def test_alignments_have_the_edit_counts_of_the_fast_counter():
    result = pifa.score(DEMO_PATH)
    counts = result.words.group_by("id", "system").agg(
        (pl.col("op") == name[0].upper()).sum().alias(name) for name in ("substitutions", "deletions", "insertions")
    )
    assert counts.sort("id", "system").rows() == result.utterances.select(counts.columns).sort("id", "system").rows()
