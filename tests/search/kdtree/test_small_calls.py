"""A small call gives the exact answer, which is that of a batch, or declines."""

import contextlib
import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.points.meaning import Meaning, with_meaning
from exactann.points.pointset import Points
from exactann.search.kdtree import intake, knn_single, small_calls, update
from tests import brute
from tests.support.effort import in_rationals

GRID = np.array([*itertools.product(range(-3, 5), repeat=2), (0, 0), (1, 2)])
TENTH = Fraction(1, 10)
SITES = {  # each with the side of its box, and the step of its grid
    "doubles": (GRID * 0.25, None, Fraction(1, 4)),
    "float32": (GRID.astype(np.float32), None, 1),
    "tiny doubles": (GRID * 2.0**-700, None, Fraction(1, 2**700)),
    "stamps": (GRID + 2**60, None, 1),
    "decimals": (Points(GRID, mpq(1, 10)), None, TENTH),
    "lidar": (Points(GRID.astype(np.int32), mpq(1, 4000), (mpq(515396), mpq(4918348))), None, Fraction(1, 4000)),
    "an offset off the lattice": (Points(GRID, mpq(1, 100), (mpq(7, 1000), mpq(0))), None, Fraction(1, 100)),
    "a box": (GRID * 0.25, 2, Fraction(1, 4)),
    "decimals in a box": (Points(GRID, mpq(1, 10)), Fraction(8, 10), TENTH),
    "doubles in a decimal box": (GRID * 0.25, Fraction(21, 10), Fraction(1, 4)),
}


def only_small_calls():
    return mock.patch("exactann.search.dispatch._unless_short", side_effect=AssertionError("it took a batch"))


def only_batches():
    return mock.patch.object(intake.Intake, "read", return_value=None)


def plain(answer):
    """With the types and the shapes, so that == compares those too."""
    if isinstance(answer, tuple):
        return type(answer), [plain(part) for part in answer]
    return (answer.dtype, answer.shape, answer.tolist()) if hasattr(answer, "dtype") else (type(answer), answer)


def agreed(ask):
    with only_batches():
        expected = plain(ask())
    found = ask()
    assert plain(found) == expected
    return found


def ranking(sites, query, side):
    """(squared distance, index) of each site that is not None, in order."""

    def gap(a, b):
        return a - b if side is None else (a - b + Fraction(side, 2)) % side - Fraction(side, 2)

    squares = [site and sum(gap(a, b) ** 2 for a, b in zip(site, query, strict=True)) for site in sites]
    return sorted((square, i) for i, square in enumerate(squares) if square is not None)


def is_root(distance, square):
    return Fraction(distance) ** 2 >= square and (not distance or Fraction(math.nextafter(distance, 0)) ** 2 < square)


def check(tree, sites, x, side, step):
    [query], n = brute.rows([list(x)]), len(sites)
    truth = ranking(sites, query, side)
    distances, indices = agreed(lambda: tree.query(x, 6))
    assert indices.tolist() == [i for _, i in truth[:6]]
    assert all(is_root(distance, square) for distance, (square, _) in zip(distances, truth, strict=False))
    assert agreed(lambda: tree.query(x)) == (distances[0], indices[0])
    for radius in (0, step, float(step), 2 * step, float(5 * step)):
        closed = [i for square, i in truth if square <= Fraction(radius) ** 2]
        opened = [i for square, i in truth if square < Fraction(radius) ** 2]
        assert agreed(lambda r=radius: tree.query_ball_point(x, r)) == sorted(closed)
        assert agreed(lambda r=radius: tree.query_ball_point(x, r, return_length=True)) == len(closed)
        assert agreed(lambda r=radius: ea.within(tree, x, r)).indices.tolist() == closed
        assert agreed(lambda r=radius: ea.knn(tree, x, 6, radius=r)).indices.tolist() == [(closed + [n] * 6)[:6]]
        assert agreed(lambda r=radius: tree.query(x, 6, distance_upper_bound=r))[1].tolist() == (opened + [n] * 6)[:6]


def queries_for(points, step):
    """Its own rows, the doubles beside them, the middles of cells, a point on no lattice, and one far outside a box."""
    rows = brute.rows(points)
    middle, third = ([x + Fraction(step, parts) for x in rows[20]] for parts in (2, 3))
    far = np.array([float(x + 801 * step) for x in rows[9]])
    return [points[27], points[63], np.array(rows[27], float), np.array(middle, float), middle, third, far]


@pytest.mark.parametrize("kind", SITES)
def test_one_query_is_exact_before_and_after_updates(kind):
    points, side, step = SITES[kind]
    tree, sites, queries = ea.KDTree(points, boxsize=side), brute.rows(points), queries_for(points, step)
    for x in queries:
        check(tree, sites, x, side, step)
    for gone in ([], list(range(0, 60, 3))):  # so many that the tree is built anew, and its labels change
        tree.delete(gone)
        for x in queries + queries[:4]:
            assert tree.insert(x) == len(sites)
            sites += brute.rows([list(x)])
        tree.delete([len(sites) - 1])
        for i in [*gone, -1]:
            sites[i] = None
        for x in queries[1:4]:
            check(tree, sites, x, side, step)
    assert brute.rows(tree.points[~tree.deleted]) == [site for site in sites if site]


@pytest.mark.parametrize("kind", ["doubles", "float32", "decimals", "lidar", "a box", "decimals in a box"])
def test_ties_and_points_on_the_radius_need_no_batch(kind):
    points, side, step = SITES[kind]
    tree, doubles = ea.KDTree(points, boxsize=side), np.array(brute.rows(points), float)
    for x in (points[27], points[20:30], doubles[27], doubles[20:30], doubles[27].tolist(), doubles[20:30].tolist()):
        for ask in (
            lambda x=x: tree.query(x, 5),
            lambda x=x: tree.query(x, np.intp(70), workers=2),
            lambda x=x: tree.query(x, 5, exclude=np.arange(len(points)) % 2 == 0),
            lambda x=x: tree.query(x, 5, distance_upper_bound=float(step) * 1.2),
            lambda x=x: tree.query(x, 9, distance_upper_bound=step),
            lambda x=x: ea.knn(tree, x, 9, radius=step),
            lambda x=x: ea.knn(points, x, 3, boxsize=side),
            lambda x=x: ea.within(points, x, step, boxsize=side),
            lambda x=x: tree.query_ball_point(x, step),
            lambda x=x: tree.query_ball_point(x, float(step), return_length=True),
            lambda x=x: ea.knn(tree, x, 1),
            lambda x=x: ea.within(tree, x, 2 * step),
        ):
            expected = plain(agreed(ask))
            with only_small_calls():
                assert plain(ask()) == expected


@pytest.mark.parametrize("kind", SITES)
def test_pairs_and_counts_of_small_trees_are_exact(kind):
    points, side, step = SITES[kind]
    tree, part, sites = ea.KDTree(points, boxsize=side), ea.KDTree(points[:20], boxsize=side), brute.rows(points)
    squares = {(i, j): square for i, site in enumerate(sites) for square, j in ranking(sites, site, side)}
    for radius in (0, step, float(step), 2 * step):
        close = sorted(pair for pair, square in squares.items() if square <= Fraction(radius) ** 2)
        with only_small_calls() if kind in ("doubles", "lidar", "a box") else contextlib.nullcontext():
            assert tree.query_pairs(radius, output_type="ndarray").tolist() == [[i, j] for i, j in close if i < j]
            assert plain(tree.count_neighbors(tree, radius)) == plain(len(close))
            assert part.count_neighbors(tree, radius) == sum(i < 20 for i, _ in close)
    tree.delete([0, 9])
    assert tree.query_pairs(2 * step) == {(i, j) for i, j in close if i < j and not {i, j} & {0, 9}}


def test_a_count_between_trees_in_different_frames_is_exact():
    tenths, halves = ea.KDTree(Points(GRID, mpq(1, 10))), ea.KDTree(GRID * 0.5)
    assert tenths.count_neighbors(halves, 0) == halves.count_neighbors(tenths, 0) == 4


@pytest.mark.parametrize("counts_first", [True, False])
def test_a_count_between_trees_with_different_norms_leaves_each_its_own(counts_first):
    manhattan, euclidean = ea.KDTree([[0, 0]], p=1), ea.KDTree([[3, 4]])
    if counts_first:
        assert manhattan.count_neighbors(euclidean, 6) == 0
    assert euclidean.query_ball_point([0, 0], 6) == [0]
    assert manhattan.count_neighbors(euclidean, 6) == 0
    assert euclidean.count_neighbors(manhattan, 6) == 1
    assert manhattan.query_ball_point([3, 4], 6) == []


def test_many_neighbours_on_the_bound_are_each_left_out():
    tree = ea.KDTree(GRID)
    inside = [np.flatnonzero(((GRID - x) ** 2).sum(axis=1) < 4) for x in GRID]
    with only_small_calls():
        found = tree.query(GRID, 15, distance_upper_bound=2)[1]
    assert [np.sort(row[row < len(GRID)]).tolist() for row in found] == [row.tolist() for row in inside]
    root = math.nextafter(math.sqrt(2), 0), math.sqrt(2)  # the second is the first double above √2
    assert [(tree.query(GRID[9], 9, distance_upper_bound=r)[1] < len(GRID)).sum() for r in root] == [5, 9]


def test_another_floating_point_mode_changes_no_answer(in_mode):
    tree, x = ea.KDTree(np.array([[0.0, 0.0], [2.0**-140, 0.0]])), np.array([2.0**-140, 0], np.float32)
    assert in_mode(lambda: tree.query(x)) == tree.query(x) == (0, 1)
    assert in_mode(lambda: tree.query_ball_point(x, 0)) == [1]


def test_each_query_may_have_its_own_radius_and_a_ball_may_be_empty_or_large():
    points = np.array(list(itertools.product(range(30), repeat=2)))[::-1]
    tree, queries, radii = (
        ea.KDTree(points),
        [[99, 99], [15, 15], [0, 0], [-5, 0], [3, 4]],
        np.array([1.0, 13, 5, 1, 0]),
    )
    inside = [
        np.flatnonzero(((points - q) ** 2).sum(axis=1) <= r * r).tolist() for q, r in zip(queries, radii, strict=True)
    ]
    agreed(lambda: ea.within(tree, queries, radii))
    with only_small_calls():
        assert tree.query_ball_point(queries, radii).tolist() == inside
        assert tree.query_ball_point(queries[1], 13) == inside[1]
        assert np.diff(ea.within(tree, queries, radii).starts).tolist() == list(map(len, inside))
    assert tree.query_ball_point([[15, 15]] * 40, 13).tolist() == [inside[1]] * 40  # more pairs than there is room for


def test_eps_keeps_its_promise():
    points, queries = np.random.default_rng(0).integers(0, 1000, (2, 200, 2))
    tree = ea.KDTree(points)
    with only_small_calls():
        indices = tree.query(queries, eps=1.0)[1]
    squares = ((points - queries[:, None]) ** 2).sum(axis=2)
    found = squares[np.arange(200), indices]
    assert (found <= 4 * squares.min(axis=1)).all() and (found > squares.min(axis=1)).any()


@pytest.mark.parametrize(("metric", "scale", "radius"), [("great_circle", 1, 2e6), ("haversine", 64, 0.3)])
def test_on_the_globe_a_small_call_agrees_with_exact_keys(metric, scale, radius):
    rng = np.random.default_rng(1)
    points = Points(rng.integers([-900, -1800], [901, 1800], (90, 2)), mpq(1, 10 * scale))
    tree, doubles = ea.KDTree(points, metric=metric), rng.uniform(-89, 89, (4, 2)) * [1, 4] / scale
    for x in (points[3], points[3:6], doubles[0], doubles):
        for ask in (
            lambda x=x: tree.query(x, 3),
            lambda x=x: tree.query(x, 9, distance_upper_bound=radius),
            lambda x=x: tree.query_ball_point(x, radius),
            lambda x=x: ea.within(tree, x, Fraction(radius) * Fraction(4, 3)),
        ):
            with in_rationals():
                expected = plain(agreed(ask))
            with only_small_calls():
                assert plain(ask()) == expected
    keys = tree._own_metric.exact_keys(points, Points(doubles[[0] * 90]))
    assert tree.query(doubles[0], 5)[1].tolist() == sorted(range(90), key=keys.__getitem__)[:5]
    for x, reach in itertools.product(([90.0, 5.0], [0.0, 1e300], points[3]), (0.0, 5e-324, 3.1 * radius, 11 * radius)):
        agreed(lambda x=x, reach=reach: tree.query_ball_point(x, reach))
    for x in (*doubles, points[3]):
        index = tree.insert(x)
        assert agreed(lambda x=x: tree.query(x, 2))[0][0] == 0 and brute.rows(tree.points[[index]]) == brute.rows([x])


def test_a_latitude_beyond_the_pole_is_refused():
    tree = ea.KDTree(GRID * 10.0, metric="great_circle")
    tree.insert([1.0, 1.0])
    for call in (tree.query, tree.insert, lambda x: tree.query_ball_point(x, 1e5)):
        with pytest.raises(ValueError, match="latitude"):
            call(np.array([math.nextafter(90, 91), 0]))


@pytest.mark.parametrize("kind", ["doubles", "lidar", "a box"])
def test_bad_input_is_refused_as_in_a_batch(kind):
    points, side, _ = SITES[kind]
    tree = ea.KDTree(points, boxsize=side)
    tree.insert([0.5, 0.5])
    bad_points = [[math.nan, 0], np.array([0, math.inf]), [[0.0, 0.0], [0.0]], [0.0], np.zeros((2, 3)), [None, 1]]
    for x in [*bad_points, np.ma.array([0.5, 1], mask=[1, 0]), [np.ma.array([0.5, 1], mask=[1, 0])]]:
        for call in (tree.query, tree.insert, lambda x: tree.query_ball_point(x, 1.0), lambda x: ea.within(tree, x, 1)):
            with pytest.raises(ValueError):
                call(x)
    for radius in (-1, -0.5, math.nan, "x", np.array([1.0, -1.0]), np.ones(3)):
        with pytest.raises(ValueError):
            tree.query_ball_point(np.zeros((2, 2)), radius)
        with pytest.raises(ValueError):
            tree.query(np.zeros((2, 2)), distance_upper_bound=radius)
    for options in ({"k": 0}, {"k": -1}, {"eps": -1}, {"eps": math.nan}, {"workers": 0}):
        with pytest.raises(ValueError):
            tree.query(np.zeros(2), **options)
    assert tree.n == len(points) + 1


def test_no_number_is_rounded_on_its_way_in():
    tree = ea.KDTree(np.array([[2.0**53, 0], [2.0**53 + 2, 0]]))
    wide = np.array([2**53 + 1, 0])
    for x in (wide, wide.astype(np.uint64), wide.tolist(), [2**53 + 1, 0.0], Points(wide[None]), wide.astype(">i8")):
        assert np.ravel(tree.query(x, 2)[0]).tolist() == [1, 1]
    assert tree.query(pd.DataFrame({"a": [2**53 + 1], "b": [0.0]}))[0] == 1
    assert tree.query([10**400, 0])[1] == tree.query([Fraction(10**400), Fraction(0)])[1] == 1
    assert tree.query_ball_point([-1.0, 0.0], 2**53 + 1) == [0]
    far = ea.KDTree(np.array([[-1.5e308, 0.0], [-1e308, 0.0]]))
    assert far.query([1e308, 0.0], 2, distance_upper_bound=22 * 10**307)[1].tolist() == [1, 2]


def test_stamps_of_any_size_need_no_batch():
    stamps = 1_700_000_000_000_000_000 + GRID * [1, 10**17]
    stamps[:2] = [[-(2**63), 2**63 - 1], [-1, 0]]
    tree, sites = ea.KDTree(stamps), brute.rows(stamps)
    tree.insert(stamps[5] + 1)
    sites += brute.rows([stamps[5] + 1])
    for x in (stamps[0] + [1, -1], stamps[1], stamps[27] + 3, (stamps[27] - 1).tolist()):
        with mock.patch.object(update, "inserted", side_effect=AssertionError):
            tree.insert(x)
        sites += brute.rows([list(x)])
        check(tree, sites, x, None, 1)
        with only_small_calls():
            assert tree.query(x)[0] == 0
    assert brute.rows(tree.points) == sites


def test_any_layout_of_an_array_is_read():
    tree, queries = ea.KDTree(GRID), np.random.default_rng(2).random((6, 2))
    frozen = np.frombuffer(queries.tobytes()).reshape(6, 2)
    for x in (np.asfortranarray(queries), np.asfortranarray(queries)[2], queries[::-2], frozen, queries.astype(">f8")):
        agreed(lambda x=x: tree.query(x, 2))
    with only_small_calls():
        assert plain(pickle.loads(pickle.dumps(tree)).query(queries)) == plain(tree.query(queries))


def test_a_tree_whose_arrays_are_read_only_may_be_the_first_to_be_asked():
    buffers = []
    stream = pickle.dumps(ea.KDTree(np.array([[0.0, 0], [3, 4], [5, 5]])), 5, buffer_callback=buffers.append)
    tree = pickle.loads(stream, buffers=[buffer.raw().tobytes() for buffer in buffers])
    assert not tree._searched.tree.arrays.sites.high.flags.writeable
    with mock.patch.dict(small_calls._kernels, clear=True), only_small_calls():
        assert tree.query([0, 0], 2, distance_upper_bound=5)[1].tolist() == [0, 3]
        assert tree.query_ball_point([0, 0], 5) == [0, 1]
        assert ea.within(tree, [[5, 5]], 3).indices.tolist() == [2, 1]
        assert tree.query_pairs(5) == {(0, 1), (1, 2)}


def test_columns_are_matched_by_name_and_another_system_is_refused():
    frame = pd.DataFrame(GRID * 0.5, columns=["x", "y"])
    tree, turned = ea.KDTree(frame), frame[["y", "x"]]
    named, lattice = with_meaning(turned.to_numpy(), Meaning(("y", "x"))), Points(GRID[:, ::-1], mpq(1, 2))
    with only_small_calls():
        for x in (turned.iloc[5], frame.iloc[5], turned[5:6], named[5], lattice.described(named.meaning)[5:6]):
            assert tree.query(x)[1] == 5
    tree = ea.KDTree(with_meaning(GRID * 0.5, Meaning(system="EPSG:1")))
    with pytest.raises(ValueError, match="systems"):
        tree.query(with_meaning(np.zeros(2), Meaning(system="EPSG:2")))


def test_a_row_that_has_been_written_to_is_read_as_it_is_now():
    points = SITES["lidar"][0].described(Meaning(("x", "y")))
    tree, row = ea.KDTree(points), points[5]
    with only_small_calls():
        assert tree.query(row) == (0, 5)
        row[1] += Fraction(1, 4000)
        assert tree.query(row) == (0, 6)
        assert tree.query(points[:, ::-1][5]) == (0, 5)


def test_rows_of_several_lattices_may_ask_in_turn():
    names = Meaning(("x", "y"))
    tree = ea.KDTree(Points(GRID, mpq(1, 10)).described(names))
    finer = Points(2 * GRID, mpq(1, 20)).described(names)
    moved = Points(GRID - 3, mpq(1, 10), (mpq(3, 10),) * 2).described(names)
    turned = Points(GRID[:, ::-1], mpq(1, 10)).described(Meaning(("y", "x")))
    with only_small_calls():
        for i in range(64):  # the later points are copies
            assert [tree.query(points[i]) for points in (finer, moved, tree.points, turned)] == [(0, i)] * 4
    with pytest.raises(ValueError, match="3"):
        tree.query(Points(np.ones((1, 3), int), mpq(1, 10)).described(Meaning(("x", "y", "z")))[0])


def test_a_row_whose_values_no_double_holds_is_not_rounded():
    points = Points(np.array([[2**60, 0], [2**60 + 1, 0]]), mpq(1, 10)).described(Meaning(("x", "y")))
    assert ea.KDTree(points).query(points[1]) == (0, 1)


def test_threads_do_not_share_their_room():
    tree = ea.KDTree(GRID)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: tree.query_ball_point(x, 2), [*GRID] * 20))
    assert found == [np.flatnonzero(((GRID - x) ** 2).sum(axis=1) <= 4).tolist() for x in GRID] * 20


def test_only_numbers_that_doubles_hold_are_plain():
    for given in (np.array([0.1]), np.array([0.1], np.float32), np.array([2**32 - 1], np.uint32), [0.1], (0.1,)):
        doubles = intake.plain_doubles(given)
        assert doubles.dtype == np.float64 and doubles.tolist() == [float(given[0])]
    for other in (np.array([2**53 + 1]), [2**53 + 1], [0.5, TENTH], ["0.1"], 0.5, np.ma.array([0.5], mask=True)):
        assert intake.plain_doubles(other).shape == (0, 0, 0)


@pytest.mark.interpreted
def test_the_kernels_stay_inside_their_arrays_and_give_up_after_too_much_work():
    points, side, step = SITES["decimals in a box"]
    tree = ea.KDTree(points, boxsize=side)
    with only_small_calls():
        assert tree.query(points[27:29], 2)[1].tolist() == [[27, 64], [28, 20]]
        assert ea.within(tree, points[28:29], step).indices.tolist() == [28, 20, 27, 29, 36, 64]
        with mock.patch.object(knn_single, "WORK_PER_CALL", 1), pytest.raises(AssertionError, match="batch"):
            tree.query(points[27:29])
