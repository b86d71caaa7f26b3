"""Inputs of the kinds that break neighbour searches. Each is a function of its seed, and needs NumPy alone.

A family is designed to produce ties and rounding errors, but does not know the right answers. The oracle finds those
from the values as they were generated.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np


class Sampler:
    """Random draws of n points and m queries in d dimensions, as one (n + m, d) array with the queries last."""

    def __init__(self, seed: Any, n: int, m: int, d: int, dtype: np.dtype) -> None:
        self.rng = np.random.default_rng(seed)
        self.n, self.m, self.d = n, m, d
        self.shape = (n + m, d)
        self.dtype = dtype
        self.is_integer = dtype.kind != "f"
        self.bits = np.iinfo(dtype).max.bit_length() if self.is_integer else np.finfo(dtype).nmant + 1

    def pick(self, *options: Any) -> Any:
        return options[self.rng.integers(len(options))]

    def integers(self, bound: int, *shape: int) -> np.ndarray:
        """From −bound to bound."""
        return self.rng.integers(-bound, bound, shape or self.shape, endpoint=True)

    def stepped(self, integers: np.ndarray) -> np.ndarray:
        """The integers times a step: a power of two, which keeps ties exact, or a number whose rounding breaks them."""
        return integers if self.is_integer else integers * self.pick(1.0, 2.0**-20, 0.1, 0.1, 1 / 3, 1e-5)

    def cast(self, values: np.ndarray) -> np.ndarray:
        """The values in the type. Integers are shifted, and then clipped, into its range."""
        if not self.is_integer:
            return values.astype(self.dtype)
        limits = np.iinfo(self.dtype)
        values = values.astype(object)
        return np.clip(values - min(0, values.min() - limits.min), limits.min, limits.max).astype(self.dtype)


def uniform(draw: Sampler) -> np.ndarray:
    """Nothing degenerate, at a large or a small scale."""
    if draw.is_integer:
        return draw.integers(2 ** min(draw.bits - 1, 10) - 1)
    return draw.rng.random(draw.shape) * draw.pick(1, 1, 1e-6, 1e6)


def lattice(draw: Sampler) -> np.ndarray:
    """Nodes of a grid, with queries at nodes and at the centres of edges, faces and cells."""
    axes = min(draw.d, draw.n.bit_length())
    side = next(side for side in itertools.count(2) if side**axes >= draw.n)
    grid = np.zeros(draw.shape, np.int64)
    nodes = np.unravel_index(draw.rng.permutation(side**axes)[: draw.n], (side,) * axes)
    grid[: draw.n, :axes] = 2 * np.transpose(nodes)
    grid[draw.n :, :axes] = draw.rng.integers(-1, 2 * side, (draw.m, axes))
    return draw.stepped(grid)


def cospherical(draw: Sampler) -> np.ndarray:
    """Points on a sphere, exactly or as nearly as the type allows, with queries at and beside its centre."""
    beside = draw.integers(1, draw.m, draw.d) * (np.arange(draw.m) % 2)[:, None]
    if draw.is_integer or draw.pick(True, False):
        spokes = draw.rng.permuted(np.tile(draw.rng.integers(1, 30, draw.d), (draw.n, 1)), axis=1)
        spokes *= draw.rng.choice([-1, 1], spokes.shape)
        return draw.stepped(np.vstack([spokes, beside]) + draw.integers(9, draw.d))
    spokes = draw.rng.normal(size=(draw.n, draw.d))
    spokes /= np.sqrt((spokes**2).sum(axis=1, keepdims=True))
    return np.vstack([spokes, beside * 2.0**-draw.bits]) + draw.pick(0, 0.5)


def collinear(draw: Sampler) -> np.ndarray:
    """Points on a line, along an axis or not, with queries on it and off it."""
    direction = draw.pick(np.eye(draw.d, dtype=np.int64)[-1], draw.rng.integers(1, 4, draw.d))
    line = draw.integers(draw.n, draw.n + draw.m, 1) * direction
    line[draw.n :: 2] += draw.integers(3, draw.d)
    return draw.stepped(line)


def duplicates(draw: Sampler) -> np.ndarray:
    """A few places, or only one, each taken many times."""
    places = draw.integers(20, draw.pick(1, 2, 5, 1 + draw.n // 2), draw.d)
    copies = places[draw.rng.integers(len(places), size=draw.n + draw.m)]
    copies[draw.n + 1 :: 2] += draw.integers(2, draw.d)
    return draw.stepped(copies)


def near_ties(draw: Sampler) -> np.ndarray:
    """Clusters whose members differ by a few ulps, with distant queries."""
    size = 2 ** (draw.bits - 2)
    centres = draw.integers(size, 1 + draw.n // 6, draw.d)
    points = centres[draw.rng.integers(len(centres), size=draw.n)] + draw.integers(2, draw.n, draw.d)
    both = np.vstack([points, draw.integers(size, draw.m, draw.d)])
    return both if draw.is_integer else both / size


def close_calls(draw: Sampler) -> np.ndarray:
    """Points almost evenly spaced on an axis, with queries midway. The nearest is often just across a tree's split."""
    room = draw.bits - (2 * draw.n).bit_length() - 1
    half_step = 2 ** max(0, draw.pick(room // 3, room * 2 // 3, room - 5, room - 5))
    points = 2 * half_step * draw.rng.permutation(draw.n) + draw.integers(3, draw.n)
    queries = half_step * (2 * draw.rng.integers(draw.n, size=draw.m) + draw.pick(0, 1, 1))
    both = np.zeros(draw.shape, np.int64)
    both[:, draw.rng.integers(draw.d)] = np.concatenate([points, queries])
    return both if draw.is_integer else both / half_step


def survey(draw: Sampler) -> np.ndarray:
    """Millimetres or centimetres, millions of metres from the origin."""
    origin = np.resize([431_250, 6_172_400, 35], draw.d)
    if draw.is_integer:
        return draw.integers(50) + np.minimum(origin * 100, 2 ** min(draw.bits - 1, 40))
    return origin + draw.integers(draw.pick(30, 2000)) * (draw.pick(0.001, 0.01) if draw.bits > 24 else 0.25)


def timestamps(draw: Sampler) -> np.ndarray:
    """Close moments since 1970, in seconds, milliseconds or nanoseconds, on the first axis."""
    epoch = 1_700_000_000 * draw.pick(1, 10**3, 10**9)
    if draw.is_integer:
        return draw.integers(50) + np.eye(draw.d, dtype=np.int64)[0] * min(epoch, 2 ** (draw.bits - 1))
    tick = float(np.spacing(draw.dtype.type(epoch))) * draw.pick(1, 1000)
    return draw.integers(200) * tick + np.eye(draw.d)[0] * epoch


def spread(draw: Sampler) -> np.ndarray:
    """Points of every magnitude at once, short of overflow and underflow in their squares."""
    if draw.is_integer:
        return draw.integers(2 ** (draw.bits - 1) - 1) >> draw.rng.integers(draw.bits, size=(draw.n + draw.m, 1))
    return draw.rng.normal(size=draw.shape) * 2.0 ** draw.integers(np.finfo(draw.dtype).maxexp // 3, draw.shape[0], 1)


def overflow(draw: Sampler) -> np.ndarray:
    """Finite coordinates whose squares, or even differences, are not."""
    top = np.finfo(draw.dtype).maxexp
    return np.ldexp(draw.integers(127) / 128, draw.pick(top // 2 + 4, top * 3 // 4, top))


def underflow(draw: Sampler) -> np.ndarray:
    """Distinct points whose squared distances are subnormal or round to zero."""
    bottom = np.finfo(draw.dtype).minexp - draw.bits + 1
    return np.ldexp(draw.integers(127) / 1, draw.pick(bottom // 2 - 5, bottom * 3 // 4, bottom))


def wide_integers(draw: Sampler) -> np.ndarray:
    """Whole numbers that fill the type, so that their squares do not fit it."""
    far = 2 ** draw.pick(draw.bits // 2 + 1, draw.bits - 1, draw.bits) - 10
    return draw.integers(9).astype(object) + draw.integers(1).astype(object) * far


def bisectors(draw: Sampler) -> np.ndarray:
    """Pairs of close points, with queries midway between them or an ulp to one side."""
    centres = draw.integers(min(2 ** (draw.bits - 2), 10 * draw.n), (draw.n + 1) // 2, draw.d)
    arms = draw.integers(5, *centres.shape)
    points = draw.rng.permutation(np.vstack([centres + arms, centres - arms])[: draw.n])
    both = draw.stepped(np.vstack([points, centres[draw.rng.integers(len(centres), size=draw.m)]]))
    if not draw.is_integer:
        both = both.astype(draw.dtype)
        nudged = both[draw.n + 1 :: 2]
        nudged += np.spacing(nudged) * draw.integers(1, *nudged.shape) * (nudged != 0)
    return both


def on_radius(draw: Sampler) -> np.ndarray:
    """Points at whole distances from a query, along the axes and along the diagonals of 3-4-5 triangles."""
    queries = draw.integers(8, draw.m, draw.d)
    legs = np.array([[5, 0], [3, 4]])[draw.rng.integers(min(draw.d, 2), size=draw.n)]
    arms = draw.rng.permuted(np.pad(legs, ((0, 0), (0, draw.d)))[:, : draw.d], axis=1)
    arms *= draw.rng.choice([-2, -1, 1, 2], (draw.n, 1))
    return draw.stepped(np.vstack([queries[draw.rng.integers(draw.m, size=draw.n)] + arms, queries]))


def large_k(draw: Sampler) -> np.ndarray:
    """Plain points, of which `check_knn` asks for all, or for more than there are."""
    return draw.stepped(draw.integers(50))


def clusters(draw: Sampler) -> np.ndarray:
    """Clumps of very different widths, with queries in them, between them and far outside them."""
    count = draw.pick(1, 3, 10)
    clump = draw.rng.integers(count, size=draw.n + draw.m)
    widths = 8 ** draw.rng.integers(1, 5, (count, 1))
    both = draw.integers(10_000, count, draw.d)[clump] + draw.rng.normal(size=draw.shape) * widths[clump]
    both[draw.n + 1 :: 2] += draw.rng.normal(size=both[draw.n + 1 :: 2].shape) * draw.pick(1e3, 1e4, 1e6)
    return both.astype(np.int64) if draw.is_integer else both * draw.pick(1, 1e-4, 1e-7)


def presorted(draw: Sampler) -> np.ndarray:
    """A track whose steps rise or fall on every axis, evenly or ever faster, with queries at its points in order."""
    steps = draw.rng.integers(1, 4, (draw.n, draw.d)) * (1 + np.arange(draw.n)[:, None]) ** draw.pick(0, 0, 1)
    track = np.cumsum(steps, axis=0) * draw.pick(1, -1)
    return draw.stepped(np.vstack([track, track[np.sort(draw.rng.integers(draw.n, size=draw.m))]]))


def few_values(draw: Sampler) -> np.ndarray:
    """Each axis has one value or a few, so that many points lie on any split. Zeros have both signs."""
    levels = draw.rng.choice([1, 2, 2, 3, 8], draw.d)
    both = draw.stepped(draw.rng.integers(levels, size=draw.shape) - levels // 2)
    return both if draw.is_integer else np.where(both == 0, draw.rng.choice([0.0, -0.0], draw.shape), both)


def one_axis(draw: Sampler) -> np.ndarray:
    """One axis, often the last, is far longer than the others, and decides."""
    both = draw.integers(2)
    both[:, draw.pick(-1, draw.rng.integers(draw.d))] = draw.integers(20 * draw.n, draw.n + draw.m)
    return draw.stepped(both)


Family = Callable[[Sampler], np.ndarray]


def by_name(*families: Family) -> dict[str, Family]:
    return {family.__name__: family for family in families}


FAMILIES = by_name(
    *(uniform, lattice, cospherical, collinear, duplicates, near_ties, close_calls, survey, timestamps, spread),
    *(overflow, underflow, wide_integers, bisectors, on_radius, large_k, clusters, presorted, few_values, one_axis),
)


# In a periodic box. Coordinates are fractions of the box's sides, and any whole number may be added to them.


def faces(draw: Sampler) -> np.ndarray:
    """Points on, beside and an ulp from the faces and corners, whose neighbours are on the other side."""
    offsets = draw.integers(64) * draw.pick(2.0**-9, 1e-3, 2.0**-20, 2.0**-53)
    return np.where(draw.rng.random(draw.shape) < draw.pick(1, 0.7), offsets, draw.rng.random(draw.d))


def half_box(draw: Sampler) -> np.ndarray:
    """Points half a side from the queries, or nearly, where two images are equally near."""
    both = draw.integers(2) * draw.pick(0.0, 2.0**-50, 2.0**-20, 2.0**-6) + draw.pick(
        0.0, 0.25, draw.rng.random(draw.d)
    )
    both[: draw.n] += 0.5 * (draw.rng.random((draw.n, draw.d)) < 0.8)
    return both


def crystal(draw: Sampler) -> np.ndarray:
    """A grid that continues through the faces, with queries at its nodes and between them."""
    side = max(2, round(draw.n ** (1 / draw.d))) + draw.pick(0, 1)
    halves = draw.rng.integers(2 * side, size=draw.shape)
    halves[: draw.n] -= halves[: draw.n] % 2
    return halves / (2 * side)


BOX_FAMILIES = by_name(faces, half_box, crystal)


# On the sphere. Rows are (latitude, longitude) in degrees, and whole turns may be added to a longitude.


def globe(draw: Sampler) -> np.ndarray:
    """Nothing degenerate."""
    heights, turns = draw.rng.uniform(-1, 1, draw.shape).T
    return np.column_stack([np.degrees(np.arcsin(heights)), 180 * turns])


def poles(draw: Sampler) -> np.ndarray:
    """Rings about a pole, and the pole itself under many longitudes."""
    rings, meridians = draw.integers(12).T
    latitudes = 90 - abs(rings) * draw.pick(1, 0.1, 1e-6)
    return np.column_stack([latitudes * draw.pick(1, -1), meridians * draw.pick(15, 14.9)])


def date_line(draw: Sampler) -> np.ndarray:
    """Both sides of longitude 180, which is also −180."""
    both = draw.integers(draw.pick(3, 100)) * draw.pick(0.25, 0.1, 1e-6) + [draw.pick(0, -17, 64), 180]
    both[::2, 1] -= 360
    return both


def antipodes(draw: Sampler) -> np.ndarray:
    """Points opposite the queries, or nearly, where the haversine flattens out."""
    both = draw.integers(20) * draw.pick(0.5, 1e-3, 1e-7) + draw.integers(60, 2)
    both[: draw.n] = both[: draw.n] * [-1, 1] + [0, 180]
    return both


def graticule(draw: Sampler) -> np.ndarray:
    """Crossings of evenly spaced parallels and meridians, with queries at them and between them."""
    half_step = draw.pick(22.5, 15, 5, 1.25)
    halves = np.round(globe(draw) / half_step)
    halves[: draw.n] -= halves[: draw.n] % 2
    return halves * half_step


def town(draw: Sampler) -> np.ndarray:
    """Points centimetres or metres apart, some of them copies, where the law of cosines loses every digit."""
    return draw.rng.uniform(-80, 80, 2) + draw.integers(draw.pick(2, 30, 1000)) * draw.pick(1e-7, 1e-5)


SPHERE_FAMILIES = by_name(globe, poles, date_line, antipodes, graticule, town) | {"large_k": globe}
