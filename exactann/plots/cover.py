"""Why a list is right, or is not: the other sites' Apollonius balls must lie inside the union of the list's."""

from collections.abc import Iterable
from typing import Any

from gmpy2 import mpq
from matplotlib.figure import Figure

from exactann.clarkson.certificate import factors
from exactann.clarkson.formulas import apollonius
from exactann.clarkson.verdict import check_containment
from exactann.plots.canvas import BLUE, INK, ORANGE, PALE, RED, Canvas, check_plane, squared_reach_of
from exactann.points.convert import as_euclidean
from exactann.predicates.formulas import alpha, difference, squared_distance
from exactann.runtime.fpmode import standard_mode
from exactann.search.kdtree.tree import KDTree

_IN_VIEW, _BALLS = 14, 150
_HALF_PLANE = mpq(1, 1000)  # a smaller eps or step is drawn as this one, whose ball looks like a half-plane


@standard_mode
def plot_cover(points: Any, site: int, kept: Iterable[int], eps: Any, step: Any = None) -> Figure:
    """Draw whether one site's list offers a move to every query that needs one. The exact verdict is in the title.

    Parameters
    ----------
    points : array_like, shape (n, 2)
    site : int
    kept : iterable of int
        The site's list.
    eps, step : number
        As for `check_containment`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_cover([[0, 0], [1, 0], [-1, 0]], 0, [1], "1/2").axes[0].get_title()
    'Site 0, ε = 1/2: its list of 1 leaves a query uncovered'
    """
    points, kept = as_euclidean(points, "plot_cover").bare(), list(kept)
    eps, step = factors(eps, step)
    check_plane(points)
    if not all(0 <= i < len(points) for i in (site, *kept)):
        raise ValueError(f"a site is an index from 0 to {len(points) - 1}")
    s = points.row(site)
    verdict = check_containment(s, points.take(kept), points, eps, step)
    reach = max(squared_reach_of(points, s, _IN_VIEW), 2 * squared_distance(verdict.witness or s, s))
    outcome = "covers every other site's ball" if verdict.proved else "leaves a query uncovered"
    canvas = Canvas(s, reach, f"Site {site}, ε = {eps}: its list of {len(kept)} {outcome}")

    def balls(indices: Iterable[int], factor: Any, label: str | None, **style: Any) -> None:
        for b in points.take(list(indices)).rationals():
            centre, square = apollonius(difference(b, s), alpha(max(factor, _HALF_PLANE)))
            canvas.circle([x + y for x, y in zip(centre, s, strict=True)], square, label, **style)

    balls(kept, step, "the list offers a move", fill=True, facecolor=PALE, linewidth=0, zorder=0)
    balls(kept, step, None, color=BLUE, linewidth=0.7, zorder=1)
    _, near = KDTree(points).query(s, range(1, 1 + min(_BALLS, len(points))))
    balls(set(near.tolist()) - {*kept, site}, eps, "another site wins by 1 + ε", color=ORANGE, linewidth=0.5, zorder=2)
    canvas.sites(points)
    canvas.dots(points.take(kept).rationals(), "its list", color=BLUE, s=26)
    canvas.dots([s], "the site", color=INK, s=45)
    if verdict.witness is not None and verdict.better is not None:
        balls([verdict.better], eps, None, color=RED, linewidth=1.6)
        canvas.dots([points.row(verdict.better)], "the better site", color=RED, s=36)
        canvas.dots([verdict.witness], "the walk is stuck here", marker="x", color=RED, s=70, zorder=8)
    return canvas.finished()
