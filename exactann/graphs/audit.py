"""Audit a neighbour graph: where the greedy walk gets stuck, and the least eps for which the graph is right.

A graph is *right at eps* if, for every query, the walk ends within 1 + eps of the nearest distance. It is *navigable*
if the walk finds every stored point from every start. `navigability` decides the second, by one sweep over all pairs of
a site and a stored point. If the walk can get stuck on the way to a stored point, no eps will do.

Otherwise the least eps is bracketed. In up to 4 dimensions, `by_bisection` asks Clarkson's prover about one eps after
another. In more, `by_one_multiplier` takes the upper bound from the rule that each rival of a site is covered by a
single entry of its list, and the lower bound from failing queries at the hardest sites. Floats choose what to try, and
only a proof or a failing query moves a bound. Both searches end, since a navigable graph passes that rule at some
finite eps.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.numbers import binary_exponent, fraction, rational
from exactann.clarkson.certificate import factors
from exactann.clarkson.certify import GivenLists, Judge, time_limit
from exactann.clarkson.containment.all_pairs import MARGIN, Covering, CoveringRule, Tile
from exactann.clarkson.containment.prover import FAN_DIMENSIONS, Prover
from exactann.clarkson.containment.sites import Site
from exactann.clarkson.verdict import Verdict, refuted
from exactann.graphs.intake import as_graph
from exactann.graphs.report import GraphReport
from exactann.points.convert import as_euclidean
from exactann.predicates.formulas import squared_distance
from exactann.runtime.executor import MAX_SECONDS, Executor
from exactann.runtime.fpmode import standard_mode

GREEDY = CoveringRule(eps=None, step=mpq(0))

CLOSENESS = mpq(101, 100)
"""In few dimensions, 1 + high is at most this times 1 + low."""

_SAMPLE = 200  # sites that are bisected on, before all the rest are tried once at the result
_HARDEST = 32  # sites that are searched for a bad query, in many dimensions
_DIGITS = 4


class Navigability(NamedTuple):
    stuck: np.ndarray
    """For each site, the number of points elsewhere to which nothing on its list is strictly nearer."""
    reachability: float
    """Just under the largest a for which each site s and point b elsewhere have a t with a·|t−b| ≤ |s−b|."""
    dead_end: tuple[int, int] | None
    """A site, and a point for which it is stuck."""


class EpsBounds(NamedTuple):
    low: mpq | float
    high: mpq | float
    worst: Verdict | None  # a query that fails at every eps under `low`


@standard_mode
def audit_graph(
    points: Any, lists: Any, eps: Any = None, *, step: Any = 0, workers: int = -1, max_seconds: Any = MAX_SECONDS
) -> GraphReport:
    """Find where the greedy walk over a neighbour graph gets stuck, and bound how far off it can end.

    The work is quadratic in n, though in up to 4 dimensions most pairs are passed over in bulk.

    Parameters
    ----------
    points : (n, d) points
    lists : what `certify_lists` takes, or an `IndexHNSW` or `IndexNSG` of faiss
    eps : number or str, optional
        With it, the report has a failing query for every site whose list is not right at this eps.
    step : number or str
        The walk moves from s to a t on its list while (1+step)·|q−t| < |q−s|. Graph indexes have step 0.
    workers : int
        How many cores to use; −1 is all.
    max_seconds : number
        A stage of the work that is estimated to take longer is refused.

    Returns
    -------
    GraphReport

    Examples
    --------
    >>> import exactann as ea
    >>> report = ea.audit_graph([[0], [1], [5]], [[1], [0], [1]], eps="1/2")
    >>> report.navigable, report.stuck.tolist(), [failure.site for failure in report.failures]
    (False, [0, 1, 0], [1])
    """
    points, (wanted_eps, step) = as_euclidean(points, "audit_graph").bare(), factors(0 if eps is None else eps, step)
    graph = GivenLists(points, as_graph(lists, *points.shape))
    executor = Executor(workers, None, time_limit(max_seconds))
    walks, found = Navigability(np.zeros(0, np.intp), math.inf, None), EpsBounds(mpq(0), mpq(0), None)
    if len(points):
        covering = Covering(points, graph.lists, executor)
        walks = navigability(covering)
        if dead_end := walks.dead_end or _dead_end_at_step(covering, step):
            found = unbounded(graph, step, *dead_end)
        elif points.d <= FAN_DIMENSIONS:
            found = by_bisection(graph, step, executor)
        else:
            found = by_one_multiplier(graph, covering, step)
    failures = None
    if eps is not None:
        failures = Judge(graph, wanted_eps, step, executor).failures() if wanted_eps < found.high else []
    return GraphReport(
        d=points.d,
        degrees=graph.lists.sizes,
        eps=None if eps is None else fraction(wanted_eps),
        step=fraction(step),
        stuck=walks.stuck,
        reachability=walks.reachability,
        eps_bounds=(_as_fraction(found.low), _as_fraction(found.high)),
        worst=found.worst,
        failures=failures,
    )


def navigability(covering: Covering) -> Navigability:
    """Sweep over all pairs of a site and a stored point, a tile of the distance table at a time."""
    worst = 0.0  # the greatest |t−b|/|s−b| so far, with the best t for each pair

    def read(tile: Tile) -> tuple[Tile, np.ndarray, float]:
        nonlocal worst
        cover, own = covering.cover(tile, GREEDY), tile.own
        with np.errstate(all="ignore"):
            ratio = np.fmax.reduce(cover.costs / own, axis=None, initial=0.0, where=own > 0)
        worst = max(worst, ratio)  # if threads race here, a later tile only skips less
        return tile._replace(table=np.empty(0), rows=np.empty(0)), cover.is_open, ratio

    stuck, ratios, dead_end = np.zeros(len(covering.everyone), np.intp), [0.0], None
    for tile, is_open, ratio in covering.sweep(read, covering.everyone, "walking", lambda: min(worst / MARGIN, 1.0)):
        stuck[tile.sites] += is_open.sum(axis=1)
        ratios.append(ratio)
        if dead_end is None and is_open.any():
            i, j = np.argwhere(is_open)[0]
            dead_end = int(tile.sites[i]), int(tile.rivals[j])
    with np.errstate(divide="ignore", over="ignore"):
        return Navigability(stuck, float(1 / (np.max(ratios) * MARGIN)), dead_end)  # lemma: margin_orders_sums


def _dead_end_at_step(covering: Covering, step: mpq) -> tuple[int, int] | None:
    """For a navigable graph: a site, and a stored point for which a walk with this step is stuck there."""
    if step:
        for sites, rivals in covering.open_pairs(CoveringRule(None, step), covering.everyone):
            if len(sites):
                return int(sites[0]), int(rivals[0])
    return None


def unbounded(graph: GivenLists, step: mpq, s: int, b: int) -> EpsBounds:
    """The bounds if the walk is stuck at the site s when the query is the stored point b: no eps will do."""
    index, kept = graph.kept(s)
    site = Site(graph.sites, index, mpq(0), step)
    return EpsBounds(math.inf, math.inf, refuted(site, kept, site.offset(graph.positions[b]), s, b))


def by_bisection(graph: GivenLists, step: mpq, executor: Executor) -> EpsBounds:
    """Bisect on a sample of the sites, try the rest once at the result, and repeat with those that fail.

    A site that passes at one eps passes at any larger, so the suspects only get fewer.
    """
    bounds, suspects = EpsBounds(mpq(0), mpq(0), None), np.arange(len(graph.points))
    while len(suspects):
        sample = np.sort(np.random.default_rng(0).permutation(suspects)[:_SAMPLE])
        bounds = _bisect(graph, step, executor, sample, bounds)
        failures = Judge(graph, bounds.high, step, executor).failures(np.setdiff1d(suspects, sample))
        bounds, suspects = _raised(graph, bounds, failures), _sites(failures)
    return bounds


def _bisect(graph: GivenLists, step: mpq, executor: Executor, suspects: np.ndarray, bounds: EpsBounds) -> EpsBounds:
    """Raise `high` until these sites pass there, and `low` until it is close."""
    eps, high = max(bounds.low, bounds.high), None
    while high is None or 1 + high > CLOSENESS * (1 + bounds.low):
        if failures := Judge(graph, eps, step, executor).failures(suspects):
            bounds, suspects = _raised(graph, bounds, failures), _sites(failures)
        else:
            high = eps
        middle = 2 * (1 + bounds.low) if high is None else _root((1 + bounds.low) * (1 + high))
        eps = _shortened(middle, math.ceil) - 1
    return bounds._replace(high=max(high, bounds.high))


def by_one_multiplier(graph: GivenLists, covering: Covering, step: mpq) -> EpsBounds:
    """Propose an upper bound in floats, and raise it until the exact rule leaves no pair open."""
    factors, rivals = covering.hardest(step)
    prover, hardest = Prover(graph.sites, mpq(0), step), np.argsort(factors, kind="stable")[:_HARDEST].tolist()
    found = (graph.hard_failure(prover, s, rivals[s]) for s in hardest if rivals[s] != s)
    queries = [graph.refute(prover, failed) for failed in found if failed]
    proposal = 1 / mpq(np.clip(factors.min() * (1 + 1e-6), 2.0**-50, 1.0))  # a round number is tried before the next
    high, growth, suspects = _shortened(proposal, math.ceil) - 1, 1 + mpq(1, 10**_DIGITS), covering.everyone
    while len(suspects := np.flatnonzero(covering.open_counts(CoveringRule(high, step), suspects))):
        high, growth = _shortened((1 + high) * growth, math.ceil) - 1, _shortened(growth**8, math.ceil)
    return _raised(graph, EpsBounds(mpq(0), high, None), queries)


def _raised(graph: GivenLists, bounds: EpsBounds, failures: Iterable[Verdict]) -> EpsBounds:
    """The bounds, with `low` as high as any of these queries shows."""
    for failure in failures:
        assert failure.witness is not None and failure.site is not None and failure.better is not None
        query = [rational(x) for x in failure.witness]
        far, near = (squared_distance(query, graph.points.row(i)) for i in (failure.site, failure.better))
        low = max(_shortened(_root(far / near), math.floor) - 1, rational(failure.eps))
        if bounds.worst is None or low > bounds.low:
            bounds = bounds._replace(low=max(low, bounds.low), worst=failure)
    return bounds


def _sites(failures: list[Verdict]) -> np.ndarray:
    return np.array([failure.site for failure in failures], np.intp)


def _root(square: mpq) -> mpq:
    """The square root, rounded down, of a number of at least 1."""
    return mpq(isqrt(square * 100**_DIGITS // 1), 10**_DIGITS)


def _shortened(value: mpq, rounded: Callable[[mpq], int]) -> mpq:
    """A value of at least 1, rounded to four or five significant digits."""
    last_place = mpq(10) ** (binary_exponent(value) * 3 // 10 + 1 - _DIGITS)
    return rounded(value / last_place) * last_place


def _as_fraction(bound: mpq | float) -> Fraction | float:
    """Only an infinite bound is a float."""
    return bound if isinstance(bound, float) else fraction(bound)
