"""The predicates from their definitions, in `Fraction`s, by elimination and an explicit circumcentre."""

from fractions import Fraction

from tests.brute import exact, rows, squared


def sign(x):
    return (x > 0) - (x < 0)


def inner(p, q):
    return sum(x * y for x, y in zip(p, q, strict=True))


def eliminate(matrix):
    """Gauss–Jordan: the determinant of the leading square, and the reduced rows."""
    matrix, product = [list(row) for row in matrix], Fraction(1)
    for k in range(len(matrix)):
        pivot = next((i for i in range(k, len(matrix)) if matrix[i][k]), None)
        if pivot is None:
            return 0, matrix
        matrix[k], matrix[pivot] = matrix[pivot], matrix[k]
        product *= matrix[k][k] if pivot == k else -matrix[k][k]
        unit = [Fraction(x) / matrix[k][k] for x in matrix[k]]
        matrix = [[x - row[k] * y for x, y in zip(row, unit, strict=True)] for row in matrix]
        matrix[k] = unit
    return product, matrix


def edges(simplex):
    first, *rest = rows(simplex)
    return [[x - y for x, y in zip(vertex, first, strict=True)] for vertex in rest]


def bisector_side(q, a, b):
    q, a, b = rows([q, a, b])
    return sign(squared(q, a) - squared(q, b))


def in_cone(p, apex, axis, sin2):
    (ray,), (axis,) = edges([apex, p]), rows([axis])
    along = inner(ray, axis) / inner(axis, axis)
    return along >= 0 and squared(ray, [along * x for x in axis]) <= exact(sin2) * inner(ray, ray)


def lifted_side(q, y, b, eps):
    q, b = rows([q, b])
    return sign((1 - 1 / (1 + exact(eps)) ** 2) * exact(y) + squared(q, b) - inner(q, q))


def orientation(simplex):
    return sign(eliminate(edges(simplex))[0])


def in_sphere(simplex, p):
    centre = [row[-1] for row in eliminate([[*edge, inner(edge, edge) / 2] for edge in edges(simplex)])[1]]
    return sign(inner(centre, centre) - squared(edges([simplex[0], p])[0], centre))
