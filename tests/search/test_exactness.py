"""Every search against `Fraction` brute force, on every kind of number."""

import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import gmpy2
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import exactann as ea
from tests import brute

CASES = json.loads((Path(__file__).parent / "cases.json").read_text())


def check_everything(points, queries, k, sample=slice(None)):
    tree, truth = ea.KDTree(points), brute.ranked(points, queries[sample])
    distances, indices = tree.query(queries, range(1, k + 1))
    brute.assert_neighbours((distances[sample], indices[sample]), truth, k, len(points))
    alone = [part.reshape(1, k) for part in map(np.asarray, tree.query(queries[0], k))]
    brute.assert_neighbours(alone, truth[:1], k, len(points))
    for ties, row in zip(tree.query_ties(queries, k)[sample], truth, strict=True):
        assert ties == [i for square, i in row if square <= row[:k][-1][0]]
    radii = distances[:, min(k, len(points)) - 1]
    balls = tree.query_ball_point(queries, radii)[sample]
    counts = tree.query_ball_point(queries, radii, return_length=True)[sample]
    for ball, count, radius, row in zip(balls, counts, radii[sample], truth, strict=True):
        assert ball == sorted(i for square, i in row if radius == np.inf or square <= Fraction(radius) ** 2)
        assert count == len(ball)


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_cases_that_other_libraries_get_wrong(case, small_jobs):
    def array(name):
        values = [[float.fromhex(x) if isinstance(x, str) else x for x in row] for row in case[name]]
        return np.array(values, case["dtype"]).reshape(-1, case["dim"])

    points, queries = array("points"), array("queries")
    if case["op"] == "radius":
        assert ea.KDTree(points).query_ball_point(queries, float.fromhex(case["radius"])).tolist() == case["expected"]
    else:
        answer = ea.knn(points, queries, case["k"])
        assert answer[1][:, : len(points)].tolist() == case["expected"]
        brute.assert_neighbours(answer, brute.ranked(points, queries), case["k"], len(points))


small = st.integers(-4, 4)
NUMBERS = [
    small,
    small.map(lambda i: i * 0.1),
    small.map(lambda i: i * 5e-324),
    small.map(lambda i: i * 4e307),
    small.map(lambda i: 10**40 + i),
    small.map(lambda i: 10**400 * i),
    small.map(lambda i: Fraction(i, 10**400)),
    small.map(lambda i: f"{i}/3"),
    small.map(lambda i: gmpy2.mpq(i, 7)),
    small.map(lambda i: sympy.Rational(i, 5)),
    small.map(lambda i: Decimal(i) / 20),
    small.map(lambda i: np.longdouble(1) + i * np.finfo(np.longdouble).eps),
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(),
    st.fractions(),
    st.decimals(-100, 100, places=20),
]
DTYPES = [*"bBhHiIqQefdg", ">f8", ">i4"]


@st.composite
def point_lists(draw, d, most):
    numbers = st.one_of(draw(st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=2)))
    pool = draw(st.lists(numbers, min_size=1, max_size=8))
    picks = np.random.default_rng(draw(st.integers(0, 99))).integers(len(pool), size=(draw(st.integers(1, most)), d))
    return [[pool[i] for i in row] for row in picks]


@settings(max_examples=400)
@given(st.data(), st.integers(1, 4), st.integers(1, 40))
def test_any_mixture_of_numbers(data, d, k):
    points = data.draw(point_lists(d, 120))
    check_everything(points, data.draw(point_lists(d, 3)) + points[: data.draw(st.integers(0, 1))], k)


@pytest.mark.parametrize("site_type", DTYPES)
@pytest.mark.parametrize("query_type", ["B", "q", "Q", "f", "d", "g"])
def test_every_numpy_type_over_its_whole_span(site_type, query_type):
    rng = np.random.default_rng(1)

    def draw(dtype, n):
        if np.dtype(dtype).kind == "f":
            form = np.finfo(dtype)
            pool = [-form.max, -1, 0, form.smallest_subnormal, form.tiny, 1, 1 + form.eps, form.max]
        else:
            form = np.iinfo(dtype)
            pool = [form.min, form.min + 1, 0, 1, 2, form.max - 2, form.max - 1, form.max]
        return rng.choice(np.array(pool, dtype), (n, 2))

    check_everything(draw(site_type, 40), draw(query_type, 2), 5)


def _grid(d, side):
    return np.stack(np.meshgrid(*[np.arange(side)] * d), axis=-1).reshape(-1, d)


def _decimals(integers, places):
    return [[Decimal(int(x)).scaleb(-places) for x in row] for row in integers]


rng = np.random.default_rng(2)
SETS = {
    "uniform": (rng.random((900, 3)), rng.random((12, 3))),
    "eight dimensions": (rng.normal(size=(300, 8)), rng.normal(size=(6, 8))),
    "grid of step 0.1": (_grid(3, 8) * 0.1, _grid(3, 8)[::41] * 0.1 + 0.05),
    "decimal grid, finer queries": (_decimals(_grid(2, 20), 1), _decimals(_grid(2, 20)[::37] * 100 + [50, 31], 3)),
    "decimal grid, float queries": (_decimals(_grid(2, 20), 1), _grid(2, 20)[::37] * 0.25),
    "long decimals": ([[repr(x) for x in row] for row in (rng.random((300, 2)) ** 9).tolist()], [["0.01", "1e-9"]]),
    "timestamps": (1_700_000_000 * 10**9 + rng.integers(0, 3000, (500, 1)), [[1.7e18], [1_700_000_000 * 10**9 + 7]]),
    "timestamps and zeros": (
        rng.integers(0, 2, (600, 1)) * (2**62 + rng.integers(0, 90, (600, 1))),
        [[2**62 + 9], [0]],
    ),
    "huge": (_grid(2, 15) * 1e300, _grid(2, 15)[::31] * 1e300 + 5e299),
    "subnormal": (_grid(2, 15) * 1e-323, _grid(2, 15)[::31] * 1.5e-323),
    "huge and tiny": (rng.random((400, 2)) * rng.choice([1e-300, 1e300], (400, 1)), [[0, 1e-301], [1e299, 0], [1, 1]]),
    "halvings": (2.0 ** -np.arange(1001)[:, None], 2.0 ** -np.arange(0, 1001, 125)[:, None]),
    "piles": (rng.integers(0, 2, (700, 2)) * 0.3, [[0.15, 0.15], [0, 0], [0.3, 0.1]]),
    "far queries": (rng.random((200, 2)), [[1e20, 1e19], [-1e300, 1], [10**400, 3]]),
}


@pytest.mark.parametrize("k", [1, 10, 70])
@pytest.mark.parametrize("name", SETS)
def test_degenerate_sets(name, k):
    check_everything(*SETS[name], k)


def test_scattered_queries_are_answered_in_the_order_given():
    points, queries = rng.integers(0, 99, (5000, 2)), rng.integers(0, 99, (6000, 2)) + 0.5
    check_everything(points, queries, 3, slice(None, None, 1000))


@pytest.mark.parametrize("name", ["uniform", "grid of step 0.1", "piles", "timestamps and zeros", "huge and tiny"])
def test_each_point_is_left_out_of_its_own_answer_by_index(name, small_jobs):
    points = SETS[name][0][:150]
    truth = [[pair for pair in row if pair[1] != i] for i, row in enumerate(brute.ranked(points, points))]
    brute.assert_neighbours(ea.knn(points, k=4), truth, 4, len(points))


@pytest.mark.parametrize("bits", [0x8040, 0x4000, 0x6000], ids=["flush to zero", "round up", "round to zero"])
@pytest.mark.parametrize("name", ["subnormal", "grid of step 0.1", "huge and tiny"])
def test_another_floating_point_mode_changes_nothing(in_mode, name, bits):
    points, queries = SETS[name]
    answer = in_mode(lambda: ea.knn(points, np.tile(queries, (40, 1)), 5, workers=2), bits)
    brute.assert_neighbours(answer, brute.ranked(points, queries) * 40, 5, len(points))


@pytest.mark.parametrize("eps", [0.1, 1, "7/2"])
def test_eps_holds_at_every_rank(eps):
    points, queries = SETS["uniform"]
    _, indices = ea.KDTree(points).query(queries, 8, eps=eps)
    for found, row in zip(indices.tolist(), brute.ranked(points, queries), strict=True):
        square_of = {i: square for square, i in row}
        assert len(set(found)) == 8
        assert all(square_of[i] <= (1 + Fraction(eps)) ** 2 * best for i, (best, _) in zip(found, row, strict=False))


@pytest.mark.parametrize("count", [150, 3000], ids=["singly", "in packets"])
@pytest.mark.parametrize("k", [1, 3])
def test_with_eps_a_point_at_or_beyond_the_upper_bound_stands_in_for_none_within_it(k, count):
    rng = np.random.default_rng(0)
    points, queries = rng.integers(0, 100, (1500, 2)), rng.integers(0, 100, (count, 2))
    tree = ea.KDTree(points)
    for bound in (2, 3):
        within = (((queries[:, None] - points) ** 2).sum(axis=2) < bound**2).sum(axis=1)
        _, indices = tree.query(queries, list(range(1, k + 1)), eps=9, distance_upper_bound=bound)
        assert ((indices < len(points)).sum(axis=1) == np.minimum(within, k)).all()


def test_the_roundings_of_128_axes_do_not_hide_the_nearest():
    """Each small square is lost when it is added to 1, so the farther point has the smaller estimate."""
    points = np.zeros((2, 128))
    points[0] = [1] + [2**-26.51] * 127
    points[1, 0] = 1 + 25 * 2.0**-52
    farther, nearer = (sum(Fraction(x) ** 2 for x in point) for point in points)
    assert nearer < farther
    assert ea.KDTree(points).query(np.zeros(128))[1] == 1
    assert ea.knn(points, np.zeros((1, 128)), 1)[1].item() == 1
