import laspy
import numpy as np
import pytest

from exactann.files.clouds import CloudOutput
from exactann.files.read import open_points, read_points
from tests.brute import rows
from tests.support.point_files import lidar, with_distances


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
