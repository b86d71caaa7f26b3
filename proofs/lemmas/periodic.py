"""A periodic box: the gap across a face, the margins by which a norm's threshold still holds, and the nearest image.

On paper: a remainder is exact, and so is a difference within a factor of 2 (Sterbenz). The triangle inequality on the
torus, where a wrapped coordinate is its point's distance from the origin. Rounding keeps order, so `least_gap` and
`greatest_gap` enclose `gap`, and no gap across a face is less than `to_face`. `shortest_gap` is exact, by Sterbenz's
lemma again. The margins reduce the box to the hypotheses of the norm's own lemma.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from exactann.arithmetic import bounds
from exactann.arithmetic.double_double import DoubleDouble
from exactann.lemmas import Statement, exact, lemma, within
from exactann.metrics import periodic
from proofs.lemmas.rounding import MAX_AXES, axes
from proofs.machine import Double, Machine, u, η


class Signed(Machine):
    """Where every sum is known not to be negative, so that its rounding is relative to itself."""

    def add(self, a: Double, b: Double) -> Double:
        total = a.value + b.value
        self.p.have(total >= 0)
        return self.rounded(total, total, 0)


@lemma(cases=[(4, -4), (-4, 4), (2, 1), (1, 2), (1, 1), (0, 0)])
def periodic_gap_rounds_twice(p: Statement, point: tuple[int, int]) -> None:
    """For high parts in the cell, `Torus.gap` is the shorter way round, with at most two roundings."""
    m = Signed(p)
    a, b, half = m.double("a", point[0]), m.double("b", point[1]), p.positive(half=5)
    p.given(within(a.value, half), within(b.value, half))
    gap = m.run(periodic.Torus.gap, SimpleNamespace(halves=np.array([[m.load(half)]], object)), 0, a, b).value
    straight = a.value - b.value if point[0] > point[1] else b.value - a.value
    across, least = 2 * half - straight, p.nonnegative(least=0)
    p.given(least <= straight, least <= across)
    p.show([gap >= (1 - u) ** 2 * least, gap <= (1 + u) ** 2 * straight, gap <= (1 + u) ** 2 * across])


@lemma()
def periodic_margins_suffice(p: Statement) -> None:
    """Inexact sites and sides misplace a distance by at most 4u of it, plus half the input error that `Torus`
    passes on, nearly. Its factor covers the 2u more and a second rounding of each gap, at both sites, even squared."""
    m, d = Machine(p), axes(p)
    site, query, between, faces, total, miss = p.nonnegative(site=2, query=1, between=1, faces=2, total=1, miss=0)
    p.given(site <= query + between, faces <= query + between)  # of the halves of the sides that are crossed
    p.given(miss <= 2 * u * (site + query + faces) + 8 * d * η)
    p.given(total >= (1 - exact(bounds.gamma(MAX_AXES))) * query)
    metric = SimpleNamespace(norm=SimpleNamespace(pruning_threshold=lambda *arguments: arguments), side_error=0.0)
    estimate, input_error = m.run(
        periodic.Torus.pruning_threshold, metric, 1.0, m.run(bounds.input_error_at, [m.load(total)])
    )
    p.show(miss <= 4 * u * between + input_error.value * 51 / 100)
    p.show((1 - u) * exact(estimate) >= ((1 + 4 * u) / (1 - 4 * u)) ** 2)


@lemma(cases=[(excess, side, error) for excess in (1, -1) for side in (1, -1) for error in (0, 1)])
def either_image_will_do(p: Statement, point: tuple[int, int, int]) -> None:
    """The image that `nearest_image` takes is the nearer, or is farther by no more than the error that it adds."""
    m = Machine(p, underflow=0)  # a product by 8 loses nothing
    truth, excess = m.wide("excess", point[0], 0, point[2])
    gap = DoubleDouble(m.double("gap", point[1]), 0.0, 0.0)
    models: Any = {"add": lambda _, shift: shift.high, "with_more_error": lambda *both: both}
    shift, doubt = m.run(periodic.nearest_image, None, gap, excess, DoubleDouble(1.0, 0.0, 0.0), **models)
    m.have_sign(excess.high)
    p.show(exact(shift) * gap.high.value <= 0)
    p.show((-2 * truth if shift else 2 * truth) <= m.load(doubt).value)  # its gap, less that of the other image
