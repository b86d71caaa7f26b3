"""Each record holds its list, shortest first, as accurately as the lemmas assume, or has no site."""

from itertools import pairwise

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson import packed
from exactann.clarkson.packed import BELOW, FAR, FIRST_BLOCK, LINE, OFFSET_ERROR, SITE
from exactann.clarkson.skiplist import SkipList
from exactann.points.cloud import Cloud
from exactann.points.convert import as_points
from exactann.points.frame import IDENTITY
from exactann.predicates.formulas import squared_distance, squared_norm

RANDOM = np.random.default_rng(0)
CASES = {
    "doubles": (RANDOM.random((20, 3)) * 1e100 + 1e103, 0),
    "an outlier": (np.vstack([RANDOM.random((11, 2)), [[1e300, 0]]]), 0),
    "fractions": ([[10**6 + mpq(k, 7), mpq(1, 3 + k)] for k in range(12)], 0),
    "a pair too close for float32": ([[0.0], [1e-30], *([k] for k in range(1, 9))], 2),
    "a pair too close for two doubles": ([[10**20 + mpq(1, 3)], [10**20 + mpq(1, 3) + mpq(1, 10**12)], [0]], 2),
}


@pytest.mark.parametrize(("points", "inaccurate"), CASES.values(), ids=CASES)
def test_records(points, inaccurate):
    sites = Cloud.of(as_points(points), IDENTITY)
    n, d, width = len(sites), sites.d, len(packed.lanes_for(sites.d))
    members = np.array([t for s in range(n) for t in range(n) if t != s])
    graph = SkipList.checked(np.ones(n, int), np.arange(n + 1) * (n - 1), members)
    lists = packed.PackedLists.of(sites, graph, np.arange(n))
    addresses, without_site = lists.addresses.tolist(), 0
    for s, (address, end) in enumerate(pairwise([*addresses, len(lists.words) // LINE])):
        header = lists.words[address * LINE :]
        fields = header.view(np.int32)[2 * d :]
        assert (fields[SITE], fields[BELOW]) == (s, address)
        first = fields[FIRST_BLOCK] * LINE
        offsets = lists.words[first : end * LINE].reshape(-1, d, width).transpose(0, 2, 1).reshape(-1, d).tolist()
        named = [addresses.index(target) for target in lists.targets[first // d :][: len(offsets)]]
        assert sorted(t for t in named if t != s) == graph.lists.row(s).tolist()
        if np.isnan(header.view(np.float64)[0]):
            without_site += 1
            continue
        directory, blocks = lists.words[address * LINE + 2 * d + 3 : first].tolist(), len(offsets) // width
        assert all(length == np.inf for length in directory[blocks - 1 :])
        limits = [0, *map(mpq, directory[: blocks - 1]), mpq(FAR)]
        for place, (t, stored) in enumerate(zip(named, offsets, strict=True)):
            true = [(x - origin) * mpq(lists.scale) for x, origin in zip(sites.point(t), sites.point(s), strict=True)]
            least, greatest = limits[place // width :][:2]
            if stored[0] == FAR:
                assert t == s or squared_norm(true) >= (FAR * (1 - OFFSET_ERROR)) ** 2
                continue
            assert (least * (1 - OFFSET_ERROR)) ** 2 <= squared_norm(true) <= (greatest * (1 + OFFSET_ERROR)) ** 2
            offset = list(map(mpq, stored))
            assert squared_distance(true, offset) <= OFFSET_ERROR**2 * squared_norm(offset)
    assert without_site == inaccurate
