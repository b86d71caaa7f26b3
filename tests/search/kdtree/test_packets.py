"""Each lane of a packet keeps the sites within the threshold of its k-th, even at the very bound, or is given up."""

import math

import numpy as np
import pytest

from exactann.points.cloud import NO_REST, Floats
from exactann.runtime.simd import PACKET
from exactann.search.kdtree import knn_packet, traverse
from exactann.search.kdtree.knn_packet import EMPTY
from tests.support.line import DIMS, Lengths, floats, tree_of

POSITION_BITS = 1023


def packet(queries, k, limit=math.inf):
    probe = knn_packet.PacketProbe(Lengths(), DIMS, np.resize(np.array(queries, float), PACKET), 0.0, np.zeros(1, int))
    stale = np.full(knn_packet._SEEN, 1.5)  # tags of site 0, as if from an earlier packet
    rows = np.zeros(knn_packet._TAGS), stale, np.zeros(1, int), np.zeros(PACKET), np.zeros(PACKET)
    visitor = knn_packet.PacketVisitor(k, 1.0, np.inf, POSITION_BITS, *rows)
    knn_packet._reset(visitor, np.full(PACKET, float(limit)))
    return probe, visitor


def given_up(values, probe, visitor, limit=math.inf):
    """The lanes that are given up. The others must hold the right sites."""
    rows, crowded = visitor.add_ties()
    lanes = []
    for lane, held in enumerate(visitor.tags[: rows * PACKET].reshape(rows, PACKET).T):
        if crowded >> lane & 1 or not visitor.site_bounds[lane] < math.inf:
            lanes.append(lane)
            continue
        distances = abs(values - probe.coordinates[lane])
        reach = min(limit, np.sort(distances)[visitor.k - 1] + 1)
        kept = held[held < EMPTY].view(np.int64) & POSITION_BITS
        assert sorted(kept[distances[kept] <= limit]) == np.flatnonzero(distances <= reach).tolist()
    return lanes


@pytest.mark.interpreted
def test_the_sites_within_reach_are_kept():
    values = np.arange(24.0)
    for leaf, k, limit in ((1, 1, math.inf), (3, 2, math.inf), (3, 5, 2), (8, 3, 0), (32, 4, math.inf)):
        tree = tree_of(values, leaf)
        for queries in ([0] * 13 + [9, 23, 30], [0] + [23] * 15, [12]):
            probe, visitor = packet(queries, k, limit)
            seen = traverse.traverse(tree, probe, visitor, traverse.new_stack(tree))
            assert not given_up(values, probe, visitor, limit)
        assert seen <= 32 + k + 4 * leaf


@pytest.mark.interpreted
def test_estimates_in_the_plane():
    sites = Floats(np.array([[1.0, 2], [10, 30]]), NO_REST)
    tree = tree_of([0], 1)._replace(sites=sites, boxes=np.array([[[1.0, 10], [2, 30]]]))
    probe = knn_packet.PacketProbe(Lengths(), (0, 0), np.repeat([0.0, 40.0], PACKET), 0.0, np.array([0b1101]))
    assert probe.to_site(tree, 0).tolist() == [61] * PACKET and probe.to_box(tree, 0).tolist() == [21] * PACKET
    assert [probe.sites_within(tree, 0, 2, np.array([0.0, 99, 0, bound])) for bound in (21, 22, 61)] == [0, 2, 3]


def visited(values, queries, k, size=32):
    """Show a packet every site in order, as a walk in the worst order would."""
    tree = tree_of([0], 1)._replace(sites=floats(values))
    probe, visitor = packet(queries, k)
    probe.wanting[0] = 2**PACKET - 1
    for start in range(0, len(values), size):
        visitor.visit(tree, probe, start, min(size, len(values) - start))
    return given_up(values, probe, visitor)


@pytest.mark.interpreted
def test_room_is_made_and_only_crowded_lanes_are_given_up():
    assert not visited(np.arange(560.0), [600, 700], 2)
    assert visited(np.append(np.arange(20.0), np.full(540, 50.0)), [0] * 15 + [50], 1) == [15]
    for ties, lanes in ((knn_packet._MOST_TIES, []), (knn_packet._MOST_TIES + 1, [15])):
        assert visited(np.append(np.full(ties + 1, 50.0), 0), [0] * 15 + [50], 1) == lanes


@pytest.mark.interpreted
def test_room_is_made_even_if_no_lane_is_crowded():
    for crowd in (31, 1):
        _, visitor = packet([0], 1, 5)
        seen = visitor.seen.reshape(-1, PACKET)
        seen[:] = 9
        seen[np.arange(crowd * PACKET), np.arange(crowd * PACKET) % PACKET] = 0
        visitor.seen_count[0] = 31 * PACKET
        visitor.make_room()
        assert visitor.seen_count[0] == (PACKET if crowd == 1 else 0)
        assert np.isnan(visitor.site_bounds).all() == np.isnan(visitor.box_bounds).all() == (crowd > 1)


@pytest.mark.interpreted
def test_a_tag_has_room_for_every_position():
    for positions in (1, 2, 3, 4, 5, 2**32 - 1):
        bits, last = knn_packet.bits_for(positions), positions - 1
        assert all(
            knn_packet.position_in(knn_packet.tag(1 / 3, position, bits), bits) == position
            for position in (0, last // 2, last)
        )
        assert bits <= 2 * positions
