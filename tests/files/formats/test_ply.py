import numpy as np
import pytest

from exactann.files.read import read_points
from tests.support.point_files import ORDERS, ply, with_distances, xyz_ply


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


@pytest.mark.parametrize("form", ORDERS)
@pytest.mark.parametrize("end", [b"\r", b"\r\n"])
def test_ply_takes_any_line_end(save, form, end):
    header, mark, body = ply(form).partition(b"end_header\n")
    body = body.replace(b"\n", end) if form == "ascii" else b"\n" + body[1:]
    changed = save("b.ply", (header + mark).replace(b"\n", end) + body)
    assert read_points(changed).tolist() == read_points(save("a.ply", ply(form))).tolist()


def test_the_values_of_a_text_ply_may_stand_on_any_lines(save):
    path = save("a.ply", xyz_ply(b"1 2\n3 0 0 -1.#IND 4\n\n5 6 # last\n"))
    assert read_points(path).tolist() == [[1, 2, 3], [4, 5, 6]]
    copy, (first, second) = with_distances(path, "b.ply")
    assert copy.read_text().endswith(f"end_header\n1 2\n3 {first} 0 0 -1.#IND nan 4\n\n5 6 {second} # last\n")
