"""A GeoSeries of points is its coordinates, in its coordinate system."""

import geopandas as gpd
import pytest
import shapely

import exactann as ea


def series(crs, *points):
    return gpd.GeoSeries(shapely.points(points), crs=crs)


def test_a_projected_series_or_frame_is_flat(tmp_path):
    sites = series(32610, (0, 0, 0), (3, 4, 12))
    for points in (sites, gpd.GeoDataFrame({"name": ["a", "b"], "size": [7, 9]}, geometry=sites)):
        assert ea.knn(points).distances.tolist() == [[13], [13]]
    ea.save(ea.KDTree(sites), tmp_path / "a.index")
    assert ea.load(tmp_path / "a.index").query(sites)[1].tolist() == [0, 1]
    with pytest.raises(ValueError, match="systems or units differ"):
        ea.load(tmp_path / "a.index").query(series(32611, (0, 0, 0)))


def test_degrees_are_searched_on_the_globe():
    towns = series(4326, (178.4, -18.1), (-171.8, -13.8), (166.5, -22.3))
    assert ea.knn(towns).indices[0, 0] == 1  # across the date line
    assert ea.knn(towns.set_crs(None, allow_override=True)).indices[0, 0] == 2


@pytest.mark.parametrize("odd", [None, shapely.Point(), shapely.LineString([(0, 0), (1, 1)])])
def test_any_other_geometry_is_refused(odd):
    with pytest.raises(ValueError, match="row 1: this geometry is no point"):
        ea.knn(gpd.GeoSeries([shapely.Point(0, 0), odd]))
