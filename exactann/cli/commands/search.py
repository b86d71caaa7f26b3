"""`exactann knn`, `radius` and `query`: the neighbours of each query, as a table, an array or a field of a cloud."""

import argparse
from collections.abc import Collection
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import non_negative
from exactann.cli.inputs import CommandInputs, load_queries, load_search
from exactann.cli.outputs import output
from exactann.cli.parsers import BALL_METRICS, note
from exactann.files.clouds import CLOUD_FORMATS, CloudOutput
from exactann.files.formats.hdf5 import HDF5
from exactann.files.store import load_index
from exactann.files.write import (
    KNN_FORMATS,
    LIST_FORMATS,
    Target,
    check_knn_output,
    output_format,
    write_knn,
    write_lists,
)
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.radii import split_unit
from exactann.runtime.errors import RowError
from exactann.runtime.jit import always_compile
from exactann.search.api import knn, within
from exactann.search.flat import FlatIndex
from exactann.search.tree import KDTree

_QUERIES_AT_ONCE = 1 << 16


def run_knn(args: argparse.Namespace) -> int:
    target = _output(args, (*KNN_FORMATS, *CLOUD_FORMATS), args.points)
    kind = output_format(target)
    _check_radius(args.radius)
    search = load_search(args)
    radius = None if args.radius is None else search.radius(args.radius)
    if kind in HDF5 and search.metric.boxsize:
        raise ValueError(f"{target}: an ann-benchmarks file cannot state a periodic box")
    points, queries, k = search.points, search.queries, args.k
    keywords = search.keywords | {"radius": radius, "workers": args.workers, "scheduler": args.scheduler}
    cloud = CloudOutput(search.files[-1], args.output) if kind in CLOUD_FORMATS else None
    if isinstance(target, str) and not cloud:
        check_knn_output(target, points, queries, search.metric.name)
    ids = search.ids()
    search.announce()
    if k > (available := max(0, len(points) - int(points.absent.sum()) - (queries is None))):
        note(f"k is {k:,}, but a query has only {available:,} points to choose from")
        if kind == ".csv" or cloud:  # neither holds the padding
            k = available + 1
    distances, indices = _knn_in_parts(search, k, keywords)
    if cloud and args.k == 1:
        cloud.write(distance=distances[:, 0])
    elif cloud:
        cloud.write(mean_distance=distances.mean(axis=1), max_distance=distances.max(axis=1))
    else:
        write_knn(target, distances, indices, points, queries, search.metric.name, ids)
    return 0


def _knn_in_parts(search: CommandInputs, k: int, keywords: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """What `knn` gives. Very many queries ask one tree a part at a time, since a search holds several copies of them.

    A part has at least as many queries as there are points, so that nearby queries still share their traversals.
    """
    points, queries = search.points, search.queries
    step = max(_QUERIES_AT_ONCE, len(points))
    is_tree_best = search.metric.is_spatial and points.d <= 3 and not keywords["scheduler"]
    if queries is None or len(queries) < 2 * step or not is_tree_best:
        return knn(points, queries, k, **keywords)
    distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
    with always_compile():  # as the whole job would, though one part may be too small to repay it
        tree = KDTree(points, metric=search.metric)
        for start in range(0, len(queries), step):
            part = slice(start, start + step)
            try:
                distances[part], indices[part] = knn(tree, queries.take(part), k, **keywords)
            except RowError as error:
                error.row += start
                raise
    return distances, indices


def run_radius(args: argparse.Namespace) -> int:
    _check_radius(args.radius)
    target = _output(args, (*LIST_FORMATS, *CLOUD_FORMATS), args.points)
    search = load_search(args, BALL_METRICS)
    radius = search.radius(args.radius)
    cloud = CloudOutput(search.files[-1], args.output) if output_format(target) in CLOUD_FORMATS else None
    ids = search.ids()
    search.announce()
    if cloud:
        cloud.write(count=_counts(search, radius, args.workers))
        return 0
    starts, indices, distances = within(search.points, search.queries, radius, workers=args.workers, **search.keywords)
    write_lists(target, starts, indices, distances, ids)
    return 0


def _counts(search: CommandInputs, radius: Any, workers: int) -> Any:
    """The size of each list that `within` would give, without the memory that the lists take."""
    if not search.metric.is_spatial:  # there is no tree to count whole nodes
        return np.diff(within(search.points, search.queries, radius, workers=workers, **search.keywords).starts).astype(
            "u4"
        )
    tree = KDTree(search.points, **search.keywords)
    asking = search.points if search.queries is None else search.queries
    counts = tree.query_ball_point(asking, radius, workers=workers, return_length=True)
    if search.queries is None:  # each point has found itself
        counts = counts - ~search.points.absent
    return counts.astype("u4")


def run_query(args: argparse.Namespace) -> int:
    target = _output(args, LIST_FORMATS, args.index)
    index = load_index(args.index)
    is_general = isinstance(index, KDTree | FlatIndex)
    if args.k > 1 and not is_general:
        raise ValueError(
            f"{args.index}: a {type(index).__name__} finds one neighbour; -k needs --method kdtree or flat"
        )
    search = load_queries(args, index)
    if search.metric is not EUCLIDEAN and not is_general:
        raise ValueError(f"{args.index}: a {type(index).__name__} is Euclidean; other metrics need --method kdtree")
    ids = search.ids()
    search.announce()
    if is_general:
        distances, indices = knn(index, search.queries, args.k, workers=args.workers, **search.keywords)
    else:
        distances, indices = index.query(search.queries, workers=args.workers)
    write_knn(target, distances.reshape(-1, args.k), indices.reshape(-1, args.k), search.points, ids=ids)
    return 0


def _output(args: argparse.Namespace, formats: Collection[str], searched: str) -> Target:
    target = output(args.output, formats, searched, args.queries)
    if (args.id, args.query_id) != (None, None) and output_format(target) != ".csv":
        raise ValueError(f"{target}: --id and --query-id add columns to a table; end the output's name in .csv")
    return target


def _check_radius(text: str | None) -> None:
    """Refuse a bad radius before any file is read. Whether its unit suits the metric is known only later."""
    if text is not None:
        non_negative(split_unit(text, "-r")[0], "-r")
