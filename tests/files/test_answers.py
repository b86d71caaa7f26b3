import io
import math
import os
import struct

import h5py
import numpy as np
import pandas as pd
import pytest

from exactann.files.answers import read_answers, read_lists
from exactann.files.write import write_knn, write_lists
from exactann.runtime.atomic import check_output, replacing

POINTS, QUERIES = np.float32([[0, 1], [2, 3]]), np.float32([[4, 5], [6, 7]])
INDICES = np.array([[1, 0, 2], [0, 1, 2]])
DISTANCES = np.array([[0.1, 3, math.inf], [0, math.sqrt(2), math.inf]])


def written(path):
    write_knn(path, DISTANCES, INDICES, POINTS, QUERIES)
    return path


def test_each_format_has_its_published_layout(tmp_path):
    csv = "query,rank,index,distance\n0,0,1,0.10000000000000001\n0,1,0,3.0\n1,0,0,0.0\n1,1,1,1.4142135623730952\n"
    assert written(tmp_path / "a.csv").read_text() == csv
    assert written(tmp_path / "a.ivecs").read_bytes() == struct.pack("<8i", 3, 1, 0, -1, 3, 0, 1, -1)
    truth = struct.pack("<2I6i6f", 2, 3, 1, 0, -1, 0, 1, -1, 0.01, 9, math.inf, 0, 2, math.inf)
    assert written(tmp_path / "a.ibin").read_bytes() == truth
    with np.load(written(tmp_path / "a.NPZ")) as file:
        assert (file["indices"].tolist(), file["distances"].tolist()) == (INDICES.tolist(), DISTANCES.tolist())
    with h5py.File(written(tmp_path / "a.hdf5")) as file:
        assert (file.attrs["distance"], file.attrs["dimension"]) == ("euclidean", 2)
        for name, array in {"train": POINTS, "test": QUERIES, "distances": DISTANCES}.items():
            assert np.array_equal(file[name], array)


@pytest.mark.parametrize("kind", ["csv", "npz", "ivecs", "ibin", "bin", "hdf5"])
def test_answers_read_back(tmp_path, kind):
    path = written(tmp_path / f"a.{kind}")
    indices, distances = read_answers(path, 2)
    assert indices[:, :2].tolist() == [[1, 0], [0, 1]]
    assert distances is None if kind == "ivecs" else distances[0, 1] == (9 if "bin" in kind else 3)
    assert [array.tolist() for array in read_lists(path, n=2)[:2]] == [[0, 2, 4], [1, 0, 0, 1]]
    with pytest.raises(ValueError, match="quer"):
        read_answers(path, 1)
    if kind != "csv":
        path.write_bytes(path.read_bytes()[:-3])
        with pytest.raises(ValueError, match="cut short"):
            read_answers(path)


@pytest.mark.parametrize("kind", ["csv", "npz"])
@pytest.mark.parametrize("most", [1, 30])
def test_ragged_answers_read_back_to_the_bit(tmp_path, kind, most):
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, 0, *rng.integers(most, size=2500), 0])
    lists = starts, rng.integers(10**9, size=starts[-1]), rng.integers(2047 << 52, size=starts[-1]).view(float)
    write_lists(tmp_path / f"a.{kind}", *lists)
    assert all(map(np.array_equal, read_lists(tmp_path / f"a.{kind}", len(starts) - 1), lists))


def test_other_peoples_tables(tmp_path):
    table, path = [[0, 1, 2], [1, 5, 5], [2, -1, 0]], tmp_path / "a.csv"
    frame = pd.DataFrame(table, columns=["id_0", "id_1", "id_2"])
    saved = io.StringIO()
    np.savetxt(saved, table)
    for text in (saved.getvalue(), pd.DataFrame(table).to_csv(), frame.to_csv(), frame.to_csv(index=False)):
        path.write_text(text)
        assert read_answers(path)[0].tolist() == table
    assert read_lists(path)[1].tolist() == np.ravel(table).tolist()
    path.write_text("1 2\n\n0\n\n")
    assert read_lists(path)[0].tolist() == [0, 2, 2, 3]
    assert read_lists(path, 4)[0].tolist() == [0, 2, 2, 3, 3]
    assert read_answers(path, 2)[0].tolist() == [[1, 2], [0, -1]]
    path.write_text("Index;Query;Rank\n5;0;1\n7;0;0\n")
    assert read_answers(path)[0].tolist() == [[7, 5]]
    path.write_text("1 2\n3 0.5\n")
    with pytest.raises(ValueError, match=r"line 2: 0\.5 is not an index"):
        read_answers(path)
    np.save(tmp_path / "a.npy", np.uint64([3, 2**64 - 1]))
    assert read_answers(tmp_path / "a.npy")[0].tolist() == [[3], [-1]]


def test_formats_that_would_lose_a_value_are_refused(tmp_path):
    with pytest.raises(ValueError, match="--as float32"):
        write_knn(tmp_path / "a.hdf5", DISTANCES, INDICES, [["0.1", 1], [2, 3]], QUERIES)
    with pytest.raises(ValueError, match="outside this format's float32"):
        write_knn(tmp_path / "a.ibin", DISTANCES * 1e30, INDICES, POINTS)
    assert not list(tmp_path.iterdir())


def test_published_truths(data):
    for name in ("bigann10k_groundtruth.ibin", "siftsmall_groundtruth.ivecs"):
        indices, distances = read_answers(data / name)
        assert (indices.shape, distances) == ((100, 100), None)
        assert 0 <= indices.min() < indices.max() < 10_000


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_permissions_and_links_are_those_of_an_ordinary_write(tmp_path):
    plain, new, link = tmp_path / "plain", tmp_path / "new", tmp_path / "link"
    plain.touch()
    with replacing(new):
        pass
    assert new.stat().st_mode == plain.stat().st_mode
    new.chmod(0o600)
    os.symlink(new, link)
    with replacing(link) as file:
        file.write(b"text")
    assert (link.is_symlink(), new.read_bytes(), new.stat().st_mode & 0o777) == (True, b"text", 0o600)
    with pytest.raises(ValueError, match="overwrite an input"):
        check_output(link, inputs=[None, new])


@pytest.mark.parametrize("name", ["a.bin", "a.rangeres"])
def test_the_truth_of_a_range_search(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(struct.pack("<2i3i3i3f", 3, 3, 2, 0, 1, 7, 5, 9, 0.25, 1, 4))  # of the size of 3 × 3 indices too
    assert [array.tolist() for array in read_lists(path, 3)] == [[0, 2, 2, 3], [7, 5, 9], [0.25, 1, 4]]
    path.write_bytes(struct.pack("<2i1i2i2f", 1, 2, 1, 7, 5, 0.25, 1))
    with pytest.raises(ValueError, match="announces 2 neighbours, but the counts add up to 1"):
        read_lists(path)
