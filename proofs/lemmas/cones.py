"""Chan's cones, planes and Z-orders in exact arithmetic. The query is the origin, and `sine2` is δ².

On paper: what docs/claims.md says under A1 to A13.
"""

from typing import Any

from exactann.chan import formulas
from exactann.lemmas import Statement, Vector, equal, lemma, norm2
from exactann.predicates.formulas import cone_margin, dot


def across2(v: Vector, axis: Vector) -> Any:
    """The squared distance from v to a unit axis."""
    return norm2(v - axis * (v * axis))


def in_cone(v: Vector, axis: Vector, sine2: Any) -> Any:
    return cone_margin([v], [v * 0], [axis], sine2) >= 0


@lemma()
def narrow_cone(p: Statement) -> None:
    """In a cone whose half-angle has a cosine of at least 1/(1+ε), the lowest site is within 1 + ε of any other."""
    s, t, axis = p.vectors(s=(1, 1), t=(0, 2), axis=(0, 1))
    ε, sine2 = p.positive(ε=1, sine2="3/4")
    p.given(equal(norm2(axis), 1), in_cone(s, axis, sine2), (1 - sine2) * (1 + ε) ** 2 >= 1)
    p.given(s * axis >= 0, s * axis <= t * axis)
    p.cauchy_schwarz(t, axis)
    p.have((s * axis) ** 2 <= norm2(t), (t * axis - s * axis) * (t * axis + s * axis))
    p.have((1 - sine2) * norm2(s) <= norm2(t))
    p.show(norm2(s) <= (1 + ε) ** 2 * norm2(t))


@lemma()
def cylinder_holds_the_site(p: Statement) -> None:
    """A site in the cone, and no farther than the hint r, is within δr of the axis."""
    site, axis = p.vectors(site=(1, 4), axis=(0, 1))
    sine2, r = p.positive(sine2="1/16", r=5)
    p.given(equal(norm2(axis), 1), in_cone(site, axis, sine2), norm2(site) <= r**2)
    p.show(across2(site, axis) <= sine2 * r**2)


@lemma()
def error_chain(p: Statement) -> None:
    """If s is no farther than the site along the axis, within 2δr across it, and r is at most twice the site's
    distance, then |s|² ≤ (1 + 16δ²)·|site|²."""
    s, site, axis = p.vectors(s=("3/4", 1), site=(0, 1), axis=(0, 1))
    sine2, r = p.positive(sine2="9/256", r=2)
    p.given(equal(norm2(axis), 1), (s * axis) ** 2 <= (site * axis) ** 2)
    p.given(across2(s, axis) <= sine2 * (formulas.RANGE_FACTOR * r) ** 2, r**2 <= formulas.HINT_FACTOR**2 * norm2(site))
    p.cauchy_schwarz(site, axis)
    p.show(norm2(s) <= formulas.cylinder_stretch2(sine2) * norm2(site))


@lemma()
def widest_cone(p: Statement) -> None:
    """1 + 16δ² ≤ (1+ε)² just when δ² ≤ `widest_sine2` = (2ε + ε²)/16. The slides' ε/16 is less than half of that."""
    ε, sine2 = p.positive(ε=1, sine2=1)
    widest = formulas.widest_sine2(ε)
    p.show(equal((1 + ε) ** 2 - formulas.cylinder_stretch2(sine2), 16 * (widest - sine2)))
    p.show(ε / 16 < widest / 2)


@lemma()
def cones_cover(p: Statement) -> None:
    """Scale v so that its largest entry is m, and round the other d − 1 to a cell's centre c, each by at most 1. If
    `covering_margin` is not negative, v is in the cone about c."""
    v, c = p.vectors(v=(1, 4), c=(1, 4))
    m, sine2, d = p.positive(m=4, sine2="1/16", d=2)
    p.given(norm2(v) >= m**2, norm2(v - c) <= d - 1, formulas.covering_margin(m, sine2, d) >= 0)
    p.have(norm2(v - c) <= sine2 * norm2(v))
    p.show(in_cone(v, c, sine2), (norm2(c) - v * c) ** 2)


@lemma()
def frame_step(p: Statement) -> None:
    """Let a be the first k entries of the axis, and x the next. The k-th frame vector is orthogonal to the axis and to
    every earlier frame vector, and is not 0 unless a is."""
    a, earlier = p.vectors(a=(1, 2), earlier=(2, -1))
    x = p.real(x=3)
    p.given(equal(earlier * a, 0), norm2(a) > 0)
    (w,) = formulas.frame_vectors([a, x])
    p.show([equal(dot(w, [a, x]), 0), equal(dot(w, [earlier, 0]), 0)])
    p.show(dot(w, w) > 0)


@lemma(cases=[2, 3, 4, 5, 6], scope="d ≤ 6")
def frame_is_orthogonal(p: Statement, d: int) -> None:
    """Entry by entry, `frame_vectors` and the axis are orthogonal in pairs."""
    axis = p.real(**{f"u{i}": 1 for i in range(d)})
    rows = [axis, *formulas.frame_vectors(axis)]
    p.show([equal(dot(rows[i], rows[j]), 0) for i in range(d) for j in range(i)])


@lemma()
def plane_is_near(p: Statement) -> None:
    """Write v = (v′, up). If v′ is in the cone about c, then v is within δ|v| of the plane through c and the last axis.
    The rest of |v|² lies in that plane."""
    v, c = p.vectors(v=(1, 4), c=(0, 2))
    up, sine2 = p.real(up=3), p.positive(sine2="1/16")
    p.given(norm2(c) > 0, in_cone(v, c, sine2))
    inside, outside = (v * c) ** 2 / norm2(c) + up**2, norm2(v - c * (v * c / norm2(c)))
    p.show([equal(inside + outside, norm2(v) + up**2), outside <= sine2 * (norm2(v) + up**2)])


@lemma()
def planes_inequality(p: Statement) -> None:
    """A site that is no farther than the nearest within the plane, and within 2δr across it, is within (1+ε)·D."""
    ε, D, r = p.positive(ε=1, D=1, r=2)
    inside, outside = p.nonnegative(inside=1, outside=3)
    p.given(r**2 <= (formulas.HINT_FACTOR * D) ** 2, inside <= D**2)
    p.given(outside <= formulas.widest_sine2(ε) * (formulas.RANGE_FACTOR * r) ** 2)
    p.show(inside + outside <= (1 + ε) ** 2 * D**2)


@lemma(cases=["near", "far"])
def zorder_factor(p: Statement, case: str) -> None:
    """A neighbour in a shared cell of side w < 2MD is within 2M√d·D. So is every site of the unit cube, if D > 1/M."""
    M, root, D, found = p.positive(M=5, root=2, D=1, found=1)
    p.given(M >= 1, root >= 1)  # √d
    if case == "near":
        w = p.positive(w=8)
        p.given(w < 2 * M * D, found <= w * root)
    else:
        p.given(M * D > 1, found <= D + root)
    p.have(found <= 2 * M * root * D, (M - 1) * (root - 1) * D)
    p.show(
        found**2 <= formulas.zorder_factor2(M, root**2) * D**2, (2 * M * root * D - found) * (2 * M * root * D + found)
    )
