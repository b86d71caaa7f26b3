"""`exactann verify`: test a certificate against the caller's own points, and print what it proves."""

import argparse
import contextlib
import re
from typing import Any

from exactann.cli import options
from exactann.cli.commands.certify import claim

_DESCRIPTION = """\
Recompute every step of a certificate in exact arithmetic. The file chooses its
own eps, step and lists, so say what you need with --eps, --step and --lists, or
read the claim that is printed. A certificate that is invalid, or that claims less,
gives the reason and exit status 1.

For a certificate of check_containment, POINTS is the site, kept, then others."""

_EXAMPLES = """\
examples:
  exactann build sites.csv --method clarkson --eps 1/2 -o sites.index --certificate proof.cert
  exactann verify sites.csv proof.cert --eps 1/2
  exactann verify sites.csv proof.cert --eps 1/10 --step 0 --lists graph.npz"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "verify",
        help="check a certificate against your own points",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    parser.add_argument("points", metavar="POINTS", help="the file of sites, read as it was for the certificate")
    parser.add_argument("certificate", metavar="CERTIFICATE", help="from `exactann build` or `exactann certify`")
    parser.add_argument("--eps", metavar="E", help="require that its eps is at most E")
    parser.add_argument("--step", metavar="S", help="require that it covers the walk with step S; 0 is the greedy walk")
    parser.add_argument("--lists", metavar="LISTS", help="require that it covers the graph in this file")
    parser.add_argument("--containment", action="store_true", help="let a proof for one site meet --eps and --step")
    parser.add_argument("--shard", metavar="I/K", type=_shard, default=(1, 1), help="check the I-th of K runs of sites")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="check on this Dask cluster")
    parser.add_argument("--proved", action="store_true", help="take the verdict from the checker that is proved in Coq")
    options.add_workers(parser)
    options.add_reading(parser, queries=False)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"must be as 2/8, from 1/8 to 8/8; got {text!r}")
    return int(match[1]), int(match[2])


def run(args: argparse.Namespace) -> int:
    from exactann.arithmetic.numbers import non_negative
    from exactann.checker import ClaimMismatch, InvalidCertificate, verify
    from exactann.files.graphs import read_graph
    from exactann.points.convert import as_points
    from exactann.runtime.executor import connected
    from exactann.runtime.progress import bar

    eps = None if args.eps is None else non_negative(args.eps, "--eps")
    step = None if args.step is None else non_negative(args.step, "--step")
    points = as_points(options.load_points(args))
    lists = None if args.lists is None else read_graph(args.lists, *points.shape)
    wants_walk = any(x is not None for x in (eps, step, lists)) and not args.containment
    cluster = contextlib.nullcontext() if args.scheduler is None else connected(args.scheduler)
    try:
        with cluster as client, bar(len(points) // args.shard[1], "verifying") as advance:
            proved = verify(
                points.rationals(),
                args.certificate,
                advance,
                eps=eps,
                step=step,
                lists=lists,
                allow_containment=True,
                shard=args.shard,
                workers=args.workers,
                scheduler=client,
                proved=args.proved,
            )
    except InvalidCertificate as error:
        print(f"{'another claim' if isinstance(error, ClaimMismatch) else 'invalid'}: {args.certificate}: {error}")
        return 1
    if proved.first_rival and wants_walk:
        print(f"another claim: {args.certificate}: it proves one site's list, not a walk; --containment accepts that")
        return 1
    print(_statement(proved, args.shard))
    if proved.checker:
        print(f"checked by {proved.checker}")
    return 0


def _statement(proved: Any, shard: tuple[int, int]) -> str:
    headline, figures = claim(proved.eps, proved.step, proved.packed_lists).split("\n", 1)
    if shard[1] > 1:
        headline = (
            f"shard {shard[0]} of {shard[1]} holds: {len(proved.sites)} sites from {proved.sites.start} on. "
            "The claim is proved once every shard holds"
        )
    elif proved.first_rival:
        headline = (
            f"proved, for point 0 alone: where none of the next {proved.first_rival - 1} points is nearer than it by "
            f"more than 1 + {proved.step}, no later point is nearer by more than 1 + {proved.eps}"
        )
    return f"{headline}\n{figures}"
