"""The scan's coarse filter: sites and queries are rounded to 16-bit integers, from which a pair gets a *score*.

Coordinates are taken about a centre, which a sample picks; any choice is correct. A pair's key, in a unit that depends
on the query alone, is at least its score, and at most its score plus a *margin*. There are two kinds of grid.

`ProductGrid` serves Euclidean distance, cosine and the inner product. The key of a site x and a query y is
κ = |x|² − 2⟨x, y⟩, or −2⟨x, q⟩ for the inner product. Each is rounded to a grid of its own, on which its *radius*,
r ≥ |x| or ρ ≥ |y|, is STEPS steps. With s = 1/2ρ,

    score ≤ sκ ≤ score + 2(λsr² + βr).

`GapGrid` serves Manhattan and Chebyshev distance. All points share one grid, and a point beyond its edge is moved onto
the edge, which lengthens no distance. The key is the distance D in steps. With the slack σ,

    score ≤ D, and D ≤ score + 2σ if neither point was moved.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U32
from exactann.arithmetic.numbers import fraction, rational, root_up
from exactann.metrics.base import Metric
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.gemm16 import (
    GROUP,
    TILE,
    blank_tiles,
    blank_words,
    score_by_gaps,
    score_by_greatest_gap,
    score_by_products,
    store_steps,
    transpose,
)
from exactann.runtime.jit import compiled_methods, inline, kernel, unsigned
from exactann.runtime.simd import WIDTH, greater, greatest, lesser, load
from exactann.search.scan.forms import (
    INEXACT,
    Form,
    GapForm,
    QueryRows,
    Rows,
    form_for,
    piece_of,
    sample_of,
    squared_gap,
)

LEAST_RADIUS, GREATEST_RADIUS = 2.0**-40, 2.0**40
"""Between these, no score overflows float32, and flushing every subnormal moves it by less than one rounding."""

STEPS = 2**15 - 1
"""A vector is rounded to a grid on which its radius is this many steps, so that each entry fits 16 bits."""

MOST_AXES = 2**21
"""Past this, that grid is too coarse to filter anything."""

EDGE = 2**14 - 1
"""The steps from the centre of a `GapGrid` to its edge, so that the difference of two entries fits 16 bits."""

MOST_GAPS = 2**16
"""So many gaps add up in 32 bits."""

MOST_BLUR = 2.0**-8
"""The share of a step by which an inexact row may be off, and still have a place on a `GapGrid`."""

_TYPICAL_STEPS = 2.0**10  # from the centre of a `GapGrid` to a typical site, along its longest axis
_NO_TILES = np.empty((0, 0, TILE), np.int32)
_MIXER = np.uint32(0x9E3779B1)  # odd, so that no word is lost from a fingerprint


# The error constants use only field operations, so `proofs/` can run symbols through them.


def grid_error(root: Any, u: Any = U32) -> Any:
    """How far, as a share of its radius, a vector moves: half a step on each of root² axes, and smaller errors."""
    return root / (2 * STEPS) + 2 * u  # lemma: the_grid_is_near


def cross_margin(root: Any, u: Any = U32) -> Any:
    """The β with which βr covers the error of a score's product term: the grid's, and 10 roundings."""
    a = grid_error(root, u)
    return 2 * a + a * a + 10 * u  # lemmas: moved_vectors, score_brackets_the_key


def square_margin(u: Any = U32) -> Any:
    """The λ with which λsr² covers the error of a score's square term."""
    return 10 * u  # lemma: score_brackets_the_key


def gap_slack(gaps: Any) -> Any:
    """The σ for a sum of so many gaps: half a step at each end of each, and smaller errors."""
    return gaps * 33 / 32  # lemmas: gaps_on_the_grid_are_near, score_brackets_the_distance


SQUARE_MARGIN = float(square_margin())
OUTWARD = float(1 + U32)  # lemma: the_grid_is_near
BALL_MARGIN = float(8 * U32)  # lemma: no_score_in_a_ball_is_past_its_threshold


class SiteBlock(NamedTuple):
    rows: Rows
    labels: np.ndarray
    radii: np.ndarray  # r; on a `GapGrid`, 1. It is infinite for a site whose scores have no margin
    tiles: np.ndarray  # empty if the sites were not rounded, and then every pair scores −∞
    fingerprints: np.ndarray  # of each site's words, so that copies have the same
    earlier_copies: np.ndarray  # how many sites with lesser labels are known to tie with each for every query


class QueryBlock(NamedTuple):
    rows: QueryRows
    words: np.ndarray  # with GROUP spare rows
    square_margins: np.ndarray  # 2λs
    cross_margins: np.ndarray  # 2β, or 2σ
    thresholds: np.ndarray  # float32, with GROUP spare: no score of a site in the query's ball exceeds this


@inline
def _round_row(grid: Any, rows: Any, row: int, centre: np.ndarray, rate: float, words: np.ndarray, place: int) -> float:
    """Write (row − centre)·rate as entries, at a place in `words`. Give the greatest size before they were clamped."""
    d, factor = rows.values.shape[1], rows.factors[unsigned(row)]
    sizes = load(centre, 0, 0, 0.0)
    for axis in range(0, d, WIDTH):
        steps = (piece_of(rows.values, row, axis) * factor - piece_of(centre, 0, axis)) * rate
        sizes = greater(abs(steps), sizes)
        store_steps(words, place * words.shape[1] + axis // 2, grid.clamped(steps))
    return greatest(sizes)


@inline
def _clear_row(words: np.ndarray, place: int) -> None:
    for word in range(words.shape[1]):
        words[place, word] = 0


@inline
def ball_threshold(reach: float, length: float) -> float:
    """A bound on 2sκ/ρ within a ball. Its radius, and the query's distance from the centre, are shares of ρ."""
    square = reach * reach
    return (square - length * length) + BALL_MARGIN * (1 + square)  # lemma: no_score_in_a_ball_is_past_its_threshold


@compiled_methods
class ProductGrid(NamedTuple):
    centre: np.ndarray  # (1, d)
    scale: float  # a power of two that brings a typical site to about 1 from the centre
    pads: np.ndarray  # by grade: what a row's radius gains, so that its error is within one float32 rounding of it
    bias: int  # β·STEPS²
    query_centre: np.ndarray  # the centre; or 0, for the inner product
    moves_queries: bool

    @classmethod
    def about(cls, centre: np.ndarray, scale: float, form: Form) -> "ProductGrid":
        root = rational(root_up(mpq(min(centre.size, MOST_AXES))))
        bias, pads = math.ceil(fraction(cross_margin(root) * STEPS**2)), np.array(form.row_errors(centre)) / float(U32)
        return cls(centre, scale, pads, bias, centre * form.moves_queries, form.moves_queries)

    @inline
    def clamped(self, steps: Any) -> Any:
        return steps

    @inline
    def round_site(self, rows: Rows, site: int, words: np.ndarray, place: int) -> tuple[float, float, float]:
        """For x = (row − centre)·scale, write x·STEPS/r. Give r ≥ |x| + pad, h = |x|² − λr², and g = r/STEPS².

        A site too far out for float32 gets an infinite radius, and so scores −∞.
        """
        # lemmas: the_grid_is_near, scores_stay_in_range
        square = squared_gap(rows, site, self.centre, 0, self.scale)
        radius = (math.sqrt(square) + self.pads[rows.grades[unsigned(site)]] * self.scale + LEAST_RADIUS) * OUTWARD
        if not (radius < GREATEST_RADIUS and self.centre.size <= MOST_AXES):
            _clear_row(words, place)
            return math.inf, 0.0, math.inf
        _round_row(self, rows, site, self.centre, self.scale * STEPS / radius, words, place)
        return radius, square - SQUARE_MARGIN * radius * radius, radius / STEPS**2

    @inline
    def round_query(self, rows: QueryRows, query: int, reach: float, words: np.ndarray) -> tuple[float, float, float]:
        """Write y·STEPS/ρ. Give s, 2β, and the threshold for a ball whose radius is at most `reach`."""
        grade, centre = rows.grades[query], self.query_centre
        pad = self.pads[grade] + LEAST_RADIUS / self.scale if self.moves_queries else 2.0**-200
        largest = 0.0
        for axis in range(centre.size):
            largest = greater(abs(rows.values[query, axis] - centre[0, axis]), largest)
        zoom = math.ldexp(1.0, -math.frexp(largest + pad)[1])  # the query's own unit, in which no square overflows
        length = math.sqrt(squared_gap(rows, query, centre, 0, zoom))
        radius = (length + pad * zoom) * OUTWARD
        if not radius < math.inf or (grade == INEXACT and rows.input_errors[query] == math.inf):
            _clear_row(words, query)
            return 0.0, math.inf, math.inf
        _round_row(self, rows, query, centre, STEPS / radius * zoom, words, query)
        threshold = ball_threshold(reach * zoom / radius, length / radius) * radius * (self.scale / 2) / zoom
        return self.moves_queries / self.scale * zoom / (2 * radius), 2 * self.bias / STEPS**2, threshold

    @inline
    def score(self, tile: np.ndarray, words: np.ndarray, thresholds: np.ndarray, count: int, scores: np.ndarray) -> int:
        return score_by_products(tile, words, self.bias, thresholds, count, scores)


@compiled_methods
class GapGrid(NamedTuple):
    centre: np.ndarray  # (1, d)
    scale: float  # the steps in a unit, which are a power of two
    has_place: np.ndarray  # by grade: whether a row is near enough to its point
    slack: int  # σ
    adds_gaps: bool

    @classmethod
    def about(cls, centre: np.ndarray, scale: float, form: GapForm) -> "GapGrid":
        scale, gaps = scale * _TYPICAL_STEPS, centre.size if form.adds_gaps else 1
        has_place = (np.array(form.row_errors(centre)) * scale <= MOST_BLUR) & (gaps <= MOST_GAPS)
        return cls(centre, scale, has_place, math.ceil(gap_slack(min(gaps, MOST_GAPS))), form.adds_gaps)

    @inline
    def clamped(self, steps: Any) -> Any:
        return greater(lesser(steps, float(EDGE)), float(-EDGE))

    @inline
    def round_site(self, rows: Rows, site: int, words: np.ndarray, place: int) -> tuple[float, float, float]:
        """Write the site's entries, and give r, h and g. A site that has no place scores 0, with no margin."""
        size = _round_row(self, rows, site, self.centre, self.scale, words, place)
        if not self.has_place[rows.grades[unsigned(site)]]:
            return math.inf, 0.0, 0.0
        return 1.0 if size < EDGE - 1 else math.inf, 0.0, -1.0  # lemma: gaps_on_the_grid_are_near

    @inline
    def round_query(self, rows: QueryRows, query: int, reach: float, words: np.ndarray) -> tuple[float, float, float]:
        """Write the query's entries. Give s, 2σ, and the threshold for a ball whose radius is at most `reach`."""
        size = _round_row(self, rows, query, self.centre, self.scale, words, query)
        if not self.has_place[rows.grades[query]]:
            return 0.0, math.inf, math.inf
        return 0.0, 2.0 * self.slack if size < EDGE - 1 else math.inf, reach * self.scale

    @inline
    def score(self, tile: np.ndarray, words: np.ndarray, thresholds: np.ndarray, count: int, scores: np.ndarray) -> int:
        if self.adds_gaps:
            return score_by_gaps(tile, words, -self.slack, thresholds, count, scores)
        return score_by_greatest_gap(tile, words, -self.slack, thresholds, count, scores)


Grid: TypeAlias = ProductGrid | GapGrid


@dataclass
class Quantizer:
    """Makes sites and queries ready for both filters."""

    form: Form
    frame: Frame
    grid: Grid

    @classmethod
    def fit(cls, sites: Points, metric: Metric) -> "Quantizer":
        form, sample = form_for(metric, sites.d), sample_of(sites)
        frame = form.frame(sample)
        values, _, factors = form.sites(sample, frame)
        rows = np.fmax(np.fmin(values * factors[:, None], 2.0**300), -(2.0**300))
        centre = np.sort(rows, axis=0)[None, len(rows) // 2].copy()
        spreads = np.sort(np.abs(rows - centre).max(axis=1))
        spreads = spreads[spreads > 0]
        scale = 2.0 ** -max(-300, math.frexp(spreads[len(spreads) // 2])[1]) if len(spreads) else 1.0
        if isinstance(form, GapForm):
            return cls(form, frame, GapGrid.about(centre, scale, form))
        return cls(form, frame, ProductGrid.about(centre, scale, form))

    def sites(self, points: Points, labels: np.ndarray) -> SiteBlock:
        n, d = points.shape
        rows, tiles = self.form.sites(points, self.frame), blank_tiles(n, d)
        fingerprints = np.zeros((len(tiles), TILE), np.uint32)
        block = SiteBlock(rows, labels, np.empty(n), tiles, fingerprints.ravel()[:n], np.zeros(n, np.uint32))
        _round_sites(self.grid, rows, blank_words(TILE, d), block.radii, tiles, fingerprints)
        return block

    def unrounded_sites(self, points: Points, labels: np.ndarray) -> SiteBlock:
        """A block for the fine filter alone."""
        rows, zeros = self.form.sites(points, self.frame), np.zeros(len(labels), np.uint32)
        return SiteBlock(rows, labels, np.full(len(labels), np.inf), _NO_TILES, zeros[:0], zeros)

    def queries(self, points: Points, reaches: np.ndarray) -> QueryBlock:
        """`reaches` has an upper bound on the radius of each query's ball, as the form measures it."""
        m, d = points.shape
        rows = self.form.queries(Rows.of(points, self.form.query_frame(points, self.frame)))
        block = QueryBlock(rows, blank_words(m + GROUP, d), np.empty(m), np.empty(m), np.zeros(m + GROUP, np.float32))
        round_queries(self.grid, reaches, block)
        return block

    def indifferent(self, queries: QueryBlock) -> np.ndarray:
        """The queries for which all sites tie: zero vectors, if only products count."""
        if self.form.moves_queries:
            return np.empty(0, np.intp)
        return np.flatnonzero((queries.rows.grades != INEXACT) & ~queries.rows.values.any(axis=1))


@inline
def _round_tile(grid: Grid, rows: Rows, first: int, words: np.ndarray, terms: np.ndarray, radii: np.ndarray) -> None:
    """`terms` views the words as float32."""
    at = (grid.centre.size + 1) // 2
    for place in range(min(TILE, len(radii) - first)):
        radii[first + place], terms[place, at], terms[place, at + 1] = grid.round_site(
            rows, first + place, words, place
        )


@kernel
def _round_sites(
    grid: Grid, rows: Rows, words: np.ndarray, radii: np.ndarray, tiles: np.ndarray, fingerprints: np.ndarray
) -> None:
    """Fill the tiles, by way of TILE rows of `words`. The last tile's spare sites mean nothing."""
    for tile in range(len(tiles)):
        _round_tile(grid, rows, tile * TILE, words, words.view(np.float32), radii)
        transpose(words, tiles[tile])
        for word in range(tiles.shape[1]):
            for place in range(TILE):
                fingerprints[tile, place] = fingerprints[tile, place] * _MIXER + np.uint32(tiles[tile, word, place])


@kernel
def round_queries(grid: Grid, reaches: np.ndarray, queries: QueryBlock) -> None:
    terms, last = queries.words.view(np.float32), (grid.centre.size + 1) // 2
    for query in range(len(reaches)):
        weight, cross_margin, threshold = grid.round_query(queries.rows, query, reaches[query], queries.words)
        terms[query, last] = weight
        queries.square_margins[query] = 2 * SQUARE_MARGIN * weight
        queries.cross_margins[query] = cross_margin
        queries.thresholds[query] = threshold
