"""Does the greedy walk find every stored point, and how much nearer does each move get? Exact, in any dimension."""

from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.covering import MARGIN, Covering, Rule, Tile

GREEDY = Rule(eps=None, step=mpq(0))


class Reach(NamedTuple):
    stuck: np.ndarray
    """For each site, the number of points elsewhere to which nothing on its list is strictly nearer."""
    reachability: float
    """Just under the largest a for which each site s and point b elsewhere have a t with a·|t−b| ≤ |s−b|."""
    lost: tuple[int, int] | None
    """A site, and a point for which it is stuck."""


def reach(covering: Covering) -> Reach:
    worst = 0.0  # the greatest |t−b|/|s−b| so far, with the best t for each pair

    def read(tile: Tile) -> tuple[Tile, np.ndarray, float]:
        nonlocal worst
        cover, own = covering.cover(tile, GREEDY), tile.own
        with np.errstate(all="ignore"):
            ratio = np.fmax.reduce(cover.costs / own, axis=None, initial=0.0, where=own > 0)
        worst = max(worst, ratio)  # if threads race here, a later tile only skips less
        return tile._replace(table=np.empty(0), rows=np.empty(0)), cover.is_open, ratio

    stuck, ratios, lost = np.zeros(len(covering.everyone), np.intp), [0.0], None
    for tile, is_open, ratio in covering.sweep(read, covering.everyone, "walking", lambda: min(worst / MARGIN, 1.0)):
        stuck[tile.sites] += is_open.sum(axis=1)
        ratios.append(ratio)
        if lost is None and is_open.any():
            i, j = np.argwhere(is_open)[0]
            lost = int(tile.sites[i]), int(tile.rivals[j])
    with np.errstate(divide="ignore", over="ignore"):
        return Reach(stuck, float(1 / (np.max(ratios) * MARGIN)), lost)  # lemma: margin_orders_sums
