"""`audit_graph`: all that is wrong with a neighbour graph, and the guarantee that it does give."""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction
from exactann.clarkson.certificate import factors
from exactann.clarkson.certify import GivenLists, Judge
from exactann.clarkson.cost import time_limit
from exactann.clarkson.covering import Covering, Rule
from exactann.clarkson.prover import FAN_DIMENSIONS
from exactann.graphs import bounds
from exactann.graphs.intake import as_graph
from exactann.graphs.reach import Reach, reach
from exactann.graphs.report import GraphReport
from exactann.points.intake import as_euclidean
from exactann.runtime.executor import MAX_SECONDS, Executor
from exactann.runtime.mode import standard_mode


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
    points, (asked, step) = as_euclidean(points, "audit_graph").bare(), factors(0 if eps is None else eps, step)
    graph = GivenLists(points, as_graph(lists, *points.shape))
    executor = Executor(workers, None, time_limit(max_seconds))
    reached, found = Reach(np.zeros(0, np.intp), math.inf, None), bounds.Bounds(mpq(0), mpq(0), None)
    if len(points):
        covering = Covering(points, graph.lists, executor)
        reached = reach(covering)
        if lost := reached.lost or _lost_at_step(covering, step):
            found = bounds.unbounded(graph, step, *lost)
        elif points.d <= FAN_DIMENSIONS:
            found = bounds.by_bisection(graph, step, executor)
        else:
            found = bounds.by_one_multiplier(graph, covering, step)
    failures = None
    if eps is not None:
        failures = Judge(graph, asked, step, executor).failures() if asked < found.high else []
    return GraphReport(
        d=points.d,
        degrees=graph.lists.sizes,
        eps=None if eps is None else fraction(asked),
        step=fraction(step),
        stuck=reached.stuck,
        reachability=reached.reachability,
        eps_bounds=(bounds.public(found.low), bounds.public(found.high)),
        worst=found.worst,
        failures=failures,
    )


def _lost_at_step(covering: Covering, step: mpq) -> tuple[int, int] | None:
    """For a navigable graph: a site, and a stored point for which a walk with this step is stuck there."""
    if step:
        for sites, rivals in covering.open_pairs(Rule(None, step), covering.everyone):
            if len(sites):
                return int(sites[0]), int(rivals[0])
    return None
