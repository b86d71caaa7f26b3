"""Compiled polytopes to test, and what their rows and vertices are in rationals."""

import itertools

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.containment import cutting_planes, polytope
from exactann.clarkson.containment.polytope import CAP, CUT_OFF, ROWS, TANGENT, VERTICES, G, H
from tests.clarkson.stuck import sites_of
from tests.support.records import with_records


def determinant(matrix):
    if not matrix:
        return 1
    rest = matrix[1:]
    return sum((-1) ** k * x * determinant([r[:k] + r[k + 1 :] for r in rest]) for k, x in enumerate(matrix[0]) if x)


def meeting_point(rows):
    """(q, y, w), whose product with any further row is the determinant of them all."""
    return [determinant([*rows, unit]) for unit in np.eye(len(rows) + 1, dtype=int).tolist()]


def product(row, vertex):
    return sum(a * x for a, x in zip(row, vertex, strict=True))


def normalised(vertex):
    """Scaled so that y + w is 1."""
    return tuple(mpq(x) / (vertex[-2] + vertex[-1]) for x in vertex)


def corners(rows):
    """The vertices of the rows' intersection, by trying every basis."""
    points = map(meeting_point, itertools.combinations(rows, len(rows[0]) - 1))
    points = {normalised(point) for point in points if point[-2] + point[-1]}
    return {point for point in points if all(product(row, point) >= 0 for row in rows)}


def weight_at(factor):
    return 1 - 1 / (1 + mpq(factor)) ** 2


def lifted_row(offset, weight):
    """It holds at (q, |q|², 1) just where |q − offset|² ≥ (1 − weight)·|q|²."""
    return [*(-2 * x for x in offset), weight, sum(x * x for x in offset)]


class Cell:
    """The compiled polytope of one of some points. It starts as the prism."""

    def __init__(self, points, eps, step, site=0):
        self.sites, self.site = sites_of(points), site
        self.clipper = cutting_planes.Clipper(self.sites, mpq(eps), mpq(step))
        self.weights = {G: weight_at(step), H: weight_at(eps), TANGENT: 1, CAP: -1 if eps else 0}
        self.clipper.clip(site, [], exempt=range(len(points)))

    @property
    def polytope(self):
        return self.clipper._polytope

    @property
    def rivals(self):
        return with_records(self.clipper._rivals)

    @property
    def trial(self):
        return self.polytope.counts[ROWS]

    def offset(self, b):
        return [x - s for x, s in zip(self.sites[b], self.sites[self.site], strict=True)]

    def site_row(self, kind, b):
        return lifted_row(self.offset(b), self.weights[kind])

    def row(self, number):
        rows = self.polytope.rows
        kind = rows.kinds[number]
        if kind in (G, H):
            return self.site_row(kind, rows.sites[number])
        row = lifted_row([mpq(x) for x in rows.points[number, :, 0]], self.weights[kind])
        return [0] * self.sites.d + row[-2:] if kind == CAP else row

    def vertex(self, number):
        return meeting_point([self.row(row) for row in self.polytope.bases[number]])

    def alive(self):
        return [v for v in range(self.polytope.counts[VERTICES]) if self.polytope.marks[v] != CUT_OFF]

    def violated(self, number):
        """The sites whose H a vertex is outside."""
        vertex = self.vertex(number)
        return {b for b in range(len(self.sites)) if product(self.site_row(H, b), vertex) < 0}

    def write(self, kind, b):
        cutting_planes.write_site_row(self.polytope, self.rivals, self.site, kind, b)

    def add(self, *members):
        """Cut by G of each, and give the last status."""
        status = polytope.DONE
        for t in members:
            self.write(G, t)
            status, outside = cutting_planes._any_outside(self.polytope)
            if outside >= 0:
                status = polytope.cut(self.polytope, outside)
        return status
