"""The scan's two compiled filters. Each drops a site only when k others are certain to come before it.

The first reads scores off an integer matrix product; the second measures what is left directly, in doubles.
Each keeps, for every query, a heap of the k least upper bounds so far. A NaN drops nothing and enters no heap.
"""

import math
from typing import Any

import numpy as np

from exactann.arithmetic.bounds import FLOOR, U32
from exactann.arithmetic.pruning import LEAST_INPUT_ERROR
from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.lanes import WIDTH, first_lane, greater, load, total
from exactann.search.scan.margins import FAINT, GREATEST_RADIUS, LEAST_RADIUS, MOST_AXES, STEPS, square_margin
from exactann.search.scan.tiles import STRIP, TILE, passing, score_tile

BLURRED, EXACT, WHOLE = range(3)
"""A row's grade: its doubles are rounded; they are exact (of a unit vector: its zeros are); they are integers too."""

DISTANCE, CHORD, PRODUCT = range(3)
"""What the second filter measures: |p − q|, the same between unit vectors, or −⟨p, q⟩."""

SQUARE_MARGIN = float(square_margin())
OUTWARD = float(1 + U32)  # lemma: the_grid_is_near

_TAME = 2.0**100
_BEYOND = 2.0**1000
_SHORT = 256  # a heap up to this long is kept sorted, which takes no branch
_PATIENCE = 8  # close calls, besides k, after which a query measures every site that passes


@inline
def _square(sites: np.ndarray, site: int, queries: np.ndarray, query: int, zoom: float) -> float:
    d = sites.shape[1]
    sums, tail = load(sites, 0, 0, 0.0), d % WIDTH
    if tail:  # apart from the rest, whose loads then need no mask
        gaps = load(sites, site * d, tail, 0.0) - load(queries, query * d, tail, 0.0)
        sums = (gaps * zoom) * (gaps * zoom)
    for axis in range(tail, d, WIDTH):
        gaps = load(sites, site * d + axis, WIDTH, 0.0) - load(queries, query * d + axis, WIDTH, 0.0)
        sums = sums + (gaps * zoom) * (gaps * zoom)
    return total(sums)


@inline
def _product(sites: np.ndarray, site: int, queries: np.ndarray, query: int) -> tuple[float, float]:
    """(Σpq, Σ|p|(|q| + FAINT))."""
    d = sites.shape[1]
    sums = sizes = load(sites, 0, 0, 0.0)
    for axis in range(0, d, WIDTH):
        p, q = load(sites, site * d + axis, d - axis, 0.0), load(queries, query * d + axis, d - axis, 0.0)
        sums, sizes = sums + p * q, sizes + greater(p, 0.0 - p) * (greater(q, 0.0 - q) + FAINT)
    return total(sums), total(sizes)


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
        row, square = rows[i], _square(rows, i, origin, 0, 1.0)
        if not 1 / _TAME < square < _TAME:
            largest = 0.0
            for x in row:
                largest = max(largest, abs(x))
            unknown = grades[i] == BLURRED and not FAINT < largest < _BEYOND
            exponent = math.frexp(largest)[1]
            for axis in range(len(row)):
                row[axis] = math.nan if unknown else math.ldexp(row[axis], -exponent)
            square = _square(rows, i, origin, 0, 1.0)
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
def lift(rows: np.ndarray, pads: np.ndarray, centre: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """For x = (row − centre)·zoom: the radii r ≥ |x| + pad, and tiles of the words (x·STEPS/r, |x|² − λr², r/STEPS²).

    A site too far out for float32 gets an infinite radius, and so scores −∞. The last tile's spare rows mean nothing.
    """
    # lemmas: the_grid_is_near, scores_stay_in_range
    n, d = rows.shape
    words, radii = np.zeros((TILE, (d + 1) // 2 + 2), np.int32), np.full(n, math.inf)
    steps, terms = words.view(np.int16), words.view(np.float32)
    tiles = np.empty((-(-n // TILE), words.shape[1], TILE), np.int32)
    for tile in range(len(tiles)):
        for row in range(min(TILE, n - tile * TILE)):
            site = unsigned(tile * TILE + row)
            square = _square(rows, signed(site), centre, 0, zoom)
            radius = (math.sqrt(square) + pads[site] + LEAST_RADIUS) * OUTWARD
            if radius < GREATEST_RADIUS and d <= MOST_AXES:
                factor, radii[site] = zoom * STEPS / radius, radius
                for axis in range(d):
                    steps[row, axis] = np.int32(np.rint((rows[site, axis] - centre[0, axis]) * factor))
                terms[row, -2], terms[row, -1] = square - SQUARE_MARGIN * radius * radius, radius / STEPS**2
            else:
                for axis in range(d):
                    steps[row, axis] = 0
                terms[row, -2], terms[row, -1] = 0, math.inf
        for word in range(words.shape[1]):
            for row in range(TILE):
                tiles[tile, word, row] = words[row, word]
    return radii, tiles


@inline
def _interval(form: int, error: float, sites: tuple, site: int, queries: tuple, query: int) -> tuple[float, float]:
    """Bounds on what `form` measures. Where equal values are sure to be computed equal, both are that one double."""
    # lemmas: length_interval_holds, product_interval_holds, whole_roots_differ
    p, q, grade = sites[0], queries[0], min(sites[1][unsigned(site)], queries[1][unsigned(query)])
    if form == PRODUCT:
        product, size = _product(p, site, q, query)
        if (grade == WHOLE and size < 2.0**52) or (grade != BLURRED and product == 0 and _disjoint(p, site, q, query)):
            return -product, -product
        if not size < (1 / FAINT if sites[1][unsigned(site)] == BLURRED else _BEYOND):  # it may be saturated
            return -math.inf, math.inf
        doubt = error * size + FLOOR
        return -product - doubt, -product + doubt
    square = _square(p, site, q, query, 1.0)
    length = math.sqrt(square)
    if grade == WHOLE and square < 2.0**50:
        return length, length
    if form == CHORD and grade != BLURRED and abs(square - 2) < 2.0**-20 and _disjoint(p, site, q, query):
        return math.sqrt(2.0), math.sqrt(2.0)
    if not 2.0**-800 < square < _BEYOND:
        zoom = 2.0**600 if square < 1 else 2.0**-600
        length = math.sqrt(_square(p, site, q, query, zoom)) / zoom
    blur = LEAST_INPUT_ERROR + (queries[2][unsigned(query)] if form == CHORD or grade == BLURRED else 0.0)
    if length > _BEYOND:  # a difference may have overflowed, or the site's row be saturated
        return _BEYOND * (1 - error) - blur, math.inf
    return length * (1 - error) - blur, length * (1 + error) + blur


@inline
def _offer(heaps: np.ndarray, query: int, bound: Any) -> bool:
    """Let a bound replace the greatest in a query's heap, if it is less; tell whether it was."""
    heap, slot, child = heaps[unsigned(query)], 0, 1
    if not bound < heap[0]:
        return False
    if len(heap) <= _SHORT:
        for i in range(len(heap) - 1):
            lesser = heap[i] if heap[i] < bound else bound
            after = heap[unsigned(i + 1)]
            heap[i] = after if after > lesser else lesser
        heap[-1] = min(heap[-1], bound)
        return True
    while child < len(heap):
        child += heap[unsigned(min(child + 1, len(heap) - 1))] > heap[unsigned(child)]
        if heap[unsigned(child)] <= bound:
            break
        heap[unsigned(slot)] = heap[unsigned(child)]
        slot, child = child, 2 * child + 1
    heap[unsigned(slot)] = bound
    return True


@inline
def _score(tiles: np.ndarray, tile: int, strips: np.ndarray, strip: int, bias: int, bars: np.ndarray, out: Any) -> bool:
    own = bars[strip * STRIP :]  # here, views count no references
    return score_tile(tiles[tile], strips[strip], bias, own, min(STRIP, len(own) - STRIP), out)


@kernel
def sift(
    step: int, sites: tuple, queries: tuple, rules: tuple[int, int, float], state: tuple, found: tuple, count: int
) -> tuple[int, int, int]:
    """Filter a block of sites, tile by tile from `step`, until `found` is full. With no room, only set the bars.

    Sites must come in order of index. Gives the next step (−1 at the end), the new count, and how many pairs passed.
    """
    (form, bias, error), (bars, coarse, fine, doubts), (names, lows) = rules, state, found
    (_, _, radii, labels, tiles), (_, _, _, weights, strips) = sites, queries
    scores, passed = np.empty((TILE, STRIP), np.float32), 0
    for at in range(step, len(tiles) * len(strips)):
        if 0 < len(names) < count + TILE * STRIP:
            return at, count, passed
        strip, tile = divmod(at, len(tiles))
        if not _score(tiles, tile, strips, strip, bias, bars, scores):
            continue
        for row in range(min(TILE, len(radii) - tile * TILE)):
            site, mask = tile * TILE + row, passing(scores, row * STRIP, bars, strip * STRIP)
            while mask:
                lane = first_lane(mask)
                query, mask = strip * STRIP + signed(lane), mask & (mask - 1)
                if query >= len(weights):
                    break
                own, passed = unsigned(query), passed + 1
                score, radius, low = scores[row, lane], radii[unsigned(site)], -math.inf
                margin = radius * (radius * weights[own, 0] + weights[own, 1])
                clear = _offer(coarse, query, np.float32(score + margin))
                bars[own] = min(bars[own], coarse[own, 0])
                if not len(names):
                    continue
                doubts[own] += not clear
                if not clear or doubts[own] > _PATIENCE + fine.shape[1]:
                    low, high = _interval(form, error, sites, site, queries, query)
                    if low >= fine[own, 0]:  # at a tie, the heap's sites have the lesser indices
                        continue
                    _offer(fine, query, high)
                names[count, 0], names[count, 1], lows[count, 0], lows[count, 1] = query, labels[site], score, low
                count += 1
    return -1, count, passed
