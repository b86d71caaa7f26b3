"""`exactann audit-graph`: say where a neighbour graph fails, and what it does guarantee."""

import argparse
from typing import Any

from exactann.cli import options

_DESCRIPTION = """\
Judge the greedy walk over a neighbour graph, exactly: whether it finds every stored
point, and bounds on the least E for which it always ends within 1+E of the nearest
distance. With --eps, list every site that has a failing query.
The exit status is 1 if a site fails at --eps or, without it, is a dead end.
The work is quadratic in the number of points."""

LISTS_HELP = """\
LISTS is an HNSW or NSG index of faiss, an index of hnswlib, the graph of a DiskANN
memory index, or any file of indices that `exactann certify` takes."""

_EXAMPLES = """\
examples:
  exactann audit-graph base.u8bin hnsw.faiss
  exactann audit-graph sites.csv graph.npz --eps 1/10 --plot failures.png"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "audit-graph",
        help="find where a neighbour graph fails, and bound its error",
        description=f"{_DESCRIPTION}\n\n{LISTS_HELP}",
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    add_graph(parser, "list the sites that fail at this E, as 0.1 or 1/10")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the summary")
    parser.add_argument("--max-faults", metavar="N", type=options.count, default=1000, help="in JSON (default: 1000)")
    parser.add_argument("--plot", metavar="PICTURE", help="in 2-D, draw the failing sites: .png, .svg or .pdf")


def add_graph(parser: argparse.ArgumentParser, eps_help: str) -> None:
    """The arguments that `load_graph` reads."""
    parser.add_argument("points", metavar="POINTS", help="the file of sites")
    parser.add_argument("lists", metavar="LISTS", help="the file of their neighbour lists")
    parser.add_argument("--eps", metavar="E", help=eps_help)
    parser.add_argument("--step", metavar="S", default="0", help="a move must gain 1+S (default: 0, the greedy walk)")
    parser.add_argument("--max-seconds", metavar="T", help="refuse a stage estimated to take longer (default: 3600)")
    options.add_workers(parser)
    options.add_reading(parser, queries=False)


def load_graph(args: argparse.Namespace) -> tuple[Any, list[list[int]], dict[str, Any]]:
    """The points, the lists, and the keywords of `audit_graph` and `repair_lists`."""
    from exactann.arithmetic.numbers import non_negative
    from exactann.files.graphs import read_graph
    from exactann.runtime.executor import MAX_SECONDS

    keywords = {
        "eps": None if args.eps is None else non_negative(args.eps, "--eps"),
        "step": non_negative(args.step, "--step"),
        "workers": args.workers,
        "max_seconds": args.max_seconds or MAX_SECONDS,
    }
    points = options.load_points(args)
    return points, read_graph(args.lists, *points.shape), keywords


def run(args: argparse.Namespace) -> int:
    from exactann.graphs.audit import audit_graph
    from exactann.runtime.atomic import check_output, replacing, suffix

    points, lists, keywords = load_graph(args)
    if args.plot is not None:
        from exactann.plots.canvas import check_plane
        from exactann.plots.graph import plot_failures
        from exactann.points.convert import as_points

        check_output(args.plot, (".png", ".svg", ".pdf"), (args.points, args.lists))
        check_plane(as_points(points))
    options.announce(args)
    report = audit_graph(points, lists, **keywords)
    if args.plot is not None:
        with replacing(args.plot) as file:
            plot_failures(points, report).savefig(file, format=suffix(args.plot)[1:])
    print(report.to_json(args.max_faults) if args.json else report)
    return 0 if report.ok else 1
