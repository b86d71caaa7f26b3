"""`exactann check`: any executable, tried on degenerate inputs."""

import argparse
import contextlib
import dataclasses
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

from exactann.cli import case_options, options

FAILED = 1

_DESCRIPTION = """\
Run PROGRAM on degenerate inputs, and audit every answer. No shell is involved.
In its arguments, {points} and {queries} become files with one point to a line, and
{k} the number of neighbours; with {radius} in place of {k}, it is a radius search.
With neither, PROGRAM is asked for one neighbour.
{n}, {m} and {d} are the numbers of points, queries and dimensions.

PROGRAM prints one line for each query: indices from 0, nearest first. If it prints
INDEX:DISTANCE for each, the distances are judged too.

A wrong answer, a crash, a hang or garbage is shrunk, and saved with the command
that repeats it. Exit status: 0 if there is none, 1 if there is."""

_EXAMPLES = """\
examples:
  exactann check --tolerance float64 -- ./kdtree {points} {queries} {k}
  exactann check --tolerance float64 --ties index --dimensions 3 -o failure -- ./kdtree {points} {queries} {k}
  exactann check --tolerance float32 --format fvecs -- ./balls {points} {queries} {radius}"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="try a program in any language on degenerate inputs",
        usage="%(prog)s [options] -- PROGRAM [ARG ...]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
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
    group.add_argument("--max-k", metavar="K", type=options.count, help="it is asked for no more neighbours")
    group.add_argument("--squared", action="store_true", help="the distances that it prints are squared")
    group.add_argument("--open", action="store_true", help="points at exactly {radius} are outside")
    case_options.add_case_options(parser, examples=24)
    parser.intermixing = True  # already done, as it were: what follows PROGRAM is not ours to reorder


def run(args: argparse.Namespace) -> int:
    from exactann.runtime.atomic import cleaning_up
    from exactann.testing.cases import with_k_at_most
    from exactann.testing.checks import search_failure
    from exactann.testing.contracts import Contract
    from exactann.testing.programs import CASE_FILE, Program, check_folder, placeholders
    from exactann.testing.sandbox import Sandbox

    command = _command(args.program)
    is_radius = "radius" in placeholders(command)
    max_k = _max_k(placeholders(command), args.max_k)
    contract = Contract(
        case_options.space(args),
        eps=args.eps,
        closed=not args.open,
        ties=args.ties,
        squared=args.squared,
        tolerance=args.tolerance,
    )
    dimensions = contract.space.dimensions(args.dimensions)
    contract.validate(dimensions[0], is_radius)
    if args.output is not None:
        check_folder(args.output, CASE_FILE)

    scratch = tempfile.TemporaryDirectory(prefix="exactann-", ignore_cleanup_errors=True)
    with cleaning_up(scratch.cleanup):
        program = Program(command, Path(scratch.name), args.format)
        with Sandbox(program, args.timeout) as sandbox:
            if args.replay is not None:
                return _replay(args.replay, sandbox, contract, is_radius, max_k)
            cases = case_options.cases(args, is_radius, args.tolerance)
            with contextlib.closing(cases):
                failure = search_failure(sandbox, contract, with_k_at_most(cases, max_k), dimensions)
    if failure is None:
        print("PASSED: every answer is right")
        return 0
    if not isinstance(failure.error, AssertionError):  # not the program's doing: it could not be started, say
        raise failure.error
    print(_save(failure, program, contract, args), end="")
    return FAILED


def _command(words: list[str]) -> list[str]:
    from exactann.testing.programs import placeholders

    command = words[1:] if words[:1] == ["--"] else words
    if not command:
        raise ValueError("name a program, as in: exactann check -- ./search {points} {queries} {k}")
    if shutil.which(command[0]) is None:
        raise ValueError(f"{command[0]}: there is no such executable; one in this folder is named as ./NAME")
    used = placeholders(command)
    if {"k", "radius"} <= used:
        raise ValueError("a search has {k} or {radius}, not both")
    if not {"points", "queries"} <= used:
        options.note("the program is not given both {points} and {queries}, so it cannot know the case")
    return command


def _max_k(used: set[str], asked: int | None) -> int | None:
    """A program that is told neither k nor a radius can only be looking for the nearest point."""
    if "k" in used:
        return asked
    if "radius" in used:
        if asked is not None:
            raise ValueError("--max-k is for a search with {k}, not with {radius}")
        return None
    if asked not in (None, 1):
        raise ValueError(f"--max-k {asked} needs {{k}} among the program's arguments")
    return 1


def _replay(folder: Path, sandbox: Any, contract: Any, is_radius: bool, max_k: int | None) -> int:
    from exactann.testing.cases import with_k_at_most
    from exactann.testing.checks import try_case
    from exactann.testing.programs import read_case
    from exactann.testing.shrinking import Failure

    case = read_case(folder, contract.space)
    case = dataclasses.replace(case, k=None) if is_radius else dataclasses.replace(case, radius=None)
    if case.argument is None:
        raise ValueError(f"{folder}: this case has no {'radius' if is_radius else 'k'}")
    [case] = with_k_at_most([case], max_k)
    try:
        try_case(sandbox, contract, case)
    except AssertionError as error:
        print(Failure(case, error))
        return FAILED
    print("PASSED: the answer is right")
    return 0


def _save(failure: Any, program: Any, contract: Any, args: argparse.Namespace) -> str:
    """Write the case, and return the report that is saved beside it."""
    from exactann.testing.programs import write_case

    case = failure.case
    folder = args.output or Path(Path(tempfile.mkdtemp(prefix="exactann-failure-", dir=".")).name)
    write_case(folder, case, contract.space, args.format)
    terms = contract.options | {"replay": folder, "format": args.format, "timeout": f"{args.timeout:g}"}
    defaults = {"format": "text", "timeout": "10"}
    flags = [_flag(name, value) for name, value in terms.items() if value != defaults.get(name)]
    repeat = shlex.join(["exactann", "check", *flags, "--", *program.command])
    alone = shlex.join(dataclasses.replace(program, folder=folder).arguments(case.points, case.queries, case.argument))
    report = (
        f"The program fails on the family {case.family!r}.\n{failure}\n\n"
        f"The case is in {folder}, with its exact answers. To repeat the failure:\n  {repeat}\n"
        f"To run the program alone:\n  {alone}\n"
    )
    (folder / "report.txt").write_text(report, "utf-8", "surrogateescape")
    (folder / "command.txt").write_text(repeat + "\n", "utf-8", "surrogateescape")
    return report


def _flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "--open" if name == "closed" else f"--{name}"
    text = ",".join(map(str, value)) if isinstance(value, list) else value
    return f"-p{text}" if name == "p" else f"--{name}={text}"
