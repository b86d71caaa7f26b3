"""`certify_lists`: the exact verdict on anyone's neighbour graph, for every query and every start.

Each index is judged with its own list. A copy of a site is never an improvement on it, so it cannot lend it a list.

In few dimensions, one fan decides all the rivals of a site. In more, each pair of a site and a rival gets the cheapest
test that settles it. First, each site's hardest rival is tried for a failing query. Next, single entries of the list
cover most rivals, or all. Only the pairs that are still open go to the solver, and too many of those are refused.
"""

import math
import reprlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq
from scipy import sparse

from exactann.arithmetic.numbers import non_negative, round_to_nearest
from exactann.clarkson.certificate import CertificateWriter, copy_record, factors, proof_record
from exactann.clarkson.containment.all_pairs import MARGIN, Covering, CoveringRule
from exactann.clarkson.containment.prover import ListProof, Prover, has_fans, pair_seconds
from exactann.clarkson.containment.single_rival import hard_query
from exactann.clarkson.containment.sites import FailingQuery, Sites
from exactann.clarkson.verdict import Verdict, proved, refuted, shortened
from exactann.points.cloud import Copies
from exactann.points.convert import as_euclidean
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import MAX_SECONDS, Executor, Items, TooLong
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.threads import checkpoint

T = TypeVar("T")

_BATCH_PAIRS = 1 << 26  # pairs whose covering entries are held at once
_SPOT_CHECK_WORK = 20_000  # coordinates that are read in search of a failure, before a job is refused as too long


@standard_mode
def certify_lists(
    points: Any,
    lists: Any,
    eps: Any,
    step: Any = None,
    *,
    workers: int = -1,
    scheduler: Any = None,
    max_seconds: Any = MAX_SECONDS,
) -> Verdict:
    """Prove that the walk over these lists stops only at (1+eps)-neighbours, or find a query at which it does not.

    Parameters
    ----------
    points : (n, d) points
    lists : a ragged list of indices, an (n, k) array padded with −1, or a sparse matrix
    eps : number or str
    step : number or str, optional
        The walk moves from s to a t on its list while (1+step)·|q−t| < |q−s|. The default, eps/2, is the walk of
        `ClarksonIndex`. The greedy walk of graph indexes has step 0.
    workers : int
        How many cores to use; −1 is all.
    scheduler : str or distributed.Client, optional
        A Dask cluster to use in their place.
    max_seconds : number
        A job that is estimated to take longer is refused.

    Returns
    -------
    Verdict
        With a certificate, or with a witness for the first site that fails.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.certify_lists([[0], [1], [5]], [[1], [0, 2], [1]], "1/2", step=0).proved
    True
    >>> verdict = ea.certify_lists([[0], [1], [5]], [[1], [0], [1]], "1/2", step=0)
    >>> verdict.site, verdict.better
    (1, 2)
    """
    points, (eps, step) = as_euclidean(points, "certify_lists").bare(), factors(eps, step)
    graph = GivenLists(points, Ragged.of(as_lists(lists, len(points))))
    return Judge(graph, eps, step, Executor(workers, scheduler, time_limit(max_seconds))).verdict()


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


def time_limit(max_seconds: Any) -> float:
    return math.inf if max_seconds in (math.inf, "inf") else round_to_nearest(non_negative(max_seconds, "max_seconds"))


class Failed(NamedTuple):
    site: int  # the caller's index
    failure: FailingQuery


class GivenLists:
    """A list for each point, and the questions about one point's list. A `Prover` brings the eps and the step."""

    def __init__(self, points: Points, lists: Ragged) -> None:
        self.points, self.lists = points, lists
        labels, self.positions = Copies.of(points)
        if len(points):
            self.sites = Sites(points, labels)

    def kept(self, s: int) -> tuple[int, list[int]]:
        """The position of the point s among the distinct sites, and those of the other sites on its list."""
        index = int(self.positions[s])
        return index, sorted(set(self.positions[self.lists.row(s)].tolist()) - {index})

    def decide(self, prover: Prover, s: int, rivals: np.ndarray | None = None) -> ListProof | Failed:
        """Decide the list of s against some rivals, or by default against all."""
        if rivals is None:
            found = prover.decide(*self.kept(s))
        else:
            found = prover.decide_singly(*self.kept(s), self.positions[rivals].tolist())
        return Failed(s, found) if isinstance(found, FailingQuery) else found

    def failure(self, prover: Prover, s: int) -> Failed | None:
        found = self.decide(prover, s)
        return found if isinstance(found, Failed) else None

    def hard_failure(self, prover: Prover, s: int, b: int) -> Failed | None:
        """Try the query that floats find hardest for the list of s, against the rival b. None proves nothing."""
        (index, kept), rival = self.kept(s), int(self.positions[b])
        site = prover.site(index)
        q = hard_query(site, kept, rival)
        return Failed(s, FailingQuery(q, rival)) if site.beats(rival, q, site.eps) else None

    def record(
        self, prover: Prover, s: int, proof: ListProof | None = None, entries: np.ndarray | None = None
    ) -> bytes | Failed:
        """The certificate's record of the point s. Without a proof, its list is decided now, and may fail."""
        original, members = int(self.sites.labels[self.positions[s]]), self.lists.row(s)
        if original < s and np.array_equal(self.lists.row(original), members):
            return copy_record(original)
        found = proof or self.decide(prover, s)
        if isinstance(found, Failed):
            return found
        return proof_record(
            found, self.sites, s, members.tolist(), self.positions[members].tolist(), self.positions, entries
        )

    def additions(self, prover: Prover, s: int) -> list[int]:
        return self.sites.labels[prover.additions(*self.kept(s))].tolist() if self.failure(prover, s) else []

    def refute(self, prover: Prover, failed: Failed, shorten: bool = False) -> Verdict:
        index, kept = self.kept(failed.site)
        site, failure = prover.site(index), failed.failure
        q = shortened(site, kept, failure) if shorten else failure.q
        return refuted(site, kept, q, failed.site, int(self.sites.labels[failure.better]))


class Judge:
    """Judges all the lists of a graph at one eps and step."""

    def __init__(self, graph: GivenLists, eps: mpq, step: mpq, executor: Executor) -> None:
        self.graph, self.eps, self.step, self.executor = graph, eps, step, executor
        self._everyone = np.arange(len(graph.points))
        self._has_fans = has_fans(graph.points.d, eps) or not len(graph.points)

    def verdict(self) -> Verdict:
        """The certificate, or the verdict against the first list that fails. Past the time limit, against any."""
        points, failed = self.graph.points, None
        writer = CertificateWriter(points, self.eps, self.step, self.graph.sites.frame.unit if len(points) else mpq(1))
        try:
            with closing(self._quick_failures(self._everyone)) as quick:
                failed = next(quick, None)
            with closing(self._records(self._everyone[: failed.site] if failed else self._everyone)) as records:
                for record in records:
                    if isinstance(record, Failed):
                        failed = record
                        break
                    writer.add(record)
        except TooLong:
            failed = failed or self._spot_check()
            if not failed:
                raise
        return self.graph.refute(self._prover, failed, shorten=True) if failed else proved(writer.finish())

    def failures(self, among: np.ndarray | None = None) -> list[Verdict]:
        """The verdict against each point that fails, of all points or of those with the indices `among`, in order."""
        sites = self._everyone if among is None else np.asarray(among, np.intp)
        found: list[Any] = list(self._quick_failures(sites))
        rest = np.setdiff1d(sites, np.array([failed.site for failed in found], np.intp))
        if self._has_fans:
            found += self._for_each(self.graph.failure, rest[:, None], "judging")
        else:
            found += (decision for _, _, decision in self._decide_pairs(rest))
        failures = sorted((failed for failed in found if isinstance(failed, Failed)), key=lambda failed: failed.site)
        return [self.graph.refute(self._prover, failed) for failed in failures]

    def additions(self) -> list[list[int]]:
        """For each point, a few entries with which its list is right; none, if it is right already."""
        if self.step > self.eps:
            raise ValueError(f"no lists are right for a step of {self.step}, which is larger than eps")
        return list(self._for_each(self.graph.additions, self._everyone[:, None], "repairing"))

    @cached_property
    def _prover(self) -> Prover:
        return Prover(self.graph.sites, self.eps, self.step)

    @cached_property
    def _covering(self) -> Covering:
        return Covering(self.graph.points, self.graph.lists, self.executor)

    def _for_each(
        self, question: Callable[..., T], cases: Items, label: str, until_failure: bool = False
    ) -> Generator[T, None, None]:
        """`question(prover, *case)` for each case, on the executor."""
        task = partial(_answer_each, question, self.graph, self.eps, self.step, until_failure)
        return self.executor.map(task, cases, label, holds_gil=not self._has_fans)

    def _records(self, sites: np.ndarray) -> Generator[bytes | Failed, None, None]:
        """The record of each site, up to the first that fails."""
        if self._has_fans:
            yield from self._for_each(self.graph.record, sites[:, None], "proving", until_failure=True)
        else:
            for s, entries, found in self._decide_pairs(sites):
                yield found if isinstance(found, Failed) else self.graph.record(self._prover, s, found, entries)

    def _quick_failures(self, sites: np.ndarray) -> Generator[Failed, None, None]:
        """Where there are no fans: the sites that a query near their hardest rival refutes, with no solver."""
        if self._has_fans:
            return
        ratios, rivals = self._covering.hardest(self.step)
        doubtful = sites[ratios[sites] < MARGIN * round_to_nearest(1 / (1 + self.eps))]
        cases = np.column_stack([doubtful, rivals[doubtful]])
        with closing(self._for_each(self.graph.hard_failure, cases, "finding queries")) as answers:
            yield from filter(None, answers)

    def _decide_pairs(self, sites: np.ndarray) -> Iterator[tuple[int, np.ndarray, ListProof | Failed]]:
        """Each site with its covering entries, and the solver's decision on the rivals that those leave open."""
        n, d = self.graph.points.shape
        size, originals = _BATCH_PAIRS // n + 1, self._covering.distances.originals
        for start in range(0, len(sites), size):
            batch = sites[start : start + size]
            entries = self._covering.covering_entries(CoveringRule(self.eps, self.step), batch)
            is_open = (entries == 0) & (originals == self._everyone) & (originals != originals[batch, None])
            self.executor.check_time_limit(pair_seconds(np.count_nonzero(is_open) * len(sites) / len(batch), d))
            cases = {s: np.flatnonzero(row) for s, row in zip(batch.tolist(), is_open, strict=True) if row.any()}
            with closing(self._for_each(self.graph.decide, list(cases.items()), "solving")) as decisions:
                for s, row in zip(batch.tolist(), entries, strict=True):
                    yield s, row, next(decisions) if s in cases else ListProof([])

    def _spot_check(self) -> Failed | None:
        """Try a few near sites as queries. Most graphs that are too large to prove fail there."""
        left = _SPOT_CHECK_WORK
        for s in range(len(self._everyone)):
            index, kept = self.graph.kept(s)
            site = self._prover.site(index)
            for b in site.neighbours(2 * len(kept) + 8):
                if b not in kept and site.fails_at(site.offset(b), kept, b):
                    return Failed(s, FailingQuery(site.offset(b), b))
                if (left := left - site.d - len(kept)) < 0:
                    return None
            left -= site.d
        return None


def _answer_each(
    question: Callable[..., T], graph: GivenLists, eps: mpq, step: mpq, until_failure: bool, cases: Items
) -> Iterator[T]:
    """One piece of `Judge._for_each`. It makes its own prover, since no two threads may share one."""
    prover = Prover(graph.sites, eps, step)
    for case in cases.tolist() if isinstance(cases, np.ndarray) else cases:
        checkpoint()
        answer = question(prover, *case)
        yield answer
        if until_failure and isinstance(answer, Failed):
            return
