"""`exactann cases`: the degenerate inputs with their exact answers, as files."""

import argparse
from pathlib import Path
from typing import Any

from exactann.cli import case_options, options

_DESCRIPTION = """\
Write degenerate inputs with their exact answers, for a test suite in any language.
Each case is a folder with the points, the queries, the k nearest, their distances,
the tied sets, and the points within a radius. DIR/README.txt specifies the files."""

_EXAMPLES = """\
examples:
  exactann cases -o testdata
  exactann cases -o testdata --dimensions 3 --format fvecs --max-points 200"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "cases", help="write degenerate inputs with their exact answers", description=_DESCRIPTION, epilog=_EXAMPLES
    )
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="a new or empty folder")
    case_options.add_case_options(parser, examples=8)


def run(args: argparse.Namespace) -> int:
    from exactann.testing.contracts import Contract
    from exactann.testing.programs import SUITE_FILE, check_folder, write_suite

    space = case_options.space(args)
    Contract(space).validate(space.dimensions(args.dimensions)[0], is_radius=False)
    check_folder(args.output, SUITE_FILE)
    count = write_suite(args.output, case_options.cases(args), space, args.format)
    options.note(f"wrote {count:,} cases to {args.output}; {SUITE_FILE} there specifies the files")
    return 0
