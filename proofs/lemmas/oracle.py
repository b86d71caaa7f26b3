"""When an audit forgives a miss or a reported distance: for all that a direct evaluation could confuse, at any u.

On paper: the counts of roundings in a direct evaluation. A double beyond a rounded bound is beyond the bound.
Powers above 2, by the binomial theorem.
"""

from typing import Any

from exactann.arithmetic import bounds
from exactann.lemmas import Statement, equal, lemma, within
from exactann.metrics import base
from exactann.oracle import task, tolerance
from proofs.machine import u32


def setting(p: Statement) -> tuple[Any, Any]:
    """A dimension and a unit roundoff that an audit accepts."""
    d, u = p.positive(d=3, u=u32)
    p.given(d >= 1, d <= task.MAX_DIMENSION, u <= u32)
    p.have(8 * d * u <= 1)
    return d, u


@lemma()
def allowance_is_exact(p: Statement) -> None:
    """The least that r can be computed as is within `stretch` of the greatest that t can, just when r ≤ factor·t +
    slack. So `allowance` forgives what the bound could confuse, and nothing more."""
    stretch, e, lost, r, t = p.nonnegative(stretch=4, e="1/8", lost=0, r=1, t=1)
    p.given(e < 1)
    factor, slack = tolerance.allowance(stretch, e, lost)
    p.show(equal(stretch * ((1 + e) * t + lost) - ((1 - e) * r - lost), (1 - e) * (factor * t + slack - r)))


@lemma()
def cosine_error_covers(p: Statement) -> None:
    """A cosine takes d roundings in its product, d/2 + 2 for each length and 2 to spare. Subtracting it from 1 leaves
    an error of at most `cosine_error`."""
    d, u = setting(p)
    γ = bounds.gamma(2 * d + 6, u)
    p.show(γ + u * (2 + γ) <= base.cosine_error(d, u))


@lemma()
def distance_error_covers(p: Statement) -> None:
    """A root has its share of the roundings of the power, and one of its own. The true value, rounded up, is within
    2u above the truth. `distance_error` covers them all."""
    share, u = p.nonnegative(share=3), p.positive(u=u32)
    p.given(u <= u32, 2 * share * u <= 1)
    γ, error = bounds.gamma(share, u), tolerance.distance_error(share, u)
    p.show([(1 + γ) * (1 + u) <= 1 + error, (1 - γ) * (1 - u) >= (1 - error) * (1 + 2 * u)])


@lemma(cases=[1, 2], scope="squares")
def reported_distances_decide(p: Statement, power: int) -> None:
    """A distance beyond root_factor·near + root_slack has a power beyond factor·near^power + slack."""
    beyond = p.positive(beyond=1)
    near, root_factor, root_slack = p.nonnegative(near=1, root_factor=1, root_slack=1)
    far = root_factor * near + root_slack + beyond
    p.show(far**power > (root_factor * near) ** power + root_slack**power)


@lemma()
def product_share_covers(p: Statement) -> None:
    """An inner product is off by at most γ(d)·Σ|pq|, and so by `product_error` of it. The audit divides by
    1 − γ(d+6), which makes up for computing that sum in doubles."""
    d, u = setting(p)
    total, computed, γ = p.positive(total=1, computed=1, γ="1/100")
    p.given(within(computed - total, γ * total), γ < 1)
    p.show([base.product_error(d, u) >= bounds.gamma(d, u), total <= computed / (1 - γ)])
