"""Acoustic conditions: noise kinds and their shares, an SNR, a tempo and other impairments."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pifa.audio.impairments import Impairment, Noise, Tempo
from pifa.audio.noise import WHITE
from pifa.audio.tempo import REVISION as TEMPO_REVISION
from pifa.errors import PifaError

CLEAN = "clean"
_NUMBER_PATTERN = r"[+-]?(?:\d+\.?\d*|\.\d+)"
_DISTRIBUTION_PATTERN = re.compile(rf"(normal|uniform)\s*\(\s*({_NUMBER_PATTERN})\s*[,;]\s*({_NUMBER_PATTERN})\s*\)")
_SHARE_PATTERN = re.compile(rf"(.+?)\s*[:=]\s*({_NUMBER_PATTERN})\s*(%?)")
_MAX_ABSOLUTE_SNR_DB = 80
_SHARE_SUM_TOLERANCE = 0.015

type Shares = dict[str, float]


@dataclass(frozen=True)
class Snr:
    """An SNR distribution, in dB. The class and field names enter cache keys through `repr`: do not rename them."""

    first: float = math.inf  # the fixed value, the mean or the lower bound
    second: float = 0  # the standard deviation or the upper bound
    law: str = "fixed"  # the distribution: fixed, normal or uniform

    @classmethod
    def parse(cls, value: object) -> Snr:
        text = str(value).strip().lower().replace("\u2212", "-").removesuffix("db").strip()
        if text in (CLEAN, "none", "inf"):
            return cls()
        match = _DISTRIBUTION_PATTERN.fullmatch(text)
        if not match and not re.fullmatch(_NUMBER_PATTERN, text):
            raise PifaError(f"Invalid SNR {value!r}: expected 10, 'normal(15, 2)', 'uniform(5, 20)' or clean.")
        snr = cls(float(match[2]), float(match[3]), match[1]) if match else cls(float(text))
        if max(abs(snr.first), abs(snr.second)) > _MAX_ABSOLUTE_SNR_DB:
            raise PifaError(
                f"The SNR {value!r} exceeds {_MAX_ABSOLUTE_SNR_DB} dB in magnitude, the dynamic range of audio files."
            )
        if match and snr.second < (0 if snr.law == "normal" else snr.first):
            raise PifaError(
                f"Invalid SNR {value!r}: expected normal(MEAN, SD) with SD >= 0 or uniform(LOW, HIGH) with LOW <= HIGH."
            )
        return snr

    def sample(self, rng: np.random.Generator) -> float:
        return self.first if self.law == "fixed" else round(getattr(rng, self.law)(self.first, self.second), 2)

    def __str__(self) -> str:
        return f"{self.first:g}" if self.law == "fixed" else f"{self.law}({self.first:g}, {self.second:g})"


def parse_shares(value: str | Mapping[str, float]) -> Shares:
    """Return the non-zero shares in `value`, sorted by name and normalised to sum to 1.

    Args:
        value: A mapping, `bus:0.7+cafe:0.3`, `bus=70%,cafe=30%`, or `bus+cafe` for equal shares.

    >>> parse_shares("cafe=25%,bus=75%")
    {'bus': 0.75, 'cafe': 0.25}
    """
    if isinstance(value, str):
        terms = [term.strip() for term in re.split(r"[+,]", value)]
        matches = [match for term in terms if (match := _SHARE_PATTERN.fullmatch(term))]
        if not all(terms) or 0 < len(matches) < len(terms):
            raise PifaError(f"Invalid blend {value!r}: expected the format bus:0.7+cafe:0.3.")
        shares = {match[1]: float(match[2]) / (100 if match[3] else 1) for match in matches}
        shares = shares or dict.fromkeys(terms, 1 / len(terms))
    else:
        shares = dict(value)
    total = sum(shares.values())
    is_normalized = min(abs(total - 1), abs(total / 100 - 1)) <= _SHARE_SUM_TOLERANCE
    if not is_normalized or min(shares.values()) < 0:
        raise PifaError(f"The shares in {value!r} must be non-negative and sum to 1; their sum is {total:g}.")
    return {kind: share / total for kind, share in sorted(shares.items()) if share}


def format_blend(shares: Shares) -> str:
    return "+".join(f"{kind}:{share:.3g}" if len(shares) > 1 else kind for kind, share in shares.items())


@dataclass(frozen=True)
class Condition:
    """The processing applied to a clip. Its `repr` enters cache keys, and its `str` enters seeds: change neither."""

    shares: Shares
    snr: Snr
    tempo: float = 1.0
    # Excluded from the repr, so that the keys of stored experiments stay valid.
    impairments: tuple[Impairment, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        min_tempo, max_tempo = Tempo.LIMITS
        if not min_tempo <= self.tempo <= max_tempo:
            raise PifaError(f"The tempo must be between {min_tempo} and {max_tempo:.1f}, not {self.tempo:g}.")

    def add_impairments(self, impairments: Iterable[Impairment]) -> Condition:
        """Return a copy that also applies `impairments`. A `Noise` uses white noise if `shares` is empty."""
        condition = self
        for impairment in impairments:
            if isinstance(impairment, Noise):
                condition = replace(condition, shares=condition.shares or {WHITE: 1.0}, snr=Snr(impairment.amount))
            elif isinstance(impairment, Tempo):
                condition = replace(condition, tempo=impairment.amount)
            else:
                chain = sorted([*condition.impairments, impairment], key=lambda stage: stage.PLACE)
                condition = replace(condition, impairments=tuple(chain))
        return condition

    @property
    def key_components(self) -> tuple[object, ...]:
        """The values that a cache key must include in addition to the repr."""
        components: list[object] = [*self.impairments]
        if self.tempo != 1:
            components.append(TEMPO_REVISION)
        if any(impairment.PLACE == 0 for impairment in self.impairments):
            components.append("position 0")  # invalidates audio from release 0.2.0, which skipped these impairments
        return tuple(components)

    @property
    def noise_kinds(self) -> list[str]:
        """The kinds of noise that this condition adds; empty if the SNR is infinite."""
        return [kind for kind in self.shares if kind != CLEAN and self.snr != Snr()]

    def __str__(self) -> str:
        labels = []
        if self.noise_kinds:
            labels.append(f"{format_blend(self.shares)} {self.snr}dB")
        elif not self.impairments:
            labels.append(CLEAN)
        if self.tempo != 1:
            labels.append(f"x{self.tempo:g}")
        labels += [f"{impairment.name}={impairment.label}" for impairment in self.impairments]
        return " ".join(labels)
