import struct

import pytest

from exactann.files.read import read_points
from tests.brute import rows
from tests.support.point_files import lidar, write_las


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("scales", [(0.01,) * 3, (0.5, 0.25, 3), (0.01, 0.01, 0.001)])
def test_las_is_integers_times_scale_plus_offset(tmp_path, name, scales):
    expected = write_las(tmp_path / name, scales)
    assert rows(read_points(tmp_path / name)) == expected
    assert rows(read_points(tmp_path / name, columns="z,x")) == [[z, x] for x, _, z in expected]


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
