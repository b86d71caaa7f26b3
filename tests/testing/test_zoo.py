"""Bugs planted in a kd-tree in C. The default cases find every one, and pass the tree that has none."""

import ctypes
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from exactann.testing import check_knn, check_radius

SOURCE = Path(__file__).with_name("kdtree.c").read_text()
SIDE = 10.0


class Bug(NamedTuple):
    changes: dict[str, str]
    finding: str = "FAILED"
    is_radius: bool = False
    is_periodic: bool = False


PRUNE = "square_to_box(node, q) > heap[0].square"
TAIL = "for (; j < d; j++) sum"
MEDIAN = "int middle = (first + last) / 2;"
COORDINATE = "points[order[middle] * d + axis]"
CENTRE = "(node->low[axis] + node->high[axis]) / 2"
PLANT = "Node *root = plant(given, n, dimension);"

ZOO = {
    # pruning
    "a plain bound against a squared distance": Bug({PRUNE: "sqrt(square_to_box(node, q)) > heap[0].square"}),
    "pruning before the heap is full": Bug({"size == k && square": "size && square"}),
    "pruning with a relative epsilon": Bug({PRUNE: "square_to_box(node, q) * (1 + 1e-9) > heap[0].square"}),
    "pruning behind leaves of 128": Bug({"LEAF 8": "LEAF 128", PRUNE: f"1.01 * {PRUNE}"}),
    "pruning behind leaves of 1,024": Bug({"LEAF 8": "LEAF 1024", PRUNE: f"2 * {PRUNE}"}),
    "a box that misses its last point": Bug({"i = first; i < last; i++": "i = first; i < last - 1; i++"}),
    "the median in neither child": Bug({"build(middle, last)": "build(middle + 1, last)"}),
    # heaps
    "a heap that overlooks its last child": Bug({"child + 1 < size &&": "child + 2 < size &&"}),
    "the parent in a heap counted from 1": Bug({"(at - 1) / 2": "at / 2"}),
    "a heap of at most 256": Bug({"k = wanted;": "k = wanted < 256 ? wanted : 256;"}),
    "padding with index 0": Bug({"indices[rank] = -1": "indices[rank] = 0"}),
    # ties
    "ties in order of visit": Bug({" || (a.square == b.square && a.index > b.index)": ""}, "tie"),
    "ties to the higher index": Bug({"a.index > b.index": "a.index < b.index"}, "tie"),
    "pruning a box that holds a tie": Bug({PRUNE: PRUNE.replace(" > ", " >= ")}, "tie"),
    "ties within an absolute epsilon": Bug(
        {"> b.square ||": "> b.square + 1e-12 ||", "a.square == b.square": "fabs(a.square - b.square) < 1e-12"}
    ),
    "endless recursion on copies": Bug(
        {MEDIAN: f"int middle = first; while ({COORDINATE} < {CENTRE}) middle++;"},
        "CRASHED",
    ),
    "an endless partition on copies": Bug(
        {MEDIAN: f"{MEDIAN} if (node->low[axis] == node->high[axis]) for (;;) {{}}"}, "HUNG"
    ),
    # overflow
    "an index in a byte": Bug({"double square; Index index;": "double square; uint8_t index;"}),
    "a far bound of 1e30": Bug({"if (size < k) {": "if (hit.square > 1e30) return; if (size < k) {"}),
    "an offset in 16 bits": Bug({"points + order[i] * d,": "points + (order[i] * d & 32767),"}),
    # casts
    "points stored as floats": Bug({"points[i] = given[i]": "points[i] = (float)given[i]"}),
    "a sum in a float": Bug({"double sum = 0": "float sum = 0"}),
    "boxes stored as floats": Bug(
        {"node->low[j] = fmin(": "node->low[j] = (float)fmin(", "node->high[j] = fmax(": "node->high[j] = (float)fmax("}
    ),
    "the integer abs": Bug({"fabs(a - b)": "abs((int)(a - b))"}),
    # tails
    "a tail dropped after whole vectors": Bug({TAIL: "for (; d < 4 && j < d; j++) sum"}),
    "a tail dropped at d = 5": Bug({TAIL: "for (; d != 5 && j < d; j++) sum"}),
    "a tail of three dropped after 16 lanes": Bug({TAIL: "for (; j < d - (d > 16 && d % 4 == 3); j++) sum"}),
    "only 64 coordinates": Bug({"j + 4 <= d;": "j + 4 <= d && j < 64;", TAIL: "for (; j < d && j < 64; j++) sum"}),
    "the last queries of a block of eight": Bug(
        {"row < m; row++, indices": "row < (m < 8 ? m : m / 8 * 8); row++, indices"}
    ),
    # distances
    "distances left squared": Bug({"sqrt(heap[0].square)": "heap[0].square"}, "look squared"),
    "a root in single precision": Bug({"sqrt(heap[0].square)": "sqrtf(heap[0].square)"}, "wrong distance"),
    # stale state
    "the last query's bound": Bug(
        {
            f"size == k && {PRUNE}": f"(size == k && {PRUNE}) || square_to_box(node, q) > stale",
            "static Hit *heap;": "static Hit *heap; static double stale;",
            PLANT: f"{PLANT} stale = INFINITY;",
            "while (size) {": "if (size == k) stale = 4 * heap[0].square; while (size) {",
        }
    ),
    "a tree kept while the shape is the same": Bug(
        {
            PLANT: "static Node *root; if (!root || root->last != n || d != dimension)"
            " root = plant(given, n, dimension);",
            "release(root);": "",
        },
        "state left by earlier calls",
    ),
    # periodic wrapping
    "boxes that do not wrap": Bug(
        {"gap(q[j], node->low[j]), gap(q[j], node->high[j])": "fabs(q[j] - node->low[j]), fabs(q[j] - node->high[j])"},
        is_periodic=True,
    ),
    "wrapping one way only": Bug({"return side > 0 ?": "return side > 0 && a > b ?"}, is_periodic=True),
    "a tail that does not wrap": Bug({"gap(a[j], b[j]) * gap(a[j], b[j])": "pow(a[j] - b[j], 2)"}, is_periodic=True),
    "a ball cut off at the faces": Bug(
        {"if (square_to_box(node, q) > limit)": "if (node->left && node->low[0] - q[0] > 2 * sqrt(limit))"},
        is_radius=True,
        is_periodic=True,
    ),
    # balls
    "an open ball": Bug({"q) <= limit": "q) < limit"}, is_radius=True),
    "a radius not squared": Bug({"radius * radius": "radius"}, is_radius=True),
    "a radius in a float": Bug({"radius * radius": "(float)(radius * radius)"}, is_radius=True),
}


class Tree:
    def __init__(self, cc, folder, changes):
        source = SOURCE
        for old, new in changes.items():
            assert old in source
            source = source.replace(old, new)
        command = [cc, "-O1", "-shared", "-fPIC", "-ffp-contract=off", "-x", "c", "-", "-o", folder / "tree.so", "-lm"]
        subprocess.run(command, input=source, text=True, check=True)
        self.library = ctypes.CDLL(folder / "tree.so")

    def nearest(self, points, queries, k):
        distances, indices = np.zeros((len(queries), k)), np.zeros((len(queries), k), np.int64)
        self.library.nearest(*self.inputs(points, queries), k, indices.ctypes, distances.ctypes)
        return distances, indices

    def balls(self, points, queries, radius):
        inside = np.zeros((len(queries), len(points)), bool)
        self.library.balls(*self.inputs(points, queries), ctypes.c_double(radius), inside.ctypes)
        return [np.flatnonzero(row) for row in inside]

    def inputs(self, points, queries):
        return points.ctypes, len(points), queries.ctypes, len(queries), points.shape[1]

    def check(self, bug, **options):
        options |= {"tolerance": "float64", "isolate": True}
        if bug.is_periodic:
            ctypes.c_double.in_dll(self.library, "side").value = options["boxsize"] = SIDE
        if bug.is_radius:
            return check_radius(self.balls, **options)
        return check_knn(self.nearest, ties="index", **options)


@pytest.mark.parametrize("name", ZOO)
def test_the_defaults_find_a_planted_bug(name, cc, tmp_path, monkeypatch):
    monkeypatch.setattr("exactann.testing.shrinking._MOST_TRIES", 5)  # test_shrinking.py tests shrinking
    bug = ZOO[name]
    with pytest.raises(AssertionError, match=bug.finding):
        Tree(cc, tmp_path, bug.changes).check(bug, **({"timeout": 1} if bug.finding == "HUNG" else {}))


@pytest.mark.parametrize("seed", range(8))
def test_the_right_tree_passes(seed, cc, tmp_path):
    """Seed 0 has all the default cases; the others have a third as many."""
    options = {"seed": seed, "examples": 8} if seed else {}
    assert Tree(cc, tmp_path, {}).check(Bug({}, is_radius=seed % 4 == 3), **options) is None


@pytest.mark.parametrize("is_radius", [False, True])
def test_the_right_tree_passes_in_a_box(is_radius, cc, tmp_path):
    assert Tree(cc, tmp_path, {}).check(Bug({}, is_radius=is_radius, is_periodic=True), examples=8) is None
