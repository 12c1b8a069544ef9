"""Column roles, their aliases, and the names of the columns that pifa adds."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_choices, format_list
from pifa.notes import Note

# Each role's aliases in order of preference, as returned by `normalize_column_name`.
_ALIAS_STRINGS = {
    "id": "id utt_id utterance_id uttid utt key segment_id sample_id audio_id clip_id cut_id file_id",
    "ref": "ref reference ref_raw references refs ref_text reference_text ground_truth groundtruth truth gold target",
    "hyp": "hyp hypothesis hyp_raw hyp_text hypotheses prediction predictions pred pred_text predicted "
    "predicted_text asr asr_output asr_text output recognized recognised decoded",
    "speaker": "speaker speaker_id spk spk_id spkr spkid client_id talker reader reader_id participant participant_id",
    "recording": "recording recording_id call call_id meeting meeting_id conversation conversation_id session_id",
    "prompt": "prompt prompt_id sentence_id",
    "language": "language locale lang",
    "system": "system model system_name model_name engine recognizer recogniser",
    "audio": "audio audio_filepath audio_path audio_file path file_name filename filepath file_path file wav "
    "wav_path wav_filename",
    "duration": "duration duration_s duration_sec duration_seconds dur",
    "offset": "offset",
    "dataset": "dataset",
    "train": "train training train_condition train_test training_test",
    "test": "test test_condition test_train",
    "run": "run",
    "substitutions": "substitutions subs sub",
    "deletions": "deletions dels del",
    "insertions": "insertions ins",
    "errors": "errors num_errors n_errors error_count edits",
    "length": "length ref_length ref_len ref_words num_words n_words words",
    "value": "value",
}
ALIASES = {role: names.split() for role, names in _ALIAS_STRINGS.items()}
# These columns hold the reference in DATA, but the hypothesis in a --hyp file.
GENERIC_TEXT_COLUMNS = ("text", "sentence", "transcript", "transcription", "normalized_text")
COMMON_FACTORS = (
    "gender",
    "sex",
    "age",
    "accent",
    "accents",
    "snr",
    "noise",
    "tempo",
    "group",
    "language",
    "device",
    "split",
)
RECOGNIZED_COLUMNS = frozenset(
    [*(name for names in ALIASES.values() for name in names), *GENERIC_TEXT_COLUMNS, *COMMON_FACTORS]
)
TOTALS_LABEL_PATTERN = "(grand )?totals?|sum|average|avg|mean|overall"

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".m4a", ".webm", ".aiff")
MEASUREMENT_COLUMNS = (
    "snr",
    "snr_reliable",
    "speaking_rate",
    "articulation_rate",
    "duration",
    "pause_share",
    "level",
    "clipping",
    "bandwidth",
    "reverberation",
)
EDIT_COLUMNS = ("substitutions", "deletions", "insertions")
COUNT_COLUMNS = ("length", *EDIT_COLUMNS, "errors")
DECODING_TIME_COLUMNS = ("decode_seconds", "transcription_time", "transcription_time_s", "time")
CONDITION_COLUMNS = ("dataset", "train", "test", "run")
EXPERIMENT_LAYOUT_COLUMNS = ("train_blend", "matched_train")
STRING_ROLES = ("id", "ref", "hyp", "speaker", "recording", "prompt", "language", "system", "audio", *CONDITION_COLUMNS)
# Columns with these roles are also metadata, so they are retained under their original names too.
METADATA_ROLES = ("recording", "prompt", "language")

# The errors of the default metric, once a metric that penalises wrong speakers has replaced COUNT_COLUMNS.
SPEAKER_AGNOSTIC_ERRORS_COLUMN = "speaker_agnostic_errors"
# Columns that pifa adds to a scored table when it writes it.
CHECKSUM_COLUMN = "text_checksum"
STORED_SCORING_COLUMNS = ("unit", "normalize", CHECKSUM_COLUMN)
MARKUP_COLUMNS = {"ref": "ref_markup", "hyp": "hyp_markup"}  # the notation of each text that has markup

_HYP_AFFIX = "(?i:hyp|hypothesis|pred|prediction)"
_SYSTEM_COLUMN = re.compile(rf"{_HYP_AFFIX}(?:[ _.:-]+(.+)|\d+)|(?:hyp|pred)([A-Z].*)|(.+?)[ _.:-]+{_HYP_AFFIX}")


def normalize_column_name(name: str) -> str:
    """Convert `name` to snake case.

    >>> normalize_column_name("speakerID (new)")
    'speaker_id_new'
    """
    separated_name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip())
    return re.sub(r"[\W_]+", "_", separated_name.casefold()).strip("_")


def count_column_names(cells: Iterable[str], user_names: Iterable[str] = ()) -> int:
    """Count the `cells` that are recognised column names, names of system columns, or in `user_names`."""
    valid_names = RECOGNIZED_COLUMNS | set(map(normalize_column_name, user_names))
    return sum(
        normalize_column_name(cell) in valid_names or (" " not in cell and bool(parse_system_name(cell)))
        for cell in cells
    )


def find_column(frame: pl.DataFrame, name: str) -> str | None:
    """Return the column of `frame` that matches `name`: exactly, after normalisation, or as the alias of a role."""
    if name in frame.columns:
        return name
    normalized_name = normalize_column_name(name)
    for column in frame.columns:
        if normalize_column_name(column) == normalized_name:
            return column
    return next((role for role, names in ALIASES.items() if normalized_name in names and role in frame.columns), None)


def require_column(frame: pl.DataFrame, name: str, option: str) -> str:
    column = find_column(frame, name)
    if column is None:
        raise PifaError(f"{option}: there is no column {name!r}. {format_choices(name, frame.columns)}")
    return column


def find_present_columns(frame: pl.DataFrame, *names: str) -> list[str]:
    return [name for name in names if name in frame.columns]


def get_column_or_null(frame: pl.DataFrame, name: str, dtype: type[pl.DataType]) -> pl.Expr:
    """Return the column `name` as `dtype`, with nulls where the cast fails or if `frame` has no such column."""
    return (pl.col(name) if name in frame.columns else pl.lit(None)).cast(dtype, strict=False)


def rename_conflicting_columns(table: pl.DataFrame, reserved_names: Collection[str]) -> tuple[pl.DataFrame, list[Note]]:
    """Add a suffix to each column of `table` whose normalised name is in `reserved_names`."""
    new_names: dict[str, str] = {}
    for name in table.columns:
        if normalize_column_name(name) in reserved_names:
            new_names[name] = f"{name}_given"
            while new_names[name] in table.columns:
                new_names[name] += "_again"
    note = Note("columns-moved", t"The data's own {format_list(new_names)} went to {format_list(new_names.values())}.")
    return table.rename(new_names), [note] if new_names else []


def get_utterance_key(frame: pl.DataFrame) -> list[str]:
    """Return the columns that identify one utterance across systems."""
    return find_present_columns(frame, *CONDITION_COLUMNS, "id")


def parse_system_name(column: str) -> str | None:
    """Return the system name in a column name such as `hyp_whisper`, `hypA` or `whisper.pred`."""
    match = _SYSTEM_COLUMN.fullmatch(column)
    return match and (match[1] or match[2] or match[3] or column)
