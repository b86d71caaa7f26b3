"""The opposite of `patience.none_left`: every job runs in rationals, whatever its size and whatever ran before."""

import math
from collections import defaultdict
from unittest import mock

from exactann.runtime import jit


def in_rationals():
    return mock.patch.multiple(jit, SECONDS=math.inf, _spent=defaultdict(float))


def choosing(module, compiled):
    """The jobs of one module all take their kernels, or all do without."""
    return mock.patch.object(module, "compiled_or_plain", lambda kind, seconds, *routes: routes[not compiled]())
