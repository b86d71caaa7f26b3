"""What an audit of a graph found, as values, as a summary and as JSON."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactann.clarkson.verdict import Verdict
from exactann.runtime.reports import BaseReport, format_exactly

_SHOWN = 5  # failing sites in a summary


@dataclass(frozen=True, eq=False, repr=False)
class GraphReport(BaseReport):
    """The result of `audit_graph`. It is true if `ok`.

    Attributes
    ----------
    d : int
    degrees : (n,) array
        The length of each list.
    eps, step : Fraction
        What was asked. `eps` may be None.
    stuck : (n,) array
        For each site, the number of points, not at its own place, to which nothing on its list is strictly nearer.
    reachability : float
        The largest a such that each site s and each point b elsewhere have a t on the list of s, not at the place of
        s, with a·|t−b| ≤ |s−b|. It is rounded down, by less than 2·10⁻⁹ of itself.
    eps_bounds : (Fraction, Fraction)
        The least eps for which the graph is right lies between these. Both are `math.inf` if no eps will do.
    worst : Verdict or None
        A query that fails at every eps under the lower bound.
    failures : list of Verdict, or None without an eps
        One for each site whose list fails at `eps`, in order of site.

    Examples
    --------
    >>> import exactann as ea
    >>> print(ea.audit_graph([[0], [1], [5]], [[1], [0, 2], [1]]))
    navigable: the greedy walk finds every stored point from every start
    graph: 3 sites in 1-D, 4 edges, degree 1 to 2 (mean 1.3)
    reachability: a = 1.25
    least eps at step 0: from 0 to 0, so for every query the walk ends within 1 times the nearest distance
    """

    d: int
    degrees: np.ndarray
    eps: Fraction | None
    step: Fraction
    stuck: np.ndarray
    reachability: float
    eps_bounds: tuple[Fraction | float, Fraction | float]
    worst: Verdict | None
    failures: list[Verdict] | None

    @property
    def navigable(self) -> bool:
        """Whether the greedy walk finds every stored point from every start. That says nothing of other queries."""
        return not self.stuck.any()

    @property
    def ok(self) -> bool:
        """Whether no list fails at `eps`; or without an eps, whether the graph is navigable."""
        return self.navigable if self.failures is None else not self.failures

    def _contents(self, limit: int | None) -> dict[str, Any]:
        stuck_sites = np.flatnonzero(self.stuck)
        return {
            "sites": len(self.degrees),
            "d": self.d,
            "edges": int(self.degrees.sum()),
            "max_degree": int(self.degrees.max(initial=0)),
            "eps": self.eps,
            "step": self.step,
            "navigable": self.navigable,
            "stuck_sites": len(stuck_sites),
            "stuck_pairs": int(self.stuck.sum()),
            "stuck": [{"site": s, "points": int(self.stuck[s])} for s in stuck_sites[:limit].tolist()],
            "reachability": self.reachability,
            "eps_bounds": list(self.eps_bounds),
            "worst": None if self.worst is None else _failure_fields(self.worst),
            "failure_count": None if self.failures is None else len(self.failures),
            "failures": None if self.failures is None else list(map(_failure_fields, self.failures[:limit])),
        }

    def _summary(self) -> list[str]:
        lines = [
            self._navigability(),
            f"graph: {len(self.degrees):,} sites in {self.d}-D, {format_degrees(self.degrees)}",
            f"reachability: a = {self.reachability:.7g}",
            f"least eps at step {format_exactly(self.step)}: {self._bounds()}",
        ]
        if self.failures:
            headline = (
                f"refuted at eps {format_exactly(self.eps)}: {self._share(len(self.failures))} have a failing query"
            )
            lines = [headline, *lines, *map(_format_failure, self.failures[:_SHOWN])]
        elif self.failures is not None:
            lines.insert(0, f"proved at eps {format_exactly(self.eps)}: no site has a failing query")
        return lines

    def _navigability(self) -> str:
        if self.navigable:
            return "navigable: the greedy walk finds every stored point from every start"
        sites = self._share(int(np.count_nonzero(self.stuck)))
        return f"not navigable: {sites} are dead ends for some stored point, in {self.stuck.sum():,} pairs"

    def _share(self, count: int) -> str:
        return f"{count:,} of {len(self.degrees):,} sites ({100 * count / len(self.degrees):.3g}%)"

    def _bounds(self) -> str:
        low, high = self.eps_bounds
        if high == math.inf:
            assert self.worst is not None
            return (
                f"none will do; with point {self.worst.better} as the query, the walk stops at site {self.worst.site}"
            )
        return (
            f"from {_format_decimal(low)} to {_format_decimal(high)}, "
            f"so for every query the walk ends within {_format_decimal(1 + high)} times the nearest distance"
        )


def format_degrees(degrees: np.ndarray) -> str:
    if not len(degrees):
        return "0 edges"
    return f"{degrees.sum():,} edges, degree {degrees.min():,} to {degrees.max():,} (mean {degrees.mean():.1f})"


def _format_decimal(value: Any) -> str:
    return f"{float(value):.6g}" if abs(value) < 1e300 else format_exactly(value)


def _failure_fields(failure: Verdict) -> dict[str, Any]:
    return {"site": failure.site, "better": failure.better, "witness": list(map(format_exactly, failure.witness or ()))}


def _format_failure(failure: Verdict) -> str:
    shown = [_format_decimal(x) for x in failure.witness or ()]
    query = ", ".join(shown if len(shown) <= 4 else [*shown[:3], "…"])
    return f"  site {failure.site}: stuck at about ({query}), where point {failure.better} is better"
