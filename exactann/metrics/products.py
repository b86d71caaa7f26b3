"""Pairs ranked by inner product or by cosine, with the same members as `ranking.Pairs`.

A reported value is a monotone function of the exact one, so unequal reported values decide an order. Pairs whose
reported values are equal, or unsure, go to rationals: once for each kind of pair, however many share it.
"""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.bounds import FLOOR
from exactann.arithmetic.numbers import binary_exponent, round_up
from exactann.arithmetic.wide import widen
from exactann.metrics.dots import cosine_distances_up, dots, products_up
from exactann.metrics.pairs import starts_of
from exactann.metrics.squares import Floats
from exactann.points.cloud import Cloud
from exactann.points.frame import Frame
from exactann.points.pointset import Points

_TAME_EXPONENT = 100  # a product of four numbers this large or small is far inside the doubles
_RATIONALS_AT_ONCE = 1 << 16


@dataclass
class Vectors:
    """Row i of `points`, which the caller knows as labels[i], is scale·2^exponents[i] times a column of `floats`."""

    points: Points
    labels: np.ndarray
    floats: Floats
    exponents: np.ndarray

    @classmethod
    def of(cls, points: Points, labels: np.ndarray) -> "Vectors":
        high, rest = Cloud.of(points, Frame((), points.scale)).floats
        exponents = np.frexp(np.maximum(high.max(axis=0), -high.min(axis=0)))[1].astype(np.intp)
        exponents[np.abs(exponents) < _TAME_EXPONENT] = 0
        if exponents.any():
            wides = np.concatenate([high[None], rest if rest.size else np.zeros((2, *high.shape))])
            with np.errstate(under="ignore", over="ignore"):
                scaled = np.ldexp(wides, -exponents)
                lost = (np.ldexp(scaled, exponents) != wides).any(axis=0)
            scaled[2][lost] = 2 * (scaled[2][lost] + np.abs(scaled[1][lost])) + FLOOR
            scaled[1][lost] = 0
            high, rest = scaled[0], scaled[1:]
        return cls(points, labels, (np.ascontiguousarray(high), np.ascontiguousarray(rest)), exponents)

    @functools.cached_property
    def squares(self) -> np.ndarray:
        """The squared lengths of the columns of `floats`, as wide floats."""
        every = np.arange(len(self.labels))
        return dots(self.floats, self.floats, every, every)

    def whole(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(numbers, units): some rows as Python integers, or failing that as rationals, and the unit of each row."""
        points = self.points.take(rows)
        if points.offset or not (points.holds_integers or points.holds_doubles):
            return points.rationals(), np.full(len(rows), mpq(1), object)
        if points.holds_integers:
            return points.values.astype(object), np.full(len(rows), points.scale, object)
        fractions, exponents = np.frexp(points.values.astype(np.float64))
        least = exponents.min(axis=1)
        numbers = np.ldexp(fractions, 53).astype(np.int64).astype(object) << (exponents - least[:, None]).astype(object)
        return numbers, np.array([points.scale * mpq(2) ** (e - 53) for e in least.tolist()], object)


def kinds(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(firsts, kind): row i equals row firsts[kind[i]], and rows that are stored alike have one kind."""
    if rows.dtype.kind == "O":
        numbering: dict[tuple[object, ...], int] = {}
        names = np.array([numbering.setdefault(tuple(row), len(numbering)) for row in rows.tolist()], np.intp)
    else:
        names = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    return np.unique(names, return_index=True, return_inverse=True)[1:]


@dataclass
class ProductPairs(ABC):
    """Pair i joins the query at position owners[i] to the site at position members[i]. Each owner's are adjacent."""

    sites: Vectors
    queries: Vectors
    owners: np.ndarray
    members: np.ndarray
    products: np.ndarray  # (3, pairs) wide floats, of the columns of `floats`
    _reported: np.ndarray | None = None

    sense: ClassVar[int]  # −1 if a larger reported value is better

    @classmethod
    def of(cls, sites: Vectors, queries: Vectors, owners: np.ndarray, members: np.ndarray) -> Self:
        return cls(sites, queries, owners, members, dots(sites.floats, queries.floats, owners, members))

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def rows(self) -> np.ndarray:
        """The caller's index of each pair's query."""
        return self.queries.labels[self.owners]

    @property
    def indices(self) -> np.ndarray:
        """The caller's index of each pair's site."""
        return self.sites.labels[self.members]

    def take(self, chosen: np.ndarray) -> Self:
        reported = None if self._reported is None else self._reported[chosen]
        owners, members, products = self.owners[chosen], self.members[chosen], self.products.take(chosen, axis=1)
        return replace(self, owners=owners, members=members, products=products, _reported=reported)

    def starts(self) -> np.ndarray:
        """Where each owner's pairs start, and then their total."""
        return starts_of(self.owners)

    def distances(self) -> np.ndarray:
        """Each true value, rounded up to a double."""
        if self._reported is None:
            rounded = self._rounded()
            if len(unsure := np.flatnonzero(np.isnan(rounded))):
                firsts, kind = self._kinds(unsure)
                rounded[unsure] = np.array([self.reported(key) for key in self._keys(firsts)])[kind]
            self._reported = rounded
        return self._reported.copy()

    def exact_keys(self, chosen: np.ndarray) -> list[mpq]:
        """For some pairs, rationals that rise as a pair gets worse."""
        firsts, kind = self._kinds(np.asarray(chosen, np.intp))
        return self._keys(firsts)[kind].tolist()

    def compare(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """−1 where the left pair is the better, 0 for a tie and +1 where it is the worse."""
        values = self.sense * self.distances()
        signs = (values[left] > values[right]).astype(np.int8) - (values[left] < values[right])
        if len(close := np.flatnonzero((signs == 0) & (self.members[left] != self.members[right]))):
            ranks = self._ranks(np.concatenate([left[close], right[close]]), np.tile(np.arange(len(close)), 2))
            signs[close] = np.sign(ranks[: len(close)] - ranks[len(close) :])
        return signs

    def nearest(self, k: int) -> Self:
        """Each owner's k best, or all that it has, in order of (exact value, index)."""
        starts, values = self.starts(), self.sense * self.distances()
        first = np.repeat(starts[:-1], np.diff(starts))
        order = np.lexsort((self.indices, values, first))
        values, places = values[order], np.arange(len(self))
        opens = (places == first) | (values != np.roll(values, 1))
        run = np.maximum.accumulate(places * opens)  # where each run of equal reported values begins
        if len(close := np.flatnonzero(~(opens & np.roll(opens, -1)) & (run - first < k))):
            order[close] = order[close][np.lexsort((self._ranks(order[close], run[close]), run[close]))]
        return self.take(order[places - first < k])

    def _ranks(self, chosen: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Integers that order the chosen pairs of each group exactly. A group of one kind needs no arithmetic."""
        firsts, kind = self._kinds(chosen)
        some = np.empty(groups.max() + 1, np.intp)
        some[groups] = kind
        needed = np.unique(kind[np.isin(groups, groups[kind != some[groups]])])
        ranks = np.zeros(len(firsts), np.intp)
        ranks[needed] = np.unique(self._keys(firsts[needed]), return_inverse=True)[1]
        return ranks[kind]

    def _kinds(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(firsts, kind): pair chosen[i] has the key of pair firsts[kind[i]].

        Pairs are of one kind if their exact terms are equal, or if they join one query to sites that are alike.
        """
        members, places = np.unique(self.members[chosen], return_inverse=True)
        likeness = kinds(self.likeness(self.sites.points.take(members)))[1][places]
        _, alike, pairing = np.unique(
            self.owners[chosen] * len(members) + likeness, return_index=True, return_inverse=True
        )
        terms, exact = self.take(chosen[alike])._terms()
        terms[0, ~exact], terms[1, ~exact] = math.inf, np.flatnonzero(~exact)
        firsts, kind = kinds(terms.T)
        return chosen[alike[firsts]], kind[pairing]

    def _keys(self, chosen: np.ndarray) -> np.ndarray:
        keys, step = np.empty(len(chosen), object), max(1, _RATIONALS_AT_ONCE // self.sites.points.d)
        for start in range(0, len(chosen), step):
            some = chosen[start : start + step]
            members, at_site = np.unique(self.members[some], return_inverse=True)
            owners, at_query = np.unique(self.owners[some], return_inverse=True)
            (p, p_units), (q, q_units) = self.sites.whole(members), self.queries.whole(owners)
            products = (p[at_site] * q[at_query]).sum(axis=1)
            keys[start : start + step] = self._key(
                products, self._weights(p, p_units)[at_site] * self._weights(q, q_units)[at_query]
            )
        return keys

    @staticmethod
    def likeness(points: Points) -> np.ndarray:
        """A row for each point. Points whose rows are equal tie for every query."""
        return points.values

    @abstractmethod
    def _rounded(self) -> np.ndarray:
        """The reported values, with NaN where wide floats cannot tell."""

    @abstractmethod
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """A column of doubles for each pair, and whether it determines the pair's key."""

    @staticmethod
    @abstractmethod
    def _weights(numbers: np.ndarray, units: np.ndarray) -> np.ndarray:
        """What a key needs to know of each whole row."""

    @staticmethod
    @abstractmethod
    def _key(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The keys, from the products of whole rows and of their weights."""

    @staticmethod
    @abstractmethod
    def reported(key: mpq) -> float:
        """The value that is reported for a key."""


class InnerProducts(ProductPairs):
    """The key is −⟨p, q⟩, and ⟨p, q⟩ is reported."""

    sense = -1

    def _exponents(self) -> np.ndarray:
        return self.sites.exponents[self.members] + self.queries.exponents[self.owners]

    def _rounded(self) -> np.ndarray:
        scale = self.sites.points.scale * self.queries.points.scale
        exponent = binary_exponent(scale)
        return products_up(self.products, widen(scale / mpq(2) ** exponent), self._exponents() + exponent)

    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        return np.vstack([self.products[:2], self._exponents()]), self.products[2] == 0

    @staticmethod
    def _weights(numbers: np.ndarray, units: np.ndarray) -> np.ndarray:
        return units

    @staticmethod
    def _key(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return -products * weights

    @staticmethod
    def reported(key: mpq) -> float:
        return round_up(-key) + 0.0


class Cosines(ProductPairs):
    """The key is −cos·|cos|, and 1 − cos is reported. No vector may be zero."""

    sense = 1

    @staticmethod
    def likeness(points: Points) -> np.ndarray:
        """Rows in lowest terms, so that parallel vectors are alike."""
        values = points.values
        if points.offset or not (points.holds_integers or values.dtype.kind == "f") or values.itemsize > 8:
            return values
        if points.holds_integers:
            return values // np.maximum(np.gcd.reduce(values, axis=1, keepdims=True), 1)
        fractions, exponents = np.frexp(values.astype(np.float64))
        mantissas = np.ldexp(fractions, 53).astype(np.int64)
        common = np.gcd.reduce(mantissas, axis=1, keepdims=True)
        fractions, shifts = np.frexp(mantissas // common)
        exponents += shifts
        exponents -= np.where(values != 0, exponents, -4096).max(axis=1, keepdims=True)
        return np.hstack([fractions, exponents * (values != 0)])

    def _squares(self) -> tuple[np.ndarray, np.ndarray]:
        return self.sites.squares.take(self.members, axis=1), self.queries.squares.take(self.owners, axis=1)

    def _rounded(self) -> np.ndarray:
        return cosine_distances_up(self.products, *self._squares())

    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        wides = np.stack([self.products, *self._squares()])
        wides[1:, :, ~self.products.any(axis=0)] = 0  # at right angles, the lengths do not matter
        return wides[:, :2].reshape(6, -1), np.count_nonzero(wides[:, 2], axis=0) == 0

    @staticmethod
    def _weights(numbers: np.ndarray, units: np.ndarray) -> np.ndarray:
        return (numbers * numbers).sum(axis=1) * mpq(1)

    @staticmethod
    def _key(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return -products * abs(products) / weights

    @staticmethod
    def reported(key: mpq) -> float:
        if key == -1:
            return 0.0
        # 1 − cos ≥ (1 + key)/2, so near it every double is a multiple of 2^-bits: round up to such a multiple first.
        bits = 54 - binary_exponent(1 + key)
        scaled = abs(key) * 4**bits
        floor = isqrt(scaled.numerator // scaled.denominator)
        steps = -floor if key < 0 else floor + (floor * floor != scaled)
        return round_up(1 + mpq(steps, 2**bits))
