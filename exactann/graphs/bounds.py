"""Bounds on the least eps for which a graph is right. Floats choose what to try, and only proofs move a bound.

Both searches end, since lists that reach every stored point pass the one-multiplier rule at some finite eps.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.numbers import binary_exponent, fraction, rational
from exactann.clarkson.certify import GivenLists, Judge
from exactann.clarkson.covering import Covering, Rule
from exactann.clarkson.prover import Prover
from exactann.clarkson.sites import Site
from exactann.clarkson.verdict import Verdict, refuted
from exactann.predicates.formulas import squared_distance
from exactann.runtime.executor import Executor

CLOSENESS = mpq(101, 100)
"""In few dimensions, 1 + high is at most this times 1 + low."""

_SAMPLE = 200  # sites that are bisected on, before all the rest are tried once at the result
_HARDEST = 32  # sites that are searched for a bad query, in many dimensions
_DIGITS = 4


class Bounds(NamedTuple):
    low: mpq | float
    high: mpq | float
    worst: Verdict | None  # a query that fails at every eps under `low`


def unbounded(graph: GivenLists, step: mpq, s: int, b: int) -> Bounds:
    """For a site that is stuck when the query is the point b itself."""
    index, kept = graph.kept(s)
    site = Site(graph.sites, index, mpq(0), step)
    return Bounds(math.inf, math.inf, refuted(site, kept, site.offset(graph.positions[b]), s, b))


def by_bisection(graph: GivenLists, step: mpq, executor: Executor) -> Bounds:
    """A site that passes at one eps passes at any larger, so the suspects only get fewer."""
    bounds, suspects = Bounds(mpq(0), mpq(0), None), np.arange(len(graph.points))
    while len(suspects):
        sample = np.sort(np.random.default_rng(0).permutation(suspects)[:_SAMPLE])
        bounds = _bisect(graph, step, executor, sample, bounds)
        failures = Judge(graph, bounds.high, step, executor).failures(np.setdiff1d(suspects, sample))
        bounds, suspects = _raised(graph, bounds, failures), _sites(failures)
    return bounds


def _bisect(graph: GivenLists, step: mpq, executor: Executor, suspects: np.ndarray, bounds: Bounds) -> Bounds:
    """Raise `high` until these sites pass there, and `low` until it is close."""
    eps, high = max(bounds.low, bounds.high), None
    while high is None or 1 + high > CLOSENESS * (1 + bounds.low):
        if failures := Judge(graph, eps, step, executor).failures(suspects):
            bounds, suspects = _raised(graph, bounds, failures), _sites(failures)
        else:
            high = eps
        middle = 2 * (1 + bounds.low) if high is None else _root((1 + bounds.low) * (1 + high))
        eps = _shortened(middle, math.ceil) - 1
    return bounds._replace(high=max(high, bounds.high))


def by_one_multiplier(graph: GivenLists, covering: Covering, step: mpq) -> Bounds:
    factors, rivals = covering.hardest(step)
    prover, hardest = Prover(graph.sites, mpq(0), step), np.argsort(factors, kind="stable")[:_HARDEST].tolist()
    found = (graph.hard_failure(prover, s, rivals[s]) for s in hardest if rivals[s] != s)
    queries = [graph.refute(prover, failed) for failed in found if failed]
    proposal = 1 / mpq(np.clip(factors.min() * (1 + 1e-6), 2.0**-50, 1.0))  # a round number is tried before the next
    high, growth, suspects = _shortened(proposal, math.ceil) - 1, 1 + mpq(1, 10**_DIGITS), covering.everyone
    while len(suspects := np.flatnonzero(covering.open_counts(Rule(high, step), suspects))):
        high, growth = _shortened((1 + high) * growth, math.ceil) - 1, _shortened(growth**8, math.ceil)
    return _raised(graph, Bounds(mpq(0), high, None), queries)


def _raised(graph: GivenLists, bounds: Bounds, failures: Iterable[Verdict]) -> Bounds:
    """The bounds, with `low` as high as any of these queries shows."""
    for failure in failures:
        assert failure.witness is not None and failure.site is not None and failure.better is not None
        query = [rational(x) for x in failure.witness]
        far, near = (squared_distance(query, graph.points.row(i)) for i in (failure.site, failure.better))
        low = max(_shortened(_root(far / near), math.floor) - 1, rational(failure.eps))
        if bounds.worst is None or low > bounds.low:
            bounds = bounds._replace(low=max(low, bounds.low), worst=failure)
    return bounds


def _sites(failures: list[Verdict]) -> np.ndarray:
    return np.array([failure.site for failure in failures], np.intp)


def _root(square: mpq) -> mpq:
    """Rounded down, for a square of at least 1."""
    return mpq(isqrt(square * 100**_DIGITS // 1), 10**_DIGITS)


def _shortened(value: mpq, rounded: Callable[[mpq], int]) -> mpq:
    """With four or five significant digits, for a value of at least 1."""
    last_place = mpq(10) ** (binary_exponent(value) * 3 // 10 + 1 - _DIGITS)
    return rounded(value / last_place) * last_place


def public(bound: mpq | float) -> Fraction | float:
    return bound if isinstance(bound, float) else fraction(bound)
