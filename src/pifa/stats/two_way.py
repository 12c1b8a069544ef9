"""Inference on a two-way table of rates whose cells share clusters, and whose rows may each average several runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from pifa.stats import Floats
from pifa.stats.codes import compute_effective_count
from pifa.stats.multiway import shrink_excess
from pifa.stats.ratios import Estimate, compute_jackknife_deltas


class TermTest(NamedTuple):
    f: float
    df: float
    error_df: float
    p: float


def decompose_table(cells: Floats) -> dict[str, Floats]:
    """Return the row effect, column effect and interaction of each cell. The table is the last two axes of `cells`."""
    grand_mean = cells.mean(axis=(-2, -1), keepdims=True)
    rows, columns = (cells.mean(axis=axis, keepdims=True) - grand_mean + 0 * cells for axis in (-1, -2))
    return {"rows": rows, "columns": columns, "interaction": cells - grand_mean - rows - columns}


@dataclass(frozen=True)
class ErrorSource:
    """One source of sampling error. The outer products of the tables in `covariance_root` sum to its covariance."""

    covariance_root: Floats
    df: float

    @classmethod
    def from_clusters(cls, counts: Floats, sizes: Floats, run_weights: Floats) -> ErrorSource:
        """Estimate the error between clusters by the jackknife.

        `counts` and `sizes` are (cluster, run, column). `run_weights` is (row, run), and averages runs into rows.
        """
        deltas = run_weights @ compute_jackknife_deltas(counts, sizes)
        # Where the columns have disjoint clusters, each column's mean uses a degree of freedom.
        stratum_count = sizes.shape[0] * sizes.shape[2] / np.count_nonzero(sizes.sum(axis=1))
        df = max(compute_effective_count(sizes.sum(axis=(1, 2))) - stratum_count, 1)
        root = deltas.reshape(len(deltas), -1) * np.sqrt((len(deltas) - 1) / len(deltas))
        if len(root) > root.shape[1]:  # the R factor has fewer rows and gives the same covariance
            root = np.linalg.qr(root, mode="r")
        return cls(root.reshape(-1, *deltas.shape[1:]), df)

    @classmethod
    def from_runs(cls, rates: Floats, run_weights: Floats) -> ErrorSource | None:
        """Estimate the error between runs, pooled over the rows. Return None if every row has one run.

        `rates` is (..., run, column); the covariances along any leading axes are summed.
        """
        row_count, run_count = run_weights.shape
        df = run_count - row_count
        if not df:
            return None
        deviations = (rates - (run_weights > 0).T @ (run_weights @ rates)) / np.sqrt(df)
        root = np.linalg.qr(deviations.reshape(-1, rates.shape[-1]), mode="r")
        row_scales = np.diag(np.sqrt(run_weights.max(axis=1)))
        return cls(np.einsum("ab,kj->akbj", row_scales, root).reshape(-1, row_count, rates.shape[-1]), df)

    def compute_variance(self, project: Callable[[Floats], Floats]) -> float:
        """Return the total variance of `project(table)`, where `project` is linear."""
        return float(np.sum(project(self.covariance_root) ** 2))


@dataclass(frozen=True)
class ErrorSources:
    """The sources of sampling error in a table.

    Attributes:
        clusters: The error between the clusters of the primary clustering.
        runs: The error between the runs of a row.
        overlap: The component that both `clusters` and `runs` include.
        crossings: For each crossed clustering, its error and that of its intersection with the primary clustering.
    """

    clusters: ErrorSource | None
    runs: ErrorSource | None
    overlap: ErrorSource | None = None
    crossings: Sequence[tuple[ErrorSource, ErrorSource]] = ()

    @classmethod
    def from_sums(cls, counts: Floats, sizes: Floats, run_weights: Floats, runs: ErrorSource | None) -> ErrorSources:
        deltas = compute_jackknife_deltas(counts, sizes) * np.sqrt((len(counts) - 1) / len(counts))
        return cls(
            ErrorSource.from_clusters(counts, sizes, run_weights), runs, ErrorSource.from_runs(deltas, run_weights)
        )

    @property
    def sources(self) -> list[ErrorSource]:
        return [source for source in (self.clusters, self.runs) if source]

    def combine_variances(self, project: Callable[[Floats], Floats], dfs: Sequence[float]) -> tuple[float, float]:
        """Return the variance of `project(table)`, and its degrees of freedom (Satterthwaite, 1946, pp. 110-114).

        The variance is the sum over `sources` minus `overlap`, as in a quasi-F test, but at least that of each source.
        """
        variances = np.array([source.compute_variance(project) for source in self.sources])
        overlap = self.overlap.compute_variance(project) if self.overlap else 0
        variance = float(max(variances.sum() - overlap, variances.max()))
        df_denominator = np.sum(variances**2 / np.maximum(dfs, 1))
        min_df = min(dfs)
        for crossing, intersection in self.crossings:
            crossing_variance = crossing.compute_variance(project)
            df = max(crossing.df * dfs[0] / self.sources[0].df, 1)
            if excess := shrink_excess(crossing_variance, intersection.compute_variance(project), df):
                variance += excess
                df_denominator += excess * crossing_variance / df
                min_df = min(min_df, df)
        return variance, max(float(variance**2 / max(df_denominator, 1e-300)), min_df, 1)


def _compute_effective_dimension(root: Floats) -> float:
    """Return Box's effective number of equal variances (1954, theorem 3.1) for the covariance `root' root`."""
    gram = root @ root.T if len(root) < root.shape[1] else root.T @ root
    return float(np.trace(gram) ** 2 / max(np.sum(gram**2), 1e-300))


def run_term_test(cells: Floats, term: str, error_sources: ErrorSources) -> TermTest | None:
    """Run an F test of `term`, a key of `decompose_table`. Return None if its error variance is 0.

    With one source of error, this is Greenhouse and Geisser's test (1959).
    """

    def project(tables: Floats) -> Floats:
        return decompose_table(tables)[term]

    roots, dfs = [], []
    for source in error_sources.sources:
        root = project(source.covariance_root).reshape(len(source.covariance_root), -1)
        roots.append(root)
        # The error between runs is pooled over the rows, so only the columns count as its dimensions.
        pooled_root = root.reshape(-1, cells.shape[1]) if source is error_sources.runs else root
        dfs.append(source.df * _compute_effective_dimension(pooled_root))
    variance, error_df = error_sources.combine_variances(project, dfs)
    if variance < 1e-24:
        return None
    f = float(np.sum(project(cells) ** 2) / variance)
    df = _compute_effective_dimension(np.vstack(roots))
    return TermTest(f, df, error_df, float(special.fdtrc(df, error_df, f)))


def estimate_contrast(cells: Floats, weights: Floats, error_sources: ErrorSources) -> Estimate:
    """Estimate the sum of `cells * weights`."""
    dfs = [source.df for source in error_sources.sources]
    variance, df = error_sources.combine_variances(lambda tables: np.tensordot(tables, weights), dfs)
    return Estimate(float(np.sum(cells * weights)), float(np.sqrt(variance)), df)
