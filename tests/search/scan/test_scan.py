import _thread
import threading
import time
import tracemalloc
from fractions import Fraction

import numba
import numpy as np
import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.files.answers import read_answers
from exactann.metrics.pairs import Pairs
from exactann.metrics.registry import metric_named
from exactann.points.convert import as_points
from exactann.runtime.gemm16 import GROUP, TILE, score_by_products
from exactann.search import dispatch
from exactann.search.scan import scan, sites
from exactann.search.scan.grids import SQUARE_MARGIN, Quantizer
from tests import brute
from tests.search.truth import FAMILIES, GAP_NORMS, assert_answer, sample
from tests.search.truth import METRICS as PRODUCT_METRICS

METRICS = (*PRODUCT_METRICS, *GAP_NORMS)


@pytest.fixture
def scanning(monkeypatch):
    monkeypatch.setattr(dispatch, "suits_tree", lambda *_, **__: False)


@pytest.fixture
def cramped(scanning, monkeypatch):
    """Blocks, batches and rooms so small that a few points cross every boundary."""
    for name, size in {"_BATCH_NEIGHBOURS": 14, "_LEAST_ROOM": 1, "_LEAST_PIECE": 1, "_FEW_PAIRS": 0}.items():
        monkeypatch.setattr(scan, name, size)
    monkeypatch.setattr(sites, "_BLOCK_VALUES", 1)
    monkeypatch.setattr(sites, "_VALUES_AT_ONCE", 30)


@pytest.fixture
def exact_work(monkeypatch):
    """The sizes of all sets of pairs that are ranked exactly."""
    sizes, pairs = [], sites.QuantizedSites.pairs
    monkeypatch.setattr(sites.QuantizedSites, "pairs", lambda *args: sizes.append(len(args[-1])) or pairs(*args))
    return sizes


def assert_same(a, b):
    assert (a[0].tobytes(), a[1].tolist()) == (b[0].tobytes(), b[1].tolist())


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_scan_agrees_with_fractions(cramped, metric, family):
    points, queries = sample(family, 140, 7, 3)
    assert_answer(ea.knn(points, queries, 2, metric=metric, workers=2), points, queries, 2, metric)
    assert_answer(ea.knn(points, queries[1:3], 3, metric=metric), points, queries[1:3], 3, metric)  # with no scores


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("searched", "asked"),
    [
        ("uint8", "float32"),
        ("int8 ties", "decimals"),
        ("decimals", "tenths"),
        ("float32", "huge"),
        ("huge", "subnormal"),
        ("tiny", "largest"),
        ("int64", "float64"),
        ("float64", "beyond doubles"),
    ],
)
def test_points_and_queries_of_different_kinds(scanning, metric, searched, asked):
    points, queries = sample(searched, 70, 3, 3)[0], sample(asked, 5, 4, 3)[1]
    assert_answer(ea.knn(points, queries, 1, metric=metric), points, queries, 1, metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 11, 12, 15])
def test_without_queries_and_past_the_last_point(cramped, metric, k):
    points = sample("duplicates", 12, 2, 4)[0]
    assert_answer(ea.knn(points, k=k, metric=metric), points, None, k, metric)
    assert_answer(ea.knn(points, points[:2], k, metric=metric), points, points[:2], k, metric)
    assert_answer(ea.knn(points[:0], points[:2], k, metric=metric), points[:0], points[:2], k, metric)
    assert_answer(ea.knn(points, points[:0], k, metric=metric), points, points[:0], k, metric)


@pytest.mark.parametrize("family", ["float32", "int8 ties", "tenths", "last bits", "clusters", "duplicates", "sparse"])
@pytest.mark.parametrize("d", [1, 33, 70])
@pytest.mark.parametrize("p", [2, 1, np.inf])
def test_the_scan_agrees_with_the_tree(scanning, monkeypatch, family, d, p):
    monkeypatch.setattr(dispatch, "_FEW_AXES_ONCE_BUILT", d)
    monkeypatch.setattr(scan, "_LEAST_PIECE", 1)
    monkeypatch.setattr(sites, "_BLOCK_SITES", 512)
    points, queries = sample(family, 3001, 131, d)
    tree = ea.KDTree(points, p=p)
    expected = tree.query(queries, 20)
    radii = expected[0][:, 9]
    balls = ea.within(tree, queries, radii)
    for searched, workers in ((points, 1), (np.asfortranarray(points), 3), (ea.FlatIndex(points, p=p), 2)):
        assert_same(ea.knn(searched, queries, 20, p=p, workers=workers), expected)
        assert all(map(np.array_equal, ea.within(searched, queries, radii, p=p, workers=workers), balls))


@pytest.mark.parametrize("metric", ["cosine", "inner_product"])
@pytest.mark.parametrize("family", ["float32", "int8 ties", "tenths", "sparse", "parallel"])
def test_the_filters_drop_no_winner(metric, family):
    points, queries = sample(family, 700, 66, 37)
    rows, indices = np.divmod(np.arange(66 * 700), 700)
    every = Pairs.of(metric_named(metric), as_points(points), as_points(queries), rows, indices).nearest(5)
    assert_same(ea.knn(points, queries, 5, metric=metric), (every.distances(), every.site_labels.reshape(66, 5)))


@numba.njit
def scores_of(tiles, words, bias):
    """A row for each site, and a column for each of GROUP queries."""
    scores = np.empty((len(tiles), GROUP, TILE), np.float32)
    for tile in range(len(tiles)):
        score_by_products(tiles[tile], words, bias, np.zeros(GROUP, np.float32), GROUP, scores[tile])
    return scores.transpose(0, 2, 1).copy().reshape(-1, GROUP)


def assert_bracketed(points, queries, run=lambda call: call()):
    with np.errstate(all="ignore"):
        quantizer = Quantizer.fit(as_points(points), metric_named("euclidean"))
        _, _, radii, tiles, *_ = quantizer.sites(as_points(points), np.arange(len(points)))
        _, words, square_margins, cross_margins, _ = quantizer.queries(as_points(queries), np.zeros(len(queries)))
    scores_of(tiles, words, 0)  # compile in the standard mode
    scores = run(lambda: scores_of(tiles, words, quantizer.grid.bias))
    unit, zoom = brute.exact(quantizer.frame.unit), Fraction(quantizer.grid.scale)
    centre, used = [unit * x for x in brute.rows(quantizer.grid.centre)[0]], []
    assert np.isfinite(radii).sum() >= len(points) / 2
    for i in np.flatnonzero(np.isfinite(radii)):
        for j, q in enumerate(brute.rows(queries)):
            on_square, on_radius, r = map(Fraction, (square_margins[j], cross_margins[j], radii[i]))
            key = (brute.squared(brute.rows(points[[i]])[0], q) - brute.squared(centre, q)) * (zoom / unit) ** 2
            key *= on_square / 2 / Fraction(SQUARE_MARGIN)
            used.append((key - Fraction(float(scores[i, j]))) / (r * (r * on_square + on_radius)))
    assert min(used) >= 0 and max(used) <= 1
    return used


@pytest.mark.parametrize("flushing", [False, True])
@pytest.mark.parametrize("family", ["float64", "clusters", "last bits", "spread values", "subnormal", "outliers"])
def test_a_score_and_its_margin_hold_the_key(family, flushing, request):
    assert_bracketed(*sample(family, 40, 5, 9), *[request.getfixturevalue("in_mode")] if flushing else [])


def test_the_margin_holds_when_every_axis_rounds_the_same_way():
    """In 4-D, a diagonal has entries of STEPS/2, which is half a step from the grid."""
    diagonal = np.outer([0, 0, 0, 1, -1, 3, -3], np.ones(4))
    used = assert_bracketed(diagonal, diagonal[3:])
    assert min(used) < 0.05 and max(used) > 0.95


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("family", ["duplicates", "parallel", "sparse", "int8 ties", "clusters", "outliers"])
def test_exact_work_stays_near_the_size_of_the_answer(scanning, exact_work, metric, family):
    points, queries = sample(family, 20_000, 30, 12)
    if metric in GAP_NORMS:  # neither filter tells the sites apart from so far away
        queries = np.where(abs(queries) > 1e20, 1, queries)
    ea.knn(points, queries, 5, metric=metric, workers=1)
    assert 30 * 5 <= sum(exact_work) < 30 * 50


def test_a_mass_of_copies_is_not_multiplied_out(scanning, monkeypatch):
    sizes, sift = [], scan._Sweep.sift
    monkeypatch.setattr(scan._Sweep, "sift", lambda *args: sizes.append(len(args[-1])) or sift(*args))
    indices = ea.knn(np.full((5000, 30), 0.1), k=2, workers=1)[1]
    assert indices.tolist() == [[1, 2], [0, 2]] + [[0, 1]] * 4998
    assert sum(sizes) < 10


def test_a_mapped_base_is_streamed(tmp_path):
    rng = np.random.default_rng(0)
    stored = np.memmap(tmp_path / "base", np.uint8, "w+", shape=(400_000, 132))
    stored[:] = rng.integers(0, 256, stored.shape, np.uint8)
    base = np.memmap(tmp_path / "base", np.uint8, "r", shape=stored.shape)[:, 4:]
    ea.knn(base[:500], base[:5], metric="cosine")
    tracemalloc.start()
    try:
        answers = [ea.knn(base, base[::40_000], 3, metric=metric, workers=1) for metric in ("euclidean", "cosine")]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < base.size / 4
    assert all(indices[:, 0].tolist() == list(range(0, 400_000, 40_000)) for _, indices in answers)


def test_the_choice_between_tree_and_scan():
    assert dispatch.suits_tree(10**6, 10**6, 3, 10) and dispatch.suits_tree(20, 1, 2, 1)
    assert dispatch.suits_tree(10**6, 10**6, 8, 10)
    assert not dispatch.suits_tree(10**5, 1000, 16, 10)
    assert not dispatch.suits_tree(10**12, 10**6, 3, 1)


@pytest.mark.parametrize("metric", METRICS)
def test_a_flushing_process_gets_the_same_answer(scanning, in_mode, metric):
    points, queries = sample("subnormal float32", 100, 5, 4)
    assert_answer(in_mode(lambda: ea.knn(points, queries, 3, metric=metric)), points, queries, 3, metric)


def test_one_worker_is_one_thread(monkeypatch):
    threads, sift = set(), scan.sift
    monkeypatch.setattr(scan, "sift", lambda *args: threads.add(threading.get_ident()) or sift(*args))
    ea.knn(*sample("float32", 20_000, 1000, 32), workers=1)
    assert threads == {threading.get_ident()}


def test_ctrl_c_stops_the_scan(monkeypatch):
    calls, sift = [], scan.sift

    def interrupting(*args):
        calls.append(None)
        if len(calls) == 10:
            _thread.interrupt_main()
        time.sleep(0.01)
        return sift(*args)

    monkeypatch.setattr(scan, "sift", interrupting)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        ea.knn(np.broadcast_to(np.arange(10**6)[:, None], (10**6, 64)), np.ones((9, 64)), workers=2)
    assert len(calls) < 100 and threading.active_count() == threads


def test_a_zero_vector_is_named_by_file_and_row(tmp_path, capsys):
    good, bad = str(tmp_path / "good.npy"), str(tmp_path / "bad.npy")
    np.save(good, np.eye(3))
    np.save(bad, np.diag([1.0, 1.0, 0.0]))
    for files in ([good, bad], [bad, good], [bad]):
        assert main(["knn", *files, "--metric", "cosine"]) == 2
        assert capsys.readouterr().err.endswith(f"{bad}, row 2: a zero vector has no cosine\n")


def test_the_published_truth_differs_only_in_the_order_of_ties(data):
    points, queries = (ea.read_points(data / f"bigann10k_{part}.u8bin") for part in ("base", "query"))
    theirs = read_answers(data / "bigann10k_groundtruth.ibin")[0]
    squares = ((points[theirs].astype(int) - queries[:, None]) ** 2).sum(axis=2)
    ours = ea.knn(points, queries, 100)[1]
    assert (
        ours.tolist() == np.take_along_axis(theirs, np.lexsort((theirs, squares)), axis=1).tolist() != theirs.tolist()
    )


def test_a_zero_query_measures_no_site_but_the_first_few(exact_work, monkeypatch):
    found, sift = [], scan.sift
    monkeypatch.setattr(scan, "sift", lambda *args: found.append(sift(*args)) or found[-1])
    points = np.random.default_rng(0).normal(size=(5000, 8))
    products, indices = ea.knn(points, np.zeros((70, 8)), 3, metric="inner_product")
    assert indices.tolist() == [[0, 1, 2]] * 70 and not products.any()
    assert sum(count for _, count in found) == 0 and sum(exact_work) == 3 * 70


@pytest.mark.parametrize("nodata", [-3.4e38, 1.79e308])
def test_products_with_one_coordinate_of_nodata_need_no_rationals(nodata, monkeypatch):
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(300, 5)), 2 * rng.normal(size=(12, 5))
    points[::5, 2] = nodata
    monkeypatch.setattr("exactann.metrics.pairs.Pairs._exact_keys", None)
    assert_answer(ea.knn(points, queries, 300, metric="inner_product"), points, queries, 300, "inner_product")
