"""Clarkson's walk, the lifting to Ψ: y = |q|², and the certificates that a list is right. The site is the origin.

On paper: what docs/claims.md says under B1 to C9.
"""

from typing import Any

from exactann.clarkson import formulas
from exactann.lemmas import Statement, Vector, equal, lemma, norm2
from exactann.predicates.formulas import alpha, lifted


def margin(q: Vector, y: Any, b: Vector, weight: Any) -> Any:
    """At least 0 where (q, y) is in H(b), or in G(b) at the weight α′."""
    return formulas.slack(formulas.halfspace([b], weight), [q], y)


def have_means(p: Statement, x: Any, a: Any, b: Any) -> None:
    """The step from x² ≤ ab, with a and b not negative, to 2x ≤ a + b."""
    p.have(2 * x <= a + b, (2 * x - a - b) * (2 * x + a + b), (a - b) ** 2)


@lemma()
def walk_descends(p: Statement) -> None:
    """Each move of the strict walk brings it strictly nearer to the query, so it ends."""
    q, s, t = p.vectors(q=(0, 0), s=(3, 0), t=(0, 1))
    step = p.nonnegative(step=1)
    p.lengths(q - t)
    p.given(formulas.gain([q], [s], [t], step) > 0)
    p.show(norm2(q - t) < norm2(q - s))


@lemma()
def two_moves_gain(p: Statement) -> None:
    """(1 + ε/2)² ≥ 1 + ε, so two moves divide the distance by more than 1 + ε."""
    q, s, t, w = p.vectors(q=(0, 0), s=(4, 0), t=(0, 2), w=(1, 0))
    ε = p.positive(ε=1)
    step = formulas.default_step(ε)
    p.lengths(q - w)
    p.given(formulas.gain([q], [s], [t], step) > 0, formulas.gain([q], [t], [w], step) > 0)
    p.show(formulas.squared_ratio(step) >= 1 + ε)
    p.show(norm2(q - s) > (1 + ε) ** 2 * norm2(q - w))


@lemma()
def alpha_range(p: Statement) -> None:
    """0 < α′ < α < 1, and α is less than 2ε, by at most 3ε²."""
    ε = p.positive(ε=1)
    α, αʹ = alpha(ε), alpha(formulas.default_step(ε))
    p.show([αʹ > 0, αʹ < α, α < 1, α < 2 * ε, α >= 2 * ε - 3 * ε**2])


@lemma()
def lifting_is_exact(p: Statement) -> None:
    """With s moved to the origin and α = 1 − 1/(1+ε)², the lifted query is in H(b) just when b does not beat s by
    more than 1 + ε."""
    q, s, b = p.vectors(q=(1, 2), s=(1, 0), b=(0, 3))
    ε = p.nonnegative(ε=1)
    y, lead = norm2(q - s), (1 + ε) ** 2 * norm2(q - b) - norm2(q - s)
    p.show(equal((1 + ε) ** 2 * margin(q - s, y, b - s, alpha(ε)), lead))
    p.show(equal((1 + ε) ** 2 * lifted([q - s], y, [b - s], alpha(ε)), lead))
    p.show(equal(formulas.gain([q], [s], [b], ε), -lead))


@lemma()
def stuck_is_near(p: Statement) -> None:
    """A site at which the lifted query is in H(b) is within 1 + ε of b's distance."""
    q, b = p.vectors(q=(1, 0), b=(3, 0))
    ε, here, there = p.nonnegative(ε=1, here=1, there=2)
    p.given(equal(here**2, norm2(q)), equal(there**2, norm2(q - b)), margin(q, norm2(q), b, alpha(ε)) >= 0)
    p.show(here <= (1 + ε) * there, (here - (1 + ε) * there) * (here + (1 + ε) * there))


@lemma()
def apollonius_ball(p: Statement) -> None:
    """On Ψ, H(b) fails just inside the ball of centre b/α and squared radius |b|²(1−α)/α²."""
    q, b = p.vectors(q=(1, 0), b=(3, 1))
    α = p.positive(α="3/4")
    (centre,), square = formulas.apollonius([b], α)
    p.show(equal(margin(q, norm2(q), b, α), α * (norm2(q - centre) - square)))


@lemma()
def origin_is_in_h(p: Statement) -> None:
    """The origin is in every H(b), and strictly if b ≠ s."""
    b, ε = p.vectors(b=(3, 1)), p.positive(ε=1)
    p.show(equal(margin(b * 0, 0, b, alpha(ε)), norm2(b)))


@lemma()
def tangent_holds(p: Statement) -> None:
    """Every tangent row holds on and above Ψ, so adding one loses no query."""
    q, z = p.vectors(q=(1, 0), z=(3, 1))
    y = p.real(y=1)
    p.lengths(q - z)
    p.given(y >= norm2(q))
    p.show(formulas.slack(formulas.tangent([z]), [q], y) >= 0)


@lemma()
def multipliers_prove(p: Statement) -> None:
    """Let Λ = Σλ, T = Σλ|t|² and v = Σλt. If μ = α − α′Λ and ν = |b|² − T are not negative and |b − v|² ≤ μν, then a
    point on or above Ψ that meets the λ-weighted sum of the G(t) is in H(b). The list may have any length."""
    q, b, v = p.vectors(q=(1, 0), b=(2, 0), v=(1, 0))
    α, αʹ, Λ, T, y = p.real(α="3/4", αʹ="1/4", Λ=1, T=2, y=1)
    μ, ν = p.nonnegative(μ="1/2", ν=2)
    p.given(equal(μ, α - αʹ * Λ), equal(ν, norm2(b) - T), norm2(b - v) <= μ * ν)
    p.given(y >= norm2(q), αʹ * Λ * y - 2 * (q * v) + T >= 0)
    p.cauchy_schwarz(q, b - v)
    have_means(p, q * (b - v), μ * norm2(q), ν)
    p.show(margin(q, y, b, α) >= 0)


@lemma(cases=[1, 2, 3])
def multiplier_terms_are_those(p: Statement, count: int) -> None:
    """`multiplier_terms` computes that μ, ν and μν − |b − v|². Shown for lists of 1, 2 and 3 sites."""
    q, b, *kept = p.vectors(q=(1, 0), b=(2, 0), **{f"t{i}": (1, i) for i in range(count)})
    α, αʹ, y, *λ = p.real(α=1, αʹ=1, y=1, **{f"λ{i}": 1 for i in range(count)})
    μ, ν, spare = formulas.multiplier_terms([b], [[t] for t in kept], λ, α, αʹ)
    rest = b - sum(t * weight for t, weight in zip(kept, λ, strict=True))
    weighted = sum(weight * margin(q, y, t, αʹ) for t, weight in zip(kept, λ, strict=True))
    p.show([equal(margin(q, y, b, α), weighted + μ * y - 2 * (q * rest) + ν), equal(spare, μ * ν - norm2(rest))])


@lemma()
def cap_is_safe(p: Statement) -> None:
    """From `cap_height` up, all that is on or above Ψ is in every H(b)."""
    q, b = p.vectors(q=(1, 0), b=(1, 0))
    α, farthest, y = p.positive(α="1/2", farthest=1, y=16)
    p.given(norm2(b) <= farthest, y >= norm2(q), y >= formulas.cap_height(farthest, α))
    p.lengths(q * α - b * 2)
    p.show(margin(q, y, b, α) >= 0)


@lemma()
def vertex_test_is_a_query(p: Statement) -> None:
    """(q, y) is in H(b) just when |q − b|² ≥ `vertex_square`, which does not depend on b. So q's nearest site
    decides."""
    q, b = p.vectors(q=(1, 0), b=(3, 1))
    α, y = p.real(α="3/4", y=1)
    p.show(equal(margin(q, y, b, α), norm2(q - b) - formulas.vertex_square([q], y, α)))


@lemma()
def hull_stays_in_h(p: Statement) -> None:
    """If two vertices are in H(b), so is each point between them."""
    v, w, b = p.vectors(v=(1, 0), w=(0, 1), b=(3, 1))
    α, y, z = p.real(α="3/4", y=1, z=1)
    s, t = p.nonnegative(s="1/2", t="1/2")
    p.given(equal(s + t, 1), margin(v, y, b, α) >= 0, margin(w, z, b, α) >= 0)
    p.show(margin(v * s + w * t, s * y + t * z, b, α) >= 0)


@lemma()
def boundary_test_is_a_projection(p: Statement) -> None:
    """On the boundary of H(b), G(t) is the half-space `boundary_row`, and the points on or above Ψ are those of the
    closed Apollonius ball."""
    q, b, t = p.vectors(q=(1, 0), b=(3, 1), t=(0, 1))
    α, αʹ = p.positive(α="3/4", αʹ="5/9")
    y = formulas.boundary_height([q], [b], α)
    ((normal,), bound), ((centre,), square) = formulas.boundary_row([t], [b], α, αʹ), formulas.apollonius([b], α)
    p.show([equal(margin(q, y, b, α), 0), equal(margin(q, y, t, αʹ), 2 * (bound - normal * q))])
    p.show(equal(y - norm2(q), square - norm2(q - centre)))


@lemma()
def greedy_violation_drops(p: Statement) -> None:
    """At step 0, a point above Ψ that is in G(t) and not in H(b) stays so when it drops to Ψ."""
    q, b, t = p.vectors(q=(2, 0), b=(2, 0), t=(0, 1))
    ε, y = p.nonnegative(ε=1, y=5)
    p.given(y >= norm2(q), margin(q, y, t, alpha(ε * 0)) >= 0, margin(q, y, b, alpha(ε)) < 0)
    p.show([margin(q, norm2(q), t, alpha(ε * 0)) >= 0, margin(q, norm2(q), b, alpha(ε)) < 0])
