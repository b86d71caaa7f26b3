import math
from fractions import Fraction

import numpy as np

from exactann.files.spelling import spell_distances


def spelled(values):
    return [bytes(row[row != 0]).decode() for row in spell_distances(np.array(values, float))]


def test_a_distance_reads_back_and_is_never_spelled_too_small():
    rng = np.random.default_rng(0)
    edges = [math.nextafter(base**e, to) for base in (2.0, 10.0) for e in range(-20, 55) for to in (0, base**e, 1e99)]
    values = [*(10 ** rng.uniform(-7, 17, 3000)), *(10 ** rng.uniform(-323, 308, 300)), *edges, 5e-324, -0.1, -0.3]
    for value, text in zip(values, spelled(values), strict=True):
        assert float(text) == value
        assert Fraction(text) >= Fraction(value)


def test_short_distances_stay_short():
    expected = ["0.0", "5.0", "0.5", "1200.0", "0.3", "0.10000000000000001", "0.0009765625", "inf"]
    assert spelled([0, 5, 0.5, 1200, 0.3, 0.1, 2**-10, math.inf]) == expected
