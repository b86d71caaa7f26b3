"""One rival gets a proof that the checker passes, or a query that fails, even where the two nearly meet."""

import itertools
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.containment import prover, single_rival
from tests.brute import squared
from tests.clarkson.polytopes import lifted_row, product, weight_at
from tests.clarkson.stuck import HAIR, HALF, is_contained, is_failure, site_of, uncompiled

NUDGE = mpq(1, 2**12)


def is_proved(kept, b, eps, step):
    with mock.patch.object(prover, "has_fans", lambda *_: False):
        return is_contained([0] * len(b), kept, [b], mpq(eps), mpq(step))


def whole_numbers(rng, *shape):
    return np.array(rng.integers(-3, 4, shape).tolist(), object) * mpq(1)


def check_cone(generators, target):
    weights, residual = single_rival.onto_cone(generators.tolist(), target.tolist())
    assert all(x > 0 for x in weights.values())
    assert (target - sum(x * generators[i] for i, x in weights.items()) == residual).all()
    assert all(g @ residual <= 0 for g in generators)
    assert all(generators[i] @ residual == 0 for i in weights)
    assert not weights or np.linalg.matrix_rank(generators[list(weights)].astype(float)) == len(weights)


@uncompiled()
def test_small_cases_get_a_true_verdict():
    rng, verdicts = np.random.default_rng(1), set()
    for (eps, step), d in itertools.product(((0, 0), (0, HALF), (1, 0), (1, HALF), (HALF, 1)), (1, 2, 2)):
        b, *kept = rng.permutation([x for x in itertools.product(range(-4, 5), repeat=d) if any(x)])[:4].tolist()
        verdicts.add(is_proved(kept, b, eps, step))
    assert verdicts == {False, True}
    assert not is_proved([], [3], 1, 0)


@uncompiled()
def test_a_rival_whose_ball_just_fits_is_proved():
    # On a line at eps = 1, b wins from 2b/3 to 2b. At the step 1/2, t is a move from 3t/5 to 3t.
    for t, b, step in ((10, 9, HALF), (2, 3, HALF), (4, 3, 0)):
        inward = 1 if b < t else -1
        for shift in (-HAIR, 0, HAIR):
            assert is_proved([[t]], [b + inward * shift], 1, step) == (shift >= 0)


@uncompiled()
def test_at_eps_0_a_rival_must_not_cut_the_cell():
    for shift in (-HAIR, 0, HAIR):
        assert is_proved([[2, 0], [0, 2]], [2, 2 + shift], 0, 0) == (shift >= 0)
    assert not is_proved([[1, 0]], [1, NUDGE], 0, 0)
    assert not is_proved([[1]], [2], 0, NUDGE)  # far enough out, no step is an improvement


@uncompiled()
def test_a_list_can_be_right_on_the_surface_and_not_above_it():
    # The moves to 2 end at 6, where those to 10 begin. So the query 6 is stuck, and no other near it.
    assert not is_proved([[2], [10]], [6], 1, HALF)
    assert is_proved([[2], [10 - NUDGE]], [6], 1, HALF)
    assert not is_proved([[2], [10 + NUDGE]], [6], 1, HALF)
    assert is_proved([[1], [40]], [10], mpq(1, 10), mpq(1, 20))


@uncompiled()
def test_a_stuck_query_on_the_edge_of_the_rival_s_ball_does_not_fail():
    for shift in (-NUDGE, 0, NUDGE):  # the query 6 is stuck, and at an end of the ball of 9 or of 3
        assert is_proved([[2], [10]], [9 + shift], 1, HALF) == (shift >= 0)
        assert is_proved([[2], [10]], [3 + shift], 1, HALF) == (shift <= 0)
    # At the step 1, the moves to t are from 2t/3 to 2t. At eps = 1/2, the rival 10 wins from 6 to 30.
    for first, is_right in ((9, True), (9 + NUDGE, False), (9 - NUDGE, True)):
        assert is_proved([[first], [20]], [10], HALF, 1) == is_right


@uncompiled()
def test_a_failing_query_is_found_where_all_heights_are_small():
    cases = [
        ([[-4], [-1], [-6]], HALF, HALF / 2),
        ([[-8], [-2], [-4]], HALF, HALF / 2),
        ([[0, 2], [9, 4], [3, 1]], 1, 0),
    ]
    for others, eps, step in cases:
        points = (np.array([[0] * len(others[0]), *others]) / 64).tolist()
        found = single_rival.decide_one(site_of(points, eps, step), [2, 3], 1)
        if isinstance(found, single_rival.FailingQuery):
            assert is_failure(points, [2, 3], found, eps, step)
        else:
            assert is_proved(points[2:], points[1], eps, step)


@uncompiled()
def test_a_point_over_the_surface_leads_to_a_query_that_fails():
    for last in (10, 10 + 2.0**-12):  # the lowest vertex is on Ψ at the query 6, or just under it
        points = [[0], [2], [last], [6]]
        failure = single_rival._decide_over_surface(site_of(points, 1, HALF), [1, 2], 3, [mpq(6), mpq(37)])
        assert is_failure(points, [1, 2], failure, 1, HALF)
    points, over = [[0], [4], [2]], [mpq(2), mpq(5)]
    with mock.patch.object(single_rival, "find_multipliers", return_value=(over, over)):
        assert is_failure(points, [1], single_rival.decide_one(site_of(points, 1, 0), [1], 2), 1, 0)


@uncompiled()
def test_the_convex_test_fails_at_a_point_on_or_over_the_surface():
    for kept, b, eps in (([1, 40], 10, mpq(1, 10)), ([2, 10], 6, mpq(1)), ([4], -1, mpq(1)), ([40], 10, mpq(1))):
        site = site_of([[0], [b], *([t] for t in kept)], eps, eps / 2, convex=True)
        failure = single_rival.decide_one(site, list(range(2, 2 + len(kept))), 1)
        point = [*failure.q, squared(failure.q, [0]) + failure.height, 1]
        assert failure.height >= 0
        assert product(lifted_row([b], weight_at(eps)), point) < 0
        assert all(product(lifted_row([t], weight_at(eps / 2)), point) >= 0 for t in kept)


@uncompiled()
def test_wrong_proposals_change_no_verdict():
    wrong = [{1: mpq(1, 100)}, {1: mpq(9)}, {1: mpq(1), 2: -HALF}, {1: mpq(-1)}, {}]
    for proposal, (b, is_right) in itertools.product(wrong, ((3, True), (1, False), (-4, False))):
        with mock.patch.object(single_rival, "multipliers", lambda *_, proposal=proposal: proposal):
            assert is_proved([[4], [7]], [b], 1, 0) == is_right


@uncompiled()
def test_a_proposal_is_taken_if_it_is_right_and_short():
    kept = [[t] for t in (4, 5, 6, 7)]
    for count in (1, 3, 4):  # the checker allows d + 2
        proposal = {1: mpq(3, 8)} | {t: mpq(0) for t in range(2, count + 1)}
        with mock.patch.object(single_rival, "multipliers", lambda *_, proposal=proposal: proposal):
            assert is_proved(kept, [3], 1, 0)
            assert (single_rival.find_multipliers(site_of([[0], *kept, [3]], 1, 0), [1, 2, 3, 4], 5) is proposal) == (
                count < 4
            )


def test_the_residual_is_normal_to_the_cone():
    rng = np.random.default_rng(0)
    for count in [0, *range(1, 9)] * 8:
        generators, target = whole_numbers(rng, count, 4).reshape(count, 4), whole_numbers(rng, 4) / 5
        check_cone(generators, target)


def test_a_generator_that_enters_stays_while_others_leave():
    generators, target = [[4, 2, -4], [3, -2, -1], [-2, -1, 0], [0, -1, 1], [1, 0, 0]], [1, -3, 4]
    check_cone(np.array(generators, object) * mpq(1), np.array(target, object) * mpq(1))


def test_a_polyhedron_has_a_nearest_point_or_a_proof_that_it_is_empty():
    rng, outcomes = np.random.default_rng(0), set()
    for count in [1, 2, 3, 5] * 6:
        normals, bounds, x = whole_numbers(rng, count, 2), whole_numbers(rng, count), whole_numbers(rng, 2)
        weights, scale, z = single_rival.onto_polyhedron(list(zip(normals.tolist(), bounds, strict=True)), x.tolist())
        pull = sum((u * normals[i] for i, u in weights.items()), np.zeros(2, object))
        outcomes.add(z is None)
        if z is None:
            assert (scale, *pull) == (0, 0, 0)
            assert sum(u * bounds[i] for i, u in weights.items()) == -1
        else:
            assert scale > 0
            assert (x - pull / scale == z).all()
            assert (normals @ z <= bounds).all()
            assert all(normals[i] @ z == bounds[i] for i in weights)
    assert outcomes == {False, True}
