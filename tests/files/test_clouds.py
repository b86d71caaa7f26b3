"""The queries written out again, with fields for their answers."""

import struct

import laspy
import numpy as np
import pytest

from exactann.cli.main import main
from exactann.files.read import open_points, read_points
from tests.brute import rows
from tests.support.point_files import ORDERS, XYZ, pcd, ply, with_distances, xyz_pcd, xyz_ply


@pytest.mark.parametrize("form", ORDERS)
def test_ply_keeps_every_byte(save, form):
    path, distances = with_distances(save("a.ply", ply(form)), "b.ply")
    assert read_points(path, columns="distance")[:, 0].tolist() == distances.tolist()
    rest = path.read_bytes().replace(b"property double distance\n", b"")
    for x in distances.tolist():
        rest = rest.replace(f" {x}".encode() if form == "ascii" else struct.pack(ORDERS[form] + "d", x), b"")
    assert rest == ply(form)


def test_fields_are_carried_between_formats(save, tmp_path):
    table = save(
        "a.csv",
        "id;Northing;Easting;red;intensity;Air temp\n7;4918350,25;515400,1;255;0,5;\n9;4918351;515401;0;3;-2,5\n",
    )
    expected = {"id": [7, 9], "red": [255 * 256, 0], "intensity_2": [0.5, 3], "Air_temp": [np.nan, -2.5]}
    path, distances = with_distances(table, "b.laz")
    las = laspy.read(path, laz_backend=laspy.LazBackend.Lazrs)
    path, _ = with_distances(path, "c.ply")
    cloud = open_points(path).source
    for name, values in (expected | {"distance": distances}).items():
        np.testing.assert_array_equal(las[name], values)
        np.testing.assert_array_equal(cloud.fields([cloud.names.index(name)])[0], values)
    assert rows(read_points(tmp_path / "b.laz", columns="x,y")) == rows(read_points(table, columns="2,1"))
    assert read_points(path).tolist() == [[515400.1, 4918350.25, 0], [515401, 4918351, 0]]
    for name in ("d.las", "d.ply"):
        path, _ = with_distances(save("a.pcd", pcd("binary")), name)
        assert read_points(path, dtype="f4").tolist() == np.float32(XYZ[:2]).tolist()


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("x,y,mark\n1,2,oak\n", "b.ply", "line 2, column 'mark'"),
        ("x,y,id\n1,2,9007199254740993\n", "b.ply", "cannot hold '9007199254740993'"),
        ("x,y\n0.123456789012,2\n50,1\n", "b.las", "x has more digits"),
        ("a,b,c,d\n1,2,3,4\n", "b.las", "two or three coordinates"),
    ],
)
def test_a_cloud_that_would_lose_a_value_is_refused(save, text, name, message):
    with pytest.raises(ValueError, match=message):
        with_distances(save("a.csv", text), name)


def test_blank_pixels_of_binary_clouds_keep_their_place_in_a_copy(save):
    body = np.array([[1, 2, np.nan], [3, 4, 5], [-np.inf, 0, 0], [6, 7, 8]], "<f4").tobytes()
    for path in (save("a.pcd", xyz_pcd(body, 4, "binary")), save("a.ply", xyz_ply(body, 4, "binary_little_endian"))):
        assert read_points(path, columns="y").tolist() == [[4], [7]]
    copy, distances = with_distances(path, "b.ply")
    written = np.frombuffer(copy.read_bytes()[-80:], "3<f4,<f8")
    assert written["f0"].tobytes() == body
    np.testing.assert_array_equal(written["f1"], [np.nan, distances[0], np.nan, distances[1]])


@pytest.mark.parametrize("name", ["b.laz", "b.ply"])
@pytest.mark.parametrize("form", ["ascii", "binary_big_endian"])
def test_a_cloud_takes_the_mean_and_greatest_distance_and_the_count(save, name, form):
    line = np.array([[0, 0, 0], [1, 0, 0], [3, 0, 0], [10, 0, 0]], ">f4")
    path = save("a.ply", xyz_ply(b"0 0 0\n1 0 0\n3 0 0\n10 0 0\n" if form == "ascii" else line.tobytes(), 4, form))
    out = path.with_name(name)

    def written(command, *fields):
        assert main([*command.split(), str(path), "-o", str(out)]) == 0
        if name == "b.ply":
            return read_points(out, columns=fields).T.tolist()
        return [laspy.read(out, laz_backend=laspy.LazBackend.Lazrs)[field].tolist() for field in fields]

    assert written("knn -k 2", "mean_distance", "max_distance") == [[2, 1.5, 2.5, 8], [3, 2, 3, 9]]
    assert written("radius -r 2", "count") == [[1, 2, 1, 0]]
