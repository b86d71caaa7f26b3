"""A simple polytope in d + 1 dimensions, which compiled code cuts in place by one half-space after another.

It starts as a `Prism`. Each vertex has a basis of exactly d + 1 rows, and one adjacent vertex across each of them, so
the bases are always a fan. A vertex is (q, y, w) in homogeneous coordinates: the point (q/w, y/w), or a direction if
w = 0. Those coordinates are the cofactors of its basis, whose rows are kept in an order that makes y + w positive.
A cut puts the new row in the place of the row that it replaces, which preserves that order.

A vertex's side of a row is the sign of one determinant. A floating-point filter gives it, or else expansions do. Ties
are broken by symbolic perturbation: a vertex on the new hyperplane counts as inside, so the polytope stays simple.

References: Motzkin, Raiffa, Thompson and Thrall, "The double description method" (1953).
"""

import functools
import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic import filter
from exactann.arithmetic.cofactors import (
    PARTS,
    Minors,
    add_product,
    approximate_cofactors,
    approximation_of,
    copy,
    expand_cofactors,
)
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.errorfree import expansion_sign
from exactann.arithmetic.filter import ZERO, entry, store
from exactann.arithmetic.numbers import binary_exponent, round_to_nearest, round_up
from exactann.arithmetic.unsure import UNSURE
from exactann.clarkson.formulas import tangent
from exactann.predicates.formulas import determinant
from exactann.runtime.jit import inline, kernel, outline, signed, unsigned

# The kinds of row. For a point p, the row is (−2p, weight, |p|²). The cap's row is (0, weight, |p|²).
G, H, TANGENT, CAP = range(4)

# The entries of `Polytope.counts`: the rows and the vertices so far; how many vertices the loop has inspected, and how
# many of the given sites it has cut by; the vertex that `exact.vertex` holds; and the work done.
ROWS, VERTICES, INSPECTED, GIVEN, EXPANDED, WORK = range(6)

# A vertex's mark is one of these, or else a site whose H it violates. CLEAR means that no violation is known.
CLEAR, CUT_OFF = -1, -2

# How a step can end, besides UNSURE. FULL means that the arrays have no room left.
DONE, FULL = 0, 1

_EXACT_WORK = 16  # an exact sign costs about as much as this many new vertices


class HalfSpaces(NamedTuple):
    """The rows of a polytope."""

    kinds: np.ndarray  # (rows,)
    sites: np.ndarray  # (rows,): the site of a G or an H, or −1
    points: np.ndarray  # (rows, d, 3): double-doubles, measured from the polytope's own site
    approximations: np.ndarray  # (rows, d + 2, 2): each coefficient as a double, and a bound on its error


class Expansions(NamedTuple):
    """The exact values of the rows and of one vertex, which are computed only when the filter is unsure.

    The weights are α′, α, 1 and −1, times a number that makes them all dyadic. Each y is divided by that number.
    """

    weights: np.ndarray  # (kinds, PARTS)
    rows: np.ndarray  # (rows, d + 2, PARTS)
    known: np.ndarray  # (rows,): which of them have been worked out
    vertex: np.ndarray  # (d + 2, PARTS)
    total: np.ndarray  # (PARTS,)


class Polytope(NamedTuple):
    """Rows and vertices are only ever appended. The next free row is the *trial row*, and the same for vertices."""

    counts: np.ndarray
    rows: HalfSpaces
    weights: np.ndarray  # (1, kinds, 2): approximations of `exact.weights`
    vertices: np.ndarray  # (vertices, d + 2, 2): approximations
    bases: np.ndarray  # (vertices, d + 1): the rows that meet at each
    adjacent: np.ndarray  # (vertices, d + 1): the vertex at the end of the edge that leaves each of those rows
    marks: np.ndarray  # (vertices,)
    outside: np.ndarray  # (vertices,): those that the last cut removed
    minors: Minors
    exact: Expansions

    @classmethod
    def with_room(cls, d: int, weights: list[mpq], rows: int, vertices: int) -> "Polytope":
        """An empty one, with a weight for each kind of row."""
        approximate_weights, exact_weights = _scaled_weights(weights)
        return cls(
            counts=np.zeros(WORK + 1, np.intp),
            rows=HalfSpaces(
                kinds=np.empty(rows, np.intp),
                sites=np.empty(rows, np.intp),
                points=np.empty((rows, d, 3)),
                approximations=np.empty((rows, d + 2, 2)),
            ),
            weights=approximate_weights,
            vertices=np.empty((vertices, d + 2, 2)),
            bases=np.empty((vertices, d + 1), np.int32),
            adjacent=np.empty((vertices, d + 1), np.int32),
            marks=np.empty(vertices, np.intp),
            outside=np.empty(vertices, np.intp),
            minors=Minors.of_width(d + 2),
            exact=Expansions(
                weights=exact_weights,
                rows=np.empty((rows, d + 2, PARTS)),
                known=np.empty(rows, bool),
                vertex=np.empty((d + 2, PARTS)),
                total=np.empty(PARTS),
            ),
        )

    def alive(self) -> np.ndarray:
        """The vertices that have not been cut off."""
        return (self.marks[: self.counts[VERTICES]] != CUT_OFF).nonzero()[0]


def _scaled_weights(weights: list[mpq]) -> tuple[np.ndarray, np.ndarray]:
    """The weights times a number from 1 to 2 that makes them all dyadic: as approximations, and as expansions."""
    common = mpq(math.lcm(*(int(x.denominator) for x in weights)))
    common /= mpq(2) ** binary_exponent(common)
    approximations, expansions = np.zeros((1, len(weights), 2)), np.zeros((len(weights), PARTS))
    for kind, weight in enumerate(weights):
        rest, parts = weight * common, []
        approximations[0, kind] = round_to_nearest(rest), round_up(abs(rest - mpq(round_to_nearest(rest))))
        while part := round_to_nearest(rest):
            parts.append(part)
            rest -= mpq(part)
        expansions[kind, : len(parts)] = parts[::-1]
        if rest:
            expansions[kind, 0] = math.nan
    return approximations, expansions


def first_tangents(d: int) -> np.ndarray:
    """The points of the first tangents: the origin, which gives the floor, and d + 1 points around it."""
    return np.vstack([np.zeros(d, int), np.eye(d, dtype=int), np.full(d, -1)])


class Prism:
    """The first polytope: the floor, d + 1 tangents around it, and the cap."""

    def __init__(self, d: int, width: float) -> None:
        tangents = first_tangents(d)
        self.kinds = np.array([TANGENT] * (d + 2) + [CAP])
        self.points = np.zeros((d + 3, d, 3))
        self.points[:, :, 0] = np.vstack([tangents, tangents[1]]) * width
        self.bases, self.adjacent = _prism_bases(d)

    def place(self, target: Polytope) -> None:
        rows, vertices = len(self.kinds), len(self.bases)
        target.rows.kinds[:rows], target.rows.points[:rows] = self.kinds, self.points
        target.bases[:vertices], target.adjacent[:vertices] = self.bases, self.adjacent
        target.counts[:] = 0
        target.counts[ROWS], target.counts[VERTICES] = rows, vertices


@functools.cache
def _prism_bases(d: int) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's rows, in an order that makes y + w positive, and its neighbours."""
    rows = [*map(tangent, first_tangents(d).tolist()), [0] * d + [-1, 1]]
    floor, walls, cap = 0, range(1, d + 2), d + 2
    bases = [[end, *some] for end in (floor, cap) for some in combinations(walls, d)]
    for basis in bases:
        if determinant([*(rows[row] for row in basis), [0] * d + [1, 1]]) < 0:
            basis[0], basis[1] = basis[1], basis[0]

    def across(basis: list[int], row: int) -> int:
        return next(i for i, other in enumerate(bases) if set(basis) - set(other) == {row})

    return np.array(bases), np.array([[across(basis, row) for row in basis] for basis in bases])


@inline
def write_row(polytope: Polytope, row: int, kind: int, site: int) -> None:
    """Compute the coefficients of a row from its point, which is already in `rows.points`."""
    rows = polytope.rows
    d = rows.points.shape[1]
    square = ZERO
    for axis in range(d):
        x = filter.from_double_double(
            DoubleDouble(rows.points[row, axis, 0], rows.points[row, axis, 1], rows.points[row, axis, 2])
        )
        store(rows.approximations, row, axis, ZERO if kind == CAP else (-2 * x[0], 2 * x[1]))
        square = filter.add(square, filter.multiply(x, x))
    store(rows.approximations, row, d, entry(polytope.weights, 0, kind))
    store(rows.approximations, row, d + 1, square)
    rows.kinds[row], rows.sites[row] = kind, site
    polytope.exact.known[row] = False


@inline
def locate(polytope: Polytope, vertex: int) -> None:
    """Approximate the coordinates of a vertex from its basis."""
    approximate_cofactors(
        polytope.minors, polytope.rows.approximations, polytope.bases[vertex], polytope.vertices, vertex
    )
    polytope.marks[vertex] = CLEAR


@inline
def filtered_side(polytope: Polytope, row: int, vertex: int) -> int:
    """`side` from the approximations alone: −1, +1 or UNSURE."""
    total = ZERO
    for column in range(polytope.vertices.shape[1]):
        coefficient = entry(polytope.rows.approximations, unsigned(row), column)
        coordinate = entry(polytope.vertices, unsigned(vertex), column)
        total = filter.add(total, filter.multiply(coefficient, coordinate))
    return filter.sign(total)


@inline
def side(polytope: Polytope, row: int, vertex: int) -> int:
    """−1 if the vertex is outside the row, 0 if on it, +1 if inside; UNSURE if even expansions cannot tell."""
    sign = filtered_side(polytope, row, vertex)
    return exact_side(polytope, row, vertex) if sign == UNSURE else sign


@outline
def exact_side(polytope: Polytope, row: int, vertex: int) -> int:
    """`side` in expansions. It also replaces the vertex's approximation by the best that doubles allow."""
    exact, basis = polytope.exact, polytope.bases[vertex]
    polytope.counts[WORK] += _EXACT_WORK
    for k in range(len(basis) + 1):
        needed = signed(basis[k]) if k < len(basis) else row
        if not exact.known[needed]:
            _expand_row(polytope.rows, exact, needed)
    if polytope.counts[EXPANDED] != vertex:
        polytope.counts[EXPANDED] = vertex
        expand_cofactors(polytope.minors, exact.rows, basis, exact.vertex)
        for column in range(len(exact.vertex)):
            refined = approximation_of(exact.vertex[column])
            if refined[1] < math.inf:
                store(polytope.vertices, vertex, column, refined)
    length = signed(0)
    for column in range(len(exact.vertex)):
        length = add_product(exact.total, length, exact.rows[row, column], exact.vertex[column], 1.0)
    return expansion_sign(exact.total, length)


@outline
def _expand_row(rows: HalfSpaces, exact: Expansions, row: int) -> None:
    """Compute the coefficients of a row as expansions. They are NaN if its point is not known exactly."""
    d, kind = rows.points.shape[1], rows.kinds[row]
    length = signed(0)
    for axis in range(d):
        high, low, error = rows.points[row, axis, 0], rows.points[row, axis, 1], rows.points[row, axis, 2]
        x = exact.rows[row, axis]
        x[0], x[1], x[2] = (low, high, 0.0) if low else (high, 0.0, 0.0)
        if error != 0:
            x[0] = math.nan
        length = add_product(exact.rows[row, d + 1], length, x, x, 1.0)
        copy(x, 0.0 if kind == CAP else -2.0, x)
    copy(exact.weights[kind], 1.0, exact.rows[row, d])
    exact.known[row] = True


@outline
def cut(polytope: Polytope, first: int) -> int:
    """Add the trial row, and cut off all that is outside it. Return DONE, FULL or UNSURE.

    A breadth-first search from `first`, which is outside, finds the other vertices that are. Each edge from one of
    them to a vertex that stays gets a new vertex on the new row.
    """
    counts, marks, bases, adjacent = polytope.counts, polytope.marks, polytope.bases, polytope.adjacent
    row, oldest_new = counts[ROWS], counts[VERTICES]
    new, found, done = oldest_new, 1, 0
    polytope.outside[0], marks[first] = first, CUT_OFF
    while done < found:
        gone = unsigned(polytope.outside[done])
        done += 1
        for k in range(bases.shape[1]):
            other = signed(adjacent[gone, k])
            if marks[other] == CUT_OFF:
                continue
            sign = side(polytope, row, other)
            if sign == UNSURE:
                return UNSURE
            if sign < 0:
                polytope.outside[found], marks[other] = other, CUT_OFF
                found += 1
                continue
            if new + 2 > len(marks):
                return FULL
            for j in range(bases.shape[1]):
                bases[new, j], adjacent[new, j] = bases[gone, j], gone
            bases[new, k], adjacent[new, k] = row, other
            adjacent[other, _place(adjacent, other, signed(gone))] = new
            adjacent[gone, k] = new
            locate(polytope, new)
            new += 1
    for vertex in range(oldest_new, new):
        _link(polytope, vertex, row)
    counts[ROWS], counts[VERTICES] = row + 1, new
    counts[WORK] += new - oldest_new
    return DONE if row + 2 <= len(polytope.rows.kinds) else FULL


@inline
def _link(polytope: Polytope, vertex: int, row: int) -> None:
    """Join a new vertex to its neighbours on the new row. So far, it names the removed vertex in their places.

    Each neighbour is found by going round a two-dimensional face, along its removed vertices.
    """
    adjacent = polytope.adjacent
    for k in range(adjacent.shape[1]):
        if polytope.bases[vertex, k] == row:
            continue
        previous, here, leaving = vertex, signed(adjacent[vertex, k]), k
        while polytope.marks[here] == CUT_OFF:
            onward = polytope.bases[here, _place(adjacent, here, previous)]
            previous, here = here, signed(adjacent[here, leaving])
            leaving = _place(polytope.bases, here, signed(onward))
        adjacent[vertex, k] = here


@inline
def _place(table: np.ndarray, vertex: int, wanted: int) -> int:
    """Where a vertex's basis, or its list of neighbours, holds a number."""
    place = 0
    for k in range(table.shape[1]):
        place = k if table[unsigned(vertex), k] == wanted else place
    return place


@kernel
def mark_facets(polytope: Polytope, vertices: np.ndarray, holds: np.ndarray) -> int:
    """Mark the G rows that hold a facet. One that merely touches has all its vertices on some other G too."""
    kinds, count = polytope.rows.kinds, polytope.counts[ROWS]
    own = np.empty_like(vertices)  # those of one row
    for row in range(count):
        if kinds[row] != G:
            continue
        size = 0
        for vertex in vertices:
            own[size] = vertex
            size += _meets(polytope, row, vertex)
        holds[row] = size > 0
        for other in range(count):
            touches = holds[row] and other != row and kinds[other] == G
            for vertex in own[:size]:
                if not touches:
                    break
                sign = 0 if _meets(polytope, other, vertex) else side(polytope, other, vertex)
                if sign == UNSURE:
                    return UNSURE
                touches = sign == 0
            holds[row] &= not touches
    return DONE


@inline
def _meets(polytope: Polytope, row: int, vertex: int) -> bool:
    """Whether the row is in the vertex's basis."""
    return polytope.bases[vertex, _place(polytope.bases, vertex, row)] == row
