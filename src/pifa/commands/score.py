from functools import cached_property
from typing import Annotated, Unpack

import polars as pl

from pifa.analyzers.alignments import AlignmentAnalyzer
from pifa.analyzers.causes import create_breakdown_analyzers
from pifa.analyzers.confusions import ConfusionAnalyzer
from pifa.analyzers.languages import LanguageAnalyzer
from pifa.analyzers.runaways import RunawayAnalyzer
from pifa.analyzers.systems import ScoreAnalyzer, SpeakerAnalyzer
from pifa.commands.command import define_command
from pifa.commands.option_parsing import ensure_list
from pifa.commands.options import Data, File, Names, ScoreOptions, Weights
from pifa.commands.pipeline import build_study, check_table_output, read_scored, require_counts, save_table
from pifa.commands.request import Request
from pifa.commands.results import ScoredResult
from pifa.errors import PifaError
from pifa.schemas import AlignmentRow, ConfusionRow, LanguageRow, RunawayRow, SystemRow
from pifa.scoring.spec import DEFAULT_METRIC
from pifa.scoring.utterances import add_scoring_columns, build_utterance_table
from pifa.study.clusterings import build_clustering_notes

_DEFAULT_CONFUSION_COUNT = 10


class Score(ScoredResult):
    """The result of `score`."""

    _TITLE = "Error rates"

    systems: Annotated[pl.DataFrame, SystemRow]
    runaways: Annotated[pl.DataFrame, RunawayRow]
    alignments: Annotated[pl.DataFrame | None, AlignmentRow]
    """None unless `show` or `worst` is set."""
    confusions: Annotated[pl.DataFrame | None, ConfusionRow]
    """None unless `confusions`, `worst` or `report` is set."""
    languages: Annotated[pl.DataFrame | None, LanguageRow]
    """The error rate of each language, in that language's unit. Requires a language column."""

    @cached_property
    def utterances(self) -> pl.DataFrame:
        """One row per utterance and system, with its counts, texts and metadata."""
        return build_utterance_table(self.data.require_scored())


@define_command
def score(
    data: Data,
    *,
    out: Annotated[File | None, "Write each utterance's counts: .csv, .tsv, .jsonl, .parquet or .xlsx."] = None,
    words: Annotated[File | None, "Write every aligned word, likewise."] = None,
    show: Annotated[Names | None, "Show the alignment of this id. Repeats."] = None,
    worst: Annotated[int, "Show each system's N worst utterances, aligned."] = 0,
    confusions: Annotated[int, "List the N commonest substitutions, deletions and insertions."] = 0,
    weights: Weights = None,
    **options: Unpack[ScoreOptions],
) -> Score:
    """Word, character or mixed error rates, with substitutions, deletions and insertions for each utterance."""
    request = Request.from_options(data, options, factors=[], weights=weights)
    for path in (out, words):
        check_table_output(path, request)
    scored = read_scored(request)
    study = build_study(scored, request)
    require_counts(study, "score")
    alignment_options = {"--show": show, "--worst": worst, "--confusions": confusions, "--words": words}
    if not scored.can_align and (flag := next((flag for flag, value in alignment_options.items() if value), None)):
        if request.scoring.metric != DEFAULT_METRIC:
            raise PifaError(f"{flag} uses the alignments of --metric wer. Remove {flag} or --metric.")
        raise PifaError(f"{flag} requires texts to align. For an already scored table that has texts, add --normalize.")
    analyzers = [ScoreAnalyzer(), LanguageAnalyzer(), *create_breakdown_analyzers(), SpeakerAnalyzer()]
    confusion_count = confusions or (_DEFAULT_CONFUSION_COUNT if worst or options.get("report") else 0)
    if confusion_count and scored.can_align:
        analyzers.append(ConfusionAnalyzer(confusion_count))
    if show or worst:
        analyzers.append(AlignmentAnalyzer(ensure_list(show), worst))
    notes = build_clustering_notes(study.table, study.clusterings, "intervals")
    result = Score([*analyzers, RunawayAnalyzer()], request, scored, study, notes=notes)
    if out:
        save_table(add_scoring_columns(result.utterances, scored), out, request, scored.corpus)
    if words:
        save_table(result.words, words, request, scored.corpus)
    return result
