from pathlib import Path
from typing import Annotated

from pifa.commands.analyze import Analysis, analyze
from pifa.commands.option_parsing import expand_path
from pifa.commands.options import File
from pifa.commands.results import Invocation
from pifa.errors import PifaError
from pifa.io.write import write_bytes
from pifa.notes import Note
from pifa.render.document import CommandLine

_DEMO_CSV = Path(__file__).parents[1] / "data" / "demo.csv"
_SYNTHETIC_DATA_NOTE = Note(
    "synthetic-data",
    t"The demo's voices, accents and noise are synthetic. The three recognisers and their errors are real, but say "
    t"little about how they treat people.",
)


def demo(
    *,
    report: Annotated[File | None, "Where to write the HTML report."] = "pifa-demo.html",
    files: Annotated[File | None, "Also copy the manual's files to this folder: a table, speech and a plan."] = None,
) -> Analysis:
    """See the main job on bundled data: three real recognisers on 36 synthetic voices."""
    if files:
        _copy_files(expand_path(files))
    result = analyze(_DEMO_CSV, factors="accent,snr,speaking_rate,pitch", slices=True)
    result.complete(Invocation(CommandLine("demo"), report_path=str(report) if report else None), _SYNTHETIC_DATA_NOTE)
    if report:
        result.write_report(report)
    return result


def _copy_files(output_directory: Path) -> None:
    data_directory = _DEMO_CSV.parent
    contents = {
        output_directory / path.relative_to(data_directory): path.read_bytes()
        for path in data_directory.rglob("*")
        if path.is_file()
    }
    for target, content in contents.items():
        if target.exists() and target.read_bytes() != content:
            raise PifaError(f"{target}: already exists and would be overwritten. Choose another directory for --files.")
    for target, content in contents.items():
        write_bytes(target, content)
