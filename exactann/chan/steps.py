"""The steps of a trace. Coordinates and lengths are the caller's, and sites are indices."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    low: tuple[Fraction, ...]
    high: tuple[Fraction, ...]


class Cell(NamedTuple):
    """A node of a BBD-tree. Where doubles stand in for the sites, its boxes are those of the doubles."""

    outer: Box
    hole: Box | None
    verdict: str
    """"expanded" to its children, "dropped" as too far, "reported" whole, or "tested" site by site."""
    indices: np.ndarray
    """Its sites. For a leaf that a range query has tested, those that passed."""


class Hint(NamedTuple):
    """A site whose distance r has D ≤ r ≤ 2D."""

    site: int
    squared_radius: Fraction


class Cone(NamedTuple):
    """The double cone about ±axis, and the best site that its cylinder gave."""

    axis: tuple[int, ...]
    squared_sine: Fraction
    candidate: int | None
    cost: int


class Plane(NamedTuple):
    """The plane spanned by `axis` and the last coordinate axis, and the best site that its slab gave."""

    axis: tuple[int, ...]
    squared_sine: Fraction
    candidate: int | None
    cost: int


class Shift(NamedTuple):
    """One Z-order, and the sites next to the query in it."""

    number: int
    before: int | None
    after: int | None


class Crowd(NamedTuple):
    """The sites that doubles could not rank, and that were compared exactly."""

    sites: tuple[int, ...]


class ExactSearch(NamedTuple):
    """The kd-tree answered, because the query is outlying or the rationals would not fit. Its cost is not counted."""

    site: int
