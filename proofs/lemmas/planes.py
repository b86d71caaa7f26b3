"""Why the planes may round their projections to a grid, and why the walk on that grid finds a nearest site.

Once `plane_grid_is_measured` and `plane_site_is_near` hold, a plane's answer is bounded as a cone's is, with the length
within the plane for the length along the axis.

On paper: moving the ends of a segment changes its length by at most the length of the difference of the moves. A
distance is at least the greatest difference on one axis, and at most d times it. A site that is not nearest has a
nearer Delaunay neighbour. An inverted ring is convex. The expected count of steps.
"""

from exactann.arithmetic import bounds
from exactann.chan import formulas
from exactann.chan.base import LEAST_BULK
from exactann.delaunay import hierarchy
from exactann.lemmas import Statement, equal, exact, lemma, within
from exactann.predicates.formulas import squared_distance, volume
from exactann.predicates.simplex import GREATEST_SIZE
from exactann.runtime.unroll import LIMB_BITS
from proofs.lemmas.rounding import axes
from proofs.lemmas.tiers import measured
from proofs.machine import u, η


@lemma()
def plane_grid_is_measured(p: Statement) -> None:
    """Rounding moves each of a point's d ≥ 2 coordinates by half a step, and by less than 1/100 more with underflow. A
    length that was measured at some blur is then measured at `grid_error` more, even after its square is rounded."""
    d, step, e = p.positive(d=2, step=1, e="1/100")
    L, τ, blur, moved, projected, rounded, computed = p.nonnegative(
        L=1, τ="1/100", blur=0, moved=1, projected=1, rounded=1, computed=1
    )
    p.given(d >= 2, 100 * e <= 1, moved**2 <= d * (2 * exact("51/100") * step) ** 2)
    p.given(measured(L, (1 - e) * projected, τ, blur), measured(L, (1 + e) * projected, τ, blur))
    p.given(within(rounded - projected, moved), within(computed - rounded, e * rounded))
    most = exact("3/4") * d * step
    p.have(moved**2 <= most**2, (d - 2) * d * step**2)
    p.have(moved <= most)
    p.have((1 + e) * moved <= formulas.grid_error(step, d))
    p.show(measured(L, computed, τ, blur + formulas.grid_error(step, d)))


@lemma()
def plane_site_is_near(p: Statement) -> None:
    """In units of a site's distance, a site that the walk prefers to it is within the length that the cones allow along
    an axis. `whole` is the first site's distance on the grid, and `inside` the part of that within the plane."""
    sine2, whole, inside, along = p.positive(sine2="1/16", whole=1, inside=1, along=1)
    τ = formulas.cone_tolerance(sine2)
    p.given(measured(1, whole, τ, formulas.HINT_FACTOR * τ), inside <= whole)
    p.given(hierarchy.nearness(2, [along, 0, inside, 0]) >= 0)
    p.have(along <= inside)
    p.show(along <= 1 + τ + formulas.HINT_FACTOR * τ)


@lemma()
def planes_hold_the_nearest_site(p: Statement) -> None:
    """Beside a query and a site of sizes up to the limit, a site beyond `held_size` is farther. The three sizes are
    those of the true points. Their high parts were compared, and `held_size` was rounded once."""
    d = axes(p)
    limit, site, query, left_out = p.positive(limit=1, site=1, query=1, left_out=2**30)
    p.given(limit >= exact(LEAST_BULK), site <= (1 + 2 * u) * limit + 2 * η, query <= (1 + 2 * u) * limit + 2 * η)
    p.given(left_out >= (1 - 3 * u) * formulas.held_size(limit, d) - 2 * η)
    p.have([site <= exact("1.01") * limit, query <= exact("1.01") * limit, 100 * η <= limit])
    p.show(left_out - query > d * (site + query))


@lemma()
def places_are_in_the_square(p: Statement) -> None:
    """A point that is held, less a centre of that size, projects within `plane_extent`, though all rounding adds a
    tenth to its length."""
    d = axes(p)
    limit, gap, projected = p.positive(limit=1, gap=1, projected=1)
    p.given(gap <= 2 * formulas.held_size(limit, d), projected <= exact("1.1") * d * gap)
    p.show(projected <= formulas.plane_extent(limit, d))


@lemma()
def corners_are_never_nearest(p: Statement) -> None:
    """In units of EXTENT, the corners run counter-clockwise about the square that holds the sites and the queries, and
    are farther from a query than its diagonal. Whole numbers of the corners' size have exact signs."""
    q = p.real(x=0, y=0)
    p.given(within(q[0], 1), within(q[1], 1))
    corners = hierarchy.CORNERS
    for i, corner in enumerate(corners):
        p.show(volume([corners[i - 1], corner, q]) > 0)
        p.show(squared_distance(corner, q) > 8)
    size = exact(hierarchy.EXTENT * max(abs(x) for corner in corners for x in corner))
    p.show([size < 2 ** (3 * LIMB_BITS), 2 * size <= exact(GREATEST_SIZE)])


@lemma()
def walk_slack_is_ample(p: Statement) -> None:
    """If a computed square exceeds the rounded product of another with SLACK, it is truly the greater. Squares of whole
    numbers within the corners neither underflow nor overflow."""
    a, b, x, y = p.nonnegative(a=1, b=2, x=1, y=2)
    error = bounds.square_error(2)
    p.given(x >= (1 - error) * a, y <= (1 + error) * b, y > (1 - bounds.U) * exact(hierarchy.SLACK) * x)
    p.show(b > a)


@lemma()
def exit_is_the_way_out(p: Statement) -> None:
    """If any neighbour is nearer to the query than a hub, then so is one that is as good an exit or better."""
    exit_, other, hub = p.real(a=3, b=0), p.real(c=2, d=1), p.real(x=4, y=0)
    exit_gain, other_gain = (hierarchy.nearness(2, [*site, *hub]) for site in (exit_, other))
    exit_square, other_square = (squared_distance(site, hub) for site in (exit_, other))
    margin = hierarchy.earliness(2, [*exit_, *other, *hub])
    p.given(exit_square > 0, other_square > 0, margin >= 0, other_gain > 0)
    p.have(equal(other_square * exit_gain, exit_square * other_gain + 2 * margin))
    p.have(other_square * exit_gain > 0, exit_square * other_gain)
    p.show(exit_gain > 0)
