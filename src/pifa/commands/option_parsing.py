"""Parsers for option values, which may be command-line strings or Python objects."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from pifa.commands.options import File, Names
from pifa.errors import PifaError
from pifa.study.spec import WeightSpec

_TOP_LEVEL_COMMA = re.compile(r",(?![^()]*\))")  # Excludes commas inside parentheses, as in normal(15, 2).
type NamedInput = tuple[str | None, Any]


def format_flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def ensure_list(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def parse_names(value: object) -> list[str]:
    return [name.strip() for item in ensure_list(value) for name in _TOP_LEVEL_COMMA.split(str(item)) if name.strip()]


def parse_named_inputs(value: object) -> list[NamedInput]:
    """Return (name, input) pairs. The name comes from NAME=PATH or a mapping key, and is otherwise None."""
    if isinstance(value, Mapping):
        is_table = any(isinstance(item, list | tuple) for item in value.values())
        return [(None, value)] if is_table else [(str(name), item) for name, item in value.items()]
    inputs: list[NamedInput] = []
    for item in ensure_list(value):
        if isinstance(item, str) and "=" in item and not os.path.exists(item):  # noqa: PTH110
            name, _, path = item.partition("=")
            inputs.append((name, path))
        else:
            inputs.append((None, item))
    return inputs


def parse_assignments(value: object, option: str) -> dict[str, list[str]]:
    """Parse NAME=A,B assignments into the values of each name.

    Args:
        value: A string, a sequence of strings, or a mapping from names to values.
        option: The flag to name in an error message.

    >>> parse_assignments("snr=5,10,accent=us", "--levels")
    {'snr': ['5', '10'], 'accent': ['us']}
    """
    if isinstance(value, Mapping):
        return {
            str(key): parse_names(item) if isinstance(item, str) else list(map(str, ensure_list(item)))
            for key, item in value.items()
        }
    values_by_name: dict[str, list[str]] = {}
    for item in ensure_list(value):
        name = None
        for field in _TOP_LEVEL_COMMA.split(str(item)):
            if "=" in field and not field.lstrip().startswith(("<=", ">=")):
                name, _, field = field.partition("=")
            if not name or not name.strip():
                raise PifaError(f"{option}: {item!r} is not of the form NAME=VALUE.")
            values_by_name.setdefault(name.strip(), []).append(field.strip())
    return values_by_name


def parse_numbers(values: Sequence[str], option: str) -> list[float]:
    numbers = pl.Series(values, dtype=pl.String).cast(pl.Float64, strict=False)
    if numbers.has_nulls() or not numbers.is_finite().all():
        raise PifaError(f"{option}: {','.join(values)!r} is not a list of numbers, like 11,14.5.")
    return numbers.to_list()


def parse_fraction(value: float | str, option: str) -> float:
    """Parse a fraction, such as 0.2, or a percentage, such as '20%'."""
    text = str(value).strip()
    number = parse_numbers([text.removesuffix("%").strip()], option)[0]
    return number / 100 if text.endswith("%") else number


def parse_filters(where: object) -> list[str | pl.Expr]:
    if isinstance(where, Mapping):
        return [f"{name}={','.join(map(str, ensure_list(levels)))}" for name, levels in where.items()]
    return ensure_list(where)


def parse_merges(merge: object) -> dict[str, dict[str, list[str]]]:
    """Parse `--merge` into {column: {merged level: original levels}}.

    >>> parse_merges("accent:british=england,scotland")
    {'accent': {'british': ['england', 'scotland']}}
    """
    if isinstance(merge, Mapping) and all(isinstance(column_merges, Mapping) for column_merges in merge.values()):
        return {column: parse_assignments(column_merges, "--merge") for column, column_merges in merge.items()}
    merges: dict[str, dict[str, list[str]]] = {}
    for item in ensure_list(merge):
        for target, levels in parse_assignments(item, "--merge").items():
            column, _, merged_level = target.partition(":")
            merges.setdefault(column, {}).setdefault(merged_level or "+".join(levels), []).extend(levels)
    return merges


def parse_fixed_clusterings(value: Names | None) -> list[str]:
    names = parse_names(value)
    for name in names:
        if name not in ("prompt", "recording"):
            raise PifaError(f"--fixed must be prompt or recording, not {name!r}.")
    return names


def parse_weights(value: str | Mapping[str, Mapping[str, float]]) -> WeightSpec:
    """Parse `--weights`, which is FACTOR, FACTOR:LEVEL=WEIGHT,... or {factor: {level: weight}}."""
    if isinstance(value, Mapping):
        if len(value) != 1:
            raise PifaError(
                f"--weights requires exactly 1 factor, got {len(value)}. "
                "Example: {'accent': {'us': 0.2, 'indian': 0.8}}."
            )
        [(factor, weights)] = value.items()
        return WeightSpec(factor, {str(level): weight for level, weight in weights.items()})
    factor, _, weight_list = value.partition(":")
    matches = re.findall(r"\s*(.+?)\s*=\s*([\d.]+\s*%?)\s*(?:,|$)", weight_list)
    if "=" in factor or weight_list.count("=") != len(matches) or (weight_list.strip() and not matches):
        raise PifaError(f"--weights: {value!r} is neither a factor name nor of the form accent:us=0.2,indian=0.8.")
    return WeightSpec(factor.strip(), {level: parse_fraction(weight, "--weights") for level, weight in matches})


def expand_path(file: File) -> Path:
    return Path(file).expanduser()
