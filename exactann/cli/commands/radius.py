"""`exactann radius`: every point in the closed ball about each query."""

import argparse
from typing import Any

from exactann.cli import options

_DESCRIPTION = """\
Find every point within R of each query, those at exactly R included, in order of
exact distance, then index. The CSV has the columns query,rank,index,distance, all
counted from 0. In an .npz, query i has indices[starts[i]:starts[i + 1]]."""

_EXAMPLES = """\
examples:
  exactann radius survey.csv -r 0.5
  exactann radius scan.ply probes.xyz -r 1/300 -o near.npz"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "radius",
        help="every point within a distance of each query",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    options.add_inputs(parser)
    parser.add_argument(
        "-r", "--radius", metavar="R", required=True, help="exact, as 0.1 or 1/3; with --as, the nearest double"
    )
    options.add_output(parser, ".csv or .npz")
    options.add_workers(parser)


def run(args: argparse.Namespace) -> int:
    from exactann.arithmetic.numbers import nearest, non_negative
    from exactann.files.write import LIST_FORMATS, write_lists
    from exactann.search.knn import within

    radius = non_negative(args.radius, "-r")
    target = options.output(args, LIST_FORMATS, args.points, args.queries)
    points, queries = options.load_inputs(args)
    write_lists(target, *within(points, queries, nearest(radius) if args.dtype else radius, workers=args.workers))
    return 0
