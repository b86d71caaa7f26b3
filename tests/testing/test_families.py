import numpy as np
import pytest
from hypothesis import find, given, settings

from exactann.testing import DIMENSIONS, FAMILIES, generate, knn_cases, point_sets
from exactann.testing.cases import MetricSpace
from tests.brute import ranked


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "uint64", "int32", "int8", "uint8"])
def test_every_family_has_the_shape_and_type_asked_for(dtype):
    for family in MetricSpace().families(None, dtype):
        for seed, (n, d) in enumerate([(1, 1), (2, 2), (7, 3), (50, 1), (50, 4), (30, 70)]):
            points, queries = generate(family, n, d, m=3, dtype=dtype, seed=seed)
            assert (points.shape, queries.shape, points.dtype, queries.dtype) == ((n, d), (3, d), dtype, dtype)
            assert np.isfinite(np.vstack([points, queries])).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_seed_fixes_the_points(family):
    first, again, other = (generate(family, seed=seed).points for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("family", ["lattice", "cospherical", "collinear", "duplicates", "bisectors", "on_radius"])
def test_degenerate_families_tie_for_the_nearest(family):
    rows = [row for seed in range(4) for row in ranked(*generate(family, 40, 2, dtype=int, seed=seed))]
    assert sum(row[0][0] == row[1][0] for row in rows) >= len(rows) / 4


def test_near_ties_are_within_a_few_last_bits():
    rows = ranked(*generate("near_ties", 60, 2))
    assert sum(0 < row[1][0] / row[0][0] - 1 < 1e-13 for row in rows) >= len(rows) / 2


@pytest.mark.parametrize(("family", "dtype"), [("grid", float), ("overflow", int), ("lattice", np.float16)])
def test_an_unknown_family_or_type_is_refused(family, dtype):
    with pytest.raises(ValueError, match=r"families for|dtype must"):
        generate(family, dtype=dtype)


@given(point_sets(["survey", "lattice"], dtype=np.float32, dimensions=[2, 5], max_points=20))
def test_the_strategy_obeys_its_arguments(drawn):
    points, queries = drawn
    assert points.dtype == np.float32
    assert 1 <= len(points) <= 20
    assert points.shape[1] == queries.shape[1] in (2, 5)


def test_the_strategy_shrinks():
    def has_copies(drawn):
        return len(np.unique(drawn.points, axis=0)) < len(drawn.points)

    points, queries = find(point_sets("duplicates"), has_copies, settings=settings(database=None))
    assert len(points) <= 4
    assert queries.shape == (1, 1)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("metric", "low", "high"),
    [
        ({"boxsize": 0.3}, 0, np.nextafter(0.3, 0)),
        ({"boxsize": [10, 0, 2]}, 0, np.nextafter([10, np.inf, 2], 0)),
        ({"metric": "great_circle"}, [-90, -180], [90, 180]),
        ({"metric": "haversine"}, [-np.pi / 2, -np.pi], [np.pi / 2, np.pi]),
    ],
)
def test_points_stay_in_the_box_and_on_the_map(metric, low, high, dtype):
    for case in knn_cases(dtype=dtype, examples=6, max_points=50, **metric):
        both = np.vstack([case.points, case.queries])
        assert both.dtype == dtype
        assert ((low <= both.astype(float)) & (both.astype(float) <= high)).all()


def test_the_default_cases_cover_dimensions_sizes_and_k():
    cases = list(knn_cases())
    assert {case.points.shape[1] for case in cases} == set(DIMENSIONS)
    assert sum(len(case.points) > 2048 for case in cases) >= 5
    assert sum(100 <= case.k < len(case.points) for case in cases) >= 3
    assert {case.family for case in cases if case.k > len(case.points)} == {"large_k"}
    assert max(len(case.points) for case in knn_cases(max_points=70)) == 70
