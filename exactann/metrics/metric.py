"""A metric is all that a search knows about distances. Nothing outside its own file asks which one it is.

Each pair of points has an exact *key*, smaller being better. The value that is reported rises with the key, or falls.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction
from exactann.metrics.pairs import Pairs
from exactann.metrics.rounding import Enclosure, EvaluationError, Precision
from exactann.points.cloud import MAX_POINTS, Cloud
from exactann.points.frame import Frame
from exactann.points.meaning import NO_MEANING
from exactann.points.pointset import Points

_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Metric(ABC):
    name: ClassVar[str]

    sense: ClassVar[int] = 1
    """−1 if a larger reported value is the better."""

    is_spatial: ClassVar[bool] = True
    """Whether it has balls, and estimates by which a tree can be searched."""

    can_scan: ClassVar[bool] = False
    """Whether the scan has filters for it."""

    keeps_coordinates: ClassVar[bool] = True
    """Whether its clouds are the points themselves, in a frame. Then plain doubles need no preparing."""

    seconds_per_coordinate: ClassVar[float] = 2e-6
    """Roughly what an exact key costs."""

    @property
    def missing(self) -> float:
        """The value reported for a neighbour that does not exist."""
        return self.sense * math.inf

    @property
    def p(self) -> mpq | float | None:
        """Which p-norm it is, if it is one."""
        return None

    @property
    def boxsize(self) -> tuple[mpq, ...] | None:
        """In a periodic box, one size for all axes or one for each, with 0 where an axis does not wrap."""
        return None

    def box_for(self, d: int) -> tuple[mpq, ...] | None:
        """The size of the box on each of d axes."""
        return self.boxsize * d if self.boxsize is not None and len(self.boxsize) == 1 else self.boxsize

    def shares_clouds_with(self, other: "Metric") -> bool:
        """Whether a tree that was built for one of them serves the other."""
        return self == other or (None not in (self.p, other.p) and self.boxsize == other.boxsize)

    # Exact arithmetic

    @abstractmethod
    def exact_keys(self, sites: Points, queries: Points) -> list[Any]:
        """The key of each site and the query in the same row. Keys have `<` and `==`, and both are exact."""

    @abstractmethod
    def reported(self, key: Any) -> float:
        """The value that a key stands for, rounded up to a double."""

    def radius_key(self, radius: mpq) -> Any:
        """The key of a pair that is exactly this far apart."""
        raise NotImplementedError(f"there is no radius search under the {self.name} metric")

    # Audits

    exact_name: ClassVar[str] = "distance"
    """What `exact_value` is."""

    @property
    def power(self) -> int:
        """A direct evaluation ranks the value to this power, and takes the root last."""
        return 1

    def enclose(self, key: Any, bits: int) -> Enclosure:
        """Around (sense·value)^power, closing in as `bits` grows. If that is rational, both ends are it."""
        return Enclosure(key, key)

    def exact_value(self, key: Any) -> Fraction | None:
        """The rational that determines the value, if there is one."""
        return fraction(key)

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        """What another program's direct evaluation in that precision can get wrong."""
        raise NotImplementedError(f"an audit knows no error bound for the {self.name} metric")

    # Floats

    def cloud(self, points: Points, sites: Cloud | None = None) -> Cloud:
        """Sites as kernels read them; or, given those, queries."""
        return self.cloud_in(points, None if sites is None else sites.frame)

    def cloud_in(self, points: Points, frame: Frame | None) -> Cloud:
        """The same in a given frame, or in one that is fitted to the points."""
        return Cloud.of(points, frame)

    def lengths(self, radii: Points, sites: Cloud) -> Cloud:
        """A column of radii, as lengths among the coordinates of the sites' cloud."""
        return Cloud.of(radii, Frame((), sites.frame.unit))

    def shared_frame(self, frame: Frame, queries: Points, many: bool) -> Frame:
        """The sites' frame, or one that suits these queries so much better that it repays a new tree."""
        if frame.holds(frame.restated(queries)):
            return frame
        return (frame.refined_for(queries) if many else frame).enlarged_for(queries)

    @abstractmethod
    def compiled(self, sites: Cloud, queries: Cloud) -> Any:
        """The half of the metric that kernels call, for these clouds. `compiled.py` lists its methods."""

    def eps_factor(self, eps: mpq) -> mpq:
        """A search within 1 + eps may skip a box beyond the reach of this share of its k-th estimate."""
        return mpq(1)

    def excess(self, sites: Cloud) -> Any:
        """What tells sites apart for a query that is too far away for estimates, or None. See `excess.py`."""
        return None

    # Points

    def undefined(self, points: Points) -> np.ndarray:
        """A mask of the points that are at no distance from anything."""
        return np.zeros(len(points), bool)

    why_undefined: ClassVar[str] = ""

    def check(self, points: Points, name: str, first: int = 0) -> None:
        """Raise ValueError if the metric is undefined for one of the points, whose rows are counted from `first`."""
        step = max(1, _VALUES_AT_ONCE // points.d)
        for start in range(0, len(points), step):
            rows = range(first + start, first + start + step)
            self._refuse_undefined(points.take(slice(start, start + step)), rows, name)

    def likeness(self, points: Points) -> np.ndarray:
        """A row for each point. Points whose rows are equal tie for every query."""
        return points.stored_rows

    def pairs(self, sites: Points, queries: Points, rows: Any, indices: Any) -> Pairs:
        """Pair i joins queries[rows[i]] to sites[indices[i]]. For `nearest`, each query's pairs must be adjacent.

        The rows named are copied as doubles, so a caller with very many pairs passes some at a time.
        """
        asked, query_positions = np.unique(np.asarray(rows, np.intp), return_inverse=True)
        named, site_positions = np.unique(np.asarray(indices, np.intp), return_inverse=True)
        site_cloud = self._cloud_of_rows(sites, named, "points", None)
        query_cloud = self._cloud_of_rows(queries, asked, "queries", site_cloud)
        return Pairs(self, site_cloud, query_cloud, query_positions, site_positions)

    def _cloud_of_rows(self, points: Points, rows: np.ndarray, name: str, sites: Cloud | None) -> Cloud:
        """Some rows, labelled with their places among all the points."""
        if len(points) > MAX_POINTS:
            raise ValueError(f"{len(points):,} points are past the limit of {MAX_POINTS:,}")
        some = points.take(rows)
        self._refuse_undefined(some, rows, name)
        cloud = self.cloud(some, sites)
        return replace(cloud, labels=rows.astype(np.uint32), source=None if cloud.source is None else points)

    def _refuse_undefined(self, points: Points, rows: np.ndarray | range, name: str) -> None:
        undefined = np.flatnonzero(self.undefined(points.described(NO_MEANING)) & ~points.absent)
        if len(undefined):
            raise ValueError(f"{name}, row {rows[undefined[0]]}: {self.why_undefined}")
