"""`exactann check` and `cases`: try a program on degenerate inputs, or write those inputs with their exact answers."""

import argparse
import contextlib
import dataclasses
import shlex
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import non_negative
from exactann.cli.inputs import metric_options
from exactann.cli.outputs import FAILED
from exactann.cli.parsers import note
from exactann.runtime.atomic import cleaning_up
from exactann.runtime.progress import bar
from exactann.testing.cases import MetricSpace, knn_cases, radius_cases, with_k_at_most
from exactann.testing.checks import search_failure, try_case
from exactann.testing.contracts import Contract
from exactann.testing.programs import (
    CASE_FILE,
    SUITE_FILE,
    Program,
    check_folder,
    placeholders,
    read_case,
    write_case,
    write_suite,
)
from exactann.testing.sandbox import Sandbox
from exactann.testing.shrinking import Failure


def run_check(args: argparse.Namespace) -> int:
    command = _command(args.program)
    is_radius = "radius" in placeholders(command)
    max_k = _max_k(placeholders(command), args.max_k)
    contract = Contract(
        _space(args),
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
            cases = _cases(args, is_radius, args.tolerance)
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
    command = words[1:] if words[:1] == ["--"] else words
    if not command:
        raise ValueError("name a program, as in: exactann check -- ./search {points} {queries} {k}")
    if shutil.which(command[0]) is None:
        raise ValueError(f"{command[0]}: there is no such executable; one in this folder is named as ./NAME")
    used = placeholders(command)
    if {"k", "radius"} <= used:
        raise ValueError("a search has {k} or {radius}, not both")
    if not {"points", "queries"} <= used:
        note("the program is not given both {points} and {queries}, so it cannot know the case")
    return command


def _max_k(used: set[str], given: int | None) -> int | None:
    """A program that is told neither k nor a radius can only be looking for the nearest point."""
    if "k" in used:
        return given
    if "radius" in used:
        if given is not None:
            raise ValueError("--max-k is for a search with {k}, not with {radius}")
        return None
    if given not in (None, 1):
        raise ValueError(f"--max-k {given} needs {{k}} among the program's arguments")
    return 1


def _replay(folder: Path, sandbox: Any, contract: Any, is_radius: bool, max_k: int | None) -> int:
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


def run_cases(args: argparse.Namespace) -> int:
    space = _space(args)
    Contract(space).validate(space.dimensions(args.dimensions)[0], is_radius=False)
    check_folder(args.output, SUITE_FILE)
    count = write_suite(args.output, _cases(args), space, args.format)
    note(f"wrote {count:,} cases to {args.output}; {SUITE_FILE} there specifies the files")
    return 0


def _space(args: argparse.Namespace) -> Any:
    """The metric. A box's sides are the nearest doubles, as a program would read them."""
    name, p, boxsize = metric_options(args, round_box=True)
    return MetricSpace(name or "euclidean", p, boxsize)


def _cases(args: argparse.Namespace, is_radius: bool = False, tolerance: str | None = None) -> Generator:
    """The cases that the options choose, with a progress bar. Bad options raise before the first case is asked for."""
    try:
        dtype = np.dtype(args.dtype or ("float32" if args.format == "fvecs" else tolerance or "float64"))
    except TypeError:
        raise ValueError(f"--dtype must be float64, float32 or an integer type; got {args.dtype!r}") from None
    if args.format == "fvecs" and dtype != np.float32:
        raise ValueError(f"fvecs files hold float32, not {dtype}")
    non_negative(args.seed, "--seed")
    chosen = _space(args)
    families = chosen.families(args.families, dtype, tolerance)
    dimensions = chosen.dimensions(args.dimensions)
    make = radius_cases if is_radius else knn_cases

    def counted() -> Generator:
        with bar(len(families) * args.examples, "cases") as advance:
            for case in make(families, dtype, args.seed, dimensions, args.examples, args.max_points, **chosen.options):
                yield case
                advance(1)

    return counted()
