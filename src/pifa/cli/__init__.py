"""The command line. Each command is the Python function of the same name."""

import io
import sys
import traceback
from collections.abc import Sequence
from typing import Literal

from pifa.errors import PifaError
from pifa.version import __version__

EXIT_USAGE_ERROR = 2
EXIT_INTERNAL_ERROR = 3
EXIT_INTERRUPTED = 130
COMMANDS = {
    "demo": "See the main job on bundled data, with its report.",
    "score": "Word, character or mixed error rates.",
    "analyze": "Which properties of the data drive each system's errors.",
    "compare": "Whether systems really differ, overall and in robustness.",
    "measure": "Add SNR, speaking rate and more to a manifest, from its audio.",
    "stress": "How much noise, reverberation and so on it takes to break a recogniser.",
    "mix": "Add noise, reverberation, a codec or another impairment.",
    "transcribe": "Run a recogniser over a manifest.",
    "design": "An orthogonal plan, or a test set drawn from a pool.",
    "power": "How many speakers and utterances it takes to detect a change.",
    "matrix": "What training and test conditions each do, and what to train on.",
    "experiment": "Mix, train, decode and analyse a train x test plan.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    from cyclopts import App, CycloptsError

    tokens = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    app = App(
        name="pifa",
        help="Why a speech recogniser fails, whether a difference is real, and what data to get next.",
        version=__version__,
        help_format="plaintext",
        result_action="return_value",
    )
    for index, (name, summary) in enumerate(COMMANDS.items()):
        if tokens[:1] in ([name], ["completion"]):
            from pifa.cli.adapter import build_cli_command

            app.command(build_cli_command(name), name=name)
        else:
            app.command(lambda: None, name=name, help=summary, sort_key=index)

    @app.command(sort_key=len(COMMANDS))
    def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
        """Print a script that completes pifa's commands and options in your shell."""
        print(app.generate_completion(shell=shell))

    try:
        return int(app(tokens, exit_on_error=False, print_error=False) or 0)
    except (PifaError, CycloptsError, OSError) as error:
        from pifa.formatting import replace_control_characters

        print(f"pifa: {replace_control_characters(str(error))}", file=sys.stderr)
        return EXIT_USAGE_ERROR
    except KeyboardInterrupt:
        print("pifa: interrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED
    except Exception:  # Python would exit with status 1, which pifa reserves for a regression.
        traceback.print_exc()
        print("pifa: internal error. This is a bug in pifa, not a problem with your data.", file=sys.stderr)
        return EXIT_INTERNAL_ERROR
