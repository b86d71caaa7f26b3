"""Clarkson's bound on a list's size: which heights matter, how they are sliced, and why a slice's list is right.

On paper: Dudley's construction, which docs/claims.md gives under D1 to D9.
"""

from typing import Any

from exactann.clarkson import formulas
from exactann.lemmas import Statement, equal, exact, lemma, norm2
from exactann.predicates.formulas import alpha
from proofs.lemmas.lifting import margin


def weights(ε: Any) -> tuple[Any, Any]:
    return alpha(ε), alpha(formulas.default_step(ε))


@lemma(cases=["below", "above"])
def site_matters_between(p: Statement, side: str) -> None:
    """Outside the open interval of heights `matters_between`, all that is on or above Ψ is in H(b)."""
    ε, length, root = p.positive(ε=1, length=3, root=2 if side == "below" else 6)
    q, b = p.vectors(q=(1, 0), b=(3, 0))
    p.given(equal(norm2(b), length**2), norm2(q) <= root**2)
    low, high = formulas.matters_between(length**2, ε)
    p.given(root**2 <= low if side == "below" else root**2 >= high)
    p.cauchy_schwarz(q, b)
    p.have_roots(q * b, root * length)
    first, second = (2 + ε) * root - (1 + ε) * length, ε * root - (1 + ε) * length
    if side == "below":
        p.have_roots((2 + ε) * root, (1 + ε) * length)
        first, second = -first, -second
    else:
        p.have_roots((1 + ε) * length, ε * root)
    p.show(margin(q, root**2, b, alpha(ε)) >= 0, first * second)


@lemma()
def slices_span_what_matters(p: Statement) -> None:
    """Every site's interval lies between `first_height` and `cap_height`, whose ratio is 16ρ²/α²."""
    ε, nearest, square, farthest = p.positive(ε=1, nearest=1, square=2, farthest=3)
    p.given(nearest <= square, square <= farthest)
    low, high = formulas.matters_between(square, ε)
    p.show([formulas.first_height(nearest) < low, high < formulas.cap_height(farthest, alpha(ε))])
    p.show(equal(formulas.slice_span(nearest, farthest, alpha(ε)), 16 * farthest / nearest / alpha(ε) ** 2))


@lemma()
def slice_count(p: Statement) -> None:
    """A slice that starts at `first_height` times λᵏ is needed only if λᵏ < `slice_span`. For ε ≤ 1 the ratio λ is at
    least 47/40, so the slices number O(log(ρ/α))."""
    ε, nearest, farthest, power = p.positive(ε=1, nearest=1, farthest=3, power=2)
    p.given(ε <= 1, formulas.first_height(nearest) * power < formulas.matters_between(farthest, ε)[1])
    p.show(power < formulas.slice_span(nearest, farthest, alpha(ε)))
    p.show(40 * formulas.slice_ratio(*weights(ε)) >= 47)


@lemma()
def slice_has_a_gap(p: Statement) -> None:
    """For every ε > 0, `slice_ratio` lies between 1 and 3/2 and leaves a gap g, with 0 < g < y₁/4."""
    ε, bottom = p.positive(ε=1, bottom=1)
    λ = formulas.slice_ratio(*weights(ε))
    gap = formulas.slice_gap(bottom, λ * bottom, *weights(ε))
    p.show([λ > 1, 2 * λ < 3, gap > 0, 4 * gap < λ * bottom])


@lemma()
def three_halves_needs_small_eps(p: Statement) -> None:
    """At the ratio 3/2 the gap is a positive multiple of 4 − 3ε − 6ε² − ε³, so it exists only for ε < 0.5843."""
    ε, bottom = p.positive(ε="1/2", bottom=1)
    factor = bottom * ε / (2 * (1 + ε) ** 2 * (2 + ε) ** 2)
    p.show(equal(formulas.slice_gap(bottom, 3 * bottom / 2, *weights(ε)), factor * (4 - 3 * ε - 6 * ε**2 - ε**3)))
    p.show(formulas.slice_gap(1, exact("3/2"), *weights(exact("0.5843"))) < 0)


@lemma()
def slice_cells_are_few(p: Statement) -> None:
    """For ε ≤ 1 the gap is at least ε·y₁/13. So with R² ≤ 2y₁, `cells_squared` is at most 208(d−1)/ε, and a slice keeps
    O(ε^(−(d−1)/2)) sites."""
    ε, top, R, d, g = p.positive(ε=1, top=1, R=1, d=2, g="35/423")
    p.given(ε <= 1, d >= 1, 2 * top >= R**2)
    gap = formulas.slice_gap(top / formulas.slice_ratio(*weights(ε)), top, *weights(ε))
    p.show(13 * gap >= ε * top)
    p.given(13 * g >= ε * top)
    p.have(ε * R**2 <= 26 * g)
    p.show(formulas.cells_squared(d, R, g) <= 208 * (d - 1) / ε, (d - 1) * (26 * g - ε * R**2))


@lemma()
def slice_cells_are_fine(p: Statement) -> None:
    """With m² ≥ `cells_squared`, each point of the cube's surface is within σ of a cell's centre, where σ² ≤ g/2."""
    d, R, g, m = p.positive(d=2, R=1, g="1/8", m=8)
    p.given(m**2 >= formulas.cells_squared(d, R, g))
    p.show((d - 1) * (2 * R / m) ** 2 <= g / 2)


@lemma()
def dudley_step(p: Statement) -> None:
    """Let q = z + h·n stand at height h over the body, x = z + τ·n be on the cube, and a centre within σ of x project
    to z − a, with normal τ·n − c. If q is behind that supporting plane, then h ≤ g/(4R)."""
    n, a, c = p.vectors(n=(1, 0), a=(0, 0), c=(0, 0))
    R, g, σ, τ = p.positive(R=1, g="1/8", σ="1/4", τ=1)
    h = p.nonnegative(h=0)
    p.given(equal(norm2(n), 1), τ >= R, σ**2 <= g / 2, g < R**2 / 4, norm2(a + c) <= σ**2)
    p.given(a * n >= 0, a * (n * τ - c) <= 0)  # each projection is the body's nearest point
    p.given((a + n * h) * (n * τ - c) <= 0)
    p.lengths(a - c, c - n * σ)
    p.have(a * c >= 0)
    p.have(a * c <= σ**2 / 4)
    p.have(n * c <= σ)
    p.have_roots(σ, R / 2)
    p.have(h * (τ - σ) <= g / 8)
    p.show(h <= g / (4 * R))


@lemma()
def slice_list_is_right(p: Statement) -> None:
    """A query within g/(4R) of the body at the slice's top is in H(b) throughout the slice, for each b that matters."""
    z, step, b = p.vectors(z=(0, 0), step=(0, 0), b=(1, 0))
    α, αʹ, bottom, top, y, R, g = p.positive(α="3/4", αʹ="1/2", bottom=1, top=1, y=1, R=1, g="1/4")
    p.given(equal(g, formulas.slice_gap(bottom, top, α, αʹ)), y >= bottom, margin(z, top, b, αʹ) >= 0)
    p.given(norm2(step) <= (g / (4 * R)) ** 2, norm2(b) <= 4 * R**2)
    p.lengths(step * 8 * R**2 - b * g)
    p.have(2 * (step * b) <= g, (2 * (step * b) - g) * g * R**2)
    p.show(margin(z + step, y, b, α) >= 0)


@lemma()
def slice_sites_are_near(p: Statement) -> None:
    """A site that matters in a slice whose top is at most R² has |b| < 2R."""
    ε, square, R = p.positive(ε=1, square=1, R=1)
    p.given(formulas.matters_between(square, ε)[0] < R**2)
    p.show(square < 4 * R**2)
