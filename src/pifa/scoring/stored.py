"""The columns that record in a table how its counts were computed, and from which texts."""

import zlib
from dataclasses import dataclass
from typing import cast, get_args

import numpy as np
import polars as pl

from pifa.alignment.lattice import LatticeOptions
from pifa.errors import PifaError
from pifa.formatting import format_list
from pifa.io.parsing import markup
from pifa.io.tables.columns import CHECKSUM_COLUMN
from pifa.scoring.spec import DEFAULT_METRIC, UNPREFIXED_METRICS, ScoringSpec
from pifa.text.languages import parse_language
from pifa.text.normalizers import NORMALIZERS
from pifa.text.tokens import Unit

_FLAGS = ("count-spaces", "merge-compounds", "no-optional-words", "no-fragments", "no-overlap")
_CHECKSUM_BATCH_ROWS = 100_000


@dataclass(frozen=True)
class StoredScoring:
    """The scoring that a table records.

    Attributes:
        signature: The value of the `normalize` column.
        unit: The value of the `unit` column.
        spec: The choices that `signature` and `unit` name. It never includes code to run.
        metric_name: The name of the metric. `spec` has it only if it is built in.
        is_complete: False if `signature` also names a plug-in, a function or phrases, which `spec` therefore lacks.
    """

    signature: str
    unit: str
    spec: ScoringSpec
    metric_name: str
    is_complete: bool


def read_stored_scoring(table: pl.DataFrame) -> StoredScoring | None:
    """Return the scoring that `table` records, if any. Raise PifaError if its rows record different ones."""
    if not {"unit", "normalize"} <= set(table.columns):
        return None
    scorings = table.select("normalize", "unit").unique(maintain_order=True).cast(pl.String).rows()
    if len(scorings) > 1:
        descriptions = format_list(f"{signature} by {unit}" for signature, unit in scorings)
        raise PifaError(f"The inputs were scored in different ways ({descriptions}). Give --normalize and --unit.")
    signature, unit = scorings[0]
    return parse_signature(str(signature), str(unit))


def parse_signature(signature: str, unit: str) -> StoredScoring:
    """Parse a `ScoringSpec.signature` from any release.

    >>> stored = parse_signature("basic+2-terms#0a1b2c3d+no-fragments", "word")
    >>> stored.spec.normalizers, stored.spec.markup.fragments, stored.is_complete
    (('basic',), False, False)
    """
    normalizers = []
    flags = set()
    metric = metric_name = DEFAULT_METRIC
    language = collar = cause = None
    is_complete = True
    for part in signature.split("+"):
        match part.partition(":"):
            case (name, "", "") if name in NORMALIZERS.built_in:
                normalizers.append(name)
            case (name, "", "") if name in _FLAGS:
                flags.add(name)
            case (name, "", "") if name in UNPREFIXED_METRICS:
                metric = metric_name = name
            case ("metric", ":", name):
                metric_name = name.partition("#")[0]
                is_complete = False
            case ("language", ":", code) if parse_language(code):
                language = parse_language(code)
            case ("collar", ":", seconds) if seconds.replace(".", "", 1).isdecimal():
                collar = float(seconds)
            case ("cause", ":", name):
                cause = name
            case _:
                is_complete = False
    spec = ScoringSpec(
        normalizers=tuple(normalizers),
        unit=cast(Unit, unit) if unit in get_args(Unit) else None,
        counts_spaces="count-spaces" in flags,
        language=language,
        markup=LatticeOptions(
            optional_words="no-optional-words" not in flags,
            fragments="no-fragments" not in flags,
            compounds="merge-compounds" in flags,
        ),
        aligns_overlaps="no-overlap" not in flags,
        collar=collar if metric == "tcpwer" else None,
        metric=metric,
        cause=cause,
    )
    return StoredScoring(signature, unit, spec, metric_name, is_complete)


def compute_text_checksums(table: pl.DataFrame) -> pl.Series:
    """Return the CRC-32 of each row's `ref` and `hyp`, ignoring the whitespace that table formats may change."""
    checksums = [np.zeros(0, np.int64)]
    for rows in table.select("ref", "hyp").iter_slices(_CHECKSUM_BATCH_ROWS):
        refs, hyps = (
            markup.decode_markup(texts.fill_null("")).str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()
            for texts in rows
        )
        encoded_pairs = (refs + "\n" + hyps).cast(pl.Binary).to_list()
        checksums.append(np.fromiter(map(zlib.crc32, encoded_pairs), np.int64, rows.height))
    return pl.Series(CHECKSUM_COLUMN, np.concatenate(checksums))


def find_edited_ids(table: pl.DataFrame) -> pl.Series:
    """Return the ids of the rows whose texts differ from their checksum. Earlier releases stored no checksums."""
    if not {"ref", "hyp", CHECKSUM_COLUMN} <= set(table.columns):
        return table["id"].clear()
    is_edited = table[CHECKSUM_COLUMN].cast(pl.Int64, strict=False) != compute_text_checksums(table)
    return table["id"].filter(is_edited).unique(maintain_order=True)
