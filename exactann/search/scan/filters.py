"""The scan's two compiled filters. Each drops a site only when k others are certain to come before it.

The *coarse* filter reads *scores* off a product of matrices of 16-bit integers (`runtime/gemm16.py`). Take a site x and
a query y about a centre, which a sample picks; any choice is correct. Their key is κ = |x|² − 2⟨x, y⟩, or −2⟨x, q⟩ for
the inner product. Each is rounded to a grid on which its *radius*, r ≥ |x| or ρ ≥ |y|, is STEPS steps. With s = 1/2ρ,
their score then satisfies

    sκ − 2(λsr² + βr) ≤ score ≤ sκ.

The *fine* filter measures the pairs that pass directly, in doubles, as forms.py says. Each filter keeps, for every
query, a heap of the k least upper bounds so far. A NaN drops nothing and enters no heap.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U32
from exactann.arithmetic.numbers import fraction, rational, root_up
from exactann.metrics.base import Metric
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.gemm16 import STRIP, TILE, panels, passing, score_tile
from exactann.runtime.jit import inline, kernel, signed, unsigned
from exactann.runtime.simd import first_lane
from exactann.search.scan import forms
from exactann.search.scan.forms import (
    FORMS,
    GREATEST_RADIUS,
    INEXACT,
    LEAST_RADIUS,
    MOST_AXES,
    STEPS,
    Form,
    QueryRows,
    Rows,
    sample_of,
    squared_gap,
)

SQUARE_MARGIN = float(forms.square_margin())
OUTWARD = float(1 + U32)  # lemma: the_grid_is_near
DONE = -1

_SHORT = 256  # a heap up to this long is kept sorted, which takes no branch
_CLOSE_CALLS = 8  # besides k, after which a query measures every site that passes


class SiteBlock(NamedTuple):
    rows: Rows
    labels: np.ndarray
    radii: np.ndarray  # r
    tiles: np.ndarray


class QueryBlock(NamedTuple):
    rows: QueryRows
    square_margins: np.ndarray  # 2λs
    cross_margins: np.ndarray  # 2β
    strips: np.ndarray  # of the words (y·STEPS/ρ, s)
    bias: int  # β·STEPS²


@dataclass
class Quantizer:
    """Rounds sites and queries to the grid of the coarse filter."""

    form: Form
    frame: Frame
    centre: np.ndarray  # (1, d)
    scale: float  # a power of two that brings a typical site to about 1 from the centre
    pads: np.ndarray  # by grade: what a row's radius gains, so that its error is within one float32 rounding of it

    @classmethod
    def fit(cls, sites: Points, metric: Metric) -> "Quantizer":
        form, sample = FORMS[metric].of(sites.d), sample_of(sites)
        frame = form.frame(sample)
        rows = np.nan_to_num(form.sites(sample, frame).values.astype(np.float64)).clip(-(2.0**300), 2.0**300)
        centre = np.sort(rows, axis=0)[None, len(rows) // 2]
        spreads = np.sort(np.abs(rows - centre).max(axis=1))
        spreads = spreads[spreads > 0]
        scale = 2.0 ** -max(-300, math.frexp(spreads[len(spreads) // 2])[1]) if len(spreads) else 1.0
        return cls(form, frame, centre, scale, np.array(form.row_errors(centre)) / float(U32))

    def sites(self, points: Points, labels: np.ndarray) -> SiteBlock:
        rows = self.form.sites(points, self.frame)
        n, d = points.shape
        radii = np.empty(n)
        tiles = np.empty((-(-n // TILE), (d + 1) // 2 + 2, TILE), np.int32)
        words = np.zeros((TILE, tiles.shape[1]), np.int32)
        _quantize(rows.values, (self.pads * self.scale)[rows.grades], self.centre, self.scale, words, radii, tiles)
        return SiteBlock(rows, labels, radii, tiles)

    def queries(self, points: Points) -> QueryBlock:
        rows = self.form.queries(points, self.frame)
        if self.form.moves_queries:
            gaps, pads = rows.values - self.centre, self.pads[rows.grades] + LEAST_RADIUS / self.scale
        else:
            gaps, pads = rows.values, np.full(len(points), 2.0**-200)
        exponents = -np.frexp(np.abs(gaps).max(axis=1) + pads)[1]
        gaps = np.ldexp(gaps, exponents[:, None])
        radii = (np.sqrt((gaps * gaps).sum(axis=1)) + np.ldexp(pads, exponents)) * OUTWARD
        steps = np.rint(gaps * (STEPS / radii)[:, None])
        weights = np.ldexp(self.form.moves_queries / self.scale, exponents) / (2 * radii)
        unknown = ~np.isfinite(radii) | ((rows.grades == INEXACT) & (rows.input_errors == np.inf))
        steps[unknown] = 0
        weights[unknown] = 0
        bias = math.ceil(fraction(forms.cross_margin(rational(root_up(mpq(min(points.d, MOST_AXES))))) * STEPS**2))
        cross_margins = 2 * np.where(unknown, np.inf, bias / STEPS**2)
        return QueryBlock(rows, 2 * SQUARE_MARGIN * weights, cross_margins, panels(steps, weights), bias)

    def indifferent(self, queries: QueryBlock) -> np.ndarray:
        """The queries for which all sites tie: zero vectors, if only products count."""
        is_zero = (queries.rows.grades != INEXACT) & ~queries.rows.values.any(axis=1)
        return np.flatnonzero(is_zero & (not self.form.moves_queries))


@kernel
def _quantize(
    rows: np.ndarray,
    pads: np.ndarray,
    centre: np.ndarray,
    scale: float,
    words: np.ndarray,
    radii: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """For x = (row − centre)·scale: the radii r ≥ |x| + pad, and tiles of the words (x·STEPS/r, |x|² − λr², r/STEPS²).

    A site too far out for float32 gets an infinite radius, and so scores −∞. The last tile's spare rows mean nothing.
    """
    # lemmas: the_grid_is_near, scores_stay_in_range
    n, d = rows.shape
    steps, terms = words.view(np.int16), words.view(np.float32)
    for tile in range(len(tiles)):
        for row in range(min(TILE, n - tile * TILE)):
            site = unsigned(tile * TILE + row)
            square = squared_gap(rows, signed(site), centre, 0, scale)
            radius = (math.sqrt(square) + pads[site] + LEAST_RADIUS) * OUTWARD
            if radius < GREATEST_RADIUS and d <= MOST_AXES:
                factor = scale * STEPS / radius
                for axis in range(d):
                    steps[row, axis] = np.int32(np.rint((rows[site, axis] - centre[0, axis]) * factor))
                terms[row, -2] = square - SQUARE_MARGIN * radius * radius
            else:
                radius = math.inf
                for axis in range(d):
                    steps[row, axis] = 0
                terms[row, -2] = 0
            terms[row, -1] = radius / STEPS**2
            radii[site] = radius
        for word in range(words.shape[1]):
            for row in range(TILE):
                tiles[tile, word, row] = words[row, word]


class Thresholds(NamedTuple):
    """What the filters know of each query."""

    thresholds: np.ndarray  # a score above its query's threshold is dropped
    coarse: np.ndarray  # (m, k) heaps, greatest first
    fine: np.ndarray
    close_calls: np.ndarray  # the sites that passed within the margin of the threshold


class ScanCandidates(NamedTuple):
    """Pairs that neither filter has dropped, with their lower bounds in each."""

    rows: np.ndarray
    indices: np.ndarray
    coarse_lows: np.ndarray
    fine_lows: np.ndarray

    @classmethod
    def with_room(cls, capacity: int) -> "ScanCandidates":
        return cls(np.empty(capacity, np.intp), np.empty(capacity, np.intp), np.empty(capacity), np.empty(capacity))


@inline
def _offer(heaps: np.ndarray, query: int, bound: float | np.float32) -> bool:
    """Let a bound replace the greatest in a query's heap, if it is less; tell whether it was."""
    heap = heaps[unsigned(query)]
    if not bound < heap[0]:
        return False
    if len(heap) <= _SHORT:
        for i in range(len(heap) - 1):
            lesser = heap[i] if heap[i] < bound else bound
            after = heap[unsigned(i + 1)]
            heap[i] = after if after > lesser else lesser
        heap[-1] = min(heap[-1], bound)
        return True
    slot, child = 0, 1
    while child < len(heap):
        child += heap[unsigned(min(child + 1, len(heap) - 1))] > heap[unsigned(child)]
        if heap[unsigned(child)] <= bound:
            break
        heap[unsigned(slot)] = heap[unsigned(child)]
        slot, child = child, 2 * child + 1
    heap[unsigned(slot)] = bound
    return True


@inline
def _score(
    sites: SiteBlock, tile: int, queries: QueryBlock, strip: int, bounds: Thresholds, scores: np.ndarray
) -> bool:
    thresholds = bounds.thresholds[strip * STRIP :]  # here, views count no references
    count = min(STRIP, len(thresholds) - STRIP)
    return score_tile(sites.tiles[tile], queries.strips[strip], queries.bias, thresholds, count, scores)


@inline
def _consider(
    form: Form,
    sites: SiteBlock,
    site: int,
    queries: QueryBlock,
    query: int,
    score: float,
    bounds: Thresholds,
    fine: bool,
) -> tuple[bool, float]:
    """Take in a pair whose score has passed. Tell whether to keep it, and its lower bound in the fine filter."""
    own, radius = unsigned(query), sites.radii[unsigned(site)]
    margin = radius * (radius * queries.square_margins[own] + queries.cross_margins[own])
    is_clear = _offer(bounds.coarse, query, np.float32(score + margin))
    bounds.thresholds[own] = min(bounds.thresholds[own], bounds.coarse[own, 0])
    if not fine:
        return False, -math.inf
    bounds.close_calls[own] += not is_clear
    if is_clear and bounds.close_calls[own] <= _CLOSE_CALLS + bounds.fine.shape[1]:
        return True, -math.inf
    low, high = form.interval(sites.rows, site, queries.rows, query)
    if low >= bounds.fine[own, 0]:  # at a tie, the heap's sites have the lesser indices
        return False, low
    _offer(bounds.fine, query, high)
    return True, low


@kernel
def sift(
    step: int, sites: SiteBlock, queries: QueryBlock, form: Form, bounds: Thresholds, found: ScanCandidates, count: int
) -> tuple[int, int, int]:
    """Filter a block of sites, tile by tile from `step`, until `found` is full. With no room, only set thresholds.

    Sites must come in order of index. Gives the next step or DONE, the new count, and how many scores passed.
    """
    scores = np.empty((TILE, STRIP), np.float32)
    capacity = len(found.rows)
    passed = 0
    for at in range(step, len(sites.tiles) * len(queries.strips)):
        if 0 < capacity < count + TILE * STRIP:
            return at, count, passed
        strip, tile = divmod(at, len(sites.tiles))
        if not _score(sites, tile, queries, strip, bounds, scores):
            continue
        for row in range(min(TILE, len(sites.radii) - tile * TILE)):
            site = tile * TILE + row
            mask = passing(scores, row * STRIP, bounds.thresholds, strip * STRIP)
            while mask:
                lane = first_lane(mask)
                mask &= mask - 1
                query = strip * STRIP + signed(lane)
                if query >= len(queries.cross_margins):
                    break
                passed += 1
                keep, low = _consider(form, sites, site, queries, query, scores[row, lane], bounds, capacity > 0)
                if keep:
                    found.rows[count] = query
                    found.indices[count] = sites.labels[site]
                    found.coarse_lows[count] = scores[row, lane]
                    found.fine_lows[count] = low
                    count += 1
    return DONE, count, passed
