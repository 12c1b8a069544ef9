"""Write one release's stored files from synthetic data. Run with that release: python write_fixtures.py DIRECTORY"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

import pifa

SAMPLING_RATE = 8000
WORD_FREQUENCIES_HZ = {"low": 400, "high": 2600}
REFERENCES = ["Then Okonkwo paid 17 dollars.", "Um, it is a colourful note book.", "We walked across that bridge.", ""]
HYPOTHESES = {
    "a": ["then a conco paid seventeen dollars", "it's a colorful notebook", "we walked", "thank you"],
    "b": ["Then Okonkwo paid $70", "", "we talked across that old bridge", ""],
}
INPUT_FILES = {
    "terms.txt": "Okonkwo\nbridge\n",
    "german.csv": "id,ref,hyp\nu1,wir haben 21 Häuser,wir haben einundzwanzig Mäuse\nu2,die Straße,die Strasse da\n",
    "ref.stm": "c 1 ann 0 2 good morning to you\nc 1 bob 2 4 how are (uh) things\nc 1 ann 4 6 very { ok / well }\n",
    "hyp.stm": "c 1 x 0 2 good evening to you\nc 1 y 2 4 how are things\nc 1 y 4 6 very well thanks\n",
}
SPLIT_TEMPLATE = """[{0}]
data = "corpus.csv"
where = {{ split = "{0}" }}
conditions.clean = {{}}
conditions.noisy = {{ noise = "hum", snr = 0, clip = 0.1 }}
"""


def write_scores():
    rows = [
        {"id": f"u{index}", "system": system, "speaker": f"s{index % 6}", "accent": ("north", "south")[index % 2]}
        | {"ref": REFERENCES[index % 4], "hyp": hyps[index % 4]}
        for system, hyps in HYPOTHESES.items()
        for index in range(12)
    ]
    pl.DataFrame(rows).write_csv("inputs/transcripts.csv")
    for suffix in ("csv", "tsv", "jsonl", "parquet", "xlsx"):
        pifa.score("inputs/transcripts.csv", out=f"scores.{suffix}")
    pifa.score("inputs/transcripts.csv", words="words.csv")
    pifa.score("inputs/transcripts.csv", terms="inputs/terms.txt", out="scores-terms.csv")
    pifa.score("inputs/german.csv", language="de", out="scores-language.csv")
    pifa.score("inputs/ref.stm", hyp="inputs/hyp.stm", out="scores-turns.csv")
    pifa.score("inputs/ref.stm", hyp="inputs/hyp.stm", metric="cpwer", out="scores-cpwer.csv")


def write_corpus():
    times = np.arange(SAMPLING_RATE // 4) / SAMPLING_RATE
    rows = []
    for index in range(12):
        word = list(WORD_FREQUENCIES_HZ)[index // 6]
        tone = 0.2 * np.sin(2 * np.pi * (WORD_FREQUENCIES_HZ[word] + 10 * index) * times) * np.hanning(len(times))
        soundfile.write(f"inputs/u{index}.flac", np.pad(tone, 400), SAMPLING_RATE)
        rows.append((f"u{index}", f"u{index}.flac", word, f"s{index % 6}", "train" if index % 6 < 3 else "test"))
    pl.DataFrame(rows, ["id", "audio", "ref", "speaker", "split"], orient="row").write_csv("inputs/corpus.csv")
    soundfile.write("inputs/hum.flac", 0.1 * np.sin(2 * np.pi * 100 * np.tile(times, 2)), SAMPLING_RATE)


def robust(path):
    return "low"


def fragile(path):
    samples, _ = soundfile.read(path)
    return "high" if np.split(samples, [200])[0].std() < 0.01 else "low and noisy"


def write_audio_results():
    pifa.mix("inputs/corpus.csv", where="speaker=s0", noise="hum=inputs/hum.flac", snr="normal(10, 2)", out="mixed")
    pifa.design("inputs/transcripts.csv", where="system=a", factors="accent", per_group=3, out="testset.csv")
    pifa.stress("inputs/corpus.csv", model=[robust, fragile], impair=["noise=30,0", "codec=g711"], out="stress")
    splits = "".join(map(SPLIT_TEMPLATE.format, ("train", "test")))
    Path("inputs/plan.toml").write_text(f'noises.hum = "hum.flac"\nhmm = {{ states = 2, gaussians = 1 }}\n{splits}')
    pifa.experiment("inputs/plan.toml", out="run")


def delete_large_and_machine_specific_files():
    for pattern in ("stress/audio", "run/logs", "run/data/*/audio", "run/models/*/*/"):
        for directory in list(Path().glob(pattern)):
            shutil.rmtree(directory)
    for cache_path in list(Path().rglob(".pifa-*")):
        cache_path.write_bytes(b"")
    for lock_path in list(Path().rglob(".pifa-lock")):
        lock_path.unlink()


if __name__ == "__main__":
    Path(sys.argv[1], "inputs").mkdir(parents=True)
    os.chdir(sys.argv[1])
    for file_name, text in INPUT_FILES.items():
        Path("inputs", file_name).write_text(text, encoding="utf-8")
    write_scores()
    write_corpus()
    write_audio_results()
    delete_large_and_machine_specific_files()
