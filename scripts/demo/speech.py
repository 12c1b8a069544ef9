"""Generate the bundled synthetic speech: digit strings in twelve eSpeak NG voices. Requires `espeak-ng`."""

import io
import random
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
import soxr

OUTPUT_DIRECTORY = Path(__file__).parents[2] / "src/pifa/data/speech"
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
VOICES = ["m1", "f1", "m2", "f2", "m3", "f3", "m4", "f4", "m5", "f5", "m6", "m7"]
SAMPLING_RATE = 16_000


def synthesize_speech(text, voice, rng):
    speed = str(rng.randint(135, 165))
    pitch = str(rng.randint(40, 60))
    wav = subprocess.check_output(["espeak-ng", "-v", f"en-us+{voice}", "-s", speed, "-p", pitch, "--stdout", text])
    samples, source_sampling_rate = soundfile.read(io.BytesIO(wav))
    return np.pad(0.5 * soxr.resample(samples, source_sampling_rate, SAMPLING_RATE), (SAMPLING_RATE // 10, 0))


def main():
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    rng = random.Random(0)
    rows = []
    for voice_index, voice in enumerate(VOICES):
        split = "test" if voice_index % 4 in (0, 3) else "train"
        words = rng.sample(DIGITS * 4, 40)
        for clip_index in range(10):
            utterance_id = f"{voice}-{clip_index}"
            text = " ".join(words[4 * clip_index : 4 * clip_index + 4])
            path = OUTPUT_DIRECTORY / f"{utterance_id}.opus"
            samples = synthesize_speech(text, voice, rng)
            soundfile.write(path, samples, SAMPLING_RATE, "OPUS", format="OGG", compression_level=0.94)
            rows.append((utterance_id, path.name, text, f"synthetic-{voice}", split))
    manifest = pl.DataFrame(rows, ["id", "audio", "text", "speaker", "split"], orient="row")
    manifest.write_csv(OUTPUT_DIRECTORY / "manifest.csv")


if __name__ == "__main__":
    main()
