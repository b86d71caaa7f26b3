"""`Points` against the array of `Fraction`s that it stands for."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.arithmetic import double_double
from exactann.arithmetic.double_double import TALLY_SLACK
from exactann.points import pointset
from exactann.points.convert import as_points
from exactann.points.pointset import GatheredPoints, Points
from exactann.runtime import jit
from tests import brute
from tests.points.cases import SETS, STEPS, column, rng
from tests.support.effort import choosing
from tests.support.enclosures import LOW, UNSEEN, points_of

FLOATS = np.float16, np.float32, np.float64


def is_nearest(rounded, number):
    """A tie goes to the float whose last bit is 0."""
    is_even = not rounded.view(f"u{rounded.itemsize}") & 1
    miss = abs(brute.exact(rounded) - number)
    neighbours = [np.nextafter(rounded, type(rounded)(end)) for end in (-np.inf, np.inf)]
    other = min(abs(brute.exact(x) - number) for x in neighbours if np.isfinite(x))
    return miss < other or (miss == other and is_even)


def assert_rounded_once(points, dtype, compiles=False):
    with choosing(double_double, compiled=compiles):
        rounded = points.astype(dtype)
    assert rounded.dtype == dtype
    assert rounded.shape == points.shape
    for (row, axis), value in np.ndenumerate(points.values):
        offset = points.offset[axis] if points.offset else 0
        assert is_nearest(rounded[row, axis], brute.exact(offset) + brute.exact(points.scale) * brute.exact(value))


def halfways(dtype):
    """Numbers halfway between two floats: after an even one and an odd one, among normal floats and subnormal."""
    eps, least = brute.exact(np.finfo(dtype).eps), brute.exact(np.finfo(dtype).smallest_subnormal)
    return [1 + eps / 2, 1 + 3 * eps / 2, least / 2, 3 * least / 2]


@pytest.mark.interpreted
def test_a_number_near_halfway_is_rounded_once():
    for dtype in FLOATS:
        numbers = [x * (1 + nudge) for x in halfways(dtype) for nudge in (0, LOW, -LOW, UNSEEN, -UNSEEN)]
        assert_rounded_once(points_of(*((x, -x) for x in [*numbers, 0, Fraction(1, 3)])), dtype)


@pytest.mark.interpreted
def test_a_number_near_halfway_is_rounded_once_from_double_doubles():
    """Times a third, they are halfway, or as near as double-doubles can tell."""
    for nudge in (0, LOW**2, -(LOW**2)):
        values = np.array([[sign * 3 * (2**53 + odd)] for odd in (1, 3) for sign in (1, -1)])
        assert_rounded_once(Points(values, mpq(1 + nudge) / 3), np.float64, compiles=True)


@pytest.mark.interpreted
def test_a_term_that_double_doubles_drop_may_decide_a_tie():
    """The offset is halfway between two doubles. The term is left in the error, which then comes to 1."""
    for sign, (halfway, side) in itertools.product((1, -1), ((2**110 + 2**57, 1), (2**110 - 2**56, -1))):
        points = Points(np.array([[sign * side / TALLY_SLACK]]), mpq(1), (mpq(sign * halfway),))
        assert_rounded_once(points, np.float64, compiles=True)


@pytest.mark.interpreted
def test_an_array_of_any_type_is_rounded_once():
    for dtype in FLOATS:
        halfway = np.longdouble(1) + np.longdouble(np.finfo(dtype).eps) / 2
        assert_rounded_once(Points(np.array([[np.nextafter(halfway, 2), np.nextafter(halfway, 0)]])), dtype)
    assert_rounded_once(Points(np.array([[2**60 + 2**36 + 1]])), np.float32)
    assert_rounded_once(Points(np.array([[1 + 2.0**-11 + 2.0**-40]])), np.float16)


@pytest.mark.interpreted
def test_points_on_a_lattice_are_rounded_once():
    """The last few have a numerator or a denominator that is just too large for a double."""
    lattices = [([1, -7], mpq(1, 10), 0), ([3, 4], mpq(3, 7), mpq(-1, 5)), ([0.1], mpq(3, 7), 0)]
    lattices += [([2**53 + 1], mpq(1, 3), 0), ([2], mpq(1, 3), mpq(2**53 - 1, 3)), ([1], mpq(1, 2**53 + 1), 0)]
    lattices += [([0], mpq(10**400), 0)]
    for (values, scale, offset), dtype in itertools.product(lattices, (np.float32, np.float64)):
        assert_rounded_once(Points(np.array([values]).T, scale, (mpq(offset),)), dtype)
    assert_rounded_once(Points(np.array([[2, 2]]), mpq(1, 3), (mpq(0), mpq(2**53 - 1, 3))), np.float64)
    assert_rounded_once(Points(np.array([[3]], object), mpq(1, 10)), np.float32)


@pytest.mark.interpreted
def test_a_number_is_too_large_only_if_it_rounds_past_the_largest_float():
    for dtype in FLOATS:
        largest = np.finfo(dtype).max
        halfway = (brute.exact(largest) + 2 ** np.finfo(dtype).maxexp) / 2
        assert_rounded_once(points_of([halfway - LOW]), dtype)
        with pytest.raises(ValueError, match="row 1 is too large"):
            assert_rounded_once(points_of([0], [-halfway], [halfway]), dtype)


@pytest.mark.interpreted
def test_points_are_given_exactly_or_as_floats_and_as_nothing_else():
    points = Points(np.array([[1]]), mpq(1, 3))
    assert points.astype(object).tolist() == [[Fraction(1, 3)]]
    for dtype in (np.int64, *[np.longdouble] * (np.longdouble(0).itemsize > 8)):
        with pytest.raises(ValueError, match="can be rounded to"):
            points.astype(dtype)


@pytest.mark.interpreted
def test_only_a_double_of_few_bits_may_round_twice():
    doubles = np.array([1 + 2.0**-24, 1 + 2.0**-25, 0.1])
    assert pointset.may_round_twice(doubles, np.float32).tolist() == [True, False, False]


@pytest.mark.interpreted
def test_only_what_casts_without_loss_holds_doubles():
    for dtype in (np.float16, np.float32, np.float64, np.int32, np.int64, np.uint64):
        assert column([0, 1], dtype).holds_doubles
    for sign in (1, -1):
        assert column([sign * 2**53]).holds_doubles
        assert not column([0, sign * (2**53 + 1)]).holds_doubles
    assert not column([1], object).holds_doubles
    assert column([1], np.longdouble).holds_doubles == (np.finfo(np.longdouble).nmant == 52)


@pytest.mark.interpreted
def test_the_kind_of_values_is_told_by_their_type():
    assert column([1], np.uint8).holds_integers
    assert column([1], object).holds_integers
    assert not any(points.holds_integers for points in (column([1.0]), points_of([1]), column([], object)))
    assert column([1.0]).is_plain
    assert not any(points.is_plain for points in (column([1], object), column([1], scale=2), column([1], offset=1)))
    assert column([0]).greatest_size() == 0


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


def test_narrow_floats_are_rounded_once():
    above_halfway = 1 + Fraction(1, 2**24) + Fraction(1, 2**80)
    assert as_points([[above_halfway, "0.1"]]).astype(np.float32).tolist() == [[1 + 2**-23, float(np.float32(0.1))]]
    with pytest.raises(ValueError, match="row 1 is too large"):
        as_points([["1"], ["1e400"]]).astype(float)


def test_points_slice_like_an_array():
    values = np.array([[Fraction(3 * i + j, 10) for j in range(3)] for i in range(4)])
    lattice = as_points(values - [1, 2, 3])
    lattice.offset = (mpq(1), mpq(2), mpq(3))
    for key in (1, (2, 1), slice(1, None, 2), [3, 0], (slice(None), 1), (slice(None), slice(1, 3)), (..., [2, 0])):
        assert np.asarray(lattice[key]).tolist() == np.asarray(values[key]).tolist()
