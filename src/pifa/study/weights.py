"""Level weights for overall rates (`--weights`), which replace the test set's distribution."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from pifa.errors import PifaError
from pifa.formatting import format_count
from pifa.notes import Note
from pifa.study.factors import Factor
from pifa.study.filtering import find_levels
from pifa.study.study import Weights


def build_weights(
    table: pl.DataFrame, factor: Factor, requested_weights: Mapping[str, float]
) -> tuple[Weights, list[Note]]:
    """Normalise `requested_weights`. If it is empty, weight all levels that have reference text equally."""
    if "errors" not in table.columns:
        raise PifaError("--weights requires reference and hypothesis texts, or errors and length columns.")
    has_text = np.bincount(factor.codes, table["length"].to_numpy(), len(factor.levels)) > 0
    shares = np.zeros(len(factor.levels)) if requested_weights else has_text.astype(float)
    for name, share in requested_weights.items():
        level = factor.levels.index(find_levels([name], pl.Series(factor.name, factor.levels), "--weights")[0])
        if not has_text[level]:
            raise PifaError(f"--weights: level {name!r} has no reference text, so it cannot have a weight.")
        shares[level] += share
    if not shares.any():
        raise PifaError("--weights: at least one level must have a weight above 0.")
    used_count = int(np.sum(shares > 0))
    unused_count = int(np.sum(has_text & (shares == 0)))
    mean_type = "weighted" if requested_weights else "plain"
    message = (
        t"Overall rates are {mean_type:public} means over {format_count(used_count, 'level'):public} of "
        t"{factor.name:factor}."
    )
    if unused_count:
        message += t" The {format_count(unused_count, 'other'):public} did not count."
    return Weights(factor, shares / shares.sum()), [Note("weighted", message, "info")]
