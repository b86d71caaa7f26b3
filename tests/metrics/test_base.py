"""The bounds on another program's rounding, the precisions that they are taken in, and enclosures of roots."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.metrics import base
from exactann.metrics.base import Enclosure, EvaluationError
from exactann.oracle import tolerance
from exactann.oracle.task import Task

U = mpq(1, 2**24)


@pytest.mark.interpreted
def test_a_root_is_enclosed_to_its_bits_and_is_exact_if_it_is_rational():
    for power, x in itertools.product((2, 3), (mpq(2), mpq(64, 3), mpq(3, 64), mpq(5, 2**200), mpq(10**31))):
        low, high = Enclosure(x, x).root(power, 20)
        assert low**power < x < high**power
        assert high - low <= low / 2**20
    assert Enclosure(mpq(1, 9), mpq(4, 9)).root(2, 20) == (mpq(1, 3), mpq(2, 3))
    assert Enclosure(mpq(-3), mpq(0)).root(1, 20) == (-3, 0)


@pytest.mark.interpreted
def test_a_metric_that_names_no_error_has_none():
    assert not any(EvaluationError())


@pytest.mark.interpreted
def test_each_product_may_underflow_once():
    for d in (1, 5):
        magnified = d * (1 + U) ** d  # by the sums that follow
        assert magnified <= base.underflow_error(d, d, U, 1) < d + 1


@pytest.mark.interpreted
def test_a_cosine_is_forgiven_the_documented_number_of_roundings():
    for d in (1, 3, 100):
        assert round(base.cosine_error(d, U) / U) == 2 * d + 8


@pytest.mark.interpreted
def test_a_distance_is_forgiven_its_worst_case_and_not_one_rounding_more():
    for roundings in (0, 5):
        least = (1 - U) ** roundings * (1 - U) / (1 + 2 * U)  # its root is rounded down, and the true one up
        assert 1 - least <= tolerance.distance_error(roundings, U) < 1 - least + U / 2


@pytest.mark.interpreted
def test_precisions_are_those_of_the_types():
    for name in ("float32", "float64"):
        form = np.finfo(name)
        assert tolerance.precision_named(name) == (mpq(float(form.eps)) / 2, mpq(float(form.smallest_subnormal)) / 2)
    assert tolerance.precision_named(None) == (0, 0)
    for name in ("float16", ["float32"]):
        with pytest.raises(ValueError, match="tolerance"):
            tolerance.precision_named(name)


@pytest.mark.interpreted
def test_an_audit_takes_the_documented_number_of_dimensions():
    assert Task.of(np.zeros((1, 2**21), np.int8), None, "euclidean", None, None).sites.d == 2**21
    with pytest.raises(ValueError, match="2,097,152"):
        Task.of(np.zeros((1, 2**21 + 1), np.int8), None, "euclidean", None, None)
