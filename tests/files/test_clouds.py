"""Point clouds, meshes and TSPLIB files: what their writers meant, damage, and clouds written with a distance."""

import struct
from fractions import Fraction

import h5py
import laspy
import lzf
import numpy as np
import pytest

from exactann.cli.main import main
from exactann.files.clouds import CloudOutput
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
        body = b"".join(struct.pack("<2H3f4x", *histogram[i], x[i], y[i], z[i]) for i in range(3))
        return header + body + bytes(4096 - len(header))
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
        ("a.off", OFF.removeprefix("OFF")),
        ("a.off", OFF.replace("3 0 1 2", "3 0\n1\n2 0.5 0.5 0.5").replace("4 5.25", "4\n5.25")),
        ("a.off", "NOFF 3 0 0\n" + "".join(f"{line}\n0 0 1\n" for line in LINES)),
        ("a.obj", OBJ.replace(LINES[0], LINES[0] + "#a remark")),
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
        ("a.off", OFF.replace("3 1 0", "2 2 0"), "cut short: the header announces 2 vertices"),
        ("a.off", OFF.replace("3 1 0", "4 0 0"), "line 7: from here on"),
        ("a.off", OFF.replace("3 1 0", "3 2 0"), "announces 3 vertices and 2 faces"),
        ("a.off", OFF.replace("5.25 ", "").replace("3 0 1 2", "3 2 0 1"), "line 5: from here on"),
        ("a.off", OFF.replace("3 0 1 2", "3 0 1 2.5"), "line 7: this is no face"),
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
    CloudOutput(file, source.with_name(name)).write(distance=distances)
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


def xyz_ply(body, n=3, form="ascii"):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    return f"ply\nformat {form} 1.0\nelement vertex {n}\n{properties}end_header\n".encode() + body


def xyz_pcd(body, n=3, data="ascii"):
    return f"FIELDS x y z\nPOINTS {n}\nDATA {data}\n".encode() + body


@pytest.mark.parametrize(
    "word", ["-1.#IND00", "1.#INF", "1.#QNAN0", "-1.#INF00e+000", "1.#J", "-1.#IO", "1.$", "-nan(ind)", "NaN", "-inf"]
)
@pytest.mark.parametrize("line", ["1 2 {}", "{} 1 2 # a remark"])
def test_what_is_not_finite_is_a_blank_pixel_in_a_cloud_and_an_error_in_a_mesh(save, word, line):
    line = line.format(word)
    body = f"{LINES[0]}\n{line}\n{LINES[1]}\n".encode()
    for path in (save("a.ply", xyz_ply(body)), save("a.pcd", xyz_pcd(body))):
        assert read_points(path).tolist() == np.float32(XYZ[:2]).tolist()
    faces = b"element face 1\nproperty list uchar int corners\nend_header"
    mesh = xyz_ply(body + b"3 0 1 2\n").replace(b"end_header", faces)
    for path in (save("a.obj", f"v {line}\n"), save("a.off", OFF.replace(LINES[1], line)), save("a.ply", mesh)):
        with pytest.raises(ValueError, match=r"line \d+, column '[xz]'.* finite"):
            read_points(path)


def test_blank_pixels_of_binary_clouds_keep_their_place_in_a_copy(save):
    body = np.array([[1, 2, np.nan], [3, 4, 5], [-np.inf, 0, 0], [6, 7, 8]], "<f4").tobytes()
    for path in (save("a.pcd", xyz_pcd(body, 4, "binary")), save("a.ply", xyz_ply(body, 4, "binary_little_endian"))):
        assert read_points(path, columns="y").tolist() == [[4], [7]]
    copy, distances = with_distances(path, "b.ply")
    written = np.frombuffer(copy.read_bytes()[-80:], "3<f4,<f8")
    assert written["f0"].tobytes() == body
    np.testing.assert_array_equal(written["f1"], [np.nan, distances[0], np.nan, distances[1]])


def test_the_values_of_a_text_ply_may_stand_on_any_lines(save):
    path = save("a.ply", xyz_ply(b"1 2\n3 0 0 -1.#IND 4\n\n5 6 # last\n"))
    assert read_points(path).tolist() == [[1, 2, 3], [4, 5, 6]]
    copy, (first, second) = with_distances(path, "b.ply")
    assert copy.read_text().endswith(f"end_header\n1 2\n3 {first} 0 0 -1.#IND nan 4\n\n5 6 {second} # last\n")


@pytest.mark.parametrize("stray", [b"\n", b"\0", b"\r\n", b"junk"])
def test_stray_bytes_before_binary_points_are_refused(save, stray):
    body = np.array([1, 2, 0], "<f4").tobytes()
    page = bytes(4096 - len(xyz_pcd(b"", 1, "binary")))
    for padding in (b"", page):
        assert read_points(save("a.pcd", xyz_pcd(body + padding, 1, "binary"))).tolist() == [[1, 2, 0]]
        with pytest.raises(ValueError, match="stray bytes"):
            read_points(save("a.pcd", xyz_pcd(stray + body + padding, 1, "binary")))
    with pytest.raises(ValueError, match="more data"):
        read_points(save("a.ply", xyz_ply(b"\n" + body[:-1] + b"\n", 1, "binary_little_endian")))


def test_pcd_padding_may_be_empty_or_written_out(save):
    header = b"FIELDS x _ y _ z\nSIZE 4 1 4 1 4\nTYPE F U F U F\nCOUNT 1 0 1 2 1\nPOINTS 1\nDATA "
    plain = struct.pack("<2f2xf", 1, 2, 3)
    packed = lzf.compress(plain, 99)
    compressed = b"binary_compressed\n" + struct.pack("<2I", len(packed), len(plain)) + packed
    for body in (b"ascii\n1 2 3\n", b"ascii\n1 2 0 0 3\n", b"binary\n" + plain, compressed):
        assert read_points(save("a.pcd", header + body)).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("chunk_size", [0, 2**32 - 1])
def test_an_old_laz_without_chunks_is_read_and_an_unknown_coder_is_named(tmp_path, save, capfd, chunk_size):
    lidar(tmp_path / "a.laz")
    data = bytearray((tmp_path / "a.laz").read_bytes())
    record, [start] = data.index(b"laszip encoded") + 52, struct.unpack_from("<I", data, 96)
    [table] = struct.unpack_from("<q", data, start)
    old = data[:start] + data[start + 8 : table]
    struct.pack_into("<H", old, record, 1)
    struct.pack_into("<I", old, record + 12, chunk_size)
    assert rows(read_points(save("old.laz", old))) == rows(read_points(tmp_path / "a.laz"))
    struct.pack_into("<H", old, record + 38, 0)  # the version of the first item
    with pytest.raises(ValueError, match=r"old\.laz: the decoder, lazrs, cannot read this kind of LAZ"):
        read_points(save("old.laz", old))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("mapped_bytes", [1, 10**6])
def test_hdf5_links_and_virtual_datasets_are_followed(tmp_path, monkeypatch, mapped_bytes):
    monkeypatch.setattr("exactann.files.arrays.MAPPED_BYTES", mapped_bytes)
    points = np.arange(1.0, 13).reshape(4, 3)

    def virtual(*places):
        layout = h5py.VirtualLayout((4, 3), "f8")
        for place, part in zip(places, [slice(0, 2), slice(2, 4)], strict=False):
            layout[place] = h5py.VirtualSource("parts.h5", "all", (4, 3))[part]
        with h5py.File(tmp_path / "virtual.h5", "w") as file:
            file.create_virtual_dataset("train", layout)
        return tmp_path / "virtual.h5"

    with h5py.File(tmp_path / "parts.h5", "w") as file:
        file["all"] = points
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["train"] = h5py.ExternalLink("parts.h5", "all")
    for places in ([slice(0, 2)], [slice(0, 2), slice(1, 3)]):
        with pytest.raises(ValueError, match="parts do not fill"):
            read_points(virtual(*places))
    paths = [tmp_path / "linked.h5", virtual(slice(0, 2), slice(2, 4))]
    assert [read_points(path).tolist() for path in paths] == [points.tolist()] * 2
    with h5py.File(tmp_path / "parts.h5", "w") as file:
        file["all"] = points[:3]
    with pytest.raises(ValueError, match="smaller than its part"):
        read_points(paths[1])
    (tmp_path / "parts.h5").unlink()
    for path in paths:
        with pytest.raises(ValueError, match=r"lacks its numbers.* parts\.h5"):
            read_points(path)


def test_las_output_states_true_ranges_and_keeps_no_data(tmp_path):
    las = lidar(tmp_path / "a.las", 6)
    depth = laspy.ExtraBytesParams("depth", "i2", scales=[0.5], offsets=[1], no_data=[-999])
    las.add_extra_dims([depth, laspy.ExtraBytesParams("normal", "3f4"), laspy.ExtraBytesParams("raw", "5u1")])
    las.points.array["depth"] = [4, -999, -2, 8]
    las.write(tmp_path / "a.las")
    CloudOutput(open_points(tmp_path / "a.las"), tmp_path / "b.las").write(distance=np.array([2, 0.5, np.inf, 7]))
    after = laspy.read(tmp_path / "b.las")
    depth, _, _, distance = after.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    assert [*depth.no_data, *depth.min, *depth.max, *distance.min, *distance.max] == [-999, 0, 5, 0.5, 7]
    assert after.points.array["depth"].tolist() == [4, -999, -2, 8]
    assert after.header.global_encoding.wkt


def test_only_colours_of_8_bits_are_scaled_for_las(save):
    for blue, expected in [(255, [256, 512, 65280]), (300, [1, 2, 300])]:
        las = laspy.read(with_distances(save("a.csv", f"x,y,red,green,blue\n0,0,1,2,{blue}\n"), "b.las")[0])
        assert ([*las.red, *las.green, *las.blue], las.header.global_encoding.wkt) == (expected, True)


@pytest.mark.parametrize("point_format", [1, 6])
def test_las_1_0_and_latin_1_are_written(tmp_path, save, point_format):
    lidar(tmp_path / "a.las", point_format)
    data = bytearray((tmp_path / "a.las").read_bytes())
    data[25] *= point_format == 6  # the minor version
    for at in (26, data.index(b"survey") + 20, data.rindex(b"survey") + 26):  # the system, and two descriptions
        data[at : at + 5] = "Höhe\0".encode("latin-1")
    path, distances = with_distances(save("a.las", data), "b.laz")
    after = laspy.read(path, laz_backend=laspy.LazBackend.Lazrs)
    assert (after.header.system_identifier, after.distance.tolist()) == (b"H\xf6he", distances.tolist())
    assert rows(read_points(path)) == rows(read_points(tmp_path / "a.las"))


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
