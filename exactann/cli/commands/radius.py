"""`exactann radius`: every point in the closed ball about each query."""

import argparse
from typing import Any

from exactann.cli import options

_DESCRIPTION = """\
Find every point within R of each query, those at exactly R included, in order of
exact distance, then index. The CSV has the columns query,rank,index,distance, all
counted from 0. In an .npz, query i has indices[starts[i]:starts[i + 1]].
An output of .las, .laz or .ply is the queries with a field for the count."""

_EXAMPLES = """\
examples:
  exactann radius survey.csv -r 0.5
  exactann radius scan.ply probes.xyz -r 1/300 -o near.npz
  exactann radius scan.laz -r 0.5 -o density.laz
  exactann radius airports.csv -r 50km
  exactann radius atoms.csv -r 2.5 --boxsize 10,10,0"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "radius",
        help="every point within a distance of each query",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    options.add_inputs(parser)
    parser.add_argument(
        "-r", "--radius", metavar="R", required=True, help="exact, as 0.1 or 1/3; on the globe, with a unit, as 50km"
    )
    options.add_metric(parser, options.DISTANCES)
    options.add_output(parser, ".csv, .npz; a cloud as .las, .laz, .ply")
    options.add_workers(parser)


def run(args: argparse.Namespace) -> int:
    from exactann.arithmetic.numbers import non_negative
    from exactann.files.clouds import CLOUD_FORMATS, CloudOutput
    from exactann.files.write import LIST_FORMATS, write_lists
    from exactann.metrics.radii import split_unit
    from exactann.runtime.atomic import suffix
    from exactann.search.api import within

    non_negative(split_unit(args.radius, "-r")[0], "-r")  # a bad one is refused before any reading
    target = options.output(args, (*LIST_FORMATS, *CLOUD_FORMATS), args.points, args.queries)
    search = options.load_search(args)
    radius = search.radius(args.radius)
    is_cloud = isinstance(target, str) and suffix(target) in CLOUD_FORMATS
    cloud = CloudOutput(search.files[-1], args.output) if is_cloud else None
    options.announce(args)
    with options.naming_files(args):
        if cloud:
            cloud.write(count=_counts(search, radius, args.workers))
            return 0
        starts, indices, distances = within(
            search.points, search.queries, radius, workers=args.workers, **search.keywords
        )
    write_lists(target, starts, indices, distances)
    return 0


def _counts(search: Any, radius: Any, workers: int) -> Any:
    """The size of each list that `within` would give, without the memory that the lists take."""
    from exactann.search.kdtree.tree import KDTree

    tree = KDTree(search.points, **search.keywords)
    asking = search.points if search.queries is None else search.queries
    counts = tree.query_ball_point(asking, radius, workers=workers, return_length=True)
    if search.queries is None:  # each point has found itself
        counts = counts - ~search.points.absent
    return counts.astype("u4")
