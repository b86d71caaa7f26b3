"""Run someone's search through the cases, and judge every answer. The same seed gives the same cases."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from exactann.testing.cases import (
    EXAMPLES,
    MAX_POINTS,
    Case,
    Dimensions,
    Families,
    MetricSpace,
    knn_cases,
    radius_cases,
    with_k_at_most,
)
from exactann.testing.contracts import Contract
from exactann.testing.sandbox import TIMEOUT, Sandbox
from exactann.testing.shrinking import Failure, SearchMoves, keywords, raise_with_test, shrunk_failure

Search = Callable[[np.ndarray, np.ndarray, Any], Any]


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
    axes = contract.space.dimensions(dimensions)
    contract.validate(axes[0], is_radius=False)
    names = contract.space.families(families, dtype, tolerance)
    cases = knn_cases(names, dtype, seed, axes, examples, max_points, **contract.space.options)
    _check(search, contract, with_k_at_most(cases, max_k), axes, isolate, timeout)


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
    axes = contract.space.dimensions(dimensions)
    contract.validate(axes[0], is_radius=True)
    names = contract.space.families(families, dtype, tolerance)
    cases = radius_cases(names, dtype, seed, axes, examples, max_points, **contract.space.options)
    _check(search, contract, cases, axes, isolate, timeout)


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


def search_failure(
    search: Search, contract: Contract, cases: Iterable[Case], dimensions: list[int]
) -> Failure[Case] | None:
    """The most severe failure, shrunk within `dimensions`."""
    moves = SearchMoves(contract.space, dimensions).all()
    sandbox = search if isinstance(search, Sandbox) else None
    return shrunk_failure(lambda case: try_case(search, contract, case), cases, moves, sandbox)


def try_case(search: Search, contract: Contract, case: Case) -> None:
    __tracebackhide__ = True
    contract.judge(case, search(case.points.copy(), case.queries.copy(), case.argument))


def _assert(search: Search, case: Case, isolate: bool = False, timeout: float = TIMEOUT, **terms: Any) -> None:
    __tracebackhide__ = True
    contract = Contract.of(**terms)
    contract.validate(np.shape(case.points)[-1], is_radius=case.k is None)
    with Sandbox(search, timeout) if isolate else contextlib.nullcontext(search) as called:
        try_case(called, contract, case)


def _check(
    search: Search, contract: Contract, cases: Iterable[Case], dimensions: list[int], isolate: bool, timeout: float
) -> None:
    __tracebackhide__ = True
    with Sandbox(search, timeout) if isolate else contextlib.nullcontext(search) as called:
        failure = search_failure(called, contract, cases, dimensions)
    if failure is not None:
        case = failure.case
        options = contract.options | ({"isolate": True, "timeout": timeout} if isolate else {})
        arrays = {"points": case.points, "queries": case.queries}
        assertion = "assert_radius" if case.k is None else "assert_knn"
        raise_with_test(
            failure, "search", search, assertion, arrays, [*arrays, repr(case.argument), *keywords(options)]
        )
