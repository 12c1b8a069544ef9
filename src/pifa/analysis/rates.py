"""Each system's overall rate, pooled or weighted by level, and the differences between systems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import special

from pifa.io.tables.columns import (
    COUNT_COLUMNS,
    DECODING_TIME_COLUMNS,
    EDIT_COLUMNS,
    SPEAKER_AGNOSTIC_ERRORS_COLUMN,
    find_present_columns,
)
from pifa.schemas import SystemRow
from pifa.stats import ALPHA, Floats, Ints
from pifa.stats.codes import count_codes
from pifa.stats.ratios import Estimate, PooledRates, compute_max_rate
from pifa.stats.scaling import compute_count_scale
from pifa.study.clusterings import ClusterKind
from pifa.study.study import Study, split_rows_by_code

# A pifa heuristic, calibrated on real pairs of systems. If a few utterances account for most of the variance between
# two systems, the sample may lack the worst failures of either. A p-value is then multiplied by kurtosis / threshold.
_KURTOSIS_THRESHOLD = 150
_MAX_PENALTY = 3


@dataclass(frozen=True)
class Difference:
    """A paired difference of two systems' rates. Its interval excludes 0 exactly when `p` is under 0.05."""

    estimate: Estimate
    low: float
    high: float
    p: float


class SystemRates:
    """The systems' rates on `rows` of `study`. With `weighted`, they use `study.weights`."""

    def __init__(self, study: Study, rows: Ints | slice = slice(None), weighted: bool = True) -> None:
        weights = study.weights if weighted else None
        self._shares = weights.shares if weights else np.ones(1)
        stratum_codes = study.system_codes[rows] * len(self._shares) + (weights.factor.codes[rows] if weights else 0)
        self._system_count = len(study.system_names)
        self._clusterings = study.clusterings.sampled_and_speakers
        self._sampled_count = len(study.clusterings.sampled)
        self._rows = rows
        self._errors = study.table["errors"].to_numpy()[rows].astype(float)
        length = study.table["length"].to_numpy()[rows].astype(float)
        if study.table["errors"].dtype.is_float():
            scale = compute_count_scale(self._errors)
            self._errors *= scale
            length *= scale
        self._system_codes = study.system_codes[rows]
        cluster_codes = [clustering.codes[rows] for clustering in self._clusterings]
        self._rates = PooledRates(
            self._errors, length, stratum_codes, self._system_count * len(self._shares), cluster_codes
        )
        self._differences: dict[tuple[int, int], Difference | None] = {}

    @cached_property
    def _errors_by_system(self) -> list[Floats]:
        return [self._errors[rows] for rows in split_rows_by_code(self._system_codes, self._system_count)]

    def _build_weights(self, systems: Sequence[int], coefficients: Sequence[float]) -> Floats:
        weights = np.zeros((self._system_count, len(self._shares)))
        for system, coefficient in zip(systems, coefficients):
            weights[system] = coefficient * self._shares
        return weights.ravel()

    def compute_rate(self, system: int) -> float:
        """Return the rate of `system`, or NaN if it has no reference text."""
        return self._rates.compute_weighted_sum(self._build_weights([system], [1]))

    def estimate_rate(self, system: int) -> Estimate | None:
        return self._rates.estimate_weighted_sum(self._build_weights([system], [1]))

    def compute_interval(self, system: int) -> tuple[float, float] | None:
        return self._rates.compute_interval(self._build_weights([system], [1]))

    def estimate_difference(self, system: int, other: int, other_multiplier: float = 1) -> Estimate | None:
        return self._rates.estimate_weighted_sum(self._build_weights([system, other], [1, -other_multiplier]))

    def estimate_contrast(self, coefficients: Floats) -> Estimate | None:
        """Estimate the linear combination of the systems' rates with `coefficients`."""
        return self._rates.estimate_weighted_sum(self._build_weights(range(self._system_count), coefficients.tolist()))

    def compute_p_above(self, coefficients: Mapping[int, float], bound: float = 0) -> float:
        """Return the one-sided p-value for a linear combination of rates exceeding `bound`.

        `coefficients` is keyed by system index. The systems' rows must be the same utterances in the same order.
        """
        p = self._rates.compute_p_above(self._build_weights(list(coefficients), list(coefficients.values())), bound)
        if p >= 0.5:
            return p
        squares = np.dot(list(coefficients.values()), [self._errors_by_system[system] for system in coefficients]) ** 2
        kurtosis = len(squares) * (squares @ squares) / max(squares.sum() ** 2, 1e-300)
        return min(p * float(np.clip(kurtosis / _KURTOSIS_THRESHOLD, 1, _MAX_PENALTY)), 0.5)

    def compare_systems(self, system: int, other: int) -> Difference | None:
        if (system, other) not in self._differences:
            self._differences[system, other] = self._test_difference(system, other)
        return self._differences[system, other]

    def _test_difference(self, system: int, other: int) -> Difference | None:
        if not (estimate := self.estimate_difference(system, other)):
            return None
        magnitude = abs(estimate.value)
        sign = 1 if estimate.value >= 0 else -1
        p = min(2 * self.compute_p_above({system: sign, other: -sign}), 1) if magnitude else 1.0
        inner_bound, outer_bound = magnitude - estimate.half_width, magnitude + estimate.half_width
        if (inner_bound > 0) != (p < ALPHA):  # use the bound that `p` implies
            inner_bound = magnitude * (1 - special.ndtri(ALPHA / 2) / special.ndtri(min(p, 0.99) / 2))
        low, high = sorted((sign * inner_bound, sign * outer_bound))
        min_difference, max_difference = (
            -float(compute_max_rate(self.compute_rate(other))),
            float(compute_max_rate(self.compute_rate(system))),
        )
        return Difference(estimate, max(low, min_difference), min(high, max_difference), p)

    def count_clusters_with_errors(self, system: int) -> int:
        return self._rates.count_clusters_with_counts(self._build_weights([system], [1]))

    def get_cluster_summary(self, estimate: Estimate) -> tuple[ClusterKind, int]:
        """Return the kind and number of the clusters behind `estimate`, or of the recordings that nest them."""
        if estimate.clustering_index < self._sampled_count:
            return self._clusterings[estimate.clustering_index].kind, estimate.cluster_count
        return self._clusterings[0].kind, count_codes(self._clusterings[0].codes[self._rows])


def build_system_rows(study: Study) -> list[SystemRow]:
    """Return each system's counts, rate and interval, in the order of `study.system_names`."""
    aggregations = [pl.len().alias("utterances")]
    if "speaker" in study.table.columns:
        aggregations.append(pl.col("speaker").n_unique().alias("speakers"))
    if not study.has_counts:
        aggregations.append(pl.col("value").mean().alias("rate"))
    elif not study.has_duration_lengths:
        aggregations += _build_secondary_rates(study.table)
    rows = [
        SystemRow(**row) for row in study.table.group_by("system", maintain_order=True).agg(aggregations).to_dicts()
    ]
    if not study.has_counts:
        return rows
    rates = SystemRates(study)
    totals = study.compute_totals(study.system_codes, len(rows))
    rows = [replace(row, **total) for row, total in zip(rows, totals)]  # type: ignore[arg-type]
    for system, row in enumerate(rows):
        row.rate = rates.compute_rate(system)
        if (interval := rates.compute_interval(system)) and (estimate := rates.estimate_rate(system)):
            row.low, row.high = interval
            row.grouped_by, row.groups = rates.get_cluster_summary(estimate)
    return rows


def _build_secondary_rates(table: pl.DataFrame) -> list[pl.Expr]:
    """Return expressions for the secondary rates. MER and WIL are as in Morris, Maier and Green (2004)."""
    rates = {"sentence_error_rate": (pl.col("errors") > 0).mean()}
    if len(find_present_columns(table, *EDIT_COLUMNS)) == len(EDIT_COLUMNS):
        length, substituted, deleted, inserted, errors = (pl.col(name).cast(pl.Float64).sum() for name in COUNT_COLUMNS)
        hits = length - substituted - deleted
        rates["match_error_rate"] = errors / (errors + hits)
        rates["information_lost"] = 1 - hits / length * hits / (hits + substituted + inserted).clip(1)
    if len(find_present_columns(table, "ref", "hyp")) == 2 and (table["length"] == 0).any():
        # A reference that only normalising emptied, such as `um`, had speech.
        is_silent = (pl.col("length") == 0) & (pl.col("ref").str.strip_chars().fill_null("") == "")
        has_words = pl.col("hyp").str.replace_all(r"<.*?>|\[.*?\]", "").str.contains(r"[\p{L}\d]")
        rates["nonspeech_rate"] = has_words.fill_null(pl.col("errors") > 0).filter(is_silent).mean()
    if SPEAKER_AGNOSTIC_ERRORS_COLUMN in table.columns:
        rates["wrong_speaker"] = ((pl.sum("errors") - pl.sum(SPEAKER_AGNOSTIC_ERRORS_COLUMN)) / pl.sum("length")).clip(
            0
        )
    if "duration" in table.columns and (time_columns := find_present_columns(table, *DECODING_TIME_COLUMNS)):
        seconds, duration = (pl.col(name).cast(pl.Float64, strict=False) for name in (time_columns[0], "duration"))
        rates["rtfx"] = duration.filter(seconds.is_not_null()).sum() / seconds.filter(duration.is_not_null()).sum()
    return [rate.alias(name) for name, rate in rates.items()]
