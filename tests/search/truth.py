"""`Fraction` brute force for the metrics that have a scan, and small inputs of every number type and range."""

import math
from fractions import Fraction

import numpy as np

from tests import brute

METRICS = ("euclidean", "cosine", "inner_product")
GAP_NORMS = {"manhattan": sum, "chebyshev": max}


def key(metric, p, q):
    if metric == "euclidean":
        return brute.squared(p, q)
    if metric in GAP_NORMS:
        return GAP_NORMS[metric](abs(a - b) for a, b in zip(p, q, strict=True))
    dot = sum(a * b for a, b in zip(p, q, strict=True))
    return -dot if metric == "inner_product" else -dot * abs(dot) / (sum(a * a for a in p) * sum(b * b for b in q))


def reaches(metric, value, key):
    """Whether a double is at least the true value that the key stands for."""
    if math.isinf(value):
        return value > 0
    x = Fraction(value)
    if metric in GAP_NORMS:
        return x >= key
    if metric == "euclidean":
        return x >= 0 and x * x >= key
    return x >= -key if metric == "inner_product" else (x - 1) * abs(x - 1) >= key


def is_reported(metric, value, key):
    return reaches(metric, value, key) and not reaches(metric, math.nextafter(value, -math.inf), key)


def assert_answer(answer, points, queries, k, metric):
    sites = brute.rows(points)
    asked = sites if queries is None else brute.rows(queries)
    assert answer[0].shape == answer[1].shape == (len(asked), k)
    for row, (q, values, indices) in enumerate(zip(asked, *(part.tolist() for part in answer), strict=True)):
        truth = sorted((key(metric, p, q), i) for i, p in enumerate(sites) if queries is not None or i != row)[:k]
        assert indices == [i for _, i in truth] + [len(sites)] * (k - len(truth))
        assert all(is_reported(metric, value, exact) for value, (exact, _) in zip(values, truth, strict=False))
        assert values[len(truth) :] == [-math.inf if metric == "inner_product" else math.inf] * (k - len(truth))


def _objects(function, array):
    return np.frompyfunc(function, 1, 1)(array)


def _small(rng, shape):
    values = rng.integers(-2, 3, shape)
    values[:, 0] += ~values.any(axis=1)
    return values


def _last_bits(rng, shape):
    return rng.normal(size=shape[1]) * (1 + rng.integers(0, 3, shape) * 2.0**-52)


def _outliers(rng, shape):
    values = rng.normal(size=shape)
    values[::17] *= 1e200
    values[5::17] *= 1e30
    return values


FAMILIES = {
    "float64": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "float16": lambda rng, shape: rng.normal(size=shape).astype(np.float16),
    "long double": lambda rng, shape: _small(rng, shape) + rng.normal(size=shape).astype(np.longdouble) / 2**60,
    "uint8": lambda rng, shape: rng.integers(1, 256, shape).astype(np.uint8),
    "int8 ties": lambda rng, shape: _small(rng, shape).astype(np.int8),
    "int64": lambda rng, shape: _small(rng, shape) + 2**62,
    "wide integers": lambda rng, shape: _small(rng, shape).astype(object) * 10**30 + _small(rng, shape),
    "decimals": lambda rng, shape: _objects(lambda x: f"{x}e-1", _small(rng, shape)),
    "fractions": lambda rng, shape: _objects(lambda x: Fraction(x, int(rng.integers(1, 10**4))), _small(rng, shape)),
    "beyond doubles": lambda rng, shape: _objects(lambda x: f"{x}e{rng.choice([-400, 400])}", _small(rng, shape)),
    "tenths": lambda rng, shape: _small(rng, shape) * 0.1,
    "huge": lambda rng, shape: _small(rng, shape) * 1e300,
    "largest": lambda rng, shape: rng.uniform(-1, 1, shape) * np.finfo(float).max,
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-300,
    "subnormal": lambda rng, shape: _small(rng, shape) * 5e-324,
    "subnormal float32": lambda rng, shape: (_small(rng, shape) * 3e-45).astype(np.float32),
    "spread rows": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-300, 300, (shape[0], 1)),
    "spread values": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-300, 300, shape),
    "last bits": _last_bits,
    "duplicates": lambda rng, shape: rng.normal(size=(3, shape[1]))[rng.integers(0, 3, shape[0])],
    "parallel": lambda rng, shape: rng.normal(size=shape[1]).astype(np.float32) * rng.integers(1, 99, (shape[0], 1)),
    "sparse": lambda rng, shape: np.eye(shape[1])[rng.integers(0, shape[1], shape[0])] * rng.normal(size=shape),
    "clusters": lambda rng, shape: rng.normal(size=shape) + 1e9 * rng.integers(-1, 2, (shape[0], 1)),
    "outliers": _outliers,
}


def sample(family, n, m, d):
    """Points, and queries of which the first two are points too."""
    values = FAMILIES[family](np.random.default_rng(n + d), (n + m - 2, d))
    return values[:n], values[n - 2 :]
