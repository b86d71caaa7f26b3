"""Fans: sets of bases whose normal cones cover every direction, so that their vertices' hull holds the body.

A vertex is integers (q, y, w) that stand for (q/w, y/w), or for a direction if w = 0. All of it is exact.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.formulas import tangent
from exactann.clarkson.sites import MAX_DIMENSION, Site
from exactann.predicates.formulas import Vector


@dataclass
class NormalFan:
    """Its rows are G of each site, then the tangents, then the cap, then perhaps the negation of one H."""

    sites: list[int]
    tangents: list[Vector] | np.ndarray  # rationals, or doubles
    cap: mpq | None
    bases: np.ndarray  # (count, d + 1) rows

    def trimmed(self) -> "NormalFan":
        """Without the sites and tangents that are in no basis."""
        count, cap = len(self.sites), len(self.sites) + len(self.tangents)
        used = np.union1d(self.bases, [cap])
        sites = [self.sites[i] for i in used if i < count]
        tangents = [self.tangents[i - count] for i in used if count <= i < cap]
        return NormalFan(sites, tangents, self.cap, np.searchsorted(used, self.bases))


def first_tangents(d: int) -> np.ndarray:
    """The floor, which touches Ψ at the origin, and d + 1 points around it. With the cap, they bound a prism."""
    return np.vstack([np.zeros(d, int), np.eye(d, dtype=int), np.full(d, -1)])


class RationalPolytope:
    """A prism under the cap, cut by one row after another. Its bases are always a fan.

    A vertex that lies on a new row stays, as if that row were moved out by a hair, so exactly d + 1 rows meet at each.
    """

    def __init__(self, site: Site) -> None:
        if site.d > MAX_DIMENSION:
            raise ValueError(f"this needs the vertices of a polytope, which is limited to {MAX_DIMENSION} dimensions")
        self.site = site
        self._sites: dict[int, int] = {}  # by row
        self._tangents: dict[int, Vector] = dict(enumerate(first_tangents(site.d).astype(object) * site.near))
        self._cap = site.d + 2
        self._rows = np.array(
            [whole_row(row) for row in (*map(tangent, self._tangents.values()), _cap_row(site))], object
        )
        walls = list(combinations(range(1, site.d + 2), site.d))
        self.bases = np.array([(0, *wall) for wall in walls] + [(*wall, self._cap) for wall in walls])
        self.vertices = _meet(self._rows, self.bases)
        self.fresh = np.ones(len(self.bases), bool)  # the caller clears this for the vertices that it has judged

    def add_site(self, t: int) -> list[int]:
        self._sites[len(self._rows)] = t
        return self.cut(self.site.g(t))

    def add_tangent(self, z: Vector) -> list[int]:
        self._tangents[len(self._rows)] = z
        return self.cut(tangent(z))

    def cut(self, row: Vector) -> list[int]:
        """Keep what is inside a row, and give that row in integers."""
        whole, number = whole_row(row), len(self._rows)
        self._rows = np.vstack([self._rows, np.array(whole, object)])
        stays = self.vertices @ self._rows[-1] >= 0
        if not stays.all():
            edges = Counter(edge for basis in self.bases[~stays].tolist() for edge in combinations(basis, self.site.d))
            bases = np.array([(*edge, number) for edge, ends in edges.items() if ends == 1])
            self.bases = np.vstack([self.bases[stays], bases])
            self.vertices = np.vstack([self.vertices[stays], _meet(self._rows, bases)])
            self.fresh = np.concatenate([self.fresh[stays], np.ones(len(bases), bool)])
        return whole

    def fan(self) -> NormalFan:
        named = [*self._sites, *self._tangents, self._cap]
        order = named + sorted(set(range(len(self._rows))).difference(named))
        bases = np.argsort(order)[self.bases]
        return NormalFan(list(self._sites.values()), list(self._tangents.values()), self.site.cap, bases).trimmed()


def _cap_row(site: Site) -> list[mpq | int]:
    """y ≤ cap; or, where there is no cap, w ≥ 0."""
    return [0] * site.d + ([0, 1] if site.cap is None else [-1, site.cap])


def whole_row(row: Sequence[mpq | int]) -> list[int]:
    common = math.lcm(*(x.denominator for x in row))
    return [int(x * common) for x in row]


def _meet(rows: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """Each basis's vertex, scaled so that y + w > 0. Minors grow one row at a time, by Laplace."""
    width = rows.shape[1]
    minors: dict[tuple[int, ...], np.ndarray] = {(column,): rows[bases[:, 0], column] for column in range(width)}
    for size in range(2, width):
        row, smaller, minors = rows[bases[:, size - 1]].T, minors, {}
        for columns in combinations(range(width), size):
            total = row[columns[0]] * smaller[columns[1:]]
            for k in range(1, size):
                term = row[columns[k]] * smaller[columns[:k] + columns[k + 1 :]]
                total = total - term if k % 2 else total + term
            minors[columns] = total
    vertices = np.stack(list(minors.values())[::-1], axis=1)
    vertices[:, 1::2] *= -1
    vertices[vertices[:, -2] + vertices[:, -1] < 0] *= -1
    return vertices
