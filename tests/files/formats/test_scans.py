import numpy as np
import pytest

from exactann.files.read import read_points
from tests.support.point_files import LINES, OFF, XYZ, xyz_pcd, xyz_ply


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
