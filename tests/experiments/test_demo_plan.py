from pathlib import Path

import pifa
from tests.helpers import write_file


def test_deleted_audio_is_regenerated():
    pifa.demo(files=".", report=None)
    plan = Path("plan.toml").read_text().replace("conditions.room = { reverb = 0.8 }\n", "")
    write_file("plan.toml", plan + "[hmm]\nstates = 3\ngaussians = 1\n")
    original_cells = pifa.experiment("plan.toml", out="run").cells
    for path in (*Path("run").rglob("*.wav"), *Path("run/hypotheses").iterdir()):
        path.unlink()
    assert pifa.experiment("plan.toml", out="run").cells.equals(original_cells)
