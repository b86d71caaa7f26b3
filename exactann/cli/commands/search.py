"""`exactann knn`, `radius` and `query`: the neighbours of each query, as a table, an array or a field of a cloud."""

import argparse
from typing import Any

from exactann.arithmetic.numbers import non_negative
from exactann.cli.inputs import CommandInputs, load_queries, load_search
from exactann.cli.outputs import output
from exactann.cli.parsers import DISTANCES, note
from exactann.files.clouds import CLOUD_FORMATS, CloudOutput
from exactann.files.formats.hdf5 import HDF5
from exactann.files.store import load
from exactann.files.write import KNN_FORMATS, LIST_FORMATS, check_knn_output, write_knn, write_lists
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.radii import split_unit
from exactann.runtime.atomic import suffix
from exactann.search.api import knn, within
from exactann.search.kdtree.tree import KDTree


def run_knn(args: argparse.Namespace) -> int:
    target = output(args.output, (*KNN_FORMATS, *CLOUD_FORMATS), args.points, args.queries)
    kind = suffix(target) if isinstance(target, str) else ".csv"
    search = load_search(args)
    if kind in HDF5 and search.measure.boxsize:
        raise ValueError(f"{target}: an ann-benchmarks file cannot state a periodic box")
    points, queries, k = search.points, search.queries, args.k
    keywords = search.keywords
    cloud = CloudOutput(search.files[-1], args.output) if kind in CLOUD_FORMATS else None
    if isinstance(target, str) and not cloud:
        check_knn_output(target, points, queries, search.metric)
    search.announce()
    if k > (available := max(0, len(points) - int(points.absent.sum()) - (queries is None))):
        note(f"k is {k:,}, but a query has only {available:,} points to choose from")
        if kind == ".csv" or cloud:  # neither holds the padding
            k = available + 1
    distances, indices = knn(points, queries, k, workers=args.workers, scheduler=args.scheduler, **keywords)
    if cloud and args.k == 1:
        cloud.write(distance=distances[:, 0])
    elif cloud:
        cloud.write(mean_distance=distances.mean(axis=1), max_distance=distances.max(axis=1))
    else:
        write_knn(target, distances, indices, points, queries, search.metric)
    return 0


def run_radius(args: argparse.Namespace) -> int:
    non_negative(split_unit(args.radius, "-r")[0], "-r")  # a bad one is refused before any reading
    target = output(args.output, (*LIST_FORMATS, *CLOUD_FORMATS), args.points, args.queries)
    search = load_search(args, DISTANCES)
    radius = search.radius(args.radius)
    is_cloud = isinstance(target, str) and suffix(target) in CLOUD_FORMATS
    cloud = CloudOutput(search.files[-1], args.output) if is_cloud else None
    search.announce()
    if cloud:
        cloud.write(count=_counts(search, radius, args.workers))
        return 0
    starts, indices, distances = within(search.points, search.queries, radius, workers=args.workers, **search.keywords)
    write_lists(target, starts, indices, distances)
    return 0


def _counts(search: CommandInputs, radius: Any, workers: int) -> Any:
    """The size of each list that `within` would give, without the memory that the lists take."""
    tree = KDTree(search.points, **search.keywords)
    asking = search.points if search.queries is None else search.queries
    counts = tree.query_ball_point(asking, radius, workers=workers, return_length=True)
    if search.queries is None:  # each point has found itself
        counts = counts - ~search.points.absent
    return counts.astype("u4")


def run_query(args: argparse.Namespace) -> int:
    target = output(args.output, LIST_FORMATS, args.index, args.queries)
    index = load(args.index)
    is_tree = isinstance(index, KDTree)
    if args.k > 1 and not is_tree:
        raise ValueError(f"{args.index}: a {type(index).__name__} finds one neighbour; -k needs --method kdtree")
    search = load_queries(args, index)
    if search.measure is not EUCLIDEAN and not is_tree:
        raise ValueError(f"{args.index}: a {type(index).__name__} is Euclidean; other metrics need --method kdtree")
    search.announce()
    if is_tree:
        distances, indices = knn(index, search.queries, args.k, workers=args.workers, **search.keywords)
    else:
        distances, indices = index.query(search.queries, workers=args.workers)
    write_knn(target, distances.reshape(-1, args.k), indices.reshape(-1, args.k), search.points)
    return 0
