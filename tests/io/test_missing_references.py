import polars as pl
import pytest

import pifa
from tests.helpers import get_totals, write_file

TABLE = pl.DataFrame({"id": ["u1", "u2", "u3"], "ref": ["a b", None, ""], "hyp": ["a x", "c d e", "f"]})


@pytest.mark.parametrize("path", ["d.jsonl", "d.parquet", None])
def test_null_reference_is_left_out_and_an_empty_one_is_silence(path):
    TABLE.write_ndjson("d.jsonl")
    TABLE.write_parquet("d.parquet")
    result = pifa.score(path or TABLE)
    assert get_totals(result) == (2, 2)
    assert "'u2'" in result.notes.filter(code="null-references")["message"].item()


def test_null_reference_is_left_out_with_separate_hypotheses():
    assert get_totals(pifa.score(TABLE.drop("hyp"), hyp=TABLE.drop("ref"))) == (2, 2)


def test_blank_cell_is_silence():
    assert get_totals(pifa.score(write_file("d.csv", "ref,hyp\na b,a x\n,c d e\n"))) == (4, 2)


def test_table_without_any_reference_is_rejected():
    with pytest.raises(pifa.PifaError, match="Every reference is null"):
        pifa.score(TABLE.filter(id="u2"))
