"""Exact arithmetic is asked for just what a filter leaves unsure."""

import math
from unittest import mock

import numpy as np
import pytest

from exactann.arithmetic.unsure import UNSURE, filter_then_exact

pytestmark = pytest.mark.interpreted


@pytest.mark.parametrize(
    ("dtype", "unsure", "told"), [(np.int8, UNSURE, [-1, 0, 1]), (float, math.nan, [2, 0, math.inf])]
)
def test_only_the_unsure_results_are_computed_exactly(dtype, unsure, told):
    def filter(results):
        results[1:5] = [unsure, *told]

    exact = mock.Mock(return_value=[1, -1, 0])
    assert filter_then_exact(6, dtype, filter, exact).tolist() == [1, -1, *told, 0]
    assert exact.call_args.args[0].tolist() == [0, 1, 5]


def test_exact_arithmetic_is_not_called_if_the_filter_tells_all():
    assert filter_then_exact(2, np.int8, lambda results: results.fill(1), exact=None).tolist() == [1, 1]
