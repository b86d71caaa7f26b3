"""`exactann compile`: fill the cache of machine code ahead of time."""

import argparse
from typing import Any

from exactann.cli import options

_DESCRIPTION = """\
Compile now what large jobs would otherwise compile on first use, and keep it on disk:
for a container image, or for each machine of a cluster. Run it with the same Python,
processor type and NUMBA_CACHE_DIR as those jobs."""

_EXAMPLES = """\
examples:
  exactann compile
  exactann compile search --dimension 3
  exactann compile search --metric manhattan
  exactann compile chan clarkson"""

_USUAL = ("search", "scan", "audit")
_PARTS = (*_USUAL, "predicates", "chan", "clarkson")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "compile", help="fill the cache of machine code ahead of time", description=_DESCRIPTION, epilog=_EXAMPLES
    )
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(_PARTS)}; by default, {', '.join(_USUAL)}"
    )
    parser.add_argument(
        "--dimension", type=int, action="append", metavar="D", help="only for points with D axes; by default, for all"
    )
    options.add_metric(parser, options.DISTANCES, default="euclidean; for the part `search`")


def run(args: argparse.Namespace) -> int:
    from exactann.cli import rehearsal
    from exactann.cli.inputs import metric_options
    from exactann.metrics.registry import adjusted, metric_named

    unknown = [part for part in args.parts if part not in _PARTS]
    if unknown:
        raise ValueError(f"there is no part {unknown[0]!r}; choose from {', '.join(_PARTS)}")
    if min(args.dimension or [1]) < 1:
        raise ValueError("--dimension must be at least 1")
    metric = metric_named(*metric_options(args))
    if metric.boxsize:
        metric = adjusted(metric, boxsize=1)  # all boxes share their code
    for part in args.parts or _USUAL:
        rehearsal.rehearse(part, args.dimension or [2, 3, 4], metric)
        options.note(f"{part} is ready")
    return 0
