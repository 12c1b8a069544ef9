"""Time and memory are linear in the length of a recording."""

import random
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import pifa
from benchmarks.recordings import measure_script, write_timed_recording
from tests.helpers import get_totals

DIGIT_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_is_linear_in_recording_length():
    megabytes_by_minutes = {}
    for minutes in (10, 120):
        write_timed_recording(Path.cwd(), minutes, "separate turns")
        _, megabytes_by_minutes[minutes] = measure_script("pifa", "pifa.score('ref.stm', hyp='hyp.ctm', language='en')")
    # Storing the segments once per turn would take 9 MB per minute.
    assert megabytes_by_minutes[120] - megabytes_by_minutes[10] < 110


@pytest.mark.parametrize("digit_count", [1, 10])
@pytest.mark.parametrize("columns", [("ref", "hyp"), ("hyp", "ref")])
def test_ten_thousand_spaced_digits_are_reconciled_quickly(digit_count, columns):
    digits = random.Random(0).choices(range(digit_count), k=10_000)
    texts = [" ".join(map(str, digits)), " ".join(DIGIT_WORDS[digit] for digit in digits)]
    start = time.process_time()
    result = pifa.score(pl.DataFrame(dict(zip(columns, texts))), language="en")
    assert get_totals(result) == (0, 10_000)
    assert time.process_time() - start < 15
