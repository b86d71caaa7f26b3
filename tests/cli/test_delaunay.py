import numpy as np
import pytest

from exactann.cli.main import main


@pytest.mark.parametrize("name", ["mesh.csv", "mesh.tsv", "mesh.txt", "mesh.npy", "mesh.ivecs"])
def test_the_audit_reads_what_the_command_writes(tmp_path, name):
    points, mesh = str(tmp_path / "points.npy"), str(tmp_path / name)
    np.save(points, np.indices((4, 4, 4)).reshape(3, -1).T * 0.1)
    assert main(["delaunay", points, "-o", mesh]) == 0
    assert main(["audit-delaunay", points, mesh]) == 0


def test_flat_points_are_bad_input(tmp_path, capfd):
    (tmp_path / "line.csv").write_text("x,y\n0,0\n0.1,0.2\n0.3,0.6\n")
    assert main(["delaunay", str(tmp_path / "line.csv")]) == 2 and "one line" in capfd.readouterr().err
    (tmp_path / "line.csv").write_text("x,y\n0,0\n0.1,0.2\n0.3,0.7\n")
    assert main(["delaunay", str(tmp_path / "line.csv")]) == 0 and capfd.readouterr().out == "0,1,2\n"
