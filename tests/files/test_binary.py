import struct
import sys
from fractions import Fraction

import h5py
import laspy
import numpy as np
import pytest

from exactann.files import arrays
from exactann.files.arrays import write_vectors
from exactann.files.read import open_points, read_points
from tests.brute import rows

SMALL = np.array([[1, 2, 3], [40, 5, 6], [7, 80, 9]])
VECTORS = {"fvecs": "f", "ivecs": "i", "bvecs": "B", "fbin": "f", "ibin": "i", "u8bin": "B", "i8bin": "b"}
ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}


def packed(kind):
    if kind.endswith("vecs"):
        return b"".join(struct.pack(f"<i3{VECTORS[kind]}", 3, *row) for row in SMALL.tolist())
    return struct.pack(f"<2I9{VECTORS[kind]}", 3, 3, *SMALL.ravel().tolist())


def ply(form, faces=((0, 1, 1), (0, 1, 1, 0))):
    """Mixed types, a list among the vertex's properties, and elements on both sides."""
    header = (
        f"ply\nformat {form} 1.0\ncomment ours\nelement camera 1\nproperty short lens\nelement vertex 2\n"
        "property float x\nproperty list uchar short tags\nproperty int y\nproperty double z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    records = [("h", [50]), ("fBhid", [0.1, 1, 7, 2**24 + 1, 0.1]), ("fBid", [2.5, 0, -3, 1e-300])]
    records += [(f"B{len(face)}i", [len(face), *face]) for face in faces]
    if form == "ascii":
        return (header + "".join(" ".join(map(str, values)) + "\n" for _, values in records)).encode()
    return header.encode() + b"".join(struct.pack(ORDERS[form] + code, *values) for code, values in records)


def write_las(path, scales=(0.01,) * 3, offsets=(500_000.1, 0, -7)):
    header = laspy.LasHeader(point_format=0)
    header.scales, header.offsets = np.array(scales), np.array(offsets)
    las = laspy.LasData(header)
    las.X, las.Y, las.Z = SMALL.T
    las.write(path)
    return (SMALL * np.array([Fraction(str(s)) for s in scales]) + [Fraction(str(o)) for o in offsets]).tolist()


@pytest.mark.parametrize("kind", VECTORS)
@pytest.mark.parametrize("mapped", [False, True])
def test_vector_files_both_ways(tmp_path, monkeypatch, kind, mapped):
    monkeypatch.setattr(arrays, "MAPPED_BYTES", 5 if mapped else 10**6)
    path = tmp_path / f"a.{kind}"
    write_vectors(path, np.asfortranarray(SMALL))
    assert path.read_bytes() == packed(kind)
    points = read_points(path)
    assert (type(points), points.dtype, points.tolist()) == (np.ndarray, np.dtype(VECTORS[kind]), SMALL.tolist())
    assert points.flags.writeable != mapped


@pytest.mark.parametrize(
    ("kind", "value"),
    [("fvecs", 0.1), ("fbin", 2**24 + 1), ("fbin", 1e300), ("fbin", "1/3"), ("fbin", 2**62 + 1), ("bvecs", 256),
     ("u8bin", -1), ("i8bin", 0.5), ("ivecs", 2**31)],
)  # fmt: skip
def test_vector_files_refuse_to_change_a_value(tmp_path, kind, value):
    with pytest.raises(ValueError, match=r"row 1: \w+ cannot hold"):
        write_vectors(tmp_path / f"a.{kind}", [[1], [value]])
    assert not list(tmp_path.iterdir())


def test_every_row_of_vecs_is_checked(tmp_path):
    (tmp_path / "a.ivecs").write_bytes(struct.pack("<6i", 2, 0, 0, 1, 0, 0))
    with pytest.raises(ValueError, match="row 1: it announces 1 values"):
        read_points(tmp_path / "a.ivecs")


def test_npy(tmp_path):
    path = tmp_path / "a.npy"
    for array in (SMALL.astype(">f4"), np.asfortranarray(SMALL), SMALL.astype(np.longdouble) / 3):
        np.save(path, array)
        assert rows(read_points(path, columns=[2, 0])) == rows(array[:, [2, 0]])
    np.save(path, np.array([(7, 2**62 + 1, 0.5)], [("id", "i4"), ("X", "i8"), ("Y", "f4")]))
    assert rows(read_points(path)) == rows([[2**62 + 1, 0.5]])
    np.save(path, np.array([(7, [1, 2])], [("id", "i4"), ("position", "f4", 2)]))
    assert read_points(path).tolist() == [[1, 2]]
    for array, message in [([[None]], "pickled"), ([[1], [np.nan]], "row 1: nan"), ([1, 2], "shape"), ([[1j]], "real")]:
        np.save(path, array)
        with pytest.raises(ValueError, match=rf"a\.npy.*{message}"):
            read_points(path)


@pytest.mark.parametrize("form", ORDERS)
@pytest.mark.parametrize("faces", [(), ((0, 1, 1),) * 2, ((0, 1, 1), (0, 1, 1, 0)), ((0, 1, 1, 0), (0, 1, 1))])
def test_ply_keeps_each_declared_type(tmp_path, form, faces):
    (tmp_path / "a.ply").write_bytes(ply(form, faces))
    assert read_points(tmp_path / "a.ply").tolist() == [[float(np.float32(0.1)), 2**24 + 1, 0.1], [2.5, -3, 1e-300]]


def test_ascii_ply_rounds_once_and_names_a_bad_line(tmp_path):
    path = tmp_path / "a.ply"
    path.write_bytes(ply("ascii").replace(b"2.5", b"7.038531e-26"))  # its double is halfway between two floats
    assert read_points(path)[1, 0] == float.fromhex("0x1.5c87fap-84")
    for old, new in [(b"2.5", b"nan"), (b"2.5", b"1e39"), (b" -3 ", b" 3000000000 "), (b" -3 ", b" ")]:
        path.write_bytes(ply("ascii").replace(old, new))
        with pytest.raises(ValueError, match="line 16"):
            read_points(path)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("scales", [(0.01,) * 3, (0.5, 0.25, 3), (0.01, 0.01, 0.001)])
def test_las_is_integers_times_scale_plus_offset(tmp_path, name, scales):
    expected = write_las(tmp_path / name, scales)
    assert rows(read_points(tmp_path / name)) == expected
    assert rows(read_points(tmp_path / name, columns="z,x")) == [[z, x] for x, _, z in expected]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    write_las(tmp_path / "a.las")
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(ModuleNotFoundError, match=r"exactann\[las\]"):
        read_points(tmp_path / "a.las")


@pytest.mark.parametrize("limit", [1, 10**6])
def test_hdf5_has_points_and_queries(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(arrays, "MAPPED_BYTES", limit)
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["train"] = SMALL
        file.create_dataset("test", data=SMALL[1:], compression="gzip")
    assert read_points(tmp_path / "a.hdf5").tolist() == SMALL.tolist()
    assert open_points(tmp_path / "a.hdf5", dataset="test").read().tolist() == SMALL[1:].tolist()


@pytest.mark.parametrize("kind", [*VECTORS, *(f"{form}.ply" for form in ORDERS), "npy", "las", "laz", "hdf5"])
def test_a_file_cut_anywhere_is_refused(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    if kind == "npy":
        np.save(path, SMALL)
    elif kind in ("las", "laz"):
        write_las(path)
    elif kind == "hdf5":
        with h5py.File(path, "w") as file:
            file["train"] = SMALL
    else:
        path.write_bytes(packed(kind) if kind in VECTORS else ply(kind.removesuffix(".ply")))
    whole = path.read_bytes().removesuffix(b"\n")
    for size in range(0, len(whole), 1 + len(whole) // 600):
        if kind.endswith("vecs") and size and size % (len(whole) // 3) == 0:
            continue  # whole rows make a valid file
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=path.name):
            read_points(path)


def test_public_binary_files(data):
    for name, shape, dtype in [
        ("bun000.ply", (40_256, 3), "f4"),
        ("b9_training.ply", (22_300, 3), "f8"),
        ("bigann10k_base.u8bin", (10_000, 128), "u1"),
        ("siftsmall_query.fvecs", (100, 128), "f4"),
    ]:
        points = read_points(data / name)
        assert (points.shape, points.dtype) == (shape, dtype)
    lidar = read_points(data / "autzen_trim.laz")
    assert np.allclose(lidar[::100].astype(float), laspy.read(data / "autzen_trim.laz").xyz[::100], rtol=1e-15, atol=0)
