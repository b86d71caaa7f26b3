import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from exactann.files.read import read_points
from tests.brute import rows
from tests.support.point_files import BODY, CLEAN, led_by

SPACED = BODY.replace(",", " ")
ORDINARY = {
    "bare": BODY,
    "no final newline": BODY.strip(),
    "BOM and CRLF": "\ufeffX,Y\r\n" + BODY.replace("\n", "\r\n"),
    "CR": BODY.replace("\n", "\r"),
    "decimal commas": "x;y\n0,1;-2,25\n1200,5;4\n7;8,75\n",
    "headerless decimal commas": "0,1;-2,25\n1200,5;4\n7;8,75\n",
    "spaced decimal commas": "0,1 -2,25\n1200,5 4\n7 8,75\n",
    "quoted decimal commas": '"0,1","-2,25"\n"1200,5",4\n7,"8,75"\n',
    "thousands": BODY.replace("1200.5", '"1,200.5"'),
    "continental thousands": "sep=;\nx;y\n0,1;−2,25\n1.200,5;4\n7;8,75\n",
    "spaced thousands": "0,1;-2,25\n1 200,5;4\n7;8,75\n",
    "title and units": "Survey of 2024,\n\nX (m),Y (m)\nm,m\n" + BODY + ",\n\n",
    "title alone": "Survey of the yard, 2024\n" + SPACED,
    "comments": "# made by hand\n" + BODY.replace("\n7", '\n# a "note\n\n7'),
    "remarks": SPACED.replace("4\n", "4 # far\n"),
    "padded": " 0.1 ,\t-2.25\n1200.5 ,\t4\n7 ,\t8.75\n",
    "tabs and spaces": "0.1\t-2.25\n  1200.5   4\n7\t\t8.75\n",
    "trailing separators": "a,b,\n" + BODY.replace("\n", ",\n"),
    "exponents": "1e-1,-225E-2\n1.2005e+03,+4.\n7/1,35/4\n",
    "y first": "y,t,x\n-2.25,9,0.1\n4,9,1200.5\n8.75,9,7\n",
    "named id": "PointID,a,b\n" + led_by(17, 5, 9),
    "named note": "notes,a,b\n" + led_by("", '"two\nlines, one cell"', "ok"),
    "numbered labels": "name\tx\ty\n" + led_by("Room 12", "Room 13", "Room 14", separator="\t"),
    "pandas": ",0,1\n" + led_by(0, 1, 2),
    "pandas twice": "Unnamed: 0,a,b\n" + led_by(0, 1, 2),
    "R csv": '"","V1","V2"\n' + led_by('"1"', '"2"', '"3"'),
    "R table": '"x" "y"\n' + led_by('"1"', '"2"', '"3"', separator=" "),
    "R unnamed table": '"V1" "V2"\n' + led_by('"1"', '"2"', '"3"', separator=" "),
    "savetxt header": "# id x y\n" + led_by(4, 9, 2, separator=" "),
    "hash heading": "#,x,y\n" + led_by(1, 2, 3),
    "repeated header": "x,y\n" + BODY.replace("\n7", "\nx,y\n7"),
    "units of the CF conventions": "name,x,y\n,degrees_east,degrees_north\n" + led_by("a", "b", "c"),
    "units of dashes": "x,y\n-,-\n" + BODY,
    "a rule of dashes": "name x y\n---- -- --\n" + led_by("a", "b", "c", separator=" "),
    "some units": "name,x,y\n-,m,–\n" + led_by("a", "b", "c"),
    "repeated units": "x,y\n[m],[m]\n" + BODY.replace("\n7", "\nx,y\n[m],[m]\n7"),
    "a header above a blank cell, and again": "x,y,t\n0.1,-2.25,\nx,y,t\n1200.5,4,9\n7,8.75,9\n",
    "Excel's separator, and no header": "sep=,\n" + BODY,
    "Excel's separator, quoted": '"sep=;"\r\n' + BODY.replace(",", ";"),
    "title with a date": "Site survey May 12 2024\n" + SPACED,
    "facts above the header": "Count,3,\nOrigin,1,2,3,4\nname,x,y\n" + led_by("a", "b", "c"),
    "comments with numbers": "# 3 points in 2 dimensions\n% 1 2\n// year 2024\n" + SPACED,
    "a point in a comment": "#0,6\n" + BODY + "# 1,2\n",
    "comments among labels": "# 3 2\nname x y\n# year 2024\n# d 1 2\n" + led_by("a", "b", "c", separator=" "),
    "Latin-1": ("name,x,y\n" + led_by("café", "b", "c")).encode("latin-1"),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_ordinary_forms_give_the_clean_result(read, form):
    assert rows(read(ORDINARY[form], "A.CSV")) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (led_by(0, 1, 2), "column 0 (0, 1, 2…) may be an id"),
        (led_by(1, 2, 3), "column 0 (1, 2, 3…) may be an id"),
        ("1,0.5,0.25\n2,0.5,0.75\n", "may be an id"),
        ("5,7,1\n3,2,2\n9,9,3\n", "column 2 (1, 2, 3…) may be an id"),
        ("12,.5,.5\n40,.5,.1\n7,.2,.5\n93,.1,.1\n", "may be an id"),
        ("k,a,b\n" + led_by(0, 1, 2), "column 'k' (0, 1, 2…) may be an id"),
        ("a,b,label\n1,2,0\n5,4,0\n", "column 'label' may not be a coordinate"),
        ("point cloud\n" + SPACED, "column 'point' may not be a coordinate"),
        ("town,a,b\n" + led_by("p", "q", "r"), "--columns, from 0: 'town', 1: 'a', 2: 'b'"),
        ("x,y,X\n1,2,3\n", "columns 0 and 2 may both be x"),
        ("0,1\n0.5,1.5\n2.5,3.0\n", "line 1: '0,1' may be a point, or a header of numbers"),
        (BODY + "5\n", "line 4: 1 cell"),
        ("5,6,7\n" + BODY, "line 1: 3 cells"),
        ("x\n1,5\n2,7\n", "line 2: 2 cells, but the header has 1"),
        ("x y\n3 5 7\n9 1 1\n", "line 2: 3 cells, but the header has 2"),
        ("5\n7\n1,2\n", "line 3: 2 cells"),
        ("100\t200 300\n400\t500 600\n", "line 1, column 1: '200 300' is not a number"),
        ("1.5\n" + BODY, "line 1: 1 cell"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2: 4 cells, but the header has 2"),
        ("nan,nan\n" + BODY, "line 1, column 0: 'nan' is not finite"),
        ("#N/A,#N/A\n" + BODY, "line 1, column 0: '#N/A' is not a number"),
        ("1O,2\n" + BODY, "line 1, column 0: '1O' is not a number"),
        ("x,y\nabc,def\n" + BODY, "line 2, column 'x': 'abc' is not a number"),
        ("name,u,v\na,?,?\nb,1,2\nc,5,1\n", "line 2, column 'u': '?' is not a number"),
        ("name,x,y\na,,\nb,1,2\n", "line 2, column 'x': the cell is empty"),
        ("name,x,y\na,1,2\n#7,3,4\n", "line 3: '#7' may be a label or start a comment"),
        ("name,x,y\n#7,3,4\na,1,2\n", "line 2: '#7' may be a label or start a comment"),
        ('x,y,name\n1,2,"a\n3,4,b\n', "line 2: a quote"),
        ("name,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "line 4: 'Total' looks like a summary"),
        ("1,234\t5\n7\t2,500\n", "line 1, column 0: '1,234' is ambiguous"),
        ("1.5;2\n1,234;5\n", "line 2, column 0: '1,234' is ambiguous"),
        (BODY + "1e999999999,1\n", "line 4, column 0: '1e999999999' has an exponent past the limit"),
        (BODY + "1," + "7" * 2001, "past the limit of 2,000 digits"),
        (BODY + "1,1/0", "line 4, column 1: '1/0' is not a number"),
        (BODY.encode("utf-16"), "save the table as UTF-8"),
        ("x,y\n", "no rows"),
        ("# nothing\n\n", "no rows"),
        ("name,x,y\n#1,3,4\n#2,1,2\n", "no rows of numbers, unless --no-comments"),
        ("name,x,y\nb,1,2\n// c,3,\n", "line 3: '// c' may be a label"),
        ("term,1,2,3\nthe,1,0,3\nof,0,0,2\n", "line 1: 'term,1,2,3' may be a point, or a header"),
        ("nm,400.5,401.0,401.5\na,.1,.2,.3\n", "may be a point, or a header"),
        ("x1,x2\n1.5m,2m\n3m,4m\n", "line 2, column 0: '1.5m' is not a number"),
        ("name;lat;lon\nOslo;59°N;10°E\n", "line 2, column 1: '59°N' is not a number"),
        ("a,b\none,two\n", "line 2, column 0: 'one' is not a number"),
        ("name,x,y\nParis,-,-\nb,1,2\n", "line 2, column 'x': '-' is not a number"),
        ("name,u,v\nParis,unknown,unknown\nb,1,2\nc,5,1\n", "line 2, column 'u': 'unknown' is not a number"),
        ("x,y\n(1.5),(2)\n" + BODY, "line 2, column 'x': '(1.5)' is not a number"),
        ("", "empty"),
    ],
)
def test_doubt_is_an_error_that_names_the_place(read, text, message):
    with pytest.raises(ValueError, match=r"a\.csv.*" + re.escape(message)):
        read(text)


@pytest.mark.parametrize(
    "first",
    [
        "word,0,1,2",
        "word 0 1 2",
        "gene\t1\t2\t3",
        "country;2019;2020;2021",
        "Sample,400,410,425",
        "id,7,3,9",
        "year,2019,2020,2022",
        "w|0|1|2",
    ],
)
def test_a_first_row_that_may_be_a_header_is_asked_about(read, first):
    separator = re.search(r"\W", first)[0]
    text = first + "\nthe,0.5,1.5,2.0\nof,3.0,4.5,5.5\n".replace(",", separator)
    with pytest.raises(ValueError, match=r"line 1: .* --header or --no-header"):
        read(text, columns="1-3")
    below = rows([[0.5, 1.5, 2], [3, 4.5, 5.5]])
    assert rows(read(text, columns="1-3", header=True)) == below
    assert rows(read(text, columns="1-3", header=False)) == [[*map(int, first.split(separator)[1:])], *below]


@pytest.mark.parametrize("title", ["Vectors,made,by,hand", "a,b,c,d", "Model,GloVe,corpus,news"])
@pytest.mark.parametrize("first", ["word,0,1,2", ",0,1,2", "id,1,2,3"])
@pytest.mark.parametrize("label", ["the", "7"])
def test_a_title_as_wide_as_the_table_does_not_make_a_header_a_point(read, title, first, label):
    text = f"{title}\n{first}\n{label},0.5,1.5,2.0\n{label}1,3.0,4.5,5.5\n"
    for header in (None, True):
        with pytest.raises(ValueError, match=r"line 2: .* --header-line"):
            read(text, columns="1-3", header=header)
    below = rows([[0.5, 1.5, 2], [3, 4.5, 5.5]])
    assert rows(read(text, columns="1-3", header=2)) == below
    assert rows(read(text, columns="1-3", header=1)) == [[*map(int, first.split(",")[1:])], *below]


@pytest.mark.parametrize("title", ["Run,of,May,2024", "Run,5"])
def test_header_does_not_settle_the_line_below_a_title_with_a_number(read, title):
    text = f"{title}\nword,0,1,2\nthe,0.5,1.5,2.0\nof,3.0,4.5,5.5\n"
    with pytest.raises(ValueError, match=r"line 2: .* --header-line"):
        read(text, columns="1-3", header=True)
    assert len(read(text, columns="1-3", header=2)) == 2


@pytest.mark.parametrize("header", ["x,y,z", "a,b,c", "V1,V2,V3"])
def test_rising_numbers_below_a_sure_header_are_a_point(read, header):
    assert len(read(f"{header}\n0,1,2\n0.5,1.5,2.5\n")) == 2


@pytest.mark.parametrize("first", ["id,0,1\n7", "w,0,1\na", "0,1,2\n7", "land,2019,2020\na"])
def test_column_numbers_above_whole_numbers_are_asked_about(read, first):
    text = f"{first},5,4\n{first[-1]},2,2\n"
    with pytest.raises(ValueError, match=r"line 1.* --header"):
        read(text, columns="1-2")
    assert read(text, columns="1-2", header=True).tolist() == [[5, 4], [2, 2]]


@pytest.mark.parametrize("text", ["1,2,3\n7,5,9\n", "a,1,2\nb,3,4\n", "point 1 2\npoint 3 4\n", "0 1 2\n7 5 4\n"])
def test_a_first_row_like_the_rest_is_a_point(read, text):
    assert len(read(text, columns="1-2")) == 2


def test_a_point_that_equals_the_header_is_kept_or_asked_about(read):
    assert read("0,1\n5,5\n0,1\n", header=True).tolist() == [[5, 5], [0, 1]]
    with pytest.raises(ValueError, match="line 4: this may be a point, or the header again"):
        read("0,1\n" + "0.5,0.5\n" * 2 + "0,1\n", header=True)


@pytest.mark.parametrize(
    "text",
    [
        "New York 3 4\n" + led_by("a", "b", "c", separator=" "),
        "Rio de Janeiro 3 4\n" + led_by("a", "b", "c", separator=" "),
        "Smith, John,3,4\n" + led_by("a", "b", "c"),
        "d,3,4,a note\n" + led_by("a", "b", "c"),
        "d,3,4\n" + led_by("a", "b", "c").replace("\n", ",note\n"),
        "3 4 origin\n" + SPACED,
        "P1 3 4\n" + SPACED,
        "d,3\n" + led_by("a", "b", "c"),
        "Oslo 59.9\n" + led_by("a", "b", "c", separator=" "),
        "3,NA\n" + led_by("a", "b", "c"),
        "P1,3,4\n" + BODY,
    ],
)
def test_a_ragged_first_row_is_no_title(read, text):
    columns = "1-2" if "\na" in text else "0-1"
    with pytest.raises(ValueError, match=r"line 1: \d cells, but other rows have \d.* --header"):
        read(text, columns=columns)
    assert rows(read(text, columns=columns, header=True)) == CLEAN


@pytest.mark.parametrize("label", ["% Arabica", "#", "%", "//", "# 7", "#7", " #"])
@pytest.mark.parametrize("at", [0, 1, 3])
def test_a_comment_that_may_be_a_point_is_asked_about(read, label, at):
    separator = "," if " " in label.strip() else " "
    lines = led_by("a", "b", "c", separator=separator).splitlines(keepends=True)
    lines.insert(at, separator.join([label, "3", "4\n"]))
    text = "".join(lines)
    with pytest.raises(ValueError, match=f"line {at + 1}: .* --no-comments or --comments"):
        read(text, columns="1-2")
    assert rows(read(text, columns="1-2", comments=True)) == CLEAN
    assert rows(read(text, columns="1-2", comments=False)) == [*CLEAN[:at], [3, 4], *CLEAN[at:]]


def test_scanner_files(read):
    scan = "1.5 2 3 -120 9 9 9\n4 5 6.5 -80 7 7 7\n"
    expected = rows([[1.5, 2, 3], [4, 5, 6.5]])
    assert rows(read(scan, "a.xyz")) == rows(read("2\n" + scan, "a.pts")) == expected
    assert rows(read(("2\n" + scan) * 2, "a.pts")) == expected * 2
    with pytest.raises(ValueError, match="announces 3 points, but holds 2"):
        read("3\n" + scan, "a.pts")
    with pytest.raises(ValueError, match="intensity and colour"):
        read(scan, "a.pts")
    with pytest.raises(ValueError, match="may be an id"):
        read("1 5 5 5\n2 7 7 7\n3 1 1 1\n", "a.xyz")


def test_what_the_caller_states_is_not_guessed(read):
    assert rows(read(BODY, "a.data", format="CSV")) == CLEAN
    assert rows(read(BODY.replace(",", ":"), delimiter=":")) == CLEAN
    assert rows(read("1,5\n2,25\n", delimiter="tab")) == rows([["1.5"], ["2.25"]])
    assert rows(read("0,1\n" + BODY, header=True)) == rows(read("2020,2021\n" + BODY, header=True)) == CLEAN
    assert rows(read("title\nx,y\n" + BODY, header=True)) == CLEAN
    assert rows(read("0,1,2\n7,5,4\n", header=False)) == [[0, 1, 2], [7, 5, 4]]
    for options, message in [
        ({"header": False}, "line 1, column 0: 'x' is not a number"),
        ({"delimiter": "ab"}, "--delimiter"),
        ({"format": "xlsx"}, "--format"),
    ]:
        with pytest.raises(ValueError, match=message):
            read("x,y\n" + BODY, **options)
    assert rows(read("2\nwater\n8 0 0 0\n1 1 0 0\n", "a.xyz", columns="1-3")) == [[0, 0, 0], [1, 0, 0]]


def test_values_take_the_narrowest_exact_form(read):
    assert read("3,4.0\n-9223372036854775807,1e3\n").tolist() == [[3, 4], [1 - 2**63, 1000]]
    assert (read(BODY).values.dtype, read(BODY).scale) == (np.int64, Fraction(1, 100))
    assert type(read("1e30,0.5\n").values[0, 0]) is int
    assert rows(read("1e300,1e-300\n1/3,0\n")) == rows([["1e300", "1e-300"], ["1/3", 0]])
    assert read("5\n3\n4\n").shape == read("Run 3 of the day\n5\n3\n4\n").shape == (3, 1)
    assert read("0,0").tolist() == [[0, 0]]


def test_rounding_is_done_once(read):
    assert read("1.0000000596046447753906251,0.1\n", dtype="float32").tolist() == [[1 + 2**-23, np.float32(0.1)]]


@pytest.mark.parametrize("characters", [1, 9, 40])
@pytest.mark.parametrize("form", ORDINARY)
def test_the_size_of_a_block_does_not_matter(read, monkeypatch, form, characters):
    monkeypatch.setattr("exactann.files.tables.table._CHARACTERS_AT_ONCE", characters)
    assert rows(read(ORDINARY[form])) == CLEAN


def test_long_files_from_numpy_and_pandas(read, tmp_path):
    points = np.random.default_rng(0).normal(size=(12_000, 3))
    np.savetxt(tmp_path / "n.txt", points)
    pd.DataFrame(points).to_csv(tmp_path / "p.csv")
    for name in ("n.txt", "p.csv"):
        assert np.array_equal(read_points(tmp_path / name, dtype=float), points)
    with pytest.raises(ValueError, match="line 20001, column 1"):
        read("7;7\n" * 20_000 + "1,5;?\n")
    assert rows(read("7;7\n" * 20_000 + "1,5;2\n")[-1:]) == rows([[1.5, 2]])


def test_public_tables(data):
    for name in ("kitten.xyz", "pla7397.txt", "ann_data.pts"):
        expected = rows([line.split()[:3] for line in (data / name).read_text().splitlines()])
        assert rows(read_points(data / name)[:200]) == expected[:200]
        assert len(read_points(data / name)) == len(expected)
    airports = read_points(data / "airports.csv")
    assert len(airports) == 28_291
    assert rows(airports[:1]) == rows([["38.704022", "-101.473911"]])
