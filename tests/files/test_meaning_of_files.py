"""What a file says of its points reaches the search: its angles, its cell, its system and its withheld rows."""

import pickle
from fractions import Fraction
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import pyproj
import pytest

import exactann as ea
from exactann.cli.main import main

ROW = [[0, 0, 0], [1, 0, 0], [3, 0, 0], [7, 2, 0]]
CRYSTAL = '3\nLattice="10.1 0 0 0 20 0 0 0 30" pbc="T T F"\nNa 0.5 0 0\nCl 9.6 0 0\nCl 3 0 29\n'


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


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """A command's rows of (query, index, distance), or its complaint."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        status, (out, err) = main(command.split()), capsys.readouterr()
        rows = [line.split(",") for line in out.splitlines()[1:] if command.split()[0] != "audit"]
        return err + out if status else [(int(row[0]), int(row[2]), float(row[3])) for row in rows]

    return run


def tile(path, system=None, withheld=(0, 0, 0, 0)):
    header = laspy.LasHeader(point_format=6)
    if system is not None:
        header.add_crs(pyproj.CRS(system))
    las = laspy.LasData(header)
    las.x, las.y, las.z = np.transpose(ROW)
    las.withheld = np.array(withheld, bool)
    las.write(path)
    return ea.read_points(path)


def test_a_cell_is_the_box_of_every_search(run):
    Path("a.xyz").write_text(CRYSTAL)
    atoms = ea.read_points("a.xyz")
    for points in (atoms, atoms[:2], atoms[:, :1], atoms[:, ::-1], pickle.loads(pickle.dumps(atoms)), ea.KDTree(atoms)):
        assert ea.knn(points).distances[0, 0] == ea.knn(points, p=1).distances[0, 0] == 1
        assert ea.within(points, None, 1).indices.tolist() == [1, 0]
    assert ea.KDTree(atoms).boxsize.tolist() == [Fraction(101, 10), 20, 0]
    assert ea.knn(atoms, boxsize=0).distances[0, 0] == ea.knn(atoms.bare()).distances[0, 0] > 9
    assert run("knn a.xyz")[0] == run("radius a.xyz -r 1")[0] == run("knn a.xyz --columns z,x -p 1")[0] == (0, 1, 1)
    assert run("knn a.xyz --boxsize 0")[0][2] > 9
    assert run("build a.xyz -o a.index") == [] and run("query a.index a.xyz -k 2")[1] == (0, 1, 1)


def test_a_cell_is_refused_where_it_cannot_be_used(run):
    Path("a.xyz").write_text(CRYSTAL)
    Path("b.xyz").write_text(CRYSTAL.replace("10.1", "11"))
    assert "--metric euclidean" in run("build a.xyz --method bbd --eps 1 -o a.index")
    assert "--metric euclidean" in run("plain a.xyz")
    assert run("build a.xyz --method bbd --eps 1 --metric euclidean -o a.index") == []
    assert len(run("query a.index a.xyz")) == 3 and "periodic box 11,20,0" in run("query a.index b.xyz")
    assert "choose with --boxsize" in run("knn a.xyz b.xyz") and len(run("knn a.xyz b.xyz --boxsize 11")) == 3
    with pytest.raises(ValueError, match="boxsize="):
        ea.knn(ea.read_points("a.xyz"), ea.read_points("b.xyz"))


def test_a_withheld_point_keeps_its_index_and_is_nobodys_neighbour(run):
    points = tile("a.las", withheld=[0, 1, 0, 0])
    assert ea.knn(points).indices[:, 0].tolist() == [2, 4, 0, 2]
    assert ea.KDTree(points).query([1, 0, 0], k=4)[1].tolist() == [0, 2, 3, 4]
    assert np.isnan(ea.read_points("a.las", dtype=float)[1]).all()
    for options in ("", "--as float32"):
        assert [row[:2] for row in run(f"knn a.las {options}")] == [(0, 2), (2, 0), (3, 2)]
        assert run(f"radius a.las -r 3 {options}") == [(0, 2, 3), (2, 0, 3)]
    assert run("build a.las -o a.index") == []
    assert run("query a.index a.las") == [(0, 0, 0), (2, 2, 0), (3, 3, 0)]
    assert run("knn a.las -k 4 -o a.npz") == run("audit a.las a.npz") == []
    assert run("knn a.las -o a.csv") == run("audit a.las a.csv") == []
    assert run("radius a.las -r 3 -o a.csv") == run("audit a.las a.csv -r 3") == []
    np.save("wrong.npy", [[1], [0], [1], [2]])
    assert "skipped point" in run("audit a.las wrong.npy --html a.html")
    assert run("knn a.las -o b.las") == [] and laspy.read("b.las").distance[:3].tolist() == [3, np.inf, 3]
    for command in ("build a.las --method bbd --eps 1 -o b.index", "audit-graph a.las wrong.npy", "plain a.las"):
        assert "a.las, row 1: this point is withheld" in run(command)


@pytest.mark.parametrize("other", [32611, 2992, "EPSG:26910+5703"])
def test_files_in_different_systems_are_refused(run, other):
    ours, twin, theirs = tile("a.las", 32610), tile("b.las", 32610), tile("c.las", other)
    assert run("build a.las -o a.index") == []
    for command in ("knn a.las {}", "radius a.las {} -r 0", "query a.index {}"):
        assert "--ignore-system" in run(command.format("c.las"))
        assert run(command.format("c.las --ignore-system")) == run(command.format("b.las"))
    ea.save(ea.load("a.index"), "again.index")
    for call in (
        lambda queries: ea.knn(ours, queries[:2]),
        lambda queries: ea.audit(ours, queries, range(4)),
        lambda queries: ea.KDTree(ours).insert(queries),
        lambda queries: ea.KDTree(ours).query(queries[0]),
        lambda queries: ea.KDTree(ours).count_neighbors(ea.KDTree(queries), 1),
        ea.load("again.index").query,
        pickle.loads(pickle.dumps(ea.BBDTree(ours, 1))).query,
    ):
        call(twin)
        call(theirs.bare())
        with pytest.raises(ValueError, match="coordinate systems or units differ"):
            call(theirs)


def test_columns_in_different_units_are_refused(run):
    for name, unit in [("a", "m"), ("b", "metres"), ("c", "ft")]:
        Path(f"{name}.csv").write_text(f"X ({unit}),Y ({unit}),Z ({unit})\n1,2,3\n")
    tile("a.las", 32610)
    for points in ("a.csv", "a.las"):
        assert len(run(f"knn {points} b.csv")) == 1
        assert "is in metres; c.csv is in feet" in run(f"knn {points} c.csv")
        for queries in (ea.read_points("c.csv"), pd.read_csv("c.csv")):
            with pytest.raises(ValueError, match="units differ"):
                ea.KDTree(ea.read_points(points)).query(queries)


def test_format_version_3_keeps_the_names_and_the_system(run):
    tree = ea.load(Path(__file__).parents[1] / "stored" / "3-kdtree.index")
    assert tree.deleted.tolist() == [False, True, False, False]
    assert tree.query(pd.DataFrame({"z": [0], "y": [2], "x": [7]}))[1].tolist() == [3]
    assert tree.query(tile("a.las", 32610))[1].tolist() == [0, 0, 2, 3]
    with pytest.raises(ValueError, match="UTM zone 10N"):
        tree.query(tile("b.las", 32611))
