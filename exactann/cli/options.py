"""What the commands share: options that mean the same in each, and the loading that goes with them."""

import argparse
import sys
from collections.abc import Collection
from typing import IO, Any

METRICS = ("euclidean", "cosine", "inner_product")

FORMATS_HELP = """\
Points come from tables (.csv .tsv .txt .xyz .pts), .npy, .ply, .las, .laz,
.fvecs, .ivecs, .bvecs, .fbin, .ibin, .u8bin, .i8bin or .hdf5. Each value is
taken exactly as the file states it: 0.1 in a table is one tenth."""


def note(message: str) -> None:
    """One line on standard error."""
    print("exactann:", " ".join(message.strip().splitlines()), file=sys.stderr, flush=True)


def count(text: str) -> int:
    """The type of an option such as -k."""
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"must be a whole number, at least 1; got {text!r}")
    return int(text)


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """POINTS, an optional QUERIES, and the options on how to read them."""
    parser.add_argument("points", metavar="POINTS", help="the file of points to search among")
    parser.add_argument(
        "queries", metavar="QUERIES", nargs="?", help="the file of queries (default: each point, leaving itself out)"
    )
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser, queries: bool = True) -> None:
    """The options that `load_points` and `load_queries` obey."""
    group = parser.add_argument_group("reading files")
    group.add_argument("--columns", metavar="A,B,C", help="the coordinates, by name, position from 0, or range as 1-3")
    if queries:
        group.add_argument("--query-columns", metavar="A,B,C", help="the same for QUERIES (default: as --columns)")
    group.add_argument("--as", dest="dtype", choices=("float64", "float32"), help="round the input to this type first")


def add_metric(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--metric", choices=METRICS, help="default: euclidean, or the one that an .hdf5 file names")


def add_workers(parser: argparse.ArgumentParser) -> None:
    def workers(text: str) -> int:
        return -1 if text == "-1" else count(text)

    parser.add_argument("--workers", metavar="N", type=workers, default=-1, help="threads (default: one for each core)")


def add_output(parser: argparse.ArgumentParser, formats: str) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", help=f"{formats} (default: CSV on standard output)")


def output(args: argparse.Namespace, suffixes: Collection[str], *inputs: str | None) -> str | IO[bytes]:
    """Where the results go, checked before the work: the file of -o, which is none of `inputs`, or standard output."""
    from exactann.runtime.atomic import check_output

    if args.output in (None, "-"):
        return sys.stdout.buffer
    check_output(args.output, suffixes, inputs)
    return args.output


def load_points(args: argparse.Namespace) -> Any:
    from exactann.files.read import read_points

    return read_points(args.points, columns=args.columns, dtype=args.dtype)


def load_queries(args: argparse.Namespace, d: int, source: str, names: list[str] | None = None) -> Any:
    """The queries, with the d coordinates of the points in `source`, which may have `names`; or None, if not given."""
    from exactann.files.read import read_queries
    from exactann.files.table import coordinate_names

    if args.queries is None:
        return None
    columns = args.query_columns or args.columns
    queries = read_queries(args.queries, columns=columns, dtype=args.dtype)
    if not columns:  # lon,lat beside lat,lon: the names decide
        theirs, ours = coordinate_names(args.queries), coordinate_names(source) if names is None else names
        if theirs != ours and sorted(theirs) == sorted(ours):
            queries = read_queries(args.queries, columns=ours, dtype=args.dtype)
    if queries.shape[1] != d:
        raise ValueError(
            f"{args.queries}: the queries have {queries.shape[1]} coordinates, but the points in {source} have {d}"
        )
    return queries


def load_inputs(args: argparse.Namespace) -> tuple[Any, Any]:
    points = load_points(args)
    return points, load_queries(args, points.shape[1], args.points)


def metric(args: argparse.Namespace) -> str:
    """The metric that was asked for, or else the one that the file of points is meant for."""
    from exactann.files.arrays import stated_metric

    name = args.metric or stated_metric(args.points) or "euclidean"
    if name not in METRICS:
        raise ValueError(f"{args.points}: it is meant for the metric {name!r}; choose one of ours with --metric")
    if not args.metric and name != "euclidean":
        note(f"using the {name} metric, which {args.points} names")
    return name
