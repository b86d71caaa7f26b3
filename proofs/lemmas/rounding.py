"""The error of a squared distance or an inner product, summed in any order: the base and step of each induction.

On paper: the induction over the axes.
"""

from typing import Any

from exactann.arithmetic import bounds
from exactann.lemmas import Statement, equal, exact, lemma, within
from exactann.metrics.euclidean import Squares
from proofs.machine import Machine, u, u32, η, η32

MAX_AXES = 2**40


def axes(p: Statement, most: int = MAX_AXES) -> Any:
    d = p.positive(d=3)
    p.given(d >= 1, d <= most)
    return d


@lemma()
def constants_are_ieee(p: Statement) -> None:
    """The unit roundoffs and underflow errors are those of IEEE 754, and the residual of a product above FLOOR is a
    double."""
    p.show([equal(bounds.U, u), equal(bounds.UNDERFLOW, η), equal(bounds.U32, u32), equal(bounds.UNDERFLOW32, η32)])
    p.show(exact(bounds.FLOOR) * u**2 >= 4 * η)


@lemma()
def gamma_step(p: Statement) -> None:
    """A relative error of γ(n), and then one more rounding, as a factor or a divisor, make at most γ(n+1)."""
    u, n = p.nonnegative(u="1/100", n=2)
    θ, δ = p.real(θ="1/100", δ="-1/100")
    p.given((n + 1) * u < 1, u < 1)
    before, after = p.let(γ=bounds.gamma(n, u), γʹ=bounds.gamma(n + 1, u))
    p.given(within(θ, before), within(δ, u))
    p.have(before >= 0, -before * (1 - n * u))
    p.have(after >= 0, -after * (1 - (n + 1) * u))
    p.have(after * (1 - u) >= before + u, (before + u - after * (1 - u)) * (1 - (n + 1) * u))
    p.have(after >= before + u + before * u)
    p.have_product(θ, before, δ, u)
    p.show(within((1 + θ) * (1 + δ) - 1, after))
    p.show(within((1 + θ) / (1 + δ) - 1, after))


@lemma()
def sum_step(p: Statement) -> None:
    """If two partial sums are each off by e times the sum of their terms' sizes, plus an absolute error, then their
    rounded sum is off by (1+e)(1+u) − 1 times all the sizes, plus 1+u times both absolute errors."""
    u, e, A, B, s, t = p.nonnegative(u="1/100", e="1/10", A=1, B=2, s=0, t=0)
    a, b, x, y, δ = p.real(a=1, b=-2, x=1, y=-2, δ=0)
    p.given(within(a, A), within(b, B), within(x - a, e * A + s), within(y - b, e * B + t), within(δ, u))
    p.have_product(x + y, (1 + e) * (A + B) + s + t, δ, u)
    p.show(within((x + y) * (1 + δ) - (a + b), ((1 + e) * (1 + u) - 1) * (A + B) + (1 + u) * (s + t)))


@lemma()
def square_of_one_axis(p: Statement) -> None:
    """A probe's ((p − q)·scale)² is within `square_error(1)` of the truth, plus 2η."""
    m = Machine(p)
    site, query, zoom = m.double("p", 3), m.double("q", 1), m.power_of_two("zoom", 4)
    square = m.run(Squares.start, None, m.run(Squares.gap, None, 0, site, query) * zoom)
    difference, zoomed, _ = m.results
    gap, g, h = (site.value - query.value) * zoom.value, difference.value * zoom.value, zoomed.value
    real = site.value - query.value
    p.given((1 - u) ** 2 * real**2 <= difference.value**2, difference.value**2 <= (1 + u) ** 2 * real**2)
    p.have(within(g**2 - gap**2, (2 * u + u**2) * gap**2))
    p.have((h - g) ** 2 <= η**2, (η - h + g) * (η + h - g))
    p.have(within(h**2 - g**2, u**2 * g**2 + η / 2), (u**2 * g + h - g) ** 2, (u**2 * g - h + g) ** 2)
    p.show(within(square.value - gap**2, exact(bounds.square_error(1)) * gap**2 + 2 * η), gap**2)


@lemma()
def square_error_grows(p: Statement) -> None:
    """`square_error` grows with d, and by a rounding with each axis. With `sum_step`, a squared distance summed in any
    order is therefore within `square_error(d)` of the truth, plus 4dη."""
    u, more = p.nonnegative(u="1/100", more=1)
    d = p.positive(d=2)
    p.given((d + more + 3) * u < 1)
    p.show(bounds.square_error(d, u) <= bounds.square_error(d + more, u))
    p.show((1 + bounds.square_error(d, u)) * (1 + u) <= 1 + bounds.square_error(d + 1, u))


@lemma()
def separation_orders(p: Statement) -> None:
    """Of two values with relative error e, one that exceeds the other by the factor `separation(e)` is the greater."""
    e, a, b, x, y = p.nonnegative(e="1/10", a=1, b=2, x=1, y=2)
    p.given(e < 1, x >= (1 - e) * a, y <= (1 + e) * b, y > bounds.separation(e) * x)
    p.show(b > a, (a - b) * (1 - e), (1 - e) * ((1 + e) * b - y))
