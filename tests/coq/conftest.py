import subprocess
from pathlib import Path

import pytest

from exactann.checker import proved

PROGRAM = Path(__file__).parents[2] / "proofs" / "coq" / "_build" / "exactann-check"


@pytest.fixture(scope="session")
def proved_checker():
    """Runs exactann-check with these arguments."""
    if not PROGRAM.exists():
        pytest.skip("exactann-check is not built: it needs Coq, and `make -C proofs/coq`")
    return lambda *arguments, **options: subprocess.run(
        [PROGRAM, *arguments], capture_output=True, text=True, timeout=120, **options
    )


@pytest.fixture(params=[proved.PYTHON, proved.PROGRAM], ids=["python", "program"])
def checker(request, monkeypatch, tmp_path):
    """The name of a proved checker: the one of a plain install, and then exactann-check, which is put on the PATH."""
    if request.param == proved.PROGRAM:
        request.getfixturevalue("proved_checker")
    monkeypatch.setenv("PATH", str(PROGRAM.parent if request.param == proved.PROGRAM else tmp_path))
    return request.param
