"""The exact solver's answers meet the conditions that make a point the nearest."""

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.containment import single_rival


def whole_numbers(rng, *shape):
    return np.array(rng.integers(-3, 4, shape).tolist(), object) * mpq(1)


def check_cone(generators, target):
    weights, residual = single_rival.onto_cone(generators.tolist(), target.tolist())
    assert all(x > 0 for x in weights.values())
    assert (target - sum(x * generators[i] for i, x in weights.items()) == residual).all()
    assert all(g @ residual <= 0 for g in generators)
    assert all(generators[i] @ residual == 0 for i in weights)
    assert not weights or np.linalg.matrix_rank(generators[list(weights)].astype(float)) == len(weights)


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
