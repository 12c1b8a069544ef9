"""Data for a report's charts: per-speaker rates, and binned rates along a continuous factor."""

from typing import Annotated

import numpy as np
import polars as pl

from pifa.io.tables.columns import find_present_columns
from pifa.schemas import FactorName, Row, Sharing, SystemName, UtteranceCount
from pifa.study.factors import Factor
from pifa.study.study import Study

_MIN_BINS, _MAX_BINS = 6, 24
_MAX_SPEAKERS = 200


class SpeakerRateRow(Row):
    """A row for each system and speaker."""

    system: SystemName
    rate: Annotated[float, "Errors over length"]


class BinRow(Row):
    """A row for each system and each bin of a continuous factor."""

    factor: FactorName
    system: Annotated[str | None, "The recogniser", Sharing.SYSTEM] = None
    lower_edge: Annotated[float, "The lowest value of the factor in the bin"]
    upper_edge: Annotated[float, "The highest"]
    utterances: UtteranceCount
    rate: Annotated[float | None, "Errors over length"] = None


def compute_speaker_rates(study: Study) -> pl.DataFrame:
    """Return each speaker's rate. Above `_MAX_SPEAKERS` speakers, subsample them evenly in order of rate."""
    rates = (
        study.table.group_by("system", "speaker")
        .agg(pl.col("length").sum(), rate=pl.col("errors").sum() / pl.col("length").sum())
        .filter(pl.col("length") > 0)
        .sort("system", "rate", "length")
    )
    stride = (pl.len().over("system") - 1) // _MAX_SPEAKERS + 1
    return rates.filter(pl.int_range(pl.len()).over("system") % stride == stride // 2).select("system", "rate")


def _assign_bins(factor: Factor) -> tuple[np.ndarray, np.ndarray]:
    """Return equal-width bin edges and each row's bin index. Outliers go to the end bins; missing values get -1."""
    assert factor.values is not None
    low, high = np.quantile(factor.values[np.isfinite(factor.values)], [0.005, 0.995])
    bin_count = int(np.clip(len(factor.values) ** (1 / 3), _MIN_BINS, _MAX_BINS))  # few bins give stable rates
    edges = np.linspace(min(low, *factor.cuts), max(high, *factor.cuts, low + 1e-9), bin_count + 1)
    return edges, np.where(np.isnan(factor.values), -1, np.searchsorted(edges[1:-1], factor.values))


def compute_binned_rates(study: Study) -> list[BinRow]:
    """Return the utterance count of each bin, and its rate from 5 utterances, for each continuous factor and system."""
    rows = []
    for factor in study.factors:
        if factor.values is None:
            continue
        edges, bins = _assign_bins(factor)
        binned_rows = study.table.select(
            *find_present_columns(study.table, "system", "errors", "length"), bin=pl.Series(bins)
        )
        rate = (
            pl.when(pl.len() >= 5, pl.sum("length") > 0).then(pl.sum("errors") / pl.sum("length"))
            if "errors" in binned_rows.columns
            else pl.lit(None)
        )
        totals = (
            binned_rows.filter(pl.col("bin") >= 0)
            .group_by(*find_present_columns(binned_rows, "system"), "bin")
            .agg(utterances=pl.len(), rate=rate)
        )
        totals = totals.sort(*find_present_columns(binned_rows, "system"), "bin")
        for total in totals.iter_rows(named=True):
            index = total.pop("bin")
            rows.append(BinRow(factor=factor.name, lower_edge=edges[index], upper_edge=edges[index + 1], **total))
    return rows
