"""The one way to compare distances. A search proposes (query, site) pairs; `Pairs` decides everything about them.

Wide floats go first, then expansions, then rationals for the few that are left.
"""

from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.numbers import root_up
from exactann.arithmetic.roots import roots_up
from exactann.metrics.selection import select, settle
from exactann.metrics.squares import compare, compare_with_radii, measure
from exactann.points.cloud import Cloud

Answer = tuple[np.ndarray, np.ndarray]  # (distances, indices), both (m, k)

MAX_ANSWER = 2**31


@dataclass(slots=True)
class Pairs:
    """Pair i joins the query at position owners[i] to the site at position members[i]. Each owner's are adjacent."""

    sites: Cloud
    queries: Cloud  # in the sites' frame
    owners: np.ndarray  # intp
    members: np.ndarray  # intp
    _squares: np.ndarray | None = None

    @property
    def squares(self) -> np.ndarray:
        """The squared distances in the frame, as (3, pairs) wide floats."""
        if self._squares is None:
            self._squares = measure(self.sites.floats, self.queries.floats, self.owners, self.members)
        return self._squares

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
        squares = None if self._squares is None else self._squares.take(chosen, axis=1)
        return Pairs(self.sites, self.queries, self.owners[chosen], self.members[chosen], squares)

    def starts(self) -> np.ndarray:
        """Where each owner's pairs start, and then their total."""
        return starts_of(self.owners)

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
        sites = self.sites
        order, unsure = select(
            sites.floats, self.queries.floats, sites.labels, self.owners, self.members, self.squares, k
        )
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
        signs = compare(self.sites.floats, self.queries.floats, self.owners, self.members, self.squares, left, right)
        unsure = np.flatnonzero(signs == UNSURE)
        if len(unsure):
            both = zip(self.exact_squares(left[unsure]), self.exact_squares(right[unsure]), strict=True)
            signs[unsure] = [(a > b) - (a < b) for a, b in both]
        return signs

    def inside(self, radii: Cloud, closed: bool = True) -> "Pairs":
        """The pairs no farther apart than a radius: one for all, or one for each position of the queries."""
        signs = compare_with_radii(self.squares, self.owners, radii.floats)
        unsure = np.flatnonzero(signs == UNSURE)
        if len(unsure):
            lengths = radii.points(self.owners[unsure] % len(radii)).rationals()[:, 0]
            both = zip(self.exact_squares(unsure), lengths * lengths, strict=True)
            signs[unsure] = [(a > b) - (a < b) for a, b in both]
        return self.take(np.flatnonzero(signs <= 0 if closed else signs < 0))

    def write_nearest(self, answer: Answer) -> None:
        """Put each owner's nearest, as many as fit, in its query's row of the answer."""
        sites, queries = self.sites, self.queries
        labels = sites.labels, queries.labels
        unsure = settle(sites.floats, queries.floats, labels, self.owners, self.members, sites.frame.units, answer)
        if len(unsure):
            ranked = self.take(np.flatnonzero(np.isin(self.owners, unsure))).nearest(answer[0].shape[1])
            starts = ranked.starts()
            places = ranked.rows, np.arange(len(ranked)) - np.repeat(starts[:-1], np.diff(starts))
            answer[0][places], answer[1][places] = ranked.distances(), ranked.indices


def starts_of(owners: np.ndarray) -> np.ndarray:
    """Where each run of equal owners starts, and then their total."""
    return np.flatnonzero(np.diff(owners, prepend=-1, append=-2)) if len(owners) else np.zeros(1, np.intp)


def blank_answer(m: int, k: int, n: int, short: bool = False) -> Answer:
    """Room for k of n sites for m queries. If a row may come up `short`, or k > n, it is filled with (inf, n)."""
    if m * k > MAX_ANSWER:
        raise ValueError(f"{m:,} queries with k = {k:,} are past the limit of {MAX_ANSWER:,} neighbours in one answer")
    if short or k > n:
        return np.full((m, k), np.inf), np.full((m, k), n, np.intp)
    return np.empty((m, k)), np.empty((m, k), np.intp)
