"""Integer directions whose double cones cover the sphere, and the base class of the indexes that use them.

The directions are the cell centres of an m × … × m grid on d faces of a cube. Their number is exponential in d, so they
are counted before any is made. Each has a `rotation`, which takes it to the last coordinate axis.
"""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.numbers import fraction, non_negative, round_to_nearest
from exactann.chan import formulas
from exactann.chan.base import FilteredIndex, Journal, MemoryBudget, Proposal, euclidean_points
from exactann.chan.bbd import HINT_EPS, BBDTree, Nearby
from exactann.chan.steps import Hint
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.predicates.formulas import squared_norm
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.progress import bar
from exactann.search.index import MAX_BYTES, State

_ADVICE = "a BBDTree gives the same guarantee in linear space, and a larger eps needs fewer"
_LONGEST_COUNT = 30  # digits; a longer count of structures is given as a power of ten

HINT_MARGIN = formulas.longest(formulas.search_tolerance(HINT_EPS)) ** 2  # a computed square times this is a true r²

Axis = tuple[int, ...]


def grid_size(sine2: mpq, d: int) -> int:
    """The least m whose grid covers every direction in d dimensions."""
    m = max(1, int(isqrt((d - 1) // sine2)))
    while formulas.covering_margin(m, sine2, d) < 0:
        m += 1
    return m


def directions(m: int, d: int) -> Iterator[Axis]:
    for face in range(d):
        for rest in itertools.product(range(1 - m, m, 2), repeat=d - 1):
            yield (*rest[:face], m, *rest[face:])


def rotation(axis: Axis, bits: int) -> np.ndarray:
    """Exactly orthogonal rational rows, the last along `axis`. Each one's length is in (1 − 2^−bits, 1]."""
    first = axis.index(max(axis))
    across = formulas.frame_vectors(axis[first:] + axis[:first])
    rows = np.empty((len(axis), len(axis)), object)
    for i, row in enumerate([*(w[-first:] + w[:-first] for w in across), axis]):
        square = squared_norm(row)
        places = bits + square.bit_length()
        scale = mpq(isqrt(4**places // square), 2**places)
        rows[i] = [scale * x for x in row]
    return rows


class SquaredRadii(NamedTuple):
    """For each query, the squared radii that `range_search` takes."""

    keep: np.ndarray
    report: np.ndarray


class Directed(Protocol):
    """The structure of one cone or plane."""

    def improve(self, queries: np.ndarray, radii: SquaredRadii, found: np.ndarray, squares: np.ndarray) -> int: ...


D = TypeVar("D", bound=Directed)


class DirectionalIndex(FilteredIndex[list[D]]):
    """What cones and planes share: a structure for each direction, and a BBD-tree that gives each query its hint."""

    _plural: str
    """What messages call the structures."""

    axes: tuple[Axis, ...]
    """The integer direction of each structure, which stands for its opposite too."""

    @standard_mode
    def __init__(
        self,
        points: Any,
        eps: Any,
        *,
        max_bytes: int = MAX_BYTES,
        metric: str | None = None,
        p: Any = None,
        boxsize: Any = None,
    ) -> None:
        name = type(self).__name__
        sites = self._adopt(euclidean_points(points, name, metric, p, boxsize))
        self._promise(non_negative(eps, "eps"))
        if not self._eps:
            raise ValueError(f"{name} needs eps > 0; for exact answers use KDTree, or BBDTree with eps = 0")
        self._budget = MemoryBudget(max_bytes)
        sine2 = formulas.widest_sine2(self._eps)
        axes = self._directions_that_fit(sine2, *sites.shape)
        self._sine2 = min(sine2, mpq(1))
        self.squared_sine = fraction(self._sine2)
        """δ²: every direction is within this squared sine of some cone's axis, or of some plane."""
        self._hint_tree = BBDTree(sites, HINT_EPS)
        self._hint_tree._budget = self._budget
        self._sites = self._hint_tree._sites
        self._build(axes)

    @property
    def nbytes(self) -> int:
        """About the memory that counts against `max_bytes`."""
        return self._budget.spent

    @staticmethod
    @abstractmethod
    def _direction_dimension(d: int) -> int:
        """The dimension of the space whose directions must be covered."""

    @staticmethod
    @abstractmethod
    def _bytes_for_one(n: int, d: int) -> int:
        """About the memory of one structure, before it is built."""

    @abstractmethod
    def _build(self, axes: tuple[Axis, ...]) -> None:
        """Set `axes`, and build the structures. Each is passed to `_spend`."""

    @abstractmethod
    def _rotation(self, direction: int) -> np.ndarray:
        """The rational frame of the structure about axes[direction]."""

    @abstractmethod
    def _builder(self, exact: bool) -> Callable[[np.ndarray], D]:
        """What makes a structure over the sites, from its frame."""

    def _built(self, exact: bool) -> Iterator[D]:
        build = self._builder(exact)
        with bar(len(self.axes), f"building exact {self._plural}" if exact else f"building {self._plural}") as advance:
            for direction in range(len(self.axes)):
                matrix = self._rotation(direction)
                yield build(matrix if exact else np.frompyfunc(round_to_nearest, 1, 1)(matrix).astype(np.float64))
                advance(1)

    def _build_rational_copy(self) -> list[D]:
        return list(self._built(exact=True))

    def _hints(self, queries: Cloud, positions: np.ndarray, exact: bool, journal: Journal | None) -> Nearby:
        hints = self._hint_tree._search(queries, positions, HINT_EPS, exact, journal)
        if journal:
            [square] = self._exact_squares(queries, Proposal(positions, hints.sites))
            journal.steps[:] = [Hint(int(hints.sites[0]), fraction(square))]
        return hints

    def _radii(self, squares: np.ndarray, margin: mpq) -> SquaredRadii:
        """The radii of the cylinders or the slabs, for the hints r² = margin·squares."""

        def squared(radius: mpq) -> np.ndarray:
            share = radius**2 * self._sine2 * margin
            return squares * (share if squares.dtype == object else round_to_nearest(share))

        return SquaredRadii(keep=squared(formulas.keep_radius(mpq(1))), report=squared(formulas.report_radius(mpq(1))))

    @staticmethod
    def _candidate(structure: Directed, row: np.ndarray, radii: SquaredRadii) -> int | None:
        """The best site that one cylinder or slab gives, even if it is farther than the hint."""
        found = np.array([-1])
        structure.improve(row, radii, found, np.array([math.inf], row.dtype))
        return None if found[0] < 0 else int(found[0])

    def _isolate(self, queries: Cloud, positions: np.ndarray, found: np.ndarray, journal: Journal | None) -> Proposal:
        return self._hint_tree._isolate(queries, positions, found, journal)

    def _place(self, queries: Points, workers: int) -> Cloud:
        return self._hint_tree._place(queries, workers)

    def _directions_that_fit(self, sine2: mpq, n: int, d: int) -> tuple[Axis, ...]:
        """Directions that cover the sphere; refused at once if a structure for each would not fit."""
        k = self._direction_dimension(d)
        m = grid_size(sine2, k)
        digits = math.log10(k) + (k - 1) * math.log10(m)
        if digits > _LONGEST_COUNT:
            raise self._budget.refusal(f"about 10^{digits:.0f} {self._plural} are", _ADVICE)
        count = formulas.cone_count(m, k)
        self._budget.check(count * self._bytes_for_one(n, d), f"{count:,} {self._plural}", _ADVICE)
        return tuple(directions(m, k))

    def _spend(self, size: int) -> None:
        self._budget.spend(size, f"{len(self.axes):,} {self._plural}", _ADVICE)

    def _state(self) -> State:
        return {"eps": str(self._eps), "max_bytes": self._budget.max_bytes}
