import math
import random
from fractions import Fraction

import pytest
from gmpy2 import mpq

from exactann.chan.voronoi import Diagram

SHAPES = {
    "scatter": lambda rng: (rng.randint(-30, 30), rng.randint(-30, 30)),
    "grid": lambda rng: (rng.randint(-3, 3), rng.randint(-3, 3)),
    "row": lambda rng: (rng.randint(-30, 30), 2),
    "column": lambda rng: (2, rng.randint(-30, 30)),
    "slope": lambda rng: (t := rng.randint(-15, 15), -2 * t),
    "cross": lambda rng: rng.choice([(rng.randint(-30, 30), 0), (0, rng.randint(-30, 30))]),
    "circle": lambda rng: (mpq(1 - (t := mpq(rng.randint(-20, 20), 7)) ** 2, 1 + t * t), 2 * t / (1 + t * t)),
}


@pytest.mark.parametrize("weight", [1, 13])
@pytest.mark.parametrize("shape", SHAPES)
def test_location_finds_a_nearest_site_in_logarithmic_steps(shape, weight):
    rng = random.Random(shape)
    for n in (1, 2, 3, 4, 5, 6, 7, 9, 20, 70):
        sites = [SHAPES[shape](rng) for _ in range(n)]
        diagram = Diagram({site: i for i, site in enumerate(sites)}, weight)
        walls = [x for x in diagram._walls if x > -math.inf]
        queries = [(0, 0), *((mpq(rng.randint(-70, 70), 2), mpq(rng.randint(-70, 70), 2)) for _ in range(30))]
        queries += [(mpq(rng.randint(-8, 8), 2), mpq(rng.randint(-8, 8), 2)) for _ in range(20)]
        queries += [(x, rng.randint(-9, 9)) for x in walls[:20]] + [(x * 10**6, y * 10**6) for x, y in queries[:10]]
        for x, y in queries:
            squares = [Fraction((x - a) ** 2 + weight * (y - b) ** 2) for a, b in sites]
            label, steps = diagram.locate(x, y)
            assert squares[label] == min(squares)
            assert steps <= 2 * math.log2(n) + 3
