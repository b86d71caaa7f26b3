"""The scan's two compiled filters. Each drops a site only when k others are certain to come before it.

The first reads float32 scores off a matrix product; the second measures what is left directly, in doubles.
Each keeps, for every query, a heap of the k least upper bounds so far. A NaN drops nothing and enters no heap.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.margins import FAINT, GREATEST_RADIUS, LEAST_RADIUS
from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.lanes import WIDTH, first_lane, greater, load

BLURRED, EXACT, WHOLE = range(3)
"""A row's grade: its doubles are rounded; they are exact (of a unit vector: its zeros are); they are integers too."""

DISTANCE, CHORD, PRODUCT = range(3)
"""What the second filter measures: |p − q|, the same between unit vectors, or −⟨p, q⟩."""

STRIP = 64
"""Scores are compared this many at a time, so their arrays need this much room past the end."""

_TAME = 2.0**100
_BEYOND = 2.0**1000


@intrinsic
def _passing(_context: Any, scores: Any, at: Any, bars: Any, start: Any) -> Any:
    """The mask of the STRIP places at which a score does not exceed its bar."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        strips, pointer = [], ir.VectorType(ir.FloatType(), STRIP).as_pointer()
        for i in (0, 2):
            address = builder.gep(context.make_array(signature.args[i])(context, builder, args[i]).data, [args[i + 1]])
            strips.append(builder.load(builder.bitcast(address, pointer), align=4))
        return builder.bitcast(builder.fcmp_unordered("<=", *strips), ir.IntType(STRIP))

    return types.int64(scores, types.intp, bars, types.intp), emit


@intrinsic
def _total(_context: Any, lanes: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        sums = args[0]
        while half := sums.type.count // 2:
            places = ir.VectorType(ir.IntType(32), half)
            halves = (builder.shuffle_vector(sums, sums, places(list(range(at, at + half)))) for at in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(lanes), emit


@inline
def _square(sites: np.ndarray, site: int, queries: np.ndarray, query: int) -> float:
    d = sites.shape[1]
    sums = load(sites, 0, 0, 0.0)
    for axis in range(0, d, WIDTH):
        gaps = load(sites, site * d + axis, d - axis, 0.0) - load(queries, query * d + axis, d - axis, 0.0)
        sums = sums + gaps * gaps
    return _total(sums)


@inline
def _product(sites: np.ndarray, site: int, queries: np.ndarray, query: int) -> tuple[float, float]:
    """(Σpq, Σ|p|(|q| + FAINT))."""
    d = sites.shape[1]
    sums = sizes = load(sites, 0, 0, 0.0)
    for axis in range(0, d, WIDTH):
        p, q = load(sites, site * d + axis, d - axis, 0.0), load(queries, query * d + axis, d - axis, 0.0)
        sums, sizes = sums + p * q, sizes + greater(p, 0.0 - p) * (greater(q, 0.0 - q) + FAINT)
    return _total(sums), _total(sizes)


@inline
def _disjoint(sites: np.ndarray, site: int, queries: np.ndarray, query: int) -> bool:
    shared = 0
    for axis in range(sites.shape[1]):
        shared += (sites[unsigned(site), axis] != 0) & (queries[unsigned(query), axis] != 0)
    return shared == 0


@kernel
def rescale(rows: np.ndarray, grades: np.ndarray, normalise: bool) -> None:
    """Bring each row to a tame size by a power of two, or to unit length. One of unknown direction becomes NaN."""
    origin = np.zeros((1, rows.shape[1]))
    for i in range(len(rows)):
        row, square = rows[i], _square(rows, i, origin, 0)
        if not 1 / _TAME < square < _TAME:
            largest = 0.0
            for x in row:
                largest = max(largest, abs(x))
            unknown = grades[i] == BLURRED and not FAINT < largest < _BEYOND
            exponent = math.frexp(largest)[1]
            for axis in range(len(row)):
                row[axis] = math.nan if unknown else math.ldexp(row[axis], -exponent)
            square = _square(rows, i, origin, 0)
            grades[i] = BLURRED if largest else grades[i]
        if normalise:
            factor, vanished = 1 / math.sqrt(square), 0
            for axis in range(len(row)):
                vanished += (row[axis] != 0) & (row[axis] * factor == 0)
                row[axis] *= factor
            grades[i] = BLURRED if vanished else grades[i]


@kernel
def mark_whole(rows: np.ndarray, grades: np.ndarray) -> None:
    for i in range(len(rows)):
        if grades[i] == EXACT and rows[i, 0] == np.floor(rows[i, 0]):
            broken = 0
            for axis in range(rows.shape[1]):
                broken += rows[i, axis] != np.floor(rows[i, axis])
            grades[i] = EXACT if broken else WHOLE


@kernel
def lift(
    rows: np.ndarray, pads: np.ndarray, centre: np.ndarray, zoom: float, error: float
) -> tuple[np.ndarray, np.ndarray]:
    """For x = (row − centre)·zoom: the float32 rows (x, |x|² − εr², r), and the radii r = |x| + pad.

    A site that is too far out for float32 gets a row of zeros and an infinite radius.
    """
    d = rows.shape[1]
    lifted, radii = np.empty((len(rows), d + 2), np.float32), np.empty(len(rows))
    for i in range(len(rows)):
        square = _square(rows, i, centre, 0) * zoom * zoom
        radius = math.sqrt(square) + pads[i] + LEAST_RADIUS
        if radius < GREATEST_RADIUS and error < 1:
            for axis in range(d):
                lifted[i, axis] = (rows[i, axis] - centre[0, axis]) * zoom
            lifted[i, d], lifted[i, d + 1], radii[i] = square - error * radius * radius, radius, radius
        else:
            for axis in range(d + 2):
                lifted[i, axis] = 0
            radii[i] = math.inf
    return lifted, radii


@inline
def _interval(form: int, error: float, sites: tuple, site: int, queries: tuple, query: int) -> tuple[float, float]:
    """Bounds on what `form` measures. Where equal values are sure to be computed equal, both are that one double."""
    p, q, grade = sites[0], queries[0], min(sites[1][unsigned(site)], queries[1][unsigned(query)])
    if form == PRODUCT:
        product, size = _product(p, site, q, query)
        if (grade == WHOLE and size < 2.0**52) or (grade != BLURRED and product == 0 and _disjoint(p, site, q, query)):
            return -product, -product
        if not size < (1 / FAINT if grade == BLURRED else _BEYOND):
            return -math.inf, math.inf
        doubt = error * size + FLOOR
        return -product - doubt, -product + doubt
    square = _square(p, site, q, query)
    length = math.sqrt(square)
    if grade == WHOLE and square < 2.0**50:
        return length, length
    if form == CHORD and grade != BLURRED and abs(square - 2) < 2.0**-20 and _disjoint(p, site, q, query):
        return math.sqrt(2.0), math.sqrt(2.0)
    blur = FAINT + (queries[2][unsigned(query)] if form == CHORD or grade == BLURRED else 0.0)
    return (2.0**500 if square > _BEYOND else length) * (1 - error) - blur, length * (1 + error) + blur


@inline
def _offer(heaps: np.ndarray, query: int, bound: float) -> None:
    """Let a bound replace the greatest in a query's heap, if it is less."""
    heap, slot, child = heaps[unsigned(query)], 0, 1
    if not bound < heap[0]:
        return
    while child < len(heap):
        child += heap[unsigned(min(child + 1, len(heap) - 1))] > heap[unsigned(child)]
        if heap[unsigned(child)] <= bound:
            break
        heap[unsigned(slot)] = heap[unsigned(child)]
        slot, child = child, 2 * child + 1
    heap[unsigned(slot)] = bound


@kernel
def sift(
    scores: np.ndarray,
    tile: tuple[int, int],
    site: int,
    sites: tuple,
    queries: tuple,
    rules: tuple[int, float, float],
    state: tuple[np.ndarray, np.ndarray, np.ndarray],
    found: tuple[np.ndarray, np.ndarray],
    count: int,
) -> tuple[int, int, int]:
    """Filter the scores of a tile of queries, from `site` on, until `found` is full. With no room, only set the bars.

    Sites must come in order of index. Gives the next site, the new count, and how many passed the first filter.
    """
    (first, width), (form, score_error, error), (bars, coarse, fine), (names, lows) = tile, rules, state, found
    radii, labels, weights, passed = sites[2], sites[3], queries[3], 0
    while site < len(radii) and not 0 < len(names) < count + width:
        radius = radii[site]
        if radius == math.inf:
            for t in range(width):
                scores[site * width + t] = -math.inf
        for strip in range(0, width, STRIP):
            mask = _passing(scores, site * width + strip, bars, first + strip)
            while mask:
                t = strip + signed(first_lane(mask))
                if t >= width:
                    break
                mask &= mask - 1
                query, score, passed = first + t, scores[unsigned(site * width + t)], passed + 1
                margin = radius * (radius * weights[unsigned(query), 0] + weights[unsigned(query), 1])
                _offer(coarse, query, score + 2 * score_error * margin)
                bars[unsigned(query)] = min(bars[unsigned(query)], np.float32(coarse[unsigned(query), 0]))
                if len(names):
                    low, high = _interval(form, error, sites, site, queries, query)
                    if not low >= fine[unsigned(query), 0]:  # at a tie, the heap's sites have the lesser indices
                        _offer(fine, query, high)
                        names[count, 0], names[count, 1] = query, labels[site]
                        lows[count, 0], lows[count, 1] = score, low
                        count += 1
        site += 1
    return site, count, passed
