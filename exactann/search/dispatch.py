"""The choice of how an exact query is answered. Every route gives the same answer.

| Route       | Taken when                                              | Where                               |
|-------------|---------------------------------------------------------|-------------------------------------|
| Dask        | A scheduler or a Dask array is given                    | `dask.knn_on_dask`                  |
| Small call  | A `KDTree` is asked about a few points                  | `kdtree.small_calls`                |
| Small scan  | A `FlatIndex` is asked about one point                  | `scan.small_calls`                  |
| Brute force | The job is too short to repay loading its kernels, or   | `brute.BruteForce`                  |
|             | to repay compiling them if they are not in the cache    |                                     |
| Scan        | The metric has no tree, or a tree would prune too       | `scan.scan.scan_nearest`,           |
|             | little, or would not repay its building                 | `scan.scan.scan_balls`              |
| Tree        | Otherwise                                               | `kdtree.searches.TreeSearch`        |

`api.py` and the indexes try the two small routes before they come here. On Dask, each shard comes back here. Within the
tree, the k nearest pass through four stages: packets, single queries, a recentred tree, and exact ranking.
`kdtree/searches.py` lists them.

A choice rests on counted work, and never on a clock, so a busy machine takes the same route as an idle one. The costs
below turn counts into nanoseconds. Only their ratios matter, and a wrong one loses nothing but time.
"""

import math
import os
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from exactann.metrics.answer import Answer
from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Radii
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_or_plain
from exactann.runtime.threads import worker_count
from exactann.search.base import NearestRequest, Search
from exactann.search.brute import BruteForce, Job, filter_seconds
from exactann.search.dask import is_dask_array, knn_on_dask
from exactann.search.kdtree.build import NO_MASK
from exactann.search.kdtree.intake import MOST_QUERIES, ColumnOrder, Intake
from exactann.search.kdtree.searches import TreeSearch
from exactann.search.kdtree.small_calls import SmallCall
from exactann.search.kdtree.store import SiteStore
from exactann.search.sites import FlatSites

if TYPE_CHECKING:
    from exactann.search.scan.sites import QuantizedSites

T = TypeVar("T")
S = TypeVar("S", bound=SmallCall)

SearchedSites: TypeAlias = FlatSites | SiteStore

_FEW_AXES = 6  # up to here, building the tree costs little more than reading the points
_FEW_AXES_ONCE_BUILT = 10  # and up to here, a tree that exists is always used
_LEAST_BATCH = 8  # a tree that exists also answers any batch of fewer queries than this
_MOST_TRIALS = 16  # queries, whose work in the tree stands for that of a batch
_QUERIES_PER_TRIAL = 256
_LONG_SCAN = 2e8  # nanoseconds; a shorter one is not worth building a tree to try against
_CACHED_TREE = 1 << 20  # coordinates; a query reads those of a larger tree several times more slowly
_MOST_SMALL_CALLS = 16
_SECONDS_PER_BATCH = 1e-3  # of a few queries, which is what a small call saves
_MOST_FOR_BRUTE_FORCE = 1 << 25  # coordinates, since it copies them
_SMALL_SCAN = 1 << 19  # coordinates, which a tree reads in about the time that a scan takes to start


def needs_dask(points: Any, queries: Any, scheduler: Any) -> bool:
    return scheduler is not None or is_dask_array(points) or is_dask_array(queries)


def k_nearest_on_dask(
    points: Any, queries: Any, request: NearestRequest, metric: Metric, skip_zeros: bool, workers: int, scheduler: Any
) -> Answer:
    """`k_nearest` for `Points` or Dask arrays, by index."""
    threads = 1 if workers == -1 else workers  # in each task: Dask runs one task for each core
    search = partial(k_nearest, metric=metric, workers=threads)
    return knn_on_dask(points, queries, request, metric, skip_zeros, search, scheduler)


def k_nearest(
    sites: SearchedSites,
    queries: Points | None,
    request: NearestRequest,
    metric: Metric,
    workers: int | None,
    excluded: np.ndarray = NO_MASK,
) -> Answer:
    """The labels of each query's k nearest sites. Without queries, each site asks and is left out of its own answer."""
    worker_count(workers)
    if queries is None:
        request = request._replace(skips_self=True)

    def compiled() -> Answer:
        store = _store_unless_scanning(sites, queries, request, metric, excluded)
        if store is not None:
            return tree_search(store, queries, metric, workers, excluded).k_nearest(request)
        from exactann.search.scan.scan import scan_nearest

        quantized = _quantized(sites, metric)
        return scan_nearest(quantized, quantized.points if queries is None else queries, request, workers)

    job = Job("nearest", request.searched, None if request.limit is None else request.limit.radii)
    return _unless_short(compiled, lambda search: search.k_nearest(request), job, sites, queries, metric, excluded)


def in_balls(
    sites: SearchedSites,
    queries: Points | None,
    radii: Radii,
    use: Callable[[Pairs], T],
    metric: Metric,
    workers: int | None,
    excluded: np.ndarray = NO_MASK,
    measures: bool = False,
) -> list[T]:
    """Call `use` on the pairs in closed balls, as `Search.in_balls` does. Without queries, the sites ask.

    `measures` tells that `use` needs their distances, which makes the job longer.
    """
    worker_count(workers)

    def compiled() -> list[T]:
        store = _store_unless_scanning(sites, queries, radii, metric, excluded)
        if store is not None:
            return tree_search(store, queries, metric, workers, excluded).in_balls(radii, use)
        from exactann.search.scan.scan import scan_balls

        quantized = _quantized(sites, metric)
        return scan_balls(quantized, quantized.points if queries is None else queries, radii, use, workers)

    job = Job("balls", radii=radii, measures=measures)
    return _unless_short(compiled, lambda search: search.in_balls(radii, use), job, sites, queries, metric, excluded)


def tree_or_brute_force(
    ask: Callable[[Search], T],
    job: Job,
    sites: SiteStore,
    queries: Points | SiteStore | None,
    metric: Metric,
    workers: int | None = 1,
    excluded: np.ndarray = NO_MASK,
) -> T:
    """The route for every question but those above. `ask` puts it to a search, and may have to begin again."""
    worker_count(workers)

    def compiled() -> T:
        return ask(tree_search(sites, queries, metric, workers, excluded))

    return _unless_short(compiled, ask, job, sites, queries, metric, excluded)


def tree_search(
    sites: SiteStore,
    queries: Points | SiteStore | None,
    metric: Metric,
    workers: int | None = 1,
    excluded: np.ndarray = NO_MASK,
) -> Search:
    """The tree's route, which needs some queries, and some sites or the gaps that they have left."""
    threads = worker_count(workers)
    if _count(sites, queries) and (sites.live or sites.is_changing):
        return TreeSearch.of(metric, sites, sites if queries is None else queries, excluded, threads)
    return _brute_force(sites, queries, metric, excluded)


def new_intake(sites: SiteStore, column_order: ColumnOrder) -> Intake:
    """What reads the points of a small call. It refuses so many that the scan might answer them sooner."""
    most = MOST_QUERIES
    if sites.d > _FEW_AXES_ONCE_BUILT:
        most = min(most, max(_LEAST_BATCH - 1, _SMALL_SCAN // (sites.cloud.high.size + 1)))
    intake = sites.intake = Intake(sites.cloud, most, column_order)
    return intake


def new_small_call(sites: SiteStore, kind: type[S], p: Any, metric: Metric) -> S | None:
    """The route for a few points, once such calls repay its kernels. It is kept in `sites.small_calls`."""

    def compiled() -> S:
        if len(sites.small_calls) >= _MOST_SMALL_CALLS:
            sites.small_calls.clear()
        call = sites.small_calls[kind, p] = kind(metric, sites)
        return call

    if sites.is_changing:
        return compiled()
    if not sites.live:
        return None
    return compiled_or_plain((kind, type(metric), sites.d), _SECONDS_PER_BATCH, compiled, lambda: None)


# Brute force, or compiled code


def _unless_short(
    compiled: Callable[[], T],
    ask: Callable[[Search], T],
    job: Job,
    sites: SearchedSites,
    queries: Points | SiteStore | None,
    metric: Metric,
    excluded: np.ndarray,
) -> T:
    """The sizes tell how long the filter of brute force would take, and a sample then how long exact keys would."""
    n, m, kind = sites.live, _count(sites, queries), (job.name, type(metric), sites.d)
    has_gaps = isinstance(sites, SiteStore) and sites.is_changing  # which only a traversal passes over
    if has_gaps or not m * n:
        return compiled()
    seconds = filter_seconds(metric, n, m, sites.d) if (m + n) * sites.d <= _MOST_FOR_BRUTE_FORCE else math.inf

    def plain() -> T:
        search = _brute_force(sites, queries, metric, excluded)
        return compiled_or_plain(kind, seconds + search.deciding_seconds(job), compiled, lambda: ask(search))

    return compiled_or_plain(kind, seconds, compiled, plain, counts=False)


def _count(sites: SearchedSites, queries: Points | SiteStore | None) -> int:
    asking = sites if queries is None else queries
    return len(asking) if isinstance(asking, Points) else asking.live


def _brute_force(
    sites: SearchedSites, queries: Points | SiteStore | None, metric: Metric, excluded: np.ndarray
) -> BruteForce:
    cloud = sites.cloud if isinstance(sites, SiteStore) else metric.cloud(sites.points)
    if queries is None or queries is sites:
        return BruteForce(metric, cloud, cloud, excluded)
    points = queries.live_points() if isinstance(queries, SiteStore) else queries
    return BruteForce(metric, cloud, metric.cloud(points, cloud), excluded)


def _in_store(sites: SearchedSites, metric: Metric) -> SiteStore:
    return sites if isinstance(sites, SiteStore) else SiteStore(metric.cloud(sites.points), sites.numbering)


def _quantized(sites: SearchedSites, metric: Metric) -> "QuantizedSites":
    from exactann.search.scan.sites import QuantizedSites  # a search in a tree need not load the scan

    if isinstance(sites, FlatSites) and not sites.is_index:
        return QuantizedSites(sites.points, metric)
    quantized = sites.quantized
    if quantized is None or quantized.metric != metric:  # a tree serves several norms, and keeps the last one's
        quantized = sites.quantized = QuantizedSites(sites.live_points(), metric, is_index=True)
    return quantized


# The tree, or the scan


def _store_unless_scanning(
    sites: SearchedSites, queries: Points | None, question: NearestRequest | Radii, metric: Metric, excluded: np.ndarray
) -> SiteStore | None:
    """The sites with their tree, or None if the scan is to answer."""
    if not metric.is_spatial:
        return None
    if not metric.can_scan or len(excluded):
        return _in_store(sites, metric)
    n, m, d = sites.live, sites.live if queries is None else len(queries), sites.d
    k = question.k if isinstance(question, NearestRequest) else 1
    if isinstance(sites, SiteStore):
        if d <= _FEW_AXES_ONCE_BUILT or m < _LEAST_BATCH or sites.is_changing or suits_tree(n, m, d, k, built=True):
            return sites
    elif not sites.is_index and suits_tree(n, m, d, k):
        return _in_store(sites, metric)
    elif _scan_nanoseconds(n, m, d, 0) < max(_LONG_SCAN, 8 * _build_nanoseconds(n, d)) or not _tree_fits(n, d):
        return None
    store = _in_store(sites, metric)
    return store if _tree_wins_trial(store, queries, question, metric) else None


def suits_tree(n: int, m: int, d: int, k: int, built: bool = False) -> bool:
    """From the sizes alone: whether a copy of the sites fits in memory, and a tree is likely to be the faster."""
    if not (built or _tree_fits(n, d)):
        return False
    if d <= _FEW_AXES:
        return True
    # Nanoseconds, fitted to Gaussian points. Real ones fill fewer axes than they have, so the tree's count is halved.
    visited = min(n, 22 * k**0.7 * 1.55 ** min(d, 64))
    tree = (0 if built else _build_nanoseconds(n, d)) + 1.2 * m * visited * d
    return tree < _scan_nanoseconds(n, m, d, k)


def _tree_wins_trial(
    sites: SiteStore, queries: Points | None, question: NearestRequest | Radii, metric: Metric
) -> bool:
    """Real points may fill few of their axes, so only a trial of a few queries shows how well the tree prunes."""
    m = sites.live if queries is None else len(queries)
    count = min(1 + m // _QUERIES_PER_TRIAL, _MOST_TRIALS)
    rows = (2 * np.arange(count) + 1) * m // (2 * count)
    trial = tree_search(sites, sites.points(rows) if queries is None else queries.take(rows), metric)
    if not isinstance(trial, TreeSearch):
        return True
    if isinstance(question, Radii):  # the sites in a ball cost both routes about the same
        work, k = trial.work_for_balls(question.take(question.places(rows)))[0], 1
    else:
        work, k = trial.work_for_nearest(question), question.k
    nanoseconds_per_coordinate = 0.4 if sites.live * sites.d <= _CACHED_TREE else 1.5
    return m * work * nanoseconds_per_coordinate <= _scan_nanoseconds(sites.live, m, sites.d, k)


def _build_nanoseconds(n: int, d: int) -> float:
    return 0.5 * n * d * math.log2(n + 1)


def _scan_nanoseconds(n: int, m: int, d: int, k: int) -> float:
    """About the time to find the k nearest to m queries by a scan of n sites in d dimensions."""
    return n * (25 + 0.5 * d + 0.006 * m * (d + 12)) + 250 * m * k


def _tree_fits(n: int, d: int) -> bool:
    return 8 * n * (d + 2) <= _memory() // 4


@cache
def _memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**34
