import pytest

from proofs.runner import catalogue, judge


@pytest.mark.parametrize("name", catalogue())
def test_it_checks(name):
    verdict = judge(catalogue()[name])
    assert verdict.ok, verdict
