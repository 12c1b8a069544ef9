"""Assigning roles to a table's columns by their names and content types, and never by their error rates."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_list
from pifa.io.tables.columns import (
    ALIASES,
    COUNT_COLUMNS,
    EDIT_COLUMNS,
    GENERIC_TEXT_COLUMNS,
    RECOGNIZED_COLUMNS,
    normalize_column_name,
    parse_system_name,
)
from pifa.notes import ItemList, Note

# Determines the role of a generic column such as `text`.
type Purpose = Literal[
    "ref",  # references
    "hyp",  # hypotheses
    "results",  # references; other columns, under any name, may be hypotheses
    "manifest",  # references that will not be scored
    "metadata",  # no role
]
type _ContentType = Literal["speech", "constant", "labels", "codes", "free_text"]

# Matches the names of text columns that are not a system's output.
_AUXILIARY_COLUMN = re.compile(
    r"(^|_)(raw|norm\w*|orig\w*|clean\w*|prompt|ref|translat\w*|lang\w*|tokens|ids?|path|file|notes?|comments?|remarks?|"
    r"description|title|name|url|tags|terms|keywords|phone(me)?s)(_|$)"
)
_NUMBERED_REF_COLUMN = re.compile(r"(?:ref|reference)_?\d+")
_MAX_LABEL_COUNT = 10


@dataclass(frozen=True)
class Roles:
    """The `columns` of each role; only `ref` and `hyp` can have several. `explicit_roles` were set with --column."""

    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    explicit_roles: Collection[str] = ()
    notes: Sequence[Note] = ()

    def is_inferred(self, role: str, column: str) -> bool:
        if role in self.explicit_roles or normalize_column_name(column) == role:
            return False
        return not (role == "hyp" and parse_system_name(column))


def assign_roles(
    sample: pl.DataFrame,
    explicit_columns: Mapping[str, Sequence[str]],
    purpose: Purpose,
    metadata_columns: Collection[str],
    label: str,
) -> Roles:
    """Assign roles from `explicit_columns` first, then by alias, and finally by content.

    Args:
        sample: The first rows of the table.
        explicit_columns: The column names from --column, by role.
        purpose: Determines the role of a generic text column.
        metadata_columns: Columns that other options reference, which are never inferred to be hypotheses by content.
        label: Identifies the input in error messages.
    """
    text_role = {"hyp": "hyp", "metadata": None}.get(purpose, "ref")
    # Unassigned columns by normalised name. Of two with the same name, the first takes precedence.
    unassigned = {normalize_column_name(column): column for column in reversed(sample.columns)}
    roles: dict[str, list[str]] = {}
    # `text_role` is first, so that it gets a column that is specified for both `ref` and `hyp`.
    for role in sorted(explicit_columns, key=lambda role: role != text_role):
        names = dict.fromkeys(map(normalize_column_name, explicit_columns[role]))
        if columns := [unassigned.pop(name) for name in names if name in unassigned]:
            roles[role] = columns
    explicit_roles = set(roles)
    if purpose == "manifest":  # a numeric column with the name of a text role is metadata, such as a true SNR
        text_aliases = ALIASES["ref"] + ALIASES["hyp"]
        unassigned = {
            name: column for name, column in unassigned.items() if name not in text_aliases or _is_text(sample[column])
        }
    for role, aliases in ALIASES.items():
        if role not in roles and (name := next((alias for alias in aliases if alias in unassigned), None)):
            roles[role] = [unassigned.pop(name)]
    if "errors" not in roles and not all(role in roles for role in EDIT_COLUMNS):
        roles = {
            role: columns for role, columns in roles.items() if role not in COUNT_COLUMNS or role in explicit_roles
        }

    remaining_columns = [column for column in sample.columns if column in unassigned.values()]
    numbered_refs = [name for name in remaining_columns if _NUMBERED_REF_COLUMN.fullmatch(normalize_column_name(name))]
    if "ref" not in explicit_roles and numbered_refs:
        roles["ref"] = roles.get("ref", []) + numbered_refs
    if "hyp" not in explicit_roles:
        system_columns = [name for name in remaining_columns if parse_system_name(name) and _is_text(sample[name])]
        if "hyp" in roles:
            roles["hyp"] += [column for column in system_columns if not _is_auxiliary(column)]
        elif system_columns:
            roles["hyp"] = system_columns
    generic_columns = [unassigned[name] for name in GENERIC_TEXT_COLUMNS if name in unassigned]
    if generic_columns and text_role and text_role not in explicit_roles:
        roles[text_role] = _select_text_columns(sample, roles.get(text_role, []), generic_columns, label)
    notes: list[Note] = []
    if purpose == "results" and "ref" in roles and not {"hyp", "errors", "value"} & roles.keys():
        assigned_columns = {column for columns in roles.values() for column in columns}
        metadata_names = set(map(normalize_column_name, metadata_columns))
        candidates = [
            column
            for column in remaining_columns
            if column not in assigned_columns and normalize_column_name(column) not in metadata_names
        ]
        hyp_columns, notes = _infer_hypothesis_columns(sample, roles["ref"][0], candidates)
        if hyp_columns:
            roles["hyp"] = hyp_columns
    return Roles(roles, explicit_roles, notes)


def _select_text_columns(
    sample: pl.DataFrame, alias_columns: list[str], generic_columns: list[str], label: str
) -> list[str]:
    """Prefer `alias_columns` to `generic_columns`, except for `target`, which can be a reference or a translation."""
    if alias_columns:
        is_target = normalize_column_name(alias_columns[0]) == "target"
        if not is_target or sample[alias_columns[0]].equals(sample[generic_columns[0]]):
            return alias_columns
    candidates = [column for column in generic_columns if normalize_column_name(column) != "normalized_text"]
    candidates += alias_columns[:1]
    if len(candidates) > 1:
        raise PifaError(
            f"{label}: {format_list(map(repr, candidates), conjunction='or')} could be the text to score. "
            "Specify the roles with --column ref=NAME and --column hyp=NAME."
        )
    return alias_columns or generic_columns[:1]


def _is_text(values: pl.Series) -> bool:
    """Return whether `values` are nested, or are strings of which at most half are numbers."""
    if values.dtype != pl.String:
        return values.dtype.is_nested()
    return values.cast(pl.Float64, strict=False).count() <= values.count() / 2


def _is_auxiliary(column: str) -> bool:
    return bool(_AUXILIARY_COLUMN.search(normalize_column_name(column)))


def _can_be_hypothesis(values: pl.Series) -> bool:
    name = normalize_column_name(values.name)
    if (name in RECOGNIZED_COLUMNS and name not in GENERIC_TEXT_COLUMNS) or _is_auxiliary(values.name):
        return False
    return not values.dtype.is_nested() and (values.dtype == pl.Null or _is_text(values))


def _infer_hypothesis_columns(
    sample: pl.DataFrame, ref_column: str, candidates: list[str]
) -> tuple[list[str], list[Note]]:
    """Return the `candidates` that contain hypotheses, judged by content because no column name indicates any."""
    content_types = {
        column: _classify_content(sample[column].cast(pl.String, strict=False), sample[ref_column])
        for column in candidates
        if _can_be_hypothesis(sample[column])
    }
    speech_columns = [column for column, content_type in content_types.items() if content_type == "speech"]
    if not speech_columns:
        return [], []
    # After the first transcript column, a constant or blank column is useless as metadata: it is a failed system.
    first_text_index = min(sample.columns.index(column) for column in (ref_column, *speech_columns))
    later_columns = [column for column in content_types if sample.columns.index(column) > first_text_index]
    hyp_columns = [
        column
        for column, content_type in content_types.items()
        if content_type == "speech" or (column in later_columns and content_type in ("constant", "free_text"))
    ]
    message = t"Took {ItemList(hyp_columns, 20):system} for hypotheses. Choose with --column hyp=A,B."
    notes = [Note("systems-guessed", message, "guess")]
    if label_columns := [column for column in later_columns if content_types[column] == "labels"]:
        message = (
            t"Took {ItemList(label_columns):factor} for facts, not hypotheses. Name the systems with --column hyp=A,B, "
            t"or the facts with --factors."
        )
        notes.append(Note("possible-system", message, "guess"))
    return hyp_columns, notes


def _classify_content(texts: pl.Series, refs: pl.Series) -> _ContentType:
    """Classify `texts` as speech if they share vocabulary with `refs`, and otherwise by cardinality and length."""
    texts = texts.fill_null("")
    tokens = _extract_tokens(texts)
    ref_tokens = _extract_tokens(refs.list.first() if refs.dtype == pl.List else refs)
    if len(tokens) >= len(ref_tokens) / 4 and tokens.is_in(ref_tokens.implode()).sum() > len(tokens) / 4:
        return "speech"
    if texts.n_unique() == 1 and len(texts) > 1:
        return "constant"
    if texts.str.contains(r"^\S*[\d/_]\S*$").sum() > len(texts) / 2:
        return "codes"
    is_long = len(tokens) > max(len(ref_tokens) / 2, 2.5 * len(texts))
    return "free_text" if is_long or texts.n_unique() > max(_MAX_LABEL_COUNT, len(texts) / 2) else "labels"


def _extract_tokens(texts: pl.Series) -> pl.Series:
    token_lists = texts.cast(pl.String, strict=False).str.to_lowercase().str.extract_all(r"\p{Han}|[\p{L}\p{M}]+")
    return token_lists.explode().drop_nulls()
