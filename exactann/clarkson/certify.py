"""`certify_lists`: the exact verdict on anyone's neighbour graph, for every query and every start.

Each index is judged with its own list. A copy of a site is never an improvement on it, so it cannot lend it a list.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.certificate import CertificateWriter, factors, written
from exactann.clarkson.certificate_hints import Failed, OneByOne
from exactann.clarkson.certificate_records import copy_record
from exactann.clarkson.estimate import MAX_SECONDS, TooLong, afford, affordable_pace, pair_seconds
from exactann.clarkson.lists import as_lists
from exactann.clarkson.one_rival import Failure
from exactann.clarkson.prover import Prover, has_fans
from exactann.clarkson.sites import Sites, first_copies
from exactann.clarkson.verdict import Verdict, proved, refuted, shortened
from exactann.clarkson.workers import hired
from exactann.points.intake import as_euclidean
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.mode import standard_mode
from exactann.runtime.progress import bar

T = TypeVar("T")

_GLANCE = 20_000  # coordinates to look at for a plain failure, before a job is refused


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
    return graph.verdict(eps, step, Effort(workers, scheduler, max_seconds))


@dataclass(frozen=True)
class Effort:
    """Who does a job, and how long it may take: the last three arguments of `certify_lists`."""

    workers: int = -1
    scheduler: Any = None
    max_seconds: Any = MAX_SECONDS


class GivenLists:
    """A list for each point, ready to be judged at any eps and step."""

    def __init__(self, points: Points, lists: Ragged) -> None:
        self.points, self.lists = points, lists
        labels, self.positions = np.unique(first_copies(points), return_inverse=True)
        if len(points):
            self.sites = Sites(points, labels)

    def verdict(self, eps: mpq, step: mpq, effort: Effort) -> Verdict:
        """The certificate for all the lists, or the verdict against the first that fails."""
        writer = CertificateWriter(self.points, eps, step, self.sites.frame.unit if len(self.points) else mpq(1))
        try:
            with closing(self._records(eps, step, effort)) as results:
                for result in results:
                    if isinstance(result, Failed):
                        return self.against(Prover(self.sites, eps, step), *result, shorten=True)
                    if isinstance(result, Verdict):
                        return result
                    writer.add(result)
        except TooLong:
            if (failure := self._glance(Prover(self.sites, eps, step))) is None:
                raise
            return failure
        return proved(writer.finish())

    def failures(self, eps: mpq, step: mpq, effort: Effort, among: np.ndarray | None = None) -> list[Verdict]:
        """The verdict against each point that fails, of all points or of those with the indices `among`, in order."""
        if self._goes_one_by_one(eps):
            prover, sites = Prover(self.sites, eps, step), np.arange(len(self.points)) if among is None else among
            failures = OneByOne(self, eps, step, effort).failures(np.asarray(sites, np.intp))
            return [self.against(prover, *failed, shorten=False) for failed in failures]
        return [found for found in self._each(_failure, eps, step, among, effort, "judging") if found is not None]

    def additions(self, eps: mpq, step: mpq, effort: Effort, among: np.ndarray | None = None) -> list[list[int]]:
        """For each of those points, a few entries with which its list is right; none, if it is right already."""
        if step > eps:
            raise ValueError(f"no lists are right for a step of {step}, which is larger than eps")
        return list(self._each(_additions, eps, step, among, effort, "repairing"))

    def kept(self, s: int) -> tuple[int, list[int]]:
        """The position of the point s among the distinct sites, and those of the other sites on its list."""
        index = int(self.positions[s])
        return index, sorted(set(self.positions[self.lists.row(s)].tolist()) - {index})

    def against(self, prover: Prover, s: int, failure: Failure, shorten: bool) -> Verdict:
        index, kept = self.kept(s)
        site = prover.site(index)
        q = shortened(site, kept, failure) if shorten else failure.q
        return refuted(site, kept, q, s, int(self.sites.labels[failure.better]))

    def _goes_one_by_one(self, eps: mpq) -> bool:
        return len(self.points) > 0 and not has_fans(self.points.d, eps)

    def _records(self, eps: mpq, step: mpq, effort: Effort) -> Generator[bytes | Verdict | Failed, None, None]:
        if self._goes_one_by_one(eps):
            return OneByOne(self, eps, step, effort).records()
        return self._each(_record, eps, step, None, effort, "proving")

    def _each(
        self, ask: "Question[T]", eps: mpq, step: mpq, among: np.ndarray | None, effort: Effort, label: str
    ) -> Generator[T, None, None]:
        job = _Questions(ask, self, eps, step, np.arange(len(self.points)) if among is None else np.asarray(among))
        with hired(effort.workers, effort.scheduler) as workers:
            pairs = 0 if job.is_compiled else (len(self.points) - 1 - self.lists.sizes[job.among]).sum()
            afford(pair_seconds(pairs, self.points.d), workers.count, effort.max_seconds)
            if not len(job):
                return
            pace = affordable_pace(job, len(job), workers.count, effort.max_seconds)
            with bar(len(job), label) as advance, workers.results(job, pace) as results:
                for piece, answers in results:
                    yield from answers
                    advance(len(piece))

    def _glance(self, prover: Prover) -> Verdict | None:
        """Try a few near sites as queries. Most graphs that are too large to prove fail there."""
        left = _GLANCE
        for s in range(self.lists.n_rows):
            index, kept = self.kept(s)
            site = prover.site(index)
            for b in site.neighbours(2 * len(kept) + 8):
                if b not in kept and site.fails_at(site.offset(b), kept, b):
                    return self.against(prover, s, Failure(site.offset(b), b), shorten=True)
                if (left := left - site.d - len(kept)) < 0:
                    return None
            left -= site.d
        return None


Question = Callable[[GivenLists, Prover, int], T]


@dataclass
class _Questions(Generic[T]):
    """The job of asking one question about each of some points."""

    ask: Question[T]
    graph: GivenLists
    eps: mpq
    step: mpq
    among: np.ndarray

    def __post_init__(self) -> None:
        self.is_compiled = has_fans(self.graph.points.d, self.eps)

    def __len__(self) -> int:
        return len(self.among)

    def __call__(self, piece: range) -> list[T]:
        prover, answers = Prover(self.graph.sites, self.eps, self.step), []
        for s in self.among[piece.start : piece.stop].tolist():
            answers.append(self.ask(self.graph, prover, s))
            if self.ask is _record and isinstance(answers[-1], Verdict):  # only the first failure is wanted
                break
        return answers


def _record(graph: GivenLists, prover: Prover, s: int) -> bytes | Verdict:
    """The certificate's record of the point s, or the verdict against it."""
    first, members = int(graph.sites.labels[graph.positions[s]]), graph.lists.row(s)
    if first < s and np.array_equal(graph.lists.row(first), members):
        return copy_record(first)
    found = prover.decide(*graph.kept(s))
    if isinstance(found, Failure):
        return graph.against(prover, s, found, shorten=True)
    return written(found, graph.sites, s, members.tolist(), graph.positions[members].tolist(), graph.positions)


def _failure(graph: GivenLists, prover: Prover, s: int) -> Verdict | None:
    found = prover.decide(*graph.kept(s))
    return graph.against(prover, s, found, shorten=False) if isinstance(found, Failure) else None


def _additions(graph: GivenLists, prover: Prover, s: int) -> list[int]:
    index, kept = graph.kept(s)
    if not isinstance(prover.decide(index, kept), Failure):
        return []
    return graph.sites.labels[prover.additions(index, kept)].tolist()
