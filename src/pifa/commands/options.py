"""The types and help texts of the options that commands share. `Request.from_options` parses their values."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Protocol, TypedDict

import polars as pl


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...


File = str | os.PathLike[str]
Input = File | pl.DataFrame | pl.LazyFrame | PandasFrame
Inputs = Input | Sequence[Input] | Mapping[str, Input]
Names = str | Sequence[str]
Assignments = str | Sequence[str] | Mapping[str, object]

Data = Annotated[Inputs, "Files or folders with references, hypotheses, counts or measurements."]
Factors = Annotated[Names | None, "Columns to examine: accent,snr. Also 'length', and interactions like accent:snr."]
Method = Annotated[
    Literal["clustered", "classic"] | None, "clustered (the default) respects speakers; classic is the papers' method."
]
OutputFile = Annotated[File | None, "Write the table here: .csv, .tsv, .jsonl, .parquet or .xlsx."]
Seed = Annotated[int, "For everything drawn at random."]
FixedClusterings = Annotated[
    Names | None, "prompt: the sentences are the whole task, as digits are, not a sample. Also recording.", "Reading"
]
Weights = Annotated[
    str | Mapping[str, Mapping[str, float]] | None,
    "Give overall rates for your own mix: accent:us=0.2,indian=0.8; or dataset, for each level alike.",
    "Shaping",
]


class ReadingOptions(TypedDict, total=False):
    meta: Annotated[Inputs | None, "Facts keyed by utterance or by speaker. Repeats.", "Reading"]
    column: Annotated[
        Assignments | None,
        "ROLE=NAME, where a column has an unusual name; FILE:ROLE=NAME for one input. Repeats.",
        "Reading",
    ]
    format: Annotated[
        str | Sequence[str] | Mapping[str, str] | None,
        "How to read the inputs, or FILE=NAME for one: table, keyed, lines... Repeats.",
        "Reading",
    ]
    speaker_from: Annotated[
        str | None, "A pattern whose group is the speaker in the id or path: '^([^-]+)-'.", "Reading"
    ]
    recording_from: Annotated[
        str | None, "A pattern whose group is the call or meeting in the id, speaker or path.", "Reading"
    ]
    encoding: Annotated[str | None, "The encoding of text files, where it is not recognised.", "Reading"]
    where: Annotated[
        Assignments | pl.Expr | None,
        "Keep some rows: accent=us,indian or gender!=other or 'snr>10'. Repeats.",
        "Shaping",
    ]
    merge: Annotated[Assignments | None, "Join levels: accent:british=england,scotland. Repeats.", "Shaping"]
    jobs: Annotated[int | None, "Cores to use (default: all)."]


class ScoringOptions(ReadingOptions, total=False):
    hyp: Annotated[Inputs | None, "[NAME=]PATH of a system's hypotheses. Repeats.", "Reading"]
    unit: Annotated[
        Literal["auto", "word", "char", "mixed"] | None, "What to count (default: auto, by script).", "Scoring"
    ]
    normalize: Annotated[
        str | Callable[[str], str] | Sequence[str | Callable[[str], str]] | None,
        "auto (the default), basic, english, lower or none; add arabic, simplified or FILE.py:FUNCTION after a comma.",
        "Scoring",
    ]
    metric: Annotated[
        str | Callable[[str, str], float | tuple[float, float]] | None,
        "wer (the default); cpwer, tcpwer or orcwer for meetings; punctuation; case; or FILE.py:FUNCTION.",
        "Scoring",
    ]
    collar: Annotated[float | None, "With tcpwer: how many seconds a word may be off (default: 5).", "Scoring"]
    language: Annotated[str | None, "The texts' language: en, de, pt-BR (default: a column's, or detected).", "Scoring"]
    count_spaces: Annotated[
        bool, "Count characters, and the spaces between words among them, as jiwer does.", "Scoring"
    ]
    replace: Annotated[
        File | Mapping[str, str] | None, "A file of 'old => new' lines, applied to both sides.", "Scoring"
    ]
    merge_compounds: Annotated[bool, "Count 'white paper' and 'whitepaper' as the same.", "Scoring"]
    terms: Annotated[
        File | list[str] | None, "A file of names or jargon, one a line: count errors on these alone.", "Scoring"
    ]
    no_optional_words: Annotated[bool, "In trn and stm, take (word) literally, as sclite does without -D.", "Scoring"]
    no_overlap: Annotated[
        bool, "Give each word to the first turn of its time, as sclite does, where turns overlap.", "Scoring"
    ]
    no_fragments: Annotated[bool, "In trn and stm, take wor- literally, as sclite does without -F.", "Scoring"]
    independent: Annotated[bool, "Declare that every utterance has a speaker of its own.", "Reading"]
    fixed: FixedClusterings


class LevelOptions(TypedDict, total=False):
    cuts: Annotated[Assignments | None, "Where to cut a continuous factor: snr=11,14. Repeats.", "Shaping"]
    order: Annotated[Assignments | None, "The order of a factor's levels: age=teens,twenties. Repeats.", "Shaping"]


class OutputOptions(TypedDict, total=False):
    report: Annotated[File | None, "Write one offline HTML file.", "Output"]
    no_text: Annotated[bool, "Leave all transcripts, ids and audio out of the report and exports.", "Output"]
    embed_audio: Annotated[bool, "Put the examples' audio inside the report.", "Output"]
    export: Annotated[
        File | Sequence[File] | None,
        "Charts as NAME.svg, .png or .pdf; tables as .csv, .xlsx, .md or .tex. Repeats.",
        "Output",
    ]


class ScoreOptions(ScoringOptions, OutputOptions, total=False):
    pass


class StudyOptions(ScoringOptions, LevelOptions, OutputOptions, total=False):
    pass


class AnalysisOptions(StudyOptions, total=False):
    cause: Annotated[
        str | None, "Count only the errors of this cause, such as invented, dropped, number or name.", "Scoring"
    ]


class RequestOptions(AnalysisOptions, total=False):
    """Every option that `Request.from_options` reads."""

    run_pipes: bool
    scheduler: str | None
