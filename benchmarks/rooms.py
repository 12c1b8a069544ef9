"""Sensitivity of the blind measures to reverberation and to noise bursts. Run: python -m benchmarks.rooms"""

from tempfile import TemporaryDirectory

import polars as pl
from scipy.stats import spearmanr

import pifa
from benchmarks.shared import DATA_DIRECTORY

SPEECH_MANIFEST = DATA_DIRECTORY / "sentences-librispeech/manifest.csv"


def check_reverberation(output_directory):
    rooms = pl.read_csv(DATA_DIRECTORY / "rooms/rooms.csv")
    impairments = {"reverb": [DATA_DIRECTORY / "rooms" / name for name in rooms["audio"]]}
    mix_result = pifa.mix(SPEECH_MANIFEST, out=output_directory, impair=impairments, noise="white", snr=20)
    measurements = pifa.measure(mix_result.manifest).manifest
    rt60 = measurements["reverb"].replace_strict(rooms["audio"].str.strip_suffix(".flac"), rooms["t20_mid"])
    print(f"Rank correlation with the RT60: {spearmanr(rt60, measurements['reverberation'])[0]:.2f}")


def check_snr_reliability(output_directory):
    noises = {path.name: path for path in sorted((DATA_DIRECTORY / "noise-events").iterdir()) if path.is_dir()}
    options = {"noise": noises, "shares": list(noises), "snr": "uniform(0, 20)", "part": "all", "seed": 1}
    measurements = pifa.measure(pifa.mix(SPEECH_MANIFEST, out=output_directory, **options).manifest).manifest
    absolute_error = (pl.col("snr") - pl.col("snr_achieved")).abs()
    for name, predicate in {"over 10 dB wrong": absolute_error > 10, "within 3 dB": absolute_error < 3}.items():
        rows = measurements.filter(predicate)
        print(f"Of {rows.height} SNRs {name}, {1 - rows['snr_reliable'].mean():.0%} are marked")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        check_reverberation(temporary_directory)
        check_snr_reliability(temporary_directory)
