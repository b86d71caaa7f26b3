import numpy as np
import pytest

from exactann.files.read import read_points
from tests.brute import rows
from tests.support.point_files import CLEAN, led_by


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("X (m),Y (m),Z (ft)", "'Y .m.' is in metres, but 'Z .ft.' is in feet"),
        ("x_km,y_km,elev_m", "kilometres, but 'elev_m' is in metres"),
        ("x [ftUS],y [ftUS],z [ft]", "US survey feet, but"),
        ("x,y,z\nmm,mm,(in)", "millimetres, but 'z .in.' is in inches"),
        ("px (µm),py (um),pz (nm)", "micrometres, but"),
        ("Latitude (°S),Longitude (°E),t", "counts degrees south"),
        ("lat_N,lon_W,t", "counts degrees west"),
        ("lat,lon,t\ndegrees_north,degrees_west,s", "counts degrees west"),
        ("lat (rad),lon (deg),t", "radians, but"),
        ("ra,dec,mag", "on the sky"),
        ("obj_ra,obj_dec,z", "on the sky"),
        ("x,y,z\nkpc,kpc,Mpc", "kiloparsecs, but"),
        ("x_mm,y_mm,z_in", "inches"),
        ("RAJ2000,DEJ2000,Vmag", "on the sky"),
        ("RA (h),Dec (deg),mag", "hours, but"),
        ("X (m),Y (metres),Z (m a.s.l.)", 3),
        ("X (m),Y (m),Z", 3),
        ("X (m),Y (m),Length (ft)", 2),
        ("Latitude (°N),Longitude (deg E),Dec", 2),
    ],
)
def test_units_that_differ_are_asked_about(read, head, message):
    text = head + "\n1.5,2.5,3.5\n"
    if isinstance(message, int):
        assert rows(read(text, dtype=float)) == rows([[1.5, 2.5, 3.5][:message]])
    else:
        with pytest.raises(ValueError, match=message + ".*--columns"):
            read(text)
        assert read(text, columns="0,2", dtype=float).tolist() == [[1.5, 3.5]]


def test_a_column_of_hemispheres_is_asked_about(read):
    for text in ("lat,NS,lon,EW\n33.9,S,151.2,E\n", "lat,lon,side\n40.7,74,west\n48.9,2.4,East\n"):
        for columns in (None, "lat,lon"):
            with pytest.raises(ValueError, match="may hold the signs"):
                read(text, columns=columns)
    with pytest.raises(ValueError, match="column 1 may hold the signs of column 0"):
        read("50.5 N 3.5 E\n" * 5000 + "33.9 S 151.2 E\n", columns="0,2")
    assert rows(read("lat,NS,lon,EW\n50.5,N,3.5,E\n", columns="lat,lon")) == rows([[50.5, 3.5]])
    assert rows(read("lat,lon,hemisphere\n-33.5,151,S\n", dtype=float)) == rows([[-33.5, 151]])
    assert len(read("lat,lon,wind\n1,2,S\n3,4,W\n5,6,N\n")) == 3
    assert len(read("lat,lon,size\n1,2,S\n3,4,M\n5,6,L\n")) == 3


def test_columns_by_name_position_and_range(read):
    for columns in ("A, b", ["a", 2], "1-2", (1, 2), np.array([1, 2])):
        assert rows(read("k,a,b\n" + led_by(0, 1, 2), columns=columns)) == CLEAN
    assert read("x,y,x\n1,2,3\n", columns="2,1").tolist() == [[3, 2]]
    for columns in ("c", "3", "a,a", []):
        with pytest.raises(ValueError, match="column"):
            read("k,a,b\n" + led_by(0, 1, 2), columns=columns)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("name,pop,lat,lon", [2, 3]),
        ("name,pop,Longitude (°),decimalLatitude", [3, 2]),
        ("name,elevation,pickup_lng,LAT_DD", [3, 2]),
        ("Point,Easting,Northing,Elevation,Accuracy", [1, 2, 3]),
        ("Point,Northing,Easting,Elev_m,Code", [1, 2, 3]),
        ("name,x,y,elevation", [1, 2, 3]),
        ("name,alt,y,x,z", [3, 2, 4]),
        ("name,POINT_X,POINT_Y,speed", [1, 2]),
        ("name,xcoord,ycoord,normal_x,normal_y", [1, 2]),
        ("name,px,py,pz", [1, 2, 3]),
        ("name,dim_9,dim_10,dim_11,dim_12", [1, 2, 3, 4]),
        ("name,weight,price", [1, 2]),
        ("name,x,y,height", "'height' may be a third coordinate"),
        ("name,x,y,ground_elevation", "may be a third coordinate"),
        ("name,x,y,elevation,altitude", "may both be z"),
        ("name,x,y,lat,lon", "both x and y, and latitude"),
        ("name,from_lat,from_lon,to_lat,to_lon", "may both be latitude"),
        ("name,E,N,accuracy", "neither as axes nor as a series"),
        ("name,a,b,c,score", "neither as axes nor as a series"),
    ],
)
def test_columns_are_chosen_by_name_or_asked_for(read, header, expected):
    text = header + "\n" + ",".join(["A", *(f"{i}.5" for i in range(1, header.count(",") + 1))])
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected + ".*--columns"):
            read(text)
    else:
        assert read(text, dtype=float).tolist() == [[i + 0.5 for i in expected]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "1.5 2.5 3.5 255 0 10\n", "column 3 and the next two may be a colour"),
        ("a.txt", "900 -20 35 255 0 10\n400 70 12 9 9 9\n", "may be a colour"),
        ("a.txt", "1.5 2.5 3.5 0.2 0.4 0.1\n", "may be a colour"),
        ("a.txt", "1.5 2.5 3.5 -0.6 0.8 0.0\n", "may be a normal"),
        ("a.txt", "1.5 2.5 3.5 812\n4.5 5.5 6.5 77\n", "column 3 holds whole numbers"),
        ("a.txt", "1.5 2.5 1\n4.5 5.5 3\n" * 10, "column 2 holds whole numbers"),
        ("a.xyz", "1 0.5 1.5 9.5\n", "may be an element"),
        ("a.asc", "ncols 3\nnrows 7\nxllcorner 0\ncellsize 1\n" + "5 3 8\n" * 7, "line 1: .* a raster"),
        ("a.txt", "NCOLS 2\nNROWS 7\n" + "5 3\n" * 7, "a raster"),
        ("a.txt", "north: 9\nsouth: 0\nrows: 7\ncols: 3\n" + "5 3 8\n" * 7, "a raster"),
        ("a.txt", "12 2\n" + "0.5 1.5\n" * 12, "line 1: '12,2' may be a point, or the numbers of rows"),
        ("a.txt", "OFF\n3 0 0\n5 3 8\n1 1 1\n9 2 2\n", "--format off"),
    ],
)
def test_values_that_may_be_no_coordinates_are_asked_about(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, name)


@pytest.mark.parametrize("d", [3, 4, 6, 9, 20])
def test_columns_that_are_alike_are_all_read(tmp_path, d):
    rng = np.random.default_rng(d)
    for points in (rng.random((30, d)), rng.normal(size=(30, d)), rng.integers(256, size=(30, d))):
        np.savetxt(tmp_path / "a.txt", points)
        assert np.array_equal(read_points(tmp_path / "a.txt", dtype=float), points)


def test_a_grid_whose_first_rows_are_whole_is_read(read):
    assert read("".join(f"500.0,{y},{z / 10}\n" for y in range(6) for z in range(6))).shape == (36, 3)


def test_a_column_of_quadrants_may_hold_the_signs_unless_the_angles_have_their_own(tmp_path):
    path = tmp_path / "places.csv"
    path.write_text("lat,lon,quadrant\n33.9,18.4,SE\n34.6,58.4,SW\n")
    with pytest.raises(ValueError, match="'quadrant' may hold the signs of the angles"):
        read_points(path)
    path.write_text("lat,lon,quadrant\n38.5,-77.25,SE\n38.75,-77,NW\n")  # districts of a city
    assert read_points(path, dtype=float).tolist() == [[38.5, -77.25], [38.75, -77]]
