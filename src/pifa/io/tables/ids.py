"""Matching ids between files, and extracting speakers and recordings from ids."""

from collections.abc import Callable

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import quote_items
from pifa.io.tables.columns import AUDIO_SUFFIXES, find_present_columns

_AUDIO_EXTENSION = rf"(?i)\.({'|'.join(suffix[1:] for suffix in AUDIO_SUFFIXES)})(@|$)"


def _strip_extension(ids: pl.Series) -> pl.Series:
    return ids.str.replace_all("\\", "/", literal=True).str.replace(_AUDIO_EXTENSION, "$2")


def _strip_directories(ids: pl.Series) -> pl.Series:
    return ids.str.replace(r"^.*/", "")


def _keep_parent_and_stem(ids: pl.Series) -> pl.Series:
    return ids.str.replace(r"^.*/([^/]+/[^/]+)$", "$1")


def _has_identifying_directories(ids: pl.Series) -> bool:
    """Return whether all `ids` have a short stem in a directory with a specific name: `ann/1` is not `bob/1`."""
    has_short_stem = ids.str.contains(r"(^|/)[^/]+/[^/]{1,7}$")
    has_generic_directory = ids.str.contains(
        r"(?i)(^|/)(\.|audios?|clips|data|wavs?|flac|mp3|ogg|opus)(_?\d+k)?/[^/]+$"
    )
    return (has_short_stem & ~has_generic_directory).all()


# Applied cumulatively, from strict to lenient. One that would merge distinct ids is skipped.
_ID_NORMALIZERS: tuple[Callable[[pl.Series], pl.Series], ...] = (
    lambda ids: ids,
    _strip_extension,
    _keep_parent_and_stem,
    _strip_directories,
    lambda ids: ids.str.normalize("NFC").str.to_lowercase(),
    lambda ids: ids.str.replace(r"^0*(\d+)(\.0)?$", "$1"),  # spreadsheets drop leading zeros, and pandas appends ".0"
)
_SPEAKER_PATTERNS = (r"^([^-]+)-", r"^([^_]+)_", r"([^/]+)/[^/]+$", r"^(.+)[-_][^-_]+$", r"^[^-_]+[-_]([^-_]+)")
_RECORDING_PATTERN = r"^(.*\d.*)[-_](?:[A-Za-z]|[A-Za-z]*\d\d?)$"


def normalize_join_keys(left_ids: pl.Series, right_ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return both columns under the strictest normalisation that maximises the number of matching ids.

    >>> left_ids, right_ids = normalize_join_keys(pl.Series(["clips/x.wav"]), pl.Series(["x.mp3"]))
    >>> left_ids.item(), right_ids.item()
    ('x', 'x')
    """
    left_ids = left_ids.cast(pl.String)
    right_ids = right_ids.cast(pl.String)
    unique_counts = left_ids.n_unique(), right_ids.n_unique()
    best_pair = left_ids, right_ids
    best_match_count = 0
    for normalize_ids in _ID_NORMALIZERS:
        if normalize_ids is _strip_directories and all(map(_has_identifying_directories, (left_ids, right_ids))):
            continue
        normalized_pair = normalize_ids(left_ids), normalize_ids(right_ids)
        if tuple(ids.n_unique() for ids in normalized_pair) != unique_counts:
            continue
        left_ids, right_ids = normalized_pair
        match_count = int(left_ids.unique().is_in(right_ids.implode()).sum())
        if match_count > best_match_count:
            best_pair = normalized_pair
            best_match_count = match_count
        if best_match_count == min(unique_counts):
            break
    return best_pair


def compute_jaccard_index(left_ids: pl.Series, right_ids: pl.Series) -> float:
    """Return the fraction of all distinct ids that occur in both columns."""
    left_ids = left_ids.unique()
    right_ids = right_ids.unique()
    intersection_size = int(left_ids.is_in(right_ids.implode()).sum())
    return intersection_size / (len(left_ids) + len(right_ids) - intersection_size)


def extract_file_stems(ids: pl.Series) -> pl.Series:
    return _strip_directories(_strip_extension(ids))


def check_unique_key(table: pl.DataFrame, key: list[str], label: str) -> None:
    """Raise PifaError if an id is null, or if the columns `key` do not identify each row of `table`."""
    if "id" in key and table["id"].has_nulls():
        row_number = (table["id"].is_null().arg_max() or 0) + 1
        raise PifaError(f"{label}: data row {row_number} has no id. Give it one, or remove the row.")
    # Compare hashes first: on millions of rows they need a fraction of the memory.
    if table.select(key).hash_rows().n_unique() == table.height:
        return
    duplicates = table.filter(pl.struct(key).is_duplicated())[key[-1]].unique(maintain_order=True)
    if duplicates.len():
        raise PifaError(
            f"{label}: the {key[-1]} {quote_items(duplicates)} appears more than once. Keep one row for each, or name "
            "the column that distinguishes the rows with --column system=NAME or --column dataset=NAME."
        )


def extract_role_values(table: pl.DataFrame, role: str, pattern: str) -> pl.Series:
    """Return the first group of `pattern`, or else its whole match, as a column named `role`.

    Use the first of the columns `id`, `speaker` and `audio` in which every value matches.
    """
    option = f"--{role}-from"
    source_columns = [name for name in find_present_columns(table, "id", "speaker", "audio") if name != role]
    for column in source_columns:
        first_group = pl.col(column).str.extract(pattern, 1)
        whole_match = pl.col(column).str.extract(pattern, 0)
        try:
            values = table.select(pl.coalesce(first_group, whole_match)).to_series()
        except pl.exceptions.PolarsError as error:
            raise PifaError(f"{option}: {pattern!r} is not a regular expression without look-arounds.") from error
        if not values.has_nulls():
            return values.rename(role)
    unmatched_ids = table.filter(~pl.col("id").str.contains(pattern))["id"]
    raise PifaError(f"{option}: {pattern!r} does not match the id {quote_items(unmatched_ids)}.")


def infer_recording_pattern(speakers: pl.Series) -> str | None:
    """Return a pattern that extracts the recording from `speakers` such as `EDACC-C08-A`, or None.

    Each label must be a numbered prefix, which a few speakers share, and a short suffix.
    """
    if not speakers.head(1).str.contains(_RECORDING_PATTERN).all():
        return None
    recordings = speakers.unique().str.extract(_RECORDING_PATTERN)
    if recordings.has_nulls():
        return None
    speaker_count = len(recordings)
    is_plausible = max(3, speaker_count / 12) <= recordings.n_unique() <= speaker_count / 1.5
    return _RECORDING_PATTERN if is_plausible else None


def infer_speaker_pattern(ids: pl.Series) -> str | None:
    """Return a pattern that extracts a plausible number of speakers from `ids`, or None."""
    if not (patterns := [pattern for pattern in _SPEAKER_PATTERNS if ids.head(1).str.contains(pattern).all()]):
        return None
    ids = ids.head(100_000).unique()
    for pattern in patterns:
        speakers = ids.str.extract(pattern)
        if not speakers.has_nulls() and 1 < speakers.n_unique() <= len(speakers) / 2:
            return pattern
    return None
