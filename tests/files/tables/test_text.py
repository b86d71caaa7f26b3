import numpy as np
import pytest

from exactann.files.read import read_points
from tests.brute import rows
from tests.support.point_files import text_ply


def text_pcd(cells, kind="float"):
    size = {"float": 4, "double": 8}[kind]
    header = f"FIELDS x y\nSIZE {size} {size}\nTYPE F F\nWIDTH {len(cells)}\nDATA ascii\n"
    return header + "".join(f"0.1 {cell}\n" for cell in cells)


@pytest.mark.parametrize(("name", "write"), [("a.ply", text_ply), ("a.pcd", text_pcd)])
def test_digits_are_never_dropped(save, name, write):
    for kind, cells in [
        ("float", ["5412300.05", "5412300.20", "5412300.24"]),
        ("float", ["1"] * 20_000 + ["16777217"]),
        ("float", ["1e-50"]),
        ("double", ["9007199254740993", "0.1000000000000000001"]),
    ]:
        assert rows(read_points(save(name, write(cells, kind)))[-3:]) == rows([["0.1", cell] for cell in cells[-3:]])
    values = np.float32([*np.random.default_rng(0).normal(size=300) * 1000, 0, 2**-44, 1234.5625, 54123008])
    for form in (str, "{:.9g}".format, "{:.18e}".format, lambda x: repr(float(x))):
        points = read_points(save(name, write(list(map(form, values)))))
        assert (points.dtype, points[:, 1].tolist()) == (np.float32, values.tolist())
    assert read_points(save(name, write([f"{x:f}" for x in values]))).dtype == np.float32
