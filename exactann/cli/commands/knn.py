"""`exactann knn`: the k nearest points to each query."""

import argparse
from typing import Any

from exactann.cli import options

_DESCRIPTION = """\
Find the k nearest points to each query, in order of exact distance, then index.
The CSV has the columns query,rank,index,distance, all counted from 0."""

_EXAMPLES = """\
examples:
  exactann knn survey.csv -k 3
  exactann knn scan.laz -k 10 -o neighbours.npz
  exactann knn airports.csv --columns lat,lon -o nearest.csv
  exactann knn base.fvecs query.fvecs -k 100 -o truth.ivecs
  exactann knn base.npy query.npy -k 10 --metric cosine
  exactann knn base.u8bin query.u8bin -k 100 -o truth.bin --scheduler tcp://127.0.0.1:8786"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "knn",
        help="the k nearest points to each query",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    options.add_inputs(parser)
    parser.add_argument("-k", type=options.count, default=1, help="neighbours for each query (default: 1)")
    options.add_metric(parser)
    options.add_output(parser, ".csv, .npz, or ground truth as .ivecs, .ibin, .bin or .hdf5")
    options.add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="search shard by shard on this Dask cluster")


def run(args: argparse.Namespace) -> int:
    from exactann.files.write import KNN_FORMATS, check_knn_output, write_knn
    from exactann.runtime.atomic import suffix
    from exactann.search.knn import knn

    target = options.output(args, KNN_FORMATS, args.points, args.queries)
    points, queries = options.load_inputs(args)
    metric, k = options.metric(args), args.k
    if isinstance(target, str):
        check_knn_output(target, points, queries, metric)
    if k > (available := len(points) - (queries is None)):
        options.note(f"k is {k:,}, but a query has only {available:,} points to choose from")
        if not isinstance(target, str) or suffix(target) == ".csv":  # CSV leaves the padding out
            k = len(points)
    try:
        distances, indices = knn(points, queries, k, metric=metric, workers=args.workers, scheduler=args.scheduler)
    except ValueError as error:  # a complaint about a row names the file
        role, found, rest = str(error).partition(", row ")
        if not found or role not in ("points", "queries"):
            raise
        raise ValueError(f"{getattr(args, role)}, row {rest}") from None
    write_knn(target, distances, indices, points, queries, metric)
    return 0
