import struct

import numpy as np
import pytest

from exactann.files import arrays
from exactann.files.arrays import write_vectors
from exactann.files.read import read_points
from tests.brute import rows
from tests.support.point_files import SMALL, VECTORS, packed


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
