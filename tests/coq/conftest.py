import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parents[2] / "proofs" / "coq" / "_build" / "exactann-check"


@pytest.fixture(scope="session")
def proved_checker():
    """Runs exactann-check with these arguments."""
    if not PROGRAM.exists():
        pytest.skip("exactann-check is not built: it needs Coq, and `make -C proofs/coq`")
    return lambda *arguments, **options: subprocess.run(
        [PROGRAM, *arguments], capture_output=True, text=True, timeout=120, **options
    )
