import numpy as np
import pytest

import exactann as ea
from tests import brute

FILES = {
    "lone-star.laz": None,
    "autzen_trim.laz": None,
    "bun000.ply": None,
    "b9_training.ply": None,
    "kitten.xyz": None,
    "pla7397.txt": None,
    "pla85900.txt": None,
    "airports.csv": ["lat", "lon"],
    "bigann10k_base.u8bin": None,
}


@pytest.mark.parametrize("name", FILES)
def test_a_sample_of_each_file(data, name):
    points = ea.read_points(data / name, columns=FILES[name])
    start, size = len(points) // 3, 4000 if points.shape[1] <= 3 else 300
    sample = points[start : start + size]
    queries = sample[:: size // 8]
    brute.assert_neighbours(ea.knn(sample, queries, 10, metric="euclidean"), brute.ranked(sample, queries), 10, size)


@pytest.mark.parametrize(
    ("name", "tied"), [("lone-star.laz", 47), ("autzen_trim.laz", 4), ("bun000.ply", 1697), ("pla85900.txt", 57_104)]
)
def test_the_known_counts_of_points_with_two_nearest(data, name, tied):
    points = ea.read_points(data / name)
    distances, indices = ea.knn(points, k=2)
    alike = np.flatnonzero(distances[:, 0] == distances[:, 1])
    squares = ea.KDTree(points).squared_distances(points[alike], indices[alike])
    assert np.count_nonzero(squares[:, 0] == squares[:, 1]) == tied


def test_the_ann_librarys_sample(data):
    lines = (data / "ann_sample.save").read_text().splitlines()
    saved = [lines[i + 1].split() for i, line in enumerate(lines) if "NN:" in line]
    distances, indices = ea.knn(ea.read_points(data / "ann_data.pts"), ea.read_points(data / "ann_query.pts"))
    assert len(saved) == 10
    assert [[str(i), f"{d:g}"] for i, d in zip(indices[:, 0], distances[:, 0], strict=True)] == [
        row[1:] for row in saved
    ]
