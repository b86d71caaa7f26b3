from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

from exactann.checker import InvalidCertificate, verify
from exactann.checker.points import exact_points
from exactann.points.convert import as_points

FIXTURE = Path(__file__).with_name("version1.json")


def test_points_mean_what_they_mean_to_the_builders():
    mixed = [[0.1, 2**70 + 1], ["0.1", " -1/3"], [Decimal("1E+3"), sympy.Rational(2, 7)], [np.float32(0.1), "+.5e-2"]]
    frame = pd.DataFrame({"a": [2**60 + 1, 3], "b": np.float32([0.1, 2])})
    for points in (mixed, as_points(mixed), frame, np.float32([[0.1]]), np.longdouble([[1]]) / 3, np.int8([[-3]])):
        assert exact_points(points) == list(map(tuple, as_points(points).rationals()))


@pytest.mark.parametrize(
    "points", [[[0], [np.nan]], [[0], [np.inf]], [[0], ["1/0"]], [[0], "12"], [[0], [1, 2]], [0, 1], [[]]]
)
def test_bad_points_are_the_callers_fault(points):
    with pytest.raises(ValueError, match="points") as raised:
        verify(points, FIXTURE)
    assert not isinstance(raised.value, InvalidCertificate)
