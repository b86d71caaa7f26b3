"""What an audit forgives on the globe: all that the haversine formula gets wrong, and only what is documented."""

import math

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.bounds import gamma
from exactann.metrics.base import Precision
from exactann.metrics.sphere import GREAT_CIRCLE, HAVERSINE
from tests import brute
from tests.metrics.truth import RADIUS, Truth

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
