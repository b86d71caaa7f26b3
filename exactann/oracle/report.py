"""The report of an audit of neighbours or of balls. It leads with the true neighbours that were missed."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactann.oracle.faults import KINDS, Fault, Faults, Missed
from exactann.oracle.html.page import PageText, page
from exactann.oracle.tolerance import SIZES
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.reports import BaseReport, counted, format_ratio, format_share, format_tally, tally

PERCENTILES = {50: "median ratio", 90: "90th percentile", 99: "99th percentile"}

_IN_SUMMARY = 3  # queries, and faults


class RankFigures(NamedTuple):
    """The figures that a search for k nearest neighbours has, and a radius search lacks."""

    right_first: int  # queries whose first point is a nearest one
    measured: int  # ranks that hold a point, and so have a ratio
    ratios: np.ndarray  # those above 1
    displaced: int  # "wrong neighbour" faults that name a true neighbour, too early


@dataclass(repr=False, eq=False)
class Report(BaseReport):
    """The verdict on a batch of answers. It is true if they are right, and prints as a short summary.

    Examples
    --------
    >>> import exactann as ea
    >>> report = ea.audit([[1], [2], [3], [4]], [[0]], [[1, 2, 3]])
    >>> report.missed[0]
    MissedNeighbour(query=0, rank=0, index=0, distance=1.0)
    >>> report.recall, report.recall_at_1, len(report.faults)
    (Fraction(2, 3), Fraction(0, 1), 3)
    """

    missed: Missed
    """The true neighbours that were not returned, whether eps or the tolerance forgave that or not."""
    faults: Faults
    worst_ratio: float
    """The greatest ratio of a returned distance to the true one at its rank, whether forgiven or not."""
    forgiven: np.ndarray
    """The ratios of the misses that eps or the tolerance forgave."""
    task: dict[str, Any]
    """What was judged: points, queries, dimension, metric and tolerance; then k and eps, or radius and closed."""
    ranks: RankFigures | None = None
    notes: list[str] = field(default_factory=list)
    checker: str | None = None
    """With `proved=True`, the code from Coq that gave the verdict: `exactann-check`, or the extracted Python."""
    proved: bool = False
    """Whether that code accepted every answer."""

    @property
    def ok(self) -> bool:
        """Whether there is no fault. If a proved checker ran, its verdict is the one that counts."""
        return self.proved if self.checker else not len(self.faults)

    @property
    def recall(self) -> Fraction:
        """The share of the true neighbours that were returned, with ties settled in the answer's favour."""
        return 1 - Fraction(len(self.missed), int(self.missed.due.sum()) or 1)

    @property
    def query_recall(self) -> np.ndarray:
        """The recall of each query, as doubles. It is 1 where there was nothing to find."""
        due = np.maximum(self.missed.due, 1)
        return (due - self.missed.counts) / due

    @property
    def recall_at_1(self) -> Fraction | None:
        """The share of the queries whose first point is a nearest one; None for a radius search."""
        if self.ranks is None:
            return None
        queries = int(np.count_nonzero(self.missed.due))
        return Fraction(self.ranks.right_first, queries) if queries else Fraction(1)

    @property
    def ratio_percentiles(self) -> dict[int, float]:
        """For 50, 90 and 99, the ratio that so many percent of the ranks are within. A right rank has ratio 1."""
        if self.ranks is None:
            return {}
        ones = self.ranks.measured - len(self.ranks.ratios)
        places = {percent: -(-percent * self.ranks.measured // 100) - 1 - ones for percent in PERCENTILES}
        ordered = np.sort(self.ranks.ratios)
        return {percent: float(ordered[place]) if place >= 0 else 1.0 for percent, place in places.items()}

    @property
    def kinds(self) -> dict[str, int]:
        """How many faults there are of each kind that occurs."""
        return tally(KINDS, self.faults.kinds)

    @property
    def sizes(self) -> dict[str, int]:
        """How many faults there are of each size that occurs."""
        return tally(SIZES, self.faults.sizes)

    @property
    def faulty_queries(self) -> int:
        """How many queries have a fault."""
        return int(np.count_nonzero(self.faults.queries[1:] != self.faults.queries[:-1])) + bool(len(self.faults))

    @standard_mode
    def worst(self, count: int = 10) -> list[Fault]:
        """The worst fault of each kind, and then the worst of the rest, `count` in all."""
        return self.faults.take(self.faults.worst(count))

    @standard_mode
    def to_html(self, title: str = "Audit") -> str:
        """One page, with a plot of the ratios and pictures of the worst queries. It needs no other file.

        Parameters
        ----------
        title : str

        Returns
        -------
        str

        Examples
        --------
        >>> import exactann as ea
        >>> ea.audit([[1], [2]], [[0]], [1]).to_html()[:15]
        '<!doctype html>'
        """
        tables: dict[str, dict] = {
            "Neighbours found": self.recall_scores,
            "Ratios": self.ratio_scores,
            "Faults by kind": self.kinds,
            "Faults by size": self.sizes,
        }
        has_verdict = len(self.missed) and len(self.faults)
        paragraphs = [self.setting, *([f"{self.verdict.capitalize()}."] if has_verdict else [])]
        text = PageText(title, self.ok, self.headline, paragraphs, self.notes, tables, self.ranks is not None)
        with np.errstate(all="ignore"):
            return page(text, self.faults, self.missed, self.forgiven)

    @property
    def headline(self) -> str:
        if self.ok:
            return f"PASSED: no fault in {self._queries}"
        if not len(self.faults):
            return "FAILED: the proved checker refuses an answer"
        if not len(self.missed):
            return f"FAILED: no neighbour missed, but {self._fault_count}"
        neighbours = counted(int(self.missed.due.sum()), "true neighbour")
        queries = f"{np.count_nonzero(self.missed.counts):,} of {self._queries}"
        return f"FAILED: missed {len(self.missed):,} of {neighbours}, in {queries}"

    @property
    @standard_mode
    def setting(self) -> str:
        task = self.task
        parts = [f"{counted(task['points'], 'point')} in {task['dimension']}-D", task["metric"].replace("_", " ")]
        parts += [f"{name} = {task[name]}" for name in ("p", "boxsize") if name in task]
        if "k" in task:
            parts.append(f"k = {task['k']:,}")
        else:
            radius = "their own radii" if task["radius"] is None else f"radius {task['radius']!r}"
            parts.append(f"{'closed' if task['closed'] else 'open'} balls of {radius}")
        if task.get("eps"):
            parts.append(f"eps = {float(task['eps']) if task['eps'] < 1e308 else math.inf:g}")
        if task["tolerance"]:
            parts.append(f"tolerance {task['tolerance']}")
        return ", ".join(parts)

    @property
    def recall_scores(self) -> dict[str, str]:
        scores = {"recall": format_share(self.recall)}
        if self.recall_at_1 is not None:
            scores["recall@1"] = format_share(self.recall_at_1)
        if len(self.missed):
            scores["lowest recall"] = f"{self.query_recall.min():.3g}"
        return scores

    @property
    def ratio_scores(self) -> dict[str, str]:
        ratios = {PERCENTILES[percent]: ratio for percent, ratio in self.ratio_percentiles.items()}
        ratios = (ratios if self.worst_ratio > 1 else {}) | {"worst ratio": self.worst_ratio}
        scores = {name: format_ratio(ratio, ratio - 1) for name, ratio in ratios.items()}
        if len(self.forgiven):
            scores["misses forgiven"] = f"{len(self.forgiven):,}"
        return scores

    @property
    def verdict(self) -> str:
        """The count of the faults, and of those that only follow from a miss at an earlier rank."""
        if self.ranks is None:
            return self._fault_count
        if not self.ranks.displaced:
            return f"rank by rank, {self._fault_count}"
        displaced = counted(self.ranks.displaced, "is a true neighbour", "are true neighbours")
        return f"rank by rank, {self._fault_count}; {displaced} that a miss moved up"

    def misses_of(self, query: int, limit: int) -> str:
        """Describe the nearest few true neighbours that a query missed."""
        listed = "; ".join(map(str, self.missed.of_query(query, limit)))
        more = "; …" if self.missed.counts[query] > limit else ""
        return f"missed {self.missed.counts[query]:,} of {self.missed.due[query]:,}: {listed}{more}"

    @property
    def _queries(self) -> str:
        return counted(self.task["queries"], "query", "queries")

    @property
    def _fault_count(self) -> str:
        return f"{counted(len(self.faults), 'fault')} in {self.faulty_queries:,} of {self._queries}"

    def _contents(self, limit: int | None) -> dict[str, Any]:
        return {
            "proved": self.proved,
            "checker": self.checker,
            "missed_count": len(self.missed),
            "recall": float(self.recall),
            "exact_recall": self.recall,
            "recall_at_1": None if self.recall_at_1 is None else float(self.recall_at_1),
            "ratio_percentiles": {str(percent): ratio for percent, ratio in self.ratio_percentiles.items()},
            "worst_ratio": self.worst_ratio,
            **self.task,
            "fault_count": len(self.faults),
            "faulty_queries": self.faulty_queries,
            "forgiven": len(self.forgiven),
            "kinds": self.kinds,
            "sizes": self.sizes,
            "notes": self.notes,
            "missed": self.missed[:limit],
            "faults": list(self.faults) if limit is None else self.faults.take(np.sort(self.faults.worst(limit))),
            "query_recall": self.query_recall,
        }

    def _summary(self) -> list[str]:
        lines = [f"{self.headline} ({self.setting})"]
        lines += [", ".join(map(" ".join, scores.items())) for scores in (self.recall_scores, self.ratio_scores)]
        if len(self.faults):
            lines += [f"  query {query} {self.misses_of(query, 2)}" for query in self.missed.worst_queries(_IN_SUMMARY)]
            lines += [self.verdict] if len(self.missed) else []
            lines += [f"kinds: {format_tally(self.kinds)}", f"sizes: {format_tally(self.sizes)}"]
            lines += [f"  {fault}" for fault in self.worst(_IN_SUMMARY)]
        return lines + self.notes
