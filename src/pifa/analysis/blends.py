"""Training blends: the rates of measured blends, and predictions for unmeasured ones."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, permutations

import numpy as np
import polars as pl

from pifa.analysis.grid import Grid
from pifa.audio.conditions import Shares, format_blend, parse_shares
from pifa.errors import PifaError
from pifa.io.parsing.nesting import check_json_nesting
from pifa.io.tables.columns import EXPERIMENT_LAYOUT_COLUMNS
from pifa.schemas import AdviceRow, BlendRow, PredictionRow
from pifa.stats import Floats
from pifa.stats.blending import BlendModel
from pifa.study.filtering import find_levels

_MAX_COMPONENTS = 12


@dataclass(frozen=True)
class ConditionLayout:
    """Relations between conditions: each blend's component shares, and each test condition's matched training."""

    blends: Mapping[str, Shares]
    matched: Mapping[str, str]

    @classmethod
    def from_grid(cls, grid: Grid) -> ConditionLayout:
        """Read the layout from the columns that an experiment wrote, or else infer it from the condition names."""
        table = grid.study.table
        train_names = grid.train.levels
        if set(EXPERIMENT_LAYOUT_COLUMNS) <= set(table.columns):
            blends_column, matched_column = EXPERIMENT_LAYOUT_COLUMNS
            serialized_blends = _read_mapping(table, "train", blends_column)
            for shares_json in serialized_blends.values():
                check_json_nesting(shares_json, f"the column {blends_column}")
            blends = {name: json.loads(shares_json) for name, shares_json in serialized_blends.items()}
            matched = _read_mapping(table, "test", matched_column)
            return cls(blends, {test: train for test, train in matched.items() if train in train_names})
        blends = {name: shares for name in train_names if (shares := _parse_blend_name(name, train_names))}
        trains_by_key = {name.casefold(): name for name in train_names}
        matched = {
            test: trains_by_key[test.casefold()] for test in grid.test.levels if test.casefold() in trains_by_key
        }
        return cls(blends, matched)

    @property
    def columns(self) -> list[pl.Expr]:
        blends = {name: json.dumps(shares, ensure_ascii=False) for name, shares in self.blends.items()}
        return [
            pl.col(axis).replace_strict(dict(values), default=None, return_dtype=pl.String).alias(column)
            for axis, values, column in zip(("train", "test"), (blends, self.matched), EXPERIMENT_LAYOUT_COLUMNS)
        ]


def _read_mapping(table: pl.DataFrame, key_column: str, value_column: str) -> dict[str, str]:
    pairs = table.select(pl.col(key_column, value_column).cast(pl.String))
    return dict(pairs.unique(maintain_order=True).drop_nulls().rows())


def _parse_blend_name(name: str, train_names: Sequence[str]) -> Shares | None:
    with suppress(PifaError):
        if "+" in name and ((shares := parse_shares(name)).keys() <= set(train_names) or ":" in name):
            return shares
    return None


def compute_blend_curves(grid: Grid, layout: ConditionLayout) -> list[BlendRow]:
    """Return paper 2's figure 2: each two-component blend's rate on one component's test set, and pooled over both."""
    tests_by_train = {train: test for test, train in layout.matched.items()}
    test_indices = {
        name: grid.test.levels.index(tests_by_train.get(name, name)) for name in {*tests_by_train, *grid.test.levels}
    }
    shares_by_train = {name: layout.blends.get(name, {name: 1.0}) for name in grid.train.levels}
    test_sizes = grid.totals.sizes.sum(axis=0)
    rows = []
    for pair in dict.fromkeys(tuple(shares) for shares in layout.blends.values() if len(shares) == 2):
        if not set(pair) <= test_indices.keys():
            continue
        for component, other_component in permutations(pair, 2):
            pair_indices = [test_indices[component], test_indices[other_component]]
            rows += [
                BlendRow(
                    part=component,
                    other=other_component,
                    share=shares.get(component, 0),
                    rate=rates[pair_indices[0]],
                    pooled=np.average(rates[pair_indices], weights=test_sizes[pair_indices]),
                )
                for shares, rates in zip(shares_by_train.values(), grid.rates)
                if shares.keys() <= set(pair)
            ]
    return sorted(rows, key=lambda row: (row.part, row.other, row.share))


def recommend_blends(
    grid: Grid,
    layout: ConditionLayout,
    test_shares: Shares | None,
    worst_case: bool,
    requested_blends: Sequence[Shares],
    seed: int,
) -> tuple[list[AdviceRow], list[PredictionRow]]:
    """Return the candidate blends, and the leave-one-out prediction of each measured blend.

    Args:
        grid: The measured rates.
        layout: The training conditions that are blends.
        test_shares: The expected distribution of test conditions; uniform if None.
        worst_case: Minimise the maximum rate over the test conditions, instead of the mean.
        requested_blends: Further blends to predict (`--predict`).
        seed: The seed for the prediction intervals.
    """
    train_names, test_names = grid.train.levels, grid.test.levels
    train_indices = {name: index for index, name in enumerate(train_names)}
    components = [name for name in train_indices if name not in layout.blends]
    if not 2 <= len(components) <= _MAX_COMPONENTS or grid.rates.min() < 0 or not grid.rates.any():
        raise PifaError(
            f"--advise requires 2 to {_MAX_COMPONENTS} unblended training conditions (got {len(components)}), with "
            "error rates that are non-negative and not all 0."
        )
    # A cell with 0 errors has a true rate below 1 / length, but not 0.
    min_rate = 0.5 / grid.totals.sizes.min() if grid.has_counts else grid.rates[grid.rates > 0].min() / 2
    rates = np.maximum(grid.rates, min_rate)
    blend_names = [name for name, shares in layout.blends.items() if shares.keys() <= set(components)]
    blend_vectors = np.array([_build_share_vector(layout.blends[name], components, "train") for name in blend_names])
    blend_vectors = blend_vectors.reshape(-1, len(components))
    blend_rates = rates[[train_indices[name] for name in blend_names]]
    component_rates = rates[[train_indices[name] for name in components]]
    model = BlendModel.fit(component_rates, blend_vectors, blend_rates)
    test_weights = _build_share_vector(
        test_shares or dict.fromkeys(test_names, 1 / len(test_names)), test_names, "--expect"
    )

    def compute_objective(cell_rates: Floats) -> Floats:
        return np.asarray(cell_rates.max(axis=-1) if worst_case else cell_rates @ test_weights)

    measured_objectives = compute_objective(grid.rates)
    best_index = int(measured_objectives.argmin())
    best_name, best_objective = train_names[best_index], measured_objectives[best_index]
    best_shares = layout.blends.get(best_name, {best_name: 1.0})
    optimal_vector = model.optimize_shares(compute_objective)
    optimal_objective = compute_objective(model.predict(optimal_vector[None]))[0]
    is_measured_optimal = best_objective <= optimal_objective and best_shares.keys() <= set(components)
    options = [
        (
            "recommended",
            _build_share_vector(best_shares, components, "train") if is_measured_optimal else optimal_vector,
        ),
        ("even", np.full(len(components), 1 / len(components))),
    ]
    options += [("asked", _build_share_vector(shares, components, "--predict")) for shares in requested_blends]
    rows = []
    for option, vector in options:
        shares = {name: float(share) for name, share in zip(components, vector) if share}
        low, high = model.compute_prediction_interval(vector, compute_objective, np.random.default_rng(seed))
        plan_line = _format_plan_line(_find_unused_name(option, train_names), shares)
        row = AdviceRow(option=option, blend=format_blend(shares), plan=plan_line, low=low, high=high)
        row.predicted = compute_objective(model.predict(vector[None]))[0]
        if is_measured_optimal and option == "recommended":  # the measurement is more precise than the prediction
            row.predicted = row.measured = best_objective
            row.low, row.high = min(low, row.measured), max(high, row.measured)
        rows.append(row)
    rows.append(AdviceRow(option="best measured", blend=best_name, measured=best_objective))
    predictions = []
    for index, name in enumerate(blend_names):
        holdout_model = BlendModel.fit(
            component_rates, np.delete(blend_vectors, index, axis=0), np.delete(blend_rates, index, axis=0)
        )
        predicted_rates = holdout_model.predict(blend_vectors[index : index + 1])[0]
        for test, rate, predicted_rate in zip(test_names, grid.rates[train_indices[name]], predicted_rates):
            predictions.append(PredictionRow(train=name, test=test, rate=rate, predicted=predicted_rate))
    return rows, predictions


def _find_unused_name(prefix: str, used_names: Sequence[str]) -> str:
    """Return the first of `prefix`, `prefix2`, `prefix3`, ... that is not in `used_names`."""
    names = (f"{prefix}{number}" if number > 1 else prefix for number in count(1))
    return next(name for name in names if name not in used_names)


def _build_share_vector(shares: Shares, names: Sequence[str], option: str) -> Floats:
    vector = np.zeros(len(names))
    labels = pl.Series("the matrix", names)
    for name, share in shares.items():
        vector[names.index(name if name in names else find_levels([name], labels, option)[0])] += share
    return vector


def _format_plan_line(name: str, shares: Shares) -> str:
    keys = [key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key, ensure_ascii=False) for key in shares]
    entries = ", ".join(f"{key} = {share:.3g}" for key, share in zip(keys, shares.values()))
    return f"conditions.{name} = {{ blend = {{ {entries} }} }}"
