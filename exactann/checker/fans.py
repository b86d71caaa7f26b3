"""The rules for any fan: where its bases meet, and whether their cones cover every direction.

A row (a, b, c) is the half-space ⟨a,q⟩ + b·y + c·w ≥ 0, and a query q is lifted to (q, |q|², 1).
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, compress
from operator import mul, neg, not_, sub
from typing import Any

from exactann.checker.records import InvalidCertificate, Point, require

MAX_DIMENSION = 8
"""The minors take 2^d steps for each basis."""


def require_few_dimensions(d: int) -> None:
    require(d <= MAX_DIMENSION, f"a fan in over {MAX_DIMENSION} dimensions is past the limit")


def vertices(rows: Sequence[Point], bases: Sequence[tuple[int, ...]]) -> list[Point]:
    """Each basis's vertex, times a positive number.

    If this returns, each point of the rows with y + w > 0 is a non-negative sum of them.
    """
    require(bases, "the fan is empty")
    require_few_dimensions(len(rows[0]) - 2)
    found, positive = [], []
    for basis, vertex in zip(bases, _cofactors(rows, bases), strict=True):
        determinant = vertex[-2] + vertex[-1]  # expanded along the last row, (0, …, 0, 1, 1)
        if determinant == 0:
            raise InvalidCertificate(f"the rows of the basis {list(basis)} do not meet in one point")
        is_positive = determinant > 0
        if not is_positive:
            vertex = tuple(map(neg, vertex))
        if vertex[-2] < 0 or vertex[-1] < 0:
            raise InvalidCertificate(f"the vertex of the basis {list(basis)} has y < 0 or w < 0")
        found.append(vertex)
        positive.append(is_positive)
    _require_closed(bases, positive)
    return found


def _require_closed(bases: Sequence[tuple[int, ...]], positive: list[bool]) -> None:
    """A *wall* is a basis less one row. Each wall must have a basis on both sides, or the cones leave a hole."""
    columns, negative = list(zip(*bases, strict=True)), list(map(not_, positive))
    front: set[tuple[int, ...]] = set()
    back: set[tuple[int, ...]] = set()
    for k in range(len(columns)):
        walls = list(zip(*columns[:k], *columns[k + 1 :], strict=True))
        front.update(compress(walls, positive))
        back.update(compress(walls, negative))
        front, back = back, front  # the side alternates with k
    if front != back:
        wall = list(min(front ^ back))
        raise InvalidCertificate(f"the fan has a hole: the rows {wall} have a basis on one side only")


def _cofactors(rows: Sequence[Point], bases: Sequence[tuple[int, ...]]) -> Iterable[Point]:
    """For each basis, the cofactors of one more row below it. All its own rows are 0 at that point.

    Minors grow a row at a time, by Laplace's expansion. `minors[columns]` holds that minor for every basis.
    """
    width = len(rows[0])
    minors: dict[tuple[int, ...], Sequence[Any]] = {}
    for size, numbers in enumerate(zip(*bases, strict=True), start=1):
        entries = list(zip(*[rows[i] for i in numbers], strict=True))
        if minors:
            minors = {columns: _expand(entries, minors, columns) for columns in combinations(range(width), size)}
        else:
            minors = {(column,): entries[column] for column in range(width)}
    cofactors = []
    for left_out in range(width):
        minor = minors[tuple(column for column in range(width) if column != left_out)]
        cofactors.append(minor if (width - left_out) % 2 else map(neg, minor))
    return zip(*cofactors, strict=True)


def _expand(
    entries: Sequence[Sequence[Any]], minors: dict[tuple[int, ...], Sequence[Any]], columns: tuple[int, ...]
) -> list[Any]:
    """Expand along the new row, whose `entries` are given by column. Signs alternate, and the last is +."""
    total, *terms = (map(mul, entries[c], minors[columns[:k] + columns[k + 1 :]]) for k, c in enumerate(columns))
    for term in terms:
        total = map(sub, term, total)
    return list(total)
