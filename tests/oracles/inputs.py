"""Write the simulated input files for the R and SCTK scripts."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

rng = np.random.default_rng(1)

speaker = np.repeat(np.arange(14), rng.integers(8, 20, 14))
row_count = len(speaker)
length = rng.integers(4, 25, row_count)
room = rng.choice(["car", "hall", "office"], row_count)
rate_multiplier = rng.lognormal(0, 0.4, 14)[speaker] * (1 + 0.6 * (room == "car"))
pl.DataFrame(
    {
        "speaker": [f"s{index}" for index in speaker],
        "accent": np.where(speaker % 3, "north", "south"),
        "room": room,
        "length": length,
        "errors": rng.poisson(0.15 * length * rate_multiplier),
        "other": rng.poisson(0.12 * length * rate_multiplier),
        "value": (rate_multiplier + rng.normal(0, 0.3, row_count)).round(4),
    }
).write_csv("utterances.csv")

cells = list(product(range(9), "abc", "wxyz"))
speaker_effect = rng.lognormal(0, 0.3, 9)
speaker_test_effect = rng.lognormal(0, 0.3, (9, 4))
grid_rows = []
for speaker_index, train, test in cells:
    expected_errors = 30 * speaker_effect[speaker_index] * speaker_test_effect[speaker_index, "wxyz".index(test)]
    if train + test in ("aw", "bx"):
        expected_errors *= 0.8
    errors = rng.poisson(expected_errors)
    grid_rows.append({"speaker": f"s{speaker_index}", "train": train, "test": test, "length": 200, "errors": errors})
pl.DataFrame(grid_rows).write_csv("grid.csv")

sentences = {
    f"s{speaker_index:02}-{utterance_index}": [
        f"w{word_index}" for word_index in rng.permutation(40)[: rng.integers(4, 11)]
    ]
    for speaker_index, utterance_index in product(range(16), range(4))
}
for name, error_rate in (("ref", 0), ("a", 0.07), ("b", 0.13)):
    transcripts = {
        utterance_id: [rng.choice(["x", "x", ""]) if rng.random() < error_rate else word for word in words]
        for utterance_id, words in sentences.items()
    }
    Path(f"{name}.trn").write_text(
        "".join(f"{' '.join(filter(None, words))} ({utterance_id})\n" for utterance_id, words in transcripts.items())
    )

# Speakers crossed with sentences. Speaker 1 is an outlier, speaker 15 has at most 2 rows, and 3 of 16 are "north".
speaker, sentence = (axis.ravel() for axis in np.indices((16, 12)))
is_included = (rng.random(len(speaker)) < 0.85) & ((speaker < 15) | (sentence < 2))
speaker, sentence = speaker[is_included], sentence[is_included]
length = rng.integers(8, 20, 12)[sentence]
room = rng.choice(["car", "hall", "office"], len(speaker))
rate_multiplier = rng.lognormal(0, 0.25, 16)[speaker] * rng.lognormal(0, 0.5, 12)[sentence] * (1 + 2.5 * (speaker == 1))
expected_errors = 0.2 * length * rate_multiplier * (1 + 0.4 * (room == "car"))
pl.DataFrame(
    {
        "speaker": [f"s{index}" for index in speaker],
        "sentence": [f"t{index}" for index in sentence],
        "accent": np.where(speaker < 3, "north", "south"),
        "topic": np.where(sentence % 2, "news", "sport"),
        "room": room,
        "length": length,
        "errors": rng.poisson(expected_errors),
        "other": rng.poisson(
            expected_errors * rng.lognormal(0, 0.4, 16)[speaker] * rng.lognormal(0, 0.7, 12)[sentence]
        ),
    }
).write_csv("clustered.csv")
