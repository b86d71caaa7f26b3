"""Each tier decides the inputs that it is for, and is right about every sign that it gives."""

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.errorfree import UNSURE
from exactann.points.convert import as_batch
from exactann.points.pointset import Points
from exactann.predicates import formulas, orientation, program
from exactann.predicates.signs import Argument, SignBatch
from tests.predicates import reference


def points(given):
    held, shape = as_batch(given)
    return Argument(held, shape, (held.d,))


def simplices(given):
    return Argument(as_batch(given)[0], given.shape[:1], given.shape[1:])


def decided(formula, *arguments):
    """How many rows each tier decides in its turn, once their signs are checked against rationals alone."""
    batch, truth = SignBatch(formula, *arguments), SignBatch(formula, *arguments)
    unsure = [batch.size]
    for tier in (batch.filter, batch.expand, batch.settle):
        tier()
        unsure.append(np.count_nonzero(batch.signs == UNSURE))
    truth.settle()
    assert batch.signs.tolist() == truth.signs.tolist()
    return (-np.diff(unsure)).tolist()


def ties(values):
    return np.repeat(values[:, :1], 3, axis=1), values[:, 1:], np.roll(values[:, 1:], 1, axis=1)


def test_each_tier_takes_its_share():
    rng = np.random.default_rng(0)
    easy, tied = rng.normal(size=(3, 300, 3)), np.array(ties(rng.normal(size=(200, 4))))
    rows = np.concatenate([easy, tied, easy[:, :60] * 1e300, easy[:, :40] * 1e-300], axis=1)
    assert decided(formulas.bisector, *map(points, rows)) == [300, 200, 100]


def test_ties_across_int64_need_no_rationals():
    values = np.random.default_rng(0).integers(-(2**63), 2**63, (100, 4))
    assert decided(formulas.bisector, *map(points, ties(values))) == [0, 100, 0]


def test_ties_between_different_lattices_need_no_rationals():
    q, a, b = ties(np.random.default_rng(0).integers(-1000, 1000, (100, 4)))
    lattices = Points(q, mpq(1, 7)), Points(a, mpq(1, 10)), Points(b * 100 - 500, mpq(1, 1000), (mpq(1, 2),) * 3)
    assert decided(formulas.bisector, *map(points, lattices)) == [0, 100, 0]


def test_a_shared_offset_does_not_blind_the_filter():
    values = np.random.default_rng(0).integers(0, 10**6, (3, 100, 3))
    lattices = (Points(rows, mpq(1, 100), (mpq(10**30, 3),) * 3) for rows in values)
    assert decided(formulas.bisector, *map(points, lattices)) == [100, 0, 0]


def test_the_rim_of_a_cone_with_a_rational_angle_needs_no_rationals():
    rim = np.random.default_rng(0).random((100, 1)) * np.ones(3)
    sin2 = Argument(Points(np.ones((1, 1)), mpq(2, 3)), (), ())
    assert decided(formulas.cone_margin, *map(points, (rim, [0, 0, 0], [0.1, 0, 0])), sin2) == [0, 100, 0]


def test_rounded_inputs_are_filtered_but_never_expanded():
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.integers(10**6, size=(3, 30, 3)), ties(rng.integers(10**6, size=(20, 4)))], axis=1)
    assert decided(formulas.bisector, *map(points, rows.astype(object) * 3**60)) == [30, 0, 20]


def test_the_filter_allows_for_the_rounding_of_inputs():
    rows = np.random.default_rng(0).integers(2**22, size=(3, 500, 3)).astype(object) + 2**70  # doubles are 2^18 apart
    filtered, _, settled = decided(formulas.bisector, *map(points, rows))
    assert min(filtered, settled) > 50


def test_nearly_collinear_points():
    steps = 0.5 + np.arange(48) * 2.0**-53
    triangles = np.array([[[x, y], [12, 12], [24, 24]] for x in steps for y in steps])
    assert decided(formulas.volume, simplices(triangles))[2] == 0
    assert orientation(triangles).tolist() == np.sign(triangles[:, 0, 1] - triangles[:, 0, 0]).tolist()


@pytest.mark.parametrize("d", [2, 3, 4])
def test_points_ever_nearer_to_a_sphere(d):
    rng = np.random.default_rng(d)
    shell = rng.normal(size=(300, d + 2, d))
    shell /= np.linalg.norm(shell, axis=-1, keepdims=True)
    p = shell[:, 0] * (1 + 2.0 ** -rng.integers(25, 60, (300, 1)))
    filtered, expanded, _ = decided(formulas.sphere, simplices(shell[:, 1:]), points(p))
    assert filtered > 50
    assert expanded > 50


def test_near_ties_at_every_magnitude():
    rng = np.random.default_rng(0)
    q, a, b = ties(rng.normal(size=(4190, 4)))
    b *= 1 + rng.integers(-8, 9, b.shape) * 2.0**-52
    powers = np.arange(-1074, 1021).repeat(2)[:, None]
    assert min(decided(formulas.bisector, *(points(np.ldexp(x, powers)) for x in (q, a, b)))) > 50


def test_expansions_that_run_out_of_room_give_up():
    rng = np.random.default_rng(0)
    spread = rng.normal(size=(40, 8, 7)) * 2.0 ** rng.integers(-20, 130, (40, 8, 7))
    spread[:, 7] = spread[:, 6]
    assert decided(formulas.volume, simplices(spread))[2] > 0


def test_the_filter_works_in_sixteen_dimensions():
    assert decided(formulas.volume, simplices(np.random.default_rng(0).normal(size=(2, 17, 16)))) == [2, 0, 0]


def test_a_program_too_long_to_record_is_left_to_rationals(monkeypatch):
    monkeypatch.setattr(program, "MAX_STEPS", 50)
    batch = np.random.default_rng(0).normal(size=(5, 7, 6))
    assert decided(formulas.volume, simplices(batch)) == [0, 0, 5]
    assert orientation(batch).tolist() == [reference.orientation(simplex) for simplex in batch]
    program.trace.cache_clear()
