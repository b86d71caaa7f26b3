"""Where the BBD-tree, the cones and the Z-orders trust doubles.

At tolerance τ and blur b, a true length L and its computed value ℓ have |ℓ − L| ≤ τL + b.

On paper: rounding is monotone, so a cell's computed squares bracket those of its sites. The count of d + 4 roundings
in a projected coordinate. The shifting argument of claim A13, with each coordinate widened by β. Comparing two
doubles in the Z-order reads their bits and rounds nothing; it is tested against rationals, not proved.
"""

import types
from typing import Any

from exactann.arithmetic import bounds
from exactann.chan import bbd
from exactann.chan import formulas as chan
from exactann.lemmas import Statement, exact, lemma, within
from proofs.lemmas.pruning import UNDERFLOWS
from proofs.lemmas.rounding import axes
from proofs.machine import Machine, u, η


def measured(length: Any, computed: Any, τ: Any, blur: Any) -> tuple[Any, Any]:
    return within(computed - length, τ * length + blur)


@lemma()
def trusted_error_is_small(p: Statement) -> None:
    """If `trusted` passes a square, then the blur and the root of all underflow are together at most τ times its
    root."""
    m = Machine(p)
    τ, blur, length = p.nonnegative(τ="1/128", blur=0, length=1)
    square: Any = m.load(length**2)
    square.clip = lambda *_: square
    numpy = types.SimpleNamespace(sqrt=m.sqrt)
    m.assume(m.run(bbd.trusted, square, m.load(blur), 0, m.load(τ), np=numpy, round_down=lambda x: x))
    p.have_roots(m.results[-2].value, (1 + u) * length)
    p.show([blur + exact(2.0**-451) <= τ * length, exact(2.0**-451) ** 2 >= UNDERFLOWS])


@lemma()
def search_is_within_eps(p: Statement) -> None:
    """For ε ≤ 1, a trusted search that skips a site computed to be beyond best/`search_factor` has `longest`·best ≤
    (1+ε)·D, and that is at least its answer's true distance. At ε = 1 it is therefore a hint."""
    ε, D, best, skipped, answer = p.positive(ε=1, D=1, best=1, skipped=1, answer=1)
    τ = chan.search_tolerance(ε)
    p.given(ε <= 1, measured(D, skipped, τ, τ * best), measured(answer, best, τ, τ * best))
    p.given(skipped * chan.search_factor(ε) >= best)
    p.have(best * (1 - τ * chan.search_factor(ε)) <= (1 + τ) * chan.search_factor(ε) * D)
    p.show([answer <= chan.longest(τ) * best, chan.search_stretch(ε) <= 1 + ε])
    p.show(chan.longest(τ) * best <= chan.search_stretch(ε) * D)
    p.show(chan.longest(τ) * best <= (1 + ε) * D)


@lemma()
def search_eps_factor_is_safe(p: Statement) -> None:
    """A square beyond the rounded product with `search_eps_factor` is beyond best/`search_factor`²."""
    m = Machine(p)
    ε, best, eps_factor, skipped = p.positive(ε=1, best=1, eps_factor=1, skipped=2)
    p.given(eps_factor >= chan.search_eps_factor(ε, u))
    m.assume(m.load(skipped) > m.load(best) * m.load(eps_factor))
    p.show(skipped * chan.search_factor(ε) ** 2 >= best)


@lemma()
def remote_query_takes_any_site(p: Statement) -> None:
    """For ε ≤ 1, if `remote_margin` is computed to be at least 0, the sites' diameter is at most ε·D."""
    m, d = Machine(p), axes(p)
    ε, far, size, D, diameter = p.nonnegative(ε=1, far=100, size=1, D=100, diameter=1)
    widest = (1 + 2 * u) * size + 2 * η  # a true coordinate of a site
    p.given(ε <= 1, (1 - 2 * u) * far - 2 * η - widest <= D, diameter <= 2 * d * widest)
    m.assume(chan.remote_margin(*map(m.load, (far, size, d, ε))) >= 0)
    m.have_sign(m.results[-1])
    p.have(ε * far >= 7 * d * (size + 1))
    p.show(diameter <= ε * D, ε * (D - (1 - 2 * u) * far + 2 * η + widest), (1 - ε) * widest, (d - 1) * widest)


@lemma()
def range_query_is_right(p: Statement) -> None:
    """At `range_tolerance`, a site within r is computed to be within `keep_radius`, and one that is computed to be
    within `report_radius` is within 2r."""
    r, near, far, near_computed, far_computed = p.positive(r=1, near=1, far=1, near_computed=1, far_computed=1)
    τ = chan.range_tolerance(exact(1))
    p.given(measured(near, near_computed, τ, τ * r), measured(far, far_computed, τ, τ * r))
    p.given(near <= r, far_computed <= chan.report_radius(r))
    p.show([near_computed <= chan.keep_radius(r), chan.keep_radius(r) <= chan.report_radius(r), far <= 2 * r])


@lemma()
def projection_is_measured(p: Statement) -> None:
    """Each of d projected coordinates is off by γ(d+4) times the point's distance from the centre. With the cloud's
    blur and the square's rounding, a length is then measured at `projection_error` and `projection_input_error`."""
    d = axes(p, 2**20)
    each, e, error = p.nonnegative(each=d * bounds.gamma(d + 4, u), e=bounds.pruning_error(d, u), error="1/100")
    L, size, blur, projected, computed = p.nonnegative(L=1, size=1, blur=0, projected=1, computed=1)
    p.have(d * bounds.gamma(d + 4, u) <= exact("1/100"))
    p.have([bounds.pruning_error(d, u) <= exact("1/100"), bounds.pruning_error(d, u) >= 15 * u])
    p.show(chan.projection_error(d, u) >= d * bounds.gamma(d + 4, u) + 2 * bounds.pruning_error(d, u))
    p.given(100 * each <= 1, 100 * e <= 1, e >= 15 * u, error >= each + 2 * e)
    p.given(within(projected - L, (2 * u * L + blur) * (1 + each) + each * (L + 2 * size)))
    p.given(within(computed - projected, e * projected))
    p.show(measured(L, computed, error, chan.projection_input_error(error, size, blur)))


@lemma()
def cone_keeps_the_site(p: Statement) -> None:
    """For δ ≤ 1, a site of the cone that is within the hint r is computed to be within `keep_radius` of the axis."""
    δ, r, site, across = p.positive(δ="1/4", r=1, site=1, across="1/4")
    τ = chan.cone_tolerance(δ**2)
    p.given(δ <= 1, site <= r, across <= (1 + τ) * (δ * site + τ * site + τ * r))
    p.have(τ <= δ / 1024)
    p.show(across <= chan.keep_radius(δ * r) * (1 - 4 * u))


@lemma()
def discounted_hint_is_measured(p: Statement) -> None:
    """A trusted hint's relative error is at most half of `cone_tolerance`. So its square, times `hint_discount` and
    rounded, still bounds its length at that tolerance, as `cone_answer_is_bounded` asks of any answer."""
    sine2, length, computed, discounted = p.positive(sine2="1/16", length=1, computed=1, discounted=1)
    blur, τ = p.nonnegative(blur=0), chan.cone_tolerance(sine2)
    p.given(sine2 <= 1, 30 * u <= τ, measured(length, computed, τ / 2, blur))
    p.given(discounted**2 >= (1 - u) * chan.hint_discount(sine2) * computed**2)
    p.have((1 - u) * chan.hint_discount(sine2) >= (1 - τ / 2) ** 2)
    p.have(discounted >= (1 - τ / 2) * computed)
    p.show((1 - τ) * length <= discounted + blur)


@lemma()
def cone_answer_is_bounded(p: Statement) -> None:
    """In units of the site's distance, a trusted cone's answer has a square of at most `cone_stretch2`."""
    sine2, along, across2, computed, answer = p.positive(sine2="1/16", along=1, across2="1/16", computed=1, answer=1)
    τ = chan.cone_tolerance(sine2)
    blur, width = chan.HINT_FACTOR * τ, chan.report_radius(exact(chan.HINT_FACTOR)) * (1 + τ)
    p.given(sine2 <= 1, along <= 1 + τ + blur, across2 <= width**2 * sine2)
    p.given(computed >= 1)  # the answer's computed length, or 1 if that is more
    p.given(computed**2 <= (1 + τ) ** 2 * (along**2 + across2), (1 - τ) * answer <= computed + blur)
    most = (1 + blur) * computed
    p.have(along**2 <= (1 + τ + blur) ** 2, (1 + τ + blur - along) * (1 + τ + blur + along))
    p.have(((1 - τ) * answer) ** 2 <= most**2, (most - (1 - τ) * answer) * (most + (1 - τ) * answer))
    p.have(computed**2 <= (1 + τ) ** 2 * ((1 + τ + blur) ** 2 + width**2 * sine2))
    p.show(answer**2 <= chan.cone_stretch2(sine2))


@lemma()
def cone_is_within_eps(p: Statement) -> None:
    """For δ ≤ 1, `cone_stretch2` is at most 1 + 16δ², which is what exact arithmetic promises."""
    sine2 = p.positive(sine2="1/16")
    p.given(sine2 <= 1)
    p.have([sine2 ** (power + 1) <= sine2**power for power in range(1, 7)])
    p.show(chan.cone_stretch2(sine2) <= chan.cylinder_stretch2(sine2))


@lemma()
def zorder_error_covers(p: Statement) -> None:
    """β exceeds the error of a shifted coordinate of size at most d + 1: its blur, 2 roundings in scaling, and those of
    the shift and the sum. 2β exceeds the error of an rms of at most 2, with 8 roundings to spare."""
    d, size = axes(p), p.nonnegative(size=1)
    β, coordinate = chan.zorder_error(d, size, u), lambda x: 2 * u * (size + x) + 3 * u * x
    p.show(coordinate(d + 1) + 2 * u + u * (d + 4) < β)
    p.show(2 * coordinate(2) + 2 * bounds.square_error(d + 2, u) + 8 * u <= 2 * β)


@lemma()
def zorder_cell_is_empty(p: Statement) -> None:
    """A site that shares with the query a cell no wider than `empty_side(rms)` is computed to be nearer than rms."""
    β, rms, side, truth, computed = p.positive(β="1/100", rms=1, side="1/2", truth="1/2", computed="1/2")
    p.given(side <= chan.empty_side(rms, β) + β, truth <= side + 2 * β, computed <= truth + 2 * β)  # β for rounding
    p.show(computed < rms)


@lemma(cases=["empty cell", "far query"])
def zorder_answer_is_sure(p: Statement, case: str) -> None:
    """An answer that passes `zorder_margin` or `far_margin` has an rms of at most 2M·D, and so meets the factor."""
    β, M, rms, truth, D = p.positive(β="1/1000", M=3, rms=1, truth=1, D=1)
    if case == "empty cell":
        side = p.positive(side=1)
        p.given(chan.zorder_margin(rms, side, β, M) >= -β, truth <= rms + 2 * β, side / M - 2 * β < D)
    else:  # the sites' cube has side 1/4
        p.given(chan.far_margin(rms, β) >= -β, truth >= rms * 7 / 8 - 2 * β, truth <= D + exact("1/4") + 2 * β, M >= 1)
    p.show(truth <= 2 * M * D)
