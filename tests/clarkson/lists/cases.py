"""Sites whose lists are to be chosen, and the checker's verdict on a list."""

from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from exactann.checker import verify_containment
from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.containment.sites import Sites
from exactann.clarkson.verdict import check_containment
from exactann.points.convert import as_points

RANDOM = np.random.default_rng(0)
SITES = {
    "uniform": RANDOM.random((900, 2)),
    "grid": np.indices((30, 30)).reshape(2, -1).T,
    "grid on a map": np.indices((30, 30)).reshape(2, -1).T * 0.1 + 4.9e6,
    "spread 1e9": RANDOM.normal(size=(900, 2)) * 10 ** RANDOM.uniform(0, 9, (900, 1)),
    "line": np.arange(900)[:, None] * [3, 4],
}


def prover_of(points, eps="1/2"):
    return Prover(Sites(as_points(points), np.arange(len(points))), mpq(eps), mpq(eps) / 2)


def circle(n):
    """A site at the centre of n others."""
    angles = np.arange(n) * 2 * np.pi / n
    return np.vstack([[0, 0], np.round(1e6 * np.column_stack([np.cos(angles), np.sin(angles)]))]).astype(int)


def assert_valid(points, kept, eps, path):
    check_containment(points[0], points[kept], points, eps).certificate.save(path)
    assert verify_containment(points[0], points[kept], points, path).eps == Fraction(eps)
