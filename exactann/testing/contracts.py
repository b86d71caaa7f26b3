"""Contracts for other people's searches. A correct search passes under any order of ties.

A failure is shrunk, and printed as a test that fails for the same reason. The same seed gives the same cases.
"""

import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import non_negative, positive_integer
from exactann.oracle.audit import audit
from exactann.oracle.indices import as_table
from exactann.oracle.precision import EXACT, precision_named
from exactann.oracle.radius import audit_radius
from exactann.oracle.report import Report
from exactann.runtime.mode import standard_mode
from exactann.search.knn import knn
from exactann.testing.families import DIMENSIONS, chosen, dimensions_of, generate, sizes
from exactann.testing.shrinking import Case, shrink

Search = Callable[[np.ndarray, np.ndarray, Any], Any]
Families = str | Iterable[str] | None

_QUERIES = 24


def check_knn(
    search: Search,
    *,
    eps: Any = 0,
    dtype: Any = np.float64,
    tolerance: str | None = None,
    seed: int = 0,
    families: Families = None,
    dimensions: int | Iterable[int] = DIMENSIONS,
    examples: int = 30,
    max_points: int = 300,
) -> None:
    """Run `search(points, queries, k) -> indices` on `examples` inputs of each family, and audit every answer.

    A wrong answer or an exception raises `AssertionError` with a shrunk case. With a `tolerance`, the default families
    leave out "overflow", where no error bound holds.
    """
    __tracebackhide__ = True
    exact = non_negative(eps, "eps")
    options = {"eps": eps if type(eps) in (int, float) else str(exact)} if exact else {}
    axes = dimensions_of(dimensions)
    inputs = knn_cases(_families(families, dtype, tolerance), dtype, seed, axes, examples, max_points)
    _check(assert_knn, search, inputs, axes, options | ({"tolerance": tolerance} if tolerance else {}))


def check_radius(
    search: Search,
    *,
    closed: bool = True,
    dtype: Any = np.float64,
    tolerance: str | None = None,
    seed: int = 0,
    families: Families = None,
    dimensions: int | Iterable[int] = DIMENSIONS,
    examples: int = 30,
    max_points: int = 300,
) -> None:
    """As `check_knn`, for `search(points, queries, radius) -> a list of indices for each query`."""
    __tracebackhide__ = True
    options: dict[str, Any] = {} if closed else {"closed": False}
    axes = dimensions_of(dimensions)
    inputs = radius_cases(_families(families, dtype, tolerance), dtype, seed, axes, examples, max_points)
    _check(assert_radius, search, inputs, axes, options | ({"tolerance": tolerance} if tolerance else {}))


def assert_knn(search: Search, points: np.ndarray, queries: np.ndarray, k: int, **options: Any) -> None:
    """Run one search and audit it, with `audit`'s options. Past the n-th rank, a row may be padded or may stop."""
    __tracebackhide__ = True
    answer = search(points.copy(), queries.copy(), k)
    try:
        table = as_table(answer, (len(queries),))
    except ValueError as error:
        raise AssertionError(f"the search must return indices alone: {error}") from None
    if table.shape[1] > k:
        raise AssertionError(f"the search returned {table.shape[1]} neighbours for k = {k}")
    _demand(audit(points, queries, np.pad(table, ((0, 0), (0, k - table.shape[1])), constant_values=-1), **options))


def assert_radius(search: Search, points: np.ndarray, queries: np.ndarray, radius: float, **options: Any) -> None:
    """Run one radius search and audit it, with `audit_radius`'s options."""
    __tracebackhide__ = True
    _demand(audit_radius(points, queries, radius, search(points.copy(), queries.copy(), radius), **options))


def knn_cases(
    families: Families = None,
    dtype: Any = np.float64,
    seed: int = 0,
    dimensions: int | Iterable[int] = DIMENSIONS,
    examples: int = 30,
    max_points: int = 300,
) -> Iterator[Case]:
    """The cases of `check_knn`, smallest first. Only "large_k" asks for more neighbours than there are points."""
    names, axes = chosen(families, dtype), dimensions_of(dimensions)
    counts = sizes(positive_integer(examples, "examples"), positive_integer(max_points, "max_points"))
    for step, n in enumerate(counts):
        for family in names:
            rng = np.random.default_rng([int(non_negative(seed, "seed")), step, *family.encode()])
            k = n + rng.choice([0, 1, 5]) if family == "large_k" else min(n, rng.choice([1, 1, 2, 3, 5, 10, 40]))
            drawn = generate(family, n, axes[step % len(axes)], m=_QUERIES, dtype=dtype, seed=int(rng.integers(2**62)))
            yield Case(family, *drawn, k=int(k))


def radius_cases(*args: Any, **kwargs: Any) -> Iterator[Case]:
    """The cases of `check_radius`, chosen as by `knn_cases`. The sphere passes through a point, or a last bit off."""
    for step, case in enumerate(knn_cases(*args, **kwargs)):
        yield Case(case.family, case.points, case.queries, radius=_radius(case, np.random.default_rng(step)))


@standard_mode
def _radius(case: Case, rng: np.random.Generator) -> float:
    form = np.float32 if case.points.dtype == np.float32 else np.float64
    distance = knn(case.points, case.queries[:1], min(case.k or 1, len(case.points)), workers=1)[0][0, -1]
    radius = form(min(distance, float(np.finfo(form).max)))
    return float(rng.choice(np.array([radius, np.nextafter(radius, form(0)), 0]), p=[0.6, 0.3, 0.1]))


def _families(families: Families, dtype: Any, tolerance: str | None) -> list[str]:
    bounded = precision_named(tolerance) != EXACT and families is None
    return [name for name in chosen(families, dtype) if not (bounded and name == "overflow")]


def _demand(report: Report) -> None:
    __tracebackhide__ = True
    if not report.ok:
        raise AssertionError(report)


def _check(
    contract: Callable[..., None], search: Search, cases: Iterable[Case], axes: list[int], options: dict[str, Any]
) -> None:
    __tracebackhide__ = True
    failure: Exception | None = None

    def fails(case: Case) -> bool:
        """Once there is a failure, only another of its type counts."""
        nonlocal failure
        try:
            contract(search, case.points, case.queries, case.argument, **options)
        except Exception as error:
            if failure is None or type(error) is type(failure):
                failure = error
                return True
        return False

    if (found := next(filter(fails, cases), None)) is None:
        return
    case, wrong = shrink(found, fails, axes), isinstance(failure, AssertionError)
    raise AssertionError(
        f"The search fails on the family {case.family!r}.\n{failure if wrong else repr(failure)}\n\n"
        f"Paste this test beside the search:\n\n{_as_test(contract.__name__, search, case, options)}"
    ) from (None if wrong else failure)


def _as_test(contract: str, search: Search, case: Case, options: dict[str, Any]) -> str:
    name = getattr(search, "__qualname__", "")
    if not name.isidentifier() or name in ("points", "queries", "np"):
        name = "search"
    arguments = [name, "points", "queries", repr(case.argument), *(f"{k}={v!r}" for k, v in options.items())]
    body = [
        "import numpy as np",
        f"from exactann.testing import {contract}",
        "",
        f"points = {_literal(case.points)}",
        f"queries = {_literal(case.queries)}",
        f"{contract}({', '.join(arguments)})",
    ]
    return f"def test_{case.family}():\n" + textwrap.indent("\n".join(body), "    ") + "\n"


def _literal(array: np.ndarray) -> str:
    """Source text that gives the array back to the bit."""
    rows = repr(array.tolist())
    if len(rows) > 72:
        rows = "[\n" + "".join(f"    {row!r},\n" for row in array.tolist()) + "]"
    return f"np.array({rows}, dtype=np.{array.dtype.name})"
