"""Each record holds its list, shortest first, as accurately as the lemmas assume, or has no site."""

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson import packed
from exactann.clarkson.packed import ADDRESSES, BELOW, END, FAR, LENGTHS, OFFSET_ERROR, OFFSETS, SITE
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
    for s, address in enumerate(addresses):
        header = lists.words[address * width :]
        fields = header.view(np.int32)[2 * d :]
        assert (fields[SITE], fields[BELOW]) == (s, address)
        blocks = lists.words[(address + packed.header_rows(d, width)) * width : fields[END] * width]
        entries = blocks.reshape(-1, OFFSETS + d, width).transpose(0, 2, 1).reshape(-1, OFFSETS + d)
        named = [addresses.index(x) for x in entries[:, ADDRESSES].view(np.int32)]
        assert sorted(t for t in named if t != s) == graph.lists.row(s).tolist()
        assert (np.diff(entries[:, LENGTHS]) >= 0).all()
        if np.isnan(header.view(np.float64)[0]):
            without_site += 1
            continue
        for t, entry in zip(named, entries.tolist(), strict=True):
            true = [(x - origin) * mpq(lists.scale) for x, origin in zip(sites.point(t), sites.point(s), strict=True)]
            length, offset = mpq(entry[LENGTHS]), list(map(mpq, entry[OFFSETS:]))
            assert t == s or squared_norm(true) >= (length * (1 - OFFSET_ERROR)) ** 2
            if length < FAR:
                assert squared_norm(true) <= (length * (1 + OFFSET_ERROR)) ** 2
                assert squared_distance(true, offset) <= (length * OFFSET_ERROR) ** 2
    assert without_site == inaccurate
