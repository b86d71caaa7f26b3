"""Judge given lists where there are too many dimensions for fans. The cheapest test that settles a pair is used.

First, each site's hardest rival is tried for a failing query. Next, one multiplier covers most pairs, or all. Only the
pairs that are still open go to the solver, and the job is refused if they are too many.
"""

import itertools
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import nearest
from exactann.clarkson.certificate import written
from exactann.clarkson.certificate_records import copy_record
from exactann.clarkson.covering import MARGIN, Covering, Rule
from exactann.clarkson.estimate import TooLong, afford, affordable_pace, pair_seconds
from exactann.clarkson.hard_queries import hard_query
from exactann.clarkson.one_rival import Failure, decide_one
from exactann.clarkson.prover import Proof
from exactann.clarkson.sites import Site
from exactann.clarkson.workers import hired
from exactann.runtime.progress import bar
from exactann.runtime.threads import checkpoint

if TYPE_CHECKING:
    from exactann.clarkson.certify import Effort, GivenLists

_BATCH_PAIRS = 1 << 26  # whose hints are held at once


class Failed(NamedTuple):
    site: int
    failure: Failure


class OneByOne:
    """The lists of a graph, to be judged at one eps and step, a rival at a time."""

    def __init__(self, graph: "GivenLists", eps: mpq, step: mpq, effort: "Effort") -> None:
        self.graph, self.rule, self.effort = graph, Rule(eps, step), effort
        self.covering = Covering(graph.points, graph.lists, effort.workers, effort.max_seconds)

    def records(self) -> Generator[bytes | Failed, None, None]:
        """Each site's record, up to the first that fails. If the solver is too slow to say which, any that fails."""
        graph = self.graph
        with closing(self._plain_failures(self.covering.everyone)) as plain:
            failed = next(plain, None)
        try:
            for s, hints, found in self._settled(self.covering.everyone[: None if failed is None else failed.site]):
                first, members = int(graph.sites.labels[graph.positions[s]]), graph.lists.row(s)
                if isinstance(found, Failure):
                    failed = Failed(s, found)
                    break
                if first < s and np.array_equal(graph.lists.row(first), members):
                    yield copy_record(first)
                else:
                    places = graph.positions[members].tolist()
                    yield written(Proof([], None, found), graph.sites, s, members.tolist(), places, None, hints)
        except TooLong:
            if failed is None:
                raise
        if failed is not None:
            yield failed

    def failures(self, among: np.ndarray) -> list[Failed]:
        """Of these sites, all that fail, in order."""
        failures = list(self._plain_failures(among))
        rest = np.setdiff1d(among, [failed.site for failed in failures]).astype(np.intp)
        failures += [Failed(s, found) for s, _, found in self._settled(rest) if isinstance(found, Failure)]
        return sorted(failures, key=lambda failed: failed.site)

    def _plain_failures(self, among: np.ndarray) -> Generator[Failed, None, None]:
        assert self.rule.eps is not None
        factors, rivals = self.covering.hardest(self.rule.step)
        doubtful = among[factors[among] < MARGIN * nearest(1 / (1 + self.rule.eps))].tolist()
        job = _Pairs(self.graph, self.rule, [(s, rivals[s : s + 1]) for s in doubtful], by_solver=False)
        with closing(self._run(job, "finding queries")) as results:
            yield from (Failed(s, found) for s, found in zip(doubtful, results, strict=True) if found)

    def _settled(self, sites: np.ndarray) -> Iterator[tuple[int, np.ndarray, Any]]:
        """Each site with its hints, and with singles for the rivals that those leave open, or else a failure."""
        n, size = len(self.graph.points), _BATCH_PAIRS // len(self.graph.points) + 1
        firsts = self.covering.distances.firsts
        for start in range(0, len(sites), size):
            batch = sites[start : start + size]
            hints = np.empty((len(batch), n), np.min_scalar_type(self.graph.lists.sizes.max()))
            for rivals, found in self.covering.sweep_covers(
                lambda t, c: (t.rivals, c.hints), self.rule, batch, "hints"
            ):
                hints[:, rivals] = found
            is_open = (hints == 0) & (firsts == np.arange(n)) & (firsts != firsts[batch, None])
            with hired(self.effort.workers, self.effort.scheduler) as workers:
                pairs = np.count_nonzero(is_open) * len(sites) / len(batch)
                afford(pair_seconds(pairs, self.graph.points.d), workers.count, self.effort.max_seconds)
            needs_solver = is_open.any(axis=1).tolist()
            tasks = [
                (s, np.flatnonzero(row))
                for s, row in itertools.compress(zip(batch.tolist(), is_open, strict=True), needs_solver)
            ]
            with closing(self._run(_Pairs(self.graph, self.rule, tasks, by_solver=True), "solving")) as results:
                for s, row, is_solved in zip(batch.tolist(), hints, needs_solver, strict=True):
                    yield s, row, next(results) if is_solved else {}

    def _run(self, job: "_Pairs", label: str) -> Generator[Any, None, None]:
        if not len(job):
            return
        with hired(self.effort.workers, self.effort.scheduler) as workers:
            pace = affordable_pace(job, len(job), workers.count, self.effort.max_seconds)
            with bar(len(job), label) as advance, workers.results(job, pace) as results:
                for piece, answers in results:
                    yield from answers
                    advance(len(piece))


@dataclass
class _Pairs:
    """The job of deciding some rivals of some sites; or without the solver, of looking for a failing query."""

    graph: "GivenLists"
    rule: Rule
    tasks: list[tuple[int, np.ndarray]]  # a site, and its rivals
    by_solver: bool
    is_compiled: bool = False

    def __len__(self) -> int:
        return len(self.tasks)

    def __call__(self, piece: range) -> list[Any]:
        return [self._decide(*self.tasks[i]) for i in piece]

    def _decide(self, s: int, rivals: np.ndarray) -> Any:
        index, kept = self.graph.kept(s)
        site, singles = Site(self.graph.sites, index, self.rule.eps, self.rule.step), {}
        for b in self.graph.positions[rivals].tolist():
            checkpoint()
            if not self.by_solver:
                q = hard_query(site, kept, b)
                return Failure(q, b) if site.beats(b, q, site.eps) else None
            singles[b] = decide_one(site, kept, b)
            if isinstance(singles[b], Failure):
                return singles[b]
        return singles
