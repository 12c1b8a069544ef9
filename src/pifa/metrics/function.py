"""The metric of a user's function: `--metric FILE.py:FUNCTION`, or a callable in Python."""

import math
import reprlib
from numbers import Real

import numpy as np
import polars as pl

from pifa.errors import PifaError
from pifa.metrics.metric import Metric, MetricInput
from pifa.scoring.metric_info import MetricInfo
from pifa.scoring.spec import FUNCTION_METRIC, ScoringSpec


class FunctionMetric(Metric):
    """Calls `spec.metric` once for each distinct pair of a normalised reference and hypothesis.

    The function returns `errors` or `(errors, length)`. The default `length` is the number of reference tokens.
    """

    name = FUNCTION_METRIC

    def __init__(self, spec: ScoringSpec) -> None:
        super().__init__(spec)
        assert callable(spec.metric)
        self._function = spec.metric

    @classmethod
    def describe_rate(cls, token_unit: str) -> MetricInfo:
        return MetricInfo(cls.name, "custom error rate", token_unit, "units")

    def compute_counts(self, inputs: MetricInput) -> pl.DataFrame:
        pairs = pl.DataFrame({"ref": inputs.references, "hyp": inputs.hypotheses, "token_count": inputs.lengths})
        distinct_pairs = pairs.unique(maintain_order=True)
        counts = pl.DataFrame(
            [self._call_function(*pair) for pair in distinct_pairs.iter_rows()],
            schema={"errors": pl.Float64, "length": pl.Float64},
            orient="row",
        )
        return pairs.join(distinct_pairs.hstack(counts), pairs.columns, maintain_order="left").select(counts.columns)

    def _call_function(self, ref: str, hyp: str, token_count: int) -> tuple[float, float]:
        def format_arguments() -> str:
            return f"reference {ref[:60]!r} and hypothesis {hyp[:60]!r}"

        try:
            result: object = self._function(ref, hyp)
        except (Exception, SystemExit) as error:  # SystemExit(0) would pass the regression gate
            raise PifaError(f"--metric: the function raised {error!r} for {format_arguments()}.") from error
        values = result if isinstance(result, tuple | list) else (result, token_count)
        numbers = [float(value) for value in values if isinstance(value, Real | np.bool_)]
        if len(values) != 2 or len(numbers) != 2 or not all(0 <= number < math.inf for number in numbers):
            raise PifaError(
                "--metric: the function must return errors or (errors, length), as finite numbers of at least 0. "
                f"It returned {reprlib.repr(result)} for {format_arguments()}."
            )
        return numbers[0], numbers[1]
