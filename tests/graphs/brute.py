"""Graphs that are full of ties and copies, and what `Fraction`s say of them."""

import math
import random
from fractions import Fraction

from tests.brute import rows, squared

KINDS = {
    "lattice": lambda r: r.randint(-2, 2),
    "tenths": lambda r: r.randint(-3, 3) / 10,
    "doubles": lambda r: r.random(),
    "fractions": lambda r: Fraction(r.randint(-3, 3), r.choice([1, 3, 7])) + Fraction(r.randint(0, 1), 10**25),
    "far-apart": lambda r: r.randint(-2, 2) * r.choice([1e-130, 1.0, 1e130]),
    "offset": lambda r: 10**20 + r.randint(-2, 2),
}


def graph(kind, n, d, seed, density=0.4):
    r = random.Random(f"{kind} {n} {d} {seed}")
    points = [[KINDS[kind](r) for _ in range(d)] for _ in range(n - 2)]
    points += r.choices(points, k=2)
    return points, [r.choices(range(n), k=r.randint(0, int(2 * density * n))) for _ in range(n)]


def squares(points):
    exact = rows(points)
    return [[squared(p, q) for q in exact] for p in exact]


def stuck(table, lists, step=0):
    factor = (1 + Fraction(step)) ** 2
    return [
        sum(own > 0 and not any(factor * table[t][b] < own for t in members) for b, own in enumerate(table[s]))
        for s, members in enumerate(lists)
    ]


def squared_reachability(table, lists):
    def best(s, b):
        gaps = [table[t][b] for t in lists[s] if table[s][t]]
        return 0 if not gaps else table[s][b] / min(gaps) if min(gaps) else math.inf

    return min((best(s, b) for s in range(len(lists)) for b in range(len(lists)) if table[s][b]), default=math.inf)
