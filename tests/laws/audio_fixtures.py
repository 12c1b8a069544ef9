"""Tone clips and shell-script recognisers for the commands that read audio."""

from pathlib import Path

import polars as pl

from tests.helpers import generate_tone, save_audio, write_file
from tests.laws.writers import write_table

PLAN = """
recognizer = "command"
fixed = "prompt"
[command]
train = "sh train.sh {{model}} {{data}}"
decode = "sh decode.sh {{model}} {{data}} {{out}} {{jsonl}}"
depends = ["conf"]
[train]
data = "{manifest_name}"
where = {{ split = "train" }}
conditions.clean = {{}}
conditions.quiet = {{ gain = -10 }}
[test]
data = "{manifest_name}"
where = {{ split = "test" }}
conditions.clean = {{}}
conditions.quiet = {{ gain = -10 }}
"""


def write_manifest(directory=".", prefix=""):
    """Write six clips and return their manifest's path. `prefix` starts every file name, id, speaker and word."""
    rows = []
    for index in range(6):
        audio_name = f"{prefix}audio/{prefix}clip{index}.wav"
        save_audio(Path(directory, audio_name), generate_tone(300 + 50 * index, 0.3))
        split = "train" if index < 3 else "test"
        rows.append((f"{prefix}clip{index}", audio_name, f"{prefix}red {prefix}sky", f"{prefix}person{index}", split))
    table = pl.DataFrame(rows, schema=["id", "audio", "text", "speaker", "split"], orient="row")
    return write_table(table, Path(directory, f"{prefix}clips.csv"))


def write_experiment(directory=".", prefix=""):
    """Write a plan whose models output the text in conf/word for every clip, and return its path."""
    manifest_path = write_manifest(directory, prefix)
    write_file(Path(directory, "conf/word"), f"{prefix}red")
    write_file(Path(directory, "train.sh"), 'cat $(find conf -type f) > "$1/word"')
    write_file(Path(directory, "decode.sh"), 'sed "s/ .*/ $(cat "$1/word")/" "$2/text" > "$3"')
    return write_file(Path(directory, f"{prefix}plan.toml"), PLAN.format(manifest_name=manifest_path.name))
