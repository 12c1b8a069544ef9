"""The schemas of the result tables: one class per table, whose fields are its columns.

Rates are fractions, and unknown values are null. A column is `Annotated[type, description]`, with an optional third
item that declares what a `--no-text` report may show of it. By default, numbers are shown and text is hidden.
"""

import math
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from enum import Enum, auto
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, dataclass_transform, get_args

import polars as pl

# An int, unless the input's lengths are in hours or seconds.
Count = int | float
type GateOutcome = Literal["passed", "undecided", "failed"]


class Sharing(Enum):
    """What a `--no-text` report shows of a column."""

    HIDDEN = auto()  # nothing; if the column has no default, the whole table is omitted
    PUBLIC = auto()  # every value: numbers, or words that pifa wrote
    LISTED = auto()  # the values that the fixed list of harmless names allows
    SYSTEM = auto()  # a system's name, or its label
    FACTOR = auto()  # a factor's name, or its label
    CONDITION = auto()  # a training, test or impairment condition, or its label
    SLICE = auto()  # a subgroup's name, rebuilt from the levels in the same row
    COMPOSITE = auto()  # text made of factors, levels or conditions, provided that none of them has a label


@dataclass(frozen=True)
class LevelOf:
    """Declares that a column holds a level of the factor in `factor_column`, to be shown by name or by label."""

    factor_column: str = "factor"


@dataclass_transform(kw_only_default=True)
class Row:
    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True)(cls)


class ColumnSpec(NamedTuple):
    types: list[Any]
    description: str
    sharing: Sharing | LevelOf
    is_required: bool
    attribute: str


def get_column_specs(row_type: type[Row]) -> dict[str, ColumnSpec]:
    """Return each column of `row_type` by name. A field such as `class_` loses its trailing underscore."""
    specs = {}
    for field in fields(row_type):  # type: ignore[arg-type]
        hint, description, *declarations = get_args(field.type)
        types = [member for member in get_args(hint) or [hint] if member is not NoneType]
        default_sharing = Sharing.PUBLIC if set(types) <= {int, float, bool} else Sharing.HIDDEN
        sharing = declarations[0] if declarations else default_sharing
        spec = ColumnSpec(types, description, sharing, is_required=field.default is MISSING, attribute=field.name)
        specs[field.name.removesuffix("_")] = spec
    return specs


def build_frame(row_type: type[Row], rows: Sequence[Row]) -> pl.DataFrame:
    """Return `rows` as a frame with the columns of `row_type`. NaN and infinite values become null."""
    columns = []
    for name, spec in get_column_specs(row_type).items():
        values = [_normalize_value(getattr(row, spec.attribute)) for row in rows]
        is_fractional = spec.types == [int, float] and any(isinstance(value, float) for value in values)
        columns.append(pl.Series(name, values, dtype=pl.Float64 if is_fractional else spec.types[0], strict=False))
    return pl.DataFrame(columns)


def read_rows[R: Row](row_type: type[R], frame: pl.DataFrame) -> list[R]:
    """Return the rows of `frame` as instances of `row_type`. The inverse of `build_frame`."""
    attributes = {name: spec.attribute for name, spec in get_column_specs(row_type).items() if name in frame.columns}
    return [row_type(**row) for row in frame.select(list(attributes)).rename(attributes).iter_rows(named=True)]


def _normalize_value(value: Any) -> Any:
    """Convert a NumPy scalar to a Python scalar, and a non-finite float to None."""
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


SystemName = Annotated[str, "The recogniser", Sharing.SYSTEM]
UtteranceId = Annotated[str, "The utterance"]
FactorName = Annotated[str, "The factor", Sharing.FACTOR]
LevelName = Annotated[str, "The level", LevelOf()]
UtteranceCount = Annotated[int, "Utterances in it"]
SpeakerCount = Annotated[int | None, "Distinct speakers in it"]
ReferenceLength = Annotated[Count | None, "Units in the references"]
SubstitutionCount = Annotated[Count | None, "Units heard as others"]
DeletionCount = Annotated[Count | None, "Units missed"]
InsertionCount = Annotated[Count | None, "Units added"]
ErrorCount = Annotated[Count | None, "Substitutions, deletions and insertions together"]
LowerLimit = Annotated[float | None, "The lower limit of the 95% interval"]
UpperLimit = Annotated[float | None, "Its upper limit"]
PValue = Annotated[float | None, "The p-value"]
AdjustedPValue = Annotated[float | None, "The p-value, allowing for the other tests beside it"]
IsSignificant = Annotated[bool | None, "Whether `p_adjusted` is under 0.05"]
ClusteringName = Annotated[
    str | None, "What the evidence is counted in: speaker, recording, prompt, utterance or run", Sharing.PUBLIC
]
ClusterCount = Annotated[int | None, "How many of those there are"]
Rank = Annotated[
    int | None,
    "One more than the number that clearly beat it; never ahead of a lower rate",
]
SystemLetters = Annotated[str | None, "Systems that share a letter are tied", Sharing.PUBLIC]
ExcessRate = Annotated[float | None, "How far the overall rate would fall if it did as well as the rest"]
Confusions = Annotated[str | None, "Its three commonest errors, with `--slices` or a report"]
StartTime = Annotated[float | None, "Seconds into the recording: the word's, or else its turn's"]
CauseName = Annotated[str, "invented, dropped, disfluency, writing, number, name, reference or other", Sharing.PUBLIC]


class SystemRow(Row):
    """A row for each system."""

    system: SystemName
    utterances: UtteranceCount
    speakers: SpeakerCount = None
    length: ReferenceLength = None
    substitutions: SubstitutionCount = None
    deletions: DeletionCount = None
    insertions: InsertionCount = None
    errors: ErrorCount = None
    rate: Annotated[float | None, "Errors over length; with `--weights`, the weighted mean of the levels' rates"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    grouped_by: ClusteringName = None
    groups: ClusterCount = None
    sentence_error_rate: Annotated[float | None, "The share of utterances with any error"] = None
    match_error_rate: Annotated[float | None, "Errors over errors and hits"] = None
    information_lost: Annotated[float | None, "Word information lost"] = None
    nonspeech_rate: Annotated[float | None, "Of the clips whose reference is blank, the share that got any words"] = (
        None
    )
    wrong_speaker: Annotated[float | None, "Of cpWER or tcpWER, the part beyond the rate that ignores who spoke"] = None
    rtfx: Annotated[float | None, "Seconds of audio for each second of decoding"] = None


class RankedSystemRow(SystemRow):
    """In a comparison."""

    shared_rate: Annotated[float | None, "The rate on the utterances that every system has"] = None
    rank: Rank = None
    letters: SystemLetters = None


class FactorRow(Row):
    """A row for each system and factor."""

    system: SystemName
    factor: FactorName
    statistic: Annotated[float | None, "The test's F"] = None
    p: PValue = None
    p_adjusted: AdjustedPValue = None
    significant: IsSignificant = None
    range: Annotated[float | None, "The highest mean less the lowest"] = None
    range_proportion: Annotated[float | None, "That over the system's rate"] = None
    spread: Annotated[float | None, "The size-weighted spread of the means, less sampling noise"] = None
    influence: Annotated[float | None, "That over the system's rate"] = None
    rank: Annotated[int | None, "1 for the system's factor with the most influence"] = None
    most_affected: Annotated[bool | None, "Whether the factor has more influence on this system than on any"] = None
    worse: Annotated[str | None, "The worse level of the clearest pair", LevelOf()] = None
    better: Annotated[str | None, "The better one", LevelOf()] = None
    detectable: Annotated[float | None, "The smallest relative change that this data finds 4 times in 5"] = None
    grouped_by: ClusteringName = None
    groups: ClusterCount = None
    baseline: Annotated[str | None, "The level that the others are tested against", LevelOf()] = None


class LevelRow(Row):
    """A row for each system and level."""

    system: SystemName
    factor: FactorName
    level: LevelName
    utterances: UtteranceCount
    speakers: SpeakerCount = None
    length: ReferenceLength = None
    substitutions: SubstitutionCount = None
    deletions: DeletionCount = None
    insertions: InsertionCount = None
    errors: ErrorCount = None
    raw: Annotated[float | None, "The observed rate: errors over length"] = None
    mean: Annotated[
        float | None, "The adjusted rate: that of its words, with the other factors held equal; null for a thin level"
    ] = None
    low: LowerLimit = None
    high: UpperLimit = None
    letters: Annotated[str | None, "Levels that share a letter do not clearly differ", Sharing.PUBLIC] = None
    cost: ExcessRate = None
    confusions: Confusions = None


class ContrastRow(Row):
    """A row for each pair of levels, or for each level against the baseline.

    If a factor matters and no level differs from the baseline, the clearest other pair follows.
    """

    system: SystemName
    factor: FactorName
    level_a: Annotated[str, "The level with the higher mean, or the one that is not the baseline", LevelOf()]
    level_b: Annotated[str, "The other", LevelOf()]
    raw_ratio: Annotated[float | None, "A's raw rate over B's"] = None
    ratio: Annotated[float | None, "A's mean over B's"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    p: PValue = None
    p_adjusted: AdjustedPValue = None
    significant: IsSignificant = None


class SliceRow(Row):
    """A row for each subgroup whose excess errors were confirmed."""

    system: SystemName
    slice: Annotated[str, "Its name", Sharing.SLICE]
    factor_a: FactorName
    level_a: Annotated[str, "The level", LevelOf("factor_a")]
    factor_b: Annotated[str | None, "A second factor", Sharing.FACTOR] = None
    level_b: Annotated[str | None, "Its level", LevelOf("factor_b")] = None
    utterances: UtteranceCount
    speakers: SpeakerCount = None
    length: ReferenceLength = None
    substitutions: SubstitutionCount = None
    deletions: DeletionCount = None
    insertions: InsertionCount = None
    errors: ErrorCount = None
    rate: Annotated[float | None, "Errors over length"] = None
    rest: Annotated[float | None, "The rate of all other utterances"] = None
    cost: ExcessRate = None
    p: PValue = None
    p_adjusted: AdjustedPValue = None
    significant: IsSignificant = None
    confusions: Confusions = None

    @property
    def levels(self) -> dict[str, str]:
        """The level of each of its factors, by factor name."""
        if self.factor_b is None or self.level_b is None:
            return {self.factor_a: self.level_a}
        return {self.factor_a: self.level_a, self.factor_b: self.level_b}


class EntangledRow(Row):
    """A row for each pair of factors that go together."""

    factor_a: FactorName
    factor_b: FactorName
    strength: Annotated[float, "Cramer's V, from 0 to 1"]


class RunawayRow(Row):
    """A row for each hypothesis far longer than its reference, where such hold a tenth of a system's errors."""

    system: SystemName
    id: UtteranceId
    length: ReferenceLength
    errors: ErrorCount


class AnovaRow(Row):
    """A row for each system and term."""

    system: SystemName
    term: Annotated[str, "A factor, an interaction, or `error`", Sharing.FACTOR]
    ss: Annotated[float, "Its sum of squares"]
    df: Annotated[float, "Its degrees of freedom"]
    f: Annotated[float | None, "The F statistic"] = None
    p: PValue = None


class CheckRow(Row):
    """A row for each check of an assumption."""

    system: Annotated[str | None, "The recogniser", Sharing.SYSTEM] = None
    check: Annotated[str, "shapiro-wilk, levene or sphericity", Sharing.PUBLIC]
    group: Annotated[str | None, "What was checked; null for all groups together", Sharing.COMPOSITE] = None
    n: Annotated[int, "The measurements"]
    statistic: Annotated[float | None, "W, F or Box's epsilon"] = None
    p: PValue = None


class PairRow(Row):
    """A row for each pair of systems, on the utterances that both have."""

    system_a: SystemName
    system_b: Annotated[str, "The other, or the baseline", Sharing.SYSTEM]
    difference: Annotated[float | None, "A's rate less B's"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    p: PValue = None
    p_adjusted: AdjustedPValue = None
    significant: IsSignificant = None
    grouped_by: ClusteringName = None
    groups: ClusterCount = None


class RobustnessRow(Row):
    """A row for each pair of systems and factor."""

    system_a: SystemName
    system_b: Annotated[str, "The other, or the baseline", Sharing.SYSTEM]
    factor: FactorName
    p: PValue = None
    p_adjusted: AdjustedPValue = None
    significant: IsSignificant = None
    steadier: Annotated[str | None, "The system that the factor has less influence on", Sharing.SYSTEM] = None


class StandingRow(Row):
    """A row for each level and system, on the utterances that every system has."""

    factor: FactorName
    level: LevelName
    system: SystemName
    rate: Annotated[float | None, "Errors over length"] = None
    rank: Rank = None
    letters: SystemLetters = None


class ChangeRow(Row):
    """A row for each utterance that got worse, the largest change first."""

    id: UtteranceId
    system: SystemName
    baseline: Annotated[str, "The system that it is compared with", Sharing.SYSTEM]
    change: Annotated[Count, "Errors gained"]
    errors: ErrorCount
    length: ReferenceLength


class GateRow(Row):
    """A row for each system overall, and on each level."""

    system: SystemName
    baseline: Annotated[str, "The system that it must not fall behind", Sharing.SYSTEM]
    factor: Annotated[str | None, "The factor; null for the overall check", Sharing.FACTOR] = None
    level: Annotated[str | None, "Its level", LevelOf()] = None
    difference: Annotated[float | None, "The system's rate less the baseline's"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    p: Annotated[float | None, "One-sided, for a rise beyond the margin"] = None
    p_adjusted: AdjustedPValue = None
    significant: Annotated[bool | None, "Whether the check fails: clearly worse, or plainly broken"] = None
    outcome: Annotated[str, "worse, broken, undecided, passed, or untested (a thin level)", Sharing.PUBLIC] = "untested"
    tolerated: Annotated[float | None, "Overall: the rise that the data must rule out"] = None
    grouped_by: ClusteringName = None
    groups: ClusterCount = None
    groups_needed: Annotated[int | None, "Where undecided: about how many would decide it"] = None


class NistRow(Row):
    """A row for each pair of systems and test."""

    system_a: SystemName
    system_b: Annotated[str, "The other, or the baseline", Sharing.SYSTEM]
    test: Annotated[str, "matched-pairs, sign, wilcoxon or mcnemar", Sharing.PUBLIC]
    n: Annotated[int, "Segments, speakers or utterances"]
    statistic: Annotated[float, "As `sc_stats` gives it"]
    p: PValue


class PowerRow(Row):
    """A row for each system and factor."""

    system: Annotated[str | None, "The recogniser of the pilot", Sharing.SYSTEM] = None
    factor: FactorName
    effect: Annotated[float, "The relative change to detect"]
    power: Annotated[float, "The chance of detecting it"]
    speakers: Annotated[int | None, "Speakers needed"] = None
    utterances: Annotated[int | None, "Utterances needed"] = None
    per_speaker: Annotated[float | None, "Utterances from each speaker"] = None
    speakers_if_doubled: Annotated[int | None, "Speakers needed if each says twice as much"] = None
    present_speakers: Annotated[int | None, "Speakers now"] = None
    present_utterances: Annotated[int | None, "Utterances now"] = None
    detectable: Annotated[float | None, "The smallest relative change that they can detect"] = None
    grouped_by: ClusteringName = None
    groups: Annotated[int | None, "How many of those are needed"] = None


class TermRow(Row):
    """A row for training, for testing and for their interaction."""

    term: Annotated[str, "train, test or train:test", Sharing.PUBLIC]
    ss: Annotated[float, "Its sum of squares"]
    df: Annotated[float, "Its degrees of freedom"]
    f: Annotated[float | None, "The F statistic"] = None
    p: PValue = None
    share: Annotated[float | None, "Its part of the variation between cells"] = None
    significant: Annotated[bool | None, "Whether `p` is under 0.05"] = None
    df_error: Annotated[float | None, "The error's degrees of freedom"] = None
    grouped_by: ClusteringName = None
    groups: ClusterCount = None


class EffectRow(Row):
    """A row for the mean, and for each condition."""

    term: Annotated[str, "mean, train or test", Sharing.PUBLIC]
    level: Annotated[str | None, "The condition", Sharing.CONDITION] = None
    effect: Annotated[float, "The mean, or the condition's distance from it"]


TrainCondition = Annotated[str, "The training condition", Sharing.CONDITION]
TestCondition = Annotated[str, "The test condition", Sharing.CONDITION]


class CellRow(Row):
    """A row for each training and test condition."""

    train: TrainCondition
    test: TestCondition
    rate: Annotated[float, "The error rate, averaged over runs"]
    interaction: Annotated[float, "What is left of it after the mean and the two effects"]
    low: LowerLimit = None
    high: UpperLimit = None


class MatchedRow(Row):
    """A row for each test condition."""

    test: TestCondition
    matched: Annotated[str | None, "The training condition that is the same", Sharing.CONDITION] = None
    matched_rate: Annotated[float | None, "Its rate"] = None
    best: Annotated[str, "The training condition with the lowest rate", Sharing.CONDITION]
    best_rate: Annotated[float, "That rate"]
    matched_is_best: Annotated[bool | None, "Whether no training has a lower rate than the matched one"] = None
    significant: Annotated[bool | None, "Whether it clearly beats all others, or the best clearly beats it"] = None


class TrainingRow(Row):
    """A row for each training condition."""

    train: TrainCondition
    mean: Annotated[float, "Its mean rate over the test conditions"]
    low: LowerLimit = None
    high: UpperLimit = None
    worst: Annotated[float, "Its highest rate"]
    worst_test: Annotated[str, "The test condition of that", Sharing.CONDITION]
    clearly_best: Annotated[bool | None, "Whether its mean is clearly lower than every other"] = None


class BlendRow(Row):
    """A row for each measured point on the curve of a blend of two."""

    part: Annotated[str, "One condition", Sharing.CONDITION]
    other: Annotated[str, "The one that it is blended with", Sharing.CONDITION]
    share: Annotated[float, "The part's share of the training data"]
    rate: Annotated[float, "The rate on the part's test data"]
    pooled: Annotated[float, "The rate on the test data of both"]


class AdviceRow(Row):
    """A row for each blend that is worth a look."""

    option: Annotated[str, "recommended, even, asked or best measured", Sharing.PUBLIC]
    blend: Annotated[str, "Its parts and their shares", Sharing.COMPOSITE]
    predicted: Annotated[float | None, "The rate that it should have"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    measured: Annotated[float | None, "The rate that it had"] = None
    plan: Annotated[str | None, "The line that adds it to a plan", Sharing.COMPOSITE] = None


class PredictionRow(Row):
    """A row for each measured cell of a blend."""

    train: TrainCondition
    test: TestCondition
    rate: Annotated[float, "As measured"]
    predicted: Annotated[float, "As predicted without that blend"]


class LabelKeyRow(Row):
    """A row for each name that `--no-text` replaces by a label. Reports and exports never contain this table."""

    kind: Annotated[str, "system, factor, level or condition"]
    factor: Annotated[str | None, "For a level, the factor as the report names it"] = None
    label: Annotated[str, "As the report shows it"]
    name: Annotated[str, "As the data has it"]


class InputRow(Row):
    """A row for each input's format, and for each column that has a role."""

    file: Annotated[str, "The input's name"]
    format: Annotated[str, "How it was read; `--format` sets another"]
    role: Annotated[str, "What the column is for; `format` on the row for the format"]
    column: Annotated[str | None, "The column, as the input names it"] = None
    guessed: Annotated[bool, "False where an option or the role's own name settled it"]


class NoteRow(Row):
    """A row for each thing that the command has to say besides its findings."""

    code: Annotated[str, "Its kind, which stays the same when the wording changes"]
    severity: Annotated[str, "info, guess or warning"]
    message: Annotated[str, "The note in words, with any examples"]
    system: Annotated[str | None, "The recogniser that it is about", Sharing.SYSTEM] = None


class ConfusionRow(Row):
    """A row for each of a system's commonest errors."""

    system: SystemName
    kind: Annotated[str, "substitution, deletion or insertion"]
    ref: Annotated[str | None, "What was said"]
    hyp: Annotated[str | None, "What was heard"]
    count: Annotated[int, "How often"]
    utterances: Annotated[int, "In how many utterances"]


class AlignmentEdit(TypedDict):
    kind: str
    ref: str
    hyp: str
    start: float | None


class AlignmentRow(Row):
    """A row for each utterance that was asked for."""

    id: UtteranceId
    system: SystemName
    length: ReferenceLength
    substitutions: SubstitutionCount
    deletions: DeletionCount
    insertions: InsertionCount
    errors: ErrorCount
    alignment: Annotated[list[AlignmentEdit], "Its columns in order, each with `kind`, `ref` and `hyp`"]


class WordRow(Row):
    """A row for each unit of a reference, and for each one inserted."""

    id: UtteranceId
    system: SystemName
    op: Annotated[str, "= for a hit, or S, D or I"]
    ref: Annotated[str | None, "The reference's unit, normalised"]
    hyp: Annotated[str | None, "The hypothesis's"]
    ref_position: Annotated[int | None, "Its place among the reference's units, from 0"]
    hyp_position: Annotated[int | None, "Likewise in the hypothesis"]
    ref_spelling: Annotated[str | None, "The word that it comes from, as given"]
    hyp_spelling: Annotated[str | None, "Likewise in the hypothesis"]
    start: StartTime
    confidence: Annotated[float | None, "The recogniser's, where its file has one"]
    cause: Annotated[str | None, "Of an error"]


class CauseRow(Row):
    """A row for each system and cause. The figures are null where the texts cannot show that cause."""

    system: SystemName
    cause: CauseName
    errors: ErrorCount = None
    share: Annotated[float | None, "Of the system's errors"] = None
    points: Annotated[float | None, "Its part of the rate, as a fraction"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    on_short_clips: Annotated[float | None, "The share of these errors on references of under four units"] = None
    examples: Annotated[str | None, "The three commonest"] = None


class CauseGapRow(PairRow):
    """A row for each cause and pair of systems. A pair's differences add up to its gap."""

    cause: CauseName


class ConventionRow(Row):
    """A row for each verdict, on a factor or on a pair of systems, that another way of scoring changes."""

    scoring: Annotated[str, "lenient, or literal for a transliteration", Sharing.PUBLIC]
    system: SystemName
    system_b: Annotated[str | None, "The other of a pair", Sharing.SYSTEM] = None
    factor: Annotated[str | None, "The factor", Sharing.FACTOR] = None
    difference: Annotated[float | None, "The pair's difference under that scoring"] = None
    significant: Annotated[bool | None, "The verdict under that scoring"] = None


class StretchRow(Row):
    """A row for each run of invented or dropped text, the longest first."""

    system: SystemName
    id: UtteranceId
    cause: Annotated[str, "invented or dropped"]
    words: Annotated[int, "Units in it"]
    position: Annotated[int, "Its place among the reference's units, from 0"]
    start: StartTime
    text: Annotated[str, "Its first 40 units"]


class SuspectRow(Row):
    """A row for each reference that is probably wrong, the most doubtful first."""

    id: UtteranceId
    reason: Annotated[str, "swapped, shifted by a row, cut short or missing a passage"]
    doubt: Annotated[int, "The closest system's errors, less its distance from the next closest"]


class KeyTermRow(Row):
    """A row for each system."""

    system: SystemName
    said: Annotated[int, "Terms in the references"]
    written: Annotated[int, "Terms in the hypotheses"]
    found: Annotated[int, "Terms of the references that were heard whole"]
    recall: Annotated[float | None, "Found over said"] = None
    precision: Annotated[float | None, "Found over written"] = None
    f1: Annotated[float | None, "The harmonic mean of the two"] = None
    length: Annotated[int, "Units in the references' terms"]
    errors: Annotated[int, "Errors on those, and terms inserted"]
    rate: Annotated[float | None, "Errors over length: the B-WER of work on biasing"] = None


class _SubsetRow(Row):
    system: SystemName
    length: ReferenceLength
    errors: ErrorCount
    rate: Annotated[float | None, "Errors over length"]


class ClassRow(_SubsetRow):
    """A row for each system and entity `class`. Insertions are not counted."""

    class_: Annotated[str, "The entity class", Sharing.LISTED]


class HardWordRow(_SubsetRow):
    """Up to 20 words for each system. Insertions are not counted."""

    word: Annotated[str, "The word"]
    low: Annotated[float, "The lower 95% limit of its rate, which ranks it"]


class LanguageRow(_SubsetRow):
    """A row for each system and language."""

    language: Annotated[str, "As the data names it"]
    unit: Annotated[str, "word or char"]


class FailureRow(Row):
    """A row for each clip that failed."""

    id: UtteranceId
    cause: Annotated[str, "What went wrong"]


class ConfoundedRow(Row):
    """A row for each interaction and factor that cannot be told apart."""

    interaction: Annotated[str, "Two factors", Sharing.PUBLIC]
    factor: Annotated[str, "The factor that it would show as", Sharing.PUBLIC]


class StepRow(Row):
    """A row for each step of an experiment."""

    step: Annotated[str, "mix, train or decode", Sharing.PUBLIC]
    train: Annotated[str | None, "The training condition", Sharing.CONDITION] = None
    test: Annotated[str | None, "The test condition", Sharing.CONDITION] = None
    run: Annotated[int | None, "Which of the repeated trainings"] = None
    done: Annotated[bool, "Whether its output exists"]
    utterances: Annotated[int | None, "Of a data set"] = None
    seconds: Annotated[float | None, "Its duration"] = None
    bytes: Annotated[int | None, "Its size on disk"] = None
    path: Annotated[str | None, "The output, in the run folder"] = None


class ConditionRow(Row):
    """A row for each system and each condition that was tried."""

    system: SystemName
    impairment: Annotated[str, "Its name", Sharing.PUBLIC]
    severity: Annotated[str, "As `--impair` takes it", Sharing.CONDITION]
    described: Annotated[str, "The same in words", Sharing.CONDITION]
    clips: Annotated[int, "Clips decoded"]
    rate: Annotated[float | None, "The error rate"] = None
    ratio: Annotated[float | None, "That over the rate of the same clips clean"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    p: PValue = None
    p_adjusted: AdjustedPValue = None
    significant: IsSignificant = None


class LimitRow(Row):
    """A row for each system and impairment; two where its severities go both ways, as slower and faster."""

    system: SystemName
    impairment: Annotated[str, "Its name", Sharing.PUBLIC]
    breaks_at: Annotated[float | None, "The first severity at which errors double; null if none clearly does"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    holds: Annotated[str | None, "In words, the last severity at which they clearly do not", Sharing.CONDITION] = None
    breaks: Annotated[str | None, "`breaks_at` in words", Sharing.CONDITION] = None
    tried: Annotated[int, "Severities decoded"]


class InteractionRow(Row):
    """A row for each system and pair of impairments, each at the severity just before its break."""

    system: SystemName
    first: Annotated[str, "One", Sharing.CONDITION]
    second: Annotated[str, "The other", Sharing.CONDITION]
    extra: Annotated[float | None, "The rise in the rate with both, less the rises with each"] = None
    low: LowerLimit = None
    high: UpperLimit = None
    p: PValue = None
    p_adjusted: AdjustedPValue = None
    significant: IsSignificant = None
