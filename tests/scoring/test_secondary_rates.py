import pytest

import pifa


def test_nonspeech_rate_counts_empty_references_with_output():
    result = pifa.score({"ref": ["", "", "", "[noise]"], "hyp": ["thank you", "", "you", "x"]})
    assert result.systems["nonspeech_rate"][0] == pytest.approx(2 / 3)


def test_per_row_terms_give_recall_precision_and_rate():
    table = {
        "ref": ["call ann lee now", "ask bob"],
        "hyp": ["call ann lee now", "ask rob"],
        "terms": ["ann lee", "bob; rob"],
    }
    assert pifa.score(table).terms.select("recall", "precision", "rate").row(0) == pytest.approx((1 / 2, 1 / 2, 1 / 3))


def test_secondary_rates_match_jiwer_and_their_definitions():
    import jiwer

    refs, hyps = ["a b c d", "e f", "g"], ["a x c d y", "f", "g"]
    table = {"ref": refs, "hyp": hyps, "duration": [4, 4, 2], "transcription_time": [1, 0.5, 0.5]}
    system_row = pifa.score(table).systems.row(0, named=True)
    expected = jiwer.process_words(refs, hyps)
    assert (system_row["match_error_rate"], system_row["information_lost"]) == pytest.approx(
        (expected.mer, expected.wil)
    )
    assert (system_row["sentence_error_rate"], system_row["rtfx"]) == pytest.approx((2 / 3, 5))
