"""The `exactann` command. Results go to standard output, all else to standard error, and bad input is one line.

A command is a module in `commands/` with `add_parser(subparsers)` and `run(args)`. It imports NumPy and Numba inside
`run` only, so that help is instant.
"""

import argparse
import importlib
import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from typing import Any, NoReturn

from exactann.cli import commands
from exactann.cli.interrupts import INTERRUPTED, exit_if_interrupted_while_compiling, interruptible
from exactann.cli.options import announce, note
from exactann.runtime.progress import shown

COMMANDS = [
    importlib.import_module(f"{commands.__name__}.{found.name}") for found in pkgutil.iter_modules(commands.__path__)
]

BAD_INPUT, CRASHED, BROKEN_PIPE = 2, 3, 141  # a command returns 1 only for a failed audit or proof

_COMPILING = "compiling for this machine and this kind of input; later runs skip this step"
_EPILOG = """\
examples:
  exactann knn scan.laz -k 10 -o neighbours.npz
  exactann radius sites.csv queries.csv -r 0.5
  exactann audit base.npy queries.npy answers.npy --html report.html
  exactann build sites.csv --method clarkson --eps 1/2 -o sites.index --certificate proof.cert
  exactann verify sites.csv proof.cert

`exactann COMMAND --help` describes a command.
Exit status: 0 done or passed, 1 an audit or a proof failed, 2 bad input,
3 a fault in exactann, 130 interrupted."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message} (see {self.prog} --help)\n")


class CommandParser(Parser):
    """Takes options between the files too, as in `knn POINTS -k 3 QUERIES`."""

    intermixing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.intermixing:
            return super().parse_known_args(args, namespace)
        self.intermixing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self.intermixing = False


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default that of this process, and return its exit status."""
    try:
        if argv is None:
            exit_if_interrupted_while_compiling()
        with interruptible():
            return _run(argv)
    except SystemExit as stop:  # from argparse
        return int(stop.code or 0)
    except KeyboardInterrupt:
        note("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        return BROKEN_PIPE
    except OSError as error:
        note(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        note(f"there is not enough memory for this job. {error}")
    except (ValueError, NotImplementedError, ModuleNotFoundError, FloatingPointError) as error:
        note(str(error))
    except BaseException as error:
        if sys.flags.dev_mode:
            traceback.print_exc()
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        note(f"stopped by a fault of its own, with no verdict on your data ({cause}); PYTHONDEVMODE=1 shows where")
        return CRASHED
    return BAD_INPUT


def _parser() -> Parser:
    parser = Parser(prog="exactann", description="Nearest-neighbour search that is provably right.", epilog=_EPILOG)
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", parser_class=CommandParser)
    for command in COMMANDS:
        command.add_parser(subparsers)
        *_, added = subparsers.choices.values()
        added.set_defaults(run=command.run)
    return parser


def _run(argv: Sequence[str] | None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.version:
        from importlib.metadata import version

        print("exactann", version("exactann"))
        return 0
    if args.command is None:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    from exactann.runtime.jit import on_compiling  # only now, so that help loads no Numba

    with shown(), on_compiling(lambda: note(_COMPILING)):
        status = args.run(args)
    sys.stdout.flush()
    announce(args)
    return status
