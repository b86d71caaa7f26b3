"""`exactann query`: ask a stored index."""

import argparse
from typing import Any

from exactann.cli import options

_DESCRIPTION = """\
Find a neighbour of each query with an index that `exactann build` stored, within
that index's guarantee. The CSV has the columns query,rank,index,distance."""

_EXAMPLES = """\
examples:
  exactann query sites.index probes.csv
  exactann query scan.index probes.xyz -k 10 -o neighbours.npz"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("query", help="ask a stored index", description=_DESCRIPTION, epilog=_EXAMPLES)
    parser.add_argument("index", metavar="INDEX", help="the stored index")
    parser.add_argument("queries", metavar="QUERIES", help="the file of queries")
    parser.add_argument("-k", type=options.count, default=1, help="kdtree: neighbours for each query (default: 1)")
    options.add_output(parser, ".csv or .npz")
    options.add_workers(parser)
    options.add_file_options(parser, queries=False, stored=True)
    options.add_metric(parser, options.DISTANCES, default="that of the index")


def run(args: argparse.Namespace) -> int:
    from exactann.cli.inputs import load_queries
    from exactann.files.store import load
    from exactann.files.write import LIST_FORMATS, write_knn
    from exactann.metrics.euclidean import EUCLIDEAN
    from exactann.search.api import knn
    from exactann.search.kdtree.tree import KDTree

    target = options.output(args, LIST_FORMATS, args.index, args.queries)
    index = load(args.index)
    is_tree = isinstance(index, KDTree)
    if args.k > 1 and not is_tree:
        raise ValueError(f"{args.index}: a {type(index).__name__} finds one neighbour; -k needs --method kdtree")
    search = load_queries(args, index)
    if search.measure is not EUCLIDEAN and not is_tree:
        raise ValueError(f"{args.index}: a {type(index).__name__} is Euclidean; other metrics need --method kdtree")
    options.announce(args)
    with options.naming_files(args):
        if is_tree:
            distances, indices = knn(index, search.queries, args.k, workers=args.workers, **search.keywords)
        else:
            distances, indices = index.query(search.queries, workers=args.workers)
    write_knn(target, distances.reshape(-1, args.k), indices.reshape(-1, args.k), search.points)
    return 0
