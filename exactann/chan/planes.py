"""`PlaneIndex`: a (1+ε)-neighbour from O(ε^(−(d−2)/2)) planes, each searched in O(log² n) expected steps.

Given a hint r, some plane through the query passes within δr of the nearest site p. Of the sites that a range query
finds that near it, the nearest within the plane is no farther than p there, and within 2δr across it.

Each plane has a BBD-tree on the sites' projections across it. A node's nearest site within the plane comes from a
hierarchy of Delaunay graphs (`delaunay/hierarchy.py`). To save memory, a node at an odd depth asks its children
instead, and a small node is scanned.

The projections are computed in doubles, and rounded to a very fine grid, on which the hierarchy is exact. Both
roundings are paid for from the slack in eps, as the cones' are.

References: Chan, "Approximate nearest neighbor queries revisited" (1998).
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import point_square
from exactann.arithmetic.numbers import binary_exponent, round_up
from exactann.chan import formulas
from exactann.chan.base import (
    OUTLYING_QUERY,
    Attempt,
    Journal,
    coordinates,
    for_dtype,
    rational_bytes,
    sizes,
)
from exactann.chan.bbd import trusted
from exactann.chan.bbd_tree import (
    CHILD,
    NO_LEFT,
    NO_OFFSETS,
    NODE,
    REPORTED,
    START,
    STOP,
    VERDICT,
    CellTree,
    grow,
    range_search,
)
from exactann.chan.directions import HINT_MARGIN, Axis, DirectionalIndex, SquaredRadii, rotation
from exactann.chan.morton import rough_order
from exactann.chan.steps import Plane
from exactann.delaunay.hierarchy import BYTES_PER_SITE, EXTENT, Hierarchy, nearest_site
from exactann.points.cloud import Cloud
from exactann.runtime.jit import axes, inline, kernel, signed, unsigned
from exactann.runtime.threads import checkpoint

LEAF = 128
"""The most sites in a leaf, unless they lie in one parallel plane. Below the root, so few sites are scanned."""

_NO_HIERARCHY = -1
_WIDEST_GAP = 2.0**60  # the grid reaches sites up to this many times the bulk's size
_OVERHEAD = 4096  # bytes of Python objects for each plane


class Slabs(NamedTuple):
    """The structure of one plane. It serves a slab of any width about any parallel plane."""

    rotation: np.ndarray  # (d, d): the rows across the plane, and then the two within it
    tree: CellTree
    hierarchy: Hierarchy
    tops: np.ndarray  # (nodes,): each node's top vertex in the hierarchy, or _NO_HIERARCHY

    @classmethod
    def over(cls, points: np.ndarray, labels: np.ndarray, rotation: np.ndarray) -> "Slabs":
        tree = grow(_projected(points, rotation), len(rotation) - 2, LEAF)
        tree = tree._replace(labels=labels[tree.labels], outlines=np.empty((0, 2, 2), np.intp))  # no trace shows them
        links = tree.links
        is_large = links[:, STOP] - links[:, START] > LEAF
        is_chosen, level = is_large & (links[:, CHILD] == 0), np.zeros(1, np.intp)
        is_chosen[0] = True
        while len(level := _children(links, _children(links, level))):
            is_chosen[level] = is_large[level]
        tops = np.full(len(links), _NO_HIERARCHY, np.int32)
        groups = (np.arange(start, stop) for start, stop in links[is_chosen][:, [START, STOP]])
        hierarchy, tops[is_chosen] = Hierarchy.over(tree.points[:, -2:], groups)
        return cls(rotation, tree, hierarchy, tops)

    def improve(self, queries: np.ndarray, radii: SquaredRadii, found: np.ndarray, squares: np.ndarray) -> int:
        """Replace each query's `found` and `squares` if its slab gives a nearer site, and return the cost."""
        d, projected = len(self.rotation), _projected(queries, self.rotation)
        order, signs = rough_order(projected, d - 2), self.hierarchy.signs_for(projected[:, -2:])
        return for_dtype(_improve, projected)(axes(d), self, signs, projected, order, radii, found, squares)

    @property
    def nbytes(self) -> int:
        return self.rotation.nbytes + self.tree.nbytes + self.hierarchy.nbytes + self.tops.nbytes


def _projected(rows: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Coordinates across a plane and within it. Doubles are rounded to whole numbers."""
    projected = rows @ rotation.T
    return projected if projected.dtype == object else np.rint(projected, out=projected)


def _children(links: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    firsts = links[nodes, CHILD]
    return np.add.outer(firsts[firsts > 0], [0, 1]).ravel()


@kernel
def _improve(
    dims: tuple,
    slabs: Slabs,
    signs: Any,
    queries: np.ndarray,
    order: np.ndarray,
    radii: SquaredRadii,
    found: np.ndarray,
    squares: np.ndarray,
) -> int:
    """The kernel of `Slabs.improve`."""
    visits = np.empty((len(slabs.tops), 3), np.intp)
    return _search_slabs(dims, slabs, signs, queries, order, radii, visits, found, squares)


@inline
def _search_slabs(
    dims: tuple,
    slabs: Slabs,
    signs: Any,
    queries: np.ndarray,
    order: np.ndarray,
    radii: SquaredRadii,
    visits: np.ndarray,
    found: np.ndarray,
    squares: np.ndarray,
) -> int:
    d, tree, cost = len(dims), slabs.tree, 0
    for query in order:
        q, site, best = queries[query], signed(found[query]), squares[query]
        count = range_search(d - 2, tree, q, radii.keep[query], radii.report[query], NO_OFFSETS, NO_LEFT, 0, visits)
        cost += count
        for visit in range(count):
            node, verdict = signed(visits[visit, NODE]), visits[visit, VERDICT]
            if verdict < REPORTED:
                continue
            child = signed(tree.links[unsigned(node), CHILD])
            asks_children = child != 0 and slabs.tops[unsigned(node)] == _NO_HIERARCHY
            for part in range(child if asks_children else node, child + 2 if asks_children else node + 1):
                start, stop = signed(tree.links[unsigned(part), START]), signed(tree.links[unsigned(part), STOP])
                top = signed(slabs.tops[unsigned(part)])
                if top != _NO_HIERARCHY and verdict == REPORTED:
                    # lemma: plane_site_is_near
                    start, steps = nearest_site(signs, slabs.hierarchy, top, q[d - 2 :], query)
                    stop = start + 1
                    cost += steps
                cost += stop - start
                for i in range(start, stop):
                    square = point_square(d, tree.points, i, q)
                    if square < best:
                        site, best = signed(tree.labels[unsigned(i)]), square
        found[query], squares[query] = site, best
    return cost


class PlaneIndex(DirectionalIndex[Slabs]):
    """Chan's planes: a neighbour within 1 + eps, in O(ε^(−(d−2)/2) log² n) expected steps.

    On a line or in a plane, the neighbour is a nearest one.

    Parameters
    ----------
    points : array_like, shape (n, d)
    eps : number
        Above 0.
    max_bytes : int
        The memory allowed for the planes, and for their copy in rationals should rounding leave a query in doubt.
        A build that would take more raises `ValueError`.
    metric, p, boxsize
        Anything but the plain Euclidean distance raises `ValueError`.

    Examples
    --------
    >>> index = PlaneIndex([[0, 0, 0], [1, 2, 2], [30, 40, 0]], "0.5")
    >>> index.query([3, 3, 4]), len(index.axes)
    ((3.0, 1), 8)
    """

    _plural = "planes"
    _least_piece = 16_384  # each plane answers a whole piece while its graphs are in cache

    @staticmethod
    def _direction_dimension(d: int) -> int:
        """Each plane is spanned by a direction and the last coordinate axis. A line is treated as a plane."""
        return max(1, d - 1)

    @staticmethod
    def _bytes_for_one(n: int, d: int) -> int:
        groups = max(1, (n // LEAF).bit_length() // 2) if d > 2 else 1  # that hold each site
        return _OVERHEAD + 8 * d * d + n * (24 + 10 * d + groups * BYTES_PER_SITE)

    @property
    def _is_flat(self) -> bool:
        """Whether the one plane is the whole space. Its points are then not moved, so that its answers are exact."""
        return self.m <= 2

    @property
    def _kdtree_eps(self) -> mpq:
        return mpq(0) if self._is_flat else super()._kdtree_eps

    def _build(self, axes: tuple[Axis, ...]) -> None:
        self.axes, self._compiled = tuple((*axis, 0)[-self.m :] for axis in axes), []
        if not self.n:
            return
        site_sizes = sizes(self._sites.high)
        size = site_sizes.max(where=site_sizes / _WIDEST_GAP <= self._bulk_size, initial=self._bulk_size)
        self._limit = min(float(size) * OUTLYING_QUERY, sys.float_info.max)
        """A query of this size or more is outlying. The planes hold each site that may be nearest to a smaller one."""
        self._held = np.flatnonzero(site_sizes <= formulas.held_size(self._limit, self.m))
        self._exponent = binary_exponent(formulas.plane_extent(mpq(self._limit), self.m) / EXTENT) + 1
        """The grid's step is 2 to this power."""
        middle = len(self._held) // 2
        self._centre = np.partition(self._sites.high[:, self._held], middle, axis=1)[:, middle] * (not self._is_flat)
        self._sites_are_on_grid = self._is_flat and self._are_on_grid(self._sites, self._held).all()
        for slabs in self._built(exact=False):
            self._spend(_OVERHEAD + slabs.nbytes)
            self._compiled.append(slabs)

    def _builder(self, exact: bool) -> Callable[[np.ndarray], Slabs]:
        return functools.partial(Slabs.over, self._in_steps(self._sites, exact, self._held), self._held)

    def _rotation(self, plane: int) -> np.ndarray:
        matrix = np.eye(max(2, self.m), dtype=object)
        if not self._is_flat:
            matrix[:-1, :-1] = rotation(self.axes[plane][:-1], 64 - binary_exponent(self._sine2))
        return matrix

    def _rational_copy_bytes(self, sample: np.ndarray) -> int:
        matrix = self._rotation(0)
        rationals = rational_bytes(_in_a_plane(sample) @ matrix.T, self.n) + rational_bytes(matrix, len(matrix))
        return len(self.axes) * (_OVERHEAD + self._compiled[0].nbytes + rationals)

    def _in_steps(self, cloud: Cloud, exact: bool, positions: np.ndarray) -> np.ndarray:
        """Coordinates in steps of the grid. Doubles are taken about the sites' median, so an offset costs nothing."""
        rows = coordinates(cloud, exact, positions)
        if exact:
            return _in_a_plane(rows / mpq(2) ** self._exponent)
        return _in_a_plane(np.ldexp(rows, -self._exponent) - np.ldexp(self._centre, -self._exponent))

    def _are_on_grid(self, cloud: Cloud, positions: np.ndarray) -> np.ndarray:
        """Whether each point is exactly a point of the grid."""
        rows = coordinates(cloud, False, positions)
        is_kept = (np.ldexp(np.rint(np.ldexp(rows, -self._exponent)), self._exponent) == rows).all(axis=1)
        return is_kept if cloud.is_exact else is_kept & ~cloud.rest[..., positions].any(axis=(0, 1))

    def _is_outlying(self, queries: Cloud, positions: np.ndarray) -> np.ndarray:
        return sizes(queries.high.take(positions, axis=1)) >= self._limit

    def _trusted(self, queries: Cloud, positions: np.ndarray, squares: np.ndarray) -> np.ndarray:
        relative, step = formulas.projection_error(self.m), round_up(mpq(2) ** self._exponent)
        with np.errstate(over="ignore"):
            offsets = abs(coordinates(queries, False, positions) - self._centre).sum(axis=1)
        absolute = formulas.projection_input_error(
            round_up(relative), offsets, self._hint_tree._input_errors(queries, positions)
        )
        absolute += formulas.grid_error(step, self.m)
        return trusted(squares, absolute, relative, formulas.cone_tolerance(self._sine2))

    def _attempt(self, queries: Cloud, positions: np.ndarray, exact: bool, journal: Journal | None) -> Attempt:
        planes = self._structure(exact)
        found, squares, sure = self._hints(queries, positions, exact, journal)
        searched = ~self._is_outlying(queries, positions)
        if self._is_flat:  # the hint is not needed, and must not win by a rounded square
            sure, squares[:] = searched.copy(), math.inf
            if not exact:
                sure[searched] = self._sites_are_on_grid & self._are_on_grid(queries, positions[searched])
        else:
            sure = searched = searched & sure & (exact or self._trusted(queries, positions, squares))
        if searched.any():
            rows, better = self._in_steps(queries, exact, positions[searched]), found[searched]
            squares = squares[searched]
            squares = squares / mpq(4) ** self._exponent if exact else np.ldexp(squares, -2 * self._exponent)
            radii = self._radii(squares, mpq(1) if exact else HINT_MARGIN)
            for axis, slabs in zip(self.axes, planes, strict=True):
                checkpoint()
                cost = slabs.improve(rows, radii, better, squares)
                if journal:
                    journal.steps.append(Plane(axis, self.squared_sine, self._candidate(slabs, rows, radii), cost))
                    journal.cost += cost
            found[searched] = better
        return self._hint_tree._with_remote(Attempt(found, sure), queries, positions, self._kdtree_eps)


def _in_a_plane(rows: np.ndarray) -> np.ndarray:
    return rows if rows.shape[1] > 1 else np.hstack([rows * 0, rows])
