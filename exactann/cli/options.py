"""What the commands share: options that mean the same in each, and the loading that goes with them."""

import argparse
import contextlib
import sys
from collections.abc import Collection, Iterator
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exactann.cli.inputs import CommandInputs

DISTANCES = ("euclidean", "manhattan", "chebyshev", "minkowski", "great_circle", "haversine")
METRICS = (*DISTANCES, "cosine", "inner_product")

_IMPLIED = "great_circle for latitude and longitude, the metric that the file names, or euclidean"

FORMATS_HELP = """\
Points come from tables (.csv .tsv .txt .xyz .pts .parquet), .npy, .ply, .pcd,
.obj, .off, .las, .laz, .tsp, .fvecs, .ivecs, .bvecs, .fbin, .ibin, .u8bin, .i8bin
or .hdf5. A file may be compressed, as .csv.gz is, and - is standard input.
Each value is taken exactly as the file states it: 0.1 in a table is one tenth."""


def note(message: str) -> None:
    """One line on standard error."""
    print("exactann:", " ".join(message.strip().splitlines()), file=sys.stderr, flush=True)


def announce(args: argparse.Namespace) -> None:
    """Say, once, which points, columns and metric the command uses.

    A command calls this when it has checked its input, so that a refusal stays one line. If it does not, `main` does.
    """
    if summary := vars(args).pop("summary", None):
        note(summary)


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
    add_file_options(parser, queries=True)


def add_reading(parser: argparse.ArgumentParser, queries: bool = False) -> None:
    """The options of a command that reads points and knows only Euclidean distance."""
    add_file_options(parser, queries)
    parser.add_argument("--metric", choices=["euclidean"], help="even if the file is meant for another, as lat,lon is")


def add_file_options(parser: argparse.ArgumentParser, queries: bool, stored: bool = False) -> None:
    """For POINTS, perhaps with `queries`; or for the queries of a `stored` index."""
    group = parser.add_argument_group("reading files")
    group.add_argument("--columns", metavar="A,B,C", help="the coordinates, by name, position from 0, or range as 1-3")
    group.add_argument("--format", metavar="EXT", help="such as csv or ply (default: the file's extension)")
    if queries:
        group.add_argument("--query-columns", metavar="A,B,C", help="for QUERIES (default: as --columns)")
        group.add_argument("--query-format", metavar="EXT", help="for QUERIES (default: as --format)")
    if queries or stored:
        group.add_argument(
            "--ignore-system", action="store_true", help="even if the coordinate systems or units differ"
        )
    group.add_argument("--delimiter", metavar="C", help="between a table's cells: a character, tab or space")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a table has a row of names")
    group.add_argument("--comments", action=argparse.BooleanOptionalAction, help="whether #, %% or // starts a comment")
    group.add_argument("--as", dest="dtype", choices=("float64", "float32"), help="round the input to this type first")
    parser.set_defaults(query_columns=None, query_format=None, ignore_system=False)
    parser.set_defaults(metrics=["euclidean"], p=None, boxsize=None, skip_zeros=False)  # until they are added


def add_metric(parser: argparse.ArgumentParser, metrics: Collection[str] = METRICS, default: str = _IMPLIED) -> None:
    """--metric, -p and --boxsize. They go after the options on files."""
    group = parser.add_argument_group("distance")
    group.add_argument("--metric", metavar="NAME", choices=metrics, help=f"{', '.join(metrics)} (default: {default})")
    group.add_argument("-p", metavar="P", help="minkowski: the power, from 1 to inf")
    group.add_argument("--boxsize", metavar="L[,L…]", help="a periodic box, or its size on each axis (0: no wrapping)")
    parser.set_defaults(metrics=metrics)


def add_skip_zeros(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skip-zeros", action="store_true", help="cosine: pass over zero vectors, keeping the indices")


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


def load_search(args: argparse.Namespace, euclidean_only: bool = False) -> "CommandInputs":
    """The points, the queries and the metric."""
    from exactann.cli import inputs

    return inputs.load_search(args, euclidean_only)


def load_points(args: argparse.Namespace) -> Any:
    """The points, for a command that has no queries and no choice of metric."""
    from exactann.points.convert import as_points

    with naming_files(args):
        return as_points(load_search(args).points)


@contextlib.contextmanager
def naming_files(args: argparse.Namespace) -> Iterator[None]:
    """Where the library complains of a row of "points" or "queries", name the file."""
    try:
        yield
    except ValueError as error:
        role, found, rest = str(error).partition(", row ")
        if not found or not getattr(args, role, None):
            raise
        raise ValueError(f"{getattr(args, role)}, row {rest}") from None
