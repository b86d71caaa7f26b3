"""One simple polytope in (q, y, w), cut in place by compiled code. Its bases are always a fan.

A vertex's side of a row is the sign of one determinant: an estimate gives it, or else expansions do. A vertex that lies
on a new row stays, as if that row were moved out by a hair, so exactly d + 1 rows meet at each, whatever the ties.

A vertex is the cofactors of its basis, whose rows are in an order that makes y + w positive. A cut puts the new row in
the place of the one that it replaces, and that keeps the order right.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic import filter
from exactann.arithmetic.cofactors import (
    Minors,
    add_product,
    approximate_cofactors,
    approximation_of,
    copy,
    expand_cofactors,
)
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.errorfree import UNSURE, expansion_sign
from exactann.arithmetic.filter import ZERO, entry, store
from exactann.runtime.jit import inline, kernel, outline, signed, unsigned

# The kinds of row. For a point p, the row is (−2p, weight, |p|²); the cap's is (0, weight, |p|²).
G, H, TANGENT, CAP = range(4)

# The entries of `counts`. INSPECTED and GIVEN say how far the loop has got, and EXPANDED whose `exact.vertex` is held.
ROWS, VERTICES, INSPECTED, GIVEN, EXPANDED, WORK = range(6)

# A vertex's mark is one of these, or else a site whose H it violates.
CLEAR, CUT_OFF = -1, -2

# How a step ended.
DONE, FULL, OUT_OF_RANGE = range(3)

_EXACT_WORK = 16  # an exact sign costs about as much as this many new vertices


class HalfSpaces(NamedTuple):
    kinds: np.ndarray  # (rows,)
    sites: np.ndarray  # (rows,): the site of a G or an H, or −1
    points: np.ndarray  # (rows, d, 3): double-doubles, measured from the polytope's own site
    estimates: np.ndarray  # (rows, d + 2, 2)


class Expansions(NamedTuple):
    """The exact tier. The weights are α′, α, 1 and −1 times a common denominator, by which each y is divided."""

    weights: np.ndarray  # (kinds, PARTS)
    rows: np.ndarray  # (rows, d + 2, PARTS)
    known: np.ndarray  # (rows,): which of them have been worked out
    vertex: np.ndarray  # (d + 2, PARTS)
    total: np.ndarray  # (PARTS,)


class Polytope(NamedTuple):
    """Rows and vertices are only ever appended. The place after the last of each is for a trial."""

    counts: np.ndarray
    rows: HalfSpaces
    weights: np.ndarray  # (1, kinds, 2): estimates of `exact.weights`
    vertices: np.ndarray  # (vertices, d + 2, 2): estimates
    bases: np.ndarray  # (vertices, d + 1): the rows that meet at each
    beside: np.ndarray  # (vertices, d + 1): where the edge that leaves each of those rows ends
    marks: np.ndarray  # (vertices,)
    outside: np.ndarray  # (vertices,): those that the last cut removed
    minors: Minors
    exact: Expansions


@inline
def write_row(polytope: Polytope, row: int, kind: int, site: int) -> None:
    """Make a row from its point, which is in place."""
    rows = polytope.rows
    d = rows.points.shape[1]
    square = ZERO
    for axis in range(d):
        x = filter.from_double_double(
            DoubleDouble(rows.points[row, axis, 0], rows.points[row, axis, 1], rows.points[row, axis, 2])
        )
        store(rows.estimates, row, axis, ZERO if kind == CAP else (-2 * x[0], 2 * x[1]))
        square = filter.add(square, filter.multiply(x, x))
    store(rows.estimates, row, d, entry(polytope.weights, 0, kind))
    store(rows.estimates, row, d + 1, square)
    rows.kinds[row], rows.sites[row] = kind, site
    polytope.exact.known[row] = False


@inline
def locate(polytope: Polytope, vertex: int) -> None:
    """Estimate a vertex from its basis."""
    approximate_cofactors(polytope.minors, polytope.rows.estimates, polytope.bases[vertex], polytope.vertices, vertex)
    polytope.marks[vertex] = CLEAR


@inline
def filtered_side(polytope: Polytope, row: int, vertex: int) -> int:
    total = ZERO
    for column in range(polytope.vertices.shape[1]):
        coefficient = entry(polytope.rows.estimates, unsigned(row), column)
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
    """`side` in expansions. On the way, the vertex's estimate becomes as sharp as doubles allow."""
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
            sharp = approximation_of(exact.vertex[column])
            if sharp[1] < math.inf:
                store(polytope.vertices, vertex, column, sharp)
    length = signed(0)
    for column in range(len(exact.vertex)):
        length = add_product(exact.total, length, exact.rows[row, column], exact.vertex[column], 1.0)
    return expansion_sign(exact.total, length)


@outline
def _expand_row(rows: HalfSpaces, exact: Expansions, row: int) -> None:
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
    """Keep the trial row, and cut off all that is outside it. The vertex `first` is outside."""
    counts, marks, bases, beside = polytope.counts, polytope.marks, polytope.bases, polytope.beside
    row, oldest_new = counts[ROWS], counts[VERTICES]
    new, found, done = oldest_new, 1, 0
    polytope.outside[0], marks[first] = first, CUT_OFF
    while done < found:
        gone = unsigned(polytope.outside[done])
        done += 1
        for k in range(bases.shape[1]):
            other = signed(beside[gone, k])
            if marks[other] == CUT_OFF:
                continue
            sign = side(polytope, row, other)
            if sign == UNSURE:
                return OUT_OF_RANGE
            if sign < 0:
                polytope.outside[found], marks[other] = other, CUT_OFF
                found += 1
                continue
            if new + 2 > len(marks):
                return FULL
            for j in range(bases.shape[1]):
                bases[new, j], beside[new, j] = bases[gone, j], gone
            bases[new, k], beside[new, k] = row, other
            beside[other, _place(beside, other, signed(gone))] = new
            beside[gone, k] = new
            locate(polytope, new)
            new += 1
    for vertex in range(oldest_new, new):
        _link(polytope, vertex, row)
    counts[ROWS], counts[VERTICES] = row + 1, new
    counts[WORK] += new - oldest_new
    return DONE if row + 2 <= len(polytope.rows.kinds) else FULL


@inline
def _link(polytope: Polytope, vertex: int, row: int) -> None:
    """Join a new vertex to its neighbours on the new row. So far, it names the vertex that was cut off in their place.

    Each neighbour is at the other end of a polygon's path of vertices that were cut off.
    """
    beside = polytope.beside
    for k in range(beside.shape[1]):
        if polytope.bases[vertex, k] == row:
            continue
        previous, here, leaving = vertex, signed(beside[vertex, k]), k
        while polytope.marks[here] == CUT_OFF:
            onward = polytope.bases[here, _place(beside, here, previous)]
            previous, here = here, signed(beside[here, leaving])
            leaving = _place(polytope.bases, here, signed(onward))
        beside[vertex, k] = here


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
    for row in range(count):
        if kinds[row] != G:
            continue
        own = [vertex for vertex in vertices if _meets(polytope, row, vertex)]
        holds[row] = len(own) > 0
        for other in range(count):
            touches = holds[row] and other != row and kinds[other] == G
            for vertex in own:
                if not touches:
                    break
                sign = 0 if _meets(polytope, other, vertex) else side(polytope, other, vertex)
                if sign == UNSURE:
                    return OUT_OF_RANGE
                touches = sign == 0
            holds[row] &= not touches
    return DONE


@inline
def _meets(polytope: Polytope, row: int, vertex: int) -> bool:
    return polytope.bases[vertex, _place(polytope.bases, vertex, row)] == row
