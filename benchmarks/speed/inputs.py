"""Inputs of any size: windows of real text with simulated errors and metadata, cached on disk."""

from functools import cache

import numpy as np
import polars as pl

from benchmarks.shared import DATA_DIRECTORY, get_librispeech_path

_BATCH_SIZE = 500_000


@cache
def _load_tokens(language):
    if language == "mandarin":
        return pl.Series((DATA_DIRECTORY / "aishell-fastcorrect/valid.zh_CN_tgt").read_text("utf-8").split())
    lines = [line for name in ("clean", "other") for line in get_librispeech_path(name).read_text().splitlines()]
    return pl.Series([word for line in lines for word in line.split("\t")[1].split()])


def generate_text_pairs(row_count, mean_length, rng, language="english", error_rate=0.15):
    """Return columns `ref` and `hyp`, whose errors are 60% substitutions, 20% deletions and 20% insertions.

    Each reference joins two random windows of the corpus, so that the references are distinct.
    """
    tokens = _load_tokens(language)
    ref_lengths = rng.integers(mean_length // 2 + 1, 3 * mean_length // 2 + 1, row_count)
    row_indices = np.repeat(np.arange(row_count), ref_lengths)
    positions = np.arange(len(row_indices)) - (np.cumsum(ref_lengths) - ref_lengths)[row_indices]
    window_starts = rng.integers(len(tokens), size=(2, row_count))
    windows = (positions > mean_length // 3).astype(int)
    ref_indices = (window_starts[windows, row_indices] + positions) % len(tokens)
    # A draw under 0.2 is a deletion, under 0.4 an insertion, and under 1 a substitution.
    draws = rng.random(len(row_indices)) / np.broadcast_to(error_rate, row_count)[row_indices]
    repeat_counts = np.select([draws < 0.2, draws < 0.4], [0, 2], 1)
    hyp_indices = np.repeat(ref_indices, repeat_counts)
    is_replaced = np.repeat((draws > 0.4) & (draws < 1), repeat_counts)
    is_replaced[np.cumsum(repeat_counts)[repeat_counts == 2] - 1] = True
    hyp_indices[is_replaced] = rng.integers(len(tokens), size=is_replaced.sum())
    hyp_lengths = np.bincount(row_indices, repeat_counts, row_count).astype(int)

    def join_tokens(token_indices, lengths):
        table = pl.DataFrame({"row": np.repeat(np.arange(row_count), lengths), "token": tokens.gather(token_indices)})
        texts = table.group_by("row").agg(pl.col("token").str.join("" if language == "mandarin" else " "))
        return pl.repeat("", row_count, eager=True).scatter(*texts.sort("row"))

    return pl.DataFrame({"ref": join_tokens(ref_indices, ref_lengths), "hyp": join_tokens(hyp_indices, hyp_lengths)})


def generate_results(row_count, speaker_count, seed=0):
    """Return recogniser output with the factors `accent` and `snr`, which have effects, and `gender`."""
    rng = np.random.default_rng(seed)
    speaker_effects = rng.normal(0, 0.4, speaker_count)
    batches = []
    for start in range(0, row_count, _BATCH_SIZE):
        batch_size = min(_BATCH_SIZE, row_count - start)
        speaker = rng.integers(speaker_count, size=batch_size)
        snr = rng.normal(15, 5, batch_size).round(2)
        error_rate = 0.12 * np.exp(speaker_effects[speaker] + 0.1 * (speaker % 5) - 0.04 * (snr - 15))
        codes = {"id": start + np.arange(batch_size), "speaker": speaker, "accent": speaker % 5, "gender": speaker % 2}
        metadata = pl.DataFrame(codes).select(pl.format(f"{name[:3]}{{}}", name).alias(name) for name in codes)
        texts = generate_text_pairs(batch_size, 18, rng, error_rate=np.minimum(error_rate, 0.9))
        batches.append(metadata.with_columns(snr=snr).hstack(texts))
    return pl.concat(batches, rechunk=False)


def ensure_file(path, build_table):
    """Write `build_table()` to `path` unless it exists, and return `path`."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        getattr(build_table(), f"write_{path.suffix[1:]}")(path)
    return path
