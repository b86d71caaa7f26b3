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
    options.add_reading(parser, queries=False)
    parser.set_defaults(query_columns=None)


def run(args: argparse.Namespace) -> int:
    from exactann.files.store import load_with_columns
    from exactann.files.write import LIST_FORMATS, write_knn
    from exactann.search.kdtree.interface import KDTree

    target = options.output(args, LIST_FORMATS, args.index, args.queries)
    index, names = load_with_columns(args.index)
    if args.k > 1 and not isinstance(index, KDTree):
        raise ValueError(f"{args.index}: a {type(index).__name__} finds one neighbour; -k needs --method kdtree")
    queries = options.load_queries(args, index.m, args.index, names)
    answer = index.query(queries, **({"k": args.k} if args.k > 1 else {}), workers=args.workers)
    distances, indices = (part.reshape(len(queries), args.k) for part in answer)
    write_knn(target, distances, indices, index.points)
    return 0
