import h5py
import numpy as np
import pytest

from exactann.files import arrays
from exactann.files.read import open_points, read_points
from tests.support.point_files import SMALL


@pytest.mark.parametrize("limit", [1, 10**6])
def test_hdf5_has_points_and_queries(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(arrays, "MAPPED_BYTES", limit)
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["train"] = SMALL
        file.create_dataset("test", data=SMALL[1:], compression="gzip")
    assert read_points(tmp_path / "a.hdf5").tolist() == SMALL.tolist()
    assert open_points(tmp_path / "a.hdf5", dataset="test").read().tolist() == SMALL[1:].tolist()


def test_a_dataset_that_was_never_written_is_refused(tmp_path):
    for chunks in (None, (2, 3)):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            dataset = file.create_dataset("train", (10**9, 3), "f4", chunks=chunks)
            if chunks:
                dataset[:2] = 1
        with pytest.raises(ValueError, match="lacks its numbers"):
            read_points(tmp_path / "a.h5")


@pytest.mark.parametrize("mapped_bytes", [1, 10**6])
def test_hdf5_links_and_virtual_datasets_are_followed(tmp_path, monkeypatch, mapped_bytes):
    monkeypatch.setattr("exactann.files.arrays.MAPPED_BYTES", mapped_bytes)
    points = np.arange(1.0, 13).reshape(4, 3)

    def virtual(*places):
        layout = h5py.VirtualLayout((4, 3), "f8")
        for place, part in zip(places, [slice(0, 2), slice(2, 4)], strict=False):
            layout[place] = h5py.VirtualSource("parts.h5", "all", (4, 3))[part]
        with h5py.File(tmp_path / "virtual.h5", "w") as file:
            file.create_virtual_dataset("train", layout)
        return tmp_path / "virtual.h5"

    with h5py.File(tmp_path / "parts.h5", "w") as file:
        file["all"] = points
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["train"] = h5py.ExternalLink("parts.h5", "all")
    for places in ([slice(0, 2)], [slice(0, 2), slice(1, 3)]):
        with pytest.raises(ValueError, match="parts do not fill"):
            read_points(virtual(*places))
    paths = [tmp_path / "linked.h5", virtual(slice(0, 2), slice(2, 4))]
    assert [read_points(path).tolist() for path in paths] == [points.tolist()] * 2
    with h5py.File(tmp_path / "parts.h5", "w") as file:
        file["all"] = points[:3]
    with pytest.raises(ValueError, match="smaller than its part"):
        read_points(paths[1])
    (tmp_path / "parts.h5").unlink()
    for path in paths:
        with pytest.raises(ValueError, match=r"lacks its numbers.* parts\.h5"):
            read_points(path)
