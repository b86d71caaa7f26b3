import shutil

import pytest


@pytest.fixture(scope="session")
def cc():
    return shutil.which("cc") or pytest.skip("there is no C compiler, cc, on the path")
