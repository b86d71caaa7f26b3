"""`exactann certify`: prove a neighbour graph right for every query, or print a query at which its walk gets stuck."""

import argparse
from fractions import Fraction
from typing import Any

from exactann.cli import options, outputs

_DESCRIPTION = """\
The walk moves from a site s to a site t on its list while (1+S)|q-t| < |q-s|.
Prove that, for every query q and every start, it stops within 1+E of the nearest
distance; or print a query at which it does not (exit status 1).

LISTS has one list of indices, counted from 0, for each point: the output of
`exactann knn`, rows of text, or an (n, k) array padded with -1."""

_EXAMPLES = """\
examples:
  exactann knn sites.csv -k 20 -o graph.npz
  exactann certify sites.csv graph.npz --eps 1/2 --step 0 -o proof.cert"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "certify",
        help="prove a neighbour graph right for every query, or find one that fails",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    parser.add_argument("points", metavar="POINTS", help="the file of sites")
    parser.add_argument("lists", metavar="LISTS", help="the file of their neighbour lists")
    parser.add_argument("--eps", metavar="E", required=True, help="exact, as 0.5 or 1/2")
    parser.add_argument("--step", metavar="S", help="default: E/2; 0 is the greedy walk of graph indexes")
    parser.add_argument("-o", "--output", metavar="CERTIFICATE", help="save the proof")
    parser.add_argument("--max-seconds", metavar="T", help="refuse a job estimated to take longer (default: 3600)")
    options.add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="prove the lists on this Dask cluster")
    options.add_reading(parser, queries=False)


def run(args: argparse.Namespace) -> int:
    from exactann.arithmetic.numbers import non_negative
    from exactann.clarkson.certificate import factors
    from exactann.clarkson.certify import certify_lists
    from exactann.files.graphs import read_graph
    from exactann.runtime.executor import MAX_SECONDS

    eps, step = factors(
        non_negative(args.eps, "--eps"), None if args.step is None else non_negative(args.step, "--step")
    )
    if args.output is not None:
        outputs.check_output_of(outputs.CERTIFICATE, args.output, (args.points, args.lists))
    points = options.load_points(args)
    lists = read_graph(args.lists, *points.shape)
    options.announce(args)
    limit = args.max_seconds or MAX_SECONDS
    verdict = certify_lists(points, lists, eps, step, workers=args.workers, scheduler=args.scheduler, max_seconds=limit)
    if verdict.certificate is None:
        refutation, *remarks = str(verdict).splitlines()
        print(refutation)
        print("query:", ",".join(map(_spelled, verdict.witness or ())))
        print("stuck at site:", verdict.site)
        print("better site:", verdict.better)
        for remark in remarks:
            options.note(remark)
        return 1
    if args.output is not None:
        verdict.certificate.save(args.output)
    print(claim(eps, step, lists))
    return 0


def claim(eps: Any, step: Any, lists: list[list[int]]) -> str:
    return (
        f"proved: for every query and every start, the walk with step {step} stops within 1 + {eps} times the nearest "
        f"distance\neps: {eps}\nstep: {step}\nsites: {len(lists)}\nlist entries: {sum(map(len, lists))}"
    )


def _spelled(x: Fraction) -> str:
    """Exactly: as a decimal if a short one will do, and otherwise as a fraction."""
    from gmpy2 import mpq

    short = f"{float(x):.15g}" if abs(x) < 1e300 else "0"
    return short if Fraction(short) == x else str(mpq(x))
