"""The exact solver: projection onto a cone, and through it onto a polyhedron. Every number is rational.

Lawson and Hanson's active sets end on any input, because the residual shrinks strictly and no set returns.
"""

from gmpy2 import mpq

from exactann.predicates.formulas import Matrix, Vector, difference, dot


def onto_cone(generators: Matrix, target: Vector) -> tuple[dict[int, mpq], list[mpq]]:
    """The positive weights of the cone's point nearest to the target, and the target less that point.

    No generator has a positive product with that residual, and the weighted ones are independent.
    """
    weights: dict[int, mpq] = {}
    while True:
        used = [generators[i] for i in weights]
        residual = [mpq(x) - dot(list(weights.values()), [g[k] for g in used]) for k, x in enumerate(target)]
        pull, entering = max(((dot(g, residual), i) for i, g in enumerate(generators)), default=(0, 0))
        if pull <= 0:
            return weights, residual
        weights[entering] = mpq(0)
        while True:
            aim = dict(zip(weights, _least_squares([generators[i] for i in weights], target), strict=True))
            share = min((weights[i] / (weights[i] - x) for i, x in aim.items() if x < 0), default=1)
            weights = {i: moved for i, x in weights.items() if (moved := x + share * (aim[i] - x))}
            if share == 1:
                break


def onto_polyhedron(rows: list[tuple[Vector, mpq]], x: Vector) -> tuple[dict[int, mpq], mpq, list[mpq] | None]:
    """(u, κ, z): the point of {⟨a,z⟩ ≤ c for each (a, c)} nearest to x is z = x − Σ(u/κ)·a.

    If there is no such point, κ is 0, z is None, and u combines the rows into 0 ≤ −1.
    """
    weights, (*away, last) = onto_cone([[*a, c - dot(a, x)] for a, c in rows], [0] * len(x) + [-1])
    return weights, -last, difference(x, [v / last for v in away]) if last else None


def _least_squares(columns: Matrix, target: Vector) -> list[mpq]:
    """Gauss–Jordan on the normal equations. The columns are independent, so no pivot is 0."""
    system = [[mpq(dot(a, b)) for b in (*columns, target)] for a in columns]
    for k in range(len(system)):
        pivot = [x / system[k][k] for x in system[k]]
        system = [[x - row[k] * p for x, p in zip(row, pivot, strict=True)] for row in system]
        system[k] = pivot
    return [row[-1] for row in system]
