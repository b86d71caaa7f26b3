"""When an audit forgives a miss or a reported distance: for all that a direct evaluation could confuse, at any u.

On paper: the counts of roundings in a direct evaluation. A double beyond a rounded bound is beyond the bound.
"""

from typing import Any

from exactann.arithmetic import bounds
from exactann.lemmas import Statement, equal, lemma, within
from exactann.oracle import precision
from proofs.machine import u32


def setting(p: Statement) -> tuple[Any, Any]:
    """A dimension and a unit roundoff that an audit accepts."""
    d, u = p.positive(d=3, u=u32)
    p.given(d >= 1, d <= precision.MAX_DIMENSION, u <= u32)
    p.have(8 * d * u <= 1)
    return d, u


@lemma()
def allowance_is_exact(p: Statement) -> None:
    """The least square that r can be computed as is within (1+ε)² of the greatest that t can, just when r ≤ factor·t +
    slack. So `square_allowance` forgives what the bound could confuse, and nothing more."""
    d, u = setting(p)
    ε, η, r, t = p.nonnegative(ε=1, η=0, r=1, t=1)
    e, lost = bounds.square_error(d, u), d * η * (1 + bounds.square_error(d, u))
    factor, slack = precision.square_allowance(d, ε, u, η)
    p.show(e < 1)
    p.show(equal((1 + ε) ** 2 * ((1 + e) * t + lost) - ((1 - e) * r - lost), (1 - e) * (factor * t + slack - r)))


@lemma()
def cosine_allowance_is_exact(p: Statement) -> None:
    """The same holds of `cosine_allowance`, for values of 1 − cos that are off by `cosine_error`."""
    d, u = setting(p)
    ε, r, t = p.nonnegative(ε=1, r=1, t=1)
    e, (factor, slack) = precision.cosine_error(d, u), precision.cosine_allowance(d, ε, u)
    p.show(equal((1 + ε) * (t + e) - (r - e), factor * t + slack - r))


@lemma()
def cosine_error_covers(p: Statement) -> None:
    """A cosine takes d roundings in its product, d/2 + 2 for each length and 2 to spare. Subtracting it from 1 leaves
    an error of at most `cosine_error`."""
    d, u = setting(p)
    γ = bounds.gamma(2 * d + 6, u)
    p.show(γ + u * (2 + γ) <= precision.cosine_error(d, u))


@lemma()
def distance_error_covers(p: Statement) -> None:
    """A root has half the d + 2 roundings of its square, and one of its own. The true distance, rounded up, is within
    2u above the truth. `distance_error` covers them all."""
    d, u = setting(p)
    γ, error = bounds.gamma((d + 2) / 2, u), precision.distance_error(d, u)
    p.show([(1 + γ) * (1 + u) <= 1 + error, (1 - γ) * (1 - u) >= (1 - error) * (1 + 2 * u)])


@lemma()
def reported_distances_decide(p: Statement) -> None:
    """A distance beyond √factor·near + √slack has a square beyond factor·near² + slack."""
    far, near, root_factor, root_slack = p.nonnegative(far=3, near=1, root_factor=1, root_slack=1)
    most = root_factor * near + root_slack
    p.given(far > most)
    p.show(far**2 > root_factor**2 * near**2 + root_slack**2, (far - most) * (far + most))


@lemma()
def product_share_covers(p: Statement) -> None:
    """An inner product is off by at most γ(d)·Σ|pq|, and so by `product_error` of it. The audit divides by
    1 − γ(d+6), which makes up for computing that sum in doubles."""
    d, u = setting(p)
    total, computed, γ = p.positive(total=1, computed=1, γ="1/100")
    p.given(within(computed - total, γ * total), γ < 1)
    p.show([precision.product_error(d, u) >= bounds.gamma(d, u), total <= computed / (1 - γ)])
