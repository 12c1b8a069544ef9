"""The choices that determine the counts, and the signature that identifies them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from pifa.alignment.lattice import LatticeOptions
from pifa.errors import PifaError
from pifa.fingerprint import FunctionCode, compute_fingerprint
from pifa.text.languages import Language
from pifa.text.normalizers import format_normalizer_name
from pifa.text.tokens import Unit

type Normalizer = str | Callable[[str], str]
type MetricFunction = Callable[[str, str], float | tuple[float, float]]

DEFAULT_METRIC = "wer"
FUNCTION_METRIC = "function"
# The metrics that a signature names without the prefix `metric:`.
UNPREFIXED_METRICS = ("cpwer", "tcpwer", "orcwer", "punctuation", "case")
_DIGEST_LENGTH = 8


@dataclass(frozen=True)
class ScoringSpec:
    """Every choice that can change a count.

    Attributes:
        normalizers: Names in `NORMALIZERS`, `FILE.py:FUNCTION` or functions, in the order that they run.
        unit: The kind of token, or None to detect it from the references.
        counts_spaces: Whether the spaces between words count as characters.
        language: The language of all texts, or None to take it from a column or detect it.
        replacements: The (old, new) phrases to replace in both texts.
        terms: If not empty, only the errors on these phrases count.
        markup: Which of sclite's markup rules apply, and whether compounds are merged.
        aligns_overlaps: Whether the words in overlapping turns are assigned by alignment instead of by time.
        collar: The time tolerance of `tcpwer` in seconds, or None for its default.
        metric: The name of a registered metric, or a function of a reference and a hypothesis.
        cause: If set, only the errors of this cause count.

    >>> ScoringSpec(normalizers=("basic",), aligns_overlaps=False, metric="tcpwer", collar=2).signature
    'basic+no-overlap+collar:2+tcpwer'
    """

    normalizers: tuple[Normalizer, ...] = ("auto",)
    unit: Unit | None = None
    counts_spaces: bool = False
    language: Language | None = None
    replacements: tuple[tuple[str, str], ...] = ()
    terms: tuple[str, ...] = ()
    markup: LatticeOptions = field(default_factory=LatticeOptions)
    aligns_overlaps: bool = True
    collar: float | None = None
    metric: str | MetricFunction = DEFAULT_METRIC
    cause: str | None = None

    def __post_init__(self) -> None:
        if self.collar is None:
            return
        if self.metric != "tcpwer":
            metric_name = FUNCTION_METRIC if callable(self.metric) else self.metric
            raise PifaError(f"--collar requires --metric tcpwer, got --metric {metric_name}.")
        if not self.collar >= 0:
            raise PifaError(f"--collar cannot be negative or NaN, got {self.collar}.")

    @cached_property
    def signature(self) -> str:
        """Every field but `unit`, as stored in the `normalize` column. The user's phrases appear only as a digest."""
        components = list(map(format_normalizer_name, self.normalizers))
        if self.replacements:
            components.append(f"{len(self.replacements)}-replacements#{compute_digest(sorted(self.replacements))}")
        if self.terms:
            components.append(f"{len(self.terms)}-terms#{compute_digest(sorted(self.terms))}")
        if self.language and "auto" in self.normalizers:
            components.append(f"language:{self.language.code}")
        flags = {
            "count-spaces": self.counts_spaces,
            "merge-compounds": self.markup.compounds,
            "no-optional-words": not self.markup.optional_words,
            "no-fragments": not self.markup.fragments,
            "no-overlap": not self.aligns_overlaps,
        }
        components += [flag for flag, is_set in flags.items() if is_set]
        if self.collar is not None:
            components.append(f"collar:{self.collar:g}")
        if callable(self.metric):
            components.append(f"metric:{FUNCTION_METRIC}#{compute_digest(FunctionCode(self.metric))}")
        elif self.metric != DEFAULT_METRIC:
            components.append(self.metric if self.metric in UNPREFIXED_METRICS else f"metric:{self.metric}")
        if self.cause:
            components.append(f"cause:{self.cause}")
        return "+".join(components)


def compute_digest(value: object) -> str:
    """Return the short hash of `value` that replaces the user's own text or code in a signature."""
    return compute_fingerprint(value)[:_DIGEST_LENGTH]
