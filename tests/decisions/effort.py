"""The opposite of `patience.none_left`: every job runs in rationals, whatever its size and whatever ran before."""

import math
from collections import defaultdict
from unittest import mock

from exactann.runtime import patience


def in_rationals():
    return mock.patch.multiple(patience, SECONDS=math.inf, _spent=defaultdict(float))
