"""The handlers of the commands. Each takes the parsed options and returns the exit status."""

import argparse
import pkgutil
import sys
from dataclasses import replace

from exactann.runtime.errors import RowError
from exactann.runtime.progress import shown


def run(args: argparse.Namespace) -> int:
    """Import the handler that the command names, and call it."""
    handler = pkgutil.resolve_name(args.handler)
    try:
        with shown(sys.stderr.isatty()):  # a pause for compiling would otherwise draw a bar in a pipe
            return handler(args)
    except RowError as error:  # the library says "points" or "queries", and the user knows them as files
        if error.role not in ("points", "queries"):
            raise
        raise replace(error, role=getattr(args, error.role, None) or error.role) from None
