import struct
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import exactann as ea
from exactann.cli.main import main
from exactann.files.answers import read_lists
from exactann.files.graphs import read_graph

POINTS = np.array([[i, i * i % 41] for i in range(40)], np.float32)
DISKANN = Path(__file__).with_name("diskann.index")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", POINTS)
    Path("graph").write_bytes(DISKANN.read_bytes())
    return lambda command: (main(command.split()), *capsys.readouterr())


def test_diskann():
    lists = read_graph(DISKANN, 40)
    assert lists[:2] == [[15, 1], [0, 15, 2]] and sum(map(len, lists)) == 4 * 40 and max(map(len, lists)) == 6


@pytest.mark.parametrize(
    ("at", "word", "n", "message"),
    [
        (28, 40, 40, "list 0: 40 is neither an index"),
        (24, 1000, 40, "list 0 runs past the end"),
        (16, 1, 39, "The last 1 are for DiskANN's frozen points"),
        (16, 0, 41, "40 lists for 41 points"),
        (0, 900, 40, "no whole graph"),
    ],
)
def test_a_bad_diskann_file_is_named(tmp_path, at, word, n, message):
    data = bytearray(DISKANN.read_bytes())
    struct.pack_into("<I", data, at, word)
    (tmp_path / "graph").write_bytes(data)
    with pytest.raises(ValueError, match=f"graph.*{message}"):
        read_graph(tmp_path / "graph", n)


@pytest.mark.parametrize("kind", ["HNSW4", "NSG8"])
def test_faiss_as_a_file_and_as_an_object(kind, tmp_path):
    faiss = pytest.importorskip("faiss")
    points = np.random.default_rng(0).random((300, 2), np.float32)
    index = faiss.index_factory(2, kind)
    index.add(points)
    faiss.write_index(index, str(tmp_path / "a.bin"))
    lists = read_graph(tmp_path / "a.bin", 300)
    if kind == "HNSW4":
        flat, starts = (faiss.vector_to_array(x).tolist() for x in (index.hnsw.neighbors, index.hnsw.offsets))
        assert lists == [[t for t in flat[start : start + 8] if t >= 0] for start in starts[:-1]]
    nearest = ea.knn(points, k=1)[1].ravel()
    assert np.mean([t in members for t, members in zip(nearest, lists, strict=True)]) > 0.9
    assert ea.repair_lists(points, index) == ea.repair_lists(points, lists)
    (tmp_path / "a.bin").write_bytes((tmp_path / "a.bin").read_bytes()[:-9])
    with pytest.raises(ValueError, match="faiss cannot read"):
        read_graph(tmp_path / "a.bin", 300)


def test_other_indexes_of_faiss_are_refused():
    faiss = pytest.importorskip("faiss")
    with pytest.raises(ValueError, match="IndexFlatL2 is no graph"):
        ea.audit_graph(POINTS, faiss.IndexFlatL2(2))
    with pytest.raises(ValueError, match="not for Euclidean"):
        ea.audit_graph(POINTS, faiss.IndexHNSWFlat(2, 4, faiss.METRIC_INNER_PRODUCT))


@pytest.mark.parametrize(
    "kind", ["HNSW4,SQ8", "HNSW4,FlatPanorama2", "HNSW4,RaBitQ", "IDMap,HNSW4", "IDMap2,HNSW4", ""]
)
def test_every_graph_of_faiss_is_read_at_its_own_dimension(kind, tmp_path):
    faiss = pytest.importorskip("faiss")
    points, order = np.random.default_rng(0).random((40, 4), np.float32), np.random.default_rng(0).permutation(40)
    index = faiss.index_factory(4, kind) if kind else faiss.IndexHNSWCagra(4, 4)
    index.train(points)
    index.add_with_ids(points[order], order) if "IDMap" in kind else index.add(points)
    faiss.write_index(index, str(tmp_path / "a.bin"))
    lists = read_graph(tmp_path / "a.bin", 40, 4)
    nearest = np.linalg.norm(points - points[:, None], axis=2).argsort()[:, 1]
    assert np.mean([t in members for t, members in zip(nearest, lists, strict=True)]) > 0.7
    with pytest.raises(ValueError, match="dimension 4, but the points have 2"):
        read_graph(tmp_path / "a.bin", 40, 2)
    with pytest.raises(ValueError, match="dimension 4, but the points have 2"):
        ea.audit_graph(POINTS, index)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
def test_a_saved_sparse_matrix_is_a_graph_or_answers(form, tmp_path):
    path = tmp_path / "a.npz"
    matrix = sparse.coo_array([[0, 5, 2, 0], [0, 0, 0, 0], [3, 0, 0, 0], [0, 0, 0, 0]])
    saved = matrix.tobsr((2, 2)) if form == "bsr" else matrix.asformat(form)
    sparse.save_npz(path, saved)
    assert read_graph(path, 4) == [[1, 2], [], [0], []]
    assert [part.tolist() for part in read_lists(path, 4)] == [[0, 2, 2, 3, 3], [2, 1, 0], [2, 5, 3]]
    sparse.save_npz(path, saved.astype(bool))
    assert read_lists(path, 4).distances is None
    sparse.save_npz(path, sparse.csr_array(([0.0], [1], [0, 1]), (1, 2)))  # a copy, at distance 0
    assert read_lists(path).indices.tolist() == [1]


def test_hnswlib_lists_follow_the_labels(tmp_path):
    hnswlib = pytest.importorskip("hnswlib")

    def saved(order, labels):
        index = hnswlib.Index("l2", 2)
        index.init_index(50, M=4)
        index.add_items(POINTS[order], labels, num_threads=1)
        index.save_index(str(tmp_path / "a.bin"))
        return index

    order = np.random.default_rng(0).permutation(40)
    saved(order, np.arange(40))
    by_record = read_graph(tmp_path / "a.bin", 40)
    index = saved(order, order)
    lists = read_graph(tmp_path / "a.bin", 40)
    assert [lists[s] for s in order] == [order[members].tolist() for members in by_record]
    assert np.mean([t in lists[s] for s, t in enumerate(ea.knn(POINTS, k=1)[1].ravel())]) > 0.9
    index.mark_deleted(3)
    index.save_index(str(tmp_path / "a.bin"))
    with pytest.raises(ValueError, match="deleted"):
        read_graph(tmp_path / "a.bin", 40)
    saved(order, order + 1)
    with pytest.raises(ValueError, match="labels are not the row numbers"):
        read_graph(tmp_path / "a.bin", 40)


def test_audit_repair_certify_and_verify(run):
    report = ea.audit_graph(POINTS, read_graph(DISKANN, 40), "1/10")
    assert run("audit-graph points.npy graph --eps 0.1 --plot failing.png")[:2] == (1, f"{report}\n")
    assert Path("failing.png").read_bytes().startswith(b"\x89PNG")
    assert run("audit-graph points.npy graph --eps 0.1 --json --max-faults 2")[:2] == (1, f"{report.to_json(2)}\n")
    status, out, _ = run("repair points.npy graph --eps 0.1 -o right.npz")
    added = sum(map(len, read_graph("right.npz", 40))) - 160
    assert status == 0 and f"added: {added} edges, to {len(report.failures)} of 40 lists" in out
    assert run("audit-graph points.npy right.npz --eps 0.1")[0] == 0
    assert run("certify points.npy right.npz --eps 0.1 --step 0 -o proof.cert")[0] == 0
    assert run("verify points.npy proof.cert --eps 0.1 --step 0 --lists right.npz")[0] == 0
    assert run("verify points.npy proof.cert --lists graph")[0] == 1
    assert run("repair points.npy graph -o navigable.npz")[0] == run("audit-graph points.npy navigable.npz")[0] == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit-graph points.npy short.txt", "short.txt: there are 2 lists for 40 points"),
        ("audit-graph points.npy graph --step=-1", "--step must not be negative"),
        ("audit-graph points.npy graph --plot a.txt", "must end in one of .png"),
        ("repair points.npy graph -o out.csv", "must end in one of .npz"),
        ("repair points.npy graph -o out.npz --eps 0 --step 1", "larger than eps"),
    ],
)
def test_bad_input_is_one_line(run, command, message):
    Path("short.txt").write_text("1\n0\n")
    status, out, error = run(command)
    assert (status, out) == (2, "") and message in error.splitlines()[-1] and not Path("out.npz").exists()
