"""Audits under the p-norms, periodic boxes and the globe, against mpmath at 400 bits and against real libraries."""

import json
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import spatial

import exactann as ea
from exactann.cli.main import main
from tests.oracle.test_knn import spoiled

mp = mpmath.mp.clone()
mp.prec = 400
TIE = mp.mpf(2) ** -150  # far above mpmath's error, even at an antipode, and far below any gap between these inputs
EARTH = Fraction(63_710_088, 10)

METRICS = {
    "manhattan": {"metric": "manhattan"},
    "chebyshev": {"metric": "chebyshev"},
    "cubes": {"metric": "minkowski", "p": 3},
    "p = 3/2": {"metric": "minkowski", "p": 1.5},
    "box": {"boxsize": 0.7},
    "p = 3/2 in a slab": {"metric": "minkowski", "p": 1.5, "boxsize": [0, 0.7]},
    "great_circle": {"metric": "great_circle"},
    "haversine": {"metric": "haversine"},
}
every_metric = pytest.mark.parametrize("terms", METRICS.values(), ids=METRICS)


def real(x):
    return mp.mpf(Fraction(x).numerator) / Fraction(x).denominator


def distance(a, b, metric="euclidean", p=2, boxsize=0):
    if metric in ("great_circle", "haversine"):
        unit, radius = (mp.pi / 180, real(EARTH)) if metric == "great_circle" else (1, 1)
        lat_a, lon_a, lat_b, lon_b = (real(x) * unit for x in (*a, *b))
        half = mp.sin((lat_a - lat_b) / 2) ** 2 + mp.cos(lat_a) * mp.cos(lat_b) * mp.sin((lon_a - lon_b) / 2) ** 2
        return 2 * radius * mp.asin(mp.sqrt(min(abs(half), 1)))
    sides = map(Fraction, np.broadcast_to(boxsize, len(a)).tolist())
    gaps = [abs(Fraction(x) - Fraction(y)) for x, y in zip(a, b, strict=True)]
    gaps = [real(min(gap % side, -gap % side) if side else gap) for gap, side in zip(gaps, sides, strict=True)]
    p = {"manhattan": 1, "chebyshev": mp.inf}.get(metric, p)
    return max(gaps) if p == mp.inf else mp.fsum(gap ** real(p) for gap in gaps) ** (1 / real(p))


def grid(terms, rng, count):
    """Full of ties and near-ties. On the globe it has the poles, the date line and antipodes."""
    if terms.get("metric") == "great_circle":
        return rng.integers([-3, -6], [4, 7], (count, 2)) * 30.0
    return rng.integers(-6, 7, (count, 2)) * 0.1


def case(terms):
    rng = np.random.default_rng(0)
    points, queries = grid(terms, rng, 40), grid(terms, rng, 12)
    return points, queries, [[distance(p, q, **terms) for p in points.tolist()] for q in queries.tolist()], rng


@every_metric
@pytest.mark.parametrize("eps", [0, 1])
def test_ranks_agree_with_brute_force(terms, eps):
    points, queries, values, rng = case(terms)
    answer = spoiled([sorted(range(len(row)), key=row.__getitem__) for row in values], 5, rng)
    wrong = [
        (query, rank)
        for query, row in enumerate(answer.tolist())
        for rank, i in enumerate(row)
        if i in row[:rank] or values[query][i] > (1 + eps) * sorted(values[query])[rank] + TIE
    ]
    report = ea.audit(points, queries, answer, eps=eps, **terms)
    assert [(fault.query, fault.rank) for fault in report.faults] == wrong != []
    for fault in report.faults:
        far, near = values[fault.query][fault.returned], sorted(values[fault.query])[fault.rank]
        assert np.nextafter(fault.returned_distance, -1) - TIE < far <= fault.returned_distance + TIE
        if fault.ratio is not None:
            assert fault.excess == (pytest.approx(float(far / near - 1), rel=1e-12, abs=0) if near > TIE else np.inf)
    assert json.loads(report.to_json())["metric"] == terms.get("metric", "euclidean")
    assert report.to_html().count("<h3>Query") == min(9, report.faulty_queries)


@every_metric
@pytest.mark.parametrize("closed", [True, False])
def test_balls_agree_with_brute_force(terms, closed):
    points, queries, values, rng = case(terms)
    radii = [float(sorted(row)[6]) if sorted(row)[6] > TIE else 0.0 for row in values]
    results = [rng.permutation(len(points))[:20] for _ in queries]
    wrong = {
        (query, i)
        for query, row in enumerate(values)
        for i, value in enumerate(row)
        if (value - radii[query] < (TIE if closed else -TIE)) != (i in results[query])
    }
    report = ea.audit_radius(points, queries, radii, results, closed=closed, **terms)
    assert {(fault.query, fault.better if fault.rank is None else fault.returned) for fault in report.faults} == wrong
    assert report.to_html().count("<h3>Query") == 9
    assert ea.audit_radius(points, queries, np.inf, [range(len(points))] * len(queries), closed=closed, **terms).ok


@pytest.mark.parametrize(
    ("terms", "points"),
    [
        (METRICS["manhattan"], [[1, 2], [2, 4]]),
        (METRICS["cubes"], [[1, 2], [2, 4]]),
        (METRICS["p = 3/2"], [[1, 2], [2, 4]]),
        ({"boxsize": 10}, [[9, 1], [2, 8]]),
        (METRICS["great_circle"], [[0, 7], [14, 0]]),
        (METRICS["haversine"], [[0, 0.25], [0.5, 0]]),
    ],
)
def test_eps_is_exact_at_its_boundary_though_the_distances_are_irrational(terms, points):
    assert ea.audit(points, [[0, 0]], [1], eps=1, **terms).ok
    assert not ea.audit(points, [[0, 0]], [1], eps=1 - Fraction(1, 10**400), **terms).ok
    assert ea.audit(points, [[0, 0]], [1], **terms).worst_ratio == pytest.approx(2, rel=2**-51)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, np.inf])
@pytest.mark.parametrize(("scale", "periodic"), [(1, False), (1, True), (2.0**40, False)])
def test_a_tolerance_forgives_scipy_its_rounding_and_no_more(p, scale, periodic):
    points = np.mgrid[:12, :12].reshape(2, -1).T * 0.1 * scale
    terms = {"metric": "minkowski", "p": p, "boxsize": 1.2 if periodic else None}
    queries = points + 0.05 * scale
    distances, indices = spatial.KDTree(points, boxsize=terms["boxsize"]).query(queries, 9, p=p)
    assert set(ea.audit(points, queries, indices, distances=distances, **terms).sizes) <= {"float64 last bit"}
    assert ea.audit(points, queries, indices, distances=distances, tolerance="float64", **terms).ok
    report = ea.audit(points, queries, indices, distances=distances * (1 + 1e-12), tolerance="float64", **terms)
    assert report.kinds == {"wrong distance": indices.size}
    assert "gross" in ea.audit(points, queries, indices[:, ::-1], tolerance="float32", **terms).sizes


def test_a_tolerance_forgives_scikit_learns_haversine():
    neighbors = pytest.importorskip("sklearn.neighbors")
    points = np.radians(np.mgrid[-90:91:30, -180:180:45].reshape(2, -1).T)
    distances, indices = neighbors.BallTree(points, metric="haversine").query(points, len(points))
    terms = {"metric": "haversine", "distances": distances}
    assert set(ea.audit(points, points, indices, **terms).sizes) == {"float64 last bit"}
    assert ea.audit(points, points, indices, tolerance="float64", **terms).ok
    assert not ea.audit(points, points, indices, metric="haversine", tolerance="float64", distances=distances * 1.00001)


@pytest.mark.parametrize(
    ("header", "options", "radius"), [("lat,lon", [], "300km"), ("x,y", ["-p", "1.5", "--boxsize", "360"], "3")]
)
def test_the_command(header, options, radius, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text(f"{header}\n0,179\n0,-179\n0,175\n")
    Path("nearest.txt").write_text("1\n0\n0\n")
    Path("balls.txt").write_text("1\n0\n-1\n")
    assert main(["audit", "p.csv", "nearest.txt", *options]) == 0
    assert main(["audit", "p.csv", "balls.txt", "-r", radius, *options]) == 0
    assert main(["audit", "p.csv", "nearest.txt", "--metric", "euclidean"]) == 1


def test_a_metric_without_balls_is_refused():
    with pytest.raises(ValueError, match="no radius search under the inner_product metric"):
        ea.audit_radius([[1]], [[1]], 1, [[0]], metric="inner_product")
