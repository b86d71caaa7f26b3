"""The time of an audit, its summary included, over that of our own search. One thread."""

import time

import numpy as np
from scipy import spatial
from threadpoolctl import threadpool_limits

import exactann as ea
from benchmarks.measure import DATA, table

rng = np.random.default_rng(0)


def workloads():
    yield "1M uniform 3-D points, 200k queries", rng.random((10**6, 3)), rng.random((200_000, 3)), "euclidean", (1, 10)
    grid = np.stack(np.meshgrid(*[np.arange(40) * 0.1] * 3, indexing="ij"), axis=-1)
    yield "40³ grid, at the cell centres", grid.reshape(-1, 3), grid.reshape(-1, 3) + 0.05, "euclidean", (10,)
    if DATA.is_dir():
        chip = ea.read_points(DATA / "pla85900.txt", dtype=np.float64)
        yield "pla85900.txt against itself", chip, chip, "euclidean", (10,)
    base, queries = rng.standard_normal((200_000, 128), np.float32), rng.standard_normal((1000, 128), np.float32)
    for metric, ks in (("euclidean", (10, 100)), ("cosine", (10,)), ("inner_product", (10,))):
        yield f"200,000 × 128, 1,000 queries, {metric}", base, queries, metric, ks


def over_search(search, audit, answers, rounds=3):
    """The best CPU time of the search, and of each audit over that. They take turns."""
    calls = [search, *(lambda answer=answer: str(audit(answer)) for answer in answers)]
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            began = time.process_time()
            call()
            best[i] = min(best[i], time.process_time() - began)
    return f"{best[0] * 1e3:,.0f}", *(f"{seconds / best[0]:.2f}×" for seconds in best[1:])


def nearest_rows(work, points, queries, metric, k):
    def search():
        return ea.knn(points, queries, k, metric=metric, workers=1)[1]

    right = search()
    if points.shape[1] <= 3:
        floating = spatial.KDTree(points).query(queries, k)[1]
    else:
        floating = ea.knn(points.astype(np.float16), queries, k, metric=metric)[1]
    answers = right, floating, rng.integers(len(points), size=right.shape)
    return f"{work}, k = {k}", *over_search(
        search, lambda answer: ea.audit(points, queries, answer, metric=metric, workers=1), answers
    )


def radius_row():
    points, queries, radius = rng.random((10**6, 3)), rng.random((100_000, 3)), 0.0168
    starts, right, _ = ea.within(points, queries, radius)
    lists = spatial.KDTree(points).query_ball_point(queries, radius)
    answers = (right, starts), (lists, None), (rng.integers(len(points), size=len(right)), starts)
    return "Radius search, 20 neighbours a query, 1M points", *over_search(
        lambda: ea.within(points, queries, radius, workers=1),
        lambda answer: ea.audit_radius(points, queries, radius, answer[0], starts=answer[1], workers=1),
        answers,
    )


def rows():
    for *workload, ks in workloads():
        for k in ks:
            yield nearest_rows(*workload, k)
    yield radius_row()


def main():
    with threadpool_limits(1):
        table(["Work", "Search, ms", "Right answers", "SciPy's, or from float16", "Random indices"], rows())


if __name__ == "__main__":
    main()
