import pickle
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest

from exactann.checker import verify
from exactann.clarkson.delaunay_walk import DelaunayWalk
from exactann.clarkson.index import ClarksonIndex
from exactann.points.convert import as_points
from exactann.points.meaning import NO_MEANING
from tests.brute import rows
from tests.clarkson.reference import assert_within

RANDOM = np.random.default_rng(0)


def grid(*shape):
    return np.indices(shape).reshape(len(shape), -1).T


def on_sphere(d, square):
    return np.array([p for p in product(range(-5, 6), repeat=d) if np.dot(p, p) == square] + [[0] * d])


INPUTS = {
    "1-D": (RANDOM.integers(0, 99, (20, 1)), "1/10"),
    "grid": (grid(4, 4), "1/100"),
    "grid of tenths": (grid(4, 3) * 0.1, 3),
    "3-D grid": (grid(3, 2, 2), "1/2"),
    "4-D": (RANDOM.integers(0, 2, (9, 4)), 1),
    "5-D": (RANDOM.integers(0, 2, (5, 5)), 1),
    "collinear": (np.outer(np.arange(8), [1, 2, 3]), "1/2"),
    "cocircular": (on_sphere(2, 25), "1/2"),
    "cospherical": (on_sphere(3, 2), "1/100"),
    "duplicates": (np.vstack([grid(3, 2), grid(3, 2) * 1.0, [[-0.0, 0]]])[::-1], 1),
    "one point": ([[1, 2]], 1),
    "one point thrice": ([[1, 2]] * 3, 1),
    "offset 1e9": (RANDOM.random((12, 2)) + 1e9, 0.1),
    "spread 1e12": (np.vstack([RANDOM.random((5, 2)), RANDOM.random((5, 2)) * 1e12]), "1/2"),
    "1e-200 and 1e200": ([[1e-200, 0], [0, 3e-200], [1e200, 1], [-2e200, 1e200], [1, 1]], "1/2"),
    "the ends of the doubles": ([[1.7e308], [-1.7e308], [5e-324], [0], [1]], 1),
    "fractions": ([[Fraction(1, 3 + k), Fraction(k * k % 7, 11)] for k in range(8)], "1/3"),
    "long fractions": ([[Fraction(k * 10**400, 10**400 + k)] for k in range(1, 7)], "1/3"),
}


def probes(points):
    """Queries on sites, on bisectors, where a step only just improves, and far outside."""
    sites = rows(points)[:8]
    shares = [0, Fraction(1, 2), Fraction(5, 9), Fraction(3, 5), 5, 10**9]
    return [
        [a + share * (b - a) for a, b in zip(p, q, strict=True)] for p, q in pairwise(sites * 2) for share in shares
    ]


def assert_right(index, points, path):
    index.certificate().save(path)
    claim = verify(points, path)
    assert (claim.eps, claim.step, claim.lists) == (index.eps, index.eps / 2, index.lists)
    queries = probes(points)
    assert_within(index, points, queries)
    assert_within(index, points, np.array([[float(max(min(x, 1e308), -1e308)) for x in q] for q in queries[::5]]))


@pytest.mark.parametrize(("points", "eps"), INPUTS.values(), ids=INPUTS)
def test_degenerate_input(points, eps, tmp_path):
    index = ClarksonIndex(points, eps, workers=1)
    assert index.squared_factor == (1 + Fraction(eps)) ** 2
    assert_right(index, points, tmp_path / "p")
    walk = DelaunayWalk(points, workers=1)
    assert walk.squared_factor == 1
    assert_right(walk, points, tmp_path / "p")


@pytest.mark.parametrize("method", ["reweight", "slices"])
@pytest.mark.parametrize("name", ["1-D", "grid of tenths", "duplicates", "one point", "spread 1e12"])
def test_the_other_methods(method, name, tmp_path):
    points, eps = INPUTS[name]
    assert_right(ClarksonIndex(points, eps, method=method, workers=1), points, tmp_path / "p")


def test_no_points(tmp_path):
    for index in (ClarksonIndex(np.empty((0, 2)), 1), DelaunayWalk(np.empty((0, 2)))):
        assert index.query([0, 0]) == (np.inf, 0)
        index.certificate().save(tmp_path / "p")
        assert verify([], tmp_path / "p").lists == index.lists == []


@pytest.fixture(scope="module")
def built():
    points = np.unique(np.random.default_rng(1).integers(0, 40, (80, 2)), axis=0)
    return points, ClarksonIndex(points, "1/2", seed=5, workers=1)


def test_the_walk_moves_only_on_a_strict_improvement():
    """At q = 3/5, the site 1 is nearer than 0 by just the factor 3/2."""
    index = ClarksonIndex([[0], [5]], 1)
    entry = index.trace([0]).steps[0].site
    edge, toward = [3.0, 2.0][entry], [5, 0][entry]
    assert index.query([[edge], [np.nextafter(edge, toward)]])[1].tolist() == [entry, 1 - entry]


def test_the_seed_decides_the_levels():
    assert len({len(ClarksonIndex(grid(9), 1, seed=seed, workers=1).levels) for seed in range(4)}) > 1


def test_a_stored_index_answers_and_proves_as_before(built, monkeypatch, tmp_path):
    points, index = built
    queries = np.random.default_rng(4).random((50, 2)) * 40
    for original in (index, DelaunayWalk(points)):
        with monkeypatch.context() as patch:
            patch.setattr(type(original), "_build", None)
            copies = pickle.loads(pickle.dumps(original)), type(original)._restore(original.points, original._state())
        for copy in copies:
            assert np.array_equal(copy.query(queries), original.query(queries))
            copy.certificate(workers=1).save(tmp_path / "p")
            assert verify(points, tmp_path / "p").lists == original.lists


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("members", lambda x: x + 1000),
        ("members", lambda x: x[:-1]),
        ("members", lambda x: x[::-1]),
        ("members", lambda x: x * 1.0),
        ("starts", lambda x: x[::-1]),
        ("starts", lambda x: None),
        ("heights", lambda x: x + 2**62),
        ("heights", lambda x: np.append(x, 0)),
        ("eps", lambda x: "0"),
        ("method", lambda x: "other"),
        ("seed", lambda x: None),
    ],
)
def test_a_damaged_state_is_refused(built, name, spoil):
    state = built[1]._state()
    with pytest.raises(ValueError):
        ClarksonIndex._restore(built[1].points, state | {name: spoil(state[name])})


def test_stored_lists_that_are_wrong_get_no_certificate(built):
    loaded = ClarksonIndex._restore(built[1].points, built[1]._state() | {"eps": "5"})
    with pytest.raises(ValueError, match="damaged"):
        loaded.certificate()


def test_a_build_that_is_too_long_is_refused_with_its_estimate():
    many = np.random.default_rng(5).random((100_000, 4))
    for build in (
        lambda: ClarksonIndex(many, "1/2", workers=2, max_seconds=300),
        lambda: ClarksonIndex(many[:5000], "1/100", method="slices", workers=2, max_seconds=60),
        lambda: ClarksonIndex(many.reshape(-1, 400), 1, method="slices", workers=2),
        lambda: ClarksonIndex(many[:50], 1, max_seconds=0.001),
        lambda: DelaunayWalk(many, max_seconds=1, workers=2),
    ):
        with pytest.raises(ValueError, match=r"would take about .* max_seconds \(--max-seconds"):
            build()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": 0}, "DelaunayWalk"),
        ({"eps": np.nan}, "eps"),
        ({"method": "best"}, "greedy, reweight, slices"),
        ({"seed": 0.5}, "seed"),
        ({"workers": 0}, "workers"),
        ({"max_seconds": np.nan}, "max_seconds"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        ClarksonIndex([[0], [1]], **{"eps": 1} | options)


@pytest.mark.parametrize(
    "start", [-1, 10**6, 2**70, 0.0, True, "0", [0], [[0, 0]], np.array([0, -1]), np.array([0, 10**6]), [0, None]]
)
def test_a_bad_start_is_refused(built, start):
    for queries in (np.zeros((2, 2)), [["0.1", 0]] * 2, np.zeros(2)):
        with pytest.raises(ValueError, match="start"):
            built[1].query(queries, start=start)


def test_starts_take_the_shape_of_the_queries_and_pass_over_absent_rows(built):
    index, queries = built[1], np.random.default_rng(6).random((2, 3, 2)) * 40
    starts = np.arange(6, dtype=np.uint8).reshape(2, 3)
    singly = [index.query(q, start=s)[1] for q, s in zip(queries.reshape(6, 2), starts.flat, strict=True)]
    assert index.query(queries, 2, start=starts)[1].ravel().tolist() == singly

    holed = as_points(queries[0]).described(NO_MEANING, np.array([False, True, False]))
    first = index.query(holed)
    assert first[1][1] == index.n and np.array_equal(index.query(holed, start=first[1]), first)


def test_a_query_that_is_not_finite_is_refused(built):
    for index, x in product((built[1], DelaunayWalk(built[0])), (np.nan, np.inf)):
        with pytest.raises(ValueError, match=r"finite|NaN"):
            index.query(np.array([0, x]), start=0)
