"""The signs for kernels, against rationals, on inputs that are degenerate or a few ulps from it."""

from fractions import Fraction

import numpy as np
import pytest

from exactann.arithmetic.unsure import UNSURE
from exactann.points.cloud import Cloud
from exactann.points.convert import as_points
from exactann.points.frame import IDENTITY
from exactann.predicates.simplex import Coordinates, Signs
from exactann.runtime.jit import kernel
from tests.delaunay.test_triangulation import volume


@kernel
def both_signs(signs, out):
    size = len(signs.dims) + 2
    for i in range(len(out)):
        corners = size * i + 1, size * i + 2, size * i + 3, size * i + 4
        out[i, 0], out[i, 1] = signs.orientation(corners, size * i), signs.in_sphere(corners, size * i)


def compiled_and_true(groups):
    """For groups of a query and d + 1 sites."""
    d = groups.shape[-1]
    cloud = Cloud.of(as_points(groups.reshape(-1, d)), IDENTITY)
    coordinates, found, true = Coordinates.of(cloud, cloud.labels), np.empty((len(groups), 2), int), []
    both_signs(Signs.of(coordinates, coordinates), found)
    for group in groups.tolist():
        query, *sites = [[Fraction(x) for x in point] for point in group]
        lifted = [[*point, sum(x * x for x in point)] for point in (*sites, query)]
        true.append([volume([query, *sites[:d]]), -volume(lifted)])
    return found, np.sign(true)


@pytest.mark.parametrize("d", [2, 3])
def test_near_a_sphere_or_a_plane_at_every_scale(d):
    rng = np.random.default_rng(d)
    groups = rng.normal(size=(300, d + 2, d)) * 2.0 ** -rng.choice([0, 0, 0, 0, 20, 100], (300, d + 2, d))
    groups[::2] /= np.linalg.norm(groups[::2], axis=2, keepdims=True)
    groups[1::2, :, 0] = groups[1::2, :, 1] * rng.choice([1, 0.3], (150, 1))
    groups *= 2.0 ** rng.choice([0, 0, -800, -250, -189, 189, 250, 1020], (300, 1, 1))
    found, true = compiled_and_true(groups)
    assert np.array_equal(found, true) and set(true.flat) == {-1, 0, 1}


@pytest.mark.parametrize("d", [2, 3])
def test_the_widest_integers_do_not_overflow(d):
    rng = np.random.default_rng(d)
    corners = rng.choice([-1, 1], (300, d + 2, d))
    for groups in (corners * (2**61 - 1), corners * (2**63 - 2) + rng.integers(2, size=corners.shape)):
        found, true = compiled_and_true(groups)
        assert np.array_equal(found, true)


def test_what_the_limbs_cannot_hold_is_unsure():
    square = np.array([[[1e-300, 0], [1, 0], [1, 1], [0, 1]]])
    assert compiled_and_true(square)[0].tolist() == [[1, UNSURE]]
    assert compiled_and_true(square * [[[1e-20], [1e300], [1e300], [1e300]]])[0].tolist() == [[UNSURE, UNSURE]]
    thirds = np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]], object) * Fraction(1, 3)
    assert compiled_and_true(thirds)[0].tolist() == [[1, UNSURE]]
