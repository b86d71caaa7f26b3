"""Each predicate's polynomial, written once. Points are sequences of numbers of any kind.

Only `alpha` divides. The rest use +, − and ×, so symbols, rationals, floats and traced values all run through them.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

Number = Any
Vector = Sequence[Number]
Matrix = Sequence[Vector]

_MOST_ROWS_BY_MINORS = 6


def difference(p: Vector, q: Vector) -> list[Number]:
    return [x - y for x, y in zip(p, q, strict=True)]


def dot(p: Vector, q: Vector) -> Number:
    return sum(x * y for x, y in zip(p, q, strict=True))


def squared_norm(p: Vector) -> Number:
    return dot(p, p)


def squared_distance(p: Vector, q: Vector) -> Number:
    return squared_norm(difference(p, q))


def determinant(matrix: Matrix) -> Number:
    """The determinant, by whichever method needs fewer products. Neither divides."""
    return by_minors(matrix) if len(matrix) <= _MOST_ROWS_BY_MINORS else by_berkowitz(matrix)


def by_minors(matrix: Matrix) -> Number:
    """Laplace's expansion, a column at a time, with each minor computed once: about n·2ⁿ/2 products."""
    minors: dict[tuple[int, ...], Number] = {(): 1}  # of the columns so far, by their rows
    for column in range(len(matrix)):
        minors = {
            rows: sum(
                (-1) ** (column + i) * matrix[row][column] * minors[rows[:i] + rows[i + 1 :]]
                for i, row in enumerate(rows)
            )
            for rows in combinations(range(len(matrix)), column + 1)
        }
    return minors[tuple(range(len(matrix)))]


def by_berkowitz(matrix: Matrix) -> Number:
    """Berkowitz's algorithm: about n⁴/4 products, with no division and no pivot to choose.

    It borders a leading block A with a row, a column and a corner, and carries the coefficients of det(I + tA).
    """
    coefficients: list[Number] = [1]
    for k, row in enumerate(matrix):
        block = [above[:k] for above in matrix[:k]]
        column = [above[k] for above in matrix[:k]]
        schur = [1, row[k]]  # the series 1 + t·corner − t²·row·(I + tA)⁻¹·column
        for power in range(k):
            if power:
                column = [dot(line, column) for line in block]
            schur.append((-1) ** (power + 1) * dot(row[:k], column))
        coefficients.append(0)
        coefficients = [dot(coefficients[: j + 1], schur[j::-1]) for j in range(k + 2)]
    return coefficients[-1]


def alpha(eps: Number) -> Number:
    """The α of the half-space H(b, eps) = {(q, y) : αy − 2⟨q, b⟩ + |b|² ≥ 0}.

    With y = |q|², that holds the queries to which b is not 1 + eps times nearer than the origin is. The result is exact
    for a rational or a symbol; an `int` would give a float.
    """
    return 1 - 1 / (1 + eps) ** 2


def bisector(q: Vector, a: Vector, b: Vector) -> Number:
    """Negative where q is nearer to a than to b."""
    return squared_distance(q, a) - squared_distance(q, b)


def cone_height(p: Vector, apex: Vector, axis: Vector) -> Number:
    """At least 0 where p is on the side of the apex that the axis points to."""
    return dot(difference(p, apex), axis)


def cone_margin(p: Vector, apex: Vector, axis: Vector, sin2: Number) -> Number:
    """At least 0 where p is in the double cone about ±axis whose half-angle has this squared sine."""
    height = cone_height(p, apex, axis)
    return height * height - (1 - sin2) * squared_norm(axis) * squared_distance(p, apex)


def lifted(q: Vector, y: Number, b: Vector, weight: Number) -> Number:
    """At least 0 where (q, y) is in the half-space H(b, eps), for weight = alpha(eps)."""
    return weight * y - 2 * dot(q, b) + squared_norm(b)


def volume(simplex: Matrix) -> Number:
    """d! times the signed volume of a simplex of d + 1 points."""
    return determinant([difference(vertex, simplex[0]) for vertex in simplex[1:]])


def sphere(simplex: Matrix, p: Vector) -> Number:
    """`volume(simplex)` times (radius² − |p − centre|²), for the simplex's circumsphere."""
    spokes = [difference(vertex, p) for vertex in simplex]
    return (-1) ** len(p) * determinant([[*spoke, squared_norm(spoke)] for spoke in spokes])
