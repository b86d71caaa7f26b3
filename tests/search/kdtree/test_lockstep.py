"""Each lane ranks its own candidates by (exact key, label), and a lane that cannot is left unsettled."""

import math

import numpy as np
import pytest

from exactann.metrics.answer import blank_answer
from exactann.runtime.simd import PACKET
from exactann.search.kdtree import knn_packet
from tests.support.line import floats, tree_of
from tests.support.listed import TINY, Listed, Site, blurred, floats_of

NO_SITE = -1
SITES = [blurred(1.0, 0), Site(1.0), Site(1.0, TINY), Site(0.5), blurred(1.0, 0.5), Site(1.0), blurred(1.0, -0.5)]
SITES += [Site(2.0), Site(1.0), blurred(1.0, 1, is_known=False)]
UNKNOWN = len(SITES) - 1
LABELS = np.array([3, 2, 7, 8, 1, 5, 6, 0, 9, 4])


def answers(lanes, k, size=PACKET, first=0):
    """For each lane's list of candidates: its (distance, index) pairs, or None if it is unsettled.

    The sites are turned round so that SITES[first] has the position 0.
    """
    turned = SITES[first:] + SITES[:first]
    lanes = [[(site - first) % len(SITES) for site in lane] for lane in lanes]
    tree = tree_of([0], 1)._replace(sites=floats_of(turned), labels=np.roll(LABELS, -first))
    metric, asked = Listed(turned), np.zeros(PACKET, int)
    ranked = knn_packet.Ranked(*np.zeros((3, (k + 1) * PACKET)), np.zeros((k + 1) * PACKET, int))
    unsure = 0
    for row in range(max(k, *map(len, lanes))):
        sites = np.array([lane[row] if row < len(lane) else NO_SITE for lane in lanes])
        key = tree.sites.coordinate(0, np.where(sites == NO_SITE, UNKNOWN - first, sites))
        unsure |= knn_packet.insert_row(tree, metric, floats([0]), asked, ranked, min(row, k), key, sites)
    answer, rows = blank_answer(PACKET, k, len(SITES), short=True), np.arange(-3, PACKET)
    unsettled = knn_packet.write_rows(tree, metric, ranked, k, unsure, rows, False, answer, 3, size)
    found = [list(zip(*(part[lane].tolist() for part in answer), strict=True)) for lane in range(PACKET)]
    found = [None if math.isnan(row[0][0]) else row for row in found]
    assert found.count(None) == unsettled
    return found


def expected(lane, k):
    best = sorted(lane, key=lambda site: (SITES[site].key, LABELS[site]))[:k]
    if any(SITES[site].error for site in best):  # its key does not tell its distance
        return None
    return [(SITES[site].rounded_up, LABELS[site]) for site in best] + [(math.inf, len(SITES))] * (k - len(best))


@pytest.mark.interpreted
def test_each_lane_gets_its_own_order():
    rng = np.random.default_rng(0)
    for k in (1, 2, 3, 5):
        for pool in (range(UNKNOWN), [1, 2, 3, 5, 7, 8], [1, 5, 8], [3, 5, 7]):
            lanes = [rng.permutation(pool)[: rng.integers(9)].tolist() for _ in range(PACKET)]
            assert answers(lanes, k, first=k) == [expected(lane, k) for lane in lanes]


@pytest.mark.interpreted
def test_a_lane_moves_whether_no_other_does_or_all_do():
    for lane in ([5, 1], [1, 5], [7, 5], [5, 7], [2, 5], [4, 5], [5, 4], [0, 5], [0, 1], [8, 5], [0, 7]):
        assert answers([lane] * PACKET, 1) == [expected(lane, 1)] * PACKET
        for place in (0, PACKET - 1):
            lanes = [[3]] * PACKET
            lanes[place] = lane
            assert answers(lanes, 1)[place] == expected(lane, 1)


@pytest.mark.interpreted
def test_only_the_lanes_with_an_undecided_order_are_unsettled():
    for unsure in ([0], [3, 15], range(1, PACKET), range(PACKET - 1), range(PACKET)):
        lanes = [[1, UNKNOWN] if lane in unsure else [7, 2] for lane in range(PACKET)]
        assert answers(lanes, 1) == [None if lane in unsure else expected([2], 1) for lane in range(PACKET)]


@pytest.mark.interpreted
def test_spare_lanes_are_not_written():
    assert answers([[3]] * PACKET, 1, size=2) == [expected([3], 1)] * 2 + [expected([], 1)] * (PACKET - 2)
