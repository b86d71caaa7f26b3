"""Sites whose lists are to be chosen, and the checker's verdict on a list."""

from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from exactann.checker import verify_containment
from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.containment.sites import Sites
from exactann.clarkson.verdict import check_containment
from exactann.points.convert import as_points


def prover_of(points, eps="1/2"):
    return Prover(Sites(as_points(points), np.arange(len(points))), mpq(eps), mpq(eps) / 2)


def circle(n):
    """A site at the centre of n others."""
    angles = np.arange(n) * 2 * np.pi / n
    return np.vstack([[0, 0], np.round(1e6 * np.column_stack([np.cos(angles), np.sin(angles)]))]).astype(int)


def assert_valid(points, kept, eps, path):
    check_containment(points[0], points[kept], points, eps).certificate.save(path)
    assert verify_containment(points[0], points[kept], points, path).eps == Fraction(eps)
