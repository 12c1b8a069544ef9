"""Difference schemes, from which orthogonal arrays are constructed.

A scheme has entries in a group of `s` elements, and the difference of any two of its columns contains every element
equally often. Adding each element to each of its `r` rows gives an orthogonal array of `r * s` rows.
"""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from pifa.stats import Ints

# The nonzero columns of a scheme with r = 12 and s = 3, from a backtracking search.
_SCHEME_12_3_COLUMNS = (
    "000011112222 000102221112 001220120121 010221202011 012012020211 012120012102 "
    "012202111020 021020211210 021102102201 021211021002 022111200120"
)


class Scheme(NamedTuple):
    column_count: int
    build: Callable[[], Ints]


def find_divisors(n: int) -> list[int]:
    small_divisors = [divisor for divisor in range(1, int(n**0.5) + 1) if n % divisor == 0]
    return sorted({*small_divisors, *(n // divisor for divisor in small_divisors)})


@cache
def _find_prime_base(q: int) -> int | None:
    """Return the prime of which `q` is a power, or None if `q` is not a prime power."""
    divisors = find_divisors(q)[1:]
    return divisors[0] if divisors and all(divisor % divisors[0] == 0 for divisor in divisors) else None


def add_elements(a: Ints, b: Ints, s: int, sign: int = 1) -> Ints:
    """Return `a + sign * b`: digitwise in GF(s) if `s` is a prime power, and otherwise modulo `s`."""
    base = _find_prime_base(s) or s
    total = 0 * (a + b)
    digit_weight = 1
    while digit_weight < s:
        total += (a // digit_weight + sign * (b // digit_weight)) % base * digit_weight
        digit_weight *= base
    return total


@cache
def _build_multiplication_table(q: int) -> Ints:
    """Return the multiplication table of GF(q), computed from the powers of a generator."""
    p = _find_prime_base(q) or q
    elements = np.arange(q)
    for reduction in range(1, q):
        # Multiplication by x shifts the digits; the overflow digit is multiplied by `reduction` and added.
        multiples = [np.array(0)]
        for _ in range(p - 1):
            multiples.append(add_elements(multiples[-1], np.array(reduction), q))
        times_x = add_elements(elements * p % q, np.array(multiples)[elements * p // q], q).tolist()
        powers = [1]
        for _ in range(q - 2):
            powers.append(times_x[powers[-1]])
        if len(set(powers) - {0}) == q - 1:
            break
    logarithms = np.zeros(q, np.int64)
    logarithms[powers] = range(q - 1)
    is_nonzero = np.outer(elements > 0, elements > 0)
    table: Ints = np.array(powers)[(logarithms[:, None] + logarithms) % (q - 1)] * is_nonzero
    return table


def _build_jungnickel_scheme(q: int) -> Ints:
    """Return Jungnickel's scheme of 2q rows, for an odd prime power `q`."""
    products = _build_multiplication_table(q)
    x = np.arange(q)[:, None]
    y = np.arange(q)[None, :]
    one = np.array(1)
    two = add_elements(one, one, q)
    non_square = min(set(range(q)) - set(products.diagonal().tolist()))
    quarter = int(np.argmax(products[products[two, two]] == 1))
    non_square_inverse = int(np.argmax(products[non_square] == 1))
    xy = products[x, y]
    quarter_xx = products[products[x, x], quarter]
    upper_left = add_elements(xy, quarter_xx, q)
    upper_right = add_elements(xy, products[quarter_xx, non_square], q)
    lower_left = add_elements(add_elements(xy, products[y, y], q, -1), quarter_xx, q, -1)
    return np.block([[upper_left, upper_right], [lower_left, products[lower_left, non_square_inverse]]])


def _build_paley_matrix(q: int) -> Ints:
    """Return Paley's Hadamard matrix of order q + 1 or 2(q + 1), with entries 0 and 1."""
    elements = np.arange(q)
    is_square = np.isin(elements, _build_multiplication_table(q).diagonal())
    quadratic_character = np.where(is_square, 1, -1) * (elements > 0)
    core = np.zeros((q + 1, q + 1), np.int64)
    core[0, 1:] = 1
    core[1:, 0] = 1 if q % 4 == 1 else -1
    core[1:, 1:] = quadratic_character[add_elements(elements[:, None], elements, q, -1)]
    identity = np.eye(q + 1, dtype=np.int64)
    signs = core + identity
    if q % 4 != 3:
        signs = np.block([[signs, core - identity], [core - identity, -signs]])
    return (signs < 0).astype(np.int64)


def _build_scheme_12_3() -> Ints:
    columns = ["0" * 12, *_SCHEME_12_3_COLUMNS.split()]
    return np.array([list(map(int, column)) for column in columns]).T


@cache
def find_widest_scheme(r: int, s: int) -> Scheme:
    """Return the constructible scheme of `r` rows over `s` elements with the most columns; at least a zero column."""
    candidates = [Scheme(1, lambda: np.zeros((r, 1), np.int64))]
    if r % s:
        return candidates[0]
    prime = _find_prime_base(s)
    if not prime:
        column_count = find_divisors(s)[1]
        return Scheme(column_count, lambda: np.outer(np.arange(r), np.arange(column_count)) % s)
    if _find_prime_base(r) == prime:
        return Scheme(r, lambda: _build_multiplication_table(r) % s)
    if r == 2 * s:
        candidates.append(Scheme(r, lambda: _build_jungnickel_scheme(s)))
    if (r, s) == (12, 3):
        candidates.append(Scheme(r, _build_scheme_12_3))
    if s == 2:
        field_orders = [q for q, residue in ((r - 1, 3), (r // 2 - 1, 1)) if q % 4 == residue and _find_prime_base(q)]
        if field_orders:
            candidates.append(Scheme(r, lambda: _build_paley_matrix(field_orders[0])))
    for divisor in find_divisors(r)[1:-1]:
        candidates.append(_build_kronecker_sum(find_widest_scheme(divisor, s), find_widest_scheme(r // divisor, s), s))
    return max(candidates, key=lambda scheme: scheme.column_count)


def _build_kronecker_sum(left: Scheme, right: Scheme, s: int) -> Scheme:
    def build_matrix() -> Ints:
        column_pairs = product(left.build().T, right.build().T)
        return np.array([add_elements(a[:, None], b, s).ravel() for a, b in column_pairs]).T

    return Scheme(left.column_count * right.column_count, build_matrix)
