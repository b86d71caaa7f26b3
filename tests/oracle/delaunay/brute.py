"""What is wrong with a small triangulation of whole points, by brute force."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull


def determinant(rows):
    return round(np.linalg.det(np.array(rows, float)))


@functools.cache
def volume(*corners):
    """d! times the signed volume."""
    return determinant(np.subtract(corners[1:], corners[0]))


@functools.cache
def is_in_ball(corners, point):
    """Whether the point is strictly inside: lifted to the paraboloid, it is below the plane of the corners."""
    lifted = [(*corner, sum(x * x for x in corner)) for corner in (*corners, point)]
    return volume(*lifted) * volume(*corners) < 0


@functools.cache
def overlap(a, b):
    """Whether two simplices share volume: no direction that is normal to some of their edges separates them."""
    edges = np.array([np.subtract(p, q) for simplex in (a, b) for p, q in itertools.combinations(simplex, 2)])
    is_planar = edges.shape[1] == 2
    normals = edges[:, ::-1] * (1, -1) if is_planar else np.cross(edges[:, None], edges).reshape(-1, 3)
    normals = normals[normals.any(axis=1)]
    along_a, along_b = np.dot(a, normals.T), np.dot(b, normals.T)
    return not ((along_a.max(axis=0) <= along_b.min(axis=0)) | (along_b.max(axis=0) <= along_a.min(axis=0))).any()


class Triangulation(NamedTuple):
    points: list
    simplices: list

    def corners(self, row):
        return tuple(self.points[i] for i in self.simplices[row])

    @property
    def in_range(self):
        return [row for row, simplex in enumerate(self.simplices) if all(0 <= i < len(self.points) for i in simplex)]

    @property
    def solid(self):
        return [row for row in self.in_range if volume(*self.corners(row))]

    @property
    def unused(self):
        """The first index of each point that no simplex has."""
        used = {corner for row in self.in_range for corner in self.corners(row)}
        return sorted(self.points.index(point) for point in set(self.points) - used)

    @property
    def non_empty(self):
        return [row for row in self.solid if any(is_in_ball(self.corners(row), point) for point in self.points)]

    @property
    def is_tiling(self):
        """Whether the solid simplices tile the hull of their own corners."""
        simplices = [self.corners(row) for row in self.solid]
        if not simplices:
            return True
        hull = ConvexHull(np.concatenate(simplices)).volume * math.factorial(len(self.points[0]))
        fills = sum(abs(volume(*simplex)) for simplex in simplices) == round(hull)
        return fills and not any(itertools.starmap(overlap, itertools.combinations(simplices, 2)))
