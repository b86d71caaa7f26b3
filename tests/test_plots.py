"""The pictures show what the structures did: marks are read back from the figures."""

from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.plots import plot_cover, plot_query

POINTS, AT = np.random.default_rng(0).random((60, 2)), (0.4, 0.6)
BUILDERS = {
    "kdtree": ea.KDTree,
    "bbd": lambda points: ea.BBDTree(points, "1/2"),
    "cones": lambda points: ea.ConeIndex(points, "1/2"),
    "planes": lambda points: ea.PlaneIndex(points, "1/2"),
    "zorder": ea.ZOrderIndex,
    "clarkson": lambda points: ea.ClarksonIndex(points, "1/2", workers=1),
    "delaunay": lambda points: ea.DelaunayWalk(points, workers=1),
}


def marked(figure, label):
    [dots] = [dots for dots in figure.axes[0].collections if dots.get_label() == label]
    return np.asarray(dots.get_offsets())


@pytest.mark.parametrize("kind", BUILDERS)
@pytest.mark.parametrize("points", [POINTS, POINTS[:1], np.array([AT] * 3)], ids=["many", "one", "on the query"])
def test_each_index_shows_its_own_answer(kind, points):
    index = BUILDERS[kind](points)
    figure = plot_query(index, AT)
    assert marked(figure, "answer").tolist() == [points[index.query(AT)[1]].tolist()]
    assert marked(figure, "query").tolist() == [list(AT)]


def test_the_cells_sites_lie_between_the_two_balls():
    reported = marked(plot_query(BUILDERS["bbd"](POINTS), AT, radius="0.2"), "sites reported")
    lengths = np.hypot(*(reported - AT).T)
    assert lengths.max() <= 0.4
    assert (lengths <= 0.2).sum() == (np.hypot(*(POINTS - AT).T) <= 0.2).sum() > 0


@pytest.mark.parametrize(("shift", "scale"), [(10**30, 1), (0, Fraction(1, 10**400))])
def test_points_that_floats_cannot_tell_apart_are_drawn_apart(shift, scale):
    points = [[shift + scale * x, shift + scale * y] for x in range(4) for y in range(4)]
    assert len(np.unique(marked(plot_query(ea.KDTree(points), points[5]), "sites"), axis=0)) == 16


def test_a_cover_shows_a_failing_query_only_for_a_bad_list():
    lists = BUILDERS["clarkson"](POINTS).lists
    assert "covers every" in plot_cover(POINTS, 0, lists[0], "1/2").axes[0].get_title()
    figure = plot_cover(POINTS, 0, lists[0][:2], "1/2")
    q, better = marked(figure, "the walk is stuck here"), marked(figure, "the better site")
    assert np.linalg.norm(q - POINTS[0]) > 1.5 * np.linalg.norm(q - better)


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ea.save(BUILDERS["clarkson"](POINTS), "walk.index")
    ea.save(ea.KDTree([[0, 0, 0]]), "space.index")
    assert main(["plot", "walk.index", "--at", "-0.1,1/3", "-o", "walk.png"]) == 0
    assert (tmp_path / "walk.png").read_bytes().startswith(b"\x89PNG")
    assert main(["plot", "walk.index", "--at", "0.5,0.5", "--keep", "2", "-o", "stuck.SVG"]) == 0
    assert "uncovered" in (tmp_path / "stuck.SVG").read_text()
    for index, at, cause in (("space.index", "0,0", "3-D"), ("walk.index", "1", "--at"), ("walk.index", "1,a", "'a'")):
        capsys.readouterr()
        assert main(["plot", index, "--at", at, "-o", "bad.png"]) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "bad.png").exists()
