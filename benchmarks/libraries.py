"""Audit other libraries on the degenerate families and on real data. docs/benchmarks.md has the tables."""

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from importlib.metadata import version

import numpy as np

import exactann as ea
from benchmarks.measure import DATA, table
from benchmarks.peers import PEERS
from exactann.oracle.tolerance import SIZES
from exactann.testing import FAMILIES, Case, knn_cases, radius_cases
from exactann.testing.cases import MetricSpace
from exactann.testing.contracts import broken_tie
from exactann.testing.sandbox import Crash, Hang, Sandbox

REAL = ("bun000.ply", "b9_training.ply", "autzen_trim.laz", "lone-star.laz", "pla85900.txt", "bigann10k_base.u8bin")
REAL_POINTS, REAL_QUERIES, REAL_K = 110_000, 2000, 10
ORDER = ("crashed", "hung", "gross", "slight", "underflow", "last bit", "padding", "refused")
TIMEOUT = 300  # seconds for one search


@dataclass
class Trial:
    """What came of one search."""

    verdicts: Counter  # of queries
    recall: Fraction | None = None
    terms: Counter = field(default_factory=Counter)  # the rows of the table of distances and ties


def verdicts(audit, dtype, n):
    """For each faulty query, the worst that can be said of it; and the report."""
    report, found = audit(None), {}
    if report.ok:
        return found, report
    for query, size in zip(report.faults.queries.tolist(), report.faults.sizes.tolist(), strict=True):
        found[query] = "underflow" if size > SIZES.index(f"{dtype} last bit") else found.get(query, "last bit")
    beyond = {}
    for fault in audit(dtype).faults:
        is_spare = "k" in report.task and fault.rank >= n
        verdict = "padding" if is_spare else "gross" if fault.size == "gross" else "slight"
        beyond[fault.query] = min(verdict, beyond.get(fault.query, verdict), key=ORDER.index)
    return found | beyond, report


def trial(search, peer, case):
    points, queries = case.points, case.queries
    try:
        answer = search(points, queries, case.argument)
    except (Crash, Hang, ValueError, RuntimeError) as error:
        return Trial(Counter({{Crash: "crashed", Hang: "hung"}.get(type(error), "refused"): len(queries)}))
    distances, indices = answer if case.k else (None, answer)

    def audit(tolerance):
        if case.k:
            return ea.audit(points, queries, indices, tolerance=tolerance)
        return ea.audit_radius(points, queries, case.radius, indices, closed=peer.closed, tolerance=tolerance)

    found, report = verdicts(audit, peer.dtype, len(points))
    result = Trial(Counter(found.values()), report.recall)
    if case.k and case.family != "overflow" and set(found.values()) <= {"last bit", "underflow"}:
        result.terms = further_terms(peer, case, distances, indices)
    return result


def further_terms(peer, case, distances, indices):
    """Of an answer whose indices are right to the peer's tolerance: whether its distances are, and its ties."""
    indices = np.reshape(indices, (len(case.queries), -1))
    terms = {"tolerance": peer.dtype, "squared": peer.squared}
    report = ea.audit(case.points, case.queries, indices, distances=distances, **terms)
    tie = broken_tie(case.points, case.queries, indices, peer.dtype, MetricSpace())
    return Counter({"right indices": 1, "wrong distance": int(not report.ok), "tie to a higher index": int(bool(tie))})


def cell(peer, trials):
    counts = sum((trial.verdicts for trial in trials), Counter())
    recalls = [trial.recall for trial in trials if trial.recall is not None]
    words = []
    if peer.approximate:
        words = [f"recall {int(1000 * sum(recalls) / len(recalls)) / 1000:.3f}"] if recalls else []
        counts = Counter({name: counts[name] for name in ("crashed", "hung", "refused")})
    for name in ORDER:
        if counts[name]:
            words.append(f"**{counts[name]:,} {name}**" if name in ORDER[:3] else f"{counts[name]:,} {name}")
    return ", ".join(words) or "exact"


def family_rows(searches, make_cases, terms):
    """Every library gets the cases of a default check in its own type. `terms` adds up `Trial.terms` for each."""
    cases = {dtype: list(make_cases(dtype=dtype)) for dtype in ("float64", "float32")}
    for family in FAMILIES:
        row = [f"`{family}`", f"{sum(len(case.queries) for case in cases['float64'] if case.family == family):,}"]
        for peer, search in searches.items():
            trials = [trial(search, peer, case) for case in cases[peer.dtype] if case.family == family]
            terms[peer] += sum((trial.terms for trial in trials), Counter())
            row.append(cell(peer, trials))
        yield row


def real_rows(searches):
    for name in REAL:
        doubles = np.array(ea.read_points(DATA / name, dtype=np.float64)[:REAL_POINTS])
        held_out = np.linspace(0, len(doubles) - 1, REAL_QUERIES).astype(int)
        points, queries = np.delete(doubles, held_out, axis=0), doubles[held_out]
        row = [f"`{name}`"]
        for peer, search in searches.items():
            case = Case(name, points.astype(peer.dtype), queries.astype(peer.dtype), k=REAL_K)
            row.append(cell(peer, [trial(search, peer, case)]))
        yield row


def main():
    os.environ["OMP_NUM_THREADS"] = "1"
    table(["Library", "Version", "Given"], [(p.name, version(p.package), p.dtype) for p in PEERS])
    names = [peer.name for peer in PEERS]
    terms = {peer: Counter() for peer in PEERS}
    with ExitStack() as stack:
        nearest = {peer: stack.enter_context(Sandbox(peer.knn, TIMEOUT)) for peer in PEERS}
        balls = {peer: stack.enter_context(Sandbox(peer.ball, TIMEOUT)) for peer in PEERS if peer.ball}
        table(["k nearest", "Queries", *names], family_rows(nearest, knn_cases, terms))
        rows = ("right indices", "wrong distance", "tie to a higher index")
        table(["Cases with", *names], ([row, *(terms[peer][row] for peer in PEERS)] for row in rows))
        table(["Radius", "Queries", *(peer.name for peer in balls)], family_rows(balls, radius_cases, terms))
        if DATA.is_dir():
            table(["Real data", *names], real_rows(nearest))


if __name__ == "__main__":
    main()
