"""`exactann repair`: add few edges to a neighbour graph, until it is right."""

import argparse
from typing import Any

from exactann.cli import options
from exactann.cli.commands.audit_graph import LISTS_HELP, add_graph, load_graph

_DESCRIPTION = """\
Keep every edge, and add few until the greedy walk ends within 1+E of the nearest
distance for every query or, without --eps, until it finds every stored point.
The work is quadratic in the number of points, but for --eps in up to 4 dimensions."""

_EXAMPLES = """\
examples:
  exactann repair base.u8bin hnsw.faiss -o navigable.npz
  exactann repair sites.csv graph.npz --eps 1/10 -o right.npz
  exactann certify sites.csv right.npz --eps 1/10 --step 0 -o proof.cert"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "repair",
        help="add few edges to a neighbour graph, until it is right",
        description=f"{_DESCRIPTION}\n\n{LISTS_HELP}",
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    add_graph(parser, "exact, as 0.1 or 1/10 (default: only make the graph navigable)")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the repaired graph, as .npz")


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from exactann.files.graphs import write_graph
    from exactann.graphs.repair import repair_lists
    from exactann.graphs.report import format_degrees
    from exactann.runtime.atomic import check_output

    check_output(args.output, (".npz",), (args.points, args.lists))
    points, lists, keywords = load_graph(args)
    options.announce(args)
    repaired = repair_lists(points, lists, **keywords)
    write_graph(args.output, repaired)
    before, after = (np.array([len(members) for members in graph], np.intp) for graph in (lists, repaired))
    goal = "finds every stored point" if args.eps is None else f"is right at eps {keywords['eps']}"
    print(f"repaired: the walk with step {keywords['step']} {goal}")
    print(f"added: {(after - before).sum():,} edges, to {np.count_nonzero(after - before):,} of {len(lists):,} lists")
    print(f"before: {format_degrees(before)}\nafter: {format_degrees(after)}")
    return 0
