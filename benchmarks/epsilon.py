"""Query time against ε, for each index that takes one: the fitted slopes, and where the curves cross.

python -m benchmarks.epsilon [--trial FILE]    a trial has fewer sites and smaller budgets, and draws to that file
"""

import argparse
import itertools
import math
import time
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import exactann as ea
from benchmarks.measure import FIGURES, race, seconds, table
from exactann.chan.base import OverBudget
from exactann.runtime.executor import TooLong
from exactann.runtime.jit import always_compile

INVERSES = [1, 2, *(4**power for power in range(1, 10))]  # of ε
CASES = {"Uniform, 2-D": 2, "Uniform, 3-D": 3, "Centre of a circle": 2, "Centre of a sphere": 3}
QUERIES, FEWEST_QUERIES, CALL_SECONDS = 4000, 100, 0.5  # a call has fewer queries once it would take longer than that
CLEAR_LEAD = 1.25  # two curves cross only if each is ahead by this factor somewhere, so that noise is no crossing


class Plan(NamedTuple):
    """One row of the figure."""

    n: int
    max_bytes: int
    max_seconds: float  # for all the builds of one curve


FULL = Plan(1000, 2 * 10**9, 10), Plan(100_000, 2 * 10**9, 35)
TRIAL = Plan(200, 10**8, 1), Plan(5000, 10**8, 1)


class Curve(NamedTuple):
    times: list[float]  # of one query, for the first of INVERSES
    end: str  # why there are no more


def sites_and_queries(case, n):
    rng, d = np.random.default_rng(0), CASES[case]
    if case.startswith("Uniform"):
        return rng.random((n, d)), rng.random((QUERIES, d))
    sites = rng.normal(size=(n, d))
    return sites / np.linalg.norm(sites, axis=1, keepdims=True), rng.uniform(-1e-6, 1e-6, (QUERIES, d))


def builders(sites, plan):
    """For each index, a function from ε to its query. No walk is begun that leaves no time for two more."""
    tree = ea.KDTree(sites)
    return {
        "KDTree": lambda eps: lambda queries: tree.query(queries, eps=eps),
        "BBDTree": lambda eps: ea.BBDTree(sites, eps).query,
        "ConeIndex": lambda eps: ea.ConeIndex(sites, eps, max_bytes=plan.max_bytes).query,
        "PlaneIndex": lambda eps: ea.PlaneIndex(sites, eps, max_bytes=plan.max_bytes).query,
        "ClarksonIndex": lambda eps: ea.ClarksonIndex(sites, eps, max_seconds=plan.max_seconds / 3).query,
    }


def bound(name, d):
    """The exponent of 1/ε in the bound on a query's steps."""
    return {"KDTree": "none", "BBDTree": d, "PlaneIndex": (d - 2) / 2}.get(name, (d - 1) / 2)


def query_time(query, queries):
    """The best of a few calls; or of one, if it is so long that chance and a first call's work hardly show."""
    first = seconds(lambda: query(queries))
    return (first if first > 0.3 else race({"": lambda: query(queries)}, 5 if first < 0.05 else 2)[""]) / len(queries)


def measure(build, queries, plan):
    """Lower ε until a build is refused, or until the last two builds foretell that the next would overrun the plan."""
    times, builds = [], []
    for i, inverse in enumerate(INVERSES):
        if i > 1:
            strides = math.log(inverse / INVERSES[i - 1], INVERSES[i - 1] / INVERSES[i - 2])
            if sum(builds) + builds[-1] * max(1, builds[-1] / builds[-2]) ** strides > plan.max_seconds:
                return Curve(times, "build time")
        began = time.perf_counter()
        try:
            query = build(1 / inverse)
        except (OverBudget, TooLong) as refusal:
            return Curve(times, "build time" if isinstance(refusal, TooLong) else "memory")
        builds.append(time.perf_counter() - began)
        count = max(FEWEST_QUERIES, int(CALL_SECONDS / times[-1])) if times else QUERIES
        times.append(query_time(query, queries[:count]))
        del query  # so that two indexes are never held at once
    return Curve(times, "the last ε")


def slope(times, first=0):
    return np.polyfit(np.log(INVERSES[first : first + len(times)]), np.log(times), 1)[0]


def summary(curve):
    times = curve.times
    if not times:
        return "", "", curve.end, "", ""
    ends = f"{times[0] * 1e6:,.2f}", f"{times[-1] * 1e6:,.2f} at 1/{INVERSES[len(times) - 1]:,}", curve.end
    if len(times) < 3:
        return *ends, "", ""
    return *ends, f"{slope(times):.2f}", f"{max(slope(times[i : i + 3], i) for i in range(len(times) - 2)):.2f}"


def crossings(curves):
    """In words, each place where one curve passes below another. The place is interpolated between two ε."""
    for (first, a), (second, b) in itertools.combinations(curves.items(), 2):
        leads = np.log([theirs / ours for ours, theirs in zip(a.times, b.times, strict=False)])
        for before, after in itertools.pairwise(np.flatnonzero(abs(leads) > math.log(CLEAR_LEAD))):
            if leads[before] * leads[after] < 0:
                share = leads[before] / (leads[before] - leads[after])
                inverse = INVERSES[before] * (INVERSES[after] / INVERSES[before]) ** share
                winner, loser = (first, second) if leads[after] > 0 else (second, first)
                yield f"{winner} passes {loser} at 1/{float(f'{inverse:.2g}'):,g}"


def fastest(curves):
    """The fastest index at the greatest ε, and at the least."""
    return (
        min((curve.times[i], name) for name, curve in curves.items() if i < len(curve.times))[1]
        for i in (0, len(INVERSES) - 1)
    )


def draw(results, rows, path):
    figure = Figure(figsize=(12, 3.1 * rows), layout="constrained")
    plots = figure.subplots(rows, len(CASES), sharex=True, sharey=True)
    for plot, ((n, case), curves) in zip(plots.flat, results.items(), strict=True):
        for (name, curve), marker in zip(curves.items(), "os^vD", strict=True):
            plot.loglog(INVERSES[: len(curve.times)], np.multiply(curve.times, 1e6), f"{marker}-", ms=4, label=name)
        plot.set(title=f"{case}, n = {n:,}", xlabel="1/ε", ylabel="µs a query")
        plot.label_outer()
    figure.legend(*plots[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=80)


def main(plans=FULL, path=FIGURES / "time-eps.png"):
    results = {}
    with threadpool_limits(1), always_compile():
        for case in CASES:  # compile everything first, so that no build's time includes that
            sites, queries = sites_and_queries(case, 100)
            for build in builders(sites, plans[0]._replace(max_seconds=600)).values():
                build(1)(queries)
        for plan, case in itertools.product(plans, CASES):
            sites, queries = sites_and_queries(case, plan.n)
            builds = builders(sites, plan)
            results[plan.n, case] = {name: measure(build, queries, plan) for name, build in builds.items()}
    for n, *_ in plans:
        header = f"{n:,} sites", "Index", "µs at ε = 1", "µs at the least ε", "Ended by", "Slope", "Steepest", "Bound"
        rows = ((case, name, curve) for case in CASES for name, curve in results[n, case].items())
        table(header, ((case, name, *summary(curve), bound(name, CASES[case])) for case, name, curve in rows))
    table(
        ["Queries", "Sites", "Fastest at ε = 1", f"At 1/{INVERSES[-1]:,}", "Crossings, as ε falls"],
        (
            (case, f"{n:,}", *fastest(curves), "; ".join(crossings(curves)) or "none")
            for (n, case), curves in results.items()
        ),
    )
    draw(results, len(plans), path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trial", metavar="FILE")
    trial = parser.parse_args().trial
    main(TRIAL, trial) if trial else main()
