"""Why a speech recogniser fails, whether a difference is real, and what data to collect or train on next."""

from importlib import import_module
from typing import TYPE_CHECKING

from pifa.errors import PifaError
from pifa.version import __version__

# The module in `commands` that defines each result class. A command is defined in the module of the same name.
_RESULT_MODULES = {
    "Analysis": "analyze",
    "Comparison": "compare",
    "Design": "design",
    "DryRun": "experiment",
    "Manifest": "audio",
    "Matrix": "matrix",
    "Power": "power",
    "Result": "results",
    "Score": "score",
    "Stress": "stress",
}

if TYPE_CHECKING:
    from pifa.commands.analyze import Analysis, analyze
    from pifa.commands.audio import Manifest
    from pifa.commands.compare import Comparison, compare
    from pifa.commands.demo import demo
    from pifa.commands.design import Design, design
    from pifa.commands.experiment import DryRun, experiment
    from pifa.commands.matrix import Matrix, matrix
    from pifa.commands.measure import measure
    from pifa.commands.mix import mix
    from pifa.commands.power import Power, power
    from pifa.commands.results import Result
    from pifa.commands.score import Score, score
    from pifa.commands.stress import Stress, stress
    from pifa.commands.transcribe import transcribe
else:  # Hidden from type checkers: a module-level __getattr__ would make them accept any attribute name.

    def __getattr__(name):
        """Import `name` lazily, so that start-up loads only the modules of the command that is run."""
        if name in __all__:
            return getattr(import_module(f"pifa.commands.{_RESULT_MODULES.get(name, name)}"), name)
        raise AttributeError(f"module 'pifa' has no attribute {name!r}")


__all__ = [
    "Analysis",
    "Comparison",
    "Design",
    "DryRun",
    "Manifest",
    "Matrix",
    "PifaError",
    "Power",
    "Result",
    "Score",
    "Stress",
    "__version__",
    "analyze",
    "compare",
    "demo",
    "design",
    "experiment",
    "matrix",
    "measure",
    "mix",
    "power",
    "score",
    "stress",
    "transcribe",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__
