"""Point clouds, meshes and TSPLIB files: what their writers meant, damage, and clouds written with a distance."""

import struct
from fractions import Fraction

import h5py
import laspy
import lzf
import numpy as np
import pytest

from exactann.files.clouds import Cloud
from exactann.files.read import open_points, read_points
from tests.brute import rows
from tests.files.test_binary import ORDERS, ply

XYZ = [["0.1", "2", "-3.5"], ["4", "5.25", "6"], ["7", "8", "1e-3"]]
LINES = [" ".join(point) for point in XYZ]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def text_ply(cells, kind="float"):
    header = f"ply\nformat ascii 1.0\nelement vertex {len(cells)}\nproperty {kind} x\nproperty {kind} y\nend_header\n"
    return header + "".join(f"0.1 {cell}\n" for cell in cells)


def text_pcd(cells, kind="float"):
    size = {"float": 4, "double": 8}[kind]
    header = f"FIELDS x y\nSIZE {size} {size}\nTYPE F F\nWIDTH {len(cells)}\nDATA ascii\n"
    return header + "".join(f"0.1 {cell}\n" for cell in cells)


@pytest.mark.parametrize(("name", "spell"), [("a.ply", text_ply), ("a.pcd", text_pcd)])
def test_digits_are_never_dropped(save, name, spell):
    for kind, cells in [
        ("float", ["5412300.05", "5412300.20", "5412300.24"]),
        ("float", ["1"] * 20_000 + ["16777217"]),
        ("float", ["1e-50"]),
        ("double", ["9007199254740993", "0.1000000000000000001"]),
    ]:
        assert rows(read_points(save(name, spell(cells, kind)))[-3:]) == rows([["0.1", cell] for cell in cells[-3:]])
    values = np.float32([*np.random.default_rng(0).normal(size=300) * 1000, 0, 2**-44, 1234.5625, 54123008])
    for form in (str, "{:.9g}".format, "{:.18e}".format, lambda x: repr(float(x))):
        points = read_points(save(name, spell(list(map(form, values)))))
        assert (points.dtype, points[:, 1].tolist()) == (np.float32, values.tolist())
    assert read_points(save(name, spell([f"{x:f}" for x in values]))).dtype == np.float32


@pytest.mark.parametrize("form", ORDERS)
@pytest.mark.parametrize("end", [b"\r", b"\r\n"])
def test_ply_takes_any_line_end(save, form, end):
    header, mark, body = ply(form).partition(b"end_header\n")
    body = body.replace(b"\n", end) if form == "ascii" else b"\n" + body[1:]
    changed = save("b.ply", (header + mark).replace(b"\n", end) + body)
    assert read_points(changed).tolist() == read_points(save("a.ply", ply(form))).tolist()


def test_data_past_what_a_header_announces_are_refused(save, tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        np.save(file, np.eye(2))
        np.save(file, np.eye(2))
    zeros = text_ply([]).replace("ascii", "binary_big_endian").replace("vertex 0", "vertex 1").encode() + bytes(16)
    for path in (tmp_path / "a.npy", save("a.ply", zeros), save("b.ply", text_ply(["1"]) + "2 2\n")):
        with pytest.raises(ValueError, match="than the header announces"):
            read_points(path)


def test_a_dataset_that_was_never_written_is_refused(tmp_path):
    for chunks in (None, (2, 3)):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            dataset = file.create_dataset("train", (10**9, 3), "f4", chunks=chunks)
            if chunks:
                dataset[:2] = 1
        with pytest.raises(ValueError, match="lacks its numbers"):
            read_points(tmp_path / "a.h5")


def lidar(path, point_format=3, n=4):
    las = laspy.LasData(laspy.LasHeader(point_format=point_format))
    las.X, las.Y, las.Z, las.intensity = np.random.default_rng(0).integers(5000, size=(4, n))
    las.classification = np.arange(n) % 7
    las.vlrs.append(laspy.VLR("survey", 1, "", b"before"))
    if point_format >= 6:
        las.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 2, "", b"after")])
    las.write(path, laz_backend=laspy.LazBackend.Lazrs)
    return las


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize(("point_format", "place", "code"), [(3, 107, "<I"), (7, 247, "<Q")])
@pytest.mark.parametrize(
    ("n", "counts"), [(4, [0, 2, 3, 5, 2**32 - 1]), (50_003, [50_000, 50_002]), (50_000, [49_999])]
)
def test_a_wrong_count_of_las_points_is_refused(tmp_path, name, point_format, place, code, n, counts):
    path = tmp_path / name
    lidar(path, point_format, n)
    assert len(read_points(path)) == n
    data = bytearray(path.read_bytes())
    for count in counts:
        struct.pack_into(code, data, place, count)
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"announce|cut short"):
            read_points(path)


@pytest.mark.parametrize(("name", "point_format"), [("a.las", 7), ("a.laz", 3), ("a.laz", 7), ("a.npy", None)])
def test_any_damaged_byte_is_harmless_or_one_complaint(tmp_path, capfd, name, point_format):
    path = tmp_path / name
    lidar(path, point_format) if point_format else np.save(path, np.ones((4, 3)))
    whole = path.read_bytes()
    refused = 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xC9]) + whole[at + 1 :])
        try:
            assert read_points(path).shape == (4, 3)
        except ValueError as error:
            refused += str(error).startswith(str(path))
    assert refused > 20
    assert capfd.readouterr().err == ""


def pcd(data, points=3):
    """The second point is a pixel that saw nothing. Padding stands only in plain binary data."""
    x, y, z = np.float32([[0.1, np.nan, 4], [2, np.nan, 5.25], [-3.5, np.nan, 6]])
    histogram = np.uint16([[1, 2], [3, 4], [5, 6]])
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS bins x y z _\nSIZE 2 4 4 4 1\nTYPE U F F F U\nCOUNT 2 1 1 1 4\n"
        f"WIDTH {points}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {points}\nDATA {data}\n"
    ).encode()
    if data == "ascii":
        return header + b"1 2 0.1 2 -3.5\n3 4 nan nan nan\n5 6 4 5.25 6\n"
    if data == "binary":
        return header + b"".join(struct.pack("<2H3f4x", *histogram[i], x[i], y[i], z[i]) for i in range(3)) + bytes(99)
    packed = lzf.compress(b"".join(field.tobytes() for field in (histogram, x, y, z)), 99)
    return header + struct.pack("<2I", len(packed), 48) + packed


@pytest.mark.parametrize("data", ["ascii", "binary", "binary_compressed"])
def test_pcd(save, data):
    file = open_points(save("a.pcd", pcd(data)))
    points = file.read()
    assert (points.dtype, points.tolist(), file.source.skipped) == (np.float32, np.float32(XYZ[:2]).tolist(), 1)
    assert read_points(file.path, columns="bins_1").tolist() == [[2], [6]]
    for damaged in (pcd(data, 2), pcd(data, 10**12), pcd(data).replace(b"WIDTH 3", b"WIDTH 2")):
        with pytest.raises(ValueError, match=r"announces|cut short"):
            read_points(save("a.pcd", damaged))
    whole = pcd(data).rstrip(b"\0\n")
    for size in range(len(whole) - 1):
        with pytest.raises(ValueError, match=r"a\.pcd"):
            read_points(save("a.pcd", whole[:size]))


OBJ = f"# a mesh\no thing\nv {LINES[0]}\nvn 0 0 1\nvt 0 1\nv {LINES[1]} 1 0 0.5\nv 7 \\\n8 1e-3\nf 1/1/1 -2 3//1\n"
OFF = "OFF\n# a mesh\n3 1 0\n" + "\n".join(LINES) + "\n3 0 1 2\n"
TSP = "NAME : a\nDIMENSION: 3\nEDGE_WEIGHT_TYPE : EUC_3D\nNODE_COORD_SECTION\n1 {0}\n3 {2}\n2 {1}\nEOF\n".format(*LINES)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.obj", OBJ),
        ("a.off", OFF),
        ("a.off", OFF.replace("\n# a mesh\n", "")),
        ("a.off", OFF.replace("OFF", "nOFF\n3")),
        ("a.off", "COFF 3 0 0\r\n" + "".join(f"{line} 255 0 0 255\r\n" for line in LINES)),
        ("a.tsp", TSP),
    ],
)
def test_meshes_and_tours_hold_decimals(save, name, text):
    assert rows(read_points(save(name, text))) == rows(XYZ)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", OBJ + "f 1 2 4\n", "line 10: a face has vertex 4"),
        ("a.obj", OBJ + "v 1 2\n", "line 10: this vertex is cut short"),
        ("a.obj", OBJ + "v 1 2 nan\n", "line 10, column 'z'"),
        ("a.obj", "o thing\n", "no vertices"),
        ("a.off", OFF.replace("3 1 0", "2 2 0"), "line 6: this is no face"),
        ("a.off", OFF.replace("3 1 0", "4 0 0"), "line 7: 4 values"),
        ("a.off", OFF.replace("3 1 0", "3 2 0"), "announces 3 vertices and 2 faces"),
        ("a.off", "OFF\n", "numbers of vertices"),
        ("a.tsp", TSP.replace(": 3", ": 4"), "announces 4 nodes"),
        ("a.tsp", TSP.replace(": 3", ": 2"), "numbered from 1 to 2"),
        ("a.tsp", TSP.replace("3D", "2D"), "EUC_2D takes 2"),
        ("a.tsp", TSP.replace("EUC_3D", "EXPLICIT"), "table of distances"),
    ],
)
def test_meshes_and_tours_are_checked(save, name, text, message):
    with pytest.raises(ValueError, match=message):
        read_points(save(name, text))


def test_tsplib_names_its_metric(save):
    text = "DIMENSION: 1\nEDGE_WEIGHT_TYPE: {}\nNODE_COORD_SECTION\n1 38.24 -20.42\n"
    for weights, metric in [("MAN_2D", "manhattan"), ("MAX_2D", "chebyshev"), ("GEO", "great_circle")]:
        file = open_points(save("a.tsp", text.format(weights)))
        assert file.source.metric == metric
    assert rows(file.read()) == [[38 + Fraction(24, 60), -20 - Fraction(42, 60)]]


def with_distances(source, name):
    file = open_points(source)
    distances = np.sqrt(np.arange(len(file.read())) + 2.0)
    Cloud(file, source.with_name(name)).write(distances)
    return source.with_name(name), distances


@pytest.mark.parametrize("point_format", [3, 7])
@pytest.mark.parametrize("name", ["b.las", "b.laz"])
def test_las_keeps_its_fields_and_records(tmp_path, point_format, name):
    before = lidar(tmp_path / "a.laz", point_format)
    path, distances = with_distances(tmp_path / "a.laz", name)
    path, _ = with_distances(path, "again" + name)
    after = laspy.read(path, laz_backend=laspy.LazBackend.Lazrs)
    assert after.header.are_points_compressed == name.endswith("z")
    assert all(np.array_equal(after[field], before[field]) for field in before.point_format.dimension_names)
    assert after.distance.tolist() == after.distance_2.tolist() == distances.tolist()
    kept = [record.record_data for record in [*after.vlrs, *(after.evlrs or [])] if record.user_id == "survey"]
    assert kept == [b"before", b"after"][: 1 + (point_format >= 6)]
    assert rows(read_points(path)) == rows(read_points(tmp_path / "a.laz"))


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
    expected = {"id": [7, 9], "red": [255, 0], "intensity_2": [0.5, 3], "Air_temp": [np.nan, -2.5]}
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
