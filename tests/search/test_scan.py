import numpy as np
import pytest

from exactann.search import local, scan, shortlist
from exactann.search.knn import knn
from tests.search.truth import FAMILIES, METRICS, assert_answer, sample


@pytest.fixture
def scanning(monkeypatch):
    monkeypatch.setattr(local, "suits_tree", lambda *_: False)


@pytest.fixture
def cramped(scanning, monkeypatch):
    """Blocks, tiles, batches and rooms so small that a few points cross every boundary."""
    for name, size in {"_BLOCK_VALUES": 1, "_TILE_SCORES": 192, "_BATCH_NEIGHBOURS": 20, "_LEAST_ROOM": 1}.items():
        monkeypatch.setattr(scan, name, size)
    monkeypatch.setattr(shortlist, "_VALUES_AT_ONCE", 150)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_scan_agrees_with_fractions(cramped, metric, family):
    points, queries = sample(family, 200, 6, 5)
    assert_answer(knn(points, queries, 3, metric=metric, workers=2), points, queries, 3, metric)
