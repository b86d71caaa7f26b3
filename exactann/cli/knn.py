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
  exactann knn base.npy query.npy -k 10 --metric cosine"""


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
    distances, indices = knn(points, queries, k, metric=metric, workers=args.workers)
    write_knn(target, distances, indices, points, queries, metric)
    return 0
