"""Classic analysis of variance: Type III sums of squares, its two assumption checks, and Student-Newman-Keuls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from pifa.stats import ALPHA, Floats, Ints
from pifa.stats.multiple_comparisons import compute_studentized_range_p


@dataclass(frozen=True)
class AnovaTerm:
    """One row of an ANOVA table, or the result of an assumption check with its statistic in `f`."""

    ss: float
    df: int
    f: float | None = None
    p: float | None = None
    is_aliased: bool = False


class _ModelFit(NamedTuple):
    fitted_values: Floats
    rank: int


def fit_anova(values: Floats, terms: Sequence[Sequence[Ints]]) -> tuple[list[AnovaTerm], AnovaTerm]:
    """Return the test of each term, and the error term.

    Type III sums of squares are undefined in a model with an interaction that has an empty cell, so the other terms are
    then tested without that interaction. Likewise, a factor is not adjusted for a term that it is aliased with.

    Args:
        values: The response of each observation.
        terms: For each term, the level codes of one factor, or of several factors for their interaction.

    >>> (term,), error = fit_anova(np.array([1.0, 3, 5, 7]), [[np.array([0, 0, 1, 1])]])
    >>> round(term.f, 6), term.df, error.df
    (8.0, 1, 2)
    """
    centered = values - values[0]  # exact for close values, which NIST's ill-conditioned data sets require
    centered -= centered.mean()
    blocks = list(map(_build_columns, terms))

    def fit_terms(indices: Iterable[int]) -> _ModelFit:
        design = np.hstack([np.ones((len(values), 1)), *(blocks[index] for index in indices)])
        coefficients, _, rank, _ = np.linalg.lstsq(design, centered)
        return _ModelFit(design @ coefficients, int(rank))

    def select_unaliased_terms(index: int, candidates: Iterable[int]) -> list[int]:
        selected: list[int] = []
        for candidate in candidates:
            added_rank = fit_terms([*selected, candidate, index]).rank - fit_terms([*selected, candidate]).rank
            if added_rank == blocks[index].shape[1]:
                selected.append(candidate)
        return selected

    all_indices = range(len(terms))
    full_fit = fit_terms(all_indices)
    error = AnovaTerm(float(np.sum((centered - full_fit.fitted_values) ** 2)), len(values) - full_fit.rank)
    has_error_variance = error.df > 0 and error.ss > 1e-20 * np.sum(centered**2)
    complete_indices = [index for index, term in enumerate(terms) if not find_empty_cells(term)]
    complete_fit = full_fit if len(complete_indices) == len(terms) else fit_terms(complete_indices)
    results = []
    for index in all_indices:
        is_complete = index in complete_indices
        fit = complete_fit if is_complete else full_fit
        other_indices = [other for other in (complete_indices if is_complete else all_indices) if other != index]
        reduced_fit = fit_terms(other_indices)
        is_aliased = len(terms[index]) == 1 and fit.rank - reduced_fit.rank < blocks[index].shape[1]
        if is_aliased:
            other_indices = select_unaliased_terms(index, other_indices)
            fit = fit_terms([*other_indices, index])
            reduced_fit = fit_terms(other_indices)
        ss = float(np.sum((fit.fitted_values - reduced_fit.fitted_values) ** 2))
        df = fit.rank - reduced_fit.rank
        f = p = None
        if df and has_error_variance:
            f = ss / df / (error.ss / error.df)
            p = float(special.fdtrc(df, error.df, f))
        results.append(AnovaTerm(ss, df, f, p, is_aliased))
    return results, error


def find_empty_cells(term: Sequence[Ints]) -> list[tuple[int, ...]]:
    """Return the combinations of an interaction's codes that have no observation."""
    if len(term) == 1:
        return []
    observed = set(zip(*(codes.tolist() for codes in term)))
    return [cell for cell in product(*(np.unique(codes).tolist() for codes in term)) if cell not in observed]


def estimate_marginal_means(
    values: Floats, terms: Sequence[Sequence[Ints]], index: int, level_rows: Ints
) -> tuple[Floats, Floats]:
    """Return the least-squares means of term `index`, and their covariance divided by the error variance.

    These average the fitted values equally over the other factors' levels (Searle, Speed and Milliken, 1980).
    `level_rows` has one row index for each level. A term that would make a mean inestimable is omitted from the model.
    In an orthogonal design, as in the papers, the observed means need no adjustment and are returned.
    """

    def is_contained(term: Sequence[Ints]) -> bool:
        return all(any(codes is factor for factor in terms[index]) for codes in term)

    # Sum contrasts average to 0 over a factor's levels, so only the terms contained in term `index` enter its means.
    design = np.hstack([np.ones((len(values), 1)), *(_build_columns(term) for term in terms if is_contained(term))])
    weights = design[level_rows]
    other_terms = [term for term in terms if not is_contained(term) and not find_empty_cells(term)]
    is_orthogonal = all(len(term) == 1 and _is_uncorrelated(design, _build_columns(term)) for term in other_terms)
    if not is_orthogonal:
        for term in other_terms:
            columns = _build_columns(term)
            extended_design = np.hstack([design, columns])
            extended_weights = np.pad(weights, ((0, 0), (0, columns.shape[1])))
            gram = extended_design.T @ extended_design
            is_estimable = np.allclose(extended_weights @ _invert_gram(gram) @ gram, extended_weights, atol=1e-6)
            if is_estimable:
                design, weights = extended_design, extended_weights
    value_weights = weights @ _invert_gram(design.T @ design) @ design.T
    return values[0] + value_weights @ (values - values[0]), value_weights @ value_weights.T


def _is_uncorrelated(first: Floats, second: Floats) -> bool:
    return bool(np.allclose(first.T @ (second - second.mean(axis=0)), 0, atol=1e-6))


def _invert_gram(gram: Floats) -> Floats:
    return np.asarray(np.linalg.pinv(gram, rcond=1e-11, hermitian=True))


def _build_columns(term: Sequence[Ints]) -> Floats:
    return reduce(_multiply_column_pairs, map(_build_sum_contrasts, term))


def _build_sum_contrasts(codes: Ints) -> Floats:
    levels = np.unique(codes)
    contrasts: Floats = (codes[:, None] == levels[:-1]).astype(float) - (codes[:, None] == levels[-1])
    return contrasts


def _multiply_column_pairs(first: Floats, second: Floats) -> Floats:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def run_shapiro_wilk_test(values: Floats) -> AnovaTerm | None:
    from scipy.stats import shapiro

    if not 3 <= len(values) <= 5000 or np.ptp(values) == 0:
        return None
    w, p = shapiro(values)
    return AnovaTerm(0, len(values), float(w), float(p))


def run_levene_test(values: Floats, groups: Ints) -> AnovaTerm:
    """Run Levene's test (1960, pp. 278-292) on squared deviations, as SAS does.

    Groups of one or two values are omitted, since their squared deviations cannot vary.
    """
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    deviations = values - (np.bincount(codes, values) / sizes)[codes]
    is_included = sizes[codes] > 2
    if not is_included.any():
        return AnovaTerm(0, 0)
    (term,), _ = fit_anova(deviations[is_included] ** 2, [[codes[is_included]]])
    return term


def run_newman_keuls_test(means: Floats, covariance: Floats, error: AnovaTerm) -> list[tuple[int, int]]:
    """Return the index pairs of the `means` that differ significantly (Keuls, 1952, pp. 112-122).

    A range that lies inside a non-significant range is not tested.
    """
    order = np.argsort(-means, kind="stable")
    # Half the mean variance of a difference. For one factor, this is SAS's harmonic mean of the sizes.
    relative_variance = (np.trace(covariance) - covariance.sum() / len(means)) / (len(means) - 1)
    standard_error = np.sqrt(error.ss / error.df * relative_variance)
    homogeneous_ranges: list[tuple[int, int]] = []
    significant_pairs = []
    for span in range(len(means), 1, -1):
        for first in range(len(means) - span + 1):
            last = first + span - 1
            if any(start <= first and last <= end for start, end in homogeneous_ranges):
                continue
            q = (means[order[first]] - means[order[last]]) / standard_error
            if compute_studentized_range_p(np.array([q]), span, error.df)[0] < ALPHA:
                significant_pairs.append((int(order[first]), int(order[last])))
            else:
                homogeneous_ranges.append((first, last))
    return significant_pairs
