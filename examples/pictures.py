"""Draw the manual's pictures: `python examples/pictures.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np

import exactann as ea
from exactann.plots import plot_cover, plot_query

folder = Path(sys.argv[1])
rng = np.random.default_rng(5)
points, at = rng.random((400, 2)), (0.62, 0.41)
clustered = np.vstack([rng.random((4000, 2)), rng.normal((0.68, 0.33), 0.004, (6000, 2))])
ring = clustered[np.hypot(*(clustered - at).T) > 0.16]
walk = ea.ClarksonIndex(points, "1/2", seed=3)
site = walk.query(at)[1]
nearest_three = ea.knn(points, k=3)[1][site]

figures = {
    "cells": plot_query(ea.BBDTree(clustered, "1/2"), at, radius="0.1"),
    "cones": plot_query(ea.ConeIndex(ring, "1/2"), at),
    "walk": plot_query(walk, at),
    "cover": plot_cover(points, site, walk.lists[site], "1/2"),
    "stuck": plot_cover(points, site, nearest_three, "1/2"),
}
for name, figure in figures.items():
    figure.savefig(folder / f"{name}.png", dpi=80, bbox_inches="tight")
