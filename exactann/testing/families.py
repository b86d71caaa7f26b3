"""Inputs of the kinds that break neighbour searches. Each is a function of its seed, and needs NumPy alone.

A family aims at ties and rounding but vouches for no answer: the oracle judges the values as they came out.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.numbers import non_negative, positive_integer

DIMENSIONS = (1, 2, 3, 4, 8)


class PointSet(NamedTuple):
    points: np.ndarray  # (n, d)
    queries: np.ndarray  # (m, d), of the same type


class Dice:
    """Random draws of n points and m queries in d dimensions, as one (n + m, d) array with the queries last."""

    def __init__(self, seed: Any, n: int, m: int, d: int, dtype: np.dtype) -> None:
        self.rng, self.n, self.m, self.d, self.dtype = np.random.default_rng(seed), n, m, d, dtype
        self.shape, self.whole = (n + m, d), dtype.kind != "f"
        self.bits = np.iinfo(dtype).max.bit_length() if self.whole else np.finfo(dtype).nmant + 1

    def pick(self, *options: Any) -> Any:
        return options[self.rng.integers(len(options))]

    def integers(self, bound: int, *shape: int) -> np.ndarray:
        """From −bound to bound."""
        return self.rng.integers(-bound, bound, shape or self.shape, endpoint=True)

    def stepped(self, integers: np.ndarray) -> np.ndarray:
        """Times a step that keeps ties exact, or one that leaves them to the last bit."""
        return integers if self.whole else integers * self.pick(1.0, 2.0**-20, 0.1, 0.1, 1 / 3, 1e-5)

    def cast(self, values: np.ndarray) -> np.ndarray:
        if not self.whole:
            return values.astype(self.dtype)
        limits = np.iinfo(self.dtype)
        values = values.astype(object)
        return np.clip(values - min(0, values.min() - limits.min), limits.min, limits.max).astype(self.dtype)


def uniform(dice: Dice) -> np.ndarray:
    """Nothing degenerate, at a large or a small scale."""
    if dice.whole:
        return dice.integers(2 ** min(dice.bits - 1, 10) - 1)
    return dice.rng.random(dice.shape) * dice.pick(1, 1, 1e-6, 1e6)


def lattice(dice: Dice) -> np.ndarray:
    """Nodes of a grid, with queries at nodes and at the centres of edges, faces and cells."""
    axes = min(dice.d, dice.n.bit_length())
    side = next(side for side in itertools.count(2) if side**axes >= dice.n)
    grid = np.zeros(dice.shape, np.int64)
    nodes = np.unravel_index(dice.rng.permutation(side**axes)[: dice.n], (side,) * axes)
    grid[: dice.n, :axes] = 2 * np.transpose(nodes)
    grid[dice.n :, :axes] = dice.rng.integers(-1, 2 * side, (dice.m, axes))
    return dice.stepped(grid)


def cospherical(dice: Dice) -> np.ndarray:
    """Points on a sphere, exactly or as nearly as the type allows, with queries at and beside its centre."""
    beside = dice.integers(1, dice.m, dice.d) * (np.arange(dice.m) % 2)[:, None]
    if dice.whole or dice.pick(True, False):
        spokes = dice.rng.permuted(np.tile(dice.rng.integers(1, 30, dice.d), (dice.n, 1)), axis=1)
        spokes *= dice.rng.choice([-1, 1], spokes.shape)
        return dice.stepped(np.vstack([spokes, beside]) + dice.integers(9, dice.d))
    spokes = dice.rng.normal(size=(dice.n, dice.d))
    spokes /= np.sqrt((spokes**2).sum(axis=1, keepdims=True))
    return np.vstack([spokes, beside * 2.0**-dice.bits]) + dice.pick(0, 0.5)


def collinear(dice: Dice) -> np.ndarray:
    """Points on a line, along an axis or not, with queries on it and off it."""
    direction = dice.pick(np.eye(dice.d, dtype=np.int64)[-1], dice.rng.integers(1, 4, dice.d))
    line = dice.integers(dice.n, dice.n + dice.m, 1) * direction
    line[dice.n :: 2] += dice.integers(3, dice.d)
    return dice.stepped(line)


def duplicates(dice: Dice) -> np.ndarray:
    """A few places, or only one, each taken many times."""
    places = dice.integers(20, dice.pick(1, 2, 5, 1 + dice.n // 2), dice.d)
    piles = places[dice.rng.integers(len(places), size=dice.n + dice.m)]
    piles[dice.n + 1 :: 2] += dice.integers(2, dice.d)
    return dice.stepped(piles)


def near_ties(dice: Dice) -> np.ndarray:
    """Clusters whose members differ in their last bits, seen from afar."""
    size = 2 ** (dice.bits - 2)
    centres = dice.integers(size, 1 + dice.n // 6, dice.d)
    points = centres[dice.rng.integers(len(centres), size=dice.n)] + dice.integers(2, dice.n, dice.d)
    both = np.vstack([points, dice.integers(size, dice.m, dice.d)])
    return both if dice.whole else both / size


def close_calls(dice: Dice) -> np.ndarray:
    """An uneven comb along an axis, with queries midway. The winner is often just across a tree's split."""
    room = dice.bits - (2 * dice.n).bit_length() - 1
    half_step = 2 ** max(0, dice.pick(room // 3, room * 2 // 3, room - 5, room - 5))
    teeth = 2 * half_step * dice.rng.permutation(dice.n) + dice.integers(3, dice.n)
    probes = half_step * (2 * dice.rng.integers(dice.n, size=dice.m) + dice.pick(0, 1, 1))
    comb = np.zeros(dice.shape, np.int64)
    comb[:, dice.rng.integers(dice.d)] = np.concatenate([teeth, probes])
    return comb if dice.whole else comb / half_step


def survey(dice: Dice) -> np.ndarray:
    """Millimetres or centimetres, millions of metres from the origin."""
    origin = np.resize([431_250, 6_172_400, 35], dice.d)
    if dice.whole:
        return dice.integers(50) + np.minimum(origin * 100, 2 ** min(dice.bits - 1, 40))
    return origin + dice.integers(dice.pick(30, 2000)) * (dice.pick(0.001, 0.01) if dice.bits > 24 else 0.25)


def timestamps(dice: Dice) -> np.ndarray:
    """Close moments since 1970, in seconds, milliseconds or nanoseconds, on the first axis."""
    epoch = 1_700_000_000 * dice.pick(1, 10**3, 10**9)
    if dice.whole:
        return dice.integers(50) + np.eye(dice.d, dtype=np.int64)[0] * min(epoch, 2 ** (dice.bits - 1))
    tick = float(np.spacing(dice.dtype.type(epoch))) * dice.pick(1, 1000)
    return dice.integers(200) * tick + np.eye(dice.d)[0] * epoch


def spread(dice: Dice) -> np.ndarray:
    """Points of every magnitude at once, short of overflow and underflow in their squares."""
    if dice.whole:
        return dice.integers(2 ** (dice.bits - 1) - 1) >> dice.rng.integers(dice.bits, size=(dice.n + dice.m, 1))
    return dice.rng.normal(size=dice.shape) * 2.0 ** dice.integers(np.finfo(dice.dtype).maxexp // 3, dice.shape[0], 1)


def overflow(dice: Dice) -> np.ndarray:
    """Finite coordinates whose squares, or even differences, are not."""
    top = np.finfo(dice.dtype).maxexp
    return np.ldexp(dice.integers(127) / 128, dice.pick(top // 2 + 4, top * 3 // 4, top))


def underflow(dice: Dice) -> np.ndarray:
    """Distinct points whose squared distances are subnormal or round to zero."""
    bottom = np.finfo(dice.dtype).minexp - dice.bits + 1
    return np.ldexp(dice.integers(127) / 1, dice.pick(bottom // 2 - 5, bottom * 3 // 4, bottom))


def wide_integers(dice: Dice) -> np.ndarray:
    """Whole numbers that fill the type, so that their squares do not fit it."""
    far = 2 ** dice.pick(dice.bits // 2 + 1, dice.bits - 1, dice.bits) - 10
    return dice.integers(9).astype(object) + dice.integers(1).astype(object) * far


def bisectors(dice: Dice) -> np.ndarray:
    """Pairs of close points, with queries midway between them or a last bit to one side."""
    centres = dice.integers(min(2 ** (dice.bits - 2), 10 * dice.n), (dice.n + 1) // 2, dice.d)
    arms = dice.integers(5, *centres.shape)
    points = dice.rng.permutation(np.vstack([centres + arms, centres - arms])[: dice.n])
    both = dice.stepped(np.vstack([points, centres[dice.rng.integers(len(centres), size=dice.m)]]))
    if not dice.whole:
        both = both.astype(dice.dtype)
        nudged = both[dice.n + 1 :: 2]
        nudged += np.spacing(nudged) * dice.integers(1, *nudged.shape) * (nudged != 0)
    return both


def on_radius(dice: Dice) -> np.ndarray:
    """Points at whole distances from a query, along the axes and along the diagonals of 3-4-5 triangles."""
    queries = dice.integers(8, dice.m, dice.d)
    legs = np.array([[5, 0], [3, 4]])[dice.rng.integers(min(dice.d, 2), size=dice.n)]
    arms = dice.rng.permuted(np.pad(legs, ((0, 0), (0, dice.d)))[:, : dice.d], axis=1)
    arms *= dice.rng.choice([-2, -1, 1, 2], (dice.n, 1))
    return dice.stepped(np.vstack([queries[dice.rng.integers(dice.m, size=dice.n)] + arms, queries]))


def large_k(dice: Dice) -> np.ndarray:
    """Plain points, of which `check_knn` asks for all, or for more than there are."""
    return dice.stepped(dice.integers(50))


FAMILIES: dict[str, Callable[[Dice], np.ndarray]] = {
    family.__name__: family
    for family in (
        *(uniform, lattice, cospherical, collinear, duplicates, near_ties, close_calls, survey, timestamps),
        *(spread, overflow, underflow, wide_integers, bisectors, on_radius, large_k),
    )
}


def generate(family: str, n: int = 100, d: int = 3, *, m: int = 10, dtype: Any = np.float64, seed: int = 0) -> PointSet:
    """n points and m queries of one family, in d dimensions. `dtype` is float32, float64 or any integer type."""
    [family] = chosen(family, dtype)
    n, m, d = positive_integer(n, "n"), positive_integer(m, "m"), positive_integer(d, "d")
    dice = Dice([int(non_negative(seed, "seed")), *family.encode()], n, m, d, np.dtype(dtype))
    with np.errstate(under="ignore"):
        both = dice.cast(FAMILIES[family](dice))
    return PointSet(both[:n].copy(), both[n:].copy())


def chosen(families: str | Iterable[str] | None, dtype: Any) -> list[str]:
    """The names of some families, checked; by default, of all that exist for the type."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "iu" and dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32, float64 or an integer type; got {dtype}")
    known = [name for name in FAMILIES if dtype.kind == "f" or name not in ("overflow", "underflow")]
    names = known if families is None else [families] if isinstance(families, str) else list(families)
    if not names or not set(names) <= set(known):
        raise ValueError(f"the families for {dtype} are {', '.join(known)}; got {families!r}")
    return names


def dimensions_of(dimensions: int | Iterable[int]) -> list[int]:
    """One dimension or several, checked and in order."""
    listed = dimensions if isinstance(dimensions, Iterable) else [dimensions]
    checked = sorted({positive_integer(d, "a dimension") for d in listed})
    if not checked:
        raise ValueError("give at least one dimension")
    return checked


def sizes(count: int, largest: int) -> list[int]:
    """`count` sizes that grow geometrically up to `largest`, so that small failures come first."""
    return [math.floor(largest ** (step / count)) for step in range(1, count + 1)]
