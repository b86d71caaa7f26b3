"""The kinds of input, each as we take it and as a library of floats must take it."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import exactann as ea
from benchmarks.measure import DATA

SITES, QUERIES = 100_000, 1_000_000
EARTH = 6_371_008.8


@dataclass(frozen=True)
class Kind:
    sites: Any
    queries: Any
    options: dict = field(default_factory=dict)  # the metric and the box
    to_floats: Callable = np.asarray  # what a user of the peers does to the points; it is timed
    peer_sites: Any = None  # if the peers' users hold the points in another form, as a reader of floats gives them
    peer_queries: Any = None
    chord: Callable = float  # the peers' radius for one of ours

    @functools.cached_property
    def radius(self):
        """That of a ball of about 10 points. It has three digits, as a radius that someone types does."""
        distances = ea.knn(self.sites, self.queries[:: len(self.queries) // 100], 10, **self.options).distances
        return float(f"{np.median(distances[:, -1]):.3g}")

    @property
    def for_peers(self):
        return (self.sites, self.queries) if self.peer_sites is None else (self.peer_sites, self.peer_queries)


def unit_vectors(degrees):
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.ascontiguousarray(np.array([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]).T)


def unit_rows(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def uniform(d=3, side=1.0):
    rng = np.random.default_rng(0)
    return rng.random((SITES, d)) * side, rng.random((QUERIES, d)) * side


def places(n, seed):
    """Latitudes and longitudes, evenly spread over the sphere."""
    rng = np.random.default_rng(seed)
    return np.column_stack([np.degrees(np.arcsin(rng.uniform(-1, 1, n))), rng.uniform(-180, 180, n)])


def embeddings(n, d, seed):
    """Float32 vectors about 100 centres. They fill all their axes, but have near neighbours."""
    centres, rng = np.random.default_rng(0).normal(size=(100, d)), np.random.default_rng(seed)
    return (centres[rng.integers(100, size=n)] + 0.7 * rng.normal(size=(n, d))).astype(np.float32)


def _exact(sites, queries):
    return Kind(sites, queries, peer_sites=np.asarray(sites, float), peer_queries=np.asarray(queries, float))


def _lidar():
    points = ea.read_points(DATA / "lone-star.laz")
    return _exact(points[::2], points[1::2])


def _lidar_by_doubles():
    kind = _lidar()
    return Kind(kind.sites, kind.peer_queries, peer_sites=kind.peer_sites, peer_queries=kind.peer_queries)


def _decimals():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "points.csv")
        pd.DataFrame(np.vstack(uniform(side=1000)).round(3), columns=list("xyz")).to_csv(path, index=False)
        points = ea.read_points(path)
    return _exact(points[:SITES], points[SITES:])


def _frames():
    return Kind(*(pd.DataFrame(x, columns=list("xyz")) for x in uniform()), to_floats=np.ascontiguousarray)


def _globe():
    return Kind(
        places(SITES, 0),
        places(QUERIES, 1),
        {"metric": "great_circle"},
        unit_vectors,
        chord=lambda metres: 2 * np.sin(metres / EARTH / 2),
    )


FEW_DIMENSIONS = {
    "Doubles, 2-D": lambda: Kind(*uniform(2)),
    "Doubles": lambda: Kind(*uniform()),
    "Float32": lambda: Kind(*(x.astype(np.float32) for x in uniform())),
    "Decimal `Points`": _decimals,
    "Data frames": _frames,
    "A box": lambda: Kind(*uniform(), {"boxsize": 1.0}),
    "The globe": _globe,
}
if DATA.is_dir():
    FEW_DIMENSIONS |= {"Lidar `Points`": _lidar, "Lidar, asked by doubles": _lidar_by_doubles}
