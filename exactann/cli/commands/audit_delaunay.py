"""`exactann audit-delaunay`: whether another program's triangulation is right."""

import argparse
from typing import Any

from exactann.cli import options
from exactann.cli.commands.audit import add_json, finish

_DESCRIPTION = """\
Judge SIMPLICES as a Delaunay triangulation of POINTS, in 2-D or 3-D: they must tile
the convex hull, use every distinct point and have empty open circumballs. SIMPLICES
is a table with a row of indices for each, .npy or .ivecs. A first line that holds
only their number, as Qhull writes, is skipped.
Exit status: 0 if the triangulation is right, 1 if it is not."""

_EXAMPLES = """\
examples:
  exactann audit-delaunay terrain.npy triangles.npy
  exactann audit-delaunay nodes.txt tetrahedra.txt --as float64 --one-based --json"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "audit-delaunay",
        help="check another program's Delaunay triangulation exactly",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    parser.add_argument("points", metavar="POINTS", help="the file of points")
    parser.add_argument("simplices", metavar="SIMPLICES", help="the file of triangles or tetrahedra")
    options.add_reading(parser, queries=False)
    parser.add_argument("--one-based", action="store_true", help="the indices count from 1, not from 0")
    parser.add_argument(
        "--tolerance", choices=("float32", "float64"), help="forgive what rounding in this precision explains"
    )
    add_json(parser)
    options.add_workers(parser)


def run(args: argparse.Namespace) -> int:
    from exactann.oracle.delaunay.audit import audit_delaunay
    from exactann.oracle.task import rounded_inputs

    points = options.load_points(args)
    simplices = _read_simplices(args.simplices, points.shape[1]) - args.one_based
    report = audit_delaunay(points, simplices, tolerance=args.tolerance, workers=args.workers)
    if not report.ok and not args.dtype:
        for dtype, [rounded] in rounded_inputs([points]):
            if audit_delaunay(rounded, simplices, tolerance=args.tolerance, workers=args.workers).ok:
                report.notes.append(f"The faults vanish under --as {dtype}: the mesh is right for the rounded input.")
                break
    return finish(report, args)


def _read_simplices(path: str, d: int) -> Any:
    import numpy as np

    from exactann.files.answers import read_answers

    table, _ = read_answers(path)
    opens_with_count = len(table) and table[0, 0] == len(table) - 1 and (table[0, 1:] == -1).all()
    if opens_with_count:
        table = table[1:]
    if len(table) and d in (2, 3) and table.shape[1] != d + 1:
        raise ValueError(f"{path}: its rows hold {table.shape[1]} indices, but a simplex in {d}-D has {d + 1}")
    return table if len(table) else np.empty((0, d + 1), np.int64)
