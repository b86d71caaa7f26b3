"""The scan against faiss's flat index, scikit-learn's brute force and the bare matrix product, on one thread.

Run it with `python -m benchmarks.scan`.
"""

import functools

import numpy as np
from threadpoolctl import threadpool_limits

import exactann as ea
from benchmarks.measure import race, table

N, M, D = 200_000, 1_000, 128


def product(points, queries, block=512):
    """Every inner product, in blocks that stay in cache, and nothing else."""
    scores = np.empty((block, len(queries)), np.float32)
    for start in range(0, len(points), block):
        some = points[start : start + block]
        np.matmul(some, queries.T, out=scores[: len(some)])


def against_peers(points, queries, rounds):
    import faiss
    from sklearn.neighbors import NearestNeighbors

    flat = faiss.IndexFlatL2(D)
    flat.add(points)
    brute = NearestNeighbors(algorithm="brute").fit(points)
    moved = points + np.float32(1000), queries + np.float32(1000)
    for k in (10, 100):
        calls = {
            "ours": functools.partial(ea.knn, points, queries, k, workers=1),
            "moved": functools.partial(ea.knn, *moved, k, workers=1),
            "faiss": functools.partial(flat.search, queries, k),
            "sklearn": functools.partial(brute.kneighbors, queries, k),
            "product": functools.partial(product, points, queries),
        }
        with threadpool_limits(1):
            best = race(calls, rounds)
        ratios = min(best["faiss"], best["sklearn"]) / best["ours"], best["ours"] / best["product"]
        times = (f"{best[name]:.2f}" for name in ("ours", "faiss", "sklearn", "product"))
        yield k, *times, *(f"{ratio:.2f}×" for ratio in (*ratios, best["moved"] / best["ours"]))


def hard_inputs(points, queries, rounds):
    rng = np.random.default_rng(1)
    both = np.vstack([points, queries])
    outliers = both.copy()
    outliers[::100] *= np.float32(1e30)
    cases = {
        "Gaussian": (both, "euclidean"),
        "Gaussian, cosine": (both, "cosine"),
        "Gaussian, inner product": (both, "inner_product"),
        "uint8": (rng.integers(0, 256, both.shape, np.uint8), "euclidean"),
        "bits, cosine": (rng.integers(0, 2, both.shape, np.uint8), "cosine"),
        "copies of 5 points": (both[rng.integers(0, 5, len(both))], "euclidean"),
        "1% of rows times 1e30": (outliers, "euclidean"),
        "10 clusters, 1e6 apart": (both + 1e6 * rng.integers(0, 10, (len(both), 1)), "euclidean"),
    }
    calls = {
        name: functools.partial(ea.knn, data[:N], data[N:], 10, metric=metric, workers=1)
        for name, (data, metric) in cases.items()
    }
    best = race(calls, rounds)
    for name, seconds in best.items():
        yield name, f"{seconds:.2f}", f"{seconds / best['Gaussian']:.2f}×"


def main(rounds=9):
    rng = np.random.default_rng(0)
    points, queries = (rng.standard_normal((rows, D), np.float32) for rows in (N, M))
    print(f"{M:,} queries on {N:,} × {D} float32, one thread; seconds\n")
    header = ["k", "exactann", "faiss", "scikit-learn", "product", "speed-up", "over the product", "cost of +1,000"]
    table(header, against_peers(points, queries, rounds))
    table(["k = 10", "exactann", "over Gaussian"], hard_inputs(points, queries, rounds // 3))


if __name__ == "__main__":
    main()
