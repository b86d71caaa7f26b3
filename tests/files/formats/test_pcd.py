import struct

import lzf
import numpy as np
import pytest

from exactann.files.read import open_points, read_points
from tests.support.point_files import XYZ, pcd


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


def test_pcd_padding_may_be_empty_or_written_out(save):
    header = b"FIELDS x _ y _ z\nSIZE 4 1 4 1 4\nTYPE F U F U F\nCOUNT 1 0 1 2 1\nPOINTS 1\nDATA "
    plain = struct.pack("<2f2xf", 1, 2, 3)
    packed = lzf.compress(plain, 99)
    compressed = b"binary_compressed\n" + struct.pack("<2I", len(packed), len(plain)) + packed
    for body in (b"ascii\n1 2 3\n", b"ascii\n1 2 0 0 3\n", b"binary\n" + plain, compressed):
        assert read_points(save("a.pcd", header + body)).tolist() == [[1, 2, 3]]
