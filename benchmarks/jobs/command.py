"""Jobs from file to file, each in a new process, beside the script that a user would write. Both may use every core."""

import itertools
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import laspy
import numpy as np
import pandas as pd

from benchmarks.jobs.inputs import uniform
from benchmarks.jobs.job import OURS, Job
from benchmarks.measure import DATA

READERS = {
    ".npy": "read = np.load",
    ".csv": "import pandas as pd; read = lambda path: np.ascontiguousarray(pd.read_csv(path))",
    ".laz": "import laspy; clouds = {}; read = lambda path: clouds.setdefault(path, laspy.read(path)).xyz",
}
SEARCHES = {
    "knn": (
        "from pykdtree.kdtree import KDTree; distances, indices = KDTree(sites).query(queries);"
        "table = {'query': np.arange(len(queries)), 'index': indices, 'distance': distances}; field = distances"
    ),
    "radius": (
        "from scipy.spatial import cKDTree; tree = cKDTree(sites)\n"
        "if out.endswith('.laz'): field = tree.query_ball_point(queries, radius, return_length=True, workers=-1)\n"
        "else: table = cKDTree(queries).sparse_distance_matrix(tree, radius, output_type='ndarray');"
        "table = np.sort(table, order=['i', 'v']); table = {name: table[name] for name in 'ijv'}"
    ),
}
WRITERS = {
    ".npy": "np.savez(out, **table)",
    ".csv": "pd.DataFrame(table).to_csv(out, index=False)",
    ".laz": (
        "cloud = clouds[sys.argv[2]]; cloud.add_extra_dim(laspy.ExtraBytesParams('found', field.dtype));"
        "cloud.found = field; cloud.write(out)"
    ),
}
RADII = {".npy": "0.02", ".csv": "0.02", ".laz": "0.05"}


def _write_inputs(sites_path, queries_path, size):
    if sites_path.suffix == ".laz":
        cloud = laspy.read(DATA / "lone-star.laz")
        cloud.write(sites_path)
        cloud.points = cloud.points[:size]
        cloud.X += 40  # a second survey of the same ground, 1 cm off
        cloud.write(queries_path)
        return
    sites, queries = uniform()
    for path, points in ((sites_path, sites), (queries_path, queries[:size])):
        if path.suffix == ".npy":
            np.save(path, points)
        else:
            pd.DataFrame(points.round(6), columns=list("xyz")).to_csv(path, index=False)


def command_calls(folder, suffix, name, size):
    sites, queries, out = (folder / f"{stem}{suffix}" for stem in ("sites", "queries", "out"))
    out = out.with_suffix(".npz") if suffix == ".npy" else out
    _write_inputs(sites, queries, size)
    reading = f"sites, queries, out, radius = read(sys.argv[1]), read(sys.argv[2]), sys.argv[3], {RADII[suffix]}"
    script = "\n".join(["import sys, numpy as np", READERS[suffix], reading, SEARCHES[name], WRITERS[suffix]])
    options = ["-r", RADII[suffix]] if name == "radius" else []
    commands = {
        OURS: ["-m", "exactann", name, sites, queries, *options, "-o", out],
        "pykdtree" if name == "knn" else "SciPy": ["-c", script, sites, queries, out],
    }
    as_installed = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # pip compiles the bytecode of what it installs
    run = partial(subprocess.run, env=as_installed, check=True, capture_output=True)
    return {tool: partial(run, [sys.executable, *words]) for tool, words in commands.items()}


def jobs():
    suffixes = [suffix for suffix in READERS if suffix != ".laz" or DATA.is_dir()]
    with tempfile.TemporaryDirectory() as folder:
        for suffix, name, size in itertools.product(suffixes, SEARCHES, (100, None)):
            column = f"`{name}`, {size or 'all'}"
            yield Job(f"`{suffix}`", column, partial(command_calls, Path(folder), suffix, name, size))
