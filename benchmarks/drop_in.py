"""The tests that SciPy installs for its own trees, run with our class in their place."""

import contextlib
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pytest
from scipy import spatial

import exactann as ea
from benchmarks.measure import table


class cKDTree(ea.cKDTree):
    """SciPy names its test classes after the two trees, so those need different names."""


class Tally:
    def __init__(self):
        self.passed, self.failed = 0, Counter()

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.failed[report.head_line.partition("[")[0]] += 1
        elif report.when == "call":
            self.passed += report.passed


def main():
    tally, tests = Tally(), Path(spatial.__file__).parent / "tests" / "test_kdtree.py"
    options = ["-q", "--tb=line", "--noconftest", "--disable-warnings", "-p", "no:cacheprovider"]
    options += ["-o", "addopts=--import-mode=importlib"]  # our own options would refuse the markers of SciPy
    with patch.multiple(spatial, KDTree=ea.KDTree, cKDTree=cKDTree), contextlib.redirect_stdout(sys.stderr):
        pytest.main([str(tests), *options], plugins=[tally])
    table(["Test that differs", "Cases"], sorted(tally.failed.items()))
    print(f"{tally.passed} of {tally.passed + tally.failed.total()} pass.\n")


if __name__ == "__main__":
    main()
