"""The one way to compare distances. A search proposes (query, site) pairs; `Pairs` decides everything about them.

Wide floats go first, then expansions, then rationals for the few that are left.
"""

from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.cloud import Cloud
from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.numbers import root_up
from exactann.arithmetic.squares import compare, compare_with_radii, measure, roots_up, select
from exactann.runtime.jit import kernel

MAX_ANSWER = 2**31


@dataclass(slots=True)
class Pairs:
    """Pair i joins the query at position owners[i] to the site at position members[i]. An owner's pairs are adjacent."""

    sites: Cloud
    queries: Cloud  # in the sites' frame
    owners: np.ndarray  # intp
    members: np.ndarray  # intp
    squares: np.ndarray  # (3, pairs): wide floats, in the frame

    @classmethod
    def of(cls, sites: Cloud, queries: Cloud, owners: np.ndarray, members: np.ndarray) -> "Pairs":
        squares = measure((sites.high, sites.rest), (queries.high, queries.rest), owners, members)
        return cls(sites, queries, owners, members, squares)

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def rows(self) -> np.ndarray:
        """The caller's index of each pair's query."""
        return self.queries.labels[self.owners].astype(np.intp)

    @property
    def indices(self) -> np.ndarray:
        """The caller's index of each pair's site."""
        return self.sites.labels[self.members].astype(np.intp)

    def take(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.sites, self.queries, self.owners[chosen], self.members[chosen], self.squares.take(chosen, 1))

    def starts(self) -> np.ndarray:
        """Where each owner's pairs start, and then their total."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1, append=-2)) if len(self) else np.zeros(1, np.intp)

    def others(self) -> "Pairs":
        """Without the pairs that join an index to itself."""
        return self.take(np.flatnonzero(self.queries.labels[self.owners] != self.sites.labels[self.members]))

    def exact_squares(self, chosen: np.ndarray) -> list[mpq]:
        """The squared distances of some pairs, in the caller's units."""
        gaps = (
            self.sites.points(self.members[chosen]).rationals() - self.queries.points(self.owners[chosen]).rationals()
        )
        return (gaps * gaps).sum(axis=1).tolist()

    def distances(self) -> np.ndarray:
        """Each true distance, rounded up to a double."""
        roots, doubts = roots_up(self.squares, self.sites.frame.units)
        if doubts:
            unsure = np.flatnonzero(np.isnan(roots))
            roots[unsure] = [root_up(square) for square in self.exact_squares(unsure)]
        return roots

    def nearest(self, k: int) -> "Pairs":
        """Each owner's k nearest, or all that it has, in order of (distance, index)."""
        sites, queries = self.sites, self.queries
        floats = (sites.high, sites.rest), (queries.high, queries.rest)
        order, unsure = select(*floats, sites.labels, self.owners, self.members, self.squares, k)
        if len(unsure):
            starts = self.starts()
            places = np.cumsum(np.minimum(np.diff(starts, prepend=0), k))
            for run in np.searchsorted(starts, unsure):
                row = np.arange(starts[run], starts[run + 1])
                ranked = sorted(zip(self.exact_squares(row), sites.labels[self.members[row]], row, strict=True))
                order[places[run] : places[run + 1]] = [pair for _, _, pair in ranked[:k]]
        return self.take(order)

    def compare(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The signs of distance[left] − distance[right], where each two pairs have one owner."""
        floats = (self.sites.high, self.sites.rest), (self.queries.high, self.queries.rest)
        signs = compare(*floats, self.owners, self.members, self.squares, left, right)
        unsure = np.flatnonzero(signs == UNSURE)
        if len(unsure):
            both = zip(self.exact_squares(left[unsure]), self.exact_squares(right[unsure]), strict=True)
            signs[unsure] = [(a > b) - (a < b) for a, b in both]
        return signs

    def inside(self, radii: Cloud, closed: bool = True) -> "Pairs":
        """The pairs no farther apart than a radius: one for all, or one for each position of the queries."""
        signs = compare_with_radii(self.squares, self.owners, (radii.high, radii.rest))
        unsure = np.flatnonzero(signs == UNSURE)
        if len(unsure):
            lengths = radii.points(self.owners[unsure] % len(radii)).rationals()[:, 0]
            both = zip(self.exact_squares(unsure), lengths * lengths, strict=True)
            signs[unsure] = [(a > b) - (a < b) for a, b in both]
        return self.take(np.flatnonzero(signs <= 0 if closed else signs < 0))

    def write(self, distances: np.ndarray, indices: np.ndarray) -> None:
        """Put each owner's pairs, in their order, in its query's row of a `blank_answer`."""
        _file(self.queries.labels, self.sites.labels, self.owners, self.members, self.distances(), distances, indices)


def blank_answer(m: int, k: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """(distances, indices), both (m, k), with every neighbour missing: (inf, n)."""
    if m * k > MAX_ANSWER:
        raise ValueError(f"{m:,} queries with k = {k:,} are past the limit of {MAX_ANSWER:,} neighbours in one answer")
    distances, indices = np.empty((m, k)), np.empty((m, k), np.intp)
    distances.fill(np.inf)
    indices.fill(n)
    return distances, indices


@kernel
def _file(
    rows: np.ndarray,
    labels: np.ndarray,
    owners: np.ndarray,
    members: np.ndarray,
    roots: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
) -> None:
    rank = 0
    for i in range(len(owners)):
        rank = rank + 1 if i and owners[i] == owners[i - 1] else 0
        distances[rows[owners[i]], rank], indices[rows[owners[i]], rank] = roots[i], labels[members[i]]
