"""What an audited program was asked: points, queries and a metric. Pairs are named by the caller's indices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U32, UNDERFLOW, UNDERFLOW32, U, gamma, separation
from exactann.metrics.base import EvaluationError, Metric, Precision
from exactann.metrics.pairs import Pairs
from exactann.points.convert import as_points, rounded_to
from exactann.points.meaning import NO_MEANING, format_numbers
from exactann.points.pointset import Points
from exactann.search.api import matched
from exactann.search.sites import without_undefined

# The precisions that an audit can allow for, and what it allows. `proofs/` runs symbols through the formulas.

EXACT = Precision(mpq(0), mpq(0))
FLOAT64 = Precision(U, UNDERFLOW)
FLOAT32 = Precision(U32, UNDERFLOW32)
PRECISIONS = {"float64": FLOAT64, "float32": FLOAT32}

MAX_DIMENSION = 2**21  # up to here, every metric's bound holds in float32


def precision_named(name: Any, role: str = "tolerance") -> Precision:
    if name is None:
        return EXACT
    if not isinstance(name, str) or name not in PRECISIONS:
        raise ValueError(f"{role} must be None, 'float32' or 'float64'; got {name!r}")
    return PRECISIONS[name]


def allowance(stretch: Any, error: Any, underflow: Any) -> tuple[Any, Any]:
    """(factor, slack): if values computed with these errors have r ≤ stretch·t, the true have r ≤ factor·t + slack."""
    return stretch * separation(error), (1 + stretch) * underflow / (1 - error)  # lemma: allowance_is_exact


def distance_error(roundings: Any, u: Any) -> Any:
    """How far, relatively, a computed value can be from the true one rounded up, with so many roundings to its share.

    A root divides the roundings of the power by that power, and adds one of its own.
    """
    return gamma(roundings + 3, u)  # lemma: distance_error_covers


# What an audited program was asked: points, queries and a metric. Pairs are named by the caller's indices.


@dataclass(frozen=True)
class Task:
    metric: Metric
    sites: Points  # bare, with a row for each index
    queries: Points
    shape: tuple[int, ...]  # of the batch
    is_self: bool  # each site asks, and must leave itself out
    absent_sites: np.ndarray  # a mask of those that are nobody's neighbour
    absent_queries: np.ndarray  # a mask of those that have no neighbours

    @classmethod
    def of(cls, points: Any, queries: Any, metric: Any, p: Any, boxsize: Any, skip_zeros: bool = False) -> "Task":
        measure, held, asked, shape = matched(points, queries, metric, p, boxsize)
        sites = held if isinstance(held, Points) else held._described_points()
        if sites.d > MAX_DIMENSION:
            raise ValueError(f"{sites.d:,} dimensions are past an audit's limit of {MAX_DIMENSION:,}")
        if skip_zeros and not measure.is_spatial:
            sites = without_undefined(sites, measure)
            asked = None if asked is None else without_undefined(asked, measure)
        if shape is None:
            asked, shape = sites, (len(sites),)
        bare = sites.described(NO_MEANING), asked.described(NO_MEANING)
        return cls(measure, *bare, shape, queries is None, sites.absent, asked.absent)

    @property
    def search_inputs(self) -> tuple[Points, Points | None]:
        """The first two arguments of `knn` and `within`."""
        sites = self.sites.described(NO_MEANING, self.absent_sites)
        return sites, None if self.is_self else self.queries.described(NO_MEANING, self.absent_queries)

    def selves(self, rows: np.ndarray) -> np.ndarray:
        """The index that each of these queries may not return, or n."""
        return rows if self.is_self else np.full(len(rows), len(self.sites))

    def description(self, tolerance: str | None) -> dict[str, Any]:
        sizes = {"points": len(self.sites), "queries": len(self.queries), "dimension": self.sites.d}
        metric = {"metric": self.metric.name}
        if self.metric.name == "minkowski":
            metric["p"] = format_numbers([self.metric.p or 2])
        if self.metric.boxsize is not None:
            metric["boxsize"] = format_numbers(self.metric.boxsize)
        return sizes | metric | {"tolerance": tolerance}

    def distances(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The reported values of some pairs."""
        return Pairs.of(self.metric, self.sites, self.queries, rows, indices).distances() if len(rows) else np.zeros(0)

    def tied(self, rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether two sites are exactly as far from a query."""
        if not len(rows):
            return np.zeros(0, bool)
        pairs = Pairs.of(
            self.metric, self.sites, self.queries, np.repeat(rows, 2), np.column_stack([left, right]).ravel()
        )
        lefts = np.arange(0, len(pairs), 2)
        return pairs.compare(lefts, lefts + 1) == 0

    def keys(self, rows: np.ndarray, indices: np.ndarray) -> list[Any]:
        return self.metric.exact_keys(self.sites.take(indices), self.queries.take(rows)) if len(rows) else []

    def shifts(self, error: EvaluationError, rows: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
        """How far direct evaluation may shift the value of each pair; 0 where it overflows, as no bound holds then."""
        if error.pair_shift is None or not len(rows):
            return np.full(len(rows), error.shift)
        shifts = error.pair_shift(_doubles(self.sites.take(indices)), _doubles(self.queries.take(rows)), values)
        return np.nan_to_num(shifts + error.shift, posinf=0)


def _doubles(points: Points) -> np.ndarray:
    """The points rounded, with infinity for each that is beyond the doubles."""
    try:
        return points.astype(np.float64)
    except ValueError:
        if len(points) == 1:
            return np.full(points.shape, np.inf)
        return np.vstack([_doubles(points.take([i])) for i in range(len(points))])


# The input as a program that computes in floats would have seen it.

Judge = Callable[..., Any]
"""An audit of fixed answers. It takes the point sets, the type that they were rounded to, and a tolerance."""


def rounded_inputs(inputs: Sequence[Any], always: bool = False) -> Iterator[tuple[str, list[Any]]]:
    """Each float type that can take the point sets and may change them, or `always`, with the sets rounded to it.

    An input that is None stays so.
    """
    exact = [None if given is None else as_points(given, allow_absent=True) for given in inputs]
    for dtype in ("float64", "float32"):
        unchanged = all(p is None or (p.is_plain and np.can_cast(p.values.dtype, dtype)) for p in exact)
        if unchanged and not always:
            continue
        try:
            rounded = [None if p is None else rounded_to(p, dtype) for p in exact]
        except ValueError:  # the type is too narrow for these points
            continue
        yield dtype, rounded


def recheck_with_rounding(
    judge: Judge, inputs: list[Any], report: Any, dtype: str | None, tolerance: str | None, has_radius: bool
) -> list[str]:
    """After a failed audit, a note on the mildest options under which the answers pass, or no note if none do.

    Rounding the input is tried first, and then a tolerance too. `report` was made with `dtype` and `tolerance`.
    """
    readings = {dtype: (inputs, report)}
    for narrower, rounded in () if dtype else rounded_inputs(inputs, always=has_radius):
        try:
            again = judge(rounded, narrower, tolerance)
        except ValueError:  # rounding made a vector zero, say
            continue
        if again.ok:
            return [f"The faults vanish under --as {narrower}: the answers are right for the rounded input."]
        readings[narrower] = rounded, again
    for precision in ("float64", "float32"):
        for read_as, (points, found) in readings.items():
            is_too_large = "gross" in found.sizes or (precision == "float64" and "float32 last bit" in found.sizes)
            if not is_too_large and judge(points, read_as, precision).ok:
                rounding = f"--as {read_as} " if read_as else ""
                return [f"The faults vanish under {rounding}--tolerance {precision}: rounding explains them all."]
    return []
