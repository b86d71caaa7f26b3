import pytest

from proofs.runner import catalogue, prove


@pytest.mark.parametrize("name", catalogue())
def test_it_checks(name):
    verdict = prove(catalogue()[name])
    assert verdict.ok, verdict
