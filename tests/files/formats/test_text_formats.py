from fractions import Fraction

import pytest

from exactann.files.read import open_points, read_points
from tests.brute import rows
from tests.support.point_files import LINES, OFF, XYZ

ATOMS = "O 0 0 0.1\nH 0.75 0 -0.5\nH -0.75 0 -0.5\n"
WATER = rows([[0, 0, "0.1"], ["0.75", 0, "-0.5"], ["-0.75", 0, "-0.5"]])
CELL = 'Lattice="5.1 0 0 0 6 0 0 0 7"'
OBJ = f"# a mesh\no thing\nv {LINES[0]}\nvn 0 0 1\nvt 0 1\nv {LINES[1]} 1 0 0.5\nv 7 \\\n8 1e-3\nf 1/1/1 -2 3//1\n"
TSP = "NAME : a\nDIMENSION: 3\nEDGE_WEIGHT_TYPE : EUC_3D\nNODE_COORD_SECTION\n1 {0}\n3 {2}\n2 {1}\nEOF\n".format(*LINES)


@pytest.fixture
def opened(tmp_path):
    def opened(text, name="a.xyz", **options):
        (tmp_path / name).write_text(text)
        return open_points(tmp_path / name, **options)

    return opened


@pytest.mark.parametrize(
    "comment", ["", "water", "3", "-76.4", "1 2 3", "E 1 2 3", "x y z", "# a, b; c", 'a "b', "OFF"]
)
@pytest.mark.parametrize("atoms", [ATOMS, ATOMS.replace("O", "8").replace("H", "1"), ATOMS.replace("\n", "\t0.4\n")])
def test_one_frame_is_read_whatever_its_comment(opened, comment, atoms):
    frame = f"  3\n{comment}\n{atoms}"
    file = opened(frame + "\n")
    assert (rows(file.read()), file.names, file.source.boxsize) == (WATER, ["x", "y", "z"], None)
    for gap in ("", "\n"):
        for columns in (None, "1-3"):
            with pytest.raises(ValueError, match="frames"):
                opened(frame + gap + frame, columns=columns).read()


def test_a_scan_that_starts_with_its_count_is_no_molecule(opened):
    assert opened("2\n8 0 0 5\n1 1 0 5\n", columns="0-2").read().tolist() == [[8, 0, 0], [1, 1, 0]]
    assert opened("2\nx y z i\n8 0 0 5\n1 1 0 5\n").read().tolist() == [[8, 0, 0], [1, 1, 0]]
    assert opened("1\nname y x z\nwell 1 2 3\n").read().tolist() == [[2, 1, 3]]
    with pytest.raises(ValueError, match="frames"):
        opened("1\n\n5 6 7\n" * 2).read()


@pytest.mark.parametrize(
    ("comment", "box"),
    [
        (CELL, ("5.1", 6, 7)),
        (f'energy=-3 {CELL} Properties=species:S:1:pos:R:3 pbc="T F True"', ("5.1", 0, 7)),
        ("lattice = [[0, -6, 0], [5, 0, 0], [0, 0, 7]] PBC=[T, T, T]", (5, 6, 7)),
        ('Lattice="5 0 0 0 6 0 1 1 7" pbc="T T F"', (5, 6, 0)),
        ('Lattice="5 0 0 3 6 0 0 0 7" pbc="F F F"', None),
        ('note="Lattice=none" pbc="F F F"', None),
    ],
)
def test_a_rectangular_cell_is_the_box(opened, comment, box):
    file = opened(f"3\n{comment}\n{ATOMS}")
    assert rows(file.read()) == WATER
    assert file.source.boxsize == (box and tuple(map(Fraction, box)))


def test_properties_say_where_the_position_is(opened):
    text = "1\nProperties=Z:I:1:forces:R:3:pos:R:3:species:S:1\n8 9 9 9 1 2 3 O\n"
    assert opened(text).read().tolist() == opened(text, "a.extxyz").read().tolist() == [[1, 2, 3]]
    assert opened(text, columns="forces_0,z").read().tolist() == [[9, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'3\nLattice="5 0 0 2.5 4.3 0 0 0 7"\n{ATOMS}', "line 2: the cell is slanted"),
        (f'3\nLattice="5 0 0 5 0 0 0 0 7"\n{ATOMS}', "slanted or flat"),
        (f'3\nLattice="5 6 7"\n{ATOMS}', "nine numbers"),
        (f'3\npbc="T T T"\n{ATOMS}', "needs a Lattice"),
        (f'3\n{CELL} pbc="T T"\n{ATOMS}', "pbc must be"),
        (f"3\nProperties=species:S:1:velo:R:3\n{ATOMS}", "with pos:R:3"),
        (f"3\nProperties=species:S:1:pos:R:3:q:R:1\n{ATOMS}", "line 3: 4 cells, but an atom has 5"),
        (f"4\n\n{ATOMS}", "announces 4 atoms, but holds 3"),
        (f"2\n\n{ATOMS}", "line 5: more follows the 2 atoms"),
    ],
)
def test_what_cannot_be_searched_is_refused(opened, text, message):
    with pytest.raises(ValueError, match=message):
        opened(text).read()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.obj", OBJ),
        ("a.off", OFF),
        ("a.off", OFF.replace("\n# a mesh\n", "")),
        ("a.off", OFF.replace("OFF", "nOFF\n3")),
        ("a.off", "COFF 3 0 0\r\n" + "".join(f"{line} 255 0 0 255\r\n" for line in LINES)),
        ("a.off", OFF.removeprefix("OFF")),
        ("a.off", OFF.replace("3 0 1 2", "3 0\n1\n2 0.5 0.5 0.5").replace("4 5.25", "4\n5.25")),
        ("a.off", "NOFF 3 0 0\n" + "".join(f"{line}\n0 0 1\n" for line in LINES)),
        ("a.obj", OBJ.replace(LINES[0], LINES[0] + "#a remark")),
        ("a.tsp", TSP),
    ],
)
def test_meshes_and_tours_hold_decimals(save, name, text):
    assert rows(read_points(save(name, text))) == rows(XYZ)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", OBJ + "f 1 2 4\n", "line 10: a face has vertex 4"),
        ("a.obj", OBJ + "v 1 2\n", "line 10: this vertex is cut short"),
        ("a.obj", OBJ + "v 1 2 nan\n", "line 10, column 'z'"),
        ("a.obj", "o thing\n", "no vertices"),
        ("a.off", OFF.replace("3 1 0", "2 2 0"), "cut short: the header announces 2 vertices"),
        ("a.off", OFF.replace("3 1 0", "4 0 0"), "line 7: from here on"),
        ("a.off", OFF.replace("3 1 0", "3 2 0"), "announces 3 vertices and 2 faces"),
        ("a.off", OFF.replace("5.25 ", "").replace("3 0 1 2", "3 2 0 1"), "line 5: from here on"),
        ("a.off", OFF.replace("3 0 1 2", "3 0 1 2.5"), "line 7: this is no face"),
        ("a.off", "OFF\n", "numbers of vertices"),
        ("a.tsp", TSP.replace(": 3", ": 4"), "announces 4 nodes"),
        ("a.tsp", TSP.replace(": 3", ": 2"), "numbered from 1 to 2"),
        ("a.tsp", TSP.replace("3D", "2D"), "EUC_2D takes 2"),
        ("a.tsp", TSP.replace("EUC_3D", "EXPLICIT"), "table of distances"),
    ],
)
def test_meshes_and_tours_are_checked(save, name, text, message):
    with pytest.raises(ValueError, match=message):
        read_points(save(name, text))


def test_tsplib_names_its_metric(save):
    text = "DIMENSION: 1\nEDGE_WEIGHT_TYPE: {}\nNODE_COORD_SECTION\n1 38.24 -20.42\n"
    for weights, metric in [("MAN_2D", "manhattan"), ("MAX_2D", "chebyshev"), ("GEO", "great_circle")]:
        file = open_points(save("a.tsp", text.format(weights)))
        assert file.source.metric == metric
    assert rows(file.read()) == [[38 + Fraction(24, 60), -20 - Fraction(42, 60)]]
