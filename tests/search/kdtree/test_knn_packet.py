"""Each lane of a packet keeps the sites within the threshold of its k-th and ranks them exactly, or is unsettled."""

import math
import types

import numpy as np
import pytest

import exactann as ea
from exactann.metrics.answer import blank_answer
from exactann.points.cloud import NO_REST, Floats
from exactann.runtime.simd import PACKET
from exactann.search.kdtree import knn_packet, traverse
from exactann.search.kdtree.knn_packet import EMPTY
from tests import brute
from tests.support.line import DIMS, Lengths, floats, tree_of
from tests.support.listed import TINY, Listed, Site, blurred, floats_of

POSITION_BITS = 1023
NO_SITE = -1


def packet(queries, k, limit=math.inf):
    probe = knn_packet.PacketProbe(Lengths(), DIMS, np.resize(np.array(queries, float), PACKET), 0.0, np.zeros(1, int))
    stale = np.full(knn_packet._SEEN, 1.5)  # tags of site 0, as if from an earlier packet
    rows = np.zeros(knn_packet._TAGS), stale, np.zeros(1, int), stale.astype(int), np.zeros(PACKET), np.zeros(PACKET)
    visitor = knn_packet.PacketVisitor(k, 1.0, np.inf, POSITION_BITS, *rows)
    knn_packet._reset(visitor, np.full(PACKET, float(limit)))
    return probe, visitor


def given_up(values, probe, visitor, limit=math.inf):
    """The lanes that are given up. The others must hold the right sites."""
    links, crowded = visitor.link_ties()
    rows = [
        np.where(tags < EMPTY, tags.view(np.int64) & POSITION_BITS, NO_SITE)
        for tags in visitor.tags.reshape(-1, PACKET)[: visitor.k]
    ]
    while (links != NO_SITE).any():
        ties, links = visitor.follow(links)
        rows.append(ties)
    lanes = []
    for lane, held in enumerate(np.transpose(rows)):
        if crowded >> lane & 1 or not visitor.site_bounds[lane] < math.inf:
            lanes.append(lane)
            continue
        distances = abs(values - probe.coordinates[lane])
        threshold = min(limit, np.sort(distances)[visitor.k - 1] + 1)
        kept = held[held != NO_SITE]
        assert sorted(kept[distances[kept] <= limit]) == np.flatnonzero(distances <= threshold).tolist()
    return lanes


@pytest.mark.interpreted
def test_the_sites_within_the_threshold_are_kept():
    values = np.arange(24.0)
    for leaf, k, limit in ((1, 1, math.inf), (3, 2, math.inf), (3, 5, 2), (8, 3, 0), (32, 4, math.inf)):
        tree = tree_of(values, leaf)
        for queries in ([0] * 13 + [9, 23, 30], [0] + [23] * 15, [12]):
            probe, visitor = packet(queries, k, limit)
            stack = traverse.Stack(np.zeros(99, int), np.zeros(99))
            seen = traverse.traverse_from(tree, probe, visitor, stack, probe.stack_homes(tree, stack))
            assert not given_up(values, probe, visitor, limit)
        assert seen <= 32 + k + 4 * leaf


@pytest.mark.interpreted
def test_the_homes_come_first_and_each_site_is_stacked_once():
    tree = tree_of(np.arange(64.0), 2)
    for queries in ([5], [63, 0, 20, 21], range(0, 64, 4)):
        probe, _ = packet(list(queries), 1)
        stack = traverse.Stack(np.zeros(99, int), np.zeros(99))
        waiting = probe.stack_homes(tree, stack)
        nodes = [tree.nodes[node] for node in stack.nodes[:waiting]]
        stacked = [range(node.start, node.start + node.size) for node in nodes]
        assert sorted(site for sites in stacked for site in sites) == list(range(64))
        homes = {range(query - query % 2, query - query % 2 + 2) for query in queries}
        assert set(stacked[-len(homes) :]) == homes


@pytest.mark.interpreted
def test_estimates_in_the_plane():
    sites = Floats(np.array([[1.0, 2], [10, 30]]), NO_REST)
    tree = tree_of([0], 1)._replace(sites=sites, boxes=np.array([[[1.0, 10], [2, 30]]]))
    probe = knn_packet.PacketProbe(Lengths(), (0, 0), np.repeat([0.0, 40.0], PACKET), 0.0, np.array([0b1101]))
    assert probe.to_site(tree, 0).tolist() == [61] * PACKET and probe.to_box(tree, 0).tolist() == [21] * PACKET
    assert [probe.sites_within(tree, 0, 2, np.array([0.0, 99, 0, bound])) for bound in (21, 22, 61)] == [0, 2, 3]


def visited(values, queries, k, size=32):
    """Show a packet every site in order, as a traversal in the worst order would."""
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
    cloud, labels, metric = floats_of(turned), np.roll(LABELS, -first), Listed(turned)
    ranked = knn_packet.Ranked(*np.zeros((3, (k + 1) * PACKET)), *np.zeros((2, (k + 1) * PACKET), int))
    unsure, run = 0, (3, size)
    for rank in range(max(k, *map(len, lanes))):
        sites = np.array([lane[rank] if rank < len(lane) else NO_SITE for lane in lanes])
        key = cloud.coordinate(0, np.where(sites == NO_SITE, UNKNOWN - first, sites))
        row = knn_packet.Row(key, sites, labels[sites])
        unsure |= knn_packet.insert_row(cloud, metric, floats([0]), run, ranked, min(rank, k), row)
    answer, rows = blank_answer(PACKET, k, len(SITES), short=True), np.arange(-3, PACKET)
    unsettled = knn_packet.write_rows(metric, ranked, k, unsure, rows, False, answer, run)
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


@pytest.mark.parametrize("k", [1, 10])
def test_the_near_ties_of_a_grid_in_tenths(k):
    """Near 0 the gaps are not doubles, and elsewhere they are. The last packet is not full."""
    steps = np.indices((6, 5, 9)).reshape(3, -1).T
    points = np.random.default_rng(0).permutation(np.vstack([steps, steps + 30]) * 0.1)
    queries = points[:131] + 0.05
    answer = ea.knn(points, np.tile(queries, (3, 1)), k)
    brute.assert_neighbours(answer, brute.ranked(points, queries) * 3, k, len(points))


def on_bits(function):
    source = function.py_func
    return types.FunctionType(source.__code__, {"bits_of": lambda x: x, "from_bits": lambda x: x})


def claims(tag, ceiling):
    """By z3, on the tags' own source: whether each claim holds of all finite doubles that are not negative."""
    z3 = pytest.importorskip("z3")
    estimate, bound, position, width = z3.BitVecs("estimate bound position width", 64)
    bits = (1 << width) - 1
    finite = [z3.ULT(x, 0x7FF << 52) for x in (estimate, bound)]
    given = z3.And(*finite, z3.ULE(width, 32), z3.ULE(position, bits))

    def at_most(a, b):
        return z3.fpLEQ(z3.fpBVToFP(a, z3.Float64()), z3.fpBVToFP(b, z3.Float64()))

    tagged = tag(estimate, position, bits)
    return [
        z3.Solver().check(given, z3.Not(claim)) == z3.unsat
        for claim in (
            z3.Implies(at_most(estimate, bound), at_most(tagged, ceiling(bound, bits))),
            z3.Implies(at_most(tagged, bound), at_most(estimate, ceiling(bound, bits))),
            on_bits(knn_packet.position_in)(tagged, bits) == position,
        )
    ]


def test_tags_keep_order_up_to_their_ceilings():
    assert claims(on_bits(knn_packet.tag), on_bits(knn_packet.ceiling)) == [True, True, True]


def test_the_ceiling_is_needed():
    assert claims(on_bits(knn_packet.tag), lambda x, _: x) == [False, False, True]
