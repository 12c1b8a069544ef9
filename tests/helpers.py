from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile

import pifa
from benchmarks.calibration.scenarios import Scenario
from benchmarks.shared import SHARED_DIRECTORY

PROJECT_ROOT = Path(__file__).parents[1]
ORACLE_DIRECTORY = PROJECT_ROOT / "tests/oracles"
DEMO_PATH = Path(pifa.__file__).parent / "data/demo.csv"

requires_shared_data = pytest.mark.skipif(
    not SHARED_DIRECTORY.is_dir(), reason="the public data in ../shared is absent"
)


def require_extra(extra):
    """Return a marker that skips the test unless the optional dependency group `extra` is installed."""
    module = {"audio": "silero_vad", "asr": "transformers", "dask": "distributed"}[extra]
    return pytest.mark.skipif(not find_spec(module), reason=f"the '{extra}' extra is not installed")


def write_file(file_name, content, encoding="utf-8"):
    path = Path(file_name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def get_totals(result, *columns):
    """Return `columns` (by default, errors and length) of the first row of `result.systems`."""
    return result.systems.select(columns or ("errors", "length")).row(0)


def get_row(table, **column_values):
    """Return, as a dict, the only row of `table` that matches `column_values`."""
    return table.row(
        by_predicate=pl.all_horizontal(pl.col(name).eq_missing(value) for name, value in column_values.items()),
        named=True,
    )


def has_warning(result, substring):
    return any(substring in warning for warning in result.warnings)


def simulate_counts(seed=0, speaker_count=40, utterances_per_speaker=20, **effects):
    """Return a table of simulated error counts; `effects` are passed to `Scenario`."""
    table = Scenario(speaker_count, utterances_per_speaker, **effects).draw(np.random.default_rng(seed))
    return table.drop("expected").with_columns(id=pl.int_range(pl.len()).cast(pl.String))


def generate_tone(frequency, duration=1.0, sampling_rate=16000, amplitude=0.2):
    return amplitude * np.sin(2 * np.pi * frequency * np.arange(round(duration * sampling_rate)) / sampling_rate)


def save_audio(path, samples, sampling_rate=16000, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, sampling_rate, **options)
    return str(path)


def write_tone_manifest(clip_count=6, duration=1.0, amplitude=0.2):
    """Write `clip_count` sine tones, two per speaker, and return the path of their manifest."""
    rows = []
    for index in range(clip_count):
        path = save_audio(f"clips/u{index}.wav", generate_tone(200 + 40 * index, duration, amplitude=amplitude))
        rows.append((f"u{index}", path, "a b", f"s{index // 2}"))
    pl.DataFrame(rows, schema=["id", "audio", "ref", "speaker"], orient="row").write_csv("clips.csv")
    return "clips.csv"


WORD_FREQUENCIES_HZ = {"low": 400, "middle": 1100, "high": 2600}


def write_tone_corpus():
    """Write 80 synthetic utterances, each word a tone with up to 4% pitch jitter, and return the manifest path."""
    rng = np.random.default_rng(0)
    rows = []
    for index in range(80):
        words = rng.choice(list(WORD_FREQUENCIES_HZ), rng.integers(1, 4)).tolist()
        speaker = index % 8
        word_samples = [
            np.pad(generate_tone(WORD_FREQUENCIES_HZ[word] * rng.uniform(0.96, 1.04), 0.25) * np.hanning(4000), 1200)
            for word in words
        ]
        path = save_audio(f"audio/{index}.wav", np.concatenate(word_samples))
        rows.append((path, " ".join(words), f"s{speaker}", "train" if speaker < 5 else "test"))
    pl.DataFrame(rows, schema=["audio", "text", "speaker", "split"], orient="row").write_csv("corpus.csv")
    return "corpus.csv"
