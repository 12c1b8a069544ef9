"""Tables of a design's groups, and the `design` column that serialises its factors and cut points for `analyze`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from pifa.io.parsing.nesting import check_json_nesting
from pifa.stats import Ints


def build_groups_table(levels: Mapping[str, Sequence[Any]], codes: Ints) -> pl.DataFrame:
    """Return one row per row of `codes`, with a 1-based `group` number and the level of each factor."""
    columns = [pl.Series(name, values).gather(indices) for (name, values), indices in zip(levels.items(), codes.T)]
    return pl.DataFrame(columns).select(pl.int_range(1, pl.len() + 1).alias("group"), pl.all())


def format_design_label(cut_points: Mapping[str, Sequence[float]]) -> str:
    return json.dumps({name: list(values) for name, values in cut_points.items()}, ensure_ascii=False)


def parse_design_factors(table: pl.DataFrame) -> dict[str, list[float]]:
    """Return the cut points of each factor, or an empty dict if `table` is not the test set of a single design."""
    if not {"group", "design"} <= set(table.columns) or table["design"].n_unique() > 1:
        return {}
    try:
        label = table["design"][0]
        check_json_nesting(label, "the column design")
        return {name: list(map(float, values)) for name, values in json.loads(label).items()}
    except ValueError, TypeError, AttributeError:  # an unrelated user column named `design`
        return {}
