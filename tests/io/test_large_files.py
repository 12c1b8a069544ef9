from pathlib import Path

import polars as pl
import pytest

import pifa
from tests.helpers import DEMO_PATH, write_file


@pytest.mark.parametrize("file_name", ["big.csv", "big.jsonl"])
def test_large_text_file_is_read_in_chunks(monkeypatch, file_name):
    table = pl.read_csv(DEMO_PATH).with_columns(pl.col("ref").str.replace(" ", ',\n"é" '))
    table.write_csv("big.csv")
    table.write_ndjson("big.jsonl")
    expected = pifa.score(file_name).utterances
    monkeypatch.setattr("pifa.io.reading.chunked_reader.CHUNK_BYTES", 5000)
    assert pifa.score(file_name).utterances.equals(expected)
    content = Path(file_name).read_bytes()
    assert (
        pifa.score(write_file(file_name, content + b"\n" * 12_000)).systems["errors"].sum() == expected["errors"].sum()
    )
    with pytest.raises(pifa.PifaError, match=f"line {len(content.splitlines()) + 1}:"):
        pifa.score(write_file(file_name, content + b"x," * 20 + b"x\n"))
