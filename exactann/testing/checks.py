"""Run someone's search on degenerate inputs, and judge every answer.

`cases` draws the inputs, a `Contract` judges each answer, and `shrinking` makes a failure small. With `isolate`, the
search runs in a `Sandbox`. `point_sets` offers the same inputs to Hypothesis, for use with `assert_knn`.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.numbers import positive_integer
from exactann.runtime.extras import require
from exactann.testing.cases import (
    EXAMPLES,
    MAX_POINTS,
    Case,
    Dimensions,
    Families,
    MetricSpace,
    PointSet,
    generate,
    knn_cases,
    radius_cases,
    with_k_at_most,
)
from exactann.testing.contracts import Contract
from exactann.testing.sandbox import TIMEOUT, sandboxed
from exactann.testing.shrinking import Failure, SearchMoves, keywords, raise_with_test, shrunk_failure

Search = Callable[[np.ndarray, np.ndarray, Any], Any]

_QUERIES = 10  # at most, in a set that Hypothesis draws


class _Suite(NamedTuple):
    """The keywords of a check that choose its cases."""

    families: Families
    dtype: Any
    seed: int
    dimensions: Dimensions
    examples: int
    max_points: int
    max_k: int | None = None
    is_radius: bool = False


def check_knn(
    search: Search,
    *,
    eps: Any = 0,
    ties: str = "any",
    squared: bool = False,
    tolerance: str | None = None,
    metric: str = "euclidean",
    p: Any = None,
    boxsize: Any = None,
    dtype: Any = np.float64,
    seed: int = 0,
    families: Families = None,
    dimensions: Dimensions = None,
    examples: int = EXAMPLES,
    max_points: int = MAX_POINTS,
    max_k: int | None = None,
    isolate: bool = False,
    timeout: float = TIMEOUT,
) -> None:
    """Try a search for the k nearest points on degenerate inputs, and audit every answer.

    Parameters
    ----------
    search : callable
        `search(points, queries, k)` returns a row of indices for each query, nearest first; or the tuple
        `(distances, indices)`, and then both are judged. Past the n-th rank, a row may be padded or may stop.
    eps : number or str
        Allow 1 + eps times the true distance at each rank.
    ties : {"any", "index"}
        With "index", a tie must go to the lower index. Under a tolerance, only ties that rounding cannot part count.
    squared : bool
        The distances are returned squared.
    tolerance : {None, "float64", "float32"}
        Forgive what direct evaluation in that precision could confuse.
    metric, p, boxsize
        As for `knn`: what the search is meant to measure. They choose the families too.
    dtype : data-type
        The type of the points: float32, float64 or any integer type.
    seed : int
        Fixes the cases.
    families : str or iterable of str, optional
        By default, all that suit the type, the metric and the tolerance.
    dimensions : int or iterable of int, optional
        By default `DIMENSIONS`, from 1 to 129.
    examples : int
        The number of cases of each family.
    max_points : int
        The most points in a case. An eighth of the cases have over 300.
    max_k : int, optional
        Ask for no more neighbours than this: 1, for a search that finds only the nearest.
    isolate : bool
        Call the search in a forked process, so that a crash or a hang is a failure like any other.
    timeout : float
        With `isolate`, the seconds that one call may take.

    Returns
    -------
    None

    Raises
    ------
    AssertionError
        For a wrong answer or an exception. The message ends with a shrunk case, as a test to paste. An error as
        small as rounding is reported only if no case shows a worse one.

    Examples
    --------
    >>> from scipy.spatial import KDTree
    >>> def search(points, queries, k):
    ...     return KDTree(points).query(queries, k)
    >>> check_knn(search, tolerance="float64", examples=3, max_points=50)
    """
    __tracebackhide__ = True
    contract = Contract(MetricSpace(metric, p, boxsize), eps=eps, ties=ties, squared=squared, tolerance=tolerance)
    suite = _Suite(families, dtype, seed, dimensions, examples, max_points, max_k)
    _check(search, contract, suite, isolate, timeout)


def check_radius(
    search: Search,
    *,
    closed: bool = True,
    squared: bool = False,
    tolerance: str | None = None,
    metric: str = "euclidean",
    p: Any = None,
    boxsize: Any = None,
    dtype: Any = np.float64,
    seed: int = 0,
    families: Families = None,
    dimensions: Dimensions = None,
    examples: int = EXAMPLES,
    max_points: int = MAX_POINTS,
    isolate: bool = False,
    timeout: float = TIMEOUT,
) -> None:
    """Try a radius search on degenerate inputs, and audit every answer.

    Parameters
    ----------
    search : callable
        `search(points, queries, radius)` returns a list of indices for each query, in any order; or the tuple
        `(distances, indices)` of such lists.
    closed : bool
        Whether a point at exactly the radius is inside.
    squared, tolerance, metric, p, boxsize, dtype, seed, families, dimensions, examples, max_points, isolate, timeout
        As for `check_knn`.

    Returns
    -------
    None

    Raises
    ------
    AssertionError
        As `check_knn` does.

    Examples
    --------
    >>> from scipy.spatial import KDTree
    >>> def search(points, queries, radius):
    ...     return KDTree(points).query_ball_point(queries, radius)
    >>> check_radius(search, tolerance="float64", examples=3, max_points=50)
    """
    __tracebackhide__ = True
    contract = Contract(MetricSpace(metric, p, boxsize), closed=bool(closed), squared=squared, tolerance=tolerance)
    suite = _Suite(families, dtype, seed, dimensions, examples, max_points, is_radius=True)
    _check(search, contract, suite, isolate, timeout)


def assert_knn(search: Search, points: np.ndarray, queries: np.ndarray, k: int, **options: Any) -> None:
    """Run one search for the k nearest points, and audit it.

    Parameters
    ----------
    search : callable
        As for `check_knn`.
    points, queries : ndarray
        Of shapes (n, d) and (m, d). The search gets copies.
    k : int
    **options
        `eps`, `ties`, `squared`, `tolerance`, `metric`, `p`, `boxsize`, `isolate` and `timeout`, as for `check_knn`.

    Returns
    -------
    None

    Examples
    --------
    >>> assert_knn(lambda *case: [[1]], np.array([[0.0], [2.0]]), np.array([[1.0]]), 1)
    """
    __tracebackhide__ = True
    _assert(search, Case("given", points, queries, k=k), **options)


def assert_radius(search: Search, points: np.ndarray, queries: np.ndarray, radius: float, **options: Any) -> None:
    """Run one radius search, and audit it.

    Parameters
    ----------
    search : callable
        As for `check_radius`.
    points, queries : ndarray
        Of shapes (n, d) and (m, d). The search gets copies.
    radius : float
    **options
        `closed`, `squared`, `tolerance`, `metric`, `p`, `boxsize`, `isolate` and `timeout`, as for `check_radius`.

    Returns
    -------
    None

    Examples
    --------
    >>> assert_radius(lambda *case: [[1, 0]], np.array([[0.0], [2.0]]), np.array([[1.0]]), 1.0)
    """
    __tracebackhide__ = True
    _assert(search, Case("given", points, queries, radius=radius), **options)


def point_sets(
    families: Families = None,
    *,
    dtype: Any = np.float64,
    dimensions: Dimensions = None,
    max_points: int = 200,
) -> Any:
    """A strategy for `(points, queries)`, arrays of shape (n, d) and (m, d).

    A draw shrinks towards fewer points, fewer queries and fewer dimensions.

    Parameters
    ----------
    families, dtype, dimensions, max_points
        As for `check_knn`.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Its values are `PointSet`s.

    Examples
    --------
    >>> from hypothesis import find, settings
    >>> find(point_sets(dimensions=2), lambda drawn: True, settings=settings(database=None)).points.shape
    (1, 2)
    """
    st = require("hypothesis.strategies", "testing", "point_sets")
    names = MetricSpace().families(families, dtype)
    axes = MetricSpace().dimensions(dimensions)
    largest = positive_integer(max_points, "max_points")

    @st.composite
    def point_set(draw: Any) -> PointSet:
        family, d = draw(st.sampled_from(names)), draw(st.sampled_from(axes))
        n, seed = draw(st.integers(1, largest)), draw(st.integers(0, 2**32))
        points, queries = generate(family, n, d, m=_QUERIES, dtype=dtype, seed=seed)
        return PointSet(points[: draw(st.integers(1, n))], queries[: draw(st.integers(1, _QUERIES))])

    return point_set()


def search_failure(
    search: Search, contract: Contract, cases: Iterable[Case], dimensions: list[int]
) -> Failure[Case] | None:
    """The most severe failure, shrunk within `dimensions`."""
    moves = SearchMoves(contract.space, dimensions).all()
    return shrunk_failure(lambda case: try_case(search, contract, case), cases, moves, search)


def try_case(search: Search, contract: Contract, case: Case) -> None:
    """Call the search on copies of the case's arrays, and raise `AssertionError` if its answer is wrong."""
    __tracebackhide__ = True
    contract.judge(case, search(case.points.copy(), case.queries.copy(), case.argument))


def _assert(search: Search, case: Case, isolate: bool = False, timeout: float = TIMEOUT, **terms: Any) -> None:
    __tracebackhide__ = True
    contract = Contract.of(**terms)
    contract.validate(np.shape(case.points)[-1], is_radius=case.k is None)
    with sandboxed(search, isolate, timeout) as called:
        try_case(called, contract, case)


def _check(search: Search, contract: Contract, suite: _Suite, isolate: bool, timeout: float) -> None:
    __tracebackhide__ = True
    space = contract.space
    dimensions = space.dimensions(suite.dimensions)
    contract.validate(dimensions[0], suite.is_radius)
    families = space.families(suite.families, suite.dtype, contract.tolerance)
    draw = radius_cases if suite.is_radius else knn_cases
    cases = draw(families, suite.dtype, suite.seed, dimensions, suite.examples, suite.max_points, **space.options)
    with sandboxed(search, isolate, timeout) as called:
        failure = search_failure(called, contract, with_k_at_most(cases, suite.max_k), dimensions)
    if failure is not None:
        options = contract.options | ({"isolate": True, "timeout": timeout} if isolate else {})
        arrays = {"points": failure.case.points, "queries": failure.case.queries}
        arguments = [*arrays, repr(failure.case.argument), *keywords(options)]
        assertion = "assert_radius" if suite.is_radius else "assert_knn"
        raise_with_test(failure, "search", search, assertion, arrays, arguments)
