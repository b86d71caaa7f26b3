"""Great-circle distance against mpmath."""

import math
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.testing import generate
from tests.metrics.truth import RADIUS, Truth, assert_searches, mp

GLOBE = {"metric": "great_circle"}


@pytest.mark.parametrize("metric", ["great_circle", "haversine"])
@pytest.mark.parametrize("family", ["globe", "poles", "date_line", "antipodes", "graticule", "town"])
def test_hard_places(family, metric):
    assert_searches(*generate(family, 80, 2, m=6, metric=metric), k=9, metric=metric)


@pytest.mark.parametrize(
    "spell", [int, np.float32, lambda x: f"{x}.{abs(x) % 7}e-1", lambda x: Fraction(x, 7), lambda x: x * 1e-12]
)
def test_every_kind_of_number(spell):
    points = np.array([[spell(x) for x in row] for row in np.random.default_rng(0).integers(-6, 7, (70, 2)).tolist()])
    assert_searches(points[6:], points[:6], **GLOBE)


def test_a_whole_graticule_in_order():
    """It has ties that no symmetry of the axes explains: (45, 45) is 60° from the origin, as (0, 60) is."""
    points = np.array([[lat, lon] for lat in range(-90, 91, 15) for lon in range(-180, 181, 15)])
    assert_searches(points, np.array([[0, 0], [90, 5], [30, 180], [-45, 15]]), k=len(points), **GLOBE)


def test_angles_of_any_size():
    assert_searches(np.array([[1, 1e300], [2, 720.5], [-3, -1e17], [0, 0.5]]), np.array([[1, 0.5]]), k=4, **GLOBE)
    assert_searches(np.array([[7, 1e22], [-2, 9], [1e15, 0]]), np.array([[4, 0.5]]), k=3, metric="haversine")


def test_the_least_distances():
    distances, indices = ea.knn([[2e-300, 0], [0, 1e-300], [0, 360], [5e-324, 0]], [[0, 0]], 4, metric="haversine")
    assert indices.tolist() == [[3, 1, 0, 2]] and distances[0, :3].tolist() == [5e-324, 1e-300, 2e-300]


def test_radii_about_a_half_circle():
    half = int(mp.pi * RADIUS.numerator / RADIUS.denominator * 10**40)
    radii = [0, Fraction(half, 10**40), Fraction(half + 1, 10**40), 3e7, 1e300, math.inf]
    balls = ea.within([[10, 20], [-10, -160], [10, 380]], [[10, 20]] * len(radii), radii, **GLOBE)
    assert np.diff(balls.starts).tolist() == [2, 2, 3, 3, 3, 3]


@pytest.mark.parametrize(("metric", "step"), [("great_circle", 0.5), ("haversine", 1 / 64)])
def test_a_graticule_is_settled_in_compiled_code(metric, step, monkeypatch):
    points = (np.indices((20, 20)).reshape(2, -1).T + 30) * step
    monkeypatch.setattr("exactann.metrics.pairs.Pairs.exact_keys", None)
    distances, indices = ea.knn(points, points, 9, metric=metric)
    truth = Truth(metric)
    truth.assert_row(distances[210], indices[210], truth.ranked(points, points[210:211])[0][:9])


@pytest.mark.parametrize("search", [ea.knn, ea.within])
@pytest.mark.parametrize(
    ("points", "queries", "message"),
    [
        ([[0, 0], [math.nextafter(90, 91), 0]], None, "points, row 1: a latitude"),
        ([[0, 0]], [["-90.0000000000000000000000001", "0"]], "queries, row 0: a latitude"),
        ([[0, 0, 0]], None, "rows of .latitude, longitude.; got 3"),
        ([[0, 0]], [[0, 0, 0]], "2 coordinates"),
    ],
)
def test_what_is_not_on_the_globe_is_refused(search, points, queries, message):
    with pytest.raises(ValueError, match=message):
        search(points, queries, **GLOBE)


def test_airports_within_50km(data, tmp_path):
    assert main(["radius", str(data / "airports.csv"), "-r", "50km", "-o", str(tmp_path / "near.npz")]) == 0
    found, airports = np.load(tmp_path / "near.npz"), ea.read_points(data / "airports.csv")
    rounded, truth = airports.astype(float), Truth(**GLOBE)
    for row in range(0, len(airports), 700):
        close = np.flatnonzero((abs(rounded[:, 0] - rounded[row, 0]) < 0.5) & (np.arange(len(rounded)) != row))
        [ranked] = truth.ranked(np.asarray(airports[close]), [airports[row]])
        run = slice(*found["starts"][row : row + 2])
        inside = [(size, close[i]) for size, i in ranked if truth.is_within(size, 50_000)]
        truth.assert_row(found["distances"][run], found["indices"][run], inside)
