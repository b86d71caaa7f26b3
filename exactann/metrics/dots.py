"""Compiled work on inner products: find them as wide floats, and round them or their cosines.

Each rounded value is the least double ≥ the true one, or is NaN; `products.py` settles those in rationals.
"""

import math

import numpy as np

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.errorfree import fma, two_sum
from exactann.arithmetic.roots import LEAST_NORMAL
from exactann.arithmetic.wide import Wide, add, entry, multiply, subtract
from exactann.metrics.squares import Floats
from exactann.runtime.jit import inline, kernel, unsigned

_BLOCK = 256
_ONE = (1.0, 0.0, 0.0)


@kernel
def dots(sites: Floats, queries: Floats, owners: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The (3, pairs) wide floats ⟨sites[members], queries[owners]⟩."""
    sums = np.empty((3, len(members)))
    work = np.empty((9, _BLOCK))  # three rows each of running sums, site coordinates and query coordinates
    for begin in range(0, len(members), _BLOCK):
        near, asked = members[begin : begin + _BLOCK], owners[begin : begin + _BLOCK]
        for part in range(9):
            for t in range(len(near)):
                work[part, t] = 0.0
        for axis in range(len(sites[0])):
            _gather(sites, axis, near, work[3:6])
            _gather(queries, axis, asked, work[6:9])
            for t in range(len(near)):
                term = multiply((work[3, t], work[4, t], work[5, t]), (work[6, t], work[7, t], work[8, t]))
                work[0, t], work[1, t], work[2, t] = add(entry(work, t), term)
        for part in range(3):
            for t in range(len(near)):
                sums[part, begin + t] = work[part, t]
    return sums


@inline
def _gather(cloud: Floats, axis: int, places: np.ndarray, wides: np.ndarray) -> None:
    high, rest = cloud
    for t in range(len(places)):
        wides[0, t] = high[axis, unsigned(places[t])]
    if rest.size:
        for t in range(len(places)):
            wides[1, t], wides[2, t] = rest[0, axis, places[t]], rest[1, axis, places[t]]


@inline
def _inverse_root(square: Wide) -> Wide:
    """1/√square. Newton proposes r; if r²·square = 1 + e with |e| ≤ 1/2, then r is within r·|e| of the truth."""
    # lemma: inverse_root_is_wide
    guess = 1 / math.sqrt(square[0])
    excess = subtract(multiply(multiply((guess, 0.0, 0.0), (guess, 0.0, 0.0)), square), _ONE)
    high, low = two_sum(guess, -0.5 * guess * excess[0])
    excess = subtract(multiply(multiply((high, low, 0.0), (high, low, 0.0)), square), _ONE)
    miss = abs(excess[0]) + excess[2]
    return high, low, fma(2 * high, miss, FLOOR) if miss < 0.25 else math.inf


@inline
def _round_up(value: Wide) -> float:
    """The least double ≥ value, or NaN. The low part is at most half the gap on its side, so its sign decides."""
    # lemma: product_is_rounded_up
    high, low, error = value
    if not (math.isfinite(high) and (abs(low) > error or error == 0)):
        return math.nan
    return np.nextafter(high, math.inf) if low > 0 else high + 0.0


@kernel
def products_up(products: np.ndarray, factor: Wide, exponents: np.ndarray) -> np.ndarray:
    """The least doubles ≥ product·factor·2^exponent."""
    rounded = np.empty(len(exponents))
    for i in range(len(rounded)):
        product = entry(products, i)
        value = _round_up(product if factor == _ONE else multiply(product, factor))
        scaled = math.ldexp(value, exponents[i])
        rounded[i] = scaled if value == 0 or (abs(value) > FLOOR and LEAST_NORMAL < abs(scaled) < math.inf) else np.nan
    return rounded


@kernel
def cosine_distances_up(products: np.ndarray, site_squares: np.ndarray, query_squares: np.ndarray) -> np.ndarray:
    """The least doubles ≥ 1 − product/√(site_square·query_square)."""
    rounded = np.empty(products.shape[1])
    for i in range(len(rounded)):
        cosine = multiply(entry(products, i), _inverse_root(multiply(entry(site_squares, i), entry(query_squares, i))))
        rounded[i] = _round_up(subtract(_ONE, cosine))
    return rounded
