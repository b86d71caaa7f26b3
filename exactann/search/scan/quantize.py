"""Rows rounded to 16-bit integers, for the scan's first filter. A sample picks the centre; any choice is correct.

With x and y a site and a query about the centre, the key is κ = |x|² − 2⟨x, y⟩ (or −2⟨x, q⟩), and r ≥ |x|, ρ ≥ |y|.
A quantized site and query give a score with sκ − 2(λsr² + βr) ≤ score ≤ sκ, where s = 1/2ρ.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U32
from exactann.arithmetic.numbers import fraction, rational, root_up
from exactann.metrics.metric import Metric
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import kernel, signed, unsigned
from exactann.runtime.tiles import TILE, panels
from exactann.search.scan import margins
from exactann.search.scan.forms import FORMS, Form, QueryRows, sample_of
from exactann.search.scan.margins import GREATEST_RADIUS, LEAST_RADIUS, MOST_AXES, STEPS
from exactann.search.scan.rows import INEXACT, Rows, squared_gap

SQUARE_MARGIN = float(margins.square_margin())
OUTWARD = float(1 + U32)  # lemma: the_grid_is_near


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
        bias = math.ceil(fraction(margins.cross_margin(rational(root_up(mpq(min(points.d, MOST_AXES))))) * STEPS**2))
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
