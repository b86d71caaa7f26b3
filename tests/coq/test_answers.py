"""The proved checker of answers agrees with brute force, and our own searches answer to it."""

import math
import random
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.checker.points import exact_points
from exactann.checker.proved import AnswersJob, BallQuestion, NearestQuestion, SquareBetween, judge
from exactann.testing import FAMILIES, generate


def wrong(points, queries, question, found, distances=None, processes=1):
    asking = None if queries is None else exact_points(queries)
    return judge(AnswersJob(exact_points(points), asking, question, found, distances), processes).refused


def is_right(squares, question, row, found):
    """By the manual's words. `squares` has the squared distance of each candidate."""
    if len(set(found)) < len(found) or not set(found) <= set(squares):
        return False
    if isinstance(question, BallQuestion):
        r = question.square_radii[row]
        return set(found) == {i for i, s in squares.items() if r is None or s < r or (question.closed and s == r)}
    truth = sorted(squares, key=lambda i: (squares[i], i))[: question.k]
    if question.eps is None:
        return found == truth
    stretch = (1 + question.eps) ** 2
    return len(found) == len(truth) and all(
        squares[i] <= stretch * squares[t] for i, t in zip(found, truth, strict=True)
    )


def altered(found, n, rng):
    found, place = list(found), rng.randrange(len(found) + 1)
    match rng.randrange(12):
        case 0:
            found[place : place + 1] = [rng.randrange(-2, n)]
        case 1:
            found[place : place + 2] = found[place : place + 2][::-1]
        case 2:
            del found[place : place + 1]
        case 3:
            found.insert(place, rng.randrange(n + 1))
    while found and found[-1] in (-1, n):  # the program would take it for padding
        found.pop()
    return found


def test_the_first_wrong_answer_is_that_of_brute_force(checker):
    rng, verdicts = random.Random(0), Counter()
    for _ in range(500):
        n, d, unit = (
            rng.choice([1, 2, 5, 30, 70]),
            rng.randint(1, 3),
            rng.choice([1, mpq(1, 3), mpq(2) ** -1100, 10**200]),
        )
        points = [[unit * rng.randint(-3, 3) for _ in range(d)] for _ in range(n)]
        is_self = n <= 5 and rng.random() < 0.5
        queries = points if is_self else [[unit * mpq(rng.randint(-8, 8), 2) for _ in range(d)] for _ in range(3)]
        squares = [
            {
                i: sum((a - b) ** 2 for a, b in zip(p, q, strict=True))
                for i, p in enumerate(points)
                if not is_self or i != row
            }
            for row, q in enumerate(queries)
        ]
        orders = [sorted(s, key=lambda i, s=s: (s[i], rng.choice([i, i, -i]))) for s in squares]
        if rng.random() < 0.6:
            question = NearestQuestion(
                rng.choice([1, 2, 4, n, n + 2]), rng.choice([None, mpq(0), mpq(1, 2), mpq(1), mpq(2)])
            )
            found = [order[: question.k] for order in orders]
        else:
            question = BallQuestion(
                [rng.choice([None, mpq(0), *map(mpq, s.values())]) for s in squares], rng.random() < 0.7
            )
            found = [
                [i for i in s if r is None or s[i] <= r] for s, r in zip(squares, question.square_radii, strict=True)
            ]
        found = [altered(row, n, rng) for row in found]
        expected = next((row for row, s in enumerate(squares) if not is_right(s, question, row, found[row])), None)
        job = AnswersJob(exact_points(points), None if is_self else exact_points(queries), question, found)
        assert judge(job) == (checker, expected), (points, queries, question, found)
        verdicts[type(question), expected is None] += 1
    assert len(verdicts) == 4 and min(verdicts.values()) > 40, verdicts


def test_eps_holds_at_equality_and_not_a_hair_past_it(checker):
    for eps, refused in ((mpq(1, 2), None), (mpq(1, 2) - mpq(1, 10**40), 0)):
        assert wrong([[1], [2], [3], [9]], [[0]], NearestQuestion(2, eps), [[0, 2]]) == refused


def test_no_points_and_no_queries(checker):
    assert wrong([], [[1, 2]], NearestQuestion(3, None), [[]]) is None
    assert wrong([[1]], [], NearestQuestion(3, None), []) is None
    assert wrong([[1, 2]], [[1]], NearestQuestion(1, None), [[0]]) == 0


LARGEST = sys.float_info.max


@pytest.mark.parametrize(
    ("point", "distance"),
    [
        ([0, 0], 0.0),
        ([3, 4], 5.0),
        ([1, 1], 1.4142135623730951),
        ([1, 1e-300], 1.0000000000000002),
        ([1 - Fraction(1, 10**30), 0], 1.0),
        (["1/3", 0], 0.33333333333333337),
        ([Fraction(1, 10**400), 0], 5e-324),
        ([5e-324, 5e-324], 1e-323),
        ([2.0**-1022, 0], 2.0**-1022),
        ([2.0**-1021, 5e-324], 2.0**-1021 + 1e-323),
        ([LARGEST, 0], LARGEST),
        ([LARGEST, 1], math.inf),
        ([10**400, 0], math.inf),
    ],
)
def test_just_one_double_is_the_distance_rounded_up(checker, point, distance):
    for given in {distance, math.nextafter(distance, -math.inf), math.nextafter(distance, math.inf), 0.0, math.inf}:
        assert (wrong([point], [[0, 0]], NearestQuestion(1, None), [[0]], [[given]]) is None) == (given == distance), (
            given
        )


def test_bounds_on_a_squared_distance(checker):
    hair = mpq(1, 10**40)
    for lower, upper, refused in ((2, 2, None), (0, None, None), (2 + hair, None, 0), (0, 2 - hair, 0)):
        bounds = SquareBetween(mpq(lower), upper and mpq(upper))
        assert wrong([[1, 1]], [[0, 0]], NearestQuestion(1, None), [[0]], [[bounds]]) == refused
    assert wrong([[1, 1]], [[0, 0]], NearestQuestion(1, None), [[0]], [[]]) == 0


def test_processes_miss_no_query(checker):
    points = [[i * i] for i in range(7)]
    for row in (0, 2, 3, 6):
        found = [[abs(i - 1) if i != row else (i + 3) % 7] for i in range(7)]
        assert wrong(points, None, NearestQuestion(1, None), found, processes=2) == row


def test_deep_inputs_do_not_overflow_the_stack(checker):
    n = 30_000
    assert wrong([[i] for i in range(n)], [[0]], NearestQuestion(n, None), [list(range(n))]) is None
    assert wrong([[7]] * n, [[0]], BallQuestion([mpq(49)], True), [list(range(n))]) is None
    assert wrong([[0] * n, [1] * n], None, NearestQuestion(1, None), [[1], [0]]) is None
    assert wrong([[2**i] for i in range(3000)], [[0]], NearestQuestion(2, None), [[0, 1]]) is None


def assert_proved(points, queries, question, distances, indices):
    """Of what a search returned, whose padding is the index n."""
    shape = (len(points if queries is None else queries), -1)
    rows = [
        (i[i < len(points)], x[i < len(points)])
        for i, x in zip(indices.reshape(shape), distances.reshape(shape), strict=True)
    ]
    assert wrong(points, queries, question, [i.tolist() for i, _ in rows], [x.tolist() for _, x in rows]) is None


def drawn(family, n, d, m=20):
    """The families "overflow", "underflow" and "spread" reach the ends of the doubles' range."""
    dtype = np.int64 if family in ("timestamps", "wide_integers") else np.float64
    return generate(family, n, d, m=m, seed=d, dtype=dtype)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_tree_answers_to_it(family):
    for d in (2, 3):
        points, queries = drawn(family, 150, d)
        tree = ea.KDTree(points)
        for k in (1, 7):
            assert_proved(points, queries, NearestQuestion(k, None), *tree.query(queries, k))
        assert_proved(points, queries[:1], NearestQuestion(160, None), *tree.query(queries[0], 160))
        assert_proved(points, queries, NearestQuestion(3, mpq(1, 2)), *tree.query(queries, 3, eps="1/2"))
        assert_proved(points, None, NearestQuestion(2, None), *ea.knn(points, None, 2))
        radii = tree.query(queries, 5)[0][:, -1]
        balls = BallQuestion([None if r == math.inf else mpq(r) ** 2 for r in radii], closed=True)
        assert wrong(points, queries, balls, list(tree.query_ball_point(queries, radii))) is None


@pytest.mark.parametrize("family", FAMILIES)
def test_the_scan_answers_to_it(family):
    points, queries = drawn(family, 80, 40, m=8)
    assert_proved(points, queries, NearestQuestion(4, None), *ea.FlatIndex(points).query(queries, 4))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_walks_answer_to_it(family):
    points, queries = drawn(family, 16, 2)
    assert_proved(points, queries, NearestQuestion(1, None), *ea.DelaunayWalk(points).query(queries))
    assert_proved(points, queries, NearestQuestion(1, mpq(1, 2)), *ea.ClarksonIndex(points, "1/2").query(queries))
