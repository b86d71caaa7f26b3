import pytest

from exactann.lemmas import prove
from proofs.runner import catalogue


@pytest.mark.parametrize("name", catalogue())
def test_it_checks(name):
    verdict = prove(catalogue()[name])
    assert verdict.ok, verdict
