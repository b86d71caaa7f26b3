"""`certify_lists`: the exact verdict on anyone's neighbour graph, for every query and every start.

Each index is judged with its own list. A copy of a site is never an improvement on it, so it cannot lend it a list.
"""

import functools
import reprlib
from typing import Any

import numpy as np
from gmpy2 import mpq
from scipy import sparse

from exactann.clarkson.certificate import CertificateWriter, Verdict, factors, witness, written
from exactann.clarkson.certificate_records import copy_record
from exactann.clarkson.estimate import MAX_SECONDS, TooLong, afford, certify_seconds
from exactann.clarkson.prover import decide
from exactann.clarkson.single import Failure
from exactann.clarkson.sites import Site, Sites, first_copies
from exactann.clarkson.workers import each
from exactann.points.frame import Frame
from exactann.points.intake import as_points
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode

_GLANCE = 20_000  # coordinates to look at for a plain failure, before a job is refused


@standard_mode
def certify_lists(
    points: Any, lists: Any, eps: Any, step: Any = None, *, workers: int = -1, max_seconds: Any = MAX_SECONDS
) -> Verdict:
    """Prove that the walk over these lists stops only at (1+eps)-neighbours, or find a query at which it does not.

    The walk moves from s to a t on its list while (1+step)·|q−t| < |q−s|. The step is eps/2 by default; the greedy
    walk of graph indexes has step 0. `lists` is a ragged list of indices, an (n, k) array padded with −1, or a sparse
    matrix. A job that is estimated to take over `max_seconds` is refused.
    """
    points, (eps, step) = as_points(points), factors(eps, step)
    lists = as_lists(lists, len(points))
    prepare = functools.partial(_Judge, points, lists, eps, step)
    try:
        afford(certify_seconds(points.d, [len(row) for row in lists]), workers, max_seconds)
    except TooLong:
        if (failure := prepare().glance()) is None:
            raise
        return failure
    writer = CertificateWriter(points, eps, step, Frame.fit(points.take(np.unique(first_copies(points)))).unit)
    if len(points):
        with each(prepare, len(points), workers, "proving") as results:
            for result in results:
                if isinstance(result, Verdict):
                    return result
                writer.add(result)
    return Verdict(writer.finish())


def as_lists(lists: Any, n: int) -> list[list[int]]:
    """n lists of indices, without their padding. A sparse matrix lists its entries that are not 0."""
    if sparse.issparse(lists):
        if lists.shape != (n, n):
            raise ValueError(f"a sparse matrix of lists must have shape ({n}, {n}); got {lists.shape}")
        lists = sparse.csr_array(lists != 0).tolil().rows
    try:
        rows = [list(row) for row in (np.asanyarray(lists).tolist() if hasattr(lists, "__array__") else lists)]
    except TypeError:
        raise ValueError("lists must hold one list of indices for each point") from None
    if len(rows) != n:
        raise ValueError(f"there are {len(rows):,} lists for {n:,} points")
    for s, row in enumerate(rows):
        if set(map(type, row)) == {int} and min(row) >= -1 and max(row) < n:
            continue
        for t in row:
            if type(t) is bool or not (isinstance(t, int | float | np.integer | np.floating) and -1 <= t < n) or t % 1:
                raise ValueError(
                    f"list {s}: {reprlib.repr(t)} is neither an index from 0 to {n - 1} nor the padding −1"
                )
    return [[int(t) for t in row if t >= 0] for row in rows]


class _Judge:
    def __init__(self, points: Points, lists: list[list[int]], eps: mpq, step: mpq) -> None:
        self.lists, self.eps, self.step = lists, eps, step
        labels, self.positions = np.unique(first_copies(points), return_inverse=True)
        self.sites = Sites(points, labels)

    def __call__(self, s: int) -> bytes | Verdict:
        """The record of the point s, or the verdict against it."""
        first = self.sites.labels[self.positions[s]]
        if first < s and self.lists[first] == self.lists[s]:
            return copy_record(first)
        site, kept = self._site(s)
        found = decide(site, kept)
        if isinstance(found, Failure):
            return self._against(s, found)
        return written(found, self.sites, s, self.lists[s], self.positions[self.lists[s]].tolist(), self.positions)

    def glance(self) -> Verdict | None:
        """Try a few near sites as queries. Most graphs that are too large to prove fail there."""
        left = _GLANCE
        for s in range(len(self.lists)):
            site, kept = self._site(s)
            for b in site.neighbours(2 * len(kept) + 8):
                if b not in kept and site.fails_at(site.offset(b), kept, b):
                    return self._against(s, Failure(site.offset(b), b))
                if (left := left - site.d - len(kept)) < 0:
                    return None
            left -= site.d
        return None

    def _site(self, s: int) -> tuple[Site, list[int]]:
        index = int(self.positions[s])
        kept = sorted(set(self.positions[self.lists[s]].tolist()) - {index})
        return Site(self.sites, index, self.eps, self.step), kept

    def _against(self, s: int, failure: Failure) -> Verdict:
        return Verdict(None, witness(*self._site(s), failure), s, int(self.sites.labels[failure.better]))
