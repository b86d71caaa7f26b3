"""The commands under other metrics, on inputs whose answers can be worked out by hand."""

from pathlib import Path

import pytest

from exactann.cli.main import main

FILES = {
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
        ("plane.csv origin.csv", "-p inf", "3", (1, 3)),
        ("plane.csv origin.csv", "--boxsize 10", "1", (0, 1)),
    ],
)
def test_knn_and_radius_measure_alike(answer, files, options, radius, expected):
    assert answer(f"knn {files} {options}") == expected
    assert answer(f"radius {files} -r {radius} {options}") == expected
