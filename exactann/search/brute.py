"""Brute force, which judges every pair. It needs no compiled code, so a small job takes this route."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from exactann.metrics.answer import Answer
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Radii
from exactann.search.base import NearestRequest, PointWeights, Search, add_to_bins, are_inside, write_nearest

T = TypeVar("T")


@dataclass(frozen=True)
class BruteForce(Search):
    """Every pair is judged in Python's rationals."""

    def in_balls(self, radii: Radii, use: Callable[[Pairs], T]) -> list[T]:
        pairs = self._all_pairs()
        return [use(pairs.take(np.flatnonzero(are_inside(pairs, self._lengths_by_position(radii)))))]

    def close_pairs(self, radius: Radii, use: Callable[[Pairs], T]) -> list[T]:
        pairs = self.pairs(*np.triu_indices(len(self.sites), 1))
        return [use(pairs.take(np.flatnonzero(are_inside(pairs, self._lengths(radius)))))]

    def histogram(self, radii: Radii, weights: PointWeights | None) -> np.ndarray:
        pairs, totals = self._all_pairs(), np.zeros(len(radii))
        products = (
            np.ones(len(pairs))
            if weights is None
            else weights.queries[pairs.query_labels] * weights.sites[pairs.site_labels]
        )
        add_to_bins(totals, self._lengths(radii), pairs, products, np.zeros(len(pairs), np.intp))
        return totals.astype(np.intp) if weights is None else totals

    def pairs(self, query_positions: np.ndarray, site_positions: np.ndarray) -> Pairs:
        return Pairs(self.metric, self.sites, self.queries, query_positions, site_positions, compiled=False)

    def _fill(self, answer: Answer, request: NearestRequest) -> None:
        write_nearest(self._all_pairs(), answer, request.skips_self)

    def _propose_with_ties(self, k: int, use: Callable[[Pairs], T]) -> list[T]:
        return [use(self._all_pairs())]

    def _all_pairs(self) -> Pairs:
        positions = np.indices((len(self.queries), len(self.sites))).reshape(2, -1)
        if len(self.excluded):
            positions = positions.compress(~self.excluded[self.sites.labels[positions[1]]], axis=1)
        return self.pairs(positions[0], positions[1])
