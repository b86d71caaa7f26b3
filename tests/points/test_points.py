"""`Points` against the array of `Fraction`s that it stands for."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.points.cloud import Cloud
from exactann.points.pointset import GatheredPoints
from exactann.points.storage import from_decimals
from exactann.runtime import jit

rng = np.random.default_rng(6)
STEPS = rng.integers(-(2**31), 2**31, (9, 3), np.int32)
DIGITS = rng.integers(0, 10**19, (9, 3), np.uint64)
EXPONENTS = rng.choice(np.array([-19, -3, 0, 19, -60], np.int16), (9, 3))


def lattice(scale, offset):
    exact = STEPS.astype(object) * Fraction(scale) + np.array(list(map(Fraction, offset)))
    return ea.Points(STEPS, mpq(Fraction(scale)), tuple(mpq(Fraction(x)) for x in offset)), exact


def decimals(others):
    exact = np.sign(STEPS) * DIGITS.astype(object) * np.frompyfunc(Fraction(10).__pow__, 1, 1)(EXPONENTS.tolist())
    for cell, value in others.items():
        exact.flat[cell] = Fraction(value)
    return from_decimals(STEPS < 0, DIGITS, EXPONENTS, {i: mpq(Fraction(x)) for i, x in others.items()}), exact


SETS = {
    "lidar": lattice("0.00025", ["515384.8225", "4918360", "0"]),
    "a long offset": lattice("0.01", ["0.1234567890123456789", "1e7", "-1/3"]),
    "halfway": lattice(Fraction(1, 2**60), [1 + Fraction(1, 2**24), 1 + Fraction(1, 2**53), 0]),
    "decimals": decimals({}),
    "decimals and others": decimals({4: "1/3", 7: "1" * 30, 8: "1/3"}),
}
GRID = rng.integers(-9, 9, (4, 2))
KEYS = [
    *(3, -1, slice(2, 7, 2), [4, 0], [], STEPS[:, 0] > 0, GRID, GRID.tolist(), STEPS > 0, ...),
    *((2, 1), (slice(None), 2), (slice(1, 4), slice(1, None)), (3, slice(2)), ([1, 2], [0, 2]), (slice(3), [2, 0])),
    *((GRID, 1), (GRID, slice(2)), (..., 0), (STEPS[:, 0] > 0, 1)),
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize("name", ["lidar", "decimals and others"])
def test_indexing(name, key):
    points, exact = SETS[name]
    assert np.shape(points[key]) == np.shape(exact[key])
    assert np.asarray(points[key]).tolist() == np.asarray(exact[key]).tolist()


def test_gathered_points_stay_lazy_and_act_as_an_array():
    points, exact = SETS["lidar"]
    gathered, expected = points[GRID], exact[GRID]
    assert isinstance(gathered, GatheredPoints) and isinstance(gathered[1], ea.Points)
    assert np.array_equal(np.asarray(gathered, float), expected.astype(float))
    for use in (
        lambda x: x[:, 0],
        lambda x: x[1, 1, 2],
        lambda x: x[..., 2],
        lambda x: x - exact[:4, None],
        lambda x: x.mean(axis=1),
        lambda x: np.sum(x, axis=0),
        lambda x: [np.asarray(row) for row in x],
        lambda x: ea.KDTree(points).query(x)[1],
    ):
        assert np.asarray(use(gathered)).tolist() == np.asarray(use(expected)).tolist()


@pytest.mark.parametrize("seconds", [0, np.inf], ids=["compiled", "in Python"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", SETS)
def test_rounding_is_to_the_nearest(name, dtype, seconds, monkeypatch):
    monkeypatch.setattr(jit, "SECONDS", seconds)
    points, exact = SETS[name]
    for rounded, value in zip(points.astype(dtype).flat, exact.flat, strict=True):
        neighbours = (np.nextafter(rounded, dtype(side)) for side in (-np.inf, np.inf))
        assert abs(Fraction(float(rounded)) - value) <= min(abs(Fraction(float(x)) - value) for x in neighbours)


@pytest.mark.parametrize("frame_of", SETS)
@pytest.mark.parametrize("name", SETS)
def test_a_cloud_covers_its_points_in_any_frame(name, frame_of):
    points, exact = SETS[name]
    frame = Cloud.of(SETS[frame_of][0]).frame
    cloud = Cloud.of(pickle.loads(pickle.dumps(points)), frame)
    low, error = (np.zeros((2, 3, 9)) if cloud.is_exact else cloud.rest).transpose(0, 2, 1)
    truth = (exact - np.array(frame.origin or 0, object)) / frame.unit
    for x, *parts in zip(truth.flat, cloud.high.T.flat, low.flat, error.flat, strict=True):
        high, rest, bound = map(mpq, parts)
        assert abs(x - high - rest) <= bound
        assert abs(x - high) <= abs(high) / 2**52
