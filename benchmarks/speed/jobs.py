"""Each job prepares its input in a directory, and returns its implementations: functions or command lines to time."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import polars as pl

import pifa
from benchmarks import shared
from benchmarks.calibration.scenarios import draw_grid
from benchmarks.speed import reference_tools
from benchmarks.speed.inputs import ensure_file, generate_results, generate_text_pairs

PIFA_EXECUTABLE = Path(sys.executable).with_name("pifa")
FACTORS = "accent,gender,snr"
SENTENCES_DIRECTORY = shared.DATA_DIRECTORY / "sentences-librispeech"


def build_pifa_calls(command, data=None, **options):
    """Return the Python function and the command line for one call of `command`."""
    flags = [argument for name, value in options.items() for argument in (f"--{name.replace('_', '-')}", value)]
    positional_arguments = [] if data is None else [data]
    return {
        "pifa": partial(getattr(pifa, command), *positional_arguments, **options),
        "pifa command": [PIFA_EXECUTABLE, command, *positional_arguments, *flags],
    }


def prepare_score(directory, row_count, mean_length, language="english"):
    import jiwer
    import werx

    path = ensure_file(
        directory / f"{language}-{row_count}.parquet",
        lambda: generate_text_pairs(row_count, mean_length, np.random.default_rng(0), language),
    )
    # werx only scores words, so its Mandarin input has a space between characters.
    tokenized_texts = pl.all().str.replace_all(r"\B", " ") if language == "mandarin" else pl.all()
    table = pl.read_parquet(path)
    columns = {name: column.to_list() for name, column in table.to_dict().items()}
    ref, hyp = (column.to_list() for column in table.select(tokenized_texts))
    implementations = build_pifa_calls("score", path)
    implementations |= {"pifa": partial(pifa.score, columns), "jiwer": partial(jiwer.process_words, ref, hyp)}
    if mean_length < 100:
        implementations["werx"] = partial(werx.analysis, ref, hyp)
    return implementations


def prepare_unrelated_texts(directory):
    rng = np.random.default_rng(0)
    columns = {name: [" ".join(f"w{rank}" for rank in rng.zipf(1.3, 50_000))] for name in ("ref", "hyp")}
    return build_pifa_calls("score", ensure_file(directory / "unrelated.csv", lambda: pl.DataFrame(columns)))


def prepare_english_normalizer(directory):
    paths = list(shared.EDACC_SYSTEM_PATHS.values())
    tables = [pl.read_ndjson(path, schema={"ref_raw": pl.String, "hyp_raw": pl.String}) for path in paths]
    return {
        "pifa": partial(pifa.score, paths, normalize="english"),
        "pifa command": [PIFA_EXECUTABLE, "score", *paths, "--normalize", "english"],
        "jiwer": partial(reference_tools.score_english_with_jiwer, tables),
    }


def ensure_results_file(directory, row_count, speaker_count, suffix="parquet"):
    path = directory / f"results-{row_count}-{speaker_count}.{suffix}"
    return ensure_file(path, lambda: generate_results(row_count, speaker_count))


def prepare_analyze(directory, row_count, speaker_count):
    path = ensure_results_file(directory, row_count, speaker_count, "csv")
    script_command = [sys.executable, reference_tools.__file__, path]
    return build_pifa_calls("analyze", path, factors=FACTORS) | {"script": script_command}


def prepare_model_fit(directory):
    def build_counts():
        return pifa.score(generate_results(100_000, 1000)).utterances.drop("ref", "hyp")

    path = ensure_file(directory / "counts.csv", build_counts)
    return {"pifa": partial(pifa.analyze, pl.read_csv(path), factors=FACTORS)}


def prepare_large_analyze(directory, row_count, speaker_count):
    path = ensure_results_file(directory, row_count, speaker_count)
    return {"pifa command": build_pifa_calls("analyze", path, factors=FACTORS)["pifa command"]}


def prepare_results_command(directory, command, row_count, **options):
    path = ensure_results_file(directory, row_count, row_count // 100)
    return build_pifa_calls(command, path, factors=FACTORS, **options)


def prepare_compare(directory, row_count):
    def build_system_pair():
        table = generate_results(row_count, row_count // 100)
        return table.rename({"hyp": "hyp_a"}).with_columns(hyp_b=table["hyp"].str.replace("the ", "a "))

    path = ensure_file(directory / f"two-{row_count}.parquet", build_system_pair)
    return build_pifa_calls("compare", path, factors=FACTORS)


def prepare_wide_compare(directory, system_count, factor_count, level_count):
    """Simulate the counts of 20,000 utterances, or of 3,000 if `system_count` exceeds 10, with 20 per speaker."""
    rng = np.random.default_rng(0)
    row_count = 3000 if system_count > 10 else 20_000
    speaker_count = row_count // 20
    speakers = np.arange(row_count) % speaker_count
    metadata = {
        f"f{index}": np.char.add("v", (rng.permutation(speaker_count) % level_count).astype(str))[speakers]
        for index in range(factor_count)
    }
    table = pl.DataFrame({"id": np.arange(row_count), "speaker": speakers, "length": 15, **metadata})
    mean_errors = 2 * rng.gamma(4, 1 / 4, speaker_count)[speakers] * np.where(metadata["f0"] < "v2", 2, 1)
    counts = pl.concat(
        table.with_columns(system=pl.lit(f"s{index}"), errors=rng.poisson(mean_errors)) for index in range(system_count)
    )
    path = ensure_file(directory / f"wide-{system_count}-{factor_count}.csv", lambda: counts)
    return build_pifa_calls("compare", path, factors=",".join(metadata))


def prepare_matrix(directory, speaker_count, condition_count):
    path = ensure_file(
        directory / f"grid-{condition_count}.csv",
        lambda: draw_grid(np.random.default_rng(0), speaker_count, condition_count),
    )
    return build_pifa_calls("matrix", path)


def ensure_speech_manifest(directory, copy_count):
    """Return a manifest of `copy_count` WAV copies of 100 real sentences (13 minutes), each copy at another gain."""
    import soundfile

    def write_clips():
        rows = []
        for row in pl.read_csv(SENTENCES_DIRECTORY / "manifest.csv").to_dicts():
            samples, sampling_rate = soundfile.read(SENTENCES_DIRECTORY / row["audio"])
            for copy_index in range(copy_count):
                path = str(directory / f"{copy_count}-{copy_index}-{row['id']}.wav")
                soundfile.write(path, samples * 0.97**copy_index, sampling_rate)
                rows.append((path, row["text"]))
        return pl.DataFrame(rows, schema=["audio", "text"], orient="row")

    return ensure_file(directory / f"speech-{copy_count}.csv", write_clips)


def create_output_directory(directory):
    return mkdtemp(dir=directory / "scratch")


def prepare_mix(directory, copy_count):
    import audiomentations  # here, so that the import is not timed

    path = ensure_speech_manifest(directory, copy_count)
    noise_path = shared.DATA_DIRECTORY / "noise/audio/restaurant.flac"
    flags = ["--noise", noise_path, "--snr", 10, "--out", directory / "scratch/out"]
    return {
        "pifa": lambda: pifa.mix(path, noise=noise_path, snr=10, out=create_output_directory(directory)),
        "pifa command": [PIFA_EXECUTABLE, "mix", path, *flags],
        "audiomentations": lambda: reference_tools.transform_files(
            pl.read_csv(path)["audio"],
            lambda: audiomentations.AddBackgroundNoise(noise_path, 10, 10, p=1),
            create_output_directory(directory),
        ),
    }


def prepare_impairment(directory, impairment):
    import audiomentations

    path = ensure_speech_manifest(directory, 1)
    impulse_response_path = shared.DATA_DIRECTORY / "rooms/seminar_clap.flac"
    severity = impulse_response_path if impairment == "reverb" else "mp3:32"
    transform_factories = {
        "reverb": lambda: audiomentations.ApplyImpulseResponse(impulse_response_path, p=1),
        "codec": lambda: audiomentations.Mp3Compression(32, 32, p=1),
    }
    return {
        "pifa": lambda: pifa.mix(path, impair={impairment: severity}, out=create_output_directory(directory)),
        "audiomentations": lambda: reference_tools.transform_files(
            pl.read_csv(path)["audio"], transform_factories[impairment], create_output_directory(directory)
        ),
    }


def prepare_measure(directory, copy_count):
    path = ensure_speech_manifest(directory, copy_count)
    cache_directory = directory / "scratch/cache"
    os.environ["PIFA_CACHE"] = str(cache_directory)

    def measure_and_clear_cache():
        pifa.measure(path)
        shutil.rmtree(cache_directory)

    return build_pifa_calls("measure", path) | {"pifa": measure_and_clear_cache}


def prepare_transcribe(directory):
    path = ensure_file(directory / "twenty.csv", lambda: pl.read_csv(ensure_speech_manifest(directory, 1)).head(20))
    return build_pifa_calls("transcribe", path, model="openai/whisper-tiny", language="en")


def prepare_experiment(directory):
    plan_path = Path(__file__).parents[2] / "examples/noise-kinds.toml"
    return build_pifa_calls("experiment", plan_path, out=directory / "scratch/run") | {
        "pifa": lambda: pifa.experiment(plan_path, out=create_output_directory(directory))
    }


JOBS = {
    "help": lambda directory: {"pifa command": [PIFA_EXECUTABLE, "--help"]},
    "demo": lambda directory: build_pifa_calls("demo", report=directory / "demo.html"),
    "score-3k": partial(prepare_score, row_count=3000, mean_length=18),
    "score-60k": partial(prepare_score, row_count=60_000, mean_length=18),
    "score-300k": partial(prepare_score, row_count=300_000, mean_length=18),
    "score-mandarin-300k": partial(prepare_score, row_count=300_000, mean_length=30, language="mandarin"),
    "score-documents": partial(prepare_score, row_count=200, mean_length=10_000),
    "score-unrelated": prepare_unrelated_texts,
    "score-english-normaliser": prepare_english_normalizer,
    "analyze-3k": partial(prepare_analyze, row_count=3000, speaker_count=100),
    "analyze-200k": partial(prepare_analyze, row_count=200_000, speaker_count=2000),
    "analyze-model": prepare_model_fit,
    "scale-1m-10k": partial(prepare_large_analyze, row_count=1_000_000, speaker_count=10_000),
    "scale-1m-100k": partial(prepare_large_analyze, row_count=1_000_000, speaker_count=100_000),
    "scale-10m-100k": partial(prepare_large_analyze, row_count=10_000_000, speaker_count=100_000),
    "report-1m": lambda directory: prepare_results_command(
        directory, "analyze", 1_000_000, report=directory / "million.html"
    ),
    "compare-3k": partial(prepare_compare, row_count=3000),
    "compare-300k": partial(prepare_compare, row_count=300_000),
    "many-systems": partial(prepare_wide_compare, system_count=100, factor_count=2, level_count=3),
    "many-factors": partial(prepare_wide_compare, system_count=2, factor_count=30, level_count=4),
    "many-levels": partial(prepare_wide_compare, system_count=2, factor_count=1, level_count=200),
    "power-3k": partial(prepare_results_command, command="power", row_count=3000),
    "power-1m": partial(prepare_results_command, command="power", row_count=1_000_000),
    "design-plan": lambda directory: build_pifa_calls("design", levels="2^11 3^12"),
    "design-1m": partial(prepare_results_command, command="design", row_count=1_000_000),
    "matrix-3k": partial(prepare_matrix, speaker_count=12, condition_count=3),
    "matrix-600k": partial(prepare_matrix, speaker_count=200, condition_count=10),
    "mix-100": partial(prepare_mix, copy_count=1),
    "mix-3k": partial(prepare_mix, copy_count=30),
    "mix-reverb": partial(prepare_impairment, impairment="reverb"),
    "mix-mp3": partial(prepare_impairment, impairment="codec"),
    "measure-100": partial(prepare_measure, copy_count=1),
    "measure-3k": partial(prepare_measure, copy_count=30),
    "transcribe-20": prepare_transcribe,
    "experiment-4x4": prepare_experiment,
}
