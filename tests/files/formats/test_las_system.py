"""What a LAS header says of its points: their coordinate system and units, and which are withheld."""

import itertools
import pickle
import struct

import laspy
import numpy as np
import pyproj
import pytest

from exactann import KDTree, knn, load, save
from exactann.cli.main import main
from exactann.files.read import open_points, read_points
from tests.brute import rows

PLACES = [[10, 60, 5], [11, 60, 5], [10, 60.75, 5]]  # on the globe the second is nearest to the first; flat, the third


def keys(stated):
    """The records of GeoTIFF keys, of which floats stand in a record of their own."""
    doubles = [value for value in stated.values() if isinstance(value, float)]
    words = [1, 1, 0, len(stated)]
    for key, value in stated.items():
        words += [key, 34736, 1, doubles.index(value)] if isinstance(value, float) else [key, 0, 1, value]
    return [
        laspy.VLR("LASF_Projection", 34735, "", struct.pack(f"<{len(words)}H", *words)),
        laspy.VLR("LASF_Projection", 34736, "", struct.pack(f"<{len(doubles)}d", *doubles)),
    ]


def wkt(code, version="WKT1_GDAL"):
    return [laspy.VLR("LASF_Projection", 2112, "", pyproj.CRS(code).to_wkt(version).encode() + b"\0")]


def tile(path, records, extended=False):
    las = laspy.LasData(laspy.LasHeader(point_format=6))
    las.x, las.y, las.z = np.transpose(PLACES)
    las.evlrs = laspy.vlrs.vlrlist.VLRList()
    (las.evlrs if extended else las.vlrs).extend(records)
    las.write(path)
    return path


OREGON = {1024: 1, 2050: 6152, 3072: 32767, 3075: 8, 3076: 9002, 3078: 43.0, 3079: 45.5, 3084: -120.5, 3085: 41.75}
SPELLINGS = [
    [keys({1024: 1, 3072: 32610}), keys({2048: 4326, 3074: 16010, 3076: 9001}), wkt(32610), wkt(32610, "WKT2_2019")],
    [keys({3072: 32611}), wkt(32611, "WKT1_ESRI")],
    [keys({3072: 32610, 3076: 9002})],
    [keys({3072: 26910, 4096: 5703}), keys({3072: 26910, 4096: 5103, 4099: 9001}), wkt("EPSG:26910+5703")],
    [keys({3072: 26910, 4096: 5703, 4099: 9003}), wkt("EPSG:26910+6360")],
    [keys({3072: 26910, 4096: 5773})],
    [keys({3072: 2193}), wkt(2193, "WKT1_ESRI"), wkt(2193)],
    [keys({3072: 2994}), keys({3072: 2993, 3076: 9002}), keys(OREGON | {3086: 1312335.958005249}), wkt(2994)],
    [keys(OREGON | {3086: 1312336.958})],
    [keys({1024: 2, 2048: 4326}), wkt(4326), wkt(4979, "WKT2_2019")],
]


def test_systems_are_equal_whatever_their_spelling(tmp_path):
    systems = [
        (group, open_points(tile(tmp_path / "a.las", records), columns="z").source.system)
        for group, spellings in enumerate(SPELLINGS)
        for records in spellings
    ]
    for (group, system), (other_group, other) in itertools.combinations(systems, 2):
        assert (system == other) == (group == other_group), f"{system} and {other}"
    assert all(pickle.loads(pickle.dumps(system)) == system for _, system in systems)  # as a tree that holds one is
    assert "UTM zone 10N" in str(systems[0][1])
    for records in ([], keys({1025: 1}), [laspy.VLR("LASF_Projection", 2112, "", b"''\0")]):
        assert open_points(tile(tmp_path / "a.las", records)).source.system is None


def test_a_stored_index_keeps_its_system(tmp_path):
    tiles = [read_points(tile(tmp_path / "a.las", spellings[-1]), columns="0-1") for spellings in SPELLINGS]
    for i, spellings in enumerate(SPELLINGS):
        save(KDTree(read_points(tile(tmp_path / "a.las", spellings[0]), columns="0-1")), tmp_path / "a.index")
        stored = load(tmp_path / "a.index")
        assert stored.query(tiles[i])[1].tolist() == [0, 1, 2]
        for other in tiles[:i] + tiles[i + 1 :]:
            with pytest.raises(ValueError, match="coordinate systems or units differ"):
                stored.query(other)


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("records", [keys({1024: 2}), keys({2048: 4269}), wkt(4326), wkt("EPSG:4269+5703")])
def test_degrees_are_refused_and_each_way_on_works(tmp_path, capsys, records, extended):
    path = tile(tmp_path / "a.laz", records, extended)
    with pytest.raises(ValueError, match="says degrees"):
        read_points(path)
    assert rows(read_points(path, columns="lat,lon")) == rows([[y, x] for x, y, _ in PLACES])
    assert knn(read_points(path, columns="lat,lon"))[1][0] == 1
    assert knn(read_points(path, columns="lon,lat,z", dtype=float))[1][0] == 2
    assert main(["knn", str(path)]) == 2
    for options, nearest in [
        ("--columns lat,lon", "0,0,1,555"),
        ("--columns lon,lat,z --metric euclidean", "0,0,2,0.75"),
    ]:
        assert main(["knn", str(path), *options.split()]) == 0
        assert capsys.readouterr().out.splitlines()[1].startswith(nearest)


@pytest.mark.parametrize("records", [keys({3072: 26910, 4099: 9002}), wkt("EPSG:2994+5703"), wkt(4807)])
def test_mixed_units_are_refused_unless_the_columns_are_picked(tmp_path, records):
    path = tile(tmp_path / "a.las", records)
    with pytest.raises(ValueError, match="not lengths in one unit"):
        read_points(path)
    assert rows(read_points(path, columns="x,y,z")) == rows(PLACES)


def test_real_headers(data, tmp_path):
    """The keys of lone-star name WGS 84, but not as a geographic model. Autzen has user-defined keys, and WKT."""
    assert open_points(data / "lone-star.laz").names == ["x", "y", "z"]
    autzen = open_points(data / "autzen_trim.laz").source
    by_keys = [record for record in autzen.header.vlrs if record.record_id > 30_000]
    for records in (by_keys, wkt(2994)):
        assert open_points(tile(tmp_path / "a.las", records)).source.system == autzen.system


@pytest.mark.parametrize("point_format", range(11))
def test_withheld_points_are_absent(tmp_path, point_format):
    las = laspy.LasData(laspy.LasHeader(point_format=point_format))
    las.X, las.synthetic = np.arange(3), [1, 0, 0]
    for withheld in (None, [False, True, False]):
        las.withheld = withheld or [False] * 3
        las.write(tmp_path / "a.las")
        source = open_points(tmp_path / "a.las").source
        assert len(source.points([0, 1, 2])) == 3
        assert withheld == (None if source.absent is None else source.absent.tolist())


def test_a_written_cloud_keeps_withheld_points_but_counts_none_as_a_neighbour(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    las = laspy.LasData(laspy.LasHeader(point_format=6))
    las.X, las.withheld = np.array([0, 100, 200, 900]), [0, 1, 0, 0]
    las.write("a.las")
    for command, field, expected in [
        ("knn a.las", "distance", [2, np.inf, 2, 7]),
        ("radius a.las -r 2", "count", [1, 0, 1, 0]),
        ("radius a.las a.las -r 2", "count", [2, 0, 2, 1]),
    ]:
        assert main([*command.split(), "-o", "b.las"]) == 0
        assert laspy.read("b.las")[field].tolist() == expected
