"""Names, metrics, boxes and absent rows travel with the points, through every call. Truth is by bare arrays."""

import pickle
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.sklearn import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer

SITES = np.array([[0, 10], [10, 0], [3, 4], [20, 1]])
ASKED = np.array([[1, 9], [19, 0]])
NEAREST = [0, 3]  # with the columns swapped, they would be 1 and 0

AIRPORTS = "name,lon,lat\nParis,2.5,49.0\nBosaso,49.1,11.3\nFiji,179.5,-17\nSamoa,-172,-14\nSydney,151,-34\n"
PLACES = [["49.0", "2.5"], ["11.3", "49.1"], [-17, "179.5"], [-14, -172], [-34, 151]]

NEAR_INDEXES = {
    "bbd": lambda points: ea.BBDTree(points, "1/10"),
    "cones": lambda points: ea.ConeIndex(points, "1/2"),
    "planes": lambda points: ea.PlaneIndex(points, "1/2"),
    "zorder": ea.ZOrderIndex,
    "clarkson": lambda points: ea.ClarksonIndex(points, "1/2", workers=1),
    "delaunay": lambda points: ea.DelaunayWalk(points, workers=1),
}
EUCLIDEAN_ONLY = NEAR_INDEXES | {
    "certify": lambda points: ea.certify_lists(points, [[]] * len(points), 1),
    "audit_graph": lambda points: ea.audit_graph(points, [[]] * len(points)),
    "repair": lambda points: ea.repair_lists(points, [[]] * len(points), 1),
    "audit_delaunay": lambda points: ea.audit_delaunay(points, [[0, 1, 2]]),
    "triangulation": ea.Delaunay,
    "containment": lambda points: ea.check_containment([0, 0], points[:1], points[1:], eps=1),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, name="a.csv", **options):
    Path(name).write_text(text)
    return ea.read_points(name, **options)


def from_file(columns, suffix=""):
    rows = [",".join(f"{value}{suffix}" for value in row) for row in zip(*columns.values(), strict=True)]
    return read("\n".join([",".join(columns), *rows]), header=True)


TABLES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "record batch": pa.record_batch,
    "records": lambda columns: np.rec.fromarrays(list(columns.values()), names=list(columns)).view(np.ndarray),
}
NAMED = TABLES | {"file of integers": from_file, "file of decimals": lambda columns: from_file(columns, ".000001")}


def named(rows, names, make=pd.DataFrame):
    return make(dict(zip(names.split(","), np.transpose(rows), strict=True)))


def same(answer, truth):
    return all(np.array_equal(ours, theirs) for ours, theirs in zip(answer, truth, strict=True))


# Names


@pytest.mark.parametrize("make", NAMED.values(), ids=NAMED)
@pytest.mark.parametrize(("ours", "theirs"), [("a,b", "b,a"), ("x,y", "Northing,Easting")])
def test_columns_are_matched_by_name(make, ours, theirs):
    points, queries = named(SITES, ours, make), named(ASKED[:, ::-1], theirs, make)
    tree = ea.KDTree(points)
    ea.save(tree, "a.index")
    for searched in (points, pickle.loads(pickle.dumps(points[:])), tree, tree.points, ea.load("a.index")):
        assert ea.knn(searched, queries).indices[:, 0].tolist() == NEAREST
        assert ea.within(searched, queries, 2).indices.tolist() == NEAREST
        assert ea.audit(searched, queries, NEAREST).ok and not ea.audit(searched, queries, [1, 0]).ok
        assert ea.audit_radius(searched, queries, 2, [[0], [3]]).ok
    assert pickle.loads(pickle.dumps(tree)).query(queries)[1].tolist() == NEAREST
    assert tree.query_ties(queries).tolist() == tree.query_ball_point(queries, 2).tolist() == [[0], [3]]
    assert tree.squared_distances(queries, NEAREST).tolist() == [2, 2]
    other = ea.KDTree(queries)
    assert other.query_ball_tree(tree, 2) == [[0], [3]] and tree.count_neighbors(other, 2) == 2
    assert set(tree.sparse_distance_matrix(other, 2, output_type="dict")) == {(0, 0), (3, 1)}
    assert NearestNeighbors(n_neighbors=1).fit(points).kneighbors(queries)[1][:, 0].tolist() == NEAREST
    tree.insert(queries)
    assert tree.query(ASKED)[1].tolist() == [4, 5]


@pytest.mark.parametrize("build", NEAR_INDEXES.values(), ids=NEAR_INDEXES)
def test_every_index_matches_by_name(build):
    index, queries = build(named(SITES, "x,y")), named(ASKED[:, ::-1], "y,x")
    ea.save(index, "a.index")
    for held in (index, ea.load("a.index"), pickle.loads(pickle.dumps(index))):
        assert same(held.query(queries), index.query(ASKED))
        assert held.trace(queries.iloc[1]).index == index.query(ASKED[1])[1]
    assert ea.audit(index, queries, NEAREST).ok


def test_a_triangulation_matches_by_name():
    mesh = ea.Delaunay(named(SITES, "x,y"))
    ea.save(mesh, "a.index")
    for held in (mesh, ea.load("a.index"), pickle.loads(pickle.dumps(mesh))):
        assert held.find_simplex(named([[1, 15]], "y,x")).tolist() == mesh.find_simplex([[15, 1]]).tolist() != [-1]


def test_a_file_of_integers_is_an_array_whose_rows_and_columns_keep_their_names():
    tree, queries = ea.KDTree(named(SITES, "a,b")), read("b,a\n9,1\n0,19\n")
    assert isinstance(queries, np.ndarray) and queries.dtype == np.int64
    assert [tree.query(query)[1] for query in queries] == NEAREST
    for view in (queries.copy(), queries[[0, 1]], queries[:, ::-1], queries[:, [1, 0]], queries[..., :]):
        assert tree.query(view)[1].tolist() == NEAREST
    for bare in (queries + 0, queries[:, 0], queries[queries > 0], np.asarray(queries)):
        assert type(bare) is np.ndarray
    assert type(queries.max()) is np.int64
    assert type(read("b,a\n9,1\n", dtype=float)) is np.ndarray


def test_picked_columns_and_other_names_go_by_position_unless_an_axis_is_misplaced():
    points = named(SITES, "x,y")
    for queries in (read("x,y\n9,1\n0,19\n", columns="y,x"), named(ASKED, "u,v"), pd.DataFrame(ASKED, columns=[1, 0])):
        assert ea.knn(points, queries).indices[:, 0].tolist() == NEAREST
    with pytest.raises(ValueError, match="'y' has another place"):
        ea.knn(points, named(ASKED, "y,w"))


def test_dask_matches_by_name_and_passes_over_absent_rows():
    queries = named(ASKED[:, ::-1], "y,x")
    lazy = da.from_array(np.array(PLACES, float), chunks=2)
    assert ea.knn(lazy, named([[2.3, 48.9]], "lon,lat"), metric="great_circle").indices.tolist() == [[0]]
    tree = ea.KDTree(named(SITES, "x,y"))
    tree.delete([0])
    assert same(ea.knn(tree.points, da.from_array(ASKED, chunks=1), 4), ea.knn(tree, queries, 4))
    assert ea.knn(da.from_array(SITES, chunks=2), tree.points).indices[:, 0].tolist() == [4, 1, 2, 3]


# Metrics and boxes


def test_a_frames_latitude_is_found_by_name_but_only_on_the_globe():
    points, paris = named(np.array(PLACES, float)[:, ::-1], "lon,lat"), named([[48.9, 2.3]], "latitude,longitude")
    truth = ea.knn(np.array(PLACES, float), [[48.9, 2.3]], 5, metric="great_circle")
    for queries in (paris, paris[["longitude", "latitude"]], [[48.9, 2.3]]):
        assert same(ea.knn(points, queries, 5, metric="great_circle"), truth)
        assert same(ea.KDTree(points, metric="great_circle").query(queries, 5), truth)
        assert same(ea.knn(ea.KDTree(points), queries, 5, metric="great_circle"), truth)
    assert same(NearestNeighbors(metric="great_circle").fit(points).kneighbors(paris), truth)
    assert ea.knn(points, paris).distances[0, 0] < 1
    with pytest.raises(ValueError, match="the latitude must come first"):
        ea.knn(named(SITES, "x,y"), metric="great_circle")


def test_what_is_read_remembers_the_globe(capsys):
    points, truth = read(AIRPORTS), ea.knn(PLACES, k=2, metric="great_circle")
    assert main(["knn", "a.csv", "-k", "2", "-o", "a.npz"]) == 0
    assert np.array_equal(np.load("a.npz")["distances"], truth.distances)
    tree = ea.KDTree(points)
    kept = [points[:], points[np.arange(5)], points[:, ::-1], points[:, [1, 0]], points.copy(), tree, tree.points]
    for searched in (points, pickle.loads(pickle.dumps(points)), ea.read_points("a.csv", columns="lon,lat"), *kept):
        assert same(ea.knn(searched, k=2), truth)
        assert ea.audit(searched, None, truth.indices, distances=truth.distances).ok
        assert ea.within(searched, None, 1_000_000).indices.tolist() == [3, 2]
    assert same(NearestNeighbors(n_neighbors=2).fit(points).kneighbors(), truth)
    assert same(ea.knn(PLACES, points), ea.knn(PLACES, PLACES, metric="great_circle"))
    for flat in (ea.knn(points, metric="euclidean"), ea.knn(points.bare()), ea.knn(points[:, :1].bare())):
        assert flat.distances.max() < 400
    assert isinstance(read("lat,lon\n1,2\n"), ea.Points)


def test_queries_that_are_meant_for_another_metric_are_refused():
    degrees, radians = read(AIRPORTS), read("lat (rad),lon (rad)\n1,2\n", "b.csv")
    with pytest.raises(ValueError, match=r"choose with --metric|units differ"):
        ea.knn(degrees, radians)
    for index, queries in [(ea.KDTree(SITES), degrees), (ea.BBDTree(SITES, 1), degrees), (ea.KDTree(degrees), radians)]:
        with pytest.raises(ValueError, match=r"queries\.bare\(\)"):
            index.query(queries)
        index.query(queries.bare())
    assert ea.KDTree(degrees, metric="euclidean").query(degrees)[1].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("call", EUCLIDEAN_ONLY.values(), ids=EUCLIDEAN_ONLY)
def test_a_euclidean_call_refuses_the_globe_a_box_and_absent_rows(call):
    for points in (read(AIRPORTS), ea.KDTree(SITES, boxsize=30).points):
        with pytest.raises(ValueError, match=r"is Euclidean only.*points\.bare\(\)"):
            call(points)
    tree = ea.KDTree(SITES)
    tree.delete(1)
    with pytest.raises(ValueError, match=r"withheld or deleted.*points\[~points\.absent\]"):
        call(tree.points)


def test_chans_structures_take_the_globe_as_flat_when_asked():
    points = read(AIRPORTS)
    assert ea.BBDTree(points, 0, metric="euclidean").query(points)[1].tolist() == [0, 1, 2, 3, 4]


# Tables of mixed types, masks and similarities


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_a_table_of_mixed_types_loses_nothing(make):
    table = make({"t": np.array([2**60, 2**60 + 1]), "u": np.array([2**64 - 1, 0], np.uint64), "v": [0.1, 0.5]})
    exact = [[2**60, 2**64 - 1, Fraction(0.1)], [2**60 + 1, 0, Fraction(1, 2)]]
    assert ea.KDTree(table).data.tolist() == exact


def test_decimal_columns_are_exact_and_nulls_and_dates_are_refused():
    for make in (pa.table, pl.DataFrame):
        assert ea.KDTree(make({"a": [Decimal("0.1")], "b": [0.5]})).data.tolist() == [[Fraction(1, 10), 0.5]]
        with pytest.raises(ValueError, match="row 1"):
            ea.KDTree(make({"a": [1, None], "b": [0.5, 1.5]}))
        with pytest.raises(ValueError, match=r"real numbers|not a rational"):
            ea.KDTree(make({"a": np.array([1], "datetime64[ns]"), "b": [0.5]}))
    wide = pl.DataFrame({"a": pl.Series([2**100 + 1], dtype=pl.Int128)})
    assert ea.KDTree(wide).data.tolist() == [[2**100 + 1]]
    assert ea.KDTree(pa.Table.from_pandas(named(SITES, "x,y").iloc[[0, 3, 1]])).m == 2


def masked(values):
    array = np.ma.array(values)
    array[(-1,) * array.ndim] = np.ma.masked
    return array


MASKED = {
    "rows": lambda tree: ea.KDTree(list(masked(SITES))),
    "nested rows": lambda tree: tree.query([tuple(masked(ASKED * 1.0))]),
    "a cell": lambda tree: tree.query([1.0, np.ma.masked]),
    "records": lambda tree: ea.KDTree(np.ma.array(named(SITES, "x,y", TABLES["records"]), mask=[(0, 1)] * 4)),
    "insertion": lambda tree: tree.insert(list(masked(ASKED))),
    "radii": lambda tree: tree.query_ball_point(ASKED, masked([1, 2])),
    "one radius": lambda tree: tree.query_pairs(np.ma.masked),
    "radii of within": lambda tree: ea.within(SITES, ASKED, masked([1.0, 2.0])),
    "radii to count": lambda tree: tree.count_neighbors(tree, masked([1, 2])),
    "upper bound": lambda tree: tree.query(ASKED, distance_upper_bound=np.ma.array(np.inf, mask=True)),
    "k": lambda tree: tree.query(ASKED, masked([1, 2])),
    "eps": lambda tree: tree.query(ASKED, eps=np.ma.masked),
    "p": lambda tree: tree.query(ASKED, p=np.ma.array(3, mask=True)),
    "weights": lambda tree: tree.count_neighbors(tree, 1, weights=masked([1, 2, 3, 4])),
    "exclude": lambda tree: tree.query([1.0, 2.0], exclude=masked([False] * 4)),
    "deletion": lambda tree: tree.delete(masked([0, 1])),
    "indices": lambda tree: tree.squared_distances(ASKED, masked([0, 1])),
    "box": lambda tree: ea.KDTree(SITES, boxsize=masked([30, 30])),
    "answers": lambda tree: ea.audit(SITES, ASKED, masked(NEAREST)),
    "distances": lambda tree: ea.audit(SITES, ASKED, NEAREST, distances=masked([1.0, 1.0])),
    "audited radii": lambda tree: ea.audit_radius(SITES, ASKED, masked([2, 2]), [[0], [3]]),
    "balls": lambda tree: ea.audit_radius(SITES, ASKED, 2, [[0], masked([3])]),
    "simplices": lambda tree: ea.audit_delaunay(SITES, masked([[0, 1, 2]])),
    "lists": lambda tree: ea.certify_lists(SITES, masked([[1], [0], [0], [0]]), 1),
    "estimator": lambda tree: NearestNeighbors().fit(SITES).radius_neighbors(ASKED, masked([1, 2])),
    "predicate": lambda tree: ea.predicates.in_sphere(list(masked(SITES[:3])), [0, 0]),
}


@pytest.mark.parametrize("call", MASKED.values(), ids=MASKED)
def test_a_masked_value_is_refused_in_every_argument(call):
    with pytest.raises(ValueError, match=r"masked|None is neither an index"):
        call(ea.KDTree(SITES))


def test_a_mask_that_hides_nothing_is_harmless():
    assert ea.within(list(np.ma.array(SITES)), ASKED, np.ma.array([2, 2], mask=False)).indices.tolist() == NEAREST


def test_estimators_give_no_similarities_as_distances():
    fitted = NearestNeighbors(n_neighbors=1, metric="inner_product").fit(SITES)
    for call in (
        lambda: KNeighborsTransformer(n_neighbors=1, metric="inner_product").fit(SITES),
        lambda: RadiusNeighborsTransformer(metric="inner_product").fit(SITES),
        lambda: fitted.kneighbors(ASKED),
        lambda: fitted.kneighbors_graph(ASKED, mode="distance"),
    ):
        with pytest.raises(ValueError, match="similarities"):
            call()
    assert fitted.kneighbors(ASKED, return_distance=False).tolist() == [[0], [3]]
    graph = (
        KNeighborsTransformer(n_neighbors=1, metric="inner_product", mode="connectivity").fit(SITES).transform(ASKED)
    )
    assert graph.indices.tolist() == [0, 3]


# Absent rows


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("gone", [[0], [1, 2, 11], list(range(12))])
def test_a_deleted_point_is_nobodys_neighbour_and_has_none(metric, gone):
    given = np.random.default_rng(0).integers(1, 6, (12, 2))
    tree, left = ea.KDTree(given), np.delete(np.arange(12), gone)
    tree.delete(gone)
    distances, labels = ea.knn(given[left], given, 3, metric=metric)
    truth = distances, np.append(left, 12)[labels]
    for points in (tree, tree.points, pickle.loads(pickle.dumps(tree.points))[:], ea.KDTree(tree.points)):
        assert same(ea.knn(points, given, 3, metric=metric), truth)
        assert ea.audit(points, given, truth[1], metric=metric).ok
        assert ea.audit(points, given[gone[:1]], [gone[0]], metric=metric).kinds == {"skipped point": 1}
        own = ea.knn(points, k=3, metric=metric).indices
        assert (own[gone] == 12).all() and not np.isin(own, gone).any()
        assert ea.audit(points, None, own, metric=metric).ok


def test_balls_and_their_audits_pass_over_absent_rows():
    tree = ea.KDTree(SITES)
    tree.delete([0])
    for points in (tree, tree.points):
        starts, indices, _ = ea.within(points, None, [99, 9, 0, 11])
        assert (starts.tolist(), indices.tolist()) == ([0, 0, 1, 1, 2], [2, 1])
        assert ea.audit_radius(points, None, [99, 9, 0, 11], indices, starts=starts).ok
        report = ea.audit_radius(points, ASKED, 2, [[0], [3]])
        assert report.kinds == {"skipped point": 1} and "skipped point" in str(report)


def test_an_absent_query_has_no_neighbours():
    holder = ea.KDTree([[0, 10], *ASKED])
    holder.delete(0)
    queries, tree = holder.points, ea.KDTree(SITES)
    assert queries.absent.tolist() == [True, False, False] and queries[1:].absent.tolist() == [False, False]
    assert np.isnan(queries.astype(float)[0]).all() and np.isnan(np.asarray(queries)[0]).all()
    assert np.isnan(queries[0]).all() and np.isnan(queries[:, 0][0])
    for distances, indices in (tree.query(queries), ea.BBDTree(SITES, 0).query(queries), ea.knn(SITES, queries)):
        assert indices.ravel().tolist() == [4, *NEAREST] and distances.flat[0] == np.inf
    assert tree.query_ties(queries).tolist() == tree.query_ball_point(queries, [9, 2, 2]).tolist() == [[], [0], [3]]
    assert tree.query_ball_point(queries, 2, return_length=True).tolist() == [0, 1, 1]
    assert tree.squared_distances(queries, [0, *NEAREST]).tolist() == [np.inf, 2, 2]
    assert ea.within(tree, queries, [9, 2, 2]).starts.tolist() == [0, 0, 1, 2]
    assert tree.insert(queries).tolist() == [4, 5, 6] and np.flatnonzero(tree.deleted).tolist() == [4]
    assert tree.query(ASKED)[1].tolist() == [5, 6] and tree.insert([7, 7]) == 7
    with pytest.raises(ValueError, match="withheld or deleted"):
        NearestNeighbors().fit(queries)


# Pickling beside queries


class Intruder:
    """While it is pickled, it does what a query on another thread may do: it adds an attribute to its holder."""

    def __init__(self, holder):
        self.holder = holder

    def __reduce__(self):
        vars(self.holder)[f"cached_{len(vars(self.holder))}"] = 0
        return int, ()


def parts_that_cache(thing, seen):
    """Every object inside an index whose class may add an attribute to it later."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    is_ours = type(thing).__module__.startswith("exactann") and hasattr(thing, "__dict__")
    members = [member for kind in type(thing).__mro__ for member in vars(kind).values()]
    if is_ours and any(type(member).__name__ == "cached_property" for member in members):
        yield thing
    slots = [getattr(thing, name, None) for name in getattr(thing, "__slots__", ())]
    inside = [*vars(thing).values(), *slots] if is_ours else thing if isinstance(thing, list | tuple) else slots
    for part in list(inside):
        yield from parts_that_cache(part, seen)


@pytest.mark.parametrize("build", [ea.KDTree, *NEAR_INDEXES.values()], ids=["kdtree", *NEAR_INDEXES])
def test_an_index_pickles_while_a_query_fills_its_caches(build):
    index = build([["1/3", 10], [10, 0], [3, 4], [20, 1]])
    answer, parts = index.query(ASKED), list(parts_that_cache(index, set()))
    for part in parts:
        vars(part).update(intruder=Intruder(part), last=0)
    try:
        assert same(pickle.loads(pickle.dumps(index)).query(ASKED), answer)
    finally:
        for part in parts:
            for name in [name for name in vars(part) if name.startswith(("cached_", "intruder", "last"))]:
                del vars(part)[name]
