"""What the lemmas leave unsaid about Clarkson's formulas: that some of their bounds are met."""

import itertools

from gmpy2 import mpq

from exactann.clarkson import formulas


def test_a_tangent_touches_the_surface():
    for z in ([0, 0], [3, -4], [mpq(1, 3), 2]):
        assert formulas.slack(formulas.tangent(z), z, z[0] ** 2 + z[1] ** 2) == 0


def test_a_slice_keeps_d_sites_for_each_cell_on_the_faces_of_a_cube():
    for d, m in itertools.product((1, 2, 3), (1, 2, 5)):
        small_cubes = itertools.product(range(m), repeat=d)
        outer_faces = sum(cube.count(0) + cube.count(m - 1) for cube in small_cubes)
        assert formulas.slice_size_bound(d, m) == d * outer_faces


def test_the_guard_passes_every_doubling_that_is_slow_enough():
    for c, violators in itertools.product((1, 3), range(1, 13)):
        growth = mpq(12 + violators, 12)
        assert (formulas.guard(violators, 12, c) >= 0) == (growth <= 1 + mpq(1, 2 * c))
