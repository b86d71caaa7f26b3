"""What holds for every format: a damaged file is refused, and a public one is read."""

import sys

import h5py
import laspy
import numpy as np
import pytest

from exactann.files.read import read_points
from tests.support.point_files import ORDERS, SMALL, VECTORS, lidar, packed, ply, text_ply, write_las, xyz_pcd, xyz_ply


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    write_las(tmp_path / "a.las")
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(ModuleNotFoundError, match=r"exactann\[las\]"):
        read_points(tmp_path / "a.las")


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


def test_data_past_what_a_header_announces_are_refused(save, tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        np.save(file, np.eye(2))
        np.save(file, np.eye(2))
    zeros = text_ply([]).replace("ascii", "binary_big_endian").replace("vertex 0", "vertex 1").encode() + bytes(16)
    for path in (tmp_path / "a.npy", save("a.ply", zeros), save("b.ply", text_ply(["1"]) + "2 2\n")):
        with pytest.raises(ValueError, match="than the header announces"):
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
