"""A tree of boxes, which finds the points in a ball or a half-space."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from exactann.checker.records import Point


@dataclass(slots=True, eq=False)
class BoundingBox:
    """A single point, or two halves: the lower is not above `middle` on one axis, and the upper is not below it."""

    low: Point
    high: Point
    halves: Sequence["BoundingBox"] = ()
    axis: int = 0
    middle: Any = None


def corners(points: Sequence[Point]) -> tuple[Point, Point]:
    columns = list(zip(*points, strict=True))
    return tuple(map(min, columns)), tuple(map(max, columns))


def build(points: Sequence[Point]) -> BoundingBox:
    if len(points) == 1:
        return BoundingBox(points[0], points[0])
    low, high = corners(points)
    axis, half = max(range(len(low)), key=lambda k: high[k] - low[k]), len(points) // 2
    ordered = sorted(points, key=itemgetter(axis))
    return BoundingBox(low, high, (build(ordered[:half]), build(ordered[half:])), axis, ordered[half][axis])


def in_ball(tree: BoundingBox, centre: Sequence[Any], radius: Any) -> list[Point]:
    """The points that are nearer to the centre than the radius."""
    square, axes = radius * radius, list(enumerate(centre))
    found, queue = [], [tree]
    for box in queue:
        while box.halves:  # go straight down while the ball is on one side
            offset = centre[box.axis] - box.middle
            if offset >= radius:
                box = box.halves[1]
            elif -offset >= radius:
                box = box.halves[0]
            else:
                break
        spare, low, high = square, box.low, box.high
        for axis, x in axes:
            if x < low[axis]:
                gap = low[axis] - x
                spare -= gap * gap
            elif x > high[axis]:
                gap = x - high[axis]
                spare -= gap * gap
        if spare > 0:
            queue += box.halves
            if not box.halves:
                found.append(low)
    return found


def in_halfspace(tree: BoundingBox, direction: Sequence[Any], bound: Any) -> list[Point]:
    """The points p with ⟨direction, p⟩ > bound."""
    found, queue = [], [tree]
    for box in queue:
        if sum(max(a * low, a * high) for a, low, high in zip(direction, box.low, box.high, strict=True)) > bound:
            queue += box.halves
            if not box.halves:
                found.append(box.low)
    return found
