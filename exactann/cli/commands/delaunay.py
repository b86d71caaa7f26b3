"""`exactann delaunay`: the exact Delaunay triangulation of a file's points."""

import argparse
from typing import Any

from exactann.cli import options

_DESCRIPTION = """\
Triangulate POINTS exactly, in 2-D or 3-D. No point is left out but exact copies.
The result has a row of point indices, counted from 0, for each triangle or tetrahedron."""

_EXAMPLES = """\
examples:
  exactann delaunay terrain.laz --columns x,y -o triangles.npy
  exactann delaunay nodes.txt -o tetrahedra.csv"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "delaunay",
        help="triangulate points exactly",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    parser.add_argument("points", metavar="POINTS", help="the file of points")
    options.add_reading(parser, queries=False)
    parser.add_argument("--max-bytes", type=options.count, metavar="N", help="refuse a larger mesh (default: 4 GiB)")
    options.add_output(parser, ".csv, .tsv, .txt, .npy or .ivecs")


def run(args: argparse.Namespace) -> int:
    from exactann.delaunay.triangulation import MAX_BYTES, Delaunay
    from exactann.files.write import SIMPLEX_FORMATS, write_simplices

    output = options.output(args, SIMPLEX_FORMATS, args.points)
    write_simplices(output, Delaunay(options.load_points(args), max_bytes=args.max_bytes or MAX_BYTES).simplices)
    return 0
