"""Three exact tools: where rows meet, whether cones cover every direction, and which point is outside a bound.

A row (a, b, c) is the half-space ⟨a,q⟩ + b·y + c·w ≥ 0, and a query q is lifted to (q, |q|², 1).
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from gmpy2 import gcd, lcm, mpq, mpz

from exactann.checker.reading import Point, require

Box = tuple[Point, Point, tuple[Any, ...]]  # the least and the greatest corner, and two halves or none


def dot(p: Iterable[Any], q: Iterable[Any]) -> Any:
    return sum([a * b for a, b in zip(p, q, strict=True)])


def halfspace(b: Point, weight: Any) -> list[Any]:
    """weight·y − 2⟨q,b⟩ + |b|²·w ≥ 0."""
    return [*(-2 * x for x in b), weight, dot(b, b)]


def fan_vertices(rows: list[list[Any]], bases: list[list[int]]) -> list[list[mpz]]:
    """The bases' vertices. If this returns, each point of the rows with y + w > 0 is a non-negative sum of them."""
    require(bases, "the fan is empty")
    whole = []
    for row in rows:
        common = lcm(*(x.denominator for x in row))
        whole.append([mpz(x * common) for x in row])
    vertices, walls = [], set[tuple[tuple[int, ...], int]]()
    for basis in sorted({tuple(sorted(basis)) for basis in bases}):
        side, vertex = _meet([whole[i] for i in basis])
        require(side, f"the rows of the basis {list(basis)} do not meet in one point")
        require(min(vertex[-2:]) >= 0, f"the vertex of the basis {list(basis)} has y < 0 or w < 0")
        vertices.append(vertex)
        walls.update((basis[:k] + basis[k + 1 :], side * (-1) ** k) for k in range(len(basis)))
    for wall, side in walls:
        require((wall, -side) in walls, f"the fan has a hole: the rows {list(wall)} have a basis on one side only")
    return vertices


def _meet(rows: list[list[mpz]]) -> tuple[int, list[mpz]]:
    """Solve rows·x = 0 and y + w = 1 by Bareiss's elimination. Give the determinant's sign, and x in integers."""
    system = [[*row, 0] for row in rows] + [[0] * (len(rows) - 1) + [1, 1, 1]]
    sign, previous = 1, 1
    for k in range(len(system)):  # each pass eliminates the first column and drops it
        lead = next((i for i in range(k, len(system)) if system[i][0]), None)
        if lead is None:
            return 0, []
        if lead != k:
            system[k], system[lead], sign = system[lead], system[k], -sign
        pivot, *rest = system[k]
        for i, (head, *tail) in enumerate(system):
            system[i] = (
                rest if i == k else [(pivot * x - head * p) // previous for x, p in zip(tail, rest, strict=True)]
            )
        previous = pivot
    scaled = [x for (x,) in system]  # x times `previous`, which is the determinant but for the swaps
    common = gcd(*scaled) if previous > 0 else -gcd(*scaled)
    return (sign if previous > 0 else -sign), [x // common for x in scaled]


def box_tree(points: Sequence[Point]) -> Box:
    """Boxes within boxes over distinct points, down to single points."""
    columns = list(zip(*points, strict=True))
    low, high = tuple(map(min, columns)), tuple(map(max, columns))
    if len(points) == 1:
        return low, high, ()
    axis = max(range(len(low)), key=lambda k: high[k] - low[k])
    ordered, half = sorted(points, key=lambda point: point[axis]), len(points) // 2
    return low, high, (box_tree(ordered[:half]), box_tree(ordered[half:]))


def point_below(tree: Box, w: Any, c: list[Any], bound: Any, exempt: Collection[Point], whole: bool) -> Point | None:
    """A point x of the tree, not exempt, with w·|x|² − 2⟨c,x⟩ < bound; or None. `whole` says that all are integers.

    Since w ≥ 0, each axis's term is convex, so a box's least value is at its point nearest to the best place.
    """
    if w == 0:
        best = [high if a > 0 else low for a, low, high in zip(c, *tree[:2], strict=True)]
    else:
        best = [(2 * a + w) // (2 * w) if whole else mpq(a) / w for a in c]
    axes = [(x, 2 * a) for x, a in zip(best, c, strict=True)]
    stack = [tree]
    while stack:
        lows, highs, halves = stack.pop()
        least = 0
        for (x, twice), low, high in zip(axes, lows, highs, strict=True):
            x = low if x < low else high if x > high else x
            least += x * (w * x - twice)
        if least < bound:
            if not halves and lows not in exempt:
                return lows
            stack += halves
    return None
