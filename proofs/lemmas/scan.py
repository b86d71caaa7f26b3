"""When the blocked scan drops a site: by a score from 16-bit integers, and then by an interval in doubles.

A site x and a query y have radii r ≥ |x| and ρ ≥ |y|. With s = 1/2ρ, the key is s|x|² − ⟨x, y⟩/ρ. Under Manhattan
and Chebyshev distance, the key is the distance in steps of one grid.

On paper: padding makes a row's blur at most one float32 rounding of its radius. The count of roundings in a score's
two terms; a test holds real scores to the bracket. A score above a rounded bar is above the bar. Small integers sum
exactly. Rows with no axis in common are orthogonal. Lengths past 2¹⁰⁰⁰ get no upper bound. Clamping to an
interval lengthens no gap. The doubles on either side of a rounded result enclose it.
"""

import math
from typing import Any

from exactann.arithmetic import bounds
from exactann.lemmas import Statement, exact, lemma, norm2, within
from exactann.search.scan import forms, grids
from proofs.lemmas.rounding import MAX_AXES, axes
from proofs.machine import Machine, u, u32, η

FLUSH = exact(2.0**-126)  # the most that a float32 loses if subnormals are flushed to zero


@lemma()
def moved_vectors(p: Statement) -> None:
    """If two vectors each move by at most the share a of their radii, their product moves by at most (2a + a²)·rρ."""
    x, y, dx, dy = p.vectors(x=(1, 0), y=(0, 1), dx=(0, 0), dy=(0, 0))
    r, ρ, a = p.positive(r=1, ρ=1, a="1/100")
    p.given(norm2(x) <= r**2, norm2(y) <= ρ**2, norm2(dx) <= (a * r) ** 2, norm2(dy) <= (a * ρ) ** 2)
    for v, length, w, other in ((x, r, dy, a * ρ), (dx, a * r, y, ρ), (dx, a * r, dy, a * ρ)):
        p.cauchy_schwarz(v, w)
        p.have((v * w) ** 2 <= (length * other) ** 2, (length**2 - norm2(v)) * norm2(w))
        p.have_roots(v * w, length * other)
        p.have_roots(-(v * w), length * other)
    p.show(within((x + dx) * (y + dy) - x * y, (2 * a + a**2) * r * ρ))


def grid_root(p: Statement) -> Any:
    """A bound on √d, for as many axes as the grid takes."""
    root = p.positive(root=2)
    p.given(root <= math.isqrt(grids.MOST_AXES) + 1)
    return root


@lemma()
def the_grid_is_near(p: Statement) -> None:
    """Let a vector's computed length fall short by 2d + 16 roundings of a double. Its radius still holds it. Blur, 4
    such roundings and half a step on each axis move it by at most `grid_error` of that radius."""
    d, root = axes(p, grids.MOST_AXES), grid_root(p)
    truth, length, r, snap = p.nonnegative(truth=1, length=1, r=2, snap=0)
    p.given(length >= (1 - (2 * d + 16) * u) * truth, r >= exact(grids.OUTWARD) * length)
    p.given(d <= root**2, snap**2 <= d * (r / grids.STEPS / 2) ** 2)
    p.have(d * truth <= grids.MOST_AXES * truth)
    p.have(snap**2 <= (root * r / grids.STEPS / 2) ** 2, (root**2 - d) * r**2)
    p.have_roots(snap, root * r / grids.STEPS / 2)
    p.show([truth <= r, snap + (u32 + 4 * u) * r <= grids.grid_error(root, u32) * r])


@lemma()
def scores_stay_in_range(p: Statement) -> None:
    """An entry fits 16 bits, and a product with its bias 32. Between the least and the greatest radius no score
    overflows float32, and flushing every subnormal moves it by less than one rounding of r."""
    root, (r, s) = grid_root(p), p.nonnegative(r=1, s=1)
    p.given(r >= exact(grids.LEAST_RADIUS), r <= exact(grids.GREATEST_RADIUS), s <= 1 / exact(grids.LEAST_RADIUS))
    a, β = grids.grid_error(root, u32), grids.cross_margin(root, u32)
    p.show([exact(grids.STEPS) < 2**15, 20 * β <= 1, ((1 + a) ** 2 + β) * grids.STEPS**2 + 1 < 2**31])
    p.have(r**2 <= exact(grids.GREATEST_RADIUS) * r)
    p.show([2 * (s * r**2 + 2 * r) < 2**127, r / grids.STEPS**2 >= FLUSH, FLUSH * (3 + r**2 + s) <= u32 * r])


@lemma()
def score_brackets_the_key(p: Statement) -> None:
    """Write S = sr². Let the grid's product stray as `moved_vectors` allows, the square term by 7 roundings, and the
    product term by 5. Then score ≤ key ≤ score + 2(λS + βr), with a rounding to spare on each side."""
    root, λ = grid_root(p), grids.square_margin(u32)
    a, least = grids.grid_error(root, u32), grids.cross_margin(root, u32)
    S, r, β = p.nonnegative(S=1, r=1, β=least)
    square, cross, product = p.real(square=1, cross=0, product=0)
    first, second = p.real(first=1 - λ, second=least)
    score = p.real(score=first - second)
    p.given(β >= least, within(product - cross, (2 * a + a**2) * r))
    p.given(within(first - (square - λ * S), 7 * u32 * S), within(second - (product + β * r), 5 * u32 * r))
    p.given(within(score - (first - second), 2 * u32 * (S + r) + u32 * r))
    p.have(β * r >= least * r, (β - least) * r)
    key, spare = square - cross, u32 * (S + r)
    p.show([score + spare <= key, key + spare <= score + 2 * (λ * S + β * r)])


@lemma()
def no_score_in_a_ball_is_past_its_threshold(p: Statement) -> None:
    """In units of ρ, let a site be within a ball's computed reach but for a rounding, and the query's distance from
    the centre be at least its computed length less two. Then 2·key/ρ is under `ball_threshold`, with a rounding to
    spare."""
    m = Machine(p)
    reach, length, distance, y = p.nonnegative(reach=1, length="1/2", distance=1, y="1/2")
    p.given(length <= 1, distance <= (1 + u32) * reach, y >= length - 2 * u32)
    threshold = m.run(grids.ball_threshold, m.load(reach), m.load(length))
    p.have(distance**2 <= (1 + u32) ** 2 * reach**2, ((1 + u32) * reach - distance) * ((1 + u32) * reach + distance))
    p.have(length**2 <= 1, (1 - length) * (1 + length))
    p.have(y**2 >= length**2 - 4 * u32, (y - length) ** 2, (y - length + 2 * u32) * length)
    p.show(distance**2 - y**2 + u32 * (1 + reach**2) <= threshold.value)


@lemma()
def gaps_on_the_grid_are_near(p: Statement) -> None:
    """On a `GapGrid`, blur and 4 roundings move a coordinate that is near the grid by under 1/128 of a step. So one
    that is computed a step inside the edge is inside it, and a gap between two entries is off by at most 65/64."""
    x, y, computed_x, computed_y, entry_x, entry_y = p.real(x=1, y=0, cx=1, cy=0, ex=1, ey=0)
    stray = exact(grids.MOST_BLUR) + 4 * u * 2 * grids.EDGE
    p.given(within(computed_x - x, stray), within(computed_y - y, stray), within(computed_x, grids.EDGE - 1))
    p.given(within(2 * (entry_x - computed_x), 1), within(2 * (entry_y - computed_y), 1))
    p.show([within(x, grids.EDGE), within(64 * (entry_x - entry_y - (x - y)), 65), exact(2 * grids.EDGE) < 2**15])


@lemma()
def score_brackets_the_distance(p: Statement) -> None:
    """A sum of such gaps fits 32 bits. Less the slack σ, and rounded to float32, it is a score with
    score ≤ distance ≤ score + 2σ."""
    gaps = axes(p, grids.MOST_GAPS)
    distance, total, σ = p.nonnegative(distance=9, total=9, σ=4)
    score = p.real(score=5)
    p.given(σ >= grids.gap_slack(gaps), σ <= 2 * gaps, total <= 2 * grids.EDGE * gaps)
    p.given(within(64 * (total - distance), 65 * gaps), within(score - (total - σ), u32 * (total + σ)))
    p.show([total < 2**31, score <= distance, distance <= score + 2 * σ])


def finite(m: Machine, interval: tuple[Any, Any]) -> list[Any]:
    """The ends of the fine filter's interval, where it is finite."""
    low, high = interval
    m.assume(high is not math.inf)
    return [low.value, high.value]


@lemma()
def length_error_is_ample(p: Statement) -> None:
    """`length_error(d)` exceeds the error of a square, underflow included, by 11 roundings."""
    d = axes(p)
    p.show([forms.length_error(d, u) >= bounds.square_error(d + 1, u) + 11 * u, 100 * forms.length_error(d, u) <= 1])


@lemma(cases=[1, 2.0**-450, 2.0**510])
def length_interval_holds(p: Statement, size: float) -> None:
    """The fine filter's interval holds the true distance, with a rounding to spare on each side, at each scale."""
    m = Machine(p)
    e, error, L, blur, truth = p.nonnegative(e=0, error="1/200", L=size, blur=0, truth=size)
    p.given(error >= e + 11 * u, 100 * error <= 1, within(truth - L, 2 * u * L + blur * 9 / 10))
    scales = []

    def square(*arguments: Any) -> Any:
        scales.append(scale := exact(arguments[-1]))
        computed = p.nonnegative(**{f"square{len(scales)}": (L * scale) ** 2})
        p.given(within(computed - (L * scale) ** 2, e * (L * scale) ** 2))
        return m.load(computed)

    arguments = None, 0, None, 0, square(1), m.load(error), m.load(blur)
    low, high = finite(m, m.run(forms.length_interval, *arguments, squared_gap=square))
    root, scaled = m.results[len(scales) - 1].value, L * scales[-1]
    most, least = (1 + u) * (1 + e / 2) * scaled, (1 - u) * (1 - 3 * e / 5) * scaled
    p.have([100 * e <= 1, (1 - u) ** 2 * (1 - e) * scaled**2 <= root**2, root**2 <= (1 + u) ** 2 * (1 + e) * scaled**2])
    p.have_roots(root, most)
    p.have(least**2 <= root**2, e * (1 - 100 * e) * L**2)
    p.have_roots(least, root)
    length, _, _, lower, _, _, upper, _ = m.results[-8:]
    longest, shortest = (1 + 3 * u) * (1 + e / 2) * L + η, (1 - 3 * u) * (1 - 3 * e / 5) * L - η
    p.have([shortest <= length.value, length.value <= longest])
    p.have(lower.value + u * lower.size <= (1 - error + 9 * u / 2) * length.value + 2 * η)
    p.have(upper.value >= (1 + error - 3 * u) * length.value - η)
    p.have(lower.value + u * lower.size <= (1 - 3 * u) * L + 3 * η, (1 - error + 9 * u / 2) * (longest - length.value))
    p.have(upper.value >= (1 + 9 * u / 2) * L - 3 * η, (1 + error - 3 * u) * (length.value - shortest))
    p.show([low <= (1 - u) * truth, high >= (1 + u) * truth])


@lemma()
def gap_interval_holds(p: Statement) -> None:
    """So does its interval about a sum of gaps, or the greatest, which has fewer roundings than a square has."""
    m = Machine(p)
    error, L, blur, truth, computed = p.nonnegative(error="1/200", L=1, blur=0, truth=1, computed=1)
    p.given(error >= 11 * u, 100 * error <= 1, within(truth - L, 2 * u * L + blur * 9 / 10))
    p.given(within(computed - L, (error - 11 * u) * computed))
    low, high = finite(m, m.run(forms.widened, m.load(computed), m.load(error), m.load(blur)))
    p.show([low <= truth, high >= truth])


@lemma()
def whole_roots_differ(p: Statement) -> None:
    """The rounded roots of different integers below 2⁵⁰ differ, so such a root can stand for both ends of an
    interval."""
    a, b = p.nonnegative(a=0, b=1)
    p.given(a**2 + 1 <= b**2, b <= 2**25)
    p.show((1 + u) * a < (1 - u) * b, ((1 + u) * a - (1 - u) * b) * ((1 + u) * a + (1 - u) * b))


@lemma()
def product_error_is_ample(p: Statement) -> None:
    """`product_error(d)` covers the error of Σpq and that of the sum of sizes, with 8 roundings more. Times FAINT it
    outweighs the underflow of a query that was scaled up by 1/FAINT."""
    d = axes(p)
    γ, error = bounds.gamma(d, u), forms.product_error(d, u)
    p.show(error * (1 - bounds.gamma(d + 1, u)) >= γ + 8 * u)
    p.show(u**2 * exact(forms.FAINT) >= 4 * η / exact(forms.FAINT))


@lemma()
def product_interval_holds(p: Statement) -> None:
    """The fine filter's interval holds the true −⟨p, q⟩."""
    m = Machine(p)
    γ, error, share, total, size = p.nonnegative(γ=0, error="1/200", share=1, total=1, size=1)
    truth, product, tiny = p.real(truth=1), m.double("product", 1), 2**60 * MAX_AXES * η
    p.given(error * share >= γ + 8 * u, size >= share * total - tiny, 100 * error <= 1)
    p.given(within(product.value - truth, (γ + 5 * u) * total + tiny), product.size <= 2 * total + tiny)
    low, high = finite(m, m.run(forms.product_interval, product, m.load(size), m.load(error), True))
    p.have(error * size >= (γ + 8 * u) * total - tiny)
    p.given(100 * γ <= 1)
    p.show([low <= -truth, -truth <= high])


@lemma()
def unit_vectors_stray_little(p: Statement) -> None:
    """A row that is blurred by 2u and normalised in doubles lies within nine tenths of `direction_error(d)` of the true
    unit vector. Blur turns it by at most 5u; its length is off by half the error of a square and 3 roundings."""
    d = axes(p)
    p.show(5 * u + bounds.gamma(d / 2 + 4, u) <= forms.direction_error(d, u) * 9 / 10)
