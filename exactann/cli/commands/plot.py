"""`exactann plot`: draw what a stored index does for one 2-D query."""

import argparse
import re
from typing import Any

from exactann.cli import options

_FORMATS = (".png", ".svg", ".pdf")

_DESCRIPTION = """\
Draw one 2-D query: a BBD-tree's cells and the two balls, the cones and their
candidates, or the walk down the levels. With --cover, draw why the walk may stop
where it does: the Apollonius balls of that site, covered by those of its list."""

_EXAMPLES = """\
examples:
  exactann plot sites.index --at 0.4,0.6 -o query.png
  exactann plot bbd.index --at -3,1/3 -r 2 -o cells.svg
  exactann plot clarkson.index --at 0.4,0.6 --cover --keep 3 -o stuck.png"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("plot", help="draw one 2-D query", description=_DESCRIPTION, epilog=_EXAMPLES)
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or argparse takes the point -3,1 for an option
    parser.add_argument("index", metavar="INDEX", help="the stored index")
    parser.add_argument("--at", metavar="X,Y", required=True, help="the query")
    parser.add_argument("-o", "--output", metavar="FIGURE", required=True, help=", ".join(_FORMATS))
    parser.add_argument("-r", "--radius", metavar="R", help="bbd: of the range query (default: out to 25 sites)")
    parser.add_argument("--cover", action="store_true", help="clarkson, delaunay: the balls of the answer's site")
    parser.add_argument("--keep", metavar="N", type=options.count, help="the cover by only the list's N nearest")


def run(args: argparse.Namespace) -> int:
    from exactann.clarkson.index import WalkIndex
    from exactann.files.store import load
    from exactann.plots import plot_cover, plot_query
    from exactann.plots.canvas import check_plane
    from exactann.points.convert import as_batch
    from exactann.runtime.atomic import check_output, replacing, suffix

    check_output(args.output, _FORMATS, [args.index])
    at, index = as_batch(args.at.split(","), 2, "--at")[0].row(0), load(args.index)
    check_plane(index.points)
    if not (args.cover or args.keep):
        figure = plot_query(index, at, args.radius)
    elif isinstance(index, WalkIndex):
        site = index.query(at)[1]
        members = index.lists[site]
        squares = index.squared_distances(index.points.row(site), members)
        kept = [member for _, member in sorted(zip(squares, members, strict=True))][: args.keep]
        figure = plot_cover(index.points, site, kept, index.eps)
    else:
        raise ValueError(f"{args.index}: a {type(index).__name__} has no lists; --cover needs clarkson or delaunay")
    with replacing(args.output) as file:
        figure.savefig(file, format=suffix(args.output)[1:])
    return 0
