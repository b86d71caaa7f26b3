"""`exactann knn`: the k nearest points to each query."""

import argparse
from typing import Any

from exactann.cli import options

_DESCRIPTION = """\
Find the k nearest points to each query, in order of exact distance, then index.
The CSV has the columns query,rank,index,distance, all counted from 0. Columns
of latitude and longitude are searched on the globe, in metres. An output of .las,
.laz or .ply is the queries with the field distance or, if k is more than 1,
mean_distance and max_distance."""

_EXAMPLES = """\
examples:
  exactann knn survey.csv -k 3
  exactann knn scan.laz -k 10 -o neighbours.npz
  exactann knn airports.csv -k 5 -o nearest.csv
  exactann knn before.laz after.laz -o change.laz
  exactann knn scan.laz -k 8 -o outliers.laz
  exactann knn atoms.csv -k 12 --boxsize 10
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
    options.add_skip_zeros(parser)
    options.add_output(parser, ".csv, .npz; ground truth as .ivecs, .ibin, .bin, .hdf5; a cloud as .las, .laz, .ply")
    options.add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="search shard by shard on this Dask cluster")


def run(args: argparse.Namespace) -> int:
    from exactann.files.clouds import CLOUD_FORMATS, CloudOutput
    from exactann.files.formats.hdf5 import HDF5
    from exactann.files.write import KNN_FORMATS, check_knn_output, write_knn
    from exactann.runtime.atomic import suffix
    from exactann.search.api import knn

    target = options.output(args, (*KNN_FORMATS, *CLOUD_FORMATS), args.points, args.queries)
    kind = suffix(target) if isinstance(target, str) else ".csv"
    search = options.load_search(args)
    if kind in HDF5 and search.measure.boxsize:
        raise ValueError(f"{target}: an ann-benchmarks file cannot state a periodic box")
    points, queries, k = search.points, search.queries, args.k
    keywords = search.keywords
    cloud = CloudOutput(search.files[-1], args.output) if kind in CLOUD_FORMATS else None
    if isinstance(target, str) and not cloud:
        check_knn_output(target, points, queries, search.metric)
    options.announce(args)
    if k > (available := max(0, len(points) - int(points.absent.sum()) - (queries is None))):
        options.note(f"k is {k:,}, but a query has only {available:,} points to choose from")
        if kind == ".csv" or cloud:  # neither holds the padding
            k = available + 1
    with options.naming_files(args):
        distances, indices = knn(points, queries, k, workers=args.workers, scheduler=args.scheduler, **keywords)
    if cloud and args.k == 1:
        cloud.write(distance=distances[:, 0])
    elif cloud:
        cloud.write(mean_distance=distances.mean(axis=1), max_distance=distances.max(axis=1))
    else:
        write_knn(target, distances, indices, points, queries, search.metric)
    return 0
