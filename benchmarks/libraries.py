"""Audit other libraries on the degenerate families and on real data. It prints the tables of docs/libraries.md."""

from collections import Counter
from importlib.metadata import version

import numpy as np

import exactann as ea
from benchmarks.measure import DATA, table
from benchmarks.peers import PEERS, NoAnswer, Sandbox
from exactann.oracle.report import SIZES
from exactann.testing import FAMILIES, knn_cases, radius_cases

REAL = ("bun000.ply", "b9_training.ply", "autzen_trim.laz", "lone-star.laz", "pla85900.txt", "bigann10k_base.u8bin")
REAL_POINTS, REAL_QUERIES, REAL_K = 110_000, 2000, 10
ORDER = ("crashed", "hung", "gross", "slight", "underflow", "last bit", "padding", "refused")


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


def trial(sandbox, peer, points, queries, k=None, radius=None):
    """(the count of queries with each verdict, recall), for one search."""
    try:
        answer = sandbox.call(peer.knn if k else peer.ball, points, queries, k or radius)
    except NoAnswer as reason:
        return Counter({str(reason): len(queries)}), None

    def audit(tolerance):
        if k:
            return ea.audit(points, queries, answer, tolerance=tolerance)
        return ea.audit_radius(points, queries, radius, answer, closed=peer.closed, tolerance=tolerance)

    found, report = verdicts(audit, peer.dtype, len(points))
    return Counter(found.values()), report.recall


def cell(peer, trials):
    counts = sum((count for count, _ in trials), Counter())
    recalls = [recall for _, recall in trials if recall is not None]
    words = []
    if peer.approximate:
        words = [f"recall {int(1000 * sum(recalls) / len(recalls)) / 1000:.3f}"] if recalls else []
        counts = Counter({name: counts[name] for name in ("crashed", "hung", "refused")})
    for name in ORDER:
        if counts[name]:
            words.append(f"**{counts[name]:,} {name}**" if name in ORDER[:3] else f"{counts[name]:,} {name}")
    return ", ".join(words) or "exact"


def family_rows(sandboxes, cases):
    for family in FAMILIES:
        row = [f"`{family}`"]
        for peer, sandbox in sandboxes:
            inputs = cases(family, peer.dtype)
            row.append(cell(peer, [trial(sandbox, peer, c.points, c.queries, c.k, c.radius) for c in inputs]))
        yield row


def real_rows(sandboxes):
    for name in REAL:
        doubles = np.array(ea.read_points(DATA / name, dtype=np.float64)[:REAL_POINTS])
        held_out = np.linspace(0, len(doubles) - 1, REAL_QUERIES).astype(int)
        sides = np.delete(doubles, held_out, axis=0), doubles[held_out]
        row = [f"`{name}`"]
        for peer, sandbox in sandboxes:
            row.append(cell(peer, [trial(sandbox, peer, *(side.astype(peer.dtype) for side in sides), REAL_K)]))
        yield row


def main():
    table(["Library", "Version", "Given"], [(p.name, version(p.package), p.dtype) for p in PEERS])
    sandboxes = [(peer, Sandbox()) for peer in PEERS]
    try:
        table(["k nearest", *(peer.name for peer in PEERS)], family_rows(sandboxes, knn_cases))
        balls = [(peer, sandbox) for peer, sandbox in sandboxes if peer.ball]
        table(["Radius", *(peer.name for peer, _ in balls)], family_rows(balls, radius_cases))
        if DATA.is_dir():
            table(["Real data", *(peer.name for peer in PEERS)], real_rows(sandboxes))
    finally:
        for _, sandbox in sandboxes:
            sandbox.close()


if __name__ == "__main__":
    main()
