"""Multiple comparisons: adjusted p-values, and the compact letter display of pairwise tests."""

from collections.abc import Iterable, Sequence
from string import ascii_lowercase, ascii_uppercase

import numpy as np
from scipy import special

from pifa.stats import Floats

_ALPHABET = ascii_uppercase + ascii_lowercase


def adjust_holm(p_values: Floats | Sequence[float | None]) -> Floats:
    """Return adjusted p-values (Holm, 1979, pp. 65-70). A missing value becomes NaN and does not count as a test.

    >>> adjust_holm([0.01, None, 0.04]).tolist()
    [0.02, nan, 0.04]
    """
    values = np.array(p_values, dtype=float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values[order] = np.minimum(1, np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)))
    return values


def compute_studentized_range_p(ranges: Floats, mean_count: int, df: float) -> Floats:
    """Return the probability that the studentised range of `mean_count` equal means exceeds each of `ranges`.

    The trapezoid rule gives about four digits. SciPy's function takes milliseconds a value, and 0.5 s to import.
    """
    z = np.linspace(-8, 8, 161)
    widths = np.linspace(0, 12, 601)
    density = np.exp(-(z**2) / 2) * (z[1] - z[0]) / np.sqrt(2 * np.pi)
    p_all_within = (special.ndtr(z) - special.ndtr(z - widths[:, None])) ** (mean_count - 1)
    normal_tail = np.maximum(mean_count * (special.ndtr(z) ** (mean_count - 1) - p_all_within) @ density, 1e-300)
    # Integrate over the estimated standard deviation, on a uniform grid of its logarithm.
    min_log_sd, max_log_sd = np.log(special.chdtri(df, [1 - 1e-12, 1e-12]) / df) / 2
    log_sd = np.linspace(min_log_sd, max_log_sd, 200)
    weights = special.softmax(df * (log_sd - np.exp(2 * log_sd) / 2))
    return np.asarray(np.exp(np.interp(np.outer(ranges, np.exp(log_sd)), widths, np.log(normal_tail))) @ weights)


def adjust_hayter(p_values: Floats, mean_count: int, df: float) -> Floats:
    """Adjust the `p_values` of all pairs of `mean_count` means, given a significant omnibus test.

    At most `mean_count - 1` means can then be equal, so Tukey's test uses that number (Hayter, 1986, pp. 1000-1004).
    """
    if mean_count <= 3:
        return p_values
    ranges = -np.sqrt(2) * special.stdtrit(df, np.maximum(p_values, 1e-100) / 2)
    bonferroni = np.minimum(p_values * (mean_count - 1) * (mean_count - 2) / 2, 1)
    return np.asarray(np.clip(compute_studentized_range_p(ranges, mean_count - 1, df), p_values, bonferroni))


def assign_letters(means: Floats, significant_pairs: Iterable[tuple[int, int]]) -> list[str]:
    """Return the letters of each level. Two levels share a letter if and only if their difference is not significant.

    Args:
        means: The mean of each level. The highest gets the letter A.
        significant_pairs: The indices of the pairs of levels that differ.

    >>> assign_letters(np.array([0.1, 0.2, 0.3]), [(0, 2)])
    ['B', 'AB', 'A']
    """
    order = np.argsort(-means, kind="stable").tolist()
    ranks = {level: rank for rank, level in enumerate(order)}
    # Sets of ranks are bitmasks, for speed with hundreds of levels.
    adjacency = [(1 << len(order)) - 1] * len(order)
    for first, second in significant_pairs:
        adjacency[ranks[first]] &= ~(1 << ranks[second])
        adjacency[ranks[second]] &= ~(1 << ranks[first])
    labels = [""] * len(order)
    for index, clique in enumerate(sorted(_find_clique_cover(adjacency))):
        letter = _ALPHABET[index] if index < len(_ALPHABET) else f"({index + 1})"
        for rank in clique:
            labels[order[rank]] += letter
    return labels


def _find_clique_cover(adjacency: list[int]) -> list[list[int]]:
    """Return cliques that cover every edge, chosen greedily. `adjacency` has each node's neighbours as a bitmask."""
    covered_edges = [0] * len(adjacency)
    cliques = []
    for node, neighbors in enumerate(adjacency):
        while uncovered_edges := neighbors & ~covered_edges[node]:
            candidates = neighbors & adjacency[_find_lowest_bit(uncovered_edges)]
            clique = []
            while candidates:
                member = _find_lowest_bit(candidates)
                clique.append(member)
                candidates &= adjacency[member] & ~(1 << member)
            clique_mask = sum(1 << member for member in clique)
            for member in clique:
                covered_edges[member] |= clique_mask
            cliques.append(clique)
    return cliques


def _find_lowest_bit(bits: int) -> int:
    return (bits & -bits).bit_length() - 1
