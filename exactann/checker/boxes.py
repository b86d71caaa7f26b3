"""A tree of boxes, which finds the points in a ball or a half-space. It may find more, and never finds fewer."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from exactann.checker.records import Point

_LEAF_POINTS = 4


@dataclass(slots=True, eq=False)
class Box:
    """A leaf holds points. Any other box holds two halves, which meet on one axis at `middle`."""

    sides: tuple[tuple[Any, Any], ...]  # the least and the greatest coordinate on each axis
    points: Sequence[Point] = ()
    halves: Sequence["Box"] = ()
    axis: int = 0
    middle: Any = 0


def bounds(points: Sequence[Point]) -> tuple[tuple[Any, Any], ...]:
    return tuple((min(column), max(column)) for column in zip(*points, strict=True))


def build(points: Sequence[Point]) -> Box:
    sides = bounds(points)
    if len(points) <= _LEAF_POINTS:
        return Box(sides, points)
    widths = [high - low for low, high in sides]
    axis, half = widths.index(max(widths)), len(points) // 2
    ordered = sorted(points, key=itemgetter(axis))
    return Box(sides, (), (build(ordered[:half]), build(ordered[half:])), axis, ordered[half][axis])


def in_ball(tree: Box, centre: Sequence[Any], radius: Any) -> list[Point]:
    """Every point that is nearer to the centre than the radius."""
    square = radius * radius
    found, stack = [], [tree]
    while stack:
        box = stack.pop()
        while box.halves:  # go straight down while the ball is on one side
            offset = centre[box.axis] - box.middle
            if abs(offset) < radius:
                break
            box = box.halves[offset > 0]
        left = square
        for x, (low, high) in zip(centre, box.sides):  # noqa: B905 (the keyword would double this loop's time)
            if x < low:
                left -= (low - x) * (low - x)
            elif x > high:
                left -= (x - high) * (x - high)
        if left > 0:
            stack += box.halves
            for point in box.points:
                left = square
                for x, p in zip(centre, point):  # noqa: B905
                    left -= (x - p) * (x - p)
                if left > 0:
                    found.append(point)
    return found


def in_halfspace(tree: Box, direction: Sequence[Any], bound: Any) -> list[Point]:
    """Every point p with ⟨direction, p⟩ > bound, and the others in its leaf."""
    found: list[Point] = []
    stack = [tree]
    while stack:
        box = stack.pop()
        if sum(max(a * low, a * high) for a, (low, high) in zip(direction, box.sides, strict=True)) > bound:
            stack += box.halves
            found += box.points
    return found
