"""`repair_lists`: keep every edge of a graph, and add few until it is right.

In few dimensions, each list grows as those of `ClarksonIndex` do. Otherwise the repair is a set cover. Every other
point is a *rival* of a site. An entry of the site's list *covers* a rival if it offers a move to every query for which
that rival beats the site, and a rival that no entry covers is *open*. The greedy rule adds the point that covers the
most open rivals, until none is left.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from exactann.clarkson.certificate import factors
from exactann.clarkson.certify import GivenLists, Judge, time_limit
from exactann.clarkson.containment.all_pairs import Covering, CoveringRule, surely_covered
from exactann.clarkson.containment.prover import has_fans, pair_seconds
from exactann.graphs.intake import as_graph
from exactann.points.convert import as_euclidean
from exactann.runtime.executor import MAX_SECONDS, Executor
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.threads import checkpoint

_BATCH_PAIRS = 1 << 25  # open pairs that are held at once
# The points that may be added: so many of the nearest open rivals, as many again from the other open rivals, and twice
# as many from those rivals' own lists.
_CANDIDATES = 96
_SOLVER_SECONDS = 10  # up to this estimate, the solver is asked which lists are right as they stand


@standard_mode
def repair_lists(
    points: Any, lists: Any, eps: Any = None, *, step: Any = 0, workers: int = -1, max_seconds: Any = MAX_SECONDS
) -> list[list[int]]:
    """Add few edges to a neighbour graph, so that it is right at eps or, without an eps, is navigable.

    The work is quadratic in n, except with an eps in up to 4 dimensions.

    Parameters
    ----------
    points : (n, d) points
    lists : what `certify_lists` takes, or an `IndexHNSW` or `IndexNSG` of faiss
    eps : number or str, optional
        With it, `certify_lists` proves the result at this eps and step. Without it, the walk finds every stored point.
    step : number or str
        The walk moves from s to a t on its list while (1+step)·|q−t| < |q−s|. It must not exceed eps.
    workers : int
        How many cores to use; −1 is all.
    max_seconds : number
        A stage of the work that is estimated to take longer is refused.

    Returns
    -------
    list of lists of int
        Each list as it was given, without padding, and then its new entries.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.repair_lists([[0], [1], [5]], [[1], [0], [1]], eps="1/2")
    [[1], [0, 2], [1]]
    """
    points, (wanted_eps, step) = as_euclidean(points, "repair_lists").bare(), factors(0 if eps is None else eps, step)
    if eps is not None and step > wanted_eps:
        raise ValueError(f"no lists are right for a step of {step}, which is larger than eps")
    graph = GivenLists(points, as_graph(lists, *points.shape))
    executor = Executor(workers, None, time_limit(max_seconds))
    if not len(points):
        return []
    if eps is not None and has_fans(points.d, wanted_eps):
        additions = dict(enumerate(Judge(graph, wanted_eps, step, executor).additions()))
    else:
        additions = dict(_by_covers(graph, CoveringRule(None if eps is None else wanted_eps, step), executor))
    return [members.tolist() + additions.get(s, []) for s, members in enumerate(graph.lists.rows())]


def _by_covers(graph: GivenLists, rule: CoveringRule, executor: Executor) -> Iterator[tuple[int, list[int]]]:
    """Each site that has open rivals, with the points to add to its list."""
    covering = Covering(graph.points, graph.lists, executor)
    counts = covering.open_counts(rule, covering.everyone)
    sites = np.flatnonzero(counts)
    if rule.eps is not None and 0 < pair_seconds(counts.sum(), graph.points.d) <= _SOLVER_SECONDS:
        sites = np.array(
            [failure.site for failure in Judge(graph, rule.eps, rule.step, executor).failures(sites)], np.intp
        )
    if not len(sites):
        return

    def cover(cases: list[tuple[int, np.ndarray]]) -> Iterator[tuple[int, list[int]]]:
        return ((s, _greedy_cover(covering, rule, s, rivals)) for s, rivals in cases)

    batches = np.split(sites, 1 + np.flatnonzero(np.diff(np.cumsum(counts[sites]) // _BATCH_PAIRS)))
    for batch in batches:
        open_sites, rivals = map(np.concatenate, zip(*covering.open_pairs(rule, batch), strict=True))
        by_site = np.split(rivals[np.argsort(open_sites, kind="stable")], np.cumsum(counts[batch])[:-1])
        cases = list(zip(batch.tolist(), by_site, strict=True))
        yield from executor.map(cover, cases, "repairing", pace=executor.measure_pace(cover, cases, len(sites)))


def _greedy_cover(covering: Covering, rule: CoveringRule, s: int, rivals: np.ndarray) -> list[int]:
    """A few points that cover a site's open rivals. The candidates are redrawn each time that those halve."""
    distances, site = covering.distances, np.array([s])
    rivals = np.unique(distances.originals[rivals])
    lengths = distances.table(site, rivals)[0]
    order = np.argsort(lengths, kind="stable")
    rivals, lengths, added = rivals[order], lengths[order], []
    while count := len(rivals):
        checkpoint()
        chosen = np.union1d(np.arange(min(count, _CANDIDATES)), np.arange(0, count, count // _CANDIDATES + 1))
        others, other_lengths = _from_rivals_lists(covering, s, rivals[chosen])
        candidates = np.concatenate([rivals[chosen], others])
        table = distances.table(candidates, rivals)
        covers = surely_covered(rule, table, np.concatenate([lengths[chosen], other_lengths]), lengths)
        covers[np.arange(len(chosen)), chosen] = True  # a rival covers itself, even where floats cannot tell
        gains, is_open = covers.sum(axis=1), np.ones(count, bool)
        while gains.any() and (len(chosen) == count or 2 * np.count_nonzero(is_open) > count):
            best = gains.argmax()
            added.append(int(candidates[best]))
            gains -= covers[:, covers[best] & is_open].sum(axis=1)
            is_open &= ~covers[best]
        rivals, lengths = rivals[is_open], lengths[is_open]
    return added


def _from_rivals_lists(covering: Covering, s: int, rivals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the points on these rivals' lists, those nearest to the site, with their distances from it."""
    points = np.unique(covering.lists.take(rivals).indices)
    lengths = covering.distances.table(np.array([s]), points)[0]
    chosen = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :][: 2 * _CANDIDATES]
    return points[chosen], lengths[chosen]
