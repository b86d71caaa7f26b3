"""The distances that come with an answer are right if rounding could have given them, and wrong if far beyond that."""

import itertools
import math

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.oracle import knn
from exactann.oracle.knn import Given, Measured
from exactann.oracle.task import EXACT, FLOAT32, FLOAT64, Task
from tests.oracle.audits import audit
from tests.support.effort import in_rationals
from tests.support.refusals import is_refused

U = 2.0**-24
ROUNDING = FLOAT32._replace(eta=mpq(0))
FIRST = np.zeros(1, np.intp)


def task_of(sites, queries=None, metric="euclidean", p=None):
    return Task.of(sites, queries, metric, p, None)


def agrees(task, true, given, precision=ROUNDING, squared=False):
    with np.errstate(all="ignore"):
        return Measured(task, FIRST, FIRST, np.array([true])).agree(np.array([given]), precision, squared).item()


def assert_worst_case(task, true, error, precision=ROUNDING):
    """That error is forgiven either way. A bound may be generous, but not by much more than a factor of two."""
    for sign in (1, -1):
        assert agrees(task, true, true + sign * error, precision)
        assert not agrees(task, true, true + sign * error * 2.2, precision)


@pytest.mark.interpreted
def test_each_rounding_of_a_sum_and_its_root_is_forgiven():
    task = task_of(np.zeros((0, 98)))
    for true in (0.25, 3.0):
        assert_worst_case(task, true, true * (math.sqrt((1 + U) ** 100) * (1 + U) - 1))
        for sign in (1, -1):
            assert agrees(task, true, true**2 * (1 + sign * U) ** 100, squared=True)
            assert not agrees(task, true, true**2 * (1 + sign * U) ** 120, squared=True)


@pytest.mark.interpreted
def test_underflow_is_forgiven_under_its_root():
    task = task_of(np.zeros((0, 2)))
    lost = math.sqrt(2 * float(FLOAT32.eta)) * (1 + U) ** 4
    assert_worst_case(task, 0.0, lost, FLOAT32)
    assert agrees(task, 0.0, 0.0, FLOAT32, squared=True)
    assert not agrees(task, 0.0, -1e-50, FLOAT32, squared=True)
    assert agrees(task, 0.0, 0.0)
    assert not agrees(task, 0.0, lost)


@pytest.mark.interpreted
def test_a_root_taken_with_a_rounded_exponent_is_forgiven():
    task = task_of(np.zeros((0, 1)), p=3)
    for true in (1e100, 1e-100):
        assert_worst_case(task, true, abs(true ** (1 + U) * (1 + U) ** 3 - true) + 3 * U * true)
    assert agrees(task, 0.0, 0.0)
    assert not agrees(task, 1e308, 1.0)  # the bound overflows
    assert not agrees(task_of(np.zeros((0, 1)), metric="manhattan"), 1e100, 1e100 ** (1 + U))


@pytest.mark.interpreted
def test_a_rounded_exponent_magnifies_the_roundings_before_it():
    task, true = task_of(np.zeros((0, 2**21), np.int8), p=1.5), 1e25
    roundings = task.metric.evaluation_error(task.sites.d, ROUNDING).roundings
    assert agrees(task, true, (true / (1 - roundings * U)) ** (1 + U) * (1 + U))


@pytest.mark.interpreted
def test_a_product_of_either_sign_is_forgiven_its_share():
    for sign in (1, -1):
        task = task_of(np.full((1, 64), sign / 128), np.ones((1, 64)), "inner_product")
        assert_worst_case(task, sign / 2, 64 * U / 2)
    for true in (-3.0, -0.5, 0.5, 3.0):  # with no share, the value may still be rounded once
        task = task_of(np.zeros((1, 1)), np.ones((1, 1)), "inner_product")
        assert agrees(task, true, true * (1 + U))
        assert agrees(task, true, true * (1 - U))


def precision_of(values, sites, queries=None, asked=EXACT):
    return Given.of(values, task_of(sites, queries), (1, 1), False, asked).precision


@pytest.mark.interpreted
def test_distances_are_judged_in_their_own_type_or_a_coarser_one():
    narrow, double = np.ones((1, 1), np.float32), np.ones((1, 1))
    for values in (narrow, narrow.astype(np.float16)):
        assert precision_of(values, double) == (FLOAT32.u, 0)
    for values in (double, narrow.astype(np.int32), double.astype(np.longdouble)):
        assert precision_of(values, double) == (FLOAT64.u, 0)
    assert precision_of(double, double, asked=FLOAT32) == FLOAT32
    assert precision_of(narrow, double, asked=FLOAT64) == (FLOAT32.u, FLOAT64.eta)


@pytest.mark.interpreted
def test_doubles_count_as_float32_only_if_they_and_all_the_points_are():
    narrow, double = np.ones((1, 1), np.float32), np.ones((1, 1))
    scaled = task_of(narrow).sites.copy()
    scaled.scale = mpq(1, 10)
    assert precision_of([0.5], narrow).u == precision_of([math.nan], narrow).u == FLOAT32.u
    for values, sites, queries in (([0.1], narrow, narrow), ([0.5], narrow, double), ([0.5], scaled, narrow)):
        assert precision_of(values, sites, queries).u == FLOAT64.u


@pytest.mark.interpreted
def test_distances_must_be_numbers_shaped_as_the_indices():
    def is_taken(values, shape):
        return not is_refused(Given.of, values, task_of([[1]]), shape, False, EXACT)

    assert is_taken(np.ones(3), (3, 1))
    assert is_taken(np.ones((3, 2)), (3, 2))
    assert is_taken(np.ones((3, 1, 2)), (3, 2))
    assert not is_taken(np.ones((2, 3)), (3, 2))
    assert not is_taken(np.ones((2, 2)), (3, 2))
    assert not is_taken([["1"]], (1, 1))


def faults_of(report):
    return [(fault.query, fault.rank, fault.kind, fault.size) for fault in report.faults]


@pytest.mark.interpreted
def test_a_wrong_distance_is_a_fault_only_beside_a_right_index():
    sites, queries = [[3], [5], [-5], [9]], [[0]] * 5
    indices = [[0, 1], [0, 2], [0, 2], [0, 3], [0, 1]]
    given = [[3, 5], [3, 5], [3 + 1e-9, 6], [3, 1], [4, 5]]
    report = audit(sites, queries, indices, distances=given)
    assert faults_of(report) == [
        (2, 0, "wrong distance", "float32 last bit"),
        (2, 1, "wrong distance", "gross"),
        (3, 1, "wrong neighbour", "gross"),
        (4, 0, "wrong distance", "gross"),
    ]
    assert [(fault.given, fault.better) for fault in report.faults] == [(3 + 1e-9, None), (6, None), (1, 1), (4, None)]
    assert not report.notes
    assert audit([[3]], [[0]], [[0, -1]], distances=[[3, 7]]).ok  # padding has no distance


@pytest.mark.interpreted
def test_a_miss_is_still_forgiven_if_its_distance_is_wrong():
    report = audit([[2], [3]], [[0]], [1], distances=[2], eps=1)
    assert faults_of(report) == [(0, 0, "wrong distance", "gross")]
    assert report.forgiven.tolist() == [1.5]
    assert report.faults[0].ratio is None


@pytest.mark.interpreted
def test_squares_and_doubles_are_recognised():
    def notes(given, **options):
        return " ".join(audit([[3]], [[0]], [0], distances=[given], **options).notes)

    assert audit([[3]], [[0]], [0], distances=[9], squared=True).ok
    assert audit([[3]], [[1]], [0], distances=[3], metric="inner_product").ok
    assert "look squared" in notes(9)
    assert "look doubled" in notes(6)
    assert "look doubled" in notes(18, squared=True)
    assert notes(3) == notes(7) == notes(9, metric="manhattan") == notes(9 + 1e-9, squared=True) == ""


def look_doubled(sites, queries, indices, given):
    with in_rationals():
        return knn.look_doubled(task_of(sites, queries, "cosine"), np.array(indices), np.array(given))


@pytest.mark.interpreted
def test_distances_look_doubled_if_more_are_right_when_halved():
    true = 0.4
    for doubled, plain in itertools.product(range(3), repeat=2):
        given = [[2 * true]] * doubled + [[true]] * plain + [[7.0]]
        assert look_doubled([[3, 4]], [[1, 0]] * len(given), [[0]] * len(given), given) == (doubled > plain)
    assert look_doubled([[3, 4]], [[1, 0]] * 3, [[0]] * 3, [[2 * true], [2 * true], [true]])


@pytest.mark.interpreted
def test_small_distances_tell_unless_rounding_could_double_them():
    assert look_doubled([[100, 1]], [[1, 0]], [[0]], [[2 - 200 / math.hypot(100, 1)]])
    assert not look_doubled([[10**4, 1]], [[1, 0]], [[0]], [[2 - 2e4 / math.hypot(10**4, 1)]])


@pytest.mark.interpreted
def test_padding_and_zero_vectors_do_not_tell():
    sites = [[3, 4], [0, 0], [0, 1]]
    assert look_doubled(sites, [[1, 0], [0, 0]], [[0, 1, 3, -1], [0] * 4], [[0.8, 1, 1, 1], [1] * 4])
