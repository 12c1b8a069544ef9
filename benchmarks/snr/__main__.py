"""Mix real sentences with each noise at 0 to 20 dB, estimate the SNR blindly, and print the errors in dB."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import soundfile

import pifa
from benchmarks.shared import DATA_DIRECTORY
from benchmarks.snr import noises
from benchmarks.snr.wada import estimate_wada_snr
from pifa.audio.level import compute_mean_power, compute_speech_power

# For each split, the parity of its speakers' indices, and its noises. The estimator was tuned on the first.
SPLITS = {
    "tuning": (0, ["restaurant", "bus", "aircon", "washing_machine", "white", "knocks", "gusts", "siren"]),
    "held-out": (1, ["metro", "street", "boiler", "knocks", "gusts", "siren", "engine", "cries", "typing"]),
}
_MIN_CLEAN_SNR = 28


def estimate_snrs(split, directory):
    """Return a row for each mixture, with pifa's estimate in `snr`, WADA's in `wada`, and the total in `true_snr`."""
    parity, noise_names = SPLITS[split]
    table = pifa.measure(DATA_DIRECTORY / "sentences-librispeech", properties="snr").manifest.rename(
        {"snr": "source_snr"}
    )
    table = table.filter((pl.col("speaker").cast(int).rank("dense") - 1) % 2 == parity)
    paths = {name: DATA_DIRECTORY / f"noise/audio/{name}.flac" for name in noise_names} | {"white": "white"}
    synthetic_names = [name for name in noise_names if name in noises.GENERATORS]
    for seed, name in enumerate(synthetic_names):
        samples = noises.GENERATORS[name](np.random.default_rng([parity, seed]))
        paths[name] = directory / f"{name}.wav"
        soundfile.write(paths[name], 0.9 * samples / np.abs(samples).max(), noises.SAMPLING_RATE, "FLOAT")
    mixtures = pifa.mix(table, noise=paths, shares=noise_names, snr="0,5,10,15,20", out=directory / "mixed").manifest
    estimates = pifa.measure(mixtures, properties="snr").manifest
    # WADA's SNR is relative to the whole file's level, so add each sentence's offset to the active speech level.
    offsets = {}
    for utterance, path in table.select("id", "audio").rows():
        samples, sampling_rate = soundfile.read(path, dtype="float32")
        offsets[utterance] = 10 * np.log10(
            compute_speech_power(samples, sampling_rate, "p56") / compute_mean_power(samples)
        )
    wada_snrs = [
        estimate_wada_snr(soundfile.read(path)[0]) + offsets[source]
        for path, source in estimates["audio", "source"].rows()
    ]
    added_noise, source_noise = (10 ** (-pl.col(column) / 10) for column in ("snr_given", "source_snr"))
    total_noise = added_noise * (1 + source_noise) + source_noise
    return estimates.with_columns(wada=pl.Series(wada_snrs), true_snr=-10 * total_noise.log10())


def summarize_errors(estimates, true_column):
    pifa_error = pl.col("snr") - pl.col(true_column)
    wada_error = pl.col("wada") - pl.col(true_column)
    columns = {
        "error": pifa_error.abs().mean(),
        "bias": pifa_error.mean(),
        "WADA error": wada_error.abs().mean(),
        "no estimate": pl.col("snr").null_count(),
        "clips": pl.len(),
    }
    errors_by_noise = estimates.group_by("noise", maintain_order=True).agg(**columns)
    return pl.concat([errors_by_noise, estimates.select(noise=pl.lit("all"), **columns)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", nargs="?", choices=SPLITS, default="held-out")
    with TemporaryDirectory() as directory:
        estimates = estimate_snrs(parser.parse_args().split, Path(directory))
    with pl.Config(
        tbl_rows=20,
        float_precision=2,
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print("Against the SNR asked for:")
        print(summarize_errors(estimates, "snr_given"))
        print(f"The same, on sentences whose own SNR is {_MIN_CLEAN_SNR} dB or more:")
        print(summarize_errors(estimates.filter(pl.col("source_snr") >= _MIN_CLEAN_SNR), "snr_given"))
        print("Against the added noise and the recording's own together:")
        print(summarize_errors(estimates, "true_snr"))


if __name__ == "__main__":
    main()
