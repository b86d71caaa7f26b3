"""Which searches a check asks for: every family at growing sizes, in many dimensions, with many k. A seed fixes all."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import non_negative, positive_integer
from exactann.runtime.mode import standard_mode
from exactann.search.knn import knn
from exactann.testing.spaces import Dimensions, Families, Space

EXAMPLES = 24
MAX_POINTS = 5000

_SMALL = 300  # points, in all but the last eighth of the cases
_MOST_COORDINATES = 60_000  # in a large case, at the default `max_points`
_MOST_RANKS = 6000  # in an answer, unless it has only two rows
_QUERY_COUNTS = (1, 7, 16, 24, 24, 25, 25, 33, 33, 67)
_SMALL_KS = (1, 1, 1, 2, 2, 3, 4, 5, 8, 10, 17, 40)
_LARGE_KS = (1, 1, 2, 5, 10, 10, 33, 100, 300)


@dataclass(frozen=True)
class Case:
    """One call of a search: with a `k`, or else with a `radius`."""

    family: str
    points: np.ndarray
    queries: np.ndarray
    k: int | None = None
    radius: float | None = None

    @property
    def argument(self) -> int | float | None:
        return self.radius if self.k is None else self.k

    @property
    def size(self) -> tuple[int, ...]:
        """Orders cases by how hard they are to read."""
        return len(self.points) + len(self.queries), self.k or 0, self.points.shape[1]


def knn_cases(
    families: Families = None,
    dtype: Any = np.float64,
    seed: int = 0,
    dimensions: Dimensions = None,
    examples: int = EXAMPLES,
    max_points: int = MAX_POINTS,
    **metric: Any,
) -> Iterator[Case]:
    """The cases of `check_knn`, roughly smallest first. Only "large_k" asks for more neighbours than there are points.

    Parameters
    ----------
    families, dtype, seed, dimensions, examples, max_points
        As for `check_knn`.
    **metric
        `metric`, `p` and `boxsize`.

    Returns
    -------
    iterator of Case

    Examples
    --------
    >>> [case.points.shape for case in knn_cases("lattice", dimensions=2, examples=1, max_points=9)]
    [(9, 2)]
    """
    space = Space(**metric)
    names = space.families(families, dtype)
    seed = int(non_negative(seed, "seed"))
    limits = _size_limits(positive_integer(examples, "examples"), positive_integer(max_points, "max_points"))
    rng = np.random.default_rng([seed, *"".join(names).encode()])
    axes = _dealt(space.dimensions(dimensions), rng)
    for low, high in itertools.pairwise([0, *limits]):
        for place, family in enumerate(rng.permutation(names).tolist()):
            if place % 3 != 2:  # every third case has the shape of the one before, which exposes a stale cache
                d = next(axes)
                n = max_points if high == max_points else _size(low, high, rng)
                n = min(n, max(_SMALL, _MOST_COORDINATES * max(1, max_points // MAX_POINTS) // d))
            k = _neighbour_count(family, n, rng)
            m = _query_count(n, k, rng)
            yield Case(family, *space.draw(family, n, d, m, dtype, int(rng.integers(2**62))), k=k)


def with_k_at_most(cases: Iterable[Case], max_k: int | None) -> Iterable[Case]:
    """The same points and queries, with no more than `max_k` neighbours asked for. None sets no limit."""
    if max_k is None:
        return cases
    most = positive_integer(max_k, "max_k")
    return (replace(case, k=case.k and min(case.k, most)) for case in cases)


def radius_cases(*args: Any, **kwargs: Any) -> Iterator[Case]:
    """The cases of `check_radius`. A radius is 0, or its sphere passes through a point or a last bit from it.

    Parameters
    ----------
    *args, **kwargs
        As for `knn_cases`, whose points these cases share.

    Returns
    -------
    iterator of Case

    Examples
    --------
    >>> case = next(radius_cases("lattice"))
    >>> case.k is None and case.radius >= 0
    True
    """
    space = Space(**{name: kwargs[name] for name in ("metric", "p", "boxsize") if name in kwargs})
    for number, case in enumerate(knn_cases(*args, **kwargs)):
        yield replace(with_radius(case, number, space), k=None)


@standard_mode
def with_radius(case: Case, seed: int, space: Space) -> Case:
    """Add a radius, of the points' own type, at about the first query's k-th neighbour.

    Of the queries whose balls hold over `_SMALL` points, only the first stays: the others would add cost and no more.
    """
    n = len(case.points)
    form = np.float32 if case.points.dtype == np.float32 else np.float64
    distances, _ = knn(case.points, case.queries[:1], min(case.k or 1, n), workers=1, **space.options)
    through_point = form(min(distances[0, -1], float(np.finfo(form).max)))
    radii = np.array([through_point, np.nextafter(through_point, form(0)), 0])
    radius = float(np.random.default_rng(seed).choice(radii, p=[0.6, 0.3, 0.1]))
    if n <= _SMALL:
        return replace(case, radius=radius)
    distances, _ = knn(case.points, case.queries, _SMALL + 1, workers=1, **space.options)
    crowded = np.flatnonzero(distances[:, -1] <= radius)
    return replace(case, radius=radius, queries=np.delete(case.queries, crowded[1:], axis=0))


def _size_limits(count: int, largest: int) -> list[int]:
    """The most points in each of `count` rounds: a geometric rise to `_SMALL`, and then a steeper one to `largest`."""
    large = math.ceil(count / 8) if largest > _SMALL else 0
    small = np.geomspace(1, min(largest, _SMALL), count - large + 1)[1:]
    return [*map(int, small), *map(int, np.geomspace(_SMALL, largest, large + 1)[1:])]


def _size(low: int, high: int, rng: np.random.Generator) -> int:
    """Above `low` if possible, and up to `high`; often at or beside a power of two, where leaves and blocks fill."""
    edges = [n for power in range(high.bit_length() + 1) for n in range(2**power - 1, 2**power + 2) if low < n <= high]
    if edges and rng.random() < 0.4:
        return int(rng.choice(edges))
    return int(rng.integers(min(low + 1, high), high + 1))


def _neighbour_count(family: str, n: int, rng: np.random.Generator) -> int:
    if family == "large_k":
        return n + int(rng.choice([0, 1, 5]))
    return min(n, int(rng.choice(_SMALL_KS if n <= _SMALL else _LARGE_KS)))


def _query_count(n: int, k: int, rng: np.random.Generator) -> int:
    """Counts that leave every kind of last block, and now and then far more queries than points."""
    m = 261 if n <= 40 and rng.random() < 0.02 else int(rng.choice(_QUERY_COUNTS[2 * (n > _SMALL) :]))
    return min(m, max(2, _MOST_RANKS // k))


def _dealt(dimensions: list[int], rng: np.random.Generator) -> Iterator[int]:
    """Every dimension in turn, shuffled. Those up to 3, where trees prune the most, come five times as often."""
    deck = [d for d in dimensions for _ in range(5 if d <= 3 else 1)]
    while True:
        yield from rng.permutation(deck).tolist()
