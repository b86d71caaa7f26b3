"""Power series and logarithms in double-doubles, which measure p-norms and arcs; and unit vectors as a cloud.

On paper: the series themselves, and the induction over a tail's terms. What is omitted is at most twice its first term,
since each is under half the one before. |log(1 + z) − z| ≤ z² for |z| ≤ 1/2. Arguments are reduced
by identities, in double-double arithmetic. MPFR rounds correctly.
"""

import math

from exactann.arithmetic import bounds, elementary
from exactann.lemmas import Statement, exact, lemma, within
from exactann.metrics.sphere import MOST_ERROR
from proofs.machine import Double, Machine, u, η


@lemma()
def tail_step(p: Statement) -> None:
    """A step of Horner's rule in doubles gives its new term the error `tail_share(0)`, and each old term that of one
    more degree: a rounding of its error so far, and three of its size."""
    m = Machine(p)
    radius, size, error, weight = p.nonnegative(radius=1, size=1, error=0, weight=1)
    x, high, truth, tail, c, double = p.real(x=1, high=1, truth=1, tail=1, c=1, double=1)
    p.given(within(high, radius), within(x - high, 2 * u * radius), within(truth, size), within(tail - truth, error))
    p.given(within(c, weight), within(double - c, u * weight))
    p.have_product(tail - truth, error, high, radius)
    p.have_product(truth, size, x - high, 2 * u * radius)
    step = m.fma(Double(m, tail, size + error), Double(m, high, radius), Double(m, double, (1 + u) * weight)).value
    bound = radius * ((1 + u) * error + 3 * u * size) + elementary.tail_share(0, u) * weight + η
    p.show(within(step - (truth * x + c), bound))


@lemma()
def tail_share_grows(p: Statement) -> None:
    """`tail_share` grows by that much with each degree."""
    j = p.nonnegative(j=1)
    p.given(j <= 1000)
    p.show((1 + u) * elementary.tail_share(j, u) + 3 * u <= elementary.tail_share(j + 1, u))


@lemma()
def log_remainder_covers(p: Statement) -> None:
    """Where `log_remainder` is finite, |z| ≤ 1/2 and it is at least z²."""
    m = Machine(p)
    z, wide = m.wide("z", 2.0**-50, 0, 2.0**-90)
    remainder = m.run(elementary.log_remainder, wide)
    m.assume(remainder is not math.inf)
    bound = (1 + 3 * u) * m.results[0].value
    p.have(within(z, bound))
    p.have_product(z, bound, z, bound)
    p.show([within(2 * z, 1), z**2 <= remainder.value])


@lemma()
def unit_vectors_are_near(p: Statement) -> None:
    """A unit vector is within 2u of its high parts, as a cloud must be. The absolute error of a radius's chord is
    within the tenth of `input_error_at` that is spare."""
    m = Machine(p)
    length, miss, total = p.nonnegative(length=1, miss=0, total=1)
    p.given(miss <= u * length + 2 * exact(MOST_ERROR), length >= 1 - miss, 2 * total >= length)
    p.show(miss <= 2 * u * length)
    p.show(2 * exact(MOST_ERROR) <= m.run(bounds.input_error_at, [m.load(total)]).value / 10)
