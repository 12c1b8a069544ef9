"""Reduction of pifa's size thresholds, so that a small input takes the code paths of a large one."""

# Each constant that may affect only time and memory, with a value that the generated inputs exceed.
_BATCH_SIZES = {
    "pifa.alignment.counts._MAX_UNBANDED_TOKENS": 5,
    "pifa.alignment.streams._MAX_STORED_CELLS": 100,
    "pifa.io.reading.chunked_reader.CHUNK_BYTES": 5000,
    "pifa.scoring.scorer._CHUNK_BYTES": 4000,
    "pifa.scoring.scorer._CHUNKS_PER_PROGRESS_STEP": 2,
    "pifa.scoring.aligned_batch._BATCH_BYTES": 5000,
    "pifa.scoring.stored._CHECKSUM_BATCH_ROWS": 130,
    "pifa.stats.regression._CHUNK_VALUE_COUNT": 200,
}
# Each constant above which pifa works on a sample.
_SAMPLE_SIZES = {
    "pifa.causes.vocabulary._MAX_SAMPLE_TEXTS": 30,
    "pifa.causes.vocabulary._MAX_SCRIPT_SAMPLE_TEXTS": 30,
    "pifa.scoring.mismatch._SAMPLE_SIZE": 30,
    "pifa.text.languages._MAX_SAMPLE_ROWS": 30,
}


def reduce_batch_sizes(monkeypatch):
    for target, value in _BATCH_SIZES.items():
        monkeypatch.setattr(target, value)


def reduce_sample_sizes(monkeypatch):
    for target, value in _SAMPLE_SIZES.items():
        monkeypatch.setattr(target, value)
