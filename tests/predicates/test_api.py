"""The five predicates, for every number type, on and beside their boundaries, against plain geometry in rationals."""

import _thread
import itertools
import threading
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st

import exactann as ea
from exactann.predicates import api, bisector_side, formulas, in_cone, in_sphere, lifted_side, orientation, signs
from tests.predicates import reference

TINY = Fraction(1, 2**80)


@pytest.mark.interpreted
def test_a_sphere_holds_the_points_nearer_than_its_radius():
    for d in (1, 2, 3):
        simplex = [[-1] + [0] * (d - 1), *np.eye(d, dtype=int).tolist()]
        points = [[0] * (d - 1) + [-radius] for radius in (1 - TINY, 1, 1 + TINY)]
        assert formulas.sphere(simplex, [3] + [0] * (d - 1)) == formulas.volume(simplex) * (1 - 3**2)
        for vertices in (simplex, [simplex[1], simplex[0], *simplex[2:]]):
            assert api.in_sphere(vertices, points).tolist() == [1, 0, -1]
    assert [api.orientation([[0, 0], [1, 0], [5, height]]) for height in (TINY, 0, -TINY)] == [1, 0, -1]


@pytest.mark.interpreted
def test_a_cone_is_closed_and_has_one_side():
    points = [[5, 4], [5, 4 + TINY], [1, 1], [-3, 4], [1, 2], [1 - TINY, 2], [1 + TINY, 1]]  # the apex is (1, 1)
    assert api.in_cone(points, [1, 1], [2, 0], Fraction(9, 25)).tolist() == [1, 0, 1, 0, 0, 0, 1]
    assert api.in_cone(points, [1, 1], [2, 0], 1).tolist() == [1, 1, 1, 0, 1, 0, 1]
    assert api.in_cone(points, [1, 1], [2, 0], 0).tolist() == [0, 0, 1, 0, 0, 0, 1]
    assert api.in_cone([[5.0, 1.0], [5.0, 2.0]] * 8, [1, 1], [2, 0], 0).tolist() == [1, 0] * 8  # enough to trace
    assert api.in_cone([5, 4], [1, 1], [2, 0], []).tolist() == []
    assert api.in_cone([5, 4], [1, 1], [2, 0], [Fraction(9, 25), Fraction(9, 25) - TINY]).tolist() == [1, 0]


@pytest.mark.interpreted
def test_bisectors_and_lifted_half_spaces():
    assert api.bisector_side([[1 - TINY, 9], [1, 9], [1 + TINY, 9]], [0, 0], [2, 0]).tolist() == [-1, 0, 1]
    for eps, (nudge, side) in itertools.product((0, Fraction(1, 2), 3), ((TINY, 1), (0, 0), (-TINY, -1))):
        q = 1 + eps + nudge  # at 1 + eps, it is just that many times as far from the origin as from the site at eps
        assert api.lifted_side([q], q * q, [eps], eps) == (side if eps else 0)


def objects(convert):
    return lambda k: np.frompyfunc(lambda x: convert(int(x)), 1, 1)(k)


def lattice(scale, offset):
    return lambda k: ea.Points(k, mpq(scale), tuple(mpq(offset) * (i + 1) for i in range(k.shape[1])))


# Each maps small integers to points, by a map that keeps ties or very nearly does.
KINDS = {
    "bool": lambda k: k > 0,
    "int8": lambda k: (k * 42).astype(np.int8),
    "int64 span": lambda k: k * (2**63 // 3),
    "int64 least": lambda k: k + 3 + np.iinfo(np.int64).min,
    "uint64": lambda k: np.uint64(2**64 - 1) - (k + 3).astype(np.uint64) * np.uint64(1023),
    "float16": lambda k: (k / 10).astype(np.float16),
    "float32": lambda k: (k / 10).astype(np.float32),
    "float64": lambda k: k / 10,
    "big-endian, by columns": lambda k: np.asfortranarray(k / 10).astype(">f8"),
    "long double": lambda k: k.astype(np.longdouble) / 10,
    "adjacent": lambda k: 1.5 + k * 2.0**-52,
    "subnormal": lambda k: k * 5e-324,
    "1e-300": lambda k: k * 1e-300,
    "subnormal squares": lambda k: k * 1.1e-162,
    "1e300": lambda k: k * 1e300,
    "greatest": lambda k: k * 5.9e307,
    "big integers": objects(lambda x: x * 3**50 + 1),
    "past the doubles": objects(lambda x: x * 10**400),
    "thirds": objects(lambda x: Fraction(x, 3)),
    "decimals": objects(lambda x: Decimal(x) / 10),
    "text": objects(lambda x: f"{x}e-400"),
    "sympy": objects(lambda x: sympy.Rational(x, 7)),
    "fine rationals": objects(lambda x: mpq(x * 5**140, 3**200)),
    "lidar": lattice("1/100", "51539287/100"),
    "lidar, binary scale": lattice(0.1, 1e-17),
}


def listed(points):
    return np.asarray(points).tolist() if not isinstance(points, list) else points


def plain(points):
    return [[Fraction(x) if isinstance(x, Decimal) else x for x in row] for row in listed(points)]


def assert_all_five(q, a, b, vertices, sin2="1/2", eps=1):
    """Each predicate on a batch, and on its first row alone, against the reference."""
    qs, first, second = map(plain, (q, a, b))
    d = len(qs[0])
    simplices = np.asarray(vertices).reshape(-1, d + 1, d)
    corners = [plain(simplex) for simplex in simplices]
    triples = list(zip(qs, first, second, strict=True))

    def check(predicate, arguments, expected, *parameter):
        assert predicate(*arguments, *parameter).tolist() == expected
        if expected:
            assert predicate(*(argument[0] for argument in arguments), *parameter) == expected[0]

    check(bisector_side, (q, a, b), [reference.bisector_side(*triple) for triple in triples])
    y = np.asarray(a)[:, 0]
    check(lifted_side, (q, y, b), [reference.lifted_side(p, r[0], s, eps) for p, r, s in triples], eps)
    kept = np.flatnonzero([any(map(reference.exact, axis)) for axis in second])
    check(in_cone, (q[kept], a[kept], b[kept]), [reference.in_cone(*triples[i], sin2) for i in kept], sin2)
    turns = [reference.orientation(simplex) for simplex in corners]
    check(orientation, (simplices,), turns)
    kept = np.flatnonzero(turns)
    check(in_sphere, (simplices[kept], q[kept]), [reference.in_sphere(corners[i], qs[i]) for i in kept])


def grid(rng, kinds, d, n=60):
    return [
        KINDS[kind](rng.integers(-3, 4, (rows, d))) for kind, rows in zip(kinds, (n, n, n, n * (d + 1)), strict=True)
    ]


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_every_number_type(kind, d):
    assert_all_five(*grid(np.random.default_rng(d), [kind] * 4, d))


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(list(KINDS)), min_size=4, max_size=4),
    st.integers(1, 4),
    st.sampled_from([0, 1, "1/3", 0.1, 5e-324, "1e-400"]),
    st.sampled_from([0, "0.1", 0.1, 1e300, 5e-324]),
)
def test_mixtures(kinds, d, sin2, eps):
    assert_all_five(*grid(np.random.default_rng(0), kinds, d, 40), sin2, eps)


@settings(max_examples=30)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=5))
def test_any_doubles(pool):
    rng = np.random.default_rng(0)
    assert_all_five(*(rng.choice(pool, (rows, 2)) for rows in (40, 40, 40, 120)))


@pytest.mark.parametrize("bits", [0x8040, 0x2000, 0x4000, 0x6000], ids=["flush", "down", "up", "to zero"])
@pytest.mark.parametrize("kind", ["subnormal", "float64"])
def test_other_floating_point_modes(in_mode, kind, bits):
    q, a, b, vertices = grid(np.random.default_rng(0), [kind] * 4, 2, 200)
    simplices, axis, triangle = vertices.reshape(-1, 3, 2), KINDS[kind](np.array([1, 2])), KINDS[kind](np.eye(3, 2))

    def run():
        batches = bisector_side(q, a, b), in_cone(q, a, axis, "1/5"), lifted_side(q, a[:, 0], b, 1)
        return [*batches, orientation(simplices), in_sphere(triangle, q), bisector_side(q[0], a[0], b[0])]

    np.testing.assert_equal(in_mode(run, bits), run())


def test_twenty_dimensions():
    rng = np.random.default_rng(0)
    simplices = rng.integers(-9, 10, (3, 21, 20)) / 10
    assert orientation(simplices).tolist() == [reference.orientation(simplex) for simplex in simplices]
    simplices[0, 5] = simplices[0, 17]
    assert orientation(simplices[0]) == 0
    corner = np.eye(21, 20)
    assert in_sphere(corner, [[1] * 20, [0.9] * 20, [1] * 19 + [1 + 2**-52]]).tolist() == [0, 1, -1]


def test_single_points_give_python_values():
    answers = [
        bisector_side([0, 0], [3, 4], [5, 0]),
        in_cone([1, 1], [0, 0], [7, 0], "1/2"),
        lifted_side([1], 4, [1], 1),
        orientation([[0, 0], [1, 0], [0, 1]]),
        in_sphere([[0, 0], [0, 1], [1, 0]], [2, 2]),
        bisector_side(np.zeros(200), np.ones(200), np.full(200, 2)),
    ]
    assert [(type(x), x) for x in answers] == [(int, 0), (bool, True), (int, 1), (int, 1), (int, -1), (int, -1)]


def test_cones_are_closed_and_one_sided():
    points = [[0, 0], [2, 0], [-2, 0], [0, 1], [1, 1]]
    found = in_cone(points, [0, 0], [3, 0], [[0], ["1/2"], [1]])
    assert found.tolist() == [[1, 1, 0, 0, 0], [1, 1, 0, 0, 1], [1, 1, 0, 1, 1]]


def test_in_sphere_ignores_the_order_of_vertices():
    simplices = list(itertools.permutations(np.eye(4, 3).tolist()))
    points = np.array([[0.5, 0.5, 0.5], [1, 1, 1], [2, 0, 0]])
    assert in_sphere(simplices, points[:, None]).tolist() == [[1] * 24, [0] * 24, [-1] * 24]


@pytest.mark.parametrize("kind", ["float64", "1e300"])
def test_leading_axes_broadcast(kind):
    rng = np.random.default_rng(0)
    q, a, b = (KINDS[kind](rng.integers(-3, 4, shape)) for shape in [(70, 1, 2), (60, 2), (2,)])
    assert bisector_side(q, a, b).tolist() == [[reference.bisector_side(p[0], s, b) for s in a] for p in q]


def test_empty_batches():
    none = np.empty((0, 4, 2))
    assert bisector_side(none, [0, 0], [1, 1]).shape == in_cone([0, 0], [0, 0], none, 1).shape == (0, 4)
    assert orientation(np.empty((0, 3, 2))).shape == lifted_side([0], [], [1], []).shape == (0,)


@pytest.mark.parametrize(
    ("predicate", "arguments", "message"),
    [
        (bisector_side, ([0, 0], [[0, 0], [np.nan, 0]], [1, 1]), "a, row 1: nan is not finite"),
        (bisector_side, ([0, 0], [0, 0], [1, 1, 1]), "b must have 2 coordinates"),
        (bisector_side, (np.zeros((2, 2)), np.zeros((3, 2)), [1, 1]), "do not broadcast"),
        (in_cone, ([1, 1], [0, 0], [0, 0], 0.5), "axis is zero"),
        (in_cone, ([1, 1], [0, 0], [[5e-324, 0], [0, -0.0]], 0.5), "axis, row 1: it is zero"),
        (in_cone, ([1, 1], [0, 0], [1, 0], 1.5), "sin2 must be between 0 and 1"),
        (in_cone, ([1, 1], [0, 0], [1, 0], -0.5), "sin2 must not be negative"),
        (in_cone, ([1, 1], [0, 0], [1, 0], np.nan), "sin2: nan is not finite"),
        (lifted_side, ([1], 1, [1], -1), "eps must not be negative"),
        (lifted_side, ([1], [0, 1, np.inf], [1], 1), "y, row 2: inf is not finite"),
        (orientation, ([[0, 0], [1, 1]],), "a simplex in 2-D has 3 points"),
        (orientation, ([0, 0],), "a simplex in 2-D has 3 points"),
        (in_sphere, ([[0, 0], [1, 1], [2, 2]], [0, 1]), "simplex is flat"),
        (in_sphere, ([[[0], [1]], [[1], [1]]], [0]), "simplex, row 1: it is flat"),
        (in_sphere, ([[0], [1]], [0, 0]), "p must have 1 coordinates"),
    ],
)
def test_bad_input_is_named(predicate, arguments, message):
    with pytest.raises(ValueError, match=message):
        predicate(*arguments)


def test_ctrl_c_stops_a_long_batch(monkeypatch):
    pieces, under_way, run = [], threading.Event(), signs.filter_signs
    interrupter = threading.Thread(target=lambda: under_way.wait(60) and _thread.interrupt_main())

    def counted(*arguments):
        run(*arguments)
        pieces.append(len(arguments[-1]))
        under_way.set()

    monkeypatch.setattr(signs, "filter_signs", counted)
    points = np.random.default_rng(0).random((5_000, 3))
    interrupter.start()
    with pytest.raises(KeyboardInterrupt):
        bisector_side(points[:, None], points, [0, 0, 0])
    interrupter.join()
    assert 0 < sum(pieces) < len(points) ** 2
