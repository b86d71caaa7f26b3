"""Choose between kernels and rationals, whatever the size of the job and whatever ran before."""

import math
from collections import defaultdict
from unittest import mock

from exactann.runtime import patience


def in_kernels():
    return mock.patch.multiple(patience, SECONDS=0, _spent=defaultdict(float))


def in_rationals():
    return mock.patch.multiple(patience, SECONDS=math.inf, _spent=defaultdict(float))
