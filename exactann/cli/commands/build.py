"""`exactann build`: make an index and store it."""

import argparse
import math
import os
from typing import Any

from exactann.cli import options, outputs

_TAKES = {
    "kdtree": (),
    "bbd": ("eps",),
    "cones": ("eps", "max_bytes"),
    "planes": ("eps", "max_bytes"),
    "zorder": (),
    "clarkson": ("eps", "lists", "seed", "max_seconds", "workers", "scheduler"),
    "delaunay": ("max_seconds", "workers", "scheduler"),
}

_DESCRIPTION = """\
Build an index and store it for `exactann query` and `exactann plot`.

  kdtree    exact, and the fastest for most jobs
  bbd       within 1+E: Chan's balanced box-decomposition tree
  cones     within 1+E: Chan's cones, for two or three dimensions
  planes    within 1+E: Chan's planes, for a few thousand points
  zorder    within a factor of about 2d^1.5, in any dimension d
  clarkson  within 1+E: a walk over lists, with a certificate for every query
  delaunay  exact: the walk over Delaunay lists"""

_EXAMPLES = """\
examples:
  exactann build scan.laz -o scan.index
  exactann build sites.csv --method cones --eps 1/10 -o sites.index
  exactann build sites.csv --method clarkson --eps 1/2 -o sites.index --certificate proof.cert"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "build", help="build an index and store it", description=_DESCRIPTION, epilog=_EXAMPLES
    )
    parser.add_argument("points", metavar="POINTS", help="the file of points")
    parser.add_argument("--method", choices=_TAKES, default="kdtree", help="default: kdtree")
    parser.add_argument("--eps", metavar="E", help="exact, as 0.1 or 1/3; needed by the methods that are within 1+E")
    parser.add_argument("-o", "--output", metavar="INDEX", required=True, help="where to store the index")
    parser.add_argument("--certificate", metavar="FILE", help="clarkson, delaunay: also write the proof")
    parser.add_argument("--lists", choices=("greedy", "reweight", "slices"), help="clarkson: how (default: greedy)")
    parser.add_argument("--seed", type=int, help="clarkson: fixes the levels and samples (default: 0)")
    parser.add_argument("--max-seconds", metavar="S", type=float, help="clarkson, delaunay: the longest build to try")
    parser.add_argument("--max-bytes", metavar="B", type=options.count, help="cones, planes: the largest build to try")
    options.add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="clarkson, delaunay: build on this Dask cluster")
    options.add_file_options(parser, queries=False)
    options.add_metric(parser, options.DISTANCES)


def run(args: argparse.Namespace) -> int:
    import pkgutil

    from exactann.arithmetic.numbers import non_negative
    from exactann.files.store import KINDS, save
    from exactann.metrics.euclidean import EUCLIDEAN

    kind, takes = pkgutil.resolve_name(KINDS[args.method]), _TAKES[args.method]
    if args.eps is not None:
        non_negative(args.eps, "--eps")
    elif "eps" in takes:
        raise ValueError(f"--method {args.method} needs --eps, such as --eps 1/2")
    if args.scheduler is not None and "scheduler" not in takes:
        raise ValueError(f"--method {args.method} is built on one machine; --scheduler is for clarkson and delaunay")
    outputs.check_output_of(outputs.INDEX, args.output, [args.points])
    if args.certificate:
        if not hasattr(kind, "certificate"):
            raise ValueError(f"--method {args.method} has no certificate; clarkson has one")
        if os.path.realpath(args.certificate) == os.path.realpath(args.output):
            raise ValueError(f"{args.output}: the index and the certificate need different files")
        outputs.check_output_of(outputs.CERTIFICATE, args.certificate, [args.points])
    search = options.load_search(args, euclidean_only=args.method != "kdtree")
    if args.method != "kdtree" and search.measure is not EUCLIDEAN:
        raise ValueError(
            f"--method {args.method} is Euclidean, with no box: use --method kdtree, or give --metric euclidean"
        )
    keywords = search.keywords if args.method == "kdtree" else {}
    for name in takes:
        if getattr(args, name) is not None:
            keywords["method" if name == "lists" else name] = getattr(args, name)
    options.announce(args)
    with options.naming_files(args):
        index = kind(search.points, **keywords)
    index._meaning = search.files[0].meaning
    save(index, args.output)
    if args.certificate:
        index.certificate().save(args.certificate)
    promise = "exact" if index.squared_factor == 1 else f"within a factor of {_root(index.squared_factor):.6g}"
    options.note(f"stored {index.n:,} points in {args.output}; every answer is {promise}")
    return 0


def _root(square: Any) -> float:
    return math.sqrt(square) if square < 1e300 else math.inf
