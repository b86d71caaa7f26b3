"""The commands under other metrics, on inputs whose answers can be worked out by hand."""

import math
from pathlib import Path

import pytest

from exactann.cli.main import main

DEGREE = 6_371_008.8 * math.pi / 180
FILES = {
    "sites.csv": "name,pop,lon,lat\nA,5,179.5,0\nB,7,-170,0\n",
    "probes.csv": "latitude,longitude\n0,-179.5\n",
    "plane.csv": "x,y\n9,0\n3,3\n0,5\n",
    "origin.csv": "x,y\n0,0\n",
}


@pytest.fixture
def answer(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def answer(*commands):
        for command in commands:
            assert main(command.split()) == 0, capsys.readouterr().err
        [row] = capsys.readouterr().out.split()[1:]
        *_, index, distance = row.split(",")
        return int(index), pytest.approx(float(distance), rel=1e-14)

    return answer


@pytest.mark.parametrize(
    ("files", "options", "radius", "expected"),
    [
        ("plane.csv origin.csv", "--metric manhattan", "5", (2, 5)),
        ("plane.csv origin.csv", "-p 3", "4", (1, 54 ** (1 / 3))),
        ("plane.csv origin.csv", "--boxsize 10", "1", (0, 1)),
        ("sites.csv probes.csv", "", "112km", (0, DEGREE)),
    ],
)
def test_every_command_measures_alike(answer, files, options, radius, expected):
    points, queries = files.split()
    assert answer(f"knn {files} {options}") == expected
    assert answer(f"radius {files} -r {radius} {options}") == expected
    assert answer(f"build {points} -o a.index {options}", f"query a.index {queries}") == expected
