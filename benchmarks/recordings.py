"""Whole recordings compared with asclite, fstalign, jiwer and meeteval. Run: python -m benchmarks.recordings"""

import random
import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import pifa
from benchmarks.shared import EARNINGS_DIRECTORY, MEETINGS_DIRECTORY
from pifa.scoring.turns import sort_turns

ASCLITE_RATES = {1: 2112 / 4496, 2: 4629 / 9151, 4: 10603 / 18883}  # by the maximum number of overlapping speakers
FSTALIGN_RATES = {2: 572 / 4717, 3: 254 / 2399}  # by speaker label
PIFA_SCRIPT = f"""
directory = Path('{EARNINGS_DIRECTORY}')
pifa.score(directory / 'ref', hyp=sorted((directory / 'hyp').iterdir()), meta=directory / 'normalizations')
"""
JIWER_SCRIPT = f"""
def read_transcript(path):
    lines = path.read_text().lower().splitlines()
    return ' '.join(line.split()[4] if path.suffix == '.ctm' else line.split('|')[0] for line in lines[1:])
for system in Path('{EARNINGS_DIRECTORY}/hyp').iterdir():
    hyp_paths = sorted(system.iterdir())
    ref_paths = [Path('{EARNINGS_DIRECTORY}/ref') / f'{{path.stem}}.nlp' for path in hyp_paths]
    jiwer.wer(list(map(read_transcript, ref_paths)), list(map(read_transcript, hyp_paths)))
"""
PROFILE_TEMPLATE = """
import time
start = time.time()
from pathlib import Path
import {module}
{code}
print(time.time() - start, int(Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0]) / 1024)
"""


def measure_script(module, code):
    """Return the seconds and the peak megabytes of a new process that imports `module` and runs `code`."""
    script = PROFILE_TEMPLATE.format(module=module, code=code)
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return tuple(map(float, process.stdout.split()[-2:]))


def format_script_profile(module, code):
    seconds, megabytes = measure_script(module, code)
    return f"{seconds:.1f} s, {megabytes:.0f} MB"


def write_simulated_meeting(directory, hours):
    """Write a reference and a hypothesis STM file to `directory`, and return their paths as Python literals."""
    rng = random.Random(0)
    vocabulary = [f"w{index}x" for index in range(3000)]
    turns = [(f"p{rng.randrange(4)}", 8 * index, rng.choices(vocabulary, k=20)) for index in range(450 * hours)]
    for name, error_rate, time_offset in (("ref", 0, 0), ("hyp", 0.15, 0.15)):
        lines = []
        for speaker, start, ref_words in turns:
            text = " ".join(rng.choice(vocabulary) if rng.random() < error_rate else word for word in ref_words)
            lines.append(f"m 1 {speaker} {start + time_offset} {start + 7} {text}")
        (directory / f"{name}.stm").write_text("\n".join(lines))
    return f"'{directory}/ref.stm'", f"'{directory}/hyp.stm'"


def write_timed_recording(directory, minutes, layout):
    """Write `ref.stm` and `hyp.ctm` to `directory`: 180 words a minute, 15% of them substituted.

    `layout` is `separate turns`, `chained turns` (each overlaps the next) or `one turn`.
    """
    rng = random.Random(0)
    vocabulary = ["".join(letters) for letters in product("bdfgklmnp", "aeiou", "bdfgklmnp", "xz")]
    duration = 9 if layout == "chained turns" else 7
    turns = [(f"p{index % 4}", 8 * index, rng.choices(vocabulary, k=24)) for index in range(minutes * 60 // 8)]
    hyp_words = sorted(
        (start + duration * index / len(words), rng.choice(vocabulary) if rng.random() < 0.15 else word)
        for _, start, words in turns
        for index, word in enumerate(words)
    )
    if layout == "one turn":
        turns = [("p0", 0, [word for _, _, words in turns for word in words])]
        duration = minutes * 60
    ref_lines = [f"m 1 {speaker} {start} {start + duration} {' '.join(words)}" for speaker, start, words in turns]
    (directory / "ref.stm").write_text("\n".join(ref_lines))
    (directory / "hyp.ctm").write_text("\n".join(f"m 1 {start:.2f} 0.25 {word} 0.9" for start, word in hyp_words))


def measure_memory():
    with TemporaryDirectory() as directory:
        for layout in ("separate turns", "chained turns", "one turn"):
            write_timed_recording(Path(directory), 120, layout)
            for options in ("", f"words='{directory}/words.csv'", f"report='{directory}/report.html'"):
                code = f"pifa.score('{directory}/ref.stm', hyp='{directory}/hyp.ctm', {options})"
                output_name = options.partition("=")[0] or "no output"
                print(f"Two hours as stm and ctm, {layout}, {output_name}:", format_script_profile("pifa", code))


def compare_with_asclite():
    turns = pifa.score(
        MEETINGS_DIRECTORY / "rt04s/ref.stm", hyp=MEETINGS_DIRECTORY / "rt04s/hyp.ctm", normalize="lower"
    ).utterances
    turns = turns.with_columns(sort_turns(turns).sort("index")["group"])
    for max_speakers, asclite_rate in ASCLITE_RATES.items():
        selected_turns = turns.filter(pl.col("speaker").n_unique().over("group") <= max_speakers)
        errors, length = selected_turns["errors"].sum(), selected_turns["length"].sum()
        formatted_rate = f"{errors}/{length} = {errors / length:.2%}"
        print(f"RT-04, up to {max_speakers} speakers: {formatted_rate}; asclite {asclite_rate:.2%}")


def compare_with_fstalign():
    hyp_paths = sorted((EARNINGS_DIRECTORY / "hyp").iterdir())
    for normalizer in ("auto", "basic"):
        result = pifa.score(
            EARNINGS_DIRECTORY / "ref", hyp=hyp_paths, meta=EARNINGS_DIRECTORY / "normalizations", normalize=normalizer
        )
        rates = result.systems.select("system", "rate").rows()
        print(f"Earnings-21, {normalizer}:", ", ".join(f"{system} {rate:.2%}" for system, rate in rates))
        for speaker, fstalign_rate in FSTALIGN_RATES.items():
            turns = result.utterances.filter(system="microsoft", recording="4320211", speaker_label=speaker)
            speaker_rate = turns["errors"].sum() / turns["length"].sum()
            print(f"  speaker {speaker}: {speaker_rate:.2%}; fstalign {fstalign_rate:.2%}")


def compare_speed():
    pifa_profile = format_script_profile("pifa", PIFA_SCRIPT)
    print(
        "Earnings-21: pifa", pifa_profile, "| jiwer, without alternatives", format_script_profile("jiwer", JIWER_SCRIPT)
    )
    with TemporaryDirectory() as directory:
        for hours in (1, 10):
            ref, hyp = write_simulated_meeting(Path(directory), hours)
            print(f"{hours} simulated hours:", format_script_profile("pifa", f"pifa.score({ref}, hyp={hyp})"))
            pifa_profile = format_script_profile("pifa", f"pifa.score({ref}, hyp={hyp}, metric='cpwer')")
            meeteval_profile = format_script_profile("meeteval", f"meeteval.wer.cpwer({ref}, {hyp})")
            print("  cpWER", pifa_profile, "| meeteval", meeteval_profile)


if __name__ == "__main__":
    compare_with_asclite()
    compare_with_fstalign()
    compare_speed()
    measure_memory()
