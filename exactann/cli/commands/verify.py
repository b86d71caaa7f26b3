"""`exactann verify`: test a certificate against the caller's own points, and print what it proves."""

import argparse
from typing import Any

from exactann.cli import options
from exactann.cli.commands.certify import claim

_DESCRIPTION = """\
Recompute every step of a certificate in exact arithmetic. The file chooses its
own eps, step and lists, so read the claim that is printed. An invalid certificate
gives its reason, and exit status 1."""

_EXAMPLES = """\
examples:
  exactann build sites.csv --method clarkson --eps 1/2 -o sites.index --certificate proof.json
  exactann verify sites.csv proof.json"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "verify",
        help="check a certificate against your own points",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    parser.add_argument("points", metavar="POINTS", help="the file of sites, read as it was for the certificate")
    parser.add_argument("certificate", metavar="CERTIFICATE", help="from `exactann build` or `exactann certify`")
    options.add_reading(parser, queries=False)


def run(args: argparse.Namespace) -> int:
    from exactann.checker import InvalidCertificate, verify
    from exactann.points.intake import as_points
    from exactann.runtime.progress import bar

    points = options.load_points(args)
    try:
        with bar(len(points), "verifying") as advance:
            proved = verify(as_points(points).rationals(), args.certificate, advance)
    except InvalidCertificate as error:
        print(f"invalid: {args.certificate}: {error}")
        return 1
    print(claim(proved.eps, proved.step, proved.lists))
    return 0
