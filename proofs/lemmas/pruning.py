"""When a frame's high parts stand for its points, and when a tree may drop a site or a box, or count a box whole.

A box's computed square is that of its nearest point.

On paper: coordinates that go through `widen` are rounded from rationals. The triangle inequality. A box or a cut is
no farther than its sites, and a corner no nearer.
"""

import math
from typing import Any

from exactann.arithmetic import bounds, double_double
from exactann.lemmas import Statement, equal, exact, lemma, within
from proofs.lemmas.rounding import MAX_AXES, axes
from proofs.machine import Machine, u, η

UNDERFLOWS = 2**84 * MAX_AXES * η  # those of a square, with much to spare
FLOOR = exact(bounds.FLOOR)


def is_ample(slack: Any, e: Any) -> tuple[Any, ...]:
    """The slack separates squares of relative error e, with 26 roundings to spare."""
    return 2 * e <= 1, slack * (1 - e) * (1 - 26 * u) >= 1 + e


def computed_squares(p: Statement) -> tuple[Any, ...]:
    """Two distances between high parts, and their computed squares, which err towards the wrong order."""
    e, slack, A, B, near, far = p.nonnegative(e=0, slack=2, A=1, B=9, near=1, far=81)
    p.given(is_ample(slack, e), near >= (1 - e) * A**2 - UNDERFLOWS, far <= (1 + e) * B**2 + UNDERFLOWS)
    p.have(slack >= 1)
    return e, slack, A, B, near, far


@lemma()
def pruning_slack_is_ample(p: Statement) -> None:
    """`pruning_slack(d)` separates squares that are off by `square_error(d)`, with 26 roundings to spare."""
    d = axes(p)
    p.show(is_ample(bounds.separation(bounds.pruning_error(d, u)), bounds.square_error(d, u)))
    p.show(exact(bounds.pruning_slack(3)) >= exact(bounds.separation(bounds.pruning_error(3))))


@lemma()
def high_parts_are_near(p: Statement) -> None:
    """A coordinate that a frame keeps in floats is within 2u·|high| + 2η of its high part."""
    m = Machine(p)
    x, moved = m.wide("x", 1, 2.0**-60, 2.0**-100)
    m.assume(m.run(double_double.usable_error, moved) is not math.inf)
    p.show(within(x - moved[0].value, 2 * u * moved[0].size + 2 * η))


@lemma()
def input_error_covers_high_parts(p: Statement) -> None:
    """High parts misplace a distance by at most 2u of it, plus nine tenths of `input_error_at(q)`."""
    m, d = Machine(p), axes(p)
    site, query, between, total, miss = p.nonnegative(site=2, query=1, between=1, total=1, miss=0)
    p.given(site <= query + between, miss <= 2 * u * (site + query) + 4 * d * η)  # the triangle inequality
    p.given(total >= (1 - exact(bounds.gamma(MAX_AXES))) * query)  # the computed Σ|qᵢ|, since |q| ≤ Σ|qᵢ|
    p.show(miss <= 2 * u * between + m.run(bounds.input_error_at, [m.load(total)]).value * 9 / 10)


@lemma(cases=["exact", "blurred"])
def threshold_is_safe(p: Statement, clouds: str) -> None:
    """A site whose computed square is beyond another's `pruning_threshold` is truly farther. So is one past a ball."""
    m = Machine(p)
    e, slack, A, B, near, far = computed_squares(p)
    blur = p.nonnegative(blur=1) if clouds == "blurred" else 0
    a, b = p.nonnegative(a=1, b=9)
    p.given(a <= (1 + 2 * u) * A + blur + η, b >= (1 - 2 * u) * B - blur - η)  # the zoomed blur may underflow
    p.given(far > m.run(bounds.pruning_threshold, m.load(near), m.load(blur), m.load(slack)).value)

    start, padded = A + 2 * η, m.results[0].value
    p.have((1 - e) * start**2 + FLOOR / 2 <= (1 + 3 * u) * padded, (1 - e) * (u * A - 2 * η) ** 2)
    if clouds == "blurred":
        root, padded = (1 + 3 * u) * m.results[1].value, m.results[3].value
        distance = (1 + 5 * u) * m.results[2].value
        p.have((1 - e) * start**2 + FLOOR / 2 <= root**2)
        p.have((1 - e) * start <= root, ((1 - e) * start - root) * ((1 - e) * start + root), e * (1 - e) * start**2)
        p.have((root + 2 * blur) ** 2 <= distance**2, (distance - root - 2 * blur) * (distance + root + 2 * blur))
    most, least = start + 2 * blur, (1 - 5 * u) * B
    p.have((1 - e) * most**2 + FLOOR / 4 <= (1 + 12 * u) * padded)
    p.have(far > slack * (1 - e) * (1 - 14 * u) * most**2 + UNDERFLOWS)
    p.have((1 + e) * (1 - 11 * u) * B**2 > (1 + e) * most**2, most**2 * (slack * (1 - e) * (1 - 26 * u) - 1 - e))
    p.have(least**2 > most**2)
    p.have(least > most, (most - least) * (most + least))
    p.show(b > a)


@lemma()
def eps_factor_is_safe(p: Statement) -> None:
    """The computed square of a site, times `eps_factor`, passes for that of a site 1 + ε times nearer.

    So by `threshold_is_safe`, a box beyond its reach holds no site that is nearer by more than that factor."""
    m = Machine(p)
    e, A, near, nearer = p.nonnegative(e=0, A=2, near=4, nearer=1)
    ε, factor = p.positive(ε=1, factor="1/2")
    p.given(2 * e <= 1, near >= (1 - e) * A**2 - UNDERFLOWS / 2, equal(nearer * (1 + ε), A))
    p.given(factor >= bounds.eps_factor(ε, u), factor <= 1)
    share = (1 - u) * factor
    p.have(share * (1 + ε) ** 2 >= 1)
    p.have(equal(nearer**2 * (1 + ε) ** 2, A**2))
    p.have(share * A**2 >= nearer**2, nearer**2 * (share * (1 + ε) ** 2 - 1))
    p.have(share * near >= (1 - e) * nearer**2 - UNDERFLOWS / 2, (1 - e) * (share * A**2 - nearer**2))
    p.show((m.load(near) * m.load(factor)).value >= (1 - e) * nearer**2 - UNDERFLOWS)


@lemma()
def scaling_keeps_overflow_far(p: Statement) -> None:
    """Where a query zooms, its answers lie within a distance that is less than any difference that overflows."""
    d, span = axes(p), p.nonnegative(span=1)
    p.given(span <= exact(bounds.WIDEST))
    p.show(d * span**2 < 4**1023)
