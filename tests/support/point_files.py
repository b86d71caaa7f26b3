"""Small files of points, as text or bytes, which the tests of several readers share."""

import struct
from fractions import Fraction

import laspy
import lzf
import numpy as np

from exactann.files.clouds import CloudOutput
from exactann.files.read import open_points
from tests.brute import rows

CLEAN = rows([["0.1", "-2.25"], ["1200.5", "4"], ["7", "8.75"]])
BODY = "0.1,-2.25\n1200.5,4\n7,8.75\n"


def led_by(*labels, separator=","):
    lines = BODY.replace(",", separator).splitlines()
    return "".join(f"{label}{separator}{line}\n" for label, line in zip(labels, lines, strict=True))


XYZ = [["0.1", "2", "-3.5"], ["4", "5.25", "6"], ["7", "8", "1e-3"]]
LINES = [" ".join(point) for point in XYZ]
OFF = "OFF\n# a mesh\n3 1 0\n" + "\n".join(LINES) + "\n3 0 1 2\n"
SMALL = np.array([[1, 2, 3], [40, 5, 6], [7, 80, 9]])
VECTORS = {"fvecs": "f", "ivecs": "i", "bvecs": "B", "fbin": "f", "ibin": "i", "u8bin": "B", "i8bin": "b"}


def packed(kind):
    if kind.endswith("vecs"):
        return b"".join(struct.pack(f"<i3{VECTORS[kind]}", 3, *row) for row in SMALL.tolist())
    return struct.pack(f"<2I9{VECTORS[kind]}", 3, 3, *SMALL.ravel().tolist())


ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}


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


def with_distances(source, name):
    file = open_points(source)
    distances = np.sqrt(np.arange(len(file.read())) + 2.0)
    CloudOutput(file, source.with_name(name)).write(distance=distances)
    return source.with_name(name), distances


def xyz_ply(body, n=3, form="ascii"):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    return f"ply\nformat {form} 1.0\nelement vertex {n}\n{properties}end_header\n".encode() + body


def write_las(path, scales=(0.01,) * 3, offsets=(500_000.1, 0, -7)):
    header = laspy.LasHeader(point_format=0)
    header.scales, header.offsets = np.array(scales), np.array(offsets)
    las = laspy.LasData(header)
    las.X, las.Y, las.Z = SMALL.T
    las.write(path)
    return (SMALL * np.array([Fraction(str(s)) for s in scales]) + [Fraction(str(o)) for o in offsets]).tolist()


def lidar(path, point_format=3, n=4):
    las = laspy.LasData(laspy.LasHeader(point_format=point_format))
    las.X, las.Y, las.Z, las.intensity = np.random.default_rng(0).integers(5000, size=(4, n))
    las.classification = np.arange(n) % 7
    las.vlrs.append(laspy.VLR("survey", 1, "", b"before"))
    if point_format >= 6:
        las.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 2, "", b"after")])
    las.write(path, laz_backend=laspy.LazBackend.Lazrs)
    return las


def text_ply(cells, kind="float"):
    header = f"ply\nformat ascii 1.0\nelement vertex {len(cells)}\nproperty {kind} x\nproperty {kind} y\nend_header\n"
    return header + "".join(f"0.1 {cell}\n" for cell in cells)


def xyz_pcd(body, n=3, data="ascii"):
    return f"FIELDS x y z\nPOINTS {n}\nDATA {data}\n".encode() + body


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
