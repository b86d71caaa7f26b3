"""The `exactann` command. Results go to standard output, all else to standard error, and bad input is one line.

`parsers.py` holds the options and the help, and `commands/` the handlers, which share `inputs.py` and `outputs.py`.
NumPy and Numba are imported only with a handler, so that help is instant.
"""

import atexit
import gc
import importlib
import os
import sys
import traceback
from collections.abc import Sequence

from exactann.cli.interrupts import INTERRUPTED, exit_if_interrupted_while_compiling, interruptible
from exactann.cli.parsers import BAD_INPUT, make_parser, note

CRASHED, BROKEN_PIPE = 3, 141
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default that of this process, and return its exit status."""
    try:
        if argv is None:
            _prepare_process()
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


def _prepare_process() -> None:
    """Settings for a process that is the command and nothing else."""
    exit_if_interrupted_while_compiling()
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # pyarrow's own pool keeps what it frees
    # Imports make very many objects and little garbage. Searching them for cycles takes a sixth of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _run(argv: Sequence[str] | None) -> int:
    parser = make_parser()
    args = parser.parse_args(argv)
    if args.version:
        print("exactann", importlib.import_module("importlib.metadata").version("exactann"))  # it is slow to import
        return 0
    if args.command is None:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    status = importlib.import_module("exactann.cli.commands").run(args)
    sys.stdout.flush()
    return status
