"""The options and the help of every command. Only the standard library is imported, so that `--help` is instant.

The handler of a command such as `knn` is `run_knn`, in a module of `commands/` that is imported only when it runs.
"""

import argparse
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

BAD_INPUT = 2

DISTANCES = ("euclidean", "manhattan", "chebyshev", "minkowski", "great_circle", "haversine")
BALL_METRICS = (*DISTANCES, "cosine")
METRICS = (*BALL_METRICS, "inner_product")

# For each method of `exactann build`, the options that its class takes.
METHODS = {
    "kdtree": (),
    "flat": (),
    "bbd": ("eps",),
    "cones": ("eps", "max_bytes"),
    "planes": ("eps", "max_bytes"),
    "zorder": (),
    "clarkson": ("eps", "lists", "seed", "max_seconds", "workers", "scheduler"),
    "delaunay": ("max_seconds", "workers", "scheduler"),
}

USUAL_PARTS = ("search", "scan", "audit")
PARTS = (*USUAL_PARTS, "predicates", "delaunay", "chan", "clarkson")

_Commands = argparse._SubParsersAction

_IMPLIED = "great_circle for latitude and longitude, the metric that the file names, or euclidean"

_FORMATS = """\
Points come from tables (.csv .tsv .txt .xyz .pts .parquet), .npy, .ply, .pcd,
.obj, .off, .las, .laz, .tsp, .fvecs, .ivecs, .bvecs, .fbin, .ibin, .u8bin, .i8bin
or .hdf5. A file may be compressed, as .csv.gz is, and - is standard input.
Each value is taken exactly as the file states it: 0.1 in a table is one tenth."""

_LISTS = """\
LISTS is an HNSW or NSG index of faiss, an index of hnswlib, the graph of a DiskANN
memory index, or any file of indices that `exactann certify` takes."""

_EPILOG = """\
examples:
  exactann knn scan.laz -k 10 -o neighbours.npz
  exactann radius sites.csv queries.csv -r 0.5
  exactann audit base.npy queries.npy answers.npy --html report.html
  exactann build sites.csv --method clarkson --eps 1/2 -o sites.index --certificate proof.cert
  exactann verify sites.csv proof.cert

`exactann COMMAND --help` describes a command.
Exit status: 0 done or passed, 1 an audit or a proof failed, 2 bad input,
3 a fault in exactann, 130 interrupted."""


class Parser(argparse.ArgumentParser):
    """Keeps the lines of a description as they are, and reports a mistake in one line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message} (see {self.prog} --help)\n")


class CommandParser(Parser):
    """Takes options between the files too, as in `knn POINTS -k 3 QUERIES`."""

    intermixing = False  # while true, it parses in the usual way, which is how argparse does the intermixed one

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.intermixing:
            return super().parse_known_args(args, namespace)
        self.intermixing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self.intermixing = False


def note(message: str) -> None:
    """Print one line on standard error."""
    print("exactann:", " ".join(message.strip().splitlines()), file=sys.stderr, flush=True)


def make_parser() -> Parser:
    """The parser of the whole command line."""
    parser = Parser(prog="exactann", description="Nearest-neighbour search that is provably right.", epilog=_EPILOG)
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", parser_class=CommandParser)
    _add_knn(commands)
    _add_radius(commands)
    _add_query(commands)
    _add_build(commands)
    _add_plot(commands)
    _add_delaunay(commands)
    _add_audit(commands)
    _add_audit_delaunay(commands)
    _add_audit_graph(commands)
    _add_repair(commands)
    _add_certify(commands)
    _add_verify(commands)
    _add_plain(commands)
    _add_check(commands)
    _add_cases(commands)
    _add_compile(commands)
    return parser


def _command(commands: _Commands, name: str, module: str, summary: str, text: str) -> CommandParser:
    """Add a command. Its `text` is a description and then examples, which the help prints below the options."""
    description, _, examples = text.partition("\n\nexamples:")
    parser = commands.add_parser(name, help=summary, description=description, epilog=f"examples:{examples}")
    parser.set_defaults(handler=f"exactann.cli.commands.{module}:run_{name.replace('-', '_')}")
    return parser


_KNN = """\
Find the k nearest points to each query, in order of exact distance, then index.
The CSV has the columns query,rank,index,distance, all counted from 0. Columns
of latitude and longitude are searched on the globe, in metres. An output of .las,
.laz or .ply is the queries with the field distance or, if k is more than 1,
mean_distance and max_distance. With -r, a query that has no point so near has
no row in a CSV.

examples:
  exactann knn survey.csv -k 3
  exactann knn scan.laz -k 10 -o neighbours.npz
  exactann knn airports.csv -k 5 -o nearest.csv
  exactann knn airports.csv customers.parquet -r 50km --id icao --query-id customer --skip-missing
  exactann knn before.laz after.laz -o change.laz
  exactann knn scan.laz -k 8 -o outliers.laz
  exactann knn atoms.csv -k 12 --boxsize 10
  exactann knn base.fvecs query.fvecs -k 100 -o truth.ivecs
  exactann knn base.npy query.npy -k 10 --metric cosine
  exactann knn base.u8bin query.u8bin -k 100 -o truth.bin --scheduler tcp://127.0.0.1:8786"""


def _add_knn(commands: _Commands) -> None:
    parser = _command(commands, "knn", "search", "the k nearest points to each query", _KNN)
    _add_inputs(parser)
    parser.add_argument("-k", type=_count, default=1, help="neighbours for each query (default: 1)")
    parser.add_argument("-r", "--radius", metavar="R", help="only those within R; on the globe, with a unit, as 50km")
    _add_ids(parser)
    _add_metric(parser)
    _add_skip_zeros(parser)
    _add_output(parser, ".csv, .npz; ground truth as .ivecs, .ibin, .bin, .hdf5; a cloud as .las, .laz, .ply")
    _add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="search shard by shard on this Dask cluster")


_RADIUS = """\
Find every point within R of each query, those at exactly R included, in order of
exact distance, then index. The CSV has the columns query,rank,index,distance, all
counted from 0. In an .npz, query i has indices[starts[i]:starts[i + 1]].
An output of .las, .laz or .ply is the queries with a field for the count.

examples:
  exactann radius survey.csv -r 0.5
  exactann radius scan.ply probes.xyz -r 1/300 -o near.npz
  exactann radius scan.laz -r 0.5 -o density.laz
  exactann radius airports.csv -r 50km
  exactann radius atoms.csv -r 2.5 --boxsize 10,10,0"""


def _add_radius(commands: _Commands) -> None:
    parser = _command(commands, "radius", "search", "every point within a distance of each query", _RADIUS)
    _add_inputs(parser)
    parser.add_argument(
        "-r", "--radius", metavar="R", required=True, help="exact, as 0.1 or 1/3; on the globe, with a unit, as 50km"
    )
    _add_ids(parser)
    _add_metric(parser, BALL_METRICS)
    _add_output(parser, ".csv, .npz; a cloud as .las, .laz, .ply")
    _add_workers(parser)


_QUERY = """\
Find a neighbour of each query with an index that `exactann build` stored, within
that index's guarantee. The CSV has the columns query,rank,index,distance.

examples:
  exactann query sites.index probes.csv
  exactann query scan.index probes.xyz -k 10 -o neighbours.npz"""


def _add_query(commands: _Commands) -> None:
    parser = _command(commands, "query", "search", "ask a stored index", _QUERY)
    parser.add_argument("index", metavar="INDEX", help="the stored index")
    parser.add_argument("queries", metavar="QUERIES", help="the file of queries")
    parser.add_argument("-k", type=_count, default=1, help="kdtree, flat: neighbours for each query (default: 1)")
    _add_ids(parser, "the column of ids that `exactann build --id` stored")
    _add_output(parser, ".csv or .npz")
    _add_workers(parser)
    _add_file_options(parser, queries=False, stored=True)
    _add_metric(parser, METRICS, default="that of the index")


_BUILD = """\
Build an index and store it for `exactann query` and `exactann plot`.

  kdtree    exact, and the fastest for most jobs
  flat      exact, in high dimensions and under cosine or the inner product
  bbd       within 1+E: Chan's balanced box-decomposition tree
  cones     within 1+E: Chan's cones, for two or three dimensions
  planes    within 1+E: Chan's planes, for a few thousand points
  zorder    within a factor of about 2d^1.5, in any dimension d
  clarkson  within 1+E: a walk over lists, with a certificate for every query
  delaunay  exact: the walk over Delaunay lists

examples:
  exactann build scan.laz -o scan.index
  exactann build sites.csv --method cones --eps 1/10 -o sites.index
  exactann build sites.csv --method clarkson --eps 1/2 -o sites.index --certificate proof.cert"""


def _add_build(commands: _Commands) -> None:
    parser = _command(commands, "build", "index", "build an index and store it", _BUILD)
    parser.add_argument("points", metavar="POINTS", help="the file of points")
    parser.add_argument("--method", choices=METHODS, default="kdtree", help="default: kdtree")
    parser.add_argument("--eps", metavar="E", help="exact, as 0.1 or 1/3; needed by the methods that are within 1+E")
    parser.add_argument("-o", "--output", metavar="INDEX", required=True, help="where to store the index")
    parser.add_argument("--id", metavar="COLUMN", help="also store this column, for `exactann query --id`")
    parser.add_argument("--certificate", metavar="FILE", help="clarkson, delaunay: also write the proof")
    parser.add_argument("--lists", choices=("greedy", "reweight", "slices"), help="clarkson: how (default: greedy)")
    parser.add_argument("--seed", type=int, help="clarkson: fixes the levels and samples (default: 0)")
    parser.add_argument("--max-seconds", metavar="S", type=float, help="clarkson, delaunay: the longest build to try")
    parser.add_argument("--max-bytes", metavar="B", type=_count, help="cones, planes: the largest build to try")
    _add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="clarkson, delaunay: build on this Dask cluster")
    _add_file_options(parser, queries=False, indexed=True)
    _add_metric(parser, METRICS)


_PLOT = """\
Draw one 2-D query: a BBD-tree's cells and the two balls, the cones and their
candidates, or the walk down the levels. With --cover, draw why the walk may stop
where it does: the Apollonius balls of that site, covered by those of its list.

examples:
  exactann plot sites.index --at 0.4,0.6 -o query.png
  exactann plot bbd.index --at -3,1/3 -r 2 -o cells.svg
  exactann plot clarkson.index --at 0.4,0.6 --cover --keep 3 -o stuck.png"""


def _add_plot(commands: _Commands) -> None:
    parser = _command(commands, "plot", "plot", "draw one 2-D query", _PLOT)
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or argparse takes the point -3,1 for an option
    parser.add_argument("index", metavar="INDEX", help="the stored index")
    parser.add_argument("--at", metavar="X,Y", required=True, help="the query")
    parser.add_argument("-o", "--output", metavar="FIGURE", required=True, help=".png, .svg or .pdf")
    parser.add_argument("-r", "--radius", metavar="R", help="bbd: of the range query (default: out to 25 sites)")
    parser.add_argument("--cover", action="store_true", help="clarkson, delaunay: the balls of the answer's site")
    parser.add_argument("--keep", metavar="N", type=_count, help="the cover by only the list's N nearest")


_DELAUNAY = """\
Triangulate POINTS exactly, in 2-D or 3-D. No point is left out but exact copies.
The result has a row of point indices, counted from 0, for each triangle or tetrahedron.

examples:
  exactann delaunay terrain.laz --columns x,y -o triangles.npy
  exactann delaunay nodes.txt -o tetrahedra.csv"""


def _add_delaunay(commands: _Commands) -> None:
    parser = _command(commands, "delaunay", "index", "triangulate points exactly", _DELAUNAY)
    parser.add_argument("points", metavar="POINTS", help="the file of points")
    _add_reading(parser, queries=False)
    parser.add_argument("--max-bytes", type=_count, metavar="N", help="refuse a larger mesh (default: 4 GiB)")
    _add_output(parser, ".csv, .tsv, .txt, .npy or .ivecs")


_AUDIT = """\
Judge ANSWERS as the nearest points to each query or, with -r, as the points within
a radius. Any choice among tied points is right. ANSWERS is a table of indices from
0, the CSV of `exactann knn`, or .npz, .npy, .ivecs, .ibin, .bin, .rangeres or .hdf5.
Exit status: 0 if the answers are right, 1 if they are not.

examples:
  exactann audit base.fvecs query.fvecs truth.ivecs
  exactann audit scan.ply probes.xyz found.npy --tolerance float32 --html audit.html
  exactann audit base.npy query.npy found.npz --eps 0.1 --json
  exactann audit survey.csv near.csv -r 0.5"""


def _add_audit(commands: _Commands) -> None:
    parser = _command(commands, "audit", "audit", "check another program's neighbours exactly", _AUDIT)
    _add_inputs(parser)
    parser.add_argument("answers", metavar="ANSWERS", help="the file of indices to judge")
    parser.add_argument("--eps", metavar="E", help="allow 1 + E times the true distance at each rank")
    parser.add_argument(
        "--tolerance", choices=("float64", "float32"), help="forgive what rounding in this precision could confuse"
    )
    _add_metric(parser)
    _add_skip_zeros(parser)
    parser.add_argument("-k", type=_count, help="judge this many ranks (default: as many as ANSWERS has)")
    parser.add_argument("--squared", action="store_true", help="the distances in ANSWERS are squared; with -r, R is")
    parser.add_argument("--ignore-distances", action="store_true", help="judge the indices alone")
    parser.add_argument("-r", "--radius", metavar="R", help="judge a radius search; with --as, R is the nearest double")
    parser.add_argument("--open", action="store_true", help="with -r: points at exactly R are outside")
    parser.add_argument("--proved", action="store_true", help="take the verdict from the checker that is proved in Coq")
    _add_json(parser)
    parser.add_argument("--html", metavar="FILE", help="also write a page with a plot and pictures of the worst faults")
    _add_workers(parser)


_AUDIT_DELAUNAY = """\
Judge SIMPLICES as a Delaunay triangulation of POINTS, in 2-D or 3-D: they must tile
the convex hull, use every distinct point and have empty open circumballs. SIMPLICES
is a table with a row of indices for each, .npy or .ivecs. A first line that holds
only their number, as Qhull writes, is skipped.
Exit status: 0 if the triangulation is right, 1 if it is not.

examples:
  exactann audit-delaunay terrain.npy triangles.npy
  exactann audit-delaunay nodes.txt tetrahedra.txt --as float64 --one-based --json"""


def _add_audit_delaunay(commands: _Commands) -> None:
    parser = _command(
        commands, "audit-delaunay", "audit", "check another program's Delaunay triangulation exactly", _AUDIT_DELAUNAY
    )
    parser.add_argument("points", metavar="POINTS", help="the file of points")
    parser.add_argument("simplices", metavar="SIMPLICES", help="the file of triangles or tetrahedra")
    _add_reading(parser, queries=False)
    parser.add_argument("--one-based", action="store_true", help="the indices count from 1, not from 0")
    parser.add_argument(
        "--tolerance", choices=("float32", "float64"), help="forgive what rounding in this precision explains"
    )
    _add_json(parser)
    _add_workers(parser)


_AUDIT_GRAPH = f"""\
Judge the greedy walk over a neighbour graph, exactly: whether it finds every stored
point, and bounds on the least E for which it always ends within 1+E of the nearest
distance. With --eps, list every site that has a failing query.
The exit status is 1 if a site fails at --eps or, without it, is a dead end.
The work is quadratic in the number of points.

{_LISTS}

examples:
  exactann audit-graph base.u8bin hnsw.faiss
  exactann audit-graph sites.csv graph.npz --eps 1/10 --plot failures.png"""


def _add_audit_graph(commands: _Commands) -> None:
    parser = _command(
        commands, "audit-graph", "graph", "find where a neighbour graph fails, and bound its error", _AUDIT_GRAPH
    )
    _add_graph(parser, "list the sites that fail at this E, as 0.1 or 1/10")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the summary")
    parser.add_argument("--max-faults", metavar="N", type=_count, default=1000, help="in JSON (default: 1000)")
    parser.add_argument("--plot", metavar="PICTURE", help="in 2-D, draw the failing sites: .png, .svg or .pdf")


_REPAIR = f"""\
Keep every edge, and add few until the greedy walk ends within 1+E of the nearest
distance for every query or, without --eps, until it finds every stored point.
The work is quadratic in the number of points, but for --eps in up to 4 dimensions.

{_LISTS}

examples:
  exactann repair base.u8bin hnsw.faiss -o navigable.npz
  exactann repair sites.csv graph.npz --eps 1/10 -o right.npz
  exactann certify sites.csv right.npz --eps 1/10 --step 0 -o proof.cert"""


def _add_repair(commands: _Commands) -> None:
    parser = _command(commands, "repair", "graph", "add few edges to a neighbour graph, until it is right", _REPAIR)
    _add_graph(parser, "exact, as 0.1 or 1/10 (default: only make the graph navigable)")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the repaired graph, as .npz")


_CERTIFY = """\
The walk moves from a site s to a site t on its list while (1+S)|q-t| < |q-s|.
Prove that, for every query q and every start, it stops within 1+E of the nearest
distance; or print a query at which it does not (exit status 1).

LISTS has one list of indices, counted from 0, for each point: the output of
`exactann knn`, rows of text, or an (n, k) array padded with -1.

examples:
  exactann knn sites.csv -k 20 -o graph.npz
  exactann certify sites.csv graph.npz --eps 1/2 --step 0 -o proof.cert"""


def _add_certify(commands: _Commands) -> None:
    parser = _command(
        commands, "certify", "graph", "prove a neighbour graph right for every query, or find one that fails", _CERTIFY
    )
    parser.add_argument("points", metavar="POINTS", help="the file of sites")
    parser.add_argument("lists", metavar="LISTS", help="the file of their neighbour lists")
    parser.add_argument("--eps", metavar="E", required=True, help="exact, as 0.5 or 1/2")
    parser.add_argument("--step", metavar="S", help="default: E/2; 0 is the greedy walk of graph indexes")
    parser.add_argument("-o", "--output", metavar="CERTIFICATE", help="save the proof")
    parser.add_argument("--max-seconds", metavar="T", help="refuse a job estimated to take longer (default: 3600)")
    _add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="prove the lists on this Dask cluster")
    _add_reading(parser, queries=False)


_VERIFY = """\
Recompute every step of a certificate in exact arithmetic. The file chooses its
own eps, step and lists, so say what you need with --eps, --step and --lists, or
read the claim that is printed. A certificate that is invalid, or that claims less,
gives the reason and exit status 1.

For a certificate of check_containment, POINTS is the site, kept, then others.

examples:
  exactann build sites.csv --method clarkson --eps 1/2 -o sites.index --certificate proof.cert
  exactann verify sites.csv proof.cert --eps 1/2
  exactann verify sites.csv proof.cert --eps 1/10 --step 0 --lists graph.npz"""


def _add_verify(commands: _Commands) -> None:
    parser = _command(commands, "verify", "graph", "check a certificate against your own points", _VERIFY)
    parser.add_argument("points", metavar="POINTS", help="the file of sites, read as it was for the certificate")
    parser.add_argument("certificate", metavar="CERTIFICATE", help="from `exactann build` or `exactann certify`")
    parser.add_argument("--eps", metavar="E", help="require that its eps is at most E")
    parser.add_argument("--step", metavar="S", help="require that it covers the walk with step S; 0 is the greedy walk")
    parser.add_argument("--lists", metavar="LISTS", help="require that it covers the graph in this file")
    parser.add_argument("--containment", action="store_true", help="let a proof for one site meet --eps and --step")
    parser.add_argument("--shard", metavar="I/K", type=_shard, default=(1, 1), help="check the I-th of K runs of sites")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="check on this Dask cluster")
    parser.add_argument("--proved", action="store_true", help="take the verdict from the checker that is proved in Coq")
    _add_workers(parser)
    _add_reading(parser, queries=False)


_PLAIN = """\
Write the points exactly as exactann reads them: one to a line, as rationals in
lowest terms with commas between, like -3/4,5,0. This is the file that the proved
checker, exactann-check, takes. Its SHA-256 is the one in a certificate's first line.

examples:
  exactann plain scan.ply -o scan.txt
  exactann-check scan.txt proof.cert"""


def _add_plain(commands: _Commands) -> None:
    parser = _command(commands, "plain", "graph", "write points as exact rationals, for the proved checker", _PLAIN)
    parser.add_argument("points", metavar="POINTS", help="the file of points, read as it was for the certificate")
    parser.add_argument("-o", "--output", metavar="OUT", help="a text file (default: standard output)")
    _add_reading(parser)


_CHECK = """\
Run PROGRAM on degenerate inputs, and audit every answer. No shell is involved.
In its arguments, {points} and {queries} become files with one point to a line, and
{k} the number of neighbours; with {radius} in place of {k}, it is a radius search.
With neither, PROGRAM is asked for one neighbour.
{n}, {m} and {d} are the numbers of points, queries and dimensions.

PROGRAM prints one line for each query: indices from 0, nearest first. If it prints
INDEX:DISTANCE for each, the distances are judged too.

A wrong answer, a crash, a hang or garbage is shrunk, and saved with the command
that repeats it. Exit status: 0 if there is none, 1 if there is.

examples:
  exactann check --tolerance float64 -- ./kdtree {points} {queries} {k}
  exactann check --tolerance float64 --ties index --dimensions 3 -o failure -- ./kdtree {points} {queries} {k}
  exactann check --tolerance float32 --format fvecs -- ./balls {points} {queries} {radius}"""


def _add_check(commands: _Commands) -> None:
    parser = _command(commands, "check", "check", "try a program in any language on degenerate inputs", _CHECK)
    parser.usage = "%(prog)s [options] -- PROGRAM [ARG ...]"
    parser.add_argument("program", metavar="PROGRAM ARG", nargs=argparse.REMAINDER, help="the command to run")
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, help="where a failure goes (default: a new exactann-failure-…)"
    )
    parser.add_argument("--replay", metavar="DIR", type=Path, help="run only the case saved in this folder")
    parser.add_argument("--timeout", metavar="S", type=float, default=10, help="seconds for one run (default: 10)")
    group = parser.add_argument_group("what the program promises")
    group.add_argument(
        "--tolerance", choices=("float64", "float32"), help="forgive what rounding in this precision could confuse"
    )
    group.add_argument("--eps", metavar="E", default=0, help="allow 1 + E times the true distance at each rank")
    group.add_argument("--ties", choices=("any", "index"), default="any", help="index: a tie goes to the lower index")
    group.add_argument("--max-k", metavar="K", type=_count, help="it is asked for no more neighbours")
    group.add_argument("--squared", action="store_true", help="the distances that it prints are squared")
    group.add_argument("--open", action="store_true", help="points at exactly {radius} are outside")
    _add_case_options(parser, examples=24)
    parser.intermixing = True  # so that the words after PROGRAM are never reordered


_CASES = """\
Write degenerate inputs with their exact answers, for a test suite in any language.
Each case is a folder with the points, the queries, the k nearest, their distances,
the tied sets, and the points within a radius. DIR/README.txt specifies the files.

examples:
  exactann cases -o testdata
  exactann cases -o testdata --dimensions 3 --format fvecs --max-points 200"""


def _add_cases(commands: _Commands) -> None:
    parser = _command(commands, "cases", "check", "write degenerate inputs with their exact answers", _CASES)
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="a new or empty folder")
    _add_case_options(parser, examples=8)


_COMPILE = """\
Compile now what large jobs would otherwise compile on first use, and keep it on disk:
for a container image, or for each machine of a cluster. Run it with the same Python,
processor type and NUMBA_CACHE_DIR as those jobs.

examples:
  exactann compile
  exactann compile search --dimension 3
  exactann compile search --metric manhattan
  exactann compile chan clarkson"""


def _add_compile(commands: _Commands) -> None:
    parser = _command(commands, "compile", "compile", "fill the cache of machine code ahead of time", _COMPILE)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default, {', '.join(USUAL_PARTS)}"
    )
    parser.add_argument(
        "--dimension", type=int, action="append", metavar="D", help="only for points with D axes; by default, for all"
    )
    _add_metric(parser, DISTANCES, default="euclidean; for the part `search`")


# Options that several commands share.


def _add_inputs(parser: argparse.ArgumentParser) -> None:
    """POINTS, an optional QUERIES, and the options on how to read them."""
    parser.add_argument("points", metavar="POINTS", help="the file of points to search among")
    parser.add_argument(
        "queries", metavar="QUERIES", nargs="?", help="the file of queries (default: each point, leaving itself out)"
    )
    _add_file_options(parser, queries=True)


def _add_reading(parser: argparse.ArgumentParser, queries: bool = False) -> None:
    """The options of a command that reads points and knows only Euclidean distance."""
    _add_file_options(parser, queries)
    parser.add_argument("--metric", choices=["euclidean"], help="even if the file is meant for another, as lat,lon is")


def _add_file_options(
    parser: argparse.ArgumentParser, queries: bool, stored: bool = False, indexed: bool = False
) -> None:
    """For POINTS, perhaps with `queries` or to be `indexed`; or for the queries of a `stored` index."""
    parser.epilog = f"{_FORMATS}\n\n{parser.epilog}"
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
    if queries or stored or indexed:
        group.add_argument(
            "--skip-missing", action="store_true", help="pass over rows that lack a coordinate, keeping the indices"
        )
    group.add_argument("--delimiter", metavar="C", help="between a table's cells: a character, tab or space")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a table has a row of names")
    group.add_argument("--header-line", metavar="N", type=_count, help="the line that holds the names, counted from 1")
    group.add_argument("--comments", action=argparse.BooleanOptionalAction, help="whether #, %% or // starts a comment")
    group.add_argument("--as", dest="dtype", choices=("float64", "float32"), help="round the input to this type first")
    # The files of every command are read by the same code, so an option that a command lacks has its default.
    parser.set_defaults(query_columns=None, query_format=None, id=None, query_id=None, p=None, boxsize=None)
    parser.set_defaults(ignore_system=False, skip_missing=False, skip_zeros=False)


def _add_metric(parser: argparse.ArgumentParser, metrics: Collection[str] = METRICS, default: str = _IMPLIED) -> None:
    """--metric, -p and --boxsize. They go after the options on files."""
    group = parser.add_argument_group("distance")
    group.add_argument("--metric", metavar="NAME", choices=metrics, help=f"{', '.join(metrics)} (default: {default})")
    group.add_argument("-p", metavar="P", help="minkowski: the power, from 1 to inf")
    group.add_argument("--boxsize", metavar="L[,L…]", help="a periodic box, or its size on each axis (0: no wrapping)")


def _add_ids(parser: argparse.ArgumentParser, source: str = "this column of POINTS") -> None:
    parser.add_argument("--id", metavar="COLUMN", help=f"add {source} to the CSV, as id")
    parser.add_argument("--query-id", metavar="COLUMN", help="add this column of QUERIES to the CSV, as query_id")


def _add_skip_zeros(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skip-zeros", action="store_true", help="cosine: pass over zero vectors, keeping the indices")


def _add_workers(parser: argparse.ArgumentParser) -> None:
    def workers(text: str) -> int:
        return -1 if text == "-1" else _count(text)

    parser.add_argument("--workers", metavar="N", type=workers, default=-1, help="threads (default: one for each core)")


def _add_output(parser: argparse.ArgumentParser, formats: str) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", help=f"{formats} (default: CSV on standard output)")


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the summary")
    parser.add_argument(
        "--max-faults", metavar="N", type=_count, default=1000, help="list N faults in JSON (default: 1000)"
    )


def _add_graph(parser: argparse.ArgumentParser, eps_help: str) -> None:
    """The arguments that `_load_graph`, in commands/graph.py, reads."""
    parser.add_argument("points", metavar="POINTS", help="the file of sites")
    parser.add_argument("lists", metavar="LISTS", help="the file of their neighbour lists")
    parser.add_argument("--eps", metavar="E", help=eps_help)
    parser.add_argument("--step", metavar="S", default="0", help="a move must gain 1+S (default: 0, the greedy walk)")
    parser.add_argument("--max-seconds", metavar="T", help="refuse a stage estimated to take longer (default: 3600)")
    _add_workers(parser)
    _add_reading(parser, queries=False)


def _add_case_options(parser: argparse.ArgumentParser, examples: int) -> None:
    _add_metric(parser, default="euclidean")
    group = parser.add_argument_group("the cases")
    group.add_argument("--format", choices=("text", "npy", "fvecs"), default="text", help="of points (default: text)")
    group.add_argument(
        "--dtype", metavar="T", help="float64, float32, uint8, int32, … (default: float64, unless float32 is implied)"
    )
    group.add_argument("--dimensions", metavar="D,D", type=_counts, help="only these (default: 21, from 1 to 129)")
    group.add_argument("--families", metavar="F,F", type=_words, help="only these (default: all that suit)")
    group.add_argument(
        "--examples", metavar="N", type=_count, default=examples, help=f"of each family (default: {examples})"
    )
    group.add_argument("--max-points", metavar="N", type=_count, default=5000, help="(default: 5000)")
    group.add_argument("--seed", metavar="N", type=int, default=0, help="fixes the cases (default: 0)")


def _count(text: str) -> int:
    """The type of an option such as -k."""
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"must be a whole number, at least 1; got {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"must be as 2/8, from 1/8 to 8/8; got {text!r}")
    return int(match[1]), int(match[2])


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def _counts(text: str) -> list[int]:
    return [_count(word) for word in _words(text)]
