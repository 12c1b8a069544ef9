"""`stress` reports a failure threshold only if the increase in errors is significant."""

import polars as pl
import pytest
import soundfile

import pifa
from tests.helpers import generate_tone, save_audio

REFERENCE = "a b c d e f g h i j"
CLIP_COUNT = 8


@pytest.mark.parametrize(("failing_clip_count", "expected_threshold"), [(1, None), (CLIP_COUNT, -20)])
def test_doubled_rate_is_a_threshold_only_if_significant(failing_clip_count, expected_threshold):
    def transcribe_clip(path):
        """Make one error, or ten on a quiet clip whose index, encoded in its duration, is a failing one."""
        samples, sampling_rate = soundfile.read(path)
        clip_index = round(len(samples) / sampling_rate * 10) - 5
        is_failure = samples.max() < 0.1 and clip_index < failing_clip_count
        return "" if is_failure else REFERENCE.replace("a", "x")

    paths = [save_audio(f"clips/{index}.wav", generate_tone(400, (index + 5) / 10)) for index in range(CLIP_COUNT)]
    clips = pl.DataFrame({"audio": paths, "speaker": range(CLIP_COUNT), "ref": REFERENCE})
    result = pifa.stress(clips, model=transcribe_clip, impair="gain=-20", out="stress")
    assert result.conditions.filter(impairment="gain")["ratio"].item() > 2
    assert result.limits["breaks_at"].item() == expected_threshold
