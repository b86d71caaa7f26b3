"""Which columns and metric a command uses, and what it says of them."""

from fractions import Fraction
from pathlib import Path

import h5py
import laspy
import numpy as np
import pytest

from exactann.cli import inputs
from exactann.cli.commands import search as handlers
from exactann.cli.main import main
from exactann.cli.parsers import make_parser
from exactann.metrics.registry import metric_named

FILES = {
    "sites.csv": "Towns\nname,pop,lon,lat\nA,5,179.5,10\n\nB,7,170,10\n",
    "probes.csv": "latitude,longitude\n10,-179.5\n",
    "radians.csv": "lat (rad),lon (rad)\n1,2\n",
    "plane.csv": "x,y\n1,2\n5,3\n",
    "bare.csv": "10,20\n",
    "wide.csv": "0,0,20,10\n",
    "city.tsp": "DIMENSION: 1\nEDGE_WEIGHT_TYPE: MAN_2D\nNODE_COORD_SECTION\n1 3 4\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    for name, distance in [("angular.h5", "angular"), ("odd.h5", [1, 2])]:
        with h5py.File(name, "w") as file:
            file["train"], file.attrs["distance"] = np.eye(2), distance


def loaded(command):
    return inputs.load_search(make_parser().parse_args(command.split()))


@pytest.mark.parametrize("options", ["", "--columns lon,lat", "--columns 2,3 --query-columns 1,0"])
def test_the_globe_takes_latitude_first_from_either_file(options):
    search = loaded(f"knn sites.csv probes.csv {options}")
    assert search.metric.name == "great_circle"
    assert search.points.astype(float).tolist() == [[10, 179.5], [10, 170]]
    assert search.queries.astype(float).tolist() == [[10, -179.5]]


def test_a_plane_is_searched_when_asked_for_and_the_line_says_so(capsys):
    assert main(["knn", "sites.csv", "probes.csv", "--metric", "euclidean"]) == 0
    out, err = capsys.readouterr()
    assert out.endswith("0,0,1,349.5\n")
    assert err.splitlines()[0] == (
        "exactann: 2 points from sites.csv (columns lon, lat; 2 rows skipped); "
        "1 query from probes.csv (columns longitude, latitude; 0 rows skipped); metric euclidean"
    )


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("knn radians.csv", {"metric": "haversine"}),
        ("knn city.tsp", {"metric": "manhattan"}),
        ("knn angular.h5 --skip-zeros", {"metric": "cosine", "skip_zeros": True}),
        ("knn odd.h5 --metric chebyshev", {"metric": "chebyshev"}),
        ("knn plane.csv -p 1.1", {"metric": "minkowski", "p": Fraction(11, 10)}),
        ("radius plane.csv -r 1 --boxsize 0.1,inf", {"metric": "euclidean", "boxsize": [Fraction(1, 10), np.inf]}),
    ],
)
def test_the_metric_comes_from_the_options_or_the_file(command, keywords):
    metric = metric_named(keywords["metric"], keywords.get("p"), keywords.get("boxsize"))
    assert loaded(command).keywords == {"metric": metric} | {key: True for key in keywords if key == "skip_zeros"}


def test_a_radius_on_the_globe_is_in_metres():
    search = loaded("radius sites.csv -r 1km")
    assert [search.radius(text) for text in ("50km", "1e3 m", "1/2NMI", "1000mi")] == [50_000, 1000, 926, 1_609_344]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("radius sites.csv -r 0.5", "needs a unit"),
        ("radius sites.csv -r 5kg", "unit must be one of"),
        ("radius plane.csv -r 5km", "a unit is for great_circle"),
        ("build angular.h5 -o a.index", "only --method flat can search by the metric cosine"),
        ("certify sites.csv bare.csv --eps 1", "--metric euclidean"),
        ("knn odd.h5", "meant for the metric '1 2'"),
        ("knn plane.csv probes.csv", "plane.csv: the latitude must come first"),
        ("knn plane.csv --metric great_circle", "the latitude must come first"),
        ("knn sites.csv bare.csv", "bare.csv: the latitude must come first"),
        ("knn sites.csv wide.csv --columns 2,3", "wide.csv: the latitude must come first"),
        ("knn plane.csv plane.csv --boxsize 9 -o a.h5", "periodic box"),
        ("knn sites.csv radians.csv", "choose with --metric"),
        ("knn sites.csv --columns pop,lat,lon", "only latitude and longitude"),
        ("knn sites.csv --boxsize 1", "boxsize is for a p-norm"),
        ("knn plane.csv --boxsize=-1", "must not be negative"),
        ("knn plane.csv -p 0.5", "at least 1"),
        ("knn plane.csv -p 3 --metric manhattan", "go together"),
        ("knn plane.csv --metric minkowski", "go together"),
        ("knn plane.csv --skip-zeros", "for the cosine metric"),
        ("knn plane.csv --no-header", "'x' is not a number"),
        ("knn plane.csv --format ply", "begins with the word 'ply'"),
        ("knn plane.csv --delimiter ab", "--delimiter must be"),
    ],
)
def test_a_misfit_is_one_line_and_status_2(capsys, command, message):
    assert main(command.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_tile_meets_itself_at_another_offset_and_as_text(capsys):
    for name, offset in [("a.las", 0), ("b.laz", 1000)]:
        header = laspy.LasHeader(point_format=0)
        header.offsets = np.full(3, offset / 100)
        las = laspy.LasData(header)
        las.X, las.Y, las.Z = np.array([[0, 0, 0], [30, 40, 0]]).T - offset
        las.write(name, laz_backend=laspy.LazBackend.Lazrs)
    Path("c.csv").write_text("x,y,z\n0,0,0\n0.3,0.4,0\n")
    assert main(["radius", "a.las", "-r", "0.5"]) == 0
    assert capsys.readouterr().out.split()[1:] == ["0,0,1,0.5", "1,0,0,0.5"]
    for twin in ("b.laz", "c.csv"):
        assert main(["knn", "a.las", twin, "-o", "d.laz"]) == 0
        assert laspy.read("d.laz", laz_backend=laspy.LazBackend.Lazrs).distance.tolist() == [0, 0]


def test_zero_vectors_are_skipped_and_keep_their_indices(capsys):
    np.save("a.npy", [[0.0, 0], [2, 0], [0, 3]])
    np.save("b.npy", [[0.0, 1]])
    command = ["knn", "a.npy", "b.npy", "-k", "3", "--metric", "cosine"]
    assert main(command) == 2
    assert "a.npy, row 0" in capsys.readouterr().err
    assert main([*command, "--skip-zeros"]) == 0
    assert capsys.readouterr().out.split()[1:] == ["0,0,2,0.0", "0,1,1,1.0"]


def test_a_crash_is_one_line_and_status_3(capsys, monkeypatch):
    monkeypatch.setattr(handlers, "run_knn", lambda _: {}["missing"])
    assert main(["knn", "plane.csv"]) == 3
    [line] = capsys.readouterr().err.splitlines()
    assert "KeyError: 'missing'" in line
