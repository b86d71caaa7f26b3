"""Great-circle distance: exact keys, compiled steps, searches and what an audit forgives, against mpmath."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.arithmetic.bounds import gamma
from exactann.arithmetic.unsure import UNSURE
from exactann.cli.main import main
from exactann.metrics import sphere
from exactann.metrics.base import Precision
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.sphere import GREAT_CIRCLE, HAVERSINE
from exactann.points.pointset import Points
from exactann.testing import generate
from tests import brute
from tests.metrics.truth import RADIUS, Truth, assert_searches, mp
from tests.support.effort import in_rationals
from tests.support.enclosures import points_of
from tests.support.reals import may_be, real

TINY = mpq(1, 2**200)  # beside 1 + LOW, it is only in the error
LOW = mpq(1, 2**70)
PI_BELOW = mpq(int(mp.pi * 2**300), 2**300)
PI_ABOVE = PI_BELOW + mpq(1, 2**300)


def key_of(metric, site, query):
    return metric.exact_keys(points_of(site), points_of(query))[0]


def true_angle(metric, site, query):
    return Truth(metric.name).size(*brute.rows([site, query]))


def true_distance(metric, site, query):
    return true_angle(metric, site, query) * (real(RADIUS) if metric is GREAT_CIRCLE else 1)


def is_rounded_up(double, truth):
    return real(math.nextafter(double, -1)) < truth - 2.0**-300 <= real(double)


def compiled(metric, sites, query):
    """The compiled metric, and the floats of the sites and of the query."""
    with in_rationals():
        site_cloud = metric.cloud(points_of(*sites))
        query_cloud = metric.cloud(points_of(query), site_cloud)
    return metric.compiled(site_cloud, query_cloud), site_cloud.floats, query_cloud.floats


@pytest.mark.interpreted
def test_an_arc_is_enclosed_and_rounded_up():
    pairs = [((0.5, 1), (-0.25, 3)), ((1, 2), (1, 2 + 2.0**-50)), ((0, 0), (1, 0)), ((0, 0), (0, 180))]
    for metric, (site, query) in itertools.product((GREAT_CIRCLE, HAVERSINE), pairs):
        key, truth = key_of(metric, site, query), true_distance(metric, site, query)
        assert is_rounded_up(metric.reported(key), truth)
        for bits in (8, 9, 10, 11, 12, 128):
            low, high = map(real, metric.enclose(key, bits))
            assert low <= truth <= high
        assert high - low < 2.0**-30


@pytest.mark.interpreted
def test_an_arccosine_is_rounded_in_its_direction():
    for x in (mpq(n, 23) for n in range(-22, 23)):
        assert real(sphere._arccosine(x, 10, -1)) < mp.acos(real(x)) < real(sphere._arccosine(x, 10, 1))
    assert sphere._arccosine(mpq(3, 2), 10, 1) == 0
    assert 3.1 < sphere._arccosine(mpq(-3, 2), 10, -1) < PI_BELOW


@pytest.mark.interpreted
def test_only_one_place_is_at_no_distance():
    for site, query in (((10, 20), (10, 380)), ((90, 1), (90, 2))):
        assert GREAT_CIRCLE.enclose(key_of(GREAT_CIRCLE, site, query), 128) == (0, 0)
    low, high = HAVERSINE.enclose(key_of(HAVERSINE, (1, TINY), (1, 0)), 128)
    assert low == 0 < high


@pytest.mark.interpreted
def test_a_radius_is_compared_with_an_arc_exactly():
    key = key_of(HAVERSINE, (0, 1), (0, 3))
    assert HAVERSINE.radius_key(2 - TINY) < key == HAVERSINE.radius_key(mpq(2)) < HAVERSINE.radius_key(2 + TINY)
    assert HAVERSINE.enclose(HAVERSINE.radius_key(mpq(7, 3)), 128) == (mpq(7, 3), mpq(7, 3))


@pytest.mark.interpreted
def test_radii_keep_their_order_past_the_antipode():
    antipode = key_of(GREAT_CIRCLE, (10, 20), (-10, 200))
    short = [GREAT_CIRCLE.radius_key(mpq(RADIUS) * angle) for angle in (0, 3, PI_BELOW)]
    long = [GREAT_CIRCLE.radius_key(mpq(RADIUS) * angle) for angle in (PI_ABOVE, 4, 7)]
    assert all(a < b for a, b in itertools.pairwise([*short, antipode, *long]))


@pytest.mark.interpreted
def test_an_angle_is_compared_with_pi_exactly():
    for bits in (1, 126, 127, 254, 255, 300, 600, 1200, 2400, 4800):  # some are the very bounds that are tried
        with mp.workprec(5000):
            below = mpq(int(mp.pi * 2**bits), 2**bits)
        assert not sphere._exceeds_pi(below)
        assert sphere._exceeds_pi(below + mpq(1, 2**bits))


@pytest.mark.interpreted
def test_a_place_has_two_angles_and_is_not_beyond_a_pole():
    places = Points(np.array([[0, 500], [90, 0], [-90.5, 0]]))
    assert GREAT_CIRCLE.undefined(places).tolist() == [False, False, True]
    assert not HAVERSINE.undefined(places).any()
    for d in (1, 3):
        with pytest.raises(ValueError, match="latitude, longitude"):
            HAVERSINE.undefined(Points(np.zeros((1, d))))


@pytest.mark.interpreted
def test_queries_take_the_frame_of_the_sites():
    with in_rationals():
        sites = HAVERSINE.cloud(Points(np.array([[5, 0]]), mpq(1, 10)))
        queries = HAVERSINE.cloud(Points(np.array([[2, 0]])), sites)
    assert HAVERSINE.compiled(sites, queries).round_exactly(sites.floats, queries.floats, 0, 0) == 1.5


@pytest.mark.interpreted
def test_a_chord_is_measured_and_its_arc_rounded_up():
    query = (0.25, 1)
    sites = [(0.5, 1.5), (-1, 3), (0.25, 1 + LOW), (0.25 + LOW, 1), query]
    for metric in (GREAT_CIRCLE, HAVERSINE):
        chords, *floats = compiled(metric, sites, query)
        squares = [chords.measure((0, 0, 0), *floats, position, 0) for position in range(len(sites))]
        for square, site in zip(squares, sites, strict=True):
            assert may_be(square, (2 * mp.sin(true_angle(metric, site, query) / 2)) ** 2)
        assert squares[-1] == (0, 0, 0)
        for square, site in zip(squares[:2], sites, strict=False):
            assert is_rounded_up(float(chords.round_up(square)), true_distance(metric, site, query))


@pytest.mark.interpreted
def test_a_walk_reaches_as_far_as_is_proved_safe_for_the_unit_vectors():
    with in_rationals():
        cloud = HAVERSINE.cloud(points_of((1, 2)))
    assert HAVERSINE.compiled(cloud, cloud).pruning_threshold(1.0, 0.0) >= EUCLIDEAN.compiled(
        cloud, cloud
    ).pruning_threshold(1.0, 0.0)


def compared(metric, a, b, query):
    chords, *floats = compiled(metric, [a, b], query)
    return chords.compare_sites(*floats, 0, 0, 1)


@pytest.mark.interpreted
def test_mirrored_sites_tie():
    assert compared(GREAT_CIRCLE, (20, 3), (20, 7), (10, 5)) == 0
    assert compared(GREAT_CIRCLE, (20, 3), (-20, 7), (0, 5)) == 0
    assert compared(GREAT_CIRCLE, (20, 5), (0, 5), (10, 5)) == 0
    assert compared(GREAT_CIRCLE, (20, 3), (20, 100), (90, 5)) == 0
    assert compared(GREAT_CIRCLE, (-90, 3), (-88, 5), (-89, 5)) == 0
    assert compared(GREAT_CIRCLE, (20, 179), (20, -180), (10, 179.5)) == 0
    assert compared(GREAT_CIRCLE, (20, -3), (20, 719), (10, 358)) == 0
    assert compared(HAVERSINE, (1, 5.5), (-0.5, 4), (0, 5)) == 0


@pytest.mark.interpreted
def test_sites_that_differ_in_one_factor_are_ordered_by_it():
    for more in (1, LOW):
        for nearer, farther, query in (
            ((20, 5 - more), (0, 5 + more), (10, 5)),
            ((-20, 5 - more), (0, 5 + more), (-10, 5)),
            ((20, 3), (20, 7 + more), (10, 5)),
            ((20, 179), (20, more - 180), (10, 179.5)),
            ((90, 3), (88, 5 + more), (89, 5)),
        ):
            assert true_angle(GREAT_CIRCLE, nearer, query) < true_angle(GREAT_CIRCLE, farther, query)
            assert compared(GREAT_CIRCLE, nearer, farther, query) == -1
            assert compared(GREAT_CIRCLE, farther, nearer, query) == 1


@pytest.mark.interpreted
def test_other_sites_are_left_unsure():
    assert compared(GREAT_CIRCLE, (20, 2), (0, 7), (10, 5)) == UNSURE
    assert compared(GREAT_CIRCLE, (20, 3), (21, 3), (90, 5)) == UNSURE
    assert compared(HAVERSINE, (1, 179), (1, -180), (0.5, 179.5)) == UNSURE
    assert compared(HAVERSINE, (4, 1), (0, 1), (2, 0)) == UNSURE  # these cosines are negative
    assert compared(GREAT_CIRCLE, (20, 0), (20, -360 * mpq(2**52 + 1, 2)), (10, 0)) != 0  # half a turn is left
    for more in (1, LOW):
        assert compared(GREAT_CIRCLE, (20, 5), (-more, 5), (10, 5)) == UNSURE
        assert compared(GREAT_CIRCLE, (1 + more, 7), (2 + more, 6), (more, 5)) == UNSURE
        assert compared(GREAT_CIRCLE, (1, 7), (2 + more, 6), (0, 5)) == UNSURE
        assert compared(GREAT_CIRCLE, (1, 7), (2, 6 + more), (0, 5)) == UNSURE
    assert compared(GREAT_CIRCLE, (20, 3 - LOW), (20, 7 + LOW + TINY), (10, 5)) == UNSURE


@pytest.mark.interpreted
def test_a_query_is_a_pole_only_at_a_right_angle():
    for latitude in (89, 90 - LOW, 90 - LOW - TINY):
        assert compared(GREAT_CIRCLE, (20, 3), (20, 100), (latitude, 5)) in (-1, UNSURE)
    assert compared(HAVERSINE, (20, 3), (20, 100), (90, 5)) == UNSURE


@pytest.mark.interpreted
def test_a_very_short_chord_keeps_its_digits():
    step = 2.0**-46
    pairs = [((10 + step, 20), (10, 20)), ((10, 200), (10 - step, step * 4 - 160)), ((90, 0), (90 - step, 77))]
    pairs += [((90 - 2.0**-30, 10), (90 - 2.0**-31, 130)), ((1e-100, 0), (0, 3e-100))]
    for site, query in pairs:
        chords, *floats = compiled(GREAT_CIRCLE, [site], query)
        square = chords.measure((0, 0, 0), *floats, 0, 0)
        assert may_be(square, (2 * mp.sin(true_angle(GREAT_CIRCLE, site, query) / 2)) ** 2)
        assert square.error < 2.0**-62 * square.high


def rounded_exactly(metric, site, query):
    chords, *floats = compiled(metric, [site], query)
    return float(chords.round_exactly(*floats, 0, 0))


@pytest.mark.interpreted
def test_an_arc_along_a_meridian_or_the_equator_is_a_difference_of_angles():
    assert rounded_exactly(HAVERSINE, (1, 2), (-0.5, 2)) == 1.5
    assert rounded_exactly(HAVERSINE, (0, 2), (0, -0.5)) == 2.5
    assert rounded_exactly(HAVERSINE, (0, math.pi), (0, 0)) == math.pi


@pytest.mark.interpreted
def test_no_other_arc_is_taken_for_a_difference_of_angles():
    unseen = Fraction(1, 2**1200)  # its high part is 0
    pairs = [((1, 2), (1, 3)), ((0, 2), (1, 3)), ((0, 0), (0, 4)), ((unseen, 0), (0, 1)), ((1, unseen), (0, 0))]
    assert all(math.isnan(rounded_exactly(HAVERSINE, site, query)) for site, query in pairs)
    assert math.isnan(rounded_exactly(GREAT_CIRCLE, (1, 2), (-0.5, 2)))


FLOAT32 = Precision(mpq(1, 2**24), mpq(1, 2**150))
RADII = {GREAT_CIRCLE: float(RADIUS), HAVERSINE: 1.0}
RADIANS = {GREAT_CIRCLE: math.pi / 180, HAVERSINE: 1.0}


def forgiven(metric, sites, queries, values):
    error = metric.evaluation_error(2, FLOAT32)
    relative = float(gamma(error.roundings, FLOAT32.u))
    return relative * values + float(error.underflow) + error.shift + error.pair_shift(sites, queries, values)


def haversine_in_float32(metric, sites, queries):
    (a, x), (b, y) = (places.T * np.float32(RADIANS[metric]) for places in (sites, queries))
    haversine = np.sin((a - b) / 2) ** 2 + np.cos(a) * np.cos(b) * np.sin((x - y) / 2) ** 2
    return np.float32(2 * RADII[metric]) * np.arcsin(np.sqrt(np.clip(haversine, 0, 1)))


def hard_pairs():
    """In radians: anywhere, close together, nearly opposite, and so close to (0, 0) that squares underflow."""
    rng = np.random.default_rng(0)
    places = rng.uniform((-1.5, -3), (1.5, 3), (12, 2))
    nudges = rng.normal(size=places.shape) * np.geomspace(1e-7, 1e-2, len(places))[:, None]
    opposite = places * (-1, 1) + (0, math.pi)
    sites = np.vstack([places[::-1], places + nudges, opposite + nudges, places * 1e-23])
    return sites, np.vstack([places, places, places, 0 * places])


@pytest.mark.interpreted
def test_the_haversine_formula_in_float32_is_forgiven():
    for metric, radius in RADII.items():
        sites, queries = ((places / RADIANS[metric]).astype(np.float32) for places in hard_pairs())
        angles = map(Truth(metric.name).size, brute.rows(sites), brute.rows(queries))
        truth = radius * np.array(list(angles), float)
        errors = abs(haversine_in_float32(metric, sites, queries) - truth)
        assert (errors <= forgiven(metric, sites.astype(float), queries.astype(float), truth)).all()


@pytest.mark.interpreted
def test_no_more_and_no_less_is_forgiven_than_is_documented():
    """A verdict turns on this bound in both directions, so users are told what it is."""

    def γ(n):
        return n / (2**24 - n)

    for metric, radius in RADII.items():
        for latitude, angle in ((0, 0), (1, 1e-9), (0.5, 1), (0, 3), (0, math.pi)):
            site, query = np.array([[[latitude + angle, 0]], [[latitude, 0]]]) / RADIANS[metric]
            steepness = min(γ(32) * math.tan(angle / 2), 2 * math.sqrt(γ(32)))
            documented = γ(6) * angle + γ(4) * (2 * latitude + angle) + steepness + 4 * math.sqrt(2.0**-150)
            [found] = forgiven(metric, site, query, np.array([radius * angle]))
            assert math.isclose(found, radius * documented)


GLOBE = {"metric": "great_circle"}


@pytest.mark.parametrize("metric", ["great_circle", "haversine"])
@pytest.mark.parametrize("family", ["globe", "poles", "date_line", "antipodes", "graticule", "town"])
def test_hard_places(family, metric):
    assert_searches(*generate(family, 80, 2, m=6, metric=metric), k=9, metric=metric)


@pytest.mark.parametrize(
    "convert", [int, np.float32, lambda x: f"{x}.{abs(x) % 7}e-1", lambda x: Fraction(x, 7), lambda x: x * 1e-12]
)
def test_every_kind_of_number(convert):
    points = np.array([[convert(x) for x in row] for row in np.random.default_rng(0).integers(-6, 7, (70, 2)).tolist()])
    assert_searches(points[6:], points[:6], **GLOBE)


@pytest.mark.usefixtures("small_jobs")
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


def grid(latitudes, longitudes):
    return np.array(list(itertools.product(latitudes, longitudes)))


GRIDS = {
    "aligned": grid(np.arange(-90, 91, 5.0), np.arange(-180, 180, 5.0)),
    "centres": grid(np.arange(-88, 90, 4.0), np.arange(2, 360, 4.0)),
    "finer": grid(np.arange(-90, 91, 2.5), np.arange(0, 361, 2.5)),
    "rounded": grid(np.linspace(-90, 90, 109), np.arange(-180, 180, 5 / 3)),
}


@pytest.mark.parametrize("k", [1, 4])
@pytest.mark.parametrize(("source", "target"), [*itertools.product(["aligned", "centres"], ["finer", "rounded"])])
def test_one_grid_to_another_is_settled_in_compiled_code(source, target, k, monkeypatch):
    points, queries = GRIDS[source], GRIDS[target]
    monkeypatch.setattr("exactann.metrics.pairs.Pairs.exact_keys", None)
    distances, indices = ea.knn(points, queries, k, **GLOBE)
    latitudes, longitudes = queries.T
    is_special = np.isin(latitudes.round(), [-90, -88, 0, 5, 88, 90]) & (abs(longitudes % 180 - 90) > 84)
    rows = [*np.flatnonzero(is_special)[::2], *range(0, len(queries), 331)]
    truth, north, east = Truth(**GLOBE), *np.radians(points.T)
    for row in rows:
        a, b = np.radians(queries[row])
        cosines = np.sin(a) * np.sin(north) + np.cos(a) * np.cos(north) * np.cos(east - b)
        close = np.flatnonzero(cosines > np.sort(cosines)[-k] - 1e-9)
        [ranked] = truth.ranked(points[close], queries[row : row + 1])
        truth.assert_row(distances[row], indices[row], [(size, close[i]) for size, i in ranked[:k]])


def test_the_copies_of_a_pole_leave_themselves_out():
    points = grid([88.0, 90.0], np.arange(0, 360, 3.0))
    distances, indices = ea.knn(points, k=2, **GLOBE)
    assert indices[120:124].tolist() == [[121, 122], [120, 122], [120, 121], [120, 121]]
    assert not distances[120:].any()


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
