from typing import Annotated, Unpack

import polars as pl

from pifa.analysis.power import (
    Assumptions,
)
from pifa.analyzers.power import AssumedPowerAnalyzer, PowerAnalyzer
from pifa.commands.command import define_command
from pifa.commands.option_parsing import parse_fraction
from pifa.commands.options import Factors, Inputs, StudyOptions
from pifa.commands.pipeline import build_study, read_scored, require_counts
from pifa.commands.request import Request
from pifa.commands.results import Result
from pifa.errors import PifaError
from pifa.io.corpus import Corpus
from pifa.schemas import PowerRow
from pifa.stats import ALPHA
from pifa.study.clusterings import build_clustering_notes

_HELP_GROUP = "Assumptions"


class Power(Result):
    """The result of `power`."""

    _TITLE = "How much data is enough"

    power: Annotated[pl.DataFrame, PowerRow]


@define_command
def power(
    data: Annotated[Inputs | None, "Results of a pilot. They take the place of all the assumptions below."] = None,
    *,
    factors: Factors = None,
    effect: Annotated[float | str, "The relative change in errors to detect: 0.2, or 20%."] = 0.2,
    power: Annotated[float | str, "The chance of detecting it."] = 0.8,
    rate: Annotated[float | str, "The error rate.", _HELP_GROUP] = 0.15,
    length: Annotated[float, "Words in an utterance.", _HELP_GROUP] = 18,
    per_speaker: Annotated[float, "Utterances from each speaker.", _HELP_GROUP] = 30,
    speaker_sd: Annotated[float, "The spread of speakers' log error rates.", _HELP_GROUP] = 0.4,
    dispersion: Annotated[float, "The variance of an utterance's errors over their mean.", _HELP_GROUP] = 2.5,
    share: Annotated[float | str, "The share of the data at the level in question.", _HELP_GROUP] = 0.5,
    speakers: Annotated[int | None, "Also say what this many speakers could detect.", _HELP_GROUP] = None,
    **options: Unpack[StudyOptions],
) -> Power:
    """The speakers and utterances needed to detect a change, and the smallest change that a test set can detect."""
    relative_effect = parse_fraction(effect, "--effect")
    target_power = parse_fraction(power, "--power")
    if relative_effect <= -1 or relative_effect == 0:
        raise PifaError(f"--effect must be greater than -1 and not 0, like 0.2, got {effect}.")
    if not ALPHA < target_power < 1:
        raise PifaError(f"--power must be between {ALPHA} and 1, like 0.8, got {power}.")
    for option, value, limit in (("--effect", effect, 5), ("--rate", rate, 1)):
        if "%" not in str(value) and parse_fraction(value, option) >= limit:
            raise PifaError(f"{option} {value} means {100 * float(value):g}%. For a percentage, write {value}%.")
    request = Request.from_options(data, options, factors=factors)
    if data is None:
        assumptions = Assumptions(
            parse_fraction(rate, "--rate"),
            length,
            per_speaker,
            speaker_sd,
            dispersion,
            parse_fraction(share, "--share"),
        )
        _check_assumptions(assumptions)
        return Power([AssumedPowerAnalyzer(relative_effect, target_power, assumptions, speakers)], request, Corpus())
    if speakers is not None:
        raise PifaError("--speakers cannot be used with pilot data: 'detectable' then refers to the pilot's speakers.")
    scored = read_scored(request)
    study = build_study(scored, request)
    require_counts(study, "power")
    notes = build_clustering_notes(study.table, study.clusterings, "sizes")
    if not study.clusterings:
        raise PifaError(next(note.text for note in notes if note.code == "no-speakers"))
    if not study.factors or len(study.main_factors) < len(study.factors):
        raise PifaError("Specify the factors to size the test set for with --factors, without interactions.")
    return Power([PowerAnalyzer(relative_effect, target_power)], request, scored, study, notes=notes)


def _check_assumptions(assumptions: Assumptions) -> None:
    positive_options = {
        "--rate": assumptions.rate,
        "--length": assumptions.length,
        "--per-speaker": assumptions.per_speaker,
        "--dispersion": assumptions.dispersion,
    }
    for option, value in positive_options.items():
        if value <= 0:
            raise PifaError(f"{option} must be greater than 0, got {value:g}.")
    if not 0 < assumptions.share < 1:
        raise PifaError(f"--share must be between 0 and 1, got {assumptions.share:g}.")
    if assumptions.speaker_sd < 0:
        raise PifaError(f"--speaker-sd must be at least 0, got {assumptions.speaker_sd:g}.")
