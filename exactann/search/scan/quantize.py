"""Points of any type and range, as the scan's filters read them. A sample picks the frame; any choice is correct.

With x and y a site and a query about the centre, the key is κ = |x|² − 2⟨x, y⟩ (or −2⟨x, q⟩), and r ≥ |x|, ρ ≥ |y|.
A lifted site and a lifted query give a score with sκ − 2(λsr² + βr) ≤ score ≤ sκ, where s = 1/2ρ.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U32
from exactann.arithmetic.numbers import binary_exponent, rational, root_up, round_up
from exactann.arithmetic.pruning import input_errors
from exactann.metrics.metric import Metric
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.search.scan import margins
from exactann.search.scan.filters import (
    BLURRED,
    CHORD,
    DISTANCE,
    EXACT,
    OUTWARD,
    PRODUCT,
    SQUARE_MARGIN,
    lift,
    mark_whole,
    rescale,
)
from exactann.search.scan.tiles import panels

_FORMS = {"euclidean": DISTANCE, "cosine": CHORD, "inner_product": PRODUCT}
_SAMPLE = 128


@dataclass
class Chart:
    form: int
    frame: Frame
    centre: np.ndarray  # (1, d)
    zoom: float  # a power of two that brings a typical site to about 1 from the centre
    rules: tuple[int, int, float]  # the form, β·STEPS², and the error of the second filter
    stray: float  # the error of a unit vector

    @classmethod
    def fit(cls, sites: Points, metric: Metric) -> "Chart":
        form, sample = _FORMS[metric.name], _sample(sites)
        frame = _ray_frame(sample) if form == CHORD else _frame(sample, Frame.fit(sample).origin)
        d = sites.d
        bias = math.ceil(margins.cross_margin(rational(root_up(mpq(min(d, margins.MOST_AXES))))) * margins.STEPS**2)
        error = round_up(margins.product_error(d) if form == PRODUCT else margins.length_error(d))
        chart = cls(form, frame, np.zeros((1, d)), 1.0, (form, int(bias), error), round_up(margins.direction_error(d)))
        rows = np.clip(np.nan_to_num(chart._rows(sample, frame, form == CHORD)[0]), -(2.0**300), 2.0**300)
        chart.centre[0] = np.sort(rows, axis=0)[len(rows) // 2]
        spreads = np.sort(np.abs(rows - chart.centre).max(axis=1))
        if len(spreads := spreads[spreads > 0]):
            chart.zoom = 2.0 ** -max(-300, math.frexp(spreads[len(spreads) // 2])[1])
        return chart

    def sites(self, points: Points, labels: np.ndarray) -> tuple:
        """(rows, grades, radii, labels, tiles), as `sift` reads them."""
        rows, grades = self._rows(points, self.frame, self.form == CHORD, narrow=True)
        radii, tiles = lift(rows, (self._pads * self.zoom)[grades], self.centre, self.zoom)
        return rows, grades, radii, labels, tiles

    def queries(self, points: Points) -> tuple:
        """(rows, grades, blurs, (2λs, 2β), panels of the lifted rows (y·STEPS/ρ, s))."""
        rays = self.form != DISTANCE
        rows, grades = self._rows(points, _ray_frame(_sample(points)) if rays else self.frame, rays)
        blur = np.full(len(rows), 2 * self.stray) if self.form == CHORD else input_errors(rows)
        if self.form == PRODUCT:
            gaps, pads = rows, np.full(len(rows), 2.0**-200)
        else:
            gaps, pads = rows - self.centre, self._pads[grades] + margins.LEAST_RADIUS / self.zoom
        exponents = -np.frexp(np.abs(gaps).max(axis=1) + pads)[1]
        gaps = np.ldexp(gaps, exponents[:, None])
        radii = (np.sqrt((gaps * gaps).sum(axis=1)) + np.ldexp(pads, exponents)) * OUTWARD
        steps = np.rint(gaps * (margins.STEPS / radii)[:, None])
        scales = np.ldexp((self.form != PRODUCT) / self.zoom, exponents) / (2 * radii)
        unknown = ~np.isfinite(radii) | ((grades == BLURRED) & (blur == np.inf))
        steps[unknown], scales[unknown] = 0, 0
        cross = np.where(unknown, np.inf, self.rules[1] / margins.STEPS**2)
        return rows, grades, blur, 2 * np.column_stack([SQUARE_MARGIN * scales, cross]), panels(steps, scales)

    def _rows(self, points: Points, frame: Frame, rays: bool, narrow: bool = False) -> tuple[np.ndarray, np.ndarray]:
        rows, grades = _floats(points, frame, narrow and not rays)
        if rays:
            rescale(rows, grades, self.form == CHORD)
        if self.form != CHORD:
            mark_whole(rows, grades)
        return rows, grades

    @functools.cached_property
    def _pads(self) -> np.ndarray:
        """By grade: what a row's radius gains, so that its blur is at most one float32 rounding of that radius."""
        by_grade = [self.stray] * 3 if self.form == CHORD else [input_errors(self.centre)[0], 0, 0]
        return np.array(by_grade) / float(U32)


def _sample(points: Points) -> Points:
    """Rows spread by the golden ratio, so that no period in the data is favoured."""
    return points.take(np.unique((np.arange(_SAMPLE) * 0.6180339887498949 % 1 * len(points)).astype(np.intp)))


def _frame(sample: Points, origin: tuple[mpq, ...]) -> Frame:
    """A frame in which a typical row is tame, whatever the outliers are."""
    if sample.holds_doubles and sample.offset == origin:
        sizes = list(map(rational, np.abs(sample.values.astype(np.float64)).max(axis=1)))
    else:
        sizes = (np.abs(sample.rationals() - np.array(origin or 0, object)).max(axis=1) / sample.scale).tolist()
    sizes = sorted(filter(None, sizes))
    exponent = binary_exponent(sizes[len(sizes) // 2]) if sizes else 0
    if sample.holds_doubles:
        exponent = max(-1000, min(1000, exponent))
    return Frame(origin, sample.scale * mpq(2) ** (exponent if abs(exponent) > 200 else 0))


def _ray_frame(sample: Points) -> Frame:
    """A frame for rows of which only the direction counts."""
    return Frame((), sample.scale) if sample.holds_doubles and not sample.offset else _frame(sample, ())


def _floats(points: Points, frame: Frame, narrow: bool) -> tuple[np.ndarray, np.ndarray]:
    """(rows, grades). A blurred row is as close to the truth as `widen_column` promises.

    Rows are doubles; with `narrow`, read-only float32 where that holds their type.
    """
    points = frame.restated(points)
    if frame.holds(points):
        grades = np.full(len(points), EXACT, np.uint8)
        if not (narrow and np.can_cast(points.values.dtype, np.float32)):
            return points.values.astype(np.float64, order="C"), grades
        rows = np.require(points.values, np.float32, ["C", "A", "E"]).view()
        rows.flags.writeable = False  # as a mapped file is, so that one compiled kernel serves both
        return rows, grades
    wides = points.widened(*frame.chart(points))
    return wides[0].T.copy(), np.where(wides[1:].any(axis=(0, 1)), BLURRED, EXACT).astype(np.uint8)
