"""What a table says of its angles, its cell and its comments reaches the search."""

import numpy as np
import pandas as pd
import pytest

import exactann as ea
from exactann.cli.main import main


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="a.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


def test_stars_that_are_picked_are_searched_on_the_sphere(saved):
    stars = ea.read_points(saved("ra,dec,mag\n359,0,1\n350,0,2\n1,0,3\n"), columns="ra,dec")
    distances, indices = ea.knn(stars, k=1)
    assert indices.ravel().tolist() == [2, 0, 0]
    assert distances[0, 0] == pytest.approx(2 * 111_195, abs=1)


@pytest.mark.parametrize(
    ("names", "message"),
    [("RA (h),Dec", "in hours"), ("lat (rad),lon (deg)", "in radians, but"), ("Latitude (°S),lon", "degrees south")],
)
def test_the_globe_refuses_other_units(saved, names, message):
    frame = pd.DataFrame([[1, 1], [0, 0]], columns=names.split(","))
    with pytest.raises(ValueError, match=message):
        ea.knn(frame, metric="great_circle")
    picked = ea.read_points(saved(f"{names}\n1,1\n0,0\n"), columns="0-1")
    with pytest.raises(ValueError, match=message):
        ea.knn(picked, ea.read_points(saved("lat,lon\n1,1\n", "b.csv")), metric="great_circle")


def test_the_cell_of_a_molecule_wraps(saved, capfd):
    path = saved('3\nLattice="10 0 0 0 10 0 0 0 10"\nO 0.5 0 0\nH 4 0 0\nH 9.5 0 0\n', "a.xyz")
    distances, indices = ea.knn(ea.read_points(path), k=1)
    assert np.array_equal(np.hstack([distances, indices]), [[1, 2], [3.5, 0], [1, 0]])
    assert main(["knn", str(path), "-k", "1"]) == 0
    assert capfd.readouterr().out.splitlines()[1].startswith("0,0,2,1")


def test_the_command_takes_the_option_that_it_names(saved, capfd):
    path = str(saved("name,x,y\n% Arabica,3,4\nb,0,0\nc,9,9\n"))
    assert main(["knn", path]) == 2
    assert "line 2" in capfd.readouterr().err
    for option, count in (("--no-comments", 3), ("--comments", 2)):
        assert main(["knn", path, "-k", "1", option]) == 0
        assert f"{count} points" in capfd.readouterr().err
