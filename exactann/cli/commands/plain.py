"""`exactann plain`: write any point file as exact rationals, which is what `exactann-check` reads."""

import argparse
import contextlib
from typing import Any

from exactann.cli import options, outputs

_DESCRIPTION = """\
Write the points exactly as exactann reads them: one to a line, as rationals in
lowest terms with commas between, like -3/4,5,0. This is the file that the proved
checker, exactann-check, takes. Its SHA-256 is the one in a certificate's first line."""

_EXAMPLES = """\
examples:
  exactann plain scan.ply -o scan.txt
  exactann-check scan.txt proof.cert"""

_ROWS_AT_ONCE = 4096


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "plain",
        help="write points as exact rationals, for the proved checker",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    parser.add_argument("points", metavar="POINTS", help="the file of points, read as it was for the certificate")
    parser.add_argument("-o", "--output", metavar="OUT", help="a text file (default: standard output)")
    options.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    from exactann.points.convert import as_points
    from exactann.runtime.atomic import replacing

    target = options.output(args, (), args.points)
    if isinstance(target, str):
        outputs.check_output_of(outputs.RATIONALS, target, [args.points])
    points = as_points(options.load_points(args))
    options.announce(args)
    with replacing(target) if isinstance(target, str) else contextlib.nullcontext(target) as file:
        for start in range(0, len(points), _ROWS_AT_ONCE):
            rows = points.take(slice(start, start + _ROWS_AT_ONCE)).rationals()
            file.write("".join(",".join(map(str, row)) + "\n" for row in rows).encode())
    return 0
